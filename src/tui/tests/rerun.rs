//! Rerunning a recording, and comparing the runs. Each test stands in for the task that reruns.

use super::*;
use crate::analysis::compare::tests::{AFTER, BEFORE, recording_of};
use crate::analysis::compare::{Comparison, IgnoredPaths};
use crate::tui::rerun::{self, RerunProposal, RerunUpdate};

fn asked(key: &str, server: &str) -> (Screen, rerun::RerunRequest) {
    let mut screen = Screen::saved(SESSION);
    let (sender, mut requests) = tokio::sync::mpsc::unbounded_channel();
    screen.terminal.backend_mut().resize(80, 24);
    screen.app.ui.navigation().reruns = Some(sender);
    screen.press(key).shows("Reading the recording");
    let request = requests.try_recv().unwrap();
    let proposal = RerunProposal {
        warning: "It calls tools.".into(),
        server: Ok(server.into()),
    };
    request
        .channels
        .updates
        .send(RerunUpdate::Proposal(proposal))
        .unwrap();
    (screen, request)
}

fn compared(a: &str, b: &str) -> Screen {
    let (screen, request) = asked("R", "node server.js");
    let comparison = Comparison::new(
        recording_of("ci.jsonl", a),
        recording_of("local.jsonl", b),
        IgnoredPaths::default(),
    );
    request
        .channels
        .updates
        .send(RerunUpdate::Done(Box::new(comparison)))
        .unwrap();
    screen
}

#[test]
fn a_command_cannot_be_confirmed_before_its_end_was_shown() {
    let (mut screen, mut request) = asked("r", &format!("node {}\x1b[2J; rm it", "x ".repeat(900)));
    screen
        .shows("Rerun tools/call")
        .hides("rm it")
        .press("enter ctrl-s");
    assert!(request.call.is_some() && request.channels.confirmations.try_recv().is_err());
    screen
        .shows(r"\u001b[2J; rm it")
        .write("q 1")
        .press("ctrl-s")
        .shows("starting");
    assert_eq!(request.channels.confirmations.try_recv().unwrap(), "q 1");

    assert!(!request.channels.stop.is_cancelled());
    screen.press("esc").shows("Stopping");
    assert!(request.channels.stop.is_cancelled());
}

#[test]
fn nothing_is_confirmed_on_a_screen_too_small_to_ask() {
    let (mut screen, mut request) = asked("R", "node server.js");
    screen.terminal.backend_mut().resize(30, 8);
    screen.press("ctrl-s ctrl-s");
    assert!(request.channels.confirmations.try_recv().is_err());
}

#[test]
fn both_sides_stand_next_to_each_other() {
    let mut screen = compared(BEFORE, AFTER);
    screen
        .press("n n n n")
        .shows("tools.sum.description")
        .press("n")
        .shows("change 2 of 2");
    insta::assert_snapshot!(screen.press("n n").text());
    screen
        .press("?")
        .shows("list equal calls too")
        .hides("Playback")
        .press("esc");
    screen.press("G").shows("was never").shows("not found");
    screen
        .press("tab esc")
        .shows("differences")
        .press("esc")
        .shows("Timeline");
}

#[test]
fn equal_runs_show_their_results() {
    let mut screen = compared(AFTER, AFTER);
    screen
        .shows("No difference; 5 of 5 calls the same")
        .press("j j")
        .shows("sum: 4");
    screen.press("a n j").shows("Nothing changed");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, ..crate::testing::seeded() })]

    #[test]
    fn no_keys_or_size_bring_a_panic_or_a_control_character(
        keys in prop::collection::vec(
            prop::sample::select(&["n", "N", "a", "tab", "?", "↓", "↑", "end", "pgdn", "ctrl-s"]),
            30,
        ),
        size in (0..210_u16, 0..62_u16),
        is_asking: bool,
    ) {
        let long = |end: &str| SESSION.replace("Adds.", &("界".repeat(1500) + end));
        let mut screen = match (is_asking, size.0 % 2) {
            (true, _) => asked("R", &"\x1b]0;x\x07界\u{202e}".repeat(200)).0,
            (false, 0) => compared(SESSION, &hostile_session()),
            (false, _) => compared(&long("é"), &long("è")),
        };
        screen.terminal.backend_mut().resize(size.0, size.1);
        for key in keys {
            let text = screen.press(key).text();
            prop_assert_eq!(&crate::text::escape_block(&text), &text);
        }
    }
}

#[test]
fn a_comparison_has_the_palette_and_the_mouse() {
    let mut screen = compared(BEFORE, AFTER);
    screen
        .press(":")
        .shows("diff.show-all")
        .hides("Tools tab")
        .press("esc");
    screen.hides("▶ Calls").click("Calls").shows("▶ Calls");
}

#[test]
fn closing_the_help_leaves_the_comparison_open() {
    let mut screen = compared(BEFORE, AFTER);
    screen.press("?").shows("Two runs side by side");
    screen.press("esc").hides("Two runs side by side");
    screen.press(":").shows("diff.show-all");
}
