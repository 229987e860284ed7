#!/usr/bin/env node
// Starts the mcptick program from the npm package for this platform.
//
// The launcher may stand between a host and its server, so it must change nothing. It never touches
// `process.stdin` or `process.stdout`, because Node would then make those streams non-blocking.
"use strict";

const { spawn } = require("node:child_process");
const fs = require("node:fs");
const os = require("node:os");

/** The signals that `mcptick proxy` passes on to its server. */
const RELAYED = ["TERM", "INT", "HUP", "QUIT", "USR1", "USR2", "ALRM"];

/** @type {Record<string, string>} */
const GLIBC_LOADERS = { x64: "/lib64/ld-linux-x86-64.so.2", arm64: "/lib/ld-linux-aarch64.so.1" };

const FROM_SOURCE = "build mcptick from source with cargo";

// Node cannot tell whether a signal was for this process alone, or for the whole process group, as
// with Ctrl-C. In the second case the program already has the signal. So this script runs in the same
// group. It reads the program's id, and then the name of each signal that the launcher gets. It sends
// only the signals that it has not had itself. If its input ends, the launcher has been killed.
const RELAY_SCRIPT = `
for name; do trap "had_$name=yes; interrupted=yes" "$name"; done
echo ready
program=
while :; do
  interrupted=
  if ! read -r line; then
    [ -n "$interrupted" ] && continue
    kill -s KILL "$program"
    exit
  elif [ -z "$program" ]; then
    program=$line
  else
    eval "had=\\$had_$line had_$line="
    [ -n "$had" ] || kill -s "$line" "$program"
  fi
done`;

/**
 * Exits as a shell does for a command that it cannot run.
 * @param {string} message
 * @returns {never}
 */
function fail(message) {
  fs.writeSync(2, `mcptick: ${message}\n`);
  process.exit(127);
}

function findProgram() {
  const { platform, arch } = process;
  const name = `mcptick-${platform}-${arch}`;
  const manifest = JSON.parse(fs.readFileSync(`${__dirname}/../package.json`, "utf8"));
  if (!(name in manifest.optionalDependencies)) {
    fail(`there is no package for ${platform} on ${arch}; ${FROM_SOURCE}`);
  }
  if (platform === "linux" && !fs.existsSync(GLIBC_LOADERS[arch])) {
    fail(
      `the program needs glibc, and ${GLIBC_LOADERS[arch]} does not exist (Alpine has musl instead)\n` +
        `Use a system with glibc, such as Debian, or ${FROM_SOURCE}.`,
    );
  }
  try {
    return require.resolve(`${name}/bin/mcptick${platform === "win32" ? ".exe" : ""}`);
  } catch {
    return fail(
      `the package ${name}, which holds the program, is not installed\n` +
        "Install mcptick again on this machine, without --omit=optional or --no-optional. " +
        "If node_modules or the lock file comes from another platform, delete it first.",
    );
  }
}

/**
 * Starts the program, and ends this process in the same way as the program ends.
 * @param {string} program
 * @param {string[]} args
 * @param {() => void} beforeExit
 */
function start(program, args, beforeExit) {
  const child = spawn(program, args, { stdio: "inherit" });
  child.on("error", (error) => fail(`cannot start ${program}: ${error.message}`));
  child.on("exit", (code, signal) => {
    beforeExit();
    if (signal === null) process.exit(code ?? 1);
    // Node gives a signal its default action when the last listener is removed.
    if (signal !== "SIGKILL") process.on(signal, () => {}).removeAllListeners(signal);
    process.kill(process.pid, signal);
    process.exit(128 + os.constants.signals[signal]);
  });
  return child;
}

/**
 * @param {string} program
 * @param {string[]} args
 */
function runOnWindows(program, args) {
  // The console gives these to the program too. If this process is killed, Node's job object ends
  // the program.
  for (const signal of ["SIGINT", "SIGBREAK", "SIGHUP"]) process.on(signal, () => {});
  start(program, args, () => {});
}

/**
 * @param {string} program
 * @param {string[]} args
 */
async function runWithRelay(program, args) {
  const relay = spawn("/bin/sh", ["-c", RELAY_SCRIPT, "signal-relay", ...RELAYED], {
    stdio: ["pipe", "pipe", "ignore"],
    env: {},
  });
  relay.stdin.on("error", () => {});
  await new Promise((resolve) => {
    relay.stdout.once("data", resolve);
    relay.once("error", resolve).once("exit", resolve);
  });
  for (const name of RELAYED) {
    process.on(`SIG${name}`, () => {
      if (relay.exitCode === null && relay.signalCode === null) {
        relay.stdin.write(`${name}\n`);
      } else {
        // Some images have no shell. A signal may then arrive twice, which is better than never.
        child.kill(/** @type {NodeJS.Signals} */ (`SIG${name}`));
      }
    });
  }
  const child = start(program, args, () => relay.kill("SIGKILL"));
  if (child.pid !== undefined) relay.stdin.write(`${child.pid}\n`);
}

function main() {
  const program = findProgram();
  const args = process.argv.slice(2);
  try {
    // Node aborts if `execve` fails, so the usual cause is checked first.
    fs.accessSync(program, fs.constants.X_OK);
  } catch {
    fail(`${program} is not executable; install mcptick again, on a disk that allows programs`);
  }
  if (process.platform === "win32") {
    runOnWindows(program, args);
  } else if (process.execve) {
    // From Node 22.15 on, the program replaces this process.
    process.execve(program, [program, ...args], process.env);
  } else {
    void runWithRelay(program, args);
  }
}

main();
