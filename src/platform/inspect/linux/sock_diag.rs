//! Asking the kernel for its tables of sockets, as `ss` does. Nothing is sent on any network.

use std::io;

use netlink_packet_core::{
    NLM_F_DUMP, NLM_F_REQUEST, NetlinkHeader, NetlinkMessage, NetlinkPayload,
};
use netlink_packet_sock_diag::inet::{
    ExtensionFlags, InetRequest, InetResponse, SocketId, StateFlags,
};
use netlink_packet_sock_diag::unix::{self, ShowFlags, UnixRequest, UnixResponse};
use netlink_packet_sock_diag::{AF_INET, AF_INET6, IPPROTO_TCP, SockDiagMessage};
use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink};

/// The kernel never puts more than 32 KiB into one datagram of a dump.
const BUFFER_BYTES: usize = 64 << 10;

/// Calls `visit` with each TCP socket in one of `states`, of IPv4 and of IPv6.
pub(super) fn for_each_tcp_socket(
    states: StateFlags,
    mut visit: impl FnMut(&InetResponse),
) -> io::Result<()> {
    for (family, socket_id) in [
        (AF_INET, SocketId::new_v4()),
        (AF_INET6, SocketId::new_v6()),
    ] {
        let request = SockDiagMessage::InetRequest(InetRequest {
            family,
            protocol: IPPROTO_TCP,
            extensions: ExtensionFlags::INFO,
            states: states.clone(),
            socket_id,
        });
        let dumped = dump(request, |message| {
            if let SockDiagMessage::InetResponse(response) = message {
                visit(&response);
            }
        });
        // A kernel may have no IPv6.
        if family == AF_INET {
            dumped?;
        }
    }
    Ok(())
}

/// Calls `visit` with each connected Unix socket.
pub(super) fn for_each_unix_socket(mut visit: impl FnMut(UnixResponse)) -> io::Result<()> {
    let request = SockDiagMessage::UnixRequest(UnixRequest {
        state_flags: unix::StateFlags::ESTABLISHED,
        inode: 0,
        show_flags: ShowFlags::NAME | ShowFlags::PEER | ShowFlags::RQLEN,
        cookie: [0xff; 8],
    });
    dump(request, |message| {
        if let SockDiagMessage::UnixResponse(response) = message {
            visit(*response);
        }
    })
}

fn dump(request: SockDiagMessage, mut visit: impl FnMut(SockDiagMessage)) -> io::Result<()> {
    let socket = rustix::net::socket_with(
        AddressFamily::NETLINK,
        SocketType::DGRAM,
        SocketFlags::CLOEXEC,
        Some(netlink::SOCK_DIAG),
    )?;
    let mut header = NetlinkHeader::default();
    header.flags = NLM_F_REQUEST | NLM_F_DUMP;
    let mut packet = NetlinkMessage::new(header, request.into());
    packet.finalize();
    let mut buffer = vec![0; BUFFER_BYTES];
    let request_bytes = &mut buffer[..packet.buffer_len()];
    packet.serialize(request_bytes);
    rustix::net::send(&socket, request_bytes, SendFlags::empty())?;
    loop {
        // The kernel prepares each datagram before the previous call returns, so this need not block.
        let (length, _) = rustix::net::recv(&socket, &mut buffer[..], RecvFlags::DONTWAIT)?;
        let mut rest = &buffer[..length];
        while let Some(message_bytes) = split_off_message(&mut rest) {
            // One socket that cannot be parsed must not hide the others.
            let Ok(message) = NetlinkMessage::<SockDiagMessage>::deserialize(message_bytes) else {
                continue;
            };
            match message.payload {
                NetlinkPayload::InnerMessage(response) => visit(response),
                NetlinkPayload::Done(done) if done.code == 0 => return Ok(()),
                _ => return Err(io::ErrorKind::Unsupported.into()),
            }
        }
    }
}

/// Takes the first message of a datagram. A message starts with its own length.
fn split_off_message<'a>(datagram: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = u32::from_ne_bytes(*datagram.first_chunk()?) as usize;
    if length == 0 {
        return None;
    }
    datagram.split_off(..length.next_multiple_of(4).min(datagram.len()))
}
