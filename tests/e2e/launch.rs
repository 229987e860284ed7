//! `check` and `export` on the recordings of one start of a host.

use serde_json::{Value, json};

use crate::support::{Sandbox, assert_mentions, script};

/// A server under Gemini CLI that is ready after `ready` milliseconds, followed by `rest`.
fn server(name: &str, ready: u64, rest: &str) -> String {
    script::recording(&format!(
        r#"header "name":"{name}","started":"2026-01-01T00:00:00Z","launch":{{"id":"L1"}}
        0 server spawn
        1 client ask 0 initialize {{"protocolVersion":"2025-11-25","clientInfo":{{"name":"gemini-cli-mcp-client"}}}}
        {ready} server result 0 {{$INITIALIZED}}
        {ready} client notify initialized {{}}
        {ready} client ask 1 tools/list
        {ready} server result 1 {{"tools":[{{"name":"echo","inputSchema":{{"type":"object"}}}}]}}
        {rest}
        9000 recorder end"#
    ))
}

fn sandbox(slow_name: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("run")).unwrap();
    let call = "8500 client call 2 echo\n8600 server result 2 {\"content\":[]}";
    sandbox.write("run/a.jsonl", server("quick", 400, call));
    sandbox.write("run/b.jsonl", script::recording("legacy\n50 recorder end"));
    sandbox.write("run/c.jsonl", server(slow_name, 8000, ""));
    sandbox
}

#[test]
fn check_prints_the_launch_and_then_its_sessions() {
    let outcome = sandbox("slow").run("check run");
    let text = outcome.succeeds();
    let in_order = [
        "LAUNCH Gemini CLI · 2 servers",
        "slow held the first turn for 8.0s; quick was ready after 400ms.",
        "Gemini CLI waits until each server is ready",
        "PASS run/a.jsonl",
        "host or model 500ms · waiting for slow 7.6s",
        "may be the model's or the user's time",
        "run/c.jsonl:3: warning[held-first-turn] server side",
        "PASS run/b.jsonl",
    ];
    let positions = in_order.map(|phrase| text.find(phrase).expect(text));
    assert!(positions.is_sorted(), "{text}");
}

#[test]
fn json_gives_each_session_its_name_and_launch() {
    let outcome = sandbox("slow").run("check run --format json");
    let sessions: Vec<Value> = outcome
        .succeeds()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let found: Value = sessions
        .iter()
        .map(|session| json!([session["name"], session["launch"]["id"]]))
        .collect();
    assert_eq!(
        found,
        json!([["quick", "L1"], [null, null], ["slow", "L1"]])
    );
    assert_eq!(sessions[0]["launch"]["servers"][1]["first_turn"], "held");
    assert_eq!(sessions[0]["findings"], json!([]));
    assert_eq!(
        sessions[0]["first_turn"]["sides_ms"]["other-server"],
        7600.0
    );
}

#[test]
fn one_recording_is_judged_with_the_siblings_beside_it() {
    let outcome = sandbox("slow").run("check run/a.jsonl --fail-on warning");
    assert_mentions(
        outcome.succeeds(),
        &["waiting for slow 7.6s", "1 session: 1 passed"],
    );
}

#[test]
fn exports_show_the_launch_with_names_as_text() {
    let sandbox = sandbox("<b>slow");
    let page = sandbox.run("export run --format html");
    let page = page.succeeds();
    assert_mentions(
        page,
        &[
            "&lt;b&gt;slow held the first turn",
            "The requests to quick",
            "held-first-turn",
        ],
    );
    assert!(!page.contains("<b>slow"));
    let report = sandbox.run("export run/a.jsonl --format markdown");
    assert_mentions(report.succeeds(), &["### Launch", "waiting for <b>slow"]);
}

#[test]
fn the_uri_of_a_siblings_resource_stays_out_of_an_export() {
    let sandbox = sandbox("slow");
    let read = r#"8100 client ask 2 resources/read {"uri":"file:///private/notes"}"#;
    sandbox.write("run/c.jsonl", server("slow", 8000, read));
    let page = sandbox.run("export run/a.jsonl --format html");
    assert_mentions(page.succeeds(), &["<title>resources/read: "]);
    assert!(!page.succeeds().contains("private/notes"));
}
