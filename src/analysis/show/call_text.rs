//! One call as text.

use super::call::{self, CallEvent, ShownCall, ShownPayload, ShownStacks};
use super::row::RowColumns;
use super::session::{ShownFinding, ShownSession};
use super::{RecordingName, TextLength, library_frames};
use crate::analysis::model::CallId;
use crate::protocol::{Json, JsonMembers};
use crate::text;

// The limits of a short text.
const MAX_PAYLOAD_CHARS: usize = 2_000;
const MAX_EVENT_CHARS: usize = 400;
const MAX_PROGRESS: usize = 5;
const MAX_EVENTS: usize = 10;
const MAX_OTHER_ROWS: usize = 6;
const MAX_STDERR_LINES: usize = 80;
const MAX_STACK_LINES: usize = 20;
const MAX_SAME_ID: usize = 8;

/// Collects the escaped lines of a text, and names the parts that it shortens.
struct CallWriter {
    length: TextLength,
    lines: Vec<String>,
    left_out: Vec<String>,
}

impl ShownCall {
    /// The escaped text. `name` is for the command that the text suggests.
    pub(crate) fn text(&self, name: &RecordingName, length: TextLength) -> String {
        let mut writer = CallWriter::new(length);
        writer.lines.extend(self.heading());
        for finding in &self.findings {
            writer.lines.push(finding.line());
            if !finding.advice.is_empty() {
                let advice = text::escape(&finding.advice);
                writer.lines.push(format!("  → {advice}"));
            }
        }
        if let Some(request) = &self.request {
            writer.payload("Request", request);
        }
        match &self.response {
            Some(response) => writer.payload("Response", response),
            None => writer.lines.push("Response: none".to_owned()),
        }
        let progress = writer.event_lines(&self.progress);
        writer.section("Progress", progress, MAX_PROGRESS);
        let events = writer.event_lines(&self.events);
        writer.section("Events", events, MAX_EVENTS);
        writer.section("Waited for", self.cause_lines(), usize::MAX);
        if let Some(stacks) = &self.stacks {
            writer.stacks(stacks);
        }
        writer.stderr("Stderr", &self.stderr);
        if self.earlier_stderr_lines > 0 {
            let count = text::count(self.earlier_stderr_lines, "earlier line");
            writer.lines.push(format!("  ({count} not examined)"));
        }
        let columns = RowColumns::fit(&self.meanwhile);
        let rows = self.meanwhile.iter().map(|row| row.line(&columns));
        writer.section("Meanwhile", rows.collect(), MAX_OTHER_ROWS);
        let label = self.row.call.as_ref().map_or("", |call| &call.label);
        writer.finish(Some(name), label)
    }

    /// What the call is, how it ended, and its times.
    fn heading(&self) -> Vec<String> {
        let Some(call) = &self.row.call else {
            return Vec::new();
        };
        let mut first = format!("{}, id {}: {}", self.row.title, call.label, call.outcome);
        if let Some(took) = call.duration_ms {
            first += &format!(" after {}", text::duration(took.0));
        }
        let sent = self.row.time_ms.map(|time| time.as_seconds());
        let facts = [
            sent.map(|seconds| format!("sent at {seconds}s")),
            self.deadline_ms
                .map(|limit| format!("deadline {}", text::duration(limit.0))),
            self.input_ms
                .map(|wait| format!("waited {} for input", text::duration(wait.0))),
            self.task.as_ref().map(|task| format!("task {task}")),
            self.client.as_ref().map(|name| format!("client {name}")),
            self.pid.map(|pid| format!("server pid {pid}")),
            Some(format!("line {}", self.row.event)),
        ];
        let facts: Vec<_> = facts.into_iter().flatten().collect();
        let mut lines = vec![first, text::escape(&facts.join(" · ")).into()];
        if !self.same_id.is_empty() {
            let earlier = self.same_id.len().saturating_sub(MAX_SAME_ID);
            let mut labels = self.same_id[earlier..].to_vec();
            if earlier > 0 {
                labels.push(format!("{earlier} earlier ones"));
            }
            let labels = text::join_with_and(labels);
            lines.push(format!(
                "Other requests have the same id. For --id: {labels}"
            ));
        }
        lines
    }

    fn cause_lines(&self) -> Vec<String> {
        let facts = self.row.call.as_ref();
        let Some(shown) = facts.and_then(|call| call.blocked_on.as_ref()) else {
            return Vec::new();
        };
        let has_the_sentence =
            |finding: &ShownFinding| finding.message.contains(&shown.cause.sentence);
        if self.findings.iter().any(has_the_sentence) {
            return vec![text::escape(&shown.cause.brief).into()];
        }
        let texts = std::iter::once(&shown.cause.sentence).chain(&shown.cause.advice);
        texts.map(|text| text::escape(text).into()).collect()
    }
}

/// The stderr of the `failed` call and the stacks during the `stalled` one, as a short escaped text.
/// `None` if there is neither. `name` is for the command that the text suggests.
pub(crate) fn details_text(
    failed: Option<CallId>,
    stalled: Option<CallId>,
    session: &ShownSession,
    name: Option<&RecordingName>,
) -> Option<String> {
    let mut writer = CallWriter::new(TextLength::Short);
    if let Some(call) = failed {
        let stderr = session.view.stderr_of(call, session.payloads);
        writer.stderr("The call's stderr", &call::stderr_lines(&stderr, session));
    }
    if let Some(stacks) = stalled.and_then(|call| ShownStacks::during(call, session)) {
        writer.stacks(&stacks);
    }
    if writer.lines.is_empty() {
        return None;
    }
    Some(writer.finish(name, &session.label(failed.or(stalled)?)))
}

impl CallWriter {
    fn new(length: TextLength) -> Self {
        Self {
            length,
            lines: Vec::new(),
            left_out: Vec::new(),
        }
    }

    fn leave_out(&mut self, part: String) {
        if !self.left_out.contains(&part) {
            self.left_out.push(part);
        }
    }

    /// Adds indented lines below a title. If there are more than `limit`, a short text leaves out
    /// the lines in the middle.
    fn section(&mut self, title: &str, mut lines: Vec<String>, limit: usize) {
        if lines.is_empty() {
            return;
        }
        if self.length == TextLength::Short && lines.len() > limit {
            let surplus = lines.len() - limit;
            let count = text::count(surplus, "line");
            let start = limit / 4;
            lines.splice(start..start + surplus, [format!("… {count}")]);
            self.leave_out(format!("{count} of {}", title.to_lowercase()));
        }
        self.lines.push(format!("{title}:"));
        for line in lines {
            self.lines.push(format!("  {line}").trim_end().to_owned());
        }
    }

    fn stderr(&mut self, title: &str, lines: &[String]) {
        let (lines, frames) = match self.length {
            TextLength::Short => library_frames::fold(lines),
            TextLength::Whole => (lines.to_vec(), 0),
        };
        if frames > 0 {
            self.leave_out(text::count(frames, "library frame"));
        }
        let mut shown = Vec::new();
        for line in &lines {
            let line = self.shorten(line, MAX_EVENT_CHARS, "the ends of long lines");
            shown.push(text::escape_block(&line));
        }
        self.section(title, shown, MAX_STDERR_LINES);
    }

    fn stacks(&mut self, stacks: &ShownStacks) {
        let mut block = &stacks.whole;
        if self.length == TextLength::Short && stacks.frames_left_out > 0 {
            block = &stacks.short;
            let count = text::count(stacks.frames_left_out, "frame");
            self.leave_out(format!("{count} of the stacks"));
        }
        let lines = block.lines().map(Into::into).collect();
        self.section("Stacks", lines, MAX_STACK_LINES);
    }

    fn payload(&mut self, title: &str, payload: &ShownPayload) {
        let text = match (payload, self.length) {
            (ShownPayload::Json(json), TextLength::Whole) => Json::from(&**json).pretty(),
            (ShownPayload::Text(text), TextLength::Whole) => text.clone(),
            (_, TextLength::Short) => {
                let text = self.body(payload);
                let size = text::size(text.len() as u64);
                let part = format!("the end of the {} ({size} in all)", title.to_lowercase());
                self.shorten(&text, MAX_PAYLOAD_CHARS, &part)
            }
        };
        let lines = text.lines().map(text::escape_block).collect();
        self.section(title, lines, usize::MAX);
    }

    fn event_lines(&mut self, events: &[CallEvent]) -> Vec<String> {
        let mut lines = Vec::new();
        for event in events {
            let mut line = match event.after_ms {
                Some(after) => format!("{:>7} ", format!("+{}", text::duration(after.0))),
                None => String::new(),
            };
            let title = event.title.trim_start_matches("notifications/");
            line += &format!("{}: {title}", event.from);
            if let Some(message) = &event.message {
                line += &format!("  {}", self.body(message));
            }
            let line = self.shorten(&line, MAX_EVENT_CHARS, "the ends of long lines");
            lines.push(text::escape(&line).into());
        }
        lines
    }

    /// In a short text, only a message's params, result or error, without `_meta`.
    fn body(&mut self, payload: &ShownPayload) -> String {
        let message = match payload {
            ShownPayload::Json(json) => Json::from(&**json),
            ShownPayload::Text(text) => return text.clone(),
        };
        let bodies = message.pick(["params", "result", "error"]);
        let bodies: Vec<_> = bodies.into_iter().flatten().collect();
        if self.length == TextLength::Whole || bodies.len() != 1 {
            return message.text().to_owned();
        }
        let body = bodies[0];
        if body.get("_meta").is_none() {
            return body.text().to_owned();
        }
        self.leave_out("_meta".to_owned());
        let mut members = JsonMembers::from(body);
        members.remove("_meta");
        members.to_string()
    }

    fn shorten(&mut self, text: &str, limit: usize, part: &str) -> String {
        if self.length == TextLength::Whole || text.chars().nth(limit).is_none() {
            return text.to_owned();
        }
        self.leave_out(part.to_owned());
        text::shorten(text, limit).into_owned()
    }

    /// The text, with a last line that says how to see what was left out. `name` and `label` are
    /// how `mcptick show` finds the call. `name` is `None` if no recording is kept.
    fn finish(mut self, name: Option<&RecordingName>, label: &str) -> String {
        if !self.left_out.is_empty() {
            let parts = text::join_with_and(&self.left_out);
            let way = match name {
                Some(name) => name.command("show", &["--id", label, "--all"]),
                None => "run it again without --no-record".to_owned(),
            };
            self.lines.push(format!("Left out {parts}: {way}"));
        }
        self.lines.join("\n")
    }
}
