//! `mcptick demo`: the TUI on the demo server, that server alone, or a scripted scenario.

use std::io::{self, Seek as _, Write as _};
use std::num::NonZeroU64;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use clap::builder::PossibleValue;
use futures_util::future::{join_all, try_join_all};
use tokio_util::sync::CancellationToken;

use super::failure::{CommandError, code};
use super::proxy::exit_as;
use super::session_args::{self, SessionArgs};
use super::{connect, listen, output, screen};
use crate::client::Command;
use crate::platform::StopSignals;
use crate::recording::{Destination, RecordingReader};
use crate::runner::controller::ScheduledCall;
use crate::server::demo::{self, DemoChild, DemoServer, Scenario, ScenarioRun, ScenarioServer};
use crate::server::front;
use crate::tui;

/// The values that `--speed` accepts.
const SPEEDS: RangeInclusive<f64> = 0.1..=1000.0;
/// How long a scenario's proxy may take to begin its recording.
const PROXY_START_TIMEOUT: Duration = Duration::from_secs(30);
/// The options of mcptick's own client, which a scenario does not use.
const CLIENT_FLAGS: [&str; 10] = [
    "protocol",
    "connect_timeout",
    "deadline",
    "renew_on_progress",
    "max_deadline",
    "root",
    "log_level",
    "client_name",
    "client_version",
    "capabilities",
];

#[derive(clap::Args)]
pub(super) struct DemoArgs {
    /// Watch a scripted client and server play an incident through the proxy
    #[arg(long, value_name = "NAME", conflicts_with = "listen", conflicts_with_all = CLIENT_FLAGS)]
    scenario: Option<Scenario>,
    /// Divide the scenario's pauses by this; a wait that gets too short is no longer a finding
    #[arg(long, value_name = "N", default_value = "1", requires = "scenario", value_parser = parse_speed)]
    speed: f64,
    /// Only be the server, on stdin and stdout
    #[arg(long, conflicts_with_all = ["SessionArgs", "BasicSessionArgs"])]
    serve: bool,
    /// Which of the scenario's servers to be
    #[arg(long, hide = true, value_name = "NAME", requires_all = ["serve", "scenario"])]
    server: Option<String>,
    /// In every Nth start of the server, never answer a tool call
    #[arg(long, value_name = "N", requires_all = ["serve", "count_in"], conflicts_with = "scenario")]
    stall_every: Option<NonZeroU64>,
    /// The file in which --stall-every counts the starts, one byte each
    #[arg(long, value_name = "FILE", requires = "stall_every")]
    count_in: Option<PathBuf>,
    /// Only be the server, over HTTP at PORT or HOST:PORT; port 0 picks a free one
    #[arg(long, value_name = "ADDR", conflicts_with_all = ["SessionArgs", "BasicSessionArgs"], value_parser = listen::address)]
    listen: Option<String>,
    /// Be the child process that a stuck tool waits for
    #[arg(long, hide = true)]
    child_wait: bool,
    /// Be the child process that reads the server's stdin
    #[arg(long, hide = true)]
    child_prompt: bool,
    /// Be the child process that holds a lock on FILE
    #[arg(long, hide = true, value_name = "FILE")]
    child_lock: Option<PathBuf>,
    #[command(flatten)]
    session: SessionArgs,
}

impl clap::ValueEnum for Scenario {
    fn value_variants<'a>() -> &'a [Self] {
        Self::ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(
            PossibleValue::new(self.name)
                .aliases(self.alias)
                .help(self.summary),
        )
    }
}

impl DemoArgs {
    /// Whether the command shows the TUI.
    pub(super) fn has_screen(&self) -> bool {
        !self.serve && self.listen.is_none() && self.child().is_none()
    }

    /// The work to do if the demo server has started this process as its child.
    fn child(&self) -> Option<DemoChild<'_>> {
        if self.child_wait {
            Some(DemoChild::Wait)
        } else if self.child_prompt {
            Some(DemoChild::Prompt)
        } else {
            self.child_lock.as_deref().map(DemoChild::HoldLock)
        }
    }
}

pub(super) async fn run(args: DemoArgs) -> Result<(), CommandError> {
    if let Some(child) = args.child() {
        return Ok(child.run()?);
    }
    if let Some(address) = &args.listen {
        return serve_http(address).await;
    }
    if let Some(scenario) = args.scenario {
        if args.serve {
            let name = args.server.as_deref().unwrap_or(scenario.name);
            let server = scenario.servers.iter().find(|server| server.name == name);
            let server = server.ok_or_else(|| {
                CommandError::usage(
                    "this scenario has several servers; leave out --serve to play it",
                )
            })?;
            return ScenarioRun::serve_stdio(*server, args.speed)
                .await
                .map_err(CommandError::usage);
        }
        return play_scenario(scenario, &args).await;
    }
    if args.serve {
        let server = if is_stalling_start(&args)? {
            DemoServer::stalling()
        } else {
            DemoServer::default()
        };
        return exit_as(front::serve_stdio(Arc::new(server), None).await?);
    }
    screen::require_terminal("demo", "try `mcptick list -- mcptick demo --serve`")?;
    let server = Command::new(std::env::current_exe()?).args(["demo", "--serve"]);
    connect::run_with_calls(
        server.into(),
        args.session.options()?,
        &args.session,
        opening_calls(),
    )
    .await
}

/// The calls that the demo makes by itself when it starts.
fn opening_calls() -> Vec<ScheduledCall> {
    let calls = demo::opening().into_iter();
    calls
        .map(|call| ScheduledCall {
            delay: call.at,
            request: call.request,
            cancel_after: call.cancel_after,
        })
        .collect()
}

/// Counts this start of the server, and returns whether `--stall-every` applies to it.
fn is_stalling_start(args: &DemoArgs) -> Result<bool, CommandError> {
    let Some((every, path)) = args.stall_every.zip(args.count_in.as_ref()) else {
        return Ok(false);
    };
    // An append is atomic, so servers that start together get different numbers.
    let count = || -> io::Result<u64> {
        let mut file = std::fs::File::options()
            .append(true)
            .create(true)
            .open(path)?;
        file.write_all(b".")?;
        file.stream_position()
    };
    let start = count()
        .map_err(|error| CommandError::usage(format!("--count-in {}: {error}", path.display())))?;
    Ok(start % every == 0)
}

async fn serve_http(address: &str) -> Result<(), CommandError> {
    let listener = listen::bind(address).await?;
    output::text(&format!("http://{}/mcp", listener.address()?)).await?;
    match front::serve_http(Arc::new(DemoServer::default()), listener).await {}
}

async fn play_scenario(scenario: Scenario, args: &DemoArgs) -> Result<(), CommandError> {
    let destinations = reserve_paths(scenario, &args.session)?;
    if destinations.contains(&None) && !tui::is_available() {
        return Err(CommandError::usage(
            "with neither a terminal nor a recording there is nothing to see; pass --record FILE",
        ));
    }
    let mut signals = StopSignals::listen()?;
    let starts = scenario.servers.iter().zip(&destinations);
    let starts =
        starts.map(|(server, path)| start_server(scenario, *server, args.speed, path.as_deref()));
    let (runs, recordings): (Vec<_>, Vec<_>) = try_join_all(starts).await?.into_iter().unzip();

    let stop = CancellationToken::new();
    let play = join_all(runs.into_iter().map(|run| run.play(stop.cancelled())));
    let mut navigation = tui::Navigation::Quit;
    let played = if tui::is_available() {
        let (played, shown) = tokio::join!(play, async {
            let _guard = stop.drop_guard_ref();
            show(scenario, recordings).await
        });
        navigation = shown?;
        played
    } else {
        output::note(&format!(
            "there is no terminal, so {} is only recorded",
            scenario.name
        ));
        let mut play = pin!(play);
        tokio::select! {
            // Ctrl-C reaches the proxies too, and their exit is then not an error.
            biased;
            _ = signals.next() => {
                navigation = tui::Navigation::Interrupted;
                stop.cancel();
                play.await
            }
            played = &mut play => played,
        }
    };
    if let Some(error) = played.into_iter().find_map(Result::err) {
        return Err(CommandError::new(
            code::NO_CONNECTION,
            format!("the scenario stopped early: {error}"),
        ));
    }
    let to_open = match destinations.as_slice() {
        [only] => only.as_deref(),
        [Some(first), ..] => first.parent(),
        _ => None,
    };
    if let Some(path) = to_open {
        output::note(&format!(
            "recorded; play it back with: {}",
            output::open_command(path)
        ));
    }
    screen::exit_result(navigation)
}

/// Shows the only recording of a scenario, or else its launch.
async fn show(
    scenario: Scenario,
    mut recordings: Vec<(PathBuf, RecordingReader)>,
) -> io::Result<tui::Navigation> {
    if recordings.len() == 1 {
        let (_, reader) = recordings.remove(0);
        return tui::run(reader).await;
    }
    let setup = tui::LaunchSetup {
        id: scenario.name.to_owned(),
        recordings,
        joining: Box::pin(futures_util::stream::empty()),
    };
    tui::run_launch(setup).await
}

/// Creates a placeholder file for each server's recording, so that it is named and checked like any
/// other. For a scenario with several servers, `--record` names a directory.
fn reserve_paths(
    scenario: Scenario,
    args: &SessionArgs,
) -> Result<Vec<Option<PathBuf>>, CommandError> {
    let mut paths = Vec::new();
    for server in scenario.servers {
        let mut record = args.basic.record.clone();
        if let Some(directory) = &mut record
            && scenario.servers.len() > 1
        {
            if directory.is_file() {
                return Err(CommandError::usage(format!(
                    "{} is a file, and this scenario makes several recordings; name a directory",
                    directory.display()
                )));
            }
            directory.push(format!("{}.jsonl", server.name));
        }
        let target = Command::new(server.name).into();
        let placeholder = session_args::recorder(
            record.as_ref(),
            args.basic.no_record,
            &target,
            &Destination::Nowhere,
        )?;
        paths.push(placeholder.path().map(Path::to_owned));
    }
    Ok(paths)
}

/// Starts one server's proxy, and opens its recording. The proxy never overwrites a file, so it
/// records to a new one, which is then moved over the placeholder at `destination`.
async fn start_server(
    scenario: Scenario,
    server: ScenarioServer,
    speed: f64,
    destination: Option<&Path>,
) -> Result<(ScenarioRun, (PathBuf, RecordingReader)), CommandError> {
    let scratch = destination
        .and_then(Path::parent)
        .map_or_else(tempfile::tempdir, tempfile::tempdir_in)?;
    let mut path = scratch.path().join("scenario.jsonl");
    let run = ScenarioRun::start(scenario, server, speed, &path).await?;
    let reader = await_recording(&path).await?;
    if let Some(destination) = destination {
        std::fs::rename(&path, destination)?;
        path = destination.to_owned();
    }
    Ok((run, (path, reader)))
}

/// Opens the recording as soon as the proxy has written its header.
async fn await_recording(path: &Path) -> Result<RecordingReader, CommandError> {
    let started = tokio::time::Instant::now();
    loop {
        match RecordingReader::open(path) {
            Ok(reader) => return Ok(reader),
            Err(error) if started.elapsed() > PROXY_START_TIMEOUT => {
                let path = path.display();
                return Err(CommandError::usage(format!(
                    "the proxy did not record to {path}: {error}"
                )));
            }
            Err(_) => tokio::time::sleep(Duration::from_millis(2)).await,
        }
    }
}

fn parse_speed(text: &str) -> Result<f64, String> {
    if let Ok(speed) = text.parse()
        && SPEEDS.contains(&speed)
    {
        return Ok(speed);
    }
    Err(format!(
        "expected a number from {} to {}",
        SPEEDS.start(),
        SPEEDS.end()
    ))
}
