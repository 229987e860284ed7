//! `mcptick login` and `logout`: store and remove the OAuth tokens of an HTTP server.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::failure::CommandError;
use super::oauth::{ask, with_stored_tokens};
use super::target::TargetArgs;
use super::{named, one_shot, output};
use crate::client::{Endpoint, Target};
use crate::text;

#[derive(clap::Args)]
pub(super) struct LoginArgs {
    #[command(flatten)]
    target: TargetArgs,
}

#[derive(clap::Args)]
pub(super) struct LogoutArgs {
    /// The server's URL or configured name
    #[arg(value_name = "URL|NAME", required_unless_present = "server")]
    target: Option<String>,
    /// A server from a config file, as NAME or HOST:NAME
    #[arg(long, value_name = "NAME", conflicts_with = "target")]
    server: Option<String>,
    /// Look for the server's name in this file only
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

pub(super) async fn run(LoginArgs { target: args }: LoginArgs) -> Result<(), CommandError> {
    let target = args.target()?;
    let Target::Http(endpoint) = target.clone() else {
        return Err(CommandError::usage(
            "a login is for a URL; a command takes its credentials from --env",
        ));
    };
    if !output::can_ask() {
        return Err(CommandError::usage(
            "`mcptick login` needs a terminal (over ssh, pass -t); a script can pass --header 'Authorization: Bearer …'",
        ));
    }
    let was_asked = Arc::new(AtomicBool::new(false));
    let mut options = args.options()?;
    let was_asked_in_prompt = was_asked.clone();
    options.oauth = options.oauth.on_login(move |prompt| {
        was_asked_in_prompt.store(true, Ordering::Relaxed);
        ask(prompt)
    });
    one_shot::run_with(&args, target, options, true, async |client| {
        if !was_asked.load(Ordering::Relaxed) {
            client.provoke_login().await?;
        }
        let message = if was_asked.load(Ordering::Relaxed) {
            format!("Logged in to {}", endpoint.shown())
        } else {
            format!("{} asked for no login", endpoint.shown())
        };
        output::text(&message).await
    })
    .await
}

pub(super) async fn logout(
    LogoutArgs {
        target,
        server,
        config,
    }: LogoutArgs,
) -> Result<(), CommandError> {
    let target = match target {
        Some(url) if url.contains("://") => {
            Endpoint::new(&url).map_err(CommandError::usage)?.into()
        }
        name => {
            let lookup = named::NameLookup {
                config: config.as_deref(),
                host: None,
                hint: "",
            };
            named::target_without_helper(&lookup.find(&name.or(server).unwrap_or_default(), &[])?)?
        }
    };
    let Target::Http(endpoint) = target else {
        return Err(CommandError::usage(
            "that server is a command, and only a URL has tokens",
        ));
    };
    let name = endpoint.shown();
    let removed = with_stored_tokens().logout(&endpoint).await;
    let removed = removed.map_err(|error| {
        CommandError::usage(format!("cannot remove the tokens for {name}: {error}"))
    })?;
    output::text(&match removed {
        0 => format!("No tokens are stored for {name}"),
        _ => format!("Removed {} for {name}", text::count(removed, "token")),
    })
    .await
}
