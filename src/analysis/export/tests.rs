//! Exports of batches, of shared HTTP recordings, and of parts of a session.

use std::time::Duration;

use serde_json::Value;

use super::*;
use crate::analysis::loaded::Recording;
use crate::recording::RecordingReader;
use crate::testing::script;

fn read(lines: &[u8]) -> Recording {
    Recording::read("test", RecordingReader::to_the_end(lines).unwrap()).unwrap()
}

fn recording(script: &str) -> Recording {
    let dated = format!("header \"started\":\"2026-01-01T00:00:00Z\"\n{script}");
    read(script::recording(&dated).as_bytes())
}

fn whole(recording: &Recording) -> SessionExcerpt<'_> {
    let everything = RowSelection::new(None, None, "").unwrap();
    SessionExcerpt::new(recording, None, &everything).unwrap()
}

/// The rules that have a finding in the part between two times, in seconds.
fn rules_in_part(recording: &Recording, from: u64, to: u64) -> Vec<String> {
    let [from, to] = [from, to].map(|seconds| Some(Duration::from_secs(seconds)));
    let selection = RowSelection::new(from, to, "").unwrap();
    let excerpt = SessionExcerpt::new(recording, None, &selection).unwrap();
    let mut lines = Vec::new();
    native::write(&excerpt, &mut lines).unwrap();
    let findings = read(&lines).findings();
    findings
        .iter()
        .map(|finding| finding.rule.to_string())
        .collect()
}

#[test]
fn a_part_keeps_a_crash_only_if_the_crash_is_in_it_or_hit_one_of_its_calls() {
    let recording = recording(
        r#"legacy
           1000 client call 1 fine
           1010 server result 1 {"content":[]}
           10000 client call 2 fatal
           20000 server eof
           20001 server exit "code":1
           20002 recorder end"#,
    );
    let has_crash =
        |from, to| rules_in_part(&recording, from, to).contains(&"server-crash".to_owned());
    assert!(!has_crash(0, 2), "the crash came later");
    assert!(has_crash(10, 11), "the crash ended a selected call");
    assert!(has_crash(19, 21));
}

#[test]
fn an_open_listen_does_not_bring_a_later_crash_into_a_part() {
    let recording = recording(
        r#"modern host
           100 client ask 1 subscriptions/listen {"notifications":{},$META}
           110 server ack 1
           20000 server eof
           20001 server exit "code":1
           20002 recorder end"#,
    );
    assert_eq!(rules_in_part(&recording, 0, 2), [] as [&str; 0]);
    assert_eq!(rules_in_part(&recording, 19, 21), ["server-crash"]);
}

#[test]
fn a_part_leaves_out_the_crash_of_an_earlier_process() {
    let recording = recording(
        r#"legacy
           1000 server exit "code":1
           5000 server spawn
           5001 client ask 0 initialize {"protocolVersion":"2025-11-25"}
           5002 server result 0 {$INITIALIZED}
           5003 client notify initialized {}
           6000 client call 1 fine
           6010 server result 1 {"content":[]}
           7000 recorder end"#,
    );
    assert!(!rules_in_part(&recording, 6, 7).contains(&"server-crash".to_owned()));
}

#[test]
fn each_message_of_a_batch_is_a_har_entry_with_its_own_body() {
    let recording = recording(
        r#"0 client msg [{"jsonrpc":"2.0","id":1,"method":"a"},{"jsonrpc":"2.0","id":2,"method":"b"},{"jsonrpc":"2.0","method":"c"}]
           5 server msg [{"jsonrpc":"2.0","id":2,"result":"B"},{"jsonrpc":"2.0","id":1,"result":"A"}]"#,
    );
    let mut har = Vec::new();
    har::write(&whole(&recording), &mut har).unwrap();
    let har: Value = serde_json::from_slice(&har).unwrap();
    let [a, b, c] = &har["log"]["entries"].as_array().unwrap()[..] else {
        panic!("{har}")
    };
    assert_eq!(
        a["response"]["content"]["text"],
        r#"{"jsonrpc":"2.0","id":1,"result":"A"}"#
    );
    assert_eq!(
        b["request"]["postData"]["text"],
        r#"{"jsonrpc":"2.0","id":2,"method":"b"}"#
    );
    assert_eq!(c["request"]["url"], "http://server.invalid/c");
}

#[test]
fn a_span_has_the_revision_of_its_own_client() {
    let client = |name: &str, exchange: u8, revision: &str| {
        format!(
            r#"0 client@{exchange}0 POST
               0 client@{exchange}0 ask 0 initialize {{}}
               0 server@{exchange}0 status 200 mcp-session-id={name}
               0 server@{exchange}0 result 0 {{"protocolVersion":"{revision}"}}
               0 client@{exchange}1 POST mcp-session-id={name}
               0 client@{exchange}1 call 1 {name}
               "#
        )
    };
    let recording = recording(&(client("old", 1, "2025-03-26") + &client("new", 2, "2025-11-25")));
    let options = otlp::TraceOptions {
        has_payloads: false,
        resource: Vec::new(),
    };
    let batches = otlp::batches(&whole(&recording), &options).unwrap();
    let request: Value = serde_json::from_slice(&batches[0].to_json().unwrap()).unwrap();
    let spans = request["resourceSpans"][0]["scopeSpans"][0]["spans"]
        .as_array()
        .unwrap();
    for (name, revision) in [
        ("tools/call old", "2025-03-26"),
        ("tools/call new", "2025-11-25"),
    ] {
        let span = spans.iter().find(|span| span["name"] == name).unwrap();
        assert!(span["attributes"].to_string().contains(revision), "{span}");
    }
}

#[test]
fn a_part_keeps_the_cause_of_its_call_and_does_not_gain_that_of_another() {
    let recording = recording(
        r#"legacy
           1000 client call 1 lock
           2100 recorder tree "pid":100,"stdin":"reading"
           5000 client call 2 run
           6100 recorder tree "pid":101,"started":5010000,"command":["sleep","600"]
           20000 recorder end"#,
    );
    for (query, position, kind) in [("lock", 0, "idle"), ("run", 1, "child")] {
        let selection = RowSelection::new(None, None, query).unwrap();
        let excerpt = SessionExcerpt::new(&recording, None, &selection).unwrap();
        let mut lines = Vec::new();
        native::write(&excerpt, &mut lines).unwrap();
        let cause = read(&lines).findings().remove(position).blocked_on;
        assert_eq!(cause.unwrap().kind.name(), kind);
    }

    let mut page = Vec::new();
    html::write(&whole(&recording), &mut page).unwrap();
    let page = String::from_utf8(page).unwrap();
    assert!(page.contains("processes: sleep 101 sleeping"), "{page}");
    assert!(page.contains("<small>child sleep 600</small>"), "{page}");
}

#[test]
fn a_part_keeps_a_finding_whose_case_is_past_the_cited_ones() {
    let mut script = "legacy\n".to_owned();
    for id in 1..=30 {
        script += &format!("{id}00 client call {id} tool{id}\n");
        script += &format!("{id}01 server result {id} {{\"content\":7}}\n");
    }
    let recording = recording(&script.replace("tool30", "last"));
    let selection = RowSelection::new(None, None, "tool:last").unwrap();
    let excerpt = SessionExcerpt::new(&recording, None, &selection).unwrap();
    let findings = excerpt.report().findings;
    assert!(
        findings
            .iter()
            .any(|finding| finding.rule.0 == "invalid-result")
    );
}
