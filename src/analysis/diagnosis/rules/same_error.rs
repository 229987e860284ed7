//! Tool calls that all fail with the same error, whatever they ask for.

use std::borrow::Cow;

use foldhash::HashMap;

use crate::analysis::diagnosis::check::RuleCheck;
use crate::analysis::diagnosis::context::{RequestMessage, ResponseMessage, RuleContext};
use crate::analysis::diagnosis::failure::is_shutdown_code;
use crate::analysis::diagnosis::finding::Severity;
use crate::analysis::diagnosis::hash::hash_of;
use crate::analysis::diagnosis::log::FindingSink;
use crate::analysis::diagnosis::phrases::{join_with_and, mentions, quoted};
use crate::analysis::diagnosis::rule::Rule;
use crate::analysis::model::{CallId, EventId, Outcome, SessionView};
use crate::protocol::{Json, code};
use crate::recording::EventSource;
use crate::text;

/// The most errors that are told apart.
const MAX_ERRORS: usize = 64;
/// The most different calls that are remembered for one error.
const MAX_CALLS: usize = 20;

/// Lowercase phrases by which an error says that the call was wrong.
const ABOUT_THE_CALL: [&str; 9] = [
    "invalid",
    "validation",
    "required",
    "missing",
    "must ",
    "expected",
    "unknown tool",
    "not found",
    "argument",
];

/// Lowercase phrases by which an error points away from the call, with the advice for them.
const ABOUT_THE_SERVER: [(&[&str], &str); 4] = [
    (
        &[
            "api key",
            "api_key",
            "apikey",
            "credential",
            "unauthorized",
            "authenticat",
            "access token",
            "_token",
            "environment variable",
            "not set",
            "not configured",
        ],
        "Check the credentials and settings that the server gets. A host passes on only the \
         variables in the server's own configuration, and not those of your shell.",
    ),
    (
        &[
            "econnrefused",
            "enotfound",
            "connection refused",
            "fetch failed",
            "getaddrinfo",
            "certificate",
            "connection attempts failed",
        ],
        "The server cannot reach a service that it needs. Check that service's address, and any \
         proxy or certificate, from where the server runs.",
    ),
    (
        &[
            "is not a function",
            "is not defined",
            "cannot read properties",
            "has no attribute",
            "no module named",
            "cannot find module",
            "unexpected keyword",
        ],
        "This is a fault in the server's code or dependencies. Look for a package whose version \
         does not fit the SDK's, and pin it.",
    ),
    (
        &[
            "spawn ",
            "command not found",
            "executable",
            "read-only file system",
        ],
        "The server cannot use a program or folder that it needs. Check its PATH and its working \
         directory, which differ under a host.",
    ),
];

/// `same-error`: different tools, or one tool with different arguments, only ever gave one error.
#[derive(Default)]
pub(super) struct SameError {
    /// The first success of each tool.
    successes: HashMap<Box<str>, EventId>,
    /// The calls in flight to tools that have had no success.
    open_calls: HashMap<CallId, SentArguments>,
    errors: Vec<RepeatedError>,
}

/// The arguments of a tool call that is in flight.
struct SentArguments {
    hash: u64,
    /// Whether the tool is listed, and the arguments fit its schema. `None` if that is not known.
    are_valid: Option<bool>,
}

/// One error, and the different calls that got it.
struct RepeatedError {
    /// The text without the tool's name, which some SDKs put into every error.
    key: String,
    text: String,
    calls: Vec<FailedCall>,
}

/// A tool call that got the error.
struct FailedCall {
    response: EventId,
    tool: Box<str>,
    /// A hash of the arguments.
    arguments: u64,
}

/// The message of a JSON-RPC error, or the first text of a tool's error.
fn error_text<'a>(response: &ResponseMessage<'a>) -> Option<Cow<'a, str>> {
    match response.answer.result() {
        Some(result) => {
            let mut content = result.get("content")?.items();
            content.find_map(|item| item.get_string("text"))
        }
        None => response.answer.error_message(),
    }
}

/// The advice for an error that has one of the phrases in [`ABOUT_THE_SERVER`].
fn advice_for(error: &str) -> Option<&'static str> {
    let (_, advice) = ABOUT_THE_SERVER
        .iter()
        .find(|(phrases, _)| mentions(error, phrases))?;
    Some(advice)
}

/// `error` without the words that are the tool's name.
fn without_name(error: &str, tool: &str) -> String {
    let mut words: Vec<_> = error.split_whitespace().collect();
    words.retain(|word| word.trim_matches(|c: char| !c.is_alphanumeric()) != tool);
    words.join(" ")
}

impl SameError {
    /// Remembers a failed call, unless the call itself may have been wrong.
    fn on_error(
        &mut self,
        context: &RuleContext,
        response: &ResponseMessage,
        tool: &str,
        arguments: &SentArguments,
    ) {
        let Some(error) = error_text(response) else {
            return;
        };
        let error = text::shorten(error.trim(), 400);
        let error_code = response.answer.error_code();
        let blames_call = advice_for(&error).is_none()
            && (matches!(
                error_code,
                Some(code::INVALID_PARAMS | code::METHOD_NOT_FOUND)
            ) || mentions(&error, &ABOUT_THE_CALL));
        // Valid arguments can still name a thing that does not exist, and the tool then says so.
        let is_from_sdk = error_code.is_some() || mentions(&error, &["unknown tool", "validation"]);
        let may_be_wrong_call = match arguments.are_valid {
            Some(true) => blames_call && !is_from_sdk,
            Some(false) => true,
            None => blames_call,
        };
        let is_shutdown = is_shutdown_code(error_code) && context.server.shutdown.is_some();
        if error.is_empty() || may_be_wrong_call || is_shutdown {
            return;
        }
        let key = without_name(&error, tool);
        if self.errors.len() < MAX_ERRORS && self.errors.iter().all(|known| known.key != key) {
            self.errors.push(RepeatedError {
                key: key.clone(),
                text: error.into_owned(),
                calls: Vec::new(),
            });
        }
        let Some(known) = self.errors.iter_mut().find(|known| known.key == key) else {
            return;
        };
        let is_repeat = |call: &FailedCall| &*call.tool == tool && call.arguments == arguments.hash;
        if known.calls.len() < MAX_CALLS && !known.calls.iter().any(is_repeat) {
            known.calls.push(FailedCall {
                response: context.event,
                tool: tool.into(),
                arguments: arguments.hash,
            });
        }
    }

    fn report(&self, view: SessionView, error: &RepeatedError, sink: &mut FindingSink) {
        let end = view.cursor().next_event;
        let mut events = Vec::new();
        let mut tools = Vec::new();
        for call in &error.calls {
            let has_worked = self
                .successes
                .get(&call.tool)
                .is_some_and(|event| *event < end);
            if call.response < end && !has_worked {
                events.push(call.response);
                if !tools.contains(&&*call.tool) {
                    tools.push(&*call.tool);
                }
            }
        }
        if events.len() < 2 {
            return;
        }
        let first = events[0];
        let has_any_success = self.successes.values().any(|event| *event < end);
        let advice = advice_for(&error.text);
        // A test may call one tool wrongly on purpose, in several ways.
        let is_sure = tools.len() > 1 || advice.is_some();
        let may_be_test =
            has_any_success || events.len() < 3 || mentions(&error.text, &ABOUT_THE_CALL);
        if !is_sure && may_be_test {
            return;
        }
        let names = join_with_and(tools.iter().take(5).map(|tool| text::shorten(tool, 60)));
        let calls = match tools.len() {
            1 => format!(
                "Every call of {names} failed, and {} with different arguments",
                events.len()
            ),
            2..=5 => format!("The tools {names} never worked, and"),
            count => format!("{count} tools, among them {names}, never worked, and"),
        };
        let severity = if is_sure && !has_any_success {
            Severity::Error
        } else {
            Severity::Warning
        };
        sink.finding(severity, Rule::SAME_ERROR, EventSource::Server, first)
            .citing(events)
            .caused_by(&error.key)
            .report(
                format_args!("{calls} got the same error: {}.", quoted(&error.text)),
                advice.unwrap_or(
                    "The error does not depend on the call. Look at what these calls share: the \
                     server's settings, its dependencies, or a service that it uses.",
                ),
            );
    }
}

impl RuleCheck for SameError {
    fn on_request(&mut self, context: &RuleContext, request: &RequestMessage, _: &mut FindingSink) {
        let Some(name) = request.record.subject.as_deref() else {
            return;
        };
        if request.method != "tools/call" || self.successes.contains_key(name) {
            return;
        }
        let mut are_valid = None;
        if let Some(tool) = context
            .server
            .tools
            .current(context.folded.connection, name)
            && let Some(validator) = tool.definition.input_validator()
            && context.is_exact()
        {
            let arguments = request.arguments_to_validate();
            are_valid = arguments.map(|arguments| validator.first_violation(&arguments).is_none());
        }
        let arguments = SentArguments {
            hash: hash_of(request.arguments.map(Json::text)),
            are_valid,
        };
        self.open_calls.insert(request.call, arguments);
    }

    fn on_response(
        &mut self,
        context: &RuleContext,
        response: &ResponseMessage,
        _: &mut FindingSink,
    ) {
        let Some(arguments) = self.open_calls.remove(&response.call) else {
            return;
        };
        let Some(tool) = response.record.subject.as_deref() else {
            return;
        };
        // Other rules explain an HTTP error.
        if context.http().is_some_and(|http| http.record.is_refused()) {
            return;
        }
        let call = context.session().call_of(response.call);
        match context.view.status(call).outcome {
            Outcome::Error | Outcome::ToolError => {
                self.on_error(context, response, tool, &arguments)
            }
            Outcome::Ok => {
                self.successes.entry(tool.into()).or_insert(context.event);
            }
            _ => {}
        }
    }

    fn at_cursor(&self, view: SessionView, sink: &mut FindingSink) {
        for error in &self.errors {
            self.report(view, error, sink);
        }
    }
}
