//! Masking credentials in URLs.

use super::fingerprint::{fingerprint, is_unsalted};
use super::names::{is_secret_setting, is_service_token};

/// A URL without its password, secret query parameters and tokens in its path.
pub(crate) fn url(url: &str) -> String {
    let (scheme, rest) = url.split_at(url.find("://").map_or(0, |at| at + 3));
    let mut out = scheme.to_owned();
    let rest = match split_login(rest) {
        Some((login, rest)) => {
            out += &match login.split_once(':') {
                Some((user, password))
                    if !password.is_empty() && !is_service_token(user) && !looks_random(user) =>
                {
                    format!("{user}:{}@", fingerprint(password))
                }
                _ => format!("{}@", fingerprint(login)),
            };
            rest
        }
        None => rest,
    };
    let (place, query) = rest.split_at(rest.find(['?', '#']).unwrap_or(rest.len()));
    let (host, path) = place.split_at(place.find('/').unwrap_or(place.len()));
    out += host;
    let segment = |part: &str| {
        if is_service_token(part) || looks_random(part) {
            fingerprint(part)
        } else {
            part.to_owned()
        }
    };
    out += &path.split('/').map(segment).collect::<Vec<_>>().join("/");
    let (mark, query) = query.split_at(query.len().min(1));
    out += mark;
    for setting in query.split_inclusive('&') {
        let masked = mask_parameter(setting, true);
        match setting.split_once('#') {
            // A fragment after the query has parameters too, as in `?a=b#access_token=x`.
            Some((before, fragment)) if masked == setting && !is_unsalted() => {
                out += &format!("{before}#{}", mask_parameter(fragment, true));
            }
            _ => out += &masked,
        }
    }
    out
}

/// Splits a URL without its scheme at the `@` that ends its login.
fn split_login(url: &str) -> Option<(&str, &str)> {
    let end_from = |at: usize| {
        url[at..]
            .find(['/', '?', '#'])
            .map_or(url.len(), |end| at + end)
    };
    let authority = &url[..end_from(0)];
    // What looks like a bad port is a password with a `/`, `?` or `#` that nobody escaped.
    let is_cut = !authority.contains(['@', '[', '$'])
        && authority
            .split_once(':')
            .is_some_and(|(_, port)| !is_port(port));
    let end = if is_cut {
        end_from(url.find('@')?)
    } else {
        authority.len()
    };
    let at = url[..end].rfind('@')?;
    Some((&url[..at], &url[at + 1..]))
}

/// Whether a part of a URL looks like a random key. Some hosted servers make the URL
/// itself the secret.
fn looks_random(part: &str) -> bool {
    // A readable name such as `quarterly-reports-2026` has hyphens too, but is all in one case.
    let has_both_cases = || part.contains(char::is_uppercase) && part.contains(char::is_lowercase);
    part.len() >= 40
        && part.contains(|c: char| c.is_ascii_digit())
        && part
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "=%_-".contains(c))
        && (!part.contains('-') || has_both_cases())
}

pub(super) fn is_port(text: &str) -> bool {
    text.parse::<u16>().is_ok()
}

/// Masks `name=value`, which may end in `&` or `;`.
pub(super) fn mask_parameter(setting: &str, in_url: bool) -> String {
    let bare = setting.trim_end_matches([';', '&']);
    match bare.split_once(['=', ':']) {
        Some((name, value)) if !value.is_empty() => {
            let secret = is_secret_setting(name)
                || (in_url && (name == "code" || looks_random(value)))
                || is_service_token(value);
            let masked = if secret {
                fingerprint(value)
            } else {
                value.to_owned()
            };
            format!("{}{masked}{}", &bare[..=name.len()], &setting[bare.len()..])
        }
        _ => setting.to_owned(),
    }
}
