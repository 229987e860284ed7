//! A full disk. A limit on the size of files stands in for it, since that needs no privilege.

use std::fs;

use serde_json::json;

use crate::servers::save;
use crate::support::{Host, Recording, Sandbox, Server, Terminal, assert_mentions};

/// The limit counts blocks of 512 or 1,024 bytes, depending on the shell.
const ROOM: u32 = 16;
const TOO_MUCH: usize = 20_000;
const SAMPLE: &str = include_str!("../../../recordings/cancel-deadline-crash.jsonl");

fn with_file_size_limit(blocks: u32, line: &str) -> String {
    format!(r#"ulimit -f {blocks}; exec "$MCPTICK" {line}"#)
}

/// Checks the exit code, and returns stdout and stderr. They are pipes, which have no such limit.
#[track_caller]
fn run(sandbox: &Sandbox, blocks: u32, line: &str, code: i32) -> (String, String) {
    let mut host = Host::start(sandbox.shell(&with_file_size_limit(blocks, line)));
    let [stdout, stderr] =
        [host.stdout().rest(), host.stderr.rest()].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(host.wait().code(), Some(code), "{line}: {stderr}");
    sandbox.assert_no_process_is_left();
    (stdout, stderr)
}

fn connect<'a>(sandbox: &'a Sandbox, blocks: u32) -> Terminal<'a> {
    let script = with_file_size_limit(blocks, &format!("connect {}", Server::demo()));
    let mut terminal = sandbox.start_shell_on_terminal(&script);
    terminal.wait_for(&["tools/list", "ok"]);
    terminal
}

fn names_in(sandbox: &Sandbox, directory: &str) -> Vec<String> {
    let entries = fs::read_dir(sandbox.path(directory)).unwrap();
    entries
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect()
}

fn saved_echo(length: usize) -> String {
    let arguments = json!({ "text": "x".repeat(length) });
    format!("version = 1\n[calls.long]\ntool = 'echo'\narguments = '{arguments}'\n")
}

#[test]
fn a_call_prints_its_result_and_keeps_the_start_of_its_recording() {
    let sandbox = Sandbox::new();
    let text = "x".repeat(TOO_MUCH);
    let line = format!(
        "call echo --args '{}' {}",
        json!({ "text": text }),
        Server::demo()
    );
    let (stdout, stderr) = run(&sandbox, ROOM, &line, 0);
    assert_eq!(stdout.trim_end(), text);
    assert_mentions(&stderr, &["the recording is incomplete", "too large"]);
    assert_eq!(sandbox.recording().sent("server/discover").len(), 1);
    sandbox
        .run(&format!("check {}", sandbox.recordings()[0].display()))
        .succeeds();
}

#[test]
fn without_room_for_a_header_a_call_goes_on_unless_it_was_to_be_recorded() {
    let sandbox = Sandbox::new();
    let demo = Server::demo();
    let (stdout, stderr) = run(&sandbox, 0, &format!("call echo --arg text=hi {demo}"), 0);
    assert_eq!(stdout, "hi\n");
    assert_mentions(
        &stderr,
        &["cannot record", "continuing without a recording"],
    );
    assert_eq!(names_in(&sandbox, "data/recordings"), [""; 0]);

    let (_, stderr) = run(
        &sandbox,
        0,
        "call echo --record r.jsonl -- touch started",
        2,
    );
    assert_mentions(&stderr, &["cannot record to r.jsonl", "--no-record"]);
    assert!(!sandbox.path("r.jsonl").exists() && !sandbox.path("started").exists());
}

#[test]
fn a_result_that_does_not_fit_fails_the_command() {
    let sandbox = Sandbox::new();
    sandbox.write("in.jsonl", SAMPLE);
    let call = format!("call echo --arg text=hi --no-record {}", Server::demo());
    let export = "export in.jsonl --format markdown";
    let exact = format!("{export} --no-redact");
    for line in [&call, "check in.jsonl", "diff in.jsonl in.jsonl", &exact] {
        let (_, stderr) = run(&sandbox, 0, &format!("{line} >out"), 2);
        assert_mentions(&stderr, &["cannot write", "too large"]);
    }
    // The redacted copy is written first.
    let (_, stderr) = run(&sandbox, 0, &format!("{export} >out"), 2);
    assert_mentions(&stderr, &["TMPDIR", "too large"]);
}

#[test]
fn the_tui_says_where_its_timeline_stops_and_still_shuts_the_server_down() {
    let sandbox = Sandbox::new();
    sandbox.write("mcptick-calls.toml", saved_echo(10 * TOO_MUCH));
    let mut terminal = connect(&sandbox, 8 * ROOM);
    terminal.press("clong\r");
    terminal.wait_for(&["cut off"]);
    // A key clears the notice that the arguments could not be remembered either.
    terminal.press("g");
    terminal.wait_for(&["The timeline stops here", "too large"]);
    terminal.wait_for(&["tools/list", "ok"]);
    assert_mentions(&terminal.quit().screen, &["the recording is incomplete"]);
    assert_eq!(sandbox.recording().sent("tools/list").len(), 1);
}

#[test]
fn the_tui_starts_no_server_without_room_to_record() {
    let sandbox = Sandbox::new();
    let terminal =
        sandbox.start_shell_on_terminal(&with_file_size_limit(0, "connect -- touch started"));
    assert_mentions(&terminal.finish(2).screen, &["cannot record", "TMPDIR"]);
    assert!(!sandbox.path("started").exists());
}

#[test]
fn a_call_that_cannot_be_saved_leaves_the_other_saved_calls_whole() {
    let sandbox = Sandbox::new();
    let calls = saved_echo(1) + &"#".repeat(10 * TOO_MUCH);
    fs::create_dir(sandbox.path("data")).unwrap();
    sandbox.write("mcptick-calls.toml", &calls);
    let mut terminal = connect(&sandbox, 8 * ROOM);
    terminal.press("clong\r");
    terminal.wait_for(&["tools/call echo", "ok"]);
    terminal.press("C\r");
    terminal.wait_for(&["cannot write it"]);
    terminal.press("\x03");
    terminal.finish(0);
    assert!(fs::read_to_string(sandbox.path("mcptick-calls.toml")).unwrap() == calls);
    assert_eq!(names_in(&sandbox, ".").len(), 2, "a draft was left");
}

#[test]
fn what_the_proxy_recorded_until_then_can_be_read() {
    let sandbox = Sandbox::new();
    let long = "x".repeat(TOO_MUCH) + "\n";
    let mut host =
        Host::start(sandbox.shell(&with_file_size_limit(ROOM, "proxy --record r.jsonl -- cat")));
    for line in ["before\n", &long, "after\n"] {
        host.send(line);
        assert_eq!(host.stdout().line(), line);
    }
    assert_mentions(&host.disconnect(), &["recording stopped"]);
    assert_eq!(
        Recording::read(&sandbox.path("r.jsonl")).texts("server"),
        ["before"]
    );
    assert_mentions(&sandbox.run("check r.jsonl").stdout, &["damaged"]);
}

#[test]
fn an_export_leaves_the_old_file_and_no_draft() {
    let sandbox = Sandbox::new();
    sandbox.write("in.jsonl", SAMPLE);
    save(&sandbox, "out/report.html", "old");
    for (flags, cause) in [
        ("--no-redact", "cannot write out/report.html"),
        ("", "TMPDIR"),
    ] {
        let (_, stderr) = run(
            &sandbox,
            1,
            &format!("export in.jsonl -o out/report.html {flags}"),
            2,
        );
        assert_mentions(&stderr, &[cause, "too large"]);
        assert_eq!(fs::read(sandbox.path("out/report.html")).unwrap(), b"old");
        assert_eq!(names_in(&sandbox, "out"), ["report.html"]);
    }
}

#[test]
fn wrap_and_unwrap_leave_the_hosts_file_as_it_was() {
    let sandbox = Sandbox::new();
    let config = json!({ "mcpServers": { "s": { "command": "cat" } } });
    save(&sandbox, ".cursor/mcp.json", config.to_string());
    let read = || fs::read(sandbox.path(".cursor/mcp.json")).unwrap();
    for command in ["wrap s", "unwrap s"] {
        let before = read();
        assert_mentions(
            &run(&sandbox, 0, command, 2).1,
            &["cannot write it", "too large"],
        );
        assert_eq!(read(), before);
        assert_eq!(names_in(&sandbox, ".cursor"), ["mcp.json"]);
        sandbox.run(command).succeeds();
    }
    assert_eq!(read(), config.to_string().as_bytes());
}
