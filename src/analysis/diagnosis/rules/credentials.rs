//! Why a client that was asked to log in never got a token that works.

use crate::analysis::diagnosis::context::RuleContext;
use crate::analysis::diagnosis::phrases::mentions;
use crate::analysis::model::{CurrentHttpExchange, HttpMethod};
use crate::protocol::Json;
use crate::recording::{EventSource, Marker, MissingData, redact};

/// What the recording shows about the client's credentials.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum CredentialProblem {
    /// The refused request had no header that could hold a credential.
    NoneSent,
    /// The `Authorization` header does not begin with a scheme such as `Bearer`.
    NoScheme,
    /// The authorization server accepts only clients that were registered beforehand.
    NoClientId,
    /// The authorization server does not accept the client's id or secret.
    ClientRefused,
}

impl CredentialProblem {
    /// The problem that the current event shows, if it shows one.
    pub(super) fn at(context: &RuleContext) -> Option<Self> {
        if let Some(Marker::Auth { step, message }) = context.marker()
            && step == "failed"
        {
            return Self::in_login_error(message);
        }
        let http = context.http()?;
        if context.from != EventSource::Server || context.session().lacks(MissingData::Headers) {
            return None;
        }
        let body = match context.payload() {
            Some(_) => context.folded.text,
            None => "",
        };
        if http.is_login_discovery() {
            let metadata = Json::parse(body).ok()?;
            metadata.get("authorization_endpoint")?;
            let can_register = metadata.get_string("registration_endpoint").is_some()
                || metadata
                    .get("client_id_metadata_document_supported")
                    .is_some_and(Json::is_true);
            return if can_register {
                None
            } else {
                Some(Self::NoClientId)
            };
        }
        if !http.record.is_refused() {
            return None;
        }
        if is_login_step(context, http) {
            let url = http.request.url.as_deref().unwrap_or_default();
            if url.ends_with("/register") && matches!(http.record.status, Some(401..=405)) {
                return Some(Self::NoClientId);
            }
            return Self::in_login_error(body);
        }
        let wants_credentials = http.record.status == Some(401)
            || (http.record.status == Some(403)
                && mentions(
                    body,
                    &[
                        "api key",
                        "api-key",
                        "token",
                        "authenticat",
                        "authorization",
                    ],
                ));
        if !wants_credentials {
            return None;
        }
        match http.request.header("authorization") {
            Some(value) if value.contains(' ') => None,
            Some(_) => Some(Self::NoScheme),
            None if has_other_credential(http) => None,
            None => Some(Self::NoneSent),
        }
    }

    /// The problem that the error message of a login names.
    fn in_login_error(message: &str) -> Option<Self> {
        if mentions(
            message,
            &["register themselves", "dynamic client registration"],
        ) {
            Some(Self::NoClientId)
        } else if mentions(
            message,
            &["invalid_client", "unauthorized_client", "client_id"],
        ) {
            Some(Self::ClientRefused)
        } else {
            None
        }
    }

    pub(super) fn sentence(self) -> &'static str {
        match self {
            Self::NoneSent => "The client sent no credentials: no Authorization header or API key.",
            Self::NoScheme => "The client's Authorization header is not of the form Bearer TOKEN.",
            Self::NoClientId => {
                "The authorization server offers no dynamic client registration, so the client \
                 needs a client id of its own."
            }
            Self::ClientRefused => "The authorization server refused the client id or its secret.",
        }
    }

    pub(super) fn advice(self) -> &'static str {
        match self {
            Self::NoneSent => {
                "Log in from the client, or put the token or API key into its headers."
            }
            Self::NoScheme => {
                "Write Bearer and a space before the token, and check that a variable in that \
                 setting is not empty."
            }
            Self::NoClientId => {
                "Register the client with the authorization server, and put the client id into \
                 the client's settings."
            }
            Self::ClientRefused => {
                "Check the client id and secret in the client's settings. If the client stored a \
                 registration, clear it and log in again."
            }
        }
    }
}

/// Whether the exchange is a POST without an MCP message, such as a registration or a token request.
pub(super) fn is_login_step(context: &RuleContext, http: CurrentHttpExchange) -> bool {
    http.record.method == HttpMethod::Post
        && http.record.calls.is_empty()
        && !http.accepts_event_stream()
        && context.session().posted_notification(http.record).is_none()
}

/// Whether the request has a credential elsewhere. Each credential is recorded as a fingerprint.
fn has_other_credential(http: CurrentHttpExchange) -> bool {
    let mut values = http.request.headers.iter().map(|(_, value)| value);
    values.any(|value| redact::has_fingerprint(value))
        || http
            .request
            .url
            .as_deref()
            .is_some_and(redact::has_fingerprint)
}
