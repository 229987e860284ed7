//! The screen that shows a comparison of two runs. The screen has a list of what changed, and below
//! the list the selected entry as it is in each run.

mod columns;

use std::io;
use std::sync::mpsc;

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};
use ratatui::text::Line;
use unicode_width::UnicodeWidthStr as _;

use self::columns::{DiffColumns, clip_start};
use super::click_areas::ClickTarget;
use super::component::{
    Component, Effect, HandleResult, InputOutcome, ModalLayer, Surface, UserInput, handled, ignored,
};
use super::input::{LoopInput, Navigation};
use super::keys::{self, Action, KeyContext};
use super::modal_stack::ModalStack;
use super::modals::HelpPage;
use super::pager::WHEEL_LINES;
use super::panes::footer;
use super::screen_base::{self, ScreenBase};
use super::theme::{StyleRole, Theme};
use super::widgets::{self, draw_line, fit};
use super::{signals, terminal};
use crate::analysis::compare::{Comparison, ComparisonEntry, EntryMark};
use crate::platform::StopSignals;
use crate::text;

/// The contexts whose keys the help lists.
const HELP_CONTEXTS: [KeyContext; 3] = [
    KeyContext::Comparison,
    KeyContext::Moving,
    KeyContext::Everywhere,
];

/// The state of the screen. `diff --tui` shows it alone, and a rerun shows it over its session.
pub(super) struct ComparisonScreen {
    comparison: Comparison,
    entries: Vec<ComparisonEntry>,
    /// The positions in `entries` that the list shows.
    listed: Vec<usize>,
    /// Whether the list also has the calls that did not change.
    shows_all: bool,
    /// A position in `listed`.
    selected: usize,
    /// The first visible position of the list, and how many are visible.
    top: usize,
    height: usize,
    columns: DiffColumns,
    /// Whether the columns have the focus, and not the list.
    columns_have_focus: bool,
    modals: ModalStack,
    /// Whether there is a session's screen to return to.
    pub(super) can_go_back: bool,
}

/// Shows a comparison until the user quits.
pub(crate) async fn show_comparison(comparison: Comparison) -> io::Result<Navigation> {
    let (input_sender, inputs) = mpsc::channel();
    let _signals = signals::stop_on(StopSignals::listen()?, input_sender.clone());
    let shown = tokio::task::spawn_blocking(move || {
        let mut screen = ComparisonScreen::new(comparison);
        let mut base = ScreenBase::new()?;
        let mut terminal = terminal::TerminalGuard::enter(input_sender)?;
        let draw = |screen: &mut ComparisonScreen, base: &mut ScreenBase, buffer: &mut Buffer| {
            base.click_areas.clear();
            screen.draw(buffer.area, buffer, &base.surface());
            base.finish(buffer);
        };
        while terminal
            .draw(|frame| draw(&mut screen, &mut base, frame.buffer_mut()))
            .is_ok()
        {
            match inputs.recv() {
                Ok(LoopInput::Terminal(event)) => {
                    match base.interpret(event, &screen.key_contexts()) {
                        Some(UserInput::Action(Action::Quit)) => return Ok(Navigation::Quit),
                        // The only possible effect is to close the screen. It is ignored, because
                        // this is the only screen.
                        Some(input) => _ = screen.handle(&input, &base.surface()),
                        None => {}
                    }
                }
                Ok(LoopInput::Leave(navigation)) => return Ok(navigation),
                _ => {}
            }
        }
        Ok(Navigation::Interrupted)
    });
    shown.await?
}

impl ComparisonScreen {
    pub(super) fn new(comparison: Comparison) -> Self {
        let entries = comparison.entries();
        let mut screen = Self {
            // If nothing changed, the list would be empty, so it shows the calls instead.
            shows_all: !entries.iter().any(|entry| entry.mark.is_notable()),
            comparison,
            entries,
            listed: Vec::new(),
            selected: 0,
            top: 0,
            height: 0,
            columns: DiffColumns::default(),
            columns_have_focus: false,
            modals: ModalStack::default(),
            can_go_back: false,
        };
        screen.update_list();
        screen
    }

    /// Fills the list, and keeps the selection on the same entry or the next one that is listed.
    fn update_list(&mut self) {
        let current = self.listed.get(self.selected).copied().unwrap_or(0);
        let is_listed = |index: &usize| self.shows_all || self.entries[*index].mark.is_notable();
        self.listed = (0..self.entries.len()).filter(is_listed).collect();
        self.select(self.listed.partition_point(|index| *index < current));
    }

    fn select(&mut self, position: usize) {
        self.selected = position.min(self.listed.len().saturating_sub(1));
        self.columns = match self.listed.get(self.selected) {
            Some(index) => DiffColumns::new(self.comparison.sides(&self.entries[*index])),
            None => DiffColumns::default(),
        };
    }

    fn on_action(&mut self, action: Action) -> HandleResult {
        match action {
            Action::Quit => return ignored(),
            Action::Help => self
                .modals
                .open(Box::new(HelpPage::of_screen(&HELP_CONTEXTS))),
            Action::Move(motion) if self.columns_have_focus => self.columns.scroll(motion),
            Action::Move(motion) => {
                self.select(motion.apply(self.selected, self.listed.len(), self.height));
            }
            Action::FocusNext => self.columns_have_focus = !self.columns_have_focus,
            Action::Back if self.columns_have_focus => self.columns_have_focus = false,
            Action::Back => return handled([Effect::Close(ModalLayer::Screen)]),
            Action::FindNext => self.go_to_difference(true),
            Action::FindPrevious => self.go_to_difference(false),
            Action::ShowAll => {
                self.shows_all = !self.shows_all;
                self.update_list();
            }
            _ => {}
        }
        handled([])
    }

    /// Moves to the next or the previous difference, which may be in another entry. After the last
    /// entry comes the first.
    fn go_to_difference(&mut self, forward: bool) {
        if self.columns.go_to_difference(forward) {
            return;
        }
        let count = self.listed.len();
        for distance in 1..=count {
            let offset = if forward { distance } else { count - distance };
            let position = (self.selected + offset) % count;
            if self.entries[self.listed[position]].mark.is_notable() {
                self.select(position);
                return;
            }
        }
    }

    /// Draws a line for each recording, with its name, its server and its revision.
    fn draw_names(&self, area: Rect, buffer: &mut Buffer, theme: &Theme) {
        let sides = [" A ", " B "].into_iter().zip(&self.comparison.recordings);
        for ((letter, recording), row) in sides.zip(area.rows()) {
            let identity = recording.view().identity().cloned().unwrap_or_default();
            let facts: Vec<_> = [identity.server, identity.revision]
                .into_iter()
                .flatten()
                .collect();
            let facts = text::clip(
                &text::escape(&facts.join(" · ")),
                usize::from(row.width) / 2,
            );
            let room = usize::from(row.width).saturating_sub(facts.width() + 7);
            let name = clip_start(&text::escape(&recording.name), room);
            let left = Line::from(vec![
                theme.span(StyleRole::Badge, letter),
                theme.span(StyleRole::Strong, format!(" {name}")),
            ]);
            let right = Line::from(theme.span(StyleRole::Dim, facts + " "));
            widgets::draw_split(&left, &right, row, buffer);
        }
    }

    fn draw_list(&mut self, area: Rect, buffer: &mut Buffer, theme: &Theme) {
        let role = if self.comparison.differs || self.comparison.was_interrupted {
            StyleRole::Warning
        } else {
            StyleRole::Ok
        };
        let title = theme.span(role, self.comparison.headline()).into();
        let border = widgets::border(!self.columns_have_focus);
        let inner = widgets::draw_panel(title, border, area, buffer, theme);
        self.height = inner.height.into();
        self.top = widgets::scroll_to(self.top, self.selected, self.listed.len(), self.height);
        widgets::draw_footnote(&self.list_footnote(), area, buffer, theme);
        if self.listed.is_empty() {
            let key = keys::key_for(Action::ShowAll);
            let note = format!("Nothing changed; {key} lists the calls.");
            draw_line(&theme.span(StyleRole::Dim, note).into(), inner, buffer);
            return;
        }

        let entries = self.listed.iter().map(|index| &self.entries[*index]);
        let widest = entries
            .clone()
            .map(|entry| entry.title.width())
            .max()
            .unwrap_or(0);
        let title_width = widest.min(usize::from(inner.width) * 2 / 5);
        for ((position, entry), row) in entries.enumerate().skip(self.top).zip(inner.rows()) {
            let is_selected = position == self.selected;
            if is_selected {
                buffer.set_style(row, theme[StyleRole::Selection]);
            }
            let role = role_of(entry.mark);
            let line = Line::from(vec![
                theme.span(StyleRole::Accent, if is_selected { "▶ " } else { "  " }),
                theme.span(StyleRole::Dim, fit(entry.section, 9)),
                theme.span(role, format!("{} ", entry.mark.sign())),
                theme.span(StyleRole::Strong, fit(&entry.title, title_width)),
                theme.span(role, format!("  {}", entry.summary)),
            ]);
            draw_line(&line, row, buffer);
        }
    }

    /// The position in a list that scrolls, and what could not be compared.
    fn list_footnote(&self) -> String {
        let mut parts = Vec::new();
        if self.listed.len() > self.height {
            parts.push(format!("{} of {}", self.selected + 1, self.listed.len()));
        }
        for note in &self.comparison.not_compared {
            parts.push(format!("not compared: {note}"));
        }
        parts.join(" · ")
    }
}

impl Component<Surface<'_>> for ComparisonScreen {
    fn key_contexts(&self) -> Vec<KeyContext> {
        if let Some(contexts) = self.modals.key_contexts() {
            return contexts;
        }
        let mut contexts = vec![KeyContext::Comparison];
        if self.can_go_back {
            contexts.push(KeyContext::RerunComparison);
        }
        contexts.extend([
            KeyContext::Moving,
            KeyContext::Everywhere,
            KeyContext::NotTyping,
            KeyContext::Always,
        ]);
        contexts
    }

    fn handle(&mut self, input: &UserInput, surface: &Surface) -> HandleResult {
        if let InputOutcome::Handled(effects) = self.modals.handle(input, surface)? {
            return handled(effects);
        }
        match *input {
            UserInput::Action(action) => return self.on_action(action),
            UserInput::Wheel(Some(ClickTarget::Text(_)), motion) => {
                for _ in 0..WHEEL_LINES {
                    self.columns.scroll(motion);
                }
            }
            UserInput::Wheel(_, motion) => return self.on_action(Action::Move(motion)),
            UserInput::Click(ClickTarget::List(Some(row))) => {
                self.columns_have_focus = false;
                self.select(row);
            }
            UserInput::Click(ClickTarget::Text(_)) | UserInput::DoubleClick(_) => {
                self.columns_have_focus = true
            }
            UserInput::Key(_) | UserInput::Paste(_) | UserInput::Click(_) => {}
        }
        handled([])
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, surface: &Surface) {
        let Surface { theme, click_areas } = *surface;
        if !screen_base::prepare_screen(area, buffer, theme) {
            return;
        }
        let [names, body, keys] = Layout::vertical([Length(2), Fill(1), Length(1)]).areas(area);
        let max_list_rows = if self.columns_have_focus {
            1
        } else {
            body.height / 3
        };
        let list_rows = u16::try_from(self.listed.len())
            .unwrap_or(max_list_rows)
            .clamp(1, max_list_rows);
        let [list, sides] = Layout::vertical([Length(list_rows + 2), Fill(1)]).areas(body);
        self.draw_names(names, buffer, theme);
        self.draw_list(list, buffer, theme);
        self.columns
            .draw(self.columns_have_focus, sides, buffer, theme);
        click_areas.add_rows(list.inner(Margin::new(1, 1)), self.top, self.listed.len());
        for side in Layout::horizontal([Fill(1); 2]).areas::<2>(sides) {
            click_areas.add(side, ClickTarget::Text(0));
        }
        footer::draw_keys(&self.key_contexts(), keys, buffer, surface);
        self.modals.draw(body, buffer, surface);
    }
}

fn role_of(mark: EntryMark) -> StyleRole {
    match mark {
        EntryMark::Same | EntryMark::Unknown => StyleRole::Dim,
        EntryMark::Added | EntryMark::Better => StyleRole::Ok,
        EntryMark::Removed | EntryMark::Worse => StyleRole::Error,
        EntryMark::Changed => StyleRole::Warning,
        EntryMark::Note => StyleRole::Stream,
    }
}
