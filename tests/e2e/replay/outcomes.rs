//! What a replay says, and how it exits.

use serde_json::{Value, json};

use super::{Script, replays_clean};
use crate::support::{Sandbox, Server, assert_mentions};

fn clock(at: &str, zone: &str) -> Value {
    let text = json!({ "at": at, "zone": zone }).to_string();
    json!({ "content": [{ "type": "text", "text": text }] })
}

fn answering(result: &Value) -> Server {
    Server::sh(&format!("greet; receive; answer '{result}'; drain"))
}

fn stalled() -> Sandbox {
    Script::greeted().call(3, 2, "echo").eof(3_600_000).saved()
}

#[test]
fn a_changed_value_fails_in_every_format_until_it_is_ignored() {
    let sandbox = Script::greeted().call(3, 1, "now").answer(4, 1, clock("9:00", "UTC")).saved();
    let server = answering(&clock("9:05", "UTC"));
    let run = |flags| sandbox.run(&format!("replay old.jsonl {flags} {server}"));
    let text = run("");
    text.exits(1, &["really calls these tools: now"]);
    assert_mentions(&text.stdout, &["differs", "tools/call now, id 1", r#""9:00" → "9:05""#]);

    let report: Value = serde_json::from_str(&run("--format json").stdout).unwrap();
    assert_eq!(report["passed"], false);
    assert_eq!(report["calls"][1]["differences"][0]["b"], "9:05");

    let junit = run("--format junit");
    junit.exits(1, &["1 differs"]);
    let document = roxmltree::Document::parse(&junit.stdout).unwrap();
    let root = document.root_element();
    assert_eq!([root.attribute("tests"), root.attribute("failures")], [Some("2"), Some("1")]);

    replays_clean(&sandbox, format!("--ignore-path '**.at' {server}"));
    run("--ignore-path '**.zone'").exits(1, &[]);
}

#[test]
fn a_stall_fails_until_it_is_fixed() {
    let sandbox = stalled();
    let again =
        sandbox.run(&format!("replay old.jsonl --deadline 1s {}", Server::sh("greet; drain")));
    again.exits(1, &[]);
    assert_mentions(&again.stdout, &["Reproduced: tools/call echo, id 2", "no answer within 1"]);

    // The hour for which the client waited is not waited again.
    let fixed = sandbox.run(&format!("replay old.jsonl {}", answering(&json!({}))));
    assert_mentions(fixed.succeeds(), &["2 calls: 1 same, 1 fixed"]);
}

#[test]
fn an_answer_after_the_deadline_does_not_count() {
    let sandbox = Script::greeted()
        .call(3, 1, "slow")
        .answer(4, 1, json!({}))
        .call(5, 2, "next")
        .answer(6, 2, json!({}))
        .saved();
    let server = Server::sh("greet; receive; receive; id=1; answer '{}'; id=2; answer '{}'; drain");
    let outcome = sandbox.run(&format!("replay old.jsonl --deadline 1s {server}"));
    outcome.exits(1, &[]);
    assert_mentions(&outcome.stdout, &["no answer within 1", "3 calls: 2 same, 1 differs"]);
}

#[test]
fn a_crash_is_named_and_what_follows_is_not_sent() {
    let sandbox = Script::greeted()
        .call(3, 1, "first")
        .answer(4, 1, json!({}))
        .call(3_600_000, 2, "second")
        .answer(3_600_001, 2, json!({}))
        .saved();
    let outcome =
        sandbox.run(&format!("replay old.jsonl {}", Server::sh("greet; receive; exit 7")));
    outcome.exits(1, &[]);
    assert_mentions(&outcome.stdout, &["exited with code 7", "1 differs, 1 not sent"]);
}

#[test]
fn a_server_that_cannot_be_started_is_no_difference() {
    for flags in ["", "--repeat 3"] {
        stalled().run(&format!("replay old.jsonl {flags} -- ./absent")).exits(3, &["cannot start"]);
    }
}

#[test]
fn a_partial_request_is_left_out_and_a_partial_handshake_stops_the_replay() {
    let partial = |id, method| json!({ "msg": { "jsonrpc": "2.0", "id": id, "method": method }, "partial": true });
    let server = Server::sh("greet; drain");
    let sandbox = Script::greeted().event(3, "client", partial(1, "tools/call")).saved();
    let outcome = sandbox.run(&format!("replay old.jsonl {server}"));
    assert_mentions(outcome.succeeds(), &["Not replayed: tools/call, id 1, because only a part"]);
    assert!(sandbox.recording().sent("tools/call").is_empty());

    let sandbox = Script::greeted().event(3, "client", partial(1, "initialize")).saved();
    let outcome = sandbox.run(&format!("replay old.jsonl {server}"));
    outcome.fails(2, &["initialize request cannot be replayed"]);
}

#[test]
fn without_the_servers_side_each_request_waits_and_only_silence_fails() {
    let mut script = Script::greeted().call(2, 1, "echo").eof(2);
    script.0.retain(|line| line["from"] != "server");
    let sandbox = script.with_header("lacks", json!(["server", "times"])).saved();
    let outcome = sandbox.run(&format!("replay old.jsonl {}", answering(&json!({}))));
    assert_mentions(outcome.succeeds(), &["2 calls: 2 not compared"]);
    let silent = Server::sh("greet; drain");
    sandbox.run(&format!("replay old.jsonl --deadline 1s {silent}")).exits(1, &[]);
}
