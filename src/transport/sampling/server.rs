//! Where the processes of a server are to be found.

use std::net::IpAddr;

use url::{Host, Url};

use crate::platform::inspect::PipeId;
use crate::transport::command::Command;

/// A server that runs on this machine.
#[derive(Clone)]
pub(crate) struct SampledServer {
    pub(super) place: ServerPlace,
    /// Values that were given to the server, and that no recording may hold.
    pub(super) unrecorded_values: Vec<String>,
}

/// How to find the root of the server's tree.
#[derive(Clone, Copy)]
pub(super) enum ServerPlace {
    /// A process that mcptick started, with the pipe that carries the client's messages.
    Started { pid: u32, stdin: Option<PipeId> },
    /// Whichever process listens on this port. For `localhost`, the address is `None`.
    Loopback { address: Option<IpAddr>, port: u16 },
}

impl SampledServer {
    /// The process that `command` has started. `None` if the process has already exited.
    pub(crate) fn started(
        command: &Command,
        pid: Option<u32>,
        stdin: Option<PipeId>,
    ) -> Option<Self> {
        Some(Self {
            place: ServerPlace::Started { pid: pid?, stdin },
            unrecorded_values: command.unrecorded_values(),
        })
    }

    /// The server at `url`, if the URL itself shows that it is on this machine. No name is looked up.
    pub(crate) fn on_loopback(url: &Url) -> Option<Self> {
        let address = match url.host()? {
            Host::Domain(name) if name == "localhost" || name.ends_with(".localhost") => None,
            Host::Domain(_) => return None,
            Host::Ipv4(address) => Some(IpAddr::from(address)),
            Host::Ipv6(address) => Some(address.to_canonical()),
        };
        // Servers print `http://0.0.0.0:PORT`, and a connection to that address goes to loopback.
        let address = address.filter(|address| !address.is_unspecified());
        if address.is_some_and(|address| !address.is_loopback()) {
            return None;
        }
        let port = url.port_or_known_default()?;
        Some(Self {
            place: ServerPlace::Loopback { address, port },
            unrecorded_values: Vec::new(),
        })
    }
}
