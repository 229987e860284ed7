//! How the commands answer a server's questions, in both eras.

use crate::support::{HttpServer, Outcome, Sandbox, Server, assert_mentions};

fn call_with(answers: &str, rest: &str) -> Outcome {
    let sandbox = Sandbox::new();
    sandbox.write("answers.json", answers);
    sandbox.run(&format!("call --answers answers.json {rest}"))
}

#[test]
fn each_form_of_answer_reaches_the_server() {
    let whole_reply =
        r#"{"sampling":{"role":"assistant","model":"m","content":{"type":"text","text":"Lyon"}}}"#;
    for (tool, answers, expected) in [
        (
            "ask-name",
            r#"{"elicitation":{"name":"Ada"}}"#,
            "Hello, Ada",
        ),
        (
            "ask-name",
            r#"{"elicitation":{"name":"Ada","greeting":"Hi"}}"#,
            "Hi, Ada",
        ),
        (
            "ask-name",
            r#"{"elicitation":{"action":"accept","content":{"name":"Bo"}}}"#,
            "Hello, Bo",
        ),
        ("ask-name", r#"{"elicitation":"decline"}"#, "was declined"),
        ("ask-name", r#"{"elicitation":"cancel"}"#, "was cancelled"),
        ("ask-url", r#"{"elicitation":"accept"}"#, "was accepted"),
        ("ask-model", r#"{"sampling":"Paris"}"#, "said: Paris"),
        ("ask-model", whole_reply, "said: Lyon"),
        (
            "interview",
            r#"{"elicitation":[{"name":"Ada"},{"colour":"red"}]}"#,
            "Ada, who likes red",
        ),
        (
            "interview",
            r#"{"elicitation":[{"name":"Ada"}]}"#,
            "was declined",
        ),
    ] {
        for protocol in ["legacy", "modern"] {
            let rest = format!("{tool} --protocol {protocol} {}", Server::demo());
            assert_mentions(call_with(answers, &rest).succeeds(), &[expected]);
        }
    }
}

#[test]
fn questions_are_answered_on_each_http_transport() {
    for (path, protocol) in [("/mcp", "modern"), ("/mcp", "legacy"), ("/sse", "legacy")] {
        let demo = HttpServer::demo(path);
        let answers = r#"{"elicitation":{"name":"Ada","colour":"red"}}"#;
        let outcome = call_with(answers, &format!("interview --protocol {protocol} {demo}"));
        assert_eq!(outcome.succeeds(), "Hello, Ada, who likes red\n");
    }
}

#[test]
fn a_mistake_in_the_file_is_named() {
    for (answers, problem) in [
        ("{", "--answers"),
        ("[]", "object"),
        (r#"{"name":"Ada"}"#, r#"unknown key "name""#),
        (r#"{"elicitation":"yes"}"#, r#""yes" is not a valid answer"#),
        (r#"{"sampling":["Paris",3]}"#, "3 is not a valid answer"),
    ] {
        call_with(answers, &format!("ask-name {}", Server::demo())).fails(2, &[problem]);
    }
    let line = format!("call ask-name --answers missing.json {}", Server::demo());
    Sandbox::new().run(&line).fails(2, &["missing.json"]);
}

#[test]
fn without_answers_a_question_is_declined_with_a_note() {
    for protocol in ["legacy", "modern"] {
        let rest = format!("--protocol {protocol} {}", Server::demo());
        let outcome = Sandbox::new().run(&format!("call ask-name {rest}"));
        assert_eq!(outcome.succeeds(), "The question was declined\n");
        assert_mentions(&outcome.stderr, &["What is your name?", "--answers"]);

        let outcome = Sandbox::new().run(&format!("call ask-model {rest}"));
        assert_eq!(outcome.code(), Some(1));
        assert_mentions(&outcome.stderr, &["a model's reply", "--answers"]);
    }
}

#[test]
fn roots_are_offered_only_if_given() {
    for protocol in ["legacy", "modern"] {
        let sandbox = Sandbox::new();
        let rest = format!("--protocol {protocol} {}", Server::demo());
        std::fs::create_dir(sandbox.path("my work")).unwrap();
        let outcome = sandbox.run(&format!(
            "call list-roots --root 'my work' --root file:///b {rest}"
        ));
        assert_mentions(outcome.succeeds(), &["/my%20work\nfile:///b\n"]);
        sandbox
            .run(&format!("call list-roots {rest}"))
            .fails(1, &[]);
        sandbox
            .run(&format!("call list-roots --root missing {rest}"))
            .fails(2, &["missing"]);
    }
}
