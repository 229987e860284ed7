//! Input past the limits in `docs/limits.md`. Those that take long to reach are tested in their
//! modules.

use std::io::{Cursor, Write as _};

use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::import::gzip;
use crate::support::{Sandbox, Server, assert_mentions};

#[test]
fn a_value_of_any_depth_passes_through_every_command() {
    let deep = "[".repeat(100_000) + &"]".repeat(100_000);
    let sandbox = Sandbox::new();
    let result = format!(r#"{{"content":[],"deep":{deep}}}"#);
    sandbox.write("deep.json", &result);
    let server = Server::sh(r#"greet; receive; answer "$(cat deep.json)"; drain"#);
    let call = sandbox.run(&format!(
        "call t --json --args @deep.json --record r.jsonl {server}"
    ));
    assert!(call.succeeds().trim_end() == result);
    for line in [
        "check r.jsonl",
        "diff r.jsonl r.jsonl",
        "export r.jsonl --format html --redact",
        "export r.jsonl --format markdown",
        "export r.jsonl --format har",
        "export r.jsonl --format otlp --payloads",
        &format!("replay r.jsonl {server}"),
    ] {
        assert!(
            sandbox.run(line).succeeds().len() < 200 * result.len(),
            "{line}"
        );
    }
}

#[test]
fn an_archive_that_nests_too_deep_or_has_too_many_entries_is_refused() {
    let sandbox = Sandbox::new();
    let packed = |times| {
        (0..times).fold(
            include_bytes!("../../recordings/healthy.jsonl").to_vec(),
            |bytes, _| gzip(bytes),
        )
    };
    sandbox.write("four.gz", packed(4));
    sandbox.write("five.gz", packed(5));
    sandbox.run("check four.gz").succeeds();
    sandbox
        .run("check five.gz")
        .exits(2, &["more than 4 deep", "unpack it yourself"]);

    let mut many = ZipWriter::new(Cursor::new(Vec::new()));
    let stored = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    for name in 0..=20_000 {
        many.start_file(name.to_string(), stored).unwrap();
        many.write_all(b"\n").unwrap();
    }
    sandbox.write("many.zip", many.finish().unwrap().into_inner());
    sandbox
        .run("check many.zip")
        .exits(2, &["more than 20000 entries", "unpack it yourself"]);
}

#[test]
fn an_answer_that_was_recorded_cut_is_named_and_blames_nobody() {
    let sandbox = Sandbox::new();
    let script = r#"0 client ask 1 tools/list
        0 client eof
        0 server raw "text":"{\"id\":1,\"result\":{","cut":300000000
        0 server exit "code":0
        0 recorder end"#;
    sandbox.write("r.jsonl", crate::support::script::recording(script));
    let outcome = sandbox.run("check r.jsonl --fail-on warning");
    assert_mentions(
        outcome.succeeds(),
        &["1 unknown", "Skipped 1 oversized line: 4."],
    );
}

#[test]
fn arguments_that_never_end_are_refused() {
    Sandbox::new()
        .run("call t --args @/dev/zero -- true")
        .fails(2, &["over 256 MiB"]);
}

#[test]
fn a_long_line_of_stderr_passes_whole_and_is_recorded_cut() {
    let sandbox = Sandbox::new();
    let line = "x".repeat((1 << 20) + 7) + "\n";
    let mut host = sandbox.start_on_pipes(&format!("proxy {}", Server::sh("drain")));
    host.send_in_background(line.clone());
    assert!(host.disconnect() == line);
    let recording = sandbox.recording();
    let record = recording
        .lines()
        .iter()
        .find(|line| line["from"] == "stderr")
        .unwrap();
    assert_eq!(record["cut"], line.len() - 1);
    assert_eq!(record["text"].as_str().unwrap().len(), 1 << 20);
}
