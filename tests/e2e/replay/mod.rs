//! `mcptick replay`

mod clients;
mod consent;
mod findings;
mod outcomes;
mod repeat;
mod secrets;
mod shrink;
mod stalls;
mod timing;
mod values;

use std::fmt::Display;

use serde_json::Value;

use crate::support::{Recording, Sandbox, json_word, script};

const INITIALIZE_PARAMS: &str = r#"{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"host","version":"1"}}"#;
const GREETING: &str = r#"{"protocolVersion":"2025-06-18","capabilities":{},"serverInfo":{"name":"sh","version":"1"}}"#;

/// A sandbox whose `old.jsonl` is this [`script`].
fn recorded(script: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("old.jsonl", script::recording(script));
    sandbox
}

/// Like [`recorded`], after the start and the handshake of a stdio server that answers as
/// `server.sh` does.
fn greeted(script: &str) -> Sandbox {
    recorded(&format!(
        r#"0 server spawn
        0 client ask 0 initialize {INITIALIZE_PARAMS}
        1 server result 0 {GREETING}
        2 client msg {{"jsonrpc":"2.0","method":"notifications/initialized"}}
        {script}"#
    ))
}

/// Replays `old.jsonl`, checks that every call is the same, and returns the new run.
#[track_caller]
fn replays_clean(sandbox: &Sandbox, rest: impl Display) -> Recording {
    let outcome = sandbox.run(&format!("replay old.jsonl --format json {rest}"));
    let report: Value = serde_json::from_str(outcome.succeeds()).unwrap();
    let calls = report["calls"].as_array().unwrap();
    assert!(
        !calls.is_empty() && calls.iter().all(|call| call["verdict"] == "same"),
        "{report:#}"
    );
    Recording::read(&sandbox.path(report["recording"].as_str().unwrap()))
}
