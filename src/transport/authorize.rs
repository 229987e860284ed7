//! What the HTTP transport needs from whoever holds the tokens.

use futures_util::future::BoxFuture;

/// Supplies bearer tokens for one server. Any number of requests may ask at once.
pub(crate) trait Authorize: Send + Sync {
    /// The token to send, refreshed if it has expired. It never involves the user.
    fn token(&self) -> BoxFuture<'_, Option<String>>;

    /// Gets a better token after a refusal. `Ok` means that the request is worth sending again;
    /// `Err` tells the user why not, and what to do.
    fn challenged(&self, challenge: Challenge) -> BoxFuture<'_, Result<(), String>>;
}

/// A 401, or a 403 with `WWW-Authenticate`.
pub(crate) struct Challenge {
    pub(crate) status: u16,
    /// Every `WWW-Authenticate` header, joined by commas.
    pub(crate) header: Option<String>,
    /// The token that the request carried.
    pub(crate) token: Option<String>,
    /// How often this same request was refused before.
    pub(crate) earlier_refusals: u32,
}
