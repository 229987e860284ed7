//! A network request that really stalls, and that never leaves this machine.

use std::io;
use std::net::Ipv4Addr;

use tokio::io::AsyncWriteExt as _;
use tokio::net::{TcpListener, TcpStream};

const REQUEST: &[u8] =
    b"GET /calendars HTTP/1.1\r\nHost: directory.example\r\nAccept: application/json\r\n\r\n";

/// A connection that has sent an HTTP request and gets nothing back. Dropping this closes it.
pub(super) struct StalledLookup {
    _connection: TcpStream,
    /// Never accepts the connection. The system still completes it, and buffers the request.
    _listener: TcpListener,
}

impl StalledLookup {
    pub(super) async fn start() -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let mut connection = TcpStream::connect(listener.local_addr()?).await?;
        connection.write_all(REQUEST).await?;
        Ok(Self {
            _connection: connection,
            _listener: listener,
        })
    }
}
