//! Each mistake gets one message, which names the cause and the remedy.

use crate::support::{Sandbox, Server, script};

#[test]
fn a_program_that_cannot_start() {
    let sandbox = Sandbox::new();
    sandbox.write("plain.sh", "");
    sandbox
        .run("list -- no-such-server")
        .fails(3, &["no-such-server", "not on PATH", "install"]);
    sandbox
        .run("list -- ./plain.sh")
        .fails(3, &["plain.sh", "not executable", "chmod"]);
    sandbox
        .run("list --cwd nowhere -- sh")
        .fails(3, &["no directory nowhere"]);
}

#[test]
fn a_start_that_fails_names_its_error_even_behind_many_lines() {
    let script = "echo Error: NOTES_TOKEN is not set >&2; seq -f 'hint %g' 30 >&2; exit 1";
    Sandbox::new()
        .run(&format!("list {}", Server::sh(script)))
        .fails(3, &["NOTES_TOKEN is not set", "environment variable"]);
}

#[test]
fn an_interpreter_without_a_script_is_not_called_idle() {
    let outcome = Sandbox::new().run("list --connect-timeout 4s -- sh");
    outcome.fails(3, &["`sh` with no script"]);
    assert!(!outcome.stderr.contains("Blocked on"), "{}", outcome.stderr);
}

#[test]
fn a_server_that_exits_at_once() {
    let sandbox = Sandbox::new();
    let outcome = sandbox.run(&format!(
        "list {}",
        Server::sh("echo No config >&2; exit 7")
    ));
    outcome.fails(3, &["code 7", "No config", "Run the command by itself"]);
    assert_eq!(
        sandbox.recording().events("spawn").len(),
        1,
        "the probe is not to blame"
    );
}

#[test]
fn invalid_arguments_start_no_server() {
    let sandbox = Sandbox::new();
    sandbox.write("latin1.json", b"{\"text\":\"\xe9\"}");
    let cases: [(_, &[_]); 7] = [
        (
            "--args {text:1}",
            &["--args is not valid JSON", "column 2", "write it like"],
        ),
        ("--args [1]", &["not an object", "write it like"]),
        ("--args @missing.json", &["cannot read missing.json"]),
        ("--args @latin1.json", &["latin1.json", "save it as UTF-8"]),
        ("--arg text", &["NAME=VALUE"]),
        ("--deadline soon", &["--deadline", "5s"]),
        ("--protocol 2020-01-01", &["--protocol", "2025-06-18"]),
    ];
    for (flags, phrases) in cases {
        sandbox
            .run(&format!("call echo {flags} -- touch started"))
            .fails(2, phrases);
        assert!(!sandbox.path("started").exists(), "{flags}");
    }
}

#[test]
fn no_server_command() {
    let sandbox = Sandbox::new();
    sandbox
        .run("call echo")
        .fails(2, &["no server given", "-- node server.js"]);
    sandbox
        .run("call echo python app.py")
        .fails(2, &["-- python app.py"]);
}

#[test]
fn an_unknown_tool() {
    let sandbox = Sandbox::new();
    let demo = Server::demo();
    let outcome = sandbox.run(&format!("call build-reprot {demo}"));
    outcome.fails(
        1,
        &["no tool \"build-reprot\"", "did you mean \"build-report\""],
    );
    sandbox
        .run(&format!("call xyzzy {demo}"))
        .fails(1, &["no tool \"xyzzy\"", "mcptick list"]);
}

#[test]
fn a_file_that_cannot_be_opened() {
    let sandbox = Sandbox::new();
    sandbox.write("notes.txt", "Buy milk\n");
    sandbox.write("newer.jsonl", "{\"mcptick\":2}\n");
    sandbox.write("empty.jsonl", "");
    sandbox
        .run("open notes.txt")
        .fails(2, &["notes.txt", "not an mcptick recording", "--record"]);
    sandbox
        .run("open newer.jsonl")
        .fails(2, &["newer.jsonl", "version 2", "Upgrade"]);
    sandbox
        .run("open empty.jsonl")
        .fails(2, &["empty.jsonl", "is empty"]);
    sandbox
        .run("open missing.jsonl")
        .fails(2, &["missing.jsonl", "No such file"]);
}

#[test]
fn a_recording_that_cannot_be_created() {
    let sandbox = Sandbox::new();
    sandbox.write("file", "");
    let outcome = sandbox.run(&format!("list --record file/run.jsonl {}", Server::demo()));
    outcome.fails(2, &["file/run.jsonl", "--no-record"]);
}

#[test]
fn a_tui_without_a_terminal() {
    let sandbox = Sandbox::new();
    sandbox.write("run.jsonl", script::recording("legacy"));
    for (line, way_out) in [
        ("demo", "mcptick list"),
        ("connect -- cat", "mcptick list"),
        ("open run.jsonl", "mcptick show"),
    ] {
        assert_eq!(
            sandbox.run(line).fails(2, &["needs a terminal", way_out]),
            ""
        );
    }
}
