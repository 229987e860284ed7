//! `mcptick proxy`: records the traffic between a real client and its server.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use super::failure::{CommandError, code};
use super::faults::FaultArgs;
use super::stacks::StackArgs;
use super::{launch_facts, listen, output, redaction};
use crate::client::{Command, Endpoint, Target};
use crate::config;
use crate::platform::{StopSignals, relay};
use crate::proxy::{self, FaultInjector, HttpProxy, RedactingRecorder};
use crate::recording::redact;
use crate::recording::{Destination, Exit, Header, LaunchFacts, Recorder, RecordingMode};

#[derive(clap::Args)]
pub(super) struct ProxyArgs {
    /// Relay to an HTTP server, and listen at PORT or HOST:PORT; port 0 picks a free one
    #[arg(long, value_name = "ADDR", requires = "url", value_parser = listen::address)]
    listen: Option<String>,
    /// Record in this file or directory instead of the data directory; nothing is overwritten
    #[arg(long, value_name = "PATH")]
    record: Option<PathBuf>,
    /// What to call the server in the recording
    #[arg(long, allow_hyphen_values = true)]
    name: Option<String>,
    /// The launch that `mcptick run` has started, in JSON
    #[arg(long, hide = true, value_parser = launch_facts::parse, conflicts_with = "listen")]
    launch: Option<Box<LaunchFacts>>,
    /// Also trust the certificates in this PEM file
    #[arg(long, value_name = "FILE", requires = "listen")]
    ca_cert: Vec<PathBuf>,
    #[command(flatten)]
    faults: FaultArgs,
    #[command(flatten)]
    redaction: redaction::RedactionArgs,
    #[command(flatten)]
    stacks: StackArgs,
    /// The HTTP server's URL
    url: Option<String>,
    /// The stdio server's command line
    #[arg(last = true, value_name = "COMMAND", conflicts_with_all = ["url", "listen"])]
    command: Vec<OsString>,
}

pub(super) async fn run(args: ProxyArgs) -> Result<(), CommandError> {
    match (args.command.split_first(), &args.listen, &args.url) {
        (Some((program, rest)), ..) => relay_stdio(Command::new(program).args(rest), &args).await,
        (None, Some(address), Some(url)) => relay_http(address, url, &args).await,
        (None, None, Some(url)) if url.contains("://") => Err(CommandError::usage(
            "an HTTP server needs --listen PORT, where its clients will connect",
        )),
        _ => Err(CommandError::usage(
            "give -- and the server's command, or --listen PORT and its URL",
        )),
    }
}

async fn relay_stdio(server: Command, args: &ProxyArgs) -> Result<(), CommandError> {
    let faults = args.faults.for_stdio()?;
    let mut header = Target::from(server.clone()).header();
    if let Some(words) = &mut header.command {
        mask_secret_variables(words);
    }
    header.launch = match &args.launch {
        Some(given) => Some(launch_facts::with_own_host(given)),
        None => launch_facts::of_own_host(args.name.as_deref()),
    };
    let recorder = args.redacting_recorder(header, faults.as_ref())?;
    let exit = proxy::relay(&server, &recorder, faults).await;
    finish(&recorder);
    exit_as(exit.map_err(|error| CommandError::new(code::NO_CONNECTION, error))?)
}

/// Replaces the values of secret environment variables in a command line with fingerprints. A host
/// expands `${API_KEY}` before the proxy sees the arguments, so only the value is left to find.
fn mask_secret_variables(words: &mut [String]) {
    for value in redact::secret_variable_values() {
        for word in words.iter_mut().filter(|word| word.contains(&value)) {
            *word = word.replace(&value, &redact::fingerprint(&value));
        }
    }
}

/// Ends this process with a server's exit code or signal.
pub(super) fn exit_as(exit: Exit) -> Result<(), CommandError> {
    if let Some(signal) = exit.signal {
        relay::exit_by_signal(signal);
    }
    // A shell gives 128 plus the number of the signal that ended a process.
    match exit.code.or(exit.signal.map(|signal| 128 + signal)) {
        Some(0) => Ok(()),
        code => Err(CommandError::new(
            code.and_then(|code| code.try_into().ok()).unwrap_or(1),
            "",
        )),
    }
}

async fn relay_http(address: &str, url: &str, args: &ProxyArgs) -> Result<(), CommandError> {
    let faults = args.faults.for_http()?;
    let mut upstream = Endpoint::new(url)
        .map_err(|error| CommandError::usage(format!("{}: {error}", redact::url(url))))?;
    for path in &args.ca_cert {
        upstream = super::target::add_ca_cert(upstream, path)?;
    }
    let mut signals = StopSignals::listen()?;
    let mut listener = listen::bind(address).await?;
    let bound = listener.address()?;
    let recorder =
        args.redacting_recorder(Target::from(upstream.clone()).header(), faults.as_ref())?;
    launch_facts::record_connecting_hosts(&mut listener, &recorder.inner, args.name.clone())?;
    if !bound.ip().is_loopback() {
        output::note(&format!(
            "{bound} is open to the network, so anyone on it can reach {}",
            upstream.shown()
        ));
    }
    let proxy_url = format!("http://{bound}{}", upstream.url.path());
    let proxy = HttpProxy::new(upstream, recorder.clone())?.with_faults(faults);
    output::text(&proxy_url).await?;
    if let Some(path) = recorder.inner.path() {
        output::note(&format!("watch it with: {}", output::open_command(path)));
    }
    tokio::select! {
        never = proxy.serve(listener) => match never {},
        () = signals.next() => finish(&recorder),
    }
    Ok(())
}

/// Ends the proxy's recording, and says how much was redacted.
fn finish(recorder: &RedactingRecorder) {
    end_recording(
        &recorder.inner,
        recorder.redactor.as_deref().map(redaction::count_note_of),
    );
}

/// Ends a recording. Says on stderr if it is incomplete, and then prints `last_note`.
pub(super) fn end_recording(recorder: &Recorder, last_note: Option<String>) {
    recorder.finish();
    let loss = recorder
        .external_damage()
        .map(|reason| format!("the recording is incomplete: {reason}"));
    for note in [loss, last_note].into_iter().flatten() {
        // A host that never reads stderr must not keep this process from ending.
        let (sender, printed) = mpsc::channel();
        std::thread::spawn(move || {
            output::note(&note);
            sender.send(())
        });
        _ = printed.recv_timeout(Duration::from_millis(500));
    }
}

impl ProxyArgs {
    fn redacting_recorder(
        &self,
        mut header: Header,
        faults: Option<&FaultInjector>,
    ) -> Result<RedactingRecorder, CommandError> {
        header.mode = RecordingMode::Proxy;
        header.name = self.name.clone();
        header.faults = faults.map(FaultInjector::rule_texts).unwrap_or_default();
        let redactor = self.redaction.redactor().map(Arc::new);
        if let Some(redactor) = &redactor {
            redactor.header(&mut header);
        }
        let inner = create_recorder(self.record.as_deref(), &header)?;
        self.stacks.watch_proxy(&inner, redactor.clone());
        Ok(RedactingRecorder { inner, redactor })
    }
}

/// Starts a recording in the file or directory `record`, or else in the data directory.
///
/// The traffic matters more than its recording, so a failure to record is only a warning.
pub(super) fn create_recorder(record: Option<&Path>, header: &Header) -> io::Result<Recorder> {
    let is_directory =
        |path: &Path| path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator);
    let mut file = None;
    let wanted = match record {
        Some(directory) if is_directory(directory) => {
            Some(directory.join(config::recording_name(header)))
        }
        Some(path) => {
            file = Some(path);
            Some(path.to_owned())
        }
        None => config::recording_path(header),
    };
    let created = wanted
        .ok_or("there is no home directory to record in".to_owned())
        .and_then(|path| {
            Recorder::create(&Destination::File(path.clone()), header)
                .map_err(|error| format!("cannot record to {}: {error}", path.display()))
        });
    let recorder = created.or_else(|problem| {
        output::note(&format!("{problem}; the traffic goes on unrecorded"));
        Recorder::create(&Destination::Nowhere, header)
    })?;
    if let Some(wanted) = file {
        output::note_if_recording_elsewhere(&recorder, wanted);
    }
    recorder.on_failure(|error| {
        output::note(&format!(
            "recording stopped: {error}; the traffic goes on unrecorded"
        ))
    });
    Ok(recorder)
}
