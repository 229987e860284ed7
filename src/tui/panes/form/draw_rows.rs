//! Draws the rows of a form. Each has a label, a value, and a note at its right end.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;
use unicode_width::UnicodeWidthStr;

use super::fields::FieldsEditor;
use crate::protocol::Json;
use crate::text;
use crate::tui::click_areas::{ClickAreas, ClickTarget, FormTarget};
use crate::tui::form::{FormRow, InputMode, RowContent, ValueKind};
use crate::tui::keys::{self, Action, FormAction};
use crate::tui::theme::{StyleRole, Theme};
use crate::tui::widgets::{cursor_style, draw_line, draw_split, scroll_to};

/// The most lines that the field with the focus may take.
pub(super) const MAX_INPUT_HEIGHT: usize = 8;
/// Where a value is cut. No line is wide enough to show more.
const MAX_VALUE_LENGTH: usize = 400;

/// Draws the rows in view, after scrolling to the one with the focus.
pub(super) fn draw(
    fields: &mut FieldsEditor,
    has_focus: bool,
    tolerates_unfilled: bool,
    area: Rect,
    buffer: &mut Buffer,
    theme: &Theme,
    click_areas: &ClickAreas,
) {
    let is_choosing = fields.is_choosing();
    let is_renaming = fields.is_renaming();
    let shows_titles = fields.shows_titles;
    let rows = fields.form.rows();
    if rows.is_empty() {
        let note = theme.span(StyleRole::Dim, "Nothing to fill in.");
        return draw_line(&note.into(), area, buffer);
    }
    let widest_label = rows
        .iter()
        .map(|row| 2 * row.depth + row.caption(shows_titles).width().max(6))
        .max();
    let label_width = (widest_label.unwrap_or(0) + 5).min(usize::from(area.width) * 2 / 5) as u16;
    let value_width = usize::from(area.width - label_width).max(1);
    let input_height = match &fields.input {
        Some((_, input)) if has_focus => {
            let wrapped_lines: usize = input
                .lines()
                .iter()
                .map(|line| line.width() / value_width + 1)
                .sum();
            wrapped_lines
                .min(MAX_INPUT_HEIGHT)
                .min(area.height.into())
                .max(1)
        }
        _ => 1,
    };
    fields.height = usize::from(area.height).saturating_sub(input_height - 1);
    fields.top = scroll_to(fields.top, fields.cursor, rows.len(), fields.height);

    let mut y = area.y;
    for (index, row) in rows.iter().enumerate().skip(fields.top).take(fields.height) {
        let is_focused = has_focus && index == fields.cursor;
        let height = if is_focused { input_height as u16 } else { 1 };
        let row_area = Rect { y, height, ..area };
        y += height;
        let [label_area, value_area] =
            Layout::horizontal([Length(label_width), Fill(1)]).areas(row_area);
        if is_focused {
            buffer.set_style(row_area, theme[StyleRole::Selection]);
        }
        let marker = if is_focused {
            "▶ "
        } else if index == fields.top && index > 0 {
            "↑ "
        } else if y == area.bottom() && index + 1 < rows.len() {
            "↓ "
        } else {
            "  "
        };
        let label = label_line(row, shows_titles, marker, label_area.width.into(), theme);
        draw_line(&label, label_area, buffer);

        click_areas.add(label_area, ClickTarget::Form(FormTarget::Label(index)));
        click_areas.add(value_area, ClickTarget::Form(FormTarget::Value(index)));
        if is_focused && is_choosing && !row.is_constant() {
            // The arrow is drawn in the label's column, so that the value does not move.
            let [_, arrow] = Layout::horizontal([Fill(1), Length(2)]).areas(label_area);
            draw_line(&theme.span(StyleRole::Accent, "←").into(), arrow, buffer);
            click_areas.add(
                arrow,
                ClickTarget::Key(Action::Form(FormAction::PreviousChoice)),
            );
        }

        let mut value = Line::from(value_spans(row, is_focused, theme));
        if is_focused && let Some((mode, input)) = &mut fields.input {
            let role = if *mode == InputMode::Text {
                StyleRole::String
            } else {
                StyleRole::Text
            };
            input.set_style(theme[role]);
            input.set_cursor_style(cursor_style(true));
            input.set_selection_style(theme[StyleRole::Badge]);
            input.render(value_area, buffer);
            click_areas.add_input(value_area);
            if input.is_empty() && !is_renaming {
                draw_line(&value, value_area, buffer);
            } else {
                value = Line::raw(format!("{} ", input.lines()[0]));
            }
        } else {
            draw_line(&value, value_area, buffer);
        }

        let (role, note) = if is_focused && is_renaming {
            (StyleRole::Warning, "new key".to_owned())
        } else {
            note_for(row, tolerates_unfilled)
        };
        let mut note_width = value_width.saturating_sub(value.width() + 2);
        // A problem must show even if the value fills the line.
        if row.problem.is_some() && !is_focused {
            note_width = note_width.max(12);
        }
        if note_width >= note.width().min(8) {
            let note = text::clip(&text::escape(&note), note_width);
            let note = theme.span(role, format!(" {note}"));
            draw_split(&Line::default(), &note.into(), value_area, buffer);
        }
    }
}

fn label_line(
    row: &FormRow,
    shows_titles: bool,
    marker: &str,
    width: usize,
    theme: &Theme,
) -> Line<'static> {
    let caption = row.caption(shows_titles);
    let indent = (2 * row.depth).min(width.saturating_sub(5 + caption.width().clamp(6, 10)));
    let (role, name) = match row.content {
        RowContent::AddItem => (StyleRole::Dim, "+ item".into()),
        RowContent::AddKey => (StyleRole::Dim, "+ key".into()),
        _ => (StyleRole::Key, text::escape(caption)),
    };
    Line::from(vec![
        theme.span(StyleRole::Accent, marker),
        theme.span(StyleRole::Border, "│ ".repeat(indent / 2)),
        theme.span(role, text::clip(&name, width.saturating_sub(indent + 5))),
        theme.span(StyleRole::Warning, if row.is_required { "*" } else { "" }),
    ])
}

/// The value, followed by its variant and its default where these apply.
fn value_spans(row: &FormRow, is_focused: bool, theme: &Theme) -> Vec<Span<'static>> {
    let variant = row.variant();
    let enter = keys::key_for(Action::Form(FormAction::Enter));
    let (role, words) = match (&row.content, row.chosen()) {
        (RowContent::AddItem, _) if is_focused => (StyleRole::Dim, format!("{enter} adds one")),
        (RowContent::AddKey, _) if is_focused => {
            (StyleRole::Dim, format!("type a key, then {enter}"))
        }
        (RowContent::AddItem | RowContent::AddKey, _) => return Vec::new(),
        (RowContent::Unset, _) => (StyleRole::Dim, "unset".to_owned()),
        (RowContent::Null, _) => (StyleRole::Keyword, "null".to_owned()),
        (_, Some(chosen)) => (StyleRole::Keyword, variant.choices[chosen].label.clone()),
        (RowContent::List(0), _) => (StyleRole::Text, "[]".to_owned()),
        (RowContent::Object(0), _) => (StyleRole::Text, "{}".to_owned()),
        (RowContent::List(count), _) => (StyleRole::Dim, text::count(*count, "item")),
        (RowContent::Object(count), _) => (StyleRole::Dim, text::count(*count, "key")),
        (RowContent::Value(json), None) => {
            let is_number = Json::parse(json).is_ok_and(|value| value.number::<f64>().is_some());
            let role = if is_number {
                StyleRole::Number
            } else {
                StyleRole::String
            };
            (role, text::shorten(json, MAX_VALUE_LENGTH).into())
        }
    };
    let mut spans = vec![theme.span(role, text::escape(&words))];
    if variant.kind == ValueKind::Choice && is_focused && !row.is_constant() && !row.is_add_row() {
        spans.push(theme.span(StyleRole::Accent, " →"));
    }
    if row.is_union() {
        let name = text::escape(&variant.name);
        let (names, index) = row.variant_names();
        spans.push(theme.span(
            StyleRole::Accent,
            format!("  {name} {}/{}", index + 1, names.len()),
        ));
    }
    if let Some(default) = row.offered_default() {
        let default = text::shorten(variant.label_of(default), MAX_VALUE_LENGTH);
        spans.push(theme.span(
            StyleRole::Dim,
            format!("  default {}", text::escape(&default)),
        ));
    }
    spans
}

/// The note at the right end of a row: its problem, or else its type.
fn note_for(row: &FormRow, tolerates_unfilled: bool) -> (StyleRole, String) {
    match &row.problem {
        Some(_) if tolerates_unfilled && row.is_yet_to_fill() => {
            (StyleRole::Dim, "required".to_owned())
        }
        Some(problem) => (StyleRole::Error, format!("✗ {problem}")),
        None if row.is_add_row() || row.is_union() => (StyleRole::Dim, String::new()),
        None => (StyleRole::Dim, row.variant().name.clone()),
    }
}
