//! What the probes work with: one connection to the server at a time, and the recording so far.

use std::io;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::outcome::{ProbeFault, STOPPED_SERVING, first_line};
use crate::analysis::diagnosis::{Analysis, Severity};
use crate::analysis::model::{Cursor, SessionView};
use crate::client::{
    CallError, Client, ClientLog, ConnectError, Era, Listing, Options, Protocol, Reply, Request,
    Revision, RpcError, ScriptedClient, ServerInfo,
};
use crate::protocol::{DISCOVER, ListKind};
use crate::recording::LineStore;
use crate::recording::{RecordingReader, TransportKind};
use crate::transport::{Connector, HttpConnector};

/// The longest wait for the answer to a request that takes the server no work.
const CHEAP_REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

/// Builds the one tool call that the probes may send, given the server's tools if it listed them.
pub(crate) type ToolCallBuilder = Box<dyn Fn(Option<&[Reply]>) -> Result<Request, String>>;

/// What the user asked for.
pub(crate) struct DoctorOptions {
    pub(crate) client: Options,
    pub(crate) log_level: Option<String>,
    pub(crate) tool: Option<ToolCallBuilder>,
}

/// Why the probes could not be run.
#[derive(Debug, thiserror::Error)]
pub(crate) enum DoctorError {
    #[error(transparent)]
    Connect(#[from] ConnectError),
    /// The tool call that the user asked for cannot be made.
    #[error("{0}")]
    Tool(String),
    #[error("cannot read the recording, which the findings come from: {0}")]
    Recording(#[from] io::Error),
}

/// The state that the probes share. Call [`close`](Self::close) when they are done.
pub(super) struct ProbeContext {
    server: Box<dyn Connector>,
    pub(super) options: DoctorOptions,
    pub(super) log: ClientLog,
    reader: RecordingReader,
    pub(super) analysis: Analysis,
    /// What the server said about itself on the first connection.
    pub(super) info: ServerInfo,
    pub(super) transport: TransportKind,
    /// At most one of `client` and `scripted` is open, because a recording has only one server
    /// process at a time.
    client: Option<Client>,
    scripted: Option<ScriptedClient>,
    /// Why the remaining probes cannot use the server, if they cannot.
    pub(super) why_unusable: Option<&'static str>,
    /// The tools that the server listed.
    pub(super) listing: Option<Listing>,
    /// The call of the tool that the user named.
    pub(super) call: Option<Request>,
    /// How long the second or third run of `call` took, whichever was quicker.
    pub(super) warm_call_time: Option<Duration>,
    /// The newest legacy revision that the server accepts.
    pub(super) legacy_revision: Option<Revision>,
}

impl ProbeContext {
    /// Connects as any client would. `log` must keep what it records.
    pub(super) async fn connect(
        server: Box<dyn Connector>,
        options: DoctorOptions,
        log: &ClientLog,
        abort: &CancellationToken,
    ) -> Result<Self, DoctorError> {
        let reader = RecordingReader::of(log.recorder()).map_err(io::Error::other)?;
        let client = Client::connect_with(&*server, options.client.clone(), log, abort).await?;
        let transport = client.scripted().transport();
        // If the client had to fall back to another transport, later connections start with that one.
        let server = match server.fallback() {
            Some(fallback) if transport != server.kind() => fallback,
            _ => server,
        };
        let mut context = Self {
            server,
            options,
            log: log.clone(),
            analysis: Analysis::new(reader.header().clone()),
            reader,
            info: client.server().clone(),
            transport,
            client: None,
            scripted: None,
            why_unusable: None,
            listing: None,
            call: None,
            warm_call_time: None,
            legacy_revision: None,
        };
        abort.run_until_cancelled(context.use_client(client)).await;
        Ok(context)
    }

    /// Shuts down whatever is open.
    pub(super) async fn close(&mut self) {
        if let Some(client) = &self.client {
            client.cancel_and_close().await;
        }
        if let Some(scripted) = &self.scripted {
            scripted.close().await;
        }
        self.client = None;
        self.scripted = None;
    }

    /// Where the recording's lines can be read.
    pub(super) fn store(&self) -> LineStore {
        self.reader.store()
    }

    /// Analyses the events that have been recorded since the last call.
    pub(super) fn catch_up(&mut self) -> io::Result<()> {
        while let Some((location, event)) = self.reader.next()? {
            self.analysis.push(location, event.as_ref());
        }
        Ok(())
    }

    /// The recording as it stood when this probe began.
    pub(super) fn view(&self) -> SessionView<'_> {
        let session = self.analysis.session();
        let events = session.next_event();
        session.at(Cursor {
            next_event: events,
            now: session.last_time_before(events),
            is_final: false,
        })
    }

    /// The open client, or else a new one that uses the same revision.
    pub(super) async fn client(&mut self) -> Result<Client, ProbeFault> {
        if let Some(client) = &self.client {
            return Ok(client.clone());
        }
        self.close().await;
        let client = self.another_client(None).await;
        let client = client.map_err(|error| self.give_up(&error))?;
        self.use_client(client.clone()).await;
        Ok(client)
    }

    /// A new client in the same revision, which the caller must close. Over HTTP, it can send an
    /// `Origin` header as a browser does.
    pub(super) async fn another_client(
        &self,
        origin: Option<&str>,
    ) -> Result<Client, ConnectError> {
        let options = Options {
            protocol: Protocol::Revision(self.info.revision),
            ..self.options.client.clone()
        };
        let never = CancellationToken::new();
        if let Some(origin) = origin
            && let Some(mut connector) = self.http_connector()
            && let Ok(endpoint) = connector.endpoint.clone().header("origin", origin)
        {
            connector.endpoint = endpoint;
            return Client::connect_with(&connector, options, &self.log, &never).await;
        }
        Client::connect_with(&*self.server, options, &self.log, &never).await
    }

    /// How the server is reached, unless it is a process.
    pub(super) fn http_connector(&self) -> Option<HttpConnector> {
        self.server.as_http().cloned()
    }

    /// Makes `client` the open connection, and sets the log level that the user asked for.
    async fn use_client(&mut self, client: Client) {
        self.client = Some(client.clone());
        if let Some(level) = &self.options.log_level {
            // A server need not support logging, and the recording shows a refusal.
            _ = tokio::time::timeout(self.cheap_request_timeout(), client.set_log_level(level))
                .await;
        }
    }

    /// A new connection on which nothing has been sent, not even a handshake.
    pub(super) async fn new_connection(&mut self) -> Result<ScriptedClient, ProbeFault> {
        self.close().await;
        let scripted = ScriptedClient::open(&*self.server, self.options.client.clone(), &self.log);
        let scripted = scripted.map_err(|error| self.give_up(&error))?;
        Ok(self.scripted.insert(scripted).clone())
    }

    /// Notes that the server cannot be reached any more, so that the remaining probes are skipped.
    fn give_up(&mut self, error: &ConnectError) -> ProbeFault {
        self.why_unusable = Some("the server can no longer be reached");
        ProbeFault::new(
            STOPPED_SERVING,
            Severity::Error,
            format!("connecting again failed: {}", first_line(error)),
            "An earlier probe may have crashed the server, or the server cannot be started twice.",
        )
    }

    /// How long to wait for the answer to a cheap request.
    pub(super) fn cheap_request_timeout(&self) -> Duration {
        self.options
            .client
            .deadline
            .limit()
            .map_or(CHEAP_REQUEST_TIMEOUT, |limit| {
                limit.min(CHEAP_REQUEST_TIMEOUT)
            })
    }

    pub(super) fn era(&self) -> Era {
        self.info.revision.era()
    }

    /// A request of `era` that takes the server no work.
    pub(super) fn cheap_request(&self, era: Era) -> Request {
        Request::new(match era {
            Era::Legacy => "ping",
            Era::Modern if self.info.supports(&["tools"]) => ListKind::Tools.method(),
            Era::Modern => DISCOVER,
        })
    }

    /// Checks that the server still answers. `after` names what was done to it.
    pub(super) async fn expect_still_serving(
        &self,
        scripted: &ScriptedClient,
        after: &str,
    ) -> Result<(), ProbeFault> {
        // Some servers answer one more message while they shut down.
        for _ in 0..2 {
            let request = self.cheap_request(self.era());
            let what = format!("after {after}, {}", request.method());
            expect_answer(
                &what,
                scripted
                    .ask(request)
                    .answer(Some(self.cheap_request_timeout()))
                    .await,
            )?;
        }
        Ok(())
    }
}

/// Accepts any JSON-RPC answer, even an error, as proof that the server is alive.
pub(super) fn expect_answer(
    what: &str,
    answer: Result<Reply, CallError>,
) -> Result<(), ProbeFault> {
    match answer {
        Ok(_)
        | Err(CallError::Rpc(RpcError {
            http_status: None, ..
        })) => Ok(()),
        Err(error) => Err(ProbeFault::of(what, &error)),
    }
}
