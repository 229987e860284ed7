"""Compares what mcptick says that a host's model gets with what the mock model did get.

Usage: compare_tools.py MCPTICK HOST MODEL_DIR [RECORDING]

The host was given every server of tool_cases.py, and MODEL_DIR has each request to the model as
NN.json. RECORDING is that of the server `results`, whose tools the model has all called.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import tool_cases
from tool_cases import Json

SCHEMA_KEYS = ("input_schema", "parameters", "parametersJsonSchema")


def run_mcptick(mcptick: str, *args: str) -> Json:
    with tempfile.TemporaryDirectory() as home:
        environment = {"HOME": home, "PATH": "/usr/bin:/bin"}
        run = subprocess.run(
            [mcptick, *args], capture_output=True, env=environment, check=False
        )
    if not run.stdout:
        sys.exit(f"mcptick {args[0]} failed: {run.stderr.decode()}")
    printed: Json = json.loads(run.stdout.splitlines()[-1])
    return printed


def declarations(request: Json) -> Iterator[Json]:
    """The tools in a request to any of the four model APIs."""
    for entry in request.get("tools", []):
        if entry.get("type") == "namespace":
            for tool in entry["tools"]:
                yield tool | {"name": f"{entry['name']}__{tool['name']}"}
        else:
            yield from entry.get("functionDeclarations") or [
                entry.get("function", entry)
            ]


def tools_sent(requests: list[Json]) -> dict[str, Json]:
    """The tools of the servers in tool_cases.py that reached the model, by name."""
    servers = {name.replace("-", "_") for name in tool_cases.SERVERS}
    tools = {}
    for request in requests:
        for tool in declarations(request):
            name = tool.get("name", "")
            rest = name.replace("-", "_").removeprefix("mcp").lstrip("_")
            if any(rest.startswith(f"{server}_") for server in servers):
                schema = next(tool[key] for key in SCHEMA_KEYS if key in tool)
                description = tool.get("description", "")
                tools[name] = {
                    "name": name,
                    "description": description,
                    "inputSchema": schema,
                }
    return tools


def tool_differences(mcptick: str, host: str, requests: list[Json]) -> Iterator[str]:
    expected: dict[str, Json] = {}
    for server in tool_cases.SERVERS:
        command = ["--", sys.executable, tool_cases.__file__, server]
        listing = run_mcptick(
            mcptick, "list", "--as", host, "--name", server, "--json", *command
        )
        expected |= {tool["name"]: tool for tool in listing["tools"]}
    sent = tools_sent(requests)
    print(f"{host}: {len(sent)} tools reached the model")
    for name in sorted(expected.keys() | sent.keys()):
        if expected.get(name) != sent.get(name):
            said, got = (
                json.dumps(tools.get(name))[:600] for tools in (expected, sent)
            )
            yield f"{name}:\n  mcptick says {said}\n  the model got {got}"


def result_differences(
    mcptick: str, recording: str, requests: list[Json]
) -> Iterator[str]:
    findings = run_mcptick(mcptick, "check", recording, "--format", "json")["findings"]
    warnings = [
        finding["message"] for finding in findings if finding["rule"] == "result-cut"
    ]
    all_sent = json.dumps(requests)
    for tool in tool_cases.SERVERS["results"][0]:
        name = tool["name"]
        is_whole = tool_cases.result_text(name) in all_sent
        if is_whole == any(f" {name} " in warning for warning in warnings):
            yield f"{name}: the model got it {'whole' if is_whole else 'cut'}; check disagrees"


def main(mcptick: str, host: str, model_dir: str, recording: str | None = None) -> int:
    requests = [
        json.loads(path.read_text()) for path in sorted(Path(model_dir).glob("*.json"))
    ]
    differences = list(tool_differences(mcptick, host, requests))
    if recording:
        differences += result_differences(mcptick, recording, requests)
    for difference in differences:
        print(difference)
    return 1 if differences else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
