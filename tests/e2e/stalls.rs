//! Real processes get stuck in each way, and the recording says where.

#![cfg(target_os = "linux")]

use std::fs::File;
use std::path::Path;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Host, HttpServer, MCPTICK, Recording, Sandbox, Server, eventually, script};

/// What runs beside every scripted stall from before the call on, and is never its cause: a helper
/// that sleeps, a stopped helper, and a helper that waits for a lock which another helper holds.
const DECOYS: &str = "sleep 901 & sleep 902 & stopped=$!; \
    flock decoy.lock sh -c 'touch held; exec sleep 903' & \
    until test -e held; do sleep 0.01; done; flock decoy.lock true & \
    until grep -q sleep /proc/$stopped/comm; do sleep 0.01; done; kill -STOP $stopped; sleep 0.1";

/// A host's side of a session, through the stdio proxy.
struct ProxiedSession<'a> {
    sandbox: &'a Sandbox,
    host: Host,
}

impl<'a> ProxiedSession<'a> {
    /// Starts the proxy and completes the handshake.
    fn open(sandbox: &'a Sandbox, flags: &str, server: &Server) -> Self {
        let host = sandbox.start_on_pipes(&format!("proxy {flags} {server}"));
        let mut session = Self { sandbox, host };
        let client = json!({ "name": "test", "version": "1" });
        let params =
            json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client });
        session.request(1, "initialize", params);
        session.host.stdout().line();
        session
            .host
            .send("{\"jsonrpc\":\"2.0\",\"method\":\"notifications/initialized\"}\n");
        session
    }

    fn request(&mut self, id: u64, method: &str, params: Value) {
        let request = json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params });
        self.host.send(format!("{request}\n"));
    }

    fn call(&mut self, tool: &str) {
        self.request(2, "tools/call", json!({ "name": tool, "arguments": {} }));
    }

    /// Waits until a copy of the live recording, as a killed proxy would leave it, names `kind`.
    #[track_caller]
    fn wait_for_cause(&self, kind: &str) -> String {
        eventually(|| {
            let copy = self.sandbox.path("copy.jsonl");
            let live = Recording::read(&self.sandbox.recordings()[0]);
            let last_micros = live.lines().last().unwrap()["t"].as_u64().unwrap_or(0);
            let mut text = String::new();
            for line in live.lines() {
                text += &format!("{line}\n");
            }
            // The host gives up here, so that the wait is a finding however short it was.
            let millis = last_micros.div_ceil(1000);
            text += &script::events(&format!(r#"{millis} client signal "signal":15"#));
            std::fs::write(&copy, text).unwrap();
            cause_in(self.sandbox, &copy, kind)
        })
    }
}

/// The message of the finding whose `blocked_on` has this kind.
fn cause_in(sandbox: &Sandbox, recording: &Path, kind: &str) -> Result<String, String> {
    let mut check = sandbox.program(MCPTICK);
    let output = check
        .args(["check", "--format", "json"])
        .arg(recording)
        .output()
        .unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    for finding in report["findings"].as_array().unwrap() {
        if finding["blocked_on"]["kind"] == kind {
            return Ok(finding["message"].as_str().unwrap().to_owned());
        }
    }
    Err(format!(
        "no {kind} in {report:#}\n{}",
        Recording::read(recording)
    ))
}

/// Stalls a shell server beside the decoys, and returns the message that names `kind`.
#[track_caller]
fn cause_of_script(sandbox: &Sandbox, after_handshake: &str, kind: &str) -> String {
    let server = Server::sh(&format!("{DECOYS}; greet; {after_handshake}"));
    let mut session = ProxiedSession::open(sandbox, "", &server);
    session.call("t");
    let message = session.wait_for_cause(kind);
    for decoy in ["“sleep 90", "decoy.lock”"] {
        assert!(!message.contains(decoy), "{message}");
    }
    message
}

/// Every process that any sample has.
fn sampled_processes(recording: &Recording) -> Vec<&Value> {
    let mut processes = Vec::new();
    for sample in recording.events("sample") {
        processes.extend(sample["processes"].as_array().into_iter().flatten());
    }
    processes
}

fn has_command(recording: &Recording, words: &[&str]) -> bool {
    sampled_processes(recording)
        .iter()
        .any(|process| process["command"] == json!(words))
}

#[test]
fn a_child_is_found_through_shells() {
    let message = cause_of_script(
        &Sandbox::new(),
        "receive; sleep 0.05; sh -c 'sleep 600; true'",
        "child",
    );
    assert!(message.contains("sleep 600"), "{message}");
}

#[test]
fn a_busy_loop_is_found() {
    cause_of_script(&Sandbox::new(), "receive; while :; do :; done", "cpu");
}

#[test]
fn a_childs_file_lock_is_found_with_its_holder() {
    let sandbox = Sandbox::new();
    let file = File::create(sandbox.path("data.lock")).unwrap();
    file.lock().unwrap();
    // A start is known to 10 ms, so the pause puts the child clearly after the handshake.
    let message = cause_of_script(
        &sandbox,
        "receive; sleep 0.05; flock data.lock true",
        "child",
    );
    assert!(message.contains("data.lock"), "{message}");
    assert!(
        message.contains(&std::process::id().to_string()),
        "{message}"
    );
}

#[test]
fn a_lock_that_is_polled_for_is_found() {
    let sandbox = Sandbox::new();
    let file = File::create(sandbox.path("data.lock")).unwrap();
    rustix::fs::fcntl_lock(&file, rustix::fs::FlockOperation::LockExclusive).unwrap();
    // Like SQLite between two attempts, the server has the file open and sleeps.
    let server = Server::sh("greet; receive; exec 9<>data.lock; receive");
    let mut session = ProxiedSession::open(&sandbox, "", &server);
    session.call("t");
    sandbox.wait_for_recording(|recording| {
        sampled_processes(recording).iter().any(|process| {
            let lock = &process["locks"][0];
            lock["holder"] == std::process::id() && lock["waiting"].is_null()
        })
    });
}

#[test]
fn a_stopped_server_is_found() {
    cause_of_script(&Sandbox::new(), "receive; kill -STOP $$", "stopped");
}

#[test]
fn a_request_that_lies_unread_is_found() {
    cause_of_script(&Sandbox::new(), "wait", "not-reading");
}

#[test]
fn a_child_that_reads_the_servers_stdin_is_found() {
    let message = cause_of_script(&Sandbox::new(), "receive; cat >/dev/null", "not-reading");
    assert!(message.contains("cat"), "{message}");
}

#[test]
fn a_lost_answer_is_idle() {
    cause_of_script(&Sandbox::new(), "receive; receive", "idle");
}

#[test]
fn each_stuck_tool_of_the_demo_has_its_kind() {
    let tools = [
        ("stuck-network", "network"),
        ("stuck-child", "child"),
        ("stuck-cpu", "cpu"),
        ("stuck-file-lock", "file-lock"),
        ("stuck-stopped", "stopped"),
        ("stuck-deadlock", "idle"),
        ("stuck-stdin", "not-reading"),
    ];
    for (tool, kind) in tools {
        let sandbox = Sandbox::new();
        let mut session = ProxiedSession::open(&sandbox, "", &Server::demo());
        session.call(tool);
        session.wait_for_cause(kind);
    }
}

#[test]
fn a_stuck_call_is_seen_among_other_traffic() {
    let sandbox = Sandbox::new();
    let mut session = ProxiedSession::open(&sandbox, "", &Server::demo());
    session.call("stuck-network");
    let mut id = 2;
    eventually(|| {
        for _ in 0..20 {
            id += 1;
            session.request(id, "ping", json!({}));
            session.host.stdout().line();
        }
        let recording = sandbox.recording();
        if recording.events("sample").is_empty() {
            Err("no sample".to_owned())
        } else {
            Ok(())
        }
    });
    session.wait_for_cause("network");
}

#[test]
fn a_descendant_whose_parent_has_ended_stays_in_the_tree() {
    for command in ["proxy", "call t --deadline none"] {
        let sandbox = Sandbox::new();
        let server = Server::sh("(sleep 600 &); receive; receive; wait; receive");
        let mut host = sandbox.start_on_pipes(&format!("{command} {server}"));
        host.send("{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"ping\"}\n");
        sandbox.wait_for_recording(|recording| has_command(recording, &["sleep", "600"]));
    }
}

#[test]
fn the_client_samples_a_handshake_that_waits() {
    let sandbox = Sandbox::new();
    let running = sandbox.start(&format!("list tools {}", Server::sh("sleep 600; true")));
    sandbox.wait_for_recording(|recording| has_command(recording, &["sleep", "600"]));
    running.signal(Signal::INT);
    running.finish().exits(130, &[]);
    assert!(
        sandbox.recording().events("sample")[0]["unread_stdin"]
            .as_u64()
            .unwrap()
            > 0
    );
}

#[test]
fn an_http_server_on_loopback_is_sampled_by_the_client_and_by_the_proxy() {
    let server = HttpServer::demo("/mcp");
    let proxy = HttpServer::proxy(&server.to_string(), "/mcp");
    let has_stalled_request = |recording: &Recording| {
        sampled_processes(recording).iter().any(|process| {
            let mut sockets = process["sockets"].as_array().into_iter().flatten();
            process["command"][1] == "demo"
                && sockets.any(|socket| socket["accepted"].is_null() && socket["received"] == 0)
        })
    };
    for url in [&server, &proxy] {
        let sandbox = Sandbox::new();
        let running = sandbox.start(&format!("call stuck-network --deadline none {url}"));
        if std::ptr::eq(url, &proxy) {
            proxy.home.wait_for_recording(has_stalled_request);
        } else {
            sandbox.wait_for_recording(has_stalled_request);
        }
        running.signal(Signal::INT);
        running.finish().exits(130, &[]);
    }
}

#[test]
fn a_container_client_is_recorded_as_hidden() {
    let sandbox = Sandbox::new();
    // The script has the name of the real program, which is all that mcptick goes by.
    sandbox.write("docker", "#!/bin/sh\nread -r first; read -r second\n");
    let server = Server::sh("chmod +x docker; greet; exec ./docker");
    let mut session = ProxiedSession::open(&sandbox, "", &server);
    session.call("t");
    sandbox.wait_for_recording(|recording| {
        let processes = sampled_processes(recording);
        processes
            .iter()
            .any(|process| process["cannot_see"] == "container")
    });
}

#[test]
fn commands_in_samples_are_masked() {
    let child = "sh -c 'sleep 600; true' marker \"$PLACE\" --password \"hun\"ter22 \"ticket-\"4711";
    let server = Server::sh(&format!("greet; receive; {child}"));
    let has_child = |recording: &Recording| has_command(recording, &["sleep", "600"]);

    let sandbox = Sandbox::new();
    let running = sandbox.start(&format!(
        "call t --deadline none --env PLACE=far-away {server}"
    ));
    sandbox.wait_for_recording(has_child);
    running.signal(Signal::INT);
    running.finish().exits(130, &[]);
    let text = sandbox.recording().to_string();
    assert!(text.contains("ticket-4711"), "{text}");
    assert!(
        !text.contains("far-away") && !text.contains("hunter22"),
        "{text}"
    );

    let sandbox = Sandbox::new();
    let mut session = ProxiedSession::open(&sandbox, "--redact-pattern 'ticket-[0-9]+'", &server);
    session.call("t");
    sandbox.wait_for_recording(has_child);
    let text = sandbox.recording().to_string();
    assert!(
        text.contains("\"marker\"") && !text.contains("ticket-4711"),
        "{text}"
    );
}
