//! The probe of CORS, which decides whether a client in a browser can use the server.

use tokio::time::timeout;

use crate::analysis::diagnosis::cors::{self, CorsViolation};
use crate::analysis::diagnosis::{Rule, Severity};
use crate::analysis::model::{HttpMethod, PayloadReader};
use crate::client::Era;
use crate::protocol::SESSION_ID;
use crate::recording::HttpHead;
use crate::runner::doctor::context::ProbeContext;
use crate::runner::doctor::outcome::{
    ProbeFault, ProbeOutcome, ProbeReturn, first_line, not_applicable,
};
use crate::text;

/// The page that the probe pretends to be, unless `--header` names an `Origin`. This is only the
/// value of a header, and nothing is sent there.
const DEFAULT_ORIGIN: &str = "http://localhost:6274";

/// The headers that a browser sets itself, or sends without asking.
const UNANNOUNCED_HEADERS: [&str; 6] = [
    "accept",
    "accept-encoding",
    "cookie",
    "host",
    "origin",
    "user-agent",
];

/// Sends the preflight that a browser would send, and then a handshake with an `Origin`.
pub(super) async fn cors(context: &mut ProbeContext) -> ProbeReturn {
    let Some(connector) = context.http_connector() else {
        return not_applicable("a browser cannot start a process");
    };
    let users_origin = connector.endpoint.headers.get("origin");
    let users_origin = users_origin.and_then(|origin| origin.to_str().ok());
    let origin = users_origin.unwrap_or(DEFAULT_ORIGIN);
    let page = format!("a page at {}", text::escape(origin));
    let announced = announced_headers(context).join(",");
    let headers = [
        ("origin", origin),
        ("access-control-request-method", "POST"),
        ("access-control-request-headers", &announced),
    ];
    let preflight = connector.preflight(&headers, context.log.recorder());
    let Ok(Ok((request, response))) = timeout(context.cheap_request_timeout(), preflight).await
    else {
        return not_applicable("a preflight got no response, so browsers are not served");
    };
    let is_origin_allowed = CorsViolation::in_response(&request, &response).is_none();
    // A server need not serve browsers, nor a page that its user has not named.
    if !is_origin_allowed && users_origin.is_none() && !has_several_origins(&response) {
        return not_applicable(format!(
            "CORS is off for {page}; --header \"Origin: URL\" tests another"
        ));
    }
    if let Some(fault) = CorsViolation::in_preflight(&request, &response) {
        return Err(blocked(&page, &fault));
    }

    let first_exchange = context.view().http_exchanges().count();
    context.close().await;
    // The user's own `Origin` is in every request already.
    let added_origin = match users_origin {
        Some(_) => None,
        None => Some(origin),
    };
    match context.another_client(added_origin).await {
        Ok(client) => client.cancel_and_close().await,
        Err(error) => {
            return not_applicable(format!("{page} cannot connect: {}", first_line(&error)));
        }
    }
    if context.catch_up().is_err() {
        return not_applicable("the recording cannot be read");
    }
    for (request, response) in accepted_posts(context, first_exchange) {
        let mut fault = CorsViolation::in_response(&request, &response);
        if request.header(SESSION_ID).is_none() {
            fault = fault.or_else(|| CorsViolation::in_session_id(&response));
        }
        if let Some(fault) = fault {
            return Err(blocked(&page, &fault));
        }
    }
    Ok(ProbeOutcome::Passed(format!("{page} can connect")))
}

/// Whether the response allows several origins, as it does if both a server and its reverse proxy
/// add the header. A browser refuses such a response for every page.
fn has_several_origins(response: &HttpHead) -> bool {
    cors::allowed_origins(response).len() > 1
}

fn blocked(page: &str, fault: &CorsViolation) -> ProbeFault {
    let message = format!("CORS blocks {page}: {}", text::escape(&fault.problem));
    ProbeFault::new(Rule::CORS_BLOCKED, Severity::Warning, message, fault.advice)
}

/// The heads of the POSTs that the server accepted, without the first `skipped` exchanges.
fn accepted_posts(context: &ProbeContext, skipped: usize) -> Vec<(HttpHead, HttpHead)> {
    let view = context.view();
    let store = context.store();
    let reader = PayloadReader::new(view.session(), &store);
    let mut heads = Vec::new();
    for id in view.http_exchanges().skip(skipped) {
        let exchange = view.http_exchange(id);
        if exchange.method == HttpMethod::Post && matches!(exchange.status, Some(200..=299)) {
            heads.extend(reader.request_head(id).zip(reader.response_head(id)));
        }
    }
    heads
}

/// The headers of the client's POSTs so far, which a browser would name in its preflight.
fn announced_headers(context: &ProbeContext) -> Vec<String> {
    let mut names = vec!["content-type".to_owned()];
    if context.era() == Era::Modern {
        names.push("mcp-name".to_owned());
    }
    for (request, _) in accepted_posts(context, 0) {
        for (name, _) in request.headers {
            names.push(name);
        }
    }
    names.retain(|name| !UNANNOUNCED_HEADERS.contains(&name.as_str()));
    names.sort_unstable();
    names.dedup();
    names
}
