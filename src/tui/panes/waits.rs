//! What the in-flight panel says about a long wait: its cause, and which hosts would give up.

use std::time::Duration;

use tiny_sort::stable::sort_by_key;

use crate::analysis::diagnosis::{self, AcknowledgementWait};
use crate::analysis::hosts::{HOSTS, HostId, HostLimit, LimitKind, RequestWait};
use crate::analysis::model::{CallId, CallStatus, Party, SessionView};
use crate::analysis::timeline;
use crate::recording::EventSource;
use crate::text;
use crate::tui::theme::StyleRole;

/// The panel's summary and remarks while a client waits for the acknowledgement of a listen.
///
/// They are written for a user who has never heard of listens.
pub(super) fn explain_listen(
    wait: &AcknowledgementWait,
    view: &SessionView,
) -> (String, Vec<(StyleRole, String)>) {
    let waited = text::timer(wait.waited);
    let summary = format!("waiting on the server to acknowledge a listen ({waited})");
    let consequence = match (wait.limit, wait.time_left()) {
        (Some(limit), Some(left)) => {
            let left = text::timer(left);
            format!("{limit} asks for no tools until then: by default, {left} more.")
        }
        (Some(limit), None) => {
            let length = whole_seconds(limit.default_wait());
            format!("{limit} gives up after {length} by default: MCP_TIMEOUT may be raised.")
        }
        (None, _) => {
            "The client has asked for nothing since, and may be waiting for it.".to_owned()
        }
    };
    let cause = diagnosis::why_unacknowledged(view, wait.listen).to_owned();
    (
        summary,
        vec![
            (StyleRole::Strong, cause),
            (StyleRole::Warning, consequence),
        ],
    )
}

/// One default time limit of a host, and how much of it a pending request has used.
struct RunningLimit {
    of_host: HostLimit,
    used: Duration,
}

impl RunningLimit {
    fn host_name(&self) -> &'static str {
        self.of_host.host.name
    }

    fn length(&self) -> Duration {
        self.of_host.limit.length
    }

    fn time_left(&self) -> Duration {
        self.length().saturating_sub(self.used)
    }
}

/// How long the current request of a call has waited.
fn wait_of_round<'a>(call: CallId, status: &CallStatus, view: &SessionView<'a>) -> RequestWait<'a> {
    let mut wait = view.wait_so_far(call);
    // Each input round is a request of its own, so hosts restart their timers.
    if let Some(input_wait) = &status.state.last_input_wait
        && status.state.retries > 0
    {
        wait.waited = status.end.saturating_sub(input_wait.end);
        wait.since_progress = wait.since_progress.min(wait.waited);
    }
    wait
}

/// The limit that a request will reach first, among the limits of one host.
///
/// `is_starting` is whether the handshake of the request's connection is still unanswered.
fn nearest_limit(
    wait: &RequestWait,
    mut limits: Vec<HostLimit>,
    is_starting: bool,
) -> Option<RunningLimit> {
    limits.retain(|HostLimit { host, limit, .. }| match limit.kind {
        _ if limit.is_in_other_versions => false,
        LimitKind::Start => is_starting,
        // A host with another limit for the start goes on without the probe.
        LimitKind::Probe => is_starting && host.start_limit() == Some(limit),
        _ => true,
    });
    limits
        .into_iter()
        .map(|of_host| RunningLimit {
            of_host,
            used: wait.time_against(&of_host.limit),
        })
        .min_by_key(RunningLimit::time_left)
}

/// The hosts' default limits that apply to a pending request: the nearest one of each host.
#[derive(Default)]
pub(super) struct PendingLimits {
    request_id: String,
    /// Whether the request's client is a known host. Then only that host's limit is listed.
    is_host_known: bool,
    /// The shortest comes first.
    limits: Vec<RunningLimit>,
}

impl PendingLimits {
    pub(super) fn of(call: CallId, view: &SessionView) -> Self {
        let record = view.session().call(call);
        let status = view.status(call);
        // The request that started a task was answered at once, so no host is timing it.
        let is_timed_by_host = record.from == EventSource::Client
            && status.in_flight
            && status.state.waits_on == Party::Receiver
            && status.state.task.is_none()
            && !record.is_listen();
        if !is_timed_by_host {
            return Self::default();
        }
        let identity = view.connection_of_call(call).identity();
        let handshake = identity.and_then(|identity| identity.handshake);
        let is_starting = handshake.is_none();
        let wait = wait_of_round(call, &status, view);
        let known_host = wait.client.and_then(HostId::of_client);
        let mut limits = Vec::new();
        if known_host.is_some() {
            limits.extend(nearest_limit(&wait, wait.senders_limits(), is_starting));
        } else {
            for host in HOSTS {
                limits.extend(nearest_limit(&wait, wait.limits_of(host), is_starting));
            }
        }
        sort_by_key(&mut limits, RunningLimit::length);
        Self {
            request_id: timeline::id_label(record),
            is_host_known: known_host.is_some(),
            limits,
        }
    }

    /// A few words for the request's row, once a limit has passed, or half of the known host's
    /// limit is used.
    pub(super) fn label(&self) -> Option<(StyleRole, String)> {
        match (&self.passed()[..], &self.limits[..]) {
            ([], [limit]) if self.is_host_known && limit.time_left() <= limit.used => {
                let left = text::timer(limit.time_left());
                Some((
                    StyleRole::Dim,
                    format!("{}'s limit in {left}", limit.host_name()),
                ))
            }
            ([], _) => None,
            ([limit], _) => Some((
                StyleRole::Warning,
                format!("past {}'s limit", limit.host_name()),
            )),
            (passed, _) => Some((
                StyleRole::Warning,
                format!("past {} hosts' limits", passed.len()),
            )),
        }
    }

    /// A sentence for the panel, once a limit has passed.
    pub(super) fn remark(&self) -> Option<String> {
        let id = &self.request_id;
        let passed = self.passed();
        let first = passed.first()?;
        if self.is_host_known {
            let host = first.host_name();
            let limit = first.of_host;
            let kind = if limit.is_set_by_user {
                "limit"
            } else {
                "default"
            };
            return Some(format!("id {id} is past {host}'s {kind} of {limit}."));
        }
        let hosts: Vec<_> = passed
            .iter()
            .map(|limit| format!("{} ({})", limit.host_name(), whole_seconds(limit.length())))
            .collect();
        Some(format!(
            "Would have given up on id {id} by default: {}.",
            hosts.join(", ")
        ))
    }

    fn passed(&self) -> Vec<&RunningLimit> {
        self.limits
            .iter()
            .filter(|limit| limit.time_left().is_zero())
            .collect()
    }
}

/// A limit in seconds, as a user would write it in a host's settings.
fn whole_seconds(limit: Duration) -> String {
    format!("{}s", limit.as_secs())
}
