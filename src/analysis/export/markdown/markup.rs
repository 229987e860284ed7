//! Puts text into code spans, code blocks and sections.

use unicode_width::UnicodeWidthStr as _;

use crate::text;

pub(super) const LINE_WIDTH: usize = 96;
const MAX_PARAGRAPH_CHARS: usize = 800;

/// Escapes and shortens a paragraph, and breaks it into lines at spaces.
pub(super) fn wrap(paragraph: &str) -> String {
    let escaped = text::escape(paragraph);
    let mut wrapped = String::new();
    let mut line = String::new();
    for word in text::shorten(&escaped, MAX_PARAGRAPH_CHARS).split_inclusive(' ') {
        if !line.is_empty() && line.width() + word.width() > LINE_WIDTH {
            wrapped += line.trim_end();
            wrapped.push('\n');
            line.clear();
        }
        line += word;
    }
    wrapped + line.trim_end()
}

/// A section that is closed until the reader opens it. An empty section is left out.
pub(super) fn collapsed(title: &str, text: &str) -> String {
    if text.is_empty() {
        return String::new();
    }
    format!(
        "<details><summary>{title}</summary>\n\n{}\n</details>\n\n",
        code_block(text)
    )
}

/// `text` must be a single line.
pub(super) fn code_span(text: &str) -> String {
    let delimiter = backticks_for(text, 1);
    if text.contains('`') || text.is_empty() {
        format!("{delimiter} {text} {delimiter}")
    } else {
        format!("{delimiter}{text}{delimiter}")
    }
}

pub(super) fn code_block(text: &str) -> String {
    let delimiter = backticks_for(text, 3);
    format!("{delimiter}text\n{text}\n{delimiter}\n")
}

/// A run of backticks that is longer than any in `text`, so that the text cannot end the code.
fn backticks_for(text: &str, at_least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(at_least.max(longest + 1))
}
