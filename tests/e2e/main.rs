//! Tests of the real binary. They need no network beyond loopback, and no server beyond `sh`.
//!
//! Every run also checks that mcptick leaves no process behind and, on a terminal, restores it.

#![cfg(test)]

mod answers;
mod bad_input;
mod check;
mod ci_failure_to_test;
mod commands;
mod config_file;
mod deadlines;
mod diff;
mod doctor;
mod export;
mod external_editor;
mod faults;
mod file_encodings;
mod frozen;
mod home;
mod host_tools;
mod http;
mod idle_redraws;
mod import;
mod import_verdicts;
mod injected_faults;
mod kills;
mod lasting;
mod launch;
mod launch_screen;
mod limits;
mod long_session_to_test;
mod mock;
mod negotiation;
mod protocol_features;
mod proxy;
mod recording;
mod replay;
mod rmcp_peer;
mod run;
mod scenarios;
mod servers;
mod show;
mod shutdown;
mod stacks;
mod stalls;
mod stuck_demo;
#[path = "../support/mod.rs"]
mod support;
mod terminal;
mod test_files;
mod tui;
mod tui_results;
mod workbench;
mod wrap;
