//! Clicks, drags and the wheel, in tabs, forms and popups.

use crossterm::event::MouseEventKind::ScrollDown;
use crossterm::event::{KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use ratatui::buffer::Cell;
use ratatui::style::Modifier;
use serde_json::json;

use super::forms::{accepted, with_properties};
use super::*;
use crate::client::{Answer, QuestionKind};

impl Screen {
    /// The column and row at which a text begins.
    #[track_caller]
    pub(super) fn find(&mut self, text: &str) -> (u16, u16) {
        let screen = self.text();
        let column = |line: &str| Some(line[..line.find(text)?].chars().count() as u16);
        let found = screen
            .lines()
            .zip(0..)
            .find_map(|(line, row)| Some((column(line)?, row)));
        found.unwrap_or_else(|| panic!("no {text:?} on\n{screen}"))
    }

    pub(super) fn cell(&mut self, text: &str) -> Cell {
        let at = self.find(text);
        self.terminal.backend().buffer()[at].clone()
    }

    pub(super) fn mouse(&mut self, kind: MouseEventKind, (column, row): (u16, u16)) -> &mut Self {
        self.input(Event::Mouse(MouseEvent {
            kind,
            column,
            row,
            modifiers: KeyModifiers::NONE,
        }));
        self
    }

    pub(super) fn click_at(&mut self, at: (u16, u16)) -> &mut Self {
        self.mouse(MouseEventKind::Down(MouseButton::Left), at);
        self.mouse(MouseEventKind::Up(MouseButton::Left), at)
    }

    pub(super) fn click(&mut self, text: &str) -> &mut Self {
        let at = self.find(text);
        self.click_at(at)
    }

    /// Clicks `text` in the line that has `label`.
    fn click_beside(&mut self, label: &str, text: &str) -> &mut Self {
        let (_, row) = self.find(label);
        let line = self.text().lines().nth(row.into()).unwrap().to_owned();
        self.click_at((
            line[..line.find(text).expect(&line)].chars().count() as u16,
            row,
        ))
    }

    fn wheel_down(&mut self, over: &str) -> &mut Self {
        let at = self.find(over);
        self.mouse(ScrollDown, at)
    }
}

#[test]
fn clicks_pick_tabs_rows_and_panes() {
    let mut screen = Screen::connected(SESSION);
    screen
        .click("Tools")
        .shows("▶ echo")
        .click("slow-sum")
        .shows("Adds.");
    assert!(screen.click("Adds.").is_reading());
    screen
        .click("Timeline")
        .click("initialize")
        .shows("\"protocolVersion\"");
    assert!(!screen.is_reading());
    assert!(
        screen.click("initialize").is_reading(),
        "a second click opens it"
    );
}

#[test]
fn the_wheel_moves_what_it_is_over_and_not_the_focus() {
    let mut screen = Screen::saved(SESSION);
    let list = screen.press("2").find("▶ echo");
    screen
        .press("tab")
        .mouse(MouseEventKind::ScrollDown, list)
        .shows("▶ slow-sum");
    assert!(screen.is_reading());
}

#[test]
fn a_click_on_the_scrubber_seeks() {
    let mut screen = Screen::saved(SESSION);
    let (_, row) = screen.find("1× ");
    screen
        .click_at((50, row))
        .shows("paused 00:04.")
        .hides("build-report");
}

#[test]
fn dragging_selects_within_the_pane() {
    let mut screen = Screen::saved(SESSION);
    let (column, row) = screen.press("2 j").find("Adds.");
    screen.mouse(MouseEventKind::Down(MouseButton::Left), (column, row));
    screen.mouse(MouseEventKind::Drag(MouseButton::Left), (99, row));
    assert!(screen.cell("Adds.").modifier.contains(Modifier::REVERSED));
    screen
        .mouse(MouseEventKind::Up(MouseButton::Left), (99, row))
        .shows("Copied 5 characters");
}

#[test]
fn a_form_is_filled_in_by_clicks() {
    let mut screen = with_properties(&json!({
        "aa": { "type": "string" },
        "bb": { "type": "boolean" },
        "cc": { "enum": ["red", "green", "blue"] },
        "dd": { "type": "array", "items": { "type": "integer" } },
    }));
    screen
        .write("xz")
        .click_beside(" bb ", "unset")
        .click_beside(" cc ", "unset");
    screen
        .shows_row(&["▶ cc", "unset"])
        .click("blue")
        .click("←");
    screen
        .click_beside(" dd ", "unset")
        .write("1")
        .click("+ item")
        .write("2");
    screen.click(" aa ").click_beside(" aa ", "z").write("y");
    screen.sends(r#"{"aa":"xyz","bb":true,"cc":"green","dd":[1,2]}"#);
}

#[test]
fn the_wheel_moves_through_a_form_and_a_click_beside_it_loses_nothing() {
    let mut screen = with_properties(&json!({ "aa": { "type": "string" }, "bb": {} }));
    screen
        .write("kept")
        .wheel_down("kept")
        .shows("▶ bb")
        .click("mcptick")
        .shows("kept");
    screen
        .click("Deadline")
        .write("soon")
        .click("ctrl-s send")
        .shows("\"soon\" is not a duration");
}

#[test]
fn the_chosen_value_of_a_long_enum_stays_in_reach() {
    let values: Vec<_> = (100..300).map(|n| format!("v{n}")).collect();
    let mut screen = with_properties(&json!({ "e": { "enum": values } }));
    screen
        .write("v250")
        .click("v251")
        .click("v252")
        .sends(r#"{"e":"v252"}"#);
}

#[test]
fn a_completion_is_clicked() {
    let mut screen = Screen::with_catalogues();
    screen.press("4 enter ctrl-n").command();
    screen.on_client_event(ClientEvent::Completions(Ok(vec![
        "Ada".into(),
        "Alan".into(),
    ])));
    screen.click("Alan").press("ctrl-s");
    assert_eq!(
        screen.command(),
        r#"send prompts/get {"name":"greet","arguments":{"who":"Alan"}}"#
    );
}

#[test]
fn a_dialog_has_buttons() {
    let params =
        r#"{"message":"Sure?","requestedSchema":{"properties":{"ok":{"type":"boolean"}}}}"#;
    let mut screen = Screen::connected(SESSION);
    let mut answer = screen.ask(QuestionKind::Form, params);
    screen.click("false").click("[ accept ]");
    assert_eq!(accepted(answer.try_recv().unwrap()), r#"{"ok":false}"#);
    let mut answer = screen.ask(QuestionKind::Form, params);
    screen.click("[ decline ]");
    assert!(matches!(answer.try_recv(), Ok(Answer::Decline)));
}

#[test]
fn a_title_picks_its_part_and_the_in_flight_panel_its_call() {
    let mut screen = Screen::connected(SESSION);
    screen
        .press("g j")
        .click("Request")
        .shows("clientInfo")
        .click("Response")
        .hides("clientInfo");
    screen.click("build-report").press("x");
    assert_eq!(screen.commands(), ["Cancel(4)"]);
    screen.press("g").wheel_down("In flight").press("x");
    assert_eq!(screen.commands(), ["Cancel(4)"]);
}

#[test]
fn a_burst_s_fields_take_clicks_and_a_click_on_a_row_hides_its_histogram() {
    let mut screen = Screen::connected(SESSION);
    screen
        .press("k *")
        .write("5")
        .click("At once")
        .write("2")
        .click("enter send");
    screen
        .shows("2 at once")
        .click("initialize")
        .hides("at once")
        .shows("protocolVersion");
}

#[test]
fn a_saved_call_is_picked_by_a_click_and_sent_by_a_second() {
    let project = tempfile::tempdir().unwrap();
    std::fs::create_dir(project.path().join(".git")).unwrap();
    let mut screen = Screen::connected(SESSION);
    screen.app.ui.client_mut().unwrap().directory = Some(project.path().into());
    screen
        .fill("<C>one<enter k C>two<enter c>")
        .wheel_down("one ")
        .shows("▶ two");
    assert_eq!(screen.click("one ").shows("▶ one").commands(), [""; 0]);
    assert!(screen.click("one ").command().contains("build-report"));
}

#[test]
fn a_tab_takes_a_click_over_a_form_a_popup_or_a_question_and_nothing_is_lost() {
    let mut screen = with_properties(&json!({ "aa": { "type": "string" } }));
    screen
        .write("kept")
        .press("ctrl-r")
        .click("Timeline")
        .hides("At once")
        .hides("kept");
    screen
        .shows("In flight")
        .press("2 enter")
        .shows("kept")
        .press("esc");
    let mut answer = screen.ask(QuestionKind::Sampling, "{}");
    screen
        .write("reply")
        .click("Server")
        .shows("none agreed")
        .press("a ctrl-s");
    assert_eq!(accepted(answer.try_recv().unwrap()), r#""reply""#);
}

fn with_result(result: &serde_json::Value) -> Screen {
    Screen::connected(&format!("0 client call 1 t\n1 server result 1 {result}"))
}

#[test]
fn a_click_picks_a_line_of_a_result_and_another_folds_or_opens_it() {
    let link = json!({ "type": "resource_link", "uri": "demo://there" });
    let mut screen =
        with_result(&json!({ "content": [link], "structuredContent": { "list": [71] } }));
    screen.click("71").click("71").press("p");
    assert_eq!(screen.clipboard.take().as_deref(), Some(".list[0]"));
    screen
        .click("\"list\"")
        .shows("71")
        .click("\"list\"")
        .hides("71")
        .shows("[ 1 item ]");
    assert_eq!(screen.click("demo://there").commands(), [""; 0]);
    assert!(
        screen
            .click("demo://there")
            .command()
            .contains("resources/read")
    );
}

#[test]
fn the_first_step_of_the_wheel_scrolls_a_result() {
    let mut screen = with_result(&json!({ "items": Vec::from_iter(700..750) }));
    screen
        .wheel_down("700")
        .hides("700")
        .shows("701")
        .press("enter p");
    assert_eq!(screen.clipboard.as_deref(), Some(".items[1]"));
}

#[test]
fn dragging_over_a_result_leaves_out_the_timing_beside_it() {
    use crossterm::event::{MouseButton::Left, MouseEventKind::*};
    let mut screen =
        with_result(&json!({ "content": [{ "type": "text", "text": "first\nsecond" }] }));
    let (column, row) = screen.sized(160, 30).find("second");
    screen
        .mouse(Down(Left), (column, row - 1))
        .mouse(Drag(Left), (159, row));
    screen
        .mouse(Up(Left), (159, row))
        .shows("Copied 12 characters");
}

#[test]
fn keys_hide_the_histogram_too_and_copying_uses_the_selection() {
    let mut screen = Screen::connected(SESSION);
    screen
        .fill("<k *>5<enter>")
        .shows("1 at once")
        .press("g j")
        .shows("protocolVersion");
    screen
        .fill("<B />id:2<enter>")
        .shows("1 at once")
        .press("y");
    assert!(screen.clipboard.take().unwrap().contains("Adds."));
}
