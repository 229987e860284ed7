//! HTTP, against the demo server and against mocks that misbehave.

mod credentials;
mod doctor;
mod export;
mod failures;
mod leaks;
mod legacy;
mod login;
mod mock;
mod modern;
mod proxy;
mod recovery;
pub(crate) mod wire;

use crate::support::{HttpServer, Recording, Sandbox};

/// Each HTTP exchange in a few words.
fn summaries(recording: &Recording) -> Vec<String> {
    recording
        .exchanges()
        .iter()
        .map(|exchange| exchange.summary())
        .collect()
}

#[test]
fn each_era_and_transport_is_spoken() {
    for (path, flags, transport, revision) in [
        ("/mcp", "", "http", "2026-07-28"),
        ("/mcp", "--protocol legacy", "http", "2025-11-25"),
        (
            "/mcp",
            "--protocol 2025-03-26 --transport http",
            "http",
            "2025-03-26",
        ),
        ("/sse", "", "sse", "2025-11-25"),
        (
            "/sse",
            "--protocol 2024-11-05 --transport sse",
            "sse",
            "2024-11-05",
        ),
    ] {
        let sandbox = Sandbox::new();
        let demo = HttpServer::demo(path);
        let outcome = sandbox.run(&format!("call echo --arg text=hi {flags} {demo}"));
        assert_eq!((outcome.succeeds(), &*outcome.stderr), ("hi\n", ""));
        let recording = sandbox.recording();
        assert_eq!(
            (recording.transport(), recording.revision()),
            (transport, revision)
        );
    }
}

#[test]
fn a_pinned_transport_has_no_fallback() {
    let sandbox = Sandbox::new();
    let demo = HttpServer::demo("/sse");
    sandbox
        .run(&format!("list --transport http {demo}"))
        .fails(3, &["HTTP 40"]);
    assert!(
        summaries(&sandbox.recording())
            .iter()
            .all(|summary| summary.starts_with("POST"))
    );
}
