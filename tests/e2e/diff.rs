//! `mcptick diff` on real recordings, and rerunning one from the TUI.

use serde_json::{Value, json};

use crate::support::{Sandbox, Server, assert_mentions};

fn record_echo(sandbox: &Sandbox, file: &str, text: &str, flags: &str) {
    let line = format!("call echo --arg text={text} --record {file} {flags} {}", Server::demo());
    sandbox.run(&line).succeeds();
}

#[test]
fn two_runs_of_one_server_do_not_differ() {
    let sandbox = Sandbox::new();
    for (era, [a, b]) in [("legacy", ["a", "b"]), ("modern", ["c", "d"])] {
        record_echo(&sandbox, a, "hi", &format!("--protocol {era}"));
        record_echo(&sandbox, b, "hi", &format!("--protocol {era}"));
        assert_mentions(sandbox.run(&format!("diff {a} {b}")).succeeds(), &["No difference"]);
    }
    let across_eras = sandbox.run("diff a c");
    assert_eq!(across_eras.code(), Some(1));
    assert_mentions(&across_eras.stdout, &[r#"protocolVersion: "2025-11-25" → "2026-07-28""#]);
    assert!(!across_eras.stdout.contains("tools/call"), "{}", across_eras.stdout);
}

#[test]
fn a_difference_fails_until_its_printed_path_is_ignored() {
    let sandbox = Sandbox::new();
    record_echo(&sandbox, "a", "hi", "");
    record_echo(&sandbox, "b", "ho", "");
    let outcome = sandbox.run("diff a b --format json");
    assert_eq!(outcome.code(), Some(1));
    let report: Value = serde_json::from_str(&outcome.stdout).unwrap();
    let call = report["calls"].as_array().unwrap().last().unwrap();
    assert_eq!((&report["differs"], &call["verdict"]), (&json!(true), &json!("differs")));
    let difference = json!({"path": "result.content[0].text", "a": "hi", "b": "ho"});
    assert_eq!(call["differences"][1], difference);

    let paths = ["params.arguments.text", "'result.content[0].text'", "typo"];
    let ignoring =
        sandbox.run(&format!("diff a b --ignore-path {}", paths.join(" --ignore-path ")));
    assert_mentions(ignoring.succeeds(), &["No difference"]);
    assert_eq!(ignoring.stderr.matches("matched nothing").count(), 1, "{}", ignoring.stderr);
}

#[test]
fn bad_input_is_exit_2() {
    let sandbox = Sandbox::new();
    record_echo(&sandbox, "a", "hi", "");
    sandbox.write("notes", "no recording");
    sandbox.run("diff a missing").fails(2, &["missing"]);
    sandbox.run("diff notes a").fails(2, &["notes"]);
    sandbox.run("diff - -").fails(2, &["only one"]);
    sandbox.run("diff a a --ignore-path 'a[0'").fails(2, &["not closed"]);
    sandbox.run("diff a a --tui").fails(2, &["needs a terminal"]);
}

#[test]
fn the_tui_shows_both_sides_and_keeps_the_exit_code() {
    let sandbox = Sandbox::new();
    record_echo(&sandbox, "a", "hi", "");
    record_echo(&sandbox, "b", "ho", "");
    let mut terminal = sandbox.start_on_terminal("diff a b --tui");
    terminal.wait_for(&["-", r#"text: "hi""#, "+", r#"text: "ho""#]);
    terminal.press("q");
    terminal.finish(1);
}
