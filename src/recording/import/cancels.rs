//! Working out which request a cancellation was for, where a host's log has left out its id.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use tiny_sort::stable::sort_by_key;

use super::draft::{DraftEvent, DraftRecording, ImportedMessageKind};
use crate::protocol::{CANCELLED, INITIALIZE, Json, JsonRpcId, LISTEN, ListKind};
use crate::recording::{EventSource, Marker};

/// No host has a shorter time limit for a request.
const SHORTEST_TIMEOUT: Duration = Duration::from_secs(5);

/// Adds a `cancel` or `deadline-expired` event after each cancellation whose request is certain.
pub(super) fn add_cancelled_ids(draft: &mut DraftRecording) {
    let requests = LoggedRequests::of(&draft.events);
    let mut cancelled_ids = requests.cancelled_ids();
    for (position, event) in std::mem::take(&mut draft.events).into_iter().enumerate() {
        let at = event.at;
        draft.events.push(event);
        let Some(id) = cancelled_ids.remove(&position) else {
            continue;
        };
        let times = at.time.zip(requests.startup_request_times.get(&id));
        let waited = times.and_then(|(now, sent)| now.duration_since(*sent).ok());
        if waited.is_some_and(|waited| waited >= SHORTEST_TIMEOUT) {
            draft.push(at, EventSource::Client, Marker::DeadlineExpired { id });
        } else {
            draft.push(at, EventSource::Client, Marker::Cancel { id });
        }
    }
}

/// The client's requests and cancellations in one session. A position is an index into its events.
#[derive(Default)]
struct LoggedRequests {
    /// The requests that never got a response, each with its position, in order.
    unanswered: Vec<(JsonRpcId, usize)>,
    /// The positions of the cancellations without an id, in order.
    cancels: Vec<usize>,
    /// For each such position, the requests that were open there and got a response later.
    answered_later: HashMap<usize, Vec<JsonRpcId>>,
    /// When `initialize` and each list request was sent. A user never cancels these requests, so a
    /// late cancellation is a timeout.
    startup_request_times: HashMap<JsonRpcId, SystemTime>,
}

impl LoggedRequests {
    fn of(events: &[DraftEvent]) -> Self {
        let mut requests = Self::default();
        let mut open = HashMap::new();
        for (position, event) in events.iter().enumerate() {
            match (event.message_kind(), event.from) {
                (Some(ImportedMessageKind::Request(id, method)), EventSource::Client)
                    if method != LISTEN =>
                {
                    if (method == INITIALIZE || ListKind::of_method(&method).is_some())
                        && let Some(sent) = event.at.time
                    {
                        requests.startup_request_times.insert(id.clone(), sent);
                    }
                    open.insert(id, position);
                }
                (Some(ImportedMessageKind::Response(id)), EventSource::Server) => {
                    let Some(request) = open.remove(&id) else {
                        continue;
                    };
                    let latest_first = requests.cancels.iter().rev();
                    for cancel in latest_first.take_while(|cancel| **cancel > request) {
                        let ids = requests.answered_later.entry(*cancel).or_default();
                        ids.push(id.clone());
                    }
                }
                (Some(ImportedMessageKind::Notification(method)), EventSource::Client)
                    if method == CANCELLED && has_lost_its_params(event) =>
                {
                    requests.cancels.push(position);
                }
                _ => {}
            }
        }
        requests.unanswered = open.into_iter().collect();
        sort_by_key(&mut requests.unanswered, |(_, position)| *position);
        requests
    }

    /// The request of each cancellation, by the cancellation's position. A cancellation is left out
    /// while it is not certain which requests were cancelled.
    ///
    /// Of several requests that are never answered, the oldest counts as cancelled first. A request
    /// that is answered later was cancelled only if no other request was open.
    fn cancelled_ids(&self) -> HashMap<usize, JsonRpcId> {
        let mut ids = HashMap::new();
        // These cancellations get their requests once there are as many cancellations as open
        // requests.
        let mut undecided = Vec::new();
        // How many of `unanswered` have been given a cancellation.
        let mut matched = 0;
        for &cancel in &self.cancels {
            let sent = self
                .unanswered
                .partition_point(|(_, request)| *request < cancel);
            let open = &self.unanswered[matched..sent];
            let answered_later = self.answered_later.get(&cancel).map(Vec::as_slice);
            if let ([], Some([only])) = (open, answered_later) {
                ids.insert(cancel, only.clone());
            } else if undecided.len() < open.len() {
                undecided.push(cancel);
            }
            if undecided.len() == open.len() {
                for (cancel, (id, _)) in undecided.drain(..).zip(open) {
                    ids.insert(cancel, id.clone());
                }
                matched += open.len();
            }
        }
        ids
    }
}

fn has_lost_its_params(event: &DraftEvent) -> bool {
    let Some(payload) = event.sent().filter(|payload| payload.is_partial) else {
        return false;
    };
    let text = String::from_utf8_lossy(&payload.bytes);
    Json::parse(&text).is_ok_and(|message| message.get("params").is_none())
}
