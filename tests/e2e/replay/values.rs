//! Values that a replay takes from one result and sends in a later request.

use serde_json::Value;

use super::{greeted, recorded, replays_clean};
use crate::support::{HttpServer, Sandbox, Server, assert_mentions};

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

#[test]
fn a_mirrored_header_gets_the_new_value_too() {
    let mut script = String::new();
    let calls = [
        ("", r#""echo","arguments":{"text":"9d8c7b6a"}"#, "8f3a2b1c"),
        (
            "mcp-param-region=8f3a2b1c",
            r#""route","arguments":{"region":"8f3a2b1c"}"#,
            "Routed␣to␣8f3a2b1c␣with␣priority␣0",
        ),
    ];
    for (id, (header, call, text)) in (1..).zip(calls) {
        let content = format!(r#"[{{"type":"text","text":"{text}"}}]"#);
        script += &format!(
            r#"{id} client@{id} POST mcp-protocol-version=2026-07-28 {header}
            {id} client@{id} ask {id} tools/call {{"name":{call},$META}}
            {id} server@{id} status 200 content-type=application/json
            {id} server@{id} result {id} {{"resultType":"complete","isError":false,"content":{content}}}
            {id} server@{id} close
            "#
        );
    }
    // The demo server refuses a call whose header differs from its argument.
    let run = replays_clean(&recorded(&script), HttpServer::demo("/mcp"));
    let route = &run.sent("tools/call")[1]["params"];
    assert_eq!(route["arguments"]["region"], "9d8c7b6a");
}

#[test]
fn a_value_comes_from_a_task_and_goes_into_each_input_round() {
    let task = |id: &str| {
        let result = format!(r#"{{"content":[],"structuredContent":{{"id":"{id}"}}}}"#);
        format!(r#"{{"taskId":"t","status":"completed","result":{result}}}"#)
    };
    let started = r#"{"resultType":"task","taskId":"t","status":"working"}"#;
    let again = r#"{"resultType":"input_required","requestState":"s"}"#;
    let done = r#"{"resultType":"complete","content":[]}"#;
    let call = r#""name":"use","arguments":{"id":"8f3a2b1c"},$META"#;
    let sandbox = recorded(&format!(
        r#"0 server spawn
        1 client ask 1 tools/call {{"name":"build",$META}}
        2 server result 1 {started}
        3 client ask 2 tasks/get {{"taskId":"t",$META}}
        4 server result 2 {}
        5 client ask 3 tools/call {{{call}}}
        6 server result 3 {again}
        7 client ask 4 tools/call {{{call},"requestState":"s"}}
        8 server result 4 {done}"#,
        task("8f3a2b1c")
    ));
    let answers = [started, &task("9d8c7b6a"), again, done];
    let script = answers.map(|answer| format!("receive; answer '{answer}'; "));
    let server = Server::sh(&(script.concat() + "drain"));
    let run = replays_clean(&sandbox, server);
    let calls = run.sent("tools/call");
    let ids = calls[1..]
        .iter()
        .map(|call| &call["params"]["arguments"]["id"]);
    assert_eq!(Vec::from_iter(ids), ["9d8c7b6a"; 2]);
}
