//! Gives each request of a session a label that no other request has.
//!
//! A JSON-RPC id is not enough. Each side counts its own ids, and a new process or client starts to
//! count again. So a request of the server is `server:3`, and the second request with the id 3 is
//! `3#2`. A label does not change when the session grows.

use std::collections::HashMap;

use crate::analysis::model::{CallId, CallRecord, Session, SessionView};
use crate::analysis::timeline;
use crate::protocol;
use crate::recording::EventSource;

/// Stands for the client's latest call, unless a request has this id.
const LAST: &str = "last";

/// The labels of a session's requests.
#[derive(Default)]
pub(crate) struct RequestLabels {
    /// For each request, how many requests have had its id so far, itself included.
    use_numbers: Vec<u32>,
    /// For each id, how many requests have had it.
    use_counts: HashMap<String, u32>,
}

impl RequestLabels {
    pub(crate) fn of(view: &SessionView) -> Self {
        let mut labels = Self::default();
        labels.update(view);
        labels
    }

    /// Adds the requests that are new since the last update.
    pub(crate) fn update(&mut self, view: &SessionView) {
        for request in CallId::from_index(self.use_numbers.len()).until(view.next_call()) {
            let id = id_with_side(view.session().call(request));
            let count = self.use_counts.entry(id).or_default();
            *count += 1;
            self.use_numbers.push(*count);
        }
    }

    /// The label of `request`. The text is escaped.
    pub(crate) fn label(&self, request: CallId, session: &Session) -> String {
        let id = id_with_side(session.call(request));
        match self.use_numbers.get(request.index()) {
            Some(number @ 2..) => format!("{id}#{number}"),
            _ => id,
        }
    }

    /// The request that the user means by a label, or by an id as the peers wrote it.
    pub(crate) fn find(&self, wanted: &str, view: &SessionView) -> Option<CallId> {
        let session = view.session();
        let requests = || view.next_call().all_before();
        if let Some(request) = requests().find(|request| self.label(*request, session) == wanted) {
            return Some(request);
        }
        let has_id = |request: &CallId| {
            let id = &session.call(*request).id;
            id.json() == wanted || id.to_string() == wanted
        };
        match requests().find(has_id) {
            None if wanted == LAST => last_call(view),
            found => found,
        }
    }
}

/// The other requests that have the same id as `request`, from either side.
pub(super) fn with_same_id(request: CallId, view: &SessionView) -> Vec<CallId> {
    let id_of = |request| view.session().call(request).id.to_string();
    let id = id_of(request);
    let requests = view.next_call().all_before();
    requests
        .filter(|other| *other != request && id_of(*other) == id)
        .collect()
}

fn id_with_side(request: &CallRecord) -> String {
    let id = timeline::id_label(request);
    if request.from == EventSource::Server {
        format!("server:{id}")
    } else {
        id
    }
}

/// The client's latest call of a tool, resource or prompt. If there is none, the latest request.
fn last_call(view: &SessionView) -> Option<CallId> {
    let session = view.session();
    let is_call = |request: &CallId| {
        session.call_of(*request) == *request && protocol::is_call(&session.call(*request).method)
    };
    let latest_call = view.next_call().all_before().rfind(is_call);
    latest_call.or(view.next_call().previous())
}
