//! Tests of the texts and the JSON of `mcptick show`.

use serde_json::{Value, json};

use super::*;
use crate::analysis::loaded::Recording;
use crate::analysis::model::Cursor;
use crate::analysis::report::{Report, ReportRedaction};
use crate::analysis::timeline::filter::RowFilter;
use crate::recording::RecordingReader;
use crate::recording::redact::Redactor;
use crate::testing::script;

const TRACEBACK: &str = r#"legacy
    100 client ask 1 tools/call {"name":"total","arguments":{"cart":"c1"},"_meta":{"progressToken":1}}
    110 server progress 1 3
    120 stderr text Traceback (most recent call last):
    120 stderr raw "text":"␣␣File␣shop.py,␣line␣7"
    120 stderr text KeyError: 'c1'
    130 server result 1 {"isError":true,"content":[{"type":"text","text":"no␣cart"}]}
    5000 client call 2 other
    5001 stderr text about the other call
    5010 server result 2 {"content":[]}"#;

fn run() -> RecordingName {
    RecordingName::File("run".to_owned())
}

fn read(script: &str) -> Recording {
    let lines = script::recording(script);
    Recording::read(
        "run",
        RecordingReader::from_bytes(lines.as_bytes()).unwrap(),
    )
    .unwrap()
}

fn at<T>(recording: &Recording, cursor: Cursor, use_it: impl FnOnce(&ShownSession) -> T) -> T {
    let store = recording.store();
    let labels = RequestLabels::of(&recording.session().at(cursor));
    let redaction = ReportRedaction::new(Redactor::new(&[], Vec::new()));
    redaction.learn(recording.session(), &store);
    use_it(&ShownSession::new(
        &recording.analysis,
        cursor,
        &store,
        &labels,
        &redaction,
    ))
}

fn timeline(script: &str, filter: &str, max_rows: usize) -> String {
    let recording = read(script);
    let report = Report::new("run", &recording.analysis, false);
    at(&recording, recording.view().cursor(), |session| {
        let parsed = RowFilter::parse(filter).unwrap();
        ShownTimeline::new(session, &report, &parsed, max_rows).text(
            &run(),
            filter,
            TextLength::Short,
        )
    })
}

fn call(script: &str, id: &str) -> ShownCall {
    let recording = read(script);
    at(&recording, recording.view().cursor(), |session| {
        ShownCall::new(session.find_request(id).unwrap(), session, "run")
    })
}

fn call_json(script: &str, id: &str) -> Value {
    serde_json::from_str(&serde_json::to_string(&call(script, id)).unwrap()).unwrap()
}

#[track_caller]
fn assert_has(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "no {phrase:?} in:\n{text}");
    }
}

#[test]
fn a_call_is_one_line_and_so_is_its_traceback() {
    let text = timeline(TRACEBACK, "", 40);
    let line = |part| text.lines().find(|line| line.contains(part)).unwrap();
    assert_has(
        line("tools/call total"),
        &["tool-error", "30ms", r#"{"cart":"c1"} => no cart"#],
    );
    assert_has(line("stderr, 3 lines"), &["KeyError: 'c1'"]);
    assert!(!timeline(TRACEBACK, "tool:other", 40).contains("tools/call total"));
    assert_has(&timeline(TRACEBACK, "tool:none", 40), &["No row matches"]);
}

#[test]
fn a_long_argument_does_not_hide_the_next() {
    let id = "2fa9a475".repeat(8);
    let script = format!(
        r#"legacy
        10 client ask 1 tools/call {{"name":"add","arguments":{{"cart":"{id}","count":2}}}}"#
    );
    assert_has(
        &timeline(&script, "", 40),
        &[r#"{"cart":"2fa9"#, r#"…,"count":2}"#],
    );
}

#[test]
fn a_finding_is_past_after_a_restart_and_a_filter_chooses_findings() {
    let crash = r#"legacy
        10 client call 1 report
        20 server exit "code":70"#;
    assert_has(&timeline(crash, "", 40), &["\nerror server-crash"]);
    let restarted = format!(
        "{crash}\n30 server spawn\n40 client call 2 fine\n41 server result 2 {{\"content\":[]}}"
    );
    assert_has(
        &timeline(&restarted, "", 40),
        &["\npast error server-crash", "from before the last restart"],
    );
    assert_eq!(call_json(&restarted, "1")["findings"][0]["past"], true);
    assert!(!timeline(&restarted, "tool:fine", 40).contains("server-crash"));
}

#[test]
fn a_long_timeline_keeps_the_failure_and_the_end() {
    let mut script = TRACEBACK.to_owned();
    for id in 6000..6100 {
        script +=
            &format!("\n{id} client call {id} fine\n{id} server result {id} {{\"content\":[]}}");
    }
    let text = timeline(&script, "", 8);
    assert_has(
        &text,
        &[
            "=> no cart",
            "KeyError",
            "6099",
            ", 0 with a problem: mcptick show run --all",
        ],
    );
    assert!(text.lines().count() < 20, "{text}");
    assert!(!timeline(&script, "", usize::MAX).contains("Left out"));
}

#[test]
fn a_call_has_its_own_stderr_and_progress() {
    let shown = call(TRACEBACK, "1");
    let text = shown.text(&run(), TextLength::Short);
    assert_has(
        &text,
        &[
            "tools/call total, id 1: tool-error after 30ms",
            r#"{"name":"total","arguments":{"cart":"c1"}}"#,
            "+10ms server: progress  3",
            "    File shop.py, line 7",
            "Left out _meta: mcptick show run --id 1 --all",
        ],
    );
    assert!(!text.contains("about the other call"), "{text}");
    let whole = shown.text(&run(), TextLength::Whole);
    assert!(
        whole.contains("progressToken") && !whole.contains("Left out"),
        "{whole}"
    );
}

#[test]
fn every_request_with_the_same_id_can_be_named() {
    let script = r#"legacy
        10 client call 1 first
        11 server ask 1 roots/list
        12 client result 1 {"roots":[]}
        13 server result 1 {"content":[]}
        14 client ask "a-b" ping
        20 server exit "code":0
        30 server spawn
        31 client call 1 second"#;
    for (id, title) in [
        ("1", "tools/call first"),
        ("1#2", "tools/call second"),
        ("server:1", "roots/list"),
        ("a-b", "ping"),
        (r#""a-b""#, "ping"),
        ("last", "tools/call second"),
    ] {
        assert_eq!(call_json(script, id)["title"], title, "{id}");
    }
    let first = call_json(script, "1");
    assert_eq!(first["same_id"], json!(["server:1", "1#2"]));
    assert_eq!(first["meanwhile"][0]["label"], "server:1");
}

#[test]
fn the_id_of_a_later_round_finds_its_call() {
    let script = r#"modern host
        10 client ask 1 tools/call {"name":"ask",$META}
        20 server result 1 {"resultType":"input_required","requestState":"s1"}
        90 client ask 2 tools/call {"name":"ask","requestState":"s1",$META}
        95 server result 2 {"resultType":"complete","content":[]}"#;
    let shown = call_json(script, "2");
    assert_eq!(shown["label"], "1");
    assert_eq!(shown["response"]["id"], 2);
    assert_eq!(
        shown["events"][0]["message"]["result"]["resultType"],
        "input_required"
    );
    assert_eq!(shown["events"][1]["message"]["id"], 2);
}

#[test]
fn secrets_and_control_characters_are_never_printed() {
    let script = r#"legacy
        10 client ask 1 tools/call {"name":"log\u001bin","arguments":{"password":"k8Hq2-zzTop91"}}
        11 stderr text ERROR bad login with k8Hq2-zzTop91
        12 server fail 1 -32000 k8Hq2-zzTop91"#;
    let shown = call(script, "1");
    for text in [
        timeline(script, "", 40),
        shown.text(&run(), TextLength::Short),
        shown.text(&run(), TextLength::Whole),
        serde_json::to_string(&shown).unwrap(),
    ] {
        assert!(text.contains("[redacted:"), "{text}");
        assert!(!text.contains("k8Hq2") && !text.contains('\x1b'), "{text}");
    }
}

#[test]
fn a_followed_call_is_printed_when_it_ends_or_has_waited_long() {
    let recording = read(
        r#"legacy
        100 client call 1 quick
        150 server result 1 {"content":[]}
        200 client call 2 slow
        3000 client cancel 2
        4000 server result 2 {"content":[]}"#,
    );
    let mut follower = RowFollower::default();
    let filter = RowFilter::parse("tool:quick,slow method:call").unwrap();
    let mut printed = Vec::new();
    for millis in (0..5000).step_by(10) {
        let now = std::time::Duration::from_millis(millis);
        let next_event = recording.session().first_event_after(now);
        let cursor = Cursor {
            next_event,
            now,
            is_final: false,
        };
        for row in at(&recording, cursor, |session| {
            follower.new_rows(session, &filter)
        }) {
            let call = row.call.unwrap();
            printed.push(format!("{millis} {} {}", call.label, call.outcome));
        }
    }
    assert_eq!(
        printed,
        [
            "150 1 ok",
            "1200 2 pending",
            "3000 2 cancelled",
            "4000 2 late"
        ]
    );
}
