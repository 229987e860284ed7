//! The loop that shows each event and each message to every check.

use super::check::RuleCheck;
use super::context::{
    NotificationMessage, RequestMessage, ResponseMessage, RuleContext, UnansweredCalls,
};
use super::log::{FindingLog, FindingSink};
use super::server_state::ServerProcessState;
use super::tool_catalog::ListedTool;
use crate::analysis::model::{FoldedEvent, PairedMessage, Session, SessionView};
use crate::protocol::{ListKind, Message};
use crate::recording::{EventSource, Marker};

/// Every check, with the state that they share.
pub(super) struct RuleEngine {
    server: ServerProcessState,
    checks: Box<dyn RuleCheck>,
}

impl Default for RuleEngine {
    fn default() -> Self {
        Self {
            server: ServerProcessState::default(),
            checks: super::rules::all(),
        }
    }
}

impl RuleEngine {
    /// Runs the checks on an event that has just been added to `session`.
    pub(super) fn on_event(
        &mut self,
        session: &Session,
        folded: &FoldedEvent,
        log: &mut FindingLog,
    ) {
        let view = folded.view(session);
        let sink = &mut FindingSink::new(log, None, view, folded.at);
        self.server.on_event(session, folded);
        let context = RuleContext::new(view, folded, &self.server);
        self.checks.on_event(&context, sink);
        if let Some(marker) = context.marker() {
            if !folded.lost.is_empty() {
                let cause = Some((folded.at, marker));
                let unanswered =
                    UnansweredCalls::new(context.view_before(), folded.lost, cause, &self.server);
                self.checks.on_unanswered(&unanswered, sink);
            }
            // The checks above still needed the state of the old process.
            if matches!(marker, Marker::Spawn { .. }) {
                self.checks.on_restart();
                self.server = self.server.restarted_at(folded.at);
            }
        }
        for paired in folded.messages {
            self.on_message(view, folded, paired, sink);
        }
    }

    /// Passes one message to the method of the checks for that kind of message.
    fn on_message(
        &mut self,
        view: SessionView,
        folded: &FoldedEvent,
        paired: &PairedMessage,
        sink: &mut FindingSink,
    ) {
        match (&paired.envelope.message, paired.call) {
            (Message::Request { method, params, .. }, Some(call)) => {
                let request =
                    RequestMessage::new(view.session(), call, paired.with_same_id, method, *params);
                let context = RuleContext::new(view, folded, &self.server);
                self.checks.on_request(&context, &request, sink);
            }
            (Message::Response { id, answer }, Some(call)) => {
                let response = ResponseMessage::new(view, call, id.as_ref(), *answer);
                self.on_response(view, folded, response, sink);
            }
            (Message::Notification { method, params }, call) => {
                if method == "notifications/tools/list_changed" {
                    self.server.tools.last_change = Some(folded.at);
                }
                let notification = NotificationMessage {
                    call,
                    token_owner: paired.token_owner,
                    method,
                    params: *params,
                };
                let context = RuleContext::new(view, folded, &self.server);
                self.checks.on_notification(&context, &notification, sink);
            }
            // Checks see a response without a request through `on_event`.
            (_, None) => {}
        }
    }

    /// Runs the checks on a response, and then updates the server's state.
    fn on_response(
        &mut self,
        view: SessionView,
        folded: &FoldedEvent,
        mut response: ResponseMessage,
        sink: &mut FindingSink,
    ) {
        if response.method() == ListKind::Tools.method()
            && RuleContext::new(view, folded, &self.server).is_exact()
            && let Some(page) = response.answer.result()
        {
            response.tools = self.server.tools.read_page(page);
        }
        let context = RuleContext::new(view, folded, &self.server);
        self.checks.on_response(&context, &response, sink);

        // The checks have compared the response with the earlier state. Now update that state.
        if context.from != EventSource::Server {
            return;
        }
        // Over HTTP a restart of the server is invisible, but a new handshake follows it.
        if context.is_over_http() && response.is_handshake() && response.answer.result().is_some() {
            self.server.tools.forget(response.connection);
        }
        for tool in response.tools {
            let listed = ListedTool {
                definition: tool.definition,
                request: response.record.request,
                response: folded.at,
            };
            self.server.tools.insert(response.connection, listed);
        }
        if response.answer.result().is_some() && self.server.shutdown.is_none() {
            self.server.has_sent_result = true;
        }
        self.server.response_count += 1;
        self.server.last_answered = Some(response.call);
    }

    /// What the passing of time, or the end of the recording, adds to the findings in `event_log`.
    pub(super) fn at_cursor(&self, view: SessionView, event_log: &FindingLog) -> FindingLog {
        let mut log = FindingLog::default();
        let Some(last_event) = view.cursor().next_event.previous() else {
            return log;
        };
        let sink = &mut FindingSink::new(&mut log, Some(event_log), view, last_event);
        if view.cursor().is_final {
            let unanswered = UnansweredCalls::new(view, &view.open_calls(), None, &self.server);
            self.checks.on_unanswered(&unanswered, sink);
        }
        self.checks.at_cursor(view, sink);
        log
    }
}
