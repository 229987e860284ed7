//! `mcptick export`, and `--redact` on the stdio proxy.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::{PermissionsExt as _, symlink};

use serde_json::{Value, json};

use crate::support::{MCPTICK, Sandbox, assert_mentions, json_word, script};

pub(crate) const TOKEN: &str = "ghp_0123456789abcdefghijABCDEFGHIJ";
const FORMATS: [&str; 5] = ["mcptick", "markdown", "html", "har", "otlp"];

/// Two lines of a [`script`]: a call at `id` seconds, and its answer 10 ms later.
pub(crate) fn call(id: u64, tool: &str, arguments: Value, result: Value) -> [String; 2] {
    let params = json_word(&json!({"name": tool, "arguments": arguments}));
    let sent = id * 1000;
    [
        format!("{sent} client ask {id} tools/call {params}"),
        format!("{} server result {id} {}", sent + 10, json_word(&result)),
    ]
}

/// A sandbox with `in.jsonl`, which has these lines of a [`script`] between a handshake and its end.
pub(crate) fn sandbox_with(events: &[String]) -> Sandbox {
    let opening = r#"header "started":"2026-01-01T00:00:00Z","later":1
        0 server spawn
        1 client ask 1 initialize {"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"peer","version":"1"}}
        40 server result 1 {"protocolVersion":"2025-11-25","capabilities":{},"serverInfo":{"name":"peer","version":"1"}}
        41 client msg {"jsonrpc":"2.0","method":"notifications/initialized"}"#;
    let script = format!("{opening}\n{}\n900000 recorder end", events.join("\n"));
    let sandbox = Sandbox::new();
    sandbox.write("in.jsonl", script::recording(&script));
    sandbox
}

pub(crate) fn spans_in(requests: &str) -> Vec<Value> {
    let spans = |line| {
        let request: Value = serde_json::from_str(line).unwrap();
        request["resourceSpans"][0]["scopeSpans"][0]["spans"]
            .as_array()
            .unwrap()
            .clone()
    };
    requests.lines().flat_map(spans).collect()
}

fn export(sandbox: &Sandbox, flags: &str) -> String {
    sandbox
        .run(&format!("export in.jsonl {flags}"))
        .succeeds()
        .to_owned()
}

fn check(sandbox: &Sandbox, path: &str) -> Value {
    serde_json::from_str(&sandbox.run(&format!("check {path} --format json")).stdout).unwrap()
}

fn rules(report: &Value) -> BTreeSet<String> {
    let findings = report["findings"].as_array().unwrap().iter();
    findings
        .map(|finding| format!("{} {}", finding["severity"], finding["rule"]))
        .collect()
}

#[test]
fn a_whole_recording_is_copied_byte_for_byte() {
    let recording = b"{\"mcptick\":1, \"later\":1.0}\n{\"t\":1,\"from\":\"recorder\",\"event\":\"later\"}\r\n\
        {\"t\":2,\"x\":0,\"from\":\"client\",\"msg\":{\"a\":\"\\ud800\",\"a\":1e3}}\n\xffdamaged\n{\"t\":3,";
    let sandbox = Sandbox::new();
    sandbox.write("in.jsonl", recording);
    for flags in ["", "--redact"] {
        export(&sandbox, &format!("-o new/out.jsonl {flags}"));
        assert_eq!(fs::read(sandbox.path("new/out.jsonl")).unwrap(), recording);
    }
    let mode = fs::metadata(sandbox.path("new/out.jsonl"))
        .unwrap()
        .permissions()
        .mode();
    assert_eq!(mode & 0o777, 0o600);
}

#[test]
fn the_input_is_never_written_over_and_a_failure_leaves_the_old_output() {
    let sandbox = sandbox_with(&[]);
    let before = fs::read(sandbox.path("in.jsonl")).unwrap();
    symlink("in.jsonl", sandbox.path("soft")).unwrap();
    fs::hard_link(sandbox.path("in.jsonl"), sandbox.path("hard")).unwrap();
    fs::create_dir(sandbox.path("d")).unwrap();
    let spellings = [
        "in.jsonl -o d/../in.jsonl",
        "in.jsonl -o soft",
        "soft -o in.jsonl",
        "in.jsonl -o hard",
        "in.jsonl -o absent/../in.jsonl",
        "'in.jsonl#1' -o in.jsonl",
        "- -o in.jsonl <in.jsonl",
        "in.jsonl >>in.jsonl",
    ];
    for rest in spellings {
        let mut shell = sandbox.program("sh");
        shell.args([
            "-c",
            &format!("\"$0\" export --format html {rest}"),
            MCPTICK,
        ]);
        sandbox.run_program(shell).fails(2, &[]);
        assert_eq!(
            fs::read(sandbox.path("in.jsonl")).unwrap(),
            before,
            "{rest}"
        );
    }
    sandbox.write("undated", script::recording(""));
    sandbox.write("d/old.har", "old");
    sandbox
        .run("export undated -o d/old.har")
        .fails(2, &["no date"]);
    assert_eq!(fs::read(sandbox.path("d/old.har")).unwrap(), b"old");
    assert_eq!(fs::read_dir(sandbox.path("d")).unwrap().count(), 1);
}

#[test]
fn wrong_usage_names_the_way_out() {
    let sandbox = sandbox_with(&[]);
    for (flags, phrase) in [
        ("-o out.txt", "choose --format"),
        ("--format html --payloads", "is for --format otlp"),
        ("--format html --from 2s --to 1s", "--from is later"),
        ("--format html --filter outcome:good", "outcome: takes"),
        (
            "--format html --filter tool:absent",
            "the timeline has no row matching",
        ),
        ("--format html -o .", "is a directory"),
    ] {
        sandbox
            .run(&format!("export in.jsonl {flags}"))
            .fails(2, &[phrase]);
    }
}

#[test]
fn a_part_keeps_its_calls_whole_with_the_handshake_and_their_findings() {
    let [early, wanted, hang] = [(2, "early"), (3, "wanted"), (4, "hang")]
        .map(|(id, tool)| call(id, tool, json!({}), json!({"content": []})));
    let sandbox = sandbox_with(&[&early[..], &wanted, &hang[..1]].concat());
    export(&sandbox, "--from 3005ms --to 3500ms -o range.jsonl");
    let range = check(&sandbox, "range.jsonl");
    assert_eq!(
        (&range["outcomes"], &range["tools"][0]["name"]),
        (&json!({"ok": 2}), &json!("wanted"))
    );
    assert_mentions(
        &fs::read_to_string(sandbox.path("range.jsonl")).unwrap(),
        &["\"later\":1"],
    );
    export(&sandbox, "--filter -outcome:ok -o hang.jsonl");
    assert_eq!(
        rules(&check(&sandbox, "hang.jsonl")),
        rules(&check(&sandbox, "in.jsonl"))
    );
    for format in FORMATS {
        let text = export(&sandbox, &format!("--format {format} --filter tool:wanted"));
        assert!(
            text.contains("wanted")
                && !text.contains("tools/call hang")
                && !text.contains("\"hang\""),
            "{text}"
        );
    }
}

#[test]
fn no_part_of_a_sample_has_a_finding_that_the_whole_lacks() {
    let root = env!("CARGO_MANIFEST_DIR");
    let folders = ["recordings", "tests/samples"]
        .map(|folder| fs::read_dir(format!("{root}/{folder}")).unwrap());
    let paths = folders
        .into_iter()
        .flatten()
        .map(|entry| entry.unwrap().path());
    let sandbox = Sandbox::new();
    let mut parts = 0;
    for path in paths.filter(|path| {
        path.extension()
            .is_some_and(|extension| extension == "jsonl")
    }) {
        fs::copy(&path, sandbox.path("in.jsonl")).unwrap();
        let whole = rules(&check(&sandbox, "in.jsonl"));
        for flags in [
            "--from 3s",
            "--to 1s",
            "--filter method:call",
            "--filter from:server",
            "--filter -outcome:ok",
        ] {
            if sandbox
                .run(&format!("export in.jsonl {flags} -o part.jsonl"))
                .code()
                == Some(0)
            {
                let part = rules(&check(&sandbox, "part.jsonl"));
                assert!(part.is_subset(&whole), "{path:?} {flags}: {part:?}");
                parts += 1;
            }
        }
    }
    assert!(parts > 50, "{parts}");
}

#[test]
fn a_peers_text_stays_text() {
    let text = "```\n</pre></details><img src=x> @all [a](b) | \"\u{1b}[2J";
    let mut events = call(
        2,
        text,
        json!({}),
        json!({"isError": true, "content": text}),
    )
    .to_vec();
    events.push(format!(
        r#"3000 server raw "text":{}"#,
        json_word(&json!(text))
    ));
    let sandbox = sandbox_with(&events);

    let markdown = export(&sandbox, "--format markdown");
    let prose: String = markdown.split("````").step_by(2).collect();
    assert!(
        markdown.contains("@all") && !prose.contains("@all"),
        "{markdown}"
    );
    let page = export(&sandbox, "--format html");
    assert_mentions(
        &page,
        &["&lt;img src=x&gt;", "default-src 'none'", "stdout-noise"],
    );
    assert!(!page.contains("<img") && !(page + &markdown).contains('\u{1b}'));
}

#[test]
fn a_bug_report_on_a_long_session_fits_an_issue_and_has_the_failure() {
    let big = json!({"text": "x".repeat(2_000)});
    let mut events: Vec<_> = (2..500)
        .flat_map(|id| call(id, "echo", big.clone(), json!({"content": []})))
        .collect();
    events.remove(501);
    let markdown = export(&sandbox_with(&events), "--format markdown");
    assert!(markdown.len() < 20_000, "{}", markdown.len());
    assert_mentions(
        &markdown,
        &["[unanswered]", "rows left out", "\"id\":252", "First turn"],
    );
}

#[test]
fn unknown_times_are_not_shown() {
    let sandbox = sandbox_with(&call(2, "echo", json!({}), json!({"content": []})));
    let recording = fs::read_to_string(sandbox.path("in.jsonl")).unwrap();
    sandbox.write(
        "in.jsonl",
        recording.replace("\"later\":1", "\"lacks\":[\"times\"]"),
    );
    for format in ["markdown", "html"] {
        let text = export(&sandbox, &format!("--format {format}"));
        assert!(
            text.contains("echo") && !text.contains("10ms") && !text.contains("2.000"),
            "{text}"
        );
    }
    for flags in ["--format har", "--format otlp", "--format html --from 1s"] {
        sandbox
            .run(&format!("export in.jsonl {flags}"))
            .fails(2, &["does not show when"]);
    }
}

#[test]
fn stdio_requests_become_har_entries_and_spans() {
    let traceparent = format!("00-{}-{}-01", "a".repeat(32), "b".repeat(16));
    let params = json!({"name": "fail", "arguments": {"a": "private"}, "_meta": {"traceparent": traceparent}});
    let failed = format!("2000 client ask 2 tools/call {params}");
    let refusal = r#"2010 server result 2 {"isError":true}"#.to_owned();
    let [hang, _] = call(3, "hang", json!({}), json!({}));
    let sandbox = sandbox_with(&[failed, refusal, hang]);

    let har: Value = serde_json::from_str(&export(&sandbox, "--format har")).unwrap();
    let entries = har["log"]["entries"].as_array().unwrap();
    let statuses: Vec<_> = entries
        .iter()
        .map(|entry| &entry["response"]["status"])
        .collect();
    assert_eq!(statuses, [200, 202, 500, 0]);
    assert_eq!(
        entries[2]["request"]["url"],
        "http://server.invalid/tools/call/fail"
    );
    assert_eq!(entries[2]["startedDateTime"], "2026-01-01T00:00:02.000000Z");
    assert_eq!(
        [&entries[2]["time"], &entries[3]["time"]],
        [10.0, 897_000.0]
    );

    let traces = export(&sandbox, "--format otlp");
    let [session, _, _, failed, hang] = &spans_in(&traces)[..] else {
        panic!("{traces}")
    };
    assert_eq!(
        [&failed["traceId"], &failed["parentSpanId"]],
        [&"a".repeat(32), &"b".repeat(16)]
    );
    assert_eq!(failed["endTimeUnixNano"], "1767225602010000000");
    assert_mentions(
        &failed.to_string(),
        &["tools/call fail", "tool_error", "execute_tool", "pipe"],
    );
    assert_eq!(
        (&hang["parentSpanId"], &hang["status"]["code"]),
        (&session["spanId"], &json!(2))
    );
    assert!(
        !traces.contains("private")
            && export(&sandbox, "--format otlp --payloads").contains("private")
    );
    let again = spans_in(&export(
        &sandbox,
        "--format otlp --redact --filter tool:hang",
    ));
    assert_eq!(again, [session.clone(), hang.clone()]);
}

#[test]
fn no_format_shows_what_was_redacted() {
    let mut events = vec!["50 stderr text trying hunter2! for C-1234".to_owned()];
    events.extend(call(
        2,
        TOKEN,
        json!({"password": "hunter2!"}),
        json!({"isError": true}),
    ));
    events.push(format!("3000 server text using {TOKEN}"));
    events.push(format!(r#"3000 recorder error "message":"{TOKEN}""#));
    let sandbox = sandbox_with(&events);
    let recording = fs::read_to_string(sandbox.path("in.jsonl")).unwrap();
    sandbox.write(
        "in.jsonl",
        recording.replace("\"later\":1", r#""command":["s","C-1234"]"#),
    );
    for format in FORMATS.into_iter().chain(["otlp --payloads"]) {
        let outcome = sandbox.run(&format!(
            "export in.jsonl --format {format} --redact-pattern 'C-[0-9]+'"
        ));
        let text = outcome.succeeds();
        assert!(
            ["hunter2", "ghp_", "C-1234"]
                .iter()
                .all(|secret| !text.contains(secret)),
            "{text}"
        );
        assert_mentions(text, &["[redacted:"]);
        assert_mentions(&outcome.stderr, &["redacted 7 values in 5 lines"]);
    }
}

#[test]
fn the_proxy_redacts_its_record_and_not_the_traffic() {
    let sandbox = Sandbox::new();
    let line = format!(
        "{}\n",
        json!({"jsonrpc": "2.0", "id": TOKEN, "method": "a", "params": {"pin": 12}})
    );
    let mut host =
        sandbox.start_on_pipes("proxy --redact-key pin -- sh -c 'echo token=abc123 >&2; cat'");
    host.send(&line);
    assert_eq!(host.stdout().line().trim_end(), line.trim_end());
    assert_mentions(
        &host.disconnect(),
        &["token=abc123", "redacted 3 values in 3 lines"],
    );
    let recording = sandbox.recording();
    let sent = recording
        .lines()
        .iter()
        .find(|line| line["from"] == "client" && line["msg"].is_object())
        .unwrap();
    assert_eq!(
        (&sent["redacted"], &sent["msg"]["id"]),
        (&json!(true), &json!(TOKEN))
    );
    assert!(
        sent["msg"]["params"]["pin"].is_string()
            && !recording.texts("stderr")[0].contains("abc123")
    );
}

#[test]
fn an_export_for_sharing_is_redacted_by_default_and_keeps_its_findings() {
    let arguments = json!({"sql": "ALTER USER ada PASSWORD 'swordfish'", "db": "shop"});
    let result =
        json!({"content": [{"type": "text", "text": "no user has swordfish"}], "isError": true});
    let mut events = call(2, "query", arguments, result).to_vec();
    events.push("3000 server text debug: swordfish".to_owned());
    let sandbox = sandbox_with(&events);
    for (format, mention) in [
        ("markdown", "stdout-noise"),
        ("html", "stdout-noise"),
        ("har", "Redacted: 3 values"),
        ("otlp --payloads", "stdout-noise"),
    ] {
        let outcome = sandbox.run(&format!("export in.jsonl --format {format}"));
        assert!(
            !outcome.succeeds().contains("swordfish"),
            "{}",
            outcome.stdout
        );
        assert_mentions(&outcome.stdout, &["shop", "[redacted:", mention]);
        assert_mentions(&outcome.stderr, &["redacted 3 values in 3 lines"]);
        assert_mentions(
            &export(&sandbox, &format!("--format {format} --no-redact")),
            &["swordfish"],
        );
    }
    assert_mentions(&export(&sandbox, "--format mcptick"), &["swordfish"]);
    assert!(!export(&sandbox, "--format mcptick --redact").contains("swordfish"));
    sandbox
        .run("export in.jsonl --format html --redact --no-redact")
        .fails(2, &["--no-redact"]);
}

#[test]
fn a_fingerprint_repeats_in_a_recording_and_differs_in_the_next() {
    let fingerprints = || {
        let sandbox = Sandbox::new();
        sandbox
            .start_on_pipes("proxy -- sh -c cat --token hunter2 --key hunter2")
            .disconnect();
        let recording = sandbox.recording();
        let command = &recording.lines()[0]["command"];
        assert_mentions(command[4].as_str().unwrap(), &["[redacted:"]);
        assert_eq!(command[4], command[6]);
        command[4].clone()
    };
    assert_ne!(fingerprints(), fingerprints());
}
