//! Reading sessions without a screen: `ls`, `show`, `--latest`, and what `list` and `call` add.

use serde_json::{Value, json};

use crate::support::{Sandbox, Server, assert_mentions, eventually, script};

/// A session with one call of a tool that has the server's name.
fn session(name: &str, header: &str) -> String {
    script::recording(&format!(
        r#"header "name":"{name}",{header}
        legacy
        100 client call 1 {name}
        200 server result 1 {{"content":[]}}
        900 recorder end"#
    ))
}

fn parse(line: &str) -> Value {
    serde_json::from_str(line).unwrap()
}

#[test]
fn latest_names_the_newest_recording_for_each_command() {
    let sandbox = Sandbox::new();
    sandbox.run("show --latest").fails(2, &["no recording yet"]);
    let demo = Server::demo();
    sandbox
        .run(&format!("call echo --arg text=older {demo}"))
        .succeeds();
    let older = sandbox.recordings()[0].display().to_string();
    sandbox
        .run(&format!("call echo --arg text=newer {demo}"))
        .succeeds();

    for line in [
        "show --latest",
        "show --latest --id last",
        "export --latest --format html",
    ] {
        let outcome = sandbox.run(line);
        let text = outcome.succeeds();
        assert!(text.contains("newer"), "{line}: {text}");
    }
    assert_mentions(sandbox.run("check --latest").succeeds(), &["1 session"]);
    let difference = sandbox.run(&format!("diff {older} --latest"));
    assert_eq!(difference.code(), Some(1));
    assert_mentions(&difference.stdout, &["older", "newer"]);
    sandbox
        .run(&format!("replay --latest --no-record {demo}"))
        .succeeds();
    sandbox
        .run("replay --latest nosuch")
        .exits(2, &["using ", "no server is named \"nosuch\""]);
    let mock = format!(
        "call echo --arg text=newer --no-record -- {} mock --latest",
        env!("CARGO_BIN_EXE_mcptick")
    );
    assert_mentions(sandbox.run(&mock).succeeds(), &["newer"]);
    sandbox
        .run(&format!("show {older} --latest"))
        .exits(2, &["--latest"]);
    sandbox
        .run(&format!("shrink {older} --latest -o out.jsonl"))
        .fails(2, &["give one of"]);
}

#[test]
fn a_launch_is_listed_and_shown_with_each_server() {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("run")).unwrap();
    let launch = r#""started":"2026-01-01T00:00:00Z","launch":{"id":"L1"}"#;
    sandbox.write("run/a.jsonl", session("notes", launch));
    sandbox.write("run/b.jsonl", session("search", launch));
    assert_mentions(
        sandbox.run("ls run").succeeds(),
        &["Live: none", "2 servers", "notes", "run/b.jsonl"],
    );
    assert_mentions(
        sandbox.run("show run").succeeds(),
        &["LAUNCH", "tools/call notes", "tools/call search"],
    );
    sandbox
        .run("show run --id 1")
        .fails(2, &["mcptick show run/a.jsonl --id 1", "tools/call search"]);
    sandbox
        .run("show run --id 9")
        .fails(2, &["no request has the id 9"]);
    let outcome = sandbox.run("show run --json --filter tool:search");
    let counts: Vec<_> = outcome
        .succeeds()
        .lines()
        .map(|line| parse(line)["rows"].as_array().unwrap().len())
        .collect();
    assert_eq!(counts, [0, 1]);
}

#[test]
fn ls_says_that_a_server_crashed_before_its_handshake() {
    let sandbox = Sandbox::new();
    let server = Server::sh("echo KeyError >&2; exit 1");
    sandbox
        .run(&format!("list {server}"))
        .fails(3, &["KeyError"]);
    assert_mentions(
        sandbox.run("ls").succeeds(),
        &["the server exited with code 1"],
    );
}

#[test]
fn ls_leaves_out_older_recordings_and_says_so() {
    let sandbox = Sandbox::new();
    for day in 10..22 {
        let started = format!(r#""started":"2026-01-{day}T00:00:00Z""#);
        sandbox.write(
            &format!("{day}.jsonl"),
            session(&format!("day{day}"), &started),
        );
    }
    let outcome = sandbox.run("ls .");
    assert_mentions(
        outcome.succeeds(),
        &["day21", "Left out 2 older recordings: mcptick ls --all ."],
    );
    assert!(!outcome.stdout.contains("day10"));
    assert_mentions(sandbox.run("ls --all .").succeeds(), &["day10"]);
    sandbox.run("ls nosuch").fails(2, &["cannot list nosuch"]);
}

#[test]
fn a_live_session_is_listed_and_followed_to_its_end() {
    let sandbox = Sandbox::new();
    let mut host = sandbox.start_on_pipes(&format!("proxy --name reports {}", Server::sh("drain")));
    host.send(format!(
        "{}\n",
        json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/list" })
    ));
    host.stderr.line();
    sandbox.wait_for_recording(|recording| recording.sent("tools/list").len() == 1);
    // A command in the same sandbox would count the proxy as a process that it left behind.
    let recordings = sandbox.recordings()[0].parent().unwrap().to_owned();
    let outcome = Sandbox::new().run(&format!("ls --json {}", recordings.display()));
    let listing = parse(outcome.succeeds());
    assert_eq!(listing["recordings"][0]["live"], true);
    assert_eq!(listing["recordings"][0]["pending"]["side"], "server");

    let follower = sandbox.start("show --latest --follow");
    eventually(|| match follower.stdout() {
        text if text.contains("pending") => Ok(()),
        text => Err(text),
    });
    host.disconnect();
    let outcome = follower.finish();
    let is_unanswered = |line: &str| line.contains("→ 1 ") && line.contains("unanswered");
    assert!(
        outcome.succeeds().lines().any(is_unanswered),
        "{}",
        outcome.stdout
    );
}

#[test]
fn a_server_that_joins_a_followed_launch_is_followed_too() {
    let header = |id: &str| format!(r#""started":"2026-01-01T00:00:00Z","launch":{{"id":"{id}"}}"#);
    for (input, shows_launch) in [("run", true), ("run/a.jsonl", false)] {
        let sandbox = Sandbox::new();
        std::fs::create_dir(sandbox.path("run")).unwrap();
        let first = format!("header \"name\":\"notes\",{}\nlegacy", header("L1"));
        sandbox.write("run/a.jsonl", script::recording(&first));
        // The lock says that the recording is still being written.
        let mut live = std::fs::File::options()
            .append(true)
            .open(sandbox.path("run/a.jsonl"))
            .unwrap();
        live.lock().unwrap();
        let follower = sandbox.start(&format!("show {input} --follow"));
        eventually(|| match follower.stdout() {
            text if text.contains("initialize") => Ok(()),
            text => Err(text),
        });

        sandbox.write("run/b.jsonl", session("other", &header("L2")));
        sandbox.write("run/c.jsonl", session("search", &header("L1")));
        let end = script::events("900 recorder end");
        std::io::Write::write_all(&mut live, end.as_bytes()).unwrap();
        drop(live);
        let outcome = follower.finish();
        let text = outcome.succeeds();
        let rows = text.matches("tools/call search").count();
        assert_eq!(rows, usize::from(shows_launch), "{text}");
        assert_eq!(text.contains("\nsearch: "), shows_launch, "{text}");
        assert!(!text.contains("tools/call other"), "{text}");
    }
}

#[test]
fn the_wait_of_a_pending_call_goes_on_after_the_last_event() {
    let sandbox = Sandbox::new();
    let mut host = sandbox.start_on_pipes(&format!("proxy {}", Server::sh("drain")));
    let request = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/list" });
    host.send(format!("{request}\n"));
    sandbox.wait_for_recording(|recording| recording.sent("tools/list").len() == 1);
    let lines = std::fs::read(&sandbox.recordings()[0]).unwrap();
    host.disconnect();

    let reader = Sandbox::new();
    reader.write("live.jsonl", lines);
    let file = std::fs::File::options()
        .append(true)
        .open(reader.path("live.jsonl"))
        .unwrap();
    file.lock().unwrap();
    let long_ago = std::time::SystemTime::now() - std::time::Duration::from_secs(600);
    file.set_modified(long_ago).unwrap();
    let listing = parse(reader.run("ls --json .").succeeds());
    let timeline = parse(
        reader
            .run("show --json live.jsonl --filter id:1")
            .succeeds(),
    );
    for waited in [
        &listing["recordings"][0]["pending"]["longest_ms"],
        &timeline["rows"][0]["duration_ms"],
    ] {
        assert!(waited.as_f64().unwrap() >= 600_000.0, "{waited}");
    }
}

#[test]
fn call_prints_the_stderr_of_a_call_that_failed() {
    let server = Server::sh(
        r#"greet; receive; echo "KeyError: cart" >&2; answer '{"isError":true,"content":[]}'
        receive; answer '{"tools":[{"name":"total"}]}'; drain"#,
    );
    let outcome = Sandbox::new().run(&format!("call total --no-record {server}"));
    assert_eq!(outcome.code(), Some(1));
    assert_mentions(&outcome.stderr, &["The call's stderr:\n  KeyError: cart"]);
}

#[test]
fn list_prints_signatures_and_a_single_tool() {
    let sandbox = Sandbox::new();
    let demo = Server::demo();
    assert_mentions(
        sandbox.run(&format!("list {demo}")).succeeds(),
        &["(text: string)"],
    );
    let outcome = sandbox.run(&format!("list --tool echo {demo}"));
    assert_mentions(outcome.succeeds(), &["Arguments:\n  text: string"]);
    let listing = parse(
        sandbox
            .run(&format!("list --tool echo --json {demo}"))
            .succeeds(),
    );
    assert_eq!(listing["tools"].as_array().unwrap().len(), 1);
    sandbox
        .run(&format!("list --tool ehco {demo}"))
        .fails(1, &["did you mean \"echo\""]);
}
