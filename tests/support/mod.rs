//! Runs the real binary in a scratch home, and reads what it leaves there.

mod doctor_report;
mod exchange;
mod findings;
mod host;
mod http_server;
mod process;
mod recording;
mod sandbox;
#[allow(
    dead_code,
    reason = "each test program uses only some of the functions"
)]
#[path = "../../src/testing/script.rs"]
pub(crate) mod script;
mod server;
mod terminal;

use std::time::{Duration, Instant};

pub(crate) use self::doctor_report::DoctorReport;
pub(crate) use self::host::Host;
pub(crate) use self::http_server::HttpServer;
pub(crate) use self::process::Outcome;
pub(crate) use self::recording::Recording;
pub(crate) use self::sandbox::Sandbox;
pub(crate) use self::server::Server;
pub(crate) use self::terminal::Terminal;

pub(crate) const MCPTICK: &str = env!("CARGO_BIN_EXE_mcptick");

/// Only a failing test waits this long, so it can be generous to a loaded machine.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(60);

/// Polls until `attempt` succeeds, or panics with its last error.
#[track_caller]
pub(crate) fn eventually<T>(mut attempt: impl FnMut() -> Result<T, String>) -> T {
    let started = Instant::now();
    loop {
        match attempt() {
            Ok(value) => return value,
            Err(error) => assert!(started.elapsed() < TIMEOUT, "gave up: {error}"),
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// A JSON value as one word of a [`script`].
pub(crate) fn json_word(value: &serde_json::Value) -> String {
    value.to_string().replace(' ', "␣")
}

/// The first word of a line that is a duration.
pub(crate) fn duration_in(line: &str) -> Option<Duration> {
    let mut words = line.split_whitespace().filter(|word| word.ends_with('s'));
    words.find_map(|word| humantime::parse_duration(word).ok())
}

#[track_caller]
pub(crate) fn assert_mentions(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "{phrase:?} is missing from:\n{text}");
    }
}
