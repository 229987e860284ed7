//! The server to connect to.

use super::log::ClientLog;
use super::options::Options;
use crate::recording::{Header, RecordingMode, TransportKind, redact};
use crate::transport::lasting::LastingSession;
use crate::transport::{Command, Connector, Endpoint, HttpConnector};

/// A server to connect to.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Target {
    /// A process to start.
    Stdio(Command),
    /// A URL.
    Http(Endpoint),
    /// A session of `mcptick start`. Its commands need a `ClientLog` that joins the session.
    #[doc(hidden)]
    Session(LastingSession),
}

impl From<Command> for Target {
    fn from(command: Command) -> Self {
        Self::Stdio(command)
    }
}

impl From<Endpoint> for Target {
    fn from(endpoint: Endpoint) -> Self {
        Self::Http(endpoint)
    }
}

impl Target {
    /// The connector for this server. With `force_login`, stored tokens are not used.
    pub(crate) fn connector(
        &self,
        options: &Options,
        log: &ClientLog,
        force_login: bool,
    ) -> Box<dyn Connector> {
        match self {
            Self::Stdio(command) => Box::new(command.clone()),
            Self::Session(session) => Box::new(session.clone()),
            Self::Http(endpoint) => {
                let auth = if endpoint.has_authorization() {
                    None
                } else {
                    Some(options.oauth.authorizer(endpoint, log, force_login))
                };
                Box::new(HttpConnector {
                    auth,
                    endpoint: endpoint.clone(),
                })
            }
        }
    }

    /// The header of a recording of this server, without credentials.
    pub(crate) fn header(&self) -> Header {
        let mut header = Header::new(RecordingMode::Client, TransportKind::Stdio);
        match self {
            Self::Stdio(command) => {
                header.name.clone_from(&command.name);
                header.command = Some(redact::command(command.words()));
                header.cwd = command
                    .directory()
                    .map(|path| path.to_string_lossy().into_owned());
            }
            Self::Http(endpoint) => {
                header.name.clone_from(&endpoint.name);
                header.transport = endpoint.kind();
                header.url = Some(endpoint.shown());
            }
            Self::Session(session) => return session.settings.header.clone(),
        }
        header
    }
}
