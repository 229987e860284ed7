//! Tests of the test files that are exported from recordings.

use super::TestExport;
use crate::analysis::compare::tests::{conversation, recording_of};
use crate::analysis::export::{RedactedRecording, RowSelection, SessionExcerpt};
use crate::analysis::test_file::{TestFile, Variables, untyped_value};
use crate::recording::redact::Redactor;

/// The exported test, which must be a valid test file.
fn exported(calls: &str, must_succeed: bool) -> String {
    exported_script(&conversation(calls), must_succeed)
}

fn exported_script(script: &str, must_succeed: bool) -> String {
    let exact = recording_of("a.jsonl", script);
    let redacted = RedactedRecording::new(&exact, Redactor::new(&[], Vec::new())).unwrap();
    let selection = RowSelection::new(None, None, "").unwrap();
    let excerpt = SessionExcerpt::new(&exact, Some(&redacted), &selection).unwrap();
    let export = TestExport {
        exact: &exact,
        excerpt: &excerpt,
        only_call: None,
        must_succeed,
        directories: &[("project", "/src/shop".to_owned())],
    };
    let text = export.write().unwrap().text;
    let given = ["project", "password"].map(|name| (name.to_owned(), untyped_value("x").unwrap()));
    if let Err(mistakes) = TestFile::parse(&text, &Variables::from(given)) {
        panic!("{mistakes:?} in\n{text}");
    }
    text
}

#[track_caller]
fn assert_has(text: &str, wanted: &[&str], unwanted: &[&str]) {
    for phrase in wanted {
        assert!(text.contains(phrase), "no {phrase} in\n{text}");
    }
    for phrase in unwanted {
        assert!(!text.contains(phrase), "{phrase} in\n{text}");
    }
}

#[test]
fn links_become_captures_and_generated_values_are_left_out() {
    let calls = r#"create_order {"item":"book"} => {"id":41,"item":"book","created":"2026-01-02T03:04:05Z","elapsedMs":12}
        get_order {"order_id":41} => {"id":41,"note":"Packed as 9f8e7d6c5b in 12ms","tags":["new"]}"#;
    assert_has(
        &exported(calls, false),
        &[
            "capture.order_id = ",
            r#"arguments = '{"order_id":{{order_id}}}'"#,
            r#"item", equals = "book" }"#,
            r#"id", equals = "{{order_id}}" }"#,
            r#"created", exists = true }"#,
            r#"matches = "^Packed as .+ in .+$""#,
            r#"equals_json = '["new"]'"#,
        ],
        &["41", "2026-01", "12"],
    );
}

#[test]
fn a_captured_id_is_expected_in_text_and_a_count_stays() {
    for id in ["2", "brave-otter-lake"] {
        let calls = format!(
            r#"create_order {{}} => {{"text":"Created order with ID: {id}."}}
            get_order {{"order_id":"{id}"}} => {{"text":"Order {id}: book"}}
            report {{}} => {{"text":"Found 2 orders"}}"#
        );
        let wanted = [r#""Order {{order_id}}: book""#, r#""Found 2 orders""#];
        assert_has(&exported(&calls, false), &wanted, &["matches"]);
    }
}

#[test]
fn a_created_id_is_left_out_also_if_it_is_never_sent_back() {
    for id in ["b73cc80", "brave-otter-lake", "BYBT16/xyz==", "48213"] {
        let calls = format!(
            r#"create_order {{}} => {{"text":"Created order with ID: {id}."}}
            create_note {{"title":"shopping-list"}} => {{"id":"shopping-list","userId":"admin"}}"#
        );
        let wanted = [r"with ID: .+\.$", r#"equals = "shopping-list""#, "admin"];
        assert_has(&exported(&calls, false), &wanted, &[id]);
    }
    let calls = r#"create_order {} => {"id":"brave-otter-lake"}"#;
    assert_has(&exported(calls, false), &["exists = true"], &["otter"]);
}

#[test]
fn an_answer_may_come_before_a_cancel_that_it_raced_with() {
    for (answered_at, allows_ok) in [(5, true), (900, false)] {
        let script = format!(
            r#"0 client call 1 job
            2 client notify cancelled {{"requestId":1}}
            {answered_at} server result 1 {{"content":[]}}"#
        );
        let text = exported_script(&script, false);
        assert!(text.contains("cancel_after"), "{text}");
        assert_eq!(text.contains(r#""ok"]"#), allows_ok, "{text}");
    }
}

#[test]
fn an_injected_status_is_not_expected() {
    let script = r#"0 client@1 POST
        0 client@1 call 1 refused
        0 recorder@1 fault "id":1,"step":"matched","action":"status","status":503
        0 recorder@1 fault "id":1,"step":"applied","action":"status","status":503
        0 recorder@1 status 503
        0 recorder@1 close
        5 client@2 POST
        5 client@2 call 2 served
        6 server@2 status 200 content-type=application/json
        6 server@2 result 2 {"content":[]}"#;
    let text = exported_script(script, false);
    assert_has(&text, &["served"], &["refused", "outcome"]);
}

#[test]
fn a_secret_becomes_a_variable_unless_the_server_gave_it() {
    let calls = r#"login {"password":"hunter2hunter2"} => {"token":"a1b2c3d4e5f6a7b8"}
        whoami {"token":"a1b2c3d4e5f6a7b8"} => {"user":"ada"}"#;
    assert_has(
        &exported(calls, false),
        &[
            r#""password":"{{password}}""#,
            "--var password=",
            "capture.token = ",
            r#""token":"{{token}}""#,
        ],
        &["hunter2", "a1b2c3", "redacted", "--var token"],
    );
}

#[test]
fn a_secret_that_is_a_key_stays_out_of_a_capture() {
    let token = format!("ghp_{}", "a1B2c3".repeat(6));
    let calls = format!(
        r#"login {{}} => {{"sessions":{{"{token}":{{"id":"8f3a2b1c"}}}}}}
        whoami {{"id":"8f3a2b1c"}} => {{"user":"ada"}}"#
    );
    let capture = r#"capture.id = "result.sessions[*].id""#;
    assert_has(&exported(&calls, false), &[capture], &["a1B2c3"]);
}

#[test]
fn a_generated_key_stays_out_of_a_capture() {
    let calls = r#"create {} => {"jobs":{"0b9f6c1e-52d7-4a83-9e41-7c2d8f5a6b30":{"id":"8f3a2b1c"}}}
        get {"id":"8f3a2b1c"} => {"state":"done"}"#;
    let capture = r#"capture.id = "result.jobs[*].id""#;
    assert_has(&exported(calls, false), &[capture], &["0b9f6c1e"]);
}

#[test]
fn awkward_text_stays_the_same_text() {
    let calls = r#"render {"text":"{{name}}'''\u001b","path":"/src/shop/a.md"} => {"text":"{{name}}'\"\u001b","other":"/src/shopping"}"#;
    assert_has(
        &exported(calls, false),
        &["{{!name}}", "{{project}}/a.md", "/src/shopping"],
        &["{{name}}", "\u{1b}"],
    );
}
