//! Draws the visible rows of the timeline: calls, single events and silences.

use std::time::Duration;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::marks;
use super::waterfall::{WaterfallAxis, WaterfallZoom};
use crate::analysis::diagnosis::Severity;
use crate::analysis::model::{
    CallId, CallRecord, CallStatus, EventId, EventKind, IndexedEvent, RowKind, SessionView,
    TimelineRow, WaitingOn,
};
use crate::analysis::timeline;
use crate::recording::EventSource;
use crate::text;
use crate::tui::scene::Scene;
use crate::tui::theme::StyleRole;
use crate::tui::widgets::{self, draw_line, draw_split, fit};

/// The width of the column that says how long a call took.
const TOOK_WIDTH: usize = 6;
/// How many request ids the row of a silence names.
const MAX_NAMED_IDS: usize = 3;

/// A call in one of the visible rows.
type VisibleCall<'a> = (&'a CallRecord, CallStatus<'a>);

/// The widths of the columns left of the waterfall, fitted to the visible rows.
struct TimelineColumns {
    time: usize,
    id: usize,
    request: usize,
    outcome: usize,
    /// Whether each line of stderr is a row, and not each block.
    is_raw: bool,
}

impl TimelineColumns {
    /// `latest` is the largest time in the time column.
    fn fit(calls: &[VisibleCall], latest: Duration, width: usize, is_raw: bool) -> Self {
        let mut widest_id = 0;
        let mut widest_request = 0;
        let mut widest_outcome = 0;
        for (record, status) in calls {
            widest_id = widest_id.max(timeline::id_label(record).width());
            widest_request = widest_request.max(timeline::request_label(record).width());
            widest_outcome = widest_outcome.max(widgets::outcome_label(status, latest).width());
        }
        let mut columns = Self {
            time: (text::seconds(latest).len() + 1).max(7),
            id: widest_id.clamp(2, (width / 9).max(2)),
            request: 0,
            outcome: widest_outcome.max(12),
            is_raw,
        };
        // The waterfall gets at least two fifths of what is left.
        let room = width.saturating_sub(columns.width()) * 3 / 5;
        columns.request = widest_request.max(24).min(room).max(8);
        columns
    }

    /// The width of all columns, with the selection marker, the arrow and the spaces between them.
    fn width(&self) -> usize {
        self.time + 4 + self.id + 1 + self.request + 1 + self.outcome + TOOK_WIDTH + 2
    }

    /// The names of the columns. `axis_labels` is `None` if no call is visible.
    fn heading(&self, axis_labels: Option<String>) -> String {
        let Self {
            time,
            id,
            request,
            outcome,
            ..
        } = *self;
        match axis_labels {
            None => format!(" {:>time$}   event", "time"),
            Some(labels) => format!(
                " {:>time$}   {:id$} {:request$} {:outcome$}{:>TOOK_WIDTH$}  {labels}",
                "time", "id", "request", "outcome", "took",
            ),
        }
    }
}

/// Draws a heading and then `rows`. `selected` is a position in `rows`.
pub(super) fn draw(
    rows: &[TimelineRow],
    selected: Option<usize>,
    is_raw: bool,
    zoom: &mut WaterfallZoom,
    area: Rect,
    buffer: &mut Buffer,
    scene: &Scene,
) {
    let session = scene.view.session();
    let time_of = |row: &TimelineRow| session.event(row.event).time();
    let mut calls = Vec::new();
    for row in rows {
        if let RowKind::Call(call) = row.kind {
            calls.push((session.call(call), scene.view.status(call)));
        }
    }
    let width = usize::from(area.width);
    let latest = rows.iter().map(time_of).max().unwrap_or_default();
    let columns = TimelineColumns::fit(&calls, latest, width, is_raw);

    let (start, end) = period_of(&calls);
    let fitted = WaterfallAxis::covering(start, end, width.saturating_sub(columns.width() + 1));
    let selected_row = selected.and_then(|position| rows.get(position));
    let axis = zoom.axis(fitted, selected_row.map_or(start, time_of));

    let axis_labels = if calls.is_empty() {
        None
    } else if session.is_timed() {
        Some(axis.labels())
    } else {
        Some("times unknown".to_owned())
    };
    let heading = scene
        .theme
        .span(StyleRole::Dim, columns.heading(axis_labels));
    draw_line(&heading.into(), area, buffer);
    for (position, (row, row_area)) in rows.iter().zip(area.rows().skip(1)).enumerate() {
        let is_selected = Some(position) == selected;
        draw_row(*row, is_selected, &columns, &axis, row_area, buffer, scene);
    }
}

/// The start and the end of the period that the waterfall should cover.
fn period_of(calls: &[VisibleCall]) -> (Duration, Duration) {
    let start = calls
        .iter()
        .map(|(_, status)| status.start)
        .min()
        .unwrap_or_default();
    let mut end = Duration::ZERO;
    for (position, (record, status)) in calls.iter().enumerate() {
        // A listen that is still open would make the axis so long that the later calls get no room.
        let is_last = position + 1 == calls.len();
        if is_last || !(record.is_listen() && status.in_flight) {
            end = end.max(status.end);
        }
    }
    (start, end)
}

fn draw_row(
    row: TimelineRow,
    is_selected: bool,
    columns: &TimelineColumns,
    axis: &WaterfallAxis,
    area: Rect,
    buffer: &mut Buffer,
    scene: &Scene,
) {
    let Scene { view, theme, .. } = scene;
    let session = view.session();
    let rules = scene.findings.marks(row);
    let severity = rules.first().map(|(_, severity)| *severity);
    let mut finding = marks::label(&rules, theme);

    let mut line = Line::from(theme.span(StyleRole::Accent, if is_selected { "▶" } else { " " }));
    // The finding's sign takes the first column of the time, which is always blank.
    line.push_span(match severity {
        Some(severity) => marks::span(severity, "", theme),
        None => Span::raw(" "),
    });
    let time_width = columns.time - 1;
    let time_and_arrow = || {
        let time = time_of_event(view, row.event);
        let arrow = arrow(session.event(row.event));
        theme.span(StyleRole::Dim, format!("{time:>time_width$} {arrow} "))
    };
    match row.kind {
        RowKind::Gap => {
            let silence = describe_gap(&view.before(row.event));
            let role = if finding.is_some() {
                StyleRole::Text
            } else {
                StyleRole::Dim
            };
            line.push_span(theme.span(role, format!("{:time_width$}   ── {silence} ──", "")));
        }
        RowKind::Event => {
            line.push_span(time_and_arrow());
            line.extend(event_spans(row.event, columns, scene));
        }
        RowKind::Call(call) => {
            let record = session.call(call);
            let status = view.status(call);
            line.push_span(time_and_arrow());
            line.extend(call_spans(record, &status, columns, scene));
            if session.is_timed() && status.is_measured {
                // The label of a finding with the severity `info` must not hide a call's bar, which
                // may matter more.
                if severity == Some(Severity::Info) && !record.is_listen() {
                    finding = None;
                }
                line.extend(axis.bar(&status, record.is_listen(), finding.take(), theme));
            }
        }
    }

    if is_selected {
        buffer.set_style(area, theme[StyleRole::Selection]);
    }
    // A label that did not go into the waterfall follows the line, and cuts it if room is short.
    let label = match finding {
        Some(finding) => Line::from(vec![Span::raw(" "), finding]),
        None => Line::default(),
    };
    let wanted_width = u16::try_from(line.width() + label.width()).unwrap_or(u16::MAX);
    let area = Rect {
        width: wanted_width.min(area.width),
        ..area
    };
    draw_split(&line, &label, area, buffer);
}

/// The sign for who sent an event.
fn arrow(event: &IndexedEvent) -> char {
    match (event.kind, event.from) {
        (EventKind::Lifecycle | EventKind::Bookkeeping, _) => '·',
        (EventKind::Damaged, _) => '!',
        (_, EventSource::Client) => '→',
        (_, EventSource::Server) => '←',
        _ => '┊',
    }
}

fn call_spans(
    record: &CallRecord,
    status: &CallStatus,
    columns: &TimelineColumns,
    scene: &Scene,
) -> Vec<Span<'static>> {
    let theme = scene.theme;
    let id = fit(&timeline::id_label(record), columns.id);
    let outcome = widgets::outcome_label(status, scene.view.cursor().now);
    let outcome = fit(&outcome, columns.outcome);
    let took = widgets::took(status);
    let mut spans = vec![theme.span(StyleRole::Text, id + " ")];
    spans.extend(widgets::request_spans(record, columns.request, theme));
    spans.push(theme.span(
        StyleRole::of_outcome(status.client_outcome()),
        format!(" {outcome}"),
    ));
    spans.push(theme.span(StyleRole::Text, format!("{took:>TOOK_WIDTH$}  ")));
    spans
}

fn event_spans(event: EventId, columns: &TimelineColumns, scene: &Scene) -> [Span<'static>; 3] {
    let id_width = columns.id;
    let theme = scene.theme;
    let session = scene.view.session();
    let indexed = session.event(event);
    let id = match indexed.call {
        Some(request) => text::clip(&timeline::id_label(session.call(request)), 12),
        None => String::new(),
    };
    let summary = if columns.is_raw {
        scene.summary(event)
    } else {
        scene.summaries.of_row(&scene.view, scene.payloads(), event)
    };
    let excerpt_role = match indexed.kind {
        EventKind::Stderr => summary.tone.into(),
        _ => StyleRole::Dim,
    };
    let excerpt = match indexed.kind {
        // A notification's title already includes its important params.
        EventKind::Notification => String::new(),
        _ => format!(" {}", summary.excerpt),
    };
    [
        theme.span(StyleRole::Text, format!("{id:id_width$} ")),
        theme.span(summary.tone.into(), summary.title + " "),
        theme.span(excerpt_role, excerpt),
    ]
}

/// How long a silence lasted, and who was being waited for. `view` is at the end of the silence.
pub(super) fn describe_gap(view: &SessionView) -> String {
    let has_exited = view.process().is_some_and(|process| process.exit.is_some());
    let is_stopping = view
        .process()
        .is_some_and(|process| process.was_told_to_stop);
    let cause = match view.waiting_on() {
        WaitingOn::Server(calls) => format!("waiting on the server for {}", list_ids(&calls, view)),
        WaitingOn::User(calls) => format!("waiting on the user for {}", list_ids(&calls, view)),
        WaitingOn::Client(calls) => format!("waiting on the client for {}", list_ids(&calls, view)),
        _ if has_exited => "no server running".to_owned(),
        _ if is_stopping => "waiting for the server to exit".to_owned(),
        _ if view
            .session()
            .may_lack_messages(view.cursor().next_event.next()) =>
        {
            "nothing recorded".to_owned()
        }
        WaitingOn::Nobody { .. } => "client silent, server owed nothing".to_owned(),
    };
    format!("{}: {cause}", text::duration(view.silence()))
}

/// The first ids of `calls`, as in `id 1, 2, 3 and 4 more`.
fn list_ids(calls: &[CallId], view: &SessionView) -> String {
    let ids: Vec<_> = calls
        .iter()
        .take(MAX_NAMED_IDS)
        .map(|call| timeline::id_label(view.session().call(*call)))
        .collect();
    let mut list = format!("id {}", ids.join(", "));
    if calls.len() > MAX_NAMED_IDS {
        list += &format!(" and {} more", calls.len() - MAX_NAMED_IDS);
    }
    list
}

/// An event's time in seconds, or a dash if the recording has no times.
pub(super) fn time_of_event(view: &SessionView, event: EventId) -> String {
    let session = view.session();
    if session.is_timed() {
        text::seconds(session.event(event).time())
    } else {
        "–".to_owned()
    }
}
