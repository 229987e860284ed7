//! The arguments that name a server.

use std::ffi::OsString;
use std::path::PathBuf;

use super::as_host;
use super::failure::CommandError;
use super::named::{self, NameLookup};
use super::oauth::OAuthArgs;
use super::session_args::SessionArgs;
use super::stacks::StackArgs;
use crate::analysis::hosts::HostId;
use crate::client::{Command, Endpoint, HttpTransport, OAuth, Options, Target};
use crate::config::ConfiguredServer;
use crate::recording::redact;

// `S` holds the flags for the session, which differ between commands.
#[derive(clap::Args)]
#[command(next_help_heading = "Server")]
pub(super) struct TargetArgs<S: clap::Args = SessionArgs> {
    /// A server from a config file, as NAME or HOST:NAME
    #[arg(long, value_name = "NAME", conflicts_with_all = ["words", "command"])]
    server: Option<String>,
    /// Look for the server's name in this file only
    #[arg(long, value_name = "FILE", conflicts_with = "command")]
    config: Option<PathBuf>,
    /// Start the server with the environment and directory that this host would give it
    #[arg(long = "as", value_name = "HOST")]
    host: Option<HostId>,
    /// Set an environment variable for the server
    #[arg(long, value_name = "K=V", value_parser = key_value)]
    env: Vec<(String, String)>,
    /// Run the server in this directory
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// Send a header to an HTTP server
    #[arg(long, short = 'H', value_name = "'K: V'")]
    header: Vec<String>,
    /// Also trust the certificates in this PEM file
    #[arg(long, value_name = "FILE")]
    ca_cert: Vec<PathBuf>,
    /// http is Streamable HTTP, and sse is the older HTTP+SSE
    #[arg(long, value_enum, default_value = "auto")]
    transport: TransportChoice,
    #[command(flatten)]
    pub(super) session: S,
    #[command(flatten)]
    pub(super) stacks: StackArgs,
    /// The server's URL or configured name, instead of a command
    #[arg(value_name = "URL|NAME")]
    pub(super) words: Vec<String>,
    /// The server's command line
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
    #[command(flatten)]
    oauth: OAuthArgs,
}

// The values of `--transport`.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum TransportChoice {
    Auto,
    Stdio,
    Http,
    Sse,
}

impl TargetArgs {
    pub(super) fn options(&self) -> Result<Options, CommandError> {
        Ok(Options {
            oauth: self.oauth(),
            ..self.session.options()?
        })
    }
}

impl<S: clap::Args> TargetArgs<S> {
    /// Whether the arguments name any server.
    pub(super) fn is_given(&self) -> bool {
        self.server.is_some() || !self.words.is_empty() || !self.command.is_empty()
    }

    /// The host that `--as` names.
    pub(super) fn host(&self) -> Option<HostId> {
        self.host
    }

    /// The server that the arguments name, with the flags applied to it.
    pub(super) fn target(&self) -> Result<Target, CommandError> {
        Ok(self.target_and_entry()?.0)
    }

    /// Like [`Self::target`], with the server's entry if the arguments name one in a config file.
    ///
    /// Call this once, because it prints notes and runs the entry's `headersHelper`.
    pub(super) fn target_and_entry(
        &self,
    ) -> Result<(Target, Option<ConfiguredServer>), CommandError> {
        if self.words.is_empty()
            && let Some(name) = &self.server
        {
            return self.configured(name, "");
        }
        let words = redact::command(&self.words).join(" ");
        let problem = match (&self.words[..], self.command.split_first()) {
            ([], Some((program, args))) => {
                let command = Command::new(program).args(args);
                return Ok((self.adjust_command(command, None)?, None));
            }
            ([url], None) if url.contains("://") => {
                let invalid = |error| CommandError::usage(format!("{}: {error}", redact::url(url)));
                let endpoint = Endpoint::new(url).map_err(invalid)?;
                return Ok((self.adjust_endpoint(endpoint)?, None));
            }
            ([], None) => {
                "no server given; end the line with its URL or name, or with its command, \
                 as in -- node server.js"
                    .to_owned()
            }
            ([word], None) if is_url_without_scheme(word) => {
                format!("start a URL with http:// or https://, as in http://{words}")
            }
            ([name], None) if self.server.is_none() => {
                return self.configured(name, "\nIf it is a command, put -- before it.");
            }
            ([first, ..], None) if !first.contains("://") => {
                format!("put -- before the server's command: -- {words}")
            }
            _ => format!("unexpected arguments: {words}; give one URL, or -- and a command"),
        };
        Err(CommandError::usage(problem))
    }

    pub(super) fn oauth(&self) -> OAuth {
        self.oauth.oauth()
    }

    /// Applies the flags to a server that was named elsewhere.
    pub(super) fn adjust(&self, target: Target) -> Result<Target, CommandError> {
        match target {
            Target::Stdio(command) => self.adjust_command(command, None),
            Target::Http(endpoint) => self.adjust_endpoint(endpoint),
            session => Ok(session),
        }
    }

    /// The server with this name in a config file.
    fn configured(
        &self,
        name: &str,
        hint: &str,
    ) -> Result<(Target, Option<ConfiguredServer>), CommandError> {
        let headers = self
            .header
            .iter()
            .filter_map(|header| Some(header.split_once(':')?.0.trim()));
        let overridden: Vec<_> = self
            .env
            .iter()
            .map(|(name, _)| &**name)
            .chain(headers)
            .collect();
        let lookup = NameLookup {
            config: self.config.as_deref(),
            host: self.host,
            hint,
        };
        let server = lookup.find(name, &overridden)?;
        let target = match named::target(&server)? {
            Target::Stdio(command) => self.adjust_command(command, Some(server.project.clone()))?,
            other => self.adjust(other)?,
        };
        Ok((target, Some(server)))
    }

    /// `project` is where the host of a configured server runs.
    fn adjust_command(
        &self,
        mut command: Command,
        project: Option<PathBuf>,
    ) -> Result<Target, CommandError> {
        let for_urls = [
            ("--header", !self.header.is_empty()),
            ("--ca-cert", !self.ca_cert.is_empty()),
            (
                "this --transport",
                matches!(self.transport, TransportChoice::Http | TransportChoice::Sse),
            ),
        ];
        reject(&for_urls, "a URL, and the server is a command")?;
        for (name, value) in &self.env {
            command = command.env(name, value);
        }
        if let Some(cwd) = &self.cwd {
            command = command.cwd(cwd);
        }
        if let Some(host) = self.host() {
            command = as_host::apply(command, host, project, self.cwd.is_none());
        }
        Ok(command.into())
    }

    fn adjust_endpoint(&self, mut endpoint: Endpoint) -> Result<Target, CommandError> {
        let for_commands = [
            ("--env", !self.env.is_empty()),
            ("--cwd", self.cwd.is_some()),
            (
                "--transport stdio",
                self.transport == TransportChoice::Stdio,
            ),
        ];
        reject(&for_commands, "a command, and the server is a URL")?;
        for header in &self.header {
            let (name, value) = split_header(header)?;
            endpoint = endpoint.header(name, value).map_err(CommandError::usage)?;
        }
        for path in &self.ca_cert {
            endpoint = add_ca_cert(endpoint, path)?;
        }
        Ok(Target::Http(match self.transport {
            TransportChoice::Http => endpoint.transport(HttpTransport::Streamable),
            TransportChoice::Sse => endpoint.transport(HttpTransport::Sse),
            TransportChoice::Auto | TransportChoice::Stdio => endpoint,
        }))
    }
}

/// Applies one `--ca-cert`.
pub(super) fn add_ca_cert(
    endpoint: Endpoint,
    path: &std::path::Path,
) -> Result<Endpoint, CommandError> {
    let failure = |error: &dyn std::fmt::Display| {
        CommandError::usage(format!("--ca-cert {}: {error}", path.display()))
    };
    let pem = std::fs::read(path).map_err(|error| failure(&error))?;
    endpoint.trust(&pem).map_err(|error| failure(&error))
}

/// Splits one `--header` into its name and value.
pub(super) fn split_header(header: &str) -> Result<(&str, &str), CommandError> {
    let advice = "a --header has no colon; write it like 'X-Api-Key: VALUE'";
    header
        .split_once(':')
        .ok_or_else(|| CommandError::usage(advice))
}

/// Fails for the first of `flags` that was given, because they are for another kind of server.
fn reject(flags: &[(&str, bool)], meant_for: &str) -> Result<(), CommandError> {
    for (flag, is_given) in flags {
        if *is_given {
            return Err(CommandError::usage(format!("{flag} is for {meant_for}")));
        }
    }
    Ok(())
}

/// Whether `word` is a URL without its scheme, such as `localhost:8080`.
pub(super) fn is_url_without_scheme(word: &str) -> bool {
    let authority = word.split('/').next().unwrap_or_default();
    authority
        .rsplit_once(':')
        .is_some_and(|(_, port)| port.parse::<u16>().is_ok())
        || word.ends_with("/mcp")
}

/// Parses `NAME=VALUE`.
pub(super) fn key_value(text: &str) -> Result<(String, String), String> {
    match text.split_once('=') {
        Some((key, value)) if !key.is_empty() => Ok((key.to_owned(), value.to_owned())),
        _ => Err("write it as NAME=VALUE".to_owned()),
    }
}
