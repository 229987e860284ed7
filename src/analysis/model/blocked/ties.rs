//! Ties each clue to the calls that it can have begun with.
//!
//! The kernel does not know about calls, so time is the only link. A clue belongs to a call if the
//! call was the only one in flight when the clue began, or had been sent just before.

use std::time::Duration;

use tiny_sort::stable::sort_by_key;

use super::clues::{CLOCK_ERROR, all_clues, may_wait_in};
use super::clues::{ClueFact, ClueStart, ClueStrength, MILLISECOND, WaitClue};
use super::roles::{find_server, is_javascript, reads_stdin};
use crate::analysis::model::samples::{FirstSighting, SampledTree, TrackedProcess, micros};
use crate::analysis::model::{CallId, EventId, EventKind, Party, SessionView};
use crate::protocol;
use crate::recording::EventSource;
use crate::recording::sample::{RecordedMicros, ThreadWait};

/// A wait that begins this soon after a request is taken to belong to that request.
pub(super) const JUST_AFTER: RecordedMicros = 750 * MILLISECOND;
/// The server may handle requests in any order if they are closer together than this.
const TOGETHER: RecordedMicros = 40 * MILLISECOND;
/// A handler's background work may begin this long after the handler has answered.
const AFTER_ANSWER: RecordedMicros = 250 * MILLISECOND;
/// What began this long before the server's first answer is part of the server's start.
const BEFORE_READY: RecordedMicros = 100 * MILLISECOND;
/// A call that was sent this soon before a sample may not have begun its wait at that sample.
const TIME_TO_BEGIN: RecordedMicros = 375 * MILLISECOND;
/// CPU use is measured for about this long before a sample.
const CPU_WINDOW: RecordedMicros = 200 * MILLISECOND;
/// A thread can seem to be busy this long before its request, because of its earlier work.
const BUSY_BEFORE_REQUEST: RecordedMicros = 80 * MILLISECOND;
/// A thread begins to compute at most this long after its request.
const BUSY_AFTER_REQUEST: RecordedMicros = 160 * MILLISECOND;
/// If a wait began with a request, a sample shows the wait within this time of the request.
const FIRST_SEEN_WITHIN: RecordedMicros = 2_250 * MILLISECOND;
/// At least this many clues are examined, however many calls wait.
const MIN_CLUES: usize = 8;
/// The most clues of one sample that are tied to calls.
const MAX_CLUES: usize = 64;
/// The most pairs of a clue and a waiting call that are compared.
const MAX_COMPARISONS: usize = 50_000;
/// The most calls or messages that one search looks at.
pub(super) const MAX_SEARCHED: usize = 1024;

/// One sample, with the calls that were waiting and the clues that belong to them.
pub(super) struct TiedSample<'a> {
    /// The session just before the sample.
    pub(super) view: SessionView<'a>,
    pub(super) event: EventId,
    pub(super) tree: &'a SampledTree,
    /// The time up to which the sample is taken to hold.
    pub(super) until: RecordedMicros,
    /// `None` if the tree has no living process.
    pub(super) server: Option<&'a TrackedProcess>,
    /// The time of the server's first answer. `None` while the server is starting.
    pub(super) ready: Option<RecordedMicros>,
    /// The calls that wait for the server, oldest first.
    pub(super) waiting: Vec<CallId>,
    /// The first of the client's messages that is still in the stdin pipe.
    first_unread: Option<EventId>,
    pub(super) clues: Vec<TiedClue<'a>>,
    /// There were more clues than the limit allows.
    pub(super) has_more_clues: bool,
}

/// A clue with its calls. The lists are sorted.
pub(super) struct TiedClue<'a> {
    pub(super) clue: WaitClue<'a>,
    /// The waiting calls that the clue can have begun with.
    pub(super) calls: Vec<CallId>,
    /// Later calls that may wait for the same thing. The sample would look no different.
    pub(super) repeating_calls: Vec<CallId>,
    /// The calls that the clue can have begun with, including those that have ended.
    pub(super) origins: Vec<CallId>,
    /// Earlier calls without a clue. The clue may be a late step of one of them.
    pub(super) rivals: Vec<CallId>,
    /// Like `rivals`, but the clue fits its own call much better. These only cause doubt.
    pub(super) unlikely_rivals: Vec<CallId>,
}

impl<'a> TiedSample<'a> {
    pub(super) fn new(
        view: SessionView<'a>,
        event: EventId,
        tree: &'a SampledTree,
        until: RecordedMicros,
    ) -> Self {
        let view = view.before(event);
        let ready = ready_time(view);
        let mut waiting = view.open_calls();
        waiting.retain(|call| waits_for_server(view, *call));
        let mut sample = Self {
            view,
            event,
            tree,
            until,
            server: find_server(tree, ready),
            ready,
            waiting,
            first_unread: first_unread(view, tree.unread_stdin),
            clues: Vec::new(),
            has_more_clues: false,
        };
        if let Some(server) = sample.server {
            sample.tie_all(server);
            sample.find_rivals();
        }
        sample
    }

    /// When the server was last asked to work on a call.
    pub(super) fn asked(&self, call: CallId) -> RecordedMicros {
        asked_at(self.view, call)
    }

    /// Whether a call's request is still in the stdin pipe.
    pub(super) fn is_unread(&self, call: CallId) -> bool {
        let request = self.view.session().call(call).request;
        self.first_unread.is_some_and(|first| request >= first)
    }

    pub(super) fn is_same_tool(&self, call: CallId, other: CallId) -> bool {
        let call = self.view.session().call(call);
        let other = self.view.session().call(other);
        call.method == other.method && call.subject == other.subject
    }

    pub(super) fn is_waiting(&self, call: CallId) -> bool {
        self.waiting.binary_search(&call).is_ok()
    }

    /// Fills `clues` with those clues of the sample that can belong to a waiting call.
    fn tie_all(&mut self, server: &'a TrackedProcess) {
        let Some(oldest) = self.waiting.first() else {
            return;
        };
        let oldest_request = micros(self.view.status(*oldest).start);
        let mut clues = all_clues(self.tree, server, self.until);
        clues.retain(|clue| match clue.start {
            ClueStart::At(time) => self.ready.is_none() || time + CLOCK_ERROR > oldest_request,
            ClueStart::Seen(_) => true,
        });
        // The clues with exact times go first. The others can then go to the calls that are left.
        sort_by_key(&mut clues, |clue| {
            let is_inexact = matches!(clue.start, ClueStart::Seen(_));
            let is_weak = clue.strength == ClueStrength::Possible;
            (is_weak, is_inexact, clue.start.latest())
        });
        // Each clue is compared with each waiting call, so a flood of calls leaves room for fewer.
        let limit = (MAX_COMPARISONS / self.waiting.len()).clamp(MIN_CLUES, MAX_SEARCHED);
        self.has_more_clues = clues.len() > limit;
        for clue in clues.into_iter().take(limit) {
            if self.is_part_of_tied_child(&clue) {
                continue;
            }
            if self.clues.len() == MAX_CLUES {
                self.has_more_clues = true;
                break;
            }
            let tied = match (self.ready, clue.start) {
                (None, _) => self.tie_during_startup(clue, server),
                (Some(ready), ClueStart::At(time)) => self.tie_by_time(clue, time, ready, server),
                (Some(ready), ClueStart::Seen(_)) if is_background_work(&clue, ready) => None,
                (Some(_), ClueStart::Seen(seen)) => self.tie_by_sighting(clue, seen),
            };
            self.clues.extend(tied);
        }
    }

    /// Whether a clue is the wait of a child that a waiting call has started.
    fn is_part_of_tied_child(&self, clue: &WaitClue) -> bool {
        let Some(helper) = clue.helper else {
            return false;
        };
        let mut lineage = std::iter::once(helper).chain(self.tree.ancestors(helper));
        lineage.any(|process| {
            self.clues.iter().any(|tied| {
                matches!(tied.clue.fact, ClueFact::Child)
                    && tied.clue.process.facts.pid == process.facts.pid
                    && !tied.calls.is_empty()
            })
        })
    }

    /// While the server starts, everything is new and holds up every call. But a server also starts
    /// helpers and opens connections for later, so a clue needs a sign that the server waits for it.
    fn tie_during_startup(
        &self,
        mut clue: WaitClue<'a>,
        server: &TrackedProcess,
    ) -> Option<TiedClue<'a>> {
        if clue.helper.is_some() {
            return None;
        }
        if matches!(clue.fact, ClueFact::Child) && clue.strength != ClueStrength::Proven {
            let ways = [ThreadWait::Child, ThreadWait::Poll, ThreadWait::PipeRead];
            if reads_stdin(server) || !may_wait_in(server, &ways) {
                return None;
            }
            clue.strength = ClueStrength::Possible;
        }
        Some(TiedClue {
            clue,
            calls: self.waiting.clone(),
            repeating_calls: Vec::new(),
            origins: self.waiting.clone(),
            rivals: Vec::new(),
            unlikely_rivals: Vec::new(),
        })
    }

    /// Ties a clue whose start is known to be at `time`. `None` if it belongs to no waiting call.
    fn tie_by_time(
        &self,
        mut clue: WaitClue<'a>,
        time: RecordedMicros,
        ready: RecordedMicros,
        server: &TrackedProcess,
    ) -> Option<TiedClue<'a>> {
        let mut origins = self.candidates(&clue, time);
        // One call can start several things at once, so a call that was just sent remains a
        // candidate even if it has another clue.
        prefer(&mut origins, |call| {
            time - self.asked(call) <= JUST_AFTER || !self.has_own_clue(call)
        });
        let latest = origins.iter().map(|call| self.asked(*call)).max()?;
        let delay = time - latest;
        if delay <= JUST_AFTER {
            origins.retain(|call| latest - self.asked(*call) <= delay.max(TOGETHER));
        } else if clue.must_follow_request && !is_first_send_of_call(&clue, latest) {
            return None;
        }
        if matches!(clue.fact, ClueFact::Child) {
            clue.strength = self.child_strength(&clue, time, delay)?;
        }
        let mut calls = origins.clone();
        calls.retain(|call| self.is_waiting(*call));
        if calls.is_empty() {
            return None;
        }
        clue = self.without_background_job(clue, time, latest)?;
        let has_ended_origin = calls.len() < origins.len();
        let is_from_startup = time < ready - BEFORE_READY;
        let may_be_older =
            (delay < 0 && (has_ended_origin || time < ready + TOGETHER)) || time < ready;
        if matches!(clue.fact, ClueFact::Child) && may_be_older {
            // The clock cannot show whether the child began just before the request or just after.
            let waits = &server.facts.waits;
            let is_waited_for = may_wait_in(server, &[ThreadWait::Child, ThreadWait::Poll])
                || (waits.first() == Some(&ThreadWait::PipeRead) && !reads_stdin(server));
            if is_from_startup || !is_waited_for {
                return None;
            }
            if !waits.contains(&ThreadWait::Child) {
                clue.strength = ClueStrength::Possible;
            }
        }
        let has_stopped_origin = origins.iter().any(|call| self.view.stop(*call).is_some());
        if is_from_startup || (has_stopped_origin && delay > TOGETHER) {
            clue.strength = ClueStrength::Possible;
        }
        Some(TiedClue {
            clue,
            calls,
            repeating_calls: Vec::new(),
            origins,
            rivals: Vec::new(),
            unlikely_rivals: Vec::new(),
        })
    }

    /// Ties a clue by the first sample that shows it. `None` if it belongs to no waiting call.
    fn tie_by_sighting(&self, mut clue: WaitClue<'a>, seen: FirstSighting) -> Option<TiedClue<'a>> {
        let mut origins = self.candidates(&clue, seen.first);
        if let Some(absent) = seen.absent {
            // The previous sample saw the older calls without this clue.
            prefer(&mut origins, |call| {
                self.asked(call) > absent - TIME_TO_BEGIN
            });
        }
        if matches!(clue.fact, ClueFact::Cpu) && worker_busy_since(&clue).is_none() {
            // CPU use is measured before the sample, so a call that has just come has no part in it.
            prefer(&mut origins, |call| {
                seen.first - self.asked(call) > CPU_WINDOW
            });
        }
        if let ClueFact::Lock(lock) = clue.fact {
            prefer(&mut origins, |call| self.has_started(call, lock.holder));
        }
        prefer(&mut origins, |call| !self.has_own_clue(call));
        if let Some(since) = worker_busy_since(&clue) {
            prefer(&mut origins, |call| {
                self.asked(call) < since + BUSY_BEFORE_REQUEST
            });
            prefer(&mut origins, |call| {
                self.asked(call) > since - BUSY_AFTER_REQUEST
            });
        }
        if clue.must_follow_request {
            origins.retain(|call| seen.first - self.asked(*call) < FIRST_SEEN_WITHIN);
        }
        if let Some(oldest) = origins.first()
            && self.may_compute_since_startup(&clue, self.asked(*oldest))
        {
            clue.strength = ClueStrength::Possible;
        }
        let mut calls = origins.clone();
        calls.retain(|call| self.is_waiting(*call));

        // No sample is taken between two calls, so one wait can have ended and the next begun.
        let is_answered = |call: &CallId| self.view.status(*call).answer.is_some();
        let has_work_ended = origins.iter().all(is_answered);
        let tools = &origins[..origins.len().min(MAX_CLUES)];
        let mut repeating_calls = Vec::new();
        let is_cpu = |clue: &WaitClue| matches!(clue.fact, ClueFact::Cpu);
        let has_newer_thread = is_cpu(&clue) && self.clues.iter().any(|tied| is_cpu(&tied.clue));
        if clue.helper.is_none() && !has_newer_thread {
            repeating_calls.clone_from(&self.waiting);
            repeating_calls.retain(|call| {
                self.asked(*call) > seen.first
                    && (has_work_ended || tools.iter().any(|tool| self.is_same_tool(*call, *tool)))
            });
        }
        if calls.is_empty() && repeating_calls.is_empty() {
            return None;
        }
        Some(TiedClue {
            clue,
            calls,
            repeating_calls,
            origins,
            rivals: Vec::new(),
            unlikely_rivals: Vec::new(),
        })
    }

    /// The calls that can have caused a clue at `time`, oldest first.
    pub(super) fn candidates(&self, clue: &WaitClue, time: RecordedMicros) -> Vec<CallId> {
        let session = self.view.session();
        let view_at = |time: RecordedMicros| {
            let time = Duration::from_micros(time.max(0).unsigned_abs());
            self.view
                .before(session.first_event_after(time).min(self.event))
        };
        let earlier = view_at(time - AFTER_ANSWER);
        let sent_since = earlier
            .next_call()
            .until(view_at(time + CLOCK_ERROR).next_call());
        let mut calls = earlier.open_calls();
        // Of very many calls, take only the latest ones and those that still wait.
        calls.extend(sent_since.clone().rev().take(MAX_SEARCHED));
        if let Some(first) = sent_since.clone().next()
            && let Some(last) = sent_since.clone().next_back()
        {
            let waiting = self.waiting.iter().copied();
            calls.extend(waiting.filter(|call| (first..=last).contains(call)));
        }
        calls.sort_unstable();
        calls.dedup();
        calls.retain(|call| {
            let record = session.call(*call);
            let has_done_work = record.from == EventSource::Client
                && protocol::is_call(&record.method)
                && session.call_of(*call) == *call;
            let asked = self.asked(*call);
            (self.is_waiting(*call) || has_done_work)
                && asked < time + CLOCK_ERROR
                && clue.helper.is_none_or(|helper| helper.started() < asked)
        });
        prefer(&mut calls, |call| !self.is_unread(call));
        prefer(&mut calls, |call| &*session.call(call).method != "ping");
        calls
    }

    /// Whether the process with this pid is a child that began with `call`.
    fn has_started(&self, call: CallId, pid: Option<u32>) -> bool {
        self.clues.iter().any(|tied| {
            matches!(tied.clue.fact, ClueFact::Child)
                && Some(tied.clue.process.facts.pid) == pid
                && tied.calls == [call]
        })
    }

    /// Whether a good clue belongs to this call and to no other.
    pub(super) fn has_own_clue(&self, call: CallId) -> bool {
        self.clues
            .iter()
            .any(|tied| tied.calls == [call] && tied.clue.strength > ClueStrength::Possible)
    }
}

/// When the thread of a `cpu` clue began to compute, if that thread is not the main one.
///
/// The time is worked out from all the CPU time of the thread. For a main thread that includes the
/// start of the program, so the time would be too early.
pub(super) fn worker_busy_since(clue: &WaitClue) -> Option<RecordedMicros> {
    let process = clue.process;
    let is_event_loop_free = if is_javascript(process) {
        process.busy?.is_in_worker
    } else {
        process.facts.waits.contains(&ThreadWait::Poll)
    };
    if matches!(clue.fact, ClueFact::Cpu) && is_event_loop_free {
        process.busy?.since
    } else {
        None
    }
}

/// Whether a clue is a thread that has been computing since before the server's first answer.
fn is_background_work(clue: &WaitClue, ready: RecordedMicros) -> bool {
    worker_busy_since(clue).is_some_and(|since| since < ready - TOGETHER)
}

/// Whether the server opened a connection after the request at `asked`, and sent on it only later.
fn is_first_send_of_call(clue: &WaitClue, asked: RecordedMicros) -> bool {
    let ClueFact::Socket(socket, _) = clue.fact else {
        return false;
    };
    let since_request = asked - CLOCK_ERROR..clue.start.latest();
    clue.helper.is_none()
        && socket.last_received.is_none()
        && socket
            .opened
            .is_some_and(|opened| since_request.contains(&opened))
}

/// Keeps only the calls that pass `test`, unless none does.
fn prefer(calls: &mut Vec<CallId>, test: impl Fn(CallId) -> bool) {
    if calls.iter().any(|call| test(*call)) {
        calls.retain(|call| test(*call));
    }
}

/// Whether an open call is one that the server has to act on next.
pub(super) fn waits_for_server(view: SessionView, call: CallId) -> bool {
    let record = view.session().call(call);
    record.from == EventSource::Client
        && !record.is_listen()
        && view.status(call).state.waits_on == Party::Receiver
}

/// The time of a call's request, or of the input that let the server continue.
pub(super) fn asked_at(view: SessionView, call: CallId) -> RecordedMicros {
    let status = view.status(call);
    micros(
        status
            .state
            .last_input_wait
            .map_or(status.start, |wait| wait.end),
    )
}

/// When the server first answered. A server that mcptick did not start has always been ready.
pub(crate) fn ready_time(view: SessionView) -> Option<RecordedMicros> {
    let Some(process) = view.process() else {
        // Far in the past, but with room for sums and differences.
        return Some(RecordedMicros::MIN / 2);
    };
    let session = view.session();
    let payloads = view.so_far(&session.server_payloads);
    let since_start = &payloads[payloads.partition_point(|event| *event < process.spawned)..];
    for (position, event) in since_start.iter().enumerate() {
        let event = session.event(*event);
        if event.kind == EventKind::Response || position == MAX_SEARCHED {
            return Some(micros(event.time()));
        }
    }
    None
}

/// The first message that is among the last `unread` bytes that the client sent.
fn first_unread(view: SessionView, mut unread: u64) -> Option<EventId> {
    /// A line may end with `\r\n`, so a few bytes that are left over do not make a message unread.
    const MIN_UNREAD: u64 = 16;
    let session = view.session();
    let mut first = None;
    let payloads = view.so_far(&session.client_payloads);
    for event in payloads.iter().rev().take(4 * MAX_SEARCHED) {
        if unread < MIN_UNREAD {
            break;
        }
        first = Some(*event);
        unread = unread.saturating_sub(u64::from(session.event(*event).size) + 1);
    }
    first
}
