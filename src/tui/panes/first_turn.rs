//! Shows where the time before a session's first result went, as a stacked bar and a table.

use std::cmp::Reverse;
use std::time::Duration;

use ratatui::text::Line;
use tiny_sort::stable::sort_by_key;
use unicode_width::UnicodeWidthStr;

use crate::analysis::model::{
    FirstTurn, FirstTurnEnd, PhaseOwner, PhaseTotal, SessionView, TurnPhase,
};
use crate::analysis::timeline;
use crate::text;
use crate::tui::pager::document::StyledText;
use crate::tui::theme::{StyleRole, Theme};
use crate::tui::widgets::fit;

/// A narrower bar would not show the proportions.
const MIN_BAR_WIDTH: usize = 8;

/// The colour of an owner's time, and the character of the phase.
fn style_of(phase: TurnPhase, owner: PhaseOwner) -> (StyleRole, &'static str) {
    let role = match owner {
        PhaseOwner::Server => StyleRole::Pending,
        PhaseOwner::Client => StyleRole::Warning,
        PhaseOwner::User => StyleRole::Stream,
        PhaseOwner::OtherServer => StyleRole::Dim,
    };
    (role, phase.glyph(owner))
}

/// The owners who took any time, with their totals, the slowest first.
fn totals(turn: &FirstTurn) -> Vec<(PhaseOwner, Duration)> {
    let mut totals = PhaseOwner::ALL
        .map(|owner| (owner, turn.time_of(owner)))
        .to_vec();
    totals.retain(|(_, took)| !took.is_zero());
    sort_by_key(&mut totals, |(_, took)| Reverse(*took));
    totals
}

/// The bar and its legend on one line. `None` if `width` is too small.
pub(super) fn line(turn: &FirstTurn, width: usize, theme: &Theme) -> Option<Line<'static>> {
    let mut legend = Line::default();
    let phases = turn.totals();
    for (owner, took) in totals(turn) {
        // The legend has room for one character for each owner: the character of the owner's
        // longest phase.
        let own_phases = phases.iter().filter(|total| total.owner == owner);
        let longest = own_phases.max_by_key(|total| total.took)?;
        let (role, fill) = style_of(longest.phase, owner);
        let took = text::duration(took);
        legend.push_span(theme.span(role, format!("  {fill} {} {took:>5}", owner.name())));
    }
    legend.push_span(" ");

    let mut line = Line::from(theme.span(StyleRole::Dim, " first turn "));
    let bar_width = width.saturating_sub(line.width() + legend.width());
    if bar_width < MIN_BAR_WIDTH {
        return None;
    }
    for cell in turn.cells(bar_width) {
        let (role, fill) = style_of(cell.phase, cell.owner);
        line.push_span(theme.span(role, fill));
    }
    line.extend(legend);
    Some(line)
}

/// How long the first turn took, and whose time that was, for a pane's title.
pub(super) fn summary(turn: &FirstTurn) -> String {
    let ending = match turn.ending {
        FirstTurnEnd::Answered(..) => "to the first result",
        FirstTurnEnd::NotYet => "so far",
        FirstTurnEnd::Never => "and no result",
        FirstTurnEnd::BeyondSearchLimit => "or more (too many requests to search)",
    };
    let mut summary = format!("{} {ending}", text::duration(turn.took()));
    let mut separator = ": ";
    for (owner, took) in totals(turn) {
        summary += &format!("{separator}{} {}", owner.name(), text::duration(took));
        separator = ", ";
    }
    summary
}

/// The bar with the names of its phases, and a table of the phases.
pub(super) fn document(turn: &FirstTurn, width: usize, view: &SessionView) -> StyledText {
    let mut document = StyledText::default();
    add_bar(turn, width, &mut document);
    add_table(turn, width, view, &mut document);
    document
}

fn add_bar(turn: &FirstTurn, width: usize, document: &mut StyledText) {
    let cells: Vec<_> = turn.cells(width).collect();
    for cell in &cells {
        let (role, fill) = style_of(cell.phase, cell.owner);
        document.add(role, fill);
    }
    document.newline();
    // Each segment of the bar gets the longest label that fits below it.
    for segment in
        cells.chunk_by(|left, right| left.phase == right.phase && left.owner == right.owner)
    {
        let owner = segment[0].owner;
        let phase = segment[0].phase.label(owner);
        let label = [
            format!("└ {phase} ({})", owner.name()),
            format!("└ {phase}"),
        ]
        .into_iter()
        .find(|label| label.width() <= segment.len())
        .unwrap_or_default();
        let (role, _) = style_of(segment[0].phase, owner);
        document.add(role, &fit(&label, segment.len()));
    }
    document.newline();
}

fn add_table(turn: &FirstTurn, width: usize, view: &SessionView, document: &mut StyledText) {
    let totals = turn.totals();
    let longest = totals.iter().map(|total| total.took).max();
    for total in totals {
        let (owner_role, fill) = style_of(total.phase, total.owner);
        let role = if Some(total.took) == longest {
            StyleRole::Strong
        } else {
            StyleRole::Text
        };
        let percent = match total.took.div_duration_f64(turn.took()) * 100.0 {
            ..1.0 => "<1".to_owned(),
            percent => format!("{percent:.0}"),
        };
        let phase = total.phase.label(total.owner);
        let took = text::duration(total.took);
        let figures = format!("{phase:<14} {took:>6} {percent:>3}%  ");
        let owner = format!("{fill} {:<8}", total.owner.name());
        let room = width.saturating_sub(figures.width() + owner.width());
        document.add(role, &figures).add(owner_role, &owner);
        document.line(StyleRole::Dim, &text::clip(&explain(&total, view), room));
    }
}

/// What was going on during one phase of the first turn.
fn explain(total: &PhaseTotal, view: &SessionView) -> String {
    match total.phase {
        TurnPhase::ListenWait if total.owner == PhaseOwner::Client => {
            "silent, with only a listen open".to_owned()
        }
        TurnPhase::Idle if total.owner == PhaseOwner::OtherServer => {
            "the host waited for another server".to_owned()
        }
        TurnPhase::Idle => "nothing was asked of the server".to_owned(),
        TurnPhase::ProcessStart => "until its first message".to_owned(),
        _ => match total.call {
            Some(call) => timeline::request_label(view.session().call(call)),
            None => String::new(),
        },
    }
}
