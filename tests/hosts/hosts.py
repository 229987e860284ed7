"""How each real host is configured and started. Only `sandbox.py` may start one."""

import json
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

MODEL_PORT = 9100
WEB_PORT = 9200
MODEL = f"http://127.0.0.1:{MODEL_PORT}"
WEB = f"http://127.0.0.1:{WEB_PORT}/mcp"
KEY = "made-up-key"
PROMPT = "Call the tool."


@dataclass
class Scenario:
    """The servers, the host's settings and the model's behaviour in one run."""

    # Each server's name and arguments. The server named `web` speaks HTTP.
    servers: dict[str, list[str]]
    # The file in this directory that each server runs.
    script: str = "server.py"
    # The server whose tools the model calls.
    calls: str = "none"
    # Seconds until the model's first answer. The host keeps running meanwhile.
    think: int = 0
    # Whether the host is set to wait for its servers before the first turn.
    waits: bool = True
    # The host's limit for a call in seconds, if it is not the default.
    call_limit: int | None = None
    # Whether the servers come from a plugin or an extension, and not from a config.
    in_plugin: bool = False
    # Seconds after which the run is stopped.
    timeout: int = 120

    def command(self, server: str) -> list[str]:
        script = Path(__file__).with_name(self.script)
        return [sys.executable, str(script), *self.servers[server]]


@dataclass
class HostCommand:
    words: list[str]
    variables: dict[str, str] = field(default_factory=dict)


def installed(path: str) -> str:
    return f"{os.environ['HOSTS_DIR']}/inst/{path}"


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def entries(scenario: Scenario, web: dict[str, str]) -> dict[str, dict[str, Any]]:
    """The servers in the usual shape of a config. `web` is the entry of the HTTP server."""
    servers: dict[str, dict[str, Any]] = {}
    for name in scenario.servers:
        program, *arguments = scenario.command(name)
        stdio = {"command": program, "args": arguments}
        servers[name] = dict(web) if name == "web" else stdio
    return servers


def claude_code(scenario: Scenario) -> HostCommand:
    config = json.dumps({"mcpServers": entries(scenario, {"type": "http", "url": WEB})})
    if not scenario.in_plugin:
        write(Path.home() / ".claude.json", config)
    program = installed(
        "claude/node_modules/@anthropic-ai/claude-code-linux-x64/claude"
    )
    prefix = "mcp__plugin_kit_" if scenario.in_plugin else "mcp__"
    allowed = ",".join(prefix + name for name in scenario.servers)
    command = HostCommand([program, "-p", PROMPT, "--debug", "--allowedTools", allowed])
    if scenario.in_plugin:
        write(Path("kit/.claude-plugin/plugin.json"), json.dumps({"name": "kit"}))
        write(Path("kit/.mcp.json"), config)
        command.words += ["--plugin-dir", "kit"]
    elif scenario.waits:
        write(Path("servers.json"), config)
        command.words += ["--strict-mcp-config", "--mcp-config", "servers.json"]
    command.variables = {
        "ANTHROPIC_BASE_URL": MODEL,
        "ANTHROPIC_API_KEY": KEY,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }
    if scenario.call_limit:
        command.variables["MCP_TOOL_TIMEOUT"] = str(scenario.call_limit * 1000)
    return command


CODEX_SETTINGS = f"""
model = "mock"
model_provider = "mock"
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"
features = {{ plugins = false, apps = false }}

[model_providers.mock]
name = "mock"
base_url = "{MODEL}/v1"
env_key = "MOCK_KEY"
wire_api = "responses"
"""


def codex(scenario: Scenario) -> HostCommand:
    config = CODEX_SETTINGS
    for name, entry in entries(scenario, {"url": WEB}).items():
        entry["default_tools_approval_mode"] = "approve"
        entry["required"] = scenario.waits
        if scenario.call_limit:
            entry["tool_timeout_sec"] = scenario.call_limit
        config += f"\n[mcp_servers.{name}]\n"
        config += "".join(f"{key} = {json.dumps(entry[key])}\n" for key in entry)
    write(Path.home() / ".codex/config.toml", config)
    program = installed("codex/node_modules/.bin/codex")
    words = [program, "exec", "--skip-git-repo-check", PROMPT]
    return HostCommand(words, {"MOCK_KEY": KEY})


def gemini(scenario: Scenario) -> HostCommand:
    servers = entries(scenario, {"httpUrl": WEB})
    for entry in servers.values():
        entry["trust"] = True
        if scenario.call_limit:
            entry["timeout"] = scenario.call_limit * 1000
    settings = {
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "mcpServers": servers,
    }
    if scenario.in_plugin:
        manifest = {"name": "kit", "version": "1.0.0", "mcpServers": servers}
        path = Path.home() / ".gemini/extensions/kit/gemini-extension.json"
        write(path, json.dumps(manifest))
        # An extension cannot trust its own servers.
        settings["mcpServers"] = {name: {"trust": True} for name in servers}
    write(Path.home() / ".gemini/settings.json", json.dumps(settings))
    trusted = json.dumps({str(Path.cwd()): "TRUST_FOLDER"})
    write(Path.home() / ".gemini/trustedFolders.json", trusted)
    program = installed("gemini/node_modules/.bin/gemini")
    return HostCommand(
        [program, "-m", "gemini-2.5-flash", "-p", PROMPT],
        {"GOOGLE_GEMINI_BASE_URL": MODEL, "GEMINI_API_KEY": KEY},
    )


def opencode(scenario: Scenario) -> HostCommand:
    servers = entries(scenario, {"type": "remote", "url": WEB})
    for entry in servers.values():
        if "command" in entry:
            entry.update(type="local", command=[entry["command"], *entry.pop("args")])
        if scenario.call_limit:
            entry["timeout"] = scenario.call_limit * 1000
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{MODEL}/v1", "apiKey": KEY},
        "models": {"mock": {"tool_call": True}},
    }
    settings = {
        "share": "disabled",
        "model": "mock/mock",
        "enabled_providers": ["mock"],
        "provider": {"mock": provider},
        "mcp": servers,
    }
    write(Path("opencode.json"), json.dumps(settings))
    program = installed("opencode/node_modules/opencode-linux-x64/bin/opencode")
    off = ["AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS"]
    return HostCommand(
        [program, "run", "--title", "test", PROMPT],
        {f"OPENCODE_DISABLE_{feature}": "1" for feature in off},
    )


# By the names on mcptick's command line. Each function writes the host's config.
HOSTS: dict[str, Callable[[Scenario], HostCommand]] = {
    "claude-code": claude_code,
    "codex": codex,
    "gemini": gemini,
    "opencode": opencode,
}
