#!/usr/bin/env bash
# Drives the real program in a private tmux, for the scripts that remake screenshots and samples.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cargo build --quiet --manifest-path "$root/Cargo.toml"
scratch=$(mktemp -d)
pane() { tmux -u -S "$scratch/tmux" -f /dev/null "$@"; }
trap 'pane kill-server 2>/dev/null || true; rm -rf "$scratch"' EXIT

# start WIDTH HEIGHT ARGUMENT...
start() {
  pane new-session -d -x "$1" -y "$2" \
    env -u NO_COLOR -u MCPTICK_HOME -u XDG_CONFIG_HOME -u XDG_DATA_HOME LC_ALL=C.UTF-8 \
    COLORTERM=truecolor HOME="$scratch" PATH="$root/target/debug:$PATH" mcptick "${@:3}"
}

await() {
  for _ in {1..600}; do
    if pane capture-pane -p | grep -qE -- "$1"; then return; fi
    sleep 0.05
  done
  echo "never saw: $1" >&2
  pane capture-pane -p >&2
  return 1
}

press() { pane send-keys "$@"; }

quit() {
  press q
  while pane has-session 2>/dev/null; do sleep 0.05; done
}
