//! Which limits apply to a waiting request, and which limit explains the end of a wait.

use std::fmt;
use std::time::Duration;

use super::host::Host;
use super::limit::{Limit, LimitKind, ProgressEffect};
use super::table::HOSTS;
use crate::protocol::{DISCOVER, INITIALIZE};
use crate::recording::{EventSource, LaunchFacts, TransportKind};

/// How long a request must have waited before a missing answer means anything.
pub(crate) const SIGNIFICANT_WAIT: Duration = Duration::from_secs(5);
/// Two messages this close in time may have crossed on the wire.
pub(crate) const RACE: Duration = Duration::from_millis(250);
/// How late a host's timer may fire.
const TIMER_DELAY: Duration = Duration::from_secs(1);
/// How long a busy host may take to start a process.
const SPAWN_DELAY: Duration = Duration::from_secs(2);

/// A limit with the host that has it. It displays as in `300s for a call (tool_timeout_sec)`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct HostLimit {
    pub(crate) host: &'static Host,
    pub(crate) limit: Limit,
    /// Whether the limit's length comes from the user's settings, and is not the default.
    pub(crate) is_set_by_user: bool,
}

impl fmt::Display for HostLimit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let limit = self.limit;
        write!(f, "{}s {}", limit.length.as_secs_f64(), limit.purpose())?;
        if let Some(setting) = limit.setting {
            write!(f, " ({setting})")?;
        }
        if limit.source.is_second_hand() {
            f.write_str(" (second-hand)")?;
        }
        Ok(())
    }
}

/// How long a request has waited, with the facts that decide which limits apply to it.
pub(crate) struct RequestWait<'a> {
    pub(crate) method: &'a str,
    /// The side that sent the request.
    pub(crate) from: EventSource,
    /// The client's name and version.
    pub(crate) client: Option<&'a str>,
    pub(crate) transport: TransportKind,
    pub(crate) waited: Duration,
    /// The time since the last progress report, or since the request if there was none.
    pub(crate) since_progress: Duration,
    /// The time since the server's start, or since the request if the start is not recorded.
    pub(crate) since_start: Duration,
    /// Whether the request went by HTTP, and the head of its response is not known to have come.
    pub(crate) may_lack_response_headers: bool,
    /// What the proxy has read of the host's settings.
    pub(crate) launch: Option<&'a LaunchFacts>,
}

impl RequestWait<'_> {
    /// The host or SDK that sent the request, if its name shows that.
    pub(crate) fn sender(&self) -> Option<&'static Host> {
        if self.from != EventSource::Client {
            return None;
        }
        let client = self.client?;
        HOSTS.iter().find(|host| host.is_client(client))
    }

    /// The limits that `host` would apply to the request.
    pub(crate) fn limits_of(&self, host: &'static Host) -> Vec<HostLimit> {
        let mut limits = Vec::new();
        for limit in host.limits {
            if limit.applies_to(self.method)
                && limit.applies_on(self.transport)
                && (limit.kind != LimitKind::ResponseHeaders || self.may_lack_response_headers)
            {
                limits.push(HostLimit {
                    host,
                    limit: *limit,
                    is_set_by_user: false,
                });
            }
        }
        limits
    }

    /// The limits that the sender is known to apply to the request.
    pub(crate) fn senders_limits(&self) -> Vec<HostLimit> {
        let Some(sender) = self.sender() else {
            return Vec::new();
        };
        let mut limits = self.limits_of(sender);
        if let Some(sdk) = sender.sdk
            && limits.is_empty()
        {
            return self.limits_of(sdk);
        }
        for own in &mut limits {
            if let Some(length) = self.length_set_by_user(&own.limit) {
                own.limit.length = length;
                own.is_set_by_user = true;
            }
        }
        limits.retain(|own| !(own.is_set_by_user && own.limit.is_in_other_versions));
        limits
    }

    /// The length that the user has set for a limit, if the proxy has read that setting.
    fn length_set_by_user(&self, limit: &Limit) -> Option<Duration> {
        let launch = self.launch?;
        let start = launch.start_limit_ms.map(Duration::from_millis);
        let call = launch.tool_limit_ms.map(Duration::from_millis);
        match limit.kind {
            _ if limit.setting.is_none() || limit.checked_every.is_some() => None,
            LimitKind::Start | LimitKind::List => start,
            LimitKind::Call => call,
            // The setting can only raise this limit.
            LimitKind::ResponseHeaders => call.filter(|length| *length > limit.length),
            LimitKind::Probe | LimitKind::AnyRequest => None,
        }
    }

    /// How much of a limit the request has used.
    pub(crate) fn time_against(&self, limit: &Limit) -> Duration {
        if limit.kind == LimitKind::Start && matches!(self.method, INITIALIZE | DISCOVER) {
            self.since_start
        } else if limit.progress == ProgressEffect::Renews {
            self.since_progress
        } else {
            self.waited
        }
    }

    /// The limits that end a wait of this length, among those that the sender may have.
    pub(crate) fn matching_limits(&self) -> Vec<HostLimit> {
        let mut limits = self.senders_limits();
        if self.sender().is_none() {
            // A client with another name is none of the hosts. Many clients and servers are built
            // on an SDK, and keep its limits.
            let may_be_any_host = self.from == EventSource::Client && self.client.is_none();
            for host in HOSTS.iter().rev() {
                if host.id.is_none() || may_be_any_host {
                    limits.extend(self.limits_of(host));
                }
            }
            limits.retain(|candidate| !candidate.limit.is_in_other_versions);
        }
        limits.retain(|candidate| self.ended_at(&candidate.limit));
        limits
    }

    /// Whether the wait ended when a timer with this limit would have fired.
    fn ended_at(&self, limit: &Limit) -> bool {
        if let Some(interval) = limit.checked_every {
            // The host notices such a limit only at one of its checks.
            let since_check = self.waited.saturating_add(RACE).as_millis() % interval.as_millis();
            let noticed = limit.length - RACE..limit.length + interval + TIMER_DELAY;
            return noticed.contains(&self.time_against(limit))
                && since_check < (RACE + TIMER_DELAY).as_millis();
        }
        // The timer for the start begins before the process does, and so before the recording.
        let early = match limit.kind {
            LimitKind::Start => (limit.length / 10).clamp(RACE, SPAWN_DELAY),
            _ => RACE,
        };
        let fired = limit.length.saturating_sub(early)..limit.length.saturating_add(TIMER_DELAY);
        // Some hosts start the timer for the start with the process, and others with the request.
        fired.contains(&self.time_against(limit))
            || (limit.kind == LimitKind::Start && fired.contains(&self.waited))
    }
}
