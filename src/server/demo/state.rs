//! The state that all clients of one demo server share.

use std::hash::{BuildHasher as _, Hash, RandomState};
use std::io::Write as _;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::subscribers::SubscriberList;
use super::task::DemoTaskStore;

/// What one client's calls can change for the others.
#[derive(Default)]
pub(super) struct DemoState {
    pub(super) subscribers: SubscriberList,
    /// The tasks of the modern era, which belong to no session.
    pub(super) tasks: DemoTaskStore,
    /// The value of `demo://counter`.
    counter: AtomicU64,
    /// Whether the tool, the resource and the prompt named `extra` exist.
    has_extra: AtomicBool,
    /// Whether the tool `bad-header` exists.
    has_bad_tool: AtomicBool,
    issued_ids: AtomicU64,
    /// The time until which the server is to leave its stdin unread.
    input_pause: Mutex<Option<Instant>>,
    signing_key: RandomState,
}

impl DemoState {
    pub(super) fn counter(&self) -> u64 {
        self.counter.load(Relaxed)
    }

    /// Returns the new value.
    pub(super) fn increment_counter(&self) -> u64 {
        self.counter.fetch_add(1, Relaxed) + 1
    }

    pub(super) fn has_extra(&self) -> bool {
        self.has_extra.load(Relaxed)
    }

    /// Returns the new value.
    pub(super) fn toggle_extra(&self) -> bool {
        !self.has_extra.fetch_not(Relaxed)
    }

    pub(super) fn has_bad_tool(&self) -> bool {
        self.has_bad_tool.load(Relaxed)
    }

    pub(super) fn add_bad_tool(&self) {
        self.has_bad_tool.store(true, Relaxed);
    }

    /// Makes the server leave its stdin unread for this long.
    pub(super) fn pause_input(&self, duration: Duration) {
        *self.input_pause.lock() = Some(Instant::now() + duration);
    }

    /// The end of the pause that a tool has asked for since the last call of this function.
    pub(super) fn take_input_pause(&self) -> Option<Instant> {
        self.input_pause.lock().take()
    }

    /// A digest that only this process can make. It is only strong enough for a demo.
    pub(super) fn sign(&self, value: impl Hash) -> String {
        format!("{:016x}", self.signing_key.hash_one(value))
    }

    /// A new id for a task or a request, which a client cannot predict.
    pub(super) fn fresh_id(&self) -> String {
        self.sign(self.issued_ids.fetch_add(1, Relaxed))
    }
}

/// Writes a line of the server's own log. A closed stderr is ignored.
pub(super) fn log_to_stderr(line: &str) {
    _ = writeln!(std::io::stderr(), "{line}");
}
