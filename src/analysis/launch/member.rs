//! What a launch needs to know of one recording.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::step::LaneStep;
use crate::analysis::hosts::{HostId, SIGNIFICANT_WAIT};
use crate::analysis::model::{CallId, EventId, GAP, Outcome, SessionView, TurnPhase};
use crate::protocol::{DISCOVER, INITIALIZE};
use crate::recording::{
    EventSource, Header, LaunchFacts, MissingData, RecordingMode, TransportKind,
};
use crate::text;

/// How many of its first requests a lane shows, and how many of its latest.
const MAX_STEPS: usize = 500;
/// How many of the latest handshakes of a shared HTTP proxy are searched for launches.
const MAX_HANDSHAKES: usize = 200;
/// The most characters that are kept of a server's or a client's name.
pub(super) const MAX_NAME: usize = 60;

/// The facts about one recording at a cursor. They are small, and borrow nothing from the session.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct LaunchMember {
    /// The server's name in the host's config, or else the best other name. The text is escaped.
    pub(crate) name: String,
    /// The wall-clock time from which the session's times count.
    pub(crate) started: Option<SystemTime>,
    /// Members with one key share a lane: the configured name, or else the command or URL.
    pub(super) key: String,
    /// What the header says about the launch.
    pub(super) launch: Option<LaunchFacts>,
    pub(super) is_proxy: bool,
    /// Whether this is an HTTP proxy that runs on its own, and so may serve many launches.
    pub(crate) is_shared: bool,
    pub(super) transport: TransportKind,
    pub(super) now: Duration,
    pub(super) is_final: bool,
    /// Only a shared proxy has more than one start. The `Arc` makes a member cheap to clone.
    pub(super) starts: Arc<[ServerStart]>,
}

/// One host connecting to the server, and then using it. Times are on the session's own clock.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct ServerStart {
    /// The start of the server's process, or else the host's first request.
    pub(super) time: Duration,
    /// The client's name and version.
    pub(super) client: Option<String>,
    pub(super) steps: Vec<LaneStep>,
    /// When the server's process was found to have exited by itself, or could not be started.
    pub(super) crash: Option<Duration>,
    /// For a shared proxy, what its `launch` event says about this host.
    pub(super) launch: Option<LaunchFacts>,
}

impl LaunchMember {
    pub(crate) fn of(view: &SessionView) -> Self {
        let session = view.session();
        let header = session.header();
        let is_shared = is_shared(header);
        let shows_start = header.mode != RecordingMode::Client
            && session.is_timed()
            && !session.lacks(MissingData::Start)
            && !session.may_lack_messages(EventId::FIRST);
        let starts = if !shows_start {
            Vec::new()
        } else if is_shared {
            starts_of_each_client(view)
        } else {
            Vec::from_iter(only_start(view))
        };
        let name = header
            .name
            .clone()
            .or_else(|| view.identity()?.server.clone())
            // The arguments and the URL are left out, because they may hold secrets.
            .or_else(|| header.command.as_ref()?.first().cloned())
            .unwrap_or_else(|| "the server".to_owned());
        Self {
            name: text::escape(&text::shorten(&name, MAX_NAME)).into_owned(),
            started: session.started(),
            key: header
                .name
                .clone()
                .or_else(|| header.target())
                .unwrap_or(name),
            launch: if launch_id(header).is_some() {
                header.launch.clone()
            } else {
                None
            },
            is_proxy: header.mode == RecordingMode::Proxy,
            is_shared,
            transport: view.transport(),
            now: view.cursor().now,
            is_final: view.cursor().is_final,
            starts: starts.into(),
        }
    }

    /// Passes each text that came from a peer or a config through `redact`.
    pub(crate) fn redact(&mut self, redact: impl Fn(&str) -> String) {
        let mut texts = vec![&mut self.name];
        texts.extend(self.launch.iter_mut().flat_map(|launch| &mut launch.direct));
        for start in Arc::make_mut(&mut self.starts) {
            texts.extend(&mut start.client);
            texts.extend(start.steps.iter_mut().map(|step| &mut step.label));
        }
        for text in texts {
            *text = redact(text);
        }
    }

    /// Whether one of the latest clients of a session is a known host. This is quick to ask.
    pub(crate) fn has_known_host(view: &SessionView) -> bool {
        let latest = view.handshakes().iter().rev().take(MAX_HANDSHAKES);
        latest
            .filter_map(|(_, call)| view.client_of_call(*call))
            .chain(view.identity().and_then(|peers| peers.client.as_deref()))
            .any(|client| HostId::of_client(client).is_some())
    }

    /// The wall-clock time of a time in the session. An unknown start counts as the year 1970.
    pub(super) fn wall_time(&self, time: Duration) -> SystemTime {
        let started = self.started.unwrap_or(SystemTime::UNIX_EPOCH);
        started.checked_add(time).unwrap_or(started)
    }
}

/// The id of the launch that a recording was made for, if its header has one.
pub(crate) fn launch_id(header: &Header) -> Option<&str> {
    let id = header.launch.as_ref()?.id.as_str();
    if id.is_empty() { None } else { Some(id) }
}

/// Whether a recording is of an HTTP proxy that no launch owns.
pub(super) fn is_shared(header: &Header) -> bool {
    matches!(header.transport, TransportKind::Http | TransportKind::Sse)
        && launch_id(header).is_none()
}

/// The start of a recording that has one client.
fn only_start(view: &SessionView) -> Option<ServerStart> {
    let session = view.session();
    let mut steps = steps(view, CallId::FIRST, view.next_call(), |_| true);
    let process = view.process();
    let spawned = process.map(|process| session.event(process.spawned).time());
    let first_request = steps.first().map(|step| step.start);
    let Some(time) = spawned.into_iter().chain(first_request).min() else {
        return failed_start(view);
    };

    // The wire does not show where the start of the process ends and the first answer begins.
    let is_only_step = steps.len() == 1;
    if process.is_some()
        && let Some(first) = steps.first_mut()
        && matches!(first.phase, TurnPhase::Probe | TurnPhase::Handshake)
        && (first.outcome != Outcome::Cancelled || is_only_step)
    {
        first.phase = TurnPhase::ProcessStart;
        if first.start.saturating_sub(time) < GAP {
            first.start = time;
        }
    }
    let has_crashed = process.is_some_and(|process| process.has_crashed());
    Some(ServerStart {
        time,
        client: view.identity().and_then(|identity| identity.client.clone()),
        steps,
        launch: None,
        crash: if has_crashed {
            Some(session.last_time_before(view.cursor().next_event))
        } else {
            None
        },
    })
}

/// The start of a recording without a process and without a request.
///
/// A stdio proxy starts its server first. So if such a proxy has ended, the command could not start.
fn failed_start(view: &SessionView) -> Option<ServerStart> {
    let session = view.session();
    let is_stdio_proxy =
        session.header().mode == RecordingMode::Proxy && view.transport() == TransportKind::Stdio;
    if !is_stdio_proxy || !view.has_ended() {
        return None;
    }
    Some(ServerStart {
        time: Duration::ZERO,
        client: None,
        steps: Vec::new(),
        crash: Some(session.last_time_before(view.cursor().next_event)),
        launch: None,
    })
}

/// The starts in a shared proxy's recording. Each lasts until the same client connects again.
fn starts_of_each_client(view: &SessionView) -> Vec<ServerStart> {
    let handshakes = view.handshakes();
    let mut openings = Vec::<(CallId, Option<&str>)>::new();
    let mut earlier = Vec::<(CallId, Option<&str>)>::new();
    for &(_, call) in &handshakes[handshakes.len().saturating_sub(MAX_HANDSHAKES)..] {
        let client = view.client_of_call(call);
        let previous = earlier.iter().rfind(|(_, other)| *other == client);
        if !previous.is_some_and(|(previous, _)| is_same_attempt(view, *previous, call)) {
            openings.push((call, client));
        }
        earlier.push((call, client));
    }

    let mut starts = Vec::new();
    for (position, &(first, client)) in openings.iter().enumerate() {
        let next = openings[position + 1..]
            .iter()
            .find(|(_, other)| *other == client);
        let end = next.map_or(view.next_call(), |(call, _)| *call);
        starts.push(ServerStart {
            time: view.status(first).start,
            client: client.map(str::to_owned),
            steps: steps(view, first, end, |call| view.client_of_call(call) == client),
            crash: None,
            launch: launch_near(view, first, client),
        });
    }
    starts
}

/// The `launch` event of the client's host that is nearest in time to the client's handshake.
fn launch_near(view: &SessionView, handshake: CallId, client: Option<&str>) -> Option<LaunchFacts> {
    let host = HostId::of_client(client?)?.cli_name();
    let sent = view.status(handshake).start;
    let (_, facts) = view
        .launches()
        .iter()
        .rev()
        .take(MAX_HANDSHAKES)
        .filter(|(_, facts)| facts.host.as_deref() == Some(host) && !facts.id.is_empty())
        .map(|(event, facts)| (view.session().event(*event).time().abs_diff(sent), facts))
        .filter(|(distance, _)| *distance <= SIGNIFICANT_WAIT)
        .min_by_key(|(distance, _)| *distance)?;
    Some(facts.clone())
}

/// Whether the handshake `call` is a fallback from the handshake `previous`, or a second try.
fn is_same_attempt(view: &SessionView, previous: CallId, call: CallId) -> bool {
    let method = |call| &*view.session().call(call).method;
    let before = view.status(previous);
    let is_fallback = method(previous) == DISCOVER && method(call) == INITIALIZE;
    let has_failed = !matches!(before.outcome, Outcome::Ok | Outcome::Pending);
    (is_fallback || has_failed) && view.status(call).start.saturating_sub(before.end) < GAP
}

/// The steps of the client's calls from `first` up to `end`: the first, the latest and the open.
fn steps(
    view: &SessionView,
    first: CallId,
    end: CallId,
    is_own: impl Fn(CallId) -> bool,
) -> Vec<LaneStep> {
    let session = view.session();
    let mut calls: Vec<_> = first.until(end).take(MAX_STEPS).collect();
    if calls.len() == MAX_STEPS {
        calls.extend(first.until(end).rev().take(MAX_STEPS));
        let open = view.open_calls().into_iter();
        calls.extend(
            open.filter(|call| (first..end).contains(call))
                .take(MAX_STEPS),
        );
        calls.sort_unstable();
        calls.dedup();
    }
    calls.retain(|&call| {
        session.call(call).from == EventSource::Client
            && session.call_of(call) == call
            && is_own(call)
    });
    let mut steps = Vec::new();
    for (position, call) in calls.iter().enumerate() {
        steps.push(LaneStep::of(view, *call, calls.get(position + 1).copied()));
    }
    steps
}
