//! A socket that is a file. The permissions of its directory decide who can connect.

use std::io;
use std::os::unix::fs::symlink;
use std::os::unix::net::SocketAddr;
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use tokio::net::{UnixListener, UnixStream};

pub(crate) const FILE_NAME: &str = "socket";

pub(crate) type LocalStream = UnixStream;

pub(crate) struct LocalListener(UnixListener);

impl LocalListener {
    /// Creates the one socket of `directory`.
    pub(crate) fn bind(directory: &Path) -> io::Result<Self> {
        UnixListener::bind(&SocketPath::inside(directory)?.path).map(Self)
    }

    pub(crate) async fn accept(&self) -> io::Result<LocalStream> {
        Ok(self.0.accept().await?.0)
    }
}

/// Connects to the socket of `directory`.
pub(crate) async fn connect(directory: &Path) -> io::Result<LocalStream> {
    let socket = SocketPath::inside(directory)?;
    UnixStream::connect(&socket.path).await
}

/// A path that fits in a socket's address, which holds only about 100 bytes.
struct SocketPath {
    path: PathBuf,
    /// Holds a link to a directory whose own path is too long.
    _link_directory: Option<TempDir>,
}

impl SocketPath {
    fn inside(directory: &Path) -> io::Result<Self> {
        let path = directory.join(FILE_NAME);
        if SocketAddr::from_pathname(&path).is_ok() {
            return Ok(Self {
                path,
                _link_directory: None,
            });
        }
        // TMPDIR may be too long as well.
        let link_directory = TempDir::with_prefix_in("mcptick-", "/tmp")?;
        let link = link_directory.path().join("link");
        symlink(std::path::absolute(directory)?, &link)?;
        Ok(Self {
            path: link.join(FILE_NAME),
            _link_directory: Some(link_directory),
        })
    }
}
