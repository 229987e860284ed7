//! Servers that give a host nothing to use.

use foldhash::HashSet;

use crate::analysis::diagnosis::check::RuleCheck;
use crate::analysis::diagnosis::context::{
    NotificationMessage, RequestMessage, ResponseMessage, RuleContext, is_own_client,
};
use crate::analysis::diagnosis::finding::Severity;
use crate::analysis::diagnosis::log::FindingSink;
use crate::analysis::diagnosis::phrases::quoted;
use crate::analysis::diagnosis::rule::Rule;
use crate::analysis::model::{CallId, EventId, SessionView};
use crate::protocol::{self, Era, INITIALIZED, Json, ListKind};
use crate::recording::EventSource;

/// `nothing-offered`: the server declares nothing to use, lists what it has not declared, or has
/// only empty lists.
#[derive(Default)]
pub(super) struct NothingOffered {
    handshake: Option<DeclaredOffer>,
    /// Whether the client has accepted the handshake.
    is_connected: bool,
    /// Whether a list had an entry, or a call was made that may have worked.
    has_content: bool,
    /// The capabilities whose list came, and was empty.
    empty: HashSet<&'static str>,
}

/// What the latest handshake declared.
struct DeclaredOffer {
    request: CallId,
    response: EventId,
    /// Those of `tools`, `prompts` and `resources` that the handshake declared.
    capabilities: HashSet<&'static str>,
    /// The `capabilities` object, in quotes.
    quoted: String,
}

impl NothingOffered {
    fn on_handshake(&mut self, context: &RuleContext, response: &ResponseMessage, result: Json) {
        self.handshake = None;
        let Some(declared) = result.get("capabilities") else {
            return;
        };
        if !declared.is_object() || !context.is_exact() {
            return;
        }
        // An extension may offer what mcptick does not know.
        for key in ["extensions", "experimental"] {
            self.has_content |= declared
                .get(key)
                .is_some_and(|features| features.members().next().is_some());
        }
        let mut capabilities = HashSet::default();
        for kind in ListKind::ALL {
            if declared
                .get(kind.capability())
                .is_some_and(|value| !value.is_null())
            {
                capabilities.insert(kind.capability());
            }
        }
        self.is_connected |= response.record.era == Era::Modern && context.is_over_http();
        self.handshake = Some(DeclaredOffer {
            request: response.call,
            response: context.event,
            capabilities,
            quoted: quoted(&declared.compact()).to_string(),
        });
    }

    fn on_page(
        &mut self,
        context: &RuleContext,
        kind: ListKind,
        page: Json,
        sink: &mut FindingSink,
    ) {
        let has_entries = page
            .get(kind.key())
            .is_some_and(|list| list.items().next().is_some());
        if !has_entries {
            self.has_content |= !context.is_exact() || page.get_string("nextCursor").is_some();
            self.empty.insert(kind.capability());
            return;
        }
        self.has_content = true;
        let capability = kind.capability();
        if let Some(handshake) = &self.handshake
            && !handshake.capabilities.contains(capability)
        {
            let severity = severity_for(context.view, handshake.request);
            sink.finding(
                severity,
                Rule::NOTHING_OFFERED,
                EventSource::Server,
                handshake.response,
            )
            .citing([context.event])
            .caused_by(capability)
            .report(
                format_args!(
                    "The server lists {capability}, but does not declare the {capability} \
                         capability: its capabilities are {}.",
                    handshake.quoted
                ),
                format_args!(
                    "Most hosts ask only for what is declared, and so see none of them. Add \
                         \"{capability}\": {{}} to the capabilities."
                ),
            );
        }
    }
}

/// Only an info for mcptick's own client, which asks for every list, declared or not.
fn severity_for(view: SessionView, handshake: CallId) -> Severity {
    if is_own_client(view, handshake) {
        Severity::Info
    } else {
        Severity::Warning
    }
}

impl RuleCheck for NothingOffered {
    fn on_request(&mut self, context: &RuleContext, request: &RequestMessage, _: &mut FindingSink) {
        let is_list = ListKind::of_method(request.method).is_some();
        self.is_connected |= self.handshake.is_some() && is_list;
        self.has_content |=
            context.from == EventSource::Client && protocol::is_call(request.method);
    }

    fn on_notification(
        &mut self,
        _: &RuleContext,
        notification: &NotificationMessage,
        _: &mut FindingSink,
    ) {
        self.is_connected |= notification.method == INITIALIZED;
        // A list that was empty may have entries now.
        self.has_content |= notification.method.ends_with("/list_changed");
    }

    fn on_response(
        &mut self,
        context: &RuleContext,
        response: &ResponseMessage,
        sink: &mut FindingSink,
    ) {
        let Some(result) = response.answer.result() else {
            return;
        };
        if response.is_handshake() {
            self.on_handshake(context, response, result);
        } else if let Some(kind) = ListKind::of_method(response.method()) {
            self.on_page(context, kind, result, sink);
        }
    }

    fn at_cursor(&self, view: SessionView, sink: &mut FindingSink) {
        let Some(handshake) = &self.handshake else {
            return;
        };
        let is_over = view.cursor().is_final && handshake.response < view.cursor().next_event;
        let is_all_empty = handshake.capabilities.is_subset(&self.empty);
        if !is_over || !self.is_connected || self.has_content || !is_all_empty {
            return;
        }
        // `no-calls` then leaves the empty lists to this rule.
        sink.mark_explained(handshake.request);
        let severity = severity_for(view, handshake.request);
        let builder = sink.finding(
            severity,
            Rule::NOTHING_OFFERED,
            EventSource::Server,
            handshake.response,
        );
        if handshake.capabilities.is_empty() {
            builder.report(
                format_args!(
                    "The server declares no tools, prompts or resources: its capabilities are \
                     {}. So a host has nothing to ask for.",
                    handshake.quoted
                ),
                "If the server has tools, add \"tools\": {} to the capabilities. With an SDK, \
                 register the tools before the server connects to its transport.",
            );
        } else {
            builder.report(
                "The server offers nothing: every list that it declares is empty.",
                "Check that the tools are registered before the server starts, and on the same \
                 server object that is run. A missing setting or credential may also turn them off.",
            );
        }
    }
}
