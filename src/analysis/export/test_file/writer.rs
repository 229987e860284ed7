//! Writes the file, one step after another.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write as _;
use std::sync::Arc;
use std::time::Duration;

use super::answers::RecordedAnswers;
use super::captures::{self, ExportedCapture, json_string};
use super::expectations::{ExpectationWriter, MAX_EXPECTATIONS};
use super::placeholders::{self, VariableNames, mark, template};
use super::{selection, toml};
use crate::analysis::compare::CallEnding;
use crate::analysis::diagnosis::{Finding, Rule, RuleProperty, Severity, cited_calls};
use crate::analysis::export::error::ExportError;
use crate::analysis::export::excerpt::SessionExcerpt;
use crate::analysis::links::{
    CallContext, GeneratedValues, LinkIndex, LinkedValues, SessionLinks, plain_text,
};
use crate::analysis::loaded::Recording;
use crate::analysis::model::{CallId, Outcome, StopReason};
use crate::analysis::test_file::VERSION;
use crate::protocol::{Json, JsonMembers, JsonPath, PathStep, meta};
use crate::recording::{EventSource, redact};
use crate::text;

/// A shorter pause between overlapping calls is left out.
const MIN_PAUSE: Duration = Duration::from_millis(10);
/// A longer pause before a failure is kept, because it may be the cause.
const MIN_PAUSE_BEFORE_FAILURE: Duration = Duration::from_millis(250);
/// A call that was answered sooner than this may end before its cancel in another run.
const MAX_RACING_CALL: Duration = Duration::from_millis(100);

/// What to write a test from.
pub(crate) struct TestExport<'a> {
    /// The recording before any redaction. Links are found in it.
    pub(crate) exact: &'a Recording,
    pub(crate) excerpt: &'a SessionExcerpt<'a>,
    /// If set, the test has this call and those that it needs, and not the excerpt's other calls.
    pub(crate) only_call: Option<CallId>,
    /// Recorded errors and error findings are not expected again.
    pub(crate) must_succeed: bool,
    /// The directories of this machine, each with the variable that stands for it.
    pub(crate) directories: &'a [(&'static str, String)],
}

/// A test file, with what its author should know.
pub(crate) struct ExportedTest {
    pub(crate) text: String,
    /// The notes are escaped.
    pub(crate) notes: Vec<String>,
}

impl TestExport<'_> {
    pub(crate) fn write(&self) -> Result<ExportedTest, ExportError> {
        let links = Arc::new(SessionLinks::of(self.exact));
        let steps = match self.only_call {
            Some(call) => selection::with_sources(self.exact, &links, std::iter::once(call)),
            None => selection::with_sources(self.exact, &links, self.excerpt.requests()),
        };
        if steps.is_empty() {
            return Err(ExportError::NoSteps);
        }
        let mut writer = StepWriter::new(self, links, &steps);
        let mut body = String::new();
        for step in &steps {
            body += "\n[[step]]\n";
            for line in writer.step(*step)? {
                _ = writeln!(body, "{line}");
            }
        }

        let mut notes = Vec::new();
        let mut out = format!(
            "# Written by mcptick from {}.\n",
            text::escape(&self.excerpt.name)
        );
        let flags = writer
            .secrets
            .values()
            .map(|name| format!(" --var {name}=…"));
        let flags: String = flags.collect();
        _ = writeln!(out, "# Run it with: mcptick test FILE{flags} TARGET");
        _ = writeln!(out, "version = {VERSION}");
        let view = self.exact.view();
        if let Some(revision) = steps
            .last()
            .and_then(|last| view.connection_of_call(*last).revision())
        {
            _ = writeln!(out, "protocol = \"{revision}\"");
        }
        let allowed = self.allowed_rules();
        if !allowed.is_empty() {
            let names = toml::strings(allowed.iter().map(|rule| rule.0));
            _ = writeln!(out, "allow_findings = {names}");
        }
        if !allowed.is_empty() || writer.expects_failure {
            notes.push(
                "the test expects the recorded errors; to make them fail the test, export with --must-succeed"
                    .to_owned(),
            );
        }
        if !flags.is_empty() {
            notes.push(format!("secrets are left out, so run the test with{flags}"));
        }
        if writer.has_dropped_meta {
            notes.push("the client's _meta is left out; if the server needs it, write that step with method and params".to_owned());
        }
        let mut calls = view.next_call().all_before();
        if calls.any(|call| &*self.exact.session().call(call).method == "roots/list") {
            notes.push("the recorded server asked for roots; give them with --root".to_owned());
        }
        Ok(ExportedTest {
            text: out + &body,
            notes,
        })
    }

    /// The rules of the recorded error findings, except those about a missing answer.
    fn allowed_rules(&self) -> BTreeSet<Rule> {
        if self.must_succeed {
            return BTreeSet::new();
        }
        let is_about_stall = |finding: &Finding| {
            let events = finding.events.iter().take(1);
            let mut calls =
                events.flat_map(|event| cited_calls(self.exact.view(), finding, *event));
            finding.rule == Rule::SERVER_CRASH
                || finding.rule.is(RuleProperty::MissingAnswer)
                || finding.rule.is(RuleProperty::HangCause)
                || calls.any(|call| CallEnding::new(self.exact, call).has_stalled())
        };
        let reproduced_rule = self.exact.reproduced_rule();
        let mut findings = self.exact.findings();
        findings.retain(|finding| {
            finding.severity == Severity::Error
                && finding.side != EventSource::Client
                && !is_about_stall(finding)
                && reproduced_rule != Some(finding.rule)
        });
        findings.iter().map(|finding| finding.rule).collect()
    }

    fn redact(&self, text: &str) -> String {
        match self.excerpt.redacted {
            Some(redacted) => redacted.text(text),
            None => text.to_owned(),
        }
    }
}

/// Writes the steps in order, and remembers what the earlier ones have defined.
struct StepWriter<'a> {
    export: &'a TestExport<'a>,
    steps: &'a BTreeSet<CallId>,
    captures: BTreeMap<LinkIndex, ExportedCapture>,
    /// The links, each with its mark as its new value.
    linked: LinkedValues,
    /// The cursors, by the call that sends each.
    cursors: BTreeMap<CallId, ExportedCapture>,
    answers: BTreeMap<CallId, RecordedAnswers>,
    generated: GeneratedValues,
    names: VariableNames,
    /// The variables that have a value by now.
    known_names: Vec<String>,
    /// For each fingerprint, the name of its variable.
    secrets: BTreeMap<String, String>,
    /// The background steps that no step has waited for yet, with their names.
    background: Vec<(CallId, String)>,
    /// When the previous step was sent, or when it ended if it was not in the background.
    ready_at: Option<Duration>,
    expects_failure: bool,
    has_dropped_meta: bool,
}

impl<'a> StepWriter<'a> {
    fn new(
        export: &'a TestExport<'a>,
        links: Arc<SessionLinks>,
        steps: &'a BTreeSet<CallId>,
    ) -> Self {
        let known_names: Vec<_> = export
            .directories
            .iter()
            .map(|(name, _)| (*name).to_owned())
            .collect();
        let mut names = VariableNames(known_names.clone());
        let redact = |text: &str| export.redact(text);
        let mut captures = captures::of_links(export.exact, &links, steps, &mut names, &redact);
        captures.retain(|_, capture| !is_cursor(&capture.path));
        let mut cursors = BTreeMap::new();
        for step in steps {
            if let Some(source) = selection::previous_page(export.exact, *step) {
                let capture = ExportedCapture {
                    source,
                    name: names.add("cursor"),
                    path: JsonPath(
                        ["result", "nextCursor"]
                            .map(|key| PathStep::Key(key.into()))
                            .into(),
                    ),
                    regex: None,
                };
                cursors.insert(*step, capture);
            }
        }
        let mut generated = GeneratedValues::default();
        for link in &links.links {
            generated.on_link(link.value.view());
        }
        let marks = captures
            .iter()
            .filter_map(|(link, capture)| Some((*link, json_string(&mark(&capture.name))?)));
        Self {
            linked: LinkedValues::new(links, marks.collect()),
            answers: RecordedAnswers::by_call(export.excerpt.recording, steps),
            export,
            steps,
            captures,
            cursors,
            generated,
            names,
            known_names,
            secrets: BTreeMap::new(),
            background: Vec::new(),
            ready_at: None,
            expects_failure: false,
            has_dropped_meta: false,
        }
    }

    /// The lines of one step.
    fn step(&mut self, call: CallId) -> Result<Vec<String>, ExportError> {
        let mut lines = self.request(call)?;
        if let Some(answers) = self.answers.remove(&call) {
            lines.extend(self.json_line("answers", &answers.json()));
        }
        let exact = self.export.exact;
        let ending = CallEnding::new(exact, call);
        let has_error = matches!(ending.outcome, Outcome::ToolError | Outcome::Error);
        lines.extend(self.timing(call, has_error || ending.has_stalled()));
        let own_captures = self.captures.values().chain(self.cursors.values());
        for capture in own_captures.filter(|capture| capture.source == call) {
            lines.push(capture.line(|key| {
                self.export.redact(key) != key || !self.generated.parts_of(key).is_empty()
            }));
            self.known_names.push(capture.name.clone());
        }

        let must_succeed = self.export.must_succeed || exact.reproduced_call() == Some(call);
        let view = exact.view();
        let status = view.status(call);
        let stop = view.stop(call).map(|stop| stop.reason);
        if let (Some(StopReason::Cancelled), Some((stopped_at, _))) = (stop, status.stop) {
            let after = stopped_at.saturating_sub(status.start);
            // If the server answered late, the test cancels well before the time of that answer, so
            // that the cancel comes first again.
            let latest_cancel = if status.answer.is_some() {
                status.took() / 5 * 4
            } else {
                after
            };
            lines.push(format!(
                "cancel_after = {}",
                duration(after.min(latest_cancel))
            ));
            if status.answer.is_some() && status.took() < MAX_RACING_CALL {
                lines.push(r#"outcome = ["cancelled", "late", "ok"]"#.to_owned());
            }
        } else if ending.has_stalled() || (has_error && must_succeed) {
            lines.push(format!(
                "# Recorded: {}. This must succeed.",
                ending.describe()
            ));
            lines.push("outcome = \"ok\"".to_owned());
            if ending.has_stalled() {
                let limit = status
                    .took()
                    .clamp(Duration::from_secs(10), Duration::from_secs(30));
                lines.push(format!("deadline = \"{}s\"", limit.as_secs()));
            }
        } else if ending.is_answered() {
            if has_error {
                self.expects_failure = true;
                lines.push(
                    "# If this call must succeed, remove \"outcome\" and \"expect\".".to_owned(),
                );
            }
            if ending.outcome != Outcome::Ok {
                lines.push(format!("outcome = \"{}\"", ending.outcome.name()));
            }
            if status.progress.is_some() {
                lines.push("min_progress = 1".to_owned());
            }
            if ending.outcome != Outcome::InputRequired {
                lines.extend(self.expectations(call));
            }
        }
        Ok(lines)
    }

    /// The lines that say what is sent.
    fn request(&mut self, call: CallId) -> Result<Vec<String>, ExportError> {
        let shown = self.export.excerpt.recording;
        let request = shown.payloads().request(call);
        let is_whole = CallEnding::new(self.export.exact, call).has_params
            || request.as_ref().is_some_and(|(_, params)| {
                params
                    .as_ref()
                    .is_some_and(|params| redact::has_fingerprint(params.view().text()))
            });
        let (method, params) = match request {
            Some(request) if is_whole => request,
            _ => return Err(ExportError::PartialRequest(shown.call_name(call))),
        };
        let mut members = JsonMembers::default();
        if let Some(params) = params {
            let uses = self.linked.links.uses_in(call);
            let marked = captures::mark_uses(params.view(), uses, &self.captures);
            self.generated.on_request(marked.view());
            self.has_dropped_meta |= has_custom_meta(marked.view());
            members = marked.view().into();
            // Hosts put the ids of their own turns and traces here.
            members.remove("_meta");
        }
        if let Some(cursor) = self.cursors.get(&call) {
            members.insert("cursor", &serde_json::Value::from(mark(&cursor.name)));
        }

        let mut rest = members.clone();
        rest.remove("name");
        rest.remove("arguments");
        let tool = members.get("name").and_then(Json::string);
        let arguments = members.get("arguments");
        let is_plain = rest.is_empty() && arguments.is_none_or(Json::is_object);
        let (line, key, payload) = match tool {
            Some(tool) if method == "tools/call" && is_plain => {
                let arguments = arguments.map_or("{}", Json::text).to_owned();
                (
                    format!("tool = {}", toml::string(&tool)),
                    "arguments",
                    arguments,
                )
            }
            _ => (
                format!("method = {}", toml::string(&method)),
                "params",
                members.to_string(),
            ),
        };
        let mut lines = vec![line];
        lines.extend(self.json_line(key, &payload));
        Ok(lines)
    }

    /// The line for JSON that is sent. `None` for an empty object.
    fn json_line(&mut self, key: &str, json: &str) -> Option<String> {
        if json == "{}" {
            return None;
        }
        let marked = placeholders::mark_secrets(&self.with_marks(json), |fingerprint, key| {
            let name = self.secrets.entry(fingerprint.to_owned());
            name.or_insert_with(|| self.names.add(key)).clone()
        });
        let value = match Json::parse(&marked) {
            Ok(json) if marked.len() > toml::MAX_INLINE_JSON => {
                toml::json_block(&template(&json.pretty()))
            }
            _ => toml::string(&template(&marked)),
        };
        Some(format!("{key} = {value}"))
    }

    /// Marks the directories, and the captured values that the redaction has replaced.
    fn with_marks(&self, json: &str) -> String {
        let mut marked = json.to_owned();
        if redact::has_fingerprint(json) {
            for (link, capture) in &self.captures {
                let value = plain_text(self.linked.links.links[*link].value.view());
                let redacted = self.export.redact(&value);
                if redacted != value && self.known_names.contains(&capture.name) {
                    marked = marked.replace(&redacted, &mark(&capture.name));
                }
            }
        }
        for (name, directory) in self.export.directories {
            marked = placeholders::mark_directory(&marked, name, directory);
        }
        marked
    }

    /// The lines that make the step overlap with other steps as the recorded call did.
    fn timing(&mut self, call: CallId, has_failed: bool) -> Vec<String> {
        let session = self.export.exact.session();
        let view = self.export.exact.view();
        let end_of = |call: CallId| {
            let stop = view.stop(call).map(|stop| stop.event);
            [view.status(call).answer, stop].into_iter().flatten().min()
        };
        let is_open_at = |earlier: CallId, later: CallId| {
            let is_known = view.status(earlier).outcome != Outcome::Unknown;
            is_known && end_of(earlier).is_none_or(|end| end > session.call(later).request)
        };
        let mut lines = Vec::new();
        let ended = self
            .background
            .extract_if(.., |(earlier, _)| !is_open_at(*earlier, call));
        let ended: Vec<_> = ended.map(|(_, name)| name).collect();
        if !ended.is_empty() {
            lines.push(format!(
                "after = {}",
                toml::strings(ended.iter().map(String::as_str))
            ));
        }
        let start = view.status(call).start;
        let pause = start.saturating_sub(self.ready_at.unwrap_or(start));
        let is_in_race = !self.background.is_empty() && pause >= MIN_PAUSE;
        if ended.is_empty() && (is_in_race || (has_failed && pause >= MIN_PAUSE_BEFORE_FAILURE)) {
            lines.push(format!("pause = {}", duration(pause)));
        }
        let next = self.steps.range(call..).nth(1);
        if next.is_some_and(|next| is_open_at(call, *next)) {
            let request = self.export.excerpt.session().call(call);
            let name = match request.subject.as_deref() {
                Some(tool) if &*request.method == "tools/call" => self.names.add(tool),
                _ => self.names.add(&request.method),
            };
            lines.push(format!("name = \"{name}\"\nbackground = true"));
            self.background.push((call, name));
            self.ready_at = Some(start);
        } else {
            self.ready_at = end_of(call).map(|end| session.event(end).time());
        }
        lines
    }

    /// The lines of the step's `expect`.
    fn expectations(&mut self, call: CallId) -> Vec<String> {
        let (root, answer) = match self.export.excerpt.recording.final_answer(call) {
            Some(Ok(result)) => ("result", result),
            Some(Err(error)) => ("error", error),
            None => return Vec::new(),
        };
        let context = CallContext::of_recorded(self.export.exact, call);
        self.generated.on_result(&context, answer.view());
        let linked = self.linked.expected_in_test(&context, root, answer.view());
        let marked = self.with_marks(linked.as_ref().unwrap_or(&answer).view().text());
        let own_captures = self.captures.values();
        let writer = ExpectationWriter {
            generated: &self.generated,
            known_names: &self.known_names,
            captured_paths: own_captures
                .filter(|capture| capture.source == call && capture.regex.is_none())
                .map(|capture| &capture.path)
                .collect(),
        };
        let method = &self.export.exact.session().call(call).method;
        let entries = match Json::parse(&marked) {
            Ok(marked) => writer.entries(method, root, marked),
            Err(_) => Vec::new(),
        };
        if entries.is_empty() {
            return Vec::new();
        }
        let mut lines = vec!["expect = [".to_owned()];
        let kept = entries.iter().take(MAX_EXPECTATIONS);
        lines.extend(kept.map(|entry| format!("  {entry},")));
        if entries.len() > MAX_EXPECTATIONS {
            lines.push("  # The recorded answer has more values.".to_owned());
        }
        lines.push("]".to_owned());
        lines
    }
}

fn is_cursor(path: &JsonPath) -> bool {
    path.to_string() == "result.nextCursor"
}

/// Whether the params have a `_meta` key that mcptick does not send itself.
fn has_custom_meta(params: Json) -> bool {
    let mut members = params.get("_meta").into_iter().flat_map(Json::members);
    members.any(|(key, _)| !meta::SET_BY_CLIENT.contains(&&*key))
}

fn duration(length: Duration) -> String {
    format!("\"{}ms\"", length.as_millis())
}
