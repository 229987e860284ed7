//! Exports of batches, of shared HTTP recordings, and of parts of a session.

use std::time::Duration;

use serde_json::Value;

use super::*;
use crate::analysis::loaded::Recording;
use crate::recording::RecordingReader;
use crate::testing::script;

fn read(lines: &[u8]) -> Recording {
    Recording::read("test", RecordingReader::from_bytes(lines).unwrap()).unwrap()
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

/// The words of a script for a line of stderr.
fn stderr(line: &str) -> String {
    let text = Value::from(line).to_string().replace(' ', r"\u0020");
    format!(r#"stderr raw "text":{text}"#)
}

/// 300 calls. Call 100 reports progress and fails with a traceback, as does call 200. Call 250 has
/// a sample, and is never answered.
fn long_session() -> Recording {
    let mut script = "legacy\n".to_owned();
    for id in 1..=300 {
        let mut add = |line: &str| script += &format!("{id}000 {line}\n");
        match id {
            100 | 200 => {
                add(&format!("client call {id} report"));
                add(&format!("server progress {id} 3"));
                for line in [
                    "Traceback (most recent call last):",
                    "  File shop.py, line 13, in price",
                    "KeyError: 'price'",
                ] {
                    add(&stderr(line));
                }
                add(&format!(
                    r#"server result {id} {{"content":[],"isError":true}}"#
                ));
            }
            250 => {
                add("client call 250 backup");
                script += r#"250900 recorder tree "pid":101,"started":250010000,"command":["sleep","600"]"#;
                script += "\n";
            }
            _ => {
                add(&format!("client call {id} fine"));
                add(&format!(r#"server result {id} {{"content":[]}}"#));
            }
        }
    }
    recording(&format!("{script}400000 recorder end"))
}

fn markdown_of(recording: &Recording) -> String {
    let mut report = Vec::new();
    markdown::write(&whole(recording), &mut report).unwrap();
    String::from_utf8(report).unwrap()
}

#[track_caller]
fn assert_in_order(text: &str, phrases: &[&str]) {
    let mut rest = text;
    for phrase in phrases {
        let Some((_, after)) = rest.split_once(phrase) else {
            panic!("{phrase:?} is missing or too early in:\n{text}");
        };
        rest = after;
    }
}

#[test]
fn markdown_leads_with_each_failure_and_drops_healthy_calls() {
    let report = markdown_of(&long_session());
    let phrases = [
        "### Calls that went wrong",
        "tools/call backup",
        "Process: The server (pid 101) was asleep",
        "tools/call report",
        "the same in 1 more call: `200`",
        "Last progress: 3/5",
        "File shop.py, line 13, in price\nKeyError: 'price'",
        "### Timeline",
    ];
    assert_in_order(&report, &phrases);
    assert_eq!(report.matches("line 13, in price").count(), 1, "{report}");
    assert!(report.matches("tools/call fine").count() < 10, "{report}");
}

#[test]
fn markdown_fits_an_issue_and_keeps_a_rare_failure_among_many() {
    let mut script = "legacy\n".to_owned();
    for id in 1..=300 {
        let tool = if id == 290 { "rare" } else { "noisy" };
        let mut lines = vec!["Traceback (most recent call last):".to_owned()];
        lines.extend((0..30).map(|frame| format!("  File {frame} {}", "`\u{1}é".repeat(40))));
        lines.push(format!("ValueError: {tool} {id}"));
        script += &format!("{id}000 client call {id} {tool}\n");
        for line in lines {
            script += &format!("{id}001 {}\n", stderr(&line));
        }
        script += &format!("{id}002 server result {id} {{\"content\":[],\"isError\":true}}\n");
    }
    let report = markdown_of(&recording(&script));
    assert!(report.chars().count() < 65_536, "{}", report.len());
    let phrases = [
        "lines left out",
        "\nValueError: rare 290",
        "more, which `mcptick show`",
    ];
    assert_in_order(&report, &phrases);
}

#[test]
fn markdown_keeps_the_traceback_of_a_crash_between_calls() {
    let mut script = "legacy\n".to_owned();
    for line in [
        "Traceback (most recent call last):",
        "  File worker.py, line 7, in flush",
        "OSError: disk full",
    ] {
        script += &format!("5000 {}\n", stderr(line));
    }
    let report = markdown_of(&recording(&(script + r#"5001 server exit "code":1"#)));
    let phrases = [
        "server-crash",
        "### Other errors",
        "in flush",
        "### Timeline",
    ];
    assert_in_order(&report, &phrases);
}

#[test]
fn the_page_opens_on_the_failures_and_has_each_story_in_its_row() {
    let recording = long_session();
    let mut page = Vec::new();
    html::write(&whole(&recording), &mut page).unwrap();
    let page = String::from_utf8(page).unwrap();
    let sections = [
        "What went wrong",
        "KeyError: 'price'",
        r#"id="trouble" checked"#,
        "<h2>Tools",
    ];
    assert_in_order(&page, &sections);

    let row_of = |name: &str| {
        let mut rows = page.split(r#"<details class="row "#).skip(1);
        rows.find(|row| row.contains(name)).unwrap()
    };
    let story = [
        "tool-error after",
        "3/5",
        "KeyError: 'price' <small>3 lines",
        "in price",
        "request",
        "isError",
    ];
    assert_in_order(row_of("tools/call report"), &story);
    assert_in_order(
        row_of("tools/call backup"),
        &["<dt>Finding", "<dt>Process", "was asleep"],
    );

    for link in page.split(r##"href="#"##).skip(1) {
        let (anchor, _) = link.split_once('"').unwrap();
        assert_eq!(
            page.matches(&format!(" id=\"{anchor}\"")).count(),
            1,
            "{anchor}"
        );
    }
}
