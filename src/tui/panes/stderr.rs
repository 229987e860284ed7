//! Stderr in the details: one block, or all that the server wrote about a call.

use crate::analysis::model::{CallId, EventId, StderrBlock};
use crate::analysis::timeline;
use crate::protocol::LogSeverity;
use crate::text;
use crate::tui::pager::document::StyledText;
use crate::tui::scene::Scene;
use crate::tui::theme::StyleRole;

/// The most characters that are shown of one line. The raw timeline shows the whole line.
const MAX_LINE_CHARS: usize = 4000;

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
