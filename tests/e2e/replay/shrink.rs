//! `mcptick shrink`, and replays of what it writes.

use super::greeted;
use crate::support::{Recording, Sandbox, Server, assert_mentions};

const OK: &str = r#"answer '{"content":[]}'"#;
const BROKEN: &str = r#"refuse '{"code":-32603,"message":"lock '$$' is held"}'"#;

/// A recording of 12 calls that all succeed. The fourth is `lock`, and the ninth is `save`.
fn session() -> Sandbox {
    let mut script = String::new();
    for id in 1..=12 {
        let tool = match id {
            4 => "lock",
            9 => "save",
            _ => "other",
        };
        let arguments = r#"{"mode":"deep","note":"any"}"#;
        script += &format!(
            "3 client ask {id} tools/call {{\"name\":\"{tool}\",\"arguments\":{arguments}}}
            3 server result {id} {{\"content\":[]}}\n"
        );
    }
    greeted(&script)
}

/// A server that does `fault` for a `save` after a deep `lock`. `save` has these `annotations`.
fn annotated_server(fault: &str, annotations: &str) -> Server {
    Server::sh(&format!(
        r#"greet; while receive; do case $line in
            *tools/list*) answer '{{"tools":[{{"name":"save","inputSchema":{{"type":"object"}},"annotations":{annotations}}}]}}' ;;
            *notifications/*) ;;
            *'"lock"'*deep*) locked=1; answer '{{"content":[{{"type":"text","text":"'$$'"}}]}}' ;;
            *'"save"'*) touch saved; if [ "$locked" ]; then {fault}; else {OK}; fi ;;
            *) {OK} ;;
        esac; done"#
    ))
}

fn server(fault: &str) -> Server {
    annotated_server(fault, "{}")
}

/// Shrinks [`session`], and allows the removal of arguments from `lock` and `save`.
fn shrink(sandbox: &Sandbox, flags: &str, server: &Server) -> String {
    let flags = format!("--remove-arguments lock --remove-arguments save {flags}");
    shrink_with_only(sandbox, &flags, server)
}

fn shrink_with_only(sandbox: &Sandbox, flags: &str, server: &Server) -> String {
    let line = format!("shrink old.jsonl -o small.jsonl {flags} {server}");
    sandbox.run(&line).succeeds().to_owned()
}

#[track_caller]
fn assert_is_the_failing_pair(sandbox: &Sandbox) {
    let small = Recording::read(&sandbox.path("small.jsonl"));
    let calls = small.sent("tools/call").into_iter();
    let params = Vec::from_iter(calls.map(|call| call["params"].to_string()));
    let expected = [
        r#"{"name":"lock","arguments":{"mode":"deep"}}"#,
        r#"{"name":"save","arguments":{}}"#,
    ];
    assert_eq!(params, expected);
}

/// Shrinks to `fault`. The result must fail for that server, and pass for one that does `fix`.
#[track_caller]
fn assert_becomes_a_test(fault: &str, flags: &str, named: &str, fix: &str) {
    let sandbox = session();
    let input = std::fs::read(sandbox.path("old.jsonl")).unwrap();
    let report = shrink(&sandbox, flags, &server(fault));
    assert_mentions(&report, &[named, "12 calls → 2 · 3 arguments removed"]);
    assert_is_the_failing_pair(&sandbox);
    assert_eq!(std::fs::read(sandbox.path("old.jsonl")).unwrap(), input);
    let replay = |server| sandbox.run(&format!("replay small.jsonl {server}"));
    replay(server(fault)).exits(1, &[]);
    replay(server(fix)).succeeds();
    sandbox.assert_no_process_is_left();
}

#[test]
fn a_failing_call_becomes_a_test() {
    assert_becomes_a_test(BROKEN, "", "save, id 9 fails with error -32603", OK);
}

#[test]
fn a_stall_becomes_a_test() {
    assert_becomes_a_test(":", "--deadline 1s -j 4", "save, id 9 gets no answer", OK);
}

#[test]
fn a_crash_becomes_a_test_that_an_error_passes() {
    assert_becomes_a_test("exit 3", "-j 3", "error[server-crash]", BROKEN);
}

#[test]
fn a_finding_becomes_a_test() {
    let noise = format!("echo saving $$; {OK}");
    assert_becomes_a_test(&noise, "", "error[stdout-noise]", OK);
    assert_becomes_a_test(r#"answer '{"content":7}'"#, "", "invalid-result", OK);
}

#[test]
fn a_flaky_failure_is_retried_and_reported_as_flaky() {
    let every_third = format!(
        "echo >> count; if [ $(($(wc -l < count) % 3)) = 0 ]; then {BROKEN}; else {OK}; fi"
    );
    let sandbox = session();
    let report = shrink(&sandbox, "", &server(&every_third));
    assert_mentions(&report, &["flaky"]);
    assert_is_the_failing_pair(&sandbox);
}

#[test]
fn another_error_of_the_same_call_does_not_count() {
    let server = Server::sh(&format!(
        r#"greet; while receive; do case $line in
            *'"lock"'*deep*) locked=1; {OK} ;;
            *'"save"'*) if [ "$locked" ]; then {BROKEN}
                else refuse '{{"code":-32603,"message":"lock it first"}}'; fi ;;
            *) {OK} ;;
        esac; done"#
    ));
    let sandbox = session();
    shrink(&sandbox, "", &server);
    assert_is_the_failing_pair(&sandbox);
}

#[test]
fn what_is_not_found_must_have_been_made() {
    let sandbox = greeted(
        r#"3 client ask 1 tools/call {"name":"put","arguments":{"key":"a"}}
        3 server result 1 {"content":[]}
        3 client call 2 other
        3 server result 2 {"content":[]}
        3 client call 3 compact
        3 server result 3 {"content":[]}
        3 client ask 4 tools/call {"name":"get","arguments":{"key":"a"}}
        3 server result 4 {"content":[]}"#,
    );
    let server = Server::sh(&format!(
        r#"greet; while receive; do case $line in
            *'"put"'*) has=1; {OK} ;;
            *'"compact"'*) has=; {OK} ;;
            *'"get"'*) if [ "$has" ]; then {OK}
                else refuse '{{"code":-32603,"message":"no such key"}}'; fi ;;
            *) {OK} ;;
        esac; done"#
    ));
    let report = shrink_with_only(&sandbox, "", &server);
    assert_mentions(&report, &["put, id 1", "compact, id 3", "4 calls → 3"]);
}

#[test]
fn the_user_may_choose_another_failure() {
    let sandbox = session();
    let server = server(&format!("echo saving; {BROKEN}"));
    let report = shrink(&sandbox, "", &server);
    assert_mentions(
        &report,
        &["Failure: tools/call save", "--failure stdout-noise"],
    );
    let report = shrink(&sandbox, "--failure stdout-noise", &server);
    assert_mentions(&report, &["Failure: error[stdout-noise]", "--failure id:9"]);
}

#[test]
fn a_shrunk_recording_is_shrunk_to_its_own_failure_again() {
    let sandbox = session();
    let server = server(&format!("echo saving; {BROKEN}"));
    shrink(&sandbox, "", &server);
    // Without the header, a finding would rank above an error that the recording has.
    let again = sandbox.run(&format!("shrink small.jsonl -o smaller.jsonl {server}"));
    assert_mentions(again.succeeds(), &["Failure: tools/call save"]);
}

#[test]
fn without_a_failure_or_with_a_mistake_nothing_is_written() {
    let sandbox = session();
    let run = |flags| sandbox.run(&format!("shrink old.jsonl {flags} {}", server(OK)));
    run("-o ./old.jsonl").fails(2, &["never overwritten"]);
    run("-o small.jsonl --failure sav").fails(2, &["did you mean save?"]);
    run("-o small.jsonl --remove-arguments sav").fails(2, &["did you mean save?"]);
    assert!(!sandbox.path("saved").exists());
    run("-o small.jsonl --attempts 3").exits(1, &["not reproduced"]);
    let missing = sandbox.run("shrink old.jsonl -o small.jsonl -- ./no-server");
    missing.exits(3, &["no-server"]);
    assert!(!sandbox.path("small.jsonl").exists());
}

#[test]
fn a_destructive_tool_needs_agreement_and_keeps_its_arguments() {
    let sandbox = session();
    let server = annotated_server(BROKEN, r#"{"destructiveHint":true}"#);
    let line = format!("shrink old.jsonl -o small.jsonl {server}");
    sandbox.run(&line).exits(2, &["destructive", "--yes"]);
    let mut terminal = sandbox.start_on_terminal(&line);
    terminal.wait_for(&["[y/N]"]);
    terminal.press("\r");
    terminal.finish(2);
    assert!(!sandbox.path("saved").exists());
    let report = shrink_with_only(&sandbox, "--yes", &server);
    assert!(!report.contains("arguments removed"), "{report}");
}

#[test]
fn by_default_only_a_read_only_tool_is_called_without_its_arguments() {
    let sandbox = session();
    let unmarked = server(&format!(r#"echo "$line" >> calls; {BROKEN}"#));
    let report = shrink_with_only(&sandbox, "--yes", &unmarked);
    assert_mentions(
        &report,
        &["add: --remove-arguments lock --remove-arguments save\n"],
    );
    let calls = std::fs::read_to_string(sandbox.path("calls")).unwrap();
    let is_as_recorded = |call: &str| call.contains(r#"{"mode":"deep","note":"any"}"#);
    assert!(calls.lines().all(is_as_recorded), "{calls}");

    let read_only = annotated_server(BROKEN, r#"{"readOnlyHint":true}"#);
    let report = shrink_with_only(&sandbox, "", &read_only);
    assert_mentions(
        &report,
        &["2 arguments removed", "add: --remove-arguments lock\n"],
    );
}

#[test]
fn a_tool_that_became_destructive_after_the_recording_needs_agreement() {
    let sandbox = greeted(
        r#"3 client ask 1 tools/list {}
        3 server result 1 {"tools":[{"name":"save","inputSchema":{"type":"object"}}]}
        3 client ask 2 tools/call {"name":"save","arguments":{}}
        3 server result 2 {"content":[]}"#,
    );
    let server = annotated_server(BROKEN, r#"{"destructiveHint":true}"#);
    let line = format!("shrink old.jsonl -o small.jsonl {server}");
    sandbox.run(&line).exits(2, &["destructive", "--yes"]);
    assert!(!sandbox.path("saved").exists());
}

#[test]
fn ctrl_c_keeps_the_smallest_run_so_far() {
    let sandbox = session();
    // In its sixth failure, the server interrupts mcptick.
    let fault = format!(
        "echo >> count; if [ $(wc -l < count) -eq 6 ]; then kill -INT $PPID; else {BROKEN}; fi"
    );
    let outcome = sandbox.run(&format!(
        "shrink old.jsonl -o small.jsonl {}",
        server(&fault)
    ));
    outcome.exits(130, &["wrote small.jsonl"]);
    assert_mentions(&outcome.stdout, &["interrupted", "12 calls → 9"]);
    let replay = sandbox.run(&format!("replay small.jsonl {}", server(BROKEN)));
    replay.exits(1, &[]);
    assert_mentions(&replay.stdout, &["still failing"]);
    sandbox.assert_no_process_is_left();
}

#[test]
fn the_budget_ends_a_run_that_would_never_end() {
    let sandbox = session();
    let flags = "--deadline none --budget 300ms";
    let outcome = sandbox.run(&format!(
        "shrink old.jsonl -o small.jsonl {flags} {}",
        server(":")
    ));
    outcome.exits(1, &["not reproduced"]);
    assert_mentions(&outcome.stdout, &["raise --budget"]);
}
