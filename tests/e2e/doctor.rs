//! `mcptick doctor`, on healthy servers and on servers with one fault each.

use rustix::process::Signal;

use crate::support::{DoctorReport, HttpServer, Sandbox, Server, assert_mentions};

/// One revision saves the sessions that the `revisions` probe would start.
const PINNED: &str = "--protocol 2025-06-18";
const WITH_TOOL: &str = "--protocol 2025-06-18 --tool nap";

/// A legacy server that is healthy, apart from `prelude` and the `case` arms in `faults`.
fn faulty_server(prelude: &str, faults: &str) -> Server {
    Server::sh(&format!(
        r#"{prelude}
        hello() {{
          answer '{{"protocolVersion":"'$1'","capabilities":{{"tools":{{}}}},"serverInfo":{{"name":"sh","version":"1"}}}}'
        }}
        while receive; do case $line in
          {faults}
          *'"initialize"'*2024-11-05*) hello 2024-11-05 ;;
          *'"initialize"'*) hello 2025-06-18 ;;
          *'"ping"'*) answer '{{}}' ;;
          *tools/list*) answer '{{"tools":[{{"name":"nap","inputSchema":{{"type":"object"}}}}]}}' ;;
          *tools/call*) (sleep 0.8; answer '{{"content":[]}}') & job=$! ;;
          *cancelled*reason*) kill $job ;;
          *notifications/*) ;;
          *) refuse '{{"code":-32601,"message":"Method not found"}}' ;;
        esac; done"#
    ))
}

fn run_doctor(flags: &str, server: &Server) -> DoctorReport {
    DoctorReport::run(&Sandbox::new(), &format!("{flags} {server}"))
}

/// Gives each fault a test: it fails that one probe, under that rule.
macro_rules! faults {
    ($($name:ident: $flags:expr, $prelude:expr, $arms:expr => $probe:literal, $rule:literal;)*) => {$(
        #[test]
        fn $name() {
            let report = run_doctor($flags, &faulty_server($prelude, $arms));
            report.assert_only_fails(&[$probe]);
            report.assert_blames($probe, $rule);
        }
    )*};
}

faults! {
    death_by_discover: "", "", "*server/discover*) exit 1 ;;" => "discover", "probe-stall";
    silence_on_discover: "", "", "*server/discover*) ;;" => "discover", "probe-stall";
    a_slow_start: PINNED, "mkdir once && sleep 10.2", "" => "start-up", "slow-start";
    a_bad_schema: PINNED, "",
        r#"*tools/list*) answer '{"tools":[{"name":"t","inputSchema":{"type":"string"}}]}' ;;"#
        => "schemas", "bad-tool-schema";
    endless_pages: PINNED, "", r#"*tools/list*) answer '{"tools":[],"nextCursor":"a"}' ;;"#
        => "schemas", "cursor-loop";
    tools_without_their_capability: PINNED, "",
        r#"*'"initialize"'*) answer '{"protocolVersion":"2025-06-18","capabilities":{},"serverInfo":{"name":"sh","version":"1"}}' ;;"#
        => "schemas", "nothing-offered";
    a_cold_first_call: WITH_TOOL, "",
        r#"*tools/call*) mkdir once && sleep 3; answer '{"content":[]}' ;;"#
        => "first-call", "first-call-slow";
    a_tool_that_fails: WITH_TOOL, "", r#"*tools/call*) answer '{"content":[],"isError":true}' ;;"#
        => "first-call", "request-failed";
    a_string_id_made_a_number: PINNED, "",
        r#"*'"id":"'[0-9]*) id=${id#?}; id=${id%?}; answer '{}' ;;"# => "ids", "id-mismatch";
    id_zero_taken_for_none: "--protocol legacy --deadline 2s", "", r#"*'"id":0,'*) ;;"#
        => "ids", "unanswered";
    a_result_for_any_method: PINNED, "", "*no-such*) answer '{}' ;;"
        => "unknown-method", "bad-refusal";
    death_after_an_unknown_method: PINNED, "",
        r#"*no-such*) refuse '{"code":-32601,"message":"No"}'; receive; answer '{}'; exit 3 ;;"#
        => "unknown-method", "server-crash";
    death_by_an_unknown_cancel: PINNED, "", "*cancelled*) exit 3 ;;"
        => "unknown-cancel", "server-crash";
    an_ignored_cancel: WITH_TOOL, "", "*cancelled*) ;;" => "cancel", "late-response";
    death_by_a_cancel: WITH_TOOL, "", "*cancelled*reason*) kill $job; receive; exit 3 ;;"
        => "cancel", "server-crash";
    a_failure_code_in_mid_call: WITH_TOOL, r#"trap '[ -z "$job" ] || exit 1' EXIT"#, ""
        => "exit-in-call", "server-crash";
    a_failure_code_at_the_end: PINNED, "trap 'exit 1' EXIT", "" => "exit", "server-crash";
    lingering: PINNED, "mkdir once && trap 'sleep 600' EXIT", "" => "exit", "server-lingers";
    death_by_an_old_revision: "", "", "*2024-11-05*) exit 3 ;;" => "revisions", "server-crash";
    input_lost_during_the_handshake: "--protocol 2025-06-18 --deadline 2s", "exec 3<&0",
        r#"*'"initialize"'*) cat <&3 >/dev/null & sleep 0.5; kill $!; wait; hello 2025-06-18 ;;"#
        => "pipelining", "unanswered";
    a_banner: PINNED, "echo Listening", "" => "stdout", "stdout-noise";
    a_second_answer: PINNED, "", r#"*'"ping"'*) answer '{}'; answer '{}' ;;"#
        => "other-rules", "unknown-response";
}

#[test]
fn a_tool_that_blocks_holds_up_other_requests_and_its_cancel() {
    let server = faulty_server("", r#"*tools/call*) sleep 0.8; answer '{"content":[]}' ;;"#);
    let report = run_doctor(WITH_TOOL, &server);
    report.assert_only_fails(&["concurrency", "cancel"]);
    report.assert_blames("concurrency", "head-of-line");
    report.assert_says("exit-in-call", "passed", "having answered the call");
}

#[test]
fn a_listen_must_be_acknowledged() {
    let common = r#""resultType":"complete","ttlMs":0,"cacheScope":"private""#;
    let greeting =
        r#""supportedVersions":["2026-07-28"],"capabilities":{"prompts":{"listChanged":true}}"#;
    let server = faulty_server(
        "",
        &format!(
            r#"*server/discover*) answer '{{{common},{greeting}}}' ;; *subscriptions/listen*) ;;
            *tools/list*) refuse '{{"code":-32601,"message":"Method not found"}}' ;;"#
        ),
    );
    let report = run_doctor("--protocol modern --deadline 2s", &server);
    report.assert_only_fails(&["listen"]);
    report.assert_blames("listen", "listen-unacknowledged");
}

#[test]
fn what_the_specification_allows_is_only_information() {
    let refuses_early = r#"*tools/list*)
        if [ -d first ] && mkdir second; then refuse '{"code":-32600,"message":"Too early"}'
        else mkdir -p first; answer '{"tools":[{"name":"nap","inputSchema":{"type":"object"}}]}'; fi ;;
        *no-such*) refuse '{"code":-32602,"message":"No"}' ;;"#;
    let report = run_doctor(WITH_TOOL, &faulty_server("", refuses_early));
    report.assert_only_fails(&[]);
    assert_eq!(
        report.rules(&["info"]),
        ["bad-refusal", "closed-early", "pipelining-refused"]
    );
}

#[test]
fn a_server_that_cannot_be_started_again_leaves_probes_undone() {
    let report = run_doctor(
        "",
        &faulty_server("mkdir once || exit 1", "*no-such*) exit 3 ;;"),
    );
    report.assert_only_fails(&["unknown-method", "unknown-cancel"]);
    report.assert_says("unknown-cancel", "failed", "connecting again failed");
    report.assert_says("revisions", "not-applicable", "no longer be reached");
}

#[test]
fn no_tool_is_called_unasked_and_all_is_in_one_recording() {
    let sandbox = Sandbox::new();
    let report = DoctorReport::run(&sandbox, &faulty_server("", "").to_string());
    report.assert_only_fails(&[]);
    let idle = [
        "sessions",
        "first-call",
        "listen",
        "concurrency",
        "cancel",
        "second-session",
        "cors",
        "exit-in-call",
    ];
    assert_eq!(report.with_status("not-applicable"), idle);
    report.assert_says(
        "revisions",
        "passed",
        "accepts 2024-11-05, 2025-06-18; not 2025-03-26",
    );
    report.assert_says("start-up", "passed", "Claude Code 30s");
    let recording = sandbox.recording();
    assert!(recording.sent("tools/call").is_empty());
    assert_eq!(
        (
            recording.events("spawn").len(),
            recording.events("exit").len()
        ),
        (4, 4)
    );
}

#[test]
fn the_demo_server_passes_on_every_transport() {
    let http = HttpServer::demo("/mcp");
    let sse = HttpServer::demo("/sse");
    let for_stdio = ["cors", "exit-in-call", "exit", "pipelining", "stdout"];
    for (target, skipped) in [
        (Server::demo().to_string(), None),
        (
            http.to_string(),
            Some(&["sessions", "unknown-cancel", "second-session"][..]),
        ),
        (
            format!("--protocol legacy {http}"),
            Some(&["discover", "listen"]),
        ),
        (sse.to_string(), Some(&["discover", "listen"])),
    ] {
        let line = format!("--tool build-report --arg seconds=0.8 {target}");
        let report = DoctorReport::run(&Sandbox::new(), &line);
        report.assert_only_fails(&[]);
        let skipped = match skipped {
            Some(own) => [own, &for_stdio].concat(),
            None => vec!["sessions", "second-session", "cors"],
        };
        assert_eq!(report.with_status("not-applicable"), skipped, "{target}");
    }
}

#[test]
fn an_invalid_schema_fails() {
    let demo = HttpServer::demo("/mcp");
    Sandbox::new()
        .run(&format!("call break-list {demo}"))
        .succeeds();
    let report = DoctorReport::run(&Sandbox::new(), &demo.to_string());
    report.assert_only_fails(&["schemas"]);
    report.assert_says("schemas", "failed", "bad-header");
}

#[test]
fn a_quick_tool_is_said_to_be_too_quick() {
    let report = run_doctor(
        "--protocol modern --tool echo --arg text=1",
        &Server::demo(),
    );
    report.assert_says("first-call", "passed", "cold");
    for probe in ["concurrency", "cancel", "exit-in-call"] {
        report.assert_says(probe, "not-applicable", "too quick");
    }
}

#[test]
fn the_policy_and_formats_are_those_of_check() {
    let sandbox = Sandbox::new();
    let noisy = faulty_server(r"printf '\033[2J<hi>\n'", "");
    let run = |flags| sandbox.run(&format!("doctor --no-record {PINNED} {flags} {noisy}"));
    let text = run("");
    assert_eq!(text.code(), Some(1));
    assert_mentions(
        &text.stdout,
        &["failed  stdout", "n/a     cancel", "error[stdout-noise]"],
    );
    assert_mentions(&text.stderr, &["probe 1/19: discover", "probe 19/19"]);
    assert!(!text.stdout.contains('\x1b'));
    assert_mentions(
        run("--ignore stdout-noise,bad-refusal").succeeds(),
        &["ignored stdout"],
    );

    let junit = run("--format junit");
    let phrases = [
        r#"type="probe stdout">"#,
        "<skipped message=",
        r#"name="probe ids""#,
    ];
    assert_mentions(junit.fails(1, &["1 error"]), &phrases);
    assert!(sandbox.recordings().is_empty());
}

#[test]
fn mistakes_and_unreachable_servers_have_their_exit_codes() {
    let sandbox = Sandbox::new();
    let demo = Server::demo();
    sandbox
        .run(&format!("doctor --tool ecko {demo}"))
        .fails(2, &["did you mean \"echo\""]);
    sandbox
        .run(&format!("doctor --arg a=1 {demo}"))
        .fails(2, &["--tool"]);
    sandbox
        .run(&format!("doctor --tool echo --args [] {demo}"))
        .fails(2, &["not an object"]);
    sandbox
        .run(&format!("doctor --max-call 1s {demo}"))
        .fails(2, &["--tool"]);
    sandbox
        .run("doctor -- ./nothing")
        .fails(3, &["cannot start"]);
    sandbox
        .run(&format!("doctor {}", Server::sh("exit 7")))
        .fails(3, &["code 7"]);
}

#[test]
fn a_connect_timeout_names_its_cause() {
    let outcome = Sandbox::new().run("doctor --connect-timeout 4s -- sh");
    outcome.fails(3, &["`sh` with no script"]);
}

#[test]
fn ctrl_c_cancels_the_call_and_stops_the_server() {
    let sandbox = Sandbox::new();
    let running = sandbox.start(&format!("doctor --tool hang {}", Server::demo()));
    sandbox.wait_for_recording(|recording| !recording.sent("tools/call").is_empty());
    running.signal(Signal::INT);
    assert_eq!(running.finish().fails(130, &["interrupted"]), "");
    sandbox.recording().assert_call_was_cancelled();
}

#[test]
fn a_failed_probe_is_no_pass_and_its_report_has_no_secret() {
    let refusal = r#"*tools/call*) refuse '{"code":-32000,"message":"no user has hunter2!"}' ;;"#;
    let sandbox = Sandbox::new();
    let line = format!(
        "{WITH_TOOL} --arg password=hunter2! {}",
        faulty_server("", refusal)
    );
    let outcome = sandbox.run(&format!("doctor {line}"));
    let text = outcome.succeeds();
    assert!(
        text.starts_with("WARN ") && !text.contains("hunter2"),
        "{text}"
    );
    assert_mentions(
        text,
        &[
            "no user has [redacted:",
            "Redacted 1 value",
            "1 with a failed probe",
        ],
    );
    assert_mentions(
        &sandbox.run(&format!("doctor --no-redact {line}")).stdout,
        &["has hunter2!"],
    );
}

#[test]
fn a_failure_to_connect_quotes_no_secret() {
    let server = Server::sh(r#"echo "cannot log in with $API_KEY" >&2; exit 1"#);
    let outcome = Sandbox::new().run(&format!(
        "doctor --no-record --env API_KEY=k3y-k3y {server}"
    ));
    outcome.fails(3, &["cannot log in with [redacted:", "Redacted 1 value"]);
}
