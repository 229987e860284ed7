//! Styled text of any size for a pager. All text is escaped when added, so it is safe to draw.

use std::ops::Range;

use crate::protocol::{Json, JsonToken};
use crate::text;
use crate::tui::theme::StyleRole;

/// Text with a [`StyleRole`] for each part. The methods that add text can be chained.
#[derive(Default, PartialEq)]
pub(in crate::tui) struct StyledText {
    text: String,
    /// The offset at which each role begins, in rising order.
    runs: Vec<(usize, StyleRole)>,
    /// The offset of the most important part, such as a response's `result`. If the text does not
    /// fit, the pager starts there.
    pub(in crate::tui) main_part_start: usize,
}

impl StyledText {
    /// A payload as indented JSON if it is JSON, and otherwise as it is.
    pub(in crate::tui) fn of_payload(bytes: &[u8]) -> Self {
        let mut document = Self::default();
        match str::from_utf8(bytes)
            .ok()
            .and_then(|text| Json::parse(text).ok())
        {
            Some(json) => document.json(json),
            None => document.prose(StyleRole::Text, &text::decode(bytes)),
        };
        let members = ["\n  \"result\":", "\n  \"error\":", "\n  \"params\":"];
        document.main_part_start = members
            .iter()
            .find_map(|member| document.text.find(member))
            .map_or(0, |line_break| line_break + 1);
        document
    }

    /// A payload exactly as it is, with escapes for bytes that are not printable.
    pub(in crate::tui) fn of_bytes(bytes: &[u8]) -> Self {
        let mut document = Self::default();
        document.line(StyleRole::Text, &text::decode(bytes));
        document
    }

    /// A dim remark, for a pane that has nothing else to show.
    pub(in crate::tui) fn of_note(note: &str) -> Self {
        let mut document = Self::default();
        document.prose(StyleRole::Dim, note);
        document
    }

    /// Adds text to the current line.
    pub(in crate::tui) fn add(&mut self, role: StyleRole, text: &str) -> &mut Self {
        self.append(role, &text::escape(text))
    }

    /// Adds text and ends the line.
    pub(in crate::tui) fn line(&mut self, role: StyleRole, text: &str) -> &mut Self {
        self.add(role, text).newline()
    }

    pub(in crate::tui) fn newline(&mut self) -> &mut Self {
        self.text.push('\n');
        self
    }

    /// Adds text that keeps its line breaks, and ends the line.
    pub(in crate::tui) fn prose(&mut self, role: StyleRole, text: &str) -> &mut Self {
        self.append(
            role,
            &text::escape_block(text.trim_end()).replace('\t', "    "),
        )
        .newline()
    }

    /// Starts a section, with an empty line after any earlier text.
    pub(in crate::tui) fn heading(&mut self, title: &str) -> &mut Self {
        if !self.text.is_empty() {
            self.newline();
        }
        self.line(StyleRole::Accent, title)
    }

    /// Adds a labelled line.
    pub(in crate::tui) fn field(&mut self, label: &str, role: StyleRole, value: &str) -> &mut Self {
        self.add(StyleRole::Dim, &format!("{label:<10} "))
            .line(role, value)
    }

    /// Adds indented JSON. Only the white space changes; the tokens stay as they were written.
    pub(in crate::tui) fn json(&mut self, json: Json) -> &mut Self {
        self.indented_json(json, "")
    }

    /// Like [`Self::json`], with `margin` before each line.
    pub(in crate::tui) fn indented_json(&mut self, json: Json, margin: &str) -> &mut Self {
        self.append(StyleRole::Dim, margin);
        json.lay_out(|token, text| {
            let role = match token {
                None if text.starts_with('\n') => return self.text.extend([text, margin]),
                None => return self.text.push_str(text),
                Some(JsonToken::String) => StyleRole::String,
                Some(JsonToken::Number) => StyleRole::Number,
                Some(JsonToken::Keyword) => StyleRole::Keyword,
                Some(JsonToken::Colon) => {
                    // The string before a colon was a key.
                    if let Some((_, role)) = self.runs.last_mut() {
                        *role = StyleRole::Key;
                    }
                    StyleRole::Dim
                }
                Some(JsonToken::Open | JsonToken::Close | JsonToken::Comma) => StyleRole::Dim,
            };
            self.add(role, text);
        });
        self.newline()
    }

    /// Adds all of another text.
    pub(in crate::tui) fn extend(&mut self, other: &Self) {
        for (piece, role) in other.pieces(0..other.end()) {
            self.append(role, &other.text[piece]);
        }
    }

    /// The offset at which the next addition will start.
    pub(in crate::tui) fn end(&self) -> usize {
        self.text.len()
    }

    /// The whole text, without its last line break.
    pub(in crate::tui) fn text(&self) -> &str {
        self.text.strip_suffix('\n').unwrap_or(&self.text)
    }

    /// Splits `range` where the role changes, and gives each piece its role.
    pub(in crate::tui) fn pieces(
        &self,
        range: Range<usize>,
    ) -> impl Iterator<Item = (Range<usize>, StyleRole)> {
        let first = self
            .runs
            .partition_point(|(start, _)| *start <= range.start)
            .saturating_sub(1);
        let runs = &self.runs[first..];
        let ends = runs
            .iter()
            .skip(1)
            .map(|(start, _)| *start)
            .chain([usize::MAX]);
        let pieces = runs
            .iter()
            .zip(ends)
            .take_while(move |((start, _), _)| *start < range.end);
        pieces.map(move |((start, role), end)| (range.start.max(*start)..range.end.min(end), *role))
    }

    fn append(&mut self, role: StyleRole, escaped: &str) -> &mut Self {
        let last_role = self.runs.last().map(|(_, role)| *role);
        if last_role != Some(role) {
            self.runs.push((self.text.len(), role));
        }
        self.text.push_str(escaped);
        self
    }
}
