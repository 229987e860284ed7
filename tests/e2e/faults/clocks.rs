//! A system clock that was set back or forward. Timers are monotonic, so it shows only in the dates
//! that files were given before the jump.

use std::fs::File;
use std::time::{Duration, SystemTime};

use serde_json::json;

use crate::servers::save;
use crate::support::{Sandbox, Server, assert_mentions};

const YEAR: Duration = Duration::from_hours(365 * 24);

/// The file of a session that started at `time`, in which a request has waited for two seconds.
fn recording_started_at(sandbox: &Sandbox, time: SystemTime) -> File {
    let started = humantime::format_rfc3339_micros(time).to_string();
    let script = format!(
        r#"header "started":"{started}","name":"dated"
           0 client ask 1 prompts/list
           2000 recorder alive"#
    );
    save(
        sandbox,
        "data/recordings/r.jsonl",
        crate::support::script::recording(&script),
    );
    let file = File::open(sandbox.path("data/recordings/r.jsonl")).unwrap();
    file.set_modified(time).unwrap();
    file
}

#[test]
fn a_live_session_keeps_its_timer_whatever_its_date() {
    for time in [SystemTime::now() - YEAR, SystemTime::now() + YEAR] {
        let sandbox = Sandbox::new();
        let writer = recording_started_at(&sandbox, time);
        writer.lock().unwrap();
        let mut terminal = sandbox.start_on_terminal("");
        terminal.wait_for(&["dated", "1 pending"]);
        terminal.press("\r");
        terminal.wait_for(&["prompts/list", "pending"]);
        terminal.wait_until("a wait of seconds", |screen| {
            let rows = screen.lines().filter(|line| line.contains("prompts/list"));
            let mut waits = rows.filter_map(crate::support::duration_in);
            waits.any(|wait| (2..600).contains(&wait.as_secs()))
        });
        terminal.quit();
    }
}

#[test]
fn a_recording_from_the_future_is_neither_pruned_nor_the_latest() {
    let sandbox = Sandbox::new();
    recording_started_at(&sandbox, SystemTime::now() + YEAR);
    assert_mentions(
        sandbox.run("prune --older-than 1s").succeeds(),
        &["Deleted 0"],
    );

    let mut terminal = sandbox.start_on_terminal("open --latest");
    terminal.wait_for(&["waiting for the next session"]);
    let mut host = sandbox.start_on_pipes(&format!("proxy {}", Server::sh("drain")));
    host.send(format!(
        "{}\n",
        json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/list" })
    ));
    terminal.wait_for(&["tools/list", "pending"]);
    host.disconnect();
    terminal.quit();
}
