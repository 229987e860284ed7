//! `mcptick mock`: with recordings of the demo server, and with recordings that a test writes.

use std::os::unix::process::ExitStatusExt as _;
use std::process::Stdio;
use std::time::{Duration, Instant};

use rmcp::model::{CallToolRequestParams, ProtocolVersion};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt as _, RoleClient, RunningService};
use rmcp::transport::StreamableHttpClientTransport;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{
    Host, HttpServer, MCPTICK, Recording, Sandbox, Server, assert_mentions, script,
};

const ERAS: [&str; 2] = ["legacy", "modern"];

/// Runs `check` with the end of a command line for a mock on stdio, and then for one on HTTP.
fn on_each_mock(sandbox: &Sandbox, name: &str, check: impl Fn(&str)) {
    let path = sandbox.path(name);
    let words = [MCPTICK, "mock", path.to_str().unwrap(), "--speed", "max"];
    check(&Server::new(words).to_string());
    check(&HttpServer::start(&[&words[..], &["--listen", "0"]].concat(), "/mcp").to_string());
}

/// A sandbox whose `r.jsonl` is this [`script`].
fn sandbox_with_recording(script: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("r.jsonl", script::recording(script));
    sandbox
}

/// Adds the `jsonrpc` member to a JSON object, and keeps the other bytes as they are.
fn message(members: &str) -> String {
    members.replacen('{', r#"{"jsonrpc":"2.0","#, 1)
}

impl Host {
    fn send_message(&mut self, members: &str) {
        self.send(message(members) + "\n");
    }

    fn read_message(&mut self) -> Value {
        serde_json::from_str(&self.stdout().line()).unwrap()
    }

    fn ask(&mut self, members: &str) -> Value {
        self.send_message(members);
        self.read_message()
    }

    /// Checks that the mock has nothing to say before it answers a ping.
    #[track_caller]
    fn assert_is_silent(&mut self) {
        assert_eq!(self.ask(r#"{"id":"quiet","method":"ping"}"#)["id"], "quiet");
    }
}

#[test]
fn a_client_gets_what_the_recorded_one_got_on_either_transport() {
    let stdio = Server::demo();
    let http = HttpServer::demo("/mcp");
    for server in [stdio.to_string(), http.to_string()] {
        for era in ERAS {
            for command in [
                "list resources --json",
                "call build-report --arg seconds=0.1",
                "call interview --answers answers.json",
                r#"call research --args '{"seconds":0.1,"ask":true}' --answers answers.json"#,
            ] {
                let sandbox = Sandbox::new();
                sandbox.write(
                    "answers.json",
                    r#"{"elicitation":{"name":"Ada","colour":"red"}}"#,
                );
                let line = format!("{command} --protocol {era} --record r.jsonl {server}");
                let recorded = sandbox.run(&line);
                // By default the client sends a probe, and a legacy recording has no answer for that.
                on_each_mock(&sandbox, "r.jsonl", |mock| {
                    let mocked = sandbox.run(&format!("{command} {mock}"));
                    assert_eq!(mocked.succeeds(), recorded.succeeds(), "{line} {mock}");
                });
            }
        }
    }
}

#[test]
fn hangs_and_crashes_come_back() {
    for era in ERAS {
        for (tool, deadline, code) in [("hang", "200ms", 4), ("crash", "1m", 3)] {
            let sandbox = Sandbox::new();
            let call = format!("call {tool} --deadline {deadline} --protocol {era}");
            sandbox
                .run(&format!("{call} --record r.jsonl {}", Server::demo()))
                .fails(code, &[]);
            on_each_mock(&sandbox, "r.jsonl", |mock| {
                assert_eq!(
                    sandbox.run(&format!("{call} {mock}")).code(),
                    Some(code),
                    "{call} {mock}"
                );
            });
        }
    }
}

#[test]
fn the_other_era_is_served_only_where_the_recording_allows_it() {
    let sandbox = Sandbox::new();
    sandbox.write("answers.json", r#"{"elicitation":{"name":"Ada"}}"#);
    let echo = "call echo --arg text=hi";
    let ask = "call ask-name --answers answers.json";
    for (call, era, name) in [
        (echo, "modern", "echo"),
        (ask, "modern", "ask"),
        (echo, "legacy", "old"),
    ] {
        sandbox
            .run(&format!(
                "{call} --protocol {era} --record {name} {}",
                Server::demo()
            ))
            .succeeds();
    }
    let run = |call, era, mock: &str| sandbox.run(&format!("{call} --protocol {era} {mock}"));
    on_each_mock(&sandbox, "echo", |mock| {
        assert_eq!(run(echo, "legacy", mock).succeeds(), "hi\n")
    });
    on_each_mock(&sandbox, "ask", |mock| {
        run(ask, "legacy", mock).fails(1, &["input_required", "a client that speaks 2026-07-28"]);
    });
    on_each_mock(&sandbox, "old", |mock| {
        let refused = run(echo, "modern", mock);
        assert_ne!(refused.code(), Some(0));
        assert_mentions(&refused.stderr, &["shows only the legacy era"]);
    });
}

#[test]
fn requests_match_by_meaning_and_only_ids_are_rewritten() {
    let sandbox = sandbox_with_recording(
        r#"0 client ask 1 tools/call {"name":"next","arguments":{"a":1,"b":2},"_meta":{"progressToken":1}}
           1 server notify progress {"progress":1.0,␣"progressToken":1}
           2 server text not JSON
           3 stderr text working
           4 server msg {"jsonrpc":"2.0","result":{"id":1,"n":9007199254740993,"n":"\ud800"},␣"id":1}
           5 client ask 2 tools/call {"name":"next","arguments":{"a":1,"b":2}}
           6 server result 2 {"n":2}"#,
    );
    let mut host = sandbox.start_on_pipes("mock r.jsonl");
    let call = r#"{"id":"x","method":"tools/call","params":{"arguments":{"b":2.0,"a":1},"name":"next","_meta":{"progressToken":"t"}}}"#;
    host.send_message(call);
    for expected in [
        &message(
            r#"{"method":"notifications/progress","params":{"progress":1.0, "progressToken":"t"}}"#,
        ),
        "not JSON",
        &message(r#"{"result":{"id":1,"n":9007199254740993,"n":"\ud800"}, "id":"x"}"#),
    ] {
        assert_eq!(host.stdout().line().trim_end(), expected);
    }
    assert_eq!(
        [(); 2].map(|()| host.ask(call)["result"]["n"].take()),
        [2, 2]
    );

    let refusal = host.ask(&call.replace(r#""a":1"#, r#""c":3"#))["error"].take();
    let nearest = "The nearest is tools/call next on line 2: \
                   arguments.c is 3, and was absent; arguments.a is absent, and was 1";
    assert_eq!(refusal["code"], -32602);
    assert_mentions(refusal["message"].as_str().unwrap(), &[nearest]);
    assert_mentions(&host.disconnect(), &["working\n", nearest]);
}

#[test]
fn a_refusal_names_a_secret_that_differs_without_showing_it() {
    let sandbox = sandbox_with_recording(
        r#"0 client ask 1 login {"password":"recorded-one"}
           1 server result 1 {}"#,
    );
    let mut host = sandbox.start_on_pipes("mock r.jsonl");
    let login = r#"{"jsonrpc":"2.0","id":1,"method":"login","params":{"password":"live-one"}}"#;
    let refusal = host.ask(login)["error"]["message"].to_string();
    for message in [refusal, host.disconnect()] {
        assert_mentions(&message, &["password is", "[redacted:"]);
        assert!(!message.contains("-one"), "{message}");
    }
}

#[test]
fn a_delay_is_kept_and_holds_up_nothing_else() {
    let sandbox = sandbox_with_recording(
        "0 client ask 1 slower
           0 client ask 2 slow
           2000 server result 2 {}
           36000000 server result 1 {}",
    );
    let mut host = sandbox.start_on_pipes("mock r.jsonl --speed 10");
    let started = Instant::now();
    host.send_message(r#"{"id":7,"method":"slower"}"#);
    assert_eq!(host.ask(r#"{"id":8,"method":"slow"}"#)["id"], 8);
    assert!(started.elapsed() >= Duration::from_millis(200));
    host.send_message(r#"{"method":"notifications/cancelled","params":{"requestId":7}}"#);
    host.disconnect();
}

#[test]
fn a_cancel_has_the_effect_that_it_had() {
    let sandbox = sandbox_with_recording(
        "0 client ask 1 deaf
           0 client ask 2 polite
           10 client cancel 1
           10 client cancel 2
           11 server fail 2 -32800 Cancelled
           36000000 server result 1 {}",
    );
    let mut host = sandbox.start_on_pipes("mock r.jsonl --speed max");
    let cancel =
        |id| format!(r#"{{"method":"notifications/cancelled","params":{{"requestId":{id}}}}}"#);
    host.send_message(r#"{"id":7,"method":"polite"}"#);
    host.send_message(r#"{"id":8,"method":"deaf"}"#);
    host.assert_is_silent();
    assert_eq!(host.ask(&cancel(8))["id"], 8);
    assert_eq!(host.ask(&cancel(7))["error"]["code"], -32800);
    host.disconnect();
}

#[test]
fn the_servers_own_request_holds_up_its_call_and_has_a_new_id_each_time() {
    let sandbox = sandbox_with_recording(
        r#"0 client ask 1 ask
           1 server ask 1 roots/list
           2 client result 1 {"roots":[]}
           3 server result 1 {"done":true}"#,
    );
    let mut host = sandbox.start_on_pipes("mock r.jsonl --speed max");
    let [first, second] = [7, 8].map(|id| host.ask(&format!(r#"{{"id":{id},"method":"ask"}}"#)));
    assert_ne!(first["id"], second["id"]);
    host.assert_is_silent();
    for (question, call) in [(second, 8), (first, 7)] {
        assert_eq!(
            host.ask(&format!(r#"{{"id":{},"result":{{}}}}"#, question["id"]))["id"],
            call
        );
    }
    host.disconnect();
}

#[test]
fn a_notification_follows_its_cause_to_the_listens_that_ask_for_it() {
    let modern = |script: &str| {
        script
            .replace(
                "META",
                r#""_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28"}"#,
            )
            .replace(
                "LISTEN",
                r#""_meta":{"io.modelcontextprotocol/subscriptionId":1}"#,
            )
    };
    let script = r#"0 client ask 1 subscriptions/listen {"notifications":{"toolsListChanged":true},META}
        1 server notify subscriptions/acknowledged {LISTEN}
        2 client ask 2 touch {META}
        3 server notify tools/list_changed {LISTEN}
        4 server result 2 {}"#;
    let sandbox = sandbox_with_recording(&modern(script));
    let mut host = sandbox.start_on_pipes("mock r.jsonl --speed max");
    let listen_of =
        |mut it: Value| it["params"]["_meta"]["io.modelcontextprotocol/subscriptionId"].take();
    for list in ["tools", "prompts"] {
        let params = modern(&format!(
            r#"{{"notifications":{{"{list}ListChanged":true}},META}}"#
        ));
        let listen =
            format!(r#"{{"id":"{list}","method":"subscriptions/listen","params":{params}}}"#);
        assert_eq!(listen_of(host.ask(&listen)), list);
    }
    host.assert_is_silent();
    assert_eq!(
        listen_of(host.ask(&modern(r#"{"id":7,"method":"touch","params":{META}}"#))),
        "tools"
    );
    assert_eq!(host.read_message()["id"], 7);
    host.disconnect();
}

#[test]
fn the_process_ends_as_the_recorded_one_did() {
    let start = |ending: &str| {
        let sandbox = sandbox_with_recording(&format!("0 client ask 1 work\n{ending}"));
        let mut host = sandbox.start_on_pipes("mock r.jsonl --speed max --record new.jsonl");
        host.send_message(r#"{"id":7,"method":"work"}"#);
        (sandbox, host)
    };
    let (_sandbox, mut host) = start(r#"1 server exit "signal":9"#);
    assert_eq!(host.wait().signal(), Some(9));

    let (_sandbox, mut host) = start(
        r#"1 client eof
           2 server fail 1 -32000 Connection␣closed
           3 server exit "code":5"#,
    );
    host.assert_is_silent();
    host.stdin = None;
    assert_eq!(host.read_message()["error"]["code"], -32000);
    assert_eq!(host.wait().code(), Some(5));

    let (sandbox, mut host) = start(
        r#"1 client eof
           9000 client signal "signal":15"#,
    );
    host.stdin = None;
    assert_mentions(&host.stderr.line(), &["the mock keeps running"]);
    host.signal(Signal::TERM);
    assert_eq!(host.wait().signal(), Some(15));
    let recording = Recording::read(&sandbox.path("new.jsonl"));
    assert_eq!(recording.header()["mode"], "mock");
    assert_eq!(
        [recording.sent("work").len(), recording.events("end").len()],
        [1, 1]
    );
}

#[test]
fn http_failures_come_back_and_on_stdio_are_named() {
    let sandbox = sandbox_with_recording(
        "0 client@1 POST
           0 client@1 ask 1 busy
           1 server@1 status 503 content-type=text/plain
           1 server@1 text try later
           1 server@1 close
           2 client@2 POST
           2 client@2 ask 2 flaky
           3 server@2 status 200 content-type=text/event-stream
           4 server@2 close",
    );
    on_each_mock(&sandbox, "r.jsonl", |mock| {
        let code = if mock.starts_with("http") { 3 } else { 1 };
        sandbox
            .run(&format!("request busy {mock}"))
            .fails(code, &["503"]);
        sandbox
            .run(&format!("request flaky {mock}"))
            .fails(code, &["stream"]);
    });
}

#[test]
fn each_http_client_starts_at_the_beginning_and_can_be_recorded() {
    let sandbox = sandbox_with_recording(
        r#"0 client ask 1 count {$META}
           1 server result 1 {"resultType":"complete","n":1}
           2 client ask 2 count {$META}
           3 server result 2 {"resultType":"complete","n":2}"#,
    );
    let path = sandbox.path("r.jsonl");
    let words = [
        MCPTICK,
        "mock",
        path.to_str().unwrap(),
        "--listen",
        "0",
        "--record",
        "new.jsonl",
    ];
    let mock = HttpServer::start(&words, "");
    for (era, path) in [("legacy", "/mcp"), ("legacy", "/sse"), ("modern", "/mcp")].repeat(2) {
        let counted = sandbox.run(&format!(
            "request count --json --protocol {era} {mock}{path}"
        ));
        assert_mentions(counted.succeeds(), &[r#""n":1"#]);
    }
    assert_eq!(
        Recording::read(&mock.home.path("new.jsonl"))
            .sent("count")
            .len(),
        6
    );
}

#[test]
fn what_a_recording_does_not_show_is_not_invented() {
    let sandbox = sandbox_with_recording(
        r#"0 client raw "partial":true,"msg":{"jsonrpc":"2.0","id":1,"method":"tools/call"}
           1 server raw "partial":true,"msg":{"jsonrpc":"2.0","id":1,"result":{}}"#,
    );
    on_each_mock(&sandbox, "r.jsonl", |mock| {
        sandbox
            .run(&format!("request tools/call {mock}"))
            .fails(1, &["the recording does not show"]);
    });
    sandbox_with_recording("0 stderr text hello")
        .run("mock r.jsonl")
        .fails(2, &["no request"]);
    sandbox.run("mock r.jsonl --speed 0").fails(2, &["max"]);
}

async fn echo(client: RunningService<RoleClient, ()>) {
    let arguments = json!({ "text": "hi" }).as_object().unwrap().clone();
    let result = client.call_tool(CallToolRequestParams::new("echo").with_arguments(arguments));
    assert_eq!(json!(result.await.unwrap())["content"][0]["text"], "hi");
    client.cancel().await.unwrap();
}

#[tokio::test]
async fn a_client_on_rmcp_is_served_in_both_eras() {
    let probing = ClientLifecycleMode::Auto {
        preferred_versions: vec![ProtocolVersion::V_2026_07_28],
        legacy_version: None,
    };
    for era in ERAS {
        let sandbox = Sandbox::new();
        let line = format!(
            "call echo --arg text=hi --protocol {era} --record r {}",
            Server::demo()
        );
        sandbox.run(&line).succeeds();
        for lifecycle in [ClientLifecycleMode::Initialize, probing.clone()] {
            let mut mock = tokio::process::Command::from(sandbox.program(MCPTICK));
            mock.args(["mock", "r"])
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .stderr(Stdio::null());
            let mut mock = mock.spawn().unwrap();
            let pipes = (mock.stdout.take().unwrap(), mock.stdin.take().unwrap());
            echo(
                ().serve_with_lifecycle(pipes, lifecycle.clone())
                    .await
                    .unwrap(),
            )
            .await;
            assert!(mock.wait().await.unwrap().success());

            let path = sandbox.path("r");
            let mock = HttpServer::start(
                &[MCPTICK, "mock", path.to_str().unwrap(), "--listen", "0"],
                "/mcp",
            );
            let http = StreamableHttpClientTransport::from_uri(mock.to_string());
            echo(().serve_with_lifecycle(http, lifecycle).await.unwrap()).await;
        }
    }
}
