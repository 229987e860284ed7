//! The command palette: lists the actions of whatever has the focus, and finds one by a few
//! letters.

use std::cmp::Reverse;

use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Matcher, Utf32Str};
use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length, Max};
use ratatui::layout::{Layout, Rect};
use ratatui::text::Line;
use ratatui::widgets::Widget as _;
use tui_textarea::TextArea;

use crate::text;
use crate::tui::click_areas::ClickTarget;
use crate::tui::component::{
    Component, Effect, HandleResult, ModalLayer, Surface, UserInput, handled, ignored,
};
use crate::tui::keys::{self, Action, KeyContext, Motion};
use crate::tui::theme::{StyleRole, Theme};
use crate::tui::widgets::{self, draw_line, draw_split, fit};

const WIDTH: u16 = 84;
const KEYS_WIDTH: usize = 17;

/// What choosing a row of the palette does.
#[derive(Clone, Copy, PartialEq)]
enum PaletteCommand {
    Run(Action),
    /// Switches to the theme at this position.
    ChooseTheme(usize),
}

/// One row of the palette.
struct PaletteEntry {
    command: PaletteCommand,
    keys: String,
    description: String,
    /// The binding's name in the config.
    name: String,
}

/// The palette. It belongs to `ScreenBase`, because it can open on top of any screen or modal.
pub(super) struct CommandPalette {
    query: TextArea<'static>,
    entries: Vec<PaletteEntry>,
    /// Positions in `entries`, the best match first.
    matches: Vec<usize>,
    /// The positions in `matches` of the selected row, and of the first row in view.
    selected: usize,
    top: usize,
    /// How many rows were in view in the last frame.
    height: usize,
}

impl CommandPalette {
    /// Lists the actions of these contexts, and the themes. Each action is listed once.
    pub(super) fn new(contexts: &[KeyContext], themes: &[Theme]) -> Self {
        let mut entries: Vec<PaletteEntry> = Vec::new();
        let mut used_keys = Vec::new();
        for binding in keys::active(contexts) {
            // A key that an earlier binding has would do something else, so it is not shown.
            let mut keys = binding.keys.to_vec();
            keys.retain(|key| !used_keys.contains(key));
            used_keys.extend(binding.keys.iter().copied());
            let command = PaletteCommand::Run(binding.action);
            if binding.action != Action::Palette
                && entries.iter().all(|entry| entry.command != command)
            {
                entries.push(PaletteEntry {
                    command,
                    keys: themes
                        .first()
                        .map(|theme| theme.keys(&keys))
                        .unwrap_or_default(),
                    description: binding.help.to_owned(),
                    name: binding.full_name(),
                });
            }
        }
        if themes.len() > 1 {
            for (position, theme) in themes.iter().enumerate() {
                entries.push(PaletteEntry {
                    command: PaletteCommand::ChooseTheme(position),
                    keys: String::new(),
                    description: format!("theme: {}", text::escape(&theme.name)),
                    name: String::new(),
                });
            }
        }
        Self {
            query: widgets::text_field(""),
            matches: (0..entries.len()).collect(),
            entries,
            selected: 0,
            top: 0,
            height: 0,
        }
    }

    fn move_selection(&mut self, motion: Motion) {
        let last = self.matches.len().saturating_sub(1);
        self.selected = motion.apply(self.selected, last, self.height);
    }

    /// Moves the selection to an action. Returns false if the action is not listed.
    #[cfg(test)]
    pub(super) fn select(&mut self, action: Action) -> bool {
        let is_action = |entry: &usize| self.entries[*entry].command == PaletteCommand::Run(action);
        let Some(position) = self.matches.iter().position(is_action) else {
            return false;
        };
        self.selected = position;
        true
    }

    fn run_selected(&self) -> HandleResult {
        let Some(&entry) = self.matches.get(self.selected) else {
            return handled([]);
        };
        let effect = match self.entries[entry].command {
            PaletteCommand::Run(action) => Effect::Run(action),
            PaletteCommand::ChooseTheme(position) => Effect::ChooseTheme(position),
        };
        handled([Effect::Close(ModalLayer::Popup), effect])
    }

    fn find_matches(&mut self) {
        let query = self.query.lines().concat();
        let pattern = Pattern::new(
            &query,
            CaseMatching::Ignore,
            Normalization::Smart,
            AtomKind::Fuzzy,
        );
        let mut matcher = Matcher::default();
        let mut scratch = Vec::new();
        let mut scores = Vec::new();
        for (position, entry) in self.entries.iter().enumerate() {
            let words = format!("{} {}", entry.description, entry.name);
            if let Some(score) = pattern.score(Utf32Str::new(&words, &mut scratch), &mut matcher) {
                scores.push((Reverse(score), position));
            }
        }
        scores.sort_unstable();
        self.matches = scores.into_iter().map(|(_, position)| position).collect();
        self.selected = 0;
    }
}

impl Component<Surface<'_>> for CommandPalette {
    fn key_contexts(&self) -> Vec<KeyContext> {
        vec![KeyContext::Palette]
    }

    fn handle(&mut self, input: &UserInput, _: &Surface) -> HandleResult {
        match input {
            UserInput::Action(Action::Open) => return self.run_selected(),
            UserInput::Click(ClickTarget::List(Some(row))) => {
                self.move_selection(Motion::To(*row));
                return self.run_selected();
            }
            UserInput::Action(Action::Back) | UserInput::Click(_) | UserInput::DoubleClick(_) => {
                return handled([Effect::Close(ModalLayer::Popup)]);
            }
            UserInput::Action(Action::Move(motion)) | UserInput::Wheel(_, motion) => {
                self.move_selection(*motion)
            }
            UserInput::Action(_) => return ignored(),
            UserInput::Key(key) => {
                if widgets::type_in_line(&mut self.query, *key) {
                    self.find_matches();
                }
            }
            UserInput::Paste(pasted) => {
                self.query.insert_str(text::escape(pasted.trim()));
                self.find_matches();
            }
        }
        handled([])
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, surface: &Surface) {
        let theme = surface.theme;
        let full_height = u16::try_from(self.matches.len().max(1) + 3).unwrap_or(u16::MAX);
        let mut area = area.centered_horizontally(Max(WIDTH));
        area.height = area.height.min(full_height);
        widgets::clear(area, buffer, theme);
        let title = theme.span(StyleRole::Strong, "Actions").into();
        let inner = widgets::draw_panel(title, StyleRole::Focus, area, buffer, theme);
        let [query, list] = Layout::vertical([Length(1), Fill(1)]).areas(inner);
        let [colon, field] = Layout::horizontal([Length(2), Fill(1)]).areas(query);
        draw_line(&theme.span(StyleRole::Accent, ":").into(), colon, buffer);
        self.query.render(field, buffer);

        self.height = list.height.into();
        self.top = widgets::scroll_to(self.top, self.selected, self.matches.len(), self.height);
        surface
            .click_areas
            .add_rows(list, self.top, self.matches.len());
        if self.matches.is_empty() {
            let note = "  Nothing here matches. Each tab and pane has actions of its own.";
            draw_line(&theme.span(StyleRole::Dim, note).into(), list, buffer);
        }
        for (position, row) in (self.top..self.matches.len()).zip(list.rows()) {
            self.entries[self.matches[position]].draw(
                position == self.selected,
                row,
                buffer,
                theme,
            );
        }
        if self.matches.len() > self.height {
            let position = format!("{} of {}", self.selected + 1, self.matches.len());
            widgets::draw_footnote(&position, area, buffer, theme);
        }
    }
}

impl PaletteEntry {
    fn draw(&self, is_selected: bool, row: Rect, buffer: &mut Buffer, theme: &Theme) {
        if is_selected {
            buffer.set_style(row, theme[StyleRole::Selection]);
        }
        let left = Line::from(vec![
            theme.span(StyleRole::Accent, if is_selected { "▶ " } else { "  " }),
            theme.span(StyleRole::Accent, fit(&self.keys, KEYS_WIDTH)),
            theme.span(StyleRole::Text, &self.description),
        ]);
        let has_room = left.width() + self.name.len() < row.width.into();
        let name = theme.span(StyleRole::Dim, if has_room { &*self.name } else { "" });
        draw_split(&left, &name.into(), row, buffer);
    }
}
