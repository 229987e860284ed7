//! A replay fails for what `check` newly finds, and for nothing that it caused itself.

use serde_json::{Value, json};

use super::{greeted, recorded, replays_clean};
use crate::support::{Sandbox, Server, assert_mentions};

const ANSWER: &str = r#"answer '{"content":[]}'"#;

const ONE_CALL: &str = r#"3 client call 1 work
    4 server result 1 {"content":[]}"#;

/// A recording of one answered call, and then of `rest`.
fn one_call(rest: &str) -> Sandbox {
    greeted(&format!("{ONE_CALL}\n{rest}"))
}

/// A server that receives the call, and then runs `script`.
fn server(script: &str) -> Server {
    Server::sh(&format!("greet; receive; {script}"))
}

fn report(sandbox: &Sandbox, code: i32, rest: &str) -> Value {
    let outcome = sandbox.run(&format!("replay old.jsonl --format json {rest}"));
    outcome.exits(code, &[]);
    serde_json::from_str(&outcome.stdout).unwrap()
}

fn failing_rules(report: &Value) -> Vec<&str> {
    let findings = report["findings"].as_array().unwrap().iter();
    let failing = findings.filter(|finding| finding["fails"] == true);
    failing
        .map(|finding| finding["rule"].as_str().unwrap())
        .collect()
}

#[test]
fn a_new_finding_fails_in_every_format_though_every_call_is_the_same() {
    for (rule, script) in [
        ("id-mismatch", format!(r#"id='"1"'; {ANSWER}; drain"#)),
        ("stdout-noise", format!("echo working; {ANSWER}; drain")),
        ("unknown-response", format!("{ANSWER}; {ANSWER}; drain")),
        ("server-crash", format!("{ANSWER}; exit 7")),
    ] {
        let sandbox = one_call("5 client eof");
        let server = server(&script);
        let run = |flags: &str| sandbox.run(&format!("replay old.jsonl {flags} {server}"));
        let label = format!("error[{rule}]");

        let text = run("");
        text.exits(1, &[]);
        assert_mentions(
            &text.stdout,
            &[&label, "2 same", "1 new finding fails the replay"],
        );

        let json = report(&sandbox, 1, &server.to_string());
        assert_eq!(
            (&json["passed"], failing_rules(&json)),
            (&json!(false), vec![rule])
        );

        let junit = run("--format junit");
        junit.exits(1, &["1 new finding"]);
        let document = roxmltree::Document::parse(&junit.stdout).unwrap();
        let failures = document
            .descendants()
            .filter(|node| node.has_tag_name("failure"));
        let failed: Vec<_> = failures.map(|failure| failure.attribute("type")).collect();
        assert_eq!(failed, [Some(rule)]);

        let repeated = run("--repeat 2");
        repeated.exits(1, &[]);
        assert_mentions(
            &repeated.stdout,
            &[&format!("2 of 2 runs: {label}"), "2 failed"],
        );

        run(&format!("--ignore {rule}")).succeeds();
    }
}

#[test]
fn a_finding_that_the_recording_has_is_not_new_but_another_cause_is() {
    let sandbox = one_call("5 server text took 3ms\n6 client eof");
    let noisy = server(&format!("{ANSWER}; echo took 5ms; drain"));
    let outcome = sandbox.run(&format!("replay old.jsonl {noisy}"));
    assert_mentions(
        outcome.succeeds(),
        &["the recording also has this rule: stdout-noise"],
    );

    let noisier = server(&format!(
        r#"{ANSWER}; echo took 5ms; echo '{{"level":30}}'; drain"#
    ));
    assert_eq!(
        failing_rules(&report(&sandbox, 1, &noisier.to_string())),
        ["stdout-noise"]
    );

    let sandbox = one_call("5 client eof\n6 server exit \"code\":7");
    replays_clean(&sandbox, server(&format!("{ANSWER}; drain; exit 7")));
    let other_exit = server(&format!("{ANSWER}; drain; exit 8")).to_string();
    assert_eq!(
        failing_rules(&report(&sandbox, 1, &other_exit)),
        ["server-crash"]
    );
}

#[test]
fn a_finding_that_has_become_an_error_is_new() {
    let sandbox = one_call("5 server text\n6 client eof");
    let noisy = server(&format!("{ANSWER}; echo done; drain")).to_string();
    assert_eq!(
        failing_rules(&report(&sandbox, 1, &noisy)),
        ["stdout-noise"]
    );
}

#[test]
fn fail_on_decides_as_in_check() {
    let sandbox = one_call("5 client eof");
    let server = server(&format!("id=1.0; {ANSWER}; drain"));
    let run = |flags: &str| sandbox.run(&format!("replay old.jsonl {flags} {server}"));
    assert_mentions(run("").succeeds(), &["warning[id-mismatch]"]);
    run("--fail-on warning").exits(1, &[]);
    run("--fail-on id-mismatch").exits(1, &[]);
    run("--fail-on id-mismach").fails(2, &["did you mean id-mismatch"]);
}

#[test]
fn a_slower_call_is_named_and_fails_only_a_budget() {
    let sandbox = one_call("5 client eof");
    let slow = server(&format!("sleep 0.3; {ANSWER}; drain"));
    let run = |flags: &str| sandbox.run(&format!("replay old.jsonl {flags} {slow}"));
    assert_mentions(run("").succeeds(), &["times slower", "much slower"]);
    assert_mentions(
        run("--repeat 2").succeeds(),
        &["2 of 2 runs: much slower, tools/call work"],
    );

    let json = report(
        &sandbox,
        1,
        &format!("--max-call 100ms --max-first-turn 100ms {slow}"),
    );
    assert_eq!(failing_rules(&json), ["max-first-turn", "max-call"]);
    assert!(
        json["calls"][1]["times_slower"].as_u64().unwrap() >= 300,
        "{json}"
    );
}

#[test]
fn an_exit_code_after_the_replays_own_signal_is_no_crash() {
    let sandbox = one_call("5 client eof\n4000 server exit \"code\":0");
    let slow_to_exit = format!("trap 'exit 1' TERM; {ANSWER}; drain; while :; do sleep 0.05; done");
    let new = replays_clean(&sandbox, server(&slow_to_exit));
    assert_eq!(new.events("exit")[0]["code"], 1);
}

#[test]
fn a_server_that_was_only_signalled_does_not_also_lose_its_stdin() {
    let sandbox = one_call(r#"5 client signal "signal":15"#);
    let graceful = format!("trap 'sleep 0.1; exit 0' TERM; {ANSWER}; while :; do sleep 0.05; done");
    let new = replays_clean(&sandbox, server(&graceful));
    assert!(
        new.events("eof").iter().all(|eof| eof["from"] == "server"),
        "{new}"
    );
}

#[test]
fn a_server_that_now_stays_after_the_client_has_left_fails() {
    let sandbox = greeted(
        r#"3 client call 1 work
        100 client eof
        101 server exit "code":0"#,
    );
    let hanging = server("sleep 600");
    let json = report(&sandbox, 1, &format!("--deadline 6s {hanging}"));
    assert_eq!(failing_rules(&json), ["unanswered"]);
}

#[test]
fn a_server_that_now_hangs_on_the_second_call_of_a_batch_fails() {
    // Only this revision allows batches.
    let params = super::INITIALIZE_PARAMS.replace("2025-06-18", "2025-03-26");
    let greeting = super::GREETING.replace("2025-06-18", "2025-03-26");
    let sandbox = recorded(&format!(
        r#"0 server spawn
        0 client ask 0 initialize {params}
        1 server result 0 {greeting}
        2 client notify initialized {{}}
        3 client msg [{{"jsonrpc":"2.0","id":1,"method":"first"}},{{"jsonrpc":"2.0","id":2,"method":"second"}}]
        4 server result 1 {{"content":[]}}
        100 client eof
        101 server exit "code":0"#
    ));
    let hanging = Server::sh(&format!(
        "receive; answer '{greeting}'; receive; receive; {ANSWER}; sleep 600"
    ));
    let json = report(&sandbox, 1, &format!("--deadline 6s {hanging}"));
    assert_eq!(failing_rules(&json), ["unanswered"]);
}

#[test]
fn the_answer_to_a_made_up_handshake_is_judged() {
    let greeting = format!("answer '{}'", super::GREETING);
    let nameless = r#"answer '{"protocolVersion":"2025-06-18","capabilities":{}}'"#;
    for (rule, reply) in [
        ("unknown-response", &*format!("{greeting}; {greeting}")),
        ("missing-field", nameless),
    ] {
        let sandbox = recorded(&format!("header \"lacks\":[\"start\"]\n{ONE_CALL}"));
        let server = Server::sh(&format!(
            "receive; {reply}; receive; receive; {ANSWER}; drain"
        ));
        assert_eq!(
            failing_rules(&report(&sandbox, 1, &server.to_string())),
            [rule]
        );
    }
}
