//! Decides which rows the home screen has, and in which order.

use std::sync::Arc;

use super::rows::{HomeColumns, HomeRow, RowTarget};
use crate::analysis::inventory::{LaunchEntry, RecordingEntry, Scan};
use crate::config::ConfiguredServer;
use crate::tui::panes::session_bar::SessionLabel;
use crate::tui::theme::StyleRole;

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

/// This many saved recordings are listed even on a small screen.
const MIN_SAVED_ROWS: usize = 5;

/// The rows of the home screen. The list is kept between frames, so that a frame in which only an
/// age has changed costs the same with any number of recordings.
#[derive(Default)]
pub(super) struct HomeList {
    pub(super) items: Vec<HomeItem>,
    /// Wide enough for all rows, so that the columns stay in place while the list scrolls.
    pub(super) columns: HomeColumns,
    /// The position of the picked row, or else of the first row that can be picked.
    pub(super) selected: Option<usize>,
}

impl HomeList {
    pub(super) fn new(content: &HomeContent, picked: Option<&RowTarget>) -> Self {
        let items = content.items();
        let mut columns = HomeColumns::default();
        let mut selected = None;
        for (position, item) in items.iter().enumerate() {
            let row = item.row();
            columns.widen_for(&row);
            if row.target.is_some() && (selected.is_none() || row.target.as_ref() == picked) {
                selected = Some(position);
            }
        }
        Self {
            items,
            columns,
            selected,
        }
    }

    /// What the row at `position` opens. `None` for a heading or a note.
    pub(super) fn target(&self, position: usize) -> Option<RowTarget> {
        self.items.get(position)?.row().target
    }

    /// The positions of the rows that can be picked.
    pub(super) fn pickable(&self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.items.len()).filter(|position| match &self.items[*position] {
            HomeItem::Other(row) => row.target.is_some(),
            _ => true,
        })
    }
}

/// What one row shows. There may be thousands of recordings, so their texts are not stored.
pub(super) enum HomeItem {
    Recording(Arc<RecordingEntry>),
    Launch(Arc<LaunchEntry>),
    /// A recording below the row of its launch.
    LaunchMember {
        entry: Arc<RecordingEntry>,
        is_last: bool,
    },
    /// A heading, a note, an open session or a server.
    Other(Box<HomeRow>),
}

impl HomeItem {
    fn of(row: HomeRow) -> Self {
        Self::Other(Box::new(row))
    }

    fn note(role: StyleRole, text: impl Into<String>) -> Self {
        Self::of(HomeRow::note(role, text))
    }

    pub(super) fn row(&self) -> HomeRow {
        match self {
            Self::Recording(entry) => HomeRow::of_recording(entry),
            Self::Launch(launch) => HomeRow::of_launch(launch),
            Self::LaunchMember { entry, is_last } => HomeRow::of_launch_member(entry, *is_last),
            Self::Other(row) => HomeRow::clone(row),
        }
    }

    fn recording(&self) -> Option<&RecordingEntry> {
        match self {
            Self::Recording(entry) | Self::LaunchMember { entry, .. } => Some(entry),
            Self::Launch(_) | Self::Other(_) => None,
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
    fn items(&self) -> Vec<HomeItem> {
        let open = self.open_sessions.iter().map(HomeRow::of_session);
        let open = self.matching(open.map(HomeItem::of).collect());
        let live = self.matching(self.recording_items(true));
        let mut saved = self.matching(self.recording_items(false));
        let servers = self.servers.iter().enumerate();
        let servers = servers.map(|(position, server)| HomeRow::of_server(position, server));
        let servers = self.matching(servers.map(HomeItem::of).collect());

        let live_recordings = live.iter().filter_map(HomeItem::recording);
        let live_count = live_recordings
            .filter(|entry| entry.counterpart.is_none())
            .count();
        let saved_count = saved.iter().filter_map(HomeItem::recording).count();

        // There can be very many recordings, and they must not push the servers off the screen.
        if let Some(height) = self.height
            && self.query.is_empty()
            && !servers.is_empty()
        {
            let open_height = if open.is_empty() { 0 } else { open.len() + 2 };
            // Three headings, two blank lines and the row for the older recordings make 6.
            let other_height =
                open_height + live.len().max(1) + servers.len() + self.config_problems.len() + 6;
            let room = height.saturating_sub(other_height).max(MIN_SAVED_ROWS);
            if saved.len() > room {
                let older = HomeRow::of_older(saved.len() - room);
                saved.truncate(room);
                saved.push(HomeItem::of(older));
            }
        }

        let heading = |title, count| HomeItem::of(HomeRow::heading(title, count));
        let blank = || HomeItem::of(HomeRow::blank());
        let mut items = Vec::new();
        if !open.is_empty() {
            items.push(heading("Open here", open.len()));
            items.extend(open);
            items.push(blank());
        }
        items.push(heading("Live", live_count));
        items.extend(self.or_note(
            live,
            "None. One shows here as soon as a host starts a wrapped server.",
        ));
        items.push(blank());
        items.push(heading("Recordings", saved_count));
        items.extend(self.or_note(saved, "None yet. Every session is recorded."));
        items.push(blank());
        items.push(heading("Servers", servers.len()));
        items.extend(self.or_note(
            servers,
            "None found. Add one to config.toml; `mcptick config` says where that is.",
        ));
        for problem in self.config_problems {
            items.push(HomeItem::note(StyleRole::Warning, format!("  ! {problem}")));
        }
        if self.scan.is_some_and(|scan| scan.recordings.is_empty()) {
            items.push(blank());
            items.push(HomeItem::note(StyleRole::Accent, "First steps"));
            for (command, purpose) in FIRST_STEPS {
                let text = format!("  {command:<28}{purpose}");
                items.push(HomeItem::note(StyleRole::Text, text));
            }
        }
        items
    }

    /// The live or the saved launches and recordings, newest first.
    fn recording_items(&self, is_live: bool) -> Vec<HomeItem> {
        let Some(scan) = self.scan else {
            return Vec::new();
        };
        let mut items = Vec::new();
        for group in scan.groups(is_live) {
            let entries = group.recordings.iter().copied().cloned();
            if let Some(launch) = group.launch {
                items.push(HomeItem::Launch(launch.clone()));
                for (position, entry) in entries.enumerate() {
                    let is_last = position + 1 == group.recordings.len();
                    items.push(HomeItem::LaunchMember { entry, is_last });
                }
            } else if !(is_live && self.is_written_here(group.recordings[0])) {
                items.extend(entries.map(HomeItem::Recording));
            }
        }
        items
    }

    /// The items that match the query.
    fn matching(&self, mut items: Vec<HomeItem>) -> Vec<HomeItem> {
        let query = self.query.to_lowercase();
        items.retain(|item| query.is_empty() || item.row().matches(&query));
        items
    }

    /// Whether the client of an open session writes this recording. That session has a row already.
    fn is_written_here(&self, entry: &RecordingEntry) -> bool {
        let mut written = self
            .open_sessions
            .iter()
            .filter_map(|label| label.own_recording.as_ref());
        written.any(|path| {
            entry
                .path
                .canonicalize()
                .is_ok_and(|canonical| canonical == *path)
        })
    }

    /// The items of a section or, if there are none, a note that says why.
    fn or_note(&self, items: Vec<HomeItem>, note: &str) -> Vec<HomeItem> {
        if !items.is_empty() {
            return items;
        }
        let note = if self.query.is_empty() {
            note
        } else {
            "No match."
        };
        vec![HomeItem::note(StyleRole::Dim, format!("  {note}"))]
    }
}
