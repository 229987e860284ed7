//! The screen of a launch.

use super::*;
use crate::tui::launch::LaunchApp;

/// The recording of a server that opencode starts. `rest` follows its `initialize`.
fn server(name: &str, started: &str, rest: &str) -> String {
    script::recording(&format!(
        r#"header "name":"{name}","command":["node","{name}.js"],"started":"2026-01-05T09:00:{started}Z","launch":{{"id":"one"}}
        0 server spawn
        1 client ask 1 initialize {{"protocolVersion":"2025-11-25","clientInfo":{{"name":"opencode","version":"1.19.5"}}}}
        {rest}"#
    ))
}

/// The rest of a startup whose handshake is answered at `millis`.
fn ready_at(millis: u32) -> String {
    format!(
        r#"{millis} server result 1 {{$INITIALIZED}}
        {millis} client notify initialized {{}}
        {millis} client ask 2 tools/list
        {} server result 2 {{"tools":[{{"name":"echo","inputSchema":{{"type":"object"}}}}]}}"#,
        millis + 300
    )
}

fn launch_of(recordings: &[String]) -> Screen<LaunchApp> {
    let read_at_once = |mut reader: RecordingReader| {
        let feed = RecordingFeed::new(&reader);
        feed.read(&mut reader, Duration::MAX);
        feed
    };
    let app = LaunchApp::new("one".into(), NavigationOptions::default(), read_at_once);
    let mut screen = Screen::of_app(app.unwrap(), 80, 24);
    for recording in recordings {
        join(&mut screen, recording);
    }
    screen
}

fn join(screen: &mut Screen<LaunchApp>, recording: &str) {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(recording.as_bytes()).unwrap();
    let update = SessionUpdate::ServerJoined(file.path().to_owned());
    screen.app.on_update(update);
    screen._files.push(file);
}

fn three_servers() -> Screen<LaunchApp> {
    let call = r#"9000 client call 3 echo
        9500 server ask 7 roots/list
        9900 client result 7 {"roots":[]}
        10000 server result 3 {"content":[]}"#;
    let end = "11000 recorder end";
    let slow = format!("500 stderr text loading the index\n{}", ready_at(8000));
    launch_of(&[
        server(
            "calendar",
            "00.000",
            &format!("{}\n{call}\n{end}", ready_at(400)),
        ),
        server("slowpoke", "00.100", &format!("{slow}\n{end}")),
        server("web", "00.200", &format!("{}\n{end}", ready_at(700))),
    ])
}

/// The session that the last key has led into.
fn entered(screen: &mut Screen<LaunchApp>) -> Screen {
    assert!(matches!(screen.navigation, Some(Navigation::IntoServer(_))));
    let server = screen.app.take_picked_server().unwrap();
    let ui = Ui::new(None, NavigationOptions::default());
    Screen::of_app(SessionApp::of_server(server, ui).unwrap(), 100, 28)
}

#[test]
fn during_the_wait_the_server_that_holds_the_turn_stands_out() {
    insta::assert_snapshot!(three_servers().play_to(6100).text());
}

#[test]
fn during_the_wait_a_slow_server_that_is_ready_is_not_marked() {
    let mut screen = launch_of(&[
        server("heavy", "00.000", &ready_at(4000)),
        server("slowpoke", "00.000", &ready_at(12_000)),
    ]);
    screen.play_to(6000).shows("✓ heavy").shows("! slowpoke");
}

#[test]
fn a_crash_is_past_once_the_host_has_started_the_server_again() {
    let crash = "1000 client call 3 echo\n1100 server exit \"code\":1\n1100 recorder end";
    let crashed = server("web", "00.000", &format!("{}\n{crash}", ready_at(100)));
    let mut screen = launch_of(&[crashed]);
    screen.shows("✗1").hides("past server-crash");
    let rest = format!("{}\n1000 recorder end", ready_at(100));
    join(&mut screen, &server("web", "05.000", &rest));
    screen.hides("✗1").shows("past server-crash");
}

#[test]
fn of_two_starts_that_hung_only_the_second_counts() {
    let hang = "20000 client eof\n20000 recorder end";
    let mut screen = launch_of(&[server("web", "00.000", hang)]);
    screen.terminal.backend_mut().resize(100, 50);
    screen.shows("✗1").hides("past ");
    join(&mut screen, &server("web", "21.000", hang));
    screen.shows("✗1").shows("past ");
}

#[test]
fn a_process_that_got_only_the_probe_counts_with_the_start_that_follows() {
    let probe = script::recording(
        r#"header "name":"web","started":"2026-01-05T09:00:00.000Z","launch":{"id":"one"}
        0 server spawn
        1 client ask 1 server/discover {$META}
        5 server text Listening!
        10 server error 1
        20 recorder end"#,
    );
    let rest = format!("{}\n1000 recorder end", ready_at(100));
    let mut screen = launch_of(&[probe, server("web", "00.100", &rest)]);
    screen.shows("✗1").hides("past stdout-noise");
    join(&mut screen, &server("web", "05.000", &rest));
    screen.hides("✗1").shows("past stdout-noise");
}

#[test]
fn a_request_is_cancelled_only_if_the_host_sent_a_cancel() {
    let listing = |rest: &str| {
        let script = format!(
            "100 server result 1 {{$INITIALIZED}}
            100 client notify initialized {{}}
            100 client ask 2 tools/list
            {rest}
            2000 recorder end"
        );
        let mut screen = launch_of(&[server("web", "00.000", &script)]);
        screen.terminal.backend_mut().resize(100, 50);
        screen.text()
    };
    assert!(listing("1100 client cancel 2").contains("1.0s  cancelled"));
    assert!(listing("1100 client eof").contains("1.0s  given up"));
    assert!(listing("").contains("1.9s  given up"));
}

#[test]
fn afterwards_the_launch_says_who_held_the_turn() {
    let mut screen = three_servers();
    screen.shows("slowpoke held the first turn for 8.3");
    screen.shows("▶ ! slowpoke").shows("✓ calendar");
    screen.shows("nobody is waiting").hides(" left");
}

#[test]
fn requests_in_both_directions_are_pending() {
    let mut screen = three_servers();
    screen.play_to(9700).shows("Pending ─ 2 requests");
    screen.shows("→ tools/call echo").shows("← roots/list");
}

#[test]
fn enter_shows_the_selected_server_at_the_same_moment() {
    let mut screen = three_servers();
    screen.play_to(6100).press("enter");
    let mut session = entered(&mut screen);
    session.shows("slowpoke · opencode").shows("paused 00:06.0");

    screen.press("] 5");
    entered(&mut screen).shows("held-first-turn");
    screen.press("k 5");
    let mut sibling = entered(&mut screen);
    sibling
        .shows("calendar · opencode")
        .hides("held-first-turn");
}

#[test]
fn playback_steps_through_all_lanes() {
    let mut screen = three_servers();
    screen.press("[ . .").shows("paused 00:00.1");
    screen.press(". .").shows("paused 00:00.4");
    screen.press(",").shows("paused 00:00.2");
    screen.press("]").shows("■ ended");
}

#[test]
fn the_axis_zooms_in_on_the_start() {
    let mut screen = three_servers();
    screen.hides("500ms").press("} } }").shows("500ms");
    screen.press("0").hides("500ms");
}

#[test]
fn a_tall_screen_lists_the_requests_to_all_servers_in_order() {
    let mut screen = three_servers();
    screen.terminal.backend_mut().resize(160, 45);
    let text = screen.text();
    let requests = text.lines().filter(|line| line.contains("  → "));
    let servers: Vec<_> = requests
        .filter_map(|line| line.split_whitespace().nth(2))
        .collect();
    let expected = "calendar slowpoke web calendar web slowpoke calendar";
    assert_eq!(servers.join(" "), expected, "{text}");
}

#[test]
fn a_server_joins_later() {
    let mut screen = three_servers();
    screen.shows("launch of 3 servers");
    join(&mut screen, &server("added", "05.000", &ready_at(100)));
    screen.shows("launch of 4 servers").shows("✓ added");
}

#[test]
fn among_many_servers_the_one_at_fault_is_in_view() {
    let mut recordings: Vec<_> = (0..30)
        .map(|number| server(&format!("quick-{number}"), "00.000", &ready_at(100)))
        .collect();
    recordings.push(server("slowpoke", "00.000", &ready_at(8000)));
    let mut screen = launch_of(&recordings);
    screen.shows("▶ ! slowpoke").shows("31 of 31");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, ..crate::testing::seeded() })]

    #[test]
    fn no_keys_or_size_bring_a_panic_or_a_control_character(
        keys in prop::collection::vec(0..BINDINGS.len(), 30),
        size in (0..170_u16, 0..50_u16),
    ) {
        let odd = r"\u001b]0;x\u0007\u009b\u202e界";
        let mut screen = launch_of(&[
            server(odd, "00.000", &format!("9 stderr text {odd}\n9 server ask 1 {odd}\n9000 recorder alive")),
            server("web", "00.200", &ready_at(700)),
        ]);
        screen.terminal.backend_mut().resize(size.0, size.1);
        for key in keys {
            let text = screen.press(BINDINGS[key].keys[0]).text();
            prop_assert_eq!(&crate::text::escape_block(&text), &text);
        }
    }
}
