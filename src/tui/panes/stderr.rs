//! Stderr in the details: one block, or all that the server wrote about a call.

use std::time::{Duration, Instant};

use crate::analysis::model::{CallId, EventId, StderrBlock};
use crate::analysis::timeline;
use crate::protocol::LogSeverity;
use crate::recording::RecordingState;
use crate::text;
use crate::tui::pager::document::StyledText;
use crate::tui::scene::Scene;
use crate::tui::theme::StyleRole;

/// The most characters that are shown of one line. The raw timeline shows the whole line.
const MAX_LINE_CHARS: usize = 4000;

/// From this many lines on, reading a block takes longer than drawing a frame.
const LONG_BLOCK: usize = 100;
/// How often a long block is read again while its lines are still arriving.
const FLOOD_INTERVAL: Duration = Duration::from_millis(200);

/// The first and the last line of a block.
type BlockLines = [EventId; 2];

/// Limits how often the newest block is read during a flood. Otherwise each frame would read a new
/// block, and keys would have to wait.
#[derive(Default)]
pub(super) struct FloodThrottle {
    /// The block that is shown, and since when.
    shown: Option<(BlockLines, Instant)>,
    is_behind: bool,
}

impl FloodThrottle {
    /// The lines of `block` or, during a flood, those that were shown a moment ago.
    pub(super) fn lines_to_show(&mut self, block: &StderrBlock, scene: &Scene) -> BlockLines {
        let lines = [block.first(), block.last()];
        let is_newest = scene.view.session().at(scene.end).stderr().last() == Some(&block.last());
        if is_newest && scene.state == Some(RecordingState::Live) && block.lines.len() >= LONG_BLOCK
        {
            self.throttle(lines, Instant::now())
        } else {
            *self = Self::default();
            lines
        }
    }

    /// Whether a later frame must show the lines that the last frame held back.
    pub(super) fn is_behind(&self) -> bool {
        // Without the time limit, frames would be drawn for ever after the block left the screen.
        self.is_behind
            && self
                .shown
                .is_some_and(|(_, since)| since.elapsed() < 2 * FLOOD_INTERVAL)
    }

    fn throttle(&mut self, newest: BlockLines, now: Instant) -> BlockLines {
        if let Some((lines, since)) = self.shown
            && lines != newest
            && now - since >= FLOOD_INTERVAL
        {
            self.shown = None;
        }
        let (shown, _) = *self.shown.get_or_insert((newest, now));
        self.is_behind = shown != newest;
        shown
    }
}

/// Remembers whether the selected call has stderr, because finding that out may read payloads.
#[derive(Default)]
pub(super) struct CallStderrCache {
    /// The call, and the last line that could have been about it.
    examined: Option<(CallId, EventId)>,
    last_line: Option<EventId>,
}

impl CallStderrCache {
    /// The last line of stderr that is about `call`.
    pub(super) fn last_line(&mut self, call: CallId, scene: &Scene) -> Option<EventId> {
        let view = &scene.view;
        let last_block = view.stderr_block(*view.stderr_starts_during(call).last()?)?;
        let examined = Some((call, last_block.last()));
        if self.examined != examined {
            self.examined = examined;
            let stderr = view.stderr_of(call, scene.payloads());
            self.last_line = stderr.blocks.last().map(StderrBlock::last);
        }
        self.last_line
    }
}

/// The stderr of a call, below the call's name and its last error.
pub(super) fn call_document(call: CallId, scene: &Scene) -> StyledText {
    let record = scene.view.session().call(call);
    let stderr = scene.view.stderr_of(call, scene.payloads());
    let mut document = StyledText::default();
    let name = timeline::request_label(record);
    let id = timeline::id_label(record);
    document
        .add(StyleRole::Border, "── ")
        .add(StyleRole::Accent, "stderr")
        .add(StyleRole::Text, &format!(" of {name}, id {id}"));
    let newest_first = stderr.blocks.iter().rev();
    let mut headlines = newest_first.map(|block| block.headline(scene.payloads()));
    // A single line needs no summary above it.
    let is_one_line = matches!(&stderr.blocks[..], [only] if only.lines.len() == 1);
    if !is_one_line && let Some(error) = headlines.find(|line| line.severity == LogSeverity::Error)
    {
        document
            .add(StyleRole::Dim, " · ")
            .add(StyleRole::Error, &error.text);
    }
    document.newline();
    if stderr.earlier_lines > 0 {
        let lines = text::count(stderr.earlier_lines, "earlier line");
        document.line(StyleRole::Dim, &format!("The timeline has {lines}."));
    }
    for block in &stderr.blocks {
        add_block(block, &mut document, scene);
    }
    document
}

/// The block that begins with the line `first`.
pub(super) fn block_document(first: EventId, scene: &Scene) -> StyledText {
    let mut document = StyledText::default();
    if let Some(block) = scene.view.stderr_block(first) {
        add_block(&block, &mut document, scene);
    }
    document
}

fn add_block(block: &StderrBlock, document: &mut StyledText, scene: &Scene) {
    let payloads = scene.payloads();
    let headline_role = match block.headline(payloads).severity {
        LogSeverity::Plain => StyleRole::Text,
        LogSeverity::Warning => StyleRole::Warning,
        LogSeverity::Error => StyleRole::Error,
    };
    for line in block.lines {
        let role = if *line == block.headline_start() {
            headline_role
        } else {
            StyleRole::Text
        };
        let bytes = payloads.bytes(*line).unwrap_or_default();
        document.prose(role, &text::shorten(&text::decode(&bytes), MAX_LINE_CHARS));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lines_of_a_flood_are_held_back_only_for_a_moment() {
        let first = EventId::FIRST;
        let [short, long] = [[first, first], [first, first.next()]];
        let start = Instant::now();
        let mut flood = FloodThrottle::default();
        assert_eq!(flood.throttle(short, start), short);
        assert_eq!(flood.throttle(long, start + FLOOD_INTERVAL / 2), short);
        assert!(flood.is_behind);
        assert_eq!(flood.throttle(long, start + FLOOD_INTERVAL), long);
        assert!(!flood.is_behind);
    }
}
