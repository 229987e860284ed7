//! Sending requests and answering questions, as the client.

use tokio::sync::oneshot;

use super::*;
use crate::client::{Answer, Question, QuestionKind, Request};
use crate::protocol::Json;
use crate::runner::controller::PendingQuestion;

impl Screen {
    /// The commands given since this was last called.
    pub(super) fn commands(&mut self) -> Vec<String> {
        let commands = self.commands.as_mut().unwrap();
        std::iter::from_fn(|| commands.try_recv().ok())
            .map(|command| format!("{command:?}"))
            .collect()
    }
}

fn call(arguments: &str, deadline: Deadline) -> String {
    let arguments = serde_json::value::RawValue::from_string(arguments.to_owned()).unwrap();
    format!(
        "{:?}",
        ClientCommand::Send(
            Request::tool("slow-sum", &arguments)
                .unwrap()
                .deadline(deadline)
        )
    )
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
        .shows("a*");
    screen
        .write("0.50")
        .press("tab")
        .write("250ms")
        .press("ctrl-s")
        .shows("In flight");
    assert_eq!(
        screen.commands(),
        [call(
            r#"{"a":0.50}"#,
            Deadline::after(Duration::from_millis(250))
        )]
    );
}

#[test]
fn a_mistake_is_named_and_the_text_survives_it_and_closing() {
    let mut screen = Screen::connected(SESSION);
    screen
        .press("2 j enter 0 ctrl-t")
        .write("q")
        .press("ctrl-s")
        .shows("Not JSON")
        .shows("line 2");
    screen
        .press("esc")
        .hides(r#""a": 0q"#)
        .press("enter")
        .shows(r#""a": 0q"#);
    screen
        .press("esc k enter tab")
        .write("soon")
        .press("ctrl-s")
        .shows("\"soon\" is not a duration");
    assert_eq!(screen.commands(), [""; 0]);
}

#[test]
fn a_call_is_resent_exactly_or_after_editing() {
    let mut screen = Screen::connected(SESSION);
    let deadline = Deadline::after(Duration::from_secs(5));
    screen.press("k r e").write("0").press("ctrl-s");
    let expected = [r#"{"a":9007199254740993}"#, r#"{"a":90071992547409930}"#];
    assert_eq!(
        screen.commands(),
        expected.map(|arguments| call(arguments, deadline))
    );
}

#[test]
fn only_a_call_in_flight_is_cancelled() {
    let mut screen = Screen::connected(SESSION);
    screen
        .press("k x")
        .shows("Id 3 has already ended")
        .press("p x");
    assert_eq!(screen.commands(), ["Cancel(4)"]);
}

#[test]
fn the_call_just_sent_becomes_the_selection_despite_a_filter() {
    let mut screen = Screen::connected(SESSION);
    screen
        .press("/")
        .write("id:1")
        .press("enter")
        .on_client_event(ClientEvent::Sent(3));
    screen.shows("▶✗ 5.000");
}

#[test]
fn a_dead_server_takes_no_calls_until_it_is_restarted() {
    let mut screen = Screen::connected(SESSION);
    screen.on_client_event(ClientEvent::Connection(ConnectionState::Down(None)));
    screen
        .press("r")
        .shows("The server is down; R restarts it")
        .press("R");
    assert_eq!(screen.commands(), ["Restart"]);
}

#[test]
fn the_view_goes_on_following_past_the_call_just_sent() {
    let logs: String = (1..=40)
        .map(|n| format!("\n9000 stderr text WARN line-{n}"))
        .collect();
    let mut screen = Screen::connected(&format!("{SESSION}{logs}"));
    screen.on_client_event(ClientEvent::Sent(4));
    screen.shows("line-40").press("x");
    assert_eq!(screen.commands(), ["Cancel(4)"]);
}

const CATALOGUES: &str = r#"
    9000 client ask 5 resources/list
    9000 server result 5 {"resources":[{"uri":"note://a"}]}
    9000 client ask 6 resources/templates/list
    9000 server result 6 {"resourceTemplates":[{"uriTemplate":"note://{name}{?page}"}]}
    9000 client ask 7 prompts/list
    9000 server result 7 {"prompts":[{"name":"greet","arguments":[{"name":"who","required":true},{"name":"mood"}]}]}"#;

impl Screen {
    pub(super) fn with_catalogues() -> Self {
        Self::connected(&format!("{SESSION}{CATALOGUES}"))
    }

    /// The only command since this was last called: its kind, and any method and params.
    #[track_caller]
    pub(super) fn command(&mut self) -> String {
        let commands = self.commands.as_mut().unwrap();
        let command = commands.try_recv().unwrap();
        let next = commands.try_recv();
        assert!(next.is_err(), "{next:?}");
        let describe =
            |kind, request: Request| format!("{kind} {} {}", request.method(), request.params());
        match command {
            ClientCommand::Send(request) => describe("send", request),
            ClientCommand::Notify(request) => describe("notify", request),
            ClientCommand::Complete(request) => describe("complete", request),
            other => format!("{other:?}"),
        }
    }

    pub(super) fn ask(&mut self, kind: QuestionKind, params: &str) -> oneshot::Receiver<Answer> {
        let (reply, answer) = oneshot::channel();
        let question = Question {
            kind,
            params: Json::parse(params).unwrap().into(),
        };
        self.on_client_event(ClientEvent::Question(PendingQuestion::Server(
            question, reply,
        )));
        answer
    }
}

#[test]
fn resources_are_read_subscribed_to_and_made_from_templates() {
    let mut screen = Screen::with_catalogues();
    assert_eq!(
        screen.press("3 enter").command(),
        r#"send resources/read {"uri":"note://a"}"#
    );
    assert_eq!(
        screen.press("3 S").shows("≈ note://a").command(),
        r#"Subscribe("note://a")"#
    );
    assert_eq!(
        screen.press("S").hides("≈").command(),
        r#"Unsubscribe("note://a")"#
    );
    screen.press("j enter").write("a b/é").press("ctrl-s");
    assert_eq!(
        screen.command(),
        r#"send resources/read {"uri":"note://a%20b%2F%C3%A9"}"#
    );
}

#[test]
fn a_prompts_argument_is_completed_by_the_server() {
    let mut screen = Screen::with_catalogues();
    let asked = screen.press("4 enter").write("A").press("ctrl-n").command();
    assert!(
        asked.contains(r#""name":"greet"},"argument":{"name":"who","value":"A"}"#),
        "{asked}"
    );
    screen.on_client_event(ClientEvent::Completions(Ok(vec![
        "Ada".into(),
        "Alan".into(),
    ])));
    screen
        .shows("2 completions: Ada · Alan")
        .press("ctrl-n ctrl-s");
    assert_eq!(
        screen.command(),
        r#"send prompts/get {"name":"greet","arguments":{"who":"Alan"}}"#
    );
}

#[test]
fn any_request_or_notification_can_be_typed() {
    let mut screen = Screen::connected(SESSION);
    screen
        .press("m ctrl-s")
        .shows("the message needs a \"method\"")
        .write("notifications/x")
        .press("ctrl-s");
    assert_eq!(screen.command(), "notify notifications/x {}");
    assert_eq!(
        Screen::connected(SESSION)
            .press("m")
            .write("a/b")
            .press("ctrl-s")
            .command(),
        "send a/b {}"
    );
}

#[test]
fn a_tool_with_an_invalid_header_is_not_callable_on_modern_http_only() {
    let session = r#"0 client ask 1 tools/list {"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28"}}
        1 server result 1 {"tools":[{"name":"t","inputSchema":{"properties":{"a":{"type":"number","x-mcp-header":"A"}}}}]}"#;
    Screen::connected(session)
        .press("2 enter")
        .shows("Arguments for t");
    let mut screen = Screen::connected(&format!(
        "0 recorder transport \"transport\":\"http\"\n{session}"
    ));
    screen
        .press("2")
        .shows("✗ t")
        .shows("is not on a string")
        .press("enter")
        .hides("Arguments for t");
}

#[test]
fn questions_queue_can_be_put_aside_and_vanish_when_withdrawn() {
    let mut screen = Screen::connected(SESSION);
    let form = r#"{"message":"Name?","requestedSchema":{"properties":{"name":{"type":"string"}},"required":["name"]}}"#;
    let mut name = screen.ask(QuestionKind::Form, form);
    let mut reply = screen.ask(
        QuestionKind::Sampling,
        r#"{"messages":[{"role":"user","content":{"text":"Why?"}}]}"#,
    );
    let mut visit = screen.ask(
        QuestionKind::Url,
        r#"{"url":"https://\u0430pple.example/x"}"#,
    );
    screen
        .shows("reports 1.4.0 asks you (1 of 3)")
        .write("Ada")
        .press("esc")
        .shows("waiting on you: 3 questions");
    screen
        .press("a ctrl-s")
        .shows("Why?")
        .write("Because")
        .press("ctrl-s")
        .shows("It leads to xn--")
        .press("ctrl-d");
    let answers = [&mut name, &mut reply, &mut visit].map(|answer| answer.try_recv().unwrap());
    assert_eq!(
        answers,
        [
            Answer::Accept(
                crate::protocol::Json::parse("{\n  \"name\": \"Ada\"\n}")
                    .unwrap()
                    .into()
            ),
            Answer::Accept(serde_json::json!("Because").into()),
            Answer::Decline
        ]
    );

    drop(screen.ask(QuestionKind::Form, form));
    screen.hides("Name?").hides("waiting on you");
}
