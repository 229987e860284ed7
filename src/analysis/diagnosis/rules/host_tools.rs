//! Tools and results that a known host does not hand to its model as the server sent them.
//!
//! The wire does not show what the model gets, so each finding names the source of its claim.

use std::fmt::Write as _;

use foldhash::{HashMap, HashSet};

use crate::analysis::diagnosis::check::RuleCheck;
use crate::analysis::diagnosis::context::{RequestMessage, ResponseMessage, RuleContext};
use crate::analysis::diagnosis::finding::Severity;
use crate::analysis::diagnosis::hash::hash_of;
use crate::analysis::diagnosis::log::FindingSink;
use crate::analysis::diagnosis::phrases::{join_with_and, request_name};
use crate::analysis::diagnosis::rule::Rule;
use crate::analysis::host_tools::{
    Change, ChangeKind, HostCallFacts, HostResult, HostTool, HostToolList, Impact, ServerTools,
    ToolHandling,
};
use crate::analysis::model::{CallId, ConnectionId, EventId};
use crate::protocol::{ListKind, schema};
use crate::recording::EventSource;
use crate::text;

/// How many tools one finding names.
const MAX_NAMED_TOOLS: usize = 4;
/// A listing with more tools is not checked. Its pages may never end.
const MAX_TOOLS: usize = 10_000;

/// What the host that sent a request does to tools, if that is known.
fn handling_of(context: &RuleContext, request: CallId) -> Option<&'static ToolHandling> {
    ToolHandling::of_client(context.view.client_of_call(request)?)
}

/// `tool-dropped` and `tool-rewritten`: the model does not get a tool, or gets it changed.
#[derive(Default)]
pub(super) struct ToolsForModel {
    /// The listing whose pages each connection is fetching.
    listings: HashMap<ConnectionId, ServerTools>,
    /// The unanswered requests for a later page.
    later_pages: HashSet<CallId>,
    /// Hashes of the listings that have been checked.
    checked: HashSet<u64>,
    /// The tools that are reported as dropped from the latest list, and the event of that list.
    dropped: Option<(EventId, HashSet<String>)>,
    /// The tools whose schema lost keywords. That is reported only if a call breaks the schema,
    /// because nearly every schema loses some.
    lost_keywords: HashMap<String, Change>,
}

impl ToolsForModel {
    /// Reports the tools that the host drops or changes. Equal changes share a finding.
    fn check_list(&mut self, context: &RuleContext, list: &HostToolList, sink: &mut FindingSink) {
        let host = list.handling.host;
        for change in &list.changes {
            sink.warning(Rule::TOOL_DROPPED, EventSource::Server, context.event)
                .caused_by(change.kind)
                .report(
                    format_args!(
                        "{host} does not give the model all tools: {} ({}).",
                        change.text, change.source
                    ),
                    change.kind.advice(),
                );
        }

        let offered: HashSet<_> = list.offered().map(|tool| &tool.original_name).collect();
        let mut dropped = HashSet::default();
        let mut groups: Vec<(&Change, Vec<&HostTool>)> = Vec::new();
        self.lost_keywords.clear();
        for tool in &list.tools {
            // Two tools with the very same name are a `bad-tool-schema`.
            if tool.is_dropped && offered.contains(&tool.original_name) {
                continue;
            }
            for change in tool
                .changes
                .iter()
                .filter(|change| change.impact > Impact::Routine)
            {
                if tool.is_dropped {
                    dropped.insert(tool.original_name.clone());
                }
                let is_alike =
                    |first: &Change| first.kind == change.kind && first.impact == change.impact;
                if change.kind == ChangeKind::Keywords {
                    self.lost_keywords
                        .insert(tool.original_name.clone(), change.clone());
                } else if let Some((_, tools)) =
                    groups.iter_mut().find(|(first, _)| is_alike(first))
                {
                    tools.push(tool);
                } else {
                    groups.push((change, vec![tool]));
                }
            }
        }
        self.dropped = Some((context.event, dropped));

        for (change, tools) in groups {
            let (severity, rule, verb) = match change.impact {
                Impact::Lost => (Severity::Warning, Rule::TOOL_DROPPED, "drops"),
                _ => (Severity::Info, Rule::TOOL_REWRITTEN, "changes"),
            };
            let mut message = format!(
                "{host} {verb} the tool {}: {} ({}).",
                tool_names(&tools[..1]),
                change.text,
                change.source
            );
            if tools.len() > 1 {
                _ = write!(
                    message,
                    " It also {verb} {} in this way.",
                    tool_names(&tools[1..])
                );
            }
            sink.finding(severity, rule, EventSource::Server, context.event)
                .caused_by(change.kind)
                .report(
                    message,
                    format_args!(
                        "{} `mcptick list --as {}` shows what the model gets.",
                        change.kind.advice(),
                        host.cli_name()
                    ),
                );
        }
    }

    /// Takes back `tool-dropped` for a tool that is called, and reports a call that breaks a
    /// keyword which the host removed from the schema.
    fn check_call(
        &mut self,
        context: &RuleContext,
        request: &RequestMessage,
        sink: &mut FindingSink,
    ) {
        let Some(name) = request.record.subject.as_deref() else {
            return;
        };
        // The call proves that this version of the host has other rules than those in the table.
        if let Some((listed, _)) = self.dropped.take_if(|(_, names)| names.contains(name)) {
            sink.withdraw(Rule::TOOL_DROPPED, EventSource::Server, listed);
        }
        let connection = context.session().connection_of_call(request.call);
        if let Some(change) = self.lost_keywords.get(name)
            && context.is_exact()
            && let Some(handling) = handling_of(context, request.call)
            && let Some(tool) = context.server.tools.current(connection, name)
            && let Some(validator) = tool.definition.input_validator()
            && let Some(arguments) = request.arguments.and_then(schema::value_of)
            && validator.first_violation(&arguments).is_some()
        {
            sink.info(Rule::TOOL_REWRITTEN, EventSource::Server, context.event)
                .citing([tool.response])
                .caused_by((change.kind, name))
                .report(
                    format_args!(
                        "The arguments of {} break a schema that the model did not get whole: in \
                         {}, {} ({}).",
                        request_name(request.record),
                        handling.host,
                        change.text,
                        change.source
                    ),
                    change.kind.advice(),
                );
        }
    }
}

/// The names of the first few tools, and the number of the others.
fn tool_names(tools: &[&HostTool]) -> String {
    let name_of = |tool: &&HostTool| format!("“{}”", text::shorten(&tool.original_name, 60));
    let mut names: Vec<_> = tools.iter().take(MAX_NAMED_TOOLS).map(name_of).collect();
    if tools.len() > MAX_NAMED_TOOLS {
        names.push(format!("{} more", tools.len() - MAX_NAMED_TOOLS));
    }
    join_with_and(names)
}

impl RuleCheck for ToolsForModel {
    fn on_request(
        &mut self,
        context: &RuleContext,
        request: &RequestMessage,
        sink: &mut FindingSink,
    ) {
        if request.method == "tools/call" {
            self.check_call(context, request, sink);
        } else if request.method == ListKind::Tools.method() && request.param("cursor").is_some() {
            self.later_pages.insert(request.call);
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
        let is_later_page = self.later_pages.remove(&response.call);
        let earlier_pages = self.listings.remove(&response.connection);
        let Some(handling) = handling_of(context, response.call) else {
            return;
        };
        let Some(page) = response.final_result() else {
            return;
        };
        if !context.is_exact() {
            return;
        }
        let mut server = if is_later_page {
            let Some(earlier_pages) = earlier_pages else {
                return;
            };
            earlier_pages
        } else {
            // An unknown name counts as empty, so that no tool's name is wrongly called too long.
            let name = context.session().header().name.as_deref();
            ServerTools::new(Some(name.unwrap_or_default()), None)
        };
        let has_next_page = server.add_page(page);
        if is_later_page {
            // This version of the host does read later pages.
            server.first_of_several_pages = None;
            if !handling.reads_all_pages()
                && let Some((listed, _)) = self.dropped.take()
            {
                sink.withdraw(Rule::TOOL_DROPPED, EventSource::Server, listed);
            }
        }
        let reads_more_pages = has_next_page && (is_later_page || handling.reads_all_pages());
        if !reads_more_pages {
            let texts: Vec<_> = server
                .definitions
                .iter()
                .map(|tool| tool.view().text())
                .collect();
            if self
                .checked
                .insert(hash_of((handling.host, has_next_page, texts)))
            {
                self.check_list(context, &HostToolList::new(handling, &server), sink);
            }
        }
        if has_next_page && server.definitions.len() <= MAX_TOOLS {
            self.listings.insert(response.connection, server);
        }
    }

    fn on_restart(&mut self) {
        *self = Self::default();
    }
}

/// `result-cut`: the model does not get the whole result of a tool.
#[derive(Default)]
pub(super) struct ResultCut {
    /// The tool calls of known hosts that have no result yet.
    calls: HashMap<CallId, (&'static ToolHandling, HostCallFacts)>,
    /// The last client that is not a known host. Its further calls need no search among the hosts.
    unknown_client: String,
}

impl RuleCheck for ResultCut {
    fn on_request(&mut self, context: &RuleContext, request: &RequestMessage, _: &mut FindingSink) {
        if request.method != "tools/call" {
            return;
        }
        let client = context.view.client_of_call(request.call);
        let Some(client) = client.filter(|client| *client != self.unknown_client) else {
            return;
        };
        let Some(handling) = ToolHandling::of_client(client) else {
            client.clone_into(&mut self.unknown_client);
            return;
        };
        let session = context.session();
        let connection = session.connection_of_call(request.call);
        let name = request.record.subject.as_deref().unwrap_or_default();
        let tool = context.server.tools.last_listed(connection, name);
        let facts = HostCallFacts::new(
            request.param("_meta"),
            tool.map(|tool| tool.definition.json()),
        );
        self.calls
            .insert(session.call_of(request.call), (handling, facts));
    }

    fn on_response(
        &mut self,
        context: &RuleContext,
        response: &ResponseMessage,
        sink: &mut FindingSink,
    ) {
        let call = context.session().call_of(response.call);
        if self.calls.is_empty() {
            return;
        }
        let Some(result) = response.answer.result() else {
            self.calls.remove(&call);
            return;
        };
        let Some(result) = HostResult::find_in(result) else {
            return;
        };
        let Some((handling, facts)) = self.calls.remove(&call) else {
            return;
        };
        let record = context.call(call);
        for change in HostResult::new(handling, result, &facts).changes {
            let severity = match change.impact {
                Impact::Routine => continue,
                // Redaction and imports change the words of a result, but do not make it large.
                _ if !context.is_exact() && change.kind != ChangeKind::ResultSize => continue,
                Impact::Changed => Severity::Info,
                Impact::Lost => Severity::Warning,
            };
            sink.finding(
                severity,
                Rule::RESULT_CUT,
                EventSource::Server,
                context.event,
            )
            .citing([record.request])
            .caused_by((change.kind, &record.subject))
            .report(
                format_args!(
                    "{} does not hand on the whole result of {}: {} ({}).",
                    handling.host,
                    request_name(record),
                    change.text,
                    change.source
                ),
                change.kind.advice(),
            );
        }
    }

    fn on_restart(&mut self) {
        self.calls.clear();
    }
}
