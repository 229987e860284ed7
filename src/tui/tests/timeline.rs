//! The timeline of a recording: playback, filters and details.

use super::*;

#[test]
fn the_timeline_in_mid_session() {
    let mut screen = Screen::saved(&format!("{SESSION}\n20000 recorder end"));
    insta::assert_snapshot!(screen.play_to(9400).text());
}

#[test]
fn playback_shows_each_moment_as_it_was() {
    let mut screen = Screen::saved(SESSION);
    screen
        .shows("cut off")
        .shows("∅ unanswered")
        .shows("waiting on the server: 1 request");
    screen
        .play_to(6900)
        .shows("2 requests, last heard 6.6s ago")
        .shows("deadline in 3.1s")
        .hides("3/5");
    screen
        .press(".")
        .shows("⊘ cancelled")
        .press(".")
        .shows("3/5")
        .hides("late");
    screen.press(", ,").shows("00:06.0").shows("2 requests");
    screen
        .press("[")
        .shows("Nothing has happened yet")
        .hides("reports")
        .press("2")
        .hides("slow-sum");
    screen
        .press("→ →")
        .shows("00:00.4")
        .shows("slow-sum")
        .press("←")
        .shows("00:00.2")
        .hides("slow-sum");
}

#[test]
fn playback_changes_speed_skips_gaps_and_stops_at_the_end() {
    let mut screen = Screen::saved(SESSION);
    screen
        .press("space + +")
        .app
        .advance(Duration::from_millis(100));
    screen
        .shows("playing 00:00.4")
        .press("s")
        .app
        .advance(Duration::from_millis(100));
    screen
        .shows("playing 00:04.6")
        .app
        .advance(Duration::from_secs(1));
    screen.shows("cut off 00:08.0");
    assert_eq!(
        screen.app.next_tick(),
        None,
        "a still screen is not redrawn"
    );
}

#[test]
fn each_kind_of_filter_term_selects_its_rows() {
    let ids = |query: &str| {
        let text = Screen::saved(SESSION)
            .press("/")
            .write(query)
            .press("enter")
            .text();
        let rows = text
            .lines()
            .filter(|line| !line.starts_with(['│', '╭']) && !line.contains("play"));
        rows.filter_map(|row| row.split_once(['→', '┊'])?.1.split_whitespace().next())
            .collect::<Vec<_>>()
            .join(" ")
    };
    for (query, expected) in [
        ("method:tools/", "2 3 4"),
        ("tool:SUM", "3"),
        ("id:2", "2"),
        ("outcome:late", "3"),
        ("from:stderr", "stderr"),
        ("took:>1s", "3 4"),
        ("took:<50ms", "2"),
        ("needle", "3"),
        ("warming", "stderr"),
        ("stderr", "stderr"),
        ("unansw", "4"),
        ("after cancel", "3"),
        ("method:call -outcome:late", "4"),
    ] {
        assert_eq!(ids(query), expected, "{query}");
    }
    Screen::saved(SESSION)
        .press("/")
        .write("outcome:slow")
        .shows("outcome: takes pending, ");
}

#[test]
fn the_details_keep_the_senders_spelling_and_can_be_searched() {
    let mut screen = Screen::saved(SESSION);
    screen
        .press("k enter")
        .shows(r#""sum": 1.0,"#)
        .shows(r#""sum": "needle""#);
    screen
        .press("/")
        .write("SUM")
        .press("enter")
        .shows("/SUM: 1 of 2")
        .press("n")
        .shows("2 of 2");
    screen
        .press("tab")
        .shows("late, +1.0s after cancel")
        .shows("+2.0s      cancelled");
    screen.press("tab").shows("9007199254740993");
    screen.press("esc esc esc");
    assert!(!screen.is_reading() && screen.navigation.is_none());
}

#[test]
fn raw_frames_show_what_is_otherwise_folded() {
    let mut screen = Screen::saved(SESSION);
    screen
        .hides("notifications/progress")
        .press("w")
        .shows("notifications/progress");
    screen.shows("deadline for id 4 in 30.0s");
}

#[test]
fn a_crash_leaves_its_code_last_words_and_orphans() {
    let mut screen = Screen::saved(&format!(
        "{SESSION}\n9000 stderr text boom\n9001 server exit \"signal\":11"
    ));
    screen
        .shows("it was killed by SIGSEGV, orphaning 1 request")
        .shows("last stderr: boom");
    insta::assert_snapshot!(screen.press("6").text());
}

#[test]
fn the_help_lists_every_binding() {
    let mut screen = Screen::saved(SESSION);
    screen.terminal.backend_mut().resize(170, 160);
    screen.press("?");
    for binding in BINDINGS {
        screen.shows(binding.help);
    }
}

#[test]
fn an_http_error_shows_its_status_timing_and_headers() {
    let mut screen = Screen::saved(
        r#"0 recorder transport "transport":"http"
           0 client@1 http "method":"POST","url":"http://h/mcp","headers":[["accept","*/*"]]
           0 client@1 call 1 a
           40 server@1 http "status":502,"headers":[["server","nginx"]]
           90 server@1 text <html>down
           95 server@1 close"#,
    );
    screen
        .shows("✗ error")
        .shows("HTTP 502")
        .shows("<html>down")
        .press("enter tab tab");
    screen
        .shows("502 Bad Gateway")
        .shows("headers    after 40ms")
        .shows("first byte after 90ms");
    screen
        .shows("after 95ms by the server")
        .shows("→ accept: */*")
        .shows("← server: nginx");
}

#[test]
fn a_recording_that_ends_in_mid_call_says_what_was_left_waiting() {
    let mut screen = Screen::saved("0 client call 1 hang\n9000 recorder end");
    screen
        .shows("At the end ─ waiting on the server: 1 request")
        .shows("∅ unanswered");
}
