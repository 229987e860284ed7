//! What the mock needs to know about a recorded message in order to choose where to send it.
//!
//! These facts are taken from the model's parse while the script is built, so that the mock and the
//! rules always agree on what a message is.

use serde_json::Value;

use crate::protocol::{Json, JsonMembers, ResponseBody};

/// The members of a result that the mock looks at.
const KEPT_MEMBERS: [&str; 6] = [
    "resultType",
    "_meta",
    "serverInfo",
    "capabilities",
    "instructions",
    "tools",
];

/// Whether a response is a result or an error.
pub(super) enum ResponseSummary {
    /// Holds only the [`KEPT_MEMBERS`].
    Result(JsonMembers),
    Error {
        code: Option<i64>,
    },
}

impl ResponseSummary {
    pub(super) fn of(answer: ResponseBody) -> Self {
        let ResponseBody::Result(result) = answer else {
            return Self::Error {
                code: answer.error_code(),
            };
        };
        let mut members = JsonMembers::default();
        for (key, value) in KEPT_MEMBERS.into_iter().zip(result.pick(KEPT_MEMBERS)) {
            if let Some(value) = value {
                members.insert(key, &value);
            }
        }
        Self::Result(members)
    }

    pub(super) fn error_code(&self) -> Option<i64> {
        match self {
            Self::Result(_) => None,
            Self::Error { code } => *code,
        }
    }
}

/// What a change notification is about. The filter of a listen names the topics that it wants.
pub(super) enum ChangeTopic {
    /// `tools`, `resources` or `prompts`.
    List(String),
    Resource {
        uri: Option<String>,
    },
    Task {
        id: Option<String>,
    },
    /// No filter can name this notification, so every listen gets it.
    Other,
}

impl ChangeTopic {
    pub(super) fn of(method: &str, params: Json) -> Self {
        let param = |key| params.get_string(key).map(String::from);
        match method.split('/').collect::<Vec<_>>()[..] {
            [_, list, "list_changed"] => Self::List(list.to_owned()),
            [_, "resources", "updated"] => Self::Resource { uri: param("uri") },
            [_, "tasks", ..] => Self::Task {
                id: param("taskId"),
            },
            _ => Self::Other,
        }
    }

    /// `filter` is the `notifications` param of a `subscriptions/listen`.
    pub(super) fn is_in(&self, filter: &Value) -> bool {
        let (key, name) = match self {
            Self::List(list) => return filter[format!("{list}ListChanged")] == true,
            Self::Resource { uri } => ("resourceSubscriptions", uri),
            Self::Task { id } => ("taskIds", id),
            Self::Other => return true,
        };
        match (filter[key].as_array(), name) {
            (Some(names), Some(name)) => names.iter().any(|listed| listed == name),
            _ => false,
        }
    }
}
