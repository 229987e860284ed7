//! The peers, states and counters of sockets.

use std::collections::{HashMap, HashSet};
use std::net::{IpAddr, SocketAddr};
use std::time::{Duration, Instant};

use netlink_packet_sock_diag::inet::nlas::{Nla, TcpInfo};
use netlink_packet_sock_diag::inet::{InetResponse, StateFlags, Timer};
use netlink_packet_sock_diag::unix::UnixResponse;
use netlink_packet_sock_diag::unix::nlas::UnixDiagName;
use netlink_packet_sock_diag::{
    TCP_ESTABLISHED, TCP_FIN_WAIT1, TCP_FIN_WAIT2, TCP_LISTEN, TCP_SYN_SENT,
};
use rustix::net::SocketType;

use super::sock_diag::{for_each_tcp_socket, for_each_unix_socket};
use crate::platform::inspect::facts::{SocketProtocol, SocketSample, SocketState};
use crate::platform::inspect::listed::{accepts, moment_before};

/// How long TCP waits before it first repeats an attempt to connect.
const FIRST_CONNECT_TIMEOUT: Duration = Duration::from_secs(1);

/// The connected sockets of some processes, by their ids.
pub(super) struct SocketTable {
    by_id: HashMap<u64, SocketSample>,
    /// The UDP sockets that have no peer, and are bound to every address.
    without_peer: HashSet<u64>,
    /// `false` if the kernel refused to list TCP sockets, as some sandboxes do.
    pub(super) has_tcp: bool,
}

impl SocketTable {
    /// Reads the sockets whose ids are in `wanted`.
    pub(super) fn read(wanted: &HashSet<u64>, zero: Instant) -> Self {
        let mut table = Self {
            by_id: HashMap::new(),
            without_peer: HashSet::new(),
            has_tcp: true,
        };
        if !wanted.is_empty() {
            table.add_tcp(wanted, zero);
            table.add_udp(wanted);
            table.add_unix(wanted);
        }
        table
    }

    pub(super) fn get(&self, id: u64) -> Option<&SocketSample> {
        self.by_id.get(&id)
    }

    /// The socket with this id, if it is a UDP socket that can send to any peer.
    pub(super) fn without_peer(&self, id: u64) -> Option<SocketSample> {
        if !self.without_peer.contains(&id) {
            return None;
        }
        Some(SocketSample {
            id,
            protocol: SocketProtocol::Udp,
            state: SocketState::Connected,
            ..SocketSample::default()
        })
    }

    fn add_tcp(&mut self, wanted: &HashSet<u64>, zero: Instant) {
        let mut listening_ports = HashSet::new();
        let mut connections = Vec::new();
        let states = StateFlags::all() - StateFlags::TIME_WAIT - StateFlags::SYN_RECV;
        let listed = for_each_tcp_socket(states, |response| {
            let header = &response.header;
            let local_port = header.socket_id.source_port;
            if header.state == TCP_LISTEN {
                listening_ports.insert(local_port);
            } else if wanted.contains(&header.inode.into()) {
                connections.push((local_port, tcp_sample(response, zero)));
            }
        });
        self.has_tcp = listed.is_ok();
        for (local_port, mut socket) in connections {
            socket.is_accepted = listening_ports.contains(&local_port);
            self.by_id.insert(socket.id, socket);
        }
    }

    /// Many kernels have no `sock_diag` for UDP, and it would tell no more than `/proc` does.
    fn add_udp(&mut self, wanted: &HashSet<u64>) {
        let mut entries = procfs::net::udp().unwrap_or_default();
        entries.extend(procfs::net::udp6().unwrap_or_default());
        for entry in entries {
            if !wanted.contains(&entry.inode) {
                continue;
            }
            if entry.remote_address.port() == 0 {
                if entry.local_address.ip().is_unspecified() {
                    self.without_peer.insert(entry.inode);
                }
                continue;
            }
            let socket = SocketSample {
                id: entry.inode,
                protocol: SocketProtocol::Udp,
                address: entry.remote_address.ip().to_canonical().to_string(),
                port: Some(entry.remote_address.port()),
                state: SocketState::Connected,
                ..SocketSample::default()
            };
            self.by_id.insert(socket.id, socket);
        }
    }

    /// Adds the stream sockets whose peer has a name. Pairs without names serve as pipes, and
    /// datagram sockets carry logs.
    fn add_unix(&mut self, wanted: &HashSet<u64>) {
        let mut streams: HashMap<u32, UnixResponse> = HashMap::new();
        _ = for_each_unix_socket(|response| {
            if u32::from(response.header.kind) == SocketType::STREAM.as_raw() {
                streams.insert(response.header.inode, response);
            }
        });
        for (inode, own) in &streams {
            if wanted.contains(&u64::from(*inode))
                && let Some(peer) = own.peer().and_then(|peer| streams.get(&peer))
                && let Some(name) = peer.name()
            {
                let socket = SocketSample {
                    id: u64::from(*inode),
                    protocol: SocketProtocol::Unix,
                    address: unix_address(name),
                    state: SocketState::Connected,
                    send_queue: peer.receive_queue_size().unwrap_or(0).into(),
                    receive_queue: own.receive_queue_size().unwrap_or(0).into(),
                    ..SocketSample::default()
                };
                self.by_id.insert(socket.id, socket);
            }
        }
    }
}

/// The ids of the TCP sockets that listen on a port.
pub(super) fn listeners_on(address: Option<IpAddr>, port: u16) -> HashSet<u64> {
    let mut ids = HashSet::new();
    _ = for_each_tcp_socket(StateFlags::LISTEN, |response| {
        let socket = &response.header.socket_id;
        if socket.source_port == port && accepts(socket.source_address, address) {
            ids.insert(response.header.inode.into());
        }
    });
    ids
}

/// The ids of the TCP sockets that are connected from `source` to a port.
pub(super) fn connected_from(source: SocketAddr, port: u16) -> HashSet<u64> {
    let mut ids = HashSet::new();
    _ = for_each_tcp_socket(StateFlags::ESTABLISHED, |response| {
        let socket = &response.header.socket_id;
        if socket.source_port == source.port()
            && socket.source_address.to_canonical() == source.ip().to_canonical()
            && socket.destination_port == port
        {
            ids.insert(response.header.inode.into());
        }
    });
    ids
}

fn unix_address(name: &UnixDiagName) -> String {
    match name {
        UnixDiagName::Pathname(path) => path.to_string_lossy().into_owned(),
        UnixDiagName::Abstract(bytes) => format!("@{}", String::from_utf8_lossy(bytes)),
    }
}

fn tcp_sample(response: &InetResponse, zero: Instant) -> SocketSample {
    let header = &response.header;
    let mut socket = SocketSample {
        id: header.inode.into(),
        protocol: SocketProtocol::Tcp,
        address: header
            .socket_id
            .destination_address
            .to_canonical()
            .to_string(),
        port: Some(header.socket_id.destination_port),
        state: match header.state {
            TCP_SYN_SENT => SocketState::Connecting,
            TCP_ESTABLISHED => SocketState::Connected,
            TCP_FIN_WAIT1 | TCP_FIN_WAIT2 => SocketState::HalfClosed,
            _ => SocketState::Closed,
        },
        ..SocketSample::default()
    };
    for attribute in &response.nlas {
        let Nla::TcpInfo(info) = attribute else {
            continue;
        };
        if socket.state != SocketState::Connecting {
            socket.send_queue = header.send_queue.into();
            socket.receive_queue = header.recv_queue.into();
            add_counters(&mut socket, info, zero);
        } else if let Some(Timer::Retransmit(time_left, repeats)) = header.timer {
            let timeout = Duration::from_micros(info.rto.into());
            socket.opened = Some(moment_before(
                zero,
                connecting_time(timeout, repeats, time_left),
            ));
        }
    }
    socket
}

fn add_counters(socket: &mut SocketSample, info: &TcpInfo, zero: Instant) {
    let ms_ago = |ms: u32| Some(moment_before(zero, Duration::from_millis(ms.into())));
    socket.sent = Some(info.bytes_sent.saturating_sub(info.bytes_retrans));
    socket.received = Some(0);
    // Until data goes one way, the kernel's time for that way is the time of connecting.
    if info.data_segs_out > 0 {
        socket.last_sent = ms_ago(info.last_data_sent);
    } else {
        socket.opened = ms_ago(info.last_data_sent);
    }
    if info.data_segs_in > 0 {
        socket.received = Some(info.bytes_received);
        socket.last_received = ms_ago(info.last_data_recv);
    } else {
        socket.opened = ms_ago(info.last_data_recv);
    }
}

/// How long a socket has tried to connect. The kernel tells only its current timeout, the time left
/// of that, and how often it has repeated the attempt.
///
/// The timeout doubles with each repeat, but since Linux 6.5 only after the first few repeats.
fn connecting_time(timeout: Duration, repeats: u8, time_left: Duration) -> Duration {
    let mut total = timeout.saturating_sub(time_left);
    let mut earlier_timeout = timeout;
    for _ in 0..repeats {
        earlier_timeout = (earlier_timeout / 2).max(FIRST_CONNECT_TIMEOUT);
        total += earlier_timeout;
    }
    total
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_of_connecting_adds_up_the_earlier_timeouts() {
        let seconds = |timeout, repeats, left| {
            connecting_time(
                Duration::from_secs(timeout),
                repeats,
                Duration::from_secs(left),
            )
            .as_secs()
        };
        assert_eq!(seconds(1, 0, 1), 0);
        // 1 + 2 + 4, and 5 of 8.
        assert_eq!(seconds(8, 3, 3), 12);
        // 1 + 1 + 1 + 1 + 1 + 2, and 1 of 4.
        assert_eq!(seconds(4, 6, 3), 8);
    }
}
