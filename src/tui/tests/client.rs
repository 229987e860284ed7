//! Being the client.

use super::*;
use crate::client::Request;

impl Screen {
    /// The orders given since the last look.
    fn orders(&mut self) -> Vec<String> {
        let orders = self.orders.as_mut().unwrap();
        std::iter::from_fn(|| orders.try_recv().ok()).map(|order| format!("{order:?}")).collect()
    }
}

fn call(arguments: &str, deadline: Deadline) -> String {
    let arguments = serde_json::value::RawValue::from_string(arguments.to_owned()).unwrap();
    format!("{:?}", Order::Send(Request::tool("slow-sum", &arguments).unwrap().deadline(deadline)))
}

#[test]
fn a_tool_is_found_filled_in_and_sent_with_its_deadline() {
    let mut screen = Screen::connected(SESSION);
    screen
        .press("2 /")
        .write("adds")
        .press("enter")
        .hides("echo")
        .press("enter")
        .shows(r#""a": 0"#);
    screen.write(".50").press("tab").write("250ms").press("ctrl-s").shows("In flight");
    assert_eq!(
        screen.orders(),
        [call(r#"{"a":0.50}"#, Deadline::after(Duration::from_millis(250)))]
    );
}

#[test]
fn a_mistake_is_named_and_the_text_survives_it_and_closing() {
    let mut screen = Screen::connected(SESSION);
    screen.press("2 j enter").write("q").press("ctrl-s").shows("Not JSON").shows("line 2");
    screen.press("esc").hides(r#""a": 0q"#).press("enter").shows(r#""a": 0q"#);
    screen.press("esc k enter tab").write("soon").press("ctrl-s").shows("\"soon\" is no duration");
    assert_eq!(screen.orders(), [""; 0]);
}

#[test]
fn a_call_is_resent_exactly_or_after_editing() {
    let mut screen = Screen::connected(SESSION);
    let deadline = Deadline::after(Duration::from_secs(5));
    screen.press("k r e").write("0").press("ctrl-s");
    let expected = [r#"{"a":9007199254740993}"#, r#"{"a":90071992547409930}"#];
    assert_eq!(screen.orders(), expected.map(|arguments| call(arguments, deadline)));
}

#[test]
fn only_a_call_in_flight_is_cancelled() {
    let mut screen = Screen::connected(SESSION);
    screen.press("k x").shows("Id 3 has already ended").press("p x");
    assert_eq!(screen.orders(), ["Cancel(4)"]);
}

#[test]
fn the_call_just_sent_becomes_the_selection_despite_a_filter() {
    let mut screen = Screen::connected(SESSION);
    screen.press("/").write("id:1").press("enter").app.handle(Input::Operator(Report::Sent(3)));
    screen.shows("▶  5.000");
}

#[test]
fn a_dead_server_takes_no_calls_until_it_is_restarted() {
    let mut screen = Screen::connected(SESSION);
    screen.app.handle(Input::Operator(Report::Link(Link::Down(None))));
    screen.press("r").shows("The server is down; R restarts it").press("R");
    assert_eq!(screen.orders(), ["Restart"]);
}

#[test]
fn the_view_goes_on_following_past_the_call_just_sent() {
    let logs: String = (1..=40).map(|n| format!("\n9000 stderr text line-{n}")).collect();
    let mut screen = Screen::connected(&format!("{SESSION}{logs}"));
    screen.app.handle(Input::Operator(Report::Sent(4)));
    screen.shows("line-40").press("x");
    assert_eq!(screen.orders(), ["Cancel(4)"]);
}
