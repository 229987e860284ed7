# Builds and tests the packages for each platform. A tag such as v1.2.3 also publishes them.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: 1.95.0

defaults:
  run:
    shell: bash

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          fetch-depth: 0 # cargo clones this checkout below, and may fail on a shallow one
      - name: Check that the tag is the version in Cargo.toml
        if: github.ref_type == 'tag'
        run: grep --line-regexp --fixed-strings "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --no-self-update
      - run: cargo test --locked
      - name: Install from Git
        run: |
          cargo install --locked --debug --root "$RUNNER_TEMP/git" --git "file://$PWD" --rev "$GITHUB_SHA" mcptick
          "$RUNNER_TEMP/git/bin/mcptick" --version
      - name: Compile the crate's package
        run: cargo package --locked

  package:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - name: Install micromamba, for the test on an old glibc
        if: runner.os == 'Linux' && runner.arch == 'X64'
        uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --no-self-update
      - run: python packaging/build
      - run: python packaging/test
      - name: Try the action
        uses: ./
        with:
          package: target/dist/*.whl
          command: test
          args: tests/samples/demo-test.toml -- mcptick demo --serve
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: target/dist/
          if-no-files-found: error

  # One job for each registry, so that a failed upload can run again alone.
  publish:
    if: github.event_name == 'push'
    needs: [test, package]
    strategy:
      fail-fast: false
      matrix:
        registry: [pypi, npm, crates, github]
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      contents: write # for the GitHub release
      id-token: write # for PyPI's trusted publishing
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          path: target/dist

      - if: matrix.registry == 'pypi'
        run: mkdir target/wheels && cp target/dist/*/*.whl target/wheels
      - if: matrix.registry == 'pypi'
        uses: pypa/gh-action-pypi-publish@release/v1
        with:
          packages-dir: target/wheels
          skip-existing: true

      - if: matrix.registry == 'npm'
        uses: actions/setup-node@v5
        with:
          node-version: 22
          registry-url: https://registry.npmjs.org
      - if: matrix.registry == 'npm'
        env:
          NODE_AUTH_TOKEN: ${{ secrets.NPM_TOKEN }}
        # The launcher goes last, so that no user gets it without the program.
        run: |
          version=${GITHUB_REF_NAME#v}
          for package in ./target/dist/*/mcptick-{linux,darwin,win32}-*.tgz "./target/dist/ubuntu-24.04/mcptick-$version.tgz"; do
            name=$(basename "$package" "-$version.tgz")
            npm view "$name@$version" version >/dev/null 2>&1 || npm publish "$package"
          done

      - if: matrix.registry == 'crates'
        env:
          CARGO_REGISTRY_TOKEN: ${{ secrets.CARGO_REGISTRY_TOKEN }}
        run: |
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --no-self-update
          cargo publish --locked --no-verify

      - if: matrix.registry == 'github'
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          mkdir target/archives
          cp target/dist/*/*.{tar.gz,zip} target/archives
          (cd target/archives && sha256sum mcptick-* >SHA256SUMS)
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes target/archives/*
