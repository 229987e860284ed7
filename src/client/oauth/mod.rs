//! OAuth for HTTP servers. This is the only module that uses rmcp, which implements the protocol.
//!
//! When the server refuses a request, `authorizer` decides between a refresh and a login, `issuer`
//! carries that out, and `store` keeps the tokens. `docs/protocol.md#oauth` describes the behaviour
//! and the token files.

mod auth_log;
mod authorizer;
mod callback;
mod challenge;
mod context;
mod error;
mod http;
mod issuer;
mod prompt;
mod store;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::sync::Arc;
use std::{fmt, io};

pub use self::prompt::{LoginAnswer, LoginPrompt};

use self::authorizer::OAuthAuthorizer;
use self::context::{AuthContext, OAuthSettings};
use self::prompt::LoginHandler;
use self::store::TokenStore;
use super::log::ClientLog;
use crate::transport::{Authorize, Endpoint};

/// How to get tokens from a server that asks for OAuth. Clones share their tokens.
///
/// By default tokens stay in memory, the client registers itself, and a login fails because
/// there is no [way to ask the user](Self::on_login).
///
/// ```
/// use mcptick::client::{LoginAnswer, OAuth};
///
/// let oauth = OAuth::default().token_dir("tokens").scope("files:read").on_login(async |prompt| {
///     eprintln!("Log in at {}", prompt.url);
///     LoginAnswer::Wait
/// });
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct OAuth {
    settings: OAuthSettings,
}

impl OAuth {
    /// Keeps tokens in this directory, in files that only their owner can read.
    pub fn token_dir(mut self, directory: impl Into<PathBuf>) -> Self {
        self.settings.store = TokenStore::in_directory(directory.into());
        self
    }

    /// Uses a client that was registered with the authorization server beforehand.
    pub fn client_id(mut self, id: impl Into<String>) -> Self {
        self.settings.client_id = Some(id.into());
        self
    }

    /// The secret that goes with [`client_id`](Self::client_id). It is stored with the tokens.
    pub fn client_secret(mut self, secret: impl Into<String>) -> Self {
        self.settings.client_secret = Some(secret.into());
        self
    }

    /// The `https` URL of a client ID metadata document, for authorization servers that accept one.
    pub fn client_metadata_url(mut self, url: impl Into<String>) -> Self {
        self.settings.client_metadata_url = Some(url.into());
        self
    }

    /// Asks for a scope, or several with spaces between them, beyond those that the server names.
    pub fn scope(mut self, scope: impl AsRef<str>) -> Self {
        self.settings
            .scopes
            .extend(scope.as_ref().split_whitespace().map(str::to_owned));
        self
    }

    /// The port in the redirect URI, `http://127.0.0.1:PORT/callback`. The default, 0, means the
    /// port of the last login, or else any free one.
    pub fn callback_port(mut self, port: u16) -> Self {
        self.settings.callback_port = port;
        self
    }

    /// Lets host names resolve to private addresses, as on a company's network. It is off by default, so
    /// that a server cannot direct requests at that network.
    pub fn allow_private_addresses(mut self, allow: bool) -> Self {
        self.settings.allows_private_addresses = allow;
        self
    }

    /// Sets how the user is sent to log in.
    ///
    /// The future of `ask` is dropped if the browser calls back first. After a wrong
    /// [redirect](LoginAnswer::Redirect), `ask` is called again, at most five times in all.
    pub fn on_login<F>(mut self, ask: impl Fn(LoginPrompt) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = LoginAnswer> + Send + 'static,
    {
        self.settings.login_handler = Some(LoginHandler::new(ask));
        self
    }

    /// Forgets the tokens and registrations for a server, without telling their issuer.
    ///
    /// Returns how many tokens there were. An access token and its refresh token count as one, and
    /// so does a damaged file.
    pub async fn logout(&self, server: &Endpoint) -> io::Result<usize> {
        self.settings.store.lock().await.remove(&server.url)
    }

    /// The source of tokens for one server. With `force_login`, stored tokens are not used.
    pub(crate) fn authorizer(
        &self,
        server: &Endpoint,
        log: &ClientLog,
        force_login: bool,
    ) -> Arc<dyn Authorize> {
        let mut settings = self.settings.clone();
        let configured = server.oauth_client.clone();
        if settings.client_id.is_none() && configured.id.is_some() {
            settings.client_id = configured.id;
            settings.client_secret = settings.client_secret.or(configured.secret);
        }
        if settings.callback_port == 0 {
            settings.callback_port = configured.callback_port.unwrap_or(0);
        }
        settings.scopes.extend(configured.scopes);
        let context = AuthContext::new(settings, server, log);
        Arc::new(OAuthAuthorizer::new(context, force_login))
    }
}

impl fmt::Debug for OAuth {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("OAuth")
            .field("token_dir", &self.settings.store.directory())
            .field("client_id", &self.settings.client_id)
            .field("client_metadata_url", &self.settings.client_metadata_url)
            .field("scopes", &self.settings.scopes)
            .field("callback_port", &self.settings.callback_port)
            .finish_non_exhaustive()
    }
}
