//! Lists that the client did not get, or got and never used.

use foldhash::HashMap;

use crate::analysis::diagnosis::check::RuleCheck;
use crate::analysis::diagnosis::context::{
    RequestMessage, ResponseMessage, RuleContext, is_own_client,
};
use crate::analysis::diagnosis::failure::{RequestFailure, is_shutdown_code};
use crate::analysis::diagnosis::hash::hash_of;
use crate::analysis::diagnosis::log::FindingSink;
use crate::analysis::diagnosis::rule::Rule;
use crate::analysis::diagnosis::thresholds::LONG_PAUSE;
use crate::analysis::hosts::is_host;
use crate::analysis::model::{CallId, EventId, History, SessionView};
use crate::protocol::{self, Json, ListKind, SESSION_ID, code};
use crate::recording::{EventSource, RecordingMode};

/// `list-failed`: a list failed and never succeeded, so the client has none of its entries.
///
/// A success on any connection counts, because a client that tries again often does so on a new
/// one.
#[derive(Default)]
pub(super) struct ListFailed {
    lists: HashMap<ListKind, ListProgress>,
}

/// How far the fetching of one kind of list has come.
#[derive(Default)]
struct ListProgress {
    /// The failure that no success has followed, if there is one.
    failures: History<Option<RequestFailure>>,
    /// Whether the server declared the capability. `None` if the handshake is not known.
    is_declared: Option<bool>,
    has_first_page: bool,
    has_last_page: bool,
    /// A hash of the cursor that leads to the next page.
    next_cursor: Option<u64>,
    /// The request that sent that cursor back.
    next_page_request: Option<CallId>,
    /// The latest request with any other cursor, which the server is right to refuse.
    unknown_cursor_request: Option<CallId>,
}

impl ListProgress {
    fn failure(&self) -> Option<&RequestFailure> {
        self.failures.latest()?.as_ref()
    }

    /// Whether this failure leaves the client without entries that it should have got.
    fn loses_entries(&self, kind: ListKind, failure: &RequestFailure) -> bool {
        if self.has_last_page || failure.request == self.unknown_cursor_request {
            return false;
        }
        if self.has_first_page {
            return failure.request == self.next_page_request;
        }
        let is_unknown_method = failure.code == Some(code::METHOD_NOT_FOUND);
        match self.is_declared {
            // Hosts ask for lists that the server never offered.
            Some(false) => false,
            // A server with resources need not have templates.
            Some(true) => !(is_unknown_method && kind == ListKind::Templates),
            None => !is_unknown_method,
        }
    }
}

impl ListFailed {
    fn on_failure(&mut self, context: &RuleContext, failure: RequestFailure) {
        let session = context.session();
        let Some(request) = failure.request else {
            return;
        };
        let Some(kind) = ListKind::of_method(&session.call(request).method) else {
            return;
        };
        let has_client_stopped =
            context.view.status(request).stop.is_some() || context.server.shutdown.is_some();
        // The client must then start a new session, and ask again.
        let has_session_expired = failure.status == Some(404)
            && context
                .http()
                .is_some_and(|http| http.request.header(SESSION_ID).is_some());
        let is_excused =
            has_session_expired || (has_client_stopped && is_shutdown_code(failure.code));
        let list = self.lists.entry(kind).or_default();
        if is_excused || !list.loses_entries(kind, &failure) {
            // The body of an HTTP error may show that its status was harmless.
            if list
                .failure()
                .is_some_and(|known| known.request == failure.request)
            {
                list.failures.push(context.event, None);
            }
        } else if list
            .failure()
            .is_none_or(|known| !failure.repeats(known, session))
        {
            list.failures.push(context.event, Some(failure));
        }
    }

    fn on_handshake_result(&mut self, context: &RuleContext, result: Json) {
        let capabilities = result
            .get("capabilities")
            .filter(|capabilities| capabilities.is_object() && context.is_exact());
        for kind in ListKind::ALL {
            let list = self.lists.entry(kind).or_default();
            list.is_declared = capabilities.map(|capabilities| {
                capabilities
                    .get(kind.capability())
                    .is_some_and(Json::is_object)
            });
        }
    }

    fn on_page(&mut self, context: &RuleContext, kind: ListKind, page: Json) {
        let list = self.lists.entry(kind).or_default();
        let cursor = page.get_string("nextCursor");
        list.has_first_page = true;
        list.has_last_page |= cursor.is_none();
        list.next_cursor = Some(hash_of(cursor));
        if list.failure().is_some() {
            list.failures.push(context.event, None);
        }
    }

    /// Reports the failure of a list, once the client has had its chance to recover.
    fn check(view: SessionView, kind: ListKind, failure: &RequestFailure, sink: &mut FindingSink) {
        let Some(request) = failure.request else {
            return;
        };
        // While the session is live, the client may be logging in or about to ask again.
        let is_due = view.cursor().is_final
            || (view.since(failure.event) >= LONG_PAUSE
                && !matches!(failure.status, Some(401 | 403)));
        if !is_due || sink.is_explained(request) {
            return;
        }
        let entries = match kind {
            ListKind::Templates => "resource templates",
            _ => kind.key(),
        };
        let advice = if failure.code == Some(code::METHOD_NOT_FOUND) {
            "The server declared this capability. Handle the method, or do not declare it."
        } else {
            "Look in the server's log, and in the code that builds this list. One bad definition \
             can make the whole list fail."
        };
        let session = view.session();
        sink.error(Rule::LIST_FAILED, EventSource::Server, failure.event)
            .citing([session.call(request).request])
            .caused_by(kind)
            .report(
                format_args!(
                    "{}. The list never succeeded, so the client does not have the server's \
                     {entries}.",
                    failure.describe(session)
                ),
                advice,
            );
    }
}

impl RuleCheck for ListFailed {
    fn on_event(&mut self, context: &RuleContext, _: &mut FindingSink) {
        if let Some(failure) = RequestFailure::of_http(context) {
            self.on_failure(context, failure);
        }
    }

    fn on_request(&mut self, _: &RuleContext, request: &RequestMessage, _: &mut FindingSink) {
        if let Some(kind) = ListKind::of_method(request.method)
            && let Some(cursor) = request.param("cursor")
        {
            let list = self.lists.entry(kind).or_default();
            if list.next_cursor == Some(hash_of(cursor.string())) {
                list.next_page_request = Some(request.call);
            } else {
                list.unknown_cursor_request = Some(request.call);
            }
        }
    }

    fn on_response(
        &mut self,
        context: &RuleContext,
        response: &ResponseMessage,
        _: &mut FindingSink,
    ) {
        if let Some(result) = response.answer.result() {
            if response.is_handshake() {
                self.on_handshake_result(context, result);
            } else if let Some(kind) = ListKind::of_method(response.method()) {
                self.on_page(context, kind, result);
            }
        } else if let Some(failure) = RequestFailure::of_response(context, response) {
            self.on_failure(context, failure);
        }
    }

    fn at_cursor(&self, view: SessionView, sink: &mut FindingSink) {
        for kind in ListKind::ALL {
            if let Some(list) = self.lists.get(&kind)
                && let Some(Some(failure)) = list.failures.last_before(view.cursor().next_event)
            {
                Self::check(view, kind, failure, sink);
            }
        }
    }

    fn on_restart(&mut self) {
        for list in self.lists.values_mut() {
            *list = ListProgress {
                failures: std::mem::take(&mut list.failures),
                ..ListProgress::default()
            };
        }
    }
}

/// `no-calls`: the client got its lists and never made a call, although a call was to be expected.
#[derive(Default)]
pub(super) struct NoCalls {
    /// The first list request that succeeded, and its response.
    first_list: Option<(CallId, EventId)>,
    has_entries: bool,
    /// Whether the rule cannot apply: a call came, or a list was unusable and has its own finding.
    is_ruled_out: bool,
}

impl RuleCheck for NoCalls {
    fn on_request(&mut self, _: &RuleContext, request: &RequestMessage, _: &mut FindingSink) {
        self.is_ruled_out |= protocol::is_call(request.method);
    }

    fn on_response(
        &mut self,
        context: &RuleContext,
        response: &ResponseMessage,
        _: &mut FindingSink,
    ) {
        if self.is_ruled_out {
            return;
        }
        let Some(kind) = ListKind::of_method(response.method()) else {
            return;
        };
        let Some(result) = response.answer.result() else {
            self.is_ruled_out = response.answer.error_code() != Some(code::METHOD_NOT_FOUND);
            return;
        };
        self.first_list
            .get_or_insert((response.call, context.event));
        self.is_ruled_out =
            !context.is_exact() || super::results::schema_mismatch(context, response).is_some();
        self.has_entries |= result
            .get(kind.key())
            .is_some_and(|list| list.items().next().is_some());
    }

    fn at_cursor(&self, view: SessionView, sink: &mut FindingSink) {
        let Some((request, response)) = self.first_list else {
            return;
        };
        let is_over = view.cursor().is_final && response < view.cursor().next_event;
        if !is_over || self.is_ruled_out || is_own_client(view, request) {
            return;
        }
        // A host starts all of its servers, and its model uses only a few of them.
        let may_be_host = match view.client_of_call(request) {
            Some(client) => is_host(client),
            None => view.session().header().mode == RecordingMode::Import,
        };
        if !self.has_entries {
            let identity = view.connection_of_call(request).identity();
            let handshake =
                identity.and_then(|identity| view.session().message(identity.handshake?).call);
            // `nothing-offered` has reported the empty lists.
            if handshake.is_some_and(|handshake| sink.is_explained(handshake)) {
                return;
            }
            sink.info(Rule::NO_CALLS, EventSource::Server, response)
                .report(
                    "Every list was empty, so the client had nothing to call.",
                    "Check that the server registers its tools before it starts to serve.",
                );
        } else if !may_be_host {
            sink.info(Rule::NO_CALLS, EventSource::Client, response)
                .report(
                    "The client got its lists, and never made a call.",
                    "If you expected a call, it never left the client. Check that the tool is \
                 enabled and permitted there, and that its description leads the model to choose \
                 it.",
                );
        }
    }
}
