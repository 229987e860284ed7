"""Runs a real host under `mcptick run`, where the host can reach only the mocks.

A run has an empty environment, a new home directory, and namespaces of its own. Its
network has only loopback, and all its processes end with it.
"""

import json
import os
import socket
import subprocess
import sys
import threading
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from hosts import HOSTS, MODEL_PORT, WEB_PORT, Scenario
from mock_model import MockModel

MCPTICK = str(Path(os.environ["MCPTICK"]).resolve())
SYSTEM_CONFIGS = ["/etc/claude-code", "/etc/codex", "/etc/gemini-cli", "/etc/opencode"]
UNSHARE = "unshare --map-root-user --net --pid --fork --mount-proc --kill-child"


@dataclass
class HostRun:
    """What a run has left in its directory."""

    directory: Path
    # The requests to the model. They are also in the directory, as `model/NN.json`.
    requests: list[dict[str, Any]]

    def sessions(self) -> list[dict[str, Any]]:
        """What `mcptick check` reports for each recording."""
        output = subprocess.run(
            [MCPTICK, "check", "--format", "json", self.directory / "recordings"],
            env={"HOME": str(self.directory / "home")},
            capture_output=True,
            text=True,
            check=False,
        ).stdout
        reports = [json.loads(line) for line in output.splitlines()]
        return [report for report in reports if "findings" in report]


def run(host: str, scenario: Scenario, directory: Path) -> HostRun:
    for config in SYSTEM_CONFIGS:
        if Path(config).exists():
            raise RuntimeError(f"{config} would configure a host, so none is started")
    for name in ("home", "model", "project", "tmp"):
        (directory / name).mkdir(parents=True)
    installs = Path(os.environ["HOSTS_DIR"]).resolve()
    environment = {
        "PATH": f"{installs}/node22/bin:/usr/sbin:/usr/bin:/sbin:/bin",
        "HOME": str(directory / "home"),
        "TMPDIR": str(directory / "tmp"),
        "HOSTS_DIR": str(installs),
        "MCPTICK": MCPTICK,
    }
    inside = [sys.executable, "-B", __file__, host, json.dumps(asdict(scenario))]
    with (directory / "output.txt").open("w") as output:
        subprocess.run(
            UNSHARE.split() + inside,
            cwd=directory / "project",
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            timeout=scenario.timeout,
            check=True,
        )
    files = sorted((directory / "model").iterdir())
    return HostRun(directory, [json.loads(file.read_text()) for file in files])


def wait_for_port(port: int) -> None:
    while True:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.05)


def run_inside(host: str, scenario: Scenario) -> None:
    if os.getpid() != 1:
        raise RuntimeError("this is not the sandbox; use tests/hosts/run")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    model = MockModel(MODEL_PORT, f"(^|_){scenario.calls}[_/]", scenario.think)
    threading.Thread(target=model.serve_forever, daemon=True).start()
    if "web" in scenario.servers:
        subprocess.Popen([*scenario.command("web"), "--port", str(WEB_PORT)])
        wait_for_port(WEB_PORT)
    command = HOSTS[host](scenario)
    recordings = f"{Path.cwd().parent}/recordings/"
    subprocess.run(
        [MCPTICK, "run", "--record", recordings, "--", *command.words],
        env={**os.environ, **command.variables},
        check=False,
    )
    # A proxy may outlive its host, and has to finish its recording.
    time.sleep(2)
    for number, request in enumerate(model.requests):
        Path(f"../model/{number:02}.json").write_text(json.dumps(request))


if __name__ == "__main__":
    run_inside(sys.argv[1], Scenario(**json.loads(sys.argv[2])))
