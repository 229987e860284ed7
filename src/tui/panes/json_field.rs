//! A text area in which the user edits JSON.

use serde_json::Value;
use serde_json::value::RawValue;
use tui_textarea::{CursorMove, TextArea, WrapMode};

use crate::protocol::Json;
use crate::text;
use crate::tui::widgets::text_field;

/// A field with the cursor where the user will most likely type: at the end of the first value.
pub(in crate::tui) fn new(json: &str) -> TextArea<'static> {
    // JSON has control characters only inside strings, where their escapes mean the same.
    let mut field = text_field(&text::escape_block(json));
    field.set_wrap_mode(WrapMode::Glyph);
    field.set_tab_length(2);
    // JSON of several lines has only its opening bracket on the first.
    let row = if field.lines().len() > 1 { 1 } else { 0 };
    move_to_end_of_value(&mut field, row);
    field
}

/// The field's JSON, or `{}` if the field is blank. On a syntax error, the cursor moves there.
pub(in crate::tui) fn parse(field: &mut TextArea) -> Result<Box<RawValue>, String> {
    let text = field.lines().join("\n");
    let json = if text.trim().is_empty() { "{}" } else { &text };
    serde_json::from_str(json).map_err(|error| {
        let row = error.line().saturating_sub(1);
        let line = json.lines().nth(row).unwrap_or_default();
        // serde_json counts bytes, and the field counts characters.
        let byte = line.floor_char_boundary(error.column().saturating_sub(1));
        move_cursor_to(field, row, line[..byte].chars().count());
        format!("Not JSON: {error}")
    })
}

/// The name and the value on the cursor's line, if that line is one member with a string value.
pub(in crate::tui) fn member_at_cursor(field: &TextArea) -> Option<(String, String)> {
    let line = field.lines().get(field.cursor().0)?;
    let object = format!("{{{}}}", line.trim().trim_end_matches(','));
    let (name, value) = Json::parse(&object).ok()?.members().next()?;
    Some((name.into(), value.string()?.into()))
}

/// Replaces the cursor's line with this member.
pub(in crate::tui) fn set_member_at_cursor(field: &mut TextArea, name: &str, value: &str) {
    let row = field.cursor().0;
    let comma = if field.lines()[row].trim_end().ends_with(',') {
        ","
    } else {
        ""
    };
    let line = format!("  {}: {}{comma}", Value::from(name), Value::from(value));
    field.move_cursor(CursorMove::Head);
    field.delete_line_by_end();
    field.insert_str(text::escape(&line));
    move_to_end_of_value(field, row);
}

/// Moves the cursor to the end of a row's value, inside any closing quote or bracket.
fn move_to_end_of_value(field: &mut TextArea, row: usize) {
    let line = field.lines()[row].trim_end_matches(',');
    let before_cursor = line.strip_suffix(['"', '}', ']']).unwrap_or(line);
    let column = before_cursor.chars().count();
    move_cursor_to(field, row, column);
}

fn move_cursor_to(field: &mut TextArea, row: usize, column: usize) {
    let row = u16::try_from(row).unwrap_or(u16::MAX);
    let column = u16::try_from(column).unwrap_or(u16::MAX);
    field.move_cursor(CursorMove::Jump(row, column));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cursor_moves_to_a_syntax_error_after_text_that_is_not_ascii() {
        let mut field = TextArea::from(["{", r#""city": "東京" x, "days": 3"#, "}"]);
        assert!(parse(&mut field).is_err());
        assert_eq!((field.cursor().0, field.cursor().1), (1, 13));
    }
}
