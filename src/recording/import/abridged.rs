//! Messages that a host's log has cut or summarised.
//!
//! What is known of such a message becomes a partial message, with the log's text under `logged`.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value, json};

use super::draft::{ImportedMessageKind, partial_message, payload};
use super::values;
use crate::protocol::{Json, JsonRpcId, JsonText, jsonrpc};
use crate::recording::Payload;
use crate::text;

/// A pattern for a JSON string or number.
const SCALAR: &str = r#""(?:[^"\\]|\\.)*"|-?[\d.]+"#;

/// The note that a log leaves where it has cut text out.
static CUT: LazyLock<Regex> =
    LazyLock::new(|| text::pattern(r"\[[\d,]+ (?:more )?(?:chars|characters|bytes) truncated\]"));
/// The members of a message that come before its first nested value.
static HEAD: LazyLock<Regex> = LazyLock::new(|| {
    text::pattern(&format!(
        r#"^\{{((?:\s*"\w+":\s*(?:{SCALAR})\s*,)*)\s*(?:"(\w+)")?"#
    ))
});
/// The members that come after the last nested value.
static TAIL: LazyLock<Regex> = LazyLock::new(|| {
    text::pattern(&format!(
        r#"((?:,\s*"(?:id|jsonrpc|method)":\s*(?:{SCALAR}))+)\s*\}}$"#
    ))
});
/// The tool's name, at the start of `params`.
static NAME: LazyLock<Regex> =
    LazyLock::new(|| text::pattern(&format!(r#"^[^\[{{]*\{{\s*"name":\s*({SCALAR}),"#)));
/// An error's code, in JSON or in a summary.
static CODE: LazyLock<Regex> = LazyLock::new(|| text::pattern(r#"\bcode(?:=|":\s*)(-?\d+)"#));
/// A result with `isError`, in JSON or in a summary.
static TOOL_ERROR: LazyLock<Regex> =
    LazyLock::new(|| text::pattern(r#""isError":\s*true\s*\}|\bisError(?:=true|[,)])"#));
/// `name` or `name=value` in a summary.
static FIELD: LazyLock<Regex> =
    LazyLock::new(|| text::pattern(r#"(?:^|\s)(\w+)(?:=("(?:[^"\\]|\\.)*"|\S+))?"#));

/// The message that a log shows as `text`. `None` if too little is left to pair a request with its
/// response.
pub(super) fn read(text: &str) -> Option<Payload<'_>> {
    let whole = if text.starts_with(['{', '[']) {
        values::leading_value(text)
    } else {
        None
    };
    let Some((json, _)) = whole else {
        if text.starts_with('{') {
            return read_cut_json(text);
        }
        // VS Code logs any JSON that the server wrote, even a bare number.
        if Json::parse(text).is_ok() {
            return Some(payload(text));
        }
        return read_summary(text);
    };
    let message = Payload {
        is_partial: CUT.is_match(json.text()),
        ..payload(json.text())
    };
    if !message.is_partial {
        return Some(message);
    }
    match ImportedMessageKind::of(&message) {
        Some(ImportedMessageKind::Request(..) | ImportedMessageKind::Response(_)) => Some(message),
        Some(ImportedMessageKind::Notification(method)) if is_notification(&method) => {
            Some(message)
        }
        _ => read_cut_json(json.text()),
    }
}

/// Reads a message whose middle or end was cut out.
pub(super) fn read_cut_json(text: &str) -> Option<Payload<'static>> {
    let head = HEAD.captures(text)?;
    let tail = TAIL
        .captures(text)
        .and_then(|tail| tail.get(1))
        .map_or("", |tail| tail.as_str());
    // The last of two equal keys wins. The head's members go last, because the tail's members may
    // belong to a nested object. The two empty keys only make the commas valid.
    let members = format!(r#"{{"":0{tail},{}"":0}}"#, &head[1]);
    let mut members: Map<String, Value> = serde_json::from_str(&members).ok()?;
    let nested = head.get(2).map_or("", |key| key.as_str());
    members.insert(nested.into(), Value::Null);
    if nested == "params"
        && let Some(name) = NAME.captures(&text[head[0].len()..])
        && let Ok(name) = serde_json::from_str::<String>(&name[1])
    {
        members.insert("params".into(), json!({ "name": name }));
    }
    rebuild(&members, text)
}

/// Reads `method="tools/call" id=5 params`, `id=5 result(3 blocks)` or `id=6 error(code=-32602)`.
fn read_summary(text: &str) -> Option<Payload<'static>> {
    let mut members = Map::new();
    for field in FIELD.captures_iter(text.split('(').next()?) {
        let value = match field.get(2).map(|value| value.as_str()) {
            Some(value) => serde_json::from_str(value).unwrap_or_else(|_| Value::from(value)),
            None => Value::Null,
        };
        members.insert(field[1].to_owned(), value);
    }
    rebuild(&members, text)
}

/// Builds a partial message from the members that are known. A member whose value is
/// lost is `null`.
fn rebuild(known: &Map<String, Value>, logged: &str) -> Option<Payload<'static>> {
    let get = |key| known.get(key).filter(|value| !value.is_null());
    let id = match get("id") {
        Some(id) => Some(JsonRpcId::of(Json::parse(&id.to_string()).ok()?)),
        None => None,
    };
    let params = get("params").map(|params| params as &dyn JsonText);
    let message = match (get("method").and_then(Value::as_str), id) {
        (Some(method), Some(id)) => jsonrpc::request(&id, method, params),
        (Some(method), None) if is_notification(method) => jsonrpc::notification(method, params),
        (None, Some(id)) if known.contains_key("error") => {
            let code = CODE
                .captures(logged)
                .and_then(|code| code[1].parse::<i64>().ok());
            let error = code.map_or(json!({}), |code| json!({ "code": code }));
            jsonrpc::error(Some(&id), &error)
        }
        (None, Some(id)) if known.contains_key("result") => {
            let result = if TOOL_ERROR.is_match(logged) {
                json!({"isError": true})
            } else {
                json!({})
            };
            jsonrpc::result(Some(&id), &result)
        }
        _ => return None,
    };
    Some(partial_message(message, logged))
}

/// Whether `method` is a notification's. A message with another method and no id is a request
/// whose id was cut out.
fn is_notification(method: &str) -> bool {
    method.starts_with("notifications/")
}
