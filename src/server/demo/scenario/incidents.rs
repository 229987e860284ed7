//! The scenarios and their scripts.

use serde_json::{Value, json};

use super::script::{ScenarioClient, ScenarioStep, pause, server_info};
use crate::protocol::{DISCOVER, Revision, meta};
use crate::server::demo::outcome::tool_result;

/// An incident that `mcptick demo --scenario` can play.
#[derive(Clone, Copy)]
pub(crate) struct Scenario {
    pub(crate) name: &'static str,
    /// A second, shorter name.
    pub(crate) alias: Option<&'static str>,
    /// One line for the help.
    pub(crate) summary: &'static str,
    /// Several servers make a launch. Each has its own proxy and its own script.
    pub(crate) servers: &'static [ScenarioServer],
}

/// One server of a scenario, with the script that it and its clients follow.
#[derive(Clone, Copy)]
pub(crate) struct ScenarioServer {
    pub(crate) name: &'static str,
    pub(super) is_over_http: bool,
    pub(super) steps: fn() -> Vec<ScenarioStep>,
}

const fn on_stdio(name: &'static str, steps: fn() -> Vec<ScenarioStep>) -> ScenarioServer {
    ScenarioServer {
        name,
        is_over_http: false,
        steps,
    }
}

const fn over_http(name: &'static str, steps: fn() -> Vec<ScenarioStep>) -> ScenarioServer {
    ScenarioServer {
        is_over_http: true,
        ..on_stdio(name, steps)
    }
}

impl Scenario {
    pub(crate) const ALL: &[Self] = &[
        Self {
            name: "missing-id",
            alias: Some("a"),
            summary: "A pipelined call is never answered, and the harness kills the server (20 s)",
            servers: &[on_stdio("missing-id", missing_id)],
        },
        Self {
            name: "first-call",
            alias: None,
            summary: "The same server after its fix: one slow call, then quick ones (7 s)",
            servers: &[on_stdio("first-call", first_call)],
        },
        Self {
            name: "listen-wait",
            alias: Some("b"),
            summary: "Claude Code waits for a listen that the server never acknowledges (17 s)",
            servers: &[over_http("listen-wait", listen_wait)],
        },
        Self {
            name: "era-flip",
            alias: Some("c"),
            summary: "A gateway speaks 2026-07-28 by accident (7 s)",
            servers: &[over_http("era-flip", era_flip)],
        },
        Self {
            name: "launch",
            alias: None,
            summary: "opencode starts three servers, and one of them holds its first turn (15 s)",
            servers: &[
                on_stdio("calendar", called_server),
                on_stdio("files", unused_server),
                on_stdio("warehouse", slow_server),
            ],
        },
        Self {
            name: "healthy",
            alias: None,
            summary: "Progress, a tool's error and a cancel, with nobody at fault (6 s)",
            servers: &[on_stdio("healthy", healthy)],
        },
    ];
}

const LEGACY: Revision = Revision::V2025_11_25;

const HARNESS: ScenarioClient = ScenarioClient {
    name: "ci-harness",
    version: "1.0.0",
    revision: LEGACY,
};
const CLAUDE: ScenarioClient = ScenarioClient {
    name: "claude-code",
    version: "2.1.258",
    revision: Revision::FIRST_MODERN,
};
const OPENCODE: ScenarioClient = ScenarioClient {
    name: "opencode",
    version: "1.19.5",
    revision: LEGACY,
};
const EDITOR: ScenarioClient = ScenarioClient {
    name: "editor",
    version: "3.2.0",
    revision: Revision::FIRST_MODERN,
};
const AGENT: ScenarioClient = ScenarioClient {
    name: "nightly-agent",
    version: "0.9.1",
    revision: Revision::FIRST_MODERN,
};

/// The code with which several SDKs answer a request that was cancelled.
const REQUEST_CANCELLED: i64 = -32800;

fn missing_id() -> Vec<ScenarioStep> {
    vec![
        HARNESS.initializes(1),
        HARNESS.notifies("initialized", json!({})),
        HARNESS.calls(2, "search", json!({ "query": "standup" })),
        pause(40),
        HARNESS.gets(1, handshake(LEGACY)),
        // The server looks something up before its first call, and that lookup has no timeout.
        ScenarioStep::StallLookup,
        pause(20_000),
        ScenarioStep::TerminateServer,
    ]
}

fn first_call() -> Vec<ScenarioStep> {
    let mut steps = vec![
        HARNESS.initializes(1),
        pause(40),
        HARNESS.gets(1, handshake(LEGACY)),
        HARNESS.notifies("initialized", json!({})),
    ];
    // The lookup now has a timeout, and only the first call waits for it.
    for (id, millis) in [(2, 5400), (3, 9), (4, 12), (5, 8)] {
        steps.extend([
            HARNESS.calls(id, "search", json!({ "query": "standup" })),
            pause(millis),
            HARNESS.gets(id, search_result()),
            pause(300),
        ]);
    }
    steps
}

fn listen_wait() -> Vec<ScenarioStep> {
    vec![
        CLAUDE.requests(1, DISCOVER, json!({})),
        pause(171),
        CLAUDE.gets(1, discovery()),
        CLAUDE.listens("listen:0"),
        // The server never acknowledges the listen. With MCP_TIMEOUT=20000, the real Claude Code
        // 2.1.258 waits this long for the acknowledgement, and then goes on without it.
        pause(15_000),
        CLAUDE.cancels("listen:0"),
        CLAUDE.closes_stream("listen:0"),
        CLAUDE.requests(2, "tools/list", json!({})),
        CLAUDE.gets(2, tools("$defs")),
        pause(200),
        CLAUDE.calls(3, "search", json!({ "query": "standup" })),
        pause(30),
        CLAUDE.gets(3, search_result()),
        pause(1500),
    ]
}

fn era_flip() -> Vec<ScenarioStep> {
    let upstream = json!({ meta::SERVER_INFO: { "name": "calendar-backend", "version": "0.3.2" } });
    vec![
        // An old client is offered a revision that has no handshake, and leaves.
        HARNESS.initializes(1),
        HARNESS.gets(1, handshake(Revision::FIRST_MODERN)),
        pause(800),
        EDITOR.requests(1, DISCOVER, json!({})),
        EDITOR.gets(1, discovery()),
        EDITOR.listens("listen:0"),
        EDITOR.gets_acknowledgement("listen:0"),
        EDITOR.requests(2, "tools/list", json!({})),
        EDITOR.gets(2, tools("definitions")),
        // The gateway passes on the result of its upstream server, with that server's name in it.
        EDITOR.calls(3, "search", json!({ "query": "standup" })),
        pause(60),
        EDITOR.gets(
            3,
            json!({ "content": search_result()["content"], "_meta": upstream }),
        ),
        pause(1000),
        // A health check from the old era.
        EDITOR.requests(4, "ping", json!({})),
        EDITOR.gets(4, json!({})),
        pause(1000),
        // The gateway drops the upstream's `inputRequests`.
        EDITOR.calls(5, "export", json!({})),
        pause(60),
        EDITOR.gets(5, json!({ "resultType": "input_required" })),
        pause(1000),
        // The gateway stores calls by their id alone, so one cancel ends both.
        EDITOR.calls(6, "export", json!({})),
        pause(400),
        AGENT.calls(6, "export", json!({})),
        pause(1200),
        EDITOR.cancels(6),
        EDITOR.closes_stream(6),
        AGENT.gets_error(6, REQUEST_CANCELLED, "Request cancelled"),
        pause(1000),
        // The same tools, written differently. This must not count as a change.
        EDITOR.requests(7, "tools/list", json!({})),
        EDITOR.gets(7, tools("$defs")),
        pause(500),
        EDITOR.closes_stream("listen:0"),
    ]
}

fn healthy() -> Vec<ScenarioStep> {
    let export = |id: u32| {
        let params = json!({ "name": "export", "arguments": {}, "_meta": { "progressToken": id } });
        EDITOR.requests(id, "tools/call", params)
    };
    vec![
        EDITOR.requests(1, DISCOVER, json!({})),
        EDITOR.gets(1, discovery()),
        EDITOR.listens("listen:0"),
        EDITOR.gets_acknowledgement("listen:0"),
        EDITOR.requests(2, "tools/list", json!({})),
        EDITOR.gets(2, tools("$defs")),
        pause(400),
        EDITOR.calls(3, "search", json!({ "query": "standup" })),
        pause(30),
        EDITOR.gets(3, search_result()),
        pause(800),
        EDITOR.calls(4, "search", json!({ "query": "" })),
        EDITOR.gets(4, tool_result("The query is empty.", true)),
        pause(800),
        export(5),
        pause(700),
        EDITOR.gets_progress(5, 1, 2),
        pause(700),
        EDITOR.gets_progress(5, 2, 2),
        EDITOR.gets(5, tool_result("Exported 212 events.", false)),
        pause(800),
        export(6),
        pause(700),
        EDITOR.gets_progress(6, 1, 2),
        pause(400),
        EDITOR.cancels(6),
        pause(500),
    ]
}

/// A server of the launch is asked for its tools. Its answers take `start` and `list` milliseconds.
fn startup(start: u64, list: u64) -> Vec<ScenarioStep> {
    vec![
        OPENCODE.initializes(1),
        pause(start),
        OPENCODE.gets(1, handshake(LEGACY)),
        OPENCODE.notifies("initialized", json!({})),
        OPENCODE.requests(2, "tools/list", json!({})),
        pause(list),
        OPENCODE.gets(2, tools("$defs")),
    ]
}

/// The model calls this server, but only once the slow one is ready too.
fn called_server() -> Vec<ScenarioStep> {
    let mut steps = startup(400, 250);
    steps.extend([
        pause(12_500),
        OPENCODE.calls(3, "search", json!({ "query": "standup" })),
        pause(600),
        OPENCODE.gets(3, search_result()),
        pause(1250),
    ]);
    steps
}

fn unused_server() -> Vec<ScenarioStep> {
    let mut steps = startup(700, 300);
    steps.push(pause(14_000));
    steps
}

/// The server looks something up before it answers the handshake, and gives up after 12 s.
fn slow_server() -> Vec<ScenarioStep> {
    let mut steps = vec![ScenarioStep::StallLookup];
    steps.extend(startup(12_000, 300));
    steps.push(pause(2700));
    steps
}

fn handshake(revision: Revision) -> Value {
    json!({
        "protocolVersion": revision.as_str(),
        "capabilities": { "tools": {} },
        "serverInfo": server_info(),
    })
}

fn discovery() -> Value {
    json!({
        "supportedVersions": [Revision::FIRST_MODERN.as_str()],
        "capabilities": { "tools": { "listChanged": true } },
        "ttlMs": 0,
        "cacheScope": "private",
    })
}

/// A tool list whose shared schemas are under `definitions_key`, such as `$defs`.
fn tools(definitions_key: &str) -> Value {
    let search = json!({
        "type": "object",
        "properties": { "query": { "$ref": format!("#/{definitions_key}/Query") } },
        "required": ["query"],
        definitions_key: { "Query": { "type": "string" } },
    });
    let export = json!({ "type": "object" });
    json!({
        "tools": [
            { "name": "search", "description": "Finds calendar events", "inputSchema": search },
            { "name": "export", "description": "Exports the calendar", "inputSchema": export },
        ],
        "ttlMs": 0,
        "cacheScope": "private",
    })
}

fn search_result() -> Value {
    tool_result("Standup, weekdays at 09:30", false)
}
