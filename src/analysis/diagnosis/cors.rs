//! What a browser concludes from CORS headers. `cors-blocked` and `doctor` both use this file.

use super::phrases::{join_with_and, quoted};
use crate::recording::HttpHead;

const ALLOW_ORIGIN: &str = "access-control-allow-origin";
pub(super) const REQUEST_METHOD: &str = "access-control-request-method";

/// Why a browser blocks a request, or hides a part of its response from the page.
pub(crate) struct CorsViolation {
    /// A clause without a full stop. A peer's text in it is not escaped.
    pub(crate) problem: String,
    pub(crate) advice: &'static str,
}

impl CorsViolation {
    /// The reason why a browser does not send the request that a preflight announced.
    pub(crate) fn in_preflight(request: &HttpHead, response: &HttpHead) -> Option<Self> {
        let status = response.status?;
        if has_cors(response) {
            // Some frameworks refuse with 400, and their headers then show what is not allowed.
            let violation = Self::in_response(request, response)
                .or_else(|| Self::in_allowed_lists(request, response));
            if violation.is_some() && matches!(status, 200..=299 | 400) {
                return violation;
            }
        }
        let advice = match status {
            200..=299 => return Self::in_response(request, response),
            300..=399 => {
                "A browser follows no redirect of a preflight. Give the page the final URL."
            }
            401 => {
                "A preflight never carries credentials. Answer OPTIONS in CORS middleware that \
                 runs before the authentication."
            }
            _ => {
                "Answer OPTIONS with 204 in CORS middleware, and add the page's origin to the \
                 allowed origins (Access-Control-Allow-Origin)."
            }
        };
        Some(Self {
            problem: format!("the OPTIONS preflight got HTTP {status}"),
            advice,
        })
    }

    /// The reason why a browser keeps a whole response from the page.
    pub(crate) fn in_response(request: &HttpHead, response: &HttpHead) -> Option<Self> {
        let origin = request.header("origin")?;
        let problem = match allowed_origins(response)[..] {
            [] => "the response has no Access-Control-Allow-Origin header".to_owned(),
            ["*"] if request.header("cookie").is_some() => {
                "Access-Control-Allow-Origin is *, which does not hold for a request with cookies"
                    .to_owned()
            }
            [allowed] if allowed == "*" || allowed == origin => return None,
            [allowed] => format!("Access-Control-Allow-Origin names {}", quoted(allowed)),
            _ => {
                return Some(Self {
                    problem: "Access-Control-Allow-Origin has several values".to_owned(),
                    advice: "Send exactly one origin. If both a gateway and the server add CORS \
                             headers, turn one of the two off.",
                });
            }
        };
        Some(Self {
            problem,
            advice: "Allow the page's exact origin in the CORS settings, for every response: \
                     event streams and errors too.",
        })
    }

    /// The reason why a preflight's response does not allow the announced method or headers.
    fn in_allowed_lists(request: &HttpHead, response: &HttpHead) -> Option<Self> {
        let method = request.header(REQUEST_METHOD)?;
        // A browser needs no permission for these methods.
        if !matches!(method, "GET" | "HEAD" | "POST")
            && !allows(response, "access-control-allow-methods", method)
        {
            return Some(Self {
                problem: format!("the preflight does not allow the method {}", quoted(method)),
                advice: "List GET, POST and DELETE in Access-Control-Allow-Methods.",
            });
        }
        let mut refused = values_of(request, "access-control-request-headers");
        refused.retain(|name| {
            !name.eq_ignore_ascii_case("accept")
                && !allows(response, "access-control-allow-headers", name)
        });
        if refused.is_empty() {
            return None;
        }
        let names = join_with_and(refused.into_iter().take(8).map(quoted));
        Some(Self {
            problem: format!("the preflight does not allow {names} among the request's headers"),
            advice: "Add each such header to Access-Control-Allow-Headers. MCP clients send \
                     Content-Type, Authorization, Mcp-Session-Id, MCP-Protocol-Version, \
                     Last-Event-ID, Mcp-Method and Mcp-Name.",
        })
    }

    /// The violation if a response has a session id that a page cannot read.
    pub(crate) fn in_session_id(response: &HttpHead) -> Option<Self> {
        Self::in_exposure(
            response,
            "Mcp-Session-Id",
            "Add Mcp-Session-Id to Access-Control-Expose-Headers (expose_headers in Starlette, \
             exposedHeaders in Express).",
        )
    }

    /// The violation if a response has a login challenge that a page cannot read.
    pub(super) fn in_challenge(response: &HttpHead) -> Option<Self> {
        Self::in_exposure(
            response,
            "WWW-Authenticate",
            "Add WWW-Authenticate to Access-Control-Expose-Headers, so that the page can find \
             out how to log in.",
        )
    }

    /// The violation if a response has the header `name`, and does not let a page read that header.
    fn in_exposure(response: &HttpHead, name: &str, advice: &'static str) -> Option<Self> {
        response.header(name)?;
        if !has_cors(response) || allows(response, "access-control-expose-headers", name) {
            return None;
        }
        Some(Self {
            problem: format!("the server does not expose {name}, so the page cannot read it"),
            advice,
        })
    }
}

/// The values of `Access-Control-Allow-Origin`. A browser accepts only a single one.
pub(crate) fn allowed_origins(response: &HttpHead) -> Vec<&str> {
    values_of(response, ALLOW_ORIGIN)
}

/// Whether a response allows any origin at all.
fn has_cors(response: &HttpHead) -> bool {
    response.header(ALLOW_ORIGIN).is_some()
}

/// Whether a request is a preflight, by which a browser asks for permission to send a request.
pub(super) fn is_preflight(request: &HttpHead) -> bool {
    request.method.as_deref() == Some("OPTIONS") && request.header(REQUEST_METHOD).is_some()
}

/// The comma-separated values of every header with this name.
fn values_of<'a>(head: &'a HttpHead, name: &str) -> Vec<&'a str> {
    let mut values = Vec::new();
    for (key, list) in &head.headers {
        if key.eq_ignore_ascii_case(name) {
            values.extend(list.split(',').map(str::trim));
        }
    }
    values.retain(|value| !value.is_empty());
    values
}

/// Whether the header `name` allows `wanted`, or allows everything.
fn allows(head: &HttpHead, name: &str, wanted: &str) -> bool {
    values_of(head, name)
        .iter()
        .any(|value| *value == "*" || value.eq_ignore_ascii_case(wanted))
}
