//! `mcptick check`, as a CI job runs it.

use std::fs::{self, File};

use serde_json::{Value, json};

use crate::support::{Sandbox, Server, assert_mentions, json_word, script};

const END: &str = "30000 recorder end";

/// A recording with a handshake that takes 40 ms, a call to `tool` on line 6 at 50 ms, and then
/// the [`script`] in `rest`.
fn one_call(tool: &str, rest: &str) -> String {
    let tool = json_word(&json!(tool));
    script::recording(&format!(
        r#"0 server spawn
        1 client ask 1 initialize {{"protocolVersion":"2025-11-25","capabilities":{{}},"clientInfo":{{"name":"harness","version":"1"}}}}
        40 server result 1 {{"protocolVersion":"2025-11-25","capabilities":{{"tools":{{}}}},"serverInfo":{{"name":{tool},"version":"1"}}}}
        41 client msg {{"jsonrpc":"2.0","method":"notifications/initialized"}}
        50 client ask 2 tools/call {{"name":{tool}}}
        {rest}"#
    ))
}

/// The call is answered after 700 ms.
fn healthy() -> String {
    let answer = r#"750 server result 2 {"content":[]}"#;
    one_call("search", &format!("{answer}\n{END}"))
}

/// The call is never answered.
fn hung(tool: &str) -> String {
    one_call(tool, END)
}

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("healthy.jsonl", healthy());
    sandbox.write("hung.jsonl", hung("search"));
    sandbox.write(
        "wait.jsonl",
        include_str!("../../recordings/listen-wait.jsonl"),
    );
    sandbox
}

fn sessions(stdout: &str) -> Vec<Value> {
    stdout
        .lines()
        .map(|line| serde_json::from_str(line).expect(line))
        .collect()
}

fn column(objects: &[Value], key: &str) -> Value {
    objects.iter().map(|object| object[key].clone()).collect()
}

#[test]
fn the_text_names_the_line_and_the_side_and_breaks_down_the_first_turn() {
    let outcome = sandbox().run("check healthy.jsonl hung.jsonl");
    assert_eq!((outcome.code(), &*outcome.stderr), (Some(1), ""));
    let phrases = [
        "PASS healthy.jsonl",
        "First turn: 750ms to the result of tools/call search · server 740ms · client 10ms",
        "█ first call     server  700ms  93%",
        "search      1  700ms",
        "FAIL hung.jsonl",
        "hung.jsonl:6: error[unanswered] server side",
        "First turn: no result in 30.0s",
        "2 sessions: 1 failed, 1 passed · 1 error, 0 warnings",
    ];
    assert_mentions(&outcome.stdout, &phrases);
    assert!(!outcome.stdout.contains('\x1b'));
}

#[test]
fn json_cites_source_lines_and_its_spans_add_up() {
    let sandbox = sandbox();
    sandbox.write("spaced.jsonl", hung("search").replace('\n', "\r\n\r\n"));
    let outcome = sandbox.run("check --format json spaced.jsonl healthy.jsonl");
    let [hung, healthy] = &sessions(outcome.fails(1, &["1 failed"]))[..] else {
        panic!()
    };
    assert_eq!((&hung["events"], &hung["requests"]), (&json!(6), &json!(2)));
    assert_eq!(hung["outcomes"], json!({"ok": 1, "unanswered": 1}));
    let finding = &hung["findings"][0];
    let facts = ["rule", "severity", "side", "duration_ms"].map(|key| finding[key].clone());
    assert_eq!(
        json!(facts),
        json!(["unanswered", "error", "server", 29950])
    );
    assert_eq!(finding["events"][0], 11);

    let phases = healthy["first_turn"]["phases"].as_array().unwrap();
    assert_eq!(
        column(phases, "phase"),
        json!(["process-start", "idle", "first-call"])
    );
    assert_eq!(column(phases, "duration_ms"), json!([40.0, 10.0, 700.0]));
    assert_eq!(healthy["first_turn"]["duration_ms"], 750.0);
    assert_eq!(healthy["tools"][0]["p95_ms"], 700.0);
}

#[test]
fn flags_decide_what_fails() {
    let sandbox = sandbox();
    let cases = [
        ("wait.jsonl", 0),
        ("wait.jsonl --fail-on warning", 1),
        ("wait.jsonl --fail-on error,listen-unacknowledged", 1),
        (
            "wait.jsonl --fail-on warning --ignore listen-unacknowledged",
            0,
        ),
        ("hung.jsonl --fail-on listen-wait", 0),
        ("hung.jsonl --ignore unanswered", 0),
        ("healthy.jsonl --max-call 700ms --max-first-turn 750ms", 0),
        ("healthy.jsonl --max-call 699ms --fail-on listen-wait", 1),
        ("healthy.jsonl --max-first-turn 749ms", 1),
    ];
    for (arguments, code) in cases {
        assert_eq!(
            sandbox.run(&format!("check {arguments}")).code(),
            Some(code),
            "{arguments}"
        );
    }
    sandbox
        .run("check hung.jsonl --ignore unanswerd")
        .fails(2, &["did you mean unanswered?"]);
    sandbox
        .run("check hung.jsonl --fail-on warnings")
        .fails(2, &["did you mean warning?"]);
    sandbox
        .run("check hung.jsonl --fail-on gave-up --ignore gave-up")
        .fails(2, &["both"]);
}

#[test]
fn what_never_finished_still_breaks_its_budget() {
    let line =
        "check hung.jsonl --format json --ignore unanswered --max-call 9s --max-first-turn 9s";
    let outcome = sandbox().run(line);
    let session = &sessions(outcome.fails(1, &["2 errors", "1 ignored"]))[0];
    let findings = session["findings"].as_array().unwrap();
    assert_eq!(
        column(findings, "rule"),
        json!(["max-first-turn", "max-call"])
    );
    assert_eq!(column(findings, "duration_ms"), json!([30000, 29950]));
}

#[test]
fn nothing_to_check_is_never_a_pass_and_stops_no_other_file() {
    let sandbox = sandbox();
    fs::create_dir(sandbox.path("bare")).unwrap();
    sandbox.write("empty", "");
    let header = script::recording("");
    sandbox.write("header", header.trim_end());
    sandbox.write("damaged", header + "{\"t\":\nnonsense\n");
    sandbox.write("silent", script::recording(END));
    sandbox.write("foreign", "hello\n");
    let cases = [
        ("bare", "holds no recording"),
        ("empty", "is empty"),
        ("-", "is empty"),
        ("header", "no events"),
        ("damaged", "is damaged"),
        ("silent", "no MCP message"),
        ("foreign", "not an mcptick recording"),
        ("missing", "No such file"),
    ];
    for (path, reason) in cases {
        let outcome = sandbox.run(&format!("check --format json {path} hung.jsonl"));
        let sessions = sessions(outcome.fails(2, &[path, reason]));
        assert_eq!(
            column(&sessions, "verdict"),
            json!(["unreadable", "failed"])
        );
        assert_mentions(sessions[0]["error"].as_str().unwrap(), &[reason]);
    }
}

#[test]
fn junit_counts_failures_and_errors() {
    let outcome = sandbox().run("check --format junit healthy.jsonl hung.jsonl wait.jsonl missing");
    let xml = roxmltree::Document::parse(outcome.fails(2, &["missing"])).unwrap();
    let totals = ["failures", "errors"].map(|name| xml.root_element().attribute(name).unwrap());
    assert_eq!(totals, ["1", "1"]);
    let case_with = |tag| {
        let case = xml
            .descendants()
            .find(|node| node.has_tag_name(tag))
            .unwrap()
            .parent()
            .unwrap();
        ["classname", "name"].map(|name| case.attribute(name).unwrap())
    };
    assert_eq!(case_with("failure"), ["hung.jsonl", "unanswered"]);
    assert_eq!(case_with("error"), ["missing", "recording"]);
}

#[test]
fn a_directory_is_searched_and_damage_is_reported() {
    let sandbox = Sandbox::new();
    fs::create_dir_all(sandbox.path("runs/night")).unwrap();
    sandbox.write("runs/b.jsonl", healthy().replacen('\n', "\n{broken\n", 1));
    sandbox.write("runs/night/a.jsonl", healthy());
    sandbox.write("runs/notes.txt", "no recording");
    sandbox.write("runs/._b.jsonl", "no recording");
    let outcome = sandbox.run("check --format json runs");
    assert_mentions(&outcome.stderr, &["runs/b.jsonl: Skipped 1 damaged line"]);
    let sessions = sessions(outcome.succeeds());
    assert_eq!(
        column(&sessions, "path"),
        json!(["runs/b.jsonl", "runs/night/a.jsonl"])
    );
    assert_eq!(column(&sessions, "damaged_lines"), json!([[2], []]));
    assert_mentions(
        sandbox.run("check runs").succeeds(),
        &["Skipped 1 damaged line: 2."],
    );
}

#[test]
fn an_event_whose_number_has_a_point_is_a_damaged_line() {
    let sandbox = Sandbox::new();
    let exit = r#"{"t":60000.0,"from":"server","event":"exit","code":7.0}"#;
    sandbox.write("table.jsonl", one_call("search", "") + exit + "\n");
    assert_mentions(
        &sandbox.run("check table.jsonl").stdout,
        &["Skipped 1 damaged line"],
    );
}

#[test]
fn stdin_is_read_to_its_end_however_many_recordings_it_holds() {
    let sandbox = Sandbox::new();
    let joined = healthy() + &"\n".repeat(200_000) + &hung("search");
    let utf16 = format!("\u{feff}{joined}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for input in [joined.into_bytes(), utf16] {
        let mut check = sandbox.start_on_pipes("check --format json -");
        check.send_in_background(input);
        let sessions = sessions(&String::from_utf8(check.stdout().rest()).unwrap());
        assert_eq!(column(&sessions, "verdict"), json!(["passed", "failed"]));
        assert_eq!(sessions[1]["findings"][0]["events"][0], 200_014);
        assert_eq!(check.wait().code(), Some(1));
    }
}

#[test]
fn a_reader_that_leaves_early_changes_no_verdict() {
    let sandbox = Sandbox::new();
    let mut check = sandbox.start_on_pipes("check -");
    check.stdout = None;
    check.send_in_background(hung("search"));
    assert_eq!(
        (check.wait().code(), check.stderr.rest()),
        (Some(1), Vec::new())
    );
}

#[test]
fn a_recording_in_progress_is_checked_as_far_as_it_goes() {
    let sandbox = Sandbox::new();
    sandbox.write("live.jsonl", one_call("search", "") + "{\"t\":60000,\"fr");
    let writer = File::open(sandbox.path("live.jsonl")).unwrap();
    writer.lock().unwrap();
    let outcome = sandbox.run("check live.jsonl");
    assert_mentions(
        outcome.succeeds(),
        &["still being written", "1 pending", "no result yet"],
    );
    let pending = "Pending: tools/call search (0ms, waiting for the server).";
    assert_mentions(
        &outcome.stdout,
        &["LIVE live.jsonl", pending, "1 session: 1 still live"],
    );
    assert!(
        ["damaged", "PASS", "passed"]
            .iter()
            .all(|word| !outcome.stdout.contains(word))
    );

    let session = &sessions(sandbox.run("check --format json live.jsonl").succeeds())[0];
    assert_eq!(
        (&session["verdict"], &session["state"]),
        (&json!("passed"), &json!("live"))
    );
    assert_eq!(
        column(session["pending"].as_array().unwrap(), "event"),
        json!([6])
    );

    let outcome = sandbox.run("check --format junit live.jsonl");
    let xml = roxmltree::Document::parse(outcome.succeeds()).unwrap();
    let skipped = xml
        .descendants()
        .find(|node| node.has_tag_name("skipped"))
        .unwrap();
    assert_mentions(skipped.attribute("message").unwrap(), &[pending]);
}

#[test]
fn no_format_shows_a_secret_unless_asked() {
    // The finding shortens this line in the middle of the password.
    let last_words = format!("Error: fr0m-the-env {} swordfish-1234", "x".repeat(370));
    let crash = format!(
        r#"60 client ask 3 tools/call {{"name":"login","arguments":{{"password":"swordfish-1234"}}}}
        70 server result 3 {{"content":[]}}
        80 stderr text {last_words}
        90 server exit "code":1"#
    );
    let sandbox = Sandbox::new()
        .with_env("GITHUB_ACTIONS", "true")
        .with_env("DB_PASSWORD", "fr0m-the-env");
    sandbox.write("crash.jsonl", one_call("login", &crash));

    for (format, count) in [
        ("text", "Redacted 2 values"),
        ("json", r#""redacted":2"#),
        ("junit", "Redacted 2 values"),
    ] {
        let outcome = sandbox.run(&format!("check crash.jsonl --format {format}"));
        let all = format!("{}{}", outcome.stdout, outcome.stderr);
        assert!(!all.contains("sword") && !all.contains("fr0m"), "{all}");
        assert_mentions(&outcome.stdout, &["Error: [redacted:", count]);
        assert_eq!(outcome.code(), Some(1));

        let exact = sandbox.run(&format!("check crash.jsonl --format {format} --no-redact"));
        assert_mentions(&exact.stdout, &["Error: fr0m-the-env", " swordfish…"]);
        assert!(!exact.stdout.contains("Redacted"));
    }
}

#[test]
fn a_session_of_our_own_client_passes() {
    let sandbox = Sandbox::new();
    sandbox
        .run(&format!("call echo --arg text=hi {}", Server::demo()))
        .succeeds();
    let outcome = sandbox.run("check data --fail-on warning --max-call 1m");
    assert_mentions(
        outcome.succeeds(),
        &["to the result of tools/call echo", "1 passed"],
    );
}

#[test]
fn annotations_go_where_they_spoil_no_report() {
    let sandbox = sandbox().with_env("GITHUB_ACTIONS", "true");
    sandbox.write("a,b:100%.jsonl", hung("search"));
    let annotation =
        "::error file=a%2Cb%3A100%25.jsonl,line=6,title=mcptick%3A unanswered (server)::";
    let text = sandbox.run("check a,b:100%.jsonl wait.jsonl");
    assert_mentions(
        &text.stdout,
        &[&format!("\n{annotation}"), "\n::warning file=wait.jsonl,"],
    );
    let json = sandbox.run("check --format json a,b:100%.jsonl");
    assert_eq!(sessions(json.fails(1, &[annotation])).len(), 1);
}

#[test]
fn a_peers_text_stays_text_in_every_format() {
    let name = "::error::x\n::error::y ##[error] ##vso[z] \x1b[2J\0\u{9b}\u{ffff} ]]></a>&\"%0A";
    let sandbox = Sandbox::new().with_env("GITHUB_ACTIONS", "true");
    sandbox.write("odd.jsonl", hung(name));
    let [text, json, junit] = ["text", "json", "junit"]
        .map(|format| sandbox.run(&format!("check odd.jsonl --max-call 1s --format {format}")));
    for line in [&text, &json, &junit]
        .iter()
        .flat_map(|outcome| outcome.stdout.lines().chain(outcome.stderr.lines()))
    {
        let is_ours = line.starts_with("::error file=odd.jsonl,");
        assert!(is_ours || !line.trim_start().starts_with("::"), "{line}");
        assert!(!line.contains("##[") && !line.contains("##vso["), "{line}");
        assert!(!line.contains(char::is_control), "{line:?}");
    }
    assert_mentions(&text.stdout, &[r"\u001b[2J", "%250A"]);
    assert_eq!(sessions(&json.stdout)[0]["tools"][0]["name"], name);
    let xml = roxmltree::Document::parse(&junit.stdout).unwrap();
    let message = xml
        .descendants()
        .filter_map(|node| node.attribute("message"))
        .next()
        .unwrap();
    assert_mentions(message, &["##[error]", "]]></a>&\""]);
}

#[test]
fn colour_is_for_terminals_that_want_it() {
    let sandbox = sandbox();
    assert!(
        sandbox
            .start_on_terminal("check hung.jsonl")
            .finish(1)
            .raw
            .contains("\x1b[31mFAIL")
    );
    assert_mentions(
        &sandbox.start_on_terminal("check -").finish(2).screen,
        &["name a file"],
    );
    let sandbox = sandbox.with_env("NO_COLOR", "1");
    assert!(
        !sandbox
            .start_on_terminal("check hung.jsonl")
            .finish(1)
            .raw
            .contains('\x1b')
    );
}

#[test]
fn captures_of_real_peers_give_the_expected_findings_and_no_other_alarm() {
    let samples = format!("{}/tests/samples", env!("CARGO_MANIFEST_DIR"));
    let expected = fs::read(format!("{samples}/expected.json")).unwrap();
    let expected: serde_json::Map<_, _> = serde_json::from_slice(&expected).unwrap();
    for (name, rules) in expected {
        let outcome = Sandbox::new().run(&format!("check --format json '{samples}/{name}'"));
        let report: Value = serde_json::from_str(&outcome.stdout).unwrap();
        let findings = report["findings"].as_array().unwrap().iter();
        let alarms: Vec<_> = findings
            .filter(|finding| finding["severity"] != "info")
            .map(|finding| &finding["rule"])
            .collect();
        let [must, may] = ["must", "may"].map(|key| rules[key].as_array().unwrap());
        assert!(
            must.iter().all(|rule| alarms.contains(&rule)),
            "{name}: {alarms:?}"
        );
        assert!(
            alarms
                .iter()
                .all(|rule| must.contains(rule) || may.contains(rule)),
            "{name}: {alarms:?}"
        );
    }
}

#[test]
fn the_json_distinguishes_cannot_see_from_cannot_tell() {
    let sandbox = sandbox();
    let cause_with = |tree: &str| {
        let events = format!("1150 recorder tree {tree}\n{END}");
        sandbox.write("stuck.jsonl", one_call("search", &events));
        let json = sandbox.run("check stuck.jsonl --format json").stdout;
        let cause = sessions(&json)[0]["findings"][0]["blocked_on"].clone();
        assert!(
            cause["kind"].is_null() && cause["certain"] == false,
            "{json}"
        );
        cause
    };
    let hidden = cause_with(r#""cannot_see":"container""#);
    assert_eq!(hidden["unknown"], "cannot-see");
    assert_eq!(hidden["reason"], "container");
    let always_busy = cause_with(r#""pid":100,"started":-9000000,"cpu_percent":99,"cpu_ms":10000"#);
    assert_eq!(always_busy["unknown"], "cannot-tell");
    assert_eq!(always_busy["possible_kinds"][1], "idle");
}

#[test]
fn a_cause_is_in_the_json_without_secrets_and_does_not_make_two_runs_differ() {
    let sandbox = sandbox();
    let child =
        r#""pid":101,"started":60000,"command":["curl","https://ada:hunter2hunter2@example.com/"]"#;
    let sample = format!(r#"1150 recorder tree "pid":100,"stdin":"reading" {child}"#);
    sandbox.write(
        "child.jsonl",
        one_call("search", &format!("{sample}\n{END}")),
    );

    let json = sandbox
        .run("check child.jsonl --format json --max-call 1s")
        .stdout;
    let findings = sessions(&json)[0]["findings"].clone();
    for finding in [&findings[0], &findings[1]] {
        assert_eq!(finding["blocked_on"]["kind"], "child", "{json}");
        assert_eq!(finding["blocked_on"]["pid"], 101);
        assert_eq!(finding["blocked_on"]["event"], 7);
    }
    let markdown = sandbox.run("export child.jsonl --format markdown").stdout;
    let html = sandbox.run("export child.jsonl --format html").stdout;
    for output in [json, markdown, html] {
        assert!(
            output.contains("curl") && !output.contains("hunter2"),
            "{output}"
        );
    }

    let comparison = sandbox.run("diff hung.jsonl child.jsonl").stdout;
    assert!(
        !comparison.is_empty() && !comparison.contains("unanswered: "),
        "{comparison}"
    );
}
