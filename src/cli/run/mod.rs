//! `mcptick run`: starts a host with each of its servers behind a proxy.
//!
//! No config file is ever written. Each host gets an [`Overlay`](overlay::Overlay) instead:
//! arguments and variables that last as long as its process. To add a host, write a file with a
//! [`HostAdapter`], and add it to [`adapter`].

mod claude_code;
mod codex;
mod gemini;
mod http_server;
mod opencode;
mod overlay;
mod preload;
mod routes;
mod summary;

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::SystemTime;

use self::overlay::{HostAdapter, HostCommand};
use self::routes::ProxyRouter;
use super::failure::CommandError;
use super::faults::FaultArgs;
use super::proxy_words::{ProxyWords, data_dir};
use super::redaction::RedactionArgs;
use super::{host_process, output, proxy};
use crate::analysis::hosts::HostId;
use crate::config::HostContext;
use crate::platform::{self, ForegroundChild};
use crate::recording::{LaunchFacts, StartTime};

/// The exit code with which a shell says that it cannot start a command.
const CANNOT_START: u8 = 127;

#[derive(clap::Args)]
pub(super) struct RunArgs {
    /// Record in this directory instead of the data directory; nothing is overwritten
    #[arg(long, value_name = "DIR")]
    record: Option<PathBuf>,
    /// Which host the command starts, if its name does not tell: claude-code, codex, gemini or opencode
    #[arg(long = "as", value_name = "HOST")]
    host: Option<HostId>,
    #[command(flatten)]
    faults: FaultArgs,
    #[command(flatten)]
    redaction: RedactionArgs,
    /// The host's command line
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

pub(super) async fn run(args: RunArgs) -> Result<(), CommandError> {
    let fault_words = args.faults.stdio_words()?;
    let words: Vec<_> = args
        .command
        .iter()
        .map(|word| word.to_string_lossy().into_owned())
        .collect();
    let Some(host) = args.host.or_else(|| host_process::host_of(&words)) else {
        return Err(unknown_host(&words));
    };
    let command = HostCommand::new(host, words, HostContext::current());
    let adapter = adapter(host, &command).await?;
    let directory = args.directory()?;
    let mut proxy = ProxyWords::new(&platform::path_as_called()?, &directory)?;
    proxy.options = args.redaction.words();
    proxy.options.extend(fault_words);
    let mut router = ProxyRouter {
        proxy,
        redactor: args.redaction.redactor().map(Into::into),
        faults: &args.faults,
        host,
        command: &command,
        launch: new_launch(host),
    };
    let routes = router.route(adapter.as_ref()).await?;
    if routes.http.is_empty() {
        args.faults.refuse_http_rules()?;
    }
    let mut overlay = adapter.overlay(&routes.proxied)?;
    if !routes.http.is_empty() {
        overlay.exempt_loopback(&command);
    }
    for note in &routes.notes {
        output::note(note);
    }

    let host_command = overlay.apply(&command, &args.command);
    let cannot_start = |error| CommandError::new(CANNOT_START, host_command.explain(&error));
    let mut child = ForegroundChild::spawn(host_command.prepare())
        .await
        .map_err(cannot_start)?;
    let http_proxies: Vec<_> = routes
        .http
        .into_iter()
        .map(|server| server.serve(child.id(), &directory))
        .collect();
    let status = child.wait().await?;
    for http_proxy in http_proxies {
        http_proxy.finish();
    }
    // `exit_as` may end this process at once, so the overlay's file is removed first.
    drop(overlay);
    summary::print(&router.launch, &directory, args.record.as_deref());
    proxy::exit_as(status.into())
}

async fn adapter(
    host: HostId,
    command: &HostCommand,
) -> Result<Box<dyn HostAdapter + '_>, CommandError> {
    match host {
        HostId::ClaudeCode => Ok(Box::new(claude_code::ClaudeCode::new(command).await)),
        HostId::Codex => Ok(Box::new(codex::Codex::new(command))),
        HostId::Gemini => Ok(Box::new(gemini::Gemini::new(command))),
        HostId::Opencode => Ok(Box::new(opencode::Opencode::new(command))),
        _ => Err(CommandError::usage(format!(
            "`run` can start Claude Code, Codex, Gemini CLI and opencode, but not {host}\n\
             To record its servers: mcptick wrap --all {}",
            host.cli_name()
        ))),
    }
}

fn unknown_host(words: &[String]) -> CommandError {
    let program = crate::config::command_line(words.first());
    CommandError::usage(format!(
        "`{program}` is not a host that `run` knows: claude, codex, gemini or opencode\n\
         If it starts one of them, add --as HOST. For another host, use `mcptick wrap`.\n\
         To start a server and not a host, use `mcptick connect -- COMMAND`."
    ))
}

fn new_launch(host: HostId) -> LaunchFacts {
    let now = SystemTime::now();
    let since_epoch = now
        .duration_since(SystemTime::UNIX_EPOCH)
        .unwrap_or_default();
    LaunchFacts {
        id: format!("{}-{:x}", std::process::id(), since_epoch.as_millis()),
        started: StartTime::at(now),
        host: Some(host.cli_name().to_owned()),
        ..LaunchFacts::default()
    }
}

impl RunArgs {
    /// The full path of the directory for recordings, which exists afterwards.
    fn directory(&self) -> Result<PathBuf, CommandError> {
        let directory = match &self.record {
            Some(directory) => std::path::absolute(directory)?,
            None => data_dir()?.join("recordings"),
        };
        platform::create_private_dir(&directory).map_err(|error| {
            CommandError::usage(format!(
                "cannot record in {}: {error}; name a directory with --record",
                directory.display()
            ))
        })?;
        Ok(directory)
    }
}
