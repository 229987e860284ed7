//! Orders recordings by their start. It reads only headers, so it is quick for many large files.

use std::cmp::Reverse;
use std::path::PathBuf;
use std::time::SystemTime;

use crate::recording::RecordingReader;

/// A file that has the header of a recording.
pub(crate) struct RecordingFile {
    pub(crate) path: PathBuf,
    pub(crate) is_live: bool,
    started: Option<SystemTime>,
}

/// The recordings among `paths`, beginning with the one that was started last.
pub(crate) fn newest_first(paths: impl Iterator<Item = PathBuf>) -> Vec<RecordingFile> {
    let mut files = Vec::new();
    for path in paths {
        // Opening a named pipe would block.
        if path.is_file()
            && let Ok(mut reader) = RecordingReader::open(&path)
        {
            files.push(RecordingFile {
                path,
                is_live: reader.is_being_written(),
                started: reader.header().started.time(),
            });
        }
    }
    files.sort_by_cached_key(|file| Reverse((file.started, file.path.clone())));
    files
}
