"""What `build` and `test` share: the platforms, the names of the packages, and pinned tools."""

import platform
import shutil
import subprocess
import sys
import tomllib
import venv
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DIST = ROOT / "target" / "dist"
TOOLS = ROOT / "target" / "packaging"

CRATE = tomllib.loads((ROOT / "Cargo.toml").read_text(encoding="utf-8"))["package"]
VERSION: str = CRATE["version"]
LAUNCHER_PACKAGE = DIST / f"mcptick-{VERSION}.tgz"
CRATE_PACKAGE = DIST / f"mcptick-{VERSION}.crate"

# The oldest glibc that Rust supports. The wheel's tag is the name that PyPI has for that version.
GLIBC = (2, 17)
MANYLINUX = "manylinux2014"
# Where Debian's libc6-arm64-cross puts the libraries for Arm.
ARM_LIBRARIES = Path("/usr/aarch64-linux-gnu")


@dataclass(frozen=True)
class Target:
    """A platform, by the names that Rust, Node and a wheel's tag have for it."""

    triple: str
    node_os: str
    node_cpu: str
    wheel_tag: str

    @property
    def is_linux(self) -> bool:
        return self.node_os == "linux"

    @property
    def is_windows(self) -> bool:
        return self.node_os == "win32"

    @property
    def program(self) -> str:
        return "mcptick.exe" if self.is_windows else "mcptick"

    @property
    def npm_name(self) -> str:
        return f"mcptick-{self.node_os}-{self.node_cpu}"

    @property
    def npm_package(self) -> Path:
        return DIST / f"{self.npm_name}-{VERSION}.tgz"

    @property
    def archive_name(self) -> str:
        return f"mcptick-{VERSION}-{self.triple}"

    @property
    def archive(self) -> Path:
        return DIST / (self.archive_name + (".zip" if self.is_windows else ".tar.gz"))

    def wheel(self) -> Path:
        for wheel in DIST.glob(f"mcptick-{VERSION}-py3-none-{self.wheel_tag}.whl"):
            return wheel
        sys.exit(f"{DIST} has no wheel for {self.triple}; run packaging/build first")

    def emulator(self) -> list[str]:
        """The words that go before a program for this target, so that it runs on this machine."""
        if self == host_target():
            return []
        if self != ARM_LINUX or not host_target().is_linux:
            sys.exit(f"only Arm Linux can be built elsewhere; use a machine for {self.triple}")
        qemu = shutil.which("qemu-aarch64")
        if qemu is None or not ARM_LIBRARIES.is_dir():
            sys.exit("to run the Arm program: apt-get install qemu-user libc6-arm64-cross")
        return [qemu, "-L", str(ARM_LIBRARIES)]


ARM_LINUX = Target("aarch64-unknown-linux-gnu", "linux", "arm64", "manylinux*_aarch64")
TARGETS = {
    target.triple: target
    for target in [
        Target("x86_64-unknown-linux-gnu", "linux", "x64", "manylinux*_x86_64"),
        ARM_LINUX,
        Target("aarch64-apple-darwin", "darwin", "arm64", "macosx_*_arm64"),
        Target("x86_64-apple-darwin", "darwin", "x64", "macosx_*_x86_64"),
        Target("x86_64-pc-windows-msvc", "win32", "x64", "win_amd64"),
    ]
}


def host_target() -> Target:
    cpus = {"x86_64": "x64", "AMD64": "x64", "aarch64": "arm64", "arm64": "arm64"}
    for target in TARGETS.values():
        if (target.node_os, target.node_cpu) == (sys.platform, cpus.get(platform.machine())):
            return target
    sys.exit(f"there are no packages for {sys.platform} on {platform.machine()}")


def run_or_exit(
    command: list[str | Path], env: dict[str, str] | None = None, cwd: Path = ROOT
) -> None:
    """Runs a tool. If it fails, its own output has said why."""
    if subprocess.run(command, cwd=cwd, env=env, check=False).returncode != 0:
        sys.exit("failed: " + " ".join(map(str, command)))


def is_installed(directory: Path, pins: list[str]) -> bool:
    stamp = directory / "pins"
    return stamp.is_file() and stamp.read_text() == repr([str(directory), *pins])


def mark_installed(directory: Path, pins: list[str]) -> None:
    # Virtual environments hold absolute paths, so a moved checkout needs new ones.
    (directory / "pins").write_text(repr([str(directory), *pins]))


def scripts_of(environment: Path) -> Path:
    """The directory for programs in a Python virtual environment."""
    return environment / ("Scripts" if host_target().is_windows else "bin")


def python_tools(name: str, pins: list[str]) -> Path:
    """Installs packages from PyPI once, and returns the directory of their programs."""
    directory = TOOLS / name
    if not is_installed(directory, pins):
        venv.create(directory, clear=True, with_pip=True, symlinks=not host_target().is_windows)
        pip: list[str | Path] = [scripts_of(directory) / "python", "-m", "pip", "install"]
        run_or_exit([*pip, "--quiet", "--disable-pip-version-check", "--no-compile", *pins])
        mark_installed(directory, pins)
    return scripts_of(directory)


def conda_tools(name: str, pins: list[str]) -> Path:
    """Installs packages from conda-forge once, without their dependencies."""
    directory = TOOLS / name
    if not is_installed(directory, pins):
        micromamba = shutil.which("micromamba") or sys.exit("put micromamba on PATH")
        shutil.rmtree(directory, ignore_errors=True)
        create = [micromamba, "create", "--quiet", "--yes", "--no-deps", "--override-channels"]
        run_or_exit([*create, "--channel", "conda-forge", "--prefix", directory, *pins])
        mark_installed(directory, pins)
    return directory
