//! A socket that is a file. On Windows, every attempt to use one fails.

use std::io;
use std::path::Path;

pub(crate) const FILE_NAME: &str = "socket";

pub(crate) type LocalStream = tokio::io::DuplexStream;

pub(crate) struct LocalListener;

impl LocalListener {
    pub(crate) fn bind(_directory: &Path) -> io::Result<Self> {
        Err(unsupported())
    }

    pub(crate) async fn accept(&self) -> io::Result<LocalStream> {
        Err(unsupported())
    }
}

pub(crate) async fn connect(_directory: &Path) -> io::Result<LocalStream> {
    Err(unsupported())
}

pub(super) fn unsupported() -> io::Error {
    io::Error::new(
        io::ErrorKind::Unsupported,
        "sessions that last do not work on Windows; use WSL, or give each command the server",
    )
}
