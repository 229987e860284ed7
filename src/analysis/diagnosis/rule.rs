//! The names of the rules, and what each rule needs from a recording.

use std::fmt;

use crate::analysis::model::{EventId, Session};
use crate::recording::MissingData;

/// The name of a rule. Users write these names in options and scripts, so a name never changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Rule(pub(crate) &'static str);

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.0)
    }
}

/// Defines a constant for each rule, and the list of them all.
macro_rules! rules {
    ($($constant:ident $name:literal)*) => {
        impl Rule {
            $(pub(crate) const $constant: Self = Self($name);)*
            /// Every rule that reads a recording.
            pub(crate) const ALL: &[Self] = &[$(Self::$constant),*];
        }
    };
}

rules! {
    NO_CONNECTION "no-connection"
    LIST_FAILED "list-failed"
    UNANSWERED "unanswered"
    CLOSED_EARLY "closed-early"
    FIRST_CALL_SLOW "first-call-slow"
    LISTEN_WAIT "listen-wait"
    SLOW_START "slow-start"
    PROBE_STALL "probe-stall"
    WAITING_ON_CLIENT "waiting-on-client"
    HEAD_OF_LINE "head-of-line"
    STDERR_BLOCKED "stderr-blocked"
    GAVE_UP "gave-up"
    LATE_RESPONSE "late-response"
    PROGRESS_AFTER_END "progress-after-end"
    SERVER_CRASH "server-crash"
    WRONG_STARTUP "wrong-startup"
    STDOUT_BUFFERED "stdout-buffered"
    STDIN_CONSUMED "stdin-consumed"
    SERVER_LINGERS "server-lingers"
    NO_CALLS "no-calls"
    STDOUT_NOISE "stdout-noise"
    INVALID_MESSAGE "invalid-message"
    INVALID_RESULT "invalid-result"
    ID_MISMATCH "id-mismatch"
    UNKNOWN_RESPONSE "unknown-response"
    DUPLICATE_ID "duplicate-id"
    BEFORE_INITIALIZED "before-initialized"
    UNSAFE_INTEGER "unsafe-integer"
    CURSOR_LOOP "cursor-loop"
    ERA_MISMATCH "era-mismatch"
    ERA_METHOD "era-method"
    MISSING_FIELD "missing-field"
    INPUT_REQUIRED_EMPTY "input-required-empty"
    REQUEST_STATE_ALTERED "request-state-altered"
    IDENTITY_CHANGED "identity-changed"
    LISTEN_UNACKNOWLEDGED "listen-unacknowledged"
    BAD_TOOL_SCHEMA "bad-tool-schema"
    ARGUMENTS_INVALID "arguments-invalid"
    OUTPUT_INVALID "output-invalid"
    TOOL_CHANGED "tool-changed"
    STREAM_DROPPED "stream-dropped"
    STREAM_BUFFERED "stream-buffered"
    SESSION_EXPIRED "session-expired"
    AUTH_LOOP "auth-loop"
    HEADER_MISMATCH "header-mismatch"
    CANCEL_COLLISION "cancel-collision"
    HTTP_ERROR "http-error"
    CORS_BLOCKED "cors-blocked"
    HOST_REFUSED "host-refused"
    SESSION_LOST "session-lost"
    SHARED_SERVER "shared-server"
    WRONG_PATH "wrong-path"
    WRONG_TRANSPORT "wrong-transport"
    WRONG_HEADER "wrong-header"
    NOTHING_OFFERED "nothing-offered"
    SAME_ERROR "same-error"
}

impl Rule {
    /// The rules that know why a stdio server gave no answer, so that more time would not help.
    /// They take the place of `unanswered` and `gave-up`.
    pub(crate) const STDIO_CAUSES: [Self; 3] = [
        Self::WRONG_STARTUP,
        Self::STDOUT_BUFFERED,
        Self::STDIN_CONSUMED,
    ];

    /// Whether the recording, up to the event `end`, holds all that this rule reasons from.
    ///
    /// An import or a part of a recording may lack messages or times. The rule is then silent.
    pub(super) fn can_judge(self, session: &Session, end: EventId) -> bool {
        let is_complete = !session.may_lack_messages(end);
        let has = |lack| !session.lacks(lack);
        match self {
            // These conclude something from a message that did not come.
            Self::UNKNOWN_RESPONSE
            | Self::DUPLICATE_ID
            | Self::CURSOR_LOOP
            | Self::REQUEST_STATE_ALTERED
            | Self::TOOL_CHANGED
            | Self::CANCEL_COLLISION
            | Self::STREAM_DROPPED => is_complete,
            Self::NO_CONNECTION => [
                MissingData::End,
                MissingData::Exchanges,
                MissingData::Client,
            ]
            .into_iter()
            .all(has),
            Self::CORS_BLOCKED
            | Self::HOST_REFUSED
            | Self::SESSION_LOST
            | Self::SHARED_SERVER
            | Self::WRONG_PATH
            | Self::WRONG_TRANSPORT
            | Self::WRONG_HEADER => {
                is_complete
                    && has(MissingData::Headers)
                    && has(MissingData::Start)
                    && has(MissingData::End)
            }
            Self::NO_CALLS | Self::LIST_FAILED | Self::NOTHING_OFFERED | Self::SAME_ERROR => {
                is_complete && has(MissingData::Start) && has(MissingData::End)
            }
            // These also need the times of the messages.
            Self::PROBE_STALL
            | Self::WAITING_ON_CLIENT
            | Self::HEAD_OF_LINE
            | Self::STDOUT_BUFFERED
            | Self::STDIN_CONSUMED
            | Self::BEFORE_INITIALIZED
            | Self::STREAM_BUFFERED
            | Self::CLOSED_EARLY => is_complete && session.is_timed(),
            Self::LISTEN_UNACKNOWLEDGED => {
                is_complete && session.is_timed() && has(MissingData::Content)
            }
            Self::SLOW_START | Self::LISTEN_WAIT => {
                is_complete && session.is_timed() && has(MissingData::Start)
            }
            Self::FIRST_CALL_SLOW => {
                is_complete && session.has_durations() && has(MissingData::Start)
            }
            Self::SERVER_LINGERS => is_complete && has(MissingData::Process),
            Self::GAVE_UP => [
                MissingData::Client,
                MissingData::Server,
                MissingData::Messages,
            ]
            .into_iter()
            .all(has),
            Self::AUTH_LOOP | Self::SESSION_EXPIRED | Self::HEADER_MISMATCH => {
                has(MissingData::Headers)
            }
            _ => true,
        }
    }
}
