//! The files of version 1, in use. The recordings' lines and the tokens have unit tests.

use std::fs;
use std::io::Read as _;
use std::path::{Path, PathBuf};

use flate2::read::GzDecoder;
use serde_json::Value;

use crate::servers::save;
use crate::support::{MCPTICK, Sandbox, assert_mentions};

const FROZEN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/frozen");
const V1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/frozen/v1");

fn files_in(directory: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(directory)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| {
            if path.is_dir() {
                files_in(&path)
            } else {
                vec![path]
            }
        })
        .collect()
}

/// The files are both the project and the data directory, and `mcptick` is on the PATH.
fn installed() -> Sandbox {
    let directory = Path::new(MCPTICK).parent().unwrap().display();
    let path = format!("{directory}:{}", std::env::var("PATH").unwrap());
    let sandbox = Sandbox::new().with_env("PATH", &path);
    for file in files_in(V1.as_ref()) {
        let name = file.strip_prefix(V1).unwrap().to_str().unwrap();
        for place in [name, &format!("data/{name}")] {
            save(&sandbox, place, fs::read(&file).unwrap());
        }
    }
    sandbox
}

#[test]
fn the_recordings_are_checked_and_exported_whole() {
    let sandbox = installed();
    for (name, sessions) in [
        ("v1/stdio.jsonl", 8),
        ("v1/http.jsonl", 6),
        ("v1/long-line.jsonl.gz", 1),
        ("v1-additions/faults.jsonl", 2),
        ("v1-additions/imports.jsonl", 4),
        ("v1-additions/interrupted.jsonl", 1),
        ("v1-additions/more-samples.jsonl.gz", 5),
        ("v1-additions/prompt.jsonl", 1),
        ("v1-additions/samples.jsonl", 5),
        ("v1-additions/shrunk.jsonl", 3),
    ] {
        let name = format!("{FROZEN}/{name}");
        let checked = sandbox.run(&format!("check --format json '{name}'"));
        assert!(matches!(checked.code(), Some(0 | 1)), "{}", checked.stderr);
        assert!(!checked.stderr.contains("damaged"), "{}", checked.stderr);
        assert_eq!(checked.stdout.lines().count(), sessions);
        let export = |number| {
            sandbox
                .run(&format!("export --format mcptick '{name}#{number}'"))
                .succeeds()
                .to_owned()
        };
        assert!((1..=sessions).map(export).collect::<String>() == text_of(name.as_ref()));
    }
}

#[test]
fn launches_samples_and_stacks_reach_the_report() {
    let reports = |name: &str| -> Vec<Value> {
        let line = format!("check --format json '{FROZEN}/v1-additions/{name}'");
        let checked = Sandbox::new().run(&line);
        let lines = checked.stdout.lines();
        lines
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    };
    let launches = reports("launches.jsonl");
    assert_eq!(launches[0]["name"], "notes");
    assert_eq!(launches[0]["launch"]["host"], "claude-code");
    assert_eq!(launches[0]["launch"]["direct"][0], "mail");

    let stalls = reports("samples.jsonl");
    let findings: Vec<_> = stalls.iter().map(|report| &report["findings"][0]).collect();
    let kinds: Vec<_> = findings
        .iter()
        .map(|finding| &finding["blocked_on"]["kind"])
        .collect();
    assert_eq!(kinds, ["child", "cpu", "file-lock", "network", "cpu"]);
    assert_mentions(&findings[4]["stacks"].to_string(), &["spin", "server.js"]);
}

#[test]
fn a_shrunk_recording_fails_while_its_failure_remains() {
    let sandbox = installed();
    for (number, options, verdict) in [
        (1, "--deadline 2s", "still unanswered"),
        (2, "", "still failing"),
        (3, "", "stdout-noise"),
    ] {
        let file = format!("{FROZEN}/v1-additions/shrunk.jsonl#{number}");
        let replayed = sandbox.run(&format!(
            "replay '{file}' {options} -- mcptick demo --serve"
        ));
        replayed.exits(1, &[]);
        assert_mentions(&replayed.stdout, &[verdict, "shrunk to one failure"]);
    }
}

#[test]
fn the_test_files_pass_every_step() {
    let sandbox = installed();
    for name in ["exported.toml", "written.toml"] {
        let file = format!("{FROZEN}/v1-additions/{name}");
        let tested = sandbox.run(&format!(
            "test --format json '{file}' -- mcptick demo --serve"
        ));
        let report: Value = serde_json::from_str(tested.succeeds()).unwrap();
        let steps = report["steps"].as_array().unwrap();
        let verdicts: Vec<_> = steps.iter().map(|step| &step["verdict"]).collect();
        assert_eq!(verdicts, ["passed"; 7], "{name}");
    }
}

#[test]
fn the_config_has_no_mistake_and_its_server_and_defaults_run_a_saved_call() {
    let sandbox = installed()
        .with_env("TOKEN", "made-up")
        .with_env("KEY", "made-up");
    sandbox.run("config").exits(0, &["no mistakes"]);
    assert_eq!(
        sandbox.run("call --saved greet local").succeeds(),
        "crème brûlée\n"
    );
    let recording = sandbox.recording();
    assert_eq!(recording.revision(), "2025-06-18");
    assert_eq!(
        recording.sent("logging/setLevel")[0]["params"]["level"],
        "warning"
    );
    let deadline = *recording.events("deadline").last().unwrap();
    assert_eq!(
        deadline.get("limit_ms").unwrap_or(&deadline["ms"]),
        &Value::from(10_000)
    );
}

#[test]
fn the_theme_colours_a_form_with_the_remembered_arguments() {
    let sandbox = installed();
    let mut terminal = sandbox.start_on_terminal("connect --cwd / -- mcptick demo --serve");
    terminal.wait_for(&["tools/list", "ok"]);
    terminal.press("2/echo\r\r");
    terminal.wait_for(&["text", "crème brûlée"]);
    terminal.press("\x13");
    terminal.wait_for(&["echo", "ok"]);
    assert_mentions(&terminal.quit().raw, &["38;5;34", "38;5;55"]);
}

#[test]
fn no_file_tells_where_it_was_made() {
    for file in files_in(FROZEN.as_ref()) {
        let text = text_of(&file);
        for place in ["/home/", "/Users/", "/root", "/tmp", "/var/", "/target/"] {
            assert!(!text.contains(place), "{place} is in {}", file.display());
        }
        assert_eq!(
            text.matches(r#""cwd":"#).count(),
            text.matches(r#""cwd":"/""#).count()
        );
    }
}

fn text_of(file: &Path) -> String {
    if file.extension().is_none_or(|extension| extension != "gz") {
        return fs::read_to_string(file).unwrap();
    }
    let mut text = String::new();
    GzDecoder::new(fs::File::open(file).unwrap())
        .read_to_string(&mut text)
        .unwrap();
    text
}
