//! What a result has besides its text: pictures, fold marks, and the meaning of each region.

use std::ops::Range;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use unicode_width::UnicodeWidthStr;

use super::attachment::Attachment;
use super::picture::Picture;
use super::tree;
use crate::protocol::Json;
use crate::text;
use crate::tui::pager::{Pager, TextFold};
use crate::tui::theme::{StyleRole, Theme};

/// What a region of a result's text shows.
pub(super) enum RegionKind {
    Text,
    /// Indented JSON. The region is exactly that JSON.
    Json,
    /// A link to the resource with this URI.
    Link(String),
    File(Attachment),
}

/// The part of a result that the cursor is on.
pub(in crate::tui) enum CursorItem<'a> {
    Text(&'a str),
    /// A JSON value, with its path.
    Json(String, Json<'a>),
    /// A link to the resource with this URI.
    Link(&'a str),
    File(&'a Attachment),
}

/// Goes with the [`Pager`] that holds a result's text, and is drawn on top of it.
#[derive(Default)]
pub(in crate::tui) struct ResultOverlay {
    /// Ranges of the pager's text. They are in order, and do not overlap.
    pub(super) regions: Vec<(Range<usize>, RegionKind)>,
    pub(super) pictures: Vec<Picture>,
}

impl ResultOverlay {
    /// Whether a picture is being decoded.
    pub(in crate::tui) fn is_loading(&self) -> bool {
        self.pictures.iter().any(Picture::is_loading)
    }

    /// What the pager's cursor is on, if it is on anything that can be used or copied.
    pub(in crate::tui) fn item_at_cursor<'a>(&'a self, pager: &'a Pager) -> Option<CursorItem<'a>> {
        let cursor = pager.cursor()?;
        let (range, kind) = self
            .regions
            .iter()
            .find(|(range, _)| range.contains(&cursor))?;
        // The range ends with a line break.
        let text = pager.text().get(range.start..range.end - 1)?;
        Some(match kind {
            RegionKind::Text => CursorItem::Text(text),
            RegionKind::Json => {
                let (path, value) = tree::value_at(text, cursor - range.start)?;
                CursorItem::Json(path.to_jq(), value)
            }
            RegionKind::Link(uri) => CursorItem::Link(uri),
            RegionKind::File(file) => CursorItem::File(file),
        })
    }

    /// Fits each picture into `area`, and makes the pager skip the lines that it does not need.
    pub(in crate::tui) fn fit(&mut self, pager: &mut Pager, area: Rect) {
        let unused_lines = self
            .pictures
            .iter_mut()
            .map(|picture| picture.fit(area.as_size()));
        pager.hide_lines(unused_lines.collect());
    }

    /// Draws over what `pager` has drawn in `area`.
    pub(in crate::tui) fn draw(
        &mut self,
        pager: &Pager,
        has_focus: bool,
        area: Rect,
        buffer: &mut Buffer,
        theme: &Theme,
    ) {
        for ((indent, row), line) in pager.rows_in_view().zip(area.rows()) {
            if let Some(fold) = pager.fold_headed_at(row.start) {
                draw_fold_head(fold, pager.text(), indent, &row, line, buffer, theme);
            }
            if has_focus && pager.cursor() == Some(row.start) {
                buffer.set_style(line, theme[StyleRole::Selection]);
                // The marker goes in the panel's padding.
                buffer.set_string(
                    line.x.saturating_sub(1),
                    line.y,
                    "▶",
                    theme[StyleRole::Accent],
                );
            }
        }
        // Pictures are decoded one after another, which limits the memory that they take.
        let row_starts: Vec<_> = pager.rows_in_view().map(|(_, row)| row.start).collect();
        let mut may_load = true;
        for picture in &mut self.pictures {
            picture.draw(&row_starts, may_load, area, buffer, theme);
            may_load &= !picture.is_loading();
        }
    }
}

/// Adds to one row of a fold's first line: an arrow at the start, and what a closed fold hides.
///
/// `row` is the range of `text` that the screen's `line` shows, after `indent` blank columns.
fn draw_fold_head(
    fold: &TextFold,
    text: &str,
    indent: usize,
    row: &Range<usize>,
    line: Rect,
    buffer: &mut Buffer,
    theme: &Theme,
) {
    let mut write_at = |column: usize, mark: &str| {
        let room = usize::from(line.width).saturating_sub(column);
        if room > 0 {
            buffer.set_stringn(
                line.x + column as u16,
                line.y,
                mark,
                room,
                theme[StyleRole::Dim],
            );
        }
    };
    let shown = &text[row.clone()];
    if row.start == fold.head {
        let leading_spaces = shown.len() - shown.trim_start().len();
        let arrow = if fold.is_closed { "▸" } else { "▾" };
        write_at(leading_spaces.saturating_sub(2), arrow);
    }
    let is_last_row = row.end + 1 == fold.body.start;
    if fold.is_closed && is_last_row {
        let (noun, bracket) = if shown.ends_with('{') {
            ("key", '}')
        } else {
            ("item", ']')
        };
        let count = text::count(fold.children, noun);
        write_at(indent + shown.width(), &format!(" {count} {bracket}"));
    }
}
