//! `mcptick ls`: the launches and recordings of the home screen, as text or JSON.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;

use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr as _;

use super::failure::CommandError;
use super::{lasting, output, redaction};
use crate::analysis::inventory::{self, LaunchEntry, RecordingEntry, RecordingGroup, Scan};
use crate::analysis::report::{self, ReportRedaction, ci_log};
use crate::recording::StartTime;
use crate::{config, platform, text};

/// How many saved groups are listed without `--all`. A group is a launch or a single recording.
const MAX_SAVED_GROUPS: usize = 10;
/// How many saved recordings are read to find those groups. A launch has one or two for each server.
const MAX_READ_RECORDINGS: usize = 300;
/// The most columns that a name or a client takes.
const MAX_CELL_WIDTH: usize = 32;
const MAX_STATUS_WIDTH: usize = 44;

#[derive(clap::Args)]
pub(super) struct LsArgs {
    /// List the recordings in this directory instead of the data directory
    #[arg(value_name = "DIR")]
    directory: Option<PathBuf>,
    /// List the older recordings too
    #[arg(long)]
    all: bool,
    /// Print JSON, which leaves nothing out
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    redaction: redaction::ReportArgs,
}

/// The names of the running sessions of `mcptick start`, by the canonical paths of their recordings.
type SessionNames = HashMap<PathBuf, String>;

/// One line of the list. The texts are escaped, and have no secrets.
struct ListedRow {
    name: String,
    client: String,
    age: String,
    status: String,
    /// What names the recording in a command. Empty for a launch.
    file: String,
}

pub(super) async fn run(args: LsArgs) -> Result<(), CommandError> {
    let mut names = SessionNames::new();
    for (name, recording) in lasting::running() {
        names.insert(recording.canonicalize().unwrap_or(recording), name);
    }
    let files = match &args.directory {
        Some(directory) => {
            std::fs::read_dir(directory).map_err(|error| {
                let directory = directory.display();
                CommandError::usage(format!(
                    "cannot list {directory}: {error}; name a directory of recordings"
                ))
            })?;
            inventory::newest_first(config::recordings_in(directory))
        }
        None => {
            // A session may record outside the data directory.
            let paths: BTreeSet<_> = config::recordings().chain(names.keys().cloned()).collect();
            inventory::newest_first(paths.into_iter())
        }
    };
    let mut paths = Vec::new();
    let mut unread_count = 0;
    for (position, file) in files.into_iter().enumerate() {
        if args.all || args.json || file.is_live || position < MAX_READ_RECORDINGS {
            paths.push(file.path);
        } else {
            unread_count += 1;
        }
    }
    let scan = Scan::of(paths);
    let redaction = args.redaction.redaction();
    let listing = if args.json {
        text::escape(&scan_json(&scan, &names, &redaction).to_string()).into_owned()
    } else {
        scan_text(&scan, unread_count, &names, &args, &redaction)
    };
    output::verbatim(ci_log::escape_commands(&listing)).await
}

/// `unread_count` says how many older recordings `scan` does not have.
fn scan_text(
    scan: &Scan,
    unread_count: usize,
    names: &SessionNames,
    args: &LsArgs,
    redaction: &ReportRedaction,
) -> String {
    let live = rows_of(&scan.groups(true), names, redaction);
    let mut saved = scan.groups(false);
    let mut older = Vec::new();
    if !args.all && saved.len() > MAX_SAVED_GROUPS {
        older = saved.split_off(MAX_SAVED_GROUPS);
    }
    let saved = rows_of(&saved, names, redaction);

    let mut lines = section("Live", &live);
    lines.extend(section("Recordings", &saved));
    let older_counts = older.iter().map(|group| group.recordings.len());
    let older_count = unread_count + older_counts.sum::<usize>();
    if older_count > 0 {
        let directory = args.directory.as_ref().map(|path| path.to_string_lossy());
        let words = ["mcptick", "ls", "--all"].into_iter();
        let command = platform::shell::join(words.chain(directory.as_deref()));
        let count = text::count(older_count, "older recording");
        lines.push(format!("Left out {count}: {}", text::escape(&command)));
    }
    if scan.recordings.is_empty() {
        lines.push("`mcptick call`, `connect`, `run` and `proxy` record their sessions.".into());
    }
    lines.extend(redaction.note());
    lines.join("\n")
}

fn rows_of(
    groups: &[RecordingGroup],
    names: &SessionNames,
    redaction: &ReportRedaction,
) -> Vec<ListedRow> {
    let clean = |text: &str| text::escape(&redaction.text(text)).into_owned();
    let mut rows = Vec::new();
    for group in groups {
        if let Some(launch) = group.launch {
            rows.push(ListedRow {
                name: clean(&launch.host),
                client: text::count(launch.server_count, "server"),
                age: text::ago_of(launch.started),
                status: clean(&launch.sentence),
                file: String::new(),
            });
        }
        for entry in &group.recordings {
            let indent = if group.launch.is_some() { "  " } else { "" };
            let suffix = if entry.counterpart.is_some() {
                " (probe)"
            } else {
                ""
            };
            let name = text::clip(&clean(&entry.title), MAX_CELL_WIDTH);
            let (_, mut status) = entry.status();
            if let Some(summary) = &entry.summary
                && let Some(pending) = &summary.pending
            {
                status += &format!(
                    " for {}",
                    text::clip(&clean(&pending.oldest), MAX_STATUS_WIDTH)
                );
            }
            let path = entry.path.to_string_lossy();
            let file = match session_name(entry, names) {
                Some(session) => platform::shell::join(["--session", session]),
                None => platform::shell::join([&*path]),
            };
            rows.push(ListedRow {
                name: format!("{indent}{name}{suffix}"),
                client: text::clip(&clean(&entry.clients()), MAX_CELL_WIDTH),
                age: text::ago_of(entry.started),
                status: clean(&status),
                file: clean(&file),
            });
        }
    }
    rows
}

fn session_name<'a>(entry: &RecordingEntry, names: &'a SessionNames) -> Option<&'a str> {
    let name = names.get(&entry.path.canonicalize().ok()?)?;
    Some(name)
}

fn section(title: &str, rows: &[ListedRow]) -> Vec<String> {
    if rows.is_empty() {
        return vec![format!("{title}: none")];
    }
    let widest = |cell: fn(&ListedRow) -> &str| {
        let widths = rows.iter().map(|row| cell(row).width());
        widths.max().unwrap_or(0)
    };
    let name_width = widest(|row| &row.name);
    let client_width = widest(|row| &row.client);
    let age_width = widest(|row| &row.age);
    // A launch has no file, so its status may extend into the file column.
    let status_width = widest(|row| if row.file.is_empty() { "" } else { &row.status });
    let mut lines = vec![format!("{title}:")];
    for row in rows {
        let line = format!(
            "  {}  {}  {}  {}  {}",
            text::pad(&row.name, name_width),
            text::pad(&row.client, client_width),
            text::pad(&row.age, age_width),
            text::pad(&row.status, status_width.min(MAX_STATUS_WIDTH)),
            row.file
        );
        lines.push(line.trim_end().to_owned());
    }
    lines
}

fn scan_json(scan: &Scan, names: &SessionNames, redaction: &ReportRedaction) -> Value {
    let launches = scan.launches.iter();
    let recordings = scan.recordings.iter();
    json!({
        "launches": Value::from_iter(launches.map(|launch| launch_json(launch, redaction))),
        "recordings": Value::from_iter(recordings.map(|entry| recording_json(entry, names, redaction))),
        "redacted": redaction.count(),
    })
}

fn launch_json(launch: &LaunchEntry, redaction: &ReportRedaction) -> Value {
    let paths = launch.recordings.iter();
    json!({
        "id": launch.id,
        "host": redaction.text(&launch.host),
        "started": StartTime::at(launch.started),
        "live": launch.is_live,
        "summary": redaction.text(&launch.sentence),
        "recordings": Value::from_iter(paths.map(|path| redaction.text(&path.to_string_lossy()))),
    })
}

fn recording_json(
    entry: &RecordingEntry,
    names: &SessionNames,
    redaction: &ReportRedaction,
) -> Value {
    let summary = entry.summary.as_ref();
    let pending = summary
        .and_then(|summary| summary.pending.as_ref())
        .map(|pending| {
            json!({
                "count": pending.count,
                "oldest": redaction.text(&pending.oldest),
                "longest_ms": report::millis(pending.longest_wait),
                "side": pending.party,
            })
        });
    let (_, status) = entry.status();
    json!({
        "path": redaction.text(&entry.path.to_string_lossy()),
        "name": redaction.text(&entry.title),
        "session": session_name(entry, names),
        "client": entry.client().map(|client| redaction.text(client)),
        "started": StartTime::at(entry.started),
        "live": entry.is_live,
        "launch": entry.launch,
        "probe": entry.counterpart.is_some(),
        "bytes": entry.size,
        "requests": summary.map(|summary| summary.requests),
        "failures": summary.map(|summary| BTreeMap::from_iter(summary.failures.iter().copied())),
        "pending": pending,
        "summary": status,
    })
}
