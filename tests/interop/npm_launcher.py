"""Tests the npm launcher on Unix, with the `node` on PATH and a stand-in for the program."""

import contextlib
import json
import os
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import IO

LAUNCHER = Path(__file__).resolve().parents[2] / "packaging/npm/mcptick.cjs"
NODE = shutil.which("node") or "node"
PACKAGE = subprocess.check_output(
    [NODE, "-p", "`mcptick-${process.platform}-${process.arch}`"], text=True
).strip()
RELAYED = ["SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGALRM"]
# Only a broken launcher makes a test wait this long.
TIMEOUT = 60

# The stand-in runs its first argument as a shell command.
STAND_IN = '#!/bin/sh\ncommand=$1\nshift\neval "$command"\n'
# Prints one line for each signal. The wakeup descriptor keeps signals apart that Python would merge.
PRINT_SIGNALS = f"""
import os, signal
reader, writer = os.pipe()
os.set_blocking(writer, False)
signal.set_wakeup_fd(writer)
for name in {RELAYED}:
    signal.signal(signal.Signals[name], lambda *_: None)
os.write(1, b"ready\\n")
while True:
    os.write(1, signal.Signals(os.read(reader, 1)[0]).name.encode() + b"\\n")
"""


def read_line(stream: IO[bytes] | None) -> str:
    assert stream is not None
    if not select.select([stream], [], [], TIMEOUT)[0]:
        raise TimeoutError("the program printed nothing")
    return stream.readline().decode().strip()


class Launcher(unittest.TestCase):
    """The launcher as this Node runs it: from 22.15 on, with `process.execve`."""

    preload = ""

    def setUp(self) -> None:
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="npm launcher ")))
        self.launcher = self.write("node_modules/mcptick/bin/mcptick.cjs", LAUNCHER.read_text())
        manifest = {"optionalDependencies": {PACKAGE: "1.0.0", "mcptick-linux-x64": "1.0.0"}}
        self.write("node_modules/mcptick/package.json", json.dumps(manifest))
        self.program = self.write(f"node_modules/{PACKAGE}/bin/mcptick", STAND_IN)
        self.program.chmod(0o755)

    def write(self, name: str, text: str) -> Path:
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def start(self, *args: str) -> subprocess.Popen[bytes]:
        process = subprocess.Popen(
            [NODE, "--require", self.write("preload.cjs", self.preload), self.launcher, *args],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            cwd=self.root,
            env={"HOME": str(self.root), "PATH": os.defpath, "GREETING": "héllo"},
            start_new_session=True,
        )
        self.enterContext(process)
        self.addCleanup(self.stop, process)
        return process

    def stop(self, process: subprocess.Popen[bytes]) -> None:
        # macOS denies permission for a group that has only zombies.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)

    def finish(self, *args: str, stdin: bytes = b"") -> tuple[int, bytes, bytes]:
        process = self.start(*args)
        stdout, stderr = process.communicate(stdin, TIMEOUT)
        return process.returncode, stdout, stderr

    def start_printing_signals(self) -> subprocess.Popen[bytes]:
        process = self.start('exec "$@"', sys.executable, "-Sc", PRINT_SIGNALS)
        self.assertEqual(read_line(process.stdout), "ready")
        return process

    def assert_fails_with(self, text: str) -> None:
        code, stdout, stderr = self.finish("true")
        self.assertEqual((code, stdout), (127, b""))
        self.assertIn(text, stderr.decode())

    def test_bytes_and_the_exit_code_pass_unchanged(self) -> None:
        data = bytes(range(256)) * 4096
        outcome = self.finish("cat; echo log >&2; exit 42", stdin=data)
        self.assertEqual(outcome, (42, data, b"log\n"))

    def test_arguments_and_variables_pass_unchanged(self) -> None:
        args = ["", "a b", "--", "--version", "$HOME'\"*", "é\n"]
        printed = "".join(f"{word}|" for word in ["héllo", *args]).encode()
        self.assertEqual(self.finish('printf "%s|" "$GREETING" "$@"', *args), (0, printed, b""))

    def test_the_program_has_the_callers_own_blocking_streams(self) -> None:
        script = "import os; print([(os.fstat(fd).st_ino, os.get_blocking(fd)) for fd in range(3)])"
        process = self.start('exec "$@"', sys.executable, "-Sc", script)
        streams = [stream for stream in (process.stdin, process.stdout, process.stderr) if stream]
        inodes = [os.fstat(stream.fileno()).st_ino for stream in streams]
        printed = read_line(process.stdout)
        self.assertEqual(printed.count("True"), 3)
        # Only Linux gives both ends of a pipe the same number.
        if sys.platform == "linux":
            self.assertEqual(printed, str([(inode, True) for inode in inodes]))

    def test_each_signal_arrives_once(self) -> None:
        process = self.start_printing_signals()
        for name in RELAYED:
            for send in [os.kill, os.killpg]:
                other = "SIGUSR2" if name == "SIGALRM" else "SIGALRM"
                send(process.pid, signal.Signals[name])
                self.assertEqual(read_line(process.stdout), name)
                process.send_signal(signal.Signals[other])
                self.assertEqual(read_line(process.stdout), other)

    def test_the_launcher_dies_of_the_programs_signal(self) -> None:
        for name in ["TERM", "INT", "USR1", "KILL"]:
            outcome = self.finish(f"kill -s {name} $$")
            self.assertEqual(outcome, (-signal.Signals[f"SIG{name}"], b"", b""))

    def test_the_program_ends_when_the_launcher_is_killed(self) -> None:
        process = self.start_printing_signals()
        # The answer proves that the launcher has finished its start.
        process.terminate()
        self.assertEqual(read_line(process.stdout), "SIGTERM")
        process.kill()
        # The output ends only when the program has ended too.
        self.assertEqual(read_line(process.stdout), "")

    def test_a_missing_package_is_named(self) -> None:
        self.program.unlink()
        self.assert_fails_with(f"{PACKAGE}, which holds the program, is not installed")

    def test_a_program_that_cannot_run_is_named(self) -> None:
        self.program.chmod(0o644)
        self.assert_fails_with("bin/mcptick is not executable")

    def test_a_platform_without_a_package_is_named(self) -> None:
        self.preload += "Object.defineProperty(process, 'arch', { value: 'riscv64' });"
        self.assert_fails_with("on riscv64; build mcptick from source")

    def test_linux_without_glibc_is_named(self) -> None:
        self.preload += """
            Object.defineProperties(process, { platform: { value: 'linux' }, arch: { value: 'x64' } });
            require('fs').existsSync = (path) => path.includes('ld-musl');"""
        self.assert_fails_with("needs glibc")


class LauncherWithoutExecve(Launcher):
    """The launcher as an older Node runs it."""

    preload = "delete process.execve;"

    def test_a_signal_for_the_group_is_not_sent_again(self) -> None:
        process = self.start_printing_signals()
        for name in RELAYED:
            # The system merges two copies that come together, so the launcher gets its copy late.
            process.send_signal(signal.SIGSTOP)
            os.killpg(process.pid, signal.Signals[name])
            self.assertEqual(read_line(process.stdout), name)
            process.send_signal(signal.SIGCONT)
            other = "SIGUSR2" if name == "SIGALRM" else "SIGALRM"
            for _ in range(2):
                process.send_signal(signal.Signals[other])
                self.assertEqual(read_line(process.stdout), other)

    def test_signals_arrive_without_a_shell(self) -> None:
        self.preload += """
            const { spawn } = require('child_process');
            require('child_process').spawn = (program, ...rest) =>
                spawn(program === '/bin/sh' ? '/no/shell' : program, ...rest);"""
        process = self.start_printing_signals()
        process.terminate()
        self.assertEqual(read_line(process.stdout), "SIGTERM")


if __name__ == "__main__":
    unittest.main()
