//! Scrolls and searches a document. It wraps the text once for each width, and draws only the rows
//! in view. Positions are byte offsets in the document's text, so they survive a change of width.

pub(super) mod document;
mod outline;
mod search;

use std::ops::Range;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use self::document::StyledText;
use super::keys::Motion;
use super::theme::{StyleRole, Theme};
use crate::text;
use outline::PagerOutline;
pub(super) use outline::TextFold;
use search::PagerSearch;

/// How many lines a text moves for one step of the mouse wheel.
pub(super) const WHEEL_LINES: usize = 3;

/// How far back from the edge a row may break to keep a word whole.
const LONGEST_WORD: usize = 24;

/// A scrollable view of a [`StyledText`].
#[derive(Default)]
pub(super) struct Pager {
    document: StyledText,
    rows: Vec<WrappedRow>,
    /// The size that `rows` were made for.
    width: usize,
    height: usize,
    /// The offset of the text at the top; `None` until the user scrolls.
    top: Option<usize>,
    search: PagerSearch,
    /// Whether the view moves to the first match as soon as the search finds one.
    awaits_match: bool,
    outline: Option<PagerOutline>,
}

/// One row on the screen, which is a line of the text or a part of a long line.
struct WrappedRow {
    text: Range<usize>,
    /// Rows that continue a line keep its indent.
    indent: usize,
}

impl Pager {
    /// Wraps a document. This is the slow part of showing it, and any thread can do it.
    pub(super) fn laid_out(document: StyledText, width: u16) -> Self {
        let rows = wrap(document.text(), width.into());
        Self {
            document,
            rows,
            width: width.into(),
            ..Self::default()
        }
    }

    /// Shows what [`Self::laid_out`] prepared, keeping the search.
    pub(super) fn replace_with(&mut self, prepared: Self) {
        let query = std::mem::take(&mut self.search.query);
        *self = Self {
            height: self.height,
            ..prepared
        };
        self.search(&query);
    }

    /// Shows another document from its start.
    pub(super) fn open(&mut self, document: StyledText) {
        self.top = None;
        self.update(document);
    }

    /// Shows a new version of the document, keeping the position.
    pub(super) fn update(&mut self, document: StyledText) {
        if document != self.document {
            self.document = document;
            self.lay_out();
            self.search = PagerSearch::new(&self.search.query);
            self.work();
        }
    }

    /// Moves the cursor or, without one, the view.
    pub(super) fn scroll(&mut self, motion: Motion) {
        self.awaits_match = false;
        self.move_cursor_or_view(motion);
    }

    /// Scrolls by one step of the mouse wheel.
    pub(super) fn wheel(&mut self, motion: Motion) {
        self.awaits_match = false;
        for _ in 0..WHEEL_LINES {
            self.scroll_view(motion);
        }
        self.keep_cursor_in_view();
    }

    fn scroll_view(&mut self, motion: Motion) {
        let row = motion.apply(
            self.top_row(),
            self.last_top_row(),
            self.height.saturating_sub(1),
        );
        self.top = self.rows.get(row).map(|row| row.text.start);
    }

    /// Whether the last row was drawn.
    pub(super) fn shows_end(&self) -> bool {
        self.height > 0 && self.top_row() == self.last_top_row()
    }

    pub(super) fn query(&self) -> &str {
        &self.search.query
    }

    /// Starts a search, and shows the first match. In a long text, [`Self::work`] continues it.
    pub(super) fn search(&mut self, query: &str) {
        self.search = PagerSearch::new(query);
        self.awaits_match = true;
        self.work();
    }

    /// Searches a little further. Returns whether anything was left to search.
    pub(super) fn work(&mut self) -> bool {
        let has_searched = self.search.step(self.document.text());
        if self.awaits_match && has_searched {
            self.show_match();
            self.awaits_match = self.search.current().is_none() && !self.search.is_done();
        }
        has_searched
    }

    pub(super) fn next_match(&mut self, forward: bool) {
        self.search.move_to_neighbour(forward);
        self.show_match();
    }

    /// The state of the search and the scroll position, for a pane's border.
    pub(super) fn status(&self) -> String {
        let mut parts = Vec::from_iter(self.search.status());
        let total = self.rows.len();
        if total > self.height {
            let top = self.top_row();
            parts.push(format!("{}–{} of {total}", top + 1, top + self.height));
        }
        parts.join(" · ")
    }

    /// Lays the text out for a width, and returns the number of its rows.
    pub(super) fn fit_to(&mut self, width: u16) -> u16 {
        if self.width != usize::from(width) {
            self.width = width.into();
            self.lay_out();
        }
        u16::try_from(self.rows.len()).unwrap_or(u16::MAX)
    }

    pub(super) fn draw(&mut self, area: Rect, buffer: &mut Buffer, theme: &Theme) {
        self.height = area.height.into();
        self.fit_to(area.width);
        for (row, y) in self
            .rows
            .iter()
            .skip(self.top_row())
            .zip(area.top()..area.bottom())
        {
            let mut line = Line::from(" ".repeat(row.indent));
            for (piece, role) in self.document.pieces(row.text.clone()) {
                for (part, is_match) in self.search.split(piece) {
                    let style = match (is_match, self.search.is_in_current(part.start)) {
                        (true, true) => theme[StyleRole::Found].bold().underlined(),
                        (true, false) => theme[StyleRole::Found],
                        (false, _) => theme[role],
                    };
                    line.push_span(Span::styled(
                        self.document.text().get(part).unwrap_or_default(),
                        style,
                    ));
                }
            }
            buffer.set_line(area.x, y, &line, area.width);
        }
    }

    fn lay_out(&mut self) {
        self.lay_out_lines(0..usize::MAX);
    }

    /// Wraps some whole lines again. `lines` is a range of offsets that ends where a line begins.
    fn lay_out_lines(&mut self, lines: Range<usize>) {
        let text = self.document.text();
        let Some(part) = text.get(lines.start..text.len().min(lines.end.saturating_sub(1))) else {
            return;
        };
        let mut rows = wrap(part, self.width);
        for row in &mut rows {
            row.text = lines.start + row.text.start..lines.start + row.text.end;
        }
        if let Some(mut is_shown) = self.outline.as_ref().map(PagerOutline::visibility) {
            rows.retain(|row| is_shown(row.text.start));
        }
        let [first, end] = [lines.start, lines.end]
            .map(|offset| self.rows.partition_point(|row| row.text.start < offset));
        self.rows.splice(first..end, rows);
    }

    /// Scrolls to the current match, unless it is in view.
    fn show_match(&mut self) {
        let Some(start) = self.search.current() else {
            return;
        };
        self.reveal(start);
        let row = self.row_at(start);
        if !(self.top_row()..self.top_row() + self.height).contains(&row) {
            self.top = self
                .rows
                .get(row.saturating_sub(self.height / 3))
                .map(|row| row.text.start);
        }
    }

    /// The index of the row that holds `offset`.
    fn row_at(&self, offset: usize) -> usize {
        self.rows
            .partition_point(|row| row.text.start <= offset)
            .saturating_sub(1)
    }

    fn top_row(&self) -> usize {
        self.row_at(self.top.unwrap_or(self.document.main_part_start))
            .min(self.last_top_row())
    }

    fn last_top_row(&self) -> usize {
        self.rows.len().saturating_sub(self.height)
    }
}

// The cursor and the folds.
impl Pager {
    /// Like [`Self::laid_out`], for a pager with a cursor and these folds.
    pub(super) fn outlined(document: StyledText, folds: Vec<TextFold>, width: u16) -> Self {
        let outline = Some(PagerOutline::new(folds));
        Self {
            outline,
            ..Self::laid_out(document, width)
        }
    }

    pub(super) fn text(&self) -> &str {
        self.document.text()
    }

    /// The offset at which the cursor's row starts. `None` if the pager has no cursor.
    pub(super) fn cursor(&self) -> Option<usize> {
        let row = self.row_at(self.outline.as_ref()?.cursor);
        Some(self.rows.get(row)?.text.start)
    }

    /// The indent and the range of text of each row on the screen.
    pub(super) fn rows_in_view(&self) -> impl Iterator<Item = (usize, Range<usize>)> {
        let rows = self.rows.iter().skip(self.top_row()).take(self.height);
        rows.map(|row| (row.indent, row.text.clone()))
    }

    /// The fold whose head has `offset` in it.
    pub(super) fn fold_headed_at(&self, offset: usize) -> Option<&TextFold> {
        let folds = &self.outline.as_ref()?.folds;
        let before = &folds[..folds.partition_point(|fold| fold.head <= offset)];
        before.last().filter(|fold| offset < fold.body.start)
    }

    /// Opens or closes the innermost fold around the cursor. Returns `None` if there is no such fold.
    pub(super) fn toggle_fold(&mut self) -> Option<()> {
        let cursor = self.cursor()?;
        let fold = self
            .outline
            .as_mut()?
            .folds_up_to(cursor)
            .rfind(|fold| (fold.head..fold.body.end).contains(&cursor))?;
        fold.is_closed = !fold.is_closed;
        let head = fold.head;
        let body = fold.body.clone();
        self.lay_out_lines(body);
        self.put_cursor(head);
        Some(())
    }

    /// Closes or opens all folds. The outermost stay open, so that closing leaves an overview.
    pub(super) fn fold_all(&mut self, close: bool) {
        let Some(outline) = &mut self.outline else {
            return;
        };
        for fold in &mut outline.folds {
            fold.is_closed = close && !fold.is_outermost;
        }
        let cursor = outline.cursor;
        self.lay_out();
        self.put_cursor(cursor);
    }

    /// Sets the lines that are always hidden, whether their folds are open or closed.
    pub(super) fn hide_lines(&mut self, hidden_lines: Vec<Range<usize>>) {
        if let Some(outline) = &mut self.outline
            && outline.hidden_lines != hidden_lines
        {
            outline.hidden_lines = hidden_lines;
            self.lay_out();
        }
    }

    /// Opens the folds that hide `offset`, and takes the cursor there.
    fn reveal(&mut self, offset: usize) {
        let Some(outline) = &mut self.outline else {
            return;
        };
        outline.cursor = offset;
        let mut outermost = None;
        for fold in outline
            .folds_up_to(offset)
            .filter(|fold| fold.body.contains(&offset))
        {
            if std::mem::take(&mut fold.is_closed) {
                outermost.get_or_insert(fold.body.clone());
            }
        }
        if let Some(body) = outermost {
            self.lay_out_lines(body);
        }
    }

    /// Moves the cursor. Without a cursor, it scrolls the view instead.
    fn move_cursor_or_view(&mut self, motion: Motion) {
        let Some(cursor) = self.cursor() else {
            return self.scroll_view(motion);
        };
        if matches!(motion, Motion::PageUp | Motion::PageDown) {
            self.scroll_view(motion);
        }
        let last_row = self.rows.len().saturating_sub(1);
        let page = self.height.saturating_sub(1);
        self.put_cursor_on_row(motion.apply(self.row_at(cursor), last_row, page));
    }

    /// Puts the cursor on a row of the view, and returns whether it moved.
    /// Returns `None` if there is no cursor or no such row.
    pub(super) fn put_cursor_on_visible_row(&mut self, row: usize) -> Option<bool> {
        let before = self.cursor()?;
        let (_, text) = self.rows_in_view().nth(row)?;
        self.put_cursor(text.start);
        Some(before != text.start)
    }

    /// Moves the cursor back into the view, after the view was scrolled.
    fn keep_cursor_in_view(&mut self) {
        if let Some(cursor) = self.cursor() {
            let top = self.top_row();
            let bottom = top + self.height.saturating_sub(1);
            self.put_cursor_on_row(self.row_at(cursor).clamp(top, bottom));
        }
    }

    fn put_cursor_on_row(&mut self, row: usize) {
        if let Some(row) = self.rows.get(row) {
            self.put_cursor(row.text.start);
        }
    }

    /// Puts the cursor at `offset`, and scrolls as little as it takes to show it.
    fn put_cursor(&mut self, offset: usize) {
        if let Some(outline) = &mut self.outline {
            outline.cursor = offset;
        }
        let row = self.row_at(offset);
        let top = self
            .top_row()
            .max((row + 1).saturating_sub(self.height))
            .min(row);
        self.top = self.rows.get(top).map(|row| row.text.start);
    }
}

/// The rows that `text` takes at this width.
pub(super) fn rows_of(text: &str, width: u16) -> impl Iterator<Item = &str> {
    wrap(text, width.into())
        .into_iter()
        .map(|row| &text[row.text])
}

/// Like [`rows_of`], but gives each row as its indent and its range in `text`.
pub(super) fn pieces_of(text: &str, width: u16) -> Vec<(usize, Range<usize>)> {
    wrap(text, width.into())
        .into_iter()
        .map(|row| (row.indent, row.text))
        .collect()
}

fn wrap(text: &str, width: usize) -> Vec<WrappedRow> {
    let mut rows = Vec::new();
    if width == 0 {
        return rows;
    }
    let mut start = 0;
    for line in text.split('\n') {
        let line_end = start + line.len();
        let continuation_indent = (line.len() - line.trim_start_matches(' ').len()).min(width / 2);
        let mut indent = 0;
        loop {
            let end = start + fitting_prefix(&text[start..line_end], width - indent);
            rows.push(WrappedRow {
                text: start..end,
                indent,
            });
            start = end;
            indent = continuation_indent;
            if end == line_end {
                break;
            }
        }
        start += 1;
    }
    rows
}

/// The length of the part of `line` that goes on one row. It is never zero unless `line` is empty.
fn fitting_prefix(line: &str, width: usize) -> usize {
    let end = match line.get(..line.len().min(width + 1)) {
        Some(start) if start.is_ascii() => line.len().min(width),
        _ => {
            let mut used = 0;
            let overflows = |(offset, character): &(usize, char)| {
                used += text::columns(*character);
                used > width && *offset > 0
            };
            line.char_indices()
                .find(overflows)
                .map_or(line.len(), |(offset, _)| offset)
        }
    };
    if end == line.len() {
        return end;
    }
    let space = memchr::memrchr(b' ', &line.as_bytes()[..end]);
    space
        .filter(|space| end - space <= LONGEST_WORD.min(width / 2))
        .map_or(end, |space| space + 1)
}
