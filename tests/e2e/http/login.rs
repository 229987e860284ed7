//! OAuth from the command line. Every secret that the mock makes up has `SECRET` in it.

use std::collections::HashMap;

use serde_json::json;
use url::Url;

use super::credentials::{assert_no_secret_was_written, verbose};
use super::mock::{Mock, Request, Response};
use crate::lasting::Session;
use crate::support::{Sandbox, assert_mentions};

/// A server that wants a token, and is its own authorization server.
pub(super) fn protected(request: &Request) -> Response {
    let origin = format!("http://{}", request.header("host"));
    let json = match &*request.target {
        "/about" => json!({ "resource": origin, "authorization_servers": [origin] }),
        "/.well-known/oauth-authorization-server" => json!({
            "issuer": origin,
            "authorization_endpoint": format!("{origin}/page"),
            "token_endpoint": format!("{origin}/tokens"),
            "registration_endpoint": format!("{origin}/clients"),
            "code_challenge_methods_supported": ["S256"],
        }),
        "/clients" => json!({
            "client_id": "c",
            "client_secret": "SECRET-client",
            "redirect_uris": request.json()["redirect_uris"],
        }),
        "/tokens" if request.body.contains("code=SECRET-code") => json!({
            "token_type": "Bearer",
            "access_token": "SECRET-access",
            "refresh_token": "SECRET-refresh",
        }),
        _ if request.header("authorization") == "Bearer SECRET-access" => return request.serve(),
        _ => {
            let challenge = format!(r#"Bearer resource_metadata="{origin}/about""#);
            return Response::empty(401).header("www-authenticate", &challenge);
        }
    };
    Response::json(200, &json)
}

/// Where the browser would be sent from the login page that is on the screen.
pub(super) fn consent(screen: &str) -> String {
    let page = screen
        .split_whitespace()
        .find(|word| word.contains("/page?"))
        .unwrap();
    let query: HashMap<_, _> = Url::parse(page)
        .unwrap()
        .query_pairs()
        .into_owned()
        .collect();
    format!(
        "{}?code=SECRET-code&state={}",
        query["redirect_uri"], query["state"]
    )
}

#[test]
fn a_needed_login_without_a_terminal_is_an_error_that_gives_the_command() {
    let sandbox = Sandbox::new();
    let mock = Mock::start(protected);
    sandbox
        .run(&format!("call t {mock}"))
        .fails(3, &["401", &format!("mcptick login {mock}")]);
    sandbox
        .run(&format!("login {mock}"))
        .fails(2, &["needs a terminal"]);
}

#[test]
fn a_call_in_a_session_that_needs_a_login_gives_the_command() {
    let mock = Mock::start(|request| {
        if request.target != "/mcp" || request.body.contains("tools/call") {
            protected(request)
        } else {
            request.serve()
        }
    });
    Session::start(&mock.to_string())
        .run("call t")
        .fails(1, &["401", &format!("mcptick login {mock}")]);
}

#[test]
fn a_pasted_redirect_logs_in_until_logout() {
    let sandbox = verbose().with_env("BROWSER", "true");
    let mock = Mock::start(protected);
    let mut terminal = sandbox.start_on_terminal(&format!("login {mock}"));
    let screen = terminal.wait_until("the prompt", |screen| screen.contains("URL here:"));
    terminal.press("not a redirect\r");
    terminal.wait_for(&["paste it again"]);
    terminal.press(&format!("{}\r", consent(&screen)));
    assert_mentions(&terminal.finish(0).screen, &["Logged in"]);
    assert!(
        sandbox
            .recording()
            .events("auth")
            .iter()
            .any(|event| event["step"] == "token")
    );

    assert_eq!(sandbox.run(&format!("call t {mock}")).succeeds(), "hi\n");
    assert_mentions(
        sandbox.run(&format!("logout {mock}")).succeeds(),
        &["Removed 1 token"],
    );
    sandbox
        .run(&format!("call t {mock}"))
        .fails(3, &["mcptick login"]);
    assert_no_secret_was_written(&sandbox);
}
