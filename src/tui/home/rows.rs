//! The texts of one row of the home screen: a session, a launch, a recording or a server.

use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use ratatui::text::Line;
use unicode_width::UnicodeWidthStr;

use crate::analysis::inventory::{LaunchEntry, RecordingEntry, StatusKind};
use crate::config::ConfiguredServer;
use crate::text;
use crate::tui::input::SessionId;
use crate::tui::panes::session_bar::SessionLabel;
use crate::tui::theme::{StyleRole, Theme};
use crate::tui::widgets::fit;

/// The name of a probe's row, which follows the row of its counterpart.
const PROBE_NAME: &str = "└ its probe";

/// What picking a row opens. It identifies the row while other rows come and go.
#[derive(Clone, PartialEq)]
pub(super) enum RowTarget {
    Recording(Arc<Path>),
    /// The launch with this id.
    Launch(String),
    /// The configured server at this position.
    Server(usize),
    Session(SessionId),
    /// The saved recordings that were left out for lack of room.
    OlderRecordings,
}

/// One line of the list.
#[derive(Clone)]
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
    pub(super) fn note(role: StyleRole, text: impl Into<String>) -> Self {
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

    pub(super) fn blank() -> Self {
        Self::note(StyleRole::Text, "")
    }

    pub(super) fn heading(title: &str, count: usize) -> Self {
        match count {
            0 => Self::note(StyleRole::Accent, title),
            _ => Self::note(StyleRole::Accent, format!("{title} ({count})")),
        }
    }

    pub(super) fn of_session(label: &SessionLabel) -> Self {
        Self {
            target: Some(RowTarget::Session(label.id)),
            status: label.state.to_owned(),
            status_role: label.role,
            ..Self::note(StyleRole::Strong, &label.name)
        }
    }

    pub(super) fn of_recording(entry: &RecordingEntry) -> Self {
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

    pub(super) fn of_launch(launch: &LaunchEntry) -> Self {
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
            status_role: if launch.has_problem {
                StyleRole::Warning
            } else {
                StyleRole::Dim
            },
            detail: launch.sentence.clone(),
            ..Self::note(role, &launch.host)
        }
    }

    /// The row of a recording below the row of its launch.
    pub(super) fn of_launch_member(entry: &RecordingEntry, is_last: bool) -> Self {
        let branch = if is_last { '└' } else { '├' };
        let suffix = if entry.counterpart.is_some() {
            " (probe)"
        } else {
            ""
        };
        Self {
            name: format!("{branch} {}{suffix}", entry.title),
            ..Self::of_recording(entry)
        }
    }

    /// The row that stands for the `count` saved rows that have no room.
    pub(super) fn of_older(count: usize) -> Self {
        Self {
            target: Some(RowTarget::OlderRecordings),
            ..Self::note(StyleRole::Dim, format!("{count} older…"))
        }
    }

    pub(super) fn of_server(position: usize, server: &ConfiguredServer) -> Self {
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
    pub(super) fn matches(&self, query: &str) -> bool {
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
#[derive(Clone, Copy, Default)]
pub(super) struct HomeColumns {
    name: usize,
    client: usize,
    age: usize,
}

impl HomeColumns {
    /// Makes room for the texts of `row`.
    pub(super) fn widen_for(&mut self, row: &HomeRow) {
        if row.target.is_none() {
            return;
        }
        self.name = self.name.max(row.name.width());
        self.client = self.client.max(row.client.width());
        if let Some(age) = &row.age {
            self.age = self.age.max(age.text.width());
        }
    }

    /// Narrows the columns, so that a line of this width has room for the status.
    pub(super) fn within(self, width: usize) -> Self {
        Self {
            name: self.name.min(width / 4),
            client: self.client.min(width / 4),
            age: self.age.min(width / 5),
        }
    }
}
