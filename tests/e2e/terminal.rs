//! How mcptick treats the terminal. Each run checks that it is restored and no process is left.

use rustix::process::Signal;

use crate::support::{Sandbox, Server, assert_mentions, duration_in};

const CTRL_C: &str = "\x03";

#[test]
fn call_shows_a_timer_and_progress_until_ctrl_c() {
    let sandbox = Sandbox::new();
    let mut terminal = sandbox.start_on_terminal(&format!(
        "call build-report --arg seconds=20 {}",
        Server::demo()
    ));
    let first = terminal.wait_until("progress", |screen| screen.contains("/20"));
    assert_mentions(&first, &["build-report"]);
    terminal.wait_until("a running timer", |screen| {
        duration_in(screen) > duration_in(&first)
    });
    terminal.press(CTRL_C);
    let screen = terminal.finish(130).screen;
    assert_mentions(&screen, &["cancelled"]);
    assert!(
        !screen.contains("/20"),
        "the timer was not erased:\n{screen}"
    );
    let recording = sandbox.recording();
    recording.assert_call_was_cancelled();
    assert_eq!(
        recording.events("exit")[0]["code"],
        0,
        "Ctrl-C must not reach the server"
    );
}

#[test]
fn the_demo_opens_on_calls_and_says_how_to_play_them_back() {
    let sandbox = Sandbox::new();
    let mut terminal = sandbox.start_on_terminal("demo");
    terminal.wait_for(&["echo", "ok"]);
    assert_mentions(&terminal.quit().screen, &["mcptick open"]);
}

#[test]
fn a_signal_ends_the_tui_in_good_order() {
    for signal in [Signal::TERM, Signal::HUP, Signal::INT] {
        let sandbox = Sandbox::new();
        let server = Server::sh("sleep 600 & greet; drain");
        let mut terminal = sandbox.start_on_terminal(&format!("connect {server}"));
        terminal.wait_for(&["tools/list", "pending"]);
        terminal.signal(signal);
        terminal.finish(130);
        let recording = sandbox.recording();
        assert_eq!(
            recording.sent("notifications/cancelled").len(),
            1,
            "{recording}"
        );
        assert_eq!(recording.events("end").len(), 1, "{recording}");
    }
}

#[test]
fn an_error_stays_on_the_screen_after_the_tui() {
    let sandbox = Sandbox::new();
    let transcript = sandbox
        .start_on_terminal("connect -- no-such-server")
        .finish(3);
    assert_mentions(&transcript.screen, &["no-such-server", "not on PATH"]);
}

#[test]
fn json_on_a_terminal_has_its_control_characters_escaped() {
    // JSON allows the one-character form of CSI in a string as it is.
    let server = Server::sh("greet; receive; answer '{\"text\":\"\u{9b}2J\"}'; drain");
    let sandbox = Sandbox::new();
    let transcript = sandbox
        .start_on_terminal(&format!("call t --json {server}"))
        .finish(0);
    assert_mentions(&transcript.screen, &[r#"{"text":"\u009b2J"}"#]);
}

#[test]
fn a_server_cannot_write_to_the_terminal_directly() {
    let server = Server::sh(
        r"(printf '\033]2;%s\007' gotcha >/dev/tty); greet; receive; answer '{}'; drain",
    );
    let sandbox = Sandbox::new();
    let transcript = sandbox
        .start_on_terminal(&format!("call t {server}"))
        .finish(0);
    assert!(!transcript.raw.contains("gotcha"), "{:?}", transcript.raw);
}
