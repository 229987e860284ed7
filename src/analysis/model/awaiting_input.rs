//! Finds the call that a retry continues, among the calls whose last result was `input_required`.
//!
//! A retry has a new JSON-RPC id, so only its `requestState` and progress token point to its call.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher as _;

use foldhash::HashMap;
use foldhash::quality::FixedState;

use super::{CallId, EventId};
use crate::protocol::{Json, JsonRpcId};

/// How many of the latest calls with each key are compared with a retry.
const MAX_CANDIDATES: usize = 64;

/// The calls that wait for a retry, indexed so that a search stays short however many there are.
#[derive(Default)]
pub(super) struct AwaitingInput {
    calls: BTreeMap<WaitingCall, RetryKeys>,
    /// The event at which each call began to wait.
    since: HashMap<CallId, EventId>,
    by_key: BTreeSet<(u64, WaitingCall)>,
}

/// The event at which a call began to wait, and the call. The latest to wait sorts last.
type WaitingCall = (EventId, CallId);

/// Hashes of what a retry should repeat. The `requestState` counts for more than the token.
#[derive(Clone, Copy)]
pub(super) struct RetryKeys {
    state: u64,
    token: u64,
}

impl RetryKeys {
    pub(super) fn new(state: Option<Json>, token: Option<&JsonRpcId>) -> Self {
        let hasher = FixedState::default();
        Self {
            state: hasher.hash_one(("state", state.map(Json::string))),
            token: hasher.hash_one(("token", token)),
        }
    }

    fn both(self) -> [u64; 2] {
        [self.state, self.token]
    }
}

impl AwaitingInput {
    pub(super) fn insert(&mut self, call: CallId, event: EventId, keys: RetryKeys) {
        self.remove(call);
        self.since.insert(call, event);
        self.calls.insert((event, call), keys);
        for key in keys.both() {
            self.by_key.insert((key, (event, call)));
        }
    }

    pub(super) fn remove(&mut self, call: CallId) {
        if let Some(event) = self.since.remove(&call)
            && let Some(keys) = self.calls.remove(&(event, call))
        {
            for key in keys.both() {
                self.by_key.remove(&(key, (event, call)));
            }
        }
    }

    /// The call that a retry most likely continues, among those for which `is_alike` holds.
    ///
    /// A faulty client may alter the state, so the match need not be exact.
    pub(super) fn best_match(
        &self,
        retry: RetryKeys,
        is_alike: impl Fn(CallId) -> bool,
    ) -> Option<CallId> {
        let with_shared_key = retry.both().into_iter().flat_map(|key| {
            let first = (key, (EventId::FIRST, CallId::FIRST));
            let last = (key, (EventId::MAX, CallId::MAX));
            let sharing = self.by_key.range(first..=last).rev();
            sharing.take(MAX_CANDIDATES).map(|(_, waiting)| *waiting)
        });
        let latest = self.calls.keys().rev().take(MAX_CANDIDATES).copied();
        let score = |waiting: &WaitingCall| {
            let keys = self.calls.get(waiting)?;
            Some((
                keys.state == retry.state,
                keys.token == retry.token,
                *waiting,
            ))
        };
        let (_, call) = with_shared_key
            .chain(latest)
            .filter(|(_, call)| is_alike(*call))
            .max_by_key(score)?;
        Some(call)
    }
}
