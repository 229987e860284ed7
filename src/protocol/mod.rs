//! The wire format of MCP: JSON as it was written, JSON-RPC messages, framing, revisions and
//! schemas. Start with [`Json`] and [`Message`].
//!
//! Nothing here does IO or reads a clock.

mod id;
mod interim;
mod json;
pub(crate) mod jsonrpc;
mod lines;
mod log_entries;
mod message;
pub(crate) mod mirrored;
mod oauth_client;
mod revision;
pub(crate) mod schema;
mod sse;
mod stderr;

pub(crate) use id::JsonRpcId;
pub(crate) use interim::{InterimResult, TaskSnapshot, TaskStatus};
pub(crate) use json::{
    ArenaPosition, Json, JsonArena, JsonBuf, JsonEndFinder, JsonIndexer, JsonMembers, JsonToken,
};
pub(crate) use json::{JsonEdit, JsonPath, JsonText, PathPattern, PathStep};
pub(crate) use jsonrpc::JsonRpcError;
pub(crate) use lines::{Eol, FramedLine, LineSplitter};
pub(crate) use log_entries::{LineRole, LogEntries};
pub use message::Progress;
pub(crate) use message::{Envelope, Message, ResponseBody};
pub(crate) use oauth_client::OAuthClient;
pub use revision::{Era, Revision};
pub(crate) use sse::{SseDecoder, SseEvent, SseFields};
pub(crate) use stderr::{LogLine, LogReader, LogSeverity, log_pattern};

/// The levels of `notifications/message`, from the least severe to the most severe.
pub(crate) const LOG_LEVELS: [&str; 8] = [
    "debug",
    "info",
    "notice",
    "warning",
    "error",
    "critical",
    "alert",
    "emergency",
];

// The methods that several modules treat specially.
pub(crate) const DISCOVER: &str = "server/discover";
pub(crate) const INITIALIZE: &str = "initialize";
pub(crate) const INITIALIZED: &str = "notifications/initialized";
pub(crate) const LISTEN: &str = "subscriptions/listen";
pub(crate) const ACKNOWLEDGED: &str = "notifications/subscriptions/acknowledged";
pub(crate) const CANCELLED: &str = "notifications/cancelled";
pub(crate) const PROGRESS: &str = "notifications/progress";

/// The HTTP header that names a legacy session.
pub(crate) const SESSION_ID: &str = "mcp-session-id";

/// The values that a server generates, and that therefore differ from run to run. Each pair is the
/// key under which the server sends the value, and the key under which the client sends it back.
pub(crate) const SERVER_GENERATED: [(&str, &str); 4] = [
    ("nextCursor", "cursor"),
    ("requestState", "requestState"),
    ("taskId", "taskId"),
    ("elicitationId", "elicitationId"),
];

/// Whether `method` calls a tool, reads a resource or gets a prompt. These requests do the user's
/// work; the others only set up the session or list what the server has.
pub(crate) fn is_call(method: &str) -> bool {
    matches!(method, "tools/call" | "resources/read" | "prompts/get")
}

/// The largest message that is kept whole; the rest of a longer one is counted and dropped.
pub(crate) const MAX_MESSAGE: usize = 256 << 20;
/// The most pages that are fetched of one list, in case a server never stops sending cursors.
pub(crate) const MAX_PAGES: usize = 10_000;

/// Reserved `_meta` keys.
pub(crate) mod meta {
    pub(crate) const PROGRESS_TOKEN: &str = "progressToken";
    pub(crate) const PROTOCOL_VERSION: &str = "io.modelcontextprotocol/protocolVersion";
    pub(crate) const CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";
    pub(crate) const CLIENT_CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
    pub(crate) const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
    pub(crate) const RELATED_TASK: &str = "io.modelcontextprotocol/related-task";
    pub(crate) const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
    pub(crate) const SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";

    /// The keys that a client sets each time it sends a request.
    pub(crate) const SET_BY_CLIENT: [&str; 5] = [
        PROGRESS_TOKEN,
        PROTOCOL_VERSION,
        CLIENT_INFO,
        CLIENT_CAPABILITIES,
        LOG_LEVEL,
    ];
}

/// JSON-RPC error codes.
pub(crate) mod code {
    pub(crate) const PARSE_ERROR: i64 = -32700;
    pub(crate) const INVALID_REQUEST: i64 = -32600;
    pub(crate) const METHOD_NOT_FOUND: i64 = -32601;
    pub(crate) const INVALID_PARAMS: i64 = -32602;
    pub(crate) const INTERNAL_ERROR: i64 = -32603;
    pub(crate) const RESOURCE_NOT_FOUND: i64 = -32002;
    pub(crate) const HEADER_MISMATCH: i64 = -32020;
    pub(crate) const MISSING_CAPABILITY: i64 = -32021;
    pub(crate) const UNSUPPORTED_VERSION: i64 = -32022;
}

/// Something that a server lists, page by page.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ListKind {
    /// `tools/list`
    Tools,
    /// `resources/list`
    Resources,
    /// `resources/templates/list`
    Templates,
    /// `prompts/list`
    Prompts,
}

impl ListKind {
    pub(crate) const ALL: [Self; 4] =
        [Self::Tools, Self::Resources, Self::Templates, Self::Prompts];

    /// The method that requests a page of this list.
    pub(crate) fn method(self) -> &'static str {
        match self {
            Self::Tools => "tools/list",
            Self::Resources => "resources/list",
            Self::Templates => "resources/templates/list",
            Self::Prompts => "prompts/list",
        }
    }

    /// The member of the result that holds the items.
    pub(crate) fn key(self) -> &'static str {
        match self {
            Self::Tools => "tools",
            Self::Resources => "resources",
            Self::Templates => "resourceTemplates",
            Self::Prompts => "prompts",
        }
    }

    /// The capability that a server declares if it has this list.
    pub(crate) fn capability(self) -> &'static str {
        if self == Self::Templates {
            "resources"
        } else {
            self.key()
        }
    }

    /// The list that `method` requests, if it requests one.
    pub(crate) fn of_method(method: &str) -> Option<Self> {
        // The rules ask about every message, and few messages are about lists.
        if !method.ends_with("/list") {
            return None;
        }
        Self::ALL.into_iter().find(|kind| kind.method() == method)
    }
}
