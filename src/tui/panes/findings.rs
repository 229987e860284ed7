//! Draws the Findings tab: what is wrong and why, the first turn, and the statistics of each tool.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::Line;

use super::marks::{self, FindingIdentity};
use super::timeline_rows::time_of_event;
use super::{first_turn, statistics};
use crate::analysis::diagnosis::Finding;
use crate::analysis::model::{EventId, EventKind, FirstTurn, StatisticsCache};
use crate::analysis::timeline;
use crate::text;
use crate::tui::click_areas::ClickTarget;
use crate::tui::keys::{self, Action, KeyContext, Motion};
use crate::tui::pager::document::StyledText;
use crate::tui::pager::{self, Pager};
use crate::tui::scene::Scene;
use crate::tui::theme::{StyleRole, Theme};
use crate::tui::widgets::{
    self, border, draw_footnote, draw_line, draw_pager, draw_panel, two_part_title,
};

/// From this width on, the four panels form two columns.
const TWO_COLUMN_WIDTH: u16 = 150;

/// How many events of a finding are listed.
const MAX_EVIDENCE: usize = 20;

/// The texts beside the list, in the order in which they take the focus.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum FindingsText {
    #[default]
    Explanation,
    FirstTurn,
    Tools,
}

impl FindingsText {
    const ALL: [Self; 3] = [Self::Explanation, Self::FirstTurn, Self::Tools];
}

/// The position of a panel among all four: the list, and then the texts. `None` is the list.
fn panel_index(text: Option<FindingsText>) -> usize {
    text.map_or(0, |text| text as usize + 1)
}

/// The list of findings, with three texts beside it.
#[derive(Default)]
pub(in crate::tui) struct FindingsPane {
    /// The finding that the user picked. Its position changes as other findings come.
    picked: Option<FindingIdentity>,
    /// The finding whose explanation was drawn last.
    explained: Option<FindingIdentity>,
    top: usize,
    height: usize,
    /// The text that has the focus when the list does not.
    current_text: FindingsText,
    /// One pager for each of [`FindingsText::ALL`].
    pagers: [Pager; 3],
    statistics: StatisticsCache,
}

impl FindingsPane {
    /// The text that has the focus when the list does not.
    pub(in crate::tui) fn pager(&mut self) -> &mut Pager {
        &mut self.pagers[self.current_text as usize]
    }

    /// The position of that text, as in [`ClickTarget::Text`].
    pub(in crate::tui) fn focused_text(&self) -> usize {
        self.current_text as usize
    }

    pub(in crate::tui) fn focus_text(&mut self, position: usize) {
        self.current_text = FindingsText::ALL.get(position).copied().unwrap_or_default();
    }

    /// Moves the focus to the next panel. Returns false if that is the list.
    pub(in crate::tui) fn focus_next(&mut self, text_has_focus: bool, scene: &Scene) -> bool {
        self.current_text = match self.current_text {
            _ if !text_has_focus && scene.findings.list.is_empty() => FindingsText::FirstTurn,
            _ if !text_has_focus => FindingsText::Explanation,
            FindingsText::Explanation => FindingsText::FirstTurn,
            FindingsText::FirstTurn => FindingsText::Tools,
            FindingsText::Tools => return false,
        };
        true
    }

    pub(in crate::tui) fn move_selection(&mut self, motion: Motion, scene: &Scene) {
        let findings = &scene.findings.list;
        let last = findings.len().saturating_sub(1);
        let position = motion.apply(self.selected_position(findings), last, self.height);
        self.picked = findings.get(position).map(FindingIdentity::of);
    }

    /// Adds some more calls to the tools' statistics. Returns false if there was nothing to do.
    pub(in crate::tui) fn work(&mut self, scene: &Scene) -> bool {
        self.statistics.step(&scene.view)
    }

    pub(in crate::tui) fn select(&mut self, finding: &Finding) {
        self.picked = Some(FindingIdentity::of(finding));
    }

    pub(in crate::tui) fn selected<'a>(&self, scene: &'a Scene) -> Option<&'a Finding> {
        let findings = &scene.findings.list;
        findings.get(self.selected_position(findings))
    }

    fn selected_position(&self, findings: &[Finding]) -> usize {
        let Some(picked) = self.picked else {
            return 0;
        };
        // When a finding gets a worse case, its first event changes. Then only its rule is the
        // same.
        findings
            .iter()
            .position(|finding| FindingIdentity::of(finding) == picked)
            .or_else(|| {
                findings
                    .iter()
                    .position(|finding| finding.rule == picked.rule)
            })
            .unwrap_or(0)
    }

    /// With `text_has_focus` one of the texts has the focus, and otherwise the list has it.
    pub(in crate::tui) fn draw(
        &mut self,
        text_has_focus: bool,
        area: Rect,
        buffer: &mut Buffer,
        scene: &Scene,
    ) {
        let theme = scene.theme;
        let panel_width = if area.width >= TWO_COLUMN_WIDTH {
            area.width / 2
        } else {
            area.width
        };
        let width = panel_width.saturating_sub(widgets::PANEL_FRAME_WIDTH);
        let finding = self.selected(scene);
        let texts = [
            explanation_text(finding, width.into(), scene),
            first_turn_text(width.into(), scene),
            self.tools_text(width.into(), scene),
        ];

        let line_counts = texts
            .each_ref()
            .map(|(_, document)| pager::rows_of(document.text(), width).count());
        let focused_text = if text_has_focus {
            Some(self.current_text)
        } else {
            None
        };
        let areas = arrange(scene.findings.list.len(), line_counts, focused_text, area);
        let [list_area, text_areas @ ..] = scene.maximise(areas, panel_index(focused_text), area);
        self.draw_list(!text_has_focus, list_area, buffer, scene);

        let explained = finding.map(FindingIdentity::of);
        if self.explained != explained {
            self.explained = explained;
            self.pagers[FindingsText::Explanation as usize].scroll(Motion::First);
        }
        for (position, (mut title, document)) in texts.into_iter().enumerate() {
            let text_area = text_areas[position];
            let has_focus = focused_text == Some(FindingsText::ALL[position]);
            if text_area.height <= 1 {
                mark_as_folded(&mut title, theme);
            }
            scene
                .click_areas
                .add(text_area, ClickTarget::Text(position));
            let pager = &mut self.pagers[position];
            pager.update(document);
            draw_pager(pager, title, has_focus, text_area, buffer, theme);
        }
    }

    fn tools_text(&mut self, width: usize, scene: &Scene) -> TitledText {
        let view = &scene.view;
        let document = match self.statistics.progress(view) {
            Some(fraction) => {
                StyledText::of_note(&format!("Counting… {}", widgets::percent(fraction)))
            }
            None => statistics::document(
                self.statistics.at(view),
                view.session().has_durations(),
                width,
            ),
        };
        let legend = "later is a median, and sizes are means";
        (
            two_part_title(
                "Tools",
                scene.theme.span(StyleRole::Dim, legend),
                scene.theme,
            ),
            document,
        )
    }

    fn draw_list(&mut self, has_focus: bool, area: Rect, buffer: &mut Buffer, scene: &Scene) {
        if area.is_empty() {
            return;
        }
        let theme = scene.theme;
        let findings = &scene.findings.list;
        let title = theme.span(StyleRole::Strong, "Findings").into();
        let inner = draw_panel(title, border(has_focus), area, buffer, theme);
        let rule_width = findings
            .iter()
            .map(|finding| finding.rule.0.len())
            .fold(4, usize::max);
        let columns = |[rule, side, count, time, wait]: [&str; 5]| {
            format!("{rule:rule_width$}  {side:6} {count:>5} {time:>8} {wait:>6}  ")
        };
        // The marker and the severity have no heading.
        let heading = format!(
            "{:13}{}",
            "",
            columns(["rule", "side", "count", "time", "wait"])
        );
        draw_line(&theme.span(StyleRole::Dim, heading).into(), inner, buffer);

        let below_heading = Rect {
            y: inner.y + 1,
            height: inner.height.saturating_sub(1),
            ..inner
        };
        let selected = self.selected_position(findings);
        self.height = below_heading.height.into();
        self.top = widgets::scroll_to(self.top, selected, findings.len(), self.height);
        scene
            .click_areas
            .add_rows(below_heading, self.top, findings.len());
        for (position, row) in (self.top..findings.len()).zip(below_heading.rows()) {
            let finding = &findings[position];
            if position == selected {
                buffer.set_style(row, theme[StyleRole::Selection]);
            }
            let (role, text_role, severity) = if scene.findings.is_past(finding) {
                (StyleRole::Dim, StyleRole::Dim, "past")
            } else {
                let role = StyleRole::of_severity(finding.severity);
                (role, StyleRole::Text, finding.severity.name())
            };
            let severity = format!("{} {severity:9}", marks::sign(finding.severity));
            let count = finding.count.to_string();
            let time = match finding.events.first() {
                Some(event) => time_of_event(&scene.view, *event),
                None => String::new(),
            };
            let wait = finding.duration.map(text::duration).unwrap_or_default();
            let line = Line::from(vec![
                theme.span(
                    StyleRole::Accent,
                    if position == selected { "▶ " } else { "  " },
                ),
                theme.span(role, severity),
                theme.span(
                    text_role,
                    columns([finding.rule.0, finding.side.name(), &count, &time, &wait]),
                ),
                theme.span(StyleRole::Dim, &finding.message),
            ]);
            draw_line(&line, row, buffer);
        }
        if findings.len() > self.height {
            draw_footnote(
                &format!("{} of {}", selected + 1, findings.len()),
                area,
                buffer,
                theme,
            );
        }
    }
}

/// The areas of the list and the three texts, given how many lines each text has.
fn arrange(
    finding_count: usize,
    line_counts: [usize; 3],
    focused_text: Option<FindingsText>,
    area: Rect,
) -> [Rect; 4] {
    let with_border = |lines: usize| {
        u16::try_from(lines + 2)
            .unwrap_or(u16::MAX)
            .min(area.height)
    };
    let list = if finding_count == 0 {
        0
    } else {
        with_border(finding_count + 1)
    };
    let [explanation, first_turn, tools] = line_counts.map(with_border);
    let wanted_heights = [list, explanation, first_turn, tools];
    if area.width >= TWO_COLUMN_WIDTH {
        arrange_in_two_columns(wanted_heights, area)
    } else {
        arrange_in_one_column(wanted_heights, focused_text, area)
    }
}

/// Puts the list and the explanation above the other two. Without findings, there is no list.
fn arrange_in_two_columns([list, explanation, first_turn, _]: [u16; 4], area: Rect) -> [Rect; 4] {
    let has_list = list > 0;
    let upper_height = if has_list {
        list.max(explanation)
            .min(area.height - first_turn)
            .max(area.height * 2 / 5)
    } else {
        explanation
    };
    let [upper, lower] = Layout::vertical([Length(upper_height), Fill(1)]).areas(area);
    let halves = |row| Layout::horizontal([Length(area.width / 2), Fill(1)]).areas(row);
    let [list, explanation] = if has_list {
        halves(upper)
    } else {
        [Rect::ZERO, upper]
    };
    let [first_turn, tools] = halves(lower);
    [list, explanation, first_turn, tools]
}

/// Stacks the panels. Each keeps at least its title line, and the rest is shared out in steps.
fn arrange_in_one_column(
    wanted_heights: [u16; 4],
    focused_text: Option<FindingsText>,
    area: Rect,
) -> [Rect; 4] {
    let mut heights = wanted_heights.map(|wanted| wanted.min(1));
    let focused_height = if focused_text.is_some() {
        area.height
    } else {
        area.height / 3
    };
    // Each step lets one panel grow up to a height. `None` is the list.
    let steps = [
        (None, 4),
        (focused_text, focused_height),
        (Some(FindingsText::Explanation), area.height * 2 / 5),
        (Some(FindingsText::FirstTurn), area.height),
        (Some(FindingsText::Explanation), area.height),
        (Some(FindingsText::Tools), area.height),
        (None, area.height),
    ];
    for (text, max_height) in steps {
        let panel = panel_index(text);
        let spare = area.height.saturating_sub(heights.iter().sum());
        let height = (heights[panel] + spare)
            .min(max_height)
            .min(wanted_heights[panel]);
        // A panel of two lines would be only its border.
        if height > 2 {
            heights[panel] = heights[panel].max(height);
        }
    }
    let last_unfolded = heights.iter().rposition(|height| *height > 1).unwrap_or(0);
    heights[last_unfolded] += area.height.saturating_sub(heights.iter().sum());
    Layout::vertical(heights.map(Length)).areas(area)
}

/// The title and the content of one of the texts.
type TitledText = (Line<'static>, StyledText);

/// Changes the title of a panel that has no room for its content, to say how to open it.
fn mark_as_folded(title: &mut Line, theme: &Theme) {
    let key = keys::key_in(KeyContext::Findings, Action::FocusNext);
    title.spans.truncate(1);
    title.push_span(theme.span(StyleRole::Border, " ─ "));
    title.push_span(theme.span(StyleRole::Dim, format!("{key} unfolds it")));
}

fn first_turn_text(width: usize, scene: &Scene) -> TitledText {
    let view = &scene.view;
    if let Some(turn) = FirstTurn::at(view) {
        let title = two_part_title(
            "First turn",
            scene
                .theme
                .span(StyleRole::Text, first_turn::summary(&turn)),
            scene.theme,
        );
        return (title, first_turn::document(&turn, width, view));
    }
    let has_requests = view.next_call().index() > 0;
    let note = if has_requests && !view.session().header().lacks.is_empty() {
        "The recording lacks too much to show it."
    } else {
        "Nothing has been started or asked."
    };
    (
        scene.theme.span(StyleRole::Strong, "First turn").into(),
        StyledText::of_note(note),
    )
}

/// A finding's message, advice and evidence. Without a finding, a note on what would be listed.
fn explanation_text(finding: Option<&Finding>, width: usize, scene: &Scene) -> TitledText {
    let Some(finding) = finding else {
        let when = if scene.view.cursor().is_final {
            "in this session"
        } else {
            "so far"
        };
        let note = format!(
            "No rule has found anything {when}. A stall and who caused it, a lost answer, \
             a crash or a breach of the protocol would be listed here, with what to try."
        );
        return (
            two_part_title(
                "Findings",
                scene.theme.span(StyleRole::Ok, "none"),
                scene.theme,
            ),
            StyledText::of_note(&note),
        );
    };
    let mut summary = format!(
        "{}, on the {}'s side",
        finding.severity.name(),
        finding.side.name()
    );
    if finding.count > 1 {
        summary += &format!(", {} times", finding.count);
    }
    if scene.findings.is_past(finding) {
        summary += ", in an earlier process";
    }
    let title = two_part_title(
        finding.rule.0,
        scene
            .theme
            .span(StyleRole::of_severity(finding.severity), summary),
        scene.theme,
    );

    let mut document = StyledText::default();
    document.line(StyleRole::Text, &finding.message);
    document
        .add(StyleRole::Accent, "Advice: ")
        .line(StyleRole::Text, &finding.advice);
    document.heading("Evidence");
    for &event in finding.events.iter().take(MAX_EVIDENCE) {
        add_evidence(event, width, &mut document, scene);
    }
    let unlisted = finding.events.len().saturating_sub(MAX_EVIDENCE);
    if unlisted > 0 {
        document.line(StyleRole::Dim, &format!("and {unlisted} more"));
    }
    (title, document)
}

/// Adds a line with an event's place in the recording, and what the event is.
fn add_evidence(event: EventId, width: usize, document: &mut StyledText, scene: &Scene) {
    let session = scene.view.session();
    let indexed = session.event(event);
    let summary = scene.summary(event);
    let description = match (indexed.kind, indexed.call) {
        (EventKind::Request | EventKind::Response, Some(request)) => {
            let record = session.call(request);
            format!(
                "{} {}  {}",
                summary.title,
                timeline::id_label(record),
                timeline::request_label(record)
            )
        }
        (EventKind::Notification, _) => summary.title,
        _ => format!("{}  {}", summary.title, summary.excerpt),
    };
    let line = indexed.location.line;
    let time = time_of_event(&scene.view, event);
    let sender = indexed.from.name();
    let place = format!("line {line:<4} {time:>8}  {sender:<7} ");
    let description = text::clip(&description, width.saturating_sub(place.len()));
    document
        .add(StyleRole::Dim, &place)
        .line(summary.tone.into(), &description);
}
