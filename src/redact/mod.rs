//! Keeps credentials out of what is written down.
//!
//! A short fingerprint stands in for each, so a repeated one can still be recognised. This file
//! masks what is never recorded; a [`Redactor`] goes through payloads and stderr on request.

mod json;
mod names;
mod redactor;
mod search;
#[cfg(test)]
mod tests;

use sha2::{Digest, Sha256};

pub(crate) use redactor::Redactor;

/// Words that mark a flag, variable, header or query parameter as holding a credential.
const SECRET_WORDS: &[&str] = &["auth", "bearer", "jwt", "key", "pass", "pat", "pw", "pwd", "sig"];
/// The same, where they also count as the end of a longer word, as in `accessToken`.
const SECRET_ENDINGS: &[&str] = &[
    "accesskey",
    "apikey",
    "authorization",
    "cookie",
    "credential",
    "credentials",
    "passphrase",
    "passwd",
    "password",
    "privatekey",
    "secret",
    "secretkey",
    "signature",
    "token",
];
/// How the tokens of well-known services start.
const TOKEN_PREFIXES: &[&str] = &[
    "AIza",
    "AKIA",
    "eyJ",
    "gho_",
    "ghp_",
    "ghs_",
    "ghu_",
    "github_pat_",
    "glpat-",
    "hf_",
    "ntn_",
    "sbp_",
    "sk-",
    "sk_",
    "rk_",
    "xoxb-",
    "xoxp-",
];

pub(crate) fn fingerprint(secret: &str) -> String {
    let hash = Sha256::digest(secret);
    format!("[redacted:{:02x}{:02x}{:02x}]", hash[0], hash[1], hash[2])
}

pub(crate) fn has_fingerprint(text: &str) -> bool {
    text.contains("[redacted:")
}

/// A header's value. One that the user supplied is taken for a credential whatever its name.
pub(crate) fn header(name: &str, value: &str, is_users: bool) -> String {
    match value.split_once(' ') {
        Some((scheme @ ("Bearer" | "Basic" | "DPoP"), secret))
            if name.ends_with("authorization") =>
        {
            format!("{scheme} {}", fingerprint(secret))
        }
        _ if is_users || names_secret(name) => fingerprint(value),
        _ if name == "location" => url(value),
        _ => value.to_owned(),
    }
}

/// A command line with its credentials replaced.
pub(crate) fn command(words: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
    let mut previous = String::new();
    let mask = |word: &str, previous: &str| match word.split_once('=') {
        _ if word.starts_with('-') => argument(word),
        _ if previous.starts_with('-') && !previous.contains('=') && names_secret(previous) => {
            fingerprint(word)
        }
        Some((name, value)) if matches!(previous, "-e" | "--env") => {
            format!("{name}={}", fingerprint(value))
        }
        _ => argument(word),
    };
    let mut masked = Vec::new();
    for word in words {
        masked.push(mask(word.as_ref(), &previous));
        word.as_ref().clone_into(&mut previous);
    }
    masked
}

/// One argument: a setting, a header, a URL, a bare token, JSON or a whole shell script.
fn argument(word: &str) -> String {
    if let Ok(mut json @ serde_json::Value::Object(_)) = serde_json::from_str(word) {
        return if mask_json(&mut json) { json.to_string() } else { word.to_owned() };
    }
    if let Some(at) = word.find(['=', ':']).filter(|at| is_name(&word[..*at])) {
        let (name, value) = (&word[..=at], &word[at + 1..]);
        if !value.starts_with("//") {
            let secret = value.trim_start();
            let space = &value[..value.len() - secret.len()];
            let masked = match names_secret(&name[..at]) && !secret.is_empty() {
                true => fingerprint(secret),
                false => plain(secret),
            };
            return format!("{name}{space}{masked}");
        }
    }
    plain(word)
}

/// A value whose name says nothing about it.
fn plain(value: &str) -> String {
    if value.contains(' ') {
        command(value.split(' ')).join(" ")
    } else if value.contains("://") {
        url(value)
    } else if is_token(value) {
        fingerprint(value)
    } else {
        let settings = value.split_inclusive([';', '&']);
        settings.map(|setting| parameter(setting, false)).collect()
    }
}

/// `name=value` with an optional separator at its end.
fn parameter(setting: &str, in_url: bool) -> String {
    let bare = setting.trim_end_matches([';', '&']);
    match bare.split_once(['=', ':']) {
        Some((name, value)) if !value.is_empty() => {
            let secret = names_secret(name) || (in_url && name == "code") || is_token(value);
            let masked = if secret { fingerprint(value) } else { value.to_owned() };
            format!("{}{masked}{}", &bare[..=name.len()], &setting[bare.len()..])
        }
        _ => setting.to_owned(),
    }
}

fn is_token(value: &str) -> bool {
    value.len() >= 20 && TOKEN_PREFIXES.iter().any(|prefix| value.starts_with(prefix))
}

/// A URL without its password, secret query parameters and tokens in its path.
pub(crate) fn url(url: &str) -> String {
    let (scheme, rest) = url.split_at(url.find("://").map_or(0, |at| at + 3));
    let (place, query) = rest.split_at(rest.find(['?', '#']).unwrap_or(rest.len()));
    let (authority, path) = place.split_at(place.find('/').unwrap_or(place.len()));
    let mut out = scheme.to_owned();
    match authority.rsplit_once('@') {
        Some((user, host)) => match user.split_once(':') {
            Some((name, password)) => out += &format!("{name}:{}@{host}", fingerprint(password)),
            None => out += &format!("{}@{host}", fingerprint(user)),
        },
        None => out += authority,
    }
    // Some hosted servers make the URL itself the secret.
    let is_opaque = |part: &str| {
        part.len() >= 40
            && part.contains(|c: char| c.is_ascii_digit())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "=%_".contains(c))
    };
    let segment = |part: &str| {
        if is_token(part) || is_opaque(part) { fingerprint(part) } else { part.to_owned() }
    };
    out += &path.split('/').map(segment).collect::<Vec<_>>().join("/");
    let (mark, query) = query.split_at(query.len().min(1));
    out += mark;
    out.extend(query.split_inclusive('&').map(|setting| parameter(setting, true)));
    out
}

/// Masks the secrets in `json`, and says whether there were any.
fn mask_json(json: &mut serde_json::Value) -> bool {
    let mut changed = false;
    for (name, value) in json.as_object_mut().into_iter().flatten() {
        changed |= mask_json(value);
        if let serde_json::Value::String(text) = value {
            let masked = if names_secret(name) { fingerprint(text) } else { plain(text) };
            changed |= std::mem::replace(text, masked) != *text;
        }
    }
    changed
}

fn is_name(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.'))
}

/// Only the last word counts, so `--token-file` and `--max-tokens` are left alone.
fn names_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let last = name.rsplit(|c: char| !c.is_ascii_alphanumeric()).next().unwrap_or_default();
    !name.starts_with("--no-")
        && (SECRET_WORDS.contains(&last) || SECRET_ENDINGS.iter().any(|end| last.ends_with(end)))
}
