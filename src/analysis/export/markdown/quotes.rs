//! Quotes payloads and stderr, each under a caption.

use std::collections::{BTreeMap, BTreeSet};

use super::markup::LINE_WIDTH;
use crate::analysis::diagnosis::Finding;
use crate::analysis::export::excerpt::SessionExcerpt;
use crate::analysis::export::lines::{self, JsonLayout, TimelineLine};
use crate::analysis::export::story_text;
use crate::analysis::model::{EventId, RowKind, StderrBlock};
use crate::text;

const MAX_PAYLOADS: usize = 10;
const MAX_PAYLOAD_CHARS: usize = 1_000;
/// How many of each finding's events have their payload shown.
const PAYLOADS_PER_FINDING: usize = 3;
/// The room for the note that says how long a shortened payload was.
const SIZE_NOTE_CHARS: usize = 100;
const MAX_STDERR_CAPTION_WIDTH: usize = 200;

/// An event's payload under its caption. `None` if the event has no payload.
pub(super) fn quote_event(
    excerpt: &SessionExcerpt,
    event: EventId,
    limit: usize,
) -> Option<String> {
    let content = lines::content(excerpt, event, JsonLayout::AsWritten, limit)?;
    // Escaping may have made the text much longer again.
    let content = text::shorten(&content, limit + SIZE_NOTE_CHARS);
    let caption = text::clip(&lines::caption(excerpt, event), LINE_WIDTH);
    Some(format!("# {caption}\n{content}"))
}

/// A block of stderr under its caption. The caption repeats the block's error line, because the
/// quote may leave that line out.
pub(super) fn quote_stderr(excerpt: &SessionExcerpt, block: StderrBlock, limit: usize) -> String {
    let mut caption = lines::caption(excerpt, block.first());
    if block.lines.len() > 1 && story_text::is_error(excerpt, &block) {
        caption += " · ";
        caption += &text::escape(&block.headline(excerpt.payloads()).text);
    }
    format!(
        "# {}\n{}",
        text::shorten(&caption, MAX_STDERR_CAPTION_WIDTH),
        story_text::stderr_text(excerpt, block, limit)
    )
}

/// The events whose payloads would help the reader, the most useful first.
pub(super) fn useful_events<'a>(
    excerpt: &SessionExcerpt,
    findings: &[Finding],
    shown: impl Iterator<Item = &'a TimelineLine>,
) -> Vec<EventId> {
    let mut events = Vec::new();
    for finding in findings {
        events.extend(finding.events.iter().take(PAYLOADS_PER_FINDING));
        if let Some(&last) = finding.events.last()
            && excerpt.view.stacks_in(last).is_some()
        {
            events.push(last);
        }
    }
    // A user who selected a part wants to see its calls, even the ones that went well.
    if !excerpt.is_whole() {
        for line in shown {
            if let RowKind::Call(call) = line.row.kind {
                events.push(line.row.event);
                events.extend(excerpt.view.latest_response(call));
            }
        }
    }
    events.retain(|event| excerpt.includes(*event));
    events
}

/// As many of `events` as fit in `room` characters, in the order of the recording. Those that are
/// `quoted` elsewhere are left out.
pub(super) fn quote_events(
    excerpt: &SessionExcerpt,
    events: &[EventId],
    quoted: &BTreeSet<EventId>,
    mut room: usize,
) -> String {
    let mut quotes = BTreeMap::new();
    for event in events {
        if quotes.len() == MAX_PAYLOADS {
            break;
        }
        if !quoted.contains(event)
            && !quotes.contains_key(event)
            && let Some(quote) = quote_event(excerpt, *event, MAX_PAYLOAD_CHARS)
            && let Some(rest) = room.checked_sub(quote.chars().count())
        {
            room = rest;
            quotes.insert(*event, quote);
        }
    }
    quotes.into_values().collect::<Vec<_>>().join("\n\n")
}
