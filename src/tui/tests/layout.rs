//! What a small screen keeps in sight, and what a large one does with its room.

use serde_json::json;

use super::forms::with_properties;
use super::*;
use crate::client::QuestionKind;

#[test]
fn eighty_columns_have_every_key_of_the_editor_and_the_way_out_of_a_result() {
    let mut screen = with_properties(&json!({ "a": { "type": "string" } }));
    let keys = "^s send  esc close  ^t JSON  ^g $EDITOR  tab field  ^r repeat  ^f save  ^p all";
    screen
        .sized(80, 24)
        .shows(keys)
        .shows("^z undo")
        .click("^t JSON")
        .shows("^t form");
    screen.sized(100, 24).shows("ctrl-s send");
    screen
        .press("esc 1")
        .sized(80, 24)
        .shows("e edit  enter open  / filter");
    screen
        .press("enter")
        .shows("esc back  / search  enter fold/open");
}

#[test]
fn a_long_description_takes_the_room_that_the_fields_leave_and_shows_where_it_is_cut() {
    let field = |words: usize| json!({ "description": "word ".repeat(words) + "END" });
    let mut screen = with_properties(&json!({ "a": field(80), "b": field(800) }));
    screen.sized(80, 24).shows("word END").hides("…");
    screen
        .press("tab")
        .hides("END")
        .shows_row(&["word word", " … │"])
        .shows("▶ b");
}

#[test]
fn the_reason_for_no_form_is_shown_whole() {
    with_properties(&json!({ "a": { "type": "strng" } }))
        .sized(80, 24)
        .shows("keyword");
}

#[test]
fn the_help_starts_with_the_keys_of_the_tab() {
    let mut screen = Screen::connected(SESSION);
    screen
        .sized(80, 24)
        .press("2 ?")
        .shows("fetch the list again")
        .hides("The selected call");
    screen
        .press("1 ?")
        .shows("The selected call")
        .hides("fetch the list again");
}

#[test]
fn on_a_short_screen_an_open_result_displaces_only_an_idle_panel() {
    let mut idle = Screen::connected("0 client call 1 t\n1 server result 1 {}");
    idle.sized(80, 24)
        .shows("In flight")
        .press("enter")
        .hides("In flight");
    Screen::connected(SESSION)
        .sized(80, 24)
        .press("enter")
        .shows("In flight");
}

#[test]
fn a_large_screen_describes_each_tool_and_gives_a_result_the_empty_rows() {
    Screen::connected(SESSION)
        .sized(200, 60)
        .press("2")
        .shows_row(&["  slow-sum  ", "Adds."]);
    let items = json!({ "items": Vec::from_iter(100..125) });
    let mut screen = Screen::connected(&format!("0 client call 1 t\n1 server result 1 {items}"));
    screen.sized(200, 60).shows("  124");
}

#[test]
fn a_large_screen_keeps_the_session_in_sight_of_a_form_and_the_help_near_its_field() {
    for (width, height, has_room) in [(200, 60, true), (120, 45, true), (80, 24, false)] {
        let mut screen = Screen::connected(SESSION);
        screen
            .sized(width, height)
            .press("2 j enter")
            .write("42")
            .shows("Arguments for");
        assert_eq!(screen.text().contains("build-report"), has_room);
        if has_room {
            assert!(screen.find("number · required").1 <= screen.find("▶ a*").1 + 8);
            screen
                .shows("In flight")
                .shows("initialize")
                .click("initialize")
                .shows("42");
        }
        let mut screen = Screen::connected(SESSION);
        let _answer = screen.ask(
            QuestionKind::Form,
            r#"{"message":"Who?","requestedSchema":{}}"#,
        );
        let text = screen
            .sized(width, height)
            .shows("Who?")
            .hides("press a")
            .text();
        assert_eq!(
            text.contains("In flight") && text.contains("initialize"),
            has_room
        );
    }
}

#[test]
fn the_session_beside_a_form_hints_at_no_key_that_would_be_typed() {
    with_properties(&json!({}))
        .sized(200, 60)
        .hides("press 2")
        .press("esc 1")
        .shows("press 2");
}

#[test]
fn a_late_call_keeps_its_bar_on_a_narrow_screen() {
    Screen::connected(SESSION)
        .sized(80, 24)
        .shows_row(&["slow-sum", "late", "+1.0s", "■", "□"]);
}
