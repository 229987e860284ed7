//! `--session NAME`, which names a lasting session in place of a server or a recording.

use std::path::PathBuf;
use std::time::Duration;

use clap::parser::ValueSource;
use clap::{ArgMatches, Args as _};

use super::failure::CommandError;
use super::output;
use super::session_args::SessionArgs;
use super::target::TargetArgs;
use crate::analysis::show::RecordingName;
use crate::config;
use crate::recording::redact::Credentials;
use crate::text;
use crate::transport::lasting::{
    CommandKind, LastingSession, RunningSession, SessionDirectory, SessionError,
};

/// The arguments of a target that are allowed together with `--session`.
const ALLOWED_WITH_SESSION: [&str; 6] = [
    "words",
    "connect_timeout",
    "deadline",
    "renew_on_progress",
    "max_deadline",
    "log_level",
];

/// How long a command that only reads the recording waits for the session's credentials.
pub(super) const CREDENTIALS_TIMEOUT: Duration = Duration::from_secs(5);
/// How long `check` waits for the restart of a session's server.
const RESTART_TIMEOUT: Duration = Duration::from_secs(15);

// A doc comment here would become a part of the help.
#[derive(clap::Args)]
pub(super) struct LastingArg {
    /// Use this session of `mcptick start`, instead of a server
    #[arg(long = "session", value_name = "NAME", help_heading = "Server")]
    lasting: Option<String>,
}

impl LastingArg {
    pub(super) fn name(&self) -> Option<&str> {
        self.lasting.as_deref()
    }

    pub(super) fn is_given(&self) -> bool {
        self.lasting.is_some()
    }

    /// The session, if the flag is given. `server` must then name no server.
    pub(super) fn open<S: clap::Args>(
        &self,
        server: &TargetArgs<S>,
        kind: CommandKind,
    ) -> Result<Option<LastingSession>, CommandError> {
        let Some(name) = &self.lasting else {
            return Ok(None);
        };
        if server.is_given() {
            return Err(CommandError::usage(
                "--session stands in for the server; give one of them, and not both",
            ));
        }
        Ok(Some(LastingSession::open(find(name)?, kind, output::note)?))
    }
}

/// Fails if a subcommand has both `--session` and a flag that only `mcptick start` can apply.
pub(super) fn refuse_flags_of_start(matches: &ArgMatches) -> Result<(), CommandError> {
    let Some((_, given)) = matches.subcommand() else {
        return Ok(());
    };
    let is_given = |id: &str| {
        given.ids().any(|known| known == id)
            && given.value_source(id) == Some(ValueSource::CommandLine)
    };
    if !is_given("lasting") {
        return Ok(());
    }
    let server = TargetArgs::<SessionArgs>::augment_args(clap::Command::new(""));
    let flags = server
        .get_arguments()
        .filter_map(|arg| Some((arg.get_id().as_str(), arg.get_long()?)))
        .chain([("watch", "watch")]);
    for (id, flag) in flags {
        if !is_given(id) || ALLOWED_WITH_SESSION.contains(&id) {
            continue;
        }
        let reason = match id {
            // `LastingArg::open` refuses this with the other ways to name a server.
            "server" => continue,
            "record" | "no_record" | "stacks" => "the session writes the recording",
            "watch" => "the session restarts its server",
            _ => "the session's server is already running, and the handshake is over",
        };
        return Err(CommandError::usage(format!(
            "--{flag} cannot be used with --session, because {reason}; pass it to `mcptick start`"
        )));
    }
    Ok(())
}

pub(super) fn directory() -> Result<SessionDirectory, CommandError> {
    let data = config::data_dir().ok_or_else(|| {
        CommandError::usage("there is no home directory to keep sessions in; set MCPTICK_HOME")
    })?;
    Ok(SessionDirectory(data.join("sessions")))
}

pub(super) fn find(name: &str) -> Result<RunningSession, CommandError> {
    Ok(directory()?.find(name)?)
}

/// The recording of the running session with this name.
pub(super) fn recording(name: &str) -> Result<PathBuf, CommandError> {
    Ok(find(name)?.info.recording)
}

/// The names and values that the server of this session was given, if a session is named. No
/// recording has them, so redaction must learn them here.
pub(super) async fn credentials(name: Option<&str>) -> Result<Credentials, CommandError> {
    let Some(name) = name else {
        return Ok(Credentials::new());
    };
    let session = find(name)?;
    let credentials = session.credentials(Some(CREDENTIALS_TIMEOUT)).await;
    credentials.map_err(|problem| {
        CommandError::usage(format!(
            "{problem}\nonly the session knows the secrets that were given to `mcptick start`; \
             to read its recording without redacting those, give the path {}",
            session.info.recording.display()
        ))
    })
}

/// Returns once no restart is due or under way, or else after [`RESTART_TIMEOUT`]. The recording
/// then shows what the restart is waiting for.
pub(super) async fn wait_for_restart(name: &str) -> Result<(), CommandError> {
    _ = tokio::time::timeout(RESTART_TIMEOUT, find(name)?.wait_for_restart()).await;
    Ok(())
}

/// The name and the recording of each running session.
pub(super) fn running() -> Vec<(String, PathBuf)> {
    let sessions = directory().map(|directory| directory.running());
    let sessions = sessions.unwrap_or_default().into_iter();
    sessions
        .map(|session| (session.name, session.info.recording))
        .collect()
}

impl From<SessionError> for CommandError {
    fn from(error: SessionError) -> Self {
        let failure = Self::usage(&error);
        match error {
            SessionError::NotRunning(_) => {
                let names: Vec<_> = running().into_iter().map(|(name, _)| name).collect();
                if names.is_empty() {
                    return failure;
                }
                failure.and(format_args!("\nRunning: {}", text::join_with_and(names)))
            }
            SessionError::Killed {
                recording: Some(path),
                ..
            } => failure.and(format_args!(
                "\nSee the session: {}",
                output::view_command(&RecordingName::File(path.to_string_lossy().into()))
            )),
            _ => failure,
        }
    }
}
