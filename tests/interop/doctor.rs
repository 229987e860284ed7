//! What the doctor says of real servers.

use crate::peer::{EVERYTHING, PYTHON_1_2_0, PYTHON_1_9_4, PYTHON_2_4_1, Peer, TYPESCRIPT};
use crate::support::{DoctorReport, Sandbox};

const SLOW: &str = "--tool slow --arg seconds=1";

fn run_doctor(flags: &str, target: &impl std::fmt::Display) -> DoctorReport {
    DoctorReport::run(&Sandbox::new(), &format!("{flags} {target}"))
}

fn passes_on_stdio(peer: &Peer) {
    let report = run_doctor(SLOW, &peer.stdio());
    report.assert_only_fails(&[]);
    assert_eq!(
        report.with_status("not-applicable"),
        ["sessions", "second-session", "cors"]
    );
}

fn passes_on_http(peer: &Peer) {
    let report = run_doctor(SLOW, &peer.listen("http"));
    report.assert_only_fails(&[]);
    let skipped = [
        "sessions",
        "unknown-cancel",
        "second-session",
        "cors",
        "exit-in-call",
        "exit",
        "pipelining",
        "stdout",
    ];
    assert_eq!(report.with_status("not-applicable"), skipped);
}

#[test]
fn typescript_passes_on_stdio() {
    passes_on_stdio(&TYPESCRIPT);
}

#[test]
fn typescript_passes_on_http() {
    passes_on_http(&TYPESCRIPT);
}

#[test]
fn python_2_4_1_passes_on_stdio() {
    passes_on_stdio(&PYTHON_2_4_1);
}

#[test]
fn python_2_4_1_passes_on_http() {
    passes_on_http(&PYTHON_2_4_1);
}

#[test]
fn python_1_2_0_is_broken_by_the_probe() {
    let report = run_doctor("--deadline 3s", &PYTHON_1_2_0.stdio());
    report.assert_says("discover", "failed", "the server died");
    report.assert_blames("discover", "probe-stall");
    report.assert_says("revisions", "passed", "accepts 2024-11-05; not");
}

#[test]
fn python_1_9_4_crashes_after_a_cancel() {
    let report = run_doctor(SLOW, &PYTHON_1_9_4.stdio());
    report.assert_says("discover", "passed", "accepted initialize");
    report.assert_says("cancel", "failed", "exited with code 1");
    report.assert_blames("cancel", "server-crash");
    report.assert_says("ids", "failed", r#"sent with id ""#);
}

#[test]
fn server_everything_keeps_working_after_a_cancel() {
    let tool = "--tool trigger-long-running-operation --arg duration=3 --arg steps=15";
    let report = run_doctor(tool, &EVERYTHING.stdio());
    report.assert_only_fails(&["cancel"]);
    report.assert_blames("cancel", "progress-after-end");
}
