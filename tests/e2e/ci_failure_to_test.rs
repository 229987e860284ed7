//! From a CI job that was killed to a regression test, as `docs/guides/flaky-ci.md` tells it.

use std::time::Duration;

use rmcp::ServiceExt as _;
use rmcp::model::CallToolRequestParams;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{MCPTICK, Recording, Sandbox, Server, assert_mentions, eventually};

fn flaky() -> Server {
    Server::new([
        MCPTICK,
        "demo",
        "--serve",
        "--stall-every",
        "3",
        "--count-in",
        "starts",
    ])
}

/// A test suite's session through the proxy. If it stalls, it is killed as a CI timeout would do.
fn run_the_suite(sandbox: &Sandbox, file: &str, stalls: bool) {
    let mut host = sandbox.start_on_pipes(&format!("proxy --record {file} {}", flaky()));
    let line = |mut message: Value| {
        message["jsonrpc"] = "2.0".into();
        format!("{message}\n")
    };
    let client = json!({ "name": "suite", "version": "1" });
    let params =
        json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client });
    host.send(line(
        json!({ "id": 1, "method": "initialize", "params": params }),
    ));
    host.stdout().line();
    host.send(line(json!({ "method": "notifications/initialized" })));
    let params = json!({ "name": "echo", "arguments": { "text": "hi" } });
    host.send(line(
        json!({ "id": 2, "method": "tools/call", "params": params }),
    ));
    if stalls {
        eventually(|| {
            let recording = Recording::read(&sandbox.path(file));
            // `check` blames no server for a wait of less than 5 s.
            let has_waited = recording.events("alive").len() > 5;
            if has_waited {
                Ok(())
            } else {
                Err(recording.to_string())
            }
        });
        host.signal(Signal::KILL);
        host.wait();
    } else {
        assert_mentions(&host.stdout().line(), &["hi"]);
        host.disconnect();
    }
    sandbox.assert_no_process_is_left();
}

/// Whether rmcp's client gets an answer from a mock of the recording. It must get through the
/// handshake either way.
fn mock_answers(sandbox: &Sandbox, file: &str, patience: Duration) -> bool {
    let mut command = tokio::process::Command::from(sandbox.program(MCPTICK));
    let piped = std::process::Stdio::piped;
    command
        .args(["mock", file])
        .stdin(piped())
        .stdout(piped())
        .kill_on_drop(true);
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    runtime.block_on(async {
        let mut mock = command.spawn().unwrap();
        let pipes = (mock.stdout.take().unwrap(), mock.stdin.take().unwrap());
        let client = ().serve(pipes).await.unwrap();
        let arguments = json!({ "text": "hi" }).as_object().unwrap().clone();
        let call = client.call_tool(CallToolRequestParams::new("echo").with_arguments(arguments));
        tokio::time::timeout(patience, call)
            .await
            .map(Result::unwrap)
            .is_ok()
    })
}

#[test]
fn a_stall_is_recorded_named_reproduced_fixed_and_mocked() {
    let sandbox = Sandbox::new();
    for (file, stalls) in [
        ("good.jsonl", false),
        ("also-good.jsonl", false),
        ("ci.jsonl", true),
    ] {
        run_the_suite(&sandbox, file, stalls);
    }

    sandbox.run("check good.jsonl").succeeds();
    let check = sandbox.run("check ci.jsonl");
    check.exits(1, &[]);
    assert_mentions(&check.stdout, &["unanswered", "tools/call", "id 2"]);

    let hunt = "replay ci.jsonl --repeat 6 --jobs 3 --deadline 3s --record odd/";
    let flaky = sandbox.run(&format!("{hunt} --yes"));
    flaky.exits(1, &["--stall-every 3"]);
    assert_mentions(
        &flaky.stdout,
        &["2 of 6 runs: tools/call unanswered", "odd/run-"],
    );
    assert_eq!(std::fs::read_dir(sandbox.path("odd")).unwrap().count(), 2);

    let fixed = sandbox.run(&format!("{hunt} {}", Server::demo()));
    assert_mentions(
        fixed.succeeds(),
        &["6 of 6 runs: fixed", "6 passed, 0 failed"],
    );

    assert!(mock_answers(
        &sandbox,
        "good.jsonl",
        crate::support::TIMEOUT
    ));
    assert!(!mock_answers(&sandbox, "ci.jsonl", Duration::from_secs(1)));
}
