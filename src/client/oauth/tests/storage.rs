//! The token files.

use std::fs;
use std::os::unix::fs::PermissionsExt as _;

use serde_json::json;

use super::{OAuthFixture, access_token, assert_fails};
use crate::client::OAuth;

#[tokio::test]
async fn the_file_is_private_and_has_the_documented_format() {
    let fixture = OAuthFixture::new().await;
    fixture.mock.state().expires_in = Some(3600);
    fixture.logged_in().await;
    let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!(
        (mode(fixture.token_dir()), mode(fixture.token_file())),
        (0o700, 0o600)
    );

    let stored = fixture.stored();
    let login = &stored["logins"][0];
    let expected = json!({
        "version": 1,
        "resource": fixture.mock.url().as_str(),
        "logins": [{
            "issuer": fixture.mock.issuer(),
            "resource_metadata": format!("{}/about", fixture.mock.origin),
            "client": {
                "kind": "dynamic",
                "id": "client-1",
                "secret": "SECRET-of-client",
                "port": login["client"]["port"].as_u64().unwrap(),
            },
            "scopes": ["read"],
            "tokens": {
                "access": "SECRET-access-1",
                "refresh": "SECRET-refresh-1",
                "issued_at": login["tokens"]["issued_at"].as_u64().unwrap(),
                "expires_in": 3600,
            },
        }],
    });
    assert_eq!(stored, expected);
}

#[tokio::test]
async fn a_token_is_offered_only_for_its_server_client_and_scopes() {
    let fixture = OAuthFixture::new().await;
    fixture.logged_in().await;
    let token = async |oauth: OAuth, path| {
        let server = fixture.mock.url().join(path).unwrap();
        fixture
            .connect_to(server.as_str(), &oauth, false)
            .token()
            .await
    };
    assert_eq!(
        token(fixture.without_user().scope("read"), "/mcp#top").await,
        access_token(1)
    );
    assert_eq!(token(fixture.without_user(), "/other").await, None);
    assert_eq!(token(fixture.without_user(), "/mcp?tenant=2").await, None);
    assert_eq!(
        token(fixture.without_user().scope("write"), "/mcp").await,
        None
    );
    assert_eq!(
        token(fixture.without_user().client_id("mine"), "/mcp").await,
        None
    );
}

#[tokio::test]
async fn logout_removes_the_tokens_of_every_issuer() {
    let fixture = OAuthFixture::new().await;
    let auth = fixture.logged_in().await;
    fixture.mock.state().tenant = "two";
    fixture.refuse(&auth).await.unwrap();
    let logout = async || {
        fixture
            .without_user()
            .logout(&fixture.mock.endpoint())
            .await
            .unwrap()
    };
    assert_eq!((logout().await, logout().await), (2, 0));
    assert_eq!(auth.token().await, None);
    assert_eq!(fs::read_dir(fixture.token_dir()).unwrap().count(), 0);
}

#[tokio::test]
async fn without_a_directory_clones_share_tokens_in_memory() {
    let fixture = OAuthFixture::new().await;
    let mut oauth = fixture.with_user();
    oauth.settings.store = Default::default();
    fixture
        .refuse(&fixture.connect(oauth.clone()))
        .await
        .unwrap();
    assert_eq!(fixture.connect(oauth).token().await, access_token(1));
    assert!(!fixture.token_dir().exists());
}

#[tokio::test]
async fn a_file_that_cannot_be_used_is_reported_and_left_alone() {
    let fixture = OAuthFixture::new().await;
    let auth = fixture.logged_in().await;
    for (contents, problem) in [
        ("", "damaged"),
        (r#"{"version":1,"logins":"SECRET"}"#, "damaged at line 1)"),
        (r#"{"version":2}"#, "format version 2"),
        (
            r#"{"version":1,"resource":"x","logins":[]}"#,
            "another server",
        ),
    ] {
        fs::write(fixture.token_file(), contents).unwrap();
        assert_fails(fixture.refuse(&auth).await, problem);
        assert_eq!(fs::read_to_string(fixture.token_file()).unwrap(), contents);
    }
    assert_eq!(
        fixture
            .without_user()
            .logout(&fixture.mock.endpoint())
            .await
            .unwrap(),
        1
    );
    fixture.refuse(&auth).await.unwrap();
}

#[tokio::test]
async fn an_unwritable_directory_fails_only_a_forced_login() {
    let fixture = OAuthFixture::new().await;
    fs::write(fixture.token_dir(), "a file in the way").unwrap();
    assert_eq!(fixture.logged_in().await.token().await, access_token(1));
    assert_eq!(fixture.steps().last().unwrap(), "store");
    let forced = fixture.connect_to(fixture.mock.url().as_str(), &fixture.with_user(), true);
    assert_fails(fixture.refuse(&forced).await, "cannot store the token");
}

#[test]
fn the_frozen_tokens_are_read() {
    let directory = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/frozen/v1/tokens");
    let store = crate::client::oauth::store::TokenStore::in_directory(directory.into());
    let logins = store
        .load(&"http://127.0.0.1:48431/mcp".parse().unwrap())
        .unwrap();
    let [login] = &logins[..] else {
        panic!("{} logins", logins.len())
    };
    assert!(
        login
            .secrets()
            .eq(["made-up-access", "made-up-refresh", "made-up-secret"])
    );
    assert_eq!((&*login.client.id, login.client.port), ("c-1", 40997));
    assert_eq!(
        login.resource_metadata.as_deref(),
        Some("http://127.0.0.1:48431/about")
    );
    assert_eq!(login.scopes, ["notes:read"]);
    assert_eq!(
        (login.tokens.issued_at, login.tokens.expires_in),
        (1_798_222_414, Some(3600))
    );
}

#[test]
fn the_frozen_auth_method_is_read() {
    use crate::client::oauth::store::{TokenAuthMethod, TokenStore};

    let directory = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/frozen/v1-additions/tokens"
    );
    let logins = TokenStore::in_directory(directory.into())
        .load(&"http://127.0.0.1:48432/mcp".parse().unwrap())
        .unwrap();
    assert!(logins[0].client.auth_method == Some(TokenAuthMethod::ClientSecretPost));
    assert!(logins[0].secrets().eq(["made-up-access", "made-up-secret"]));
}
