//! The HTTP client that rmcp's requests go through.
//!
//! The server chooses most of their URLs, so each address is checked against rmcp's policy. rmcp's
//! own client checks that too, but it accepts no extra certificates and does not report its requests.

use std::net::SocketAddr;
use std::time::Duration;

use hyper::header::{AUTHORIZATION, CONTENT_TYPE, LOCATION};
use hyper::{Method, StatusCode};
use oauth2::{HttpRequest, HttpResponse};
use parking_lot::Mutex;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use rmcp::transport::auth::{
    OAuthAddressPolicy, OAuthHttpClient, OAuthHttpClientFuture, OAuthHttpRedirectPolicy,
    OAuthHttpRequest,
};
use url::{Url, form_urlencoded};

use super::auth_log::AuthLog;
use super::context::AuthContext;
use super::error::with_causes;
use crate::transport::{client_builder, is_loopback};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
/// The most bytes of a response. Metadata and tokens are far smaller.
const MAX_BODY: usize = 1 << 20;
const MAX_REDIRECTS: usize = 5;
const PROXY_VARIABLES: [&str; 6] = [
    "HTTP_PROXY",
    "http_proxy",
    "HTTPS_PROXY",
    "https_proxy",
    "ALL_PROXY",
    "all_proxy",
];
/// The form fields and JSON members in which OAuth carries secrets.
const SECRET_FIELDS: [&str; 6] = [
    "access_token",
    "client_secret",
    "code_verifier",
    "id_token",
    "refresh_token",
    "registration_access_token",
];

/// Why a request to an authorization server got no usable response.
#[derive(Debug, thiserror::Error)]
pub(super) enum AuthHttpError {
    #[error("this is not an https URL")]
    Insecure,
    #[error(
        "{0} is an internal address, to which this server may not direct a login; if it is on a \
         private network that you trust, pass --allow-private-auth"
    )]
    Internal(String),
    #[error("the response is larger than 1 MiB")]
    TooLarge,
    #[error("{}", with_causes(.0))]
    Request(reqwest::Error),
}

impl From<reqwest::Error> for AuthHttpError {
    fn from(error: reqwest::Error) -> Self {
        Self::Request(error.without_url())
    }
}

/// Sends the requests of discovery, registration and the token endpoint, and records each one.
pub(super) struct AuthHttpClient {
    client: reqwest::Client,
    policy: OAuthAddressPolicy,
    resource: Url,
    log: AuthLog,
    /// The `token_endpoint_auth_method` in the latest JSON response.
    auth_method: Mutex<Option<String>>,
}

impl AuthHttpClient {
    pub(super) fn new(context: &AuthContext) -> reqwest::Result<Self> {
        let mut policy = OAuthAddressPolicy::new(&context.resource);
        if context.settings.allows_private_addresses {
            policy = policy.allowing_private_addresses();
        }
        let client = client_builder(&context.extra_roots)
            .user_agent(concat!(
                env!("CARGO_PKG_NAME"),
                "/",
                env!("CARGO_PKG_VERSION")
            ))
            .timeout(REQUEST_TIMEOUT)
            .dns_resolver(CheckingResolver {
                policy,
                proxies: proxy_hosts(),
            })
            .build()?;
        Ok(Self {
            client,
            policy,
            resource: context.resource.clone(),
            log: context.log.clone(),
            auth_method: Mutex::default(),
        })
    }

    /// After a registration: the authentication method that it assigned, which rmcp does not return.
    pub(super) fn assigned_auth_method(&self) -> Option<String> {
        self.auth_method.lock().clone()
    }

    /// Sends a request. With `follows_redirects`, the redirects that keep the method are followed.
    pub(super) async fn send(
        &self,
        request: HttpRequest,
        follows_redirects: bool,
    ) -> Result<HttpResponse, AuthHttpError> {
        let fields = form_urlencoded::parse(request.body());
        let secrets = fields.filter(|(name, _)| SECRET_FIELDS.contains(&name.as_ref()));
        self.log.hide_secrets(secrets.map(|(_, value)| value));
        let basic = request
            .headers()
            .get(AUTHORIZATION)
            .and_then(|value| value.to_str().ok());
        self.log
            .hide_secrets(basic.and_then(|value| value.strip_prefix("Basic ")));

        let mut request = reqwest::Request::try_from(request)?;
        let mut redirects_left = if follows_redirects { MAX_REDIRECTS } else { 0 };
        loop {
            let method = request.method().clone();
            let url = request.url().clone();
            let copy = request.try_clone();
            let result = self.send_once(request).await;
            self.record(&method, &url, &result);
            let response = result?;
            match (copy, redirect_target(&url, &response)) {
                (Some(copy), Some(target)) if redirects_left > 0 => {
                    request = copy;
                    *request.url_mut() = target;
                }
                _ => return Ok(response),
            }
            redirects_left -= 1;
        }
    }

    async fn send_once(&self, request: reqwest::Request) -> Result<HttpResponse, AuthHttpError> {
        let url = request.url();
        if !is_secure(url, &self.resource) {
            return Err(AuthHttpError::Insecure);
        }
        if !self.policy.allows_url(url) {
            return Err(AuthHttpError::Internal(
                url.host_str().unwrap_or_default().to_owned(),
            ));
        }
        let mut received = self.client.execute(request).await?;
        let mut response = HttpResponse::default();
        *response.status_mut() = received.status();
        *response.headers_mut() = received.headers().clone();
        // Discovery may GET the MCP endpoint itself, whose stream would never end.
        let content_type = response.headers().get(CONTENT_TYPE);
        if content_type.is_some_and(|value| value.as_bytes().starts_with(b"text/event-stream")) {
            return Ok(response);
        }
        while let Some(chunk) = received.chunk().await? {
            if response.body().len() + chunk.len() > MAX_BODY {
                return Err(AuthHttpError::TooLarge);
            }
            response.body_mut().extend_from_slice(&chunk);
        }
        if let Ok(json) = serde_json::from_slice::<serde_json::Value>(response.body()) {
            self.log
                .hide_secrets(SECRET_FIELDS.iter().filter_map(|name| json[name].as_str()));
            *self.auth_method.lock() = json["token_endpoint_auth_method"]
                .as_str()
                .filter(|method| !method.is_empty())
                .map(String::from);
        }
        Ok(response)
    }

    fn record(&self, method: &Method, url: &Url, result: &Result<HttpResponse, AuthHttpError>) {
        let outcome = match result {
            Ok(response) => response.status().to_string(),
            Err(error) => error.to_string(),
        };
        self.log
            .record("request", format!("{method} {url}: {outcome}"));
    }
}

impl OAuthHttpClient for AuthHttpClient {
    fn execute(&self, request: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        let follow = request.redirect_policy == OAuthHttpRedirectPolicy::Follow;
        Box::pin(async move { Ok(self.send(request.request, follow).await?) })
    }
}

/// Whether secrets may go to `url`. Plain HTTP is allowed on this machine, and for the MCP server's
/// own host if the user already sends the token there unencrypted.
pub(super) fn is_secure(url: &Url, resource: &Url) -> bool {
    match url.scheme() {
        "https" => true,
        "http" => {
            is_loopback(url) || (resource.scheme() == "http" && url.host() == resource.host())
        }
        _ => false,
    }
}

/// Where `response` redirects to, if it is a redirect that keeps the method.
fn redirect_target(from: &Url, response: &HttpResponse) -> Option<Url> {
    if !matches!(
        response.status(),
        StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT
    ) {
        return None;
    }
    let location = response.headers().get(LOCATION)?;
    from.join(location.to_str().ok()?).ok()
}

/// A DNS resolver that returns only allowed addresses. The connection uses exactly the addresses that
/// were checked, so a host name cannot resolve to another address after the check.
struct CheckingResolver {
    policy: OAuthAddressPolicy,
    /// The host names of proxies. The user chose them, so they may have any address.
    proxies: Vec<String>,
}

impl Resolve for CheckingResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let policy = self.policy;
        let host = name.as_str().to_owned();
        let is_proxy = self
            .proxies
            .iter()
            .any(|proxy| proxy.eq_ignore_ascii_case(&host));
        Box::pin(async move {
            let allowed: Vec<SocketAddr> = tokio::net::lookup_host((host.as_str(), 0))
                .await?
                .filter(|address| is_proxy || policy.allows_resolved_ip(address.ip()))
                .collect();
            if allowed.is_empty() {
                return Err(AuthHttpError::Internal(host).into());
            }
            Ok(Box::new(allowed.into_iter()) as Addrs)
        })
    }
}

/// The host names of the proxies that the environment names.
fn proxy_hosts() -> Vec<String> {
    let host = |variable| {
        let proxy = std::env::var(variable).ok()?;
        let address = proxy
            .split_once("://")
            .map_or(proxy.as_str(), |(_, address)| address);
        Some(
            Url::parse(&format!("http://{address}"))
                .ok()?
                .host_str()?
                .to_owned(),
        )
    };
    PROXY_VARIABLES.into_iter().filter_map(host).collect()
}
