//! What `list`, `call` and `request` send and print.

use serde_json::{Value, json};

use crate::support::{Sandbox, Server, assert_mentions};

/// Parsing and printing this again would change every member.
const FRAGILE: &str = r#"{"z":9007199254740993123456,"a":1.0,"a":1E2,"s":"\u00e9\/"}"#;

#[test]
fn list_prints_each_tool_with_its_description() {
    let outcome = Sandbox::new().run(&format!("list {}", Server::demo()));
    let hang = outcome
        .succeeds()
        .lines()
        .find(|line| line.starts_with("hang "))
        .unwrap();
    assert_mentions(hang, &["Never answers"]);
    assert_eq!(outcome.stderr, "");
}

#[test]
fn list_joins_the_pages_of_each_kind() {
    for (kind, method, key) in [
        ("tools", "tools/list", "tools"),
        ("resources", "resources/list", "resources"),
        ("templates", "resources/templates/list", "resourceTemplates"),
        ("prompts", "prompts/list", "prompts"),
    ] {
        let server = Server::sh(&format!(
            r#"greet
            receive; answer '{{"{key}":[{FRAGILE}],"nextCursor":"page 2"}}'
            receive; answer '{{"{key}":[{{"name":"last"}}]}}'; drain"#
        ));
        let sandbox = Sandbox::new();
        let outcome = sandbox.run(&format!("list {kind} --json {server}"));
        assert_eq!(
            outcome.succeeds(),
            format!("{{\"{key}\":[{FRAGILE},{{\"name\":\"last\"}}]}}\n")
        );
        assert_eq!(
            sandbox.recording().sent(method)[1]["params"]["cursor"],
            "page 2"
        );
    }
}

#[test]
fn list_stops_at_a_cursor_that_repeats() {
    let server = Server::sh(r#"greet; while receive; do answer '{"nextCursor":"again"}'; done"#);
    Sandbox::new()
        .run(&format!("list --json {server}"))
        .fails(1, &["incomplete", "nextCursor"]);
}

#[test]
fn call_prints_the_text_and_nothing_else() {
    let outcome = Sandbox::new().run(&format!("call echo --arg text=héllo {}", Server::demo()));
    assert_eq!(outcome.succeeds(), "héllo\n");
    assert_eq!(outcome.stderr, "");
}

#[test]
fn request_sends_any_method() {
    let params = r#"{"name":"echo","arguments":{"text":"hi"}}"#;
    let outcome = Sandbox::new().run(&format!(
        "request tools/call --params '{params}' {}",
        Server::demo()
    ));
    let result: Value = serde_json::from_str(outcome.succeeds()).unwrap();
    assert_eq!(result["content"][0]["text"], "hi");
}

#[test]
fn json_is_printed_as_the_server_wrote_it() {
    let result = format!(r#"{{ "fragile" : {FRAGILE}, "lone":"\ud800" }}"#);
    let error = format!(r#"{{"message":"No", "code":-1,"data":{FRAGILE}}}"#);
    for command in ["call tool", "request a/method"] {
        let server = Server::sh(&format!("greet; receive; answer '{result}'; drain"));
        let outcome = Sandbox::new().run(&format!("{command} --json {server}"));
        assert_eq!(outcome.succeeds(), format!("{result}\n"));

        let server = Server::sh(&format!("greet; receive; refuse '{error}'"));
        let outcome = Sandbox::new().run(&format!("{command} --json {server}"));
        assert_eq!(outcome.fails(1, &["-1", "No"]), format!("{error}\n"));
    }
}

#[test]
fn arguments_reach_the_server_as_they_were_written() {
    let arguments = r#"{"z":9007199254740993123456,"a":1.0,"s":"\u00e9\/"}"#;
    let server = Server::sh(r#"greet; receive; printf %s "$line" >request; answer {}; drain"#);
    let sandbox = Sandbox::new();
    sandbox
        .run(&format!("call tool --args '{arguments}' {server}"))
        .succeeds();
    assert_mentions(
        &std::fs::read_to_string(sandbox.path("request")).unwrap(),
        &[arguments],
    );
}

#[test]
fn arg_is_typed_by_the_schema_and_overrides_args() {
    let sandbox = Sandbox::new();
    let base = r#"--args '{"text":"old","kept":null}'"#;
    let pairs = "--arg text=42 --arg number=42 --arg list=[true] --arg word=a=b --arg empty=";
    sandbox
        .run(&format!("call echo {base} {pairs} {}", Server::demo()))
        .succeeds();
    assert_eq!(
        sandbox.recording().call()["params"]["arguments"],
        json!({ "text": "42", "kept": null, "number": 42, "list": [true], "word": "a=b", "empty": "" })
    );
}

#[test]
fn args_come_from_a_file_however_it_was_saved() {
    let text = "\u{feff}{\r\n  \"text\": \"é🦀\"\r\n}\r\n";
    let utf16 = |order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect();
    let files: [Vec<u8>; 4] = [
        text.trim_start_matches('\u{feff}').into(),
        text.into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ];
    for file in files {
        let sandbox = Sandbox::new();
        sandbox.write("args.json", file);
        let outcome = sandbox.run(&format!("call echo --args @args.json {}", Server::demo()));
        assert_eq!(outcome.succeeds(), "é🦀\n");
    }
}

#[test]
fn a_refusal_exits_with_1() {
    let sandbox = Sandbox::new();
    let demo = Server::demo();
    let outcome = sandbox.run(&format!("call fail {demo}"));
    assert_eq!(
        outcome.fails(1, &["tool reported an error"]),
        "The disk quota is used up\n"
    );
    let outcome = sandbox.run(&format!("call fail --arg as=request {demo}"));
    assert_eq!(outcome.fails(1, &["-32603", "The database is locked"]), "");
    sandbox
        .run(&format!("request no/such {demo}"))
        .fails(1, &["-32601"]);
}

#[test]
fn a_crash_exits_with_3_and_quotes_the_last_stderr() {
    let outcome = Sandbox::new().run(&format!("call crash {}", Server::demo()));
    outcome.fails(3, &["code 3", "fatal: index out of range"]);
}

#[test]
fn a_20_mb_message_is_printed_and_recorded_whole() {
    let sandbox = Sandbox::new();
    let outcome = sandbox.run(&format!("call big {}", Server::demo()));
    let expected = "0123456789".repeat(2_000_000) + " end";
    // `assert_eq!` would print both sides.
    assert!(outcome.succeeds().trim_end() == expected);
    let recording = sandbox.recording();
    assert!(
        recording.messages("server").last().unwrap()["result"]["content"][0]["text"] == expected
    );
}

#[test]
fn control_characters_from_a_server_are_printed_as_escapes() {
    let text = r#""a\u001b[2J\u009b\u0007z""#;
    for (command, script, code) in [
        (
            "call t",
            format!(r#"answer '{{"content":[{{"text":{text}}}]}}'"#),
            0,
        ),
        (
            "list",
            format!(r#"answer '{{"tools":[{{"name":{text},"description":{text}}}]}}'"#),
            0,
        ),
        (
            "request m",
            format!(r#"refuse '{{"code":1,"message":{text}}}'"#),
            1,
        ),
        (
            "request m",
            r"printf 'a\033[2J\302\233\007z\n' | tee noise; cat noise >&2".into(),
            3,
        ),
    ] {
        let server = Server::sh(&format!("greet; receive; {script}"));
        let outcome = Sandbox::new().run(&format!("{command} {server}"));
        let stdout = if code == 0 {
            outcome.succeeds()
        } else {
            outcome.fails(code, &[])
        };
        let printed = format!("{stdout}{}", outcome.stderr);
        assert_mentions(&printed, &[text.trim_matches('"')]);
        assert!(
            !printed.contains(|c: char| c.is_control() && c != '\n'),
            "{printed:?}"
        );
    }
}
