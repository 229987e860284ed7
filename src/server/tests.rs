//! Tests that the demo and the mock check headers and protocol versions as the specification says.
//!
//! Each case is an HTTP request, and the status and error code that both servers must answer with.

use std::sync::Arc;

use serde_json::{Value, json};

use super::demo::DemoServer;
use super::front::{Backend, serve_http};
use super::mock::MockServer;
use super::speed::Speed;
use crate::analysis::loaded::Recording;
use crate::protocol::{code, meta};
use crate::recording::RecordingReader;
use crate::testing::script;
use crate::transport::listener::Listener;

/// A session of both eras, with the same tool `route` that the demo has.
const RECORDING: &str = r#"
    0 client ask 0 initialize {"protocolVersion":"2025-11-25"}
    1 server result 0 {$INITIALIZED}
    2 client ask 1 tools/list {$META}
    3 server result 1 {$CACHED,"tools":[{"name":"route","inputSchema":{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"},"priority":{"type":"integer","x-mcp-header":"Priority"}}}}]}
    4 client ask 2 tools/call {"name":"route","arguments":{"region":"eu","priority":7},$META}
    5 server result 2 {"resultType":"complete","content":[]}"#;

const MODERN: &str = "2026-07-28";
/// The headers that repeat the body of [`route_call`].
const ROUTE_HEADERS: [(&str, &str); 5] = [
    ("MCP-Protocol-Version", MODERN),
    ("Mcp-Method", "tools/call"),
    ("Mcp-Name", "route"),
    ("Mcp-Param-Region", "eu"),
    ("Mcp-Param-Priority", "7"),
];

/// An HTTP status, with the code of the JSON-RPC error in the body if there is one.
type StatusAndCode = (u16, Option<i64>);

const ACCEPTED: StatusAndCode = (200, None);
const MISMATCH: StatusAndCode = (400, Some(code::HEADER_MISMATCH));

/// A backend that is being served on a loopback port of this process.
struct ServedBackend {
    name: &'static str,
    url: String,
    http: reqwest::Client,
}

impl ServedBackend {
    async fn start(name: &'static str, backend: Arc<dyn Backend>) -> Self {
        let listener = Listener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/mcp", listener.address().unwrap());
        tokio::spawn(serve_http(backend, listener));
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]);
        Self {
            name,
            url,
            http: http.build().unwrap(),
        }
    }

    async fn mock(recording: &str) -> Self {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, script::recording(recording)).unwrap();
        let recording =
            Recording::read("test", RecordingReader::open(file.path()).unwrap()).unwrap();
        let mock = MockServer::new(&recording, Speed::default()).unwrap();
        Self::start("mock", Arc::new(mock)).await
    }

    async fn demo_and_mock() -> [Self; 2] {
        [
            Self::start("demo", Arc::new(DemoServer::default())).await,
            Self::mock(RECORDING).await,
        ]
    }

    async fn post(&self, headers: &[(&str, &str)], message: &Value) -> reqwest::Response {
        let mut request = self
            .http
            .post(&self.url)
            .header("Content-Type", "application/json")
            .header("Accept", "application/json, text/event-stream");
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        request.body(message.to_string()).send().await.unwrap()
    }

    /// Posts a message, checks the status and the error code, and returns the body.
    async fn expect(
        &self,
        headers: &[(&str, &str)],
        message: &Value,
        expected: StatusAndCode,
    ) -> Value {
        let response = self.post(headers, message).await;
        let status = response.status().as_u16();
        let body: Value = serde_json::from_str(&response.text().await.unwrap()).unwrap_or_default();
        assert_eq!(
            (status, body["error"]["code"].as_i64()),
            expected,
            "{}: {headers:?} {message} got {body}",
            self.name
        );
        body
    }
}

fn request(method: &str, params: &Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": 9, "method": method, "params": params })
}

fn modern_request(version: &str, method: &str, mut params: Value) -> Value {
    params["_meta"] = json!({ meta::PROTOCOL_VERSION: version, meta::CLIENT_CAPABILITIES: {} });
    request(method, &params)
}

fn modern_headers<'a>(version: &'a str, method: &'a str) -> [(&'a str, &'a str); 2] {
    [("MCP-Protocol-Version", version), ("Mcp-Method", method)]
}

fn route_call() -> Value {
    let params = json!({ "name": "route", "arguments": { "region": "eu", "priority": 7 } });
    modern_request(MODERN, "tools/call", params)
}

#[tokio::test]
async fn the_headers_of_a_modern_request_must_repeat_its_body() {
    // Each case changes one header, or leaves it out.
    let cases = [
        ("Mcp-Name", Some("route"), ACCEPTED),
        ("Mcp-Name", Some("=?base64?cm91dGU=?="), ACCEPTED),
        ("Mcp-Param-Priority", Some("7.0"), ACCEPTED),
        ("MCP-Protocol-Version", None, MISMATCH),
        ("MCP-Protocol-Version", Some("2025-11-25"), MISMATCH),
        ("Mcp-Method", None, MISMATCH),
        ("Mcp-Method", Some("Tools/Call"), MISMATCH),
        ("Mcp-Name", None, MISMATCH),
        ("Mcp-Name", Some("echo"), MISMATCH),
        ("Mcp-Name", Some("=?base64?!?="), MISMATCH),
        ("Mcp-Param-Region", None, MISMATCH),
        ("Mcp-Param-Region", Some("us"), MISMATCH),
        ("Mcp-Param-Priority", Some("8"), MISMATCH),
    ];
    for server in ServedBackend::demo_and_mock().await {
        // The mock checks headers only against the schemas that the client has listed.
        let list = modern_request(MODERN, "tools/list", json!({}));
        let headers = modern_headers(MODERN, "tools/list");
        server.expect(&headers, &list, ACCEPTED).await;
        for (name, value, expected) in cases {
            let mut headers = ROUTE_HEADERS.to_vec();
            headers.retain(|(other, _)| *other != name);
            if let Some(value) = value {
                headers.push((name, value));
            }
            let body = server.expect(&headers, &route_call(), expected).await;
            assert_eq!(body["id"], 9);
        }
    }
}

#[tokio::test]
async fn an_unsupported_version_is_refused_with_the_supported_ones() {
    for server in ServedBackend::demo_and_mock().await {
        for version in ["1900-01-01", "2099-01-01"] {
            let list = modern_request(version, "tools/list", json!({}));
            let headers = modern_headers(version, "tools/list");
            let expected = (400, Some(code::UNSUPPORTED_VERSION));
            let body = server.expect(&headers, &list, expected).await;
            let data = json!({ "supported": [MODERN], "requested": version });
            assert_eq!(body["error"]["data"], data);
        }
    }
}

#[tokio::test]
async fn a_modern_request_needs_its_version_and_capabilities_in_meta() {
    for server in ServedBackend::demo_and_mock().await {
        for params in [
            json!({}),
            json!({ "_meta": { meta::PROTOCOL_VERSION: MODERN } }),
            json!({ "_meta": { meta::CLIENT_CAPABILITIES: {} } }),
        ] {
            let headers = modern_headers(MODERN, "tools/list");
            let list = request("tools/list", &params);
            let expected = (400, Some(code::INVALID_PARAMS));
            server.expect(&headers, &list, expected).await;
        }
    }
}

#[tokio::test]
async fn an_unknown_modern_method_gets_404() {
    for server in ServedBackend::demo_and_mock().await {
        let unknown = modern_request(MODERN, "unknown", json!({}));
        let expected = (404, Some(code::METHOD_NOT_FOUND));
        let headers = modern_headers(MODERN, "unknown");
        server.expect(&headers, &unknown, expected).await;
    }
}

#[tokio::test]
async fn a_legacy_request_needs_a_known_session_and_a_valid_version() {
    for server in ServedBackend::demo_and_mock().await {
        let initialize = request("initialize", &json!({ "protocolVersion": "2025-11-25" }));
        let response = server.post(&[], &initialize).await;
        let session_id = response.headers()["mcp-session-id"].to_str().unwrap();
        let invalid = Some(code::INVALID_REQUEST);
        for (session_id, version, expected) in [
            (session_id, "2025-11-25", ACCEPTED),
            (session_id, "1900-01-01", (400, invalid)),
            (session_id, "latest", (400, invalid)),
            ("unknown", "2025-11-25", (404, invalid)),
        ] {
            let headers = [
                ("Mcp-Session-Id", session_id),
                ("MCP-Protocol-Version", version),
            ];
            let ping = request("ping", &json!({}));
            server.expect(&headers, &ping, expected).await;
        }
    }
}

#[tokio::test]
async fn a_foreign_origin_is_refused() {
    for server in ServedBackend::demo_and_mock().await {
        let mut headers = ROUTE_HEADERS.to_vec();
        headers.push(("Origin", "https://page.example"));
        server.expect(&headers, &route_call(), (403, None)).await;
    }
}

#[tokio::test]
async fn the_mock_accepts_the_meta_that_the_recorded_client_sent() {
    let server = ServedBackend::mock(
        r#"0 client ask 1 work {"_meta":{"$IO/protocolVersion":"2099-01-01"}}
           1 server result 1 {}"#,
    )
    .await;
    let params = json!({ "_meta": { meta::PROTOCOL_VERSION: "2099-01-01" } });
    let headers = modern_headers("2099-01-01", "work");
    let work = request("work", &params);
    server.expect(&headers, &work, ACCEPTED).await;
}
