//! The parts of a call's story as escaped text, which the Markdown and the HTML export share.

use tiny_sort::stable::sort_by_key;

use super::excerpt::SessionExcerpt;
use crate::analysis::model::{EventId, StderrBlock};
use crate::analysis::timeline::{self, CallStory};
use crate::protocol::LogSeverity;
use crate::text;

/// The most characters that are shown of a progress report.
const MAX_PROGRESS_CHARS: usize = 200;
/// Long lines of stderr are shortened, so that at least this many lines of a block fit in its room.
const MIN_LINES_THAT_FIT: usize = 4;

/// Such as `cancelled after 6.0s · sent at 12.316s · deadline 30.0s`.
pub(super) fn timing(excerpt: &SessionExcerpt, story: &CallStory) -> String {
    let status = &story.status;
    let mut outcome = status.client_outcome().name().to_owned();
    if status.is_measured {
        outcome += &format!(" after {}", text::duration(status.took()));
    }
    let mut parts = vec![outcome];
    parts.extend(timeline::remark(status));
    if excerpt.session().is_timed() {
        parts.push(format!("sent at {}s", text::seconds(status.start)));
    }
    if status.is_measured && !status.input_time().is_zero() {
        let waited = text::duration(status.input_time());
        parts.push(format!("waited {waited} for input"));
    }
    if let Some(deadline) = status.deadline {
        let limit = text::duration(deadline.saturating_sub(status.start));
        parts.push(format!("deadline {limit}"));
    }
    parts.join(" · ")
}

/// Such as `7/10 adding week 7 · 120ms before the end · 7 reports`.
pub(super) fn last_progress(excerpt: &SessionExcerpt, story: &CallStory) -> Option<String> {
    let progress = story.status.progress?.to_string();
    let mut parts = vec![text::escape(&text::shorten(&progress, MAX_PROGRESS_CHARS)).into_owned()];
    if let Some(event) = story.progress.last()
        && story.status.is_measured
    {
        let reported_at = excerpt.session().event(*event).time();
        if let Some(silence) = story.status.end.checked_sub(reported_at) {
            parts.push(format!("{} before the end", text::duration(silence)));
        }
    }
    parts.push(text::count(story.progress.len(), "report"));
    Some(parts.join(" · "))
}

/// At most `limit` of a call's blocks of stderr, in order, and how many lines are left out.
///
/// The first error is chosen first, since later errors often follow from it. Then come the other
/// errors, and then the rest, each from the end.
pub(super) fn chosen_stderr<'a>(
    excerpt: &SessionExcerpt,
    story: &CallStory<'a>,
    limit: usize,
) -> (Vec<StderrBlock<'a>>, usize) {
    let is_error = |block: &StderrBlock| is_error(excerpt, block);
    let blocks = story.stderr.blocks.iter().rev().copied();
    let (mut errors, others): (Vec<_>, Vec<_>) = blocks.partition(is_error);
    let mut chosen = Vec::from_iter(errors.pop());
    chosen.extend(errors.into_iter().chain(others));

    let left_out = chosen.split_off(limit.min(chosen.len()));
    let left_out_lines: usize = left_out.iter().map(|block| block.lines.len()).sum();
    sort_by_key(&mut chosen, StderrBlock::first);
    (chosen, left_out_lines + story.stderr.earlier_lines)
}

pub(super) fn is_error(excerpt: &SessionExcerpt, block: &StderrBlock) -> bool {
    block.headline(excerpt.payloads()).severity == LogSeverity::Error
}

/// The lines of a block, in about `limit` characters.
///
/// A block that is too long loses its middle. Python names the error's place at the end of a
/// traceback, and most other runtimes at the start.
pub(super) fn stderr_text(excerpt: &SessionExcerpt, block: StderrBlock, limit: usize) -> String {
    let line_limit = limit / block.lines.len().min(MIN_LINES_THAT_FIT);
    let read = |event: &EventId| {
        let line = excerpt.payloads().text(*event).unwrap_or_default();
        let line = text::escape_block(&text::shorten(line.trim_end(), line_limit));
        // Escaping may have made the line longer again.
        text::shorten(&line, line_limit).into_owned()
    };
    let mut start = Vec::new();
    let mut end = Vec::new();
    let mut unread = block.lines.iter();
    let mut length = 0;
    while length < limit {
        let (kept, event) = if start.len() <= end.len() {
            (&mut start, unread.next())
        } else {
            (&mut end, unread.next_back())
        };
        let Some(line) = event.map(read) else {
            break;
        };
        length += line.chars().count() + 1;
        kept.push(line);
    }
    if unread.len() > 0 {
        start.push(format!("… {} left out", text::count(unread.len(), "line")));
    }
    start.extend(end.into_iter().rev());
    start.join("\n")
}
