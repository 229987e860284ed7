//! An MCP client that keeps what an SDK would discard: late answers, noise and exact bytes.
//!
//! It speaks every revision from 2024-11-05 to 2026-07-28, and needs a tokio runtime.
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

mod call;
mod connection;
mod deadline;
mod error;
mod negotiate;
mod oauth;
mod options;
mod reply;
mod request;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use self::call::{Call, Late};
pub(crate) use self::connection::Log;
pub use self::deadline::Deadline;
pub use self::error::{CallError, ConnectError, InvalidParams, Loss};
pub use self::negotiate::ServerInfo;
pub use self::oauth::{LoginAnswer, LoginPrompt, OAuth};
pub use self::options::{Options, Protocol, Target};
pub use self::reply::{Listing, Reply, RpcError};
pub use self::request::Request;
pub use crate::recording::Exit;
pub use crate::transport::Command;
pub use crate::wire::{Era, ListKind, Progress, Revision};

use self::connection::Connection;
use crate::recording::{Destination, Recorder};
use crate::transport::Dial;

/// More pages than any real list has; it stops a server that invents cursors for ever.
const MAX_PAGES: usize = 10_000;

/// A connection to one server. Clones share it.
///
/// End it with [`close`](Self::close). If it is only dropped, the server is shut down in the
/// background once the last call ends, and killed if the runtime ends first.
#[derive(Clone)]
pub struct Client(Arc<Shared>);

struct Shared {
    connection: Connection,
    server: ServerInfo,
    options: Options,
    /// Holds a token for each call that is still awaited.
    awaited: TaskTracker,
    cancellers: Mutex<HashMap<u64, CancellationToken>>,
    cancel_all: CancellationToken,
}

impl Client {
    /// Starts or reaches the server and agrees on a protocol revision.
    pub async fn connect(
        target: impl Into<Target>,
        options: Options,
    ) -> Result<Self, ConnectError> {
        let target = target.into();
        let destination = options.record.clone().map_or(Destination::Nowhere, Destination::File);
        let recorder =
            Recorder::create(&destination, &target.header()).map_err(ConnectError::Record)?;
        Self::connect_with(target.dial(), options, &Log::new(recorder), &CancellationToken::new())
            .await
    }

    /// Connects within a recording that outlives the connection. Cancelling `abort` gives up, and
    /// as on any failure the server is shut down before this returns.
    pub(crate) async fn connect_with(
        server: &dyn Dial,
        options: Options,
        log: &Log,
        abort: &CancellationToken,
    ) -> Result<Self, ConnectError> {
        let (connection, server) = negotiate::connect(server, &options, log, abort).await?;
        let (awaited, cancel_all) = (TaskTracker::new(), CancellationToken::new());
        Ok(Self(Arc::new(Shared {
            connection,
            server,
            options,
            awaited,
            cancellers: Mutex::default(),
            cancel_all,
        })))
    }

    /// What the server said about itself.
    pub fn server(&self) -> &ServerInfo {
        &self.0.server
    }

    /// The file that this session is recorded in, after numbering.
    pub fn recording(&self) -> Option<&Path> {
        self.0.connection.log().recorder().path()
    }

    /// Sends a request at once and returns its handle. Any number may be in flight.
    pub fn send(&self, request: Request) -> Call {
        Call::start(self.clone(), &request)
    }

    /// Cancels a call by its id, for those who don't hold its handle.
    pub(crate) fn cancel(&self, id: u64) {
        self.0.cancellers.lock().get(&id).inspect(|canceller| canceller.cancel());
    }

    /// Fetches every page of a list, each under the default deadline.
    pub async fn list(&self, kind: ListKind) -> Result<Listing, CallError> {
        let mut listing = Listing::new();
        let mut request = Request::new(kind.method());
        let mut cursors = HashSet::new();
        loop {
            let page = self.send(request).reply().await?;
            let Some(cursor) = listing.add_page(kind, &page) else { return Ok(listing) };
            request = Request::new(kind.method()).with_member("cursor", &cursor);
            if cursors.len() >= MAX_PAGES || !cursors.insert(cursor) {
                listing.is_complete = false;
                return Ok(listing);
            }
        }
    }

    /// Waits until the server is gone, for whatever reason.
    pub async fn closed(&self) -> Loss {
        self.0.connection.closed().await
    }

    /// Waits for the calls that are still awaited, then shuts the server down: it closes stdin,
    /// and sends SIGTERM and then SIGKILL to a server that stays.
    pub async fn close(&self) {
        self.0.awaited.close();
        self.0.awaited.wait().await;
        self.0.connection.close().await;
    }

    /// Cancels every call, then [closes](Self::close).
    pub async fn cancel_and_close(&self) {
        self.0.cancel_all.cancel();
        self.close().await;
    }
}

impl std::fmt::Debug for Client {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Client").field("server", self.server()).finish_non_exhaustive()
    }
}
