//! The lines that `run` prints when the host has ended.

use std::fs;
use std::path::{Path, PathBuf};

use crate::analysis::launch::proxy_header;
use crate::analysis::loaded;
use crate::cli::output;
use crate::recording::{Header, LaunchFacts};
use crate::text;

/// Says what delayed the first turn, and how to open the launch. `typed` is the value of `--record`.
pub(super) fn print(launch: &LaunchFacts, directory: &Path, typed: Option<&Path>) {
    let recordings = recordings_of(launch, directory);
    if recordings.is_empty() {
        return output::note(if launch.servers.is_empty() {
            "nothing was recorded, because there is no server to put behind a proxy; \
             `mcptick` without arguments lists the servers that it finds here"
        } else {
            "nothing was recorded, because the host used none of the proxies"
        });
    }
    let paths: Vec<_> = recordings.iter().map(|(path, _)| path.clone()).collect();
    for found in loaded::launches_in(&paths) {
        for line in found.closing_lines() {
            output::note(&line);
        }
    }
    for name in &launch.servers {
        let is_recorded = |(_, header): &(_, Header)| header.name.as_ref() == Some(name);
        if !recordings.iter().any(is_recorded) {
            let name = text::escape(name);
            output::note(&format!(
                "{name} was not recorded, because the host did not use its proxy"
            ));
        }
    }
    let command = output::open_command(typed.unwrap_or(directory));
    output::note(&format!("open the launch with: {command}"));
}

fn recordings_of(launch: &LaunchFacts, directory: &Path) -> Vec<(PathBuf, Header)> {
    let mut recordings = Vec::new();
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        let path = entry.path();
        if let Some(header) = proxy_header(&path)
            && header
                .launch
                .as_ref()
                .is_some_and(|own| own.id == launch.id)
        {
            recordings.push((path, header));
        }
    }
    recordings
}
