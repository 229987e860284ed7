//! The official clients meet every fault. As in all these tests, the recordings may have only the
//! findings that the test names, so no rule may blame the server.

use crate::peer::{NODE, PYTHON_2_4_1, installed};
use crate::support::{HttpServer, MCPTICK, Recording, Sandbox, assert_mentions};

const TYPESCRIPT_CLIENT: [&str; 2] = [NODE, "node/faulted.mjs"];
const PYTHON_CLIENT: [&str; 2] = ["py-2.4.1/bin/python", "node/faulted_v2.py"];
const RULES: [&str; 5] = [
    "--fault=meet-delay => delay 200ms",
    "--fault=meet-drop => drop",
    "--fault=meet-error => error -32050",
    "--fault=tool:slow => cancel 200ms",
    "--fault=meet-cut => cut",
];
const FAULTS: &str = "delay,drop,error,cancel,none,cut";

#[track_caller]
fn run_client(sandbox: &Sandbox, [interpreter, script]: [&str; 2], words: &[&str]) -> String {
    let mut client = sandbox.program(&installed(interpreter));
    client.arg(installed(script)).args(words);
    sandbox.run_program(client).succeeds().to_owned()
}

fn applied_actions(recording: &Recording) -> Vec<&str> {
    let mut faults = recording.events("fault");
    faults.retain(|fault| fault["step"] == "applied");
    let actions = faults.into_iter().map(|fault| fault["action"].as_str());
    actions.flatten().collect()
}

#[track_caller]
fn assert_faults_were_met(output: &str, recording: &Recording) {
    let lines: Vec<_> = output.lines().collect();
    let [delay, drop, error, cancel, none, cut, ..] = lines[..] else {
        panic!("{output}\n{recording}");
    };
    assert_eq!([delay, none], ["meet-delay", "meet-none"], "{output}");
    assert_mentions(drop, &["failed", "timed out"]);
    assert_mentions(error, &["failed", "injected by mcptick"]);
    assert_mentions(cancel, &["failed"]);
    assert_mentions(cut, &["failed"]);
    assert_eq!(
        applied_actions(recording),
        ["delay", "drop", "error", "cancel", "cut"],
        "{recording}"
    );
    let answers: String = recording
        .messages("server")
        .map(|json| json.to_string())
        .collect();
    assert_mentions(&answers, &["meet-drop", "meet-error"]);
}

fn meet_faults_on_stdio(client: [&str; 2], mode: &str) {
    let sandbox = Sandbox::new();
    let [python, server] = &PYTHON_2_4_1.words();
    let proxy = [mode, FAULTS, "stdio", MCPTICK, "proxy", "--record", "out/"];
    let words = [&proxy[..], &RULES, &["--", python, server]].concat();
    let output = run_client(&sandbox, client, &words);
    // A client may probe in a process of its own.
    let recording = std::fs::read_dir(sandbox.path("out"))
        .unwrap()
        .map(|file| Recording::read(&file.unwrap().path()))
        .find(|recording| !recording.sent("tools/call").is_empty())
        .unwrap();
    assert_faults_were_met(&output, &recording);
    assert!(recording.texts("stderr").contains(&"slow: cancelled"));
}

fn meet_faults_over_http(client: [&str; 2], mode: &str, transport: &str, path: &'static str) {
    let server = PYTHON_2_4_1.listen(transport);
    let run = |rules: &[&str], faults: &str| {
        let rules = shlex::try_join(rules.iter().copied()).unwrap();
        let proxy = HttpServer::proxy(&format!("{rules} {server}"), path);
        let words = [mode, faults, transport, &proxy.to_string()];
        (run_client(&Sandbox::new(), client, &words), proxy)
    };
    let (output, proxy) = run(&RULES, FAULTS);
    assert_faults_were_met(&output, &proxy.home.recording());
    assert_mentions(&server.log(), &["slow: cancelled"]);
    if transport == "sse" {
        return;
    }

    let (output, proxy) = run(&["--fault=meet-status => status 404"], "status");
    assert_mentions(&output, &["failed"]);
    assert_eq!(applied_actions(&proxy.home.recording()), ["status"]);
    let reason = "neither SDK starts a new session by itself";
    proxy.home.tolerate("session-expired", reason);
    // The recording ends, so that the client has had its time to react.
    proxy.signal(rustix::process::Signal::TERM);
    let home = &proxy.home;
    home.wait_for_recording(|recording| !recording.events("end").is_empty());
    let findings = home.findings(&home.recordings()[0]);
    let expected = usize::from(mode == "legacy");
    assert_eq!(findings.len(), expected, "{findings:?}");
}

/// The sessions mostly wait, so stdio and HTTP run side by side.
fn meet_every_fault(client: [&'static str; 2]) {
    std::thread::scope(|scope| {
        scope.spawn(move || {
            meet_faults_on_stdio(client, "legacy");
            meet_faults_on_stdio(client, "auto");
            meet_faults_over_http(client, "legacy", "sse", "/sse");
        });
        meet_faults_over_http(client, "legacy", "http", "/mcp");
        meet_faults_over_http(client, "auto", "http", "/mcp");
    });
}

#[test]
fn the_typescript_client_meets_every_fault() {
    meet_every_fault(TYPESCRIPT_CLIENT);
}

#[test]
fn the_python_client_meets_every_fault() {
    meet_every_fault(PYTHON_CLIENT);
}
