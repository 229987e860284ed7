//! Reads a test file, and finds all its mistakes in one pass.

use std::collections::HashMap;
use std::sync::Arc;

use tiny_sort::stable::sort;
use toml_edit::{Document, Item};

use super::step::{StepRequest, TestFile, TestStep};
use super::table::{Mistake, SourceText, TableReader};
use super::template::{Template, Variables};
use super::value_parse;
use crate::analysis::diagnosis::Rule;
use crate::analysis::model::Outcome;
use crate::protocol::{INITIALIZE, LISTEN, Revision};
use crate::text;

/// The version of the format.
pub(crate) const VERSION: i64 = 1;
const MAX_STEPS: usize = 10_000;

const FILE_KEYS: [&str; 4] = ["version", "protocol", "allow_findings", "step"];
const STEP_KEYS: [&str; 17] = [
    "name",
    "tool",
    "arguments",
    "method",
    "params",
    "answers",
    "background",
    "after",
    "pause",
    "cancel_after",
    "deadline",
    "capture",
    "outcome",
    "expect",
    "within",
    "min_progress",
    "findings",
];
/// The ways in which a step can end.
const OUTCOMES: [Outcome; 7] = [
    Outcome::Ok,
    Outcome::ToolError,
    Outcome::Error,
    Outcome::Cancelled,
    Outcome::Late,
    Outcome::InputRequired,
    Outcome::Unanswered,
];

impl TestFile {
    /// `given` are the variables that come from outside the file. The mistakes are sorted by line.
    pub(crate) fn parse(text: &str, given: &Variables) -> Result<Self, Vec<Mistake>> {
        let source = SourceText::new(text);
        let file = match Document::parse(text) {
            Ok(document) => {
                let root = TableReader {
                    source: &source,
                    table: document.as_table(),
                    line: 1,
                };
                read_file(root, given)
            }
            Err(error) => {
                let line = source.line_of(error.span()).unwrap_or(1);
                source.reject(line, format!("this is not valid TOML: {}", error.message()))
            }
        };
        let mut mistakes = source.mistakes.take();
        sort(&mut mistakes);
        mistakes.dedup();
        match file {
            Some(file) if mistakes.is_empty() => Ok(file),
            _ => Err(mistakes),
        }
    }
}

fn read_file(root: TableReader, given: &Variables) -> Option<TestFile> {
    match root.table.get("version").and_then(Item::as_integer) {
        Some(VERSION) => {}
        Some(found) => {
            let message = format!(
                "the file has version {found}, and this mcptick reads {VERSION}; upgrade mcptick"
            );
            return root.reject("version", message);
        }
        None => root.report(
            "version",
            format!("the file must start with version = {VERSION}"),
        ),
    }
    root.check_keys(&FILE_KEYS);
    let tables = root.tables("step", "a list of tables; begin each step with [[step]]");
    if tables.len() > MAX_STEPS {
        let message = format!("the file has more than {MAX_STEPS} steps; split it");
        return root.reject("step", message);
    }
    if tables.is_empty() && root.source.mistakes.borrow().is_empty() {
        return root.reject("step", "the file has no step; begin one with [[step]]");
    }
    let mut reader = StepReader {
        given,
        captured_by: HashMap::new(),
        positions: HashMap::new(),
        last_in_foreground: None,
    };
    let steps = tables.into_iter().enumerate();
    Some(TestFile {
        protocol: protocol(root),
        allowed_findings: rules(root, "allow_findings"),
        steps: steps
            .filter_map(|(position, table)| reader.read(position, table))
            .map(Arc::new)
            .collect(),
    })
}

fn protocol(root: TableReader) -> Option<String> {
    let name = root.string("protocol")?;
    let revisions = Revision::ALL.map(Revision::as_str);
    let known = [&["auto", "legacy", "modern"][..], &revisions].concat();
    if known.contains(&name) {
        return Some(name.to_owned());
    }
    let message = format!(
        "unknown protocol \"{name}\"; choose from {}",
        known.join(", ")
    );
    root.reject("protocol", message)
}

fn rules(table: TableReader, key: &str) -> Vec<Rule> {
    let rule_named = |name: &str| {
        if let Some(rule) = Rule::named(name) {
            return Some(rule);
        }
        let advice = match text::nearest(name, Rule::ALL.iter().map(|rule| rule.0)) {
            Some(nearest) => format!("did you mean \"{nearest}\"?"),
            None => "write the name that a finding has in its brackets".to_owned(),
        };
        table.reject(key, format!("unknown rule \"{name}\"; {advice}"))
    };
    let names = table.strings(key).into_iter();
    names.filter_map(rule_named).collect()
}

/// Reads the steps in order, and knows what the earlier ones have defined.
struct StepReader<'a> {
    given: &'a Variables,
    /// For each captured name, the position of its step.
    captured_by: HashMap<String, usize>,
    /// For each step's name, its position.
    positions: HashMap<String, usize>,
    /// The position of the latest step without `background = true`. The next step waits for that
    /// step.
    last_in_foreground: Option<usize>,
}

impl StepReader<'_> {
    fn read(&mut self, position: usize, table: TableReader) -> Option<TestStep> {
        let are_keys_known = table.check_keys(&STEP_KEYS);
        let mut waits_for = self.explicit_waits(table);
        waits_for.extend(self.last_in_foreground);
        if table.boolean("background") != Some(true) {
            self.last_in_foreground = Some(position);
        }
        let name = table.string("name").map(str::to_owned);
        if let Some(name) = &name
            && self.positions.insert(name.clone(), position).is_some()
        {
            table.report("name", format!("an earlier step is named \"{name}\" too"));
        }

        let payload_key = if table.has("method") {
            "params"
        } else {
            "arguments"
        };
        let payload = table.json_object(payload_key);
        let answers = table.json_object("answers");
        for (key, template) in [(payload_key, &payload), ("answers", &answers)] {
            if let Some(template) = template {
                waits_for.extend(self.sources_of(template, table, table.line_of(key)));
            }
        }

        let mut captures = Vec::new();
        if let Some(entries) = table.table("capture", "a table, like capture.id = \"result.id\"") {
            for (name, _) in entries.table.iter() {
                let is_repeated = self.captured_by.insert(name.to_owned(), position).is_some();
                if is_repeated || self.given.contains_key(name) {
                    let message = format!("\"{name}\" already has a value; choose another name");
                    entries.report(name, message);
                }
                captures.extend(value_parse::capture(entries, name));
            }
        }
        let entries = table.tables("expect", "a list, like [{ path = \"…\", equals = 1 }]");
        let expectations: Vec<_> = entries
            .into_iter()
            .flat_map(value_parse::expectations)
            .collect();
        for expectation in &expectations {
            if let Some(template) = expectation.check.template() {
                self.sources_of(template, table, expectation.line);
            }
        }

        let min_progress = table.read("min_progress", "a count, like 2", |item| {
            usize::try_from(item.as_integer()?).ok()
        });
        Some(TestStep {
            line: table.line,
            name,
            payload: payload.unwrap_or_else(|| Template::of_json("{}")),
            answers: answers.map(|answers| (table.line_of("answers"), answers)),
            waits_for,
            pause: table.duration("pause").unwrap_or_default(),
            cancel_after: table.duration("cancel_after"),
            deadline: table.duration("deadline"),
            captures,
            outcomes: outcomes(table),
            expectations,
            within: table.duration("within"),
            min_progress: min_progress.unwrap_or(0),
            findings: rules(table, "findings"),
            request: request(table, are_keys_known)?,
        })
    }

    /// The steps that `after` names.
    fn explicit_waits(&self, table: TableReader) -> Vec<usize> {
        let position_of = |name: &str| {
            let position = self.positions.get(name).copied();
            position
                .or_else(|| table.reject("after", format!("no earlier step is named \"{name}\"")))
        };
        let names = table.strings("after").into_iter();
        names.filter_map(position_of).collect()
    }

    /// The steps that capture the template's values. A name without a source is a mistake.
    fn sources_of(&self, template: &Template, table: TableReader, line: usize) -> Vec<usize> {
        let mut sources = Vec::new();
        for name in template.names() {
            if let Some(source) = self.captured_by.get(name) {
                sources.push(*source);
            } else if !self.given.contains_key(name) {
                let known = self.captured_by.keys().chain(self.given.keys());
                let advice = match text::nearest(name, known.map(String::as_str)) {
                    Some(nearest) => format!("did you mean \"{nearest}\"? Otherwise "),
                    None => String::new(),
                };
                let message = format!(
                    "no earlier step captures \"{name}\"; {advice}pass --var {name}=VALUE, \
                     or write {{{{!{name}}}}} for this text itself"
                );
                table.source.reject::<()>(line, message);
            }
        }
        sources
    }
}

fn request(table: TableReader, are_keys_known: bool) -> Option<StepRequest> {
    if table.has("tool") {
        if table.has("method") {
            return table.reject("method", "a step has \"tool\" or \"method\", and not both");
        }
        if table.has("params") {
            let message = "a tool takes \"arguments\"; \"params\" goes with \"method\"";
            return table.reject("params", message);
        }
        return Some(StepRequest::Tool(table.string("tool")?.to_owned()));
    }
    if !table.has("method") {
        // An unknown key is probably the missing key with a typing mistake, and has been reported.
        if are_keys_known {
            table.report(
                "tool",
                "the step needs tool = \"NAME\" or method = \"NAME\"",
            );
        }
        return None;
    }
    if table.has("arguments") {
        let message = "a method takes \"params\"; \"arguments\" goes with \"tool\"";
        return table.reject("arguments", message);
    }
    match table.string("method")? {
        INITIALIZE => table.reject("method", "mcptick makes the handshake; remove this step"),
        method if method == LISTEN || method.starts_with("notifications/") => {
            let message = format!("{method} gets no answer, so it cannot be a step");
            table.reject("method", message)
        }
        method => Some(StepRequest::Method(method.to_owned())),
    }
}

fn outcomes(table: TableReader) -> Vec<Outcome> {
    let names = table.strings("outcome");
    let list = table.table.get("outcome").and_then(Item::as_array);
    if list.is_some_and(|list| list.is_empty()) {
        table.report(
            "outcome",
            "the list is empty; name an outcome, or leave the key out",
        );
    }
    if names.is_empty() && table.has("cancel_after") {
        return vec![Outcome::Cancelled, Outcome::Late];
    }
    if names.is_empty() {
        return vec![Outcome::Ok];
    }
    let outcome_named = |name: &str| {
        let found = OUTCOMES.into_iter().find(|outcome| outcome.name() == name);
        found.or_else(|| {
            let advice = text::suggest(name, &OUTCOMES.map(Outcome::name));
            table.reject("outcome", format!("unknown outcome \"{name}\"; {advice}"))
        })
    };
    names.into_iter().filter_map(outcome_named).collect()
}
