//! Puts what a call carried into one JSON object. The paths of differences start in that object.

use serde_json::Value;

use crate::analysis::loaded::Recording;
use crate::analysis::model::{CallId, EventId, MessageKind};
use crate::protocol::{InterimResult, Json, JsonBuf, JsonMembers, ListKind, schema};
use crate::recording::{EventBody, MissingData};

/// An object with those of `params`, `inputRequests`, `result` and `error` that the call has.
pub(super) fn of_call(recording: &Recording, call: CallId) -> JsonMembers {
    let mut content = JsonMembers::default();
    match recording.payloads().call_params(call) {
        Some(params) => content.set("params", params.view().compact()),
        None => content.set("params", "{}".to_owned()),
    }
    let input_requests = input_requests(recording, call);
    if !input_requests.is_empty() {
        content.set("inputRequests", format!("[{}]", input_requests.join(",")));
    }
    let list_kind = ListKind::of_method(&recording.session().call(call).method);
    match (recording.final_answer(call), list_kind) {
        (Some(Ok(page)), Some(kind)) if page.view().is_object() => {
            content.insert("result", &with_items_by_name(page.view(), kind));
        }
        (Some(Ok(result)), _) => content.set("result", result.view().compact()),
        (Some(Err(error)), _) => content.set("error", error.view().compact()),
        (None, _) => {}
    }
    content
}

/// A page of a list, with an object in place of its array, because the items' order has no meaning.
fn with_items_by_name(page: Json, kind: ListKind) -> JsonMembers {
    let mut result = JsonMembers::from(page);
    if let Some(items) = page.get(kind.key())
        && items.text().starts_with('[')
    {
        result.set(kind.key(), object(named_items(kind, items)));
    }
    result
}

/// Whether the recording has all of an event's payload. An import may have only an id and a method.
pub(super) fn is_whole(recording: &Recording, event: EventId) -> bool {
    let is_whole = recording
        .payloads()
        .with_event(event, |event| match event.body {
            EventBody::Payload(payload) => !payload.is_partial && payload.cut.is_none(),
            EventBody::Marker(_) => true,
        });
    is_whole.unwrap_or(false)
}

/// Whether the recording has every message of its session. Only then does it prove that a call was
/// not made.
pub(super) fn has_all_messages(recording: &Recording) -> bool {
    let session = recording.session();
    let is_cut =
        recording.is_live || session.lacks(MissingData::Start) || session.lacks(MissingData::End);
    !is_cut && !session.may_lack_messages(session.next_event())
}

/// The name or URI of each item of a list, with the item as canonical JSON.
pub(super) fn named_items(kind: ListKind, items: Json) -> impl Iterator<Item = (String, String)> {
    let key = match kind {
        ListKind::Resources => "uri",
        ListKind::Templates => "uriTemplate",
        ListKind::Tools | ListKind::Prompts => "name",
    };
    items.items().enumerate().map(move |(position, item)| {
        let name = match item.get_string(key) {
            Some(name) => name.into_owned(),
            None => format!("#{position}"),
        };
        match serde_json::from_str(item.text()) {
            Ok(value) => (name, schema::canonical(&value).to_string()),
            Err(_) => (name, item.compact()),
        }
    })
}

/// The text of a JSON object, from its keys and the JSON text of their values.
///
/// [`JsonMembers::set`] searches all keys each time, which is too slow for a list of many thousands.
pub(super) fn object(members: impl IntoIterator<Item = (String, String)>) -> String {
    let members: Vec<_> = members
        .into_iter()
        .map(|(key, json)| format!("{}:{json}", Value::from(key)))
        .collect();
    format!("{{{}}}", members.join(","))
}

/// Parses JSON that this module has put together from valid parts.
pub(super) fn to_json(text: &str) -> JsonBuf {
    Json::parse(text)
        .expect("valid parts make valid JSON")
        .into()
}

/// What the server asked in the call's input rounds. The keys are left out, because the server may
/// choose new ones in each run.
fn input_requests(recording: &Recording, call: CallId) -> Vec<String> {
    let view = recording.view();
    let answer = view.answer_message(call);
    let mut input_requests = Vec::new();
    for message in view.messages_of(call) {
        let is_of_round = message
            .call
            .is_some_and(|request| view.session().is_round(request));
        if message.kind == MessageKind::Response
            && is_of_round
            && Some(message.id) != answer
            && let Some(result) = recording.payloads().result(message.id)
            && let Some(InterimResult::InputRequired {
                requests: Some(requests),
                ..
            }) = InterimResult::of(result.view(), false)
        {
            input_requests.extend(requests.members().map(|(_, request)| request.compact()));
        }
    }
    input_requests
}
