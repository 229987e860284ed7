//! The definitions of tools, and calls that do not follow them.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use serde_json::Value;
use tiny_sort::stable::sort;

use crate::analysis::diagnosis::check::RuleCheck;
use crate::analysis::diagnosis::context::{
    NotificationMessage, RequestMessage, ResponseMessage, RuleContext,
};
use crate::analysis::diagnosis::hash::hash_of;
use crate::analysis::diagnosis::log::FindingSink;
use crate::analysis::diagnosis::phrases::{join_with_and, quoted, request_name};
use crate::analysis::diagnosis::rule::Rule;
use crate::analysis::diagnosis::thresholds::ONE_SECOND;
use crate::analysis::diagnosis::tool_catalog::{ListedTool, ToolDefinition};
use crate::analysis::model::{CallId, ConnectionId, EventId, HttpExchangeId, HttpMethod};
use crate::protocol::schema::{self, MirroredArgument, Validator};
use crate::protocol::{ACKNOWLEDGED, Json, ListKind, Revision};
use crate::recording::{EventSource, TransportKind};
use crate::text;

/// `bad-tool-schema`: a definition that clients reject, or two tools with one name.
#[derive(Default)]
pub(super) struct BadToolSchema {
    /// The latest listing of each connection.
    listings: HashMap<ConnectionId, ListingSoFar>,
    /// The unanswered requests for a later page, each with a hash of its cursor.
    requested_cursors: HashMap<CallId, u64>,
    /// The definitions that have been checked, so that a repeated list costs nothing.
    checked: HashSet<(u64, SupportedKeywords)>,
}

/// Hashes of what the earlier pages of a listing had.
#[derive(Default)]
struct ListingSoFar {
    names: HashSet<u64>,
    cursors: HashSet<u64>,
}

/// The keywords that only some revisions and transports have. Elsewhere they mean nothing.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct SupportedKeywords {
    output_schema: bool,
    /// `x-mcp-header`.
    header_annotations: bool,
}

impl SupportedKeywords {
    fn of(context: &RuleContext, response: &ResponseMessage) -> Self {
        let revision = super::results::revision_of_result(context, response);
        Self {
            output_schema: revision.is_none_or(|revision| revision >= Revision::V2025_06_18),
            header_annotations: response.is_modern
                && context.view.transport() != TransportKind::Stdio,
        }
    }
}

/// Why clients reject a tool's definition, as a clause.
fn schema_problem(tool: &ToolDefinition, keywords: SupportedKeywords) -> Option<String> {
    if !tool.has("inputSchema") {
        return Some("it has no inputSchema".to_owned());
    }
    let input = tool.get("inputSchema")?;
    if input["type"] != "object" {
        return Some(r#"its inputSchema is not a schema with "type":"object""#.to_owned());
    }
    let output = if keywords.output_schema {
        tool.get("outputSchema")
    } else {
        None
    };
    if let Some(target) = [&input]
        .into_iter()
        .chain(&output)
        .find_map(schema::dangling_reference)
    {
        return Some(format!("its $ref {} points at nothing", quoted(target)));
    }
    if keywords.header_annotations {
        MirroredArgument::all_in(&input).err()
    } else {
        None
    }
}

impl RuleCheck for BadToolSchema {
    fn on_request(&mut self, _: &RuleContext, request: &RequestMessage, _: &mut FindingSink) {
        if request.method == ListKind::Tools.method()
            && let Some(cursor) = request.param("cursor")
        {
            self.requested_cursors
                .insert(request.call, hash_of(cursor.text()));
        }
    }

    fn on_response(
        &mut self,
        context: &RuleContext,
        response: &ResponseMessage,
        sink: &mut FindingSink,
    ) {
        if response.method() != ListKind::Tools.method() {
            return;
        }
        let listing = self.listings.entry(response.connection).or_default();
        // A page that is fetched a second time repeats its own names.
        let is_next_page = match self.requested_cursors.remove(&response.call) {
            Some(cursor) => listing.cursors.insert(cursor),
            None => false,
        };
        // A server that ignores the cursor repeats its names too, which `cursor-loop` reports.
        let is_repeated_page = response
            .answer
            .result()
            .is_some_and(|result| result.get("nextCursor").is_some())
            && response.tools.iter().all(|tool| !tool.is_new);
        if !is_next_page || is_repeated_page {
            listing.names.clear();
        }

        let keywords = SupportedKeywords::of(context, response);
        for tool in response.tools.iter().map(|tool| &tool.definition) {
            if self.checked.insert((tool.hash, keywords))
                && let Some(problem) = schema_problem(tool, keywords)
            {
                sink.error(Rule::BAD_TOOL_SCHEMA, EventSource::Server, context.event)
                    .caused_by(&tool.name)
                    .report(
                        format_args!("The tool {} is invalid: {problem}.", quoted(&tool.name)),
                        "Clients drop such a tool, and some drop the whole list. Publish one \
                         self-contained schema; a tool without arguments has \
                         {\"type\":\"object\"}.",
                    );
            }
            if !listing.names.insert(hash_of(&tool.name)) {
                sink.warning(Rule::BAD_TOOL_SCHEMA, EventSource::Server, context.event)
                    .caused_by((&tool.name, "twice"))
                    .report(
                        format_args!("Two tools are named {}.", quoted(&tool.name)),
                        "Only one of them can be called. Rename the other; a gateway should \
                         prefix its upstreams' names.",
                    );
            }
        }
    }

    fn on_restart(&mut self) {
        *self = Self::default();
    }
}

/// `arguments-invalid` and `output-invalid`: a call or its result breaks the tool's own schema.
#[derive(Default)]
pub(super) struct ToolCallSchemas;

/// The tool that a request's call uses, as it was listed to that call's client.
fn called_tool<'a>(context: &RuleContext<'a>, request: CallId) -> Option<&'a ListedTool> {
    let session = context.session();
    let record = session.call(session.call_of(request));
    if &*record.method != "tools/call" || !context.is_exact() {
        return None;
    }
    context.server.tools.current(
        session.connection_of_call(request),
        record.subject.as_ref()?,
    )
}

impl ToolCallSchemas {
    /// How a result breaks the tool's outputSchema, as a clause.
    fn output_problem(validator: &Validator, result: Json) -> Option<String> {
        let [structured, is_error, task] = result.pick(["structuredContent", "isError", "task"]);
        if is_error.is_some_and(Json::is_true) || task.is_some() {
            return None;
        }
        match structured {
            Some(structured) => Some(
                validator
                    .first_violation(&schema::value_of(structured)?)?
                    .to_string(),
            ),
            None => Some("it has no structuredContent".to_owned()),
        }
    }
}

impl RuleCheck for ToolCallSchemas {
    fn on_request(
        &mut self,
        context: &RuleContext,
        request: &RequestMessage,
        sink: &mut FindingSink,
    ) {
        if request.method != "tools/call" {
            return;
        }
        let Some(tool) = called_tool(context, request.call) else {
            return;
        };
        if let Some(arguments) = request.arguments_to_validate()
            && let Some(validator) = tool.definition.input_validator()
            && let Some(violation) = validator.first_violation(&arguments)
        {
            sink.warning(Rule::ARGUMENTS_INVALID, EventSource::Client, context.event)
                .citing([tool.response])
                .caused_by((&tool.definition.name, &violation.path))
                .report(
                    format_args!(
                        "The arguments of {} break its inputSchema: {violation}.",
                        request_name(request.record)
                    ),
                    "Fix the call, or fix the schema if the tool accepts these arguments. If a \
                     model wrote the call, describe that property more clearly.",
                );
        }
    }

    fn on_response(
        &mut self,
        context: &RuleContext,
        response: &ResponseMessage,
        sink: &mut FindingSink,
    ) {
        if matches!(response.method(), "tools/call" | "tasks/result")
            && let Some(tool) = called_tool(context, response.call)
            && let Some(validator) = tool.definition.output_validator()
            && let Some(result) = response.final_result()
            && SupportedKeywords::of(context, response).output_schema
            && let Some(problem) = Self::output_problem(validator, result)
        {
            sink.warning(Rule::OUTPUT_INVALID, EventSource::Server, context.event)
                .citing([tool.response])
                .caused_by(&tool.definition.name)
                .report(
                    format_args!(
                        "The result of {} breaks its outputSchema: {problem}.",
                        request_name(response.record)
                    ),
                    "Clients that validate turn this into an error. Fix the result or the \
                     schema, and set isError on failures.",
                );
        }
    }
}

/// `tool-changed`: a definition changed without the `list_changed` that the server had promised.
#[derive(Default)]
pub(super) struct ToolChanged {
    /// Whether the server's latest handshake declared `tools.listChanged`.
    is_declared: bool,
    /// The listens on which the server agreed to report changes, each with its acknowledgement.
    listens: Vec<(CallId, EventId)>,
    /// The GET streams on which a legacy HTTP server can report changes.
    get_streams: HashSet<HttpExchangeId>,
    /// The latest finding. The finding is taken back if a notification comes just after the list.
    last_finding: Option<EventId>,
}

impl ToolChanged {
    /// Whether a notification could have reached the client at every moment since `listed`.
    fn could_notify(
        &self,
        context: &RuleContext,
        response: &ResponseMessage,
        listed: EventId,
    ) -> bool {
        let session = context.session();
        if response.is_modern {
            self.listens.iter().any(|&(listen, acknowledged)| {
                acknowledged < listed
                    && session.connection_of_call(listen) == response.connection
                    && context.view.status(listen).in_flight
            })
        } else if context.http().is_some() {
            let mut streams = self.get_streams.iter().map(|id| session.http_exchange(*id));
            streams.any(|stream| {
                stream.request_head < listed && stream.connection == response.connection
            })
        } else {
            true
        }
    }

    fn check_page(
        &mut self,
        context: &RuleContext,
        response: &ResponseMessage,
        sink: &mut FindingSink,
    ) {
        let mut name_counts = HashMap::<&str, usize>::default();
        for tool in &response.tools {
            *name_counts.entry(&tool.definition.name).or_default() += 1;
        }
        for new in response.tools.iter().map(|tool| &tool.definition) {
            let Some(old) = context.server.tools.current(response.connection, &new.name) else {
                continue;
            };
            // Two tools with one name are a `bad-tool-schema`.
            if name_counts[&*new.name] > 1 || Arc::ptr_eq(&old.definition, new) {
                continue;
            }
            let changed = changed_members(&old.definition, new);
            if changed.is_empty() || !self.could_notify(context, response, old.response) {
                continue;
            }
            self.last_finding = Some(context.event);
            sink.warning(Rule::TOOL_CHANGED, EventSource::Server, context.event)
                .citing([old.response])
                .caused_by(&new.name)
                .report(
                    format_args!(
                        "The {} of the tool {} changed between two lists, with no \
                         notifications/tools/list_changed.",
                        join_with_and(changed),
                        quoted(&new.name)
                    ),
                    "The server declared listChanged, so clients trust their cached copy. Send \
                     the notification, or keep definitions stable.",
                );
        }
    }

    fn add_listen(&mut self, context: &RuleContext, listen: CallId) {
        // Dropping ended listens only when the list is full keeps the cost for each listen
        // constant.
        if self.listens.len() == self.listens.capacity() {
            self.listens
                .retain(|(listen, _)| context.view.status(*listen).in_flight);
            self.listens.reserve(self.listens.len());
        }
        self.listens.push((listen, context.event));
    }
}

/// The names of the members in which two definitions of a tool differ in meaning.
fn changed_members(old: &ToolDefinition, new: &ToolDefinition) -> Vec<String> {
    let old = old.canonical();
    let new = new.canonical();
    let keys = [old, new]
        .into_iter()
        .filter_map(Value::as_object)
        .flat_map(|object| object.keys());
    let mut changed: Vec<_> = keys
        .filter(|key| *key != "_meta" && old[key] != new[key])
        .map(|key| text::shorten(key, 40).into_owned())
        .collect();
    sort(&mut changed);
    changed.dedup();
    changed
}

impl RuleCheck for ToolChanged {
    fn on_event(&mut self, context: &RuleContext, _: &mut FindingSink) {
        if let Some(http) = context.http()
            && http.record.method == HttpMethod::Get
            && http.record.is_event_stream
        {
            if context.is_close_or_error() {
                self.get_streams.remove(&http.id);
            } else {
                self.get_streams.insert(http.id);
            }
        }
    }

    fn on_response(
        &mut self,
        context: &RuleContext,
        response: &ResponseMessage,
        sink: &mut FindingSink,
    ) {
        if response.is_handshake()
            && let Some(result) = response.answer.result()
        {
            self.is_declared = result
                .at(&["capabilities", "tools", "listChanged"])
                .is_some_and(Json::is_true);
        }
        if self.is_declared && !response.tools.is_empty() {
            self.check_page(context, response, sink);
        }
    }

    fn on_notification(
        &mut self,
        context: &RuleContext,
        notification: &NotificationMessage,
        sink: &mut FindingSink,
    ) {
        if context.server.tools.last_change == Some(context.event)
            && let Some(finding) = self.last_finding
            && context.since(finding) < ONE_SECOND
        {
            sink.withdraw(Rule::TOOL_CHANGED, EventSource::Server, finding);
        }
        if notification.method == ACKNOWLEDGED
            && let Some(listen) = notification.call
            && let Some(params) = notification.params
            && params
                .at(&["notifications", "toolsListChanged"])
                .is_some_and(Json::is_true)
        {
            self.add_listen(context, listen);
        }
    }

    fn on_restart(&mut self) {
        *self = Self::default();
    }
}
