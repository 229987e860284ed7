//! The editor for a request's arguments and its deadline.

use std::time::Duration;

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length, Max};
use ratatui::layout::{Layout, Margin, Rect};
use ratatui::text::Line;
use tui_textarea::TextArea;

use super::layout;
use crate::client::{Deadline, Request};
use crate::protocol::{Json, LISTEN};
use crate::runner::controller::ClientCommand;
use crate::text;
use crate::tui::click_areas::ClickTarget;
use crate::tui::component::{
    Component, Effect, HandleResult, Modal, ModalLayer, Surface, UserInput, clean_paste, handled,
    ignored,
};
use crate::tui::keys::{self, Action, FormAction, KeyContext, Motion};
use crate::tui::pager::Pager;
use crate::tui::pager::document::StyledText;
use crate::tui::panes::CatalogItem;
use crate::tui::panes::form::FormPane;
use crate::tui::panes::subject::{ComposedMessage, EditorSubject};
use crate::tui::terminal::external::ExternalDraft;
use crate::tui::theme::StyleRole;
use crate::tui::widgets::{
    draw_choices, draw_field, draw_line, draw_pager, draw_remark, text_field, type_in_line,
};

const ANY_MESSAGE_TEMPLATE: &str = "{\n  \"method\": \"\",\n  \"params\": {}\n}";
const ANY_MESSAGE_HELP: &str = "mcptick adds the id, and the _meta that the revision requires.\n\n\
    A method that starts with notifications/ is sent as a notification. \"notification\": true or \
    false overrides that.";

/// A page in which the user writes a request, as a form or as JSON.
pub(in crate::tui) struct RequestEditor {
    subject: EditorSubject,
    arguments: FormPane,
    is_destructive: bool,
    /// The field for the deadline's time limit.
    limit: TextArea<'static>,
    /// The deadline that the editor opened with. Only its time limit can be edited.
    initial_deadline: Deadline,
    focus: EditorFocus,
    was_changed: bool,
    /// An error, or why there are no completions.
    remark: Option<(StyleRole, String)>,
    completions: Option<CompletionList>,
    /// The description of the tool, template or prompt.
    about: Option<Pager>,
    room_for_session: Rect,
}

/// The part of the editor that gets the keys.
#[derive(Clone, Copy, PartialEq, Eq)]
enum EditorFocus {
    Arguments,
    Deadline,
}

/// The server's values for one argument.
struct CompletionList {
    argument: String,
    /// Empty until the server has answered.
    values: Vec<String>,
    /// The position of the value that the argument now has.
    chosen: usize,
}

impl RequestEditor {
    /// An empty form for a tool, template or prompt.
    pub(in crate::tui) fn for_item(
        subject: EditorSubject,
        item: &CatalogItem,
        deadline: Deadline,
    ) -> Self {
        Self::new(subject, FormPane::blank(item.arguments()), deadline).with_item(item)
    }

    /// An editor that starts from `json`. The editor shows a form if `item` gives the server's
    /// definition of the subject.
    pub(in crate::tui) fn for_json(
        subject: EditorSubject,
        json: Option<Json>,
        item: Option<&CatalogItem>,
        deadline: Deadline,
    ) -> Self {
        let text = json.map_or("{}".to_owned(), Json::pretty);
        let editor = Self::new(subject, FormPane::with_text(&text), deadline);
        match item {
            Some(item) => editor.with_item(item),
            None => editor,
        }
    }

    pub(in crate::tui) fn for_any_message(deadline: Deadline) -> Self {
        let mut editor = Self::new(
            EditorSubject::Anything,
            FormPane::with_text(ANY_MESSAGE_TEMPLATE),
            deadline,
        );
        editor
            .about
            .get_or_insert_default()
            .open(StyledText::of_note(ANY_MESSAGE_HELP));
        editor
    }

    fn new(subject: EditorSubject, arguments: FormPane, deadline: Deadline) -> Self {
        Self {
            subject,
            arguments,
            is_destructive: false,
            limit: text_field(&format_limit(deadline.limit())),
            initial_deadline: deadline,
            focus: EditorFocus::Arguments,
            was_changed: false,
            remark: None,
            completions: None,
            about: None,
            room_for_session: Rect::ZERO,
        }
    }

    /// Like [`Self::set_item`], and gives the arguments the focus.
    pub(in crate::tui) fn with_item(mut self, item: &CatalogItem) -> Self {
        self.set_item(item);
        self.set_focus(EditorFocus::Arguments);
        self
    }

    /// Uses the schema and description of `item`. What the user has typed is kept.
    pub(in crate::tui) fn set_item(&mut self, item: &CatalogItem) {
        self.arguments.set_schema(item.arguments());
        self.is_destructive = item.is_destructive;
        self.about.get_or_insert_default().open(item.summary());
    }

    pub(in crate::tui) fn subject(&self) -> &EditorSubject {
        &self.subject
    }

    pub(in crate::tui) fn was_changed(&self) -> bool {
        self.was_changed
    }

    fn set_focus(&mut self, focus: EditorFocus) {
        self.focus = focus;
        match focus {
            EditorFocus::Deadline => self.limit.select_all(),
            EditorFocus::Arguments => self.limit.cancel_selection(),
        }
    }

    fn set_error(&mut self, error: &str) {
        self.remark = Some((StyleRole::Error, format!("✗ {error}")));
    }

    fn after_edit(&mut self, has_changed: bool) {
        self.completions = None;
        if has_changed {
            self.was_changed = true;
            self.remark = None;
        }
    }

    fn on_action(&mut self, action: Action) -> HandleResult {
        let close = Effect::Close(ModalLayer::Page);
        match action {
            Action::Back => return handled([close]),
            Action::FocusNext => self.switch_field(true),
            Action::PreviousField => self.switch_field(false),
            Action::Form(FormAction::EditExternally) => {
                return handled([Effect::EditExternally(self.arguments.draft())]);
            }
            Action::Form(action) => self.on_form_action(action),
            Action::Complete => {
                if let Some(request) = self.complete() {
                    return handled([Effect::Command(ClientCommand::Complete(request))]);
                }
            }
            Action::Send | Action::Popup(_) => match (self.compose(action), action) {
                (Err(error), _) => self.set_error(&error),
                (Ok(ComposedMessage::Request(request)), Action::Popup(kind)) => {
                    return handled([Effect::OpenPopup(kind, request)]);
                }
                (Ok(ComposedMessage::Notification(_)), Action::Popup(_)) => {
                    return Err("A notification is not a call".to_owned());
                }
                (Ok(ComposedMessage::Request(request)), _) => {
                    return handled([Effect::Send(ClientCommand::Send(request)), close]);
                }
                (Ok(ComposedMessage::Notification(notification)), _) => {
                    return handled([Effect::Send(ClientCommand::Notify(notification)), close]);
                }
            },
            _ => return ignored(),
        }
        handled([])
    }

    fn switch_field(&mut self, forward: bool) {
        self.completions = None;
        if self.focus == EditorFocus::Deadline {
            self.arguments.focus_first_or_last(forward);
            self.set_focus(EditorFocus::Arguments);
        } else if !self.arguments.focus_neighbour(forward) {
            self.set_focus(EditorFocus::Deadline);
        }
    }

    fn type_key(&mut self, key: KeyEvent) {
        let has_changed = match self.focus {
            EditorFocus::Arguments => self.arguments.type_key(key),
            EditorFocus::Deadline => {
                key.code != KeyCode::Enter && type_in_line(&mut self.limit, key)
            }
        };
        self.after_edit(has_changed);
    }

    fn paste(&mut self, pasted: &str) {
        let has_changed = match self.focus {
            EditorFocus::Arguments => self.arguments.paste(pasted),
            EditorFocus::Deadline => self.limit.insert_str(pasted.trim()),
        };
        self.after_edit(has_changed);
    }

    fn on_form_action(&mut self, action: FormAction) {
        self.set_focus(EditorFocus::Arguments);
        if !matches!(action, FormAction::Go(_)) {
            self.remark = None;
        }
        match self.arguments.on_form_action(action) {
            Ok(has_changed) => self.after_edit(has_changed),
            Err(error) => self.set_error(&error),
        }
    }

    fn click(&mut self, target: ClickTarget) {
        match target {
            ClickTarget::Form(target) => {
                self.set_focus(EditorFocus::Arguments);
                let has_changed = self.arguments.click(target);
                self.after_edit(has_changed);
            }
            ClickTarget::Deadline if !self.arguments.is_renaming() => {
                self.completions = None;
                self.set_focus(EditorFocus::Deadline);
            }
            ClickTarget::Completion(position) => self.choose_completion(position),
            _ => {}
        }
    }

    fn wheel(&mut self, target: Option<ClickTarget>, motion: Motion) {
        match (target, &mut self.about, &self.completions) {
            (Some(ClickTarget::Text(_)), Some(about), _) => about.wheel(motion),
            (Some(ClickTarget::Completion(_)), _, Some(list)) => {
                self.choose_completion(motion.apply(
                    list.chosen,
                    list.values.len().saturating_sub(1),
                    1,
                ));
            }
            _ => self.on_form_action(FormAction::Go(motion)),
        }
    }

    /// Moves on to the next completion. If there are none yet, returns the request for them.
    fn complete(&mut self) -> Option<Request> {
        let Some((argument, typed)) = self.arguments.argument() else {
            let advice = "Put the cursor on the line of the argument to complete.";
            self.remark = Some((StyleRole::Warning, advice.to_owned()));
            return None;
        };
        if let Some(list) = self.received_completions() {
            self.choose_completion((list.chosen + 1) % list.values.len());
            return None;
        }
        self.remark = Some((StyleRole::Dim, "Asking the server…".to_owned()));
        let request = self
            .subject
            .completion(&argument, &typed, &self.arguments.text());
        self.completions = Some(CompletionList {
            argument,
            values: Vec::new(),
            chosen: 0,
        });
        request
    }

    /// Takes the server's values, unless the user has typed more since asking for them.
    pub(in crate::tui) fn on_completions(&mut self, values: Result<Vec<String>, String>) {
        let Some(list) = self.completions.take() else {
            return;
        };
        match values {
            Ok(values) if values.is_empty() => {
                let remark = format!("The server has no completion for {}.", list.argument);
                self.remark = Some((StyleRole::Dim, remark));
            }
            Ok(values) => {
                self.completions = Some(CompletionList { values, ..list });
                self.choose_completion(0);
            }
            Err(error) => self.set_error(&format!("No completions: {error}")),
        }
    }

    fn received_completions(&self) -> Option<&CompletionList> {
        self.completions
            .as_ref()
            .filter(|list| !list.values.is_empty())
    }

    fn choose_completion(&mut self, position: usize) {
        if let Some(list) = &mut self.completions
            && let Some(value) = list.values.get(position)
        {
            self.arguments.set_argument(&list.argument, value);
            list.chosen = position;
            self.was_changed = true;
            self.remark = None;
        }
    }

    /// Builds the message that `action` needs. After an error, the focus is on the field that has
    /// the error.
    fn compose(&mut self, action: Action) -> Result<ComposedMessage, String> {
        let json = self
            .arguments
            .parse()
            .inspect_err(|_| self.set_focus(EditorFocus::Arguments))?;
        let composed = self
            .subject
            .compose(&json)
            .map_err(|error| format!("Not sent: {error}"))?;
        let limit = text::parse_limit(&self.limit.lines().concat())
            .inspect_err(|_| self.set_focus(EditorFocus::Deadline))?;
        let verb = if action == Action::Popup(super::save_call::KIND) {
            "save"
        } else {
            "send"
        };
        let key = keys::key_in(KeyContext::Editor, action);
        self.arguments
            .warn_once_if_invalid(key, verb)
            .inspect_err(|_| self.set_focus(EditorFocus::Arguments))?;
        Ok(match composed {
            // A listen never ends, so it gets a deadline only if the user has changed the limit.
            ComposedMessage::Request(request)
                if request.method() != LISTEN || limit != self.initial_deadline.limit() =>
            {
                ComposedMessage::Request(request.deadline(self.initial_deadline.with_limit(limit)))
            }
            other => other,
        })
    }

    /// The areas of the form, the description and the session. The last two may be empty.
    fn arrange(&self, area: Rect) -> [Rect; 3] {
        // The deadline and a remark go below the fields.
        let height_at = |width| self.arguments.reserved_height(width).saturating_add(5);
        if let Some([editor, session]) = layout::beside_session(area) {
            let height = height_at(editor.width);
            let shows_about = self.about.is_some() && height.saturating_add(5) <= editor.height;
            let height = if shows_about { height } else { editor.height };
            let [form, about] = Layout::vertical([Length(height), Fill(1)]).areas(editor);
            return [form, about, session];
        }
        let height = height_at(area.width / 3 * 2);
        let [editor, session] = layout::above_session(area, height)
            .unwrap_or_else(|| [area.centered(Max(150), Max(height.max(28))), Rect::ZERO]);
        // A form describes its own fields, so on a narrow screen it gets all of the width.
        let shows_about =
            self.about.is_some() && (!self.arguments.is_form() || editor.width >= 120);
        let width = if shows_about { editor.width / 3 } else { 0 };
        let [form, about] = Layout::horizontal([Fill(1), Length(width)]).areas(editor);
        [form, about, session]
    }

    fn draw_arguments(&mut self, area: Rect, buffer: &mut Buffer, surface: &Surface) {
        let theme = surface.theme;
        let (noun, name) = self.subject.title();
        let warning = if self.is_destructive {
            " ! destructive"
        } else {
            ""
        };
        let title = Line::from(vec![
            theme.span(StyleRole::Text, noun),
            theme.span(StyleRole::Strong, text::escape(name)),
            theme.span(StyleRole::Warning, warning),
        ]);
        let has_focus = self.focus == EditorFocus::Arguments;
        self.arguments
            .draw(title, has_focus, area, buffer, theme, surface.click_areas);
    }

    fn draw_limit(&mut self, area: Rect, buffer: &mut Buffer, surface: &Surface) {
        let theme = surface.theme;
        surface.click_areas.add(area, ClickTarget::Deadline);
        let name = if self.initial_deadline.is_renewed_by_progress() {
            "Deadline, renewed by progress"
        } else {
            "Deadline"
        };
        let title = Line::from(vec![
            theme.span(StyleRole::Text, name),
            theme.span(StyleRole::Dim, " (500ms, 5s, none)"),
        ]);
        let has_focus = self.focus == EditorFocus::Deadline;
        draw_field(&mut self.limit, title, has_focus, area, buffer, theme);
    }
}

impl CompletionList {
    fn draw(&self, area: Rect, buffer: &mut Buffer, surface: &Surface) {
        let count = format!("{}: ", text::count(self.values.len(), "completion"));
        let [label, list] = Layout::horizontal([Length(count.len() as u16), Fill(1)])
            .areas(area.inner(Margin::new(1, 0)));
        draw_line(
            &surface.theme.span(StyleRole::Text, count).into(),
            label,
            buffer,
        );
        let values: Vec<_> = self.values.iter().map(String::as_str).collect();
        draw_choices(
            &values,
            Some(self.chosen),
            ClickTarget::Completion,
            list,
            buffer,
            surface.theme,
            surface.click_areas,
        );
    }
}

impl Component<Surface<'_>> for RequestEditor {
    fn key_contexts(&self) -> Vec<KeyContext> {
        if self.arguments.is_renaming() {
            return self.arguments.field_contexts();
        }
        let mut contexts = vec![KeyContext::Editor];
        if self.focus == EditorFocus::Arguments {
            if matches!(
                self.subject,
                EditorSubject::Prompt(_) | EditorSubject::Template(_)
            ) {
                // This goes first, so that a narrow footer still shows it.
                contexts.insert(0, KeyContext::Completing);
            }
            contexts.extend(self.arguments.field_contexts());
            if self.arguments.is_form() {
                contexts.push(KeyContext::FormPaging);
            }
        }
        contexts.extend(self.arguments.contexts());
        contexts.push(KeyContext::Fields);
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
        let theme = surface.theme;
        let [form, about, session] = self.arrange(area);
        self.room_for_session = session;
        let has_remark = self.remark.is_some() || self.received_completions().is_some();
        let remark_height = if has_remark { 2 } else { 0 };
        let [arguments, limit, remark] =
            Layout::vertical([Fill(1), Length(3), Length(remark_height)]).areas(form);
        self.draw_arguments(arguments, buffer, surface);
        self.draw_limit(limit, buffer, surface);
        if let Some((role, words)) = &self.remark {
            draw_remark(*role, words, remark, buffer, theme);
        } else if let Some(list) = self.received_completions() {
            list.draw(remark, buffer, surface);
        }
        if let Some(pager) = &mut self.about
            && !about.is_empty()
        {
            surface.click_areas.add(about, ClickTarget::Text(0));
            let title = theme.span(StyleRole::Text, "About").into();
            draw_pager(pager, title, false, about, buffer, theme);
        }
    }
}

impl Modal for RequestEditor {
    fn layer(&self) -> ModalLayer {
        ModalLayer::Page
    }

    fn on_external_edit(&mut self, draft: ExternalDraft) {
        self.arguments.on_external_edit(draft);
        self.after_edit(true);
    }

    fn room_for_session(&self) -> Rect {
        self.room_for_session
    }
}

/// A time limit as the user would type it.
fn format_limit(limit: Option<Duration>) -> String {
    match limit {
        None => "none".to_owned(),
        Some(limit) if limit.subsec_nanos() == 0 && limit.as_secs() < 600 => {
            format!("{}s", limit.as_secs())
        }
        Some(limit) => humantime::format_duration(limit).to_string(),
    }
}
