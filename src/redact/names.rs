//! Which keys of a payload hold secrets. Payloads use `key` and `token` for much else, so this is
//! choosier than the rule for flags and headers.

use super::SECRET_ENDINGS;

const LAST_WORDS: &[&str] = &["auth", "bearer", "jwt", "otp", "pass", "pat", "pwd", "secrets"];
const ENDINGS: &[&str] = &[
    "accountkey",
    "apikeys",
    "connectionstring",
    "cookies",
    "encryptionkey",
    "licensekey",
    "masterkey",
    "passwords",
    "signingkey",
    "subscriptionkey",
];
/// Keys and tokens that unlock nothing, and the signatures of functions.
const INNOCENT_ENDINGS: &[&str] = &[
    "cachekey",
    "continuationtoken",
    "foreignkey",
    "maxtoken",
    "partitionkey",
    "publickey",
    "sortkey",
    "nexttoken",
    "pagetoken",
    "paginationtoken",
    "progresstoken",
    "signature",
    "synctoken",
];

pub(super) fn is_secret(name: &str) -> bool {
    let plain = normalize(name);
    let ends_in = |endings: &[&str]| endings.iter().any(|ending| plain.ends_with(ending));
    let last_word = || name.rsplit(|c: char| !c.is_alphanumeric()).next().unwrap_or_default();
    !ends_in(INNOCENT_ENDINGS)
        && (ends_in(SECRET_ENDINGS)
            || ends_in(ENDINGS)
            || name.ends_with("_KEY")
            || LAST_WORDS.iter().any(|word| word.eq_ignore_ascii_case(last_word())))
}

/// Makes one name of `api_key`, `apiKey` and `API-KEY`.
pub(super) fn normalize(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}
