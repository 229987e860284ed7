//! Masking credentials in HTTP headers.

use super::fingerprint::fingerprint;
use super::names::{AUTH_SCHEMES, is_secret_setting, is_service_token};
use super::urls::url;

/// A header's value with any credential masked. `name` is in lower case.
///
/// `is_from_user` says that the user supplied the header. It then counts as a credential
/// whatever its name.
pub(crate) fn header(name: &str, value: &str, is_from_user: bool) -> String {
    if is_routine(name, is_from_user) {
        return value.to_owned();
    }
    match value.split_once(' ') {
        Some((scheme, secret))
            if AUTH_SCHEMES.contains(&scheme) && name.ends_with("authorization") =>
        {
            format!("{scheme} {}", fingerprint(secret))
        }
        _ if is_secret_header(name, value, is_from_user) => fingerprint(value),
        _ if name == "location" => url(value),
        _ if value.contains("://") && !is_protocol_header(name) => url(value),
        _ => value.to_owned(),
    }
}

/// Whether [`header`] masks the whole value.
pub(crate) fn is_secret_header(name: &str, value: &str, is_from_user: bool) -> bool {
    let has_scheme = || {
        value
            .split_once(' ')
            .is_some_and(|(scheme, _)| AUTH_SCHEMES.contains(&scheme))
    };
    let looks_secret = || !is_protocol_header(name) && (has_scheme() || is_service_token(value));
    !is_routine(name, is_from_user) && (is_from_user || is_secret_setting(name) || looks_secret())
}

/// Whether nearly every HTTP exchange has this header, and it never holds a credential.
fn is_routine(name: &str, is_from_user: bool) -> bool {
    match name {
        // Users copy these from curl commands, and they are needed to read the HTTP exchange.
        "accept" | "content-type" | "mcp-protocol-version" | "origin" => true,
        "content-length" | "date" | "host" | "mcp-method" | "mcp-name" => !is_from_user,
        _ => false,
    }
}

/// Whether the header must stay as it is, because it must match a payload or only names an
/// authentication scheme.
fn is_protocol_header(name: &str) -> bool {
    name.starts_with("mcp-") || name == "last-event-id" || name.ends_with("authenticate")
}
