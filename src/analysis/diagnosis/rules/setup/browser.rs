//! Clients in a browser, which the server's CORS headers keep out.

use super::cause::{LatestCause, NamedCause};
use super::exchange::{HttpRefusal, is_handshake, posts_message, subject_of};
use crate::analysis::diagnosis::check::RuleCheck;
use crate::analysis::diagnosis::context::RuleContext;
use crate::analysis::diagnosis::cors::{self, CorsViolation};
use crate::analysis::diagnosis::log::FindingSink;
use crate::analysis::diagnosis::phrases::quoted;
use crate::analysis::diagnosis::rule::Rule;
use crate::analysis::model::{CurrentHttpExchange, EventId, SessionView};
use crate::protocol::SESSION_ID;
use crate::recording::{EventSource, HttpHead, RecordingMode};

/// `cors-blocked`: the CORS headers forbid what a page did, and the page got no further.
///
/// Only a browser obeys CORS, and other clients send `Origin` too. So a violation alone
/// is not reported: the client's next step must be missing.
#[derive(Default)]
pub(in crate::analysis::diagnosis::rules) struct CorsBlocked {
    cause: LatestCause,
    /// What would show that the client was not blocked after all.
    next_step: Option<NextStep>,
    /// The origin of the latest preflight, which only a browser sends.
    browser_origin: Option<String>,
    /// The latest response whose session id a page cannot read.
    hidden_session: Option<HiddenSession>,
}

/// A request that a browser would not send if CORS really blocked the page.
struct NextStep {
    origin: String,
    kind: NextStepKind,
}

enum NextStepKind {
    /// The request that a preflight announced, with this method.
    Announced(String),
    /// Any message after the handshake.
    Message,
    /// Any request of a login.
    Login,
    /// A request with a session id.
    InSession,
}

/// A session whose id the page at `origin` cannot read.
struct HiddenSession {
    origin: String,
    response: EventId,
    violation: CorsViolation,
}

impl NextStep {
    /// Whether the current event is this request.
    fn is_taken(&self, context: &RuleContext, http: CurrentHttpExchange) -> bool {
        if context.from != EventSource::Client
            || http.request.header("origin") != Some(&self.origin)
        {
            return false;
        }
        match &self.kind {
            NextStepKind::Announced(method) => http.request.method.as_ref() == Some(method),
            NextStepKind::Message => posts_message(context, http) && !is_handshake(context, http),
            NextStepKind::Login => {
                http.is_login_discovery() || http.request.header("authorization").is_some()
            }
            NextStepKind::InSession => http.request.header(SESSION_ID).is_some(),
        }
    }
}

impl CorsBlocked {
    fn on_response_head(
        &mut self,
        context: &RuleContext,
        http: CurrentHttpExchange,
        origin: &str,
        sink: &mut FindingSink,
    ) {
        let Some(response) = http.response else {
            return;
        };
        if let Some(violation) = CorsViolation::in_session_id(response)
            && is_handshake(context, http)
            && !http.record.is_refused()
        {
            self.hidden_session = Some(HiddenSession {
                origin: origin.to_owned(),
                response: context.event,
                violation,
            });
        }
        let Some((what, violation, kind)) = self.violation_in(context, http, response) else {
            return;
        };
        let message = format!(
            "CORS blocks {what} for the page at {}: {}.",
            quoted(origin),
            violation.problem
        );
        let mut cause = NamedCause::in_server(Rule::CORS_BLOCKED, message, violation.advice)
            .citing(http.record.request_head);
        // A session works without its GET stream and its DELETE.
        let is_optional = matches!(&kind, NextStepKind::Announced(method) if method != "POST")
            && context.server.response_count > 0;
        if is_optional {
            cause = cause.into_warning();
        }
        self.cause.set(context.event, http.id, cause, sink);
        self.next_step = Some(NextStep {
            origin: origin.to_owned(),
            kind,
        });
    }

    /// What a browser blocks after this response, why, and what the page then cannot send.
    fn violation_in(
        &self,
        context: &RuleContext,
        http: CurrentHttpExchange,
        response: &HttpHead,
    ) -> Option<(String, CorsViolation, NextStepKind)> {
        // A client tries several addresses for the login's metadata, and most do not exist.
        if http.is_login_discovery() {
            return None;
        }
        if cors::is_preflight(http.request) {
            let method = http.request.header(cors::REQUEST_METHOD)?;
            let violation = CorsViolation::in_preflight(http.request, response)?;
            let what = format!("a {} request", quoted(method));
            return Some((what, violation, NextStepKind::Announced(method.to_owned())));
        }
        let is_cross_origin = match http.request.header("sec-fetch-site") {
            Some(site) => matches!(site, "cross-site" | "same-site"),
            None => self.browser_origin.as_deref() == http.request.header("origin"),
        };
        let is_first_step = is_handshake(context, http)
            || (http.record.is_event_stream && context.server.response_count == 0);
        if !is_cross_origin || !is_first_step {
            return None;
        }
        let what = format!("the response to {}", subject_of(context, http));
        let violation = CorsViolation::in_response(http.request, response);
        match response.status? {
            200..=299 => Some((what, violation?, NextStepKind::Message)),
            401 => {
                let violation = violation.or_else(|| CorsViolation::in_challenge(response))?;
                Some((format!("{what} (HTTP 401)"), violation, NextStepKind::Login))
            }
            // The error itself is the cause.
            _ => None,
        }
    }

    fn on_refusal(
        &mut self,
        context: &RuleContext,
        refusal: &HttpRefusal,
        origin: &str,
        sink: &mut FindingSink,
    ) {
        let http = refusal.http;
        let Some(hidden) = &self.hidden_session else {
            return;
        };
        let lacks_session = matches!(refusal.status, 400 | 404)
            && http.request.header(SESSION_ID).is_none()
            && posts_message(context, http)
            && !is_handshake(context, http);
        if hidden.origin != origin || !lacks_session || refusal.is_ordinary {
            return;
        }
        let message = format!(
            "CORS hides the session id from the page at {}: {}. Without the id, {refusal}.",
            quoted(origin),
            hidden.violation.problem
        );
        let cause = NamedCause::in_server(Rule::CORS_BLOCKED, message, hidden.violation.advice);
        self.cause
            .set(context.event, http.id, cause.citing(hidden.response), sink);
        self.next_step = Some(NextStep {
            origin: origin.to_owned(),
            kind: NextStepKind::InSession,
        });
    }
}

impl RuleCheck for CorsBlocked {
    fn on_event(&mut self, context: &RuleContext, sink: &mut FindingSink) {
        let Some(http) = context.http() else {
            return;
        };
        // mcptick is not a browser. Its `doctor` judges its own preflights.
        if context.session().header().mode == RecordingMode::Client {
            return;
        }
        let Some(origin) = http.request.header("origin") else {
            return;
        };
        if cors::is_preflight(http.request) {
            self.browser_origin = Some(origin.to_owned());
        }
        let taken = self.next_step.take_if(|step| step.is_taken(context, http));
        if taken.is_some() {
            self.cause.clear(context.event);
        }
        if http.record.response_head == Some(context.event) {
            self.on_response_head(context, http, origin, sink);
        } else if let Some(refusal) = HttpRefusal::at(context) {
            self.on_refusal(context, &refusal, origin, sink);
        }
    }

    fn at_cursor(&self, view: SessionView, sink: &mut FindingSink) {
        self.cause.report(view, sink);
    }
}
