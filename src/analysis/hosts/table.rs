//! The facts about each host. What is not listed is not known.

use std::time::Duration;

use super::host::{FirstTurnRule, FirstTurnWait, Host};
use super::id::HostId;
use super::limit::LimitKind::{AnyRequest, Call, List, Probe, ResponseHeaders, Start};
use super::limit::ProgressEffect::{Ignored, Renews, RenewsOnRequest};
use super::limit::{Limit, Transports};
use super::source::{
    CLAUDE_CODE_2_1_258, CLAUDE_CODE_2_1_358, CODEX_0_177, DOCS, Fact, GEMINI_0_72, OPENCODE_1_19,
    SECOND_HAND, SOURCE_CODE, Source,
};

/// An entry without any facts. Each entry takes the fields that it does not set from here.
const UNKNOWN: Host = Host {
    id: None,
    name: "",
    client_names: &[],
    programs: &[],
    sdk: None,
    first_turn: None,
    limits: &[],
    timeout_reasons: &[],
};

const fn host(id: HostId) -> Host {
    Host {
        id: Some(id),
        name: id.name(),
        ..UNKNOWN
    }
}

const WAITS_UNTIL_READY: FirstTurnRule = FirstTurnRule {
    wait: FirstTurnWait::UntilReady,
    longer: None,
};

/// The reason that version 1 of the TypeScript SDK gives at a timeout.
const SDK_1_TIMEOUT: &str = "McpError: MCP error -32001: Request timed out";

const CLAUDE_CODE: Host = Host {
    client_names: &[Fact::new("claude-code", CLAUDE_CODE_2_1_358)],
    programs: &["claude"],
    sdk: Some(&TYPESCRIPT_SDK),
    first_turn: Some(Fact::new(
        FirstTurnRule {
            wait: FirstTurnWait::AtMost(Duration::from_secs(2)),
            longer: Some((
                "--mcp-config",
                FirstTurnWait::AtMost(Duration::from_secs(30)),
            )),
        },
        CLAUDE_CODE_2_1_358,
    )),
    limits: &[
        Limit::new(Start, 30, CLAUDE_CODE_2_1_358).set_by("MCP_TIMEOUT"),
        Limit::new(Probe, 3, CLAUDE_CODE_2_1_358).only_on(Transports::Stdio),
        Limit::new(List, 30, CLAUDE_CODE_2_1_358).set_by("MCP_TIMEOUT"),
        Limit::new(Call, 100_000, DOCS)
            .set_by("MCP_TOOL_TIMEOUT")
            .with_progress(Ignored),
        Limit::new(Call, 1800, CLAUDE_CODE_2_1_358)
            .only_on(Transports::Stdio)
            .set_by("CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT")
            .with_progress(Renews)
            .checked_every(30),
        Limit::new(Call, 300, CLAUDE_CODE_2_1_358)
            .only_on(Transports::Http)
            .set_by("CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT")
            .with_progress(Renews)
            .checked_every(30),
        Limit::new(ResponseHeaders, 60, CLAUDE_CODE_2_1_358)
            .only_on(Transports::Http)
            .set_by("MCP_TOOL_TIMEOUT"),
    ],
    timeout_reasons: &[
        Fact::new("SdkError: Request timed out", CLAUDE_CODE_2_1_358),
        Fact::new(SDK_1_TIMEOUT, CLAUDE_CODE_2_1_258),
    ],
    ..host(HostId::ClaudeCode)
};

const CLAUDE_DESKTOP: Host = Host {
    client_names: &[
        Fact::new("claude-ai", SECOND_HAND),
        Fact::new("local-agent-mode-", SECOND_HAND),
    ],
    sdk: Some(&TYPESCRIPT_SDK),
    limits: &[
        Limit::new(Start, 60, SECOND_HAND),
        Limit::new(Start, 120, SECOND_HAND).in_other_versions(),
        Limit::new(Call, 240, SECOND_HAND),
        Limit::new(Call, 60, SECOND_HAND).in_other_versions(),
    ],
    ..host(HostId::ClaudeDesktop)
};

const CODEX: Host = Host {
    client_names: &[Fact::new("codex-mcp-client", CODEX_0_177)],
    programs: &["codex"],
    first_turn: Some(Fact::new(
        FirstTurnRule {
            wait: FirstTurnWait::AtMost(Duration::from_secs(1)),
            longer: Some(("required = true", FirstTurnWait::UntilReady)),
        },
        CODEX_0_177,
    )),
    limits: &[
        Limit::new(Start, 30, CODEX_0_177).set_by("startup_timeout_sec"),
        Limit::new(Probe, 10, CODEX_0_177).only_on(Transports::Stdio),
        Limit::new(List, 30, CODEX_0_177).set_by("startup_timeout_sec"),
        CODEX_CALL,
        Limit {
            length: Duration::from_secs(120),
            source: SOURCE_CODE,
            ..CODEX_CALL.in_other_versions()
        },
        Limit {
            length: Duration::from_secs(60),
            source: SOURCE_CODE,
            ..CODEX_CALL.in_other_versions()
        },
    ],
    timeout_reasons: &[
        Fact::new("MCP request cancelled by caller", CODEX_0_177),
        // Codex gives this reason when the limit for the list of tools passes.
        Fact::new(
            "request abandoned by the caller",
            Source::measured("0.177.3", "2026-12-31"),
        ),
    ],
    ..host(HostId::Codex)
};

const CODEX_CALL: Limit = Limit::new(Call, 300, CODEX_0_177)
    .set_by("tool_timeout_sec")
    .with_progress(Ignored);

const COPILOT: Host = Host {
    client_names: &[
        Fact::new("github-copilot-developer", SECOND_HAND),
        Fact::new("copilot-cli", SECOND_HAND),
    ],
    programs: &["copilot"],
    ..host(HostId::Copilot)
};

const CURSOR: Host = Host {
    client_names: &[Fact::new("cursor-vscode", SECOND_HAND)],
    programs: &["cursor", "cursor-agent"],
    sdk: Some(&TYPESCRIPT_SDK),
    // Users reported this limit for Cursor's command-line version.
    limits: &[Limit::new(Call, 60, SECOND_HAND)],
    ..host(HostId::Cursor)
};

const GEMINI: Host = Host {
    client_names: &[Fact::new("gemini-cli-mcp-client", GEMINI_0_72)],
    programs: &["gemini"],
    sdk: Some(&TYPESCRIPT_SDK),
    first_turn: Some(Fact::new(WAITS_UNTIL_READY, GEMINI_0_72)),
    limits: &[
        Limit::new(Start, 600, GEMINI_0_72).set_by("timeout"),
        Limit::new(List, 600, GEMINI_0_72).set_by("timeout"),
        Limit::new(Call, 600, GEMINI_0_72)
            .set_by("timeout")
            .with_progress(Ignored),
    ],
    timeout_reasons: &[Fact::new(SDK_1_TIMEOUT, GEMINI_0_72)],
    ..host(HostId::Gemini)
};

const OPENCODE: Host = Host {
    client_names: &[Fact::new("opencode", OPENCODE_1_19)],
    programs: &["opencode"],
    sdk: Some(&TYPESCRIPT_SDK),
    first_turn: Some(Fact::new(WAITS_UNTIL_READY, OPENCODE_1_19)),
    limits: &[
        Limit::new(Start, 30, OPENCODE_1_19).set_by("timeout"),
        Limit::new(List, 30, OPENCODE_1_19).set_by("timeout"),
        Limit::new(Call, 60, OPENCODE_1_19)
            .set_by("timeout")
            .with_progress(Renews),
    ],
    timeout_reasons: &[Fact::new(SDK_1_TIMEOUT, OPENCODE_1_19)],
    ..host(HostId::Opencode)
};

/// VS Code sets no time limits.
const VS_CODE: Host = Host {
    client_names: &[Fact::new("Visual Studio Code", SOURCE_CODE)],
    programs: &["code", "code-insiders"],
    ..host(HostId::VsCode)
};

const WINDSURF: Host = Host {
    client_names: &[
        Fact::new("Windsurf", SECOND_HAND),
        Fact::new("windsurf-client", SECOND_HAND),
    ],
    programs: &["windsurf"],
    ..host(HostId::Windsurf)
};

const ZED: Host = Host {
    client_names: &[Fact::new("Zed", SECOND_HAND)],
    programs: &["zed"],
    ..host(HostId::Zed)
};

const TYPESCRIPT_SDK: Host = Host {
    name: "the TypeScript SDK",
    limits: &[Limit::new(AnyRequest, 60, SOURCE_CODE).with_progress(RenewsOnRequest)],
    ..UNKNOWN
};

const PYTHON_SDK: Host = Host {
    name: "the Python SDK",
    // The name of a client whose author gave none.
    client_names: &[Fact::new("mcp", SOURCE_CODE)],
    limits: &[Limit::new(Probe, 10, SOURCE_CODE)],
    ..UNKNOWN
};

/// The hosts, and then the SDKs.
pub(crate) const HOSTS: &[Host] = &[
    CLAUDE_CODE,
    CLAUDE_DESKTOP,
    CODEX,
    COPILOT,
    CURSOR,
    GEMINI,
    OPENCODE,
    VS_CODE,
    WINDSURF,
    ZED,
    TYPESCRIPT_SDK,
    PYTHON_SDK,
];

impl HostId {
    pub(crate) const fn facts(self) -> &'static Host {
        match self {
            Self::ClaudeCode => &CLAUDE_CODE,
            Self::ClaudeDesktop => &CLAUDE_DESKTOP,
            Self::Codex => &CODEX,
            Self::Copilot => &COPILOT,
            Self::Cursor => &CURSOR,
            Self::Gemini => &GEMINI,
            Self::Opencode => &OPENCODE,
            Self::VsCode => &VS_CODE,
            Self::Windsurf => &WINDSURF,
            Self::Zed => &ZED,
        }
    }

    /// The host that a client is. `client` is its name, perhaps followed by a space and a version.
    pub(crate) fn of_client(client: &str) -> Option<Self> {
        HOSTS.iter().find(|host| host.is_client(client))?.id
    }

    /// The host that a command starts. `program` has no directory and no extension.
    pub(crate) fn of_program(program: &str) -> Option<Self> {
        let is_program = |name: &&str| name.eq_ignore_ascii_case(program);
        HOSTS
            .iter()
            .find(|host| host.programs.iter().any(is_program))?
            .id
    }
}

/// Whether a client is known to be a host, in which a model chooses what to call.
pub(crate) fn is_host(client: &str) -> bool {
    HostId::of_client(client).is_some()
}
