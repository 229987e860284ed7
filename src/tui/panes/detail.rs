//! The detail pane: the request, response, timing, HTTP exchanges and stderr of the selected row.

use std::sync::Arc;
use std::thread::JoinHandle;

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};
use ratatui::text::{Line, Span};

use super::stderr::{self, CallStderrCache, FloodThrottle};
use super::{causes, host_view, http, timeline_rows, timing};
use crate::analysis::hosts::HostId;
use crate::analysis::model::{CallId, EventId, MessageId, Outcome, RowKind, TimelineRow};
use crate::protocol::ListKind;
use crate::recording::{Event, EventBody, FaultAction, TransportKind};
use crate::text;
use crate::tui::click_areas::ClickTarget;
use crate::tui::pager::document::StyledText;
use crate::tui::pager::{self, Pager};
use crate::tui::result::{CursorItem, ResultOverlay, ResultSource, ToolList};
use crate::tui::scene::Scene;
use crate::tui::theme::StyleRole;
use crate::tui::widgets::{border, draw_footnote, draw_line, draw_pager, draw_panel};

/// From this width on, a call's timing is shown beside its other parts.
const TWO_COLUMN_WIDTH: u16 = 130;
const TIMING_WIDTH: u16 = 58;
/// From this many bytes on, a message is laid out on another thread, so that the screen does not stall.
const BACKGROUND_SIZE: u64 = 256 << 10;

/// The parts of a call that the user can switch between.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum CallPart {
    #[default]
    Request,
    Response,
    Timing,
    Http,
    Stderr,
}

impl CallPart {
    /// The parts that a call has in this session.
    fn available(has_stderr: bool, scene: &Scene) -> Vec<Self> {
        let mut parts = vec![Self::Request, Self::Response, Self::Timing];
        if matches!(
            scene.view.transport(),
            TransportKind::Http | TransportKind::Sse
        ) {
            parts.push(Self::Http);
        }
        if has_stderr {
            parts.push(Self::Stderr);
        }
        parts
    }

    /// The part to show until the user chooses one: the newest message, or why there is none.
    fn default_for(call: CallId, has_stderr: bool, scene: &Scene) -> Self {
        let view = &scene.view;
        if view.latest_response(call).is_some() {
            return Self::Response;
        }
        let status = view.status(call);
        let has_failed = status.state.http_error.is_some() || status.outcome == Outcome::Unanswered;
        if has_failed && view.http_events_of(call).next().is_some() {
            Self::Http
        } else if has_failed && has_stderr {
            Self::Stderr
        } else {
            Self::Request
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Request => "Request",
            Self::Response => "Response",
            Self::Timing => "Timing",
            Self::Http => "HTTP",
            Self::Stderr => "Stderr",
        }
    }
}

/// How a message is shown.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum MessageFormat {
    /// A response as the content of its result, and any other message as [`Self::Json`].
    #[default]
    Readable,
    /// The whole message, indented.
    Json,
    /// The bytes as they were sent.
    Bytes,
}

/// Identifies what the pager shows. The pager is filled again only when this changes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum DetailContent {
    Event(EventId),
    Bytes(EventId),
    Result {
        call: CallId,
        response: MessageId,
        /// The last page of the tool list that the result is checked against.
        last_tool_page: Option<MessageId>,
        /// If set, a tool's result is shown as the model of this host gets it.
        host: Option<HostId>,
        /// The fault that kept the response from the client.
        fault: Option<FaultAction>,
        /// The last line of the call's stderr, which is shown below an error.
        last_stderr: Option<EventId>,
    },
    CallStderr {
        call: CallId,
        last_line: Option<EventId>,
    },
    StderrBlock {
        first_line: EventId,
        last_line: EventId,
    },
    NoAnswer(Outcome),
    Timing(CallId),
    Http {
        call: CallId,
        /// Each new HTTP event of the call changes the text.
        event_count: usize,
    },
    /// The silence that this event ended.
    Gap(EventId),
    Nothing,
}

impl DetailContent {
    /// The event whose payload is shown.
    fn event(self) -> Option<EventId> {
        match self {
            Self::Event(event) | Self::Bytes(event) => Some(event),
            Self::Result { response, .. } => Some(response.event),
            _ => None,
        }
    }

    /// Whether both are the same stderr, though one may have more lines.
    fn is_same_stderr(self, other: Self) -> bool {
        match (self, other) {
            (Self::CallStderr { call: a, .. }, Self::CallStderr { call: b, .. }) => a == b,
            (Self::StderrBlock { first_line: a, .. }, Self::StderrBlock { first_line: b, .. }) => {
                a == b
            }
            _ => false,
        }
    }
}

/// A text that is ready to draw, with its pictures and regions.
type LaidOutText = (Pager, ResultOverlay);

/// Shows everything about one row of the timeline.
#[derive(Default)]
pub(in crate::tui) struct DetailPane {
    pub(in crate::tui) pager: Pager,
    overlay: ResultOverlay,
    format: MessageFormat,
    /// The host that the user chose for the results of tools.
    host: Option<HostId>,
    /// The part that the user chose. It stays chosen when another call is selected.
    chosen_part: Option<CallPart>,
    shown_part: CallPart,
    stderr: CallStderrCache,
    flood: FloodThrottle,
    /// The last line of stderr of the call that was shown last.
    last_stderr: Option<EventId>,
    content: Option<DetailContent>,
    /// Whether the pager has the payload of `content`, and not just a note.
    has_payload: bool,
    /// The list that the last result was checked against. The next result will likely need it too.
    tool_list: Arc<ToolList>,
    /// The thread that is laying out a large message. There is only one at a time.
    loading: Option<(DetailContent, JoinHandle<LaidOutText>)>,
    is_visible: bool,
}

impl DetailPane {
    pub(in crate::tui) fn next_part(&mut self, scene: &Scene) {
        let parts = self.parts(scene);
        let shown = parts.iter().position(|part| *part == self.shown_part);
        self.choose_part(shown.map_or(0, |position| position + 1), scene);
    }

    fn parts(&self, scene: &Scene) -> Vec<CallPart> {
        CallPart::available(self.last_stderr.is_some(), scene)
    }

    /// Shows the part at this position among the tabs in the title. The position wraps around.
    pub(in crate::tui) fn choose_part(&mut self, position: usize, scene: &Scene) {
        let parts = self.parts(scene);
        self.shown_part = parts[position % parts.len()];
        self.chosen_part = Some(self.shown_part);
    }

    /// Goes back to showing the newest message of each call.
    pub(in crate::tui) fn forget_part(&mut self) {
        self.chosen_part = None;
    }

    pub(in crate::tui) fn toggle_message(&mut self) {
        self.toggle_format(MessageFormat::Json);
    }

    pub(in crate::tui) fn toggle_bytes(&mut self) {
        self.toggle_format(MessageFormat::Bytes);
    }

    /// Shows a tool's result as the model of the next host gets it. After the last host, shows the
    /// result as it was sent.
    pub(in crate::tui) fn show_next_host(&mut self, scene: &Scene) {
        self.host = host_view::next_host(self.host, scene);
        self.format = MessageFormat::Readable;
        self.chosen_part = None;
    }

    fn toggle_format(&mut self, format: MessageFormat) {
        self.format = if self.format == format {
            MessageFormat::Readable
        } else {
            format
        };
    }

    /// The payload that is shown, as it was sent.
    pub(in crate::tui) fn message(&self, scene: &Scene) -> Option<Vec<u8>> {
        match self.content? {
            DetailContent::CallStderr { .. } | DetailContent::StderrBlock { .. } => {
                Some(self.pager.text().into())
            }
            content => scene.payloads().bytes(content.event()?),
        }
    }

    /// The part of a result that the cursor is on.
    pub(in crate::tui) fn item_at_cursor(&self) -> Option<CursorItem<'_>> {
        self.overlay.item_at_cursor(&self.pager)
    }

    /// Whether the pane will soon show something else, such as what another thread is preparing.
    pub(in crate::tui) fn is_loading(&self) -> bool {
        self.loading.is_some()
            || self.flood.is_behind()
            || (self.is_visible && self.overlay.is_loading())
    }

    /// With `is_raw`, a row of stderr stands for one line, and not for its block.
    pub(in crate::tui) fn draw(
        &mut self,
        row: Option<TimelineRow>,
        is_raw: bool,
        has_focus: bool,
        mut area: Rect,
        buffer: &mut Buffer,
        scene: &Scene,
    ) {
        let theme = scene.theme;
        let plain_title = |title: &str| Line::from(theme.span(StyleRole::Strong, title));
        let mut title;
        let mut content;
        let mut call_to_explain = None;
        match row {
            None => {
                title = plain_title("Details");
                content = DetailContent::Nothing;
            }
            Some(TimelineRow {
                kind: RowKind::Gap,
                event,
            }) => {
                title = plain_title("Silence");
                content = DetailContent::Gap(event);
            }
            Some(TimelineRow {
                kind: RowKind::Event,
                event,
            }) if !is_raw
                && let Some(block) = scene.view.stderr_block(event)
                && block.lines.len() > 1 =>
            {
                let [first_line, last_line] = self.flood.lines_to_show(&block, scene);
                let [first, last] = [first_line, last_line]
                    .map(|line| scene.view.session().event(line).location.line);
                title = plain_title(&format!(
                    "Stderr, in lines {first} to {last} of the recording"
                ));
                content = DetailContent::StderrBlock {
                    first_line,
                    last_line,
                };
            }
            Some(TimelineRow {
                kind: RowKind::Event,
                event,
            }) => {
                let line = scene.view.session().event(event).location.line;
                title = plain_title(&format!("Line {line} of the recording"));
                content = DetailContent::Event(event);
            }
            Some(TimelineRow {
                kind: RowKind::Call(call),
                ..
            }) => {
                self.last_stderr = self.stderr.last_line(call, scene);
                self.shown_part = match self.chosen_part {
                    Some(part) if self.parts(scene).contains(&part) => part,
                    _ => CallPart::default_for(call, self.last_stderr.is_some(), scene),
                };
                if area.width >= TWO_COLUMN_WIDTH
                    && !scene.is_maximised
                    && self.shown_part != CallPart::Timing
                {
                    area = draw_timing_beside(call, area, buffer, scene);
                } else if self.shown_part != CallPart::Timing
                    && scene.view.latest_response(call).is_none()
                {
                    call_to_explain = Some(call);
                }
                title = self.part_tabs(scene);
                content = self.content_of_call(call, scene);
            }
        }
        scene.click_areas.add(area, ClickTarget::Details(0));
        if let Some(TimelineRow {
            kind: RowKind::Call(_),
            ..
        }) = row
        {
            let title_area = area.inner(Margin::new(2, 0));
            // Every second span of the title is a separator.
            for position in 0..self.parts(scene).len() {
                scene.click_areas.add_span(
                    &title,
                    2 * position,
                    title_area,
                    ClickTarget::Part(position),
                );
            }
        }
        if let DetailContent::Event(event) = content
            && self.format != MessageFormat::Readable
        {
            title.push_span(theme.span(StyleRole::Border, " ─ "));
            if self.format == MessageFormat::Bytes {
                title.push_span(theme.span(StyleRole::Warning, "raw bytes"));
                content = DetailContent::Bytes(event);
            } else {
                title.push_span(theme.span(StyleRole::Warning, "whole message"));
            }
        }
        if let DetailContent::Result {
            host: Some(host), ..
        } = content
        {
            title.push_span(theme.span(StyleRole::Border, " ─ "));
            title.push_span(theme.span(StyleRole::Warning, format!("as {host}")));
        }

        let mut inner = draw_panel(title, border(has_focus), area, buffer, theme);
        if let Some(call) = call_to_explain {
            inner = draw_cause_above(call, inner, buffer, scene);
        }
        self.update_pager(content, inner.width, scene);
        if !inner.is_empty() {
            self.overlay.fit(&mut self.pager, inner);
            self.pager.draw(inner, buffer, theme);
            self.overlay
                .draw(&self.pager, has_focus, inner, buffer, theme);
            draw_footnote(&self.pager.status(), area, buffer, theme);
        }
    }

    /// The names of a call's parts, with the shown one underlined.
    fn part_tabs(&self, scene: &Scene) -> Line<'static> {
        let theme = scene.theme;
        let mut line = Line::default();
        for part in self.parts(scene) {
            if !line.spans.is_empty() {
                line.push_span(theme.span(StyleRole::Border, " ─ "));
            }
            let style = if part == self.shown_part {
                theme[StyleRole::Accent].underlined()
            } else {
                theme[StyleRole::Dim]
            };
            line.push_span(Span::styled(part.name(), style));
        }
        line
    }

    fn content_of_call(&self, call: CallId, scene: &Scene) -> DetailContent {
        let view = &scene.view;
        match self.shown_part {
            CallPart::Request => DetailContent::Event(view.session().call(call).request),
            CallPart::Response => self.content_of_response(call, scene),
            CallPart::Timing => DetailContent::Timing(call),
            CallPart::Http => DetailContent::Http {
                call,
                event_count: view.http_events_of(call).count(),
            },
            CallPart::Stderr => DetailContent::CallStderr {
                call,
                last_line: self.last_stderr,
            },
        }
    }

    fn content_of_response(&self, call: CallId, scene: &Scene) -> DetailContent {
        let view = &scene.view;
        let Some(event) = view.latest_response(call) else {
            return DetailContent::NoAnswer(view.status(call).outcome);
        };
        // The body of an HTTP error may hold no JSON-RPC response.
        match view.session().response_in(event, call) {
            Some(response) if self.format == MessageFormat::Readable => {
                let last_tool_page = view.listing_for(event, ListKind::Tools).pop();
                let is_tool_call = &*view.session().call(call).method == "tools/call";
                let status = view.status(call);
                let has_failed = matches!(status.outcome, Outcome::Error | Outcome::ToolError);
                DetailContent::Result {
                    call,
                    response,
                    last_tool_page,
                    host: if is_tool_call { self.host } else { None },
                    fault: status.fault.filter(|fault| fault.replaces_answer()),
                    last_stderr: if has_failed && self.host.is_none() {
                        self.last_stderr
                    } else {
                        None
                    },
                }
            }
            _ => DetailContent::Event(event),
        }
    }

    /// Makes the pager show `content`, or a note while another thread lays the content out.
    fn update_pager(&mut self, content: DetailContent, width: u16, scene: &Scene) {
        let is_new = self.content != Some(content);
        let has_grown = self
            .content
            .is_some_and(|shown| shown.is_same_stderr(content));
        if is_new {
            self.content = Some(content);
            self.has_payload = false;
        }
        self.is_visible = width > 0;
        if let Some((loaded, thread)) = self.loading.take_if(|(_, thread)| thread.is_finished())
            && loaded == content
        {
            self.show_payload(thread.join().unwrap_or_default());
        }
        if let Some(event) = content.event() {
            if self.is_visible && !self.has_payload {
                self.load_payload(content, event, width, scene);
            }
        } else if is_new && has_grown {
            self.pager.update(document(content, scene));
        } else if is_new {
            self.show_document(document(content, scene));
        } else if let DetailContent::Timing(_) = content {
            // The timer of a call in flight changes with every frame.
            self.pager.update(document(content, scene));
        }
    }

    fn load_payload(&mut self, content: DetailContent, event: EventId, width: u16, scene: &Scene) {
        let indexed = scene.view.session().event(event);
        let mut size = u64::from(indexed.size);
        let mut result = None;
        if let DetailContent::Result {
            call,
            response,
            host,
            fault,
            last_stderr,
            ..
        } = content
        {
            let tool_pages = scene.view.listing_for(event, ListKind::Tools);
            if tool_pages != self.tool_list.page_ids() {
                self.tool_list = Arc::new(ToolList::new(tool_pages, scene));
            }
            let mut source = ResultSource::new(call, response, self.tool_list.clone(), scene);
            if let Some(handling) = host.and_then(|host| host_view::handling(host, scene)) {
                source.view_as(handling, scene.payloads().call_params(call));
            }
            source.fault = fault;
            if last_stderr.is_some() {
                source.stderr = stderr::call_document(call, scene);
            }
            size = source.size();
            result = Some(source);
        }
        let store = scene.payloads().store().clone();
        let location = indexed.location;
        let lay_out = move || {
            if let Some(laid_out) = result.and_then(|source| source.lay_out(width)) {
                return laid_out;
            }
            let line = store.line(location).unwrap_or_default();
            let document = event_document(&line, content == DetailContent::Bytes(event));
            (Pager::laid_out(document, width), ResultOverlay::default())
        };
        if size < BACKGROUND_SIZE {
            self.show_payload(lay_out());
            return;
        }
        self.show_document(StyledText::of_note(&format!(
            "Laying out {}…",
            text::size(size)
        )));
        if self.loading.is_none() {
            self.loading = Some((content, std::thread::spawn(lay_out)));
        }
    }

    fn show_document(&mut self, document: StyledText) {
        self.pager.replace_with(Pager::laid_out(document, 0));
        self.overlay = ResultOverlay::default();
        self.has_payload = false;
    }

    fn show_payload(&mut self, (pager, overlay): LaidOutText) {
        self.pager.replace_with(pager);
        self.overlay = overlay;
        self.has_payload = true;
    }
}

/// Draws a call's timing at the right of `area`, and returns the rest of `area`.
fn draw_timing_beside(call: CallId, area: Rect, buffer: &mut Buffer, scene: &Scene) -> Rect {
    let [rest, timing_area] = Layout::horizontal([Fill(1), Length(TIMING_WIDTH)]).areas(area);
    scene.click_areas.add(timing_area, ClickTarget::Text(0));
    let mut pager = Pager::default();
    pager.open(timing::document(call, scene));
    let title = scene.theme.span(StyleRole::Strong, "Timing").into();
    draw_pager(&mut pager, title, false, timing_area, buffer, scene.theme);
    rest
}

/// Draws what a call is blocked on at the top of `area`, and returns the rest of `area`.
fn draw_cause_above(call: CallId, area: Rect, buffer: &mut Buffer, scene: &Scene) -> Rect {
    let Some(cause) = causes::to_explain(call, &scene.view) else {
        return area;
    };
    let sentence = text::escape(&cause.sentence);
    let lines: Vec<_> = pager::rows_of(&sentence, area.width).collect();
    // One row stays for the message, so that the user can still scroll the message.
    let max_height = area.height.saturating_sub(1);
    let height = u16::try_from(lines.len())
        .unwrap_or(max_height)
        .min(max_height);
    let [top, rest] = Layout::vertical([Length(height), Fill(1)]).areas(area);
    for (position, (line, row)) in lines.iter().zip(top.rows()).enumerate() {
        let is_cut = row.bottom() == top.bottom() && position + 1 < lines.len();
        let words = format!("{}{}", line.trim_end(), if is_cut { "…" } else { "" });
        draw_line(
            &scene.theme.span(causes::role(&cause), words).into(),
            row,
            buffer,
        );
    }
    rest
}

/// The text of a content that has no payload. It is empty for any other content.
fn document(content: DetailContent, scene: &Scene) -> StyledText {
    match content {
        DetailContent::Event(_) | DetailContent::Bytes(_) | DetailContent::Result { .. } => {
            StyledText::default()
        }
        DetailContent::Timing(call) => timing::document(call, scene),
        DetailContent::Http { call, .. } => http::document(call, scene),
        DetailContent::CallStderr { call, .. } => stderr::call_document(call, scene),
        DetailContent::StderrBlock { first_line, .. } => stderr::block_document(first_line, scene),
        DetailContent::Gap(event) => {
            StyledText::of_note(&timeline_rows::describe_gap(&scene.view.before(event)))
        }
        DetailContent::Nothing => StyledText::of_note("The selected row is shown here."),
        DetailContent::NoAnswer(outcome) => StyledText::of_note(match outcome {
            Outcome::Pending => "No answer yet.",
            Outcome::Streaming => "A listen is answered only when the server ends it.",
            Outcome::Cancelled | Outcome::TimedOut => "No answer. A cancelled request needs none.",
            Outcome::Error => "The server's HTTP error had no body.",
            _ => "No answer came.",
        }),
    }
}

/// The payload in a line of the recording, or the whole line if that has no payload.
fn event_document(line: &[u8], as_bytes: bool) -> StyledText {
    let document_of = if as_bytes {
        StyledText::of_bytes
    } else {
        StyledText::of_payload
    };
    let Some(EventBody::Payload(payload)) = Event::decode(line).map(|event| event.body) else {
        return document_of(line.trim_ascii());
    };
    let mut document = document_of(&payload.bytes);
    if let Some(size) = payload.cut {
        document.line(
            StyleRole::Warning,
            &format!("Cut here; it was {} long.", text::size(size)),
        );
    }
    document
}
