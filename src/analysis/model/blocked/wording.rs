//! The words for each cause: a few for a row, sentences for a finding, and advice.

use std::time::Duration;

use super::blocked_on::{BlockedKind, BlockedOn, WaitDetails, WhyUnknown};
use super::clues::{ClueFact, ClueStart, ClueStrength, SocketWait, WaitClue};
use super::clues::{holds_main_thread, own_clues};
use super::roles::{awaited_children, program, reads_stdin};
use super::ties::TiedSample;
use crate::analysis::model::CallId;
use crate::analysis::model::samples::TrackedProcess;
use crate::recording::sample::{
    HiddenReason, LockSample, RecordedMicros, RunState, SocketSample, ThreadWait,
};
use crate::text;

/// The most characters that are shown of a command, a path or an address.
const MAX_QUOTE: usize = 160;
/// How many generations of children are described.
const MAX_GENERATIONS: usize = 4;
/// How many clues are listed when it cannot be told which is the call's.
const MAX_LISTED: usize = 4;

/// The few words for a stopped process.
const STOPPED: &str = "stopped";

const NETWORK_ADVICE: &str = "Give that network request a timeout, and answer with an error when \
    it passes. Check that the peer can be reached from where the server runs (proxy, firewall, VPN).";
const DNS_ADVICE: &str = "Check the DNS resolver where the server runs, and give the lookup a \
    timeout. The timeout of an HTTP client often does not cover the lookup.";
const CHILD_ADVICE: &str = "Give the child process a timeout and end it when that passes. Start \
    it with stdin closed, and read its output while it runs.";
const CPU_ADVICE: &str = "Look for a loop that does not end or an input that is too large. \
    Move long work to a worker, and report progress.";
const LOCK_ADVICE: &str = "End the holder of the lock, or give each server its own file. Take the \
    lock with a timeout, and answer with an error when that passes.";
const STOPPED_ADVICE: &str = "Continue the process with kill -CONT, or detach the debugger. A \
    background process is also stopped when it uses the terminal, as a password prompt does.";
const INHERITED_STDIN_ADVICE: &str = "Do not let a child inherit the server's stdin: use \
    stdin=subprocess.DEVNULL in Python, or stdio: [\"ignore\", …] in Node.";
const QUEUED_ADVICE: &str = "That handler blocks the server's event loop or its only thread. Move \
    the blocking work to a thread, and give the work a timeout.";
const UNREAD_ADVICE: &str = "Find what keeps the server from reading its stdin.";
const IDLE_ADVICE: &str = "Look in the handler for a deadlock, a long sleep, a promise or future \
    that is never completed, or a path that returns without an answer.";
/// Follows the advice for a connection or child. No sample can show that the handler awaits it.
const BACKGROUND_ADVICE: &str = " If that is background work which the handler does not wait for, \
    look in the handler for a deadlock.";
/// Follows advice that sends the user to the code, unless stacks were recorded during the call.
pub(crate) const STACKS_HINT: &str = " --stacks shows where the code is.";

/// Adds [`STACKS_HINT`] to the advice, if a stack is the next step for this cause.
pub(super) fn suggest_stacks(cause: &mut BlockedOn) {
    if let Some(advice) = &mut cause.advice
        && [CPU_ADVICE, UNREAD_ADVICE, IDLE_ADVICE].contains(&advice.as_str())
    {
        advice.push_str(STACKS_HINT);
    }
}

/// Why mcptick cannot see a process, as the end of a sentence.
pub(crate) fn why_hidden(reason: HiddenReason) -> &'static str {
    match reason {
        HiddenReason::Container => "it runs inside a container",
        HiddenReason::Remote => "it runs on another machine",
        HiddenReason::Permission => "mcptick has no permission to inspect it",
        HiddenReason::Unsupported => "this system does not show its sockets and locks",
        HiddenReason::Unknown => "the sample does not show it",
    }
}

pub(super) fn kind_of(clue: &WaitClue) -> BlockedKind {
    match clue.fact {
        ClueFact::Socket(..) => BlockedKind::Network,
        ClueFact::Child => BlockedKind::Child,
        ClueFact::Cpu => BlockedKind::Cpu,
        ClueFact::Lock(_) => BlockedKind::FileLock,
    }
}

/// Writes the cause of one call.
pub(super) struct CauseWriter<'a> {
    sample: &'a TiedSample<'a>,
    /// When the server was asked.
    asked: RecordedMicros,
}

impl<'a> CauseWriter<'a> {
    pub(super) fn new(sample: &'a TiedSample<'a>, asked: RecordedMicros) -> Self {
        Self { sample, asked }
    }

    /// A cause in the server's own process. An empty `advice` stands for none.
    fn cause(&self, kind: BlockedKind, brief: &str, sentence: String, advice: &str) -> BlockedOn {
        BlockedOn {
            kind,
            pid: self.sample.server.map(|server| server.facts.pid),
            sample: self.sample.event,
            brief: brief.to_owned(),
            sentence,
            advice: if advice.is_empty() {
                None
            } else {
                Some(advice.to_owned())
            },
            is_certain: kind != BlockedKind::Unknown,
            details: WaitDetails::default(),
        }
    }

    /// A cause of the kind [`BlockedKind::Unknown`].
    fn unknown(&self, why: WhyUnknown, brief: &str, sentence: String, advice: &str) -> BlockedOn {
        let mut cause = self.cause(BlockedKind::Unknown, brief, sentence, advice);
        cause.details.unknown = Some(why);
        cause
    }

    /// The server in a sentence, as in `server (pid 4121)`.
    fn server(&self) -> String {
        match self.sample.server {
            Some(server) => format!("server (pid {})", server.facts.pid),
            None => "server".to_owned(),
        }
    }

    /// The time from `start` until the end of the wait.
    fn age(&self, start: RecordedMicros) -> Duration {
        duration_of(self.sample.until - start)
    }

    // Causes that have a clue

    /// A clue that belongs to this call only. Unless `is_certain`, the clue itself is weak.
    pub(super) fn clue(&self, clue: &WaitClue, is_certain: bool) -> BlockedOn {
        let mut cause = self.cause(
            kind_of(clue),
            &brief(clue),
            self.clue_sentences(clue),
            advice(clue),
        );
        cause.pid = Some(clue.process.facts.pid);
        cause.details = self.details(clue);
        cause.is_certain = is_certain;
        if let Some((_, Some(inner))) = self.wait_of_child(clue) {
            if inner == STOPPED {
                cause.kind = BlockedKind::Stopped;
                cause.advice = Some(STOPPED_ADVICE.to_owned());
                cause.brief.insert_str(0, "stopped ");
            } else {
                cause.brief += &format!(" → {inner}");
            }
        }
        if !is_certain {
            cause.brief.insert_str(0, "maybe ");
            cause.sentence += if clue.also_runs_unasked {
                " The server also does that without a request, so the samples do not prove that \
                 this call waits for it."
            } else {
                " That is the likely cause, but the samples do not prove it."
            };
        }
        let is_tied_by_time = matches!(clue.fact, ClueFact::Socket(..) | ClueFact::Child)
            && !holds_main_thread(clue, self.sample.tree)
            && cause.kind != BlockedKind::Stopped
            && self.sample.ready.is_some();
        if is_tied_by_time && let Some(advice) = &mut cause.advice {
            advice.push_str(BACKGROUND_ADVICE);
        }
        cause
    }

    /// A clue that began with one of `count` calls, which all wait in the same way.
    pub(super) fn shared_clue(&self, clue: &WaitClue, count: usize) -> BlockedOn {
        let mut cause = self.clue(clue, true);
        cause.is_certain = false;
        cause.brief += &format!(" (one of {count} calls)");
        cause.sentence +=
            &format!(" {count} calls were waiting, and it cannot be told which of them did this.");
        cause
    }

    /// A clue that was there before the request, and that the call may be repeating.
    pub(super) fn older_clue(&self, clue: &WaitClue) -> BlockedOn {
        let mut cause = self.clue(clue, true);
        cause.is_certain = false;
        cause.brief.insert_str(0, "maybe ");
        cause.sentence = format!(
            "The {} {}. It did so during an earlier call too, so it cannot be told whether this \
             call is the reason.",
            self.server(),
            self.activity(clue)
        );
        cause
    }

    /// Clues that began while `count` calls were waiting.
    pub(super) fn undecided(&self, clues: &[WaitClue], count: usize) -> BlockedOn {
        let mut kinds = Vec::new();
        for clue in clues {
            if !kinds.contains(&kind_of(clue).name()) {
                kinds.push(kind_of(clue).name());
            }
        }
        if clues.len() < count {
            kinds.push(BlockedKind::Idle.name());
        }
        let mut activities = Vec::new();
        for clue in clues.iter().take(MAX_LISTED) {
            activities.push(self.activity(clue));
        }
        let sentence = format!(
            "The {} {}. That began while {count} calls were waiting, and it cannot be told what \
             belongs to this one.",
            self.server(),
            activities.join(", and ")
        );
        let brief = format!("cannot tell: {}", kinds.join(" or "));
        let advice = "Send this call alone to see what it waits for.";
        let mut cause = self.unknown(WhyUnknown::CannotTell, &brief, sentence, advice);
        cause.details.possible_kinds = Some(kinds);
        cause
    }

    fn clue_sentences(&self, clue: &WaitClue) -> String {
        let subject = match clue.helper {
            Some(helper) => format!("server's helper {}", command_and_pid(helper)),
            None => self.server(),
        };
        let opening = match clue.start {
            _ if self.sample.ready.is_none() => "While starting, the".to_owned(),
            ClueStart::At(time) => match time - self.asked {
                ..1_000 => "Right after the request, the".to_owned(),
                delay => format!(
                    "{} after the request, the",
                    text::duration(duration_of(delay))
                ),
            },
            ClueStart::Seen(_) => "The".to_owned(),
        };
        let age = text::duration(self.age(clue.start.latest()));
        let rest = match clue.fact {
            ClueFact::Socket(socket, wait) => self.socket_sentences(clue, socket, wait),
            ClueFact::Child => {
                let mut rest = format!(
                    "started {}, which was still running {age} later.",
                    command_and_pid(clue.process)
                );
                if let Some((wait, _)) = self.wait_of_child(clue) {
                    rest += &format!(" That child {wait}.");
                }
                if self.sample.tree.ancestors(clue.process).next().is_none() {
                    rest += " The child's parent had ended, but the child can keep the parent's \
                        output pipe open.";
                }
                rest
            }
            ClueFact::Cpu | ClueFact::Lock(_) => format!("{}.", self.activity(clue)),
        };
        format!("{opening} {subject} {rest}")
    }

    /// Continues a sentence whose subject is the process.
    fn socket_sentences(&self, clue: &WaitClue, socket: &SocketSample, wait: SocketWait) -> String {
        let peer = peer(socket);
        let start = clue.start.latest();
        let sent = byte_count(socket.sent.unwrap_or(0));
        let received = byte_count(socket.received.unwrap_or(0));
        let silence = text::duration(self.age(socket.last_sent.unwrap_or(start)));
        let sending = if socket.last_sent.is_none() {
            format!("connected to {peer}")
        } else if socket.opened == Some(start) {
            format!("connected to {peer} and sent {sent}")
        } else {
            format!("sent data to {peer} ({sent} on that connection so far)")
        };
        let cpu = if clue.process.facts.cpu_percent == 0 {
            ", and it used no CPU"
        } else {
            ""
        };
        match wait {
            SocketWait::Dns | SocketWait::Unmeasured => format!("{}.", self.activity(clue)),
            SocketWait::Connecting => format!(
                "began to connect to {peer}. The connection was still not open {silence} later{cpu}."
            ),
            SocketWait::NoReply => format!("{sending}. Nothing came back for {silence}{cpu}."),
            SocketWait::OnlyHandshake => format!(
                "{sending}. Only {received} came back, which fits a TLS handshake without an \
                 answer. Then nothing came for {silence}{cpu}."
            ),
            SocketWait::PartialReply => format!(
                "{sending}. The connection had brought {received}, and a thread was still waiting \
                 for more {silence} later{cpu}."
            ),
            SocketWait::Receiving => format!(
                "{sending}. The reply was still arriving {silence} later, with {received} so far."
            ),
        }
    }

    /// What a process was doing, as in `was computing, with 99% of a CPU core`.
    fn activity(&self, clue: &WaitClue) -> String {
        match clue.fact {
            ClueFact::Socket(socket, SocketWait::Dns) => format!(
                "was waiting for a DNS lookup, which {} had not answered",
                peer(socket)
            ),
            ClueFact::Socket(socket, SocketWait::Connecting) => {
                format!("was trying to connect to {}", peer(socket))
            }
            ClueFact::Socket(socket, SocketWait::Receiving) => {
                format!("was receiving from {}", peer(socket))
            }
            ClueFact::Socket(socket, _) => match socket.sent {
                Some(sent) => format!(
                    "had sent {} to {} and was waiting for the reply",
                    byte_count(sent),
                    peer(socket)
                ),
                None => format!("was waiting on a connection to {}", peer(socket)),
            },
            ClueFact::Child => format!("had started {}", command_and_pid(clue.process)),
            ClueFact::Cpu => format!(
                "was computing, with {}% of a CPU core",
                clue.process.facts.cpu_percent
            ),
            ClueFact::Lock(lock) => lock_activity(lock, clue.process),
        }
    }

    /// [`Self::own_wait`] of the child, if the clue is a child.
    fn wait_of_child(&self, clue: &WaitClue) -> Option<(String, Option<String>)> {
        match clue.fact {
            ClueFact::Child => Some(self.own_wait(clue.process, MAX_GENERATIONS)),
            _ => None,
        }
    }

    /// What a child waits for: the rest of a sentence, and a few words if they add something.
    fn own_wait(&self, process: &TrackedProcess, generations: usize) -> (String, Option<String>) {
        let facts = &process.facts;
        let with_brief = |wait: &str, brief: &str| (wait.to_owned(), Some(brief.to_owned()));
        if facts.state == RunState::Stopped {
            return with_brief("was stopped by a signal or a debugger", STOPPED);
        }
        let tree = self.sample.tree;
        let clues = own_clues(process, tree.time, self.sample.until);
        let best = clues.iter().max_by_key(|clue| clue.strength);
        let child = awaited_children(tree, tree.children(facts.pid).collect()).pop();
        if let Some(clue) = best
            && (clue.strength > ClueStrength::Possible || child.is_none())
        {
            return (self.activity(clue), Some(brief(clue)));
        }
        if let Some(child) = child
            && generations > 0
        {
            let (wait, brief) = self.own_wait(child, generations - 1);
            let wait = format!("was waiting for {}, which {wait}", command_and_pid(child));
            return (wait, brief.or_else(|| Some(short_command(child))));
        }
        if reads_stdin(process) {
            return with_brief("was reading the server's stdin", "reads stdin");
        }
        if let Some(reason) = facts.cannot_see {
            return (format!("cannot be seen into: {}", why_hidden(reason)), None);
        }
        match (unusual_sleep(process), facts.waits.first()) {
            (Some((wait, brief)), _) => with_brief(wait, brief),
            (None, Some(ThreadWait::PipeRead)) => {
                with_brief("was waiting for input on a pipe", "waits for input")
            }
            (None, Some(ThreadWait::Timer)) => ("was asleep on a timer".to_owned(), None),
            (None, _) => ("was asleep".to_owned(), None),
        }
    }

    fn details(&self, clue: &WaitClue) -> WaitDetails {
        let age = self.age(clue.start.latest());
        let mut details = WaitDetails {
            age_ms: age.as_millis().try_into().ok(),
            ..WaitDetails::default()
        };
        match clue.fact {
            ClueFact::Socket(socket, _) => {
                if !socket.address.is_empty() {
                    details.address = Some(shortened(&socket.address));
                }
                details.port = socket.port;
                details.sent_bytes = socket.sent;
                details.received_bytes = socket.received;
            }
            ClueFact::Child => {
                details.command = Some(command(&clue.process.facts.command));
                details.waits_for = self.wait_of_child(clue).map(|(wait, _)| wait);
            }
            ClueFact::Cpu => details.cpu_percent = Some(clue.process.facts.cpu_percent),
            ClueFact::Lock(lock) => {
                details.path = Some(shortened(&lock.path));
                details.holder = lock.holder;
                if !lock.holder_command.is_empty() {
                    details.command = Some(command(&lock.holder_command));
                }
            }
        }
        details
    }

    // A server that does not take the request

    pub(super) fn stopped(&self) -> BlockedOn {
        let sentence = format!(
            "The {} was stopped, by a signal or a debugger.",
            self.server()
        );
        self.cause(BlockedKind::Stopped, STOPPED, sentence, STOPPED_ADVICE)
    }

    pub(super) fn stdin_taken(&self, reader: &TrackedProcess) -> BlockedOn {
        let sentence = format!(
            "The child {} of the {} was reading the server's stdin, and so takes messages that are \
             meant for the server.",
            command_and_pid(reader),
            self.server()
        );
        let brief = format!("not reading: {} takes stdin", short_command(reader));
        let mut cause = self.cause(
            BlockedKind::NotReading,
            &brief,
            sentence,
            INHERITED_STDIN_ADVICE,
        );
        cause.pid = Some(reader.facts.pid);
        cause.details.command = Some(command(&reader.facts.command));
        cause
    }

    /// The request is still in the pipe. `blocker` is the call that the server is occupied with.
    pub(super) fn unread(&self, blocker: Option<CallId>) -> BlockedOn {
        let unread = self.sample.tree.unread_stdin;
        let mut sentence = format!(
            "The {} had not read the request: {} lay unread in its stdin.",
            self.server(),
            byte_count(unread)
        );
        let mut cause = if let Some(blocker) = blocker {
            self.behind(blocker, sentence)
        } else {
            if let Some(server) = self.sample.server {
                if let Some(reason) = server.facts.cannot_see {
                    sentence += &format!(" mcptick cannot see why: {}.", why_hidden(reason));
                } else if server.busy.is_some() {
                    sentence += " It was computing.";
                } else if let Some((wait, _)) = unusual_sleep(server) {
                    sentence += &format!(" It {wait}.");
                }
            }
            let brief = format!("not reading stdin, {} unread", text::size(unread));
            self.cause(BlockedKind::NotReading, &brief, sentence, UNREAD_ADVICE)
        };
        cause.details.unread_bytes = Some(unread);
        cause
    }

    /// The server may have the request in a buffer, but has stopped taking requests.
    pub(super) fn queued(&self, blocker: CallId) -> BlockedOn {
        let sentence = format!("The {} had stopped reading requests.", self.server());
        let mut cause = self.behind(blocker, sentence);
        cause.is_certain = self.sample.has_own_clue(blocker);
        cause
    }

    /// The cause of a call that is queued behind the call `blocker`. It continues `sentence`.
    fn behind(&self, blocker: CallId, mut sentence: String) -> BlockedOn {
        let record = self.sample.view.session().call(blocker);
        let id = text::shorten(&record.id.to_string(), 40).into_owned();
        let name = record.subject.as_deref().unwrap_or(&record.method);
        sentence += &format!(
            " This call was queued behind {} (id {id})",
            text::shorten(name, 60)
        );
        let clues = self.sample.clues.iter();
        let clue = clues
            .filter(|tied| tied.calls == [blocker])
            .max_by_key(|tied| tied.clue.strength);
        if let Some(tied) = clue {
            sentence += &format!(", for which the server {}", self.activity(&tied.clue));
        }
        sentence.push('.');
        let brief = format!("not reading: queued behind id {id}");
        self.cause(BlockedKind::NotReading, &brief, sentence, QUEUED_ADVICE)
    }

    // Causes without a clue

    pub(super) fn idle(&self) -> BlockedOn {
        let is_quiet = self
            .sample
            .server
            .is_some_and(|server| server.facts.cpu_percent == 0);
        let state = if is_quiet {
            "was asleep and used no CPU"
        } else {
            "was idle as far as this call goes"
        };
        let sentence = format!(
            "The {} {state}, with nothing outstanding that began with the request. That leaves a \
             timer, a lock inside the process, or a lost answer.",
            self.server()
        );
        let brief = "idle: a timer, a lock or a lost answer";
        self.cause(BlockedKind::Idle, brief, sentence, IDLE_ADVICE)
    }

    /// Idle, unless `clue`, which began just after another request, is a late step of this call.
    pub(super) fn idle_unless(&self, clue: &WaitClue) -> BlockedOn {
        let mut cause = self.idle();
        cause.is_certain = false;
        cause.brief.insert_str(0, "maybe ");
        cause.sentence += &format!(
            " But just after a later request the server {}, and it cannot be told for sure \
             whether that is a late step of this call.",
            self.activity(clue)
        );
        cause
    }

    pub(super) fn hidden(&self, reason: HiddenReason) -> BlockedOn {
        let (brief, advice) = match reason {
            HiddenReason::Container => (
                "cannot see: in a container",
                "Run mcptick inside the container to see the cause.",
            ),
            HiddenReason::Remote => (
                "cannot see: on another machine",
                "Run mcptick on that machine to see the cause.",
            ),
            HiddenReason::Permission => (
                "cannot see: no permission",
                "Run mcptick as the server's user to see the cause.",
            ),
            HiddenReason::Unsupported | HiddenReason::Unknown => ("cannot see", ""),
        };
        let sentence = format!(
            "mcptick cannot see what the server was waiting for: {}.",
            why_hidden(reason)
        );
        let mut cause = self.unknown(WhyUnknown::CannotSee, brief, sentence, advice);
        cause.details.reason = Some(reason);
        cause
    }

    /// The server sleeps in a way that is neither idle nor one of the other kinds.
    pub(super) fn other_sleep(&self) -> Option<BlockedOn> {
        let (wait, brief) = unusual_sleep(self.sample.server?)?;
        let sentence = format!("The {} {wait}.", self.server());
        Some(self.unknown(WhyUnknown::OtherWait, brief, sentence, ""))
    }

    pub(super) fn too_many_clues(&self) -> BlockedOn {
        let sentence = format!(
            "The {} had more connections or processes than mcptick follows, so it cannot be told \
             what this call was waiting for.",
            self.server()
        );
        let brief = "cannot tell: too much is going on";
        self.unknown(WhyUnknown::CannotTell, brief, sentence, "")
    }

    pub(super) fn always_busy(&self) -> BlockedOn {
        let sentence = format!(
            "The {} was computing, but had done so before the request too. It cannot be told \
             whether this call is part of that work.",
            self.server()
        );
        let brief = "cannot tell: cpu or idle";
        let mut cause = self.unknown(WhyUnknown::CannotTell, brief, sentence, "");
        cause.details.possible_kinds =
            Some(vec![BlockedKind::Cpu.name(), BlockedKind::Idle.name()]);
        cause
    }
}

/// An unusual sleep of a process's main thread: the rest of a sentence, and a few words.
fn unusual_sleep(process: &TrackedProcess) -> Option<(&'static str, &'static str)> {
    match process.facts.waits.first() {
        _ if process.facts.state == RunState::Disk => Some((
            "was waiting for a disk or a network file system",
            "waits for a disk",
        )),
        Some(ThreadWait::PipeWrite) => Some((
            "was blocked writing to a full pipe that nobody reads",
            "writes to a full pipe",
        )),
        Some(ThreadWait::PipeOpen) => Some((
            "was opening a named pipe that has no other end",
            "opens a named pipe",
        )),
        Some(ThreadWait::Terminal) => Some((
            "was waiting for input from a terminal, as at a password prompt",
            "waits at a prompt",
        )),
        _ => None,
    }
}

fn lock_activity(lock: &LockSample, process: &TrackedProcess) -> String {
    let holder = match lock.holder {
        Some(pid) if pid == process.facts.pid => "the same process".to_owned(),
        Some(pid) if lock.holder_command.is_empty() => format!("pid {pid}"),
        Some(pid) => format!("“{}” (pid {pid})", command(&lock.holder_command)),
        None => "another process".to_owned(),
    };
    let path = shortened(&lock.path);
    if lock.is_waiting {
        format!("was waiting for a lock on “{path}”, which {holder} held")
    } else {
        format!("had “{path}” open while {holder} held a lock on that file")
    }
}

fn brief(clue: &WaitClue) -> String {
    match clue.fact {
        ClueFact::Socket(socket, SocketWait::Dns) if socket.port.is_none() => {
            "network, DNS lookup".to_owned()
        }
        ClueFact::Socket(socket, wait) => {
            let state = match wait {
                SocketWait::Dns => "DNS lookup",
                SocketWait::Connecting => "connecting",
                SocketWait::NoReply | SocketWait::OnlyHandshake => "no reply",
                SocketWait::PartialReply => "reply stalled",
                SocketWait::Receiving => "receiving",
                SocketWait::Unmeasured => "waiting",
            };
            format!("network {}, {state}", peer(socket))
        }
        ClueFact::Child => format!("child {}", short_command(clue.process)),
        ClueFact::Cpu => format!("cpu {}%", clue.process.facts.cpu_percent),
        ClueFact::Lock(lock) => {
            let name = shortened(lock.path.rsplit('/').next().unwrap_or_default());
            match lock.holder {
                Some(pid) => format!("file-lock {name}, held by pid {pid}"),
                None => format!("file-lock {name}"),
            }
        }
    }
}

fn advice(clue: &WaitClue) -> &'static str {
    match clue.fact {
        ClueFact::Socket(_, SocketWait::Dns) => DNS_ADVICE,
        ClueFact::Socket(..) => NETWORK_ADVICE,
        ClueFact::Child => CHILD_ADVICE,
        ClueFact::Cpu => CPU_ADVICE,
        ClueFact::Lock(_) => LOCK_ADVICE,
    }
}

fn peer(socket: &SocketSample) -> String {
    shortened(&socket.peer())
}

/// A process in a sentence, as in `“sleep 600” (pid 4130)`.
fn command_and_pid(process: &TrackedProcess) -> String {
    let facts = &process.facts;
    format!("“{}” (pid {})", command(&facts.command), facts.pid)
}

/// A command without the directory of its program.
fn short_command(process: &TrackedProcess) -> String {
    let arguments = process.facts.command.get(1..).unwrap_or_default();
    let line = format!("{} {}", program(process), command(arguments));
    text::shorten(line.trim_end(), MAX_QUOTE / 2).into_owned()
}

fn command(words: &[String]) -> String {
    let words: Vec<_> = words
        .iter()
        .take(MAX_QUOTE)
        .map(|word| shortened(word))
        .collect();
    shortened(&words.join(" ").replace('\n', " "))
}

fn shortened(quote: &str) -> String {
    text::shorten(quote, MAX_QUOTE).into_owned()
}

fn byte_count(count: u64) -> String {
    match count {
        ..100_000 => text::count(count as usize, "byte"),
        _ => text::size(count),
    }
}

fn duration_of(micros: RecordedMicros) -> Duration {
    Duration::from_micros(micros.max(0).unsigned_abs())
}
