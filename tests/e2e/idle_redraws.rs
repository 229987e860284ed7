//! A screen on which nothing happens is drawn only when its clock moves on.

use crate::support::{Sandbox, Server, Terminal};

/// Waits for a few ticks of the clock, and checks that only those ticks caused the last frames.
fn assert_no_needless_frame(mut terminal: Terminal, is_clock: fn(&str) -> bool) {
    let clock = |screen: &str| {
        screen
            .lines()
            .find(|line| is_clock(line))
            .map(str::to_owned)
    };
    let mut seen = vec![None];
    for _ in 0..4 {
        let is_new = |screen: &str| !seen.contains(&clock(screen));
        seen.push(clock(&terminal.wait_until("the clock moving", is_new)));
    }
    let frames = terminal.quit().frames();
    for pair in frames.windows(2).rev().take(2) {
        assert_ne!(pair[0], pair[1], "a frame changed nothing");
    }
}

#[test]
fn an_idle_home_screen_is_not_redrawn() {
    let sandbox = Sandbox::new();
    sandbox
        .run(&format!("list tools {}", Server::demo()))
        .succeeds();
    assert_no_needless_frame(sandbox.start_on_terminal(""), |line| line.contains("s ago"));
}

#[test]
fn an_idle_session_is_not_redrawn() {
    let sandbox = Sandbox::new();
    let mut terminal = sandbox.start_on_terminal(&format!("connect {}", Server::demo()));
    terminal.wait_for(&["Tools (", "Resources (", "Prompts ("]);
    assert_no_needless_frame(terminal, |line| line.contains("● live"));
}
