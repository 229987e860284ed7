//! `mcptick check`

use std::fs;
use std::io::{self, IsTerminal as _};
use std::path::{Path, PathBuf};

use super::failure::Failure;
use super::verdict;
use crate::diagnosis::Analysis;
use crate::recording::{OpenError, Reader, State};
use crate::report::Report;

const STDIN: &str = "-";

#[derive(clap::Args)]
pub(super) struct Args {
    /// Recordings, directories to search for *.jsonl, or - for stdin
    #[arg(required = true, value_name = "FILE")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    verdict: verdict::Args,
}

pub(super) async fn run(Args { paths, verdict }: Args) -> Result<(), Failure> {
    let judge = verdict.judge(&[])?;
    if paths.iter().any(|path| path == STDIN) && io::stdin().is_terminal() {
        return Err(Failure::usage(
            "- reads a recording from a pipe, and stdin is the terminal; name a file",
        ));
    }
    let reports = paths.iter().flat_map(|path| recordings_at(path)).flat_map(|found| match found {
        Found::File(path) => reports_on(&path),
        Found::Nothing(path, why) => vec![Report::unreadable(path.to_string_lossy(), why)],
    });
    judge.conclude(reports).await
}

enum Found {
    File(PathBuf),
    Nothing(PathBuf, String),
}

fn recordings_at(path: &Path) -> Vec<Found> {
    if path == STDIN || !path.is_dir() {
        return vec![Found::File(path.into())];
    }
    match search(path) {
        found if found.is_empty() => {
            let why = "it holds no *.jsonl file. Record into it with `--record FILE.jsonl`";
            vec![Found::Nothing(path.into(), why.to_owned())]
        }
        found => found,
    }
}

/// The recordings under a directory, by name. It skips hidden entries and links to directories.
fn search(directory: &Path) -> Vec<Found> {
    let mut entries: Vec<_> = match fs::read_dir(directory).and_then(Iterator::collect) {
        Ok(entries) => entries,
        Err(error) => return vec![Found::Nothing(directory.into(), error.to_string())],
    };
    entries.retain(|entry: &fs::DirEntry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    entries.sort_by_key(fs::DirEntry::file_name);
    let visit = |entry: fs::DirEntry| match entry.path() {
        path if entry.file_type().is_ok_and(|kind| kind.is_dir()) => search(&path),
        path if path.extension().is_some_and(|it| it.eq_ignore_ascii_case("jsonl")) => {
            vec![Found::File(path)]
        }
        _ => Vec::new(),
    };
    entries.into_iter().flat_map(visit).collect()
}

fn reports_on(path: &Path) -> Vec<Report> {
    let (name, mut reports) = (path.to_string_lossy(), Vec::new());
    let read = read_sessions(path, |analysis, from_line, is_live| {
        let mut report = Report::new(&*name, analysis, is_live);
        report.from_line = from_line;
        reports.push(report);
    });
    reports.extend(read.err().map(|error| Report::unreadable(name, error)));
    reports
}

/// Hands over each session of a file, with the line of a later one's header and whether it is
/// still being written. Recordings that were joined with `cat` are several sessions.
fn read_sessions(
    path: &Path,
    mut take: impl FnMut(&Analysis, Option<u32>, bool),
) -> Result<(), OpenError> {
    let is_stream = |metadata: fs::Metadata| !metadata.is_file() && !metadata.is_dir();
    let mut reader = match path {
        _ if path == STDIN => Reader::to_the_end(io::stdin()),
        _ if fs::metadata(path).is_ok_and(is_stream) => Reader::to_the_end(fs::File::open(path)?),
        _ => Reader::open(path),
    }?;
    let (mut analysis, mut from_line) = (Analysis::new(reader.header().clone()), None);
    while let Some((location, event)) = reader.next()? {
        if event.is_some() {
            analysis.push(location, event.as_ref());
        } else if let Some(header) = reader.line_as_header() {
            take(&analysis, from_line, false);
            (analysis, from_line) = (Analysis::new(header), Some(location.line));
        } else {
            analysis.push(location, None);
        }
    }
    take(&analysis, from_line, reader.state() == State::Live);
    Ok(())
}
