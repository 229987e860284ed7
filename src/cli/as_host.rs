//! `--as HOST`: starts a server with the environment and the directory that a host would give it.

use std::path::PathBuf;

use tiny_sort::stable::sort_by_key;

use super::output;
use crate::analysis::hosts::HostId;
use crate::client::Command;
use crate::config::{HostContext, HostEnvironment};
use crate::text;

/// How many characters of variable names a note shows.
const MAX_NAMES: usize = 160;

/// The last words of the variables that a server is most likely to need. A note names these first.
const LIKELY_NEEDED: [&str; 9] = [
    "DSN", "HOST", "ID", "KEY", "PASSWORD", "SECRET", "TOKEN", "URI", "URL",
];

/// Changes `command` as `host` would, if the host ran in `project`. Says what the server loses.
///
/// The directory is changed only if `may_change_directory` is set.
pub(super) fn apply(
    mut command: Command,
    host: HostId,
    project: Option<PathBuf>,
    may_change_directory: bool,
) -> Command {
    let mut context = HostContext::current();
    if let Some(project) = project {
        context.directory = project;
    }
    let environment = HostEnvironment::of(host, &context);
    let mut changes = Vec::new();
    if let Some(directory) = environment.directory
        && may_change_directory
    {
        changes.push(format!("runs in {}", directory.display()));
        command = command.cwd(directory);
    }
    if let Some(path) = environment.added.get("PATH")
        && !command.sets_variable("PATH")
    {
        changes.push(format!("has PATH={path}"));
    }
    let mut lost = environment.withheld.clone();
    lost.retain(|name| !command.sets_variable(name));
    if !lost.is_empty() {
        let count = text::count(lost.len(), "variable");
        changes.push(format!("does not get {count}: {}", short_list(lost)));
    }
    if !changes.is_empty() {
        let changes = changes.join(", and ");
        output::note(&text::escape(&format!(
            "as in {host}, the server {changes}"
        )));
    }
    for (name, value) in &environment.added {
        command = command.default_env(name, value);
    }
    command.withhold(&environment.withheld)
}

/// As many of the variables as a note has room for.
fn short_list(mut names: Vec<String>) -> String {
    sort_by_key(&mut names, |name| {
        let last_word = name.rsplit('_').next().unwrap_or_default();
        !LIKELY_NEEDED.contains(&last_word)
    });
    text::shorten(&names.join(", "), MAX_NAMES).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_list_starts_with_what_a_server_may_need() {
        let mut names = Vec::from_iter((0..50).map(|number| format!("ANY_SETTING_{number}")));
        names.push("REPORTS_KEY".to_owned());
        assert!(short_list(names).starts_with("REPORTS_KEY, ANY_SETTING_0, "));
    }
}
