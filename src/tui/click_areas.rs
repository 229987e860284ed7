//! Finds what lies under the mouse pointer.

use std::cell::RefCell;

use ratatui::layout::{Margin, Position, Rect};
use ratatui::text::Line;

use super::input::SessionId;
use super::keys::{Action, Tab};
use crate::analysis::model::CallId;

/// Something on the screen that the user can click or scroll.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum ClickTarget {
    Tab(Tab),
    /// The screen's list, with the position of the row under the pointer.
    List(Option<usize>),
    /// One of the screen's texts, counted from 0.
    Text(usize),
    /// The details, with the row of their panel. Row 0 is the top border.
    Details(u16),
    /// The playback bar, with the position along it from 0 to 1.
    Scrubber(f64),
    /// A hint or a button, which does what its key does.
    Key(Action),
    /// The name of one part of the details, such as Request, counted from 0.
    Part(usize),
    Session(SessionId),
    /// The in-flight panel, with the call under the pointer.
    InFlight(Option<CallId>),
    Form(FormTarget),
    /// The editor's field for the deadline.
    Deadline,
    /// One of the server's completions, counted from 0.
    Completion(usize),
}

/// A part of a form that the user can click.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum FormTarget {
    /// The name in the row at this position.
    Label(usize),
    /// The value in the row at this position.
    Value(usize),
    /// One of the values that the field with the focus can have.
    Choice(usize),
    /// The text that is being typed, with the position from its top left corner.
    Input(Position),
}

/// The areas that the components marked while they drew the last frame. Later ones lie on top.
#[derive(Default)]
pub(super) struct ClickAreas(RefCell<Vec<(Rect, ClickTarget)>>);

impl ClickAreas {
    pub(super) fn clear(&self) {
        self.0.borrow_mut().clear();
    }

    /// Forgets the targets in an area that has been drawn over.
    pub(super) fn remove(&self, covered: Rect) {
        self.0
            .borrow_mut()
            .retain(|(area, _)| !area.intersects(covered));
    }

    pub(super) fn add(&self, area: Rect, target: ClickTarget) {
        self.0.borrow_mut().push((area, target));
    }

    /// Marks the span at `index` of a line that is drawn in `area`.
    pub(super) fn add_span(&self, line: &Line, index: usize, area: Rect, target: ClickTarget) {
        let mut widths = line
            .iter()
            .map(|span| u16::try_from(span.width()).unwrap_or(u16::MAX));
        let x = widths
            .by_ref()
            .take(index)
            .fold(area.x, u16::saturating_add);
        let span = Rect::new(x, area.y, widths.next().unwrap_or(0), 1);
        self.add(span.intersection(area), target);
    }

    /// Marks a text in which a click places the cursor.
    pub(super) fn add_input(&self, area: Rect) {
        self.add(area, ClickTarget::Form(FormTarget::Input(Position::ORIGIN)));
    }

    /// Marks a list of `len` rows that is scrolled to `top`.
    pub(super) fn add_rows(&self, area: Rect, top: usize, len: usize) {
        self.add(area, ClickTarget::List(None));
        for (row, position) in area.rows().zip(top..len) {
            self.add(row, ClickTarget::List(Some(position)));
        }
    }

    fn topmost(&self, position: Position) -> Option<(Rect, ClickTarget)> {
        self.0
            .borrow()
            .iter()
            .rfind(|(area, _)| area.contains(position))
            .copied()
    }

    /// The target at a position. If the target holds a row, a fraction or a position, that value is
    /// computed from where the pointer is.
    pub(super) fn at(&self, position: Position) -> Option<ClickTarget> {
        let (area, target) = self.topmost(position)?;
        let within = Position::new(position.x - area.x, position.y - area.y);
        Some(match target {
            ClickTarget::Scrubber(_) => {
                ClickTarget::Scrubber(f64::from(within.x) / f64::from((area.width - 1).max(1)))
            }
            ClickTarget::Details(_) => ClickTarget::Details(within.y),
            ClickTarget::Form(FormTarget::Input(_)) => ClickTarget::Form(FormTarget::Input(within)),
            _ => target,
        })
    }

    /// The inside of the text's panel at this position, if there is one.
    pub(super) fn text_at(&self, position: Position) -> Option<Rect> {
        let (area, target) = self.topmost(position)?;
        let is_text = matches!(target, ClickTarget::Text(_) | ClickTarget::Details(_));
        let inside = area.inner(Margin::new(2, 1));
        if is_text && inside.contains(position) {
            Some(inside)
        } else {
            None
        }
    }
}
