//! `mcptick wrap` and `unwrap`: put the proxy into a host's config files, and take it out again.

use std::path::PathBuf;

use super::config_program::ConfigProgram;
use super::failure::CommandError;
use super::named::{self, NameLookup};
use super::output;
use super::proxy_words::{ProxyWords, data_dir, utf8};
use crate::analysis::hosts::HostId;
use crate::config::{
    self, CommandChange, ConfigEdits, ConfigLocation, ConfiguredServer, ConfiguredServers,
    HostContext, ServerSearch,
};
use crate::recording::redact;
use crate::text;

/// The port that the instructions for the first HTTP server suggest. Any free port would do.
const FIRST_PORT: usize = 8425;

#[derive(clap::Args)]
pub(super) struct WrapArgs {
    /// Servers from a host's config files, each as NAME or HOST:NAME; with --all, hosts
    #[arg(value_name = "NAME", required_unless_present = "all")]
    names: Vec<String>,
    /// Take all servers of a host, as in --all cursor, or of the --config file
    #[arg(long)]
    all: bool,
    /// Look in this host's files only
    #[arg(long = "as", visible_alias = "host", value_name = "HOST")]
    host: Option<HostId>,
    /// Look in this file only
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

pub(super) async fn run(args: WrapArgs) -> Result<(), CommandError> {
    let servers = if args.all {
        args.all_servers(ServerSearch::servers_without_asking)?
    } else {
        args.servers_to_wrap()?
    };
    let mut wrapping = Wrapping::new()?;
    let mut failures = Vec::new();
    for server in &servers {
        if args.all
            && let Some(reason) = named::why_not_started(server)
        {
            output::note(&format!("left out {}: {reason}", title(server)));
            continue;
        }
        match wrapping.add(server) {
            Ok(()) => {
                if let Some(reason) = args.why_unused(server) {
                    output::note(&format!("{}: {reason}", title(server)));
                    wrapping.has_unused_entry = true;
                }
            }
            Err(error) if args.all => {
                failures.push(format!("{}: {}", text::escape(&server.name), error.message));
            }
            Err(error) => return Err(error),
        }
    }
    wrapping.finish().await?;
    if failures.is_empty() {
        return Ok(());
    }
    Err(CommandError::usage(format!(
        "could not wrap {}:\n{}",
        text::count(failures.len(), "server"),
        failures.join("\n")
    )))
}

/// `mcptick unwrap`
pub(super) async fn undo(args: WrapArgs) -> Result<(), CommandError> {
    // A definition in another file may override the wrapped one by now, so all definitions count.
    let mut servers = if args.all {
        args.all_servers(ServerSearch::definitions)?
    } else {
        args.servers_to_unwrap()?
    };
    if args.all && servers.iter().any(|server| server.is_wrapped) {
        servers.retain(|server| server.is_wrapped);
    }
    let mut edits = ConfigEdits::default();
    let mut lines = Vec::new();
    for server in &servers {
        if server.is_wrapped {
            let change = edits.unwrap(server, &server.backup_path(&data_dir()?));
            let diff = diff(&change.map_err(CommandError::usage)?);
            lines.push(format!("Unwrapped {}\n{diff}", title(server)));
        } else {
            lines.push(format!("{} is not wrapped", title(server)));
        }
    }
    edits.save().map_err(CommandError::usage)?;
    match servers.iter().filter(|server| server.is_wrapped).count() {
        0 => {}
        1 => lines.push("Restart the server in its host.".to_owned()),
        _ => lines.push("Restart the host.".to_owned()),
    }
    output::text(&lines.join("\n")).await
}

impl WrapArgs {
    fn lookup(&self) -> NameLookup<'_> {
        NameLookup {
            config: self.config.as_deref(),
            host: self.host,
            hint: "",
        }
    }

    /// The servers that `list` gives for the hosts or the file. There is at least one.
    fn all_servers(
        &self,
        list: fn(ServerSearch) -> ConfiguredServers,
    ) -> Result<Vec<ConfiguredServer>, CommandError> {
        let mut hosts = Vec::from_iter(self.host.map(Some));
        for name in &self.names {
            let host = name.trim_end_matches(':').parse::<HostId>();
            hosts.push(Some(host.map_err(CommandError::usage)?));
        }
        if hosts.is_empty() {
            if self.config.is_none() {
                let advice = "--all needs a host, as in --all cursor, or --config FILE";
                return Err(CommandError::usage(advice));
            }
            hosts.push(None);
        }
        let mut servers = Vec::new();
        for host in hosts {
            let found = list(self.lookup().search(host)?);
            for error in &found.errors {
                output::note(error);
            }
            if found.servers.is_empty() {
                return Err(CommandError::usage(match (host, &self.config) {
                    (Some(host), None) => {
                        format!("{host} has no servers here; --config FILE reads another file")
                    }
                    _ => "the file has no servers".to_owned(),
                }));
            }
            add_new(&mut servers, found.servers);
        }
        Ok(servers)
    }

    /// For each name, the entry to change. Among the entries of several hosts the user must
    /// choose, even if they are identical.
    fn servers_to_wrap(&self) -> Result<Vec<ConfiguredServer>, CommandError> {
        let mut servers = Vec::new();
        for name in &self.names {
            let is_eligible = |server: &ConfiguredServer| server.host.is_some();
            let found = self.candidates(name, ServerSearch::servers_without_asking, is_eligible)?;
            let server = named::choose(name, found, |_, _| false)?;
            // Copilot and VS Code read `.mcp.json` too, and take what Claude Code does not.
            let may_be_for_other_host = server.file().ends_with(".mcp.json")
                && !server.is_disabled
                && self.host.or(named::host_in(name)).is_none();
            let is_unread = server.ignored.is_some() || server.awaits_trust();
            if is_unread && self.config.is_none() && !may_be_for_other_host {
                let reason = named::why_not_started(&server).unwrap_or_default();
                let title = title(&server);
                return Err(CommandError::usage(format!(
                    "cannot wrap {title}: {reason}\n\
                     To change the file anyway, name it with --config"
                )));
            }
            add_new(&mut servers, vec![server]);
        }
        Ok(servers)
    }

    /// For each name, the wrapped entries of one host, or else an entry that is not wrapped.
    fn servers_to_unwrap(&self) -> Result<Vec<ConfiguredServer>, CommandError> {
        let mut servers = Vec::new();
        for name in &self.names {
            let is_wrapped = |server: &ConfiguredServer| server.is_wrapped;
            let mut found = self.candidates(name, ServerSearch::definitions, is_wrapped)?;
            if found.iter().any(is_wrapped) {
                // This fails if the wrapped entries belong to several hosts.
                named::choose(name, found.clone(), |first, other| first.host == other.host)?;
            } else {
                // One entry is enough to say that the server is not wrapped.
                found = Vec::from_iter(found.pop());
            }
            add_new(&mut servers, found);
        }
        Ok(servers)
    }

    /// The servers with this name: the eligible ones, if there are any.
    fn candidates(
        &self,
        name: &str,
        list: fn(ServerSearch) -> ConfiguredServers,
        is_eligible: fn(&ConfiguredServer) -> bool,
    ) -> Result<Vec<ConfiguredServer>, CommandError> {
        let advice = match name.parse::<HostId>() {
            Ok(host) => format!("\nFor all servers of {host}, write --all {name}"),
            Err(_) => String::new(),
        };
        let name = match self.host {
            Some(host) if self.config.is_none() && named::host_in(name).is_none() => {
                format!("{}:{name}", host.cli_name())
            }
            _ => name.to_owned(),
        };
        let found = self.lookup().candidates(&name, list);
        let mut found = found.map_err(|error| error.and(&advice))?;
        if found.iter().any(is_eligible) {
            found.retain(is_eligible);
        }
        Ok(found)
    }

    /// Why the host will not start the server from this entry.
    fn why_unused(&self, server: &ConfiguredServer) -> Option<String> {
        let reason = named::why_not_started(server);
        if reason.is_some() || self.config.is_none() {
            return reason;
        }
        // The host may never read a file that `--config` names.
        let host = server.host?;
        let context = HostContext {
            directory: server.project.clone(),
            ..HostContext::current()
        };
        let search = ServerSearch::new(Some(host), &context);
        let found = search.servers_without_asking().servers;
        match found.iter().find(|found| found.is_same_entry(server)) {
            Some(found) => named::why_not_started(found),
            None => Some(format!(
                "{host} does not use this entry by itself when it starts in {}",
                ConfigLocation::file(&server.project),
            )),
        }
    }
}

/// Adds the servers whose entries are not among `servers` yet.
fn add_new(servers: &mut Vec<ConfiguredServer>, more: Vec<ConfiguredServer>) {
    for server in more {
        if !servers.iter().any(|known| known.is_same_entry(&server)) {
            servers.push(server);
        }
    }
}

/// The changes of one `wrap`, and what to say about them. No file changes before [`Self::finish`].
struct Wrapping {
    program: ConfigProgram,
    edits: ConfigEdits,
    lines: Vec<String>,
    changed_servers: usize,
    unchanged_servers: usize,
    http_servers: usize,
    /// Whether a restart is not enough to make the host use one of the entries.
    has_unused_entry: bool,
}

impl Wrapping {
    fn new() -> Result<Self, CommandError> {
        Ok(Self {
            program: ConfigProgram::find()?,
            edits: ConfigEdits::default(),
            lines: Vec::new(),
            changed_servers: 0,
            unchanged_servers: 0,
            http_servers: 0,
            has_unused_entry: false,
        })
    }

    fn add(&mut self, server: &ConfiguredServer) -> Result<(), CommandError> {
        let title = title(server);
        if server.host.is_none() {
            return Err(CommandError::usage(format!(
                "{title} is in mcptick's own config file, which no host reads; `mcptick connect` records it as it is"
            )));
        }
        let line = if server.has_other_proxy_than(&self.program.path) {
            let change = self
                .edits
                .set_proxy_path(server, &utf8(&self.program.path)?);
            let diff = diff(&change.map_err(CommandError::usage)?);
            self.changed_servers += 1;
            format!("Wrapped {title} with this copy of mcptick\n{diff}")
        } else if server.is_wrapped {
            self.unchanged_servers += 1;
            format!("{title} is already wrapped")
        } else if let Some(url) = server.url() {
            let port = FIRST_PORT + self.http_servers;
            self.http_servers += 1;
            steps_for_http(server, url, port)
        } else {
            let data = data_dir()?;
            let proxy = ProxyWords::new(&self.program.path, &data.join("recordings"))?;
            let proxy = proxy.for_server(&server.name, None);
            let backup = server.backup_path(&data);
            let change = self.edits.wrap(server, &proxy, &backup);
            let diff = diff(&change.map_err(CommandError::usage)?);
            self.changed_servers += 1;
            let backup = ConfigLocation::file(&backup);
            format!("Wrapped {title}\n{diff}\nBackup: {backup}")
        };
        self.lines.push(line);
        Ok(())
    }

    async fn finish(mut self) -> Result<(), CommandError> {
        // The copy comes first, so that no entry ever names a file that does not exist.
        let is_program_needed = self.changed_servers + self.unchanged_servers > 0;
        if is_program_needed && self.program.prepare()? {
            self.lines.push(format!(
                "Copied mcptick to {}, because a package manager may delete the original.\n\
                 After an upgrade, run `wrap` again to renew the copy.",
                ConfigLocation::file(&self.program.path)
            ));
        }
        self.edits.save().map_err(CommandError::usage)?;
        let restart = match self.changed_servers {
            0 => None,
            _ if self.has_unused_entry => Some(
                "Nothing is recorded until the host uses the entry. Then watch it with: \
                 mcptick open --latest",
            ),
            1 => Some("Restart the server in its host, and watch it with: mcptick open --latest"),
            _ => Some("Restart the host, and watch its servers with: mcptick open --latest"),
        };
        self.lines.extend(restart.map(str::to_owned));
        if self.lines.is_empty() {
            return output::text("No server was wrapped").await;
        }
        output::text(&self.lines.join("\n")).await
    }
}

/// The instructions for watching an HTTP server, whose URL is `written` in its entry.
fn steps_for_http(server: &ConfiguredServer, written: &str, port: usize) -> String {
    let title = title(server);
    let name = text::escape(&config::command_line([server.name.as_str()])).into_owned();
    let listen = format!("127.0.0.1:{port}");
    let url = redact::url(written);
    let path = match url.split_once("://") {
        Some((_, rest)) => rest.find(['/', '?']).map_or("", |at| &rest[at..]),
        None => "/PATH, where PATH is the path of the URL above",
    };
    let needs_filling_in = url != written || url.contains('$');
    format!(
        "{title} is an HTTP server, so nothing was changed. To watch it:\n\
         1. Keep this running: mcptick proxy --name {name} --listen {listen} {}\n\
         2. Change its URL in the host to: http://{listen}{}{}",
        text::escape(&config::command_line([written])),
        text::escape(path),
        if needs_filling_in {
            "\nFill in the variables and redacted parts first."
        } else {
            ""
        },
    )
}

/// `HOST:NAME (FILE:LINE)`
fn title(server: &ConfiguredServer) -> String {
    format!(
        "{} ({})",
        text::escape(&named::qualified_name(server)),
        server.place()
    )
}

fn diff(CommandChange { before, after }: &CommandChange) -> String {
    format!("- {}\n+ {}", text::escape(before), text::escape(after))
}
