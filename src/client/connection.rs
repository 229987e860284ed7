//! One link to a server: it sends requests and hands each answer to the request that it is for.
//!
//! Every decision is taken and recorded under one lock. So in a race between an answer and a
//! cancel, the recording shows the same winner that the caller saw.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::{Era, Loss, Progress, Reply, Request, RpcError};
use crate::recording::{Body, Marker, Recorder, Source};
use crate::text;
use crate::transport::{Dial, Incoming, Link};
use crate::wire::{Id, Message, code, meta};

/// How much of a dead server's output its [`Loss`] quotes.
const QUOTED_LINES: usize = 12;
const QUOTED_BYTES: usize = 400;

/// A recording and the request ids used in it, shared by a server's successive processes.
#[derive(Clone)]
pub(crate) struct Log {
    recorder: Recorder,
    last_id: Arc<AtomicU64>,
}

impl Log {
    pub(crate) fn new(recorder: Recorder) -> Self {
        Self { recorder, last_id: Arc::default() }
    }

    pub(crate) fn recorder(&self) -> &Recorder {
        &self.recorder
    }

    pub(super) fn next_id(&self) -> u64 {
        self.last_id.fetch_add(1, Ordering::Relaxed) + 1
    }
}

/// News about one request.
#[derive(Debug)]
pub(super) enum Update {
    Progress(Progress),
    Answer(Result<Reply, RpcError>),
    Lost(Loss),
}

/// Why we stop waiting for an answer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stop {
    Cancel,
    Deadline,
}

/// Dropping it starts a graceful shutdown.
pub(super) struct Connection(Arc<Shared>);

struct Shared {
    log: Log,
    state: Mutex<State>,
    listening: CancellationToken,
    gone: CancellationToken,
}

#[derive(Default)]
struct State {
    /// `None` once the connection is closing.
    link: Option<Box<dyn Link>>,
    unanswered: HashMap<Id, Unanswered>,
    /// Progress tokens, with the id of their request.
    tokens: HashMap<Id, Id>,
    /// `None` while the probe is all that we have sent.
    era: Option<Era>,
    /// Our answers to server requests that came before the era was known.
    held: Vec<String>,
    stderr: VecDeque<String>,
    loss: Loss,
}

struct Unanswered {
    updates: mpsc::UnboundedSender<Update>,
    token: Option<Id>,
    /// The specification forbids cancelling `initialize`.
    may_be_cancelled: bool,
}

/// The receiving end of one request. Dropping it ignores whatever else comes.
pub(super) struct Exchange {
    pub(super) id: u64,
    updates: mpsc::UnboundedReceiver<Update>,
    connection: Arc<Shared>,
}

impl Connection {
    pub(super) fn open(server: &dyn Dial, log: &Log) -> io::Result<Self> {
        let (link, incoming) = server.dial(&log.recorder).inspect_err(|error| {
            log.recorder.record(Source::Recorder, Marker::Error { message: error.to_string() });
        })?;
        let shared = Arc::new(Shared {
            log: log.clone(),
            state: Mutex::new(State { link: Some(link), ..State::default() }),
            listening: CancellationToken::new(),
            gone: CancellationToken::new(),
        });
        tokio::spawn(shared.clone().pump(incoming));
        Ok(Self(shared))
    }

    pub(super) fn log(&self) -> &Log {
        &self.0.log
    }

    /// Decides whether the server's own requests are answered, which the modern era forbids.
    pub(super) fn enter(&self, era: Era) {
        let mut state = self.0.state.lock();
        state.era = Some(era);
        for answer in std::mem::take(&mut state.held) {
            state.answer(answer);
        }
    }

    pub(super) fn request(&self, id: u64, request: &Request) -> Exchange {
        let (sender, updates) = mpsc::unbounded_channel();
        let token = request.meta(meta::PROGRESS_TOKEN).map(Id::of);
        let message = request.encode(Some(id));
        let mut state = self.0.state.lock();
        if state.send(message) {
            state.tokens.extend(token.clone().map(|token| (token, id.into())));
            let may_be_cancelled = request.method != "initialize";
            state
                .unanswered
                .insert(id.into(), Unanswered { updates: sender, token, may_be_cancelled });
        } else {
            _ = sender.send(Update::Lost(state.loss.clone()));
        }
        Exchange { id, updates, connection: self.0.clone() }
    }

    pub(super) fn notify(&self, notification: &Request) {
        self.0.state.lock().send(notification.encode(None));
    }

    /// Cancelled once the server has read something.
    pub(super) fn listening(&self) -> &CancellationToken {
        &self.0.listening
    }

    pub(super) async fn closed(&self) -> Loss {
        self.0.gone.cancelled().await;
        self.0.state.lock().loss.clone()
    }

    pub(super) async fn close(&self) {
        self.0.state.lock().link = None;
        self.0.gone.cancelled().await;
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.0.state.lock().link = None;
    }
}

impl Exchange {
    pub(super) async fn next(&mut self) -> Update {
        self.updates.recv().await.unwrap_or_else(|| Update::Lost(Loss::default()))
    }

    /// Waits for the answer, ignoring progress.
    pub(super) async fn answer(&mut self) -> Result<Result<Reply, RpcError>, Loss> {
        loop {
            match self.next().await {
                Update::Progress(_) => {}
                Update::Answer(answer) => return Ok(answer),
                Update::Lost(loss) => return Err(loss),
            }
        }
    }

    /// Records the time that is left from now on.
    pub(super) fn record_deadline(&self, left: Duration) {
        let id = Id::from(self.id);
        if self.connection.state.lock().unanswered.contains_key(&id) {
            let ms = left.as_millis().try_into().unwrap_or(u64::MAX);
            self.connection.log.recorder.record(Source::Client, Marker::Deadline { id, ms });
        }
    }

    /// Tells the server to stop. Returns `false` if the answer, or the server's end, came first.
    pub(super) fn stop(&self, why: Stop) -> bool {
        let id = Id::from(self.id);
        let mut state = self.connection.state.lock();
        let Some(unanswered) = state.unanswered.get(&id) else { return false };
        let reason = match why {
            Stop::Cancel => "Cancelled by the caller",
            Stop::Deadline => {
                self.connection.log.recorder.record(Source::Client, Marker::DeadlineExpired { id });
                "Request timed out"
            }
        };
        if unanswered.may_be_cancelled {
            let cancel = Request::new("notifications/cancelled")
                .with_member("requestId", &self.id)
                .with_member("reason", &Value::from(reason));
            state.send(cancel.encode(None));
        }
        true
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        self.connection.state.lock().take(&self.id.into());
    }
}

impl Shared {
    /// Records and dispatches all that the transport reports, until the server is gone.
    async fn pump(self: Arc<Self>, mut incoming: mpsc::Receiver<Incoming>) {
        while let Some(report) = incoming.recv().await {
            match report {
                Incoming::Listening => self.listening.cancel(),
                Incoming::Event(from, body) => {
                    let mut state = self.state.lock();
                    self.log.recorder.record(from, &body);
                    state.on_event(from, &body);
                }
            }
        }
        let mut state = self.state.lock();
        state.link = None;
        state.loss.stderr = std::mem::take(&mut state.stderr).into();
        tracing::debug!(exit = ?state.loss.exit, "the server is gone");
        for unanswered in std::mem::take(&mut state.unanswered).into_values() {
            _ = unanswered.updates.send(Update::Lost(state.loss.clone()));
        }
        self.gone.cancel();
    }
}

impl State {
    fn send(&mut self, message: String) -> bool {
        self.link.as_mut().map(|link| link.send(message)).is_some()
    }

    fn answer(&mut self, response: String) {
        match self.era {
            Some(Era::Legacy) => _ = self.send(response),
            Some(Era::Modern) => {}
            None => self.held.push(response),
        }
    }

    fn take(&mut self, id: &Id) -> Option<Unanswered> {
        let unanswered = self.unanswered.remove(id)?;
        unanswered.token.iter().for_each(|token| _ = self.tokens.remove(token));
        Some(unanswered)
    }

    fn on_event(&mut self, from: Source, body: &Body) {
        let quote =
            |bytes: &[u8]| text::decode(&bytes[..bytes.len().min(QUOTED_BYTES)]).into_owned();
        match (from, body) {
            (Source::Server, Body::Payload(payload)) => {
                let text = String::from_utf8_lossy(&payload.bytes);
                let messages =
                    Message::all_in(&text).map(|message| self.on_message(message)).count();
                self.loss.noise = (messages == 0).then(|| quote(&payload.bytes));
            }
            (Source::Stderr, Body::Payload(payload)) => {
                if self.stderr.len() == QUOTED_LINES {
                    self.stderr.pop_front();
                }
                self.stderr.push_back(quote(&payload.bytes));
            }
            (Source::Client, Body::Marker(Marker::Eof)) => {
                self.loss.went_mute = self.link.take().is_some()
            }
            (_, Body::Marker(Marker::Exit(exit))) => self.loss.exit = Some(*exit),
            _ => {}
        }
    }

    fn on_message(&mut self, message: Message) {
        match message {
            Message::Response { id: Some(id), answer } => {
                let found =
                    self.take(&id).or_else(|| id.respellings().iter().find_map(|id| self.take(id)));
                if let Some(unanswered) = found {
                    _ = unanswered.updates.send(Update::Answer(Reply::of(answer)));
                }
            }
            Message::Notification { method, params: Some(params) }
                if method == "notifications/progress" =>
            {
                if let Some((token, progress)) = Progress::of(params)
                    && let Some(unanswered) =
                        self.tokens.get(&token).and_then(|id| self.unanswered.get(id))
                {
                    _ = unanswered.updates.send(Update::Progress(progress));
                }
            }
            Message::Request { id, method, .. } => {
                let (key, value) = match &*method {
                    "ping" => ("result", json!({})),
                    _ => (
                        "error",
                        json!({ "code": code::METHOD_NOT_FOUND, "message": "Method not found" }),
                    ),
                };
                self.answer(format!(r#"{{"jsonrpc":"2.0","id":{},"{key}":{value}}}"#, id.json()));
            }
            Message::Response { .. } | Message::Notification { .. } => {}
        }
    }
}
