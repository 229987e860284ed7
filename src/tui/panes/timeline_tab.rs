//! The Timeline tab: the calls in flight, the list of rows, and the details of the selected row.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};

use super::burst::BurstPane;
use super::detail::DetailPane;
use super::in_flight;
use super::tab::{TabFocus, TabPane};
use super::timeline::TimelineList;
use crate::analysis::export::ExportFormat;
use crate::analysis::model::CallId;
use crate::analysis::timeline::id_label;
use crate::client::{Deadline, Request};
use crate::protocol::{INITIALIZE, Json, JsonBuf, JsonRpcId};
use crate::recording::EventSource;
use crate::runner::controller::ClientCommand;
use crate::text;
use crate::tui::click_areas::ClickTarget;
use crate::tui::component::{Component, Effect, HandleResult, InputOutcome, UserInput, handled};
use crate::tui::copy::ClipboardText;
use crate::tui::exporter::ExportRequest;
use crate::tui::keys::{self, Action, ActionError, CopyAction, KeyContext, Motion, ResultAction};
use crate::tui::pager::Pager;
use crate::tui::result::CursorItem;
use crate::tui::result::attachment::Attachment;
use crate::tui::scene::Scene;

/// From this height on, the details take the room that a short list leaves empty.
const TALL_HEIGHT: u16 = 36;

/// The Timeline tab. Its list has the session's rows, and its text is the selected row's details.
#[derive(Default)]
pub(in crate::tui) struct TimelineTab {
    pub(in crate::tui) list: TimelineList,
    pub(in crate::tui) detail: DetailPane,
    focus: TabFocus,
    /// The latest burst of calls.
    pub(in crate::tui) burst: Option<BurstPane>,
    /// Whether the burst's histogram takes the place of the details.
    pub(in crate::tui) shows_burst: bool,
}

impl TimelineTab {
    /// Draws the session beside a form. The session takes no clicks there, so that a click cannot
    /// lose what was typed.
    pub(in crate::tui) fn draw_beside_form(
        &mut self,
        area: Rect,
        buffer: &mut Buffer,
        scene: &Scene,
    ) {
        let (panel, height) = in_flight_panel(area, scene);
        let [panel_area, list_area] = Layout::vertical([Length(height), Fill(1)]).areas(area);
        self.list.draw(false, list_area, buffer, scene);
        panel.draw(None, panel_area, buffer, scene);
        scene.click_areas.remove(area);
    }

    fn on_action(&mut self, action: Action, scene: &Scene) -> HandleResult {
        // These actions change the details, so the histogram that covers the details is hidden.
        if matches!(
            action,
            Action::Move(_)
                | Action::ToggleSort
                | Action::NextPending
                | Action::FocusNext
                | Action::NextHost
                | Action::Result(_)
        ) {
            self.shows_burst = false;
        }
        match action {
            Action::FocusNext => self.detail.next_part(scene),
            Action::NextHost => {
                let call = self.list.selected_call(scene);
                let method = call.map(|call| &*scene.view.session().call(call).method);
                if method != Some("tools/call") {
                    return Err(
                        "Select a tools/call to see its result as a host's model does".to_owned(),
                    );
                }
                self.detail.show_next_host(scene);
            }
            Action::ToggleFollow => self.list.toggle_follow(scene),
            Action::ToggleRaw => self.list.toggle_raw(),
            Action::ToggleSort => self.list.toggle_sort(),
            Action::Waterfall(action) => self.list.waterfall.adjust(action),
            Action::NextPending => self
                .list
                .select_next_in_flight(scene)
                .ok_or("Nothing is in flight")?,
            Action::Result(action) => return self.on_result_action(action, scene),
            Action::Copy(action) => return handled([Effect::Copy(self.copy(action, scene)?)]),
            Action::Cancel => return self.cancel_selected(scene),
            Action::SaveTest => {
                let mut only_call = None;
                if self.list.query().trim().is_empty() {
                    let call = self.selected_client_call(scene)?;
                    only_call = Some(scene.view.session().call_of(call));
                }
                return handled([Effect::AskForExportFile(ExportRequest {
                    format: Some(ExportFormat::Test),
                    filter: self.list.query().to_owned(),
                    only_call,
                })]);
            }
            Action::Export => {
                return handled([Effect::AskForExportFile(ExportRequest {
                    format: None,
                    filter: self.list.query().to_owned(),
                    only_call: None,
                })]);
            }
            Action::ClearTimeline => self.list.clear(scene),
            Action::Resend => {
                let (request, deadline) = self.selected_request(scene)?;
                return handled([Effect::Send(ClientCommand::Send(
                    request.deadline(deadline),
                ))]);
            }
            Action::Edit => {
                let (request, deadline) = self.selected_request(scene)?;
                return handled([Effect::EditRequest(request, Some(deadline))]);
            }
            Action::Popup(kind) if kind.needs_request => {
                let (request, deadline) = self.selected_request(scene)?;
                return handled([Effect::OpenPopup(kind, request.deadline(deadline))]);
            }
            Action::Back => {
                let outcome = self.navigate(&UserInput::Action(action), scene)?;
                let is_unused = matches!(outcome, InputOutcome::Ignored) && !scene.is_maximised;
                if is_unused && self.shows_burst {
                    self.shows_burst = false;
                } else if is_unused && self.list.is_cleared() {
                    self.list.show_cleared_rows();
                } else {
                    return Ok(outcome);
                }
            }
            _ => return self.navigate(&UserInput::Action(action), scene),
        }
        handled([])
    }

    /// The selected call, if the client made it.
    fn selected_client_call(&mut self, scene: &Scene) -> Result<CallId, ActionError> {
        let call = self
            .list
            .selected_call(scene)
            .ok_or("Select a request first")?;
        if scene.view.session().call(call).from != EventSource::Client {
            return Err("The server sent that request, not the client".to_owned());
        }
        Ok(call)
    }

    /// The selected request as it was recorded, with the deadline that it had.
    fn selected_request(&mut self, scene: &Scene) -> Result<(Request, Deadline), ActionError> {
        let session = scene.view.session();
        let call = self.selected_client_call(scene)?;
        let record = session.call(call);
        let (method, params) = scene
            .payloads()
            .request(call)
            .ok_or("The request is no longer in the recording")?;
        let request = Request::repeat(&method, params.as_ref().map(JsonBuf::view));
        let default_deadline = scene.default_deadline.unwrap_or(Deadline::NONE);
        Ok((request, default_deadline.with_limit(record.limit())))
    }

    fn cancel_selected(&mut self, scene: &Scene) -> HandleResult {
        let session = scene.view.session();
        let call = self.selected_client_call(scene)?;
        let record = session.call(call);
        if !session.at(scene.end).status(call).in_flight {
            let id = id_label(record);
            let key = keys::key_for(Action::NextPending);
            return Err(format!(
                "Id {id} has already ended; {key} selects a call in flight"
            ));
        }
        match record.id {
            JsonRpcId::Integer(id) if &*record.method != INITIALIZE => {
                handled([Effect::Command(ClientCommand::Cancel(id.unsigned_abs()))])
            }
            _ => Err("The protocol forbids cancelling initialize".to_owned()),
        }
    }

    fn copy(&mut self, action: CopyAction, scene: &Scene) -> Result<ClipboardText, ActionError> {
        if action == CopyAction::Message {
            let message = self
                .detail
                .message(scene)
                .ok_or("The details show no message")?;
            return ClipboardText::of_message(&message);
        }
        let call = self
            .list
            .selected_call(scene)
            .ok_or("Select a request first")?;
        ClipboardText::of_command(action, call, scene)
    }

    fn on_result_action(&mut self, action: ResultAction, scene: &Scene) -> HandleResult {
        match (action, self.detail.item_at_cursor()) {
            (ResultAction::ShowMessage, _) => self.detail.toggle_message(),
            (ResultAction::ShowBytes, _) => self.detail.toggle_bytes(),
            (ResultAction::FoldAll, _) => self.detail.pager.fold_all(true),
            (ResultAction::UnfoldAll, _) => self.detail.pager.fold_all(false),
            (ResultAction::Use, Some(CursorItem::Link(uri))) => {
                let uri = uri.to_owned();
                return self.open_resource(&uri, scene);
            }
            (ResultAction::Use | ResultAction::Save, Some(CursorItem::File(file))) => {
                return handled([Effect::SaveFile(file.clone())]);
            }
            (ResultAction::Use, _) => {
                let toggled = self.detail.pager.toggle_fold();
                toggled.ok_or("Move to JSON, a link or a file first")?;
            }
            (ResultAction::Save, _) => {
                let message = self
                    .detail
                    .message(scene)
                    .ok_or("There is no message here")?;
                return handled([Effect::SaveFile(Attachment {
                    bytes: message.into(),
                    name: "message.json".into(),
                })]);
            }
            (ResultAction::CopyPath, Some(CursorItem::Json(path, _))) => {
                let what = format!("the path {}", text::shorten(&path, 50));
                return handled([Effect::Copy(ClipboardText::new(&what, path, "")?)]);
            }
            (ResultAction::CopyPath, _) => return Err("Only a line of JSON has a path".to_owned()),
            (ResultAction::CopyValue, item) => return handled([Effect::Copy(copy_value(item)?)]),
        }
        handled([])
    }

    /// Reads a resource. Without a server to ask, selects the latest read of it in the recording.
    fn open_resource(&mut self, uri: &str, scene: &Scene) -> HandleResult {
        if scene.is_client() {
            let read = ClientCommand::Send(Request::resource(uri));
            return handled([Effect::Send(read), Effect::Run(Action::Open)]);
        }
        let session = scene.view.session();
        let read = scene.view.next_call().all_before().rfind(|&call| {
            let record = session.call(call);
            &*record.method == "resources/read" && record.subject.as_deref() == Some(uri)
        });
        let read = read.ok_or("The recording has no read of it; mcptick connect can make one")?;
        self.list.show_call(session.call_of(read), scene);
        handled([])
    }

    /// Whether the cursor is on the first line of a fold, on a link, or on a file.
    fn can_open_at_cursor(&self) -> bool {
        let pager = &self.detail.pager;
        let item = self.detail.item_at_cursor();
        matches!(item, Some(CursorItem::Link(_) | CursorItem::File(_)))
            || pager
                .cursor()
                .is_some_and(|cursor| pager.fold_headed_at(cursor).is_some())
    }

    /// Moves the cursor to a row of the details. A click on the cursor's own row folds or opens it.
    fn click_in_details(&mut self, row: usize, scene: &Scene) -> HandleResult {
        let had_focus = self.focus.is_text();
        self.focus = TabFocus::Text;
        let has_moved = self.detail.pager.put_cursor_on_visible_row(row);
        if had_focus && has_moved == Some(false) && self.can_open_at_cursor() {
            return self.on_action(Action::Result(ResultAction::Use), scene);
        }
        handled([])
    }
}

impl Component<Scene<'_>> for TimelineTab {
    fn key_contexts(&self) -> Vec<KeyContext> {
        use KeyContext::*;
        match self.focus {
            TabFocus::List => vec![Calls, Recorded, Timeline, Detail],
            TabFocus::Text if self.detail.pager.cursor().is_some() => {
                vec![Reading, OpenResult, Detail, Calls, Recorded]
            }
            TabFocus::Text => vec![Reading, Detail, Calls, Recorded],
        }
    }

    fn handle(&mut self, input: &UserInput, scene: &Scene) -> HandleResult {
        match *input {
            UserInput::Action(action) => return self.on_action(action, scene),
            UserInput::Click(ClickTarget::InFlight(Some(call))) => {
                self.focus = TabFocus::List;
                self.shows_burst = false;
                self.list.show_call(call, scene);
            }
            UserInput::DoubleClick(ClickTarget::InFlight(Some(_))) => self.focus = TabFocus::Text,
            UserInput::Click(target) | UserInput::DoubleClick(target) => match target {
                // Row 0 is the panel's border.
                ClickTarget::Details(row @ 1..) => {
                    return self.click_in_details(usize::from(row - 1), scene);
                }
                ClickTarget::Part(part) => self.detail.choose_part(part, scene),
                _ => return self.navigate(input, scene),
            },
            UserInput::Wheel(Some(ClickTarget::InFlight(_)), motion) => {
                let selected = self.list.selected_call(scene);
                if let Some(call) = in_flight::neighbour(selected, motion, scene) {
                    self.list.show_call(call, scene);
                }
            }
            _ => return self.navigate(input, scene),
        }
        handled([])
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, scene: &Scene) {
        let is_reading = self.focus.is_text();
        let (panel, panel_height) = in_flight_panel(area, scene);
        // On a short screen, an open result needs the room more than an idle panel does.
        let hides_panel = is_reading && area.height < 24 && !in_flight::has_timers(scene);
        let panel_height = if hides_panel { 0 } else { panel_height };
        let [panel_area, rest] = Layout::vertical([Length(panel_height), Fill(1)]).areas(area);

        let list_height = u16::try_from(scene.view.rows().len() + 2).unwrap_or(u16::MAX);
        let is_list_short = !self.list.is_raw && list_height < rest.height / 5 * 3;
        let heights = if is_reading {
            [Length(2 + rest.height / 8), Fill(1)]
        } else if area.height >= TALL_HEIGHT && is_list_short {
            [Length(list_height.max(rest.height / 3)), Fill(1)]
        } else {
            [Fill(3), Fill(2)]
        };
        let areas = Layout::vertical(heights).areas(rest);
        let [list_area, mut detail_area] = scene.maximise(areas, is_reading.into(), area);
        if !list_area.is_empty() {
            self.list.draw(is_reading, list_area, buffer, scene);
        }
        if !scene.is_maximised && !hides_panel {
            panel.draw(self.list.selected_call(scene), panel_area, buffer, scene);
        }
        if let Some(burst) = &self.burst
            && self.shows_burst
            && !is_reading
            && !detail_area.is_empty()
        {
            burst.draw(detail_area, buffer, scene);
            detail_area = Rect::ZERO;
        }
        // The details follow the selection even without any room, because copying uses them.
        self.detail.draw(
            self.list.selected(scene),
            self.list.is_raw,
            is_reading,
            detail_area,
            buffer,
            scene,
        );
    }

    fn focused_pager(&mut self) -> Option<&mut Pager> {
        self.focus.pager(&mut self.detail.pager)
    }
}

impl TabPane for TimelineTab {
    fn focus(&mut self) -> &mut TabFocus {
        &mut self.focus
    }

    fn pager(&mut self) -> &mut Pager {
        &mut self.detail.pager
    }

    fn move_in_list(&mut self, motion: Motion, scene: &Scene) {
        self.shows_burst = false;
        self.list.move_selection(motion, scene);
    }

    fn filter(&self) -> &str {
        self.list.query()
    }

    fn set_filter(&mut self, query: &str) {
        self.list.set_query(query);
    }

    fn work(&mut self, scene: &Scene) -> bool {
        self.list.work(scene) || self.detail.pager.work()
    }
}

/// The panel of the calls in flight, and how much of `area`'s height it takes.
fn in_flight_panel(area: Rect, scene: &Scene) -> (in_flight::InFlightPanel, u16) {
    let panel = in_flight::InFlightPanel::of(area.width, scene);
    if panel.needs_only_title(scene) {
        return (panel, 1);
    }
    // The list would jump if the panel changed its size with every call, so there is a minimum.
    let min_lines = if area.height < 30 { 2 } else { 4 };
    let max_lines = area.height / 4;
    let lines = u16::try_from(panel.line_count())
        .unwrap_or(max_lines)
        .min(max_lines)
        .max(min_lines);
    (panel, lines + 2)
}

fn copy_value(item: Option<CursorItem>) -> Result<ClipboardText, ActionError> {
    match item {
        Some(CursorItem::Json(path, value)) => {
            let what = format!("the value at {}", text::shorten(&path, 50));
            ClipboardText::new(&what, plain_text(value), "")
        }
        Some(CursorItem::Text(text)) => ClipboardText::new("the text", text.to_owned(), ""),
        Some(CursorItem::Link(uri)) => {
            ClipboardText::new("the URI", text::escape(uri).into_owned(), "")
        }
        Some(CursorItem::File(_)) | None => Err("Move to text, JSON or a link first".to_owned()),
    }
}

/// A string without its quotes, or any other value on one line.
fn plain_text(value: Json) -> String {
    match value.string() {
        Some(string) => text::escape_block(&string),
        None => value.compact(),
    }
}
