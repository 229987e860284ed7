//! The arguments that say how to talk to a server, and where to record it.

use std::path::PathBuf;
use std::time::Duration;

use super::defaults::{ConfiguredDefaults, TimeLimit, parse_limit, parse_protocol};
use super::failure::CommandError;
use super::{json_input, output};
use crate::client::{ClientLog, Deadline, Options, Protocol, Target};
use crate::protocol::LOG_LEVELS;
use crate::recording::{Destination, Recorder};
use crate::transport::lasting::LastingSession;
use crate::{config, text};

// The flags that `test` has too. A doc comment would become a part of the help.
#[derive(clap::Args)]
pub(super) struct BasicSessionArgs {
    /// auto, legacy, modern, or a revision such as 2025-06-18 [default: auto]
    #[arg(long, value_parser = parse_protocol)]
    pub(super) protocol: Option<Protocol>,
    /// How long the server may take to start and agree on a revision, or none [default: 30s]
    #[arg(long, value_name = "DURATION", value_parser = parse_limit)]
    connect_timeout: Option<TimeLimit>,
    /// How long each request may take before it is cancelled, or none [default: 60s]
    #[arg(long, value_name = "DURATION", value_parser = parse_limit)]
    pub(super) deadline: Option<TimeLimit>,
    /// Offer a directory or file:// URI as a root
    #[arg(long, value_name = "PATH", value_parser = parse_root)]
    pub(super) root: Vec<String>,
    /// Record here instead of in the data directory; an existing file is never overwritten
    #[arg(long, value_name = "FILE", conflicts_with = "no_record")]
    pub(super) record: Option<PathBuf>,
    /// Keep no recording
    #[arg(long)]
    pub(super) no_record: bool,
}

#[derive(clap::Args)]
// `demo` names this group. Clap leaves the group of a struct with a flattened field empty.
#[group(args = [
    "renew_on_progress", "max_deadline", "log_level", "client_name", "client_version", "capabilities",
])]
pub(super) struct SessionArgs {
    #[command(flatten)]
    pub(super) basic: BasicSessionArgs,
    /// Restart the deadline at each progress report
    #[arg(long)]
    renew_on_progress: bool,
    /// The longest that progress may keep a request alive [default: 10 deadlines]
    #[arg(long, value_name = "DURATION", requires = "renew_on_progress", value_parser = text::parse_duration)]
    max_deadline: Option<Duration>,
    /// Ask the server for log messages from this level up
    #[arg(long, value_name = "LEVEL", value_parser = LOG_LEVELS)]
    log_level: Option<String>,
    /// The client name to declare, for example to imitate a host [default: mcptick]
    #[arg(long, value_name = "NAME")]
    client_name: Option<String>,
    /// The client version to declare
    #[arg(long, value_name = "VERSION")]
    client_version: Option<String>,
    /// The client capabilities to declare: a JSON object or @FILE
    #[arg(long, value_name = "JSON")]
    capabilities: Option<String>,
}

const DEFAULT_CONNECT_TIMEOUT: TimeLimit = TimeLimit(Some(Duration::from_secs(30)));
pub(super) const DEFAULT_DEADLINE: TimeLimit = TimeLimit(Some(Duration::from_secs(60)));

impl BasicSessionArgs {
    pub(super) fn connect_timeout(&self, defaults: &ConfiguredDefaults) -> Option<Duration> {
        let limit = self.connect_timeout.or(defaults.connect_timeout);
        limit.unwrap_or(DEFAULT_CONNECT_TIMEOUT).0
    }

    /// The log of a running session, or else a new recording as from [`Self::recorder`].
    pub(super) fn log(
        &self,
        target: &Target,
        fallback: &Destination,
    ) -> Result<ClientLog, CommandError> {
        match target {
            Target::Session(session) => Ok(ClientLog::joining(session)?),
            _ => Ok(ClientLog::new(self.recorder(target, fallback)?)),
        }
    }

    /// Starts the recording. Where none is wanted or possible, events go to `fallback`.
    pub(super) fn recorder(
        &self,
        target: &Target,
        fallback: &Destination,
    ) -> Result<Recorder, CommandError> {
        recorder(self.record.as_ref(), self.no_record, target, fallback)
    }
}

impl SessionArgs {
    pub(super) fn options(&self) -> Result<Options, CommandError> {
        let defaults = ConfiguredDefaults::load()?;
        let deadline = self.deadline_or(defaults.deadline.unwrap_or(DEFAULT_DEADLINE));
        let mut capabilities = None;
        if let Some(given) = &self.capabilities {
            let json = json_input::object("--capabilities", Some(given))?;
            let parsed = serde_json::from_str(json.get())
                .map_err(|error| CommandError::usage(format!("--capabilities: {error}")))?;
            capabilities = Some(parsed);
        }
        let usual = Options::default();
        Ok(Options {
            protocol: self
                .basic
                .protocol
                .or(defaults.protocol)
                .unwrap_or(Protocol::Auto),
            connect_timeout: self.basic.connect_timeout(&defaults),
            deadline,
            roots: self.basic.root.clone(),
            client_name: self.client_name.clone().unwrap_or(usual.client_name),
            client_version: self.client_version.clone().unwrap_or(usual.client_version),
            capabilities,
            ..usual
        })
    }

    /// The options of a command in a running session.
    pub(super) fn options_in(&self, session: &LastingSession) -> Result<Options, CommandError> {
        let settings = &session.settings;
        let has_own_deadline = self.basic.deadline.is_some() || self.renew_on_progress;
        let deadline = match settings.deadline.zip(settings.max_deadline) {
            Some((limit, max)) if !has_own_deadline => Deadline::renewed_by_progress(limit, max),
            _ => self.deadline_or(TimeLimit(settings.deadline)),
        };
        Ok(Options {
            connect_timeout: self.basic.connect_timeout(&ConfiguredDefaults::load()?),
            deadline,
            ..declared_options(session)
        })
    }

    /// The deadline that the flags give. `default` stands in for `--deadline`.
    fn deadline_or(&self, default: TimeLimit) -> Deadline {
        match self.basic.deadline.unwrap_or(default).0 {
            Some(limit) if self.renew_on_progress => Deadline::renewed_by_progress(
                limit,
                self.max_deadline.unwrap_or(limit.saturating_mul(10)),
            ),
            Some(limit) => Deadline::after(limit),
            None => self.max_deadline.map_or(Deadline::NONE, Deadline::after),
        }
    }

    /// Like [`Self::log_level`]. A running session has its own default.
    pub(super) fn log_level_for(&self, target: &Target) -> Result<Option<String>, CommandError> {
        match target {
            Target::Session(session) if self.log_level.is_none() => {
                Ok(session.settings.log_level.clone())
            }
            _ => self.log_level(),
        }
    }

    pub(super) fn log_level(&self) -> Result<Option<String>, CommandError> {
        Ok(self
            .log_level
            .clone()
            .or(ConfiguredDefaults::load()?.log_level))
    }
}

/// The options with which a running session has introduced itself to its server.
pub(super) fn declared_options(session: &LastingSession) -> Options {
    let settings = &session.settings;
    Options {
        roots: settings.roots.clone(),
        client_name: settings.client_name.clone(),
        client_version: settings.client_version.clone(),
        capabilities: settings.capabilities.clone(),
        ..Options::default()
    }
}

/// Starts a recording as `--record` and `--no-record` say.
pub(super) fn recorder(
    record: Option<&PathBuf>,
    no_record: bool,
    target: &Target,
    fallback: &Destination,
) -> Result<Recorder, CommandError> {
    let header = target.header();
    let create = |path: &PathBuf| {
        let created = Recorder::create(&Destination::File(path.clone()), &header);
        created.map_err(|error| format!("cannot record to {}: {error}", path.display()))
    };
    if let Some(wanted) = record {
        let advice = "name a file that can be created, or pass --no-record";
        if wanted.is_dir() {
            return Err(CommandError::usage(format!(
                "{} is a directory; {advice}",
                wanted.display()
            )));
        }
        let recorder = create(wanted)
            .map_err(|problem| CommandError::usage(format!("{problem}; {advice}")))?;
        output::note_if_recording_elsewhere(&recorder, wanted);
        return Ok(recorder);
    }
    if !no_record && !ConfiguredDefaults::load()?.no_record {
        let path = config::recording_path(&header)
            .ok_or("there is no home directory to record in".to_owned());
        match path.and_then(|path| create(&path)) {
            Ok(recorder) => return Ok(recorder),
            Err(problem) => output::note(&format!(
                "{problem}; continuing without a recording (set MCPTICK_HOME to record elsewhere)"
            )),
        }
    }
    Recorder::create(fallback, &header).map_err(|error| {
        CommandError::usage(format!(
            "cannot create a temporary file: {error}; set TMPDIR"
        ))
    })
}

/// Parses `--root` into a `file://` URI.
fn parse_root(text: &str) -> Result<String, String> {
    if text.starts_with("file://") {
        return Ok(text.to_owned());
    }
    let path = std::fs::canonicalize(text)
        .map_err(|error| format!("{error}; a file:// URI need not exist"))?;
    url::Url::from_file_path(path)
        .map(Into::into)
        .map_err(|()| "the path cannot be written as a file:// URI".to_owned())
}
