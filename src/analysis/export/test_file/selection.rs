//! Chooses the calls that become steps.

use std::collections::BTreeSet;

use crate::analysis::links::SessionLinks;
use crate::analysis::loaded::Recording;
use crate::analysis::model::CallId;
use crate::protocol::{DISCOVER, INITIALIZE};
use crate::recording::{EventSource, FaultAction};

/// The `selected` calls that can be steps, and the calls that give them values.
pub(super) fn with_sources(
    recording: &Recording,
    links: &SessionLinks,
    selected: impl Iterator<Item = CallId>,
) -> BTreeSet<CallId> {
    let mut calls = BTreeSet::new();
    let mut unvisited: Vec<_> = selected.collect();
    while let Some(call) = unvisited.pop() {
        if can_be_step(recording, call) && calls.insert(call) {
            unvisited.extend(links.sources_of(call));
            unvisited.extend(previous_page(recording, call));
        }
    }
    calls
}

fn can_be_step(recording: &Recording, call: CallId) -> bool {
    let request = recording.session().call(call);
    let status = recording.view().status(call);
    request.from == EventSource::Client
        && recording.session().call_of(call) == call
        && !request.is_listen()
        && !matches!(&*request.method, INITIALIZE | DISCOVER)
        // The client sends such a request again after its login.
        && status.state.http_error != Some(401)
        // The server never got such a request.
        && !matches!(status.fault, Some(FaultAction::Status { .. }))
}

/// The call whose result had the cursor that `call` sends.
pub(super) fn previous_page(recording: &Recording, call: CallId) -> Option<CallId> {
    let params = recording.payloads().call_params(call)?;
    let cursor = params.view().get_string("cursor")?;
    let session = recording.session();
    call.all_before().rev().find(|earlier| {
        session.call(*earlier).method == session.call(call).method
            && matches!(recording.final_answer(*earlier), Some(Ok(result))
                if result.view().get_string("nextCursor").as_ref() == Some(&cursor))
    })
}
