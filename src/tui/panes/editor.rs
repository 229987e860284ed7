//! The editor for a request's arguments and its deadline.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length, Max};
use ratatui::layout::{Layout, Rect};
use ratatui::text::Line;
use tui_textarea::TextArea;

use super::form::FormPane;
use super::item::Item;
use crate::client::{Deadline, Request};
use crate::text;
use crate::tui::document::Document;
use crate::tui::external::Draft;
use crate::tui::keys::{Context, Filling};
use crate::tui::pager::Pager;
use crate::tui::subject::{Composed, Subject};
use crate::tui::theme::{Role, Theme};
use crate::tui::widgets::{clear, draw_field, draw_pager, draw_remark, text_field};
use crate::wire::{Json, LISTEN};

const ANYTHING: &str = "{\n  \"method\": \"\",\n  \"params\": {}\n}";
const ABOUT_ANYTHING: &str = "mcptick adds the id, and the _meta that the revision requires.\n\n\
    A method that starts with notifications/ is sent as a notification. \"notification\": true or \
    false overrides that.";

pub(in crate::tui) struct Editor {
    pub(in crate::tui) subject: Subject,
    arguments: FormPane,
    is_destructive: bool,
    limit: TextArea<'static>,
    /// Whether progress renews the limit, which the editor leaves as it is.
    policy: Deadline,
    is_on_limit: bool,
    was_changed: bool,
    /// A mistake, or the server's completions.
    remark: Option<(Role, String)>,
    /// The argument that the server completed, and its values with the one in the text first.
    completions: Option<(String, Vec<String>)>,
    about: Option<Pager>,
}

impl Editor {
    pub(in crate::tui) fn for_item(subject: Subject, item: &Item, deadline: Deadline) -> Self {
        Self::new(subject, FormPane::blank(item.arguments()), deadline).about(item)
    }

    pub(in crate::tui) fn for_json(
        subject: Subject,
        json: Option<Json>,
        deadline: Deadline,
    ) -> Self {
        let text = json.map_or("{}".to_owned(), Json::pretty);
        Self::new(subject, FormPane::with_text(&text), deadline)
    }

    pub(in crate::tui) fn for_anything(deadline: Deadline) -> Self {
        Self::new(Subject::Anything, FormPane::with_text(ANYTHING), deadline)
            .beside(Document::of_note(ABOUT_ANYTHING))
    }

    fn new(subject: Subject, arguments: FormPane, policy: Deadline) -> Self {
        let limit = policy.limit().map_or("none".to_owned(), |limit| match limit.subsec_nanos() {
            0 if limit.as_secs() < 600 => format!("{}s", limit.as_secs()),
            _ => humantime::format_duration(limit).to_string(),
        });
        let limit = text_field(&limit);
        Self {
            subject,
            arguments,
            is_destructive: false,
            limit,
            policy,
            is_on_limit: false,
            was_changed: false,
            remark: None,
            completions: None,
            about: None,
        }
    }

    /// Makes the arguments a form for `item`, and shows its description beside them.
    pub(in crate::tui) fn about(mut self, item: &Item) -> Self {
        self.follow(item);
        self.focus(false);
        self
    }

    /// Takes on `item`'s definition, and keeps what was typed.
    pub(in crate::tui) fn follow(&mut self, item: &Item) {
        self.arguments.describe(item.arguments());
        self.is_destructive = item.is_destructive;
        self.about.get_or_insert_default().open(item.summary());
    }

    fn beside(mut self, document: Document) -> Self {
        self.about.get_or_insert_default().open(document);
        self.focus(false);
        self
    }

    pub(in crate::tui) fn was_changed(&self) -> bool {
        self.was_changed
    }

    pub(in crate::tui) fn contexts(&self) -> Vec<Context> {
        let mut contexts = vec![Context::Editor];
        if !self.is_on_limit {
            let can_complete = matches!(self.subject, Subject::Prompt(_) | Subject::Template(_));
            contexts.extend(self.arguments.field_contexts());
            contexts.extend(can_complete.then_some(Context::Completing));
        }
        [contexts, self.arguments.contexts(), vec![Context::Fields]].concat()
    }

    pub(in crate::tui) fn switch_field(&mut self, forward: bool) {
        self.completions = None;
        if self.is_on_limit {
            self.arguments.enter(forward);
            self.focus(false);
        } else if !self.arguments.step(forward) {
            self.focus(true);
        }
    }

    fn focus(&mut self, on_limit: bool) {
        self.is_on_limit = on_limit;
        if on_limit { self.limit.select_all() } else { self.limit.cancel_selection() }
    }

    pub(in crate::tui) fn type_key(&mut self, key: KeyEvent) {
        let has_changed = match key.code {
            _ if !self.is_on_limit => self.arguments.type_key(key),
            KeyCode::Enter => false,
            _ => self.limit.input(key),
        };
        self.edited(has_changed);
    }

    pub(in crate::tui) fn paste(&mut self, pasted: &str) {
        let has_changed = if self.is_on_limit {
            self.limit.insert_str(pasted.trim())
        } else {
            self.arguments.paste(pasted)
        };
        self.edited(has_changed);
    }

    pub(in crate::tui) fn fill(&mut self, filling: Filling) {
        self.focus(false);
        self.remark = None;
        match self.arguments.fill(filling) {
            Ok(has_changed) => self.edited(has_changed),
            Err(problem) => self.remark = Some((Role::Error, format!("✗ {problem}"))),
        }
    }

    pub(in crate::tui) fn draft(&self) -> Draft {
        self.arguments.draft()
    }

    pub(in crate::tui) fn take_back(&mut self, draft: Draft) {
        self.arguments.take_back(draft);
        self.edited(true);
    }

    fn edited(&mut self, has_changed: bool) {
        self.completions = None;
        if has_changed {
            (self.was_changed, self.remark) = (true, None);
        }
    }

    /// Moves on to the next completion, or returns the request that asks for some.
    pub(in crate::tui) fn complete(&mut self) -> Option<Request> {
        let Some((name, start)) = self.arguments.argument() else {
            self.remark = Some((
                Role::Warning,
                "Put the cursor on the line of the argument to complete.".to_owned(),
            ));
            return None;
        };
        if let Some((_, mut values)) =
            self.completions.take().filter(|(_, values)| !values.is_empty())
        {
            values.rotate_left(1);
            self.show_completions(name, values);
            return None;
        }
        self.remark = Some((Role::Dim, "Asking the server…".to_owned()));
        let request = self.subject.completion(&name, &start, &self.arguments.text());
        self.completions = Some((name, Vec::new()));
        request
    }

    /// Takes the server's values, unless the user has gone on typing.
    pub(in crate::tui) fn on_completions(&mut self, values: Result<Vec<String>, String>) {
        match (self.completions.take(), values) {
            (Some((name, _)), Ok(values)) => self.show_completions(name, values),
            (Some(_), Err(problem)) => {
                self.remark = Some((Role::Error, format!("✗ No completions: {problem}")))
            }
            (None, _) => {}
        }
    }

    fn show_completions(&mut self, name: String, values: Vec<String>) {
        self.remark = Some(match values.first() {
            Some(first) => {
                self.arguments.set_argument(&name, first);
                self.was_changed = true;
                (
                    Role::Text,
                    format!("{}: {}", text::count(values.len(), "completion"), values.join(" · ")),
                )
            }
            None => (Role::Dim, format!("The server has no completion for {name}.")),
        });
        self.completions = Some((name, values));
    }

    /// What to send. If the text has a mistake, the cursor goes there instead.
    pub(in crate::tui) fn compose(&mut self) -> Option<Composed> {
        let composed = self.try_compose();
        composed.map_err(|problem| self.remark = Some((Role::Error, format!("✗ {problem}")))).ok()
    }

    fn try_compose(&mut self) -> Result<Composed, String> {
        let json = self.arguments.parse().inspect_err(|_| self.focus(false))?;
        let composed =
            self.subject.compose(&json).map_err(|problem| format!("Not sent: {problem}"))?;
        let limit =
            text::parse_limit(&self.limit.lines().concat()).inspect_err(|_| self.focus(true))?;
        self.arguments.confirm().inspect_err(|_| self.focus(false))?;
        Ok(match composed {
            // A listen never ends, so the usual deadline is not meant for it.
            Composed::Request(request)
                if request.method() != LISTEN || limit != self.policy.limit() =>
            {
                Composed::Request(request.deadline(self.policy.with_limit(limit)))
            }
            other => other,
        })
    }

    pub(in crate::tui) fn draw(&mut self, area: Rect, buffer: &mut Buffer, theme: &Theme) {
        clear(area, buffer, theme);
        let height = self.arguments.height().saturating_add(5).max(28);
        let area = area.centered(Max(150), Max(height));
        // A form describes its fields itself, and needs the room more.
        let has_room = !self.arguments.is_form() || area.width >= 120;
        let about_share = self.about.as_ref().filter(|_| has_room).map_or(0, |_| 2);
        let [form, about] =
            Layout::horizontal([Fill(1), Length(area.width * about_share / 6)]).areas(area);
        let remark_height = self.remark.as_ref().map_or(0, |_| 2);
        let [arguments, limit, remark] =
            Layout::vertical([Fill(1), Length(3), Length(remark_height)]).areas(form);

        let (noun, name) = self.subject.title();
        let title = Line::from(vec![
            theme.span(Role::Text, noun),
            theme.span(Role::Strong, text::escape(name)),
            theme.span(Role::Warning, if self.is_destructive { " ! destructive" } else { "" }),
        ]);
        self.arguments.draw(title, !self.is_on_limit, arguments, buffer, theme);
        let renews =
            if self.policy.is_renewed_by_progress() { ", renewed by progress" } else { "" };
        let title = vec![
            theme.span(Role::Text, format!("Deadline{renews}")),
            theme.span(Role::Dim, " (500ms, 5s, none)"),
        ];
        draw_field(&mut self.limit, title.into(), self.is_on_limit, limit, buffer, theme);

        if let Some((role, words)) = &self.remark {
            draw_remark(*role, words, remark, buffer, theme);
        }
        if let Some(pager) = self.about.as_mut().filter(|_| has_room) {
            draw_pager(pager, theme.span(Role::Text, "About").into(), false, about, buffer, theme);
        }
    }
}
