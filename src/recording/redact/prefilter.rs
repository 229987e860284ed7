//! A quick test of whether a recording's line may hold a new secret. Nearly all lines do not, and
//! those need no parsing.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::known::KnownSecrets;
use super::names;

/// Matches the end of a secret's name, or a sign of a secret that has no name.
static SECRET_HINT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r#"(?x-u) (?i: pass (?: words? | wd | phrase )? | pwd | secrets? | token | keys? | auth
                   | authorization | jwt | otp | pat | cookies? | credentials? | connection_?string
                   | pin (?: [_-]? code )?
                   | (?: pass (?: word | wd | phrase ) | pwd | secret | api[_-]?key ) [\w-]+
                   ) \b
          | (?: (?i: bearer | identified | sshpass | mysql | curl ) | Basic | DPoP ) \x20
          | :// [^\s:/@"]* : [^\s"]+ @ | @ (?: tcp[46]? | unix ) \(
          | "base64": | PRIVATE\x20KEY- | gh[opsur]_ | github_pat_ | glpat- | xox[abeprs]- | AKIA"#,
    )
    .expect("the built-in patterns are valid")
});

/// Whether `line` may hold a secret that is not `known` yet.
pub(super) fn may_have_new_secret(line: &[u8], known: &KnownSecrets) -> bool {
    SECRET_HINT.find_iter(line).any(|hint| {
        let rest = &line[hint.end()..];
        let is_name = hint.as_bytes().last().is_some_and(u8::is_ascii_lowercase);
        (!is_name || is_secret_name(&line[..hint.end()], rest)) && !has_known_value(rest, known)
    })
}

/// Whether `before` ends in the name of a secret, and `rest` starts as a value would follow it.
fn is_secret_name(before: &[u8], rest: &[u8]) -> bool {
    let in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_-".contains(byte);
    let length = before.iter().rev().take_while(in_name).take(80).count();
    let name = str::from_utf8(&before[before.len() - length..]).unwrap_or_default();
    let is_in_sentence = matches!(rest, [b' ', b'a'..=b'z', ..]) && !name.starts_with("--");
    name != "progressToken"
        && !is_in_sentence
        && (names::is_secret_key(name) || names::may_be_pin(name))
}

/// Whether the JSON string that follows a name is a fingerprint or a known secret.
fn has_known_value(rest: &[u8], known: &KnownSecrets) -> bool {
    let rest = rest
        .strip_prefix(br#"":""#)
        .or(rest.strip_prefix(br#"",""#))
        .unwrap_or(rest);
    let rest = rest.strip_prefix(b"Bearer ").unwrap_or(rest);
    let Some(end) = memchr::memchr(b'"', rest) else {
        return false;
    };
    let value = str::from_utf8(&rest[..end]).unwrap_or_default();
    value.starts_with("[redacted:") || known.contains(value)
}
