//! The address of an HTTP server, with the headers and certificates that are needed to reach it.

use std::time::Duration;
use std::{fmt, io};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use reqwest::Certificate;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use url::{Host, Url};

use super::RequestSecrets;
use crate::protocol::OAuthClient;
use crate::recording::TransportKind;
use crate::recording::redact;
use crate::text;

/// How long an idle connection is kept. Node and uvicorn close theirs after 5 s. A request that is
/// sent at that moment would be lost, because a POST cannot be retried safely.
const MAX_IDLE: Duration = Duration::from_secs(2);

/// A server that speaks MCP over HTTP.
///
/// It is reached through the proxy in `HTTP_PROXY`, `HTTPS_PROXY` or `ALL_PROXY`, unless `NO_PROXY`
/// exempts it, and TLS trusts the system's roots.
#[derive(Clone)]
pub struct Endpoint {
    pub(crate) url: Url,
    pub(crate) headers: HeaderMap,
    /// Certificates to trust in addition to the system's.
    pub(crate) roots: Vec<Certificate>,
    /// `None` if the transport is to be detected.
    pub(crate) transport: Option<HttpTransport>,
    /// The server's name in a config file.
    pub(crate) name: Option<String>,
    /// The URL to display and record, if it differs from the real one.
    shown: Option<String>,
    /// The OAuth client that the server's entry in a config file names.
    pub(crate) oauth_client: OAuthClient,
}

/// The ways to carry MCP over HTTP.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum HttpTransport {
    /// Streamable HTTP, of either era.
    Streamable,
    /// HTTP+SSE, from 2024-11-05.
    Sse,
}

/// Why an [`Endpoint`] cannot be made. No message repeats a credential.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum InvalidEndpoint {
    /// The URL is invalid, for this reason.
    #[error("not a valid URL: {0}")]
    Url(String),
    /// The header with this name is invalid.
    #[error("the header \"{}\" has a character that HTTP does not allow there", text::escape(.0))]
    Header(String),
    /// The bytes hold no certificate.
    #[error("no certificate found; a PEM file has a line -----BEGIN CERTIFICATE-----")]
    Certificate,
}

impl Endpoint {
    /// An `http` or `https` URL. A user and password in it are sent as basic authentication.
    pub fn new(url: &str) -> Result<Self, InvalidEndpoint> {
        let mut url = Url::parse(url).map_err(|error| InvalidEndpoint::Url(error.to_string()))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(InvalidEndpoint::Url(
                "it must start with http:// or https://".to_owned(),
            ));
        }
        let credentials = format!("{}:{}", url.username(), url.password().unwrap_or_default());
        _ = url.set_username("");
        _ = url.set_password(None);
        url.set_fragment(None);
        let endpoint = Self {
            url,
            headers: HeaderMap::new(),
            roots: Vec::new(),
            transport: None,
            name: None,
            shown: None,
            oauth_client: OAuthClient::default(),
        };
        if credentials == ":" {
            return Ok(endpoint);
        }
        let credentials: Vec<u8> = percent_encoding::percent_decode_str(&credentials).collect();
        endpoint.header(
            AUTHORIZATION.as_str(),
            &format!("Basic {}", BASE64_STANDARD.encode(credentials)),
        )
    }

    /// Adds a header to every request to this origin. Its value is never recorded.
    pub fn header(mut self, name: &str, value: &str) -> Result<Self, InvalidEndpoint> {
        // If the user left out the colon, the rest of `name` may be a secret value.
        let first_word = name.split([' ', '=']).next().unwrap_or_default();
        let invalid = || InvalidEndpoint::Header(first_word.to_owned());
        let name = HeaderName::try_from(name.trim()).map_err(|_| invalid())?;
        let mut value = HeaderValue::try_from(value.trim()).map_err(|_| invalid())?;
        value.set_sensitive(true);
        self.headers.append(name, value);
        Ok(self)
    }

    /// Also trusts the certificates in a PEM file's contents.
    pub fn trust(mut self, pem: &[u8]) -> Result<Self, InvalidEndpoint> {
        let pem = text::decode_file(pem).unwrap_or_default();
        let roots = Certificate::from_pem_bundle(pem.as_bytes()).unwrap_or_default();
        if roots.is_empty() {
            return Err(InvalidEndpoint::Certificate);
        }
        self.roots.extend(roots);
        Ok(self)
    }

    /// Uses this transport instead of detecting it.
    #[must_use]
    pub fn transport(self, transport: HttpTransport) -> Self {
        Self {
            transport: Some(transport),
            ..self
        }
    }

    /// Builds an HTTP client that trusts this endpoint's certificates.
    pub(crate) fn client(&self) -> io::Result<reqwest::Client> {
        let mut client = client_builder(&self.roots).build();
        if client.is_err() && self.url.scheme() == "http" {
            // A small container may have no CA certificates, and plain HTTP needs none.
            client = client_builder(&[]).tls_certs_only([]).build();
        }
        client.map_err(|error| {
            let cause =
                std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string);
            io::Error::other(format!(
                "cannot set up TLS: {cause}; install CA certificates or pass --ca-cert"
            ))
        })
    }

    /// Sets the server's name and the URL to display. `shown` has a config file's variables
    /// unexpanded, because their values may be secret.
    pub(crate) fn known_as(self, name: &str, shown: String) -> Self {
        Self {
            name: Some(name.to_owned()),
            shown: Some(shown),
            ..self
        }
    }

    /// The transport that is tried first.
    pub(crate) fn kind(&self) -> TransportKind {
        if self.transport == Some(HttpTransport::Sse) {
            TransportKind::Sse
        } else {
            TransportKind::Http
        }
    }

    /// Whether the user has supplied credentials of their own, which OAuth must not replace.
    pub(crate) fn has_authorization(&self) -> bool {
        self.headers.contains_key(AUTHORIZATION)
    }

    /// The parts of the URL that [`shown`](Self::shown) leaves out.
    pub(crate) fn url_secrets(&self) -> RequestSecrets {
        RequestSecrets::in_url(&self.url, &self.shown())
    }

    /// The URL without credentials, for display and for recordings.
    pub(crate) fn shown(&self) -> String {
        redact::url(self.shown.as_deref().unwrap_or(self.url.as_str()))
    }
}

/// Whether a URL names this machine.
pub(crate) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// A reqwest client with no automatic redirects, retries, decompression or timeouts, even if another
/// crate turns on those features. mcptick does these things itself, so that it can record them.
pub(crate) fn client_builder(roots: &[Certificate]) -> reqwest::ClientBuilder {
    let builder = reqwest::Client::builder()
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        .http1_only()
        .no_gzip()
        .no_deflate()
        .no_brotli()
        .no_zstd()
        .pool_idle_timeout(MAX_IDLE)
        .tls_certs_merge(roots.iter().cloned());
    // In NO_PROXY, reqwest applies `*` only to host names, and would still proxy 127.0.0.1.
    let exempt_hosts = std::env::var("NO_PROXY").or_else(|_| std::env::var("no_proxy"));
    if exempt_hosts.is_ok_and(|hosts| hosts.split(',').any(|host| host.trim() == "*")) {
        builder.no_proxy()
    } else {
        builder
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Endpoint").field(&self.shown()).finish()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use tokio::io::{AsyncReadExt as _, AsyncWriteExt as _};

    use super::Endpoint;

    #[tokio::test]
    async fn an_idle_connection_is_closed_before_the_server_closes_it() {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/mcp", listener.local_addr().unwrap());
        let client = Endpoint::new(&url).unwrap().client().unwrap();
        let server = async {
            let (mut socket, _) = listener.accept().await.unwrap();
            socket.read_u8().await.unwrap();
            socket
                .write_all(b"HTTP/1.1 204 No Content\r\n\r\n")
                .await
                .unwrap();
            socket.read_to_end(&mut Vec::new()).await.unwrap();
        };
        // By default it would be kept for 90 s.
        let closed = tokio::time::timeout(Duration::from_secs(60), server);
        let (closed, response) = tokio::join!(closed, client.get(&url).send());
        assert_eq!((closed, response.unwrap().status().as_u16()), (Ok(()), 204));
    }
}
