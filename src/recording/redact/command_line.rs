//! Masking credentials in a server's command line.

use std::path::Path;

use serde_json::Value;

use super::fingerprint::{fingerprint, has_fingerprint, is_unsalted};
use super::names::{AUTH_SCHEMES, is_name, is_secret_setting, is_service_token};
use super::password_flag::PasswordFlag;
use super::redactor::Redactor;
use super::urls::{is_port, mask_parameter, url};

/// What the words so far say about the next word.
#[derive(Default)]
struct EarlierWords {
    previous: String,
    password_flag: PasswordFlag,
}

/// A command line with its credentials replaced.
pub(crate) fn command(words: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
    let mut earlier = EarlierWords::default();
    words
        .into_iter()
        .map(|word| mask_sql_or_json(mask_next_word(&mut earlier, word.as_ref())))
        .collect()
}

/// The values of this process's variables whose names say that they are secrets. A command line
/// may hold such a value without its name.
pub(crate) fn secret_variable_values() -> Vec<String> {
    /// A shorter value, such as `true`, could be in an argument by chance.
    const MIN_LENGTH: usize = 8;
    let mut values = Vec::new();
    for (name, value) in std::env::vars_os() {
        let (Some(name), Some(value)) = (name.to_str(), value.to_str()) else {
            continue;
        };
        // A variable such as `TOKEN_FILE` only says where a secret is.
        let is_path = || Path::new(value).is_absolute() && Path::new(value).exists();
        if value.len() >= MIN_LENGTH && is_secret_setting(name) && !is_path() {
            values.push(value.to_owned());
        }
    }
    values
}

/// Masks what only a search of the whole word finds: a password in SQL, and secrets in JSON that
/// are not a string right under their key.
fn mask_sql_or_json(word: String) -> String {
    let lower = word.to_ascii_lowercase();
    let may_be_sql = lower.contains("password ") || lower.contains("identified ");
    let may_be_json = ["[[", "[\"", "\":", "value\""]
        .iter()
        .any(|part| lower.contains(part));
    if is_unsalted() || !(may_be_sql || may_be_json) {
        return word;
    }
    Redactor::new(&[], Vec::new()).argument(&word)
}

/// Masks the words of a shell script, and keeps the space and quotes between them.
fn mask_script(text: &str) -> String {
    let mut earlier = EarlierWords::default();
    let mask = |piece: &str| {
        let word = piece.trim_matches(|c: char| c.is_whitespace() || "\"'\\".contains(c));
        if word.is_empty() {
            return piece.to_owned();
        }
        piece.replacen(word, &mask_next_word(&mut earlier, word), 1)
    };
    text.split_inclusive(char::is_whitespace)
        .map(mask)
        .collect()
}

/// Masks `word`, which may be the value of the flag before it, and then adds it to `earlier`.
fn mask_next_word(earlier: &mut EarlierWords, word: &str) -> String {
    let previous = std::mem::replace(&mut earlier.previous, word.to_owned());
    if !is_unsalted()
        && let Some(password) = earlier.password_flag.password_in(&previous, word)
    {
        // In `sshpass -p SECRET ssh -p 22`, the second `-p` belongs to another program.
        if earlier.password_flag == PasswordFlag::JoinedOrApart {
            earlier.password_flag = PasswordFlag::Unknown;
        }
        if password.starts_with('[') && password.ends_with(']') && has_fingerprint(password) {
            return word.to_owned();
        }
        let flag = word.strip_suffix(password).unwrap_or_default();
        return format!("{flag}{}", fingerprint(password));
    }
    earlier.password_flag = earlier.password_flag.after(word);
    let is_flag = previous.starts_with('-') && !previous.contains('=');
    let mut name = previous.strip_suffix(':');
    if name.is_none() && is_flag {
        name = Some(previous.as_str());
    }
    let scheme = previous
        .rsplit(['=', ':', '"', '\''])
        .next()
        .unwrap_or_default();
    if word.starts_with('-') {
        mask_joined_flag(word).unwrap_or_else(|| mask_argument(word))
    } else if AUTH_SCHEMES.contains(&word) {
        word.to_owned()
    } else if name.is_some_and(is_secret_setting)
        || (AUTH_SCHEMES.contains(&scheme) && word.len() >= 6)
    {
        fingerprint(word)
    } else if previous == "-c" && word.contains(' ') && !word.contains(['"', '\'', '\\']) {
        // `sh -c 'A=b run'` is a script. Without this, `b run` would be read as the value of `A`.
        mask_script(word)
    } else {
        mask_flag_value(&previous, word).unwrap_or_else(|| mask_argument(word))
    }
}

/// Masks `--env=K=V` or `-eK=V`, where a flag and its value are one word.
fn mask_joined_flag(word: &str) -> Option<String> {
    let is_joined = word
        .strip_prefix("-e")
        .is_some_and(|rest| rest.starts_with(char::is_uppercase));
    let (flag, pair) = word.split_at(if is_joined { 2 } else { word.find('=')? + 1 });
    Some(format!(
        "{flag}{}",
        mask_flag_value(flag.trim_end_matches('='), pair)?
    ))
}

/// The masked value of a flag that takes a name and a secret, whatever the name.
fn mask_flag_value(flag: &str, pair: &str) -> Option<String> {
    let separator = match flag {
        "-e" | "--env" => '=',
        "--header" => ':',
        // curl's `-u user:password` holds a secret, but Docker's `-u user:group` does not. Docker's
        // group is a number, or the same name as the user.
        "-u" | "--user" => match pair.split_once(':')? {
            (user, group) if user == group || group.parse::<u32>().is_ok() => return None,
            _ => ':',
        },
        _ => return None,
    };
    let (name, value) = pair
        .split_once(separator)
        .filter(|(_, value)| !value.starts_with("//"))?;
    let secret = value.trim_start();
    if secret.is_empty() {
        return None;
    }
    Some(format!(
        "{name}{separator}{}{}",
        &value[..value.len() - secret.len()],
        fingerprint(secret)
    ))
}

/// Masks one argument: a setting, a header, a URL, a bare token, JSON or a whole shell script.
fn mask_argument(word: &str) -> String {
    if let Ok(mut json @ (Value::Object(_) | Value::Array(_))) = serde_json::from_str(word) {
        return if mask_json(&mut json) {
            json.to_string()
        } else {
            word.to_owned()
        };
    }
    if has_bare_login(word) {
        return url(word);
    }
    if let Some(at) = word.find(['=', ':']).filter(|at| is_name(&word[..*at])) {
        let (name, value) = word.split_at(at + 1);
        if !value.starts_with("//") {
            let secret = value.trim_start();
            let space = &value[..value.len() - secret.len()];
            let masked = if is_secret_setting(&name[..at]) && !secret.is_empty() {
                fingerprint(secret)
            } else {
                mask_by_shape(secret)
            };
            return format!("{name}{space}{masked}");
        }
    }
    mask_by_shape(word)
}

/// Masks a value whose name does not say that it is a secret.
fn mask_by_shape(value: &str) -> String {
    if value.contains(char::is_whitespace) {
        mask_script(value)
    } else if value.contains("://") || has_bare_login(value) {
        url(value)
    } else if is_service_token(value) {
        fingerprint(value)
    } else {
        let settings = value.split_inclusive([';', '&']);
        settings
            .map(|setting| mask_parameter(setting, false))
            .collect()
    }
}

/// Whether `word` is a login without a scheme, such as `user:password@host:port` or
/// `user:password@tcp(host)`. A package such as `npm:name@1.2` is not one.
fn has_bare_login(word: &str) -> bool {
    let Some((login, place)) = word.rsplit_once('@') else {
        return false;
    };
    let port = place
        .split('/')
        .next()
        .and_then(|host| Some(host.rsplit_once(':')?.1));
    login
        .split_once(':')
        .is_some_and(|(user, password)| is_name(user) && !password.starts_with("//"))
        && !word.contains(char::is_whitespace)
        && (place.starts_with("tcp(") || place.ends_with("/mcp") || port.is_some_and(is_port))
}

/// Masks the secrets in `json`, and says whether there were any.
fn mask_json(json: &mut Value) -> bool {
    let mut changed = false;
    let mut mask = |value: &mut Value, text_mask: &mut dyn FnMut(&str) -> String| match value {
        Value::String(text) => {
            let masked = text_mask(text);
            changed |= std::mem::replace(text, masked) != *text;
        }
        other => changed |= mask_json(other),
    };
    for (name, value) in json.as_object_mut().into_iter().flatten() {
        mask(value, &mut |text| {
            if is_secret_setting(name) {
                fingerprint(text)
            } else {
                mask_by_shape(text)
            }
        });
    }
    let mut earlier = EarlierWords::default();
    for item in json.as_array_mut().into_iter().flatten() {
        mask(item, &mut |word| mask_next_word(&mut earlier, word));
    }
    changed
}
