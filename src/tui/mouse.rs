//! What lies under the pointer, and the text that it has been dragged over.

use std::cell::RefCell;

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Position, Rect};
use ratatui::style::Modifier;
use unicode_width::UnicodeWidthStr as _;

use super::keys::Action;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Spot {
    /// A click does this.
    Button(Action),
    /// The screen's list, and the position of a row in it.
    List(Option<usize>),
    /// One of the screen's texts, counted from 0.
    Text(usize),
    /// The playback bar, and how far along it.
    Scrubber(f64),
}

/// The places that the panes marked while they drew the last frame. Later ones lie on top.
#[derive(Default)]
pub(super) struct Spots(RefCell<Vec<(Rect, Spot)>>);

impl Spots {
    pub(super) fn clear(&self) {
        self.0.borrow_mut().clear();
    }

    pub(super) fn add(&self, area: Rect, spot: Spot) {
        self.0.borrow_mut().push((area, spot));
    }

    /// Marks a list of `len` rows that is scrolled to `top`.
    pub(super) fn add_rows(&self, area: Rect, top: usize, len: usize) {
        self.add(area, Spot::List(None));
        area.rows().zip(top..len).for_each(|(row, at)| self.add(row, Spot::List(Some(at))));
    }

    pub(super) fn at(&self, position: Position) -> Option<Spot> {
        let (area, spot) = *self.0.borrow().iter().rfind(|(area, _)| area.contains(position))?;
        let along = f64::from(position.x - area.x) / f64::from((area.width - 1).max(1));
        Some(if let Spot::Scrubber(_) = spot { Spot::Scrubber(along) } else { spot })
    }

    /// The inside of the text's panel at this position.
    pub(super) fn text_at(&self, position: Position) -> Option<Rect> {
        let (area, spot) = *self.0.borrow().iter().rfind(|(area, _)| area.contains(position))?;
        let inside = area.inner(Margin::new(2, 1));
        (matches!(spot, Spot::Text(_)) && inside.contains(position)).then_some(inside)
    }
}

/// The cells from where the button went down to where the pointer is, in reading order.
pub(super) struct Selection {
    pub(super) anchor: Position,
    pub(super) head: Position,
    /// The pane that it began in, so that borders and neighbours stay out of it.
    pub(super) pane: Option<Rect>,
}

impl Selection {
    pub(super) fn highlight(&self, buffer: &mut Buffer) {
        for position in self.rows(buffer.area).flat_map(Rect::positions) {
            buffer[position].modifier.toggle(Modifier::REVERSED);
        }
    }

    pub(super) fn text(&self, buffer: &Buffer) -> String {
        let line = |row: Rect| {
            let (mut line, mut x) = (String::new(), row.x);
            while x < row.right() {
                let symbol = buffer[(x, row.y)].symbol();
                // A cell of an image holds an escape sequence.
                line.push_str(if symbol.contains(char::is_control) { " " } else { symbol });
                x += symbol.width().clamp(1, 2) as u16;
            }
            line.trim_end().to_owned()
        };
        self.rows(buffer.area).map(line).collect::<Vec<_>>().join("\n")
    }

    fn rows(&self, screen: Rect) -> impl Iterator<Item = Rect> + use<> {
        let mut ends = [self.anchor, self.head];
        ends.sort_by_key(|end| (end.y, end.x));
        let ([first, last], bounds) = (ends, self.pane.unwrap_or(screen).intersection(screen));
        bounds.rows().filter(move |row| (first.y..=last.y).contains(&row.y)).map(move |row| {
            let left = if row.y == first.y { first.x.max(row.x) } else { row.x };
            let right = if row.y == last.y { last.x.saturating_add(1) } else { u16::MAX };
            Rect { x: left, width: right.min(row.right()).saturating_sub(left), ..row }
        })
    }
}
