//! Why the sender of a request stopped waiting for the answer.

use super::EventId;
use crate::analysis::hosts::RequestWait;
use crate::text;

/// The words by which a cancel's reason names a timeout.
const TIMEOUT_WORDS: [&str; 5] = ["timeout", "timed out", "time out", "timed-out", "deadline"];
/// How many characters of a cancel's reason are searched.
const MAX_REASON: usize = 1000;

/// When and why a call stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct CallStop {
    pub(crate) event: EventId,
    pub(crate) reason: StopReason,
}

/// Why a call stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StopReason {
    /// The call was cancelled by choice.
    Cancelled,
    /// The call was cancelled, and the cancel's reason or timing shows that a time limit had passed.
    TimedOut,
    /// The deadline of mcptick's own client passed.
    DeadlineExpired,
    /// The client went away without a cancel, too soon for the missing answer to mean anything.
    ClientLeft,
}

/// The kind of event that stopped a call. Unlike [`StopReason`], it does not say why.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StopCause {
    Cancel,
    Deadline,
}

impl StopReason {
    /// Whether the sender gave up because the answer took too long.
    pub(crate) fn is_timeout(self) -> bool {
        matches!(self, Self::TimedOut | Self::DeadlineExpired)
    }

    pub(super) fn cause(self) -> StopCause {
        match self {
            Self::DeadlineExpired => StopCause::Deadline,
            Self::Cancelled | Self::TimedOut | Self::ClientLeft => StopCause::Cancel,
        }
    }

    /// Judges a cancel that the sender of the request sent after `wait`, giving `stated_reason`.
    pub(super) fn of_cancel(wait: &RequestWait, stated_reason: Option<&str>) -> Self {
        let stated = text::shorten(stated_reason.unwrap_or_default(), MAX_REASON).to_lowercase();
        if TIMEOUT_WORDS.iter().any(|word| stated.contains(word)) {
            return Self::TimedOut;
        }
        // An SDK says "caller" for a plain cancel, but Codex says that at its time limit too.
        let is_hosts_wording = wait.sender().is_some_and(|host| {
            let mut reasons = host.timeout_reasons.iter();
            reasons.any(|reason| reason.value.eq_ignore_ascii_case(&stated))
        });
        let is_by_choice =
            stated.contains("user") || (stated.contains("caller") && !is_hosts_wording);
        if is_by_choice || wait.matching_limits().is_empty() {
            Self::Cancelled
        } else {
            Self::TimedOut
        }
    }
}
