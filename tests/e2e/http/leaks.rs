//! Puts credentials wherever a user can, runs every command, and searches all output for them.
//!
//! Each credential has `SECRET` in it, and the servers quote them back wherever real ones do.

use std::fs;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::json;

use super::credentials::verbose;
use super::login::{consent, protected};
use super::mock::{Mock, Request, Response};
use super::wire::RawConnection;
use crate::support::{HttpServer, MCPTICK, Sandbox, Terminal};

const HEADERS: &str = "-H 'X-Tenant: SECRET-header' -H 'Cookie: a=SECRET-cookie; b=c'";
const QUERY: &str = "?api_key=SECRET%2Bquery";
/// The user's own files, `wrap`'s copy of one, and the store that tokens are meant for.
const MAY_HOLD_SECRETS: [&str; 4] = [".mcp.json", "broken.toml", "data/backups", "data/tokens"];

/// A sandbox that fails the test as soon as a command leaks a credential.
struct LeakCheckedSandbox(Sandbox);

impl LeakCheckedSandbox {
    fn new() -> Self {
        let sandbox = verbose()
            .with_env("BROWSER", "true")
            .with_env("PLANTED", "SECRET-variable")
            .with_env("MCPTICK_CLIENT_SECRET", "SECRET-of-client")
            .with_env("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json")
            .with_env("OTEL_EXPORTER_OTLP_HEADERS", "x-tenant=SECRET-collector");
        sandbox.write(
            "mcptick-calls.toml",
            "version = 1\n[calls.greet]\ntool = \"echo\"\narguments = '{\"text\":\"hi\"}'\n",
        );
        Self(sandbox)
    }

    #[track_caller]
    fn run(&self, code: i32, line: &str) -> String {
        let outcome = self.0.run(line);
        assert_eq!(
            outcome.code(),
            Some(code),
            "{line}\n{}{}",
            outcome.stdout,
            outcome.stderr
        );
        self.search_files();
        outcome.stderr
    }

    /// Runs a command such as `check`, and accepts both a passing and a failing verdict.
    #[track_caller]
    fn run_with_any_verdict(&self, line: &str) {
        let outcome = self.0.run(line);
        assert!(
            matches!(outcome.code(), Some(0 | 1)) && !outcome.stdout.is_empty(),
            "{line}"
        );
        self.search_files();
    }

    /// Quits, and searches each frame and what was copied. Returns how many copies there were.
    #[track_caller]
    fn quit(&self, terminal: Terminal) -> usize {
        let transcript = terminal.quit();
        for frame in transcript.frames().iter() {
            assert_is_clean("a frame", frame);
        }
        self.search_files();
        let copies = transcript.raw.split("\x1b]52;c;").skip(1);
        let decode = |rest: &str| BASE64_STANDARD.decode(rest.split('\x1b').next().unwrap());
        let copies: Vec<_> = copies
            .map(|copy| String::from_utf8(decode(copy).unwrap()))
            .collect();
        for copy in &copies {
            assert_is_clean("a copy", copy.as_ref().unwrap());
        }
        copies.len()
    }

    /// Searches the sandbox's files, which include each command's stdout and stderr.
    #[track_caller]
    fn search_files(&self) {
        search(&self.0);
    }

    /// Runs every command that connects to `target`, and every command that reads the recordings.
    fn run_every_command(&self, target: &str) {
        self.run(
            0,
            &format!("call echo --arg text=hi --record a.jsonl {target}"),
        );
        self.run(
            0,
            &format!("call --saved greet --protocol legacy --record b.jsonl {target}"),
        );
        self.run(0, &format!("list {target}"));
        self.run(0, &format!("request tools/list {target}"));
        self.run(0, &format!("replay a.jsonl --speed max {target}"));
        self.run(2, "replay a.jsonl");
        self.run(0, "mock a.jsonl");
        self.run(0, "diff a.jsonl a.jsonl");
        for format in ["text", "json", "junit"] {
            self.run_with_any_verdict(&format!("check a.jsonl b.jsonl --format {format}"));
        }
        for format in ["mcptick", "markdown", "html", "otlp --payloads"] {
            self.run(0, &format!("export b.jsonl --format {format}"));
        }
        let mut terminal = self.0.start_on_terminal(&format!("connect {target}"));
        terminal.wait_for(&["tools/list", "ok"]);
        terminal.press("cgreet\r");
        terminal.wait_for(&["echo", "ok"]);
        terminal.press("Y");
        terminal.wait_for(&["Copied the mcptick command"]);
        assert_eq!(self.quit(terminal), 1);
        assert!(self.0.path("data/arguments").exists());
    }

    fn configure(&self, server: serde_json::Value) {
        self.0.write(
            ".mcp.json",
            json!({ "mcpServers": { "mine": server } }).to_string(),
        );
    }
}

#[track_caller]
fn search(sandbox: &Sandbox) {
    let spared = MAY_HOLD_SECRETS.map(|name| sandbox.path(name));
    let files = files_in(&sandbox.path(""), &spared);
    assert!(!files.is_empty());
    for file in files {
        let text = String::from_utf8_lossy(&fs::read(&file).unwrap()).into_owned();
        assert_is_clean(
            &file.to_string_lossy(),
            &format!("{}\n{text}", file.display()),
        );
    }
}

fn files_in(directory: &Path, spared: &[PathBuf]) -> Vec<PathBuf> {
    let paths = fs::read_dir(directory)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let below = |path: PathBuf| {
        if path.is_dir() {
            files_in(&path, spared)
        } else {
            vec![path]
        }
    };
    paths
        .filter(|path| !spared.contains(path))
        .flat_map(below)
        .collect()
}

#[track_caller]
fn assert_is_clean(place: &str, text: &str) {
    // A copied command names a variable in place of each credential.
    let text = text
        .replace("MCP_SECRET_", "")
        .replace("MCPTICK_CLIENT_SECRET", "");
    for spelling in [
        "SECRET",
        &BASE64_STANDARD.encode("ada:SECRET-password")[..16],
    ] {
        let leak = text.lines().find(|line| line.contains(spelling));
        assert!(leak.is_none(), "{place} has: {}", leak.unwrap());
    }
}

fn with_login(url: &str) -> String {
    url.replace("://", "://ada:SECRET-password@")
}

/// Adds a slash to the path as web frameworks do, and serves there.
fn redirecting(request: &Request) -> Response {
    let (path, query) = request
        .target
        .split_once('?')
        .unwrap_or((&request.target, ""));
    match path.ends_with('/') {
        true => request.serve(),
        false => Response::empty(307).header("location", &format!("{path}/?{query}")),
    }
}

/// An error page that repeats the whole request, as web frameworks do in development mode.
fn quoting(status: u16) -> Mock {
    Mock::start(move |request| {
        let basic = BASE64_STANDARD.decode(request.header("authorization").replace("Basic ", ""));
        let said = [
            request.target.clone(),
            request.target.replace("%2B", "+"),
            String::from_utf8(basic.unwrap_or_default()).unwrap(),
            ["x-tenant", "x-api-key", "cookie"]
                .map(|name| request.header(name))
                .join(" "),
        ];
        Response::new(status, "text/plain", &said.join(" ")).header("x-debug", &said.join(" "))
    })
}

#[test]
fn a_commands_arguments_and_environment_stay_out_of_everything() {
    let watched = LeakCheckedSandbox::new();
    let script = format!("exec {MCPTICK} demo --serve # --token  'SECRET-script'");
    let arguments = [
        "-c",
        &script,
        "--api-key",
        "SECRET-flag",
        "postgres://app:SECRET/url@db",
    ];
    let command = format!("-- sh {}", shlex::try_join(arguments).unwrap());
    watched.run_every_command(&format!("--env ANY=SECRET-env {command}"));
    watched.run(0, &format!("doctor --env ANY=SECRET-env {command}"));
    watched.run(0, &format!("proxy {command}"));

    let arguments = [&arguments[..], &["${PLANTED}"]].concat();
    watched
        .configure(json!({ "command": "sh", "args": arguments, "env": { "ANY": "SECRET-env" } }));
    for line in ["wrap mine", "list mine", "unwrap mine"] {
        watched.run(0, line);
    }
    let mut home = watched.0.start_on_terminal("");
    home.wait_for(&["mine"]);
    watched.quit(home);
}

#[test]
fn headers_and_urls_stay_out_of_everything() {
    let watched = LeakCheckedSandbox::new();
    let mock = Mock::start(redirecting);
    let url = with_login(&format!("{mock}{QUERY}"));
    watched.run_every_command(&format!("{HEADERS} {url}"));
    watched.run(0, "export b.jsonl --format har");
    watched.run(0, &format!("logout {url}"));
    let mut terminal = watched.0.start_on_terminal("open a.jsonl");
    terminal.wait_for(&["echo", "ok"]);
    terminal.press("\x19");
    terminal.wait_for(&["Copied the curl command"]);
    assert_eq!(watched.quit(terminal), 1);

    let url = format!("{}/${{PLANTED}}/mcp?tenant=${{PLANTED}}", mock.origin);
    watched.configure(
        json!({ "type": "http", "url": url, "headers": { "X-Tenant": "SECRET-header" } }),
    );
    for line in ["call t mine", "wrap mine", "logout mine"] {
        watched.run(0, line);
    }
    watched.run_with_any_verdict("doctor mine");
    let call = mock.received("tools/call").pop().unwrap();
    assert_eq!(call.target, "/SECRET-variable/mcp/?tenant=SECRET-variable");
}

#[test]
fn a_server_that_quotes_the_request_leaks_no_secret() {
    let watched = LeakCheckedSandbox::new();
    for status in [200, 401, 404, 500] {
        let mock = quoting(status);
        let url = with_login(&format!("{mock}{QUERY}"));
        let complaint = watched.run(3, &format!("list {HEADERS} --record a.jsonl {url}"));
        assert!(complaint.contains("api_key=[redacted:"), "{complaint}");
        let code = if status == 200 { 0 } else { 3 };
        watched.run(code, &format!("export a.jsonl --endpoint {url}"));
        watched
            .configure(json!({ "type": "http", "url": format!("{}/${{PLANTED}}", mock.origin) }));
        watched.run(3, "list mine");
    }

    for mock in [200, 403].map(quoting) {
        let proxy = HttpServer::proxy(&with_login(&format!("{mock}{QUERY}")), "/mcp");
        let headers = "-H 'X-Api-Key: SECRET-key' -H 'Cookie: a=SECRET-cookie; b=c' \
                       -H 'X-Tenant: ghp_SECRET-by-its-shape'";
        // The client is told what the server said, and does not know the proxy's credentials.
        Sandbox::new()
            .run(&format!("list {headers} {proxy}"))
            .fails(3, &["SECRET%2Bquery"]);
        proxy
            .home
            .wait_for_recording(|recording| recording.to_string().contains(r#""redacted":true"#));
        search(&proxy.home);
    }
}

#[test]
fn a_credential_is_known_in_other_spellings_and_in_the_reply_to_a_notification() {
    let mock = Mock::start(|request| match &*request.name() {
        "notifications/initialized" => {
            let quotes =
                r"Bearer SECRET ?key=SECRET SECRET/a+b SECRET\/a+b SECRET/a\u002Bb SECRET%2Fa%2Bb";
            Response::new(202, "text/plain", quotes)
        }
        _ => request.serve(),
    });
    let watched = LeakCheckedSandbox::new();
    let headers = "-H 'X-Tenant: SECRET/a+b' -H 'Authorization: Bearer SECRET'";
    watched.run(
        0,
        &format!("list --protocol legacy {headers} {mock}?key=SECRET"),
    );
    assert!(
        watched
            .0
            .recording()
            .to_string()
            .contains(r#""redacted":true"#)
    );
}

#[test]
fn a_login_through_the_proxy_passes_whole_and_leaks_no_secret() {
    let form = "grant_type=authorization_code&code=SECRET-code&code_verifier=SECRET-verifier";
    let tokens = json!({ "access_token": "SECRET-access", "refresh_token": "SECRET-refresh" });
    let answer = tokens.to_string();
    let mock = Mock::start(move |_| Response::json(200, &tokens));
    let proxy = HttpServer::proxy(&mock.to_string(), "/mcp");
    let mut client = RawConnection::connect(&proxy);
    let head = format!("host: localhost\r\ncontent-length: {}", form.len());
    client.send(&format!("POST /token HTTP/1.1\r\n{head}\r\n\r\n{form}"));
    client.until(&answer);
    assert_eq!(mock.requests()[0].body, form);
    proxy
        .home
        .wait_for_recording(|recording| recording.to_string().contains("refresh_token"));
    search(&proxy.home);
}

#[test]
fn the_endpoint_of_an_sse_stream_leaks_no_secret() {
    let mock = Mock::start(|request| {
        let event = format!("event: endpoint\ndata: {}/messages\n\n", request.target);
        Response::new(200, "text/event-stream", &event)
    });
    let watched = LeakCheckedSandbox::new();
    watched.configure(json!({ "type": "sse", "url": format!("{}/${{PLANTED}}", mock.origin) }));
    watched.run(3, "list mine");
    assert!(watched.0.recording().to_string().contains("]/messages"));
}

#[test]
fn an_unfinished_endpoint_event_leaks_no_secret() {
    let mock = Mock::start(|request| {
        let event = format!("event: endpoint\ndata: {}/messages", request.target);
        Response::new(200, "text/event-stream", &event)
    });
    let watched = LeakCheckedSandbox::new();
    watched.configure(json!({ "type": "sse", "url": format!("{}/${{PLANTED}}", mock.origin) }));
    watched.run(3, "list mine");
    assert!(watched.0.recording().to_string().contains("]/messages"));
}

#[test]
fn an_unfinished_endpoint_event_through_the_proxy_leaks_no_secret() {
    let mock = Mock::start(|_| {
        let event = format!("event: endpoint\ndata: /messages{QUERY}");
        Response::new(200, "text/event-stream", &event)
    });
    let proxy = HttpServer::proxy(&format!("{mock}{QUERY}"), "/mcp");
    let mut client = RawConnection::connect(&proxy);
    client.send("GET /mcp HTTP/1.1\r\nhost: localhost\r\n\r\n");
    client.until(QUERY);
    proxy
        .home
        .wait_for_recording(|recording| recording.to_string().contains("/messages"));
    search(&proxy.home);
}

#[test]
fn a_page_that_breaks_off_leaks_no_secret() {
    let mock = Mock::start(|request| {
        let page = format!("<p>{}/unknown", request.target);
        let only_chunk = format!("{:x}\r\n{page}\r\n", page.len());
        Response::new(200, "text/html", &only_chunk).header("transfer-encoding", "chunked")
    });
    let watched = LeakCheckedSandbox::new();
    watched.configure(json!({ "type": "http", "url": format!("{}/${{PLANTED}}", mock.origin) }));
    watched.run(3, "list mine");
    assert!(watched.0.recording().to_string().contains("]/unknown"));
}

#[test]
fn a_login_leaks_no_secret() {
    let watched = LeakCheckedSandbox::new();
    let mock = Mock::start(protected);
    watched.configure(json!({ "type": "http", "url": format!("{}/${{PLANTED}}", mock.origin) }));
    assert!(watched.run(3, "list mine").contains("`mcptick login mine`"));
    let mut terminal = watched.0.start_on_terminal("login mine --client-id c");
    let screen = terminal.wait_until("the prompt", |screen| screen.contains("URL here:"));
    let redirect = consent(&screen);
    terminal.press(&format!("{redirect}\r"));
    // The terminal echoes what was pasted.
    assert_is_clean("the screen", &terminal.finish(0).raw.replace(&redirect, ""));
    watched.run_every_command("mine");
    watched.run(0, "export b.jsonl --format har");
}

#[test]
fn a_mistake_is_not_quoted_with_its_credentials() {
    let watched = LeakCheckedSandbox::new();
    watched.0.write(
        "broken.toml",
        "[servers.mine]\nenv = { KEY = \"SECRET-file }\n",
    );
    watched.0.write(
        ".mcp.json",
        r#"{"mcpServers":{"mine":{"env":{"KEY":SECRET-file}}}}"#,
    );
    for line in [
        "https://ada:SECRET@example.invalid/mcp",
        "list ada:SECRET@127.0.0.1:1/mcp",
        "list http://ada:SECRET/x@127.0.0.1:1/mcp",
        "list ftp://127.0.0.1:1/?token=SECRET",
        "list node server.js --token=SECRET",
        "list --deadline http://ada:SECRET@127.0.0.1:1",
        "list -H 'Authorization Bearer SECRET' http://127.0.0.1:1",
        "list -H 'Authorization: Bearer SECRET\u{1}' http://127.0.0.1:1",
        "list --env ghp_SECRETSECRETSECRET -- true",
        "list mine",
        "list mine --config broken.toml",
        "proxy node API_KEY=SECRET",
        "proxy --listen http://ada:SECRET@127.0.0.1:1 8080",
        "wrap http://ada:SECRET@127.0.0.1:1",
        "check http://ada:SECRET@127.0.0.1:1",
        "replay http://ada:SECRET@127.0.0.1:1",
    ] {
        watched.run(2, line);
    }
    watched.run(3, "list -- 'no-such-server --api-key SECRET'");
}
