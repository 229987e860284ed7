//! Whether a host trusts a project. Codex and Gemini CLI read a project's file only if they do.

use std::path::{Path, PathBuf};

use super::context::{HostContext, is_same_path};
use crate::config::parsed::ParsedFiles;
use crate::config::tree::ConfigFormat;

/// The user's answer to a host's question whether a project can be trusted.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::config) enum Trust {
    Given,
    /// The host will ask when it first starts in the project.
    NotAsked,
    Refused,
}

/// Whether Codex trusts `directory`, which is in the project.
pub(super) fn of_codex(directory: &Path, context: &HostContext, files: &ParsedFiles) -> Trust {
    let projects = codex_projects(context, files);
    let main_root = context.main_repository_root();
    let places = [
        Some(directory),
        context.repository_root(),
        main_root.as_deref(),
    ];
    for place in places.into_iter().flatten() {
        if let Some((_, trust)) = projects.iter().find(|(path, _)| is_same_path(path, place)) {
            return *trust;
        }
    }
    Trust::NotAsked
}

/// The projects about which Codex has asked.
pub(in crate::config) fn codex_projects(
    context: &HostContext,
    files: &ParsedFiles,
) -> Vec<(PathBuf, Trust)> {
    let config = files.optional(context.codex_file(), ConfigFormat::Toml);
    let mut projects = Vec::new();
    for (path, project) in config.members_at(&["projects"]) {
        match project.get("trust_level").and_then(|level| level.text()) {
            Some("trusted") => projects.push((path.into(), Trust::Given)),
            Some("untrusted") => projects.push((path.into(), Trust::Refused)),
            _ => {}
        }
    }
    projects
}

/// Whether Gemini CLI trusts the directory. The rule with the longest path counts.
pub(super) fn of_gemini(context: &HostContext, files: &ParsedFiles) -> Trust {
    match context.variable("GEMINI_CLI_TRUST_WORKSPACE") {
        Some("true") => return Trust::Given,
        Some("false") => return Trust::Refused,
        _ => {}
    }
    let settings = files.optional(context.gemini_file("settings.json"), ConfigFormat::Json);
    if settings.literal_at(&["security", "folderTrust", "enabled"]) == Some("false") {
        return Trust::Given;
    }
    let rules = context.gemini_file("trustedFolders.json");
    let rules = files.optional(rules, ConfigFormat::Json);
    let applying = rules.members_at(&[]).iter().filter_map(|(path, rule)| {
        let folder = Path::new(path);
        let (folder, trust) = match rule.text()? {
            "TRUST_FOLDER" => (folder, Trust::Given),
            "TRUST_PARENT" => (folder.parent()?, Trust::Given),
            "DO_NOT_TRUST" => (folder, Trust::Refused),
            _ => return None,
        };
        let mut above = context.directory.ancestors();
        if above.any(|directory| is_same_path(directory, folder)) {
            Some((path.len(), trust))
        } else {
            None
        }
    });
    applying
        .max_by_key(|(length, _)| *length)
        .map_or(Trust::NotAsked, |(_, trust)| trust)
}
