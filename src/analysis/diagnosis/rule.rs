//! The table of rules: the name of each, its properties, and what it needs from a recording.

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

/// What other code needs to know about a rule's findings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RuleProperty {
    /// Says that a request failed, and not why. A finding that names the cause hides the symptom.
    Symptom,
    /// Is about a request that waited. The finding gets the cause from samples, and the stacks.
    Wait,
    /// Reports a missing answer without its cause. Which rule does so depends on how the wait ended.
    MissingAnswer,
    /// Names why an answer is missing, and takes the place of a `MissingAnswer` rule.
    HangCause,
    /// Names a fault of a stdio server for which more time would not help.
    StdioCause,
    /// Names a fault of the deployment or of the client's settings. No probe of `doctor` causes one.
    SetupCause,
    /// Reports a request that the server refused.
    Refusal,
    /// A slow machine, or a race with a cancel, can trigger the rule. Such a finding alone does not
    /// make two runs differ.
    Timing,
    /// Any probe of `doctor` can trigger the rule, which then describes how that probe ended.
    ProbeEnding,
}

/// What a rule reasons from. An import or a part of a recording may lack it.
#[derive(Clone, Copy)]
enum RequiredData {
    /// No message is missing for any reason. A rule needs this to conclude that none came.
    AllMessages,
    /// The time of each message.
    Times,
    /// How long each call took.
    Durations,
    /// No injected fault has kept the client from setting up the session as it otherwise would.
    UndisturbedSetup,
    // A recording has each of the rest, unless its header lists the `MissingData` of the same name.
    Client,
    Content,
    End,
    Exchanges,
    Headers,
    Messages,
    Process,
    Server,
    Start,
}

impl RequiredData {
    /// Whether the recording has this data up to the event `end`.
    fn is_in(self, session: &Session, end: EventId) -> bool {
        match self {
            Self::AllMessages => !session.may_lack_messages(end),
            Self::Times => session.is_timed(),
            Self::Durations => session.has_durations(),
            Self::UndisturbedSetup => !session.has_fault_in_setup(end),
            Self::Client => !session.lacks(MissingData::Client),
            Self::Content => !session.lacks(MissingData::Content),
            Self::End => !session.lacks(MissingData::End),
            Self::Exchanges => !session.lacks(MissingData::Exchanges),
            Self::Headers => !session.lacks(MissingData::Headers),
            Self::Messages => !session.lacks(MissingData::Messages),
            Self::Process => !session.lacks(MissingData::Process),
            Self::Server => !session.lacks(MissingData::Server),
            Self::Start => !session.lacks(MissingData::Start),
        }
    }
}

/// Defines a constant for each rule, the list of them all, and the look-ups in the table.
macro_rules! rules {
    ($($constant:ident $name:literal $(is($($property:ident),+))? $(needs($($need:ident),+))?;)*) => {
        impl Rule {
            $(pub(crate) const $constant: Self = Self($name);)*
            /// Every rule that reads a recording.
            pub(crate) const ALL: &[Self] = &[$(Self::$constant),*];

            fn properties(self) -> &'static [RuleProperty] {
                match self.0 {
                    $($name => &[$($(RuleProperty::$property),+)?],)*
                    _ => &[],
                }
            }

            fn needs(self) -> &'static [RequiredData] {
                match self.0 {
                    $($name => &[$($(RequiredData::$need),+)?],)*
                    _ => &[],
                }
            }
        }
    };
}

rules! {
    NO_CONNECTION "no-connection" is(Symptom, Wait, Refusal)
        needs(End, Exchanges, Client, UndisturbedSetup);
    LIST_FAILED "list-failed" is(Symptom, Refusal) needs(AllMessages, Start, End);
    UNANSWERED "unanswered" is(Symptom, Wait, MissingAnswer, ProbeEnding);
    CLOSED_EARLY "closed-early" is(Wait, MissingAnswer) needs(AllMessages, Times);
    FIRST_CALL_SLOW "first-call-slow" is(Wait, Timing) needs(AllMessages, Durations, Start);
    LISTEN_WAIT "listen-wait" is(Wait) needs(AllMessages, Times, Start);
    SLOW_START "slow-start" is(Wait, Timing) needs(Times, Start);
    HELD_FIRST_TURN "held-first-turn" is(Wait, Timing) needs(AllMessages, Times, Start);
    MISSED_FIRST_TURN "missed-first-turn" is(Wait, Timing) needs(AllMessages, Times, Start);
    PROBE_STALL "probe-stall" is(Symptom, Wait) needs(AllMessages, Times);
    PROBE_LATE "probe-late" is(Timing) needs(Times, UndisturbedSetup);
    WAITING_ON_CLIENT "waiting-on-client" is(Timing) needs(AllMessages, Times);
    HEAD_OF_LINE "head-of-line" is(Wait, Timing) needs(AllMessages, Times);
    STDERR_BLOCKED "stderr-blocked";
    GAVE_UP "gave-up" is(Symptom, Wait, MissingAnswer) needs(Client, Server, Messages);
    NEVER_GAVE_UP "never-gave-up" is(Timing) needs(AllMessages, Times);
    RAN_TWICE "ran-twice";
    LATE_RESPONSE "late-response" is(Wait, Timing);
    PROGRESS_AFTER_END "progress-after-end" is(Timing);
    SERVER_CRASH "server-crash" is(ProbeEnding);
    WRONG_STARTUP "wrong-startup" is(HangCause, StdioCause, ProbeEnding);
    STDOUT_BUFFERED "stdout-buffered" is(HangCause, StdioCause, ProbeEnding)
        needs(AllMessages, Times);
    STDIN_CONSUMED "stdin-consumed" is(HangCause, StdioCause, ProbeEnding)
        needs(AllMessages, Times);
    SERVER_LINGERS "server-lingers" is(Timing) needs(AllMessages, Process);
    NO_CALLS "no-calls" needs(AllMessages, Start, End, UndisturbedSetup);
    STDOUT_NOISE "stdout-noise";
    INVALID_MESSAGE "invalid-message" is(Symptom);
    INVALID_RESULT "invalid-result";
    ID_MISMATCH "id-mismatch";
    UNKNOWN_RESPONSE "unknown-response" is(Symptom) needs(AllMessages);
    DUPLICATE_ID "duplicate-id" needs(AllMessages);
    BEFORE_INITIALIZED "before-initialized" needs(AllMessages, Times);
    UNSAFE_INTEGER "unsafe-integer";
    CURSOR_LOOP "cursor-loop" needs(AllMessages);
    ERA_MISMATCH "era-mismatch";
    ERA_METHOD "era-method";
    MISSING_FIELD "missing-field";
    INPUT_REQUIRED_EMPTY "input-required-empty";
    REQUEST_STATE_ALTERED "request-state-altered" needs(AllMessages);
    IDENTITY_CHANGED "identity-changed";
    LISTEN_UNACKNOWLEDGED "listen-unacknowledged" needs(AllMessages, Times, Content);
    BAD_TOOL_SCHEMA "bad-tool-schema";
    ARGUMENTS_INVALID "arguments-invalid";
    OUTPUT_INVALID "output-invalid";
    TOOL_CHANGED "tool-changed" needs(AllMessages);
    TOOL_DROPPED "tool-dropped";
    TOOL_REWRITTEN "tool-rewritten";
    RESULT_CUT "result-cut";
    STREAM_DROPPED "stream-dropped" is(Symptom, ProbeEnding) needs(AllMessages);
    STREAM_BUFFERED "stream-buffered" is(Timing) needs(AllMessages, Times);
    SESSION_EXPIRED "session-expired" is(Symptom) needs(Headers);
    AUTH_LOOP "auth-loop" is(Refusal) needs(Headers);
    HEADER_MISMATCH "header-mismatch" needs(Headers);
    CANCEL_COLLISION "cancel-collision" needs(AllMessages);
    HTTP_ERROR "http-error" is(Symptom, Refusal, ProbeEnding);
    CORS_BLOCKED "cors-blocked" needs(AllMessages, Headers, Start, End);
    HOST_REFUSED "host-refused" is(SetupCause) needs(AllMessages, Headers, Start, End);
    SESSION_LOST "session-lost" is(SetupCause) needs(AllMessages, Headers, Start, End);
    SHARED_SERVER "shared-server" is(HangCause, SetupCause)
        needs(AllMessages, Headers, Start, End);
    WRONG_PATH "wrong-path" is(SetupCause) needs(AllMessages, Headers, Start, End);
    WRONG_TRANSPORT "wrong-transport" is(SetupCause) needs(AllMessages, Headers, Start, End);
    WRONG_HEADER "wrong-header" is(SetupCause) needs(AllMessages, Headers, Start, End);
    NOTHING_OFFERED "nothing-offered" needs(AllMessages, Start, End);
    SAME_ERROR "same-error" needs(AllMessages, Start, End);
}

impl Rule {
    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().find(|rule| rule.0 == name).copied()
    }

    /// Whether the table gives this rule the property. Budgets and `doctor`'s own rules have none.
    pub(crate) fn is(self, property: RuleProperty) -> bool {
        self.properties().contains(&property)
    }

    /// Whether the rule says that a request, a stream or a process failed, or why. Such a rule must
    /// not report a failure that was injected.
    pub(super) fn reports_failure(self) -> bool {
        use RuleProperty::{HangCause, ProbeEnding, Refusal, SetupCause, Symptom, Wait};
        let properties = [HangCause, ProbeEnding, Refusal, SetupCause, Symptom, Wait];
        // `session-expired` is about the client's reaction to the failure.
        self != Self::SESSION_EXPIRED && properties.into_iter().any(|property| self.is(property))
    }

    /// Whether the recording, up to the event `end`, holds all that this rule reasons from. If not,
    /// the rule is silent.
    pub(super) fn can_judge(self, session: &Session, end: EventId) -> bool {
        self.needs().iter().all(|need| need.is_in(session, end))
    }
}
