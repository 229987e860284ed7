//! Reading other tools' files, archives, and files in other encodings.

use std::fs;
use std::io::{Cursor, Write as _};

use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};
use zip::{ZipWriter, write::SimpleFileOptions};

use crate::support::{Sandbox, assert_mentions};

const CLAUDE: &str = include_str!("../samples/foreign/claude-desktop.log");
const VSCODE: &str = include_str!("../samples/foreign/vscode.log");
const SNOOP: &str = include_str!("../samples/foreign/mcpsnoop.jsonl");
const INSPECTOR: &str = include_str!("../samples/foreign/inspector.json");
const RECORDER: &str = include_str!("../samples/foreign/mcp-recorder.json");
const BARE: &str = include_str!("../samples/foreign/bare.jsonl");
const OURS: &str = include_str!("../../recordings/missing-id.jsonl");

/// What `check` reports for each session under `path`.
fn reports(sandbox: &Sandbox, path: &str) -> Vec<Value> {
    let stdout = sandbox.run(&format!("check --format json '{path}'")).stdout;
    stdout
        .lines()
        .map(|line| serde_json::from_str(line).expect(line))
        .collect()
}

fn check(contents: impl AsRef<[u8]>) -> Vec<Value> {
    let sandbox = Sandbox::new();
    sandbox.write("file", contents);
    reports(&sandbox, "file")
}

/// Each session's outcomes, and the rule and first line of each of its findings.
fn summary(contents: impl AsRef<[u8]>) -> Value {
    let mut sessions = Vec::new();
    for report in check(contents) {
        let mut findings = Vec::new();
        for finding in report["findings"].as_array().unwrap() {
            findings.push(format!(
                "{}:{}",
                finding["rule"].as_str().unwrap(),
                finding["events"][0]
            ));
        }
        sessions.push(json!([report["outcomes"], findings]));
    }
    sessions.into()
}

/// The lines of `text` with these numbers, in this order.
fn pick(text: &str, wanted: &[usize]) -> String {
    wanted
        .iter()
        .map(|line| format!("{}\n", text.lines().nth(line - 1).unwrap()))
        .collect()
}

pub(crate) fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

fn zip(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in entries {
        writer
            .start_file(name, SimpleFileOptions::default())
            .unwrap();
        writer.write_all(bytes).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

#[test]
fn claude_desktops_log_shows_a_hang_and_a_crash_and_no_more() {
    let expected = json!([
        [{"ok": 2, "tool-error": 1}, []],
        [{"ok": 1, "error": 1, "cancelled": 1, "unanswered": 1}, ["unanswered:25"]],
        [{"unanswered": 1}, ["server-crash:32"]],
    ]);
    assert_eq!(summary(CLAUDE), expected);
    let reports = check(CLAUDE);
    assert_eq!(reports[0]["tools"][0]["name"], "search");
    assert_eq!(reports[1]["findings"][0]["duration_ms"], 60_000);
    assert_mentions(
        reports[2]["findings"][0]["message"].as_str().unwrap(),
        &["no such module"],
    );
}

#[test]
fn a_session_from_a_log_has_its_configured_name_before_the_servers_own() {
    let log = include_str!("../samples/foreign/claude-code-debug.txt");
    let sandbox = Sandbox::new();
    sandbox.write("same.txt", log);
    sandbox.write(
        "other.txt",
        log.replace("server \"notes\"", "server \"mine\""),
    );
    assert_mentions(&sandbox.run("check same.txt").stdout, &["  notes 2 · "]);
    assert_mentions(
        &sandbox.run("check other.txt").stdout,
        &["  mine (notes 2) · "],
    );
}

#[test]
fn a_cancel_that_may_mean_either_call_leaves_both_unknown() {
    let log = pick(CLAUDE, &[20, 21, 22, 23]) + &pick(CLAUDE, &[25, 24, 28]);
    assert_eq!(summary(log), json!([[{"ok": 1, "unknown": 2}, []]]));
}

const SUMMARY: &str = r#"2026-10-02T09:00:00.000Z [demo] [info] Initializing server...
2026-10-02T09:00:00.000Z [demo] [info] Message from client: method="initialize" id=0 params
2026-10-02T09:00:00.100Z [demo] [info] Message from server: id=0 result
2026-10-02T09:00:05.000Z [demo] [info] Message from client: method="tools/call" id=5 params
2026-10-02T09:00:25.000Z [demo] [info] Message from client: method="notifications/cancelled" params
"#;

#[test]
fn an_answer_to_the_only_request_that_a_cancel_can_mean_is_late() {
    let answer = "2026-10-02T09:00:30.000Z [demo] [info] Message from server: id=5 result";
    assert_eq!(
        summary(SUMMARY.to_owned() + answer),
        json!([[{"ok": 1, "late": 1}, ["late-response:6"]]])
    );
}

#[test]
fn a_mock_of_a_summary_gets_a_client_as_far_as_the_hang() {
    let sandbox = Sandbox::new();
    sandbox.write("host.log", SUMMARY);
    let mock = format!("{} mock host.log", crate::support::MCPTICK);
    sandbox
        .run(&format!("call search --deadline 300ms -- {mock}"))
        .fails(4, &["300ms"]);
}

#[test]
fn a_log_may_start_in_mid_session() {
    assert_eq!(
        summary(pick(CLAUDE, &[14, 15, 16, 17])),
        json!([[{"tool-error": 1}, []]])
    );
}

#[test]
fn a_shutdown_is_not_a_crash_although_an_answer_comes_during_it() {
    assert_eq!(
        summary(pick(CLAUDE, &[15, 17, 16, 18, 19])),
        json!([[{"tool-error": 1}, []]])
    );
}

#[test]
fn the_mixed_log_yields_each_server() {
    let log = "2026-03-02T09:00:00.000Z [info] [a] Message from client: method=\"ping\" id=1
2026-03-02T09:00:00.000Z [info] [b c] Message from client: method=\"ping\" id=1
2026-03-02T09:00:30.000Z [info] [b c] Message from server: id=1 result";
    assert_eq!(
        summary(log),
        json!([[{"unanswered": 1}, ["unanswered:1"]], [{"ok": 1}, []]])
    );
    assert_eq!(check(log)[0]["findings"][0]["severity"], "error");
}

#[test]
fn vs_codes_log_tells_a_crash_from_a_stop() {
    let expected = json!([[{"ok": 1}, ["stdout-noise:7", "server-crash:8"]], [{"ok": 1}, []]]);
    assert_eq!(summary(VSCODE), expected);
    assert_eq!(
        summary(pick(VSCODE, &[9, 10, 12])),
        json!([[{"unanswered": 1}, ["unanswered:2"]]])
    );
    assert_mentions(
        check(pick(VSCODE, &[1, 2]))[0]["error"].as_str().unwrap(),
        &["log level"],
    );
}

#[test]
fn mcpsnoops_reordered_and_lost_frames_raise_no_finding() {
    let expected = json!([
        [{"ok": 2, "unanswered": 1, "unknown": 1}, ["unanswered:12"]],
        [{"ok": 1, "error": 1}, ["no-connection:9", "http-error:9"]],
    ]);
    assert_eq!(summary(SNOOP), expected);
    assert_eq!(
        summary(SNOOP.replace(r#","text":"Bad gateway""#, "")),
        expected
    );
    assert_eq!(
        check(format!("{SNOOP}{{\"sess"))[0]["findings"][0]["severity"],
        "error"
    );
}

#[test]
fn the_inspectors_entries_are_put_in_order_of_time() {
    let reports = check(INSPECTOR);
    let finding = &reports[0]["findings"][0];
    assert_eq!(
        (&finding["rule"], &finding["duration_ms"]),
        (&json!("unanswered"), &json!(10_000))
    );
    let line = finding["events"][0].as_u64().unwrap() as usize;
    assert_mentions(
        &pick(INSPECTOR, &[line, line + 2]),
        &["\"message\"", "\"id\": 2"],
    );
    let entries: Value = serde_json::from_str(INSPECTOR).unwrap();
    assert_eq!(summary(entries[2].to_string()), json!([[{"ok": 1}, []]]));
}

#[test]
fn only_the_times_that_a_source_has_are_shown() {
    let [recorder, bare] = [RECORDER, BARE].map(|text| check(text).remove(0));
    assert_eq!(recorder["tools"][0]["max_ms"], 30.0);
    for unknown in [
        &recorder["first_turn"],
        &bare["first_turn"],
        &bare["tools"][0]["max_ms"],
    ] {
        assert_eq!(*unknown, Value::Null);
    }
    let sandbox = Sandbox::new();
    sandbox.write("bare", pick(BARE, &[1, 2, 3, 4, 9, 4]));
    let text = sandbox.run("check bare").stdout;
    assert_mentions(&text, &["The recording lacks times", "an unknown time"]);
    assert!(!text.contains("0ms"), "{text}");
    sandbox
        .run("check bare --max-call 1s")
        .fails(2, &["no times"]);
    let mut terminal = sandbox.start_on_terminal("open bare");
    terminal.wait_for(&["tools/call", "unanswered"]);
    let screen = terminal.quit().last_frame();
    assert!(
        !screen.contains("0ms") && !screen.contains("0.000"),
        "{screen}"
    );
}

#[test]
fn bare_lines_may_have_one_direction_or_both() {
    assert_eq!(summary(BARE), json!([[{"ok": 4}, []]]));
    for (lines, lack) in [(&[1, 3, 4, 6, 8][..], "server"), (&[2, 5, 7, 9], "client")] {
        let text = pick(BARE, lines);
        assert_eq!(summary(&text), json!([[{"unknown": 2}, []]]));
        assert!(
            check(&text)[0]["lacks"]
                .as_array()
                .unwrap()
                .contains(&json!(lack))
        );
    }
    assert_eq!(check(BARE.repeat(2)).len(), 2);
}

#[test]
fn every_format_reads_the_same_however_it_was_saved() {
    for clean in [CLAUDE, VSCODE, SNOOP, INSPECTOR, RECORDER, BARE, OURS] {
        let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
        let utf16: Vec<_> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let expected = summary(clean);
        for saved in [
            windows.into_bytes(),
            zip(&[("x", &gzip(&utf16))]),
            gzip(clean),
            utf16,
        ] {
            assert_eq!(summary(saved), expected);
        }
    }
}

#[test]
fn an_artifact_is_searched_and_nothing_is_extracted() {
    let sandbox = Sandbox::new();
    let junk: [(&str, &[u8]); 2] = [("__MACOSX/run", OURS.as_bytes()), ("build.log", b"ok\n")];
    let packed = gzip(OURS);
    let bare = BARE.as_bytes();
    fs::create_dir(sandbox.path("in")).unwrap();
    sandbox.write(
        "in/a.zip",
        zip(&[junk[0], ("ci/run.gz", &packed), junk[1], ("../out", bare)]),
    );
    let paths = |path| {
        Value::from_iter(
            reports(&sandbox, path)
                .iter()
                .map(|report| report["path"].clone()),
        )
    };
    assert_eq!(
        paths("in"),
        json!(["in/a.zip/ci/run.gz", "in/a.zip/../out"])
    );
    assert_eq!(paths("in/a.zip/ci/run.gz"), json!(["in/a.zip/ci/run.gz"]));
    assert_eq!(paths("in#2"), json!(["in/a.zip/../out"]));
    assert!(!sandbox.path("out").exists() && !sandbox.path("in/out").exists());

    sandbox.write("junk.zip", zip(&junk));
    sandbox
        .run("check junk.zip")
        .fails(2, &["junk.zip", "holds no recording"]);
    sandbox.write("torn.gz", &packed[..packed.len() / 2]);
    sandbox
        .run("check torn.gz")
        .fails(2, &["torn.gz", "cannot be unpacked"]);
    sandbox.write("deep.gz", (0..4).fold(packed, |packed, _| gzip(packed)));
    sandbox.run("check deep.gz").fails(2, &["more than 4 deep"]);
}

#[test]
#[cfg(unix)]
fn a_link_to_a_file_in_the_same_directory_is_not_checked_again() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("in")).unwrap();
    for (file, link) in [("in/one", "in/latest"), ("outside", "in/other")] {
        sandbox.write(file, OURS);
        std::os::unix::fs::symlink(sandbox.path(file), sandbox.path(link)).unwrap();
    }
    let found = reports(&sandbox, "in");
    let paths: Vec<_> = found.iter().map(|report| &report["path"]).collect();
    assert_eq!(paths, ["in/one", "in/other"]);
    assert_eq!(reports(&sandbox, "in/latest").len(), 1);
}

#[test]
fn two_zip_entries_with_the_same_name_are_both_checked() {
    // The library refuses to write such an archive, so the second name is changed afterwards.
    let mut archive = zip(&[("run-1", CLAUDE.as_bytes()), ("run-2", BARE.as_bytes())]);
    for start in 0..archive.len() {
        if archive[start..].starts_with(b"run-2") {
            archive[start..start + 5].copy_from_slice(b"run-1");
        }
    }
    let sandbox = Sandbox::new();
    sandbox.write("twice.zip", archive);
    let reports = reports(&sandbox, "twice.zip");
    assert_eq!(reports.len(), check(CLAUDE).len() + check(BARE).len());
    assert_eq!(reports.last().unwrap()["path"], "twice.zip/run-1 (2)");
}

#[test]
fn recordings_may_be_joined_even_after_a_torn_line() {
    assert_eq!(check(format!("{OURS}{{\"t\":1,\"fr{OURS}")).len(), 2);
}

#[test]
fn a_recording_that_was_cut_or_reformatted_is_named_as_such() {
    let lines: Vec<Value> = OURS
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    for (text, cause) in [
        (OURS.replace('\n', "\r"), "save it with LF"),
        (OURS[9..].to_owned(), "not its first line"),
        (format!("```json\n{OURS}```\n"), "Remove what precedes it"),
        (
            lines.iter().map(|line| format!("{line:#}\n")).collect(),
            "was indented",
        ),
        (Value::from(lines).to_string(), "made an array"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("é b.jsonl", text);
        sandbox
            .run("check 'é b.jsonl'")
            .fails(2, &["é b.jsonl", cause]);
    }
}

#[test]
fn open_stops_at_a_session_that_it_did_not_see_at_first() {
    let sandbox = Sandbox::new();
    sandbox.write("joined", [OURS, &"\n".repeat(2 << 20), OURS].concat());
    let mut terminal = sandbox.start_on_terminal("open joined");
    terminal.wait_for(&["another session follows", "FILE#2"]);
    terminal.quit();
    assert_eq!(
        reports(&sandbox, "joined#2")[0]["events"],
        reports(&sandbox, "joined#1")[0]["events"]
    );
}

#[test]
fn one_of_several_sessions_is_chosen_by_its_number() {
    let sandbox = Sandbox::new();
    sandbox.write("log", CLAUDE);
    sandbox
        .run("open log")
        .fails(2, &["3 sessions", "line 20 · notes · 2026-03-03", "log#3"]);
    sandbox
        .run("check log#4")
        .fails(2, &["3 sessions", "no #4"]);
    assert_mentions(sandbox.run("check log#1").succeeds(), &["PASS log#1"]);
    assert_mentions(
        &sandbox.run("check log").stdout,
        &["FAIL log#2", "log:25: error[unanswered]"],
    );

    let mut terminal = sandbox.start_on_terminal("open log");
    terminal.wait_for(&["Open which?"]);
    terminal.press("1\r");
    terminal.wait_for(&["stderr", "warming up..."]);
    terminal.quit();

    sandbox.write("log#1", BARE);
    assert_eq!(reports(&sandbox, "log#1")[0]["source"], "json-rpc");
}
