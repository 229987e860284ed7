//! Presents a comparison as a list of entries. The text report prints them, and the TUI can also
//! show each entry's two sides.

use std::fmt::Write as _;
use std::time::Duration;

use super::call::{CallVerdict, ComparedCall};
use super::comparison::Comparison;
use super::difference::JsonDifference;
use super::ending::CallEnding;
use super::findings::{ChangedFinding, FindingChange};
use super::ignore_advice::{ignore_advice, paths_to_ignore};
use super::latency::LatencyShift;
use super::links::ComparedLink;
use super::order::{OrderSwap, SwappedCall};
use super::rows::{self, SideBySideRow};
use super::server::{ServerChange, ServerChangeKind};
use super::walk::ValueRelation;
use crate::text;

/// One line of the list. Its texts are escaped.
pub(crate) struct ComparisonEntry {
    pub(crate) section: &'static str,
    pub(crate) mark: EntryMark,
    pub(crate) title: String,
    pub(crate) summary: String,
    source: EntrySource,
}

/// The kind of change that an entry shows. It decides the entry's sign and colour.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum EntryMark {
    Same,
    Added,
    Removed,
    Changed,
    Better,
    Worse,
    /// Worth knowing, but not counted as a difference.
    Note,
    Unknown,
}

impl EntryMark {
    pub(crate) fn sign(self) -> char {
        match self {
            Self::Same => '=',
            Self::Added => '+',
            Self::Removed => '-',
            Self::Changed => '~',
            Self::Better => '✓',
            Self::Worse => '✗',
            Self::Note => 'i',
            Self::Unknown => '?',
        }
    }

    /// Whether an entry with this mark is listed even if the user has not asked for all entries.
    pub(crate) fn is_notable(self) -> bool {
        !matches!(self, Self::Same | Self::Unknown)
    }
}

/// The list of the comparison that an entry was made from, and the position in that list.
#[derive(Clone, Copy)]
enum EntrySource {
    Fact(usize),
    Definition(usize),
    Call(usize),
    Swap(usize),
    Shift(usize),
    Finding(usize),
}

/// The details of an entry, with A on the left and B on the right.
#[derive(Default)]
pub(crate) struct EntrySides {
    /// A few words for the title of each side.
    pub(crate) captions: [String; 2],
    pub(crate) rows: Vec<SideBySideRow>,
}

impl Comparison {
    /// An entry for every change, and for every call even if it is the same.
    pub(crate) fn entries(&self) -> Vec<ComparisonEntry> {
        let mut entries = Vec::new();
        for (index, fact) in self.server.iter().enumerate() {
            entries.push(server_entry(fact, EntrySource::Fact(index)));
        }
        for (index, definition) in self.definitions.iter().enumerate() {
            entries.push(server_entry(definition, EntrySource::Definition(index)));
        }
        for (index, call) in self.calls.iter().enumerate() {
            entries.push(call_entry(call, EntrySource::Call(index)));
        }
        for (index, swap) in self.order.iter().enumerate() {
            entries.push(swap_entry(swap, EntrySource::Swap(index)));
        }
        for (index, shift) in self.latency.iter().enumerate() {
            entries.push(shift_entry(shift, EntrySource::Shift(index)));
        }
        for (index, finding) in self.findings.iter().enumerate() {
            entries.push(finding_entry(finding, EntrySource::Finding(index)));
        }
        entries
    }

    /// The two sides of `entry`, which must come from this comparison.
    pub(crate) fn sides(&self, entry: &ComparisonEntry) -> EntrySides {
        match entry.source {
            EntrySource::Fact(index) => self.server_sides(&self.server[index]),
            EntrySource::Definition(index) => self.server_sides(&self.definitions[index]),
            EntrySource::Call(index) => self.call_sides(&self.calls[index]),
            EntrySource::Swap(index) => swap_sides(&self.order[index]),
            EntrySource::Shift(index) => shift_sides(&self.latency[index]),
            EntrySource::Finding(index) => finding_sides(&self.findings[index]),
        }
    }

    fn server_sides(&self, change: &ServerChange) -> EntrySides {
        let [a, b] = &change.sides;
        EntrySides {
            rows: rows::of_values(a.view(), b.view(), &self.ignore),
            ..EntrySides::default()
        }
    }

    fn call_sides(&self, call: &ComparedCall) -> EntrySides {
        let [a, b] = &self.recordings;
        let [in_a, in_b] = call.contents(a, b);
        let mut rows = rows::of_values(in_a.view(), in_b.view(), &self.ignore);
        // A difference that the verdict did not count, such as an answer that raced a cancel, is
        // shown but not marked. If the missing answer is the change, all of it stays marked.
        let is_answer_the_change = call.verdict.is_change() && !call.has_both_answers();
        for row in &mut rows {
            if row.relation == ValueRelation::Different
                && !is_answer_the_change
                && !call
                    .differences
                    .iter()
                    .any(|counted| counted.path == row.path)
            {
                row.relation = ValueRelation::Skipped;
            }
        }
        let caption = |ending: &Option<CallEnding>| match ending {
            Some(ending) => {
                let id = text::escape(&ending.id);
                format!("id {} · {}", text::shorten(&id, 12), ending.describe())
            }
            None => "no such call".to_owned(),
        };
        EntrySides {
            captions: [caption(&call.a), caption(&call.b)],
            rows,
        }
    }

    /// Such as `3 differences; 5 of 7 calls the same`.
    pub(crate) fn headline(&self) -> String {
        let count_of = |verdict| {
            self.calls
                .iter()
                .filter(|call| call.verdict == verdict)
                .count()
        };
        let mut line = match self.change_count() {
            0 => "No difference".to_owned(),
            changes => text::count(changes, "difference"),
        };
        if self.was_interrupted {
            line += " until it was stopped";
        }
        let same = count_of(CallVerdict::Same);
        if self.calls.len() > 1 {
            _ = write!(line, "; {same} of {} calls the same", self.calls.len());
        } else if same == 1 {
            line += "; the call is the same";
        }
        for verdict in [
            CallVerdict::StillUnanswered,
            CallVerdict::StillFailing,
            CallVerdict::Unknown,
        ] {
            let count = count_of(verdict);
            if count > 0 {
                _ = write!(line, "; {count} {}", verdict.label());
            }
        }
        line
    }

    /// The report that `diff` prints.
    pub(crate) fn to_text(&self) -> String {
        let [a, b] = &self.recordings;
        let mut out = format!(
            "A  {}\nB  {}\n",
            text::escape(&a.name),
            text::escape(&b.name)
        );
        let mut entries = self.entries();
        entries.retain(|entry| entry.mark.is_notable());
        for section in entries.chunk_by(|one, next| one.section == next.section) {
            _ = writeln!(out, "\n{}", section[0].section);
            for line in section.iter().flat_map(|entry| self.text_lines(entry)) {
                _ = writeln!(out, "  {}", line.trim_end());
            }
        }
        let links = ComparedLink::describe_all(self.links.iter().filter(|link| link.has_changed()));
        if !links.is_empty() {
            _ = writeln!(out, "\nLinked values\n  {}", links.join("\n  "));
        }
        if let Some(advice) = ignore_advice(&paths_to_ignore(&self.calls)) {
            _ = writeln!(out, "\n{advice}");
        }
        if !self.not_compared.is_empty() {
            _ = writeln!(out, "\nNot compared\n  {}", self.not_compared.join("\n  "));
        }
        format!("{out}\n{}.", self.headline())
    }

    fn text_lines(&self, entry: &ComparisonEntry) -> Vec<String> {
        let mut title = entry.title.clone();
        let details = match entry.source {
            EntrySource::Fact(index) => {
                return JsonDifference::describe_all(&self.server[index].differences);
            }
            EntrySource::Definition(index) if entry.mark == EntryMark::Changed => {
                JsonDifference::describe_all(&self.definitions[index].differences)
            }
            EntrySource::Call(index) => {
                _ = write!(title, ", id {}", call_ids(&self.calls[index]));
                self.calls[index].detail_lines()
            }
            _ => Vec::new(),
        };
        let mut lines = vec![format!("{} {title}: {}", entry.mark.sign(), entry.summary)];
        lines.extend(details.iter().map(|line| format!("    {line}")));
        lines
    }
}

fn server_entry(change: &ServerChange, source: EntrySource) -> ComparisonEntry {
    let (mark, summary) = match change.change {
        ServerChangeKind::Added => (EntryMark::Added, "added".to_owned()),
        ServerChangeKind::Removed => (EntryMark::Removed, "removed".to_owned()),
        ServerChangeKind::Changed => {
            let values = match &change.differences[..] {
                [only] if change.list.is_none() => only.inline_text(),
                _ => None,
            };
            let count = || text::count(change.differences.len(), "change");
            (EntryMark::Changed, values.unwrap_or_else(count))
        }
    };
    let section = match change.list {
        None => "Server",
        Some("tools") => "Tools",
        Some("prompts") => "Prompts",
        Some(_) => "Resources",
    };
    ComparisonEntry {
        section,
        mark,
        title: text::escape(&change.name).into_owned(),
        summary,
        source,
    }
}

/// The call's JSON-RPC id, or both ids if they differ.
fn call_ids(call: &ComparedCall) -> String {
    let mut ids: Vec<_> = call
        .endings()
        .map(|ending| text::shorten(&ending.id, 40))
        .collect();
    ids.dedup();
    text::escape(&ids.join(" → ")).into_owned()
}

fn call_entry(call: &ComparedCall, source: EntrySource) -> ComparisonEntry {
    let was_answered = call.a.as_ref().is_some_and(CallEnding::is_answered);
    let is_answered = call.b.as_ref().is_some_and(CallEnding::is_answered);
    let mark = match call.verdict {
        CallVerdict::Same => EntryMark::Same,
        CallVerdict::Differs if was_answered && !is_answered => EntryMark::Worse,
        CallVerdict::Differs => EntryMark::Changed,
        CallVerdict::Fixed => EntryMark::Better,
        CallVerdict::StillUnanswered | CallVerdict::StillFailing => EntryMark::Note,
        CallVerdict::OnlyInA => EntryMark::Removed,
        CallVerdict::OnlyInB => EntryMark::Added,
        CallVerdict::Unknown => EntryMark::Unknown,
    };
    ComparisonEntry {
        section: "Calls",
        mark,
        title: call.title(),
        summary: format!("{} ({})", call.verdict.label(), call.outcomes()),
        source,
    }
}

fn swap_entry(swap: &OrderSwap, source: EntrySource) -> ComparisonEntry {
    ComparisonEntry {
        section: "Order",
        mark: EntryMark::Changed,
        title: swap.second.request.clone(),
        summary: format!(
            "was after {}, and is now before it; {}",
            swap.first.request,
            swap.dependency.describe()
        ),
        source,
    }
}

fn swap_sides(swap: &OrderSwap) -> EntrySides {
    let cell = |request: &str, id: &str| {
        Some(format!(
            "{request}, id {}",
            text::escape(&text::shorten(id, 40))
        ))
    };
    let row = |in_a: &SwappedCall, in_b: &SwappedCall| {
        let cells = [
            cell(&in_a.request, &in_a.a_id),
            cell(&in_b.request, &in_b.b_id),
        ];
        SideBySideRow::new(cells, ValueRelation::Different)
    };
    EntrySides {
        rows: vec![
            row(&swap.first, &swap.second),
            row(&swap.second, &swap.first),
        ],
        ..EntrySides::default()
    }
}

fn shift_entry(shift: &LatencyShift, source: EntrySource) -> ComparisonEntry {
    let direction = if shift.b > shift.a {
        "slower"
    } else {
        "faster"
    };
    let [before, after] = [shift.a, shift.b].map(text::duration);
    let mut summary = format!("{direction}, {before} → {after}");
    if shift.calls > 1 {
        _ = write!(summary, " ({} of {})", shift.measure, shift.calls);
    }
    ComparisonEntry {
        section: "Latency",
        mark: EntryMark::Note,
        title: shift.request.clone(),
        summary,
        source,
    }
}

fn shift_sides(shift: &LatencyShift) -> EntrySides {
    let row = |measure: &str, rank: usize| {
        let cell =
            |times: &Vec<Duration>| Some(format!("{measure:<8} {}", text::duration(times[rank])));
        let relation = if measure == shift.measure {
            ValueRelation::Different
        } else {
            ValueRelation::Same
        };
        SideBySideRow::new(shift.times.each_ref().map(cell), relation)
    };
    let last = shift.calls - 1;
    let caption = text::count(shift.calls, "call");
    EntrySides {
        captions: [caption.clone(), caption],
        rows: vec![
            row("fastest", 0),
            row("median", last / 2),
            row("slowest", last),
        ],
    }
}

fn finding_entry(finding: &ChangedFinding, source: EntrySource) -> ComparisonEntry {
    let (mark, change) = match finding.change {
        FindingChange::New => (EntryMark::Worse, "new"),
        FindingChange::Gone => (EntryMark::Better, "gone"),
    };
    ComparisonEntry {
        section: "Findings",
        mark: if finding.counts {
            mark
        } else {
            EntryMark::Note
        },
        title: finding.rule.to_owned(),
        summary: format!("{change}. {}", finding.message),
        source,
    }
}

fn finding_sides(finding: &ChangedFinding) -> EntrySides {
    let side = match finding.change {
        FindingChange::Gone => 0,
        FindingChange::New => 1,
    };
    let row = |line: &str| {
        let mut cells = [None, None];
        cells[side] = Some(line.to_owned());
        SideBySideRow::new(cells, ValueRelation::Different)
    };
    let mut captions = ["not found", "not found"].map(String::from);
    captions[side] = finding.severity.to_owned();
    EntrySides {
        captions,
        rows: vec![row(&finding.message), row(""), row(&finding.advice)],
    }
}
