//! The time limit that ended a wait: which host has it, how to raise it, and if progress helps.

use std::fmt::{self, Display};

use super::phrases::join_with_and;
use crate::analysis::hosts::{HostLimit, LimitKind, ProgressEffect, RequestWait};

/// What is known of the limit that ended a wait. It displays as a sentence after a space, or as
/// nothing.
#[derive(Default)]
pub(super) enum PassedLimit {
    /// The wait matches these limits. There is at least one.
    Matched(Vec<HostLimit>),
    /// The host timed out, but not at a default limit. So the user has changed one of these limits.
    Changed(Vec<HostLimit>),
    /// The wait went on beyond a limit at which the host stops waiting without a cancel.
    Exceeded(HostLimit),
    /// The client is a host, but its limit is not known.
    OfHost,
    #[default]
    Unknown,
}

impl PassedLimit {
    /// For a wait that is known to have timed out. `has_cancel` is whether a cancel was sent.
    pub(super) fn of_timeout(wait: &RequestWait, has_cancel: bool) -> Self {
        let matching = matching_limits(wait);
        if !matching.is_empty() {
            return Self::Matched(matching);
        }
        let mut settable = wait.senders_limits();
        settable.retain(|own| {
            // A limit that the host checks at intervals ends a wait without a cancel.
            let is_ruled_out = has_cancel && own.limit.checked_every.is_some();
            own.limit.setting.is_some() && !is_ruled_out
        });
        // Of two limits with one setting, the first is the one that users mean.
        settable.dedup_by_key(|candidate| candidate.limit.setting);
        if !settable.is_empty() {
            Self::Changed(settable)
        } else if wait.sender().is_some_and(|sender| sender.id.is_some()) {
            Self::OfHost
        } else {
            Self::Unknown
        }
    }

    /// For a wait that ended with neither an answer nor a cancel. `has_client_left` is whether the
    /// client ended the wait, by closing the stream or by stopping the server.
    pub(super) fn of_unanswered(wait: &RequestWait, has_client_left: bool) -> Self {
        let matching = matching_limits(wait);
        if has_client_left && !matching.is_empty() {
            return Self::Matched(matching);
        }
        for candidate in wait.senders_limits() {
            let limit = &candidate.limit;
            if limit.checked_every.is_some() && wait.time_against(limit) > limit.length {
                return Self::Exceeded(candidate);
            }
        }
        Self::Unknown
    }

    /// The limit, if only one is possible.
    fn only(&self) -> Option<HostLimit> {
        match self {
            Self::Matched(limits) | Self::Changed(limits) if limits.len() == 1 => {
                limits.first().copied()
            }
            Self::Exceeded(limit) => Some(*limit),
            _ => None,
        }
    }

    /// What progress does to the limit. The author of a client that is not a host can choose.
    pub(super) fn progress_effect(&self) -> ProgressEffect {
        match (self.only(), self) {
            (Some(only), _) => only.limit.progress,
            (None, Self::OfHost | Self::Changed(_)) => ProgressEffect::Unknown,
            (None, _) => ProgressEffect::RenewsOnRequest,
        }
    }

    /// The advice for work that was slow, and perhaps not stuck.
    pub(super) fn advice_for_slow_work(&self, was_progress_sent: bool) -> &'static str {
        match (self.progress_effect(), was_progress_sent) {
            (ProgressEffect::RenewsOnRequest, true) => {
                "Let progress renew the timeout. If the work really takes this long, raise the \
                 limit or run it as a task."
            }
            (ProgressEffect::RenewsOnRequest, false) => {
                "Report progress and let that renew the timeout, or raise the limit."
            }
            (ProgressEffect::Renews, _) => {
                "Report progress more often than the limit, because progress renews this limit. \
                 Or raise the limit."
            }
            (ProgressEffect::Ignored, _) => {
                "Progress does not renew this limit. Raise the limit, or answer at once and let \
                 a later call fetch the result."
            }
            (ProgressEffect::Unknown, _) => {
                "Raise the limit if the host allows that, or answer at once and let a later call \
                 fetch the result."
            }
        }
    }

    /// The advice that follows from the kind of limit alone, whatever the server was doing.
    pub(super) fn own_advice(&self) -> Option<&'static str> {
        if self.only()?.limit.kind != LimitKind::ResponseHeaders {
            return None;
        }
        Some(
            "Answer a slow call with an event stream, and send its headers at once. Check that no \
             proxy holds the headers back. If the call should not take this long, look for what \
             the handler waits for.",
        )
    }
}

/// The limits that match a wait. Of two limits of one host, only the first is kept.
fn matching_limits(wait: &RequestWait) -> Vec<HostLimit> {
    let mut limits = wait.matching_limits();
    limits.dedup_by_key(|candidate| candidate.host.name);
    limits
}

impl Display for PassedLimit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self, self.only()) {
            (Self::Matched(_), Some(only)) => {
                let host = only.host.name;
                if only.is_set_by_user {
                    return write!(f, " That matches the limit that is set in {host}: {only}.");
                }
                write!(f, " That matches a default limit of {host}: {only}.")
            }
            (Self::Matched(limits), None) => {
                let names = join_with_and(limits.iter().map(|limit| limit.host.name));
                write!(f, " That matches a default limit of {names}.")
            }
            (Self::Changed(limits), _) => {
                let host = limits.first().map_or("", |first| first.host.name);
                let settings: Vec<_> = limits.iter().filter_map(|one| one.limit.setting).collect();
                let settings = settings.join(" or ");
                write!(
                    f,
                    " That is not a default of {host}, so look at its setting {settings}."
                )
            }
            (Self::Exceeded(limit), _) => write!(
                f,
                " By default {} stops waiting after {limit}, and sends no cancel.",
                limit.host.name
            ),
            (Self::OfHost | Self::Unknown, _) => Ok(()),
        }
    }
}
