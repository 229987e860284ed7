//! The plugins of opencode. Each is a program, so only running it shows whether it adds servers.

use super::manifest;
use crate::analysis::hosts::HostId;
use crate::config::hosts::{HostContext, ServerSource};
use crate::config::parsed::ParsedFiles;
use crate::config::tree::ConfigFormat;

/// Whether a config file names a plugin, or a directory for plugins has a file.
pub(crate) fn has_plugins(context: &HostContext) -> bool {
    let files = ParsedFiles::default();
    for source in ServerSource::of_host(HostId::Opencode, context, &files) {
        let config = files.optional(Some(source.path), ConfigFormat::Json);
        let plugins = config.root.get("plugin").and_then(|list| list.items());
        if plugins.is_some_and(|plugins| !plugins.is_empty()) {
            return true;
        }
    }
    let projects = context.repository_directories().into_iter();
    let mut directories: Vec<_> = projects.map(|project| project.join(".opencode")).collect();
    directories.extend(context.xdg_directory().map(|xdg| xdg.join("opencode")));
    directories.extend(context.path_in("OPENCODE_CONFIG_DIR"));
    directories
        .iter()
        .flat_map(|directory| [directory.join("plugin"), directory.join("plugins")])
        .any(|directory| !manifest::paths_in(&directory).is_empty())
}
