//! The client against a fake server, in virtual time.

mod api;
mod calls;
mod limits;
mod negotiation;
mod rounds;
mod scripted;
mod tasks;

use std::collections::HashSet;
use std::io;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};

use super::*;
use crate::analysis::model::CallId;
use crate::analysis::model::{Cursor, Session};
use crate::protocol::{MAX_PAGES, meta};
use crate::recording::{
    EventSource, Header, Marker, Payload, RecordingMode, RecordingReader, TransportKind,
};
use crate::transport::{OpenedLink, OutgoingMessage, TransportLink, TransportReport};

const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// Gives the test a [`FakeServer`] for each process that the client starts.
struct FakeConnector(mpsc::UnboundedSender<FakeServer>);

/// The client's end of a fake server's stdin.
struct FakeLink {
    stdin: mpsc::UnboundedSender<String>,
    recorder: Recorder,
}

impl TransportLink for FakeLink {
    fn send(&mut self, message: OutgoingMessage) {
        self.recorder
            .record(EventSource::Client, message.body.as_str());
        _ = self.stdin.send(message.body);
    }
}

impl Connector for FakeConnector {
    fn connect(&self, recorder: &Recorder) -> io::Result<OpenedLink> {
        recorder.record(EventSource::Server, Marker::Spawn { pid: None });
        let (sender, stdin) = mpsc::unbounded_channel();
        let (stdout, incoming) = mpsc::channel(9999);
        _ = self.0.send(FakeServer { stdin, stdout });
        let link = FakeLink {
            stdin: sender,
            recorder: recorder.clone(),
        };
        Ok((Box::new(link), incoming))
    }
}

/// A server process whose input and output the test handles line by line.
struct FakeServer {
    stdin: mpsc::UnboundedReceiver<String>,
    stdout: mpsc::Sender<TransportReport>,
}

impl FakeServer {
    async fn read_line(&mut self) -> Option<String> {
        let line = tokio::time::timeout(secs(1000), self.stdin.recv())
            .await
            .expect("a silent client");
        _ = self.stdout.try_send(TransportReport::Listening);
        line
    }

    async fn expect(&mut self, method: &str) -> Value {
        let message: Value = serde_json::from_str(&self.read_line().await.expect(method)).unwrap();
        assert_eq!(message["method"], method);
        message
    }

    async fn expect_silence(&mut self) {
        sleep(secs(500)).await;
        assert_eq!(self.stdin.try_recv(), Err(mpsc::error::TryRecvError::Empty));
    }

    /// Expects stdin to close with nothing more on it, and exits.
    async fn expect_eof(mut self) {
        assert_eq!(self.read_line().await, None);
        self.exit(0);
    }

    fn write(&self, from: EventSource, line: impl ToString) {
        let payload = Payload {
            bytes: line.to_string().into_bytes().into(),
            ..Payload::default()
        };
        let report = match from {
            EventSource::Server => TransportReport::Received {
                payload,
                exchange_number: None,
                request_number: None,
            },
            _ => TransportReport::event(from, payload),
        };
        self.stdout.try_send(report).unwrap();
    }

    fn reply(&self, request: &Value, result: Value) {
        self.write(
            EventSource::Server,
            json!({ "jsonrpc": "2.0", "id": request["id"], "result": result }),
        );
    }

    fn refuse(&self, request: &Value, code: i64, data: Value) {
        let error = json!({ "code": code, "message": "no", "data": data });
        self.write(
            EventSource::Server,
            json!({ "jsonrpc": "2.0", "id": request["id"], "error": error }),
        );
    }

    fn progress(&self, request: &Value, done: u32) {
        let params = json!({ "progressToken": request["params"]["_meta"]["progressToken"], "progress": done });
        self.write(
            EventSource::Server,
            json!({ "jsonrpc": "2.0", "method": "notifications/progress", "params": params }),
        );
    }

    async fn accept_initialize(&mut self, revision: &str) {
        let initialize = self.expect("initialize").await;
        self.reply(&initialize, json!({ "protocolVersion": revision }));
        self.expect("notifications/initialized").await;
    }

    fn exit(self, code: i32) {
        let exit = Marker::Exit(Exit {
            code: Some(code),
            signal: None,
        });
        self.stdout
            .try_send(TransportReport::event(EventSource::Server, exit))
            .unwrap();
    }
}

/// A client that is connecting.
struct ConnectingClient {
    task: JoinHandle<Result<Client, ConnectError>>,
    processes: mpsc::UnboundedReceiver<FakeServer>,
}

impl ConnectingClient {
    async fn start(options: Options) -> (Self, FakeServer) {
        let header = Header::new(RecordingMode::Client, TransportKind::Stdio);
        let log = ClientLog::new(Recorder::create(&Destination::Spool, &header).unwrap());
        let (new_servers, mut processes) = mpsc::unbounded_channel();
        let task = tokio::spawn(async move {
            Client::connect_with(
                &FakeConnector(new_servers),
                options,
                &log,
                &CancellationToken::new(),
            )
            .await
        });
        let first = processes.recv().await.unwrap();
        (Self { task, processes }, first)
    }

    async fn with_protocol(protocol: Protocol) -> (Self, FakeServer) {
        Self::start(Options {
            protocol,
            ..Options::default()
        })
        .await
    }

    /// The result of connecting, which must not have started another process.
    async fn finish(mut self) -> Result<Client, ConnectError> {
        let result = self.task.await.unwrap();
        assert!(
            self.processes.try_recv().is_err(),
            "the server was started once too often"
        );
        result
    }
}

fn discover_result() -> Value {
    json!({ "supportedVersions": ["2026-07-28"], "capabilities": {} })
}

async fn connected(era: Era) -> (Client, FakeServer) {
    connected_with(era, Options::default()).await
}

async fn connected_with(era: Era, options: Options) -> (Client, FakeServer) {
    let (connecting, mut server) = ConnectingClient::start(Options {
        protocol: Protocol::Era(era),
        ..options
    })
    .await;
    match era {
        Era::Legacy => server.accept_initialize("2025-11-25").await,
        Era::Modern => {
            let probe = server.expect("server/discover").await;
            server.reply(&probe, discover_result());
        }
    }
    (connecting.finish().await.unwrap(), server)
}

/// Starts a tool call, and returns it with the request that the server received.
async fn call(client: &Client, server: &mut FakeServer, deadline: Deadline) -> (Call, Value) {
    let call = client.send(
        Request::tool("slow", &json!({}))
            .unwrap()
            .deadline(deadline),
    );
    (call, server.expect("tools/call").await)
}

/// A user who takes a minute over each question, and then gives this answer.
fn slow_user(answer: Answer) -> Options {
    let answerer = Answerer::new(move |_| {
        let answer = answer.clone();
        async {
            sleep(secs(60)).await;
            answer
        }
    });
    Options {
        answerer: Some(answerer),
        ..Options::default()
    }
}

fn session_of(client: &Client) -> Session {
    let mut reader = RecordingReader::of(client.session.log().recorder()).unwrap();
    let mut session = Session::default();
    while let Some((location, event)) = reader.next().unwrap() {
        session.push(location, event.as_ref());
    }
    session
}

/// The outcomes of the calls that the recording shows, after the handshake.
fn recorded_outcomes(client: &Client) -> Vec<&'static str> {
    let session = session_of(client);
    let view = session.at(Cursor {
        next_event: session.next_event(),
        ..Cursor::default()
    });
    let calls = view
        .next_call()
        .all_before()
        .skip(1)
        .filter(|call| session.call_of(*call) == *call);
    calls.map(|call| view.status(call).outcome.name()).collect()
}

/// How much of the first call's time the recording attributes to the server, and to the user.
fn recorded_times(client: &Client) -> (Duration, Duration) {
    let session = session_of(client);
    let status = session
        .at(Cursor {
            next_event: session.next_event(),
            ..Cursor::default()
        })
        .status(CallId::from_index(1));
    (status.took() - status.input_time(), status.input_time())
}
