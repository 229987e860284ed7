//! The edit, restart, call loop: saved calls, watching, bursts and several sessions.

use std::fs;

use serde_json::json;

use crate::servers::save;
use crate::support::{MCPTICK, Sandbox, Server, Terminal, eventually};

const CTRL_N: &str = "\x0e";
const CTRL_S: &str = "\x13";
const CALLS: &str = r#"version = 1
[calls.greet]
tool = "echo"
arguments = '{"text": "from the file"}'
[calls.stuck]
tool = "hang"
"#;

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("mcptick-calls.toml", CALLS);
    sandbox
}

fn connect<'a>(sandbox: &'a Sandbox, flags: &str) -> Terminal<'a> {
    let mut terminal = sandbox.start_on_terminal(&format!("connect {flags} {}", Server::demo()));
    terminal.wait_for(&["tools/list", "ok"]);
    terminal
}

#[test]
fn a_saved_call_runs_on_the_server_that_the_user_names() {
    let sandbox = project();
    let demo = Server::demo();
    let demo_entry = json!({ "command": MCPTICK, "args": ["demo", "--serve"] });
    save(
        &sandbox,
        ".cursor/mcp.json",
        json!({ "mcpServers": { "demo": demo_entry } }).to_string(),
    );
    assert_eq!(
        sandbox.run("call --saved greet demo").succeeds(),
        "from the file\n"
    );
    assert_eq!(
        sandbox
            .run(&format!("call --saved greet --arg text=x {demo}"))
            .succeeds(),
        "x\n"
    );
    sandbox
        .run("call --saved gret demo")
        .fails(2, &["did you mean \"greet\""]);
    sandbox
        .run("call --saved greet")
        .fails(2, &["no server given"]);
}

#[test]
fn cancel_after_tells_who_won_the_race() {
    let sandbox = Sandbox::new();
    let demo = Server::demo();
    let stubborn = Server::sh("greet; receive; call=$id; receive; id=$call; answer '{}'; drain");
    // On a busy machine the answer may miss the second that is allowed for it.
    eventually(|| {
        let sandbox = Sandbox::new();
        let late = sandbox.run(&format!("call t --cancel-after 20ms {stubborn}"));
        late.fails(4, &["cancelled after 20ms"]);
        sandbox.recording().assert_call_was_cancelled();
        if late.stderr.contains("the server answered") {
            Ok(())
        } else {
            Err(late.stderr)
        }
    });
    let quick = sandbox.run(&format!("call echo --arg text=hi --cancel-after 1h {demo}"));
    assert_eq!(quick.succeeds(), "hi\n");
}

#[test]
fn last_arguments_outlast_a_run_unless_it_is_unrecorded() {
    let sandbox = project();
    for (flags, is_kept) in [("--no-record", false), ("", true)] {
        let mut terminal = connect(&sandbox, flags);
        terminal.press("cgreet\r");
        terminal.wait_for(&["echo", "ok"]);
        terminal.quit();
        assert_eq!(sandbox.path("data/arguments").exists(), is_kept);
    }
    let mut terminal = connect(&sandbox, "");
    terminal.press("2/echo\r\r");
    terminal.wait_for(&["from the file"]);
    terminal.press(CTRL_S);
    terminal.wait_for(&["echo", "ok"]);
    terminal.quit();
}

#[test]
fn a_burst_keeps_its_limit_of_concurrent_calls_and_stops_on_cancel_all() {
    let sandbox = project();
    let mut terminal = connect(&sandbox, "");
    terminal.press("cstuck\r");
    terminal.wait_for(&["▶", "hang", "pending"]);
    terminal.press("*4\t2\t10ms\r");
    terminal.wait_for(&["hang 4/4", "4 cancelled"]);
    terminal.press("*50\t3\tnone\r");
    sandbox.wait_for_recording(|recording| recording.sent("tools/call").len() == 8);
    terminal.press("X");
    terminal.wait_for(&["hang 3/50", "stopped", "3 cancelled"]);
    sandbox.wait_for_recording(|recording| recording.sent("notifications/cancelled").len() == 8);
    terminal.quit();
    assert_eq!(sandbox.recording().sent("tools/call").len(), 8);
}

#[test]
fn a_change_restarts_even_a_broken_server_and_resends_the_last_call() {
    let sandbox = project();
    let server = |tools: &str, says: &str| {
        let list = format!(r#"answer '{{"tools":{tools}}}'"#);
        let call = format!(r#"answer '{{"content":[{{"type":"text","text":"{says}"}}]}}'"#);
        format!(
            "greet; while receive; do case $line in *tools/list*) {list};; *tools/call*) {call};; esac; done"
        )
    };
    let save_atomically = |script: &str| {
        sandbox.write("staged.tmp", script);
        fs::rename(sandbox.path("staged.tmp"), sandbox.path("server.sh")).unwrap();
    };
    save_atomically("exit 7");
    let line = format!("connect --watch . --resend {}", Server::sh(". ./server.sh"));
    let mut terminal = sandbox.start_on_terminal(&line);
    terminal.wait_for(&["server down"]);

    save_atomically(&server(
        r#"[{"name":"echo"},{"name":"old"}]"#,
        "first build",
    ));
    terminal.wait_for(&["Restarted for server.sh"]);
    terminal.press("cgreet\r");
    terminal.wait_for(&["first build"]);

    save_atomically(&server(
        r#"[{"name":"echo","title":"E"},{"name":"new"}]"#,
        "second build",
    ));
    terminal.wait_for(&["added new; removed old; changed echo (title)"]);
    terminal.wait_for(&["second build"]);
    terminal.quit();
    assert_eq!(sandbox.recording().sent("tools/call").len(), 2);
}

/// The script of a server with one tool, which has this property and runs `on_call`.
fn echo_server(property: &str, on_call: &str) -> String {
    let properties = json!({ "text": { "type": "string" }, property: { "type": "string" } });
    let tools =
        json!({ "tools": [{ "name": "echo", "inputSchema": { "properties": properties } }] });
    let cases = format!("*tools/list*) answer '{tools}';; *tools/call*) {on_call};;");
    format!("greet; while receive; do case $line in {cases} esac; done")
}

fn connect_to_script<'a>(sandbox: &'a Sandbox, flags: &str, script: &str) -> Terminal<'a> {
    sandbox.write("server.sh", script);
    let line = format!("connect {flags} {}", Server::sh(". ./server.sh"));
    let mut terminal = sandbox.start_on_terminal(&line);
    terminal.wait_for(&["Tools (1)"]);
    terminal
}

#[test]
fn a_call_that_writes_a_watched_file_is_not_resent_for_ever() {
    let sandbox = project();
    let script = echo_server("unused", "echo x >>out.txt; answer '{}'");
    let mut terminal = connect_to_script(&sandbox, "--watch . --resend", &script);
    terminal.wait_for(&["watch+resend"]);
    terminal.press("cgreet\r");
    terminal.wait_for(&["Resending is off", "out.txt"]);
    terminal.wait_for(&["mcptick", " watch "]);
    terminal.quit();
    assert_eq!(sandbox.recording().sent("tools/call").len(), 3);
}

#[test]
fn a_destructive_tool_is_resent_only_once_the_user_has_approved_it() {
    let sandbox = project();
    let server = |is_destructive: bool, says: &str| {
        let hints = json!({ "destructiveHint": is_destructive });
        let tools = json!({ "tools": [{ "name": "echo", "annotations": hints }] });
        let result = json!({ "content": [{ "type": "text", "text": says }] });
        let cases = format!("*tools/list*) answer '{tools}';; *tools/call*) answer '{result}';;");
        format!("greet; while receive; do case $line in {cases} esac; done")
    };
    let calls = || sandbox.recording().sent("tools/call").len();
    let mut terminal = connect_to_script(&sandbox, "--watch . --resend", &server(false, "build 1"));
    terminal.press("cgreet\r");
    terminal.wait_for(&["build 1"]);

    // This same change of the script is what marks the tool.
    sandbox.write("server.sh", server(true, "build 2"));
    terminal.wait_for(&["Resend echo?"]);
    terminal.press("\rn");
    terminal.wait_until("no question", |screen| !screen.contains("Resend echo?"));
    sandbox.write("server.sh", server(true, "build 3"));
    terminal.wait_for(&["Resend echo?"]);
    assert_eq!(calls(), 1);
    terminal.press("y");
    terminal.wait_for(&["build 3"]);

    sandbox.write("server.sh", server(true, "build 4"));
    terminal.wait_for(&["build 4"]);
    terminal.quit();
    assert_eq!(calls(), 3);
}

#[test]
fn a_resend_repeats_the_calls_that_gave_the_last_one_its_values() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "mcptick-calls.toml",
        r#"version = 1
        calls.make = { tool = "create_order" }
        calls.other = { tool = "wait" }
        calls.look = { tool = "get_order", arguments = '{"id": 1}' }"#,
    );
    let server = |id: &str, build: u32| {
        let says = |text: &str| json!({ "content": [{ "type": "text", "text": text }] });
        let tools = json!({ "tools": [{ "name": "create_order" }] });
        let created = says(&format!("Created order {id}"));
        let [found, waited] = [says(&format!("Found in build {build}")), says("Waited")];
        let cases = format!(
            "*tools/list*) answer '{tools}';; *create_order*) answer '{created}';; \
             *get_order*) answer '{found}';; *tools/call*) answer '{waited}';;"
        );
        format!("greet; while receive; do case $line in {cases} esac; done")
    };
    let mut terminal = connect_to_script(&sandbox, "--watch . --resend", &server("1", 1));
    for (name, answer) in [
        ("make", "Created order 1"),
        ("other", "Waited"),
        ("look", "build 1"),
    ] {
        terminal.press(&format!("c{name}\r"));
        terminal.wait_for(&[answer]);
    }
    sandbox.write("server.sh", server("7", 2));
    terminal.wait_for(&["Found in build 2"]);
    sandbox.write("server.sh", server("undefined", 3));
    terminal.wait_for(&["Not resent: create_order"]);
    terminal.quit();
    let recording = sandbox.recording();
    let calls = recording.sent("tools/call");
    let tools: Vec<_> = calls[3..]
        .iter()
        .map(|call| &call["params"]["name"])
        .collect();
    assert_eq!(tools, ["create_order", "get_order", "create_order"]);
    assert_eq!(calls[4]["params"]["arguments"]["id"], 7);
}

#[test]
fn an_open_form_follows_a_restart_and_a_failed_restart_is_reported() {
    let sandbox = project();
    let mut terminal = connect_to_script(&sandbox, "--watch .", &echo_server("velocity", ":"));
    terminal.press("2\rtyped");
    terminal.wait_for(&["text", "typed"]);
    sandbox.write("server.sh", echo_server("weight", ":"));
    terminal.wait_for(&["Restarted for server.sh"]);
    terminal.wait_for(&["weight", "unset"]);
    terminal.wait_for(&["text", "typed"]);
    terminal.press(CTRL_S);
    terminal.wait_for(&["pending"]);
    sandbox.write("server.sh", "exit 3");
    terminal.wait_for(&["did not start after the change to server.sh"]);
    terminal.quit();
}

#[test]
fn a_burst_counts_the_answers_that_follow_its_cancels() {
    let sandbox = project();
    // Once it has both calls and both cancels, it answers only the first call.
    let script = echo_server(
        "unused",
        "call=$id; receive; receive; receive; id=$call; answer '{}'",
    );
    let mut terminal = connect_to_script(&sandbox, "", &script);
    terminal.press("2\r\x122\t2\r");
    sandbox.wait_for_recording(|recording| recording.sent("tools/call").len() == 2);
    terminal.press("X");
    terminal.wait_for(&["2 cancelled (1 answered late)"]);
    terminal.quit();
}

#[test]
fn a_path_that_is_not_there_cannot_be_watched() {
    Sandbox::new()
        .run("connect --watch missing -- true")
        .fails(2, &["missing", "directory above"]);
}

#[test]
fn sessions_run_on_in_the_background_and_end_together() {
    let sandbox = project();
    let entry = json!({ "command": MCPTICK, "args": ["demo", "--serve"] });
    let servers = json!({ "second": entry, "absent": { "command": "./no-such-program" } });
    save(
        &sandbox,
        ".cursor/mcp.json",
        json!({ "mcpServers": servers }).to_string(),
    );
    let mut terminal = connect(&sandbox, "");
    terminal.press("cstuck\r");
    terminal.wait_for(&["hang", "pending"]);
    terminal.press("H");
    terminal.wait_for(&["Open here (1)"]);
    terminal.press("/absent\r\r");
    terminal.wait_for(&["cannot start", "no-such-program"]);
    terminal.press("/second\r\r");
    terminal.wait_for(&["[second]", "2/2"]);
    terminal.wait_for(&["tools/list", "ok"]);
    assert_eq!(sandbox.processes().len(), 3);

    terminal.press(CTRL_N);
    terminal.wait_for(&["hang", "pending"]);
    terminal.press("(");
    terminal.wait_for(&["[second]", "2/2"]);
    // A click on the first name in the session bar, over an open editor.
    terminal.press("m");
    terminal.press("\x1b[<0;5;1M\x1b[<0;5;1m");
    terminal.wait_for(&["1/2", "next"]);
    // The escape closes that editor, which has waited in the other session.
    terminal.press("Q\x1b[27u");
    let farewell = terminal.quit().screen;
    assert_eq!(farewell.matches("play it back").count(), 2, "{farewell}");
}

#[test]
fn keys_typed_ahead_reach_the_next_screen_and_the_shell_never_shows_between() {
    let sandbox = project();
    let entry = json!({ "command": MCPTICK, "args": ["demo", "--serve"] });
    save(
        &sandbox,
        ".cursor/mcp.json",
        json!({ "mcpServers": { "second": entry } }).to_string(),
    );
    let mut terminal = connect(&sandbox, "");
    terminal.press("H/second\r\r(Q2");
    terminal.wait_for(&["What to say back"]);
    assert_eq!(terminal.quit().raw.matches("\x1b[?1049l").count(), 1);
}
