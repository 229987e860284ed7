//! A stdio server that is killed, is stopped, closes its stdout or never ends a line.

use std::os::unix::process::ExitStatusExt as _;

use rustix::process::Signal;

use crate::support::{Sandbox, Server, assert_mentions, eventually};

#[test]
fn a_server_killed_in_mid_line_keeps_its_last_bytes_and_loses_its_children() {
    let sandbox = Sandbox::new();
    let server = Server::sh("sleep 600 & greet; receive; printf half; kill -KILL $$");
    sandbox
        .run(&format!("call t {server}"))
        .fails(3, &["killed by SIGKILL", "half"]);
    let recording = sandbox.recording();
    assert_eq!(recording.texts("server"), ["half"]);
    assert_eq!(recording.events("exit")[0]["signal"], Signal::KILL.as_raw());
}

#[test]
fn a_stopped_server_is_resumed_to_receive_sigterm() {
    let sandbox = Sandbox::new();
    let server = Server::sh("trap 'exit 9' TERM; greet; receive; kill -STOP $$");
    sandbox
        .run(&format!("call t --deadline 100ms {server}"))
        .fails(4, &["deadline"]);
    assert_eq!(sandbox.recording().events("exit")[0]["code"], 9);
}

#[test]
fn a_server_that_closes_stdout_and_stays_is_ended() {
    let sandbox = Sandbox::new();
    let server = Server::sh("greet; receive; exec sleep 600 >&-");
    sandbox
        .run(&format!("call t --deadline none {server}"))
        .fails(3, &["closed its stdout"]);
    assert_eq!(
        sandbox.recording().events("exit")[0]["signal"],
        Signal::TERM.as_raw()
    );
}

#[test]
fn an_answer_without_a_newline_is_named_as_the_cause() {
    let sandbox = Sandbox::new();
    let server = Server::sh(r#"greet; receive; printf %s "$(answer {})"; drain"#);
    let running = sandbox.start(&format!("call t {server}"));
    sandbox.wait_for_recording(|recording| !recording.events("unfinished-line").is_empty());
    running.signal(Signal::INT);
    running.finish().fails(130, &[]);
    let findings = sandbox
        .run(&format!("check {}", sandbox.recordings()[0].display()))
        .stdout;
    assert_mentions(&findings, &["no newline ever ended it"]);

    // A busy machine may reach the deadline before the line has stood still for long enough.
    eventually(|| {
        let late = sandbox.run(&format!("call t --deadline 1s {server}"));
        late.fails(4, &["deadline"]);
        if late.stderr.contains("and no newline") {
            Ok(())
        } else {
            Err(late.stderr)
        }
    });
}

#[test]
fn the_tui_outlasts_each_fault() {
    for (fault, shown) in [
        ("kill -KILL $$", "SIGKILL"),
        ("exec sleep 600 >&-", "server down"),
        ("printf half; drain", "without a newline"),
        ("kill -STOP $$", "pending"),
    ] {
        let sandbox = Sandbox::new();
        let server = Server::sh(&format!("sleep 600 >&- & greet; receive; {fault}"));
        let mut terminal = sandbox.start_on_terminal(&format!("connect {server}"));
        terminal.wait_for(&[shown]);
        terminal.quit();
        let recording = sandbox.recording();
        let counts = ["exit", "end"].map(|event| recording.events(event).len());
        assert_eq!(counts, [1, 1], "{fault}:\n{recording}");
    }
}

#[test]
fn the_proxy_waits_for_a_stopped_server_and_dies_with_a_killed_one() {
    let sandbox = Sandbox::new();
    let mut host = sandbox.start_on_pipes("proxy -- cat");
    host.send("first\n");
    assert_eq!(host.stdout().line(), "first\n");
    sandbox.signal_server(Signal::STOP);
    host.send("half");
    sandbox.wait_for_recording(|recording| !recording.events("unfinished-line").is_empty());
    sandbox.signal_server(Signal::CONT);
    assert_eq!(host.stdout().take(4), b"half");
    sandbox.signal_server(Signal::KILL);
    assert_eq!(host.wait().signal(), Some(Signal::KILL.as_raw()));
    let recording = sandbox.recording();
    assert_eq!(
        [recording.texts("client"), recording.texts("server")],
        [["first", "half"]; 2]
    );
    sandbox.assert_no_process_is_left();
}

#[test]
#[cfg(target_os = "linux")]
fn a_killed_proxy_ends_even_a_stopped_server() {
    let sandbox = Sandbox::new();
    let mut host =
        sandbox.start_on_pipes(&format!("proxy {}", Server::sh("echo up; kill -STOP $$")));
    assert_eq!(host.stdout().line(), "up\n");
    host.signal(Signal::KILL);
    host.wait();
    sandbox.assert_no_process_is_left();
    assert_eq!(sandbox.recording().texts("server"), ["up"]);
}
