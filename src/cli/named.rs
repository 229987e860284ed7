//! Servers by the names that config files give them.

use std::path::Path;

use tiny_sort::stable::sort;

use super::failure::CommandError;
use super::{headers_helper, output};
use crate::analysis::hosts::HostId;
use crate::client::{Command, Endpoint, HttpTransport, Target};
use crate::config::{
    ConfiguredServer, ConfiguredServers, HostContext, ResolvedServer, ServerSearch,
};
use crate::recording::TransportKind;
use crate::recording::redact;
use crate::text;

/// Where to look for a server's name.
#[derive(Clone, Copy)]
pub(super) struct NameLookup<'a> {
    /// The only file to read.
    pub(super) config: Option<&'a Path>,
    /// The host whose files are read first.
    pub(super) host: Option<HostId>,
    /// Added to the error for a name that is not like any server's.
    pub(super) hint: &'a str,
}

/// How to start or reach a configured server, with no proxy in between.
///
/// This runs the entry's `headersHelper`.
pub(super) fn target(server: &ConfiguredServer) -> Result<Target, CommandError> {
    match target_without_helper(server)? {
        Target::Http(mut endpoint) => {
            for (name, value) in headers_helper::headers(server, endpoint.url.as_str())? {
                let invalid = |error| CommandError::usage(format!("{}: {error}", server.place()));
                endpoint = endpoint.header(&name, &value).map_err(invalid)?;
            }
            Ok(Target::Http(endpoint))
        }
        command => Ok(command),
    }
}

/// Like [`target`], but does not run the `headersHelper`.
pub(super) fn target_without_helper(server: &ConfiguredServer) -> Result<Target, CommandError> {
    match server.resolve().map_err(CommandError::usage)? {
        ResolvedServer::Stdio {
            words,
            env,
            unset,
            cwd,
        } => {
            let (values, shown): (Vec<_>, _) = words
                .into_iter()
                .map(|word| (word.value, word.shown))
                .unzip();
            let mut values = values.into_iter();
            let mut command = Command::new(values.next().unwrap_or_default())
                .args(values)
                .withhold(&unset)
                .cwd(cwd);
            for (name, value) in &env {
                command = command.env(name, value);
            }
            Ok(command.known_as(&server.name, shown).into())
        }
        ResolvedServer::Http {
            url,
            headers,
            transport,
        } => {
            let invalid = |error| CommandError::usage(format!("{}: {error}", server.place()));
            let mut endpoint = Endpoint::new(&url.value).map_err(invalid)?;
            for (name, value) in &headers {
                endpoint = endpoint.header(name, value).map_err(invalid)?;
            }
            endpoint.oauth_client = server.oauth_client().map_err(CommandError::usage)?;
            let endpoint = endpoint.known_as(&server.name, url.shown);
            Ok(Target::Http(match transport {
                Some(TransportKind::Http) => endpoint.transport(HttpTransport::Streamable),
                Some(TransportKind::Sse) => endpoint.transport(HttpTransport::Sse),
                _ => endpoint,
            }))
        }
    }
}

impl NameLookup<'_> {
    /// The server to connect to for `NAME` or `HOST:NAME`. Notes say what its host would do
    /// differently.
    ///
    /// `overridden` names the variables and headers that flags replace.
    pub(super) fn find(
        self,
        name: &str,
        overridden: &[&str],
    ) -> Result<ConfiguredServer, CommandError> {
        let found = self.candidates(name, ServerSearch::servers)?;
        let found = found.into_iter().map(|server| server.without(overridden));
        let server = choose(name, found.collect(), ConfiguredServer::is_same_as)?;
        let notes = notes(&server);
        let server = match self.host {
            Some(host) => server.for_host(host),
            None => server,
        };
        // A mistake in the entry is reported without the notes.
        target_without_helper(&server)?;
        for note in notes {
            output::note(&format!("{}: {}", server.place(), text::escape(&note)));
        }
        Ok(server)
    }

    /// The servers that `NAME` or `HOST:NAME` may mean, of which there is at least one. They are
    /// among those that `list` gives.
    pub(super) fn candidates(
        self,
        name: &str,
        list: fn(ServerSearch) -> ConfiguredServers,
    ) -> Result<Vec<ConfiguredServer>, CommandError> {
        let is_named =
            |server: &ConfiguredServer| server.name == name || qualified_name(server) == name;
        let host = host_in(name).or(self.host);
        let mut found = list(self.search(host)?);
        if host.is_some() && !found.servers.iter().any(is_named) {
            found = list(self.search(None)?);
        }
        // The server that was meant may be in one of these files.
        for error in &found.errors {
            output::note(error);
        }
        let (named, others): (Vec<_>, Vec<_>) = found.servers.into_iter().partition(is_named);
        if named.is_empty() {
            return Err(unknown_name(name, &others, self));
        }
        Ok(named)
    }

    /// Reads the one file, or else the files of `host`, or else all files.
    pub(super) fn search(self, host: Option<HostId>) -> Result<ServerSearch, CommandError> {
        let context = HostContext::current();
        match self.config {
            Some(path) => ServerSearch::in_file(path, host, &context).map_err(CommandError::usage),
            None => Ok(ServerSearch::new(host, &context)),
        }
    }
}

/// The host of `HOST:NAME`.
pub(super) fn host_in(name: &str) -> Option<HostId> {
    name.split_once(':')?.0.parse().ok()
}

/// Notes on unset variables, on keys that the host ignores, and on why it will not start the server.
fn notes(server: &ConfiguredServer) -> Vec<String> {
    let mut notes = Vec::new();
    for variable in server.unset_variables() {
        notes.push(format!("the variable {variable} is not set"));
    }
    if let Some(host) = server.host {
        for key in server.unused_keys() {
            notes.push(format!("{host} ignores \"{key}\""));
        }
    }
    notes.extend(why_not_started(server));
    notes
}

/// What keeps the server's host from starting it now.
pub(super) fn why_not_started(server: &ConfiguredServer) -> Option<String> {
    let host = server.host?;
    if let Some(reason) = server.ignored {
        Some(format!("{host} ignores this server, because {reason}"))
    } else if server.is_disabled {
        Some(format!(
            "this server is disabled, so {host} will not start it"
        ))
    } else if server.awaits_trust() {
        Some(format!(
            "{host} reads this file only after you trust the project"
        ))
    } else {
        None
    }
}

fn unknown_name(name: &str, others: &[ConfiguredServer], lookup: NameLookup) -> CommandError {
    let spell = |server: &ConfiguredServer| {
        if name.contains(':') {
            qualified_name(server)
        } else {
            server.name.clone()
        }
    };
    let mut names: Vec<_> = others.iter().map(spell).collect();
    sort(&mut names);
    names.dedup();
    let nearest = text::nearest(name, names.iter().map(String::as_str));
    let advice = match nearest {
        Some(nearest) => format!("did you mean \"{nearest}\"?"),
        None if names.is_empty() && lookup.config.is_some() => {
            "the file has no entry with a \"command\" or \"url\"".to_owned()
        }
        None if names.is_empty() => {
            "none was found, and --config FILE reads another file".to_owned()
        }
        None => format!("choose from {}", text::shorten(&names.join(", "), 200)),
    };
    let problem = format!(
        "no server is named \"{}\"; {advice}",
        redact::command([name]).concat()
    );
    let hint = if nearest.is_none() { lookup.hint } else { "" };
    CommandError::usage(text::escape(&problem)).and(hint)
}

/// The first of `servers`, if `is_as_good` holds for it and each other one. Otherwise
/// an error lists them.
pub(super) fn choose(
    name: &str,
    servers: Vec<ConfiguredServer>,
    is_as_good: impl Fn(&ConfiguredServer, &ConfiguredServer) -> bool,
) -> Result<ConfiguredServer, CommandError> {
    if let Some((first, others)) = servers.split_first()
        && others.iter().all(|other| is_as_good(first, other))
    {
        return Ok(first.clone());
    }
    let row = |server| {
        format!(
            "\n  {}  {}",
            text::escape(&qualified_name(server)),
            server.place()
        )
    };
    let has_one_host = servers.iter().all(|server| server.host == servers[0].host);
    let by_host = if has_one_host {
        ""
    } else {
        "write HOST:NAME, or "
    };
    Err(CommandError::usage(format!(
        "\"{}\" is ambiguous; {by_host}add --config FILE:{}",
        text::escape(name),
        servers.iter().map(row).collect::<String>()
    )))
}

/// `HOST:NAME`
pub(super) fn qualified_name(server: &ConfiguredServer) -> String {
    format!("{}:{}", server.host_name(), server.name)
}
