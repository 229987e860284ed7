//! What is known about one process. These types are also the keys of a recording's `sample` event,
//! so every key may be missing, and a name that this version does not know reads as `Unknown`.

use serde::{Deserialize, Serialize};

/// Microseconds on the recording's clock, like an event's `t`. It is negative for a moment before
/// the recording started.
pub(crate) type RecordedMicros = i64;

/// One process of the tree.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ProcessSample {
    pub(crate) pid: u32,
    /// The parent's pid. It is outside the tree for the root, and for a process whose parent ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) parent: Option<u32>,
    /// The command line, with credentials masked.
    pub(crate) command: Vec<String>,
    /// When the process started. It can be up to 10 ms too early on Linux, and 1 s elsewhere.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) started: Option<RecordedMicros>,
    pub(crate) state: RunState,
    /// The CPU time of all its threads since the process started.
    pub(crate) cpu_ms: u64,
    /// The share of one core that the process used just before the sample, with the children that
    /// ended in that time.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) cpu_percent: u32,
    /// For the running thread that became busy last: the earliest moment from which the thread can
    /// have run without a pause. CPU time from before a pause makes this moment too early.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) busy_since: Option<RecordedMicros>,
    /// A thread runs, and the main thread does not.
    #[serde(rename = "main_asleep", skip_serializing_if = "is_default")]
    pub(crate) is_main_asleep: bool,
    /// What the threads sleep in, each kind once, the main thread's first. Empty if unknown.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) waits: Vec<ThreadWait>,
    /// How the process uses the server's stdin, if the process has that pipe open.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) stdin: Option<StdinUse>,
    /// The connected sockets, the most recently active first. Listeners are left out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) sockets: Vec<SocketSample>,
    /// How many connected sockets the process has beyond `sockets`.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) more_sockets: u64,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) locks: Vec<LockSample>,
    /// Why the facts above do not show all that the process waits for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) cannot_see: Option<HiddenReason>,
}

/// The scheduler's state of a process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum RunState {
    /// A thread runs, or waits for a free core.
    Running,
    Sleeping,
    /// A thread is in an uninterruptible sleep, usually for a disk or a network file system.
    Disk,
    /// Stopped by a signal or by a debugger.
    Stopped,
    /// Ended, and not yet collected by its parent.
    Zombie,
    #[default]
    #[serde(other)]
    Unknown,
}

/// The kind of system call in which a thread sleeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum ThreadWait {
    /// `wait`, `waitpid` and similar calls.
    Child,
    /// `sleep`.
    Timer,
    /// A lock, condition or queue inside the process. Idle worker threads sleep here too.
    Futex,
    /// `epoll`, `poll` or `select`: an event loop, or I/O with a timeout.
    Poll,
    PipeRead,
    /// A write to a pipe that is full.
    PipeWrite,
    /// Opening a named pipe whose other end nobody has open.
    PipeOpen,
    Socket,
    FileLock,
    /// A read from a terminal, such as a password prompt.
    Terminal,
    #[serde(other)]
    Unknown,
}

/// How a process uses the pipe that carries the client's messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum StdinUse {
    /// A thread sleeps in a read of the pipe, or an event loop watches the pipe.
    Reading,
    /// The process has the pipe open, as every child that inherits its stdin does.
    #[serde(other)]
    Open,
}

/// One connected socket.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct SocketSample {
    /// The same number in every sample that has this socket.
    pub(crate) id: u64,
    pub(crate) protocol: SocketProtocol,
    /// The peer: an IP address without brackets, or the path of a Unix socket. It is empty for the
    /// socket of musl's resolver, which has no fixed peer.
    pub(crate) address: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) port: Option<u16>,
    pub(crate) state: SocketState,
    /// The peer opened the connection, as mcptick does to an HTTP server.
    #[serde(rename = "accepted", skip_serializing_if = "is_default")]
    pub(crate) is_accepted: bool,
    /// When the socket was opened, or a moment when it was already open and had received nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) opened: Option<RecordedMicros>,
    /// The bytes sent since the socket was opened. Only TCP on Linux has this and the next three.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) sent: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) received: Option<u64>,
    /// When data was last sent, to within 10 ms. `None` if no data was ever sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) last_sent: Option<RecordedMicros>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) last_received: Option<RecordedMicros>,
    /// The bytes that the process wrote and the peer has not taken yet.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) send_queue: u64,
    /// The bytes that arrived and that the process has not read yet.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) receive_queue: u64,
    /// A thread sleeps in a system call on this socket. An event loop never does.
    #[serde(rename = "blocking", skip_serializing_if = "is_default")]
    pub(crate) is_blocking: bool,
}

impl SocketSample {
    /// Whether this is a resolver's socket, which exists only while a DNS lookup waits.
    pub(crate) fn is_dns(&self) -> bool {
        self.protocol == SocketProtocol::Udp && (self.port == Some(53) || self.address.is_empty())
    }

    /// `203.0.113.7:443`, `[::1]:80`, or the path of a Unix socket.
    pub(crate) fn peer(&self) -> String {
        let address = &self.address;
        match self.port {
            Some(port) if address.contains(':') => format!("[{address}]:{port}"),
            Some(port) => format!("{address}:{port}"),
            None if self.is_dns() => "the name server".to_owned(),
            None => address.clone(),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum SocketProtocol {
    Tcp,
    /// With port 53, this is a DNS lookup.
    Udp,
    Unix,
    #[default]
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum SocketState {
    /// The peer has not accepted the connection yet.
    Connecting,
    Connected,
    /// The process has ended its sending, and can still receive.
    HalfClosed,
    /// The peer has closed the connection, so nothing more can arrive.
    Closed,
    #[default]
    #[serde(other)]
    Unknown,
}

/// A file that the process has open, and on which a lock is held that is not its own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct LockSample {
    pub(crate) path: String,
    /// The kernel lists the process as waiting for the lock. Otherwise the process only has the
    /// file open while another holds a write lock. That is how SQLite and polling libraries wait.
    #[serde(rename = "waiting", skip_serializing_if = "is_default")]
    pub(crate) is_waiting: bool,
    /// The pid of the holder, if known. It is the process itself if another of its threads holds it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) holder: Option<u32>,
    /// The holder's command line, with credentials masked.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) holder_command: Vec<String>,
}

/// Why mcptick cannot see what a process waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum HiddenReason {
    /// The process is a client such as `docker run`, or is in another network namespace.
    Container,
    /// The process is a client such as `ssh`, and the work happens on another machine.
    Remote,
    /// The process belongs to another user, or forbids inspection.
    Permission,
    /// This system does not show a process's sockets or locks.
    Unsupported,
    #[serde(other)]
    Unknown,
}

/// Whether a key can be left out of the JSON.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
