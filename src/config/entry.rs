//! One server's entry: as it is written, and with its variables expanded.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::env_file;
use super::error::{ConfigError, ConfigErrorCause};
use super::file::ConfigFile;
use super::template::{ExpandedValue, ValueTemplate};
use crate::recording::TransportKind;

/// Environment variables or headers, by name. A later one replaces an earlier one.
pub(super) type NamedTemplates = Vec<(String, ValueTemplate)>;

/// How to start or reach a server, before variables are expanded.
#[derive(Clone)]
pub(super) enum ServerEntry {
    Stdio(StdioEntry),
    Http(HttpEntry),
}

#[derive(Clone)]
pub(super) struct StdioEntry {
    /// The server's own command line, without any proxy before it.
    pub(super) words: Vec<ValueTemplate>,
    /// The variables that the host loads from its other files. All others go on top of these.
    pub(super) loaded: BTreeMap<String, String>,
    pub(super) env_file: Option<ValueTemplate>,
    pub(super) env: NamedTemplates,
    /// The variables that the server must not inherit.
    pub(super) unset: Vec<String>,
    /// The host's own `PATH` and a separator, if the host appends the entry's `PATH` to its own.
    pub(super) path_prefix: Option<String>,
    pub(super) cwd: Option<ValueTemplate>,
}

#[derive(Clone)]
pub(super) struct HttpEntry {
    pub(super) url: ValueTemplate,
    pub(super) headers: NamedTemplates,
    pub(super) transport: Option<TransportKind>,
    /// The variables of headers that are left out, because those variables are not set.
    pub(super) missing_variables: Vec<String>,
    /// A shell command that prints more headers.
    pub(super) headers_helper: Option<String>,
    pub(super) client_id: Option<ValueTemplate>,
    pub(super) client_secret: Option<ValueTemplate>,
}

/// How to start or reach a server, with all variables expanded.
#[derive(Clone, PartialEq)]
pub(crate) enum ResolvedServer {
    Stdio {
        words: Vec<ExpandedValue>,
        env: BTreeMap<String, String>,
        /// The variables that the server must not inherit.
        unset: Vec<String>,
        cwd: PathBuf,
    },
    Http {
        url: ExpandedValue,
        headers: BTreeMap<String, String>,
        transport: Option<TransportKind>,
    },
}

impl ServerEntry {
    /// Expands the variables and reads the `envFile`. Relative paths start from `project`.
    pub(super) fn expand(&self, project: &Path) -> Result<ResolvedServer, ConfigError> {
        match self {
            Self::Stdio(entry) => Ok(ResolvedServer::Stdio {
                env: entry.variables(project)?,
                words: entry
                    .words
                    .iter()
                    .map(ValueTemplate::expand)
                    .collect::<Result<_, _>>()?,
                unset: entry.unset.clone(),
                cwd: match &entry.cwd {
                    Some(cwd) => project.join(cwd.expand()?.value),
                    None => project.to_owned(),
                },
            }),
            Self::Http(entry) => Ok(ResolvedServer::Http {
                url: entry.url.expand()?,
                headers: expand_all(&entry.headers)?,
                transport: entry.transport,
            }),
        }
    }

    /// The variables that the entry names and that are not set, though the server starts anyway.
    pub(super) fn unset_variables(&self) -> Vec<&str> {
        let (values, named, missing): (Vec<_>, _, &[String]) = match self {
            Self::Stdio(entry) => {
                let values = entry.words.iter().chain(&entry.cwd).chain(&entry.env_file);
                (values.collect(), &entry.env, &[])
            }
            Self::Http(entry) => (vec![&entry.url], &entry.headers, &entry.missing_variables),
        };
        let mut names: Vec<_> = values
            .into_iter()
            .chain(named.iter().map(|(_, value)| value))
            .flat_map(ValueTemplate::unset_variables)
            .chain(missing.iter().map(String::as_str))
            .collect();
        names.sort_unstable();
        names.dedup();
        names
    }
}

impl StdioEntry {
    fn variables(&self, project: &Path) -> Result<BTreeMap<String, String>, ConfigError> {
        let mut variables = self.loaded.clone();
        if let Some(name) = &self.env_file {
            let read = ConfigFile::read(&project.join(name.expand()?.value))
                .and_then(|file| env_file::parse(&file))
                .map_err(|why| name.place.error(ConfigErrorCause::EnvFile(why.into())))?;
            variables.extend(read);
        }
        for (name, mut value) in expand_all(&self.env)? {
            if let Some(prefix) = &self.path_prefix
                && name.eq_ignore_ascii_case("PATH")
            {
                value.insert_str(0, prefix);
            }
            variables.insert(name, value);
        }
        variables.retain(|name, _| !self.unset.contains(name));
        Ok(variables)
    }
}

fn expand_all(templates: &NamedTemplates) -> Result<BTreeMap<String, String>, ConfigError> {
    templates
        .iter()
        .map(|(name, value)| Ok((name.clone(), value.expand()?.value)))
        .collect()
}
