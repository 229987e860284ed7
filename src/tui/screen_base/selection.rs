//! The text that the mouse has been dragged over.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::Modifier;
use tiny_sort::stable::sort_by_key;
use unicode_width::UnicodeWidthStr as _;

/// The cells between two positions, in reading order.
pub(super) struct MouseSelection {
    /// Where the button went down.
    pub(super) anchor: Position,
    /// Where the pointer is now.
    pub(super) head: Position,
    /// The pane that the selection began in. Borders and other panes are not selected.
    pub(super) pane: Option<Rect>,
}

impl MouseSelection {
    pub(super) fn is_empty(&self) -> bool {
        self.head == self.anchor
    }

    pub(super) fn highlight(&self, buffer: &mut Buffer) {
        for position in self.rows(buffer.area).into_iter().flat_map(Rect::positions) {
            buffer[position].modifier.toggle(Modifier::REVERSED);
        }
    }

    pub(super) fn text(&self, buffer: &Buffer) -> String {
        let mut lines = Vec::new();
        for row in self.rows(buffer.area) {
            let mut line = String::new();
            let mut x = row.x;
            while x < row.right() {
                let symbol = buffer[(x, row.y)].symbol();
                // A cell of an image holds an escape sequence.
                let is_image = symbol.contains(char::is_control);
                line.push_str(if is_image { " " } else { symbol });
                x += symbol.width().clamp(1, 2) as u16;
            }
            lines.push(line.trim_end().to_owned());
        }
        lines.join("\n")
    }

    /// The selected part of each row.
    fn rows(&self, screen: Rect) -> Vec<Rect> {
        let mut ends = [self.anchor, self.head];
        sort_by_key(&mut ends, |end| (end.y, end.x));
        let [first, last] = ends;
        let bounds = self.pane.unwrap_or(screen).intersection(screen);
        let mut rows = Vec::new();
        for row in bounds
            .rows()
            .filter(|row| (first.y..=last.y).contains(&row.y))
        {
            let mut left = row.left();
            let mut right = row.right();
            if row.y == first.y {
                left = left.max(first.x);
            }
            if row.y == last.y {
                right = right.min(last.x.saturating_add(1));
            }
            rows.push(Rect::new(left, row.y, right.saturating_sub(left), 1));
        }
        rows
    }
}
