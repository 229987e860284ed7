//! Sessions so long that reading, searching and counting take many steps.

use super::*;

/// Calls of which the second is the slowest, and each thousandth has the word `needle` in its
/// result.
fn long_session() -> String {
    let call = |n: u64| {
        let start = n * 100;
        let took = if n == 2 { 77 } else { n % 50 };
        let word = if n.is_multiple_of(1000) {
            "needle"
        } else {
            "hay"
        };
        format!(
            "{start} client call {n} sum\n{} server result {n} {{\"a\":\"{word}\",\"content\":[]}}\n",
            start + took
        )
    };
    (1..=3000).map(call).collect()
}

impl Screen {
    /// Presses keys faster than any work in the background is done, and returns the next frame.
    fn press_quickly(&mut self, keys: &str) -> String {
        for key in keys.chars() {
            let code = if key == '\r' {
                KeyCode::Enter
            } else {
                KeyCode::Char(key)
            };
            self.deliver(Event::Key(code.into()));
        }
        self.frame()
    }
}

#[track_caller]
fn assert_has(text: &str, phrases: &[&str]) {
    assert!(
        phrases.iter().all(|phrase| text.contains(phrase)),
        "not all of {phrases:?} on\n{text}"
    );
}

#[test]
fn a_recording_can_be_used_while_a_bar_shows_how_much_is_read() {
    let lines = format!("{{\"mcptick\":1}}\n{}", script::events(&long_session()));
    let mut reader = RecordingReader::from_bytes(lines.as_bytes()).unwrap();
    let feed = RecordingFeed::new(&reader);
    let mut screen = Screen::saved("");
    screen.app = app_on(feed.clone(), None);
    while feed.lock().session().next_event().index() < 3050 {
        assert!(feed.read(&mut reader, Duration::ZERO));
    }
    screen
        .shows("reading ━━━━━───── 50%")
        .press("g")
        .shows("▶  0.100 → 1 ");
    while feed.read(&mut reader, Duration::ZERO) {}
    screen
        .hides("reading")
        .shows("▶  0.100 → 1 ")
        .press("G")
        .shows("→ 3000 ");
}

#[test]
fn a_search_shows_the_newest_rows_first_and_takes_keys_meanwhile() {
    let mut screen = Screen::saved(&long_session());
    assert_has(
        &screen.press_quickly("/needle\r"),
        &["searching", "/needle: 1 row", "→ 3000 "],
    );
    assert_has(&screen.press_quickly("z"), &["searching", "maximised"]);
    screen
        .hides("searching")
        .shows("/needle: 3 rows")
        .shows("→ 1000 ");
    // The rows that have been searched are not searched again.
    let earlier = screen.press_quickly("h");
    assert!(
        earlier.contains("/needle: 2 rows") && !earlier.contains("searching"),
        "{earlier}"
    );
}

#[test]
fn sorting_and_counting_say_that_they_are_unfinished() {
    let mut screen = Screen::saved(&long_session());
    assert_has(&screen.press_quickly("o"), &["sorting"]);
    screen.hides("sorting").shows("▶  0.200 → 2 ");
    screen.terminal.backend_mut().resize(160, 40);
    assert_has(&screen.press_quickly("5"), &["Counting… 0%"]);
    screen.hides("Counting").shows("3000 ok");
    assert_has(&screen.press_quickly("h"), &["2924 ok"]);
}

#[test]
fn a_search_in_a_long_result_goes_to_its_first_match_when_that_is_found() {
    let text = "hay-".repeat(50_000) + "needle";
    let result = format!(r#"{{"content":[{{"type":"text","text":"{text}"}}]}}"#);
    let mut screen = Screen::saved(&format!("0 client call 1 a\n1 server result 1 {result}"));
    screen.press("enter");
    assert_has(&screen.press_quickly("/needl\r"), &["/needl: searching…"]);
    screen.shows("/needl: 1 of 1 ").shows("needle");
}

#[test]
fn the_view_catches_up_with_a_flood() {
    let file = tempfile::NamedTempFile::new().unwrap();
    writeln!(&file, r#"{{"mcptick":1}}"#).unwrap();
    file.as_file().lock().unwrap();
    let mut screen = Screen::saved("");
    let (sender, changes) = std::sync::mpsc::channel();
    let feed = RecordingFeed::start(RecordingReader::open(file.path()).unwrap(), move || {
        _ = sender.send(())
    });
    screen.app = app_on(feed, None);
    screen.press_quickly("/outcome:ok\r");
    for line in script::events(&(long_session() + "400000 recorder end")).lines() {
        writeln!(&file, "{line}").unwrap();
        if changes.try_recv().is_ok() {
            screen.text();
        }
    }
    // The indexer drops its sender when it has read the end.
    while changes.recv().is_ok() {}
    screen
        .shows("ended")
        .shows("/outcome:ok: 3000 rows")
        .shows("→ 3000 ");
}
