//! The HTTP proxy, between our own client or a raw socket and the demo server or a mock.

use std::io::Write as _;
use std::net::{TcpListener, TcpStream};

use flate2::Compression;
use flate2::write::GzEncoder;
use rustix::process::Signal;

use super::mock::{Mock, PEM, Request, Response};
use super::summaries;
use super::wire::RawConnection;
use crate::support::{HttpServer, MCPTICK, Sandbox, assert_mentions, eventually};

const PING: &str = r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#;
const PONG: &str = r#"{"jsonrpc":"2.0","id":1,"result":{}}"#;
const STREAM: &str =
    "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n";
const LOCAL: &str = "host: localhost";

fn in_front_of(upstream: &impl ToString) -> HttpServer {
    HttpServer::proxy(&upstream.to_string(), "/mcp")
}

fn post(proxy: &HttpServer, target: &str, headers: &str) -> RawConnection {
    let mut client = RawConnection::connect(proxy);
    let framing = format!("connection: close\r\ncontent-length: {}", PING.len());
    client.send(&format!(
        "POST {target} HTTP/1.1\r\n{headers}\r\n{framing}\r\n\r\n{PING}"
    ));
    client
}

/// Sends a ping through a new proxy. Returns the proxy, and the client's and server's connections.
fn ping_in_flight() -> (HttpServer, RawConnection, RawConnection) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let proxy = in_front_of(&format!("http://{}/mcp", listener.local_addr().unwrap()));
    let client = post(&proxy, "/mcp", LOCAL);
    let mut server = RawConnection::accept(&listener);
    server.until(PING);
    (proxy, client, server)
}

fn chunk(text: &str) -> String {
    format!("{:x}\r\n{text}\r\n", text.len())
}

#[test]
fn each_era_and_transport_passes() {
    for (path, flags, revision) in [
        ("/mcp", "", "2026-07-28"),
        ("/mcp", "--protocol legacy", "2025-11-25"),
        ("/sse", "--protocol 2024-11-05", "2024-11-05"),
    ] {
        let sandbox = Sandbox::new();
        let demo = HttpServer::demo(path);
        let proxy = HttpServer::proxy(&demo.to_string(), path);
        assert_eq!(
            sandbox
                .run(&format!("call echo --arg text=hi {flags} {proxy}"))
                .succeeds(),
            "hi\n"
        );
        let theirs = proxy.home.recording();
        let ours = sandbox.recording();
        assert_eq!((theirs.call(), theirs.revision()), (ours.call(), revision));
        assert!(
            theirs.messages("server").eq(ours.messages("server")),
            "{theirs}\n{ours}"
        );
    }
}

#[test]
fn a_head_and_each_piece_of_an_event_pass_at_once() {
    let (proxy, mut client, mut server) = ping_in_flight();
    assert_eq!(proxy.home.recording().sent("ping").len(), 1);
    server.send(STREAM);
    assert_mentions(&client.until("\r\n\r\n"), &["200 OK", "text/event-stream"]);
    for piece in [": still here\n\n", "data: ", PONG, "\n\n"] {
        server.send(&chunk(piece));
        client.until(&format!("{piece}\r\n"));
    }
    assert_eq!(proxy.home.recording().messages("server").count(), 1);
    server.send(&chunk(""));
    assert_eq!(client.rest(), chunk(""));
    assert_eq!(
        proxy.home.recording().post("ping").closed_by(),
        Some("server")
    );
}

#[test]
fn a_chunked_answer_is_recorded_before_its_body_ends() {
    let (proxy, mut client, mut server) = ping_in_flight();
    server.send(&STREAM.replace("text/event-stream", "application/json"));
    server.send(&chunk(PONG));
    client.until(PONG);
    assert_eq!(proxy.home.recording().messages("server").count(), 1);
    server.send(&(chunk("\n") + &chunk("")));
    client.rest();
    assert_eq!(proxy.home.recording().messages("server").count(), 1);
}

#[test]
fn a_compressed_answer_passes_as_it_is_and_is_recorded_decompressed() {
    let event = format!("data: {PONG}\n\n");
    for (content_type, body) in [("application/json", PONG), ("text/event-stream", &event)] {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
        encoder.write_all(body.as_bytes()).unwrap();
        let gzip = encoder.finish().unwrap();
        let (proxy, mut client, mut server) = ping_in_flight();
        server.send(&format!(
            "HTTP/1.1 200 OK\r\ncontent-type: {content_type}\r\ncontent-encoding: gzip\r\ncontent-length: {}\r\n\r\n",
            gzip.len()
        ));
        server.send(&gzip);
        // `until` reads each byte as one character.
        let received = client.until(&gzip.iter().copied().map(char::from).collect::<String>());
        assert_mentions(&received, &["content-encoding: gzip"]);
        let recording = proxy.home.recording();
        let messages: Vec<_> = recording
            .messages("server")
            .map(ToString::to_string)
            .collect();
        assert_eq!(messages, [PONG], "{recording}");
    }
}

#[test]
fn clients_that_use_the_same_id_stay_apart() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let proxy = in_front_of(&format!("http://{}/mcp", listener.local_addr().unwrap()));
    let [_first, (mut client, mut server)] = [(); 2].map(|()| {
        let client = post(&proxy, "/mcp", LOCAL);
        let mut server = RawConnection::accept(&listener);
        server.until(PING);
        (client, server)
    });
    let mut terminal = proxy.home.start_on_terminal("");
    terminal.wait_for(&["2 pending"]);
    server.send(&format!(
        "{STREAM}{}{}",
        chunk(&format!("data: {PONG}\n\n")),
        chunk("")
    ));
    assert_mentions(&client.rest(), &[PONG]);
    terminal.wait_for(&["1 pending"]);
    assert_eq!(
        summaries(&proxy.home.recording()),
        ["POST ping", "POST ping 200"]
    );
}

#[test]
fn a_clients_disconnect_reaches_the_server() {
    for has_head in [false, true] {
        let (proxy, mut client, mut server) = ping_in_flight();
        if has_head {
            server.send(STREAM);
            client.until("\r\n\r\n");
        }
        drop(client);
        assert_eq!(server.rest(), "");
        proxy
            .home
            .wait_for_recording(|recording| recording.post("ping").closed_by() == Some("client"));
    }
}

#[test]
fn a_servers_disconnect_reaches_the_client_after_all_that_it_sent() {
    let sized = "HTTP/1.1 200 OK\r\ncontent-length: 999\r\n\r\n";
    for start in [
        STREAM.to_owned() + &chunk("data: half"),
        format!("{sized}half"),
    ] {
        let (proxy, mut client, mut server) = ping_in_flight();
        server.send(&start);
        drop(server);
        // No last chunk follows, so the client can tell that it was cut off.
        let received = client.rest();
        assert!(received.trim_end().ends_with("half"), "{received:?}");
        let recording = proxy.home.recording();
        assert_eq!(recording.events("error").len(), 1, "{recording}");
        assert_mentions(&recording.to_string(), &[r#""text":"half","torn":true"#]);
    }
}

#[test]
fn stopping_the_proxy_disconnects_both_sides_and_ends_the_recording() {
    let (proxy, mut client, mut server) = ping_in_flight();
    proxy.signal(Signal::TERM);
    assert_eq!([client.rest(), server.rest()], ["", ""]);
    let recording = proxy.home.recording();
    assert_eq!(recording.events("end").len(), 1, "{recording}");
    assert_eq!(
        recording.post("ping").closed_by(),
        None,
        "neither side is to blame"
    );
}

#[test]
fn a_full_disk_warns_once_and_the_traffic_goes_on() {
    let mock = Mock::start(Request::serve);
    // The limit holds for the log too, and leaves room for it.
    let script = format!("ulimit -f 4; exec \"$0\" proxy --listen 0 {mock}");
    let proxy = HttpServer::start(&["sh", "-c", &script, MCPTICK], "/mcp");
    for _ in 0..30 {
        assert_mentions(&post(&proxy, "/mcp", LOCAL).rest(), &[PONG]);
    }
    eventually(|| {
        (proxy.log().matches("unrecorded").count() == 1)
            .then_some(())
            .ok_or(proxy.log())
    });
}

#[test]
fn an_unreachable_upstream_gives_a_recorded_502() {
    // Use the local port of an open connection, because nothing else can listen on it.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let held = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let proxy = in_front_of(&format!("http://{}/mcp", held.local_addr().unwrap()));
    assert_mentions(
        &post(&proxy, "/mcp", LOCAL).rest(),
        &["HTTP/1.1 502", "refused the connection"],
    );
    let recording = proxy.home.recording();
    assert_eq!(summaries(&recording), ["POST ping 502"]);
    assert_eq!(recording.events("error").len(), 1);
}

#[test]
fn an_https_upstream_is_trusted_only_with_ca_cert() {
    let sandbox = Sandbox::new();
    let mock = Mock::start_with_tls();
    assert_mentions(
        &post(&in_front_of(&mock), "/mcp", LOCAL).rest(),
        &["HTTP/1.1 502", "--ca-cert"],
    );
    assert!(mock.requests().is_empty());

    sandbox.write("ca.pem", PEM);
    let proxy = in_front_of(&format!(
        "--ca-cert '{}' {mock}",
        sandbox.path("ca.pem").display()
    ));
    assert_eq!(sandbox.run(&format!("call t {proxy}")).succeeds(), "hi\n");
}

#[test]
fn a_foreign_host_or_origin_is_refused() {
    let mock = Mock::start(Request::serve);
    let proxy = in_front_of(&mock);
    for (headers, status) in [
        ("host: foreign.example", 403),
        ("host: localhost.foreign.example", 403),
        ("host: localhost\r\norigin: https://foreign.example", 403),
        ("host: localhost\r\norigin: null", 403),
        ("host: localhost\r\nsec-fetch-site: cross-site", 403),
        ("host: [::1]:1\r\norigin: http://localhost:3000", 200),
    ] {
        assert_mentions(
            &post(&proxy, "/mcp", headers).rest(),
            &[&format!("HTTP/1.1 {status}")],
        );
        assert_eq!(
            mock.requests().len(),
            usize::from(status == 200),
            "{headers}"
        );
    }
}

#[test]
fn no_target_leads_away_from_the_upstream() {
    let upstream = Mock::start(Request::serve);
    let other = Mock::start(Request::serve);
    let proxy = in_front_of(&format!("{upstream}?key=1"));
    let [here, there] = [&upstream, &other].map(|mock| mock.origin.trim_start_matches("http://"));
    for (asked, arrived) in [
        ("/", "/mcp?key=1"),
        ("/mcp", "/mcp?key=1"),
        ("/messages?session=2", "/messages?session=2"),
        (&format!("http://{there}/a?b"), "/a?b"),
        (&format!("//{there}/a"), &format!("//{there}/a")),
    ] {
        assert_mentions(
            &post(&proxy, asked, &format!("host: {there}")).rest(),
            &[PONG],
        );
        let request = upstream.requests().pop().unwrap();
        assert_eq!(
            (&*request.target, &*request.header("host")),
            (arrived, here)
        );
    }
    assert!(other.requests().is_empty());
}

#[test]
fn a_redirect_within_the_upstream_stays_on_the_proxy() {
    let mock = Mock::start(|request| match &*request.target {
        "/mcp" => {
            let location = format!("http://{}/mcp/?a=1", request.header("host"));
            Response::empty(307).header("location", &location)
        }
        _ => request.serve(),
    });
    let proxy = in_front_of(&mock);
    assert_mentions(
        &post(&proxy, "/mcp", LOCAL).rest(),
        &["307", "location: /mcp/?a=1\r\n"],
    );
    assert_eq!(
        Sandbox::new().run(&format!("call t {proxy}")).succeeds(),
        "hi\n"
    );
    assert_eq!(
        proxy.home.recording().post("tools/call").summary(),
        "POST tools/call 200"
    );
}

#[test]
fn an_absolute_sse_endpoint_stays_on_the_proxy() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    let proxy = in_front_of(&format!("{origin}/mcp"));
    let mut client = RawConnection::connect(&proxy);
    client.send(&format!("GET /mcp HTTP/1.1\r\n{LOCAL}\r\n\r\n"));
    let mut server = RawConnection::accept(&listener);
    server.until("\r\n\r\n");
    server.send(STREAM);
    let (first, rest) = origin.split_at(9);
    for piece in ["event: endpoint\ndata: ", first, rest, "/messages\n\n"] {
        server.send(&chunk(piece));
    }
    let received = client.until("/messages\n\n");
    assert!(
        received.ends_with("data: \r\nB\r\n/messages\n\n"),
        "{received:?}"
    );
    assert_mentions(
        &proxy.home.recording().to_string(),
        &[&format!("{origin}/messages")],
    );
}

#[test]
fn a_credential_passes_but_is_not_recorded() {
    const SECRET: &str = "correct-horse-battery";
    let mock =
        Mock::start(|request| Response::new(401, "text/plain", &request.header("authorization")));
    let proxy = in_front_of(&mock);
    let answer = post(
        &proxy,
        "/mcp",
        &format!("{LOCAL}\r\nauthorization: Bearer {SECRET}"),
    )
    .rest();
    assert!(
        answer.ends_with(&format!("\r\n\r\nBearer {SECRET}")),
        "{answer}"
    );
    let recording = proxy.home.recording();
    assert!(
        recording.post("ping").header("authorization").is_some(),
        "{recording}"
    );
    assert!(!recording.to_string().contains(SECRET), "{recording}");
}
