//! `mcptick start`: starts a lasting session.
//!
//! The command runs itself again with a hidden flag, and that second process is the session. Until
//! the server is ready, the session writes its notes and failures to the command's own stderr.
//!
//! The user's arguments reach the session in a private file. They may hold secrets, and every user
//! of the machine can read the command line of a process for as long as it runs.

use std::ffi::OsString;
use std::fs;
use std::io::{self, Write as _};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;

use clap::Parser as _;
use tokio::io::AsyncReadExt as _;
use tokio_util::sync::CancellationToken;

use super::defaults::{TimeLimit, parse_limit};
use super::failure::{CommandError, code};
use super::one_shot::{self, ClientArgs};
use super::settings::ScreenArgs;
use super::watch::WatchArgs;
use super::{lasting, output, redaction, timer};
use crate::analysis::show::RecordingName;
use crate::client::{Client, ClientLog, Options};
use crate::platform::{self, StopSignals, background};
use crate::recording::{Destination, Header};
use crate::runner::lasting::{SessionPlan, SessionProcess};
use crate::text;
use crate::transport::lasting::SessionSettings;

pub(super) const AFTER_HELP: &str = "\
Pass --session NAME to list, call, request, test or connect in place of a server, and to show, check
or open in place of a file. --deadline, --log-level and --answers become the defaults of the commands.";

#[derive(clap::Args)]
pub(super) struct StartArgs {
    /// A name for the session
    name: String,
    /// End the session when no command has used it for this long, or none
    #[arg(long, value_name = "DURATION", value_parser = parse_limit, default_value = "30m")]
    idle_timeout: TimeLimit,
    #[command(flatten)]
    watch: WatchArgs,
    /// Be the session's process, with the arguments in this file
    #[arg(long, hide = true, value_name = "FILE")]
    session_process: Option<PathBuf>,
    #[command(flatten)]
    client: ClientArgs,
}

// The command line of `mcptick start`, without the word `start`.
#[derive(clap::Parser)]
struct StartLine {
    #[command(flatten)]
    screen: ScreenArgs,
    #[command(flatten)]
    args: StartArgs,
}

pub(super) async fn run(args: StartArgs) -> Result<(), CommandError> {
    match &args.session_process {
        Some(file) => run_session(&take_arguments(file)?).await,
        None => start_session_process(&args.name).await,
    }
}

/// Reads the user's arguments from `file`, and deletes the file.
fn take_arguments(file: &Path) -> Result<StartArgs, CommandError> {
    let words: Vec<OsString> = serde_json::from_slice(&fs::read(file)?).map_err(io::Error::from)?;
    fs::remove_file(file)?;
    output::set_typed_words(words.clone());
    let line = StartLine::try_parse_from(words).map_err(CommandError::usage)?;
    Ok(line.args)
}

/// Returns when the session has closed its stdout, because it is ready or has failed.
async fn start_session_process(name: &str) -> Result<(), CommandError> {
    let mut words: Vec<_> = std::env::args_os().collect();
    if let Some(position) = words.iter().skip(1).position(|word| word == "start") {
        words.remove(position + 1);
    }
    let mut signals = StopSignals::listen()?;
    let words = serde_json::to_vec(&words).map_err(io::Error::from)?;
    let arguments = lasting::directory()?.temporary_file(&words)?;
    let mut child = tokio::process::Command::new(std::env::current_exe()?)
        .args(["start", name, "--session-process"])
        .arg(arguments.path())
        .stdout(Stdio::piped())
        .spawn()
        .map_err(|error| CommandError::usage(format!("cannot start the session: {error}")))?;
    let mut stdout = child
        .stdout
        .take()
        .ok_or(io::Error::from(io::ErrorKind::BrokenPipe))?;
    let mut report = Vec::new();
    let mut was_interrupted = false;
    loop {
        tokio::select! {
            _ = stdout.read_to_end(&mut report) => break,
            () = signals.next() => {
                was_interrupted = true;
                background::ask_to_stop(&child);
            }
        }
    }
    if !report.is_empty() && !was_interrupted {
        return output::text(&String::from_utf8_lossy(&report)).await;
    }
    let exit_code = child.wait().await?.code();
    Err(match exit_code.and_then(|code| u8::try_from(code).ok()) {
        _ if was_interrupted => CommandError::new(code::INTERRUPTED, ""),
        // The session has printed why.
        Some(code @ 1..) => CommandError::new(code, ""),
        _ => CommandError::new(code::NO_CONNECTION, "the session's process was killed"),
    })
}

async fn run_session(args: &StartArgs) -> Result<(), CommandError> {
    background::detach()?;
    let server = &args.client.target;
    let (claimed, listener) = lasting::directory()?.claim(&args.name)?;
    let target = server.target()?;
    let answers = args.client.read_answers()?;
    let mut options = server.options()?;
    options.answerer = Some(one_shot::answerer(answers.as_deref()));

    // Commands read the recording, so even with --no-record it needs a name.
    let temporary = claimed.temporary_recording();
    let fallback = Destination::File(temporary.clone());
    let recorder = server.session.basic.recorder(&target, &fallback)?;
    let path = recorder.path().unwrap_or(&temporary).to_owned();
    let kept_path = if path == temporary {
        None
    } else {
        Some(&*path)
    };
    server
        .stacks
        .watch_client(&recorder, options.connect_timeout);
    let log_level = server.session.log_level()?;
    claimed.publish(
        &path,
        &settings(target.header(), &options, log_level, answers),
    )?;

    let log = ClientLog::with_shared_ids(recorder, Arc::new(claimed.request_ids()?));
    let mut credentials = redaction::credentials_of(&target);
    credentials.extend(std::env::vars_os().map(|(name, value)| {
        (
            name.to_string_lossy().into(),
            value.to_string_lossy().into(),
        )
    }));
    let plan = SessionPlan {
        name: args.name.clone(),
        target: target.clone(),
        options,
        log: log.clone(),
        watcher: args.watch.start(Some(&path))?,
        idle_timeout: args.idle_timeout.0,
        credentials,
        explain: |error, target| CommandError::to_connect(error, target).message,
    };
    let mut session = SessionProcess::new(plan, claimed, listener);
    let started = CancellationToken::new();
    let on_started = |client: &Client| {
        started.cancel();
        timer::erase();
        one_shot::note_stray_output(client);
        io::stdout().write_all(describe(args, client, kept_path).as_bytes())?;
        io::stdout().flush()?;
        background::close_standard_streams()
    };
    let result = one_shot::with_interrupt(async |interrupted| {
        let show_timer = async {
            timer::show("connecting", started.cancelled()).await;
            std::future::pending().await
        };
        let result = tokio::select! {
            result = session.run(interrupted, on_started) => result,
            never = show_timer => never,
        };
        result.map_err(|error| one_shot::connect_failure(error, &target, &log))
    })
    .await;
    log.recorder().finish();
    session.close().await;
    let name = kept_path.map(|path| RecordingName::File(path.to_string_lossy().into()));
    result.map_err(|failure| one_shot::with_view_command(failure, name))
}

fn settings(
    header: Header,
    options: &Options,
    log_level: Option<String>,
    answers: Option<String>,
) -> SessionSettings {
    SessionSettings {
        header,
        client_name: options.client_name.clone(),
        client_version: options.client_version.clone(),
        capabilities: options.capabilities.clone(),
        roots: options.roots.clone(),
        deadline: options.deadline.limit(),
        max_deadline: options.deadline.max(),
        log_level,
        answers,
    }
}

/// What `mcptick start` prints.
fn describe(args: &StartArgs, client: &Client, recording: Option<&Path>) -> String {
    let name = &args.name;
    let info = client.server();
    let words = [info.name.as_deref(), info.version.as_deref()];
    let server = Vec::from_iter(words.into_iter().flatten()).join(" ");
    let server = match server.trim() {
        "" => "the server".to_owned(),
        named => text::escape(&text::shorten(named, 120)).into_owned(),
    };
    let mut report = format!(
        "Started session {name} with {server}, revision {}. Use it with --session {name}.\n\
         It ends at `{}`",
        info.revision,
        platform::shell::join(["mcptick", "stop", name])
    );
    if let Some(limit) = args.idle_timeout.0 {
        let limit = humantime::format_duration(limit);
        report += &format!(", or after {limit} without a command");
    }
    report += ".\n";
    if let Some(path) = recording {
        report += &format!("Its recording is {}\n", path.display());
    }
    report
}
