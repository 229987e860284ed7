//! Answers the server's requests as the recorded client did.

use futures_util::StreamExt as _;
use futures_util::stream::FuturesUnordered;
use serde_json::json;
use tokio::sync::mpsc;

use super::state::{LiveConnection, PlayState};
use crate::client::ServerRequest;
use crate::protocol::{Json, JsonMembers, code, jsonrpc};
use crate::runner::replay::pace::pause;
use crate::runner::replay::plan::{ConnectionIndex, PlannedReply, ReplyIndex};

/// How many of the server's requests are answered at once. Further requests wait.
const MAX_OPEN_REQUESTS: usize = 256;

/// Answers the requests that come on one connection, until the connection ends.
pub(super) async fn answer_all(
    run: &PlayState,
    index: ConnectionIndex,
    connection: &LiveConnection,
    mut requests: mpsc::Receiver<ServerRequest>,
) {
    let replies = &run.plan.replies;
    let mut unused: Vec<ReplyIndex> = (0..replies.len())
        .filter(|reply| replies[*reply].connection == index)
        .collect();
    let mut answering = FuturesUnordered::new();
    loop {
        let request = tokio::select! {
            Some(request) = requests.recv(), if answering.len() < MAX_OPEN_REQUESTS => request,
            Some(()) = answering.next() => continue,
            else => return,
        };
        let reply = choose_reply(replies, &mut unused, &request);
        answering.push(answer(run, connection, request, reply));
    }
}

/// Takes the recorded reply for `request` out of `unused`. It prefers a reply to the same params,
/// and otherwise takes the first for the same method.
fn choose_reply(
    replies: &[PlannedReply],
    unused: &mut Vec<ReplyIndex>,
    request: &ServerRequest,
) -> Option<ReplyIndex> {
    let params = match &request.params {
        Some(params) => params.view().compact(),
        None => String::new(),
    };
    let has_method = |reply: &ReplyIndex| *replies[*reply].method == request.method;
    let position = unused
        .iter()
        .position(|reply| has_method(reply) && replies[*reply].params == params)
        .or_else(|| unused.iter().position(has_method));
    match position {
        Some(position) => Some(unused.remove(position)),
        // A user's answer is for one question only, but the roots can be given any number of times.
        None if request.method == "roots/list" => (0..replies.len()).rfind(has_method),
        None => None,
    }
}

async fn answer(
    run: &PlayState,
    connection: &LiveConnection,
    request: ServerRequest,
    reply: Option<ReplyIndex>,
) {
    let Some(reply) = reply else {
        connection.client.send(&default_response(&request)).await;
        return;
    };
    let planned = &run.plan.replies[reply];
    if let Some(params) = &request.params {
        let mut server_values = connection.server_values.lock();
        server_values.learn(&planned.params, params.view());
    }
    let Some(body) = &planned.body else { return };
    pause(run.pace.speed.scale(planned.pause)).await;
    let body = connection.with_new_values(body);
    let mut response = Json::parse(&body)
        .map(JsonMembers::from)
        .unwrap_or_default();
    response.set("id", request.id.json());
    connection.client.send(&response.to_string()).await;
    run.replies_sent[reply].cancel();
}

/// The response to a request for which the recording has no answer.
fn default_response(request: &ServerRequest) -> String {
    if request.method == "ping" {
        return jsonrpc::result(Some(&request.id), &json!({}));
    }
    let message = "The recording has no answer to this request";
    let error = json!({ "code": code::INTERNAL_ERROR, "message": message });
    jsonrpc::error(Some(&request.id), &error)
}
