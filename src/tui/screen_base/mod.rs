//! What every screen has in common: the theme, the command palette and the mouse.
//!
//! A screen passes each terminal event through [`ScreenBase::interpret`] before it handles the
//! event, and each frame through [`ScreenBase::finish`] after it has drawn the frame.

mod palette;
mod selection;

use std::io;
use std::sync::Arc;

use crossterm::event::{Event, KeyEventKind, MouseButton, MouseEvent, MouseEventKind};
use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Position, Rect};

use self::palette::CommandPalette;
use self::selection::MouseSelection;
use super::click_areas::{ClickAreas, ClickTarget};
use super::component::{Component as _, Effect, InputOutcome, Surface, UserInput};
use super::keys::{self, Action, KeyContext, Motion};
use super::panes::footer;
use super::theme::display_settings::DisplaySettings;
use super::theme::{StyleRole, Theme, capabilities};
use super::{terminal, widgets};
use crate::text;

/// The smallest terminal in which a screen is drawn.
const MIN_WIDTH: u16 = 40;
const MIN_HEIGHT: u16 = 14;

/// Turns terminal events into [`UserInput`], and handles the actions that work on every screen.
pub(super) struct ScreenBase {
    pub(super) settings: Arc<DisplaySettings>,
    pub(super) click_areas: ClickAreas,
    palette: Option<CommandPalette>,
    /// Shown in place of the footer until the next key or click.
    notice: Option<String>,
    press: Option<MousePress>,
    /// A second click at this position is a double click.
    last_click: Option<Position>,
}

/// The state of the left button while it is down.
struct MousePress {
    target: Option<ClickTarget>,
    selection: MouseSelection,
    /// The frame under the selection. It is frozen, so that the user copies what they see.
    frame: Option<Buffer>,
}

impl ScreenBase {
    pub(super) fn new() -> io::Result<Self> {
        Ok(Self {
            settings: DisplaySettings::current().map_err(io::Error::other)?,
            click_areas: ClickAreas::default(),
            palette: None,
            notice: None,
            press: None,
            last_click: None,
        })
    }

    pub(super) fn theme(&self) -> &Theme {
        self.settings.theme()
    }

    pub(super) fn surface(&self) -> Surface<'_> {
        Surface {
            theme: self.theme(),
            click_areas: &self.click_areas,
        }
    }

    /// Turns an event into an input for the screen. `contexts` are the active contexts of the
    /// screen. Returns `None` if the event is handled here.
    pub(super) fn interpret(&mut self, event: Event, contexts: &[KeyContext]) -> Option<UserInput> {
        let input = match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => {
                self.notice = None;
                self.forget_mouse();
                let action = match &self.palette {
                    Some(palette) => keys::action_for(key, &palette.key_contexts()),
                    None => keys::action_for(key, contexts),
                };
                action.map_or(UserInput::Key(key), UserInput::Action)
            }
            Event::Mouse(mouse) => self.on_mouse(mouse)?,
            Event::Paste(pasted) => UserInput::Paste(pasted),
            _ => return None,
        };
        match input {
            UserInput::Action(Action::Quit) => Some(input),
            _ if self.palette.is_some() => self.handle_in_palette(&input, contexts),
            UserInput::Action(action) => self.run(action, contexts),
            _ => Some(input),
        }
    }

    /// Gives an input to the palette, and applies the palette's effects.
    fn handle_in_palette(
        &mut self,
        input: &UserInput,
        contexts: &[KeyContext],
    ) -> Option<UserInput> {
        let surface = Surface {
            theme: self.settings.theme(),
            click_areas: &self.click_areas,
        };
        let Ok(InputOutcome::Handled(effects)) = self.palette.as_mut()?.handle(input, &surface)
        else {
            return None;
        };
        for effect in effects {
            match effect {
                Effect::Close(_) => self.palette = None,
                Effect::ChooseTheme(position) => self.choose_theme(position),
                Effect::Run(action) => return self.run(action, contexts),
                _ => {}
            }
        }
        None
    }

    /// Runs an action that is the same on every screen, and returns any other action for the
    /// screen.
    fn run(&mut self, action: Action, contexts: &[KeyContext]) -> Option<UserInput> {
        // The screen may have changed since the action was offered, as when a question arrives.
        if keys::active(contexts).all(|binding| binding.action != action) {
            return None;
        }
        match action {
            Action::Palette => {
                self.palette = Some(CommandPalette::new(contexts, &self.settings.themes))
            }
            Action::NextTheme => self.choose_theme(self.settings.theme_position() + 1),
            Action::ToggleMouse => self.toggle_mouse(),
            Action::Suspend => {
                if !terminal::suspend() {
                    self.notice = Some("There is no shell with job control to go to".to_owned());
                }
            }
            _ => return Some(UserInput::Action(action)),
        }
        None
    }

    fn choose_theme(&mut self, position: usize) {
        self.settings.choose_theme(position);
        self.notice = Some(if self.settings.themes.len() == 1 {
            "Colours are off; --theme NAME turns them on".to_owned()
        } else {
            let name = text::escape(&self.theme().name);
            format!("Theme {name}; set [display] theme in config.toml to keep it")
        });
    }

    fn toggle_mouse(&mut self) {
        self.settings.toggle_mouse();
        self.notice = Some(if self.settings.has_mouse() {
            "The mouse clicks, scrolls, and copies what it drags over".to_owned()
        } else {
            let key = keys::key_for(Action::ToggleMouse);
            format!("The terminal has the mouse, for selecting text; {key} takes it back")
        });
    }

    fn forget_mouse(&mut self) {
        self.press = None;
        self.last_click = None;
    }

    fn on_mouse(&mut self, mouse: MouseEvent) -> Option<UserInput> {
        let position = Position::new(mouse.column, mouse.row);
        let target = self.click_areas.at(position);
        match mouse.kind {
            MouseEventKind::ScrollUp | MouseEventKind::ScrollDown => {
                self.forget_mouse();
                let motion = if mouse.kind == MouseEventKind::ScrollUp {
                    Motion::Up
                } else {
                    Motion::Down
                };
                Some(UserInput::Wheel(target, motion))
            }
            MouseEventKind::Down(MouseButton::Left) => {
                let selection = MouseSelection {
                    anchor: position,
                    head: position,
                    pane: self.click_areas.text_at(position),
                };
                self.notice = None;
                self.press = Some(MousePress {
                    target,
                    selection,
                    frame: None,
                });
                None
            }
            MouseEventKind::Drag(MouseButton::Left) => self.on_drag(position),
            MouseEventKind::Up(MouseButton::Left) => self.on_release(),
            _ => None,
        }
    }

    /// A drag that began on the scrubber seeks. Any other drag selects text.
    fn on_drag(&mut self, position: Position) -> Option<UserInput> {
        let press = self.press.as_mut()?;
        if !matches!(press.target, Some(ClickTarget::Scrubber(_))) {
            press.selection.head = position;
            return None;
        }
        let on_scrubber = Position::new(position.x, press.selection.anchor.y);
        if let target @ Some(ClickTarget::Scrubber(_)) = self.click_areas.at(on_scrubber) {
            press.target = target;
        }
        press.target.map(UserInput::Click)
    }

    fn on_release(&mut self) -> Option<UserInput> {
        let press = self.press.take()?;
        if !press.selection.is_empty() {
            self.copy_selection(&press.selection.text(&press.frame?));
            return None;
        }
        let position = press.selection.anchor;
        let is_second_click = self.last_click.take() == Some(position);
        match press.target {
            Some(ClickTarget::Key(action)) => Some(UserInput::Action(action)),
            // A click on nothing closes the palette, and a click in the palette is never a double
            // click.
            target if self.palette.is_some() => {
                Some(target.map_or(UserInput::Action(Action::Back), UserInput::Click))
            }
            target if is_second_click => target.map(UserInput::DoubleClick),
            target => {
                self.last_click = Some(position);
                target.map(UserInput::Click)
            }
        }
    }

    fn copy_selection(&mut self, selected: &str) {
        if selected.trim().is_empty() {
            return;
        }
        terminal::copy(selected);
        let count = text::count(selected.chars().count(), "character");
        let key = keys::key_for(Action::ToggleMouse);
        self.notice = Some(format!(
            "Copied {count}; if that failed, {key} lets the terminal select"
        ));
    }

    /// Draws what lies on top of a screen, and reduces the frame to what the terminal can show.
    pub(super) fn finish(&mut self, buffer: &mut Buffer) {
        let DisplaySettings { depth, charset, .. } = *self.settings;
        let theme = self.settings.theme();
        terminal::capture_mouse(self.settings.has_mouse());
        let surface = Surface {
            theme,
            click_areas: &self.click_areas,
        };
        if has_room(buffer.area) {
            if let Some(palette) = &mut self.palette {
                self.click_areas.clear();
                let [_, body, _] =
                    Layout::vertical([Length(2), Fill(1), Length(1)]).areas(buffer.area);
                palette.draw(body, buffer, &surface);
                let line = footer::clear(buffer, &surface);
                footer::draw_keys(&palette.key_contexts(), line, buffer, &surface);
            } else if let Some(notice) = &self.notice {
                footer::draw_notice(StyleRole::Text, notice, buffer, &surface);
            }
        }
        if let Some(press) = &mut self.press {
            match &press.frame {
                Some(frame) if frame.area == buffer.area && !press.selection.is_empty() => {
                    buffer.clone_from(frame);
                    press.selection.highlight(buffer);
                }
                _ => press.frame = Some(buffer.clone()),
            }
        }
        capabilities::apply(depth, charset, buffer, theme);
    }
}

fn has_room(area: Rect) -> bool {
    area.width >= MIN_WIDTH && area.height >= MIN_HEIGHT
}

/// Paints the background. If the terminal is too small, says so on the screen and returns false.
pub(super) fn prepare_screen(area: Rect, buffer: &mut Buffer, theme: &Theme) -> bool {
    buffer.set_style(area, theme.base);
    if !has_room(area) {
        let message = format!("mcptick needs {MIN_WIDTH}×{MIN_HEIGHT}");
        widgets::draw_line(
            &theme.span(StyleRole::Warning, message).into(),
            area,
            buffer,
        );
    }
    has_room(area)
}

#[cfg(test)]
mod tests {
    use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

    use super::*;
    use crate::tui::key_table::BINDINGS;

    fn is_handled_by_the_base(action: Action) -> bool {
        matches!(
            action,
            Action::NextTheme | Action::ToggleMouse | Action::Suspend
        )
    }

    #[test]
    fn the_palette_reaches_every_action_in_its_context() {
        let open_palette = Event::Key(KeyEvent::new(KeyCode::Char('p'), KeyModifiers::CONTROL));
        let mut base = ScreenBase::new().unwrap();
        let sets = keys::context_sets(BINDINGS);
        for binding in BINDINGS {
            if binding.context == KeyContext::Palette || binding.action == Action::Palette {
                continue;
            }
            let name = binding.full_name();
            let contexts = sets
                .iter()
                .find(|set| set.contains(&binding.context))
                .expect(&name);
            base.interpret(open_palette.clone(), contexts);
            let palette = base.palette.as_mut().expect(&name);
            assert!(palette.select(binding.action), "{name}");
            match base.interpret(Event::Key(KeyCode::Enter.into()), contexts) {
                Some(UserInput::Action(action)) => assert_eq!(action, binding.action),
                _ => assert!(
                    is_handled_by_the_base(binding.action) && base.notice.is_some(),
                    "{name}"
                ),
            }
        }
    }
}
