//! The OAuth client that a server's entry in a config file names.

/// How to log in to one server. Flags on the command line override these values.
#[derive(Clone, Default)]
pub(crate) struct OAuthClient {
    pub(crate) id: Option<String>,
    pub(crate) secret: Option<String>,
    pub(crate) callback_port: Option<u16>,
    pub(crate) scopes: Vec<String>,
}
