//! Finds the counterpart in run B of each call in run A. JSON-RPC ids play no part in this.

use std::collections::{HashMap, VecDeque};
use std::hash::{DefaultHasher, Hash as _, Hasher as _};

use serde_json::Value;

use super::content;
use crate::analysis::links::LinkedValues;
use crate::analysis::loaded::Recording;
use crate::analysis::model::CallId;
use crate::protocol::{JsonBuf, SERVER_GENERATED, schema};
use crate::recording::EventSource;

/// A call in A and its counterpart in B. One of the two may be missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct CallPair {
    pub(crate) a: Option<CallId>,
    pub(crate) b: Option<CallId>,
}

/// How much two calls must have in common. Each level includes the levels before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum MatchLevel {
    /// The sender and the method. This is enough only if an import lacks the rest of a request.
    Method,
    /// The name of the tool or prompt, or the URI of the resource.
    Subject,
    Params,
    /// The name and the era of the client, which matter if several clients share a recording.
    Client,
}

/// Pairs the calls that have most in common first, and equal candidates in their order. The pairs
/// come in A's order, followed by the calls that only B has. Before A's params are compared, their
/// linked values are replaced with those of B.
pub(crate) fn pair_calls(a: &Recording, b: &Recording, linked: &LinkedValues) -> Vec<CallPair> {
    let unlinked = LinkedValues::default();
    let mut pairs: Vec<_> = calls_of(a)
        .map(|call| CallPair {
            a: Some(call),
            b: None,
        })
        .collect();
    let mut unpaired_in_b: Vec<_> = calls_of(b).collect();
    for level in [
        MatchLevel::Client,
        MatchLevel::Params,
        MatchLevel::Subject,
        MatchLevel::Method,
    ] {
        let mut by_key = HashMap::<u64, VecDeque<CallId>>::new();
        for call in unpaired_in_b {
            by_key
                .entry(match_key(b, call, level, &unlinked))
                .or_default()
                .push_back(call);
        }
        for pair in &mut pairs {
            if let (Some(call), None) = (pair.a, pair.b)
                && let Some(candidates) = by_key.get_mut(&match_key(a, call, level, linked))
            {
                pair.b = candidates.pop_front_if(|candidate| {
                    level > MatchLevel::Method || is_partial(a, call) || is_partial(b, *candidate)
                });
            }
        }
        unpaired_in_b = by_key.into_values().flatten().collect();
        unpaired_in_b.sort_unstable();
    }
    pairs.extend(unpaired_in_b.into_iter().map(|call| CallPair {
        a: None,
        b: Some(call),
    }));
    pairs.retain(|pair| match (pair.a, pair.b) {
        (Some(call), None) => !is_periodic(a, call),
        (None, Some(call)) => !is_periodic(b, call),
        _ => true,
    });
    pairs
}

/// All calls, without their follow-up requests.
fn calls_of(recording: &Recording) -> impl Iterator<Item = CallId> {
    let requests = recording.view().next_call().all_before();
    requests.filter(|request| recording.session().call_of(*request) == *request)
}

fn is_partial(recording: &Recording, call: CallId) -> bool {
    !content::is_whole(recording, recording.session().call(call).request)
}

/// Whether the number of such requests depends on how long a run takes.
fn is_periodic(recording: &Recording, call: CallId) -> bool {
    matches!(
        &*recording.session().call(call).method,
        "ping" | "tasks/get"
    )
}

/// A hash that is equal for two calls which match at this level.
fn match_key(recording: &Recording, call: CallId, level: MatchLevel, linked: &LinkedValues) -> u64 {
    let request = recording.session().call(call);
    let mut hasher = DefaultHasher::new();
    (request.from == EventSource::Client, &request.method).hash(&mut hasher);
    if level >= MatchLevel::Subject {
        let params = recording.payloads().call_params(call);
        let with_new_values = params
            .as_ref()
            .and_then(|params| linked.expected_params(call, params.view()));
        // The subject of a resource's request is its URI, which may have a linked value.
        let new_uri = with_new_values
            .as_ref()
            .and_then(|params| params.view().get_string("uri"));
        new_uri
            .as_deref()
            .or(request.subject.as_deref())
            .hash(&mut hasher);
        if level >= MatchLevel::Params {
            let params = with_new_values.as_ref().or(params.as_ref());
            params.and_then(stable_params).hash(&mut hasher);
        }
    }
    if level >= MatchLevel::Client
        && let Some(identity) = recording.view().connection_of_call(call).identity()
    {
        (&identity.client, identity.era()).hash(&mut hasher);
    }
    hasher.finish()
}

/// A call's params as canonical JSON, without the members that are new in each run.
fn stable_params(params: &JsonBuf) -> Option<String> {
    let Ok(Value::Object(mut params)) = serde_json::from_str(params.view().text()) else {
        return None;
    };
    params.retain(|key, _| {
        key != "_meta"
            && SERVER_GENERATED
                .iter()
                .all(|(_, client_key)| key != client_key)
    });
    if params.is_empty() {
        return None;
    }
    Some(schema::canonical(&params.into()).to_string())
}
