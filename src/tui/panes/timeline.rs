//! The timeline's list: which rows it has, which is selected, and which are in view.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::timeline_rows;
use super::waterfall::WaterfallZoom;
use crate::analysis::diagnosis::Finding;
use crate::analysis::model::{CallId, EventId, RowKind, SessionView, TimelineRow};
use crate::analysis::timeline::filter::RowFilter;
use crate::analysis::timeline::{FilteredRows, RowList, RowScope, duration_of};
use crate::protocol::JsonRpcId;
use crate::recording::EventSource;
use crate::text;
use crate::tui::keys::{self, Action, KeyContext, Motion};
use crate::tui::scene::Scene;
use crate::tui::theme::StyleRole;
use crate::tui::widgets::{draw_line, scroll_to};

/// How many of the newest requests are searched for one that the user has just sent.
const SENT_SEARCH_LIMIT: usize = 10_000;

/// The rows of a session, with the user's selection, filter and order.
#[derive(Default)]
pub(in crate::tui) struct TimelineList {
    /// The row that the user picked. Without one, the newest call is selected.
    picked: Option<TimelineRow>,
    /// Whether the view stays with the selection. Otherwise it follows the newest rows.
    is_pinned: bool,
    /// The id of a request that the user has sent, and that is not in the model yet.
    sent_id: Option<JsonRpcId>,
    /// Whether every event has a row of its own.
    pub(in crate::tui) is_raw: bool,
    /// The user has cleared the rows of the events before this one.
    first_event: EventId,
    /// Whether only calls are listed, the slowest first.
    is_sorted: bool,
    pub(in crate::tui) waterfall: WaterfallZoom,
    query: String,
    /// The filter of the last query that was valid.
    filter: RowFilter,
    query_error: Option<String>,
    /// The rows while they are filtered or sorted. Setting this to `None` makes [`Self::refresh`]
    /// compute the rows again.
    filtered_rows: Option<FilteredRows>,
    top: usize,
    height: usize,
}

impl TimelineList {
    pub(in crate::tui) fn query(&self) -> &str {
        &self.query
    }

    /// If the query is not a valid filter, the last valid one stays in force.
    pub(in crate::tui) fn set_query(&mut self, query: &str) {
        query.clone_into(&mut self.query);
        match RowFilter::parse(query) {
            Ok(filter) => {
                self.filter = filter;
                self.filtered_rows = None;
                self.query_error = None;
            }
            Err(error) => self.query_error = Some(error),
        }
    }

    /// Why the query is not a valid filter.
    pub(in crate::tui) fn query_error(&self) -> Option<&str> {
        self.query_error.as_deref()
    }

    /// The filter and the modes that are switched on, in a few words.
    pub(in crate::tui) fn modes(&mut self, scene: &Scene) -> String {
        self.refresh(scene);
        let query = &self.query;
        let mut modes = Vec::new();
        if self.query_error.is_some() {
            modes.push(format!("/{query} is not a valid filter"));
        } else if !query.is_empty() {
            let row_count = self.rows(&scene.view).len();
            modes.push(format!("/{query}: {}", text::count(row_count, "row")));
        }
        let can_grow = !scene.view.cursor().is_final;
        for (is_on, mode) in [
            (self.is_cleared(), "cleared"),
            (self.is_raw, "raw"),
            (self.is_sorted, "slowest first"),
            (self.waterfall.is_chosen(), "zoomed"),
            (can_grow && !self.is_pinned && !self.is_sorted, "following"),
        ] {
            if is_on {
                modes.push(mode.to_owned());
            }
        }
        modes.join(" · ")
    }

    /// The name of the background work on the rows, and the fraction of it that is done.
    pub(in crate::tui) fn progress(&mut self, scene: &Scene) -> Option<(&'static str, f64)> {
        self.refresh(scene);
        let fraction = self.filtered_rows.as_ref()?.progress(&scene.view)?;
        let name = if self.filter.is_empty() {
            "sorting"
        } else {
            "searching"
        };
        Some((name, fraction))
    }

    /// Filters or sorts some more rows. Returns false if there was nothing to do.
    pub(in crate::tui) fn work(&mut self, scene: &Scene) -> bool {
        match &mut self.filtered_rows {
            Some(rows) => rows.step(&self.filter, &scene.view, scene.payloads()),
            None => false,
        }
    }

    pub(in crate::tui) fn toggle_raw(&mut self) {
        self.is_raw = !self.is_raw;
        self.is_sorted = false;
        self.filtered_rows = None;
    }

    /// Switching the sort on selects the slowest call. Switching it off keeps the selection.
    pub(in crate::tui) fn toggle_sort(&mut self) {
        self.is_sorted = !self.is_sorted;
        self.is_raw = false;
        self.filtered_rows = None;
        if self.is_sorted {
            self.unpick();
        }
    }

    /// Hides the rows so far. The session keeps them.
    pub(in crate::tui) fn clear(&mut self, scene: &Scene) {
        self.first_event = scene.view.cursor().next_event;
        self.filtered_rows = None;
        self.unpick();
    }

    pub(in crate::tui) fn is_cleared(&self) -> bool {
        self.first_event > EventId::FIRST
    }

    pub(in crate::tui) fn show_cleared_rows(&mut self) {
        self.first_event = EventId::FIRST;
        self.filtered_rows = None;
    }

    pub(in crate::tui) fn toggle_follow(&mut self, scene: &Scene) {
        let is_following = !self.is_pinned && self.picked.is_none();
        let selected = self.selected(scene);
        if is_following {
            self.picked = selected;
            self.is_pinned = true;
        } else {
            self.unpick();
        }
    }

    pub(in crate::tui) fn move_selection(&mut self, motion: Motion, scene: &Scene) {
        self.refresh(scene);
        // Going to the end means staying with the end as the session grows.
        if motion == Motion::Last && !self.is_sorted {
            self.unpick();
            return;
        }
        let rows = self.rows(&scene.view);
        let position = self.selected_position(rows, &scene.view);
        let last = rows.len().saturating_sub(1);
        self.picked = rows.get(motion.apply(position, last, self.height));
        self.is_pinned = self.picked.is_some();
    }

    /// Selects the client's request with this id as soon as the recording has it.
    pub(in crate::tui) fn select_once_recorded(&mut self, id: JsonRpcId) {
        self.sent_id = Some(id);
    }

    /// Selects the next open call that is not a listen, wrapping around. `None` if there is none.
    pub(in crate::tui) fn select_next_in_flight(&mut self, scene: &Scene) -> Option<()> {
        let selected = self.selected_call(scene);
        let mut open = scene.view.open_calls();
        open.retain(|call| !scene.view.session().call(*call).is_listen());
        let next = open
            .iter()
            .find(|call| Some(**call) > selected)
            .or(open.first())?;
        self.show_call(*next, scene);
        Some(())
    }

    /// Selects a call, and keeps its row in view.
    pub(in crate::tui) fn show_call(&mut self, call: CallId, scene: &Scene) {
        self.pick(scene.view.row_of(call), &scene.view, scene);
        self.is_pinned = true;
    }

    /// Selects the row of a finding's first event. After a jump, `view` is ahead of the scene.
    pub(in crate::tui) fn select_evidence(
        &mut self,
        finding: &Finding,
        view: &SessionView,
        scene: &Scene,
    ) {
        let Some(&event) = finding.events.first() else {
            return;
        };
        let mut row = evidence_row(finding, event, view, scene);
        // Some events have a row only in the raw view.
        if !self.is_raw && view.rows().binary_search(&row).is_err() {
            self.toggle_raw();
        }
        if self.is_raw {
            row = TimelineRow {
                event,
                kind: RowKind::Event,
            };
        }
        self.pick(row, view, scene);
        self.is_pinned = true;
    }

    pub(in crate::tui) fn selected(&mut self, scene: &Scene) -> Option<TimelineRow> {
        self.refresh(scene);
        let rows = self.rows(&scene.view);
        rows.get(self.selected_position(rows, &scene.view))
    }

    /// The call that the selected row shows or belongs to.
    pub(in crate::tui) fn selected_call(&mut self, scene: &Scene) -> Option<CallId> {
        scene.view.session().call_in(self.selected(scene)?)
    }

    /// `is_reading` is whether the details have the focus. The selected row stays in view then.
    pub(in crate::tui) fn draw(
        &mut self,
        is_reading: bool,
        area: Rect,
        buffer: &mut Buffer,
        scene: &Scene,
    ) {
        let below_heading = Rect {
            y: area.y + 1,
            height: area.height.saturating_sub(1),
            ..area
        };
        self.height = below_heading.height.into();
        self.refresh(scene);
        let rows = self.rows(&scene.view);
        let selected = self.selected_position(rows, &scene.view);
        let top = if is_reading || self.is_pinned || self.is_sorted {
            scroll_to(self.top, selected, rows.len(), self.height)
        } else {
            // A call that was just sent stays selected even when newer rows push it out of view.
            rows.len().saturating_sub(self.height)
        };
        let visible: Vec<_> = (top..top + self.height)
            .map_while(|position| rows.get(position))
            .collect();
        scene.click_areas.add_rows(below_heading, top, rows.len());
        timeline_rows::draw(
            &visible,
            selected.checked_sub(top),
            self.is_raw,
            &mut self.waterfall,
            area,
            buffer,
            scene,
        );
        self.top = top;

        if visible.is_empty() {
            let note = format!("   {}", self.explain_empty_list(scene));
            draw_line(
                &scene.theme.span(StyleRole::Dim, note).into(),
                below_heading,
                buffer,
            );
        }
    }

    fn explain_empty_list(&mut self, scene: &Scene) -> String {
        if self.progress(scene).is_some() {
            "No row yet…".to_owned()
        } else if !self.filter.is_empty() {
            let key = keys::key_in(KeyContext::Everywhere, Action::Back);
            format!("No row matches; {key} clears the filter.")
        } else if self.is_cleared() {
            let key = keys::key_in(KeyContext::Everywhere, Action::Back);
            format!("The recording still has the cleared rows; {key} shows them again.")
        } else if self.is_sorted {
            "No call has a duration to sort by.".to_owned()
        } else {
            "Nothing has happened yet. Each message will show here.".to_owned()
        }
    }

    /// Selects a row, and undoes a filter, a sort or a clearing that would hide it.
    fn pick(&mut self, row: TimelineRow, view: &SessionView, scene: &Scene) {
        if row.event < self.first_event {
            self.show_cleared_rows();
        }
        if !self.filter.matches(row, view, scene.payloads()) {
            self.set_query("");
        }
        if self.is_sorted && duration_of(row, view).is_none() {
            self.toggle_sort();
        }
        self.picked = Some(row);
        self.is_pinned = false;
    }

    fn unpick(&mut self) {
        self.picked = None;
        self.is_pinned = false;
    }

    /// Brings the selection and the filtered rows up to the scene's moment.
    fn refresh(&mut self, scene: &Scene) {
        let view = &scene.view;
        if let Some(id) = &self.sent_id
            && let Some(call) = find_sent_request(id, view)
        {
            self.sent_id = None;
            self.pick(view.row_of(call), view, scene);
        }
        if self.filtered_rows.is_none() && (self.is_sorted || !self.filter.is_empty()) {
            self.filter.set_raw(self.is_raw);
            self.filtered_rows = Some(FilteredRows::new(self.scope(), self.is_sorted, view));
            // One step is enough for a short session, which then never shows an empty list.
            self.work(scene);
        }
        if let Some(rows) = &mut self.filtered_rows {
            rows.seek(&self.filter, view, scene.payloads());
        }
    }

    fn scope(&self) -> RowScope {
        RowScope {
            is_raw: self.is_raw,
            first_event: self.first_event,
        }
    }

    fn rows<'a>(&'a self, view: &SessionView<'a>) -> RowList<'a> {
        match &self.filtered_rows {
            Some(rows) => RowList::Filtered(rows),
            None => RowList::unfiltered(view, self.scope()),
        }
    }

    fn selected_position(&self, rows: RowList, view: &SessionView) -> usize {
        if let Some(picked) = self.picked {
            return rows.position(picked, view);
        }
        if self.is_sorted {
            return 0;
        }
        let is_call = |position: &usize| {
            rows.get(*position)
                .is_some_and(|row| matches!(row.kind, RowKind::Call(_)))
        };
        let newest_visible_call = (0..rows.len()).rev().take(self.height).find(is_call);
        newest_visible_call.unwrap_or(rows.len().saturating_sub(1))
    }
}

/// The client's newest request with this id.
fn find_sent_request(id: &JsonRpcId, view: &SessionView) -> Option<CallId> {
    let newest_first = view.next_call().all_before().rev();
    newest_first.take(SENT_SEARCH_LIMIT).find(|call| {
        let record = view.session().call(*call);
        record.id == *id && record.from == EventSource::Client
    })
}

/// The row that best shows a finding whose first event is `first_event`.
fn evidence_row(
    finding: &Finding,
    first_event: EventId,
    view: &SessionView,
    scene: &Scene,
) -> TimelineRow {
    let findings = scene.analysis.findings(view.cursor());
    let is_marked = |row: &TimelineRow| {
        findings
            .marks(*row)
            .iter()
            .any(|(rule, _)| *rule == finding.rule)
    };
    let own_row = view.session().row_showing(first_event);
    if is_marked(&own_row) {
        return own_row;
    }
    // A finding about a silence marks the row of the silence, and not the events around it.
    let mut gaps = finding.events.iter().map(|&event| TimelineRow {
        event,
        kind: RowKind::Gap,
    });
    gaps.find(is_marked).unwrap_or(own_row)
}
