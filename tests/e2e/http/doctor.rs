//! `mcptick doctor` on faults that only HTTP has.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use super::mock::{Mock, Request, Response};
use crate::support::{DoctorReport, Sandbox};

/// What a healthy legacy server answers. Its sessions are numbered from 0.
fn healthy(request: &Request) -> Response {
    match &*request.name() {
        "initialize" => {
            let greeting = json!({
                "protocolVersion": request.json()["params"]["protocolVersion"],
                "capabilities": { "prompts": {} },
                "serverInfo": { "name": "mock", "version": "1" },
            });
            let session = request.repeats.to_string();
            request.result(greeting).header("mcp-session-id", &session)
        }
        "tools/list" => request.result(json!({ "tools": [] })),
        "mcptick/no-such-method" => request.error(-32601, json!({})),
        _ => request.serve(),
    }
}

/// Runs the doctor on a legacy server that is healthy except where `fault` answers.
fn run_doctor(
    fault: impl Fn(&Request) -> Option<Response> + Send + Sync + 'static,
) -> DoctorReport {
    let mock = Mock::start(move |request| fault(request).unwrap_or_else(|| healthy(request)));
    DoctorReport::run(&Sandbox::new(), &format!("--protocol legacy {mock}"))
}

/// A healthy server's answer, with these CORS headers besides the one for the origin.
fn with_cors(request: &Request, allowed: &str, exposed: &str) -> Option<Response> {
    let response = healthy(request)
        .header("access-control-allow-origin", "*")
        .header("access-control-allow-headers", allowed)
        .header("access-control-expose-headers", exposed);
    Some(response)
}

#[test]
fn an_http_status_that_refuses_a_probe_is_no_fault() {
    let report = run_doctor(|request| {
        request
            .body
            .contains("2024-11-05")
            .then(|| request.error(-32602, json!({})))
    });
    report.assert_only_fails(&[]);
    report.assert_says("revisions", "passed", "not 2024-11-05");
}

#[test]
fn an_unknown_method_must_not_break_the_handler() {
    let report = run_doctor(|request| {
        request
            .body
            .contains("no-such")
            .then(|| Response::empty(500))
    });
    report.assert_only_fails(&["unknown-method"]);
    report.assert_says("unknown-method", "failed", "HTTP 500");
}

#[test]
fn a_session_that_is_lost_is_not_quietly_renewed() {
    let report = run_doctor(|request| {
        let is_lost = request.header("mcp-session-id") == "0" && request.repeats >= 18;
        is_lost.then(|| Response::empty(404))
    });
    report.assert_only_fails(&["unknown-cancel"]);
    report.assert_blames("unknown-cancel", "stopped-serving");
}

#[test]
fn replicas_that_lose_sessions_fail_only_the_probe_of_sessions() {
    let report = run_doctor(|request| {
        let is_other_replica = request.name() == "ping" && request.repeats % 2 == 1;
        is_other_replica.then(|| Response::empty(404))
    });
    report.assert_only_fails(&["sessions"]);
    report.assert_says("sessions", "failed", "session");
    report.assert_says("ids", "not-applicable", "loses sessions");
    assert_eq!(report.rules(&["error", "warning"]), ["session-lost"]);
}

#[test]
fn a_single_transport_is_not_blamed_on_the_probe_of_revisions() {
    let report = run_doctor(|request| {
        let is_second = request.name() == "initialize" && request.repeats > 0;
        is_second.then(|| Response::new(400, "text/plain", "Server already initialized"))
    });
    report.assert_only_fails(&["second-session"]);
    assert_eq!(report.rules(&["error", "warning"]), ["shared-server"]);
}

#[test]
fn a_session_must_outlive_the_opening_of_another() {
    let has_second = AtomicBool::new(false);
    let report = run_doctor(move |request| {
        if request.name() == "initialize" && request.repeats == 1 {
            has_second.store(true, Ordering::SeqCst);
        }
        let is_forgotten =
            request.header("mcp-session-id") == "0" && has_second.load(Ordering::SeqCst);
        is_forgotten.then(|| Response::empty(404))
    });
    report.assert_only_fails(&["second-session"]);
    report.assert_blames("second-session", "shared-server");
}

#[test]
fn cors_is_judged_only_where_the_server_has_it() {
    let report = run_doctor(|request| (request.method == "OPTIONS").then(|| Response::empty(405)));
    report.assert_only_fails(&[]);
    report.assert_says("cors", "not-applicable", "CORS is off");

    let report = run_doctor(|request| with_cors(request, "*", "Mcp-Session-Id"));
    report.assert_only_fails(&[]);
    report.assert_says("cors", "passed", "can connect");

    let report = run_doctor(|request| with_cors(request, "*", "Date"));
    report.assert_only_fails(&["cors"]);
    report.assert_says("cors", "failed", "does not expose Mcp-Session-Id");

    let report = run_doctor(|request| with_cors(request, "content-type", "*"));
    report.assert_says("cors", "failed", "mcp-session-id");
}

#[test]
fn a_failed_first_connection_names_its_cause() {
    let mock = Mock::start(|_| Response::empty(421));
    let outcome = Sandbox::new().run(&format!("doctor --no-record {mock}"));
    outcome.fails(3, &["host-refused", "allowed hosts"]);
}
