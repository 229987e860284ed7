//! What the screen tells about one call, and exporting and clearing the timeline.

use std::path::Path;

use super::*;

const FAILED_CALL: &str = r#"
    legacy
    1000 client call 1 price
    1001 stderr text looking up pear
    1002 stderr text Traceback (most recent call last):
    1002 stderr raw "text":"␣␣File␣\"shop.py\",␣line␣9,␣in␣price"
    1002 stderr text KeyError: 'pear'
    1003 server result 1 {"content":[{"type":"text","text":"failed"}],"isError":true}"#;

impl Screen {
    /// Types `path` into the open prompt, and waits until the export has ended.
    pub(super) fn export_to(&mut self, path: &Path) -> &mut Self {
        self.press("ctrl-j")
            .write(path.to_str().unwrap())
            .press("enter");
        while self.text().contains("Exporting…") {
            std::thread::yield_now();
        }
        self
    }
}

#[test]
fn a_traceback_is_one_row_and_is_whole_in_the_details_of_its_call() {
    let mut screen = Screen::saved(FAILED_CALL);
    screen
        .shows("stderr  looking up pear")
        .shows("stderr, 3 lines  KeyError: 'pear'")
        .shows("stderr of tools/call price, id 1 · KeyError: 'pear'")
        .press("tab tab enter")
        .hides("The tool reported an error")
        .shows("tool-error")
        .shows("shop.py");
    screen
        .press("esc /")
        .write("shop.py")
        .shows("1 row")
        .shows("stderr, 3 lines")
        .shows("line 9, in price")
        .press("enter w")
        .shows("1 row")
        .hides("KeyError");
}

#[test]
fn a_finding_of_an_earlier_process_is_past_until_it_happens_again() {
    let crash = "legacy\n1000 client call 1 a\n1100 server exit \"code\":1";
    Screen::saved(crash).shows(" 1 error ");
    let restarted = format!("{crash}\n2000 server spawn\n2001 client call 2 a");
    Screen::saved(&format!(
        "{restarted}\n2002 server result 2 {{\"content\":[]}}"
    ))
    .hides(" 1 error ")
    .shows("Findings (1 past)")
    .press("5")
    .shows("in an earlier process");
    Screen::saved(&format!("{restarted}\n2100 server exit \"code\":1"))
        .shows(" 1 error ")
        .press("5")
        .shows("✗ error");
}

#[test]
fn a_row_shows_what_the_client_got_in_place_of_the_answer() {
    for (action, outcome) in [
        (r#""action":"error","code":-32603"#, "✗ error"),
        (r#""action":"drop""#, "∅ unanswered"),
    ] {
        Screen::saved(&format!(
            r#"legacy
               1000 client call 1 a
               1000 recorder fault "id":1,"step":"matched",{action}
               1100 server result 1 {{"content":[]}}
               1100 recorder fault "id":1,"step":"applied",{action}"#
        ))
        .shows(outcome)
        .shows("The client did not get this answer")
        .press("/")
        .write("tool:a outcome:ok")
        .shows("0 rows");
    }
}

#[test]
fn an_idle_client_has_no_panel_for_its_own_listen() {
    let own_client = |script: &str| {
        let header = "header \"mode\":\"client\"";
        let recording = script::recording(&format!("{header}\n{script}"));
        let mut screen = Screen::of_recording(&recording, true);
        screen.on_client_event(ClientEvent::Connection(ConnectionState::Ready));
        screen
    };
    let idle = "modern mcptick\n10 client ask 1 subscriptions/listen\n11 server ack 1";
    own_client(idle)
        .shows("nobody is waiting; press 2")
        .hides("nothing owed");
    own_client(&format!(
        "{idle}\n20 client call 2 a\n21 server result 2 {{}}"
    ))
    .hides("press 2");
}

#[test]
fn clearing_hides_the_rows_and_an_export_still_has_them() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("a.jsonl");
    let mut screen = Screen::saved(FAILED_CALL);
    screen
        .press("ctrl-l")
        .hides("KeyError")
        .shows("cleared")
        .press("w")
        .hides("KeyError")
        .press("w o")
        .hides("initialize")
        .press("o ctrl-e")
        .export_to(&path)
        .shows("Exported, not redacted")
        .press("esc")
        .shows("initialize");
    Screen::of_recording(&std::fs::read_to_string(path).unwrap(), false)
        .hides("damaged")
        .shows("server started")
        .shows("KeyError");
}

#[test]
fn an_export_is_redacted_and_never_replaces_a_file() {
    let directory = tempfile::tempdir().unwrap();
    let path = |name| directory.path().join(name);
    let call =
        r#"2000 client ask 2 tools/call {"name":"login","arguments":{"password":"hunter2000"}}"#;
    let mut screen = Screen::saved(&format!("{FAILED_CALL}\n{call}"));
    screen
        .press("ctrl-e")
        .export_to(&path("a.txt"))
        .shows("End the name with")
        .press("end")
        .export_to(&path("a.html"))
        .shows("Exported, with 1 value redacted")
        .press("ctrl-e")
        .export_to(&path("a.html"))
        .shows("exists");
    let page = std::fs::read_to_string(path("a.html")).unwrap();
    assert!(page.contains("login") && !page.contains("hunter2000"));
    // The recording has no date, which HAR needs.
    screen.export_to(&path("a.har")).shows("Not exported");
    assert!(!path("a.har").exists() && !path("a.txt").exists());
}

#[test]
fn an_export_hides_what_the_server_was_given() {
    let directory = tempfile::tempdir().unwrap();
    let header = r#"header "started":"2026-01-05T09:00:00Z""#;
    let error = r#"2000 client call 2 pay
        2001 stderr text Error: k7q2m9x4w1 was refused
        2002 server result 2 {"content":[{"type":"text","text":"k7q2m9x4w1"}],"isError":true}"#;
    let recording = script::recording(&format!("{header}\n{FAILED_CALL}\n{error}"));
    let mut screen = Screen::of_recording(&recording, false);
    let credentials = vec![("API_TOKEN".to_owned(), "k7q2m9x4w1".to_owned())];
    screen.app.ui.set_credentials(credentials);
    for (name, sign) in [
        ("a.md", "was refused"),
        ("a.html", "was refused"),
        ("a.har", "\"entries\""),
        ("a.otlp.json", "\"resourceSpans\""),
    ] {
        let path = directory.path().join(name);
        screen.press("ctrl-e").export_to(&path).shows("Exported");
        let text = std::fs::read_to_string(path).unwrap();
        assert!(text.contains(sign) && text.contains("pay"), "{text}");
        assert!(!text.contains("k7q2m9x4w1"), "{text}");
    }
}

#[test]
fn a_label_leaves_the_start_of_its_bar() {
    let mut screen = Screen::saved("legacy\n10 client call 1 a\n39000 recorder end");
    let text = screen.text();
    let row = text.lines().find(|row| row.contains("→ 1 ")).unwrap();
    assert!(row.contains("■ ✗ unanswered ■"), "{text}");
}
