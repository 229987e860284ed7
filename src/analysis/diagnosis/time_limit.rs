//! The time limit that ended a wait: whose it is, how to raise it, and whether progress helps.

use std::fmt::{self, Display};

use super::phrases::join_with_and;
use crate::analysis::hosts::{HostLimit, LimitKind, ProgressEffect, RequestWait};

/// What is known of the limit that ended a wait. It displays as a sentence after a space, or as
/// nothing.
#[derive(Default)]
pub(super) enum PassedLimit {
    /// The wait matches these default limits. There is at least one.
    Default(Vec<HostLimit>),
    /// The host said that its time was up, at another time than this limit's default.
    Changed(HostLimit),
    /// The client is a host, but its limit is not known.
    OfHost,
    #[default]
    Unknown,
}

impl PassedLimit {
    /// For a wait that is known to have timed out.
    pub(super) fn of_timeout(wait: &RequestWait) -> Self {
        let matching = Self::of_departure(wait);
        if matching.is_known() {
            return matching;
        }
        let limits = wait.senders_limits();
        if let Some(limit) = limits.into_iter().find(|own| own.limit.setting.is_some()) {
            Self::Changed(limit)
        } else if wait.sender().is_some_and(|sender| sender.id.is_some()) {
            Self::OfHost
        } else {
            Self::Unknown
        }
    }

    /// For a wait that the client ended without saying why.
    pub(super) fn of_departure(wait: &RequestWait) -> Self {
        let limits = wait.matching_limits();
        if limits.is_empty() {
            Self::Unknown
        } else {
            Self::Default(limits)
        }
    }

    pub(super) fn is_known(&self) -> bool {
        matches!(self, Self::Default(_) | Self::Changed(_))
    }

    /// The limit, if only one is possible.
    fn only(&self) -> Option<HostLimit> {
        match self {
            Self::Default(limits) if limits.len() == 1 => limits.first().copied(),
            Self::Changed(limit) => Some(*limit),
            _ => None,
        }
    }

    /// What progress does to the limit. The author of a client that is not a host can choose.
    pub(super) fn progress_effect(&self) -> ProgressEffect {
        match (self.only(), self) {
            (Some(only), _) => only.limit.progress,
            (None, Self::OfHost) => ProgressEffect::Unknown,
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

    /// The advice that the limit itself gives, whatever the server was doing.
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

impl Display for PassedLimit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self, self.only()) {
            (Self::Default(_), Some(only)) => {
                let host = only.host.name;
                write!(f, " That matches a default limit of {host}: {only}.")
            }
            (Self::Default(limits), None) => {
                let mut names: Vec<_> = limits.iter().map(|limit| limit.host.name).collect();
                names.dedup();
                let names = join_with_and(names);
                write!(f, " That matches a default limit of {names}.")
            }
            (Self::Changed(HostLimit { host, limit }), _) => write!(
                f,
                " That is not a default limit of {}, so check its setting {}.",
                host.name,
                limit.setting.unwrap_or_default()
            ),
            (Self::OfHost | Self::Unknown, _) => Ok(()),
        }
    }
}
