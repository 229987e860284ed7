//! The settings outside a server's entry that decide whether and how a host starts the server.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::context::HostContext;
use super::sources::ServerSource;
use super::trust::{self, Trust};
use crate::analysis::hosts::HostId;
use crate::config::env_file;
use crate::config::file::ConfigFile;
use crate::config::parsed::ParsedFiles;
use crate::config::tree::ConfigFormat;

/// What a host's settings say about all of its servers. A file that cannot be read says nothing.
#[derive(Default)]
pub(in crate::config) struct HostSettings {
    /// The variables that the host adds to its own environment.
    pub(in crate::config) loaded_variables: BTreeMap<String, String>,
    /// The servers of a project's file that the user has not allowed.
    pub(in crate::config) rejected_servers: Vec<String>,
    /// The variables that the host passes to servers, though they look like secrets.
    pub(super) passed_variables: Vec<String>,
    pub(super) withheld_variables: Vec<String>,
    disabled_servers: Vec<String>,
    /// A server must be in each of these lists.
    allow_lists: Vec<Vec<String>>,
    /// Whether the host ignores case in the names of servers.
    ignores_case: bool,
}

impl HostSettings {
    pub(in crate::config) fn of(
        host: Option<HostId>,
        context: &HostContext,
        files: &ParsedFiles,
    ) -> Self {
        match host {
            Some(HostId::ClaudeCode) => Self::of_claude_code(context, files),
            Some(HostId::Gemini) => Self::of_gemini(context, files),
            _ => Self::default(),
        }
    }

    pub(in crate::config) fn disables(&self, server: &str) -> bool {
        let is_server = |name: &String| {
            name == server || (self.ignores_case && name.eq_ignore_ascii_case(server))
        };
        let is_left_out = |list: &Vec<String>| !list.is_empty() && !list.iter().any(is_server);
        self.disabled_servers.iter().any(is_server) || self.allow_lists.iter().any(is_left_out)
    }

    fn of_claude_code(context: &HostContext, files: &ParsedFiles) -> Self {
        let state = files.optional(context.claude_file(), ConfigFormat::Json);
        let project = context.claude_project();
        let mut found = Self {
            disabled_servers: state.texts_at(&["projects", &project, "disabledMcpServers"]),
            rejected_servers: state.texts_at(&["projects", &project, "disabledMcpjsonServers"]),
            ..Self::default()
        };
        for path in context.claude_settings_files() {
            let settings = files.optional(Some(path), ConfigFormat::Json);
            let rejected = settings.texts_at(&["disabledMcpjsonServers"]);
            found.rejected_servers.extend(rejected);
            for (name, value) in settings.members_at(&["env"]) {
                if let Some(value) = value.text().or_else(|| settings.literal(value)) {
                    let variables = &mut found.loaded_variables;
                    variables.insert(name.clone(), value.to_owned());
                }
            }
        }
        found
    }

    fn of_gemini(context: &HostContext, files: &ParsedFiles) -> Self {
        let mut found = Self {
            ignores_case: true,
            ..Self::default()
        };
        let mut excluded_from_env_file = vec!["DEBUG".to_owned(), "DEBUG_MODE".to_owned()];
        for source in ServerSource::of_host(HostId::Gemini, context, files) {
            if source.trust == Trust::Refused {
                continue;
            }
            let settings = files.optional(Some(source.path), ConfigFormat::Json);
            let excluded = settings.texts_at(&["mcp", "excluded"]);
            found.disabled_servers.extend(excluded);
            let allowed = settings.texts_at(&["mcp", "allowed"]);
            found.allow_lists.push(allowed);
            let redaction =
                |list| settings.texts_at(&["security", "environmentVariableRedaction", list]);
            found.passed_variables.extend(redaction("allowed"));
            found.withheld_variables.extend(redaction("blocked"));
            excluded_from_env_file.extend(settings.texts_at(&["advanced", "excludedEnvVars"]));
        }
        let switches = context.gemini_file("mcp-server-enablement.json");
        let switches = files.optional(switches, ConfigFormat::Json);
        for (name, _) in switches.members_at(&[]) {
            if switches.literal_at(&[name, "enabled"]) == Some("false") {
                found.disabled_servers.push(name.clone());
            }
        }
        if trust::of_gemini(context, files) != Trust::Refused
            && let Some(path) = gemini_env_file(context)
            && let Ok(file) = ConfigFile::read(&path)
        {
            let is_for_gemini = path.ends_with(".gemini/.env");
            for (name, value) in env_file::parse_valid_lines(&file) {
                let is_excluded = !is_for_gemini && excluded_from_env_file.contains(&name);
                if !is_excluded && context.variable(&name).is_none() {
                    found.loaded_variables.insert(name, value);
                }
            }
        }
        found
    }
}

/// The one `.env` file that Gemini CLI loads: the nearest, or else the user's.
fn gemini_env_file(context: &HostContext) -> Option<PathBuf> {
    let above = context.directory.ancestors().map(Path::to_owned);
    above
        .chain(context.gemini_home())
        .flat_map(|directory| [directory.join(".gemini/.env"), directory.join(".env")])
        .find(|path| path.exists())
}
