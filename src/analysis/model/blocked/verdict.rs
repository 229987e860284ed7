//! Chooses the cause of one call, from the best evidence to the weakest.

use std::time::Duration;

use tiny_sort::stable::sort_by_key;

use super::blocked_on::{BlockedKind, BlockedOn};
use super::clues::{CLOCK_ERROR, ClueFact, ClueStart, ClueStrength, all_clues};
use super::doubts::may_be_chance;
use super::roles::{awaited_children, reads_stdin};
use super::ties::{MAX_SEARCHED, TiedClue, TiedSample};
use super::wording::{CauseWriter, kind_of};
use crate::analysis::model::CallId;
use crate::analysis::model::samples::TrackedProcess;
use crate::recording::EventSource;
use crate::recording::sample::{HiddenReason, RecordedMicros, RunState, StdinUse, ThreadWait};

impl<'a> TiedSample<'a> {
    /// `None` if the call was not waiting for the server's own work.
    pub(super) fn cause_of(&self, call: CallId) -> Option<BlockedOn> {
        self.waiting.binary_search(&call).ok()?;
        let writer = CauseWriter::new(self, self.asked(call));
        if let Some(reason) = self.tree.cannot_see {
            return Some(writer.hidden(reason));
        }
        let server = self.server?;
        if server.facts.state == RunState::Stopped {
            return Some(writer.stopped());
        }

        let mut clues: Vec<_> = self
            .clues
            .iter()
            .filter(|tied| tied.calls.binary_search(&call).is_ok())
            .collect();
        // A handler waits for the last thing that it began, so the best clue comes last.
        sort_by_key(&mut clues, |tied| {
            let began = match tied.clue.start {
                ClueStart::At(time) => Some(time),
                ClueStart::Seen(_) => None,
            };
            let is_good = tied.clue.strength > ClueStrength::Possible;
            (is_good, self.is_exclusive(tied), tied.clue.strength, began)
        });
        let choices = self.best_choices(&clues);
        let best = choices.last().copied();
        let reader = self.child_reading_stdin(server);
        if let Some(best) = best
            && best.clue.strength > ClueStrength::Possible
            && self.is_exclusive(best)
        {
            return Some(match reader {
                Some(reader) if self.is_within_child(reader, best) => writer.stdin_taken(reader),
                _ => {
                    let command = &best.clue.process.facts.command;
                    let has_one_choice = choices
                        .iter()
                        .all(|tied| tied.clue.process.facts.command == *command);
                    let has_rival = !best.rivals.is_empty() || !best.unlikely_rivals.is_empty();
                    let is_certain = has_one_choice
                        && !has_rival
                        && !self.has_other_wait(best, &clues)
                        && !self.may_be_background_work(&best.clue, call);
                    writer.clue(&best.clue, is_certain)
                }
            });
        }
        if let Some(reader) = reader {
            return Some(writer.stdin_taken(reader));
        }
        if let Some(best) = best {
            // Weak evidence must not hide that the server has never read the request.
            let is_weak = best.clue.strength == ClueStrength::Possible;
            if !(is_weak && self.is_unread(call) && self.waiting.first() != Some(&call)) {
                return Some(self.doubtful_cause(&writer, call, best, &clues));
            }
        }
        if self.is_unread(call) {
            return Some(writer.unread(self.blocker_of(call)));
        }
        if has_stopped_reading(server)
            && let Some(blocker) = self.blocker_of(call)
        {
            return Some(writer.queued(blocker));
        }
        let repeated = self
            .clues
            .iter()
            .filter(|tied| tied.repeating_calls.binary_search(&call).is_ok())
            .max_by_key(|tied| tied.clue.strength);
        if let Some(repeated) = repeated {
            return Some(writer.older_clue(&repeated.clue));
        }
        self.cause_without_clue(&writer, call, server)
    }

    /// The last of the sorted `clues`. For a child, it is the children that the server may be
    /// waiting for, with the most likely one last.
    fn best_choices<'b>(&self, clues: &[&'b TiedClue<'a>]) -> Vec<&'b TiedClue<'a>> {
        let Some(last) = clues.last().copied() else {
            return Vec::new();
        };
        if !matches!(last.clue.fact, ClueFact::Child) {
            return vec![last];
        }
        let mut equals = clues.to_vec();
        equals.retain(|tied| {
            matches!(tied.clue.fact, ClueFact::Child)
                && tied.clue.strength == last.clue.strength
                && tied.calls == last.calls
        });
        // A child from before the server's first answer is a helper if there is a later child.
        let is_from_startup = |tied: &TiedClue| {
            self.ready
                .is_some_and(|ready| tied.clue.process.started() < ready)
        };
        if !is_from_startup(last) {
            equals.retain(|tied| !is_from_startup(tied));
        }
        let children = equals.iter().map(|tied| tied.clue.process).collect();
        let mut choices = Vec::new();
        for child in awaited_children(self.tree, children) {
            let pid = child.facts.pid;
            choices.extend(
                equals
                    .iter()
                    .copied()
                    .find(|tied| tied.clue.process.facts.pid == pid),
            );
        }
        choices
    }

    /// Whether no other call can be the one that a clue belongs to.
    fn is_exclusive(&self, tied: &TiedClue) -> bool {
        tied.calls.len() == 1 || self.ready.is_none()
    }

    /// Whether `tied` is a child, and `process` is that child or a process below it.
    fn is_within_child(&self, process: &TrackedProcess, tied: &TiedClue) -> bool {
        let child = tied.clue.process.facts.pid;
        matches!(tied.clue.fact, ClueFact::Child)
            && (process.facts.pid == child || self.tree.is_below(process, child))
    }

    /// A process below the server that reads the server's stdin.
    fn child_reading_stdin(&self, server: &TrackedProcess) -> Option<&'a TrackedProcess> {
        self.tree.living().find(|process| {
            let is_orphan = self.ready.is_some_and(|ready| process.started() > ready);
            reads_stdin(process)
                && process.facts.pid != server.facts.pid
                && (is_orphan || self.tree.is_below(process, server.facts.pid))
        })
    }

    /// The cause of a call whose `best` clue is weak, or may belong to another call.
    fn doubtful_cause(
        &self,
        writer: &CauseWriter,
        call: CallId,
        best: &TiedClue,
        clues: &[&TiedClue],
    ) -> BlockedOn {
        if self.is_exclusive(best) {
            return writer.clue(&best.clue, false);
        }
        let kind = kind_of(&best.clue);
        let has_one_kind = clues.iter().all(|tied| kind_of(&tied.clue) == kind);
        let has_one_tool = best
            .calls
            .iter()
            .take(MAX_SEARCHED)
            .all(|other| self.is_same_tool(call, *other));
        // Whichever clue is the call's own, the kind is then the same.
        if has_one_kind && (has_one_tool || clues.len() >= best.calls.len()) {
            writer.shared_clue(&best.clue, best.calls.len())
        } else {
            let all: Vec<_> = clues.iter().rev().map(|tied| tied.clue).collect();
            writer.undecided(&all, best.calls.len())
        }
    }

    /// The earlier call that the server is most likely occupied with.
    fn blocker_of(&self, call: CallId) -> Option<CallId> {
        // While the server starts, all requests wait for the start, and none blocks another.
        self.ready?;
        let with_clue = self
            .clues
            .iter()
            .filter_map(|tied| tied.calls.first().copied())
            .filter(|other| *other < call)
            .max();
        let oldest = self.waiting.first().copied();
        let session = self.view.session();
        let cancelled = call.previous().filter(|previous| {
            self.view.stop(*previous).is_some()
                && self.view.status(*previous).answer.is_none()
                && session.call(*previous).request >= self.view.spawned()
        });

        with_clue
            .or(oldest.filter(|oldest| *oldest < call && !self.is_unread(*oldest)))
            .or(cancelled)
    }

    /// `idle`, unless something prevents that conclusion.
    fn cause_without_clue(
        &self,
        writer: &CauseWriter,
        call: CallId,
        server: &TrackedProcess,
    ) -> Option<BlockedOn> {
        let facts = &server.facts;
        if let Some(reason) = facts.cannot_see {
            return Some(writer.hidden(reason));
        }
        if facts.state == RunState::Unknown {
            return Some(writer.hidden(HiddenReason::Unknown));
        }
        if let Some(cause) = writer.other_sleep() {
            return Some(cause);
        }
        // The sampler keeps the most recently active sockets.
        let asked = self.asked(call);
        let may_lack_socket = facts.more_sockets > 0
            && facts
                .sockets
                .last()
                .is_none_or(|socket| socket.last_sent.max(socket.opened) >= Some(asked));
        if self.has_more_clues || self.tree.more_processes > 0 || may_lack_socket {
            return Some(writer.too_many_clues());
        }
        let is_cpu_explained = self
            .clues
            .iter()
            .any(|tied| kind_of(&tied.clue) == BlockedKind::Cpu && tied.clue.helper.is_none());
        let has_stopped_call = self.view.recently_stopped(Duration::MAX).next().is_some();
        if server.busy.is_some() && !is_cpu_explained && !has_stopped_call {
            return Some(writer.always_busy());
        }
        // A server that has asked its client a question is waiting for the client, and is not idle.
        let session = self.view.session();
        let is_question = |other: &CallId| {
            let record = session.call(*other);
            record.from == EventSource::Server && &*record.method != "ping"
        };
        let mut later_calls = call.until(self.view.next_call()).take(MAX_SEARCHED);
        if later_calls.any(|other| is_question(&other) && self.view.status(other).in_flight) {
            return None;
        }
        for tied in &self.clues {
            if tied.clue.strength > ClueStrength::Possible
                && tied.rivals.binary_search(&call).is_ok()
            {
                return Some(writer.undecided(&[tied.clue], tied.rivals.len() + 1));
            }
        }
        let late_step = self.clues.iter().find(|tied| {
            tied.clue.strength > ClueStrength::Possible
                && tied.unlikely_rivals.binary_search(&call).is_ok()
        });
        Some(match late_step {
            Some(tied) => writer.idle_unless(&tied.clue),
            None => writer.idle(),
        })
    }

    /// The cause of a wait that began at `asked` and has no call. `None` unless the sample shows
    /// something that began since then.
    pub(super) fn cause_since(&self, asked: RecordedMicros) -> Option<BlockedOn> {
        let writer = CauseWriter::new(self, asked);
        if let Some(reason) = self.tree.cannot_see {
            return Some(writer.hidden(reason));
        }
        let server = self.server?;
        if server.facts.state == RunState::Stopped {
            return Some(writer.stopped());
        }
        let mut clues = all_clues(self.tree, server, self.until);
        clues.retain(|clue| clue.helper.is_none() && clue.start.latest() + CLOCK_ERROR > asked);
        let best = clues
            .iter()
            .max_by_key(|clue| (clue.strength, clue.start.latest()))?;
        let is_certain = match best.start {
            ClueStart::At(time) => {
                best.strength > ClueStrength::Possible
                    && !may_be_chance(time - asked, self.until - time)
            }
            ClueStart::Seen(_) => false,
        };
        Some(writer.clue(best, is_certain))
    }
}

/// Whether the server takes no new requests, as when a handler blocks its event loop.
fn has_stopped_reading(server: &TrackedProcess) -> bool {
    let facts = &server.facts;
    match facts.stdin {
        Some(StdinUse::Reading) => false,
        // Without the threads' waits, a reader would not have been seen.
        Some(StdinUse::Open) => !facts.waits.is_empty() || server.busy.is_some(),
        None => {
            let mut accepted = facts.sockets.iter().filter(|socket| socket.is_accepted);
            let is_main_thread_blocked = matches!(
                facts.waits.first(),
                Some(ThreadWait::Socket | ThreadWait::Child | ThreadWait::FileLock)
            );
            let has_event_loop = facts.waits.contains(&ThreadWait::Poll);
            accepted.any(|socket| socket.receive_queue > 0)
                || (is_main_thread_blocked && !has_event_loop)
        }
    }
}
