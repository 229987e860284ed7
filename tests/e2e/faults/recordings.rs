//! A recording that is deleted, moved or truncated while it is written or followed.

use std::fs::{self, File};
use std::path::Path;

use serde_json::json;

use crate::support::{Host, Recording, Sandbox, Server, Terminal, assert_mentions};

fn delete(path: &Path) {
    fs::remove_file(path).unwrap();
}

fn truncate(path: &Path) {
    File::create(path).unwrap();
}

fn ask(host: &mut Host, method: &str) {
    let line = format!(
        "{}\n",
        json!({ "jsonrpc": "2.0", "id": method, "method": method })
    );
    host.send(&line);
    assert_eq!(host.stderr.line(), line, "the traffic goes on");
}

/// A proxy, and a screen that follows its recording.
fn followed(sandbox: &Sandbox) -> (Host, Terminal<'_>) {
    let mut host =
        sandbox.start_on_pipes(&format!("proxy --record r.jsonl {}", Server::sh("drain")));
    ask(&mut host, "tools/list");
    let mut terminal = sandbox.start_on_terminal("open r.jsonl");
    terminal.wait_for(&["tools/list", "pending"]);
    (host, terminal)
}

#[test]
fn a_deleted_recording_is_followed_to_its_end() {
    let sandbox = Sandbox::new();
    let (mut host, mut terminal) = followed(&sandbox);
    delete(&sandbox.path("r.jsonl"));
    ask(&mut host, "prompts/list");
    terminal.wait_for(&["prompts/list", "pending"]);
    assert_mentions(&host.disconnect(), &["another program deleted its file"]);
    terminal.wait_for(&["■ ended"]);
    terminal.quit();
}

#[test]
fn a_moved_recording_loses_nothing() {
    let sandbox = Sandbox::new();
    let (mut host, mut terminal) = followed(&sandbox);
    fs::rename(sandbox.path("r.jsonl"), sandbox.path("moved.jsonl")).unwrap();
    ask(&mut host, "prompts/list");
    assert_eq!(host.disconnect(), "");
    terminal.wait_for(&["prompts/list", "unanswered"]);
    terminal.quit();
    assert_eq!(
        Recording::read(&sandbox.path("moved.jsonl"))
            .messages("client")
            .count(),
        2
    );
}

#[test]
fn a_truncated_recording_keeps_its_rows_and_the_file_gets_the_rest() {
    let sandbox = Sandbox::new();
    let (mut host, mut terminal) = followed(&sandbox);
    truncate(&sandbox.path("r.jsonl"));
    ask(&mut host, "prompts/list");
    terminal.wait_for(&["The timeline stops here", "truncated"]);
    terminal.wait_for(&["tools/list"]);
    assert_mentions(&host.disconnect(), &["another program truncated its file"]);
    // Each of these reads payloads, which are gone.
    terminal.press("g\rwvV56w1");
    terminal.quit();

    let header = r#"{"mcptick":1,"lacks":["start"]}"#;
    sandbox
        .run("check r.jsonl")
        .exits(2, &[header, "before them"]);
    let rest = fs::read_to_string(sandbox.path("r.jsonl")).unwrap();
    sandbox.write("r.jsonl", format!("{header}\n{rest}"));
    sandbox.run("check r.jsonl").succeeds();
    assert_mentions(
        sandbox.run("export r.jsonl --format markdown").succeeds(),
        &["prompts/list"],
    );
}

#[test]
fn a_recording_that_is_replaced_after_its_writer_died_says_so() {
    let sandbox = Sandbox::new();
    let sample = include_str!("../../../recordings/healthy.jsonl");
    let unfinished: String = sample.split_inclusive('\n').take(5).collect();
    sandbox.write("r.jsonl", unfinished);
    let mut terminal = sandbox.start_on_terminal("open r.jsonl");
    terminal.wait_for(&["cut off"]);
    sandbox.write("new", sample);
    fs::rename(sandbox.path("new"), sandbox.path("r.jsonl")).unwrap();
    terminal.wait_for(&["deleted or replaced"]);
    terminal.quit();
}

#[test]
fn a_call_gives_its_result_and_tells_what_became_of_its_recording() {
    for (fault, said) in [
        ("rm r.jsonl", "deleted its file"),
        (": >r.jsonl", "truncated its file"),
    ] {
        let server = Server::sh(&format!(
            "greet; receive; {fault}; answer '{{\"a\":1}}'; drain"
        ));
        let outcome = Sandbox::new().run(&format!("call t --json --record r.jsonl {server}"));
        outcome.exits(0, &["the recording is incomplete", said]);
        assert_eq!(outcome.stdout, "{\"a\":1}\n");
    }
}

#[test]
fn the_tui_as_a_client_survives_deletion_and_truncation() {
    for (fault, shown, said) in [
        (delete as fn(&Path), "tools/call echo", "deleted its file"),
        (truncate, "The timeline stops here", "truncated its file"),
    ] {
        let sandbox = Sandbox::new();
        let mut terminal = sandbox.start_on_terminal(&format!("connect {}", Server::demo()));
        terminal.wait_for(&["tools/list", "ok"]);
        terminal.press("2/echo\r\r");
        terminal.wait_for(&["Arguments", "echo"]);
        fault(&sandbox.recordings()[0]);
        terminal.press("hi\x13");
        terminal.wait_for(&[shown]);
        assert_mentions(&terminal.quit().screen, &[said]);
    }
}
