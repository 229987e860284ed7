//! Logging in: redirects, concurrent requests and client registration.

use std::future::{pending, ready};
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt as _;
use futures_util::future::join_all;
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::{Notify, mpsc};

use super::{OAuthFixture, access_token, assert_fails};
use crate::client::log::HANDSHAKE_CALL;
use crate::client::stopwatch::Stopwatch;
use crate::client::{ClientLog, LoginAnswer};

async fn visit(url: &str) -> u16 {
    let browser = reqwest::Client::builder().no_proxy().build().unwrap();
    browser.get(url).send().await.unwrap().status().as_u16()
}

#[tokio::test]
async fn a_pasted_redirect_logs_in_with_pkce_and_the_resource() {
    let fixture = OAuthFixture::new().await;
    let auth = fixture.connect(fixture.with_user().scope("extra"));
    assert_eq!(auth.token().await, None);
    fixture.refuse(&auth).await.unwrap();
    assert_eq!(auth.token().await, access_token(1));
    assert_eq!(
        fixture.steps(),
        [
            "challenge",
            "discovery",
            "client",
            "login",
            "redirect",
            "token"
        ]
    );

    let state = fixture.mock.state();
    assert_eq!(state.registrations[0]["application_type"], "native");
    assert_eq!(state.logins[0]["scope"], "read extra");
    assert_eq!(state.logins[0]["resource"], fixture.mock.url().as_str());
    assert_eq!(
        state.token_requests[0]["resource"],
        fixture.mock.url().as_str()
    );
}

#[tokio::test]
async fn the_browser_calls_back_and_a_wrong_state_is_ignored() {
    let fixture = OAuthFixture::new().await;
    let (pages, mut shown) = mpsc::unbounded_channel();
    let auth = fixture.connect(fixture.without_user().on_login(move |prompt| {
        pages.send(prompt.url).unwrap();
        pending()
    }));
    let browser = async {
        let redirect = fixture.mock.consent(&shown.recv().await.unwrap());
        assert!(redirect.starts_with("http://127.0.0.1:"));
        assert_eq!(visit(&redirect.replace("state=", "state=x")).await, 400);
        assert_eq!(visit(&redirect).await, 200);
    };
    tokio::join!(fixture.refuse(&auth), browser).0.unwrap();
    assert_eq!(auth.token().await, access_token(1));
}

#[tokio::test]
async fn a_bad_paste_is_asked_for_again_with_the_reason() {
    let fixture = OAuthFixture::new().await;
    let mock = fixture.mock.clone();
    let problems = Arc::new(Mutex::new(Vec::new()));
    let seen = problems.clone();
    let auth = fixture.connect(fixture.without_user().on_login(move |prompt| {
        let redirect = mock.consent(&prompt.url);
        let mut seen = seen.lock();
        seen.extend(prompt.problem);
        ready(LoginAnswer::Redirect(match seen.len() {
            0 => "SECRET-code".to_owned(),
            1 => redirect.replace("state=", "state=x"),
            _ => format!(" {}#_\n", redirect.trim_start_matches("http://")),
        }))
    }));
    fixture.refuse(&auth).await.unwrap();
    let problems = problems.lock();
    assert!(problems[0].contains("not the whole URL") && problems[1].contains("another login"));
}

#[tokio::test]
async fn a_redirect_that_fails_a_check_never_reaches_the_token_endpoint() {
    let fixture = OAuthFixture::new().await;
    let refuse = async |edit| {
        fixture
            .refuse(&fixture.connect(fixture.with_pasting_user(edit)))
            .await
    };
    assert_fails(
        refuse(|url| url.replace("state=", "state=x")).await,
        "another login",
    );
    assert_fails(refuse(|url| url + "%2F").await, "the redirect names http");
    assert_fails(
        refuse(|url| url.replace("iss=", "x=")).await,
        "names no issuer",
    );
    assert_fails(
        refuse(|url| url + "&error=access_denied").await,
        "login (access_denied)",
    );
    let forged = refuse(|url| url + "x&error=call_this_number")
        .await
        .unwrap_err();
    assert!(!forged.contains("call_this_number"), "{forged}");
    assert!(fixture.mock.state().token_requests.is_empty());
}

#[tokio::test]
async fn without_a_handler_the_error_names_the_command_at_once() {
    let fixture = OAuthFixture::new().await;
    let refused = fixture
        .refuse(&fixture.connect(fixture.without_user()))
        .await;
    assert_fails(refused, &format!("`mcptick login {}`", fixture.mock.url()));
    assert!(fixture.mock.state().paths.is_empty());
}

#[tokio::test]
async fn the_wait_for_the_user_is_bounded() {
    let fixture = OAuthFixture::new().await;
    let auth = fixture.connect(fixture.without_user().on_login(|_| async {
        tokio::time::pause();
        LoginAnswer::Wait
    }));
    assert_fails(fixture.refuse(&auth).await, "within 10m");
}

#[tokio::test]
async fn concurrent_challenges_share_one_login() {
    let fixture = OAuthFixture::new().await;
    let auth = fixture.connect(fixture.with_user());
    assert_eq!(
        join_all([(); 3].map(|()| fixture.refuse(&auth))).await,
        [Ok(()), Ok(()), Ok(())]
    );
    // A request that was sent before the login, and refused after it.
    auth.challenged(fixture.mock.unauthorized(None, 0))
        .await
        .unwrap();
    assert_eq!(fixture.mock.state().token_requests.len(), 1);
}

#[tokio::test]
async fn concurrent_challenges_share_an_abort_and_a_later_one_asks_again() {
    let fixture = OAuthFixture::new().await;
    let auth = fixture.connect(
        fixture
            .without_user()
            .on_login(|_| ready(LoginAnswer::Abort)),
    );
    let prompts = || {
        fixture
            .steps()
            .iter()
            .filter(|step| *step == "login")
            .count()
    };
    for result in join_all([(); 3].map(|()| fixture.refuse(&auth))).await {
        assert_fails(result, "cancelled");
    }
    assert_eq!(prompts(), 1);
    assert_fails(fixture.refuse(&auth).await, "cancelled");
    assert_eq!(prompts(), 2);
}

#[tokio::test]
async fn a_login_outlives_the_request_that_started_it_while_another_waits() {
    let fixture = OAuthFixture::new().await;
    let shown = Arc::new(Notify::new());
    let agreed = Arc::new(Notify::new());
    let user = (fixture.mock.clone(), shown.clone(), agreed.clone());
    let auth = fixture.connect(fixture.without_user().on_login(move |prompt| {
        let (mock, shown, agreed) = user.clone();
        async move {
            shown.notify_one();
            agreed.notified().await;
            LoginAnswer::Redirect(mock.consent(&prompt.url))
        }
    }));
    let impatient = async {
        tokio::select! { _ = fixture.refuse(&auth) => unreachable!(), () = shown.notified() => {} }
        agreed.notify_one();
    };
    tokio::join!(impatient, fixture.refuse(&auth)).1.unwrap();
    assert_eq!(fixture.mock.state().registrations.len(), 1);
}

#[tokio::test]
async fn registrations_are_chosen_in_the_order_of_the_specification() {
    const DOCUMENT: &str = "https://client.example/mcptick.json";
    for (id, takes_documents, expected) in [
        (Some("mine"), true, "mine"),
        (None, true, DOCUMENT),
        (None, false, "client-1"),
    ] {
        let fixture = OAuthFixture::new().await;
        let flag = (
            "client_id_metadata_document_supported",
            json!(takes_documents),
        );
        fixture.mock.state().metadata.push(flag);
        let mut oauth = fixture.with_user().client_metadata_url(DOCUMENT);
        if let Some(id) = id {
            oauth = oauth.client_id(id);
        }
        fixture.refuse(&fixture.connect(oauth)).await.unwrap();
        assert_eq!(fixture.mock.state().logins[0]["client_id"], expected);
    }
}

#[tokio::test]
async fn a_config_file_names_the_client_unless_a_flag_does() {
    for (flag, expected) in [(None, "configured"), (Some("flag"), "flag")] {
        let fixture = OAuthFixture::new().await;
        let mut endpoint = fixture.mock.endpoint();
        endpoint.oauth_client.id = Some("configured".to_owned());
        endpoint.oauth_client.scopes = vec!["extra".to_owned()];
        let mut oauth = fixture.with_user();
        if let Some(id) = flag {
            oauth = oauth.client_id(id);
        }
        let log = ClientLog::new(fixture.recorder.clone());
        let auth = oauth.authorizer(&endpoint, &log, false);
        fixture.refuse(&auth).await.unwrap();
        let login = fixture.mock.state().logins[0].clone();
        assert_eq!(login["client_id"], expected);
        assert!(login["scope"].contains("extra"), "{login:?}");
    }
}

#[tokio::test]
async fn a_forced_login_ignores_the_stored_token_and_registration() {
    let fixture = OAuthFixture::new().await;
    fixture.logged_in().await;
    let auth = fixture.connect_to(fixture.mock.url().as_str(), &fixture.with_user(), true);
    assert_eq!(auth.token().await, None);
    fixture.refuse(&auth).await.unwrap();
    assert_eq!(auth.token().await, access_token(2));
    assert_eq!(fixture.mock.state().logins[1]["client_id"], "client-2");
}

#[tokio::test]
async fn the_scope_is_not_taken_from_the_words_of_a_description() {
    let fixture = OAuthFixture::new().await;
    let mut challenge = fixture.mock.unauthorized(None, 0);
    let worded = r#"Bearer error_description="ask with scope=all", "#;
    challenge.header = challenge
        .header
        .map(|header| header.replace("Bearer ", worded));
    fixture
        .connect(fixture.with_user())
        .challenged(challenge)
        .await
        .unwrap();
    assert_eq!(fixture.mock.state().logins[0]["scope"], "read");
}

#[tokio::test]
async fn a_slow_issuer_is_not_taken_for_a_silent_server() {
    let fixture = OAuthFixture::new().await;
    let log = ClientLog::new(fixture.recorder.clone());
    let auth = fixture
        .with_user()
        .authorizer(&fixture.mock.endpoint(), &log, false);
    let mut discovery = auth.challenged(fixture.mock.unauthorized(None, 0));
    assert!((&mut discovery).now_or_never().is_none());

    tokio::time::pause();
    let mut clock = Stopwatch::start(&log.pauses, HANDSHAKE_CALL);
    let second = Duration::from_secs(1);
    assert!(
        tokio::time::timeout(second * 20, clock.expired(Some(second)))
            .await
            .is_err()
    );
    drop(discovery);
    assert!(
        tokio::time::timeout(second * 20, clock.expired(Some(second)))
            .await
            .is_ok()
    );
}

#[tokio::test]
async fn the_assigned_auth_method_is_used_for_the_code_a_refresh_and_a_later_login() {
    const BASIC: &str = "client_secret_basic";
    const POST: &str = "client_secret_post";
    for (assigned, supported, expected) in [
        (
            Some(POST),
            json!([BASIC, POST]),
            vec!["client_id", "client_secret"],
        ),
        (Some(POST), json!(null), vec!["client_id", "client_secret"]),
        (Some(BASIC), json!([POST]), vec!["authorization"]),
        (
            Some("none"),
            json!([BASIC, POST, "none"]),
            vec!["client_id"],
        ),
        (None, json!([BASIC, POST]), vec!["authorization"]),
        (None, json!([POST]), vec!["client_id", "client_secret"]),
    ] {
        let fixture = OAuthFixture::new().await;
        fixture.mock.state().auth_method = assigned;
        fixture
            .mock
            .state()
            .metadata
            .push(("token_endpoint_auth_methods_supported", supported));
        fixture.logged_in().await;
        // Each new connection knows only what the token file says.
        fixture
            .refuse(&fixture.connect(fixture.without_user()))
            .await
            .unwrap();
        fixture.mock.state().refusal = Some("invalid_grant");
        fixture
            .refuse(&fixture.connect(fixture.with_user()))
            .await
            .unwrap();

        let requests = fixture.mock.state().token_requests.clone();
        assert_eq!(requests.len(), 4);
        for request in requests {
            let mut sent = vec!["authorization", "client_id", "client_secret"];
            sent.retain(|name| request.contains_key(*name));
            assert_eq!(sent, expected, "{assigned:?} {}", request["grant_type"]);
        }
    }
}

#[tokio::test]
async fn an_unsupported_auth_method_fails_before_the_user_is_asked() {
    let fixture = OAuthFixture::new().await;
    fixture.mock.state().auth_method = Some("private_key_jwt");
    assert_fails(
        fixture.refuse(&fixture.connect(fixture.with_user())).await,
        "private_key_jwt, which",
    );
    assert_eq!(fixture.steps(), ["challenge", "discovery", "failed"]);
}

#[tokio::test]
async fn a_refused_token_request_leaves_its_error_in_the_recording() {
    let fixture = OAuthFixture::new().await;
    fixture.mock.state().refusal = Some("invalid_client");
    assert_fails(
        fixture.refuse(&fixture.connect(fixture.with_user())).await,
        "invalid_client",
    );
    let recording = fixture.recording();
    let last = recording.lines().last().unwrap();
    assert!(
        last.contains(r#""step":"failed""#) && last.contains("invalid_client"),
        "{last}"
    );
}
