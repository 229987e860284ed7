//! What the mouse and the palette do on a session's screen.

use crossterm::event::{Event, KeyCode};

use super::app::{Scene, Ui};
use super::chrome::{Intent, WHEEL_LINES};
use super::keys::{Action, Control, Motion, Tab};
use super::mouse::Spot;

impl Ui {
    pub(super) fn on_intent(&mut self, intent: Intent, scene: &Scene) {
        let is_covered = self.overlay.is_some() || self.bench.context().is_some();
        match intent {
            Intent::Event(event) => self.on_terminal(event, scene),
            Intent::Do(action) => self.on_action(action, scene),
            Intent::Wheel(_, motion) if is_covered => match self.pager() {
                Some(pager) => (0..WHEEL_LINES).for_each(|_| pager.scroll(motion)),
                None => {
                    let arrow = if motion == Motion::Up { KeyCode::Up } else { KeyCode::Down };
                    self.on_terminal(Event::Key(arrow.into()), scene);
                }
            },
            // A stray click must not throw away what is being typed.
            _ if is_covered => {}
            Intent::Wheel(spot, motion) => self.on_wheel(spot, motion, scene),
            Intent::Click(spot) => self.on_click(spot, scene),
            Intent::Activate(Spot::List(Some(_))) => {
                let action = match self.tab {
                    Tab::Findings => Action::ShowEvidence,
                    tab if !tab.lists().is_empty() && self.remote.is_some() => Action::Edit,
                    _ => Action::Open,
                };
                self.on_action(action, scene);
            }
            Intent::Activate(spot) => self.on_click(spot, scene),
        }
    }

    fn on_click(&mut self, spot: Spot, scene: &Scene) {
        (self.prompt, self.saving, self.notice) = (None, None, None);
        self.focus(spot);
        match spot {
            Spot::Button(action) => self.on_action(action, scene),
            Spot::List(Some(row)) => self.on_action(Action::Move(Motion::To(row)), scene),
            Spot::Scrubber(along) => {
                self.playback.go_to(scene.end.now.mul_f64(along), scene.view.session(), scene.end);
            }
            Spot::List(None) | Spot::Text(_) => {}
        }
    }

    /// Scrolls what is under the pointer, and leaves the focus where it is.
    fn on_wheel(&mut self, spot: Option<Spot>, motion: Motion, scene: &Scene) {
        if let Some(Spot::Scrubber(_)) = spot {
            let control =
                if motion == Motion::Up { Control::SeekBack } else { Control::SeekForward };
            return self.on_action(Action::Play(control), scene);
        }
        let (was_reading, pane) = (self.is_reading, self.findings.focused_text());
        spot.into_iter().for_each(|spot| self.focus(spot));
        let lines = if self.is_reading || self.tab == Tab::Server { WHEEL_LINES } else { 1 };
        (0..lines).for_each(|_| self.on_action(Action::Move(motion), scene));
        self.is_reading = was_reading;
        self.findings.focus_text(pane);
    }

    fn focus(&mut self, spot: Spot) {
        match spot {
            Spot::List(_) => self.is_reading = false,
            Spot::Text(pane) => {
                self.is_reading = true;
                self.findings.focus_text(pane);
            }
            Spot::Button(_) | Spot::Scrubber(_) => {}
        }
    }
}
