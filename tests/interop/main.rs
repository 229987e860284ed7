//! Tests against the official SDKs and conformance suite.
//!
//! `tests/interop/run` installs them and runs these. Every recording that a test leaves in its
//! sandbox goes through `mcptick check`, and may have only the faults that the test names.

#![cfg(test)]

mod conformance;
mod doctor;
mod export;
mod faults;
mod features;
mod forms;
mod http;
mod mock;
mod peer;
mod preload;
mod proxy;
mod replay;
mod stacks;
mod stdio;
#[expect(dead_code, reason = "the rest of it serves the end-to-end tests")]
#[path = "../support/mod.rs"]
mod support;
