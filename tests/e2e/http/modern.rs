//! Streamable HTTP in the modern era: mirrored headers, retries, and cancelling without a message.

use rustix::process::Signal;
use serde_json::json;

use super::mock::{Mock, Request, Response};
use super::summaries;
use crate::support::{HttpServer, Sandbox, assert_mentions};

#[test]
fn the_method_name_and_marked_arguments_are_mirrored() {
    let demo = HttpServer::demo("/mcp");
    for (arguments, region, priority) in [
        (r#"{"region":"eu west","priority":7}"#, "eu west", Some("7")),
        (r#"{"region":"é"}"#, "=?base64?w6k=?=", None),
        (r#"{"region":" a"}"#, "=?base64?IGE=?=", None),
        (r#"{"region":"a\r\nb"}"#, "=?base64?YQ0KYg==?=", None),
        (r#"{"region":""}"#, "", None),
    ] {
        let sandbox = Sandbox::new();
        sandbox
            .run(&format!("call route --args '{arguments}' {demo}"))
            .succeeds();
        let recording = sandbox.recording();
        let post = recording.post("tools/call");
        assert_eq!(
            [
                "mcp-method",
                "mcp-name",
                "mcp-param-region",
                "mcp-param-priority"
            ]
            .map(|name| post.header(name)),
            [Some("tools/call"), Some("route"), Some(region), priority]
        );
    }
}

#[test]
fn a_resource_is_named_by_its_encoded_uri() {
    let mock = Mock::start(|request| request.serve());
    let line = format!(r#"request resources/read --params '{{"uri":"é"}}' {mock}"#);
    Sandbox::new().run(&line).succeeds();
    assert_eq!(
        mock.received("resources/read")[0].header("mcp-name"),
        "=?base64?w6k=?="
    );
}

#[test]
fn a_tool_with_an_invalid_header_is_neither_listed_nor_called() {
    let sandbox = Sandbox::new();
    let demo = HttpServer::demo("/mcp");
    Sandbox::new()
        .run(&format!("call break-list {demo}"))
        .succeeds();
    sandbox
        .run(&format!("call bad-header {demo}"))
        .fails(1, &["must not", "x-mcp-header"]);
    assert!(sandbox.recording().sent("tools/call").is_empty());

    let outcome = sandbox.run(&format!("list {demo}"));
    assert!(outcome.succeeds().contains("route") && !outcome.stdout.contains("bad-header"));
    assert_mentions(&outcome.stderr, &["bad-header", "x-mcp-header"]);

    sandbox
        .run(&format!("call bad-header --protocol legacy {demo}"))
        .succeeds();
}

#[test]
fn half_an_emoji_in_a_description_does_not_hide_the_schema() {
    let mock = Mock::start(|request| match &*request.name() {
        "tools/list" => {
            let a = json!({ "type": "string", "x-mcp-header": "A", "description": "HALF" });
            let tools = json!([{ "name": "t", "inputSchema": { "properties": { "a": a } } }]);
            let id = &request.json()["id"];
            let list = json!({ "jsonrpc": "2.0", "id": id, "result": { "tools": tools } });
            Response::new(
                200,
                "application/json",
                &list.to_string().replace("HALF", r"\ud83d"),
            )
        }
        _ => request.serve(),
    });
    Sandbox::new()
        .run(&format!("call t --arg a=123 {mock}"))
        .succeeds();
    let call = &mock.received("tools/call")[0];
    assert_eq!(call.header("mcp-param-a"), "123");
    assert_eq!(call.json()["params"]["arguments"]["a"], "123");
}

#[test]
fn a_refusal_that_names_our_revision_is_retried_once() {
    for (method, code) in [("server/discover", 3), ("tools/call", 1)] {
        for refusals in [1, usize::MAX] {
            let mock = Mock::start(move |request| {
                if request.name() == method && request.repeats < refusals {
                    return request.error(-32022, json!({ "supported": ["2026-07-28"] }));
                }
                request.serve()
            });
            let outcome = Sandbox::new().run(&format!("call t {mock}"));
            match refusals {
                1 => outcome.succeeds(),
                _ => outcome.fails(code, &["-32022"]),
            };
            assert_eq!(mock.received(method).len(), 2);
        }
    }
}

#[test]
fn a_refusal_that_names_a_legacy_revision_leads_to_initialize() {
    let mock = Mock::start(|request| match &*request.name() {
        "server/discover" => request.error(-32022, json!({ "supported": ["2025-11-25"] })),
        _ => request.serve(),
    });
    let sandbox = Sandbox::new();
    sandbox.run(&format!("call t {mock}")).succeeds();
    assert_eq!(sandbox.recording().revision(), "2025-11-25");
}

#[test]
fn a_modern_refusal_of_the_probe_is_not_hidden_by_falling_back() {
    for code in [-32020, -32021] {
        let mock = Mock::start(move |request| match &*request.name() {
            "server/discover" => request.error(code, json!({})),
            _ => request.serve(),
        });
        Sandbox::new()
            .run(&format!("list {mock}"))
            .fails(3, &[&code.to_string()]);
        assert_eq!(mock.requests().len(), 1);
    }
}

#[test]
fn a_header_mismatch_is_retried_with_the_new_definition() {
    let mock = Mock::start(|request| match &*request.name() {
        "tools/list" if request.repeats > 0 => {
            let properties = json!({ "a": { "type": "string", "x-mcp-header": "A" } });
            let tool = json!({ "name": "t", "inputSchema": { "properties": properties } });
            request.result(json!({ "tools": [tool] }))
        }
        "tools/call" if request.header("mcp-param-a") != "x" => request.error(-32020, json!({})),
        _ => request.serve(),
    });
    let sandbox = Sandbox::new();
    assert_eq!(
        sandbox.run(&format!("call t --arg a=x {mock}")).succeeds(),
        "hi\n"
    );
    assert_eq!(
        summaries(&sandbox.recording())[2..],
        [
            "POST tools/call 400",
            "POST tools/list 200",
            "POST tools/call 200"
        ]
    );
}

#[test]
fn a_cancel_closes_the_stream() {
    let sandbox = Sandbox::new();
    let demo = HttpServer::demo("/mcp");
    let running = sandbox.start(&format!("call hang {demo}"));
    sandbox.wait_for_recording(|recording| !recording.sent("tools/call").is_empty());
    running.signal(Signal::INT);
    running.finish().fails(130, &["cancelled"]);
    sandbox.recording().assert_call_stream_was_closed();
}

#[test]
fn a_stream_that_breaks_off_is_not_resumed() {
    let mock = Mock::start(|request| match &*request.name() {
        "tools/call" => Response::new(200, "text/event-stream", "id: 1\nretry: 1\ndata:\n\n"),
        _ => request.serve(),
    });
    Sandbox::new()
        .run(&format!("call t {mock}"))
        .fails(3, &["closed the stream"]);
    assert_eq!(
        (
            mock.received("tools/call").len(),
            mock.received("GET").len()
        ),
        (1, 0)
    );
}

#[test]
fn the_version_header_follows_a_version_that_the_user_names() {
    let mock = Mock::start(Request::serve);
    let params = json!({ "_meta": { "io.modelcontextprotocol/protocolVersion": "2030-01-01" } });
    Sandbox::new()
        .run(&format!("request tools/list --params '{params}' {mock}"))
        .succeeds();
    assert_eq!(
        mock.received("tools/list")[0].header("mcp-protocol-version"),
        "2030-01-01"
    );
}
