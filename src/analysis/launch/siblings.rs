//! Finds the files that may hold the other recordings of a launch. It reads only their headers.

use std::cmp::Reverse;
use std::fs;
use std::path::{Path, PathBuf};

use tiny_sort::stable::sort_by_key;

use super::grouping::{JOIN_WINDOW, time_between};
use super::member::{is_shared, launch_id};
use crate::recording::{Header, RecordingMode, RecordingReader};

/// The most files that are returned.
const MAX_SIBLINGS: usize = 64;
/// The most shared HTTP proxies among them. Each may be long, and most belong to other launches.
const MAX_SHARED: usize = 8;

/// The recordings in the directory of `path` that may belong to the same launch, without `path`.
///
/// [`group`](super::group) decides which of them do.
pub(crate) fn siblings(path: &Path) -> Vec<PathBuf> {
    let Some(own) = header_if_proxy(path) else {
        return Vec::new();
    };
    let directory = path.parent().unwrap_or(Path::new(""));
    let Ok(entries) = fs::read_dir(Path::new(".").join(directory)) else {
        return Vec::new();
    };
    let mut candidates = Vec::new();
    for entry in entries.flatten() {
        let other = directory.join(entry.file_name());
        if Some(&*entry.file_name()) != path.file_name()
            && let Some(header) = proxy_header(&other)
            && may_be_siblings(path, &own, &other, &header)
        {
            candidates.push((other, header));
        }
    }
    sort_by_key(&mut candidates, |(_, header)| {
        Reverse(header.started.time())
    });
    let (shared, others): (Vec<_>, Vec<_>) = candidates
        .into_iter()
        .partition(|(_, header)| is_shared(header));
    let shared = shared.into_iter().take(MAX_SHARED);
    shared
        .chain(others)
        .take(MAX_SIBLINGS)
        .map(|(path, _)| path)
        .collect()
}

/// The header of a file in a directory of recordings, if a proxy wrote that file.
pub(crate) fn proxy_header(path: &Path) -> Option<Header> {
    if path.extension()? == "jsonl" {
        header_if_proxy(path)
    } else {
        None
    }
}

fn header_if_proxy(path: &Path) -> Option<Header> {
    // Opening a named pipe would block.
    if !path.is_file() {
        return None;
    }
    let header = RecordingReader::open(path).ok()?.header().clone();
    if header.mode == RecordingMode::Proxy {
        Some(header)
    } else {
        None
    }
}

fn may_be_siblings(path: &Path, header: &Header, other_path: &Path, other: &Header) -> bool {
    if was_running(path, header, other) || was_running(other_path, other, header) {
        return true;
    }
    match (launch_id(header), launch_id(other)) {
        (Some(id), Some(other_id)) => id == other_id,
        (None, None) => match (header.started.time(), other.started.time()) {
            (Some(one), Some(other)) => time_between(one, other) <= JOIN_WINDOW,
            _ => false,
        },
        _ => false,
    }
}

/// Whether a file is of a shared HTTP proxy that was running when the recording `other` began.
fn was_running(path: &Path, header: &Header, other: &Header) -> bool {
    let (Some(started), Some(other_started)) = (header.started.time(), other.started.time()) else {
        return false;
    };
    if !is_shared(header) || started > other_started + JOIN_WINDOW {
        return false;
    }
    let modified = fs::metadata(path).and_then(|metadata| metadata.modified());
    modified.is_ok_and(|modified| modified >= other_started)
}
