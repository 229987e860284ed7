//! Finds background jobs: connections and children that the server also begins without a request.
//!
//! One run of such a job can begin just after a request by chance. The job's other runs show that
//! it does not belong to the request.

use tiny_sort::stable::sort_by_key;

use super::clues::{CLOCK_ERROR, ClueFact, ClueStrength, MILLISECOND, WaitClue, holds_main_thread};
use super::ties::{JUST_AFTER, TiedSample};
use crate::analysis::model::samples::SampledTree;
use crate::recording::sample::RecordedMicros;

/// How many earlier samples are searched for other runs.
const MAX_EARLIER_SAMPLES: usize = 8;
/// The most runs that are compared. The nearest in time are taken.
const MAX_RUNS: usize = 32;
/// Runs that begin closer together than this count as one.
const SAME_RUN: RecordedMicros = 50 * MILLISECOND;

/// What the other runs of the same connection or command show about a clue.
enum Repetition {
    /// Each run followed a request.
    None,
    /// The server has also done this without a request.
    Unasked,
    /// The runs come at a fixed interval, which began before the request. The clue is one of them.
    Scheduled,
}

impl TiedSample<'_> {
    /// The clue, weakened if it may be a run of a background job. `None` if it is such a run.
    /// It began at `time`, and its request was sent at `asked`.
    pub(super) fn without_background_job<'b>(
        &self,
        mut clue: WaitClue<'b>,
        time: RecordedMicros,
        asked: RecordedMicros,
    ) -> Option<WaitClue<'b>> {
        match self.repetition(&clue, time, asked) {
            Repetition::None => {}
            Repetition::Unasked => {
                clue.strength = ClueStrength::Possible;
                clue.also_runs_unasked = true;
            }
            Repetition::Scheduled => return None,
        }
        Some(clue)
    }

    fn repetition(
        &self,
        clue: &WaitClue,
        time: RecordedMicros,
        asked: RecordedMicros,
    ) -> Repetition {
        if holds_main_thread(clue, self.tree) {
            return Repetition::None;
        }
        let runs = self.runs(clue, time);
        let is_unasked = |run: RecordedMicros| {
            let calls = self.candidates(clue, run);
            calls
                .iter()
                .all(|call| run - self.asked(*call) > JUST_AFTER)
        };
        // A run during another call may be a late step of that call.
        let first = runs.iter().rposition(|run| *run < asked - CLOCK_ERROR);
        if let Some(first) = first
            && self.candidates(clue, runs[first]).is_empty()
            && is_on_schedule(&runs, first, time)
        {
            return Repetition::Scheduled;
        }
        let mut others = runs.iter().filter(|run| (**run - time).abs() >= SAME_RUN);
        if others.any(|run| is_unasked(*run)) {
            Repetition::Unasked
        } else {
            Repetition::None
        }
    }

    /// The sorted start times of the runs since the server's first answer. They include `time`,
    /// the start of the clue's own run.
    fn runs(&self, clue: &WaitClue, time: RecordedMicros) -> Vec<RecordedMicros> {
        let earlier = self.view.session().samples.trees.all_before(self.event);
        let mut runs = runs_in(self.tree, clue);
        for (_, tree) in earlier.iter().rev().take(MAX_EARLIER_SAMPLES) {
            runs.extend(runs_in(tree, clue));
        }
        runs.retain(|run| self.ready.is_some_and(|ready| *run > ready + SAME_RUN));
        runs.retain(|run| (*run - time).abs() >= SAME_RUN);
        runs.push(time);
        runs.sort_unstable();
        runs.dedup_by(|later, earlier| *later - *earlier < SAME_RUN);
        sort_by_key(&mut runs, |run| (*run - time).abs());
        runs.truncate(MAX_RUNS);
        runs.sort_unstable();
        runs
    }
}

/// The starts of a sample's children with the clue's command, or of its unanswered connections to
/// the clue's peer.
fn runs_in(tree: &SampledTree, clue: &WaitClue) -> Vec<RecordedMicros> {
    let own = &clue.process.facts;
    match clue.fact {
        ClueFact::Child => tree
            .living()
            .filter(|other| other.facts.parent == own.parent && other.facts.command == own.command)
            .filter_map(|other| other.facts.started)
            .collect(),
        ClueFact::Socket(socket, _) => tree
            .process(own.pid)
            .into_iter()
            .flat_map(|process| &process.facts.sockets)
            .filter(|other| other.address == socket.address && other.port == socket.port)
            .filter(|other| other.id != socket.id && other.last_received.is_none())
            .filter_map(|other| other.opened)
            .collect(),
        ClueFact::Cpu | ClueFact::Lock(_) => Vec::new(),
    }
}

/// Whether at least three runs are evenly spaced. Those must include each run from the position
/// `first` up to the run at `time`.
fn is_on_schedule(runs: &[RecordedMicros], first: usize, time: RecordedMicros) -> bool {
    let gaps: Vec<_> = runs.windows(2).map(|pair| pair[1] - pair[0]).collect();
    let last = runs.partition_point(|run| *run < time);
    let Some(interval) = gaps.get(first) else {
        return false;
    };
    let is_even = |from: usize, to: usize| {
        let fits = |gap: &RecordedMicros| (gap - interval).abs() <= SAME_RUN.min(interval / 10);
        gaps.get(from..to)
            .is_some_and(|gaps| gaps.len() >= 2 && gaps.iter().all(fits))
    };
    let (before, after) = (first.saturating_sub(1), last + 1);
    first < last && (is_even(first, last) || is_even(before, last) || is_even(first, after))
}
