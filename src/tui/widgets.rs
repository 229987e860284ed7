//! Small pieces that several panes draw.

use std::time::Duration;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Position, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Clear, Padding, Paragraph, Widget, Wrap};
use tui_textarea::{CursorMove, TextArea};
use unicode_width::UnicodeWidthStr;

use super::click_areas::{ClickAreas, ClickTarget};
use super::pager::Pager;
use super::theme::{StyleRole, Theme};
use crate::analysis::model::{CallRecord, CallStatus, Outcome};
use crate::text::{self, clip};

/// The columns that a panel's border and padding take.
pub(super) const PANEL_FRAME_WIDTH: u16 = 4;

/// `text` cut or padded to exactly `width` columns.
pub(super) fn fit(text: &str, width: usize) -> String {
    let cut = clip(text, width);
    let padding = width.saturating_sub(cut.width());
    cut + &" ".repeat(padding)
}

/// Draws one line, ending it with an ellipsis if it is too long.
pub(super) fn draw_line(line: &Line, area: Rect, buffer: &mut Buffer) {
    if !area.is_empty() {
        buffer.set_line(area.x, area.y, line, area.width);
        if line.width() > area.width.into() {
            buffer[(area.right() - 1, area.y)].set_char('…');
        }
    }
}

/// Draws `left`, and `right` against the right edge. If both do not fit, `left` is cut.
pub(super) fn draw_split(left: &Line, right: &Line, area: Rect, buffer: &mut Buffer) {
    let width = u16::try_from(right.width())
        .unwrap_or(u16::MAX)
        .min(area.width);
    draw_line(
        left,
        Rect {
            width: area.width - width,
            ..area
        },
        buffer,
    );
    draw_line(
        right,
        Rect {
            x: area.right() - width,
            width,
            ..area
        },
        buffer,
    );
}

/// Draws a titled border and returns the area inside it.
pub(super) fn draw_panel(
    title: Line,
    border: StyleRole,
    area: Rect,
    buffer: &mut Buffer,
    theme: &Theme,
) -> Rect {
    // Without colours, a thick border shows the focus.
    let is_thick = border == StyleRole::Focus && theme[StyleRole::Focus].fg.is_none();
    let block = Block::bordered()
        .border_type(if is_thick {
            BorderType::Thick
        } else {
            BorderType::Rounded
        })
        .border_style(theme[border])
        .padding(Padding::horizontal(1));
    let inner = block.inner(area);
    block.render(area, buffer);
    let spans = [Span::raw(" ")]
        .into_iter()
        .chain(title.spans)
        .chain([Span::raw(" ")]);
    let title_area = Rect {
        x: area.x + 1,
        width: area.width.saturating_sub(2),
        ..area
    };
    draw_line(&spans.collect(), title_area, buffer);
    inner
}

/// The title of a panel, with a summary after the name.
pub(super) fn two_part_title(name: &str, summary: Span<'static>, theme: &Theme) -> Line<'static> {
    Line::from(vec![
        theme.span(StyleRole::Strong, name),
        theme.span(StyleRole::Border, " ─ "),
        summary,
    ])
}

/// Draws a pager in a panel, with its position on the bottom border.
pub(super) fn draw_pager(
    pager: &mut Pager,
    title: Line,
    has_focus: bool,
    area: Rect,
    buffer: &mut Buffer,
    theme: &Theme,
) {
    let inner = draw_panel(title, border(has_focus), area, buffer, theme);
    pager.draw(inner, buffer, theme);
    draw_footnote(&pager.status(), area, buffer, theme);
}

/// Draws an editable text in a panel.
pub(super) fn draw_field(
    field: &mut TextArea,
    title: Line,
    has_focus: bool,
    area: Rect,
    buffer: &mut Buffer,
    theme: &Theme,
) {
    field.set_cursor_style(cursor_style(has_focus));
    field.set_selection_style(theme[StyleRole::Badge]);
    field.render(
        draw_panel(title, border(has_focus), area, buffer, theme),
        buffer,
    );
}

/// The style of a text field's cursor, which is visible only with the focus.
pub(super) fn cursor_style(has_focus: bool) -> Style {
    if has_focus {
        Style::new().reversed()
    } else {
        Style::new()
    }
}

/// Draws a message over as many lines as `area` has.
pub(super) fn draw_remark(
    role: StyleRole,
    words: &str,
    area: Rect,
    buffer: &mut Buffer,
    theme: &Theme,
) {
    Paragraph::new(theme.span(role, text::escape(words)))
        .wrap(Wrap { trim: true })
        .render(area.inner(Margin::new(1, 0)), buffer);
}

/// Writes on the bottom border of a panel.
pub(super) fn draw_footnote(note: &str, panel: Rect, buffer: &mut Buffer, theme: &Theme) {
    if !note.is_empty() && panel.height > 1 {
        let edge = Rect::new(
            panel.x + 1,
            panel.bottom() - 1,
            panel.width.saturating_sub(3),
            1,
        );
        draw_split(
            &Line::default(),
            &theme.span(StyleRole::Dim, format!(" {note} ")).into(),
            edge,
            buffer,
        );
    }
}

/// A progress bar of `width` columns, filled to `fraction`, which is from 0 to 1.
pub(super) fn bar(
    fraction: f64,
    width: usize,
    role: StyleRole,
    theme: &Theme,
) -> [Span<'static>; 2] {
    let done = ((fraction * width as f64).round() as usize).min(width);
    [
        theme.span(role, "━".repeat(done)),
        theme.span(StyleRole::Border, "─".repeat(width - done)),
    ]
}

/// The name, progress bar and percentage of work in the background, sized to be a part of `line`.
pub(super) fn progress(task: &str, fraction: f64, line: Rect, theme: &Theme) -> [Span<'static>; 4] {
    let [done, left] = bar(
        fraction,
        usize::from(line.width / 10).min(16),
        StyleRole::Pending,
        theme,
    );
    let percent = theme.span(StyleRole::Pending, format!(" {:>3}  ", percent(fraction)));
    [
        theme.span(StyleRole::Pending, format!(" {task} ")),
        done,
        left,
        percent,
    ]
}

/// The percentage of unfinished work, which is never more than 99.
pub(super) fn percent(fraction: f64) -> String {
    format!("{}%", ((fraction * 100.0) as u8).min(99))
}

/// The role of a panel's border.
pub(super) fn border(has_focus: bool) -> StyleRole {
    if has_focus {
        StyleRole::Focus
    } else {
        StyleRole::Border
    }
}

/// Blanks an area, so that a popup can be drawn over it.
pub(super) fn clear(area: Rect, buffer: &mut Buffer, theme: &Theme) {
    Clear.render(area, buffer);
    buffer.set_style(area, theme.base);
}

/// The first visible row of a list, moved as little as it takes to show `selected`.
pub(super) fn scroll_to(top: usize, selected: usize, len: usize, height: usize) -> usize {
    top.max((selected + 1).saturating_sub(height))
        .min(selected)
        .min(len.saturating_sub(height))
}

/// An editable text with the cursor at the end of its first line.
pub(super) fn text_field(text: &str) -> TextArea<'static> {
    let mut field = TextArea::from(text.lines());
    field.set_cursor_line_style(Style::new());
    field.move_cursor(CursorMove::End);
    field
}

/// Types a key into a one-line field, and returns whether the text changed.
/// `ctrl-u` clears the line as in a shell; the widget's own binding would undo.
pub(super) fn type_in_line(field: &mut TextArea, key: KeyEvent) -> bool {
    match (key.modifiers, key.code) {
        (KeyModifiers::CONTROL, KeyCode::Char('u')) => field.delete_line_by_head(),
        _ => field.input(key),
    }
}

/// Puts the cursor at `position`, which counts from the top left corner of what the field shows.
pub(super) fn place_cursor(field: &mut TextArea, position: Position) {
    let (top, left) = field.scroll_offset();
    let place = field.screen_to_data(
        top.saturating_add(position.y).into(),
        left.saturating_add(position.x).into(),
    );
    let row = u16::try_from(place.0).unwrap_or(u16::MAX);
    let column = u16::try_from(place.1).unwrap_or(u16::MAX);
    field.cancel_selection();
    field.move_cursor(CursorMove::Jump(row, column));
}

/// Draws clickable choices on one line. Choices at the start are left out if the chosen one would
/// not show otherwise.
pub(super) fn draw_choices(
    labels: &[&str],
    chosen: Option<usize>,
    target: fn(usize) -> ClickTarget,
    area: Rect,
    buffer: &mut Buffer,
    theme: &Theme,
    click_areas: &ClickAreas,
) {
    let room = usize::from(area.width);
    let label = |index: usize| clip(&text::escape(labels[index]), room / 2);
    // The choice after the chosen one shows too, so that the user can click through a long list.
    let wanted = 0..labels.len().min(chosen.map_or(0, |chosen| chosen + 2));
    let mut used = 0;
    let fitting = wanted.rev().take_while(|index| {
        used += label(*index).width() + 3;
        used <= room + 2
    });
    let first = fitting.last().unwrap_or(0).min(chosen.unwrap_or(0));
    let mut line = Line::default();
    for index in (first..labels.len()).take(room / 3 + 1) {
        let style = if Some(index) == chosen {
            theme[StyleRole::Accent].underlined()
        } else {
            theme[StyleRole::Text]
        };
        if index > first {
            line.push_span(theme.span(StyleRole::Dim, " · "));
        }
        line.push_span(Span::styled(label(index), style));
        click_areas.add_span(&line, line.spans.len() - 1, area, target(index));
    }
    draw_line(&line, area, buffer);
}

/// An outcome with its sign, so that its meaning does not rest on colour.
pub(super) fn outcome_label(status: &CallStatus, now: Duration) -> String {
    const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
    let sign = match status.client_outcome() {
        Outcome::Pending => SPINNER[(now.subsec_millis() / 100) as usize],
        Outcome::Streaming if !status.in_flight => return "≈ closed".to_owned(),
        Outcome::Streaming => '≈',
        Outcome::InputRequired => '?',
        Outcome::Ok => '✓',
        Outcome::ToolError | Outcome::Error => '✗',
        Outcome::Cancelled => '⊘',
        Outcome::TimedOut => '◷',
        Outcome::Late => '!',
        Outcome::Unanswered => '∅',
        Outcome::Unknown => '·',
    };
    format!("{sign} {}", status.client_outcome().name())
}

/// How long a call took, or has taken so far.
pub(super) fn took(status: &CallStatus) -> String {
    match status.took() {
        _ if !status.is_measured => "–".to_owned(),
        took if !status.in_flight => text::duration(took),
        // Nobody waits for an open listen, so its timer need not tick ten times a second.
        took if status.outcome == Outcome::Streaming && took.as_secs() < 60 => {
            format!("{}s", took.as_secs())
        }
        took => text::timer(took),
    }
}

/// A request's method and subject in exactly `width` columns. If both do not fit, the method is
/// shortened first.
pub(super) fn request_spans(call: &CallRecord, width: usize, theme: &Theme) -> [Span<'static>; 2] {
    let method = text::escape(&call.method);
    let Some(subject) = call.subject.as_deref().map(text::escape) else {
        return [
            theme.span(StyleRole::Text, fit(&method, width)),
            Span::raw(""),
        ];
    };
    let is_tight = method.width() + 1 + subject.width() > width;
    let method = if is_tight {
        method.rsplit('/').next().unwrap_or_default()
    } else {
        &method
    };
    let method = clip(&format!("{method} "), width);
    let room = width.saturating_sub(method.width());
    let subject = fit(&text::clip_name(&subject, room), room);
    [
        theme.span(StyleRole::Text, method),
        theme.span(StyleRole::Strong, subject),
    ]
}
