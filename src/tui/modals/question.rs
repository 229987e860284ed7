//! Shows a server's question, or a login, and takes the user's answer.

use crossterm::event::KeyEvent;
use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length, Max};
use ratatui::layout::{Layout, Margin, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, Widget};
use serde_json::Value;
use tui_textarea::{TextArea, WrapMode};
use url::Url;

use super::layout;
use crate::client::{Answer, LoginPrompt, Question, QuestionKind};
use crate::protocol::Json;
use crate::runner::controller::PendingQuestion;
use crate::tui::click_areas::{ClickTarget, FormTarget};
use crate::tui::component::{
    Component, Effect, HandleResult, Modal, ModalLayer, Surface, UserInput, clean_paste, handled,
    ignored,
};
use crate::tui::keys::{self, Action, FormAction, KeyContext, Motion};
use crate::tui::pager::Pager;
use crate::tui::pager::document::StyledText;
use crate::tui::panes::form::FormPane;
use crate::tui::terminal::external::ExternalDraft;
use crate::tui::theme::StyleRole;
use crate::tui::widgets::{
    draw_field, draw_footnote, draw_line, draw_pager, draw_remark, place_cursor, text_field,
};
use crate::{platform, text};

/// A page for an elicitation, a sampling request or a login.
pub(in crate::tui) struct QuestionDialog {
    /// `None` once the user has answered.
    pending: Option<PendingQuestion>,
    purpose: DialogPurpose,
    /// The address that the user is asked to visit.
    url: Option<Url>,
    /// The text of the question.
    pager: Pager,
    input: AnswerInput,
    error: Option<String>,
    server_name: String,
    /// How many questions wait for the user, including this one.
    waiting_count: usize,
    room_for_session: Rect,
}

/// What a [`QuestionDialog`] asks for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum DialogPurpose {
    Elicitation,
    Sampling,
    Login,
}

/// Where the user writes the answer.
enum AnswerInput {
    /// The answer is only yes or no.
    None,
    Form(Box<FormPane>),
    Text(Box<TextArea<'static>>),
}

impl AnswerInput {
    fn text(initial: &str) -> Self {
        let mut field = text_field(&text::escape_block(initial));
        field.set_wrap_mode(WrapMode::WordOrGlyph);
        Self::Text(Box::new(field))
    }
}

impl QuestionDialog {
    pub(in crate::tui) fn new(pending: PendingQuestion) -> Self {
        let mut url = None;
        let mut error = None;
        let (purpose, document, input) = match &pending {
            PendingQuestion::Login(prompt, _) => {
                url = prompt.url.parse().ok();
                error = prompt.problem.clone();
                (
                    DialogPurpose::Login,
                    describe_login(prompt),
                    AnswerInput::text(""),
                )
            }
            PendingQuestion::Server(question, _) => match question.kind {
                QuestionKind::Form => {
                    let form = Box::new(FormPane::blank(question.schema()).with_titles());
                    (
                        DialogPurpose::Elicitation,
                        describe_message(question),
                        AnswerInput::Form(form),
                    )
                }
                QuestionKind::Url => {
                    url = question
                        .params
                        .get_string("url")
                        .and_then(|url| url.parse().ok());
                    (
                        DialogPurpose::Elicitation,
                        describe_visit(question),
                        AnswerInput::None,
                    )
                }
                QuestionKind::Sampling => (
                    DialogPurpose::Sampling,
                    describe_sampling(question.params.view()),
                    AnswerInput::text(""),
                ),
            },
        };
        let mut pager = Pager::default();
        pager.open(document);
        Self {
            pending: Some(pending),
            purpose,
            url,
            pager,
            input,
            error,
            server_name: String::new(),
            waiting_count: 1,
            room_for_session: Rect::ZERO,
        }
    }

    /// Whether the question is unanswered, and its asker still waits.
    pub(in crate::tui) fn is_waiting(&self) -> bool {
        self.pending
            .as_ref()
            .is_some_and(|pending| !pending.is_withdrawn())
    }

    pub(in crate::tui) fn set_heading(&mut self, server_name: Option<&str>, waiting_count: usize) {
        self.server_name = server_name.unwrap_or("The server").to_owned();
        self.waiting_count = waiting_count;
    }

    fn on_action(&mut self, action: Action) -> HandleResult {
        match action {
            Action::Back => return handled([Effect::Close(ModalLayer::Page)]),
            Action::Accept => match self.typed_answer() {
                Ok(answer) => return self.answer(answer),
                Err(error) => self.error = Some(error),
            },
            Action::Decline => return self.answer(Answer::Decline),
            Action::Dismiss => return self.answer(Answer::Cancel),
            Action::OpenLink => {
                if !self.url.as_ref().is_some_and(platform::open_browser) {
                    return Err("No browser could be started; copy the URL instead".to_owned());
                }
            }
            Action::Move(motion) => self.pager.scroll(motion),
            Action::FocusNext => self.switch_field(true),
            Action::PreviousField => self.switch_field(false),
            Action::Form(FormAction::EditExternally) => {
                if let Some(draft) = self.draft() {
                    return handled([Effect::EditExternally(draft)]);
                }
            }
            Action::Form(action) => self.on_form_action(action),
            _ => return ignored(),
        }
        handled([])
    }

    /// Sends the answer, and goes on to the next question if one is waiting.
    fn answer(&mut self, answer: Answer) -> HandleResult {
        if let Some(pending) = self.pending.take() {
            pending.answer(answer);
        }
        handled([
            Effect::Close(ModalLayer::Page),
            Effect::Run(Action::ShowQuestion),
        ])
    }

    /// The answer that accepts the question with what the user has typed.
    fn typed_answer(&mut self) -> Result<Answer, String> {
        match &mut self.input {
            AnswerInput::None => Ok(Answer::Accept(Value::Null.into())),
            AnswerInput::Form(form) => {
                let json = form.parse()?;
                let fields = Json::from(&*json);
                if !fields.is_object() {
                    return Err("The answer must be a JSON object".to_owned());
                }
                form.warn_once_if_invalid(
                    keys::key_in(KeyContext::Question, Action::Accept),
                    "send",
                )?;
                Ok(Answer::Accept(fields.into()))
            }
            AnswerInput::Text(field)
                if field.is_empty() && self.purpose == DialogPurpose::Login =>
            {
                Err("Paste the URL first, or wait for the browser".to_owned())
            }
            AnswerInput::Text(field) => {
                Ok(Answer::Accept(Value::from(field.lines().join("\n")).into()))
            }
        }
    }

    fn type_key(&mut self, key: KeyEvent) {
        let has_changed = match &mut self.input {
            AnswerInput::None => false,
            AnswerInput::Form(form) => form.type_key(key),
            AnswerInput::Text(field) => field.input(key),
        };
        if has_changed {
            self.error = None;
        }
    }

    fn paste(&mut self, pasted: &str) {
        match &mut self.input {
            AnswerInput::None => {}
            AnswerInput::Form(form) => _ = form.paste(pasted),
            AnswerInput::Text(field) => _ = field.insert_str(pasted),
        }
    }

    fn on_form_action(&mut self, action: FormAction) {
        if let AnswerInput::Form(form) = &mut self.input {
            let result = form.on_form_action(action);
            if !matches!(action, FormAction::Go(_)) {
                self.error = result.err();
            }
        }
    }

    fn click(&mut self, target: ClickTarget) {
        match (&mut self.input, target) {
            (AnswerInput::Text(field), ClickTarget::Form(FormTarget::Input(position))) => {
                place_cursor(field, position)
            }
            (AnswerInput::Form(form), ClickTarget::Form(target)) => {
                let has_changed = form.click(target);
                if has_changed {
                    self.error = None;
                }
            }
            _ => {}
        }
    }

    fn wheel(&mut self, target: Option<ClickTarget>, motion: Motion) {
        let is_over_question = matches!(target, Some(ClickTarget::Text(_)));
        if matches!(self.input, AnswerInput::Form(_)) && !is_over_question {
            self.on_form_action(FormAction::Go(motion));
        } else {
            self.pager.wheel(motion);
        }
    }

    fn switch_field(&mut self, forward: bool) {
        if let AnswerInput::Form(form) = &mut self.input
            && !form.focus_neighbour(forward)
        {
            form.focus_first_or_last(forward);
        }
    }

    fn draft(&self) -> Option<ExternalDraft> {
        match &self.input {
            AnswerInput::None => None,
            AnswerInput::Form(form) => Some(form.draft()),
            AnswerInput::Text(field) => Some(ExternalDraft::Text(field.lines().join("\n"))),
        }
    }

    /// The areas of the question, the input, the error and the buttons.
    fn arrange(&mut self, whole: Rect) -> [Rect; 4] {
        let area = layout::above_session(whole, u16::MAX).map_or(whole, |[dialog, _]| dialog);
        // A URL gets the full width, with no border or padding at its sides.
        let area = if self.url.is_some() {
            area
        } else {
            area.centered_horizontally(Max(110))
        };
        let text_width = if self.url.is_some() {
            area.width
        } else {
            area.width.saturating_sub(4)
        };
        let error_height = if self.error.is_some() { 2 } else { 0 };
        let room = area.height.saturating_sub(error_height + 1);

        let question_height = self.pager.fit_to(text_width).max(1).saturating_add(2);
        let input_height = match &self.input {
            AnswerInput::None => 0,
            AnswerInput::Form(form) => form.height(),
            AnswerInput::Text(field) => (field.lines().len() as u16)
                .saturating_add(2)
                .clamp(5, (area.height / 2).max(5)),
        };
        // If both are long, the input gets most of the room and the question scrolls.
        let input_height =
            input_height.min(room.saturating_sub(question_height.min(room / 3).max(3)));
        let question_height = question_height.min(room - input_height);

        let height = question_height + input_height + error_height + 1;
        let (area, session) = match layout::above_session(whole, height) {
            Some([dialog, session]) => (dialog.intersection(area), session),
            None => (area.centered_vertically(Max(height)), Rect::ZERO),
        };
        self.room_for_session = session;
        Layout::vertical([
            Fill(1),
            Length(input_height),
            Length(error_height),
            Length(1),
        ])
        .areas(area)
    }

    fn draw_question(&mut self, area: Rect, buffer: &mut Buffer, surface: &Surface) {
        let theme = surface.theme;
        let mut request = match self.purpose {
            DialogPurpose::Elicitation => " asks you",
            DialogPurpose::Sampling => " asks for a model's reply",
            DialogPurpose::Login => " needs a login",
        }
        .to_owned();
        if self.waiting_count > 1 {
            request += &format!(" (1 of {})", self.waiting_count);
        }
        let title = [
            theme.span(StyleRole::Strong, text::escape(&self.server_name)),
            theme.span(StyleRole::Warning, request),
        ];
        if self.url.is_none() {
            draw_pager(
                &mut self.pager,
                Line::from_iter(title),
                false,
                area,
                buffer,
                theme,
            );
            surface.click_areas.add(area, ClickTarget::Text(0));
            return;
        }
        // Without borders at its sides, a URL of several lines can be selected and copied.
        let block = Block::new()
            .borders(Borders::TOP | Borders::BOTTOM)
            .border_style(theme[StyleRole::Border]);
        self.pager.draw(block.inner(area), buffer, theme);
        let mut line = Line::from_iter([Span::raw("─ ")]);
        line.extend(title);
        line.push_span(" ");
        block.title(line).render(area, buffer);
        draw_footnote(&self.pager.status(), area, buffer, theme);
    }

    fn draw_input(&mut self, area: Rect, buffer: &mut Buffer, surface: &Surface) {
        let theme = surface.theme;
        let title = match self.purpose {
            DialogPurpose::Elicitation => "Your answer",
            DialogPurpose::Sampling => "Your reply, as the model",
            DialogPurpose::Login => "The URL that the browser ended at",
        };
        let title = theme.span(StyleRole::Text, title).into();
        match &mut self.input {
            AnswerInput::None => {}
            AnswerInput::Form(form) => {
                form.draw(title, true, area, buffer, theme, surface.click_areas)
            }
            AnswerInput::Text(field) => {
                surface.click_areas.add_input(area.inner(Margin::new(2, 1)));
                draw_field(field, title, true, area, buffer, theme);
            }
        }
    }

    fn draw_buttons(&self, area: Rect, buffer: &mut Buffer, surface: &Surface) {
        let mut contexts = self.key_contexts();
        contexts.retain(|context| {
            matches!(
                context,
                KeyContext::Question | KeyContext::QuestionUrl | KeyContext::Elicitation
            )
        });
        let mut line = Line::default();
        for binding in keys::active(&contexts).filter(|binding| !binding.hint.is_empty()) {
            line.push_span(" ");
            line.push_span(
                surface
                    .theme
                    .span(StyleRole::Accent, format!("[ {} ]", binding.hint)),
            );
            let target = ClickTarget::Key(binding.action);
            surface
                .click_areas
                .add_span(&line, line.spans.len() - 1, area, target);
        }
        draw_line(&line, area, buffer);
    }
}

impl Component<Surface<'_>> for QuestionDialog {
    fn key_contexts(&self) -> Vec<KeyContext> {
        let mut contexts = vec![KeyContext::Question];
        if self.url.is_some() {
            contexts.push(KeyContext::QuestionUrl);
        }
        if self.purpose == DialogPurpose::Elicitation {
            contexts.push(KeyContext::Elicitation);
        }
        match &self.input {
            AnswerInput::None => contexts.push(KeyContext::NotTyping),
            AnswerInput::Text(_) => contexts.push(KeyContext::ExternalEditing),
            AnswerInput::Form(form) if form.is_renaming() => return form.field_contexts(),
            AnswerInput::Form(form) => {
                contexts.extend(form.field_contexts());
                contexts.extend(form.contexts());
                contexts.push(KeyContext::Fields);
            }
        }
        contexts
    }

    fn handle(&mut self, input: &UserInput, _: &Surface) -> HandleResult {
        match input {
            UserInput::Action(action) => return self.on_action(*action),
            UserInput::Key(key) => self.type_key(*key),
            UserInput::Paste(pasted) => self.paste(&clean_paste(pasted)),
            UserInput::Click(target) | UserInput::DoubleClick(target) => self.click(*target),
            UserInput::Wheel(target, motion) => self.wheel(*target, *motion),
        }
        handled([])
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, surface: &Surface) {
        let [question, input, error, buttons] = self.arrange(area);
        self.draw_buttons(buttons, buffer, surface);
        self.draw_question(question, buffer, surface);
        self.draw_input(input, buffer, surface);
        if let Some(message) = &self.error {
            draw_remark(
                StyleRole::Error,
                &format!("✗ {message}"),
                error,
                buffer,
                surface.theme,
            );
        }
    }

    fn focused_pager(&mut self) -> Option<&mut Pager> {
        Some(&mut self.pager)
    }
}

impl Modal for QuestionDialog {
    fn layer(&self) -> ModalLayer {
        ModalLayer::Page
    }

    fn on_external_edit(&mut self, draft: ExternalDraft) {
        self.error = None;
        match (&mut self.input, draft) {
            (AnswerInput::Form(form), draft) => form.on_external_edit(draft),
            (input, ExternalDraft::Text(text) | ExternalDraft::Json(text)) => {
                *input = AnswerInput::text(&text)
            }
        }
    }

    fn room_for_session(&self) -> Rect {
        self.room_for_session
    }
}

fn describe_login(prompt: &LoginPrompt) -> StyledText {
    let advice = "A browser on another machine ends at a page that fails to load. \
        Paste that page's URL below.";
    let mut document = StyledText::default();
    document
        .line(StyleRole::Text, "If no browser opens, log in at:")
        .newline()
        .line(StyleRole::Key, &prompt.url)
        .newline()
        .line(StyleRole::Dim, advice);
    document
}

fn describe_message(question: &Question) -> StyledText {
    let message = question.params.get_string("message").unwrap_or_default();
    let mut document = StyledText::default();
    document.prose(StyleRole::Strong, &message);
    document
}

fn describe_visit(question: &Question) -> StyledText {
    let url = question.params.get_string("url").unwrap_or_default();
    let mut document = describe_message(question);
    document.newline().line(StyleRole::Key, &url).newline();
    match Url::parse(&url) {
        // The parsed host is in punycode, which reveals letters that only look like Latin ones.
        Ok(url) if matches!(url.scheme(), "http" | "https") => document
            .add(StyleRole::Text, "It leads to ")
            .line(StyleRole::Warning, url.host_str().unwrap_or_default()),
        _ => document.line(
            StyleRole::Error,
            "That is not a web address, so mcptick will not open it.",
        ),
    };
    document.line(
        StyleRole::Dim,
        "Accepting tells the server that you will visit it. Nothing is opened unless you ask.",
    );
    document
}

fn describe_sampling(params: Json) -> StyledText {
    let mut document = StyledText::default();
    if let Some(system) = params.get_string("systemPrompt") {
        document.heading("system").prose(StyleRole::Text, &system);
    }
    for message in params.get("messages").into_iter().flat_map(Json::items) {
        document.heading(&message.get_string("role").unwrap_or_default());
        let blocks = match message.get("content") {
            Some(block) if block.is_object() => vec![block],
            Some(list) => list.items().collect(),
            None => Vec::new(),
        };
        for block in blocks {
            match block.get_string("text") {
                Some(words) => document.prose(StyleRole::Text, &words),
                None => document.line(StyleRole::Dim, &text::shorten(&block.compact(), 300)),
            };
        }
    }
    document
}
