//! Tests of the real binary. They need no network, and no server beyond `sh`.
//!
//! Every run also checks that mcptick leaves no process behind and, on a terminal, restores it.

#![cfg(test)]

mod bad_input;
mod commands;
mod deadlines;
mod protocol;
mod recording;
mod rmcp_peer;
mod servers;
mod shutdown;
#[path = "../support/mod.rs"]
mod support;
mod terminal;
mod tui;
mod wrap;
