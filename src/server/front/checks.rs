//! The checks of protocol versions and HTTP headers that a message gets before a backend sees it.

use std::sync::Arc;

use hyper::{HeaderMap, StatusCode};
use serde_json::{Value, json};

use super::backend::{Backend, ClientHandler, Outbox, ServerOutput};
use super::reply::HttpRequestError;
use crate::protocol::schema::{self, MirroredArgument};
use crate::protocol::{
    Era, INITIALIZE, Json, JsonRpcError, LOG_LEVELS, Message, Revision, SESSION_ID, code, meta,
    mirrored,
};

pub(crate) const PROTOCOL_VERSION_HEADER: &str = "MCP-Protocol-Version";

/// A header's value, if it is present and is ASCII text.
pub(super) fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// A member of the `_meta` in a message's params.
pub(super) fn meta_member<'a>(params: Option<Json<'a>>, key: &str) -> Option<Json<'a>> {
    params?.at(&["_meta", key])
}

/// The protocol version in a request's `_meta`, which only modern requests have.
fn version_in_meta(params: Option<Json>) -> Option<String> {
    let version = meta_member(params, meta::PROTOCOL_VERSION)?.string()?;
    Some(version.into_owned())
}

/// Whether the body of a message puts it under the rules of the modern era. Unlike
/// [`Era::of_request`], this includes an invalid version, which those rules must then refuse.
fn has_modern_body(backend: &dyn Backend, message: &Message) -> bool {
    let Message::Request { method, params, .. } = message else {
        return false;
    };
    let Some(version) = version_in_meta(*params) else {
        return false;
    };
    // A server that is not strict serves these as legacy requests, despite their modern `_meta`.
    let is_legacy = method == INITIALIZE
        || Revision::named(&version).is_some_and(|revision| revision.era() == Era::Legacy);
    backend.options().is_strict || !is_legacy
}

/// The era whose rules apply to a POST. It is modern if either the body or the headers are, so
/// that a client with a mistake in one of them gets an error that names the mistake.
pub(super) fn era_of_post(backend: &dyn Backend, headers: &HeaderMap, message: &Message) -> Era {
    if has_modern_body(backend, message) {
        return Era::Modern;
    }
    let is_initialize = matches!(message, Message::Request { method, .. } if method == INITIALIZE);
    if headers.contains_key(SESSION_ID) || (is_initialize && !backend.options().is_strict) {
        return Era::Legacy;
    }
    match header(headers, PROTOCOL_VERSION_HEADER) {
        Some(version) => Revision::named(version).map_or(Era::Modern, Revision::era),
        None => Era::Legacy,
    }
}

/// Hands a message to its handler, on a transport whose messages have no headers of their own. A
/// modern request with a wrong `_meta` is answered with an error instead.
pub(super) fn deliver_checked(
    backend: &dyn Backend,
    handler: &Arc<dyn ClientHandler>,
    message: Message,
    outbox: Outbox,
) {
    if backend.options().supports_modern_era
        && has_modern_body(backend, &message)
        && let Message::Request { id, params, .. } = &message
        && let Err(error) = check_meta(backend, *params)
    {
        outbox.send(ServerOutput::error_response(Some(id), &error));
        return;
    }
    handler.clone().receive(message, outbox);
}

/// Checks the `_meta` of a modern request, on any transport.
fn check_meta(backend: &dyn Backend, params: Option<Json>) -> Result<(), JsonRpcError> {
    let missing = |key| JsonRpcError::invalid_params(format!("_meta lacks {key}"));
    let Some(requested) = version_in_meta(params) else {
        return Err(missing(meta::PROTOCOL_VERSION));
    };
    let supported = Revision::FIRST_MODERN.as_str();
    if requested != supported && !backend.accepts_other_version(&requested) {
        let error = JsonRpcError::new(code::UNSUPPORTED_VERSION, "Unsupported protocol version");
        return Err(error.with_data(json!({ "supported": [supported], "requested": requested })));
    }
    let options = backend.options();
    let has_capabilities =
        meta_member(params, meta::CLIENT_CAPABILITIES).is_some_and(Json::is_object);
    if options.requires_client_capabilities && !has_capabilities {
        return Err(missing(meta::CLIENT_CAPABILITIES));
    }
    if options.is_strict
        && let Some(level) = meta_member(params, meta::LOG_LEVEL)
    {
        log_level_rank(&schema::value_of(level).unwrap_or_default())?;
    }
    Ok(())
}

/// The position of a log level in [`LOG_LEVELS`].
pub(crate) fn log_level_rank(name: &Value) -> Result<usize, JsonRpcError> {
    let rank = LOG_LEVELS.iter().position(|level| name == level);
    rank.ok_or_else(|| JsonRpcError::invalid_params(format!("Unknown log level: {name}")))
}

/// Checks the `_meta` of a modern HTTP request, and that its headers repeat its body.
pub(super) fn check_modern_request(
    backend: &dyn Backend,
    handler: &dyn ClientHandler,
    headers: &HeaderMap,
    method: &str,
    params: Option<Json>,
) -> Result<(), JsonRpcError> {
    if let Some(version) = version_in_meta(params) {
        check_plain_header(headers, PROTOCOL_VERSION_HEADER, &version)?;
    }
    check_meta(backend, params)?;
    check_plain_header(headers, "Mcp-Method", method)?;

    let name_key = match method {
        "tools/call" | "prompts/get" => "name",
        "resources/read" => "uri",
        // Tasks are an extension, so the core specification does not require their header.
        "tasks/get" | "tasks/update" | "tasks/cancel" if backend.options().is_strict => "taskId",
        _ => return Ok(()),
    };
    let Some(params) = params else {
        return Ok(());
    };
    check_encoded_header(headers, "Mcp-Name", params.get_string(name_key).as_deref())?;

    if method == "tools/call"
        && let Some(tool) = params.get_string("name")
        && let Some(input_schema) = handler.input_schema(&tool)
    {
        // A tool with an invalid annotation has no headers that a client could send.
        for argument in MirroredArgument::all_in(&input_schema).unwrap_or_default() {
            let arguments = params.get("arguments");
            let value = arguments.and_then(|arguments| argument.value(arguments));
            check_encoded_header(
                headers,
                &format!("Mcp-Param-{}", argument.name),
                value.as_deref(),
            )?;
        }
    }
    Ok(())
}

fn check_plain_header(headers: &HeaderMap, name: &str, expected: &str) -> Result<(), JsonRpcError> {
    if header(headers, name) == Some(expected) {
        Ok(())
    } else {
        Err(header_mismatch(headers, name, &Value::from(expected)))
    }
}

/// Checks a header that may be in base64, and that must be absent if the body has no value for it.
fn check_encoded_header(
    headers: &HeaderMap,
    name: &str,
    in_body: Option<&str>,
) -> Result<(), JsonRpcError> {
    let in_header = header(headers, name).and_then(mirrored::decode);
    let agrees = match (in_header, in_body) {
        (_, None) => !headers.contains_key(name),
        (None, Some(_)) => false,
        // An integer may be written as `42.0`.
        (Some(text), Some(expected)) => {
            let is_integer = expected.parse::<i64>().is_ok();
            text == expected || (is_integer && text.strip_suffix(".0") == Some(expected))
        }
    };
    if agrees {
        Ok(())
    } else {
        Err(header_mismatch(headers, name, &Value::from(in_body)))
    }
}

fn header_mismatch(headers: &HeaderMap, name: &str, in_body: &Value) -> JsonRpcError {
    let found = match headers.get(name) {
        Some(value) => format!("{value:?}"),
        None => "missing".to_owned(),
    };
    let message = format!("Header mismatch: {name} is {found}, but the body has {in_body}");
    JsonRpcError::new(code::HEADER_MISMATCH, message)
}

/// Checks the version header of an HTTP request in a legacy session.
pub(super) fn check_session_version(
    backend: &dyn Backend,
    handler: &dyn ClientHandler,
    headers: &HeaderMap,
) -> Result<(), HttpRequestError> {
    let version = header(headers, PROTOCOL_VERSION_HEADER);
    if backend.options().is_strict
        && let Some(agreed) = handler.agreed_revision()
    {
        // The header is new in 2025-06-18.
        let may_be_absent = agreed < Revision::V2025_06_18;
        if version == Some(agreed.as_str()) || (version.is_none() && may_be_absent) {
            return Ok(());
        }
        let message = format!("{PROTOCOL_VERSION_HEADER} must be {agreed}, as agreed");
        return Err(HttpRequestError::bad_request(message));
    }
    check_version_is_supported(backend, headers)
}

/// Checks that the version header, if there is one, names a version that the server accepts.
pub(super) fn check_version_is_supported(
    backend: &dyn Backend,
    headers: &HeaderMap,
) -> Result<(), HttpRequestError> {
    let Some(value) = headers.get(PROTOCOL_VERSION_HEADER) else {
        return Ok(());
    };
    let version = value.to_str().unwrap_or_default();
    if Revision::named(version).is_some() || backend.accepts_other_version(version) {
        return Ok(());
    }
    let message = format!("{PROTOCOL_VERSION_HEADER} {value:?} is not supported");
    Err(HttpRequestError::bad_request(message))
}

/// Checks that a header lists each of these media types. A wildcard does not count.
pub(super) fn require_media_types(
    headers: &HeaderMap,
    name: &str,
    required: &[&str],
    status: StatusCode,
) -> Result<(), HttpRequestError> {
    let listed: Vec<_> = headers
        .get_all(name)
        .iter()
        .filter_map(|value| value.to_str().ok())
        .flat_map(|value| value.split([',', ';']))
        .map(str::trim)
        .collect();
    let is_listed = |wanted: &&str| listed.iter().any(|item| item.eq_ignore_ascii_case(wanted));
    if required.iter().all(is_listed) {
        return Ok(());
    }
    let message = format!("The {name} header must have {}", required.join(" and "));
    Err(HttpRequestError::new(status, message))
}
