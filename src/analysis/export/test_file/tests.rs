use super::TestExport;
use crate::analysis::compare::tests::{conversation, recording_of};
use crate::analysis::export::{RedactedRecording, RowSelection, SessionExcerpt};
use crate::analysis::test_file::{TestFile, Variables, untyped_value};
use crate::recording::redact::Redactor;

/// The exported test, which must be a valid test file.
fn exported(calls: &str, must_succeed: bool) -> String {
    let exact = recording_of("a.jsonl", &conversation(calls));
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
fn awkward_text_stays_the_same_text() {
    let calls = r#"render {"text":"{{name}}'''\u001b","path":"/src/shop/a.md"} => {"text":"{{name}}'\"\u001b","other":"/src/shopping"}"#;
    assert_has(
        &exported(calls, false),
        &["{{!name}}", "{{project}}/a.md", "/src/shopping"],
        &["{{name}}", "\u{1b}"],
    );
}
