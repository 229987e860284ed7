//! Draws the list of keys, which is made from the key table.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Rect};
use tiny_sort::stable::sort_by_key;

use crate::analysis::timeline::filter;
use crate::tui::keys::{KeyContext, keymap};
use crate::tui::pager::Pager;
use crate::tui::pager::document::StyledText;
use crate::tui::theme::{StyleRole, Theme};
use crate::tui::widgets::{clear, draw_pager, fit};

const KEYS_WIDTH: usize = 19;
const MAX_COLUMNS: usize = 3;

/// A heading with its entries.
struct HelpSection {
    title: &'static str,
    /// Keys or filter terms, each with its meaning.
    entries: Vec<(String, &'static str)>,
}

impl HelpSection {
    /// The lines that the section takes, with its heading and the empty line after it.
    fn height(&self) -> usize {
        self.entries.len() + 2
    }
}

/// Draws every key. The keys of `contexts` come first.
pub(in crate::tui) fn draw(
    contexts: &[KeyContext],
    pager: &mut Pager,
    area: Rect,
    buffer: &mut Buffer,
    theme: &Theme,
) {
    draw_sections(sections(contexts, theme), pager, area, buffer, theme);
}

/// Draws only the keys of `contexts`.
pub(in crate::tui) fn draw_only(
    contexts: &[KeyContext],
    pager: &mut Pager,
    area: Rect,
    buffer: &mut Buffer,
    theme: &Theme,
) {
    let mut sections = sections(contexts, theme);
    sections.retain(|section| {
        contexts
            .iter()
            .any(|context| context.title() == section.title)
    });
    draw_sections(sections, pager, area, buffer, theme);
}

/// All sections. Those of the contexts in `first` come first, in that order.
fn sections(first: &[KeyContext], theme: &Theme) -> Vec<HelpSection> {
    let mut sections = Vec::new();
    for bindings in
        keymap::bindings().chunk_by(|left, right| left.context.title() == right.context.title())
    {
        sections.push(HelpSection {
            title: bindings[0].context.title(),
            entries: bindings
                .iter()
                .map(|binding| (theme.keys(binding.keys), binding.help))
                .collect(),
        });
    }
    sort_by_key(&mut sections, |section| {
        first
            .iter()
            .position(|context| context.title() == section.title)
            .unwrap_or(first.len())
    });

    let filter_terms = HelpSection {
        title: "Filter terms",
        entries: filter::SYNTAX
            .iter()
            .map(|(term, meaning)| ((*term).to_owned(), *meaning))
            .collect(),
    };
    let timeline = sections
        .iter()
        .position(|section| section.title == KeyContext::Timeline.title());
    sections.insert(timeline.map_or(0, |position| position + 1), filter_terms);
    sections
}

fn draw_sections(
    sections: Vec<HelpSection>,
    pager: &mut Pager,
    area: Rect,
    buffer: &mut Buffer,
    theme: &Theme,
) {
    let entries = sections.iter().flat_map(|section| &section.entries);
    let longest_meaning = entries.map(|(_, meaning)| meaning.len()).max().unwrap_or(0);
    let column_width = KEYS_WIDTH + longest_meaning + 2;
    let inner_width = usize::from(area.width.saturating_sub(4));
    let column_count = (inner_width / column_width)
        .min(sections.len())
        .clamp(1, MAX_COLUMNS);

    let document = document(sections, column_count, column_width);
    let width = (column_count * column_width + 4) as u16;
    let height = document.text().lines().count() as u16 + 2;
    pager.update(document);
    clear(area, buffer, theme);
    let panel = area.centered(Constraint::Max(width), Constraint::Max(height));
    let title = theme.span(StyleRole::Strong, "Keys").into();
    draw_pager(pager, title, true, panel, buffer, theme);
}

/// One line of one column: a heading or some keys, and then their meaning.
struct HelpLine {
    role: StyleRole,
    start: String,
    meaning: &'static str,
}

const EMPTY_LINE: HelpLine = HelpLine {
    role: StyleRole::Text,
    start: String::new(),
    meaning: "",
};

/// The sections side by side, in columns of about equal length.
fn document(sections: Vec<HelpSection>, column_count: usize, column_width: usize) -> StyledText {
    let total_height: usize = sections.iter().map(HelpSection::height).sum();
    let mut columns: Vec<Vec<HelpLine>> = (0..column_count).map(|_| Vec::new()).collect();
    let mut placed_height = 0;
    for section in sections {
        let column = &mut columns[placed_height * column_count / total_height];
        placed_height += section.height();
        if !column.is_empty() {
            column.push(EMPTY_LINE);
        }
        column.push(HelpLine {
            role: StyleRole::Accent,
            start: section.title.to_owned(),
            meaning: "",
        });
        for (keys, meaning) in section.entries {
            column.push(HelpLine {
                role: StyleRole::Strong,
                start: fit(&format!("  {keys}"), KEYS_WIDTH),
                meaning,
            });
        }
    }

    let mut document = StyledText::default();
    let empty_line = EMPTY_LINE;
    for row in 0..columns.iter().map(Vec::len).max().unwrap_or(0) {
        for column in &columns {
            let line = column.get(row).unwrap_or(&empty_line);
            document.add(line.role, &line.start);
            if column_count > 1 {
                let room = column_width.saturating_sub(line.start.chars().count());
                document.add(StyleRole::Text, &fit(line.meaning, room));
            } else {
                document.add(StyleRole::Text, line.meaning);
            }
        }
        document.newline();
    }
    document
}
