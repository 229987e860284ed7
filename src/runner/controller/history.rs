//! The user's latest calls with their results, and which of them a call depends on.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use crate::analysis::links::{self, CallContext, LinkFinder, LinkIndex, SessionLinks};
use crate::analysis::model::CallId;
use crate::client::Request;
use crate::protocol::{self, Json, JsonBuf};

/// How many calls are remembered.
const MAX_CALLS: usize = 200;
/// A larger result is not kept, so no call depends on it.
const MAX_RESULT_BYTES: usize = 1 << 20;

/// A call that has been sent.
pub(super) struct SentCall {
    request: Request,
    result: OnceLock<JsonBuf>,
}

impl SentCall {
    pub(super) fn set_result(&self, result: Json) {
        if result.text().len() <= MAX_RESULT_BYTES {
            self.result.get_or_init(|| result.into());
        }
    }

    fn result(&self) -> Option<Json<'_>> {
        self.result.get().map(JsonBuf::view)
    }
}

/// The latest calls, over all connections. Clones share them.
#[derive(Clone, Default)]
pub(super) struct RecentCalls(Arc<Mutex<VecDeque<Arc<SentCall>>>>);

impl RecentCalls {
    /// Remembers a request if it is a call. The caller adds the result when that comes.
    pub(super) fn add(&self, request: &Request) -> Arc<SentCall> {
        let call = Arc::new(SentCall {
            request: request.clone(),
            result: OnceLock::new(),
        });
        if protocol::is_call(request.method()) {
            let mut calls = self.0.lock();
            if calls.len() >= MAX_CALLS {
                calls.pop_front();
            }
            calls.push_back(call.clone());
        }
        call
    }

    /// The calls that have a result by now, oldest first.
    pub(super) fn answered(&self) -> Vec<Arc<SentCall>> {
        let calls = self.0.lock();
        let answered = calls.iter().filter(|call| call.result().is_some());
        answered.cloned().collect()
    }
}

/// A call to repeat, and the earlier calls that gave it its values.
pub(super) struct CallChain {
    /// In the order in which they were sent. A position is the call's id in `links`.
    earlier: Vec<Arc<SentCall>>,
    last: Request,
    links: SessionLinks,
    /// The earlier calls that are still to be repeated.
    needed: BTreeSet<CallId>,
    /// The values that the repeated calls have given so far.
    new_values: HashMap<LinkIndex, JsonBuf>,
}

impl CallChain {
    pub(super) fn new(earlier: Vec<Arc<SentCall>>, last: Request) -> Self {
        let mut finder = LinkFinder::default();
        let calls = earlier.iter().map(|call| (&call.request, call.result()));
        for (position, (request, result)) in calls.chain([(&last, None)]).enumerate() {
            let tool = request.tool_name().unwrap_or_default();
            let context = CallContext::new(CallId::from_index(position), request.method(), &tool);
            if let Ok(params) = Json::parse(&request.params()) {
                finder.on_request(&context, params);
            }
            if let Some(result) = result {
                finder.on_result(&context, result);
            }
        }
        let links = finder.finish();
        let mut needed = BTreeSet::new();
        let mut unvisited = vec![CallId::from_index(earlier.len())];
        while let Some(call) = unvisited.pop() {
            for source in links.sources_of(call) {
                if needed.insert(source) {
                    unvisited.push(source);
                }
            }
        }
        Self {
            earlier,
            last,
            links,
            needed,
            new_values: HashMap::new(),
        }
    }

    /// The tools that the chain calls, in order.
    pub(super) fn tools(&self) -> impl Iterator<Item = String> {
        let needed = self.needed.iter();
        let requests = needed.map(|call| &self.earlier[call.index()].request);
        requests.chain([&self.last]).filter_map(Request::tool_name)
    }

    /// The next earlier call to repeat, and its request with the new values.
    pub(super) fn next_earlier(&mut self) -> Option<(CallId, Request)> {
        let call = self.needed.pop_first()?;
        let request = &self.earlier[call.index()].request;
        Some((call, self.with_new_values(call, request)))
    }

    /// The last call's request with the new values.
    pub(super) fn last_request(&self) -> Request {
        self.with_new_values(CallId::from_index(self.earlier.len()), &self.last)
    }

    /// Takes the values from the new result of an earlier call. Returns false if the result lacks a
    /// value that the rest of the chain sends.
    pub(super) fn capture(&mut self, call: CallId, repeated: &SentCall) -> bool {
        let (Some(old), Some(new)) = (self.earlier[call.index()].result(), repeated.result())
        else {
            return false;
        };
        let last = CallId::from_index(self.earlier.len());
        let later_calls = self.needed.iter().copied().chain([last]);
        for used in later_calls.flat_map(|later| self.links.uses_in(later)) {
            let link = &self.links.links[used.link];
            if link.source.call == call {
                let Some(value) = link.place.find(link.value.view(), old, new) else {
                    return false;
                };
                self.new_values.insert(used.link, value);
            }
        }
        true
    }

    fn with_new_values(&self, call: CallId, request: &Request) -> Request {
        let new_value = |link| self.new_values.get(&link).cloned();
        let params = request.params();
        if let Ok(params) = Json::parse(&params)
            && let Some(params) = links::substitute(params, self.links.uses_in(call), new_value)
        {
            request.clone().with_new_params(params.view())
        } else {
            request.clone()
        }
    }
}
