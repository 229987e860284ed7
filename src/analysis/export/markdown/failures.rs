//! The sections with the details of each failure: the calls that went wrong, and other errors on stderr.

use std::collections::{BTreeSet, HashSet};

use tiny_sort::stable::sort_by_key;

use super::markup::{code_block, code_span, wrap};
use super::quotes::{quote_event, quote_stderr};
use crate::analysis::diagnosis::Finding;
use crate::analysis::export::excerpt::SessionExcerpt;
use crate::analysis::export::failures::{CallFailure, Failures};
use crate::analysis::export::lines::TimelineLine;
use crate::analysis::export::story_text;
use crate::analysis::model::{EventId, StderrBlock};
use crate::analysis::timeline::{CallStory, SummaryTone};
use crate::text;

/// How many characters one failure's payloads and stderr may take. With more failures, each gets
/// fewer.
const MIN_FAILURE_CHARS: usize = 1_500;
const MAX_FAILURE_CHARS: usize = 9_000;
const MAX_PAYLOAD_CHARS: usize = 600;
const MAX_LABEL_WIDTH: usize = 100;
const MAX_BLOCKS: usize = 4;
const MAX_REPEAT_IDS: usize = 8;
const MAX_RULES: usize = 5;
const MAX_OTHER_ERRORS: usize = 3;
const MAX_OTHER_ERROR_CHARS: usize = 2_000;

/// A section's text, and the events that it quotes.
#[derive(Default)]
pub(super) struct FailureSection {
    pub(super) text: String,
    pub(super) events: BTreeSet<EventId>,
}

/// As many failures as fit in `room` characters, and the number of the rest.
pub(super) fn failed_calls(
    excerpt: &SessionExcerpt,
    failures: &Failures,
    room: usize,
) -> FailureSection {
    let mut section = FailureSection::default();
    if failures.list.is_empty() {
        return section;
    }
    // A third is left for the headings, the captions and the cause.
    let limit = (room * 2 / 3 / failures.list.len()).clamp(MIN_FAILURE_CHARS, MAX_FAILURE_CHARS);
    section.text += "### Calls that went wrong\n\n";
    let mut length = 0;
    let mut left_out = failures.call_count;
    for failure in &failures.list {
        let described = describe_failure(excerpt, failure, limit);
        length += described.text.chars().count();
        if length > room {
            break;
        }
        section.text += &described.text;
        section.events.extend(described.events);
        left_out -= failure.call_count();
    }
    if left_out > 0 {
        section.text += &format!("And {left_out} more, which `mcptick show` lists.\n\n");
    }
    section
}

fn describe_failure(
    excerpt: &SessionExcerpt,
    failure: &CallFailure,
    limit: usize,
) -> FailureSection {
    let story = &failure.story;
    let mut facts = vec![story_text::timing(excerpt, story)];
    if let Some(progress) = story_text::last_progress(excerpt, story) {
        facts.push(wrap(&format!("Last progress: {progress}")));
    }
    if let Some(cause) = &story.cause {
        facts.push(wrap(&format!("Process: {}", cause.sentence)));
    }
    let mut paragraphs = vec![facts.join("\n")];

    let mut events = BTreeSet::from([story.request]);
    events.extend(story.response);
    events.extend(
        excerpt
            .view
            .stacks_during(story.call)
            .map(|(event, _)| event),
    );
    let payload_limit = MAX_PAYLOAD_CHARS.min(limit / 6);
    for event in &events {
        let is_stacks = excerpt.view.stacks_in(*event).is_some();
        let event_limit = if is_stacks { limit / 3 } else { payload_limit };
        paragraphs.extend(quote_event(excerpt, *event, event_limit));
    }
    let used: usize = paragraphs[1..].iter().map(String::len).sum();
    let stderr_limit = limit.saturating_sub(used).max(limit / 2);
    paragraphs.extend(stderr_paragraphs(excerpt, story, stderr_limit, &mut events));
    FailureSection {
        text: format!(
            "{}\n\n{}\n",
            heading(failure),
            code_block(&paragraphs.join("\n\n"))
        ),
        events,
    }
}

/// Quotes a call's stderr in about `limit` characters, and adds the quoted lines to `quoted`.
fn stderr_paragraphs(
    excerpt: &SessionExcerpt,
    story: &CallStory,
    limit: usize,
    quoted: &mut BTreeSet<EventId>,
) -> Vec<String> {
    let (mut blocks, left_out) = story_text::chosen_stderr(excerpt, story, MAX_BLOCKS);
    // The short blocks go first, so that the long ones get the room that is left over.
    sort_by_key(&mut blocks, |block| block.lines.len());
    let mut room = limit;
    let mut quotes = Vec::new();
    for (position, block) in blocks.iter().enumerate() {
        let share = room / (blocks.len() - position);
        let quote = quote_stderr(excerpt, *block, share.max(limit / (2 * MAX_BLOCKS)));
        room = room.saturating_sub(quote.len());
        quotes.push((block.first(), quote));
        quoted.extend(block.lines);
    }
    quotes.sort_unstable();
    let mut paragraphs: Vec<_> = quotes.into_iter().map(|(_, quote)| quote).collect();
    if left_out > 0 {
        let lines = text::count(left_out, "other line");
        paragraphs.push(format!("… {lines} of stderr left out"));
    }
    paragraphs
}

/// The call's name, its id and those of its repeats, and the rules of its findings.
fn heading(failure: &CallFailure) -> String {
    let short = |text: &str| code_span(&text::clip(text, MAX_LABEL_WIDTH));
    let line = failure.line;
    let mut heading = format!("**{}** · id {}", short(&line.label), short(&line.id));
    for rule in failure.details.rules.iter().take(MAX_RULES) {
        heading += &format!(" · `{rule}`");
    }
    if !failure.repeats.is_empty() {
        let repeats = failure.repeats.iter().take(MAX_REPEAT_IDS);
        let mut ids: Vec<_> = repeats.map(|(line, _)| line.id.as_str()).collect();
        if failure.repeats.len() > MAX_REPEAT_IDS {
            ids.push("…");
        }
        let calls = text::count(failure.repeats.len(), "more call");
        heading += &format!(" · the same in {calls}: {}", short(&ids.join(", ")));
    }
    heading
}

/// The errors on stderr that belong to no failed call, such as that of a crash between two calls.
pub(super) fn other_errors(
    excerpt: &SessionExcerpt,
    lines: &[TimelineLine],
    findings: &[Finding],
    failures: &Failures,
) -> FailureSection {
    let blocks_of_calls = failures.stories().flat_map(|story| &story.stderr.blocks);
    let of_calls: HashSet<_> = blocks_of_calls.map(StderrBlock::first).collect();
    let cited_events = findings.iter().flat_map(|finding| &finding.events);
    let cited_blocks = cited_events.filter_map(|event| excerpt.view.stderr_block(*event));
    let cited: HashSet<_> = cited_blocks.map(|block| block.first()).collect();

    let mut errors = Vec::new();
    for line in lines.iter().filter(|line| line.tone == SummaryTone::Error) {
        if let Some(block) = excerpt.view.stderr_block(line.row.event) {
            errors.push((line, block));
        }
    }
    sort_by_key(&mut errors, |(line, _)| {
        (
            !of_calls.contains(&line.row.event),
            !cited.contains(&line.row.event),
        )
    });
    // An error that repeats is shown once, unless a finding cites the repeat.
    let mut seen = HashSet::new();
    errors.retain(|(line, _)| {
        let is_new = seen.insert(&line.detail);
        !of_calls.contains(&line.row.event) && (is_new || cited.contains(&line.row.event))
    });

    let mut section = FailureSection::default();
    let mut quotes = Vec::new();
    for (_, block) in errors.iter().take(MAX_OTHER_ERRORS) {
        quotes.push(quote_stderr(excerpt, *block, MAX_OTHER_ERROR_CHARS));
        section.events.extend(block.lines);
    }
    if errors.len() > MAX_OTHER_ERRORS {
        let left_out = text::count(errors.len() - MAX_OTHER_ERRORS, "error");
        quotes.push(format!("… {left_out} left out"));
    }
    if !quotes.is_empty() {
        let quotes = code_block(&quotes.join("\n\n"));
        section.text = format!("### Other errors on stderr\n\n{quotes}\n");
    }
    section
}
