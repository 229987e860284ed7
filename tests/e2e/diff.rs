//! `mcptick diff` on real recordings, and rerunning one from the TUI.

use serde_json::{Value, json};

use crate::support::{MCPTICK, Sandbox, Server, assert_mentions, eventually};

const CTRL_S: &str = "\x13";
const ESC: &str = "\x1b";

fn record_echo(sandbox: &Sandbox, file: &str, text: &str, flags: &str) {
    let line = format!(
        "call echo --arg text={text} --record {file} {flags} {}",
        Server::demo()
    );
    sandbox.run(&line).succeeds();
}

#[test]
fn two_runs_of_one_server_do_not_differ() {
    let sandbox = Sandbox::new();
    for (era, [a, b]) in [("legacy", ["a", "b"]), ("modern", ["c", "d"])] {
        record_echo(&sandbox, a, "hi", &format!("--protocol {era}"));
        record_echo(&sandbox, b, "hi", &format!("--protocol {era}"));
        assert_mentions(
            sandbox.run(&format!("diff {a} {b}")).succeeds(),
            &["No difference"],
        );
    }
    let across_eras = sandbox.run("diff a c");
    assert_eq!(across_eras.code(), Some(1));
    assert_mentions(
        &across_eras.stdout,
        &[r#"protocolVersion: "2025-11-25" → "2026-07-28""#],
    );
    assert!(
        !across_eras.stdout.contains("tools/call"),
        "{}",
        across_eras.stdout
    );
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
    assert_eq!(
        (&report["differs"], &call["verdict"]),
        (&json!(true), &json!("differs"))
    );
    let difference = json!({"path": "result.content[0].text", "a": "hi", "b": "ho"});
    assert_eq!(call["differences"][1], difference);

    let paths = ["params.arguments.text", "'result.content[0].text'", "typo"];
    let ignoring = sandbox.run(&format!(
        "diff a b --ignore-path {}",
        paths.join(" --ignore-path ")
    ));
    assert_mentions(ignoring.succeeds(), &["No difference"]);
    assert_eq!(
        ignoring.stderr.matches("matched nothing").count(),
        1,
        "{}",
        ignoring.stderr
    );
}

#[test]
fn bad_input_is_exit_2() {
    let sandbox = Sandbox::new();
    record_echo(&sandbox, "a", "hi", "");
    sandbox.write("notes", "no recording");
    sandbox.run("diff a missing").fails(2, &["missing"]);
    sandbox.run("diff notes a").fails(2, &["notes"]);
    sandbox.run("diff - -").fails(2, &["only one"]);
    sandbox
        .run("diff a a --ignore-path 'a[0'")
        .fails(2, &["not closed"]);
    sandbox
        .run("diff a a --tui")
        .fails(2, &["needs a terminal"]);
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

/// Records a call of a server that answers with the contents of the file `word`, or hangs on `hang`.
fn record_word(sandbox: &Sandbox) {
    let script = r#"
        echo >> starts
        answer() { id=${line#*\"id\":}; echo "{\"jsonrpc\":\"2.0\",\"id\":${id%%,*},\"result\":$1}"; }
        while read -r line; do case $line$(cat word) in
            *'"initialize"'*) answer '{"protocolVersion":"2025-11-25","capabilities":{"tools":{}}}' ;;
            *tools/call*hang) sleep 600 ;;
            *tools/call*) answer "{\"content\":[{\"type\":\"text\",\"text\":\"$(cat word)\"}]}" ;;
        esac; done"#;
    sandbox.write("server.sh", script);
    sandbox.write("word", "before");
    sandbox
        .run("call say --protocol legacy --record a.jsonl -- sh server.sh")
        .succeeds();
}

fn starts(sandbox: &Sandbox) -> usize {
    std::fs::read(sandbox.path("starts")).unwrap().len()
}

#[test]
fn a_call_is_rerun_only_once_confirmed_and_both_results_show() {
    let sandbox = Sandbox::new();
    record_word(&sandbox);
    sandbox.write("word", "after");
    let mut terminal = sandbox.start_on_terminal("open a.jsonl");
    terminal.wait_for(&["tools/call say", "ok"]);
    terminal.press("r");
    terminal.wait_for(&["really calls", "say"]);
    terminal.wait_for(&["sh server.sh"]);
    terminal.press(&format!("\r{ESC}"));
    terminal.wait_until("no dialog", |screen| {
        screen.contains("Timeline") && !screen.contains("Another")
    });
    assert_eq!((starts(&sandbox), sandbox.recordings().len()), (1, 0));

    terminal.press("r");
    terminal.wait_for(&["Another server"]);
    terminal.press(CTRL_S);
    terminal.wait_for(&["-", r#""before""#, "+", r#""after""#]);
    assert_mentions(
        &terminal.quit().screen,
        &["see the rerun with: mcptick open"],
    );
    assert_eq!(
        (
            starts(&sandbox),
            sandbox.recording().sent("tools/call").len()
        ),
        (2, 1)
    );
}

#[test]
fn a_rerun_that_hangs_can_be_stopped_or_left() {
    for (keys, shown) in [(ESC, Some("until it was stopped")), ("\x03", None)] {
        let sandbox = Sandbox::new();
        record_word(&sandbox);
        sandbox.write("word", "hang");
        let mut terminal = sandbox.start_on_terminal("open a.jsonl");
        terminal.wait_for(&["tools/call say", "ok"]);
        terminal.press("R");
        terminal.wait_for(&["Another server"]);
        terminal.press(CTRL_S);
        terminal.wait_for(&["sent 2 of 2", "tools/call"]);
        terminal.press(keys);
        if let Some(shown) = shown {
            terminal.wait_for(&[shown]);
            eventually(|| {
                (sandbox.processes().len() == 1)
                    .then_some(())
                    .ok_or("it lives".into())
            });
            terminal.press("q");
        }
        terminal.finish(0);
    }
}

#[test]
fn a_recording_with_masked_credentials_needs_another_server() {
    let sandbox = Sandbox::new();
    let script = format!("exec {} demo --serve", shlex::try_quote(MCPTICK).unwrap());
    sandbox.write("demo.sh", script);
    sandbox
        .run("call echo --arg text=hi --record a.jsonl -- sh demo.sh --token hunter2")
        .succeeds();
    let mut terminal = sandbox.start_on_terminal("open a.jsonl");
    terminal.wait_for(&["tools/call echo", "ok"]);
    terminal.press("R");
    terminal.wait_for(&["credentials masked"]);
    terminal.press(CTRL_S);
    terminal.wait_for(&["type a server first"]);
    terminal.press(&format!("sh{CTRL_S}"));
    terminal.wait_for(&["no server is named"]);
    terminal.press(&format!(" demo.sh{CTRL_S}"));
    terminal.wait_for(&["No difference"]);
    terminal.press(ESC);
    terminal.wait_for(&["Timeline"]);
    terminal.quit();
}

#[test]
fn a_rerun_shows_a_new_finding_though_the_call_is_the_same() {
    for key in ["r", "R"] {
        let sandbox = Sandbox::new();
        record_word(&sandbox);
        let script = std::fs::read_to_string(sandbox.path("server.sh")).unwrap();
        sandbox.write("server.sh", format!("echo starting\n{script}"));
        let mut terminal = sandbox.start_on_terminal("open a.jsonl");
        terminal.wait_for(&["tools/call say", "ok"]);
        terminal.press(key);
        terminal.wait_for(&["Another server"]);
        terminal.press(CTRL_S);
        terminal.wait_for(&["1 difference"]);
        terminal.wait_for(&["✗", "stdout-noise", "new"]);
        terminal.quit();
    }
}

#[test]
fn a_peers_ci_commands_are_printed_as_plain_text() {
    let sandbox = Sandbox::new();
    let command = "##vso[task.complete]\n::error::x\n##[group]";
    record_echo(&sandbox, "a", "hi", "");
    record_echo(&sandbox, "b", &format!("'{command}'"), "");
    let [text, json] =
        ["text", "json"].map(|format| sandbox.run(&format!("diff a b --format {format}")).stdout);
    for report in [&text, &json] {
        assert!(
            report.contains("task.complete") && !report.contains("##"),
            "{report}"
        );
        assert!(
            !report
                .lines()
                .any(|line| line.trim_start().starts_with("::")),
            "{report}"
        );
    }
    let report: Value = serde_json::from_str(&json).unwrap();
    assert_eq!(
        report["calls"].as_array().unwrap().last().unwrap()["differences"][0]["b"],
        command
    );
}
