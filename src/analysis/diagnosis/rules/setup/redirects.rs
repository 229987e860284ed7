//! Redirects that do not lead the client to the server.

use url::Url;

use super::cause::{LatestCause, NamedCause};
use super::exchange::{is_handshake, lost_prefix, may_open_sse, subject_of, url_of, without_query};
use crate::analysis::diagnosis::check::RuleCheck;
use crate::analysis::diagnosis::context::{ResponseMessage, RuleContext};
use crate::analysis::diagnosis::log::FindingSink;
use crate::analysis::diagnosis::phrases::quoted;
use crate::analysis::diagnosis::rule::Rule;
use crate::analysis::model::{CallId, CurrentHttpExchange, HttpMethod, SessionView};
use crate::recording::EventSource;

/// This many redirects in a row, each of which the client followed, count as a loop.
const LOOP_LENGTH: usize = 5;

/// `wrong-path`: the client's first step was redirected, and never arrived.
#[derive(Default)]
pub(in crate::analysis::diagnosis::rules) struct BadRedirect {
    cause: LatestCause,
    /// The latest redirect, until the client arrives.
    redirect: Option<OpenRedirect>,
}

/// A redirect after which the client has not reached the server yet.
struct OpenRedirect {
    target: Url,
    /// Whether the target itself looks wrong. Otherwise the client only has to follow it.
    is_suspect: bool,
    /// Whether the status lets a client follow a POST with a GET.
    may_become_get: bool,
    /// How many redirects in a row have led here.
    count: usize,
}

/// What is wrong with a redirect's target, as the end of a sentence, and the advice for it.
fn flaw_in(from: &Url, to: &Url, count: usize) -> Option<(String, &'static str)> {
    if count >= LOOP_LENGTH || from == to {
        return Some((
            "and the redirects never end".to_owned(),
            "A gateway and the server undo each other's change of the trailing slash or the \
             scheme. Turn one of the two redirects off.",
        ));
    }
    if from.scheme() == "https" && to.scheme() == "http" {
        return Some((
            "which changes https to http".to_owned(),
            "The server does not know that a proxy ends TLS for it. Make it trust \
             X-Forwarded-Proto, or avoid the redirect: use the path of the Location header, \
             with its trailing slash or without, in the https URL.",
        ));
    }
    if let Some(prefix) = lost_prefix(from, to) {
        return Some((
            format!("which lacks the path prefix {}", quoted(prefix)),
            "The server does not know the prefix under which a gateway serves it. Set its root \
             path, or avoid the redirect by adding or removing the URL's trailing slash.",
        ));
    }
    let is_upgrade = from.scheme() == "http" && to.scheme() == "https" && from.host() == to.host();
    if from.origin() != to.origin() && !is_upgrade {
        return Some((
            "which is another origin".to_owned(),
            "Clients send no credentials to another origin, and some refuse to go there. If that \
             is the server's internal address, make the proxy pass on the Host header. If it is \
             a login page, answer 401 instead.",
        ));
    }
    None
}

impl BadRedirect {
    fn on_redirect(
        &mut self,
        context: &RuleContext,
        http: CurrentHttpExchange,
        from: &Url,
        status: u16,
        sink: &mut FindingSink,
    ) {
        let Some(Ok(target)) = http.response_header("location").map(|to| from.join(to)) else {
            return;
        };
        let count = match &self.redirect {
            Some(earlier) if earlier.target == *from => earlier.count + 1,
            _ => 1,
        };
        let start = format!(
            "The server redirected {} with HTTP {status} from {} to {}",
            subject_of(context, http),
            quoted(&without_query(from)),
            quoted(&without_query(&target))
        );
        let flaw = flaw_in(from, &target, count);
        self.redirect = Some(OpenRedirect {
            target,
            is_suspect: flaw.is_some(),
            may_become_get: http.record.method == HttpMethod::Post && status <= 303,
            count,
        });
        let cause = match flaw {
            Some((flaw, advice)) => {
                NamedCause::in_server(Rule::WRONG_PATH, format!("{start}, {flaw}."), advice)
            }
            None => NamedCause::in_client(
                Rule::WRONG_PATH,
                format!("{start}, and the client did not follow."),
                "Give the client the URL in the Location header, exactly as it is, with any \
                 trailing slash.",
            ),
        };
        self.cause.set(context.event, http.id, cause, sink);
    }

    /// Handles a request to the target of the latest redirect.
    fn on_followed(
        &mut self,
        context: &RuleContext,
        http: CurrentHttpExchange,
        sink: &mut FindingSink,
    ) {
        let Some(redirect) = &mut self.redirect else {
            return;
        };
        if redirect.may_become_get && http.record.method == HttpMethod::Get {
            let message = format!(
                "The client followed the redirect of its POST to {} with a GET, so the message \
                 was lost.",
                quoted(&without_query(&redirect.target))
            );
            let advice = "Redirect with 307 or 308, which keep the method and the body, and not \
                 with 301 to 303. Or give the client the final URL.";
            redirect.is_suspect = true;
            let cause = NamedCause::in_server(Rule::WRONG_PATH, message, advice);
            self.cause.set(context.event, http.id, cause, sink);
        } else if redirect.is_suspect {
            redirect.may_become_get = false;
        } else {
            redirect.may_become_get = false;
            self.cause.clear(context.event);
        }
    }
}

impl RuleCheck for BadRedirect {
    fn on_event(&mut self, context: &RuleContext, sink: &mut FindingSink) {
        let Some(http) = context.http() else {
            return;
        };
        let is_response_head = http.record.response_head == Some(context.event);
        let is_redirect = matches!(http.record.status, Some(301..=303 | 307 | 308));
        if is_response_head && is_redirect {
            let is_first_step = is_handshake(context, http)
                || (may_open_sse(http) && context.view.next_call() == CallId::FIRST);
            if is_first_step
                && let Some(from) = url_of(http)
                && let Some(status) = http.record.status
            {
                self.on_redirect(context, http, &from, status, sink);
            }
            return;
        }
        let Some(redirect) = &self.redirect else {
            return;
        };
        if url_of(http).as_ref() != Some(&redirect.target) {
            return;
        }
        if http.record.request_head == context.event {
            self.on_followed(context, http, sink);
        } else if context.from != EventSource::Client && self.cause.current().is_some() {
            // Any answer but these shows that the target is an MCP endpoint.
            let has_missed_server = redirect.may_become_get
                || matches!(http.record.status, None | Some(404 | 405 | 502..=504));
            if has_missed_server {
                sink.mark_symptom(http.id, Rule::WRONG_PATH);
            } else {
                self.cause.clear(context.event);
            }
        }
    }

    fn on_response(
        &mut self,
        context: &RuleContext,
        response: &ResponseMessage,
        _: &mut FindingSink,
    ) {
        if response.answer.result().is_some() {
            self.redirect = None;
            self.cause.clear(context.event);
        }
    }

    fn at_cursor(&self, view: SessionView, sink: &mut FindingSink) {
        self.cause.report(view, sink);
    }
}
