//! Finds the clues whose time fits a call, but that other work explains as well.

use std::collections::BTreeSet;

use super::clues::{CLOCK_ERROR, ClueFact, ClueStart, ClueStrength, MILLISECOND, WaitClue};
use super::clues::{SocketWait, holds_main_thread};
use super::roles::{is_javascript, reads_stdin};
use super::ties::{TiedClue, TiedSample, worker_busy_since};
use crate::analysis::model::CallId;
use crate::analysis::model::samples::TrackedProcess;
use crate::recording::sample::RecordedMicros;

/// What begins this soon after a request is taken as that request's own, whatever else waits.
const AT_ONCE: RecordedMicros = 50 * MILLISECOND;
/// A handler usually begins its first wait within this time.
const USUAL_DELAY: RecordedMicros = 150 * MILLISECOND;
/// A clue is not counted to an earlier call that has waited this many times as long as the clue's
/// own call. See [`TiedClue::rivals`].
const RIVAL_RATIO: RecordedMicros = 20;
/// Other work begins just after a request by chance, too. A cause is certain only if that chance is
/// below one in this many.
const CHANCE_RATIO: RecordedMicros = 50;
/// A thread that was busy this long before the server's first answer did not begin with a call.
const BUSY_BEFORE_READY: RecordedMicros = 2 * CLOCK_ERROR;
/// How many earlier samples are searched for earlier runs of a child.
const MAX_EARLIER_SAMPLES: usize = 8;

impl TiedSample<'_> {
    /// The strength of a child that began at `time`, which is `delay` after a request.
    /// `None` if the server runs that command again and again without a request.
    pub(super) fn child_strength(
        &self,
        clue: &WaitClue,
        time: RecordedMicros,
        delay: RecordedMicros,
    ) -> Option<ClueStrength> {
        if clue.strength == ClueStrength::Proven {
            return Some(clue.strength);
        }
        let is_late = delay > USUAL_DELAY;
        let mut strength = clue.strength;
        // A late child that is still young looks like one run of a poller.
        if is_late && self.until - time < delay {
            strength = ClueStrength::Possible;
        }
        for started in self.earlier_runs(clue.process) {
            let calls = self.candidates(clue, started);
            if is_late && calls.is_empty() && self.ready.is_some_and(|ready| started > ready) {
                return None;
            }
            // A run that belongs to a call that has ended says nothing about this run.
            if calls.iter().all(|call| self.is_waiting(*call)) {
                strength = ClueStrength::Possible;
            }
        }
        Some(strength)
    }

    /// The start times of the ended processes that had the same parent and command as `child`.
    fn earlier_runs(&self, child: &TrackedProcess) -> BTreeSet<RecordedMicros> {
        let trees = self.view.session().samples.trees.all_before(self.event);
        let mut starts = BTreeSet::new();
        for (_, tree) in trees.iter().rev().take(MAX_EARLIER_SAMPLES) {
            let run = tree.living().find(|other| {
                other.facts.parent == child.facts.parent
                    && other.facts.command == child.facts.command
                    && other.started() < child.started()
                    && self.tree.process(other.facts.pid).is_none()
            });
            starts.extend(run.map(TrackedProcess::started));
        }
        starts
    }

    /// Whether a `cpu` clue may be a background thread that the server began while it started.
    ///
    /// A main thread seems to be busy before its request at `asked` too, because its CPU time
    /// includes the start. But it then seems early by about as long as the start took.
    pub(super) fn may_compute_since_startup(&self, clue: &WaitClue, asked: RecordedMicros) -> bool {
        let process = clue.process;
        let since = process.busy.and_then(|busy| busy.since);
        let (Some(ready), Some(since)) = (self.ready, since) else {
            return false;
        };
        let startup = ready - process.started();
        let fits_main_thread = (startup / 2..startup + USUAL_DELAY).contains(&(asked - since));
        matches!(clue.fact, ClueFact::Cpu)
            && since < ready - BUSY_BEFORE_READY
            && reads_stdin(process)
            && !is_javascript(process)
            && !fits_main_thread
    }

    /// Whether background work explains a clue of `call` too well to call the clue certain.
    pub(super) fn may_be_background_work(&self, clue: &WaitClue, call: CallId) -> bool {
        let Some(ready) = self.ready else {
            return false;
        };
        let asked = self.asked(call);
        let began = match (clue.fact, clue.start) {
            // A background thread can sleep on a socket too.
            (ClueFact::Socket(..), ClueStart::At(time)) if !holds_main_thread(clue, self.tree) => {
                Some(time)
            }
            _ if clue.strength == ClueStrength::Proven => return false,
            (ClueFact::Child | ClueFact::Cpu, ClueStart::At(time)) => Some(time),
            (ClueFact::Cpu, ClueStart::Seen(seen)) => {
                if is_javascript(clue.process) && self.may_be_javascript_job(clue, asked, ready) {
                    return true;
                }
                worker_busy_since(clue).or(seen.absent)
            }
            _ => None,
        };
        // A job that repeats begins at most once in the time that one run takes.
        began.is_some_and(|began| may_be_chance(began - asked, self.until - began))
    }

    /// Whether a call began a connection or child besides `best`. One may be background work.
    pub(super) fn has_other_wait(&self, best: &TiedClue, clues: &[&TiedClue]) -> bool {
        let is_other_wait = |other: &WaitClue| match (best.clue.fact, other.fact) {
            // A client may try several addresses of one host at once.
            (
                ClueFact::Socket(first, SocketWait::Connecting),
                ClueFact::Socket(second, SocketWait::Connecting),
            ) => first.port != second.port,
            (ClueFact::Socket(first, _), ClueFact::Socket(second, _)) => {
                first.peer() != second.peer()
            }
            (ClueFact::Child, ClueFact::Socket(..)) | (ClueFact::Socket(..), ClueFact::Child) => {
                true
            }
            // A loop that began with the call explains the wait as well.
            (ClueFact::Child | ClueFact::Socket(..), ClueFact::Cpu) => {
                best.clue.strength < ClueStrength::Proven
            }
            _ => false,
        };
        !holds_main_thread(&best.clue, self.tree)
            && clues.iter().any(|other| {
                other.calls == best.calls
                    && other.clue.strength > ClueStrength::Possible
                    && is_other_wait(&other.clue)
            })
    }

    /// Whether the computing of a JavaScript process may be a timer's or a worker's. A handler that
    /// is stuck in a loop runs on the main thread, and never pauses.
    fn may_be_javascript_job(
        &self,
        clue: &WaitClue,
        asked: RecordedMicros,
        ready: RecordedMicros,
    ) -> bool {
        let Some(busy) = clue.process.busy else {
            return false;
        };
        let Some(since) = busy.since else {
            return busy.has_paused;
        };
        if busy.is_in_worker {
            // A worker that the server creates at its start needs a moment to begin.
            return since < asked - AT_ONCE || since < ready + USUAL_DELAY;
        }
        // The main thread's CPU time includes the start, and the work of earlier calls.
        let startup = ready - clue.process.started();
        let has_computed_before = asked - since > startup.max(0) + USUAL_DELAY;
        let is_first_sample = self.tree.time == busy.seen.first;
        // Work that began with the server's start looks the same, unless the server was quiet since.
        let follows_start = asked - ready < 2 * USUAL_DELAY;
        busy.has_paused
            || follows_start
            || (has_computed_before && (since < ready || is_first_sample))
    }

    /// Notes for each clue the earlier calls that may have begun it after a pause.
    pub(super) fn find_rivals(&mut self) {
        if self.ready.is_none() {
            return;
        }
        let mut explained = BTreeSet::new();
        let mut delays = Vec::new();
        for tied in &self.clues {
            if tied.clue.strength > ClueStrength::Possible {
                explained.extend(tied.calls.iter().copied());
                delays.extend(self.delay_of(tied));
            }
        }
        for position in 0..self.clues.len() {
            let tied = &self.clues[position];
            let Some((call, delay)) = self.delay_of(tied) else {
                continue;
            };
            // If another call's wait began about as late, this server takes that long to begin.
            let is_usual = delays.iter().any(|(other, other_delay)| {
                *other != call && (delay / 2..=USUAL_DELAY).contains(other_delay)
            });
            if delay <= USUAL_DELAY && is_usual {
                continue;
            }
            let time = self.asked(call) + delay;
            let fits_own_call = delay <= AT_ONCE
                || (delay <= USUAL_DELAY && explained.len() > 1)
                || matches!(tied.clue.start, ClueStart::Seen(_));
            for other in self.candidates(&tied.clue, time) {
                if other >= call || !self.is_waiting(other) || explained.contains(&other) {
                    continue;
                }
                let waited = time - self.asked(other);
                if !fits_own_call && waited / RIVAL_RATIO < delay {
                    self.clues[position].rivals.push(other);
                } else if may_be_chance(delay, waited) {
                    self.clues[position].unlikely_rivals.push(other);
                }
            }
        }
    }

    /// The only call of a clue, and how long after that call's request the clue began.
    fn delay_of(&self, tied: &TiedClue) -> Option<(CallId, RecordedMicros)> {
        let &[call] = tied.calls.as_slice() else {
            return None;
        };
        let began = match tied.clue.start {
            ClueStart::At(time) => time,
            ClueStart::Seen(_) => worker_busy_since(&tied.clue)?,
        };
        Some((call, began - self.asked(call)))
    }
}

/// Whether something that happens once in `period` may come `delay` after a request by chance.
pub(super) fn may_be_chance(delay: RecordedMicros, period: RecordedMicros) -> bool {
    delay > CLOCK_ERROR && period / CHANCE_RATIO < delay
}
