//! A JSON object that the user fills in: as a form if it has a schema, and as text on request.

mod draw_rows;
mod fields;

use crossterm::event::KeyEvent;
use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};
use ratatui::text::Line;
use ratatui::widgets::{Block, Borders, Widget};
use serde_json::value::RawValue;
use tui_textarea::{CursorMove, TextArea};

use self::draw_rows::MAX_INPUT_HEIGHT;
use self::fields::{FieldsEditor, describe_problem};
use super::{footer, json_field};
use crate::protocol::Json;
use crate::protocol::schema::{ExactValue, Violation};
use crate::text;
use crate::tui::click_areas::{ClickAreas, ClickTarget, FormTarget};
use crate::tui::component::Surface;
use crate::tui::form::{FormRow, RowContent, SchemaForm, ValueKind};
use crate::tui::keys::{self, Action, FormAction, KeyContext, Motion};
use crate::tui::pager;
use crate::tui::terminal::external::ExternalDraft;
use crate::tui::theme::{StyleRole, Theme};
use crate::tui::widgets::{
    border, cursor_style, draw_choices, draw_line, draw_panel, draw_split, place_cursor,
};

/// The least height of what is below the rows: a separator, the help and the keys.
const HELP_HEIGHT: u16 = 5;
/// Where a description is cut. The help cannot show more than this.
const MAX_HELP_LENGTH: usize = 4000;

/// Edits one JSON object. Each edit returns whether the value may have changed.
#[derive(Default)]
pub(in crate::tui) struct FormPane {
    schema: Option<ExactValue>,
    /// The form, if the schema can have one. It is hidden while there is a `source`.
    fields: Option<FieldsEditor>,
    /// The JSON text, while the user edits the text instead of the form. Always set without
    /// `fields`.
    source: Option<JsonSource>,
    /// Why the text is shown although there is a schema.
    form_error: Option<String>,
    /// The JSON that breaks the schema, once the user has been warned and may send it anyway.
    warned_text: Option<String>,
}

/// The value as JSON text that the user edits.
struct JsonSource {
    area: TextArea<'static>,
    /// How the text breaks the schema, or why it is not valid JSON.
    violations: Result<Vec<Violation>, String>,
}

impl FormPane {
    /// A pane that holds text, until [`Self::set_schema`] gives it a schema.
    pub(in crate::tui) fn with_text(json: &str) -> Self {
        let mut pane = Self::default();
        pane.show_text(json);
        pane
    }

    /// A new form for `schema`. If the schema cannot have a form, the pane holds `{}` as text.
    pub(in crate::tui) fn blank(schema: ExactValue) -> Self {
        match SchemaForm::new(&schema) {
            Ok(form) => {
                let mut fields = FieldsEditor::new(form);
                fields.reset_focus_and_history();
                Self {
                    schema: Some(schema),
                    fields: Some(fields),
                    ..Self::default()
                }
            }
            Err(error) => Self {
                schema: Some(schema),
                form_error: Some(error.to_string()),
                ..Self::with_text("{}")
            },
        }
    }

    /// Labels the fields with their titles, for a user who does not care about keys.
    pub(in crate::tui) fn with_titles(mut self) -> Self {
        if let Some(fields) = &mut self.fields {
            fields.shows_titles = true;
        }
        self
    }

    /// Changes the schema. The value and the focus are kept, because the user may be typing.
    pub(in crate::tui) fn set_schema(&mut self, schema: ExactValue) {
        if self.schema.as_ref() == Some(&schema) {
            return;
        }
        let text = self.text();
        let form = SchemaForm::new(&schema);
        let is_first_schema = self.schema.replace(schema).is_none();
        let form_error = form.as_ref().err().map(ToString::to_string);
        match (form, self.shown_fields_mut()) {
            (Ok(form), Some(fields)) => fields.replace_form(form),
            (Err(_), Some(_)) => {
                self.fields = None;
                self.show_text(&text);
            }
            (form, None) => {
                self.fields = form.ok().map(FieldsEditor::new);
                self.check_text();
            }
        }
        self.form_error = form_error;
        self.warned_text = None;
        if is_first_schema {
            // Text that is not valid JSON stays text.
            _ = self.show_form();
            if let Some(fields) = &mut self.fields {
                fields.reset_focus_and_history();
            }
        }
    }

    /// The value as text. Text that the user edits need not be valid JSON.
    pub(in crate::tui) fn text(&self) -> String {
        match (&self.source, &self.fields) {
            (Some(source), _) => source.area.lines().join("\n"),
            (None, fields) => {
                let json = fields
                    .as_ref()
                    .map(|fields| fields.form.json())
                    .unwrap_or_default();
                Json::parse(&json).map(Json::pretty).unwrap_or_default()
            }
        }
    }

    /// Whether the form is shown, and not the text.
    pub(in crate::tui) fn is_form(&self) -> bool {
        self.source.is_none()
    }

    /// The key contexts that apply to the pane as a whole.
    pub(in crate::tui) fn contexts(&self) -> Vec<KeyContext> {
        match self.fields {
            Some(_) if self.is_form() => vec![KeyContext::AsForm, KeyContext::ExternalEditing],
            Some(_) => vec![KeyContext::AsJson, KeyContext::ExternalEditing],
            None => vec![KeyContext::ExternalEditing],
        }
    }

    /// Whether the key of a map entry is being edited. No other key bindings apply then.
    pub(in crate::tui) fn is_renaming(&self) -> bool {
        self.shown_fields().is_some_and(FieldsEditor::is_renaming)
    }

    /// The key contexts that apply to the field with the focus.
    pub(in crate::tui) fn field_contexts(&self) -> Vec<KeyContext> {
        self.shown_fields()
            .map(FieldsEditor::contexts)
            .unwrap_or_default()
    }

    /// Moves to a neighbouring field, and says whether there was one.
    pub(in crate::tui) fn focus_neighbour(&mut self, forward: bool) -> bool {
        self.shown_fields_mut()
            .is_some_and(|fields| fields.focus_neighbour(forward))
    }

    /// Puts the focus on the first field or, if the user came backwards, on the last.
    pub(in crate::tui) fn focus_first_or_last(&mut self, forward: bool) {
        if let Some(fields) = self.shown_fields_mut() {
            fields.focus(if forward { 0 } else { usize::MAX });
        }
    }

    /// Handles a key that is bound to no action, as text.
    pub(in crate::tui) fn type_key(&mut self, key: KeyEvent) -> bool {
        match self.shown_fields_mut() {
            Some(fields) => fields.type_key(key),
            None => self.edit_text(|area| area.input(key)),
        }
    }

    pub(in crate::tui) fn paste(&mut self, pasted: &str) -> bool {
        match self.shown_fields_mut() {
            Some(fields) => fields.paste(pasted),
            None => self.edit_text(|area| area.insert_str(pasted)),
        }
    }

    pub(in crate::tui) fn on_form_action(&mut self, action: FormAction) -> Result<bool, String> {
        match action {
            FormAction::ToggleJson if self.is_form() => self.show_text(&self.text()),
            FormAction::ToggleJson => self.show_form()?,
            FormAction::Go(motion) if let Some(source) = &mut self.source => {
                let is_up = motion == Motion::Up;
                source.area.move_cursor(if is_up {
                    CursorMove::Up
                } else {
                    CursorMove::Down
                });
            }
            _ => {
                return self
                    .shown_fields_mut()
                    .map_or(Ok(false), |fields| fields.on_action(action));
            }
        }
        Ok(false)
    }

    pub(in crate::tui) fn click(&mut self, target: FormTarget) -> bool {
        if let (Some(source), FormTarget::Input(position)) = (&mut self.source, target) {
            place_cursor(&mut source.area, position);
        }
        self.shown_fields_mut()
            .is_some_and(|fields| fields.click(target))
    }

    /// The name and text of the argument that the cursor is in.
    pub(in crate::tui) fn argument(&self) -> Option<(String, String)> {
        match &self.source {
            Some(source) => json_field::member_at_cursor(&source.area),
            None => self.fields.as_ref()?.argument(),
        }
    }

    /// Sets the argument that the cursor is in to a string.
    pub(in crate::tui) fn set_argument(&mut self, name: &str, value: &str) {
        match self.shown_fields_mut() {
            Some(fields) => fields.set_text(value),
            None => {
                self.edit_text(|area| {
                    json_field::set_member_at_cursor(area, name, value);
                    true
                });
            }
        }
    }

    /// What to open in the user's own editor: the string with the focus if that string has several
    /// lines, or else the whole JSON.
    pub(in crate::tui) fn draft(&self) -> ExternalDraft {
        match self.shown_fields().and_then(FieldsEditor::multiline_text) {
            Some(text) => ExternalDraft::Text(text),
            None => ExternalDraft::Json(self.text()),
        }
    }

    /// Takes the [`Self::draft`] that the user has edited in their own editor.
    pub(in crate::tui) fn on_external_edit(&mut self, draft: ExternalDraft) {
        match (draft, self.shown_fields_mut()) {
            (ExternalDraft::Text(text), Some(fields)) => fields.set_text(&text),
            (ExternalDraft::Json(json), Some(_)) => {
                self.show_text(&json);
                _ = self.show_form();
            }
            (ExternalDraft::Text(text) | ExternalDraft::Json(text), None) => self.show_text(&text),
        }
    }

    /// The value as JSON. If the text is not valid JSON, the cursor moves to the error.
    pub(in crate::tui) fn parse(&mut self) -> Result<Box<RawValue>, String> {
        match &mut self.source {
            Some(source) => json_field::parse(&mut source.area),
            None => RawValue::from_string(self.text()).map_err(|error| error.to_string()),
        }
    }

    /// Fails at the first try to use a value that breaks the schema, and moves the focus to the
    /// problem. The message says that pressing `key` again will `verb` the value anyway.
    pub(in crate::tui) fn warn_once_if_invalid(
        &mut self,
        key: &str,
        verb: &str,
    ) -> Result<(), String> {
        let Some(Violation { path, problem }) = self.violations().first() else {
            return Ok(());
        };
        let name = if path.is_empty() {
            "The top level"
        } else {
            path
        };
        let first_problem = describe_problem(name, problem);
        let text = self.text();
        if self.warned_text.as_ref() == Some(&text) {
            return Ok(());
        }
        self.warned_text = Some(text);
        let problem = self
            .shown_fields_mut()
            .and_then(FieldsEditor::focus_problem)
            .unwrap_or(first_problem);
        // Shortened, so that the advice fits on the same line.
        let problem = text::shorten(&problem, 100);
        Err(format!("{problem}. {key} again {verb}s it anyway."))
    }

    /// Until the user tries to send the value, a required field that is still empty is not an error.
    fn tolerates_unfilled(&self) -> bool {
        self.warned_text.is_none()
    }

    fn violations(&self) -> &[Violation] {
        match (&self.source, &self.fields) {
            (Some(source), _) => source.violations.as_deref().unwrap_or_default(),
            (None, fields) => fields
                .as_ref()
                .map_or(&[], |fields| fields.form.violations()),
        }
    }

    fn shown_fields(&self) -> Option<&FieldsEditor> {
        if self.is_form() {
            self.fields.as_ref()
        } else {
            None
        }
    }

    fn shown_fields_mut(&mut self) -> Option<&mut FieldsEditor> {
        if self.is_form() {
            self.fields.as_mut()
        } else {
            None
        }
    }

    fn show_text(&mut self, text: &str) {
        self.source = Some(JsonSource {
            area: json_field::new(text),
            violations: Ok(Vec::new()),
        });
        self.check_text();
    }

    /// Switches from the text to the form. Text that cannot be shown as a form stays as it is.
    fn show_form(&mut self) -> Result<(), String> {
        let (Some(source), Some(fields)) = (&mut self.source, &mut self.fields) else {
            return Ok(());
        };
        let json = json_field::parse(&mut source.area)?;
        match fields.load(Json::from(&*json)) {
            Ok(()) => {
                self.form_error = None;
                self.source = None;
            }
            Err(error) => self.form_error = Some(error.to_string()),
        }
        Ok(())
    }

    fn edit_text(&mut self, change: impl FnOnce(&mut TextArea<'static>) -> bool) -> bool {
        let has_changed = self
            .source
            .as_mut()
            .is_some_and(|source| change(&mut source.area));
        if has_changed {
            self.check_text();
        }
        has_changed
    }

    /// Checks the text against the schema.
    fn check_text(&mut self) {
        let (Some(source), Some(fields)) = (&mut self.source, &self.fields) else {
            return;
        };
        let text = source.area.lines().join("\n");
        let text = if text.trim().is_empty() { "{}" } else { &text };
        source.violations = match Json::parse(text) {
            Ok(_) => Ok(fields.form.check(text)),
            Err(error) => Err(format!("Not JSON: {error}")),
        };
        self.form_error = None;
    }

    /// Whether the value is valid, in a few words for the border. `None` without a form.
    fn validity(&self) -> Option<(StyleRole, String)> {
        let fields = self.fields.as_ref()?;
        if self
            .source
            .as_ref()
            .is_some_and(|source| source.violations.is_err())
        {
            return Some((StyleRole::Error, "✗ not JSON".to_owned()));
        }
        let unfilled = if self.is_form() && self.tolerates_unfilled() {
            fields
                .form
                .rows()
                .iter()
                .filter(|row| row.is_yet_to_fill())
                .count()
        } else {
            0
        };
        Some(match self.violations().len() {
            0 => (StyleRole::Ok, "✓ valid".to_owned()),
            count if count <= unfilled => (StyleRole::Dim, format!("{unfilled} to fill in")),
            count => (
                StyleRole::Error,
                format!("✗ {}", text::count(count - unfilled, "problem")),
            ),
        })
    }
}

// Drawing: the rows or the text, and below them help for the field with the focus.
impl FormPane {
    /// The height at which every row shows.
    pub(in crate::tui) fn height(&self) -> u16 {
        let lines = match (&self.source, &self.fields) {
            (Some(source), _) => source.area.lines().len(),
            (None, Some(fields)) => fields.form.rows().len(),
            (None, None) => 0,
        };
        u16::try_from(lines.max(3))
            .unwrap_or(u16::MAX)
            .saturating_add(HELP_HEIGHT + 2)
    }

    /// [`Self::height`] with room to type a few lines and for the longest description, so that the
    /// height need not change when the focus moves.
    pub(in crate::tui) fn reserved_height(&self, width: u16) -> u16 {
        let rows = self
            .shown_fields()
            .into_iter()
            .flat_map(|fields| fields.form.rows());
        let longest = rows
            .map(|row| row.variant().description.len())
            .max()
            .unwrap_or(0);
        let help_lines =
            longest.min(MAX_HELP_LENGTH) / usize::from(width.saturating_sub(10).max(1));
        let input_lines = self.input_lines().unwrap_or(0).clamp(2, MAX_INPUT_HEIGHT);
        self.height()
            .saturating_add((help_lines + input_lines) as u16)
    }

    /// The number of lines in the field that is being typed in.
    fn input_lines(&self) -> Option<usize> {
        let (_, input) = self.shown_fields()?.input.as_ref()?;
        Some(input.lines().len())
    }

    pub(in crate::tui) fn draw(
        &mut self,
        title: Line,
        has_focus: bool,
        area: Rect,
        buffer: &mut Buffer,
        theme: &Theme,
        click_areas: &ClickAreas,
    ) {
        let inner = draw_panel(title, border(has_focus), area, buffer, theme);
        if area.height > 1
            && let Some((role, words)) = self.validity()
        {
            let bottom_border = Rect {
                y: area.bottom() - 1,
                height: 1,
                ..inner
            };
            let validity = theme.span(role, format!(" {words} ")).into();
            draw_split(&Line::default(), &validity, bottom_border, buffer);
        }

        let help = wrap_paragraphs(&self.help(has_focus), inner.width, theme);
        let help_height = self.help_height(help.len(), inner.height);
        let [body, below] = Layout::vertical([Fill(1), Length(help_height)]).areas(inner);
        let separator = Block::new()
            .borders(Borders::TOP)
            .border_style(theme[StyleRole::Border]);
        let [help_area, keys_area] = Layout::vertical([Fill(1), Length(self.is_form().into())])
            .areas(separator.inner(below));
        separator.render(below, buffer);
        for (index, (line, row)) in help.iter().zip(help_area.rows()).enumerate() {
            draw_line(line, row, buffer);
            if row.bottom() == help_area.bottom() && index + 1 < help.len() {
                let ellipsis = theme.span(StyleRole::Dim, " …").into();
                draw_split(&Line::default(), &ellipsis, row, buffer);
            }
        }
        if has_focus
            && let Some(fields) = self.shown_fields()
            && fields.is_choosing()
            && let Some(row) = fields.row()
        {
            let labels = row.variant().choice_labels();
            let [line, _] = Layout::vertical([Length(1), Fill(1)]).areas(help_area);
            let target = |index| ClickTarget::Form(FormTarget::Choice(index));
            draw_choices(
                &labels,
                row.chosen(),
                target,
                line,
                buffer,
                theme,
                click_areas,
            );
        }
        if has_focus && !self.is_renaming() {
            let keys_area = keys_area.outer(Margin::new(1, 0));
            let surface = Surface { theme, click_areas };
            footer::draw_keys(&self.field_contexts(), keys_area, buffer, &surface);
        }

        let tolerates_unfilled = self.tolerates_unfilled();
        if let Some(source) = &mut self.source {
            source.area.set_cursor_style(cursor_style(has_focus));
            source.area.set_selection_style(theme[StyleRole::Badge]);
            source.area.render(body, buffer);
            click_areas.add_input(body);
        } else if let Some(fields) = &mut self.fields {
            draw_rows::draw(
                fields,
                has_focus,
                tolerates_unfilled,
                body,
                buffer,
                theme,
                click_areas,
            );
        }
    }

    /// The height for `lines` lines of help. The help grows into the room that the rows leave empty.
    fn help_height(&self, lines: usize, pane_height: u16) -> u16 {
        let wanted = |extra_lines| u16::try_from(lines + extra_lines).unwrap_or(u16::MAX);
        let input_height = self
            .input_lines()
            .map_or(0, |lines| lines.clamp(3, MAX_INPUT_HEIGHT) as u16);
        let body_height = (self.height() - HELP_HEIGHT - 2).saturating_add(input_height);
        let spare = pane_height.saturating_sub(body_height);
        if self.is_form() && pane_height > HELP_HEIGHT + 1 {
            wanted(2).min(spare.max(pane_height / 3)).max(HELP_HEIGHT)
        } else if !self.is_form() && lines > 0 {
            wanted(1).min(spare).max(3)
        } else {
            0
        }
    }

    /// The paragraphs of the help, not yet escaped or wrapped.
    fn help(&self, has_focus: bool) -> Vec<(StyleRole, String)> {
        let mut paragraphs = Vec::new();
        let fields = self.shown_fields();
        match (fields, &self.form_error) {
            // The choices are drawn over this empty line.
            (Some(fields), _) if has_focus && fields.is_choosing() => {
                paragraphs.push((StyleRole::Text, String::new()))
            }
            (None, Some(error)) => {
                paragraphs.push((StyleRole::Warning, format!("No form: {error}")))
            }
            _ => {}
        }
        if let Some(problem) = self.problem_for_help() {
            paragraphs.push((StyleRole::Error, format!("✗ {problem}")));
        }
        if let Some(fields) = fields
            && let Some(row) = fields.row()
        {
            paragraphs.push((StyleRole::Dim, describe_field(row, fields.shows_titles)));
            let words: Vec<_> = row.variant().description.split_whitespace().collect();
            if !words.is_empty() {
                paragraphs.push((StyleRole::Text, words.join(" ")));
            }
        }
        paragraphs
    }

    /// The problem of the field with the focus, or else one that no row shows.
    fn problem_for_help(&self) -> Option<String> {
        let first_violation = self.violations().first().map(ToString::to_string);
        let Some(fields) = self.shown_fields() else {
            let syntax_error = self.source.as_ref()?.violations.as_ref().err();
            return syntax_error.cloned().or(first_violation);
        };
        if fields.form.rows().iter().all(|row| row.problem.is_none()) {
            return first_violation;
        }
        let row = fields.row()?;
        if self.tolerates_unfilled() && row.is_yet_to_fill() {
            return None;
        }
        // The description of the field already says that the field is required.
        if row.problem.as_deref() == Some("required") {
            return None;
        }
        row.problem.clone()
    }
}

fn wrap_paragraphs(
    paragraphs: &[(StyleRole, String)],
    width: u16,
    theme: &Theme,
) -> Vec<Line<'static>> {
    let mut lines = Vec::new();
    for (role, paragraph) in paragraphs {
        let paragraph = text::shorten(paragraph, MAX_HELP_LENGTH);
        for row in pager::rows_of(&text::escape(&paragraph), width) {
            lines.push(theme.span(*role, row.trim()).into());
        }
    }
    lines
}

/// One line on what a field may hold, and which keys fill it in.
fn describe_field(row: &FormRow, shows_titles: bool) -> String {
    let variant = row.variant();
    let mut facts = Vec::new();
    // The title is repeated in full, because the row's caption may be cut short.
    match row.informative_title() {
        Some(title) if shows_titles => facts.push(format!("{title} ({})", row.label)),
        Some(title) => facts.push(title.to_owned()),
        None => {}
    }
    let mut types = if row.is_union() {
        row.variant_names().0
    } else {
        vec![variant.name.as_str()]
    };
    if row.is_nullable() {
        types.push("null");
    }
    facts.push(types.join(" | "));
    facts.extend_from_slice(&variant.limits);
    if row.is_required {
        facts.push("required".to_owned());
    }
    let is_container = matches!(variant.kind, ValueKind::List | ValueKind::Object);
    if is_container && matches!(row.content, RowContent::Unset | RowContent::Null) {
        let key = keys::key_for(Action::Form(FormAction::Enter));
        facts.push(format!("{key} opens it"));
    }
    if row.offered_default().is_some() {
        let key = keys::key_for(Action::Form(FormAction::TakeDefault));
        facts.push(format!("{key} takes the default"));
    }
    facts.join(" · ")
}
