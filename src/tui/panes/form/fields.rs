//! A form under the keyboard: the row with the focus, and what keys do there.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::style::Style;
use tui_textarea::{CursorMove, TextArea, WrapMode};

use crate::form::{Content, Edit, Entry, Form, Kind, NoForm, Row};
use crate::tui::keys::{Context, Filling, Motion};
use crate::wire::Json;

pub(super) struct Fields {
    pub(super) form: Form,
    pub(super) cursor: usize,
    /// The text of the row with the focus, if it takes typing.
    pub(super) input: Option<(Entry, TextArea<'static>)>,
    /// The letters typed so far to pick a choice.
    sought: String,
    /// Whether rows go by their titles instead of their keys.
    pub(super) is_titled: bool,
    pub(super) top: usize,
    pub(super) height: usize,
}

impl Fields {
    pub(super) fn new(form: Form) -> Self {
        let sought = String::new();
        Self { form, cursor: 0, input: None, sought, is_titled: false, top: 0, height: 0 }
    }

    /// Goes to where the user will most likely type, with nothing to undo.
    pub(super) fn start_afresh(&mut self) {
        self.form.forget_history();
        let has_variants = self.form.rows().first().is_some_and(Row::is_union);
        self.focus(if has_variants { 0 } else { self.form.first_input(0) });
    }

    pub(super) fn load(&mut self, json: Json) -> Result<(), NoForm> {
        self.form.load(json).map(|()| self.focus(self.cursor))
    }

    pub(super) fn row(&self) -> Option<&Row> {
        self.form.rows().get(self.cursor)
    }

    pub(super) fn contexts(&self) -> Vec<Context> {
        let Some(row) = self.row() else { return Vec::new() };
        let applying = [
            (Context::Union, row.is_union()),
            (Context::Value, !row.adds() && !row.is_top_level()),
            (Context::ListItem, row.is_in_list()),
            (Context::Text, matches!(self.input, Some((Entry::Text, _)))),
            (Context::Field, true),
        ];
        applying.into_iter().filter_map(|(context, applies)| applies.then_some(context)).collect()
    }

    pub(super) fn focus(&mut self, at: usize) {
        self.cursor = at.min(self.form.rows().len().saturating_sub(1));
        self.sought.clear();
        self.input = self.row().and_then(Row::entry).map(|(entry, text)| {
            let mut area = TextArea::from(text.split('\n'));
            area.set_cursor_line_style(Style::new());
            area.set_wrap_mode(WrapMode::Glyph);
            area.move_cursor(CursorMove::Bottom);
            area.move_cursor(CursorMove::End);
            (entry, area)
        });
    }

    pub(super) fn focus_problem(&mut self) {
        let first = self.form.rows().iter().position(|row| row.problem.is_some());
        if let Some(at) = first.filter(|at| *at != self.cursor) {
            self.focus(at);
        }
    }

    pub(super) fn step(&mut self, forward: bool) -> bool {
        if forward && self.add_key() {
            return true;
        }
        let next = self.cursor.checked_add_signed(if forward { 1 } else { -1 });
        next.filter(|next| *next < self.form.rows().len()).map(|next| self.focus(next)).is_some()
    }

    pub(super) fn fill(&mut self, filling: Filling) -> bool {
        match filling {
            Filling::Enter if self.long_text().is_some() => self.fill(Filling::NewLine),
            Filling::Enter => {
                let has_added = self.add_key() || self.edit(Edit::Open);
                if !has_added {
                    self.step(true);
                }
                has_added
            }
            Filling::NewLine => self.type_with(|area| area.insert_str("\n")),
            Filling::Unset => self.edit(Edit::Unset),
            Filling::Empty => self.edit(Edit::Empty),
            Filling::Null => self.edit(Edit::Null),
            Filling::Variant => self.edit(Edit::NextVariant),
            Filling::MoveUp => self.edit(Edit::MoveUp),
            Filling::MoveDown => self.edit(Edit::MoveDown),
            Filling::Undo => self.edit(Edit::Undo),
            Filling::Switch | Filling::External => false,
        }
    }

    pub(super) fn type_key(&mut self, key: KeyEvent) -> bool {
        let Some(row) = self.row() else { return false };
        let is_plain = !key.modifiers.intersects(KeyModifiers::CONTROL | KeyModifiers::ALT);
        let area = self.input.as_ref().map(|(_, area)| area);
        let (line, lines) = area.map_or((0, 1), |area| (area.cursor().0, area.lines().len()));
        let is_blank = area.is_none_or(TextArea::is_empty);
        let is_choice = row.shape().kind == Kind::Choice && area.is_none() && !row.adds();
        let is_container = matches!(row.content, Content::List(_) | Content::Object(_));
        match key.code {
            KeyCode::Up if line == 0 => self.go(Motion::Up),
            KeyCode::Down if line + 1 == lines => self.go(Motion::Down),
            KeyCode::PageUp => self.go(Motion::PageUp),
            KeyCode::PageDown => self.go(Motion::PageDown),
            KeyCode::Home if area.is_none() => self.go(Motion::First),
            KeyCode::End if area.is_none() => self.go(Motion::Last),
            KeyCode::Backspace | KeyCode::Delete if is_blank => {
                // Holding the key down must not eat an item, or a whole object.
                let is_value = matches!(row.content, Content::Value(_) | Content::Null);
                is_value && self.edit(Edit::Clear)
            }
            KeyCode::Right if row.offered_default().is_some() => self.edit(Edit::Default),
            KeyCode::Left | KeyCode::Right if is_choice => self.cycle(key.code == KeyCode::Right),
            KeyCode::Left if is_blank => self.edit(Edit::PreviousVariant),
            KeyCode::Right if is_blank => self.edit(Edit::NextVariant),
            KeyCode::Char(' ') if is_choice && self.sought.is_empty() => self.cycle(true),
            KeyCode::Char(letter) if is_choice && is_plain => self.seek(letter),
            KeyCode::Char(_) if area.is_none() && is_plain && !is_container => {
                let has_opened = self.edit(Edit::Open);
                self.type_with(|area| area.input(key)) || has_opened
            }
            _ => self.type_with(|area| area.input(key)),
        }
    }

    pub(super) fn paste(&mut self, pasted: &str) -> bool {
        let is_choice = |row: &&Row| row.shape().kind == Kind::Choice && !row.adds();
        if let Some(row) = self.row().filter(is_choice) {
            return match (pasted.trim(), row.shape().choice_named(pasted.trim())) {
                ("", _) => false,
                (_, Some(choice)) => self.edit(Edit::Choose(choice)),
                // Taken all the same, so that the row says what is wrong with it.
                (other, None) => {
                    self.edit(Edit::Paste(other)) || self.edit(Edit::Type(Entry::Text, other))
                }
            };
        }
        // An object or a list is pasted whole, onto its own row.
        if self.input.is_none() && self.edit(Edit::Paste(pasted)) {
            return true;
        }
        let has_opened = self.input.is_none() && self.edit(Edit::Open);
        let is_text = matches!(self.input, Some((Entry::Text, _)));
        self.type_with(|area| area.insert_str(if is_text { pasted } else { pasted.trim() }))
            || has_opened
    }

    pub(super) fn argument(&self) -> Option<(String, String)> {
        let (_, area) = self.input.as_ref().filter(|(entry, _)| *entry != Entry::Key)?;
        Some((self.row()?.label.clone(), area.lines().join("\n")))
    }

    /// The text with the focus, if it has several lines.
    pub(super) fn long_text(&self) -> Option<String> {
        let (entry, area) = self.input.as_ref()?;
        (*entry == Entry::Text && area.lines().len() > 1).then(|| area.lines().join("\n"))
    }

    pub(super) fn set_text(&mut self, text: &str) {
        self.edit(Edit::Type(Entry::Text, text));
    }

    fn edit(&mut self, edit: Edit) -> bool {
        self.form.edit(self.cursor, edit).map(|next| self.focus(next)).is_some()
    }

    fn type_with(&mut self, change: impl FnOnce(&mut TextArea<'static>) -> bool) -> bool {
        let Some((entry, area)) = &mut self.input else { return false };
        change(area)
            && *entry != Entry::Key
            && self.form.edit(self.cursor, Edit::Type(*entry, &area.lines().join("\n"))).is_some()
    }

    fn add_key(&mut self) -> bool {
        match &self.input {
            Some((Entry::Key, area)) if !area.is_empty() => {
                self.edit(Edit::AddKey(&area.lines().concat()))
            }
            _ => false,
        }
    }

    fn go(&mut self, motion: Motion) -> bool {
        self.focus(motion.apply(self.cursor, self.form.rows().len() - 1, self.height));
        false
    }

    fn cycle(&mut self, forward: bool) -> bool {
        let Some(row) = self.row() else { return false };
        let count = row.shape().choices.len();
        let next = match (row.chosen(), forward) {
            (Some(chosen), true) => chosen + 1,
            (None, true) => 0,
            (chosen, false) => chosen.unwrap_or(0) + count - 1,
        };
        self.edit(Edit::Choose(next % count))
    }

    /// Picks the first choice that starts with what was typed, or else with the last letter.
    fn seek(&mut self, letter: char) -> bool {
        let Some(row) = self.row() else { return false };
        let attempts = [format!("{}{letter}", self.sought), letter.to_string()];
        let found = attempts.into_iter().find_map(|sought| {
            let (start, mut choices) = (sought.to_lowercase(), row.shape().choices.iter());
            Some((choices.position(|it| it.label.to_lowercase().starts_with(&start))?, sought))
        });
        let Some((choice, sought)) = found else { return false };
        self.edit(Edit::Choose(choice));
        self.sought = sought;
        true
    }
}
