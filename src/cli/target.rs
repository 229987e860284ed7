//! The arguments that name a server and say how to talk to it.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use super::failure::Failure;
use super::output;
use crate::client::{Command, Deadline, Era, Options, Protocol, Revision, Target};
use crate::recording::{Destination, Recorder};
use crate::{config, text};

#[derive(clap::Args)]
#[command(next_help_heading = "Server")]
pub(super) struct TargetArgs {
    /// Set an environment variable for the server
    #[arg(long, value_name = "K=V", value_parser = key_value)]
    env: Vec<(String, String)>,
    /// Run the server in this directory
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    #[command(flatten)]
    pub(super) session: SessionArgs,
    /// Catches a command that lacks its `--`, to say so.
    #[arg(hide = true)]
    stray: Vec<String>,
    /// The server's command line
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

#[derive(clap::Args)]
pub(super) struct SessionArgs {
    /// auto, legacy, modern, or a revision such as 2025-06-18
    #[arg(long, default_value = "auto", value_parser = protocol)]
    protocol: Protocol,
    /// How long the server may take to start and agree on a revision, or none
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = limit)]
    connect_timeout: Limit,
    /// How long each request may take before it is cancelled, or none
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = limit)]
    deadline: Limit,
    /// Start the deadline afresh at each progress report
    #[arg(long)]
    renew_on_progress: bool,
    /// The longest that progress may keep a request alive [default: 10 deadlines]
    #[arg(long, value_name = "DURATION", requires = "renew_on_progress", value_parser = text::parse_duration)]
    max_deadline: Option<Duration>,
    /// Record here instead of in the data directory; an existing file is never overwritten
    #[arg(long, value_name = "FILE", conflicts_with = "no_record")]
    record: Option<PathBuf>,
    /// Keep no recording
    #[arg(long)]
    no_record: bool,
}

/// A duration or `none`. It has a type of its own because clap reads `Option` as "not given".
#[derive(Clone, Copy)]
struct Limit(Option<Duration>);

impl TargetArgs {
    pub(super) fn target(&self) -> Result<Target, Failure> {
        if let Some(first) = self.stray.first() {
            let stray = crate::redact::command(&self.stray).join(" ");
            return Err(Failure::usage(match first.contains("://") {
                true => "only stdio servers are supported; give the server's command after --"
                    .to_owned(),
                false if self.command.is_empty() => {
                    format!("put -- before the server's command: -- {stray}")
                }
                false => format!("unexpected argument before --: {stray}; see --help"),
            }));
        }
        let Some((program, args)) = self.command.split_first() else {
            return Err(Failure::usage(
                "no server given; end the line with its command, such as -- node server.js",
            ));
        };
        let command =
            self.env.iter().fold(Command::new(program).args(args), |command, (name, value)| {
                command.env(name, value)
            });
        Ok(self.cwd.iter().fold(command, Command::cwd).into())
    }
}

impl SessionArgs {
    pub(super) fn options(&self) -> Options {
        let deadline = match self.deadline.0 {
            Some(limit) if self.renew_on_progress => Deadline::renewed_by_progress(
                limit,
                self.max_deadline.unwrap_or(limit.saturating_mul(10)),
            ),
            Some(limit) => Deadline::after(limit),
            None => self.max_deadline.map_or(Deadline::NONE, Deadline::after),
        };
        Options {
            protocol: self.protocol,
            connect_timeout: self.connect_timeout.0,
            deadline,
            ..Options::default()
        }
    }

    /// Starts the recording. Where none is wanted or possible, events go to `fallback`.
    pub(super) fn recorder(
        &self,
        target: &Target,
        fallback: &Destination,
    ) -> Result<Recorder, Failure> {
        let header = target.header();
        let create = |path: &PathBuf| {
            let created = Recorder::create(&Destination::File(path.clone()), &header);
            created.map_err(|error| format!("cannot record to {}: {error}", path.display()))
        };
        if let Some(wanted) = &self.record {
            let advice = "name a file that can be created, or pass --no-record";
            if wanted.is_dir() {
                return Err(Failure::usage(format!(
                    "{} is a directory; {advice}",
                    wanted.display()
                )));
            }
            let recorder =
                create(wanted).map_err(|problem| Failure::usage(format!("{problem}; {advice}")))?;
            if let Some(path) = recorder.path().filter(|path| path != wanted) {
                output::note(&format!(
                    "{} exists, so recording to {}",
                    wanted.display(),
                    path.display()
                ));
            }
            return Ok(recorder);
        }
        if !self.no_record {
            let path = config::recording_path(&header)
                .ok_or("there is no home directory to record in".to_owned());
            match path.and_then(|path| create(&path)) {
                Ok(recorder) => return Ok(recorder),
                Err(problem) => {
                    output::note(&format!("{problem}; going on unrecorded (MCPTICK_HOME moves it)"))
                }
            }
        }
        Recorder::create(fallback, &header).map_err(|error| {
            Failure::usage(format!("cannot create a temporary file: {error}; set TMPDIR"))
        })
    }
}

pub(super) fn key_value(text: &str) -> Result<(String, String), String> {
    match text.split_once('=') {
        Some((key, value)) if !key.is_empty() => Ok((key.to_owned(), value.to_owned())),
        _ => Err("write it as NAME=VALUE".to_owned()),
    }
}

fn limit(text: &str) -> Result<Limit, String> {
    text::parse_limit(text).map(Limit)
}

fn protocol(text: &str) -> Result<Protocol, String> {
    let named = [Protocol::Auto, Protocol::Era(Era::Legacy), Protocol::Era(Era::Modern)];
    let all = || named.into_iter().chain(Revision::ALL.map(Protocol::Revision));
    all().find(|protocol| protocol.to_string() == text).ok_or_else(|| {
        format!(
            "choose from {}",
            all().map(|protocol| protocol.to_string()).collect::<Vec<_>>().join(", ")
        )
    })
}
