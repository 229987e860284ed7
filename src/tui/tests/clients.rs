//! Several clients in one HTTP recording.

use super::*;

const TWO_CLIENTS: &str = r#"
    0 client@1 POST
    0 client@1 ask 1 initialize {"protocolVersion":"2025-11-25","clientInfo":{"name":"old","version":"1"}}
    1 server@1 status 200 mcp-session-id=a
    1 server@1 result 1 {$INITIALIZED}
    2 client@2 POST mcp-session-id=a
    2 client@2 ask 2 tools/list
    3 server@2 status 200
    3 server@2 result 2 {"tools":[{"name":"for-old"}]}
    4 client@3 POST mcp-protocol-version=2026-07-28
    4 client@3 ask 1 tools/list {"_meta":{"$IO/protocolVersion":"2026-07-28","$IO/clientInfo":{"name":"new","version":"2"}}}
    5 server@3 status 200
    5 server@3 result 1 {$CACHED,"tools":[{"name":"for-new"},{"name":"also-new"}]}"#;

fn two_clients() -> Screen {
    Screen::of_recording(&script::recording(TWO_CLIENTS), false)
}

#[test]
fn a_key_goes_through_the_clients_with_their_eras_and_lists() {
    let mut screen = two_clients();
    screen.press("2").shows("client 2 of 2: new 2");
    screen.shows("2026-07-28").shows("Tools (2)");
    screen.shows("for-new").hides("for-old");

    screen.press("@").shows("client 1 of 2: old 1");
    screen.shows("2025-11-25").shows("Tools (1)");
    screen.shows("for-old").hides("for-new");

    screen.press("6").shows("2025-11-25 (legacy), over");
    screen.shows("▶ 1  old 1, 2025-11-25 (legacy)");
    screen.shows("  2  new 2, 2026-07-28 (modern)");
    screen.press("@").shows("2026-07-28 (modern), over");
}

#[test]
fn the_client_of_the_selected_row_is_shown() {
    let mut screen = two_clients();
    screen.shows("client 2 of 2").press("k");
    screen.shows("client 1 of 2").press("2").shows("for-old");
}

#[test]
fn a_single_client_is_not_counted() {
    let mut screen = two_clients();
    screen.play_to(3).hides("client 1 of").hides("@ client");
}
