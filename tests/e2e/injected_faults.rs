//! `--fault`, for the proxies and the mock.

use std::os::unix::process::ExitStatusExt as _;

use serde_json::{Value, json};

use crate::support::{Host, HttpServer, MCPTICK, Sandbox, Server, assert_mentions, script};

const ANSWER_ALL: &str = "while receive; do answer '{}'; done";

fn proxy(sandbox: &Sandbox, rules: &str, script: &str) -> Host {
    sandbox.start_on_pipes(&format!("proxy {rules} {}", Server::sh(script)))
}

fn ping(host: &mut Host, id: u32) {
    host.send(format!(
        "{{\"jsonrpc\":\"2.0\",\"id\":{id},\"method\":\"ping\"}}\n"
    ));
}

fn next_message(host: &mut Host) -> Value {
    serde_json::from_str(&host.stdout().line()).unwrap()
}

#[track_caller]
fn assert_no_findings(sandbox: &Sandbox) {
    let findings = sandbox.findings(&sandbox.recordings()[0]);
    assert!(findings.is_empty(), "{findings:?}\n{}", sandbox.recording());
}

#[test]
fn a_bad_rule_stops_each_command_before_anything_starts() {
    let sandbox = Sandbox::new();
    for command in [
        "proxy --fault 'took:>1s => drop' -- touch started",
        "proxy --listen 0 --fault 'took:>1s => drop' http://127.0.0.1:1/mcp",
        "mock --fault 'took:>1s => drop' missing.jsonl",
        "run --as codex --fault 'took:>1s => drop' -- touch started",
    ] {
        sandbox
            .run(command)
            .exits(2, &["took:>1s => drop", "not known"]);
    }
    sandbox
        .run("proxy --fault '=> status 404' -- touch started")
        .exits(2, &["needs an HTTP server"]);
    assert!(!sandbox.path("started").exists());
    assert!(sandbox.recordings().is_empty());
}

#[test]
fn answers_are_delayed_dropped_or_replaced_and_the_recording_keeps_the_real_ones() {
    let sandbox = Sandbox::new();
    let rules = "--fault 'id:1 => delay 1h' --fault 'nth:1,2 => drop' --fault 'id:3,9 => error -5'";
    let mut host = proxy(&sandbox, rules, ANSWER_ALL);
    for id in 1..=4 {
        ping(&mut host, id);
    }
    let replaced = next_message(&mut host);
    assert_eq!([&replaced["id"], &replaced["error"]["code"]], [3, -5]);
    assert_eq!(next_message(&mut host)["id"], 4);
    // The delayed answer does not hold up the exit that a signal asks for.
    host.signal(rustix::process::Signal::TERM);
    host.wait();
    assert_eq!(host.stdout().rest(), b"");

    let recording = sandbox.recording();
    assert_eq!(recording.header()["faults"][0], "id:1 => delay 1h");
    let results = recording.messages("server").map(|json| &json["result"]);
    assert_eq!(results.collect::<Vec<_>>(), [&json!({}); 4]);
    assert_no_findings(&sandbox);
    let path = sandbox.recordings()[0].display().to_string();
    let page = sandbox.run(&format!("export {path} --format markdown --filter id:2,3"));
    assert_mentions(page.succeeds(), &["fault: drop", "fault on id 3, error -5"]);
    assert!(!page.stdout.contains("fault on id 1"));
}

#[test]
fn a_delayed_answer_outlasts_the_server_and_other_bytes_stay_as_they_are() {
    let sandbox = Sandbox::new();
    let script = "receive; printf 'noise\\r\\n'; answer '{}'";
    let mut host = proxy(&sandbox, "--fault '=> delay 700ms'", script);
    ping(&mut host, 1);
    assert_eq!(
        host.stdout().rest(),
        b"noise\r\n{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{}}\n"
    );
    assert_eq!(host.wait().code(), Some(0));
}

#[test]
fn a_cancel_reaches_only_the_server() {
    let sandbox = Sandbox::new();
    let mut host = proxy(&sandbox, "--fault '=> cancel 1ms'", "receive; drain");
    ping(&mut host, 7);
    let cancel: Value = serde_json::from_str(&host.stderr.line()).unwrap();
    assert_eq!(cancel["params"]["requestId"], 7);
    host.disconnect();
    assert!(
        sandbox
            .recording()
            .sent("notifications/cancelled")
            .is_empty()
    );
    assert_no_findings(&sandbox);
}

#[test]
fn a_cut_ends_the_server_with_its_children_and_is_no_crash() {
    let sandbox = Sandbox::new();
    let mut host = proxy(
        &sandbox,
        "--fault 'id:2 => cut'",
        "receive; sleep 600; exit",
    );
    ping(&mut host, 1);
    ping(&mut host, 2);
    assert_eq!(host.wait().signal(), Some(9));
    assert_eq!(host.stdout().rest(), b"");
    sandbox.assert_no_process_is_left();
    assert_no_findings(&sandbox);
}

#[test]
fn over_http_each_fault_fails_a_call_and_the_server_is_not_blamed() {
    let server = HttpServer::demo("/mcp");
    let rules = "--fault 'a-delay => delay 1ms' --fault 'a-drop => drop' \
                 --fault 'a-error => error -32050' --fault 'a-cut => cut' \
                 --fault 'a-status => status 503' --fault 'tool:hang => cancel 1ms'";
    for protocol in ["legacy", "modern"] {
        let proxy = HttpServer::proxy(&format!("{rules} {server}"), "/mcp");
        let client = Sandbox::new();
        let call = |words: &str| format!("call {words} --protocol {protocol} {proxy}");
        let delayed = client.run(&call("echo --arg text=a-delay"));
        assert_mentions(delayed.succeeds(), &["a-delay"]);
        let replaced = client.run(&call("echo --arg text=a-error"));
        replaced.exits(1, &["injected by mcptick"]);
        let refused = client.run(&call("echo --arg text=a-status"));
        assert_mentions(&refused.stderr, &["503"]);
        // A legacy client resumes its stream after the cut, so it goes on waiting too.
        for (words, action) in [
            ("echo --arg text=a-drop", "drop"),
            ("hang", "cancel"),
            ("hang --arg text=a-cut", "cut"),
        ] {
            let waiting = client.start(&call(words));
            proxy.home.wait_for_recording(|recording| {
                let is_applied =
                    |fault: &&Value| fault["step"] == "applied" && fault["action"] == action;
                recording.events("fault").iter().any(is_applied)
            });
            waiting.signal(rustix::process::Signal::INT);
            assert_ne!(waiting.finish().code(), Some(0));
        }
        let mut findings = proxy.home.findings(&proxy.home.recordings()[0]);
        findings.retain(|finding| finding.side.as_deref() == Some("server"));
        assert!(
            findings.is_empty(),
            "{findings:?}\n{}",
            proxy.home.recording()
        );
    }
}

#[test]
fn the_mock_takes_faults_on_both_transports() {
    let sandbox = Sandbox::new();
    let session = "legacy\n20 client call 1 a\n21 server result 1 {\"content\":[]}";
    sandbox.write("old.jsonl", script::recording(session));
    let old = sandbox.path("old.jsonl").display().to_string();
    let mock = [MCPTICK, "mock", &old, "--fault", "tool:a => error -32050"];
    let listening = HttpServer::start(&[&mock[..], &["--listen", "0"]].concat(), "/mcp");
    for target in [Server::new(mock).to_string(), listening.to_string()] {
        sandbox
            .run(&format!("call a {target}"))
            .exits(1, &["injected by mcptick"]);
    }
}
