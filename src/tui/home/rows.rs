//! Turns sessions, recordings and servers into the rows of the home screen.

use std::path::PathBuf;
use std::time::SystemTime;

use ratatui::text::Line;
use unicode_width::UnicodeWidthStr;

use crate::analysis::inventory::{LaunchEntry, RecordingEntry, Scan, StatusKind};
use crate::config::ConfiguredServer;
use crate::text;
use crate::tui::input::SessionId;
use crate::tui::panes::session_bar::SessionLabel;
use crate::tui::theme::{StyleRole, Theme};
use crate::tui::widgets::fit;

/// The commands that are suggested while there is no recording at all.
const FIRST_STEPS: [(&str, &str); 5] = [
    ("mcptick demo", "try it on a built-in server"),
    (
        "mcptick connect -- COMMAND",
        "debug your own server by hand",
    ),
    (
        "mcptick run -- claude",
        "watch a host use all of its servers",
    ),
    ("mcptick wrap NAME", "watch a host use one of its servers"),
    (
        "mcptick proxy -- COMMAND",
        "the same, as any client's server command",
    ),
];

/// The name of a probe's row, which follows the row of its counterpart.
const PROBE_NAME: &str = "└ its probe";
/// This many saved recordings are listed even on a small screen.
const MIN_SAVED_ROWS: usize = 5;

/// What picking a row opens. It identifies the row while other rows come and go.
#[derive(Clone, PartialEq)]
pub(super) enum RowTarget {
    Recording(PathBuf),
    /// The launch with this id.
    Launch(String),
    /// The configured server at this position.
    Server(usize),
    Session(SessionId),
    /// The saved recordings that were left out for lack of room.
    OlderRecordings,
}

/// One line of the list.
pub(super) struct HomeRow {
    /// `None` for headings and notes, which cannot be picked.
    pub(super) target: Option<RowTarget>,
    name: String,
    name_role: StyleRole,
    /// The client of a recording, or the host that a server is configured in.
    client: String,
    pub(super) age: Option<RowAge>,
    status: String,
    status_role: StyleRole,
    /// Shown below the list while the row is selected.
    pub(super) detail: String,
}

/// How long ago a recording or a launch started.
#[derive(Clone)]
pub(super) struct RowAge {
    started: SystemTime,
    text: String,
}

impl RowAge {
    fn of(started: SystemTime) -> Self {
        Self {
            started,
            text: text::ago_of(started),
        }
    }

    /// Whether so much time has passed that the text would now be different.
    pub(super) fn is_outdated(&self) -> bool {
        text::ago_of(self.started) != self.text
    }
}

impl HomeRow {
    /// A row that has only a name, and cannot be picked.
    fn note(role: StyleRole, text: impl Into<String>) -> Self {
        Self {
            target: None,
            name: text.into(),
            name_role: role,
            client: String::new(),
            age: None,
            status: String::new(),
            status_role: StyleRole::Text,
            detail: String::new(),
        }
    }

    fn blank() -> Self {
        Self::note(StyleRole::Text, "")
    }

    fn heading(title: &str, count: usize) -> Self {
        match count {
            0 => Self::note(StyleRole::Accent, title),
            _ => Self::note(StyleRole::Accent, format!("{title} ({count})")),
        }
    }

    fn of_session(label: &SessionLabel) -> Self {
        Self {
            target: Some(RowTarget::Session(label.id)),
            status: label.state.to_owned(),
            status_role: label.role,
            ..Self::note(StyleRole::Strong, &label.name)
        }
    }

    fn of_recording(entry: &RecordingEntry) -> Self {
        let named = if entry.counterpart.is_some() {
            Self::note(StyleRole::Dim, PROBE_NAME)
        } else if entry.is_live {
            Self::note(StyleRole::Strong, &entry.title)
        } else {
            Self::note(StyleRole::Text, &entry.title)
        };
        let (kind, status) = entry.status();
        let status_role = match kind {
            StatusKind::Problem => StyleRole::Warning,
            StatusKind::Pending => StyleRole::Pending,
            StatusKind::Idle => StyleRole::Ok,
            StatusKind::Ended => StyleRole::Dim,
        };
        Self {
            target: Some(RowTarget::Recording(entry.path.clone())),
            client: entry.clients(),
            age: Some(RowAge::of(entry.started)),
            status,
            status_role,
            detail: entry.path.display().to_string(),
            ..named
        }
    }

    fn of_launch(launch: &LaunchEntry) -> Self {
        let role = if launch.is_live {
            StyleRole::Strong
        } else {
            StyleRole::Text
        };
        Self {
            target: Some(RowTarget::Launch(launch.id.clone())),
            client: text::count(launch.server_count, "server"),
            age: Some(RowAge::of(launch.started)),
            status: launch.sentence.clone(),
            status_role: if launch.has_fault {
                StyleRole::Warning
            } else {
                StyleRole::Dim
            },
            detail: launch.sentence.clone(),
            ..Self::note(role, &launch.host)
        }
    }

    /// The row of a launch, and below it those of the recordings that were made for it.
    fn of_launch_and_recordings(launch: &LaunchEntry, recordings: &[&RecordingEntry]) -> Vec<Self> {
        let mut rows = vec![Self::of_launch(launch)];
        for (position, entry) in recordings.iter().enumerate() {
            let branch = if position + 1 == recordings.len() {
                '└'
            } else {
                '├'
            };
            let mut row = Self::of_recording(entry);
            let suffix = if entry.counterpart.is_some() {
                " (probe)"
            } else {
                ""
            };
            row.name = format!("{branch} {}{suffix}", entry.title);
            rows.push(row);
        }
        rows
    }

    /// Whether the row stands for one recording, and that is not a probe.
    fn is_session(&self) -> bool {
        matches!(self.target, Some(RowTarget::Recording(_))) && self.name != PROBE_NAME
    }

    fn of_server(position: usize, server: &ConfiguredServer) -> Self {
        let mut row = Self {
            target: Some(RowTarget::Server(position)),
            client: server.host_name().to_owned(),
            ..Self::note(StyleRole::Text, &server.name)
        };
        match server.summary() {
            Ok(summary) => {
                let state = if server.is_disabled {
                    "disabled: "
                } else if server.has_lost_its_proxy() {
                    "! wrap it again: "
                } else if server.is_wrapped {
                    "wrapped: "
                } else {
                    ""
                };
                row.status = format!("{state}{summary}");
                row.status_role = StyleRole::Dim;
                row.detail = format!("{}: {summary}", server.place());
            }
            Err(error) => {
                // The error starts with its place in the file, which only the detail shows.
                let cause = error.split_once(": ").map_or(&*error, |(_, cause)| cause);
                row.status = format!("! {cause}");
                row.status_role = StyleRole::Warning;
                row.detail = error;
            }
        }
        row
    }

    /// `query` must be in lower case.
    fn matches(&self, query: &str) -> bool {
        let text = format!(
            "{} {} {} {}",
            self.name, self.client, self.status, self.detail
        );
        text::has_all_words(&text.to_lowercase(), query)
    }

    pub(super) fn to_line(
        &self,
        is_selected: bool,
        columns: &HomeColumns,
        theme: &Theme,
    ) -> Line<'static> {
        if self.target.is_none() {
            return theme
                .span(self.name_role, format!(" {}", text::escape(&self.name)))
                .into();
        }
        let cell =
            |role, text: &str, width| theme.span(role, fit(&text::escape(text), width) + "  ");
        let mut line =
            Line::from(theme.span(StyleRole::Accent, if is_selected { " ▶ " } else { "   " }));
        line.push_span(cell(self.name_role, &self.name, columns.name));
        line.push_span(cell(StyleRole::Dim, &self.client, columns.client));
        if let Some(age) = &self.age {
            line.push_span(cell(StyleRole::Dim, &age.text, columns.age));
        }
        line.push_span(theme.span(self.status_role, text::escape(&self.status)));
        line
    }
}

/// The widths of the columns before the status.
pub(super) struct HomeColumns {
    name: usize,
    client: usize,
    age: usize,
}

impl HomeColumns {
    pub(super) fn fit(rows: &[HomeRow], width: usize) -> Self {
        let widest = |cell: fn(&HomeRow) -> &str| {
            let pickable = rows.iter().filter(|row| row.target.is_some());
            pickable.map(|row| cell(row).width()).max().unwrap_or(0)
        };
        Self {
            name: widest(|row| &row.name).min(width / 4),
            client: widest(|row| &row.client).min(width / 4),
            age: widest(|row| row.age.as_ref().map_or("", |age| &age.text)).min(width / 5),
        }
    }
}

/// Everything that decides which rows the list has.
pub(super) struct HomeContent<'a> {
    pub(super) open_sessions: &'a [SessionLabel],
    /// `None` until the first scan.
    pub(super) scan: Option<&'a Scan>,
    pub(super) servers: &'a [ConfiguredServer],
    /// What is wrong with the files that configure servers.
    pub(super) config_problems: &'a [String],
    pub(super) query: &'a str,
    /// The height that the list should fit. `None` once the user has asked for older recordings.
    pub(super) height: Option<usize>,
}

impl HomeContent<'_> {
    pub(super) fn rows(&self) -> Vec<HomeRow> {
        let open = self.matching(self.open_sessions.iter().map(HomeRow::of_session));
        let live = self.matching(self.recording_rows(true).into_iter());
        let mut saved = self.matching(self.recording_rows(false).into_iter());
        let servers = self.servers.iter().enumerate();
        let servers =
            self.matching(servers.map(|(position, server)| HomeRow::of_server(position, server)));

        // There can be very many recordings, and they must not push the servers off the screen.
        let saved_count = saved.len();
        let is_launch = |row: &&HomeRow| matches!(row.target, Some(RowTarget::Launch(_)));
        let recording_count = saved_count - saved.iter().filter(is_launch).count();
        if let Some(height) = self.height
            && self.query.is_empty()
            && !servers.is_empty()
        {
            let open_height = if open.is_empty() { 0 } else { open.len() + 2 };
            // Three headings, two blank lines and the row for the older recordings make 6.
            let other_height =
                open_height + live.len().max(1) + servers.len() + self.config_problems.len() + 6;
            let room = height.saturating_sub(other_height).max(MIN_SAVED_ROWS);
            if saved_count > room {
                saved.truncate(room);
                saved.push(HomeRow {
                    target: Some(RowTarget::OlderRecordings),
                    ..HomeRow::note(StyleRole::Dim, format!("{} older…", saved_count - room))
                });
            }
        }

        let mut rows = Vec::new();
        if !open.is_empty() {
            rows.push(HomeRow::heading("Open here", open.len()));
            rows.extend(open);
            rows.push(HomeRow::blank());
        }
        rows.push(HomeRow::heading(
            "Live",
            live.iter().filter(|row| row.is_session()).count(),
        ));
        rows.extend(self.or_note(
            live,
            "None. One shows here as soon as a host starts a wrapped server.",
        ));
        rows.push(HomeRow::blank());
        rows.push(HomeRow::heading("Recordings", recording_count));
        rows.extend(self.or_note(saved, "None yet. Every session is recorded."));
        rows.push(HomeRow::blank());
        rows.push(HomeRow::heading("Servers", servers.len()));
        rows.extend(self.or_note(
            servers,
            "None found. Add one to config.toml; `mcptick config` says where that is.",
        ));
        for problem in self.config_problems {
            rows.push(HomeRow::note(StyleRole::Warning, format!("  ! {problem}")));
        }
        if self.scan.is_some_and(|scan| scan.recordings.is_empty()) {
            rows.push(HomeRow::blank());
            rows.push(HomeRow::note(StyleRole::Accent, "First steps"));
            for (command, purpose) in FIRST_STEPS {
                rows.push(HomeRow::note(
                    StyleRole::Text,
                    format!("  {command:<28}{purpose}"),
                ));
            }
        }
        rows
    }

    /// The live or the saved launches and recordings, newest first.
    fn recording_rows(&self, is_live: bool) -> Vec<HomeRow> {
        let Some(scan) = self.scan else {
            return Vec::new();
        };
        let mut rows = Vec::new();
        for group in scan.groups(is_live) {
            if let Some(launch) = group.launch {
                rows.extend(HomeRow::of_launch_and_recordings(launch, &group.recordings));
            } else if !(is_live && self.is_written_here(group.recordings[0])) {
                rows.extend(group.recordings.into_iter().map(HomeRow::of_recording));
            }
        }
        rows
    }

    /// Those of `rows` that match the query.
    fn matching(&self, rows: impl Iterator<Item = HomeRow>) -> Vec<HomeRow> {
        let query = self.query.to_lowercase();
        rows.filter(|row| query.is_empty() || row.matches(&query))
            .collect()
    }

    /// Whether the client of an open session writes this recording. That session has a row already.
    fn is_written_here(&self, entry: &RecordingEntry) -> bool {
        let mut written = self
            .open_sessions
            .iter()
            .filter_map(|label| label.writes.as_ref());
        written.any(|path| {
            entry
                .path
                .canonicalize()
                .is_ok_and(|canonical| canonical == *path)
        })
    }

    /// The rows of a section or, if there are none, a note that says why.
    fn or_note(&self, rows: Vec<HomeRow>, note: &str) -> Vec<HomeRow> {
        if !rows.is_empty() {
            return rows;
        }
        let note = if self.query.is_empty() {
            note
        } else {
            "No match."
        };
        vec![HomeRow::note(StyleRole::Dim, format!("  {note}"))]
    }
}
