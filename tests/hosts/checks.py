"""Compares what mcptick says about real hosts with what the hosts do.

mcptick's findings quote its table of hosts, so a fact that has changed fails a check.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import compare_tools
import sandbox
import tool_cases
from hosts import HOSTS, Scenario
from sandbox import HostRun

# Runs the host that is being checked.
Start = Callable[[Scenario], HostRun]
SILENT = ["--ignore", "server/discover", "--ignore", "initialize"]
NO_LIST = ["--ignore", "tools/list"]
SLOW_START = 8


class CheckFailed(Exception):
    pass


def expect(condition: object, complaint: str) -> None:
    if not condition:
        raise CheckFailed(complaint)


def alarms(run: HostRun, server: str) -> str:
    """The warnings and errors of one server, each on a line."""
    sessions = [session for session in run.sessions() if session["name"] == server]
    expect(sessions, f"{server} has no recording")
    return "\n".join(
        f"{finding['rule']}: {finding['message']}"
        for session in sessions
        for finding in session["findings"]
        if finding["severity"] != "info"
    )


def expect_alarm(run: HostRun, server: str, pattern: str) -> re.Match[str]:
    text = alarms(run, server)
    found = re.search(pattern, text)
    if not found:
        raise CheckFailed(f"no finding of {server} matches {pattern!r}:\n{text}")
    return found


def expect_no_alarm(run: HostRun, server: str) -> None:
    text = alarms(run, server)
    expect(not text, f"{server} is healthy, but has findings:\n{text}")


def has_result(run: HostRun) -> bool:
    """Whether the tool's result has reached the model."""
    return "the work is done" in json.dumps(run.requests)


def healthy(start: Start) -> str:
    run = start(Scenario({"local": [], "web": []}, calls="web"))
    expect(has_result(run), "the model did not get the result")
    expect_no_alarm(run, "local")
    expect_no_alarm(run, "web")
    return "no findings"


def plugin(start: Start, prefix: str) -> str:
    run = start(Scenario({"local": [], "web": []}, calls="web", in_plugin=True))
    expect(has_result(run), "the model did not get the result")
    expect_no_alarm(run, prefix + "local")
    expect_no_alarm(run, prefix + "web")
    return "both servers are recorded"


def first_turn(start: Start, waits: bool) -> str:
    servers = {"local": [], "slowpoke": ["--delay", str(SLOW_START)], "web": []}
    run = start(Scenario(servers, calls="web", waits=waits))
    launches = {session["launch"]["id"] for session in run.sessions()}
    expect(len(launches) == 1, f"the recordings are of {len(launches)} launches")
    expect(run.requests, "the model was never asked")
    has_tools = re.search("slowpoke_+work|mcp__slowpoke", json.dumps(run.requests[0]))
    rule = "held-first-turn" if has_tools else "missed-first-turn"
    expect_alarm(run, "slowpoke", rule)
    other_rule = "missed-first-turn" if has_tools else "held-first-turn"
    expect(other_rule not in alarms(run, "slowpoke"), f"slowpoke has {other_rule}")
    expect_no_alarm(run, "local")
    expect_no_alarm(run, "web")
    return rule


def start_limits(start: Start, seconds: int) -> str:
    servers = {"silent": SILENT, "nolist": NO_LIST}
    run = start(Scenario(servers, think=45, waits=False, timeout=seconds + 120))
    default = r"default limit of [^:]+: "
    to_start = expect_alarm(run, "silent", default + r"(\d+s to start)")
    to_list = expect_alarm(run, "nolist", default + r"(\d+s for the list)")
    return f"{to_start[1]}, {to_list[1]}"


def probe_limit(start: Start) -> str:
    run = start(Scenario({"modern": ["--modern", "--delay", "13"]}))
    pattern = r"given up on it after ([\d.]+)s.* allows (\d+)s for the probe"
    waited, limit = expect_alarm(run, "modern", pattern).groups()
    expect(abs(float(waited) - int(limit)) < 1, f"it waited {waited}s, not {limit}s")
    return f"{limit}s"


def call_setting(start: Start) -> str:
    work = ["--work", "12"]
    run = start(Scenario({"local": work}, calls="local", call_limit=6))
    expect(not has_result(run), "the setting did not end the call")
    found = expect_alarm(run, "local", r"gave-up: .* set in [^:]+: (6s [^(]+\(\w+\))")
    said_to_renew = "without progress" in found[1]
    run = start(Scenario({"local": [*work, "--progress"]}, calls="local", call_limit=6))
    expect(has_result(run) == said_to_renew, f"progress does not fit {found[1]!r}")
    return found[1]


def call_limit(start: Start, seconds: int, server: str, arguments: list[str]) -> str:
    servers = {server: ["--work", str(seconds + 60), *arguments]}
    run = start(Scenario(servers, calls=server, timeout=seconds + 180))
    expect(not has_result(run), "no limit ended the call")
    return expect_alarm(run, server, r"default limit of [^:]+: ([^)]+\))")[1]


def raised_headers_limit(start: Start) -> str:
    servers = {"web": ["--work", "70"]}
    run = start(Scenario(servers, calls="web", call_limit=90, timeout=180))
    expect(has_result(run), "the setting did not raise the limit")
    return "the setting raises the limit"


def tools(start: Start, host: str) -> str:
    servers = {name: [name] for name in tool_cases.SERVERS}
    run = start(Scenario(servers, script="tool_cases.py", calls="results"))
    results = [session for session in run.sessions() if session["name"] == "results"]
    expect(results, "results has no recording")
    mcptick, requests = sandbox.MCPTICK, run.requests
    differences = [
        *compare_tools.tool_differences(mcptick, host, requests),
        *compare_tools.result_differences(mcptick, results[-1]["path"], requests),
    ]
    expect(not differences, "\n".join(differences))
    return "list --as and result-cut agree with what the model got"


@dataclass
class Check:
    host: str
    name: str
    # Returns what it has found, in a few words.
    function: Callable[[Start], str]
    # Whether it takes five minutes or more.
    is_long: bool = False


def all_checks() -> list[Check]:
    checks = []
    for host in HOSTS:
        start_seconds = 600 if host == "gemini" else 60
        limits = partial(start_limits, seconds=start_seconds)
        checks += [
            Check(host, "healthy", healthy),
            Check(host, "first-turn", partial(first_turn, waits=False)),
            Check(host, "start-limits", limits, is_long=host == "gemini"),
            Check(host, "call-setting", call_setting),
            Check(host, "tools", partial(tools, host=host)),
        ]
    for host in ("claude-code", "codex"):
        checks += [
            Check(host, "first-turn-waiting", partial(first_turn, waits=True)),
            Check(host, "probe-limit", probe_limit),
        ]
    for host, name, seconds, server in [
        ("claude-code", "headers-limit", 60, ["web"]),
        ("claude-code", "http-idle-limit", 300, ["web", "--stream"]),
        ("claude-code", "call-limit", 1800, ["local"]),
        ("codex", "call-limit", 300, ["local"]),
        ("gemini", "call-limit", 600, ["local"]),
        ("opencode", "call-limit", 60, ["local"]),
    ]:
        function = partial(
            call_limit, seconds=seconds, server=server[0], arguments=server[1:]
        )
        checks.append(Check(host, name, function, is_long=seconds >= 300))
    for host, prefix in [("claude-code", "plugin:kit:"), ("gemini", "")]:
        checks.append(Check(host, "plugin", partial(plugin, prefix=prefix)))
    checks.append(Check("claude-code", "headers-setting", raised_headers_limit))
    return checks


def passes(check: Check) -> bool:
    """Runs a check and prints its outcome. The files of a failed check are kept."""
    directory = Path(tempfile.mkdtemp(prefix=f"{check.host}-{check.name}-"))

    def start(scenario: Scenario) -> HostRun:
        number = len(list(directory.iterdir())) + 1
        return sandbox.run(check.host, scenario, directory / str(number))

    began = time.monotonic()
    title = f"{check.host}/{check.name}"
    try:
        outcome = check.function(start)
    except (CheckFailed, subprocess.SubprocessError) as error:
        print(f"FAIL {title}: {error}\n     see {directory}", flush=True)
        return False
    print(f"ok   {title}: {outcome} [{time.monotonic() - began:.0f}s]", flush=True)
    shutil.rmtree(directory)
    return True


def main() -> int:
    parser = argparse.ArgumentParser(prog="tests/hosts/run", description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="a regex for HOST/CHECK")
    parser.add_argument("--long", action="store_true", help="also wait for long limits")
    parser.add_argument("--jobs", type=int, default=1, help="hosts to run at once")
    options = parser.parse_args()
    checks = [
        check
        for check in all_checks()
        if re.search(options.filter, f"{check.host}/{check.name}")
        and (options.long or not check.is_long)
    ]
    if not checks:
        parser.error("no check matches the filter; a long check needs --long")
    with ThreadPoolExecutor(options.jobs) as pool:
        outcomes = list(pool.map(passes, checks))
    print(f"{sum(outcomes)} of {len(outcomes)} checks passed")
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
