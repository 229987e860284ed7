//! Decides what to do when the server refuses a request: retry, refresh, log in, or give up.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::FutureExt as _;
use futures_util::future::{BoxFuture, Shared, WeakShared};
use parking_lot::Mutex;
use rmcp::transport::auth::AuthError;

use super::challenge::BearerChallenge;
use super::context::AuthContext;
use super::error::{ErrorDetail, OAuthError};
use super::issuer::AuthorizationServer;
use super::prompt::LoginHandler;
use super::store::{RegistrationKind, StoredLogin};
use crate::transport::{AuthChallenge, Authorize};

/// How often one request is sent again: enough for a refresh, a login and a login with more scopes.
const MAX_RETRIES: u32 = 3;

/// An attempt to get a new token. Its error is a message without secrets.
type TokenAttempt = BoxFuture<'static, Result<(), String>>;

/// Gives the HTTP transport its tokens. Concurrent requests share one attempt to get a new token.
pub(super) struct OAuthAuthorizer {
    tokens: Arc<TokenProvider>,
    /// The running attempt. The reference is weak, so a login ends when no request waits for it.
    attempt: Mutex<Option<WeakShared<TokenAttempt>>>,
}

/// Finds, refreshes and replaces the token for one server.
struct TokenProvider {
    context: Arc<AuthContext>,
    /// Whether stored tokens are ignored. That lasts until the first login.
    must_log_in: AtomicBool,
    /// The access token from the latest login or refresh.
    newest: Mutex<Option<(String, TokenOrigin)>>,
    /// The last token that was refreshed because it expired. If that refresh failed, the next one
    /// waits for an HTTP 401.
    last_expired: tokio::sync::Mutex<Option<String>>,
}

/// How a token was obtained.
#[derive(Clone, Copy, PartialEq, Eq)]
enum TokenOrigin {
    Login,
    Refresh,
}

impl OAuthAuthorizer {
    pub(super) fn new(context: AuthContext, force_login: bool) -> Self {
        let tokens = TokenProvider {
            context: Arc::new(context),
            must_log_in: force_login.into(),
            newest: Mutex::default(),
            last_expired: tokio::sync::Mutex::default(),
        };
        Self {
            tokens: Arc::new(tokens),
            attempt: Mutex::default(),
        }
    }

    /// Joins the running attempt, or starts one.
    fn join_or_start_attempt(&self, refused: RefusedRequest) -> Shared<TokenAttempt> {
        let mut slot = self.attempt.lock();
        if let Some(attempt) = slot.as_ref().and_then(WeakShared::upgrade)
            && attempt.peek().is_none()
        {
            return attempt;
        }
        let tokens = self.tokens.clone();
        let attempt = async move {
            let result = tokens.obtain_new_token(refused).await;
            result.map_err(|error| tokens.record_failure(&error))
        };
        let attempt = attempt.boxed().shared();
        *slot = attempt.downgrade();
        attempt
    }
}

impl Authorize for OAuthAuthorizer {
    fn token(&self) -> BoxFuture<'_, Option<String>> {
        self.tokens.access_token().boxed()
    }

    fn challenged(&self, challenge: AuthChallenge) -> BoxFuture<'_, Result<(), String>> {
        Box::pin(async move {
            let tokens = &self.tokens;
            let refused = RefusedRequest::record(challenge, &tokens.context);
            refused
                .check_retry_can_help()
                .map_err(|error| tokens.record_failure(&error))?;
            let current = tokens.current_login().map(|login| login.tokens.access);
            if current.is_some() && current != refused.challenge.token {
                // Another request, or another process, has got a token since this request was sent.
                return Ok(());
            }
            self.join_or_start_attempt(refused).await
        })
    }
}

/// An HTTP 401 or 403, with its `WWW-Authenticate` header parsed.
struct RefusedRequest {
    challenge: AuthChallenge,
    bearer: BearerChallenge,
    /// Whether the error is `insufficient_scope`.
    lacks_scope: bool,
    /// The scopes that the header names.
    scopes: Vec<String>,
    detail: ErrorDetail,
}

impl RefusedRequest {
    /// Parses a challenge, and records it.
    fn record(challenge: AuthChallenge, context: &AuthContext) -> Self {
        let bearer = BearerChallenge::parse(challenge.header.as_deref().unwrap_or_default());
        let scopes = bearer.get("scope").unwrap_or_default().split_whitespace();
        let detail = ErrorDetail {
            error: bearer.get("error").map(String::from),
            description: bearer.get("error_description").map(String::from),
        };
        context.log.hide_secrets(&challenge.token);
        context
            .log
            .record("challenge", format!("HTTP {}{detail}", challenge.status));
        Self {
            challenge,
            lacks_scope: bearer.get("error") == Some("insufficient_scope"),
            scopes: scopes.map(String::from).collect(),
            bearer,
            detail,
        }
    }

    /// Fails if another token would not help.
    fn check_retry_can_help(&self) -> Result<(), OAuthError> {
        let challenge = &self.challenge;
        if challenge.status == 403 && challenge.token.is_some() && !self.lacks_scope {
            Err(OAuthError::Forbidden(self.detail.clone()))
        } else if challenge.earlier_refusals >= MAX_RETRIES {
            Err(OAuthError::TooManyRefusals(
                challenge.earlier_refusals + 1,
                self.detail.clone(),
            ))
        } else {
            Ok(())
        }
    }
}

impl TokenProvider {
    /// The token to send with a request. A token that expires soon is refreshed first.
    async fn access_token(&self) -> Option<String> {
        let login = self.current_login()?;
        let token = login.tokens.access.clone();
        if !login.tokens.are_due_for_refresh() {
            return Some(token);
        }
        let _pause = self.context.pause_connect_timeout();
        let mut last_expired = self.last_expired.lock().await;
        if last_expired.as_ref() != Some(&token) {
            let bearer = BearerChallenge::with_resource_metadata(login.resource_metadata);
            let refreshed = match AuthorizationServer::discover(&self.context, &bearer).await {
                Ok(issuer) => self.refresh(&issuer, Some(token.clone())).await,
                Err(error) => Err(error),
            };
            if let Err(error) = refreshed {
                self.context.log.record("refresh", error);
            }
            *last_expired = Some(token);
        }
        // Even an expired token is sent, because only the server's clock decides.
        self.current_login().map(|login| login.tokens.access)
    }

    /// The login whose token is sent. A damaged file is reported only once the server wants a token.
    fn current_login(&self) -> Option<StoredLogin> {
        let latest = self.context.logins().ok()?.into_iter().next();
        latest.filter(|login| self.is_usable(login))
    }

    /// Whether a stored login has the client and the scopes that the user asks for now. No stored
    /// login is usable while a login is forced.
    fn is_usable(&self, login: &StoredLogin) -> bool {
        let settings = &self.context.settings;
        if self.must_log_in.load(Ordering::Relaxed) {
            return false;
        }
        if let Some(id) = &settings.client_id
            && *id != login.client.id
        {
            return false;
        }
        login.covers(&settings.scopes)
    }

    /// Gets a token for a refused request: by a refresh if that can help, and otherwise by a login.
    async fn obtain_new_token(&self, refused: RefusedRequest) -> Result<(), OAuthError> {
        let context = &self.context;
        let login_handler = &context.settings.login_handler;
        let _pause = context.pause_connect_timeout();
        let logins = context.logins()?;
        if login_handler.is_none() && !logins.iter().any(|login| self.is_usable(login)) {
            return Err(self.login_needed("the server needs a login".to_owned(), &[]));
        }
        // Discovery runs each time, because the server may have moved to another issuer.
        let issuer = AuthorizationServer::discover(context, &refused.bearer).await?;
        self.check_client_issuer(&logins, &issuer)?;
        let stored = logins
            .iter()
            .find(|login| login.issuer == issuer.name && self.is_usable(login));

        // These two are for the error message, if the user cannot be asked to log in.
        let mut reason = "the server needs a new login".to_owned();
        let mut wider_scopes = Vec::new();
        let detail = refused.detail;
        match (stored, self.origin_of_refused_token(&refused.challenge)) {
            (Some(stored), _) if refused.lacks_scope => {
                wider_scopes = issuer.scopes(Some(stored)).await;
                if stored.covers(&wider_scopes) {
                    let command = context.command("login", &wider_scopes);
                    return Err(OAuthError::ScopeWithheld { detail, command });
                }
                reason = "the server needs a login with a wider scope".to_owned();
            }
            (Some(stored), Some(TokenOrigin::Login)) if stored.covers(&refused.scopes) => {
                return Err(OAuthError::NewTokenRefused {
                    issuer: issuer.name,
                    detail,
                });
            }
            (Some(stored), None) if stored.tokens.refresh.is_some() => {
                match self.refresh(&issuer, refused.challenge.token).await {
                    Ok(()) => return Ok(()),
                    Err(error) => reason = context.log.record("refresh", error),
                }
            }
            _ => {}
        }
        match login_handler {
            Some(handler) => self.log_in(issuer, handler).await,
            None => Err(self.login_needed(reason, &wider_scopes)),
        }
    }

    /// How the refused token was obtained, if it was obtained for this same request.
    fn origin_of_refused_token(&self, challenge: &AuthChallenge) -> Option<TokenOrigin> {
        let (token, origin) = self.newest.lock().clone()?;
        if challenge.earlier_refusals > 0 && challenge.token == Some(token) {
            Some(origin)
        } else {
            None
        }
    }

    /// Makes sure that a pre-registered client, and its secret, are not sent to another issuer.
    fn check_client_issuer(
        &self,
        logins: &[StoredLogin],
        issuer: &AuthorizationServer,
    ) -> Result<(), OAuthError> {
        let id = self.context.settings.client_id.as_ref();
        match logins.iter().find(|login| Some(&login.client.id) == id) {
            Some(login) if login.issuer != issuer.name => Err(OAuthError::ForeignClient {
                old: login.issuer.clone(),
                new: issuer.name.clone(),
                command: self.context.command("logout", &[]),
            }),
            _ => Ok(()),
        }
    }

    async fn log_in(
        &self,
        issuer: AuthorizationServer,
        handler: &LoginHandler,
    ) -> Result<(), OAuthError> {
        let context = &self.context;
        let is_forced = self.must_log_in.load(Ordering::Relaxed);
        let mut previous = context.login_from(&issuer.name)?;
        let scopes = if is_forced {
            // An issuer that has forgotten a client says so only in the browser. A forced login
            // registers a new client, so that the user can recover from that.
            previous.take_if(|login| login.client.kind == RegistrationKind::Dynamic);
            issuer.scopes(None).await
        } else {
            issuer.scopes(previous.as_ref()).await
        };
        let login = issuer.log_in(scopes, previous.as_ref(), handler).await?;

        *self.newest.lock() = Some((login.tokens.access.clone(), TokenOrigin::Login));
        let store = &context.settings.store;
        let stored = store.lock().await.put(&context.resource, login);
        self.must_log_in.store(false, Ordering::Relaxed);
        // A session can continue with a token in memory, but a forced login exists to store one.
        if is_forced {
            stored
        } else {
            tolerate_unwritable(context, stored)
        }
    }

    /// Replaces the `stale` token.
    async fn refresh(
        &self,
        issuer: &AuthorizationServer,
        stale: Option<String>,
    ) -> Result<(), OAuthError> {
        // Spawned, because a new refresh token would be lost if the caller were dropped before the
        // token is stored.
        let task = tokio::spawn(refresh_and_store(
            self.context.clone(),
            issuer.clone(),
            stale,
        ));
        let token = task.await.map_err(|_| OAuthError::Interrupted)??;
        *self.newest.lock() = Some((token, TokenOrigin::Refresh));
        Ok(())
    }

    /// The error that tells the user how to log in.
    fn login_needed(&self, reason: String, scopes: &[String]) -> OAuthError {
        let settings = &self.context.settings;
        let has_flags = settings.client_id.is_some()
            || settings.client_metadata_url.is_some()
            || !settings.scopes.is_empty();
        let flags = if has_flags {
            ", adding the same OAuth flags"
        } else {
            ""
        };
        OAuthError::LoginNeeded {
            reason,
            command: self.context.command("login", scopes),
            flags,
        }
    }

    /// Records `error`, and returns its message without secrets.
    fn record_failure(&self, error: &OAuthError) -> String {
        self.context.log.record("failed", error)
    }
}

/// Refreshes the `stale` access token under the store's lock, and returns the new one.
async fn refresh_and_store(
    context: Arc<AuthContext>,
    issuer: AuthorizationServer,
    stale: Option<String>,
) -> Result<String, OAuthError> {
    let writer = context.settings.store.lock().await;
    let resource = &context.resource;
    let mut login = context
        .login_from(&issuer.name)?
        .ok_or(OAuthError::NoRefreshToken)?;
    // Whoever held the lock before may have refreshed the token already.
    if stale.as_ref() == Some(&login.tokens.access) {
        match issuer.refresh(&login).await {
            Ok(tokens) => login.tokens = tokens,
            Err(error) => {
                if is_unknown_client(&error) && login.client.kind == RegistrationKind::Dynamic {
                    tolerate_unwritable(&context, writer.forget(resource, &login.issuer))?;
                } else if let OAuthError::Protocol(AuthError::TokenRefreshRejected(_)) = error {
                    login.tokens.refresh = None;
                    tolerate_unwritable(&context, writer.put(resource, login))?;
                }
                return Err(error);
            }
        }
    }
    let token = login.tokens.access.clone();
    tolerate_unwritable(&context, writer.put(resource, login))?;
    Ok(token)
}

/// Whether the issuer no longer knows our client. rmcp reports these error codes only as text.
fn is_unknown_client(error: &OAuthError) -> bool {
    matches!(error, OAuthError::Protocol(AuthError::TokenRefreshFailed(text))
        if text.contains("invalid_client") || text.contains("unauthorized_client"))
}

/// Turns a failure to write the token file into a warning. The store keeps the change in memory.
fn tolerate_unwritable(
    context: &AuthContext,
    stored: Result<(), OAuthError>,
) -> Result<(), OAuthError> {
    match stored {
        Err(error @ OAuthError::Unwritable(..)) => {
            let message = context
                .log
                .record("store", format!("{error}; keeping it in memory"));
            tracing::warn!("{message}");
            Ok(())
        }
        stored => stored,
    }
}
