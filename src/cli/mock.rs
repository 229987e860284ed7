//! `mcptick mock`: plays the server's side of a recording to a real client.

use std::path::PathBuf;
use std::sync::Arc;

use super::failure::{CommandError, code};
use super::faults::FaultArgs;
use super::recording_choice::RecordingChoice;
use super::{input, listen, output, proxy};
use crate::client::{Command, Endpoint};
use crate::platform::{self, Signals, StopSignals};
use crate::proxy::{FaultInjector, HttpProxy, RedactingRecorder};
use crate::recording::{
    Destination, EventSource, Exit, Header, Marker, Recorder, RecordingMode, TransportKind,
};
use crate::server::front;
use crate::server::mock::MockServer;
use crate::server::speed::Speed;

#[derive(clap::Args)]
pub(super) struct MockArgs {
    /// The recording whose server is to be mocked
    #[arg(
        required_unless_present = "recording_choice",
        conflicts_with = "recording_choice"
    )]
    file: Option<PathBuf>,
    #[command(flatten)]
    choice: RecordingChoice,
    /// Divide the server's delays by this, or leave them out with `max`; a hang stays a hang
    #[arg(long, value_name = "N|max", default_value = "1")]
    speed: Speed,
    /// Serve HTTP at PORT or HOST:PORT instead of stdio; port 0 picks a free one
    #[arg(long, value_name = "ADDR", value_parser = listen::address)]
    listen: Option<String>,
    /// Record the new session in this file; nothing is overwritten
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    #[command(flatten)]
    faults: FaultArgs,
}

pub(super) async fn run(mut args: MockArgs) -> Result<(), CommandError> {
    let file = args.choice.one(args.file.as_deref())?;
    args.file = Some(file.clone());
    if file == *"-" && args.listen.is_none() {
        return Err(CommandError::usage(
            "stdin is for the client; name a file, or pass --listen",
        ));
    }
    let faults = match args.listen {
        Some(_) => args.faults.for_http()?,
        None => args.faults.for_stdio()?,
    };
    let recording = input::session(&file)?;
    let server = MockServer::new(&recording, args.speed).map_err(|reason| {
        CommandError::usage(format!(
            "cannot mock {}: {reason}\n`mcptick proxy` records both sides of a session.",
            recording.name
        ))
    })?;
    // The mock has copied what it needs, and may run for a long time.
    drop(recording);
    let server = Arc::new(server);
    match (&args.listen, faults) {
        (Some(address), faults) => serve_http(server, address, faults, &args).await,
        (None, None) => serve_stdio(server, &args).await,
        (None, Some(faults)) => {
            drop(server);
            relay_stdio(faults, &args).await
        }
    }
}

/// Only the proxy can inject faults, so the mock runs behind one, in a process of its own.
async fn relay_stdio(faults: FaultInjector, args: &MockArgs) -> Result<(), CommandError> {
    let mock = Command::new(platform::path_as_called()?)
        .args(["mock", "--speed", args.speed.to_string().as_str(), "--"])
        .args(&args.file);
    let mut header = args.stdio_header();
    header.faults = faults.rule_texts();
    let recorder = RedactingRecorder {
        inner: args.recorder(&header)?,
        redactor: None,
    };
    let exit = crate::proxy::relay(&mock, &recorder, Some(faults)).await;
    proxy::end_recording(&recorder.inner, None);
    proxy::exit_as(exit.map_err(|error| CommandError::new(code::NO_CONNECTION, error))?)
}

async fn serve_stdio(server: Arc<MockServer>, args: &MockArgs) -> Result<(), CommandError> {
    let mut signals = Signals::relayed()?;
    let recorder = args.recorder(&args.stdio_header())?;
    recorder.record(
        EventSource::Server,
        Marker::Spawn {
            pid: Some(std::process::id()),
        },
    );
    let exit = tokio::select! {
        exit = front::serve_stdio(server, Some(&recorder)) => exit?,
        signal = signals.next() => {
            recorder.record(EventSource::Client, Marker::Signal { signal });
            Exit { code: None, signal: Some(signal) }
        }
    };
    recorder.record(EventSource::Server, Marker::Exit(exit));
    proxy::end_recording(&recorder, None);
    proxy::exit_as(exit)
}

async fn serve_http(
    server: Arc<MockServer>,
    address: &str,
    faults: Option<FaultInjector>,
    args: &MockArgs,
) -> Result<(), CommandError> {
    let mut signals = StopSignals::listen()?;
    let listener = listen::bind(address).await?;
    let bound = listener.address()?;
    let url = format!("http://{bound}/mcp");
    let mut header = Header::new(RecordingMode::Mock, TransportKind::Http);
    header.url = Some(url.clone());
    header.faults = faults.iter().flat_map(FaultInjector::rule_texts).collect();
    let recorder = args.recorder(&header)?;
    if !bound.ip().is_loopback() {
        output::note(&format!(
            "{bound} is open to the network, so anyone on it can read the recorded answers"
        ));
    }
    let serving = async {
        if args.record.is_none() && faults.is_none() {
            return Ok::<_, CommandError>(front::serve_http(server, listener).await);
        }
        // Only the proxy can record HTTP or inject faults, so clients reach the mock through one.
        let mock_listener = listen::bind("127.0.0.1:0").await?;
        let upstream = Endpoint::new(&format!("http://{}/mcp", mock_listener.address()?));
        let proxy = HttpProxy::local(upstream.map_err(CommandError::usage)?, recorder.clone())?;
        tokio::spawn(front::serve_http(server, mock_listener));
        Ok(proxy.with_faults(faults).serve(listener).await)
    };
    output::text(&url).await?;
    tokio::select! {
        never = serving => match never? {},
        () = signals.next() => proxy::end_recording(&recorder, None),
    }
    Ok(())
}

impl MockArgs {
    fn stdio_header(&self) -> Header {
        let mut header = Header::new(RecordingMode::Mock, TransportKind::Stdio);
        header.command = Some(
            [
                "mcptick",
                "mock",
                &self.file.clone().unwrap_or_default().to_string_lossy(),
            ]
            .map(Into::into)
            .into(),
        );
        header.cwd = std::env::current_dir()
            .ok()
            .map(|cwd| cwd.to_string_lossy().into_owned());
        header
    }

    /// The recorder for `--record`. Without that option it writes nowhere.
    fn recorder(&self, header: &Header) -> Result<Recorder, CommandError> {
        let Some(wanted) = &self.record else {
            return Ok(Recorder::create(&Destination::Nowhere, header)?);
        };
        let shown = wanted.display();
        let recorder = Recorder::create(&Destination::File(wanted.clone()), header)
            .map_err(|error| CommandError::usage(format!("cannot record to {shown}: {error}")))?;
        output::note_if_recording_elsewhere(&recorder, wanted);
        recorder.on_failure(|error| output::note(&format!("recording stopped: {error}")));
        Ok(recorder)
    }
}
