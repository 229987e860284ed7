//! Sessions in the TUI, by keystroke. These look for words, never for layout or colour.

use std::collections::BTreeSet;
use std::fs;
use std::time::Duration;

use crate::support::{Sandbox, Server, Terminal, assert_mentions, duration_in, script};

const CTRL_S: &str = "\x13";
const BACKSPACE: &str = "\x7f";

fn connect_to_demo(sandbox: &Sandbox) -> Terminal<'_> {
    let mut terminal = sandbox.start_on_terminal(&format!("connect {}", Server::demo()));
    terminal.wait_for(&["tools/list", "ok"]);
    terminal
}

/// Picks a tool, types `edits` at the end of its first argument, and sends the call.
fn call(terminal: &mut Terminal, tool: &str, edits: &str) {
    terminal.press(&format!("2/{}{tool}\r\r", BACKSPACE.repeat(20)));
    terminal.wait_for(&["Arguments", tool]);
    terminal.press(&format!("{edits}{CTRL_S}"));
}

/// The timers of the reports that are in flight with progress.
fn timers(screen: &str) -> Vec<Duration> {
    let is_running = |line: &&str| {
        ["build-report", "/20", "deadline in"]
            .iter()
            .all(|phrase| line.contains(phrase))
    };
    screen
        .lines()
        .filter(is_running)
        .filter_map(duration_in)
        .collect()
}

/// How each report was stopped, and after how long.
fn endings(screen: &str) -> BTreeSet<(&'static str, Duration)> {
    let ending = |line: &str| {
        let outcome = ["cancelled", "timed-out"]
            .into_iter()
            .find(|word| line.contains(word))?;
        Some((outcome, duration_in(line)?))
    };
    screen
        .lines()
        .filter(|line| line.contains("tools/call build-report"))
        .filter_map(ending)
        .collect()
}

#[test]
fn a_call_that_reports_progress_is_not_explained_as_idle() {
    let sandbox = Sandbox::new();
    let mut live = connect_to_demo(&sandbox);
    call(&mut live, "build-report", "");
    live.wait_until(
        "a wait that has been sampled",
        |screen| matches!(timers(screen)[..], [waited] if waited > Duration::from_secs(2)),
    );
    live.press("x");
    live.wait_until("the cancel", |screen| endings(screen).len() == 1);
    for frame in live.quit().frames() {
        assert!(!frame.contains("was asleep"), "{frame}");
    }
}

#[test]
fn two_calls_run_are_stopped_and_play_back() {
    let sandbox = Sandbox::new();
    let mut live = connect_to_demo(&sandbox);
    call(
        &mut live,
        "build-report",
        &format!("{BACKSPACE}{BACKSPACE}20"),
    );
    live.wait_until("a call with progress", |screen| timers(screen).len() == 1);
    live.press(&format!("e\t4s{CTRL_S}"));
    let before = timers(&live.wait_until("two calls with progress", |screen| {
        timers(screen).len() == 2
    }));
    live.wait_until("both timers running", |screen| {
        matches!(timers(screen)[..], [first, second] if first > before[0] && second > before[1])
    });
    // The second call is selected, so the next one in flight is the first.
    live.press("px");
    live.wait_until("a cancel and a deadline", |screen| {
        endings(screen).len() == 2
    });
    let stopped = endings(&live.quit().last_frame());
    assert!(
        stopped
            .iter()
            .map(|(outcome, _)| *outcome)
            .eq(["cancelled", "timed-out"])
    );

    let recording = sandbox.recording();
    // Quitting cancels the listen for list changes too.
    let cancels = recording.sent("notifications/cancelled");
    assert_eq!(cancels.len(), 3);
    assert_eq!(
        cancels[2]["params"]["requestId"],
        recording.sent("subscriptions/listen")[0]["id"]
    );
    assert_eq!(
        recording.events("deadline-expired")[0]["id"],
        recording.sent("tools/call")[1]["id"]
    );

    fs::copy(&sandbox.recordings()[0], sandbox.path("saved.jsonl")).unwrap();
    let mut saved = sandbox.start_on_terminal("open saved.jsonl");
    saved.wait_for(&["ended"]);
    saved.wait_until("the same timeline", |screen| endings(screen) == stopped);
    saved.press(" ");
    saved.wait_until("both calls in flight again", |screen| {
        screen.contains("playing") && timers(screen).len() == 2 && endings(screen).is_empty()
    });
    assert_eq!(sandbox.processes().len(), 1, "playback runs nothing");
    saved.press("++++");
    saved.wait_until("the end", |screen| {
        screen.contains("ended") && endings(screen) == stopped
    });
    saved.quit();
}

#[test]
fn an_answer_after_a_cancel_is_late() {
    let sandbox = Sandbox::new();
    // The server answers only after the cancellation, so the test has no race.
    let server = Server::sh("greet; receive; read -r cancel; answer {}; drain");
    let mut terminal = sandbox.start_on_terminal(&format!("connect {server}"));
    terminal.wait_for(&["tools/list", "pending"]);
    terminal.press("px");
    terminal.wait_for(&["tools/list", "late", "after cancel"]);
    terminal.quit();
}

#[test]
fn a_question_opens_a_dialog_and_its_answer_completes_the_call() {
    for protocol in ["legacy", "modern"] {
        let sandbox = Sandbox::new();
        let line = format!("connect --protocol {protocol} {}", Server::demo());
        let mut terminal = sandbox.start_on_terminal(&line);
        terminal.wait_for(&["tools/list", "ok"]);
        call(&mut terminal, "ask-name", "");
        terminal.wait_for(&["What is your name?"]);
        terminal.press(&format!("Ada{CTRL_S}"));
        terminal.wait_for(&["tools/call ask-name", " ok"]);
        terminal.quit();
        assert_mentions(&sandbox.recording().to_string(), &["Hello, Ada"]);
    }
}

#[test]
fn a_crash_keeps_the_history_and_one_key_restarts() {
    let sandbox = Sandbox::new();
    let mut terminal = connect_to_demo(&sandbox);
    call(&mut terminal, "hang", "");
    terminal.wait_for(&["hang", "pending"]);
    call(&mut terminal, "crash", "");
    terminal.wait_for(&["code 3", "2 requests", "R restarts"]);
    terminal.wait_for(&["fatal: index out of range"]);
    terminal.wait_for(&["server down"]);

    terminal.press("R");
    terminal.wait_until("the second catalogue", |screen| {
        screen
            .lines()
            .filter(|line| line.contains("tools/list") && line.contains(" ok"))
            .count()
            >= 2
    });
    call(&mut terminal, "echo", "again");
    terminal.wait_for(&["echo", "ok"]);
    terminal.wait_for(&["hang", "unanswered"]);
    terminal.quit();
    let recording = sandbox.recording();
    assert_eq!(recording.events("spawn").len(), 2, "{recording}");
}

#[test]
fn escapes_from_a_server_never_reach_the_terminal() {
    let sandbox = Sandbox::new();
    let mut terminal = connect_to_demo(&sandbox);
    call(&mut terminal, "noisy", "");
    terminal.wait_for(&[r"\u001b]0;gotcha\u0007"]);
    terminal.wait_for(&[r"\u001b[1mloud"]);
    terminal.press("6");
    terminal.wait_for(&["Capabilities"]);
    terminal.wait_for(&[r"\u001b[33mwarning"]);
    let raw = terminal.quit().raw;
    for escape in ["\x1b]0;gotcha", "\x07", "\x1b[1mloud", "\x1b[33mwarning"] {
        assert!(!raw.contains(escape), "{escape:?} got through");
    }
}

#[test]
fn a_damaged_or_torn_line_hides_no_other_line() {
    let parts = [
        &script::recording(
            r#"header "mode":"client","command":["server"]
            1 client ask 1 tools/list"#,
        ),
        "{\"t\":2000,\"from\":\"ser@#!\n",
        &script::events(r#"3 server result 1 {"tools":[]}"#),
        r#"{"t":4000,"from":"client","msg":{"jsonr"#,
    ];
    let sandbox = Sandbox::new();
    sandbox.write("torn.jsonl", parts.concat());
    let mut terminal = sandbox.start_on_terminal("open torn.jsonl");
    terminal.wait_for(&["tools/list", "ok"]);
    terminal.wait_for(&["line 3", "damaged"]);
    terminal.wait_for(&["line 5", "incomplete"]);
    assert_mentions(&terminal.quit().screen, &["2 damaged lines", "3, 5"]);
}
