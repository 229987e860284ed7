//! Compares mcptick's reading of JSON and JSON-RPC with what serde_json reads.

use serde_json::Value;
use serde_json::value::RawValue;

use crate::analysis::fault_rule::FaultRule;
use crate::analysis::timeline::filter::PassingRequest;
use crate::protocol::{Envelope, Json, JsonIndexer, JsonRpcId, Message, ResponseBody};
use crate::recording::{FaultEvent, FaultStep, Marker};

/// [`Json`], with an index or without, accepts what serde_json accepts and holds the same value.
/// Printing the value compact or pretty keeps its tokens.
pub fn json(input: &[u8]) {
    let Ok(text) = str::from_utf8(input) else {
        return;
    };
    let view = Json::parse(text).ok();
    assert_eq!(
        view.map(Json::text),
        serde_json::from_str::<&RawValue>(text)
            .ok()
            .map(RawValue::get)
    );
    let mut indexer = JsonIndexer::default();
    let indexed = indexer.parse(text);
    assert_eq!(indexed, view);
    let Some((view, indexed)) = view.zip(indexed) else {
        return;
    };
    for layout in [view.compact(), view.pretty()] {
        assert!(Json::parse(&layout).unwrap().tokens().eq(view.tokens()));
    }
    for (_, token) in view.tokens() {
        assert!(!token.starts_with('"') || parsed(token).string().is_some());
    }
    // A `Value` cannot hold lone surrogates, huge numbers or deep nesting.
    if let Ok(value) = serde_json::from_str(text) {
        assert_same(view, &value);
        assert_same(indexed, &value);
    }
}

fn parsed(text: &str) -> Json<'_> {
    Json::parse(text).unwrap()
}

fn assert_same(view: Json, value: &Value) {
    match value {
        Value::String(text) => assert_eq!(view.string().unwrap(), *text),
        Value::Array(items) => {
            assert_eq!(view.items().count(), items.len());
            for (view, item) in view.items().zip(items) {
                assert_same(view, item);
            }
        }
        Value::Object(members) => {
            assert!(view.members().all(|(key, _)| members.contains_key(&*key)));
            for (key, value) in members {
                assert_same(view.get(key).unwrap(), value);
            }
        }
        _ => assert_eq!(value_of(view), *value),
    }
}

fn value_of(view: Json) -> Value {
    serde_json::from_str(view.text()).unwrap()
}

/// Each message that JSON-RPC allows is found, and has the members that serde_json reads.
pub fn envelopes(input: &[u8]) {
    let Ok(text) = str::from_utf8(input) else {
        return;
    };
    let envelopes: Vec<_> = Envelope::all_in(text).collect();
    let Ok(value) = serde_json::from_str::<Value>(text) else {
        return;
    };
    let items = value
        .as_array()
        .map_or(std::slice::from_ref(&value), Vec::as_slice);
    let messages: Vec<_> = items.iter().filter(|item| is_message(item)).collect();
    assert_eq!(envelopes.len(), messages.len());

    for (Envelope { message, flaw, .. }, value) in envelopes.into_iter().zip(messages) {
        assert!(flaw.is_some() || value["jsonrpc"] == "2.0");
        let (id, method, (key, content)) = match message {
            Message::Request { id, method, params } => (Some(id), Some(method), ("params", params)),
            Message::Notification { method, params } => (None, Some(method), ("params", params)),
            Message::Response {
                id,
                answer: ResponseBody::Result(body),
            } => (id, None, ("result", Some(body))),
            Message::Response {
                id,
                answer: ResponseBody::Error(body),
            } => (id, None, ("error", Some(body))),
        };
        assert_eq!(method.as_deref(), value["method"].as_str());
        assert_eq!(content.map(value_of).as_ref(), value.get(key));
        let spelled = id.as_ref().map_or("null".into(), JsonRpcId::json);
        let read_id = value_of(parsed(&spelled));
        // Peers answer the id `-0` with `0`, so it is that integer. serde_json reads it as a float.
        let is_zero = read_id == 0 && value["id"].as_f64() == Some(0.0);
        assert!(is_zero || read_id == value["id"], "{spelled} in {text}");
        assert!(id.is_none_or(|id| id == JsonRpcId::of(parsed(&spelled))));
    }
}

/// Only a response may leave out `jsonrpc`, and then it needs an id.
fn is_message(value: &Value) -> bool {
    let has = |key| value.get(key).is_some();
    let is_answer = has("result") || !value["error"].is_null();
    if value["method"].is_string() {
        has("jsonrpc")
    } else {
        is_answer && (has("jsonrpc") || !value["id"].is_null())
    }
}

/// A refused rule has a message. The text of an accepted rule parses to the same action and chooses
/// the same requests, and the action can be recorded and read back.
pub fn fault_rule(input: &[u8]) {
    let mut rule = match FaultRule::parse(&String::from_utf8_lossy(input)) {
        Ok(rule) => rule,
        Err(message) => return assert!(!message.is_empty()),
    };
    let mut again = FaultRule::parse(&rule.text).unwrap();
    assert_eq!(rule.action, again.action);
    for id in 1..=5_u64 {
        let request = PassingRequest {
            id: &id.into(),
            method: "tools/call",
            subject: Some("a"),
            text: "{}",
        };
        assert_eq!(rule.chooses(&request), again.chooses(&request));
    }
    let marker = Marker::Fault(FaultEvent {
        id: "a".into(),
        step: FaultStep::Applied,
        action: rule.action,
    });
    let line = serde_json::to_string(&marker).unwrap();
    assert_eq!(serde_json::from_str::<Marker>(&line).unwrap(), marker);
}
