//! All that the processes of one sample wait for. A clue does not belong to a call yet.

use super::roles::{program, reads_stdin};
use crate::analysis::model::samples::{
    BusyPeriod, FirstSighting, SampledTree, SocketTrace, TrackedProcess,
};
use crate::recording::sample::{
    HiddenReason, LockSample, RecordedMicros, RunState, SocketProtocol, SocketSample, SocketState,
    ThreadWait,
};

pub(super) const MILLISECOND: RecordedMicros = 1_000;
/// The kernel's times can be this much too early.
pub(super) const CLOCK_ERROR: RecordedMicros = 10 * MILLISECOND;
/// A wait that is younger than this may be ordinary work that the sample happened to catch.
const MIN_AGE: RecordedMicros = 300 * MILLISECOND;
/// The CPU time of a younger process is mostly that of its start, and does not show its usual load.
const MIN_LIFETIME: RecordedMicros = 4_000 * MILLISECOND;

/// One thing that a process waits for.
#[derive(Clone, Copy)]
pub(super) struct WaitClue<'a> {
    pub(super) fact: ClueFact<'a>,
    /// The process that waits. For [`ClueFact::Child`] it is the child.
    pub(super) process: &'a TrackedProcess,
    pub(super) start: ClueStart,
    pub(super) strength: ClueStrength,
    /// Background work looks the same, so the clue counts only if it began just after a request.
    pub(super) must_follow_request: bool,
    /// The server has also begun the same connection or command without a request.
    pub(super) also_runs_unasked: bool,
    /// The helper that has the clue or is the child's parent. `None` stands for the server.
    pub(super) helper: Option<&'a TrackedProcess>,
}

/// The thing that a process waits for.
#[derive(Clone, Copy)]
pub(super) enum ClueFact<'a> {
    Socket(&'a SocketSample, SocketWait),
    Child,
    Cpu,
    Lock(&'a LockSample),
}

/// How far a connection has come.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum SocketWait {
    Dns,
    Connecting,
    /// Nothing has come back since the last data was sent.
    NoReply,
    /// What has come back fits a TLS handshake with its session tickets.
    OnlyHandshake,
    /// Something came back, and a thread still waits on the socket.
    PartialReply,
    /// The reply is still arriving.
    Receiving,
    /// The system gives no bytes or times for this socket.
    Unmeasured,
}

/// When a wait began.
#[derive(Clone, Copy)]
pub(super) enum ClueStart {
    /// The system gives the time.
    At(RecordedMicros),
    /// Only the samples show when the wait began.
    Seen(FirstSighting),
}

/// How well a clue proves that a process waits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum ClueStrength {
    /// The facts have an ordinary explanation too.
    Possible,
    /// The process computes. A wait that began with the same call is the better explanation.
    Computing,
    Likely,
    /// The kernel shows a thread that is blocked on the thing itself.
    Proven,
}

impl ClueStart {
    /// The latest time at which the wait can have begun.
    pub(super) fn latest(self) -> RecordedMicros {
        match self {
            Self::At(time) => time,
            Self::Seen(seen) => seen.first,
        }
    }
}

impl<'a> WaitClue<'a> {
    fn new(
        fact: ClueFact<'a>,
        process: &'a TrackedProcess,
        start: ClueStart,
        strength: ClueStrength,
    ) -> Self {
        Self {
            fact,
            process,
            start,
            strength,
            must_follow_request: false,
            also_runs_unasked: false,
            helper: None,
        }
    }
}

/// Whether a thread of the process sleeps in one of these ways, or might.
pub(super) fn may_wait_in(process: &TrackedProcess, kinds: &[ThreadWait]) -> bool {
    let waits = &process.facts.waits;
    waits.is_empty()
        || waits
            .iter()
            .any(|wait| *wait == ThreadWait::Unknown || kinds.contains(wait))
}

/// Whether a main thread is blocked on the clue's socket or child. A background job does not block
/// the main thread.
pub(super) fn holds_main_thread(clue: &WaitClue, tree: &SampledTree) -> bool {
    match clue.fact {
        ClueFact::Socket(socket, _) => {
            socket.is_blocking && clue.process.facts.waits.first() == Some(&ThreadWait::Socket)
        }
        ClueFact::Child => {
            let parent = tree.ancestors(clue.process).next();
            parent.is_some_and(|parent| parent.facts.waits.first() == Some(&ThreadWait::Child))
        }
        ClueFact::Cpu | ClueFact::Lock(_) => false,
    }
}

/// The clues of the server and its helpers. The sample holds until the time `until`.
pub(super) fn all_clues<'a>(
    tree: &'a SampledTree,
    server: &'a TrackedProcess,
    until: RecordedMicros,
) -> Vec<WaitClue<'a>> {
    let launchers: Vec<u32> = tree
        .ancestors(server)
        .map(|launcher| launcher.facts.pid)
        .collect();
    let mut clues = own_clues(server, tree.time, until);
    clues.retain(|clue| !(matches!(clue.fact, ClueFact::Cpu) && was_always_busy(server)));
    if let Some(joined) = server.busy.and_then(|busy| busy.joined) {
        let start = ClueStart::At(joined);
        let mut clue = WaitClue::new(ClueFact::Cpu, server, start, ClueStrength::Computing);
        clue.must_follow_request = true;
        clues.push(clue);
    }
    for process in tree.living() {
        let pid = process.facts.pid;
        if pid == server.facts.pid || launchers.contains(&pid) {
            continue;
        }
        clues.extend(child_clue(process, tree, server, until));
        for mut clue in own_clues(process, tree.time, until) {
            let is_change = match (clue.fact, clue.start) {
                (ClueFact::Cpu, _) => was_mostly_quiet(process),
                (_, ClueStart::Seen(seen)) => seen.absent.is_some(),
                (_, ClueStart::At(_)) => true,
            };
            if is_change {
                clue.helper = Some(process);
                clue.must_follow_request = true;
                clue.strength = clue.strength.min(ClueStrength::Likely);
                clues.push(clue);
            }
        }
    }
    clues
}

/// The clue that the parent of `child` waits for it.
fn child_clue<'a>(
    child: &'a TrackedProcess,
    tree: &'a SampledTree,
    server: &TrackedProcess,
    until: RecordedMicros,
) -> Option<WaitClue<'a>> {
    let start = match child.facts.started {
        Some(started) if until - started < MIN_AGE / 3 => return None,
        Some(started) => ClueStart::At(started),
        None => ClueStart::Seen(child.seen),
    };
    let mut clue = WaitClue::new(ClueFact::Child, child, start, ClueStrength::Likely);
    if child.facts.parent == Some(server.facts.pid) {
        if server.facts.waits.first() == Some(&ThreadWait::Child) || reads_stdin(child) {
            clue.strength = ClueStrength::Proven;
        }
        return Some(clue);
    }
    let Some(parent) = tree.ancestors(child).next() else {
        clue.strength = orphan_strength(child, tree, server)?;
        clue.must_follow_request = clue.strength == ClueStrength::Possible;
        return Some(clue);
    };
    // A helper that runs in a loop starts `sleep` again and again.
    if program(child) == "sleep" {
        return None;
    }
    clue.helper = Some(parent);
    clue.must_follow_request = true;
    clue.strength = ClueStrength::Possible;
    Some(clue)
}

/// How well a sample shows that the server reads the output of a process whose parent has ended.
fn orphan_strength(
    orphan: &TrackedProcess,
    tree: &SampledTree,
    server: &TrackedProcess,
) -> Option<ClueStrength> {
    // A program collects the exit status of a child only after the child's output has ended.
    let has_uncollected_parent = tree.processes.iter().any(|process| {
        process.facts.state == RunState::Zombie
            && process.facts.parent == Some(server.facts.pid)
            && (-CLOCK_ERROR..MIN_AGE).contains(&(orphan.started() - process.started()))
    });
    let reads_pipe = server.facts.waits.contains(&ThreadWait::PipeRead);
    let may_read_output =
        may_wait_in(server, &[ThreadWait::Poll]) || (reads_pipe && !reads_stdin(server));
    if may_read_output && has_uncollected_parent {
        Some(ClueStrength::Likely)
    } else if may_read_output || (reads_pipe && has_uncollected_parent) {
        Some(ClueStrength::Possible)
    } else {
        None
    }
}

/// The sockets, locks and CPU use of one process, in a sample that was taken at `sampled`.
pub(super) fn own_clues(
    process: &TrackedProcess,
    sampled: RecordedMicros,
    until: RecordedMicros,
) -> Vec<WaitClue<'_>> {
    let facts = &process.facts;
    let mut clues = Vec::new();
    // The sockets of `docker run` or `ssh` only carry the session.
    let is_relay = matches!(
        facts.cannot_see,
        Some(HiddenReason::Container | HiddenReason::Remote)
    );
    if !is_relay {
        for (socket, trace) in facts.sockets.iter().zip(&process.sockets) {
            clues.extend(socket_clue(process, socket, *trace, sampled, until));
        }
    }
    for (lock, seen) in facts.locks.iter().zip(&process.locks) {
        let strength = if lock.is_waiting {
            ClueStrength::Proven
        } else {
            ClueStrength::Possible
        };
        let start = ClueStart::Seen(*seen);
        clues.push(WaitClue::new(
            ClueFact::Lock(lock),
            process,
            start,
            strength,
        ));
    }
    if let Some(busy) = process.busy {
        let start = ClueStart::Seen(busy.seen);
        let strength = ClueStrength::Computing;
        clues.push(WaitClue::new(ClueFact::Cpu, process, start, strength));
    }
    clues
}

/// The clue that `process` waits for `socket`. `None` if the socket is not waiting for its peer.
fn socket_clue<'a>(
    process: &'a TrackedProcess,
    socket: &'a SocketSample,
    trace: SocketTrace,
    sampled: RecordedMicros,
    until: RecordedMicros,
) -> Option<WaitClue<'a>> {
    if socket.is_accepted || socket.state == SocketState::Closed {
        return None;
    }
    let is_watched =
        process.busy.is_some() || may_wait_in(process, &[ThreadWait::Poll, ThreadWait::Socket]);
    if !socket.is_blocking && (!is_watched || socket.receive_queue > 0) {
        return None;
    }
    let opened = match socket.opened {
        Some(opened) if socket.protocol == SocketProtocol::Tcp => ClueStart::At(opened),
        _ => ClueStart::Seen(trace.seen),
    };
    let strength = if socket.is_blocking {
        ClueStrength::Proven
    } else {
        ClueStrength::Likely
    };
    let clue = |wait, start, strength| {
        WaitClue::new(ClueFact::Socket(socket, wait), process, start, strength)
    };
    if socket.protocol == SocketProtocol::Udp {
        if !socket.is_dns() {
            return None;
        }
        // Without a peer, only the way in which the socket is used suggests a lookup.
        let strength = match socket.port {
            Some(_) => strength,
            None => ClueStrength::Possible,
        };
        return Some(clue(SocketWait::Dns, opened, strength));
    }
    if socket.state == SocketState::Connecting {
        return Some(clue(SocketWait::Connecting, opened, strength));
    }
    let Some(last_sent) = socket.last_sent else {
        if socket.sent.is_none() && socket.opened.is_none() {
            let is_main_thread_blocked =
                socket.is_blocking && process.facts.waits.first() == Some(&ThreadWait::Socket);
            // A background thread may read from a connection for all its life.
            let strength = if is_main_thread_blocked || socket.send_queue > 0 {
                ClueStrength::Likely
            } else if trace.seen.absent.is_some() {
                ClueStrength::Possible
            } else {
                return None;
            };
            return Some(clue(SocketWait::Unmeasured, opened, strength));
        }
        // In some protocols the peer speaks first.
        let awaits_greeting = socket.last_received.is_none() && socket.opened.is_some();
        if !awaits_greeting {
            return None;
        }
        let strength = if socket.is_blocking {
            ClueStrength::Proven
        } else {
            ClueStrength::Possible
        };
        return Some(clue(SocketWait::NoReply, opened, strength));
    };
    let wait = reply_state(socket, trace, last_sent, sampled)?;
    // Two readings of the same clock tick differ a little, so the send can seem to come first.
    let was_opened_in_advance = socket
        .opened
        .is_some_and(|opened| last_sent - opened >= MIN_AGE);
    // A connection that has never received anything has been waiting since it was opened, unless
    // it was opened in advance.
    let start = match socket.opened {
        Some(opened) if trace.is_one_way && socket.last_received.is_none() => opened,
        Some(opened) if !was_opened_in_advance => opened,
        _ => last_sent,
    };
    let min_age = if socket.is_blocking {
        MIN_AGE / 3
    } else {
        MIN_AGE
    };
    if until - start < min_age {
        return None;
    }
    let mut clue = clue(wait, ClueStart::At(start), strength);
    if wait != SocketWait::NoReply {
        clue.strength = match strength {
            ClueStrength::Proven => ClueStrength::Likely,
            _ => ClueStrength::Possible,
        };
    }
    let is_old_and_silent = was_opened_in_advance && socket.last_received.is_none();
    clue.must_follow_request = match wait {
        SocketWait::NoReply => trace.is_one_way || is_old_and_silent,
        _ => trace.has_sent_again || !socket.is_blocking,
    };
    Some(clue)
}

/// What has come back since `last_sent`. `None` if that looks like a complete reply.
fn reply_state(
    socket: &SocketSample,
    trace: SocketTrace,
    last_sent: RecordedMicros,
    sampled: RecordedMicros,
) -> Option<SocketWait> {
    let Some(last_received) = socket.last_received else {
        return Some(SocketWait::NoReply);
    };
    // The kernel's clock is coarse. Equal times usually mean that a near peer answered at once.
    if last_received < last_sent - MILLISECOND / 2 || socket.send_queue > 0 {
        return Some(SocketWait::NoReply);
    }
    let reply_time = last_received - last_sent;
    if reply_time >= 500 * MILLISECOND && sampled - last_received < 1_500 * MILLISECOND {
        return Some(SocketWait::Receiving);
    }
    // On an older connection, the bytes are those of earlier replies.
    let is_new = socket
        .opened
        .is_none_or(|opened| last_sent - opened < 2_000 * MILLISECOND);
    // A TLS client sends at least its hello, and receives at least a certificate.
    let fits_handshake = is_new
        && socket.sent.is_some_and(|sent| sent >= 400)
        && socket
            .received
            .is_some_and(|received| (900..10_000).contains(&received))
        && reply_time < 500 * MILLISECOND
        && !trace.has_sent_again;
    if fits_handshake {
        Some(SocketWait::OnlyHandshake)
    } else if socket.is_blocking {
        Some(SocketWait::PartialReply)
    } else {
        None
    }
}

/// The average CPU load of a process before `busy`, divided by its load at the start of `busy`.
/// It is near 1 if the process has always been that busy. `None` for a young process.
fn lifetime_load(process: &TrackedProcess, busy: BusyPeriod) -> Option<f64> {
    let lifetime = busy.seen.first - process.facts.started?;
    if lifetime < MIN_LIFETIME {
        return None;
    }
    let lifetime_percent = 100.0 * busy.cpu_ms as f64 / (lifetime / MILLISECOND) as f64;
    Some(lifetime_percent / f64::from(busy.cpu_percent.max(1)))
}

/// Whether a process was already computing for most of its life when it was first sampled.
fn was_always_busy(process: &TrackedProcess) -> bool {
    process.busy.is_some_and(|busy| {
        busy.seen.absent.is_none() && lifetime_load(process, busy).is_some_and(|load| load > 0.75)
    })
}

/// Whether a process that computes now was asleep for most of its life.
fn was_mostly_quiet(process: &TrackedProcess) -> bool {
    let load = process.busy.and_then(|busy| lifetime_load(process, busy));
    load.is_some_and(|load| load < 0.25)
}
