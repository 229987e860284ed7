//! Output to a pipe whose reader has exited, as `head` does.

use std::io;

use crate::support::{Host, Sandbox, Server, eventually};

/// The reader is gone before the first byte, so even a short output meets the closed pipe.
#[track_caller]
fn run_unread(sandbox: &Sandbox, line: &str, redirection: &str) -> (Option<i32>, String) {
    let mut command = sandbox.shell(&format!(r#"exec "$MCPTICK" {line} {redirection}"#));
    let mut child = command.stdout(io::pipe().unwrap().1).spawn().unwrap();
    let status = eventually(|| {
        child
            .try_wait()
            .unwrap()
            .ok_or(format!("{line} still runs"))
    });
    sandbox.assert_no_process_is_left();
    (
        status.code(),
        std::fs::read_to_string(sandbox.path("notes")).unwrap_or_default(),
    )
}

#[test]
fn each_command_ends_as_it_would_have_and_does_not_complain() {
    let sandbox = Sandbox::new();
    let demo = Server::demo();
    sandbox.write(
        "bad.jsonl",
        include_str!("../../../recordings/cancel-deadline-crash.jsonl"),
    );
    sandbox
        .run(&format!(
            "call echo --arg text=hi --record good.jsonl {demo}"
        ))
        .succeeds();
    let exports = ["mcptick", "markdown", "html", "har", "otlp"]
        .map(|format| format!("export bad.jsonl --format {format}"));
    let others = [
        (0, &*format!("list {demo}")),
        (0, &format!("list resources --json {demo}")),
        (0, &format!("call echo --arg text=hi {demo}")),
        (0, &format!("request tools/list {demo}")),
        (0, &format!("replay good.jsonl {demo}")),
        (0, &format!("doctor {demo}")),
        (0, "check good.jsonl good.jsonl"),
        (1, "check good.jsonl bad.jsonl"),
        (1, "check bad.jsonl --format json"),
        (1, "check bad.jsonl --format junit"),
        (1, "diff good.jsonl bad.jsonl"),
        (1, "diff good.jsonl bad.jsonl --format json"),
        (0, "prune --older-than 1ms --dry-run"),
        (0, "config --keys"),
        (0, "completions bash"),
        (0, "man"),
        (0, "--help"),
    ];
    for (code, line) in exports.iter().map(|line| (0, &**line)).chain(others) {
        let (ended, notes) = run_unread(&sandbox, line, "2>notes");
        assert_eq!(ended, Some(code), "{line}: {notes}");
        assert!(
            !notes.contains("Broken pipe") && !notes.contains("panic"),
            "{line}: {notes}"
        );
    }
}

#[test]
fn a_closed_stderr_changes_no_exit_code() {
    let sandbox = Sandbox::new();
    for (line, code) in [
        ("check missing", 2),
        ("list -- false", 3),
        ("config", 0),
        ("lst", 2),
    ] {
        assert_eq!(run_unread(&sandbox, line, "2>&1").0, Some(code), "{line}");
    }
}

#[test]
fn a_listen_ends_when_its_reader_closes_the_pipe() {
    let sandbox = Sandbox::new();
    let news = r#"{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}"#;
    let server = Server::sh(&format!(
        "greet; receive; while echo '{news}'; do sleep 0.05; done & drain"
    ));
    let script = format!(r#""$MCPTICK" request subscriptions/listen {server} | head -n 2"#);
    let mut host = Host::start(sandbox.shell(&script));
    assert_eq!(
        String::from_utf8(host.stdout().rest())
            .unwrap()
            .lines()
            .count(),
        2
    );
    host.disconnect();
    sandbox.assert_no_process_is_left();
    assert_eq!(sandbox.recording().events("end").len(), 1);
}
