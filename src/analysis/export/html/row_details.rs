//! The details that an opened row of the timeline shows: a call's whole story, a block of stderr, or one event.

use std::collections::{HashMap, HashSet};
use std::io::{self, Write};

use super::markup::{HtmlText, MAX_LINKS, severity_class, tone_class};
use crate::analysis::diagnosis::Finding;
use crate::analysis::export::excerpt::SessionExcerpt;
use crate::analysis::export::failures::Failures;
use crate::analysis::export::lines::{self, JsonLayout};
use crate::analysis::export::story_text;
use crate::analysis::model::{CallId, EventId, RowKind, StderrBlock, TimelineRow};
use crate::analysis::timeline::{CallStory, EventSummary};
use crate::text;

const MAX_PAYLOAD_CHARS: usize = 100_000;
/// A list shows this many of its first events and of its last, and any that a finding links to.
const EVENTS_AT_EACH_END: usize = 12;
/// The stderr in a story also has rows of its own, so a story shows less of it.
const MAX_STORY_BLOCKS: usize = 10;
const MAX_STORY_BLOCK_CHARS: usize = 20_000;
/// A story is slow to build if its call has a sample, or more blocks of stderr than this.
const MAX_QUICK_BLOCKS: usize = 20;
/// How many slow stories are built for calls that went well.
const MAX_SLOW_STORIES: usize = 200;

/// Writes the inside of each row of one page.
pub(super) struct RowDetails<'a> {
    excerpt: &'a SessionExcerpt<'a>,
    findings: &'a [Finding],
    failures: &'a Failures<'a>,
    failed_stories: HashMap<CallId, &'a CallStory<'a>>,
    /// The events that a finding links to, and that still need an anchor.
    link_targets: HashSet<EventId>,
    slow_stories: usize,
}

impl<'a> RowDetails<'a> {
    pub(super) fn new(
        excerpt: &'a SessionExcerpt<'a>,
        findings: &'a [Finding],
        failures: &'a Failures<'a>,
    ) -> Self {
        let linked = |finding: &'a Finding| finding.events.iter().take(MAX_LINKS).copied();
        Self {
            excerpt,
            findings,
            failures,
            failed_stories: failures
                .stories()
                .map(|story| (story.call, story))
                .collect(),
            link_targets: findings.iter().flat_map(linked).collect(),
            slow_stories: 0,
        }
    }

    pub(super) fn write(&mut self, row: TimelineRow, out: &mut dyn Write) -> io::Result<()> {
        match row.kind {
            RowKind::Gap => Ok(()),
            RowKind::Call(call) => self.write_call(call, out),
            RowKind::Event => match self.excerpt.view.stderr_block(row.event) {
                Some(block) => self.write_stderr_row(block, out),
                None => self.write_event(row.event, out),
            },
        }
    }

    fn write_call(&mut self, call: CallId, out: &mut dyn Write) -> io::Result<()> {
        if let Some(story) = self.failed_stories.get(&call).copied() {
            return self.write_story(story, out);
        }
        let view = &self.excerpt.view;
        let is_slow = view.sample_of(call).is_some()
            || view.stderr_starts_during(call).len() > MAX_QUICK_BLOCKS;
        self.slow_stories += usize::from(is_slow);
        if is_slow && self.slow_stories > MAX_SLOW_STORIES {
            self.write_story(&CallStory::without_stderr_and_cause(view, call), out)?;
            let note = "The call's stderr and the state of the process are left out; mcptick show --id prints them.";
            return write!(out, "<p>{note}</p>");
        }
        self.write_story(&CallStory::new(view, self.excerpt.payloads(), call), out)
    }

    fn write_story(&mut self, story: &CallStory, out: &mut dyn Write) -> io::Result<()> {
        let timing = story_text::timing(self.excerpt, story);
        write!(out, r#"<dl id="c{}">"#, story.call.index())?;
        write!(out, "<dt>Outcome</dt><dd>{}</dd>", HtmlText(&timing))?;
        for finding in self.failures.findings_of(story.call) {
            self.write_finding(finding, story, out)?;
        }
        if let Some(cause) = &story.cause {
            let sentence = text::escape(&cause.sentence);
            write!(out, "<dt>Process</dt><dd>{}</dd>", HtmlText(&sentence))?;
        }
        if let Some(progress) = story_text::last_progress(self.excerpt, story) {
            let progress = HtmlText(&progress);
            write!(
                out,
                "<dt>Progress</dt><dd><details><summary>{progress}</summary>"
            )?;
            self.write_events(&story.progress, out)?;
            write!(out, "</details></dd>")?;
        }
        self.write_story_stderr(story, out)?;

        write!(out, r#"</dl><div class="pair">"#)?;
        for event in std::iter::once(story.request).chain(story.response) {
            write!(out, "<div>")?;
            self.write_event(event, out)?;
            write!(out, "</div>")?;
        }
        write!(out, "</div>")?;
        self.write_events(&story.other_events, out)
    }

    /// A finding's message describes its worst case, so the other calls only link to the message.
    fn write_finding(
        &self,
        finding: &Finding,
        story: &CallStory,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let mut all = self.findings.iter();
        let index = all.position(|other| std::ptr::eq(other, finding));
        write!(
            out,
            r##"<dt>Finding</dt><dd><a class="tag {}" href="#f{}">{}</a> "##,
            severity_class(finding.severity),
            index.unwrap_or_default(),
            finding.rule,
        )?;
        let session = self.excerpt.session();
        let worst_call = finding
            .events
            .first()
            .and_then(|event| session.event(*event).call);
        if finding.count == 1 || worst_call.map(|call| session.call_of(call)) == Some(story.call) {
            write!(out, "{}</dd>", HtmlText(&text::escape(&finding.message)))
        } else {
            write!(out, "one of {} cases</dd>", finding.count)
        }
    }

    /// Each block of several lines is folded to its error line.
    fn write_story_stderr(&self, story: &CallStory, out: &mut dyn Write) -> io::Result<()> {
        let excerpt = self.excerpt;
        let (blocks, left_out) = story_text::chosen_stderr(excerpt, story, MAX_STORY_BLOCKS);
        if blocks.is_empty() && left_out == 0 {
            return Ok(());
        }
        write!(out, "<dt>Stderr</dt><dd>")?;
        for block in blocks {
            let summary = EventSummary::of_row(&excerpt.view, excerpt.payloads(), block.first());
            let (class, headline) = (tone_class(summary.tone), HtmlText(&summary.excerpt));
            if block.lines.len() == 1 {
                write!(out, r#"<div class="log {class}">{headline}</div>"#)?;
                continue;
            }
            write!(
                out,
                r#"<details><summary class="log {class}">{headline} <small>{}</small></summary><pre>{}</pre></details>"#,
                text::count(block.lines.len(), "line"),
                HtmlText(&story_text::stderr_text(
                    excerpt,
                    block,
                    MAX_STORY_BLOCK_CHARS
                )),
            )?;
        }
        if left_out > 0 {
            let lines = text::count(left_out, "other line");
            write!(out, r#"<div class="dim">… {lines} left out</div>"#)?;
        }
        write!(out, "</dd>")
    }

    fn write_stderr_row(&mut self, block: StderrBlock, out: &mut dyn Write) -> io::Result<()> {
        for event in &block.lines[1..] {
            if self.link_targets.remove(event) {
                write!(out, r#"<div id="e{}"></div>"#, event.index())?;
            }
        }
        self.write_caption(block.first(), out)?;
        let lines = story_text::stderr_text(self.excerpt, block, MAX_PAYLOAD_CHARS);
        write!(out, "<pre>{}</pre>", HtmlText(&lines))
    }

    fn write_events(&mut self, events: &[EventId], out: &mut dyn Write) -> io::Result<()> {
        let middle = EVENTS_AT_EACH_END..events.len().saturating_sub(EVENTS_AT_EACH_END);
        let mut skipped = 0;
        for (position, event) in events.iter().enumerate() {
            if middle.contains(&position) && !self.link_targets.contains(event) {
                skipped += 1;
                continue;
            }
            if skipped > 0 {
                write!(out, "<p>… {} left out</p>", text::count(skipped, "event"))?;
                skipped = 0;
            }
            self.write_event(*event, out)?;
        }
        Ok(())
    }

    fn write_event(&mut self, event: EventId, out: &mut dyn Write) -> io::Result<()> {
        self.write_caption(event, out)?;
        match lines::content(self.excerpt, event, JsonLayout::Indented, MAX_PAYLOAD_CHARS) {
            Some(content) => write!(out, "<pre>{}</pre>", HtmlText(&content)),
            None => Ok(()),
        }
    }

    fn write_caption(&mut self, event: EventId, out: &mut dyn Write) -> io::Result<()> {
        if self.link_targets.remove(&event) {
            write!(out, r#"<p id="e{}">"#, event.index())?;
        } else {
            write!(out, "<p>")?;
        }
        write!(
            out,
            "{}</p>",
            HtmlText(&lines::caption(self.excerpt, event))
        )
    }
}
