//! The ways in which a wait ends: deadlines, the connect timeout and Ctrl-C.

use rustix::process::Signal;

use crate::support::{Sandbox, Server};

#[test]
fn a_deadline_cancels_the_call_and_exits_with_4() {
    let sandbox = Sandbox::new();
    let outcome = sandbox.run(&format!(
        "call t --deadline 100ms {}",
        Server::sh("greet; drain")
    ));
    outcome.fails(4, &["100ms", "--deadline", "mcptick show"]);
    let recording = sandbox.recording();
    recording.assert_call_was_cancelled();
    assert_eq!(
        recording.events("deadline-expired")[0]["id"],
        recording.call()["id"]
    );
    let arrived: Vec<_> = recording
        .messages("stderr")
        .map(|message| &message["method"])
        .collect();
    assert_eq!(arrived, ["tools/call", "notifications/cancelled"]);
}

#[test]
fn sigint_cancels_the_call_and_exits_with_130() {
    let sandbox = Sandbox::new();
    let running = sandbox.start(&format!(
        "call t --deadline none {}",
        Server::sh("greet; drain")
    ));
    sandbox.wait_for_recording(|recording| !recording.sent("tools/call").is_empty());
    running.signal(Signal::INT);
    running.finish().fails(130, &["cancelled"]);
    sandbox.recording().assert_call_was_cancelled();
}

#[test]
fn an_answer_after_the_deadline_is_recorded_but_is_no_success() {
    let server = Server::sh(r#"greet; receive; read -r cancel; answer '{"late":true}'; drain"#);
    let sandbox = Sandbox::new();
    let outcome = sandbox.run(&format!("call t --json --deadline 100ms {server}"));
    assert_eq!(outcome.fails(4, &["deadline"]), "");
    assert_eq!(
        sandbox.recording().messages("server").last().unwrap()["result"]["late"],
        true
    );
}

#[test]
fn progress_renews_the_deadline_only_on_request() {
    let sandbox = Sandbox::new();
    let demo = Server::demo();
    let line = "call build-report --arg seconds=2.5 --deadline 2s --renew-on-progress";
    assert_eq!(
        sandbox.run(&format!("{line} {demo}")).succeeds(),
        "The report is ready\n"
    );

    let line = "call build-report --deadline 700ms";
    sandbox.run(&format!("{line} {demo}")).fails(4, &["700ms"]);
}

#[test]
fn max_deadline_bounds_the_renewals() {
    let line = "call build-report --renew-on-progress --max-deadline 700ms";
    Sandbox::new()
        .run(&format!("{line} {}", Server::demo()))
        .fails(4, &["deadline"]);
}

#[test]
fn a_slow_start_does_not_count_against_the_deadline() {
    let sandbox = Sandbox::new();
    let server = Server::sh("sleep 0.3; greet; drain");
    sandbox
        .run(&format!("call t --deadline 100ms {server}"))
        .fails(4, &["100ms"]);
    sandbox.recording().assert_call_was_cancelled();
}

#[test]
fn the_connect_timeout_exits_with_3_and_never_cancels_initialize() {
    let sandbox = Sandbox::new();
    let line = format!(
        "list --protocol legacy --connect-timeout 100ms {}",
        Server::sh("drain")
    );
    sandbox.run(&line).fails(3, &["100ms", "--connect-timeout"]);
    let recording = sandbox.recording();
    let sent: Vec<_> = recording
        .messages("client")
        .map(|message| &message["method"])
        .collect();
    assert_eq!(sent, ["initialize"]);
}

#[test]
fn a_server_that_stops_reading_cannot_block_a_deadline() {
    let sandbox = Sandbox::new();
    // Far more than a pipe holds.
    sandbox.write(
        "args.json",
        format!(r#"{{"text":"{}"}}"#, "x".repeat(2 << 20)),
    );
    let server = Server::sh("greet; exec sleep 600");
    sandbox
        .run(&format!(
            "call t --args @args.json --deadline 100ms {server}"
        ))
        .fails(4, &["100ms"]);
    sandbox.recording().assert_call_was_cancelled();
}
