//! The detail pane: the selected row's request, response, timing and HTTP.

use std::thread::JoinHandle;

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::{Line, Span};

use super::{http, timeline_rows, timing};
use crate::recording::{Body, Event, TransportKind};
use crate::session::{EventIx, ExchangeIx, Outcome, Row, RowKind};
use crate::text;
use crate::tui::app::Scene;
use crate::tui::document::Document;
use crate::tui::pager::Pager;
use crate::tui::theme::Role;
use crate::tui::widgets::draw_pager;

/// From this width on, the timing has room beside the message.
const WIDE: u16 = 130;
const TIMING_WIDTH: u16 = 58;
/// From this size on, laying a message out could be felt as a pause.
const LARGE: u32 = 256 << 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Part {
    #[default]
    Request,
    Response,
    Timing,
    Http,
}

/// The parts that a call has in this session.
fn parts(scene: &Scene) -> &'static [(Part, &'static str)] {
    let all = &[
        (Part::Request, "Request"),
        (Part::Response, "Response"),
        (Part::Timing, "Timing"),
        (Part::Http, "HTTP"),
    ];
    if matches!(scene.view.transport(), TransportKind::Http | TransportKind::Sse) {
        all
    } else {
        &all[..3]
    }
}

/// What the pager shows, so that a large message is laid out only once.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Content {
    Event(EventIx),
    NoAnswer(Outcome),
    Timing(ExchangeIx),
    /// With the number of its HTTP events, since it changes with each.
    Http(ExchangeIx, usize),
    Gap(EventIx),
    Nothing,
}

#[derive(Default)]
pub(in crate::tui) struct Detail {
    pub(in crate::tui) pager: Pager,
    /// Until the user chooses, the pane shows the newest message.
    chosen: Option<Part>,
    part: Part,
    content: Option<Content>,
    /// A large message that another thread is laying out.
    loading: Option<JoinHandle<Pager>>,
}

impl Detail {
    pub(in crate::tui) fn next_part(&mut self, scene: &Scene) {
        self.part = parts(scene)[(self.part as usize + 1) % parts(scene).len()].0;
        self.chosen = Some(self.part);
    }

    pub(in crate::tui) fn forget_part(&mut self) {
        self.chosen = None;
    }

    pub(in crate::tui) fn draw(
        &mut self,
        row: Option<Row>,
        has_focus: bool,
        mut area: Rect,
        buffer: &mut Buffer,
        scene: &Scene,
    ) {
        let Scene { view, theme, .. } = scene;
        let plain_title = |title: &str| Line::from(theme.span(Role::Strong, title));
        let (content, title) = match row.map(|row| (row.kind, row.event)) {
            None => (Content::Nothing, plain_title("Details")),
            Some((RowKind::Gap, event)) => (Content::Gap(event), plain_title("Silence")),
            Some((RowKind::Event, event)) => {
                let line = view.session().frame(event).location.line;
                (Content::Event(event), plain_title(&format!("Line {line} of the recording")))
            }
            Some((RowKind::Exchange(ix), request)) => {
                let status = view.status(ix);
                let response = view.latest_response(ix);
                let is_http_failure =
                    status.course.http_error.is_some() || status.outcome == Outcome::Unanswered;
                self.part = self.chosen.unwrap_or(match response {
                    Some(_) => Part::Response,
                    None if is_http_failure && view.http_events_of(ix).next().is_some() => {
                        Part::Http
                    }
                    None => Part::Request,
                });
                if area.width >= WIDE && self.part != Part::Timing {
                    let aside;
                    [area, aside] = Layout::horizontal([Fill(1), Length(TIMING_WIDTH)]).areas(area);
                    let mut pager = Pager::default();
                    pager.open(timing::document(ix, scene));
                    draw_pager(&mut pager, plain_title("Timing"), false, aside, buffer, theme);
                }
                let content = match self.part {
                    Part::Request => Content::Event(request),
                    Part::Response => {
                        response.map_or(Content::NoAnswer(status.outcome), Content::Event)
                    }
                    Part::Timing => Content::Timing(ix),
                    Part::Http => Content::Http(ix, view.http_events_of(ix).count()),
                };
                (content, self.tabs(scene))
            }
        };
        if let Some(loaded) = self.loading.take_if(|loading| loading.is_finished()) {
            self.pager.take_over(loaded.join().unwrap_or_default());
        }
        if self.content.replace(content) != Some(content) {
            self.open(content, area.width.saturating_sub(4), scene);
        } else if let Content::Timing(_) = content {
            self.pager.update(document(content, scene));
        }
        draw_pager(&mut self.pager, title, has_focus, area, buffer, theme);
    }

    pub(in crate::tui) fn is_loading(&self) -> bool {
        self.loading.is_some()
    }

    fn open(&mut self, content: Content, width: u16, scene: &Scene) {
        self.loading = None;
        let Content::Event(event) = content else {
            return self.pager.open(document(content, scene));
        };
        let frame = scene.view.session().frame(event);
        if frame.size < LARGE {
            return self.pager.open(document(content, scene));
        }
        self.pager
            .open(Document::of_note(&format!("Laying out {}…", text::size(frame.size.into()))));
        let (store, location) = (scene.archive.store().clone(), frame.location);
        self.loading = Some(std::thread::spawn(move || {
            Pager::laid_out(line_document(&store.line(location).unwrap_or_default()), width)
        }));
    }

    fn tabs(&self, scene: &Scene) -> Line<'static> {
        let theme = scene.theme;
        let tabs = parts(scene).iter().flat_map(|&(part, name)| {
            let style =
                if part == self.part { theme[Role::Accent].underlined() } else { theme[Role::Dim] };
            [theme.span(Role::Border, " ─ "), Span::styled(name, style)]
        });
        tabs.skip(1).collect()
    }
}

fn document(content: Content, scene: &Scene) -> Document {
    match content {
        Content::Event(event) => {
            line_document(&scene.archive.line(scene.view.session().frame(event)))
        }
        Content::Timing(exchange) => timing::document(exchange, scene),
        Content::Http(call, _) => http::document(call, scene),
        Content::Gap(event) => {
            Document::of_note(&timeline_rows::describe_gap(&scene.view.before(event)))
        }
        Content::Nothing => Document::of_note("The selected row is shown here."),
        Content::NoAnswer(outcome) => Document::of_note(match outcome {
            Outcome::Pending => "No answer yet.",
            Outcome::Streaming => "A listen is answered only when the server ends it.",
            Outcome::Cancelled | Outcome::TimedOut => "No answer, and after a cancel none is owed.",
            Outcome::Error => "The server's HTTP error had no body.",
            _ => "No answer came.",
        }),
    }
}

/// An event's payload, or else its whole line.
fn line_document(line: &[u8]) -> Document {
    let Some(Event { body: Body::Payload(payload), .. }) = Event::decode(line) else {
        return Document::of_payload(line.trim_ascii());
    };
    let mut document = Document::of_payload(&payload.bytes);
    if let Some(length) = payload.cut {
        document.line(Role::Warning, &format!("Cut here; it was {} long.", text::size(length)));
    }
    document
}
