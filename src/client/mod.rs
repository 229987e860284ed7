//! An MCP client that keeps what an SDK would discard: late answers, noise and exact bytes.
//!
//! It speaks every revision from 2024-11-05 to 2026-07-28, over stdio and HTTP, and needs a tokio runtime.
//! The only other crates in its interface are serde and serde_json.
//!
//! ```no_run
//! use std::time::Duration;
//!
//! use mcptick::client::{Client, Command, Deadline, Options, Request};
//! use serde_json::json;
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let server = Command::new("mcptick").args(["demo", "--serve"]);
//! let client = Client::connect(server, Options::default()).await?;
//!
//! let request = Request::tool("build-report", &json!({ "seconds": 3 }))?;
//! let mut call = client.send(request.deadline(Deadline::after(Duration::from_secs(5))));
//! while let Some(progress) = call.progress().await {
//!     println!("{progress}");
//! }
//! println!("{}", call.reply().await?.json());
//! client.close().await;
//! # Ok(())
//! # }
//! ```

// For a reader of the source: `Client` is a thin wrapper of a `ConnectedSession`. `negotiate` opens
// the session, a `CallDriver` takes each call to its end, and `ClientConnection` pairs requests
// with their responses.

mod call;
mod call_driver;
mod connection;
mod deadline;
mod error;
mod input;
mod log;
mod negotiate;
mod notifications;
mod oauth;
mod options;
mod pause;
mod question;
mod received;
mod reply;
mod request;
mod scripted;
mod session;
mod shared;
mod stopwatch;
mod subscription;
mod target;
#[cfg(test)]
mod tests;
mod tool_cache;

use std::fmt;
use std::path::Path;
use std::pin::pin;
use std::sync::Arc;

use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

pub use self::call::{Call, Late, TaskState};
pub use self::deadline::Deadline;
pub use self::error::{CallError, Clues, ConnectError, InvalidParams, Loss};
pub(crate) use self::input::is_question;
pub(crate) use self::log::ClientLog;
pub use self::negotiate::ServerInfo;
pub use self::notifications::{Notification, Notifications};
pub use self::oauth::{LoginAnswer, LoginPrompt, OAuth};
pub use self::options::{Options, Protocol};
pub use self::question::{Answer, Answerer, Question, QuestionKind};
pub(crate) use self::received::ServerRequest;
pub use self::reply::{Listing, Rejected, Reply, RpcError};
pub use self::request::Request;
pub(crate) use self::scripted::{ScriptedClient, ScriptedRequest};
pub(crate) use self::shared::{ForwardedRequest, SharedConnection};
pub use self::subscription::Subscription;
pub use self::target::Target;
pub use crate::protocol::{Era, ListKind, Progress, Revision};
pub use crate::recording::Exit;
pub use crate::transport::{Command, Endpoint, HttpError, HttpTransport, InvalidEndpoint};

use self::session::ConnectedSession;
use crate::recording::{Destination, Recorder};
use crate::transport::{Connector, TransportReport};

/// A connection to one server. Clones share the connection.
///
/// End it with [`close`](Self::close). If the client is only dropped, the server is shut down in
/// the background once the last call ends, and killed if the runtime ends first.
#[derive(Clone)]
pub struct Client {
    session: Arc<ConnectedSession>,
}

impl Client {
    /// Starts or reaches the server and agrees on a protocol revision.
    pub async fn connect(
        target: impl Into<Target>,
        options: Options,
    ) -> Result<Self, ConnectError> {
        Self::connect_until(target, options, std::future::pending()).await
    }

    /// Like [`connect`](Self::connect), but gives up when `stop` resolves, for example on Ctrl-C.
    /// Unlike dropping the future, this waits until the server is shut down.
    pub async fn connect_until(
        target: impl Into<Target>,
        options: Options,
        stop: impl Future<Output = ()>,
    ) -> Result<Self, ConnectError> {
        let target = target.into();
        let destination = match &options.record {
            Some(path) => Destination::File(path.clone()),
            None => Destination::Nowhere,
        };
        let recorder =
            Recorder::create(&destination, &target.header()).map_err(ConnectError::Record)?;
        let log = ClientLog::new(recorder);
        let server = target.connector(&options, &log, false);
        let abort = CancellationToken::new();
        let mut connecting = pin!(Self::connect_with(&*server, options, &log, &abort));
        tokio::select! {
            connected = &mut connecting => return connected,
            () = stop => abort.cancel(),
        }
        connecting.await
    }

    /// Connects, and records in a `log` that can outlive the connection.
    ///
    /// Cancelling `abort` gives up. After any failure the server is shut down before this returns.
    pub(crate) async fn connect_with(
        server: &dyn Connector,
        options: Options,
        log: &ClientLog,
        abort: &CancellationToken,
    ) -> Result<Self, ConnectError> {
        let (connection, info) = negotiate::connect(server, &Arc::new(options), log, abort).await?;
        Ok(Self {
            session: Arc::new(ConnectedSession::new(connection, info)),
        })
    }

    /// The server's last lines of stderr, and any noise or stray responses that it has sent.
    pub fn clues(&self) -> Clues {
        self.session.connection.clues()
    }

    /// What the server said about itself.
    pub fn server(&self) -> &ServerInfo {
        &self.session.server
    }

    /// The file that this session is recorded in. Its name has a number added if the file in
    /// [`Options::record`] existed.
    pub fn recording(&self) -> Option<&Path> {
        self.session.log().recorder().path()
    }

    /// Sends a request and returns its handle. Any number of requests may be in flight.
    ///
    /// The request goes out at once, with one exception. On modern HTTP, and with a server that has
    /// 2025-11-25 tasks, a `tools/call` depends on the tool's definition. There the tools are listed
    /// before the first `tools/call`.
    pub fn send(&self, request: Request) -> Call {
        call_driver::start_call(&self.session, request)
    }

    /// Sends a request's method and params as a notification.
    pub fn notify(&self, notification: &Request) {
        self.session.connection.notify(notification);
    }

    /// Cancels a call by its id, for a caller that does not hold the [`Call`].
    pub(crate) fn cancel(&self, id: u64) {
        self.session.cancel_call(id);
    }

    /// Fetches every page of a list, each under the default deadline.
    pub async fn list(&self, kind: ListKind) -> Result<Listing, CallError> {
        call_driver::fetch_list(&self.session, kind, self.session.options().deadline).await
    }

    /// Starts to collect the server's notifications.
    pub fn notifications(&self) -> Notifications {
        self.session.connection.notifications()
    }

    /// Asks a modern server for the `list_changed` notifications that it declares.
    ///
    /// Returns `None` if there is nothing to ask for. A legacy server sends them without a request.
    pub fn subscribe_to_lists(&self) -> Option<Subscription> {
        let listen = self.list_changes()?;
        Some(Subscription::listen(&self.session, listen))
    }

    /// The `subscriptions/listen` request that [`Self::subscribe_to_lists`] sends.
    pub(crate) fn list_changes(&self) -> Option<Request> {
        subscription::list_changes_request(&self.session)
    }

    /// Subscribes to a resource. In the modern era this sends `subscriptions/listen`, and does not
    /// wait for the server.
    pub async fn subscribe(&self, uri: &str) -> Result<Subscription, CallError> {
        Subscription::to_resource(&self.session, uri).await
    }

    /// Asks for log messages from `level` up, such as `debug` or `warning`. They arrive as
    /// [`Notifications`]. In the modern era nothing is sent now: later requests carry the level.
    pub async fn set_log_level(&self, level: &str) -> Result<(), CallError> {
        if self.session.era() == Era::Legacy {
            self.send(Request::set_log_level(level)).reply().await?;
        }
        *self.session.log_level.lock() = Some(level.to_owned());
        Ok(())
    }

    /// This client's connection, for sending messages that the client itself would never send.
    pub(crate) fn scripted(&self) -> ScriptedClient {
        ScriptedClient::on(self.session.connection.clone())
    }

    /// This client's connection, for forwarding the messages of other clients. The receiver gets a
    /// copy of each report after it has been recorded, and closes when the server is gone.
    pub(crate) fn share(&self) -> (SharedConnection, mpsc::UnboundedReceiver<TransportReport>) {
        let session = self.session.clone();
        let reports = session.connection.copy_reports();
        (SharedConnection { session }, reports)
    }

    /// Waits until the server is gone, for whatever reason.
    pub async fn closed(&self) -> Loss {
        self.session.connection.closed().await
    }

    /// Waits for the calls that are still running, cancels every `subscriptions/listen`, and ends
    /// the session.
    ///
    /// A process has its stdin closed. If it does not exit, it gets SIGTERM and then SIGKILL. A
    /// legacy HTTP session is deleted.
    pub async fn close(&self) {
        self.session.close().await;
    }

    /// Cancels every call, then [closes](Self::close).
    pub async fn cancel_and_close(&self) {
        self.session.cancel_all_calls();
        self.close().await;
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Client")
            .field("server", self.server())
            .finish_non_exhaustive()
    }
}
