//! A process that outlives the command that started it. Windows has none.

use std::io;

use tokio::process::Child;

use super::local_socket::unsupported;

pub(crate) fn detach() -> io::Result<()> {
    Err(unsupported())
}

pub(crate) fn close_standard_streams() -> io::Result<()> {
    Err(unsupported())
}

pub(crate) fn ask_to_stop(_child: &Child) {}
