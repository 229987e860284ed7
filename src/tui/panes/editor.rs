//! The editor for a call's JSON arguments and its deadline.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length, Max};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Style;
use ratatui::text::Line;
use ratatui::widgets::{Paragraph, Widget, Wrap};
use serde_json::value::RawValue;
use tui_textarea::{CursorMove, TextArea, WrapMode};

use super::tools::Tool;
use crate::client::{Deadline, Request};
use crate::schema::Schema;
use crate::text;
use crate::tui::pager::Pager;
use crate::tui::theme::{Role, Theme};
use crate::tui::widgets::{border, clear, draw_pager, draw_panel, text_field};
use crate::wire::Json;

/// What is being called.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in crate::tui) enum Subject {
    /// The text is the tool's arguments.
    Tool(String),
    /// The text is the request's params.
    Method(String),
}

impl Subject {
    pub(in crate::tui) fn tool(&self) -> Option<&str> {
        match self {
            Self::Tool(name) => Some(name),
            Self::Method(_) => None,
        }
    }
}

pub(in crate::tui) struct Editor {
    pub(in crate::tui) subject: Subject,
    json: TextArea<'static>,
    limit: TextArea<'static>,
    /// Whether progress renews the limit, which the editor leaves as it is.
    policy: Deadline,
    is_on_limit: bool,
    was_changed: bool,
    problem: Option<String>,
    about: Option<Pager>,
}

impl Editor {
    pub(in crate::tui) fn for_tool(tool: &Tool, deadline: Deadline) -> Self {
        let template = Schema::new(&tool.input_schema()).template();
        Self::new(Subject::Tool(tool.name.clone()), &format!("{template:#}"), deadline).about(tool)
    }

    pub(in crate::tui) fn for_request(
        subject: Subject,
        request: &Request,
        deadline: Deadline,
        tool: Option<&Tool>,
    ) -> Self {
        let params = request.params();
        let params = Json::parse(&params).ok();
        let json = if subject.tool().is_some() {
            params.and_then(|params| params.get("arguments"))
        } else {
            params
        };
        let editor = Self::new(subject, &json.map_or("{}".to_owned(), Json::pretty), deadline);
        tool.into_iter().fold(editor, Self::about)
    }

    fn new(subject: Subject, json: &str, policy: Deadline) -> Self {
        // JSON has such characters only inside strings, where their escapes mean the same.
        let mut json = text_field(&text::escape_block(json));
        json.set_wrap_mode(WrapMode::Glyph);
        json.set_tab_length(2);
        move_to_first_value(&mut json);
        let limit = policy.limit().map_or("none".to_owned(), |limit| match limit.subsec_nanos() {
            0 if limit.as_secs() < 600 => format!("{}s", limit.as_secs()),
            _ => humantime::format_duration(limit).to_string(),
        });
        Self {
            subject,
            json,
            limit: text_field(&limit),
            policy,
            is_on_limit: false,
            was_changed: false,
            problem: None,
            about: None,
        }
    }

    /// Shows the tool's description beside the text.
    pub(in crate::tui) fn about(self, tool: &Tool) -> Self {
        let mut pager = Pager::default();
        pager.open(tool.summary());
        Self { about: Some(pager), is_on_limit: false, ..self }
    }

    pub(in crate::tui) fn was_changed(&self) -> bool {
        self.was_changed
    }

    pub(in crate::tui) fn switch_field(&mut self) {
        self.is_on_limit = !self.is_on_limit;
        if self.is_on_limit {
            self.limit.select_all();
        } else {
            self.limit.cancel_selection();
        }
    }

    pub(in crate::tui) fn type_key(&mut self, key: KeyEvent) {
        if !(self.is_on_limit && key.code == KeyCode::Enter) {
            self.edit(|field| field.input(key));
        }
    }

    pub(in crate::tui) fn paste(&mut self, pasted: &str) {
        self.edit(|field| field.insert_str(pasted));
    }

    fn edit(&mut self, change: impl FnOnce(&mut TextArea<'static>) -> bool) {
        if change(if self.is_on_limit { &mut self.limit } else { &mut self.json }) {
            (self.was_changed, self.problem) = (true, None);
        }
    }

    /// The request to send. If the text has a mistake, the cursor goes there instead.
    pub(in crate::tui) fn request(&mut self) -> Option<Request> {
        let request = self.parse_json().and_then(|request| {
            let limit = text::parse_limit(&self.limit.lines().concat())
                .inspect_err(|_| self.is_on_limit = true)?;
            Ok(request.deadline(self.policy.with_limit(limit)))
        });
        request.map_err(|problem| self.problem = Some(problem)).ok()
    }

    fn parse_json(&mut self) -> Result<Request, String> {
        let source = self.json.lines().join("\n");
        let json = serde_json::from_str::<&RawValue>(if source.trim().is_empty() {
            "{}"
        } else {
            &source
        });
        let json = json.map_err(|error| {
            let place = |number: usize| u16::try_from(number.saturating_sub(1)).unwrap_or(u16::MAX);
            self.json.move_cursor(CursorMove::Jump(place(error.line()), place(error.column())));
            self.is_on_limit = false;
            format!("Not JSON: {error}")
        })?;
        let request = match &self.subject {
            Subject::Tool(name) => Request::tool(name, json),
            Subject::Method(method) => Request::with_params(method, json),
        };
        request.map_err(|error| format!("Not sent: {error}"))
    }

    pub(in crate::tui) fn draw(&mut self, area: Rect, buffer: &mut Buffer, theme: &Theme) {
        clear(area, buffer, theme);
        let area = area.centered(Max(130), Max(28));
        let about_share = self.about.as_ref().map_or(0, |_| 2);
        let [form, about] = Layout::horizontal([Fill(3), Fill(about_share)]).areas(area);
        let problem_height = self.problem.as_ref().map_or(0, |_| 2);
        let [json, limit, problem] =
            Layout::vertical([Fill(1), Length(3), Length(problem_height)]).areas(form);

        let (noun, name) = match &self.subject {
            Subject::Tool(name) => ("Arguments for ", name),
            Subject::Method(method) => ("Params for ", method),
        };
        let title = Line::from(vec![
            theme.span(Role::Text, noun),
            theme.span(Role::Strong, text::escape(name)),
        ]);
        let renews =
            if self.policy.is_renewed_by_progress() { ", renewed by progress" } else { "" };
        let limit_title = Line::from(vec![
            theme.span(Role::Text, format!("Deadline{renews}")),
            theme.span(Role::Dim, " (500ms, 5s, none)"),
        ]);
        self.json.set_line_number_style(theme[Role::Border]);
        let fields = [
            (&mut self.json, title, json, !self.is_on_limit),
            (&mut self.limit, limit_title, limit, self.is_on_limit),
        ];
        for (field, title, area, has_focus) in fields {
            field.set_cursor_style(if has_focus { Style::new().reversed() } else { Style::new() });
            field.set_selection_style(theme[Role::Badge]);
            field.render(draw_panel(title, border(has_focus), area, buffer, theme), buffer);
        }

        if let Some(message) = &self.problem {
            let message = theme.span(Role::Error, format!("✗ {}", text::escape(message)));
            Paragraph::new(message).wrap(Wrap { trim: true }).render(problem, buffer);
        }
        if let Some(pager) = &mut self.about {
            draw_pager(pager, theme.span(Role::Text, "About").into(), false, about, buffer, theme);
        }
    }
}

/// Puts the cursor where the user will most likely type: at the end of the first value.
fn move_to_first_value(field: &mut TextArea) {
    let row = usize::from(field.lines().len() > 1);
    let line = &field.lines()[row];
    let value = line.trim_end_matches(',');
    let column = value.strip_suffix(['"', '}', ']']).unwrap_or(value).chars().count();
    field.move_cursor(CursorMove::Jump(row as u16, u16::try_from(column).unwrap_or(u16::MAX)));
}
