//! The rows of a form as the user edits them: which row has the focus, and what keys do there.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::style::Style;
use tui_textarea::{CursorMove, TextArea, WrapMode};

use crate::protocol::Json;
use crate::text;
use crate::tui::click_areas::FormTarget;
use crate::tui::form::{
    FormEdit, FormError, FormRow, InputMode, RowContent, SchemaForm, ValueKind,
};
use crate::tui::keys::{FormAction, KeyContext, Motion};
use crate::tui::widgets::{place_cursor, text_field};

/// How many lists and objects one typed letter may open. A recursive schema has an unlimited
/// number.
const MAX_OPENED: usize = 6;

/// A form with a focus and a text cursor. Each edit returns whether the value may have changed.
pub(super) struct FieldsEditor {
    pub(super) form: SchemaForm,
    /// The index of the row with the focus.
    pub(super) cursor: usize,
    /// The text of the row with the focus, if that row takes typing.
    pub(super) input: Option<(InputMode, TextArea<'static>)>,
    /// The letters that were typed so far to pick a choice.
    choice_prefix: String,
    /// Whether rows show their titles instead of their keys.
    pub(super) shows_titles: bool,
    /// The first row in view, and how many rows fitted when the form was last drawn.
    pub(super) top: usize,
    pub(super) height: usize,
}

impl FieldsEditor {
    pub(super) fn new(form: SchemaForm) -> Self {
        Self {
            form,
            cursor: 0,
            input: None,
            choice_prefix: String::new(),
            shows_titles: false,
            top: 0,
            height: 0,
        }
    }

    /// Clears the undo history, and puts the focus where the user will most likely type.
    pub(super) fn reset_focus_and_history(&mut self) {
        self.form.clear_history();
        let has_variants = self.form.rows().first().is_some_and(FormRow::is_union);
        let index = if has_variants {
            0
        } else {
            self.form.first_input(0)
        };
        self.focus(index);
    }

    /// Continues in a form for another schema. The value, focus and text cursor are kept.
    pub(super) fn replace_form(&mut self, mut form: SchemaForm) {
        form.copy_value_from(&self.form);
        let same_row = self.row().and_then(|row| form.position_of(row));
        let was_renaming = self.is_renaming();
        let old_mode = self.input_mode();
        let old_input = self.input.take();
        let old_prefix = std::mem::take(&mut self.choice_prefix);
        self.form = form;
        self.focus(same_row.unwrap_or(self.cursor));
        let input_still_fits = if was_renaming {
            self.row().is_some_and(FormRow::is_map_entry)
        } else {
            old_mode == self.input_mode()
        };
        if same_row.is_some() && input_still_fits {
            self.input = old_input;
            self.choice_prefix = old_prefix;
        }
    }

    pub(super) fn load(&mut self, json: Json) -> Result<(), FormError> {
        self.form.load(json)?;
        self.focus(self.cursor);
        Ok(())
    }

    /// The row with the focus.
    pub(super) fn row(&self) -> Option<&FormRow> {
        self.form.rows().get(self.cursor)
    }

    fn input_mode(&self) -> Option<InputMode> {
        self.input.as_ref().map(|(mode, _)| *mode)
    }

    /// The key contexts that apply to the row with the focus.
    pub(super) fn contexts(&self) -> Vec<KeyContext> {
        let Some(row) = self.row() else {
            return Vec::new();
        };
        if self.is_renaming() {
            return vec![KeyContext::Renaming];
        }
        let is_blank = match &self.input {
            Some((_, area)) => area.is_empty(),
            None => true,
        };
        // Holding backspace down must not remove an item or a whole object.
        let is_scalar = matches!(row.content, RowContent::Value(_) | RowContent::Null);
        let candidates = [
            (KeyContext::Union, row.is_union()),
            (KeyContext::MapEntry, row.is_map_entry()),
            (KeyContext::Value, !row.is_add_row() && !row.is_top_level()),
            (KeyContext::ListItem, row.is_in_list()),
            (KeyContext::Text, self.input_mode() == Some(InputMode::Text)),
            (
                KeyContext::UnsetWithDefault,
                row.offered_default().is_some(),
            ),
            (KeyContext::Choice, self.is_choosing()),
            (
                KeyContext::BlankUnion,
                is_blank && row.is_union() && !self.is_choosing(),
            ),
            (KeyContext::Blank, is_blank && is_scalar),
            (KeyContext::WithoutText, self.input.is_none()),
            (
                KeyContext::NotTyping,
                self.is_choosing() && self.choice_prefix.is_empty(),
            ),
            (KeyContext::Field, true),
        ];
        candidates
            .into_iter()
            .filter(|(_, applies)| *applies)
            .map(|(context, _)| context)
            .collect()
    }

    /// Whether the row with the focus picks among fixed values.
    pub(super) fn is_choosing(&self) -> bool {
        let Some(row) = self.row() else { return false };
        // While a constant's name is typed, its remaining letters must not go to the next field.
        let takes_letters = !row.is_constant() || !self.choice_prefix.is_empty();
        self.input.is_none()
            && row.variant().kind == ValueKind::Choice
            && !row.is_add_row()
            && takes_letters
    }

    /// Whether the input holds a new key for an existing map entry.
    pub(super) fn is_renaming(&self) -> bool {
        self.input_mode() == Some(InputMode::Key) && self.row().is_some_and(FormRow::is_map_entry)
    }

    fn takes_text(&self) -> bool {
        self.input.is_some() || self.is_choosing()
    }

    /// Moves the focus to a row that takes text. Returns whether it opened or added anything.
    fn focus_text_input(&mut self) -> bool {
        let mut has_opened = false;
        for _ in 0..MAX_OPENED {
            if self.takes_text() {
                break;
            }
            let index = self.cursor;
            has_opened |= self.edit(FormEdit::Open);
            self.focus(self.form.input_for(index));
        }
        has_opened
    }

    /// Puts the focus on the row `index`, or on the last row if there are fewer.
    pub(super) fn focus(&mut self, index: usize) {
        self.cursor = index.min(self.form.rows().len().saturating_sub(1));
        self.choice_prefix.clear();
        self.input = self.row().and_then(FormRow::input).map(|(mode, text)| {
            let mut area = TextArea::from(text.split('\n'));
            area.set_cursor_line_style(Style::new());
            area.set_wrap_mode(WrapMode::Glyph);
            area.move_cursor(CursorMove::Bottom);
            area.move_cursor(CursorMove::End);
            (mode, area)
        });
    }

    /// Puts the focus on the first row that has a problem, and describes the problem.
    pub(super) fn focus_problem(&mut self) -> Option<String> {
        let index = self
            .form
            .rows()
            .iter()
            .position(|row| row.problem.is_some())?;
        if index != self.cursor {
            self.focus(index);
        }
        let row = self.row()?;
        Some(describe_problem(
            row.caption(self.shows_titles),
            row.problem.as_ref()?,
        ))
    }

    /// Moves the focus to the next or previous row, and returns whether there was one.
    pub(super) fn focus_neighbour(&mut self, forward: bool) -> bool {
        if forward && self.add_key() {
            return true;
        }
        match self.cursor.checked_add_signed(if forward { 1 } else { -1 }) {
            Some(next) if next < self.form.rows().len() => {
                self.focus(next);
                true
            }
            _ => false,
        }
    }

    pub(super) fn on_action(&mut self, action: FormAction) -> Result<bool, String> {
        Ok(match action {
            FormAction::Enter if self.multiline_text().is_some() => {
                self.on_action(FormAction::NewLine)?
            }
            FormAction::Enter => {
                let has_added = self.add_key() || self.edit(FormEdit::Open);
                if !has_added {
                    self.focus_neighbour(true);
                }
                has_added
            }
            FormAction::NewLine => self.edit_input(|area| area.insert_str("\n")),
            FormAction::Unset => self.edit(FormEdit::Unset),
            FormAction::Empty => self.edit(FormEdit::Empty),
            FormAction::Null => self.edit(FormEdit::Null),
            FormAction::NextVariant => self.edit(FormEdit::NextVariant),
            FormAction::MoveUp => self.edit(FormEdit::MoveUp),
            FormAction::MoveDown => self.edit(FormEdit::MoveDown),
            FormAction::Undo => self.edit(FormEdit::Undo),
            FormAction::Go(motion) => {
                self.move_cursor(motion);
                false
            }
            // A space may be part of the name that is being typed.
            FormAction::Toggle if !self.choice_prefix.is_empty() => self.choose_by_letter(' '),
            FormAction::Toggle | FormAction::NextChoice => self.cycle_choice(true),
            FormAction::PreviousChoice => self.cycle_choice(false),
            FormAction::TakeDefault => self.edit(FormEdit::Default),
            FormAction::PreviousVariant => self.edit(FormEdit::PreviousVariant),
            FormAction::Clear => self.edit(FormEdit::Clear),
            FormAction::Rename => {
                self.input = self
                    .row()
                    .map(|row| (InputMode::Key, text_field(&text::escape(&row.label))));
                false
            }
            FormAction::ConfirmRename => self.confirm_rename()?,
            FormAction::AbandonRename => {
                self.focus(self.cursor);
                false
            }
            FormAction::ToggleJson | FormAction::EditExternally => false,
        })
    }

    pub(super) fn click(&mut self, target: FormTarget) -> bool {
        match target {
            FormTarget::Label(index) | FormTarget::Value(index) => {
                let had_focus = self.cursor == index;
                if !had_focus {
                    self.focus(index);
                }
                let Some(row) = self.row() else { return false };
                if row.content == RowContent::AddItem {
                    self.edit(FormEdit::Open)
                } else if let FormTarget::Label(_) = target {
                    false
                } else if self.is_choosing() {
                    // With more than two choices, the first click only shows them.
                    let should_cycle = had_focus || row.variant().choices.len() == 2;
                    should_cycle && self.cycle_choice(true)
                } else {
                    !self.takes_text() && self.edit(FormEdit::Open)
                }
            }
            FormTarget::Choice(index) => self.edit(FormEdit::Choose(index)),
            FormTarget::Input(position) => {
                if let Some((_, area)) = &mut self.input {
                    place_cursor(area, position);
                }
                false
            }
        }
    }

    /// Handles a key that is bound to no action, as text.
    pub(super) fn type_key(&mut self, key: KeyEvent) -> bool {
        let is_plain = !key
            .modifiers
            .intersects(KeyModifiers::CONTROL | KeyModifiers::ALT);
        match key.code {
            KeyCode::Tab => false,
            KeyCode::Char(letter) if is_plain => {
                let has_opened = self.focus_text_input();
                let has_typed = if self.is_choosing() {
                    self.choose_by_letter(letter)
                } else {
                    self.edit_input(|area| area.input(key))
                };
                has_typed || has_opened
            }
            _ => self.edit_input(|area| area.input(key)),
        }
    }

    pub(super) fn paste(&mut self, pasted: &str) -> bool {
        // An object or a list is pasted whole, onto its own row.
        if !self.takes_text() && self.edit(FormEdit::Paste(pasted)) {
            return true;
        }
        let has_opened = self.focus_text_input();
        let has_pasted = if self.is_choosing() {
            self.paste_choice(pasted.trim())
        } else if self.input_mode() == Some(InputMode::Text) {
            self.edit_input(|area| area.insert_str(pasted))
        } else {
            self.edit_input(|area| area.insert_str(pasted.trim()))
        };
        has_pasted || has_opened
    }

    fn paste_choice(&mut self, name: &str) -> bool {
        if name.is_empty() {
            return false;
        }
        match self.row().and_then(|row| row.variant().choice_named(name)) {
            Some(index) => self.edit(FormEdit::Choose(index)),
            // An unknown value is accepted too, so that the row can say what is wrong with it.
            None => {
                self.edit(FormEdit::Paste(name)) || self.edit(FormEdit::Type(InputMode::Text, name))
            }
        }
    }

    /// The name and the text of the argument that is being typed.
    pub(super) fn argument(&self) -> Option<(String, String)> {
        match self.input.as_ref()? {
            (InputMode::Key, _) => None,
            (_, area) => Some((self.row()?.label.clone(), area.lines().join("\n"))),
        }
    }

    /// The string with the focus, if it has several lines.
    pub(super) fn multiline_text(&self) -> Option<String> {
        match self.input.as_ref()? {
            (InputMode::Text, area) if area.lines().len() > 1 => Some(area.lines().join("\n")),
            _ => None,
        }
    }

    pub(super) fn set_text(&mut self, text: &str) {
        self.edit(FormEdit::Type(InputMode::Text, text));
    }

    fn edit(&mut self, edit: FormEdit) -> bool {
        let Some(next) = self.form.edit(self.cursor, edit) else {
            return false;
        };
        self.focus(next);
        true
    }

    /// Changes the input's text, and the value with it. A key changes nothing until it is confirmed.
    fn edit_input(&mut self, change: impl FnOnce(&mut TextArea<'static>) -> bool) -> bool {
        let Some((mode, area)) = &mut self.input else {
            return false;
        };
        let has_changed = change(area);
        if !has_changed || *mode == InputMode::Key {
            return false;
        }
        let text = area.lines().join("\n");
        self.form
            .edit(self.cursor, FormEdit::Type(*mode, &text))
            .is_some()
    }

    /// Adds the key that was typed into an add row, if there is one.
    fn add_key(&mut self) -> bool {
        match &self.input {
            Some((InputMode::Key, area)) if !area.is_empty() => {
                self.edit(FormEdit::AddKey(&area.lines().concat()))
            }
            _ => false,
        }
    }

    fn confirm_rename(&mut self) -> Result<bool, String> {
        let (Some((_, area)), Some(row)) = (&self.input, self.row()) else {
            return Ok(false);
        };
        let key = area.lines().concat();
        // A key with a control character was shown escaped, so that text means "unchanged".
        if key == text::escape(&row.label) {
            self.focus(self.cursor);
            return Ok(false);
        }
        let index = self
            .form
            .rename(self.cursor, &key)
            .map_err(|error| format!("Not renamed: {error}"))?;
        self.focus(index);
        Ok(true)
    }

    /// Moves between the lines of the input or, at its edge, between rows.
    fn move_cursor(&mut self, motion: Motion) {
        match (self.input.as_mut().map(|(_, area)| area), motion) {
            (Some(area), Motion::Up) if area.cursor().0 > 0 => area.move_cursor(CursorMove::Up),
            (Some(area), Motion::Down) if area.cursor().0 + 1 < area.lines().len() => {
                area.move_cursor(CursorMove::Down);
            }
            _ => {
                let last = self.form.rows().len().saturating_sub(1);
                self.focus(motion.apply(self.cursor, last, self.height));
            }
        }
    }

    fn cycle_choice(&mut self, forward: bool) -> bool {
        let Some(row) = self.row() else { return false };
        let count = row.variant().choices.len();
        if count == 0 {
            return false;
        }
        let next = match row.chosen() {
            Some(chosen) if forward => chosen + 1,
            None if forward => 0,
            chosen => chosen.unwrap_or(0) + count - 1,
        };
        self.edit(FormEdit::Choose(next % count))
    }

    /// Picks the first choice that starts with all that was typed, or else with the last letter.
    fn choose_by_letter(&mut self, letter: char) -> bool {
        let Some(row) = self.row() else { return false };
        let prefixes = [
            format!("{}{letter}", self.choice_prefix),
            letter.to_string(),
        ];
        let found = prefixes.into_iter().find_map(|prefix| {
            let lower_case = prefix.to_lowercase();
            let mut choices = row.variant().choices.iter();
            let index =
                choices.position(|choice| choice.label.to_lowercase().starts_with(&lower_case))?;
            Some((index, prefix))
        });
        let Some((index, prefix)) = found else {
            return false;
        };
        self.edit(FormEdit::Choose(index));
        self.choice_prefix = prefix;
        true
    }
}

/// A schema violation as a sentence about the field `name`.
pub(super) fn describe_problem(name: &str, problem: &str) -> String {
    let name = text::shorten(name, 60);
    if problem == "required" {
        format!("{name} is required")
    } else {
        format!("{name}: {problem}")
    }
}
