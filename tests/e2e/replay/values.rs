//! Values that a replay takes from one result and sends in a later request.

use serde_json::Value;

use super::{greeted, replays_clean};
use crate::support::{Sandbox, Server, assert_mentions};

fn order_and_lookup(created: &str) -> Sandbox {
    greeted(&format!(
        r#"3 client call 1 create_order
        4 server result 1 {{"content":[],"structuredContent":{created}}}
        5 client ask 2 tools/call {{"name":"get_order","arguments":{{"id":"8f3a2b1c"}}}}
        6 server result 2 {{"content":[],"structuredContent":{{"id":"8f3a2b1c","item":"book"}}}}"#
    ))
}

/// A server that gives these two results.
fn answering(created: &str, found: &str) -> Server {
    let [first, second] = [created, found]
        .map(|value| format!(r#"receive; answer '{{"content":[],"structuredContent":{value}}}'"#));
    Server::sh(&format!("greet; {first}; {second}; drain"))
}

#[test]
fn the_new_id_is_sent_and_each_report_lists_the_link() {
    let sandbox = order_and_lookup(r#"{"id":"8f3a2b1c"}"#);
    let server = answering(r#"{"id":"9d8c7b6a"}"#, r#"{"id":"9d8c7b6a","item":"book"}"#);
    let run = replays_clean(&sandbox, format!("--record new.jsonl {server}"));
    assert_eq!(
        run.sent("tools/call")[1]["params"]["arguments"]["id"],
        "9d8c7b6a"
    );
    sandbox.run("diff old.jsonl new.jsonl").succeeds();

    let report = |flags| {
        sandbox
            .run(&format!("replay old.jsonl {flags} {server}"))
            .succeeds()
            .to_owned()
    };
    for flags in [
        "",
        "--format junit",
        "--repeat 2",
        "--repeat 2 --format junit",
    ] {
        let source = "from tools/call create_order, id 1, at result.structuredContent.id";
        assert_mentions(
            &report(flags),
            &["9d8c7b6a", source, "to tools/call get_order, id 2"],
        );
    }
    let json: Value = serde_json::from_str(&report("--format json")).unwrap();
    let link = serde_json::json!({
        "source": "tools/call create_order, id 1",
        "path": "result.structuredContent.id",
        "a": "8f3a2b1c",
        "b": "9d8c7b6a",
        "used_by": ["tools/call get_order, id 2"],
    });
    assert_eq!(json["links"], Value::from([link]));
}

#[test]
fn a_wrong_result_or_a_missing_id_fails() {
    let sandbox = order_and_lookup(r#"{"id":"8f3a2b1c"}"#);
    let cases = [
        (
            r#"{"id":"9d8c7b6a"}"#,
            r#"{"id":"9d8c7b6a","item":"pen"}"#,
            r#""book" → "pen""#,
        ),
        (
            r#"{"id":null}"#,
            r#"{"id":"8f3a2b1c","item":"book"}"#,
            "sent as recorded",
        ),
    ];
    for (created, found, phrase) in cases {
        let outcome = sandbox.run(&format!("replay old.jsonl {}", answering(created, found)));
        outcome.exits(1, &[]);
        assert_mentions(&outcome.stdout, &[phrase, "2 same, 1 differs"]);
    }
}

#[test]
fn the_printed_flags_make_a_replay_with_timestamps_pass() {
    let sandbox = order_and_lookup(r#"{"id":"8f3a2b1c","times":["2026-01-01T09:00:00Z"]}"#);
    let server = answering(
        r#"{"id":"9d8c7b6a","times":["2026-03-04T10:11:12Z"]}"#,
        r#"{"id":"9d8c7b6a","item":"book"}"#,
    );
    let outcome = sandbox.run(&format!("replay old.jsonl {server}"));
    outcome.exits(1, &[]);
    let mut lines = outcome.stdout.lines();
    let flags = lines
        .find(|line| line.starts_with("  --ignore-path"))
        .unwrap();
    replays_clean(&sandbox, format!("{flags} {server}"));
}

#[test]
fn a_linked_secret_stays_out_of_the_report() {
    let [old, new] = ["q7Zp4Lm9Xw2Rt5Vb", "h3Kd8Ns1Yc6Fj0Ga"];
    let sandbox = greeted(&format!(
        r#"3 client call 1 login
        4 server result 1 {{"content":[],"structuredContent":{{"access_token":"{old}"}}}}
        5 client ask 2 tools/call {{"name":"me","arguments":{{"as":"{old}"}}}}
        6 server result 2 {{"content":[],"structuredContent":{{}}}}"#
    ));
    sandbox.write("token", new);
    let server = answering(r#"{"access_token":"'"$(cat token)"'"}"#, "{}");
    for format in ["text", "json", "junit"] {
        let outcome = sandbox.run(&format!("replay old.jsonl --format {format} {server}"));
        let report = outcome.succeeds();
        assert_mentions(report, &["result.structuredContent.access_token"]);
        assert!(!report.contains(old) && !report.contains(new), "{report}");
    }
}
