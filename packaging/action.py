"""The steps of action.yml: installs mcptick, runs it, and writes the job summary.

The inputs come in environment variables, and no shell ever sees them. The script runs on the
runner's own Python, which may be as old as 3.9.
"""

import glob
import os
import re
import shlex
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

COMMANDS = ["check", "test"]
# GitHub drops a summary of more than 1 MiB. The fences are at most as long as the report.
MAX_REPORT_BYTES = 256 * 1024
ANNOTATION = re.compile(rb"::(error|warning|notice)[ :]")


def main() -> int:
    command = os.environ["INPUT_COMMAND"].strip()
    if command and command not in COMMANDS:
        sys.exit('mcptick: the input "command" must be check or test, or empty to only install')
    try:
        args = expand_patterns(shlex.split(os.environ["INPUT_ARGS"]))
    except ValueError as error:
        sys.exit(f'mcptick: cannot split the input "args" into words: {error}')
    if args and not command:
        sys.exit('mcptick: the input "args" needs the input "command": check or test')

    programs = install(os.environ["INPUT_PACKAGE"].strip() or f"mcptick=={own_version()}")
    append("GITHUB_PATH", f"{programs}\n")
    if not command:
        return 0
    # The server's command line may name mcptick too.
    os.environ["PATH"] = f"{programs}{os.pathsep}{os.environ['PATH']}"
    code, report = run([str(programs / "mcptick"), command, *args])
    append("GITHUB_STEP_SUMMARY", summary(command, code, report))
    return code


def own_version() -> str:
    manifest = Path(__file__).resolve().parents[1] / "Cargo.toml"
    versions = re.findall(r'^version = "(.+)"', manifest.read_text(encoding="utf-8"), re.MULTILINE)
    return str(versions[0])


def matching_files(pattern: str) -> list[str]:
    """As in a shell, a word that matches no file stays as it is."""
    return sorted(glob.glob(pattern, recursive=True)) or [pattern]


def expand_patterns(words: list[str]) -> list[str]:
    """Expands the words up to `--`. The rest is the server's command line."""
    end = words.index("--") if "--" in words else len(words)
    return [path for word in words[:end] for path in matching_files(word)] + words[end:]


def install(package: str) -> Path:
    """Returns a directory with mcptick alone, so that no other program on PATH is hidden."""
    directory = Path(tempfile.mkdtemp(prefix="mcptick-", dir=os.environ["RUNNER_TEMP"]))
    # An earlier step may have activated an environment without pip, as uv makes them.
    environment = directory / "installer"
    is_windows = sys.platform == "win32"
    venv.create(environment, with_pip=True, symlinks=not is_windows)
    python = environment / ("Scripts" if is_windows else "bin") / "python"
    # With -I, a file of the project cannot take the place of a module that pip needs.
    pip = [str(python), "-I", "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    options = ["--only-binary=:all:", "--target", str(directory)]
    if subprocess.run([*pip, *options, "--", *matching_files(package)], check=False).returncode:
        sys.exit(f'mcptick: cannot install {package}; the input "package" can name a wheel')
    return directory / "bin"


def run(command: list[str]) -> tuple[int, bytes]:
    """Copies the output to the log. Returns the exit code, and the output without annotations."""
    report = b""
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env={**os.environ, "NO_COLOR": "1"},
    ) as process:
        for line in process.stdout or []:
            sys.stdout.buffer.write(line)
            sys.stdout.buffer.flush()
            if len(report) <= MAX_REPORT_BYTES and not ANNOTATION.match(line):
                report += line
    return process.returncode, report


def summary(command: str, code: int, report: bytes) -> str:
    verdict = {0: "passed", 1: "failed"}.get(code, f"ended with exit code {code}")
    text = report[:MAX_REPORT_BYTES].decode(errors="replace").rstrip()
    # The report quotes the server. With a longer fence, no text can end the code block.
    fence = "``" + max(re.findall("`+", text), key=len, default="`")
    more = "\nThe step's log has the rest.\n" if len(report) > MAX_REPORT_BYTES else ""
    return f"### mcptick {command} {verdict}\n\n{fence}text\n{text}\n{fence}\n{more}"


def append(variable: str, text: str) -> None:
    with open(os.environ[variable], "a", encoding="utf-8") as file:
        file.write(text)


if __name__ == "__main__":
    sys.exit(main())
