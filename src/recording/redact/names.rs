//! Which names mark a value as a secret, and which values look like one.
//!
//! There are two rules. [`is_secret_setting`] is for flags, variables and headers.
//! [`is_secret_key`] is for the keys of a payload. It is stricter, because payloads use `key` and
//! `token` for many things that are not secret.

/// Words that mark a flag, variable, header or query parameter as holding a credential.
const SECRET_WORDS: &[&str] = &["auth", "jwt", "key", "pass", "pat", "pw", "pwd", "sig"];
/// Words that mark a credential also at the end of a longer word, as in `accessToken`.
const SECRET_ENDINGS: &[&str] = &[
    "accesskey",
    "apikey",
    "authorization",
    "bearer",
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
/// The schemes that come before the credential in an `Authorization` header.
pub(super) const AUTH_SCHEMES: [&str; 3] = ["Bearer", "Basic", "DPoP"];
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

/// Words that mark a payload's key as a secret's when they are its last word.
const KEY_LAST_WORDS: &[&str] = &[
    "auth", "bearer", "jwt", "otp", "pass", "pat", "pwd", "secrets",
];
/// Endings that mark a payload's key as a secret's, beside [`SECRET_ENDINGS`].
const KEY_ENDINGS: &[&str] = &[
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
/// Secrets that a form may ask for twice.
const REPEATED_SECRETS: &[&str] = &[
    "apikey",
    "passphrase",
    "passwd",
    "password",
    "pwd",
    "secret",
];
/// Words that mark the second field for such a secret, as in `password_confirm`.
const REPEAT_WORDS: &[&str] = &[
    "again",
    "confirm",
    "confirmation",
    "new",
    "old",
    "repeat",
    "retype",
];
/// Endings of keys and tokens that give no access, and of the signatures of functions.
const HARMLESS_ENDINGS: &[&str] = &[
    "cachekey",
    "continuationtoken",
    "foreignkey",
    "idempotencykey",
    "issuekey",
    "maxtoken",
    "partitionkey",
    "projectkey",
    "publickey",
    "sortkey",
    "nexttoken",
    "pagetoken",
    "paginationtoken",
    "progresstoken",
    "signature",
    "synctoken",
];

/// Whether a flag, variable, header or query parameter with this name holds a credential.
///
/// Only the last word counts, so `--token-file` and `--max-tokens` do not.
pub(crate) fn is_secret_setting(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let last = name
        .rsplit(|c: char| !c.is_ascii_alphanumeric())
        .next()
        .unwrap_or_default();
    !name.starts_with("--no-")
        && (SECRET_WORDS.contains(&last)
            || SECRET_ENDINGS.iter().any(|end| last.ends_with(end))
            || is_second_password(&name))
}

/// Whether `value` looks like the token of a well-known service.
pub(super) fn is_service_token(value: &str) -> bool {
    value.len() >= 20
        && TOKEN_PREFIXES
            .iter()
            .any(|prefix| value.starts_with(prefix))
}

/// Whether a payload's key with this name holds a secret.
pub(super) fn is_secret_key(name: &str) -> bool {
    let plain = normalize(name);
    let ends_in = |endings: &[&str]| endings.iter().any(|ending| plain.ends_with(ending));
    let last_word = || {
        name.rsplit(|c: char| !c.is_alphanumeric())
            .next()
            .unwrap_or_default()
    };
    !ends_in(HARMLESS_ENDINGS)
        && (ends_in(SECRET_ENDINGS)
            || ends_in(KEY_ENDINGS)
            || name.ends_with("_KEY")
            || is_second_password(name)
            || KEY_LAST_WORDS
                .iter()
                .any(|word| word.eq_ignore_ascii_case(last_word())))
}

/// `password2`, `new_password_confirm` and the like.
fn is_second_password(name: &str) -> bool {
    let plain = normalize(name);
    let stem = REPEAT_WORDS
        .iter()
        .find_map(|word| plain.strip_suffix(word))
        .unwrap_or(&plain);
    let stem = stem.trim_end_matches(|c: char| c.is_ascii_digit());
    stem.len() < plain.len() && REPEATED_SECRETS.iter().any(|ending| stem.ends_with(ending))
}

/// `pin`, `card_pin` or `newPinCode`, but not `spin`.
pub(super) fn may_be_pin(name: &str) -> bool {
    let name = ["_code", "-code", "Code", "_CODE"]
        .iter()
        .find_map(|ending| name.strip_suffix(ending))
        .unwrap_or(name);
    let last_word = name.rsplit(['_', '-', '.']).next().unwrap_or_default();
    last_word.eq_ignore_ascii_case("pin") || name.ends_with("Pin")
}

/// Whether `value` is a PIN. Chips and versions have "pins" too, such as `13`, `GPIO17` or `1.2.3`.
pub(super) fn is_pin(name: &str, value: &str) -> bool {
    may_be_pin(name)
        && value.len() >= 4
        && value.bytes().all(|byte| byte.is_ascii_alphanumeric())
        && value.bytes().filter(u8::is_ascii_digit).count() >= 3
}

/// Gives `api_key`, `apiKey` and `API-KEY` the same spelling.
pub(super) fn normalize(name: &str) -> String {
    name.chars()
        .filter(|c| c.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}

/// Words that follow the name of a secret in errors, descriptions and type declarations.
const ORDINARY_WORDS: &str = "a an any array authentication bad basic bearer boolean bytes can \
    cannot check client could default denied disabled does empty enabled environment error \
    expected expired failed false field forbidden has hidden incorrect input integer invalid is loaded \
    malformed missing must nil no none not null number oauth oauth2 object ok optional please \
    present provided redacted rejected request required revoked server set should str string \
    text the this too true unable unauthorized undefined unexpected unknown unset valid value varchar \
    was wrong yes your";

/// Whether `text` is more likely a remark about a secret than the secret itself.
pub(super) fn is_ordinary_word(text: &str) -> bool {
    text.len() < 16
        && ORDINARY_WORDS
            .split(' ')
            .any(|word| word.eq_ignore_ascii_case(text))
}

/// Whether `text` is just `password`, `token` or the like.
pub(super) fn is_secret_word(text: &str) -> bool {
    SECRET_ENDINGS
        .iter()
        .chain(KEY_LAST_WORDS)
        .any(|word| word.eq_ignore_ascii_case(text))
}

/// Whether a key with this name often holds a scheme or a file's name, and not a credential.
pub(super) fn is_vague(name: &str) -> bool {
    let plain = normalize(name);
    ["auth", "credential", "credentials", "secrets"]
        .iter()
        .any(|end| plain.ends_with(end))
        || plain == "pass"
}

/// Whether `text` is spelled like the name of a column, header, flag or variable.
pub(super) fn is_identifier(text: &str) -> bool {
    !text.is_empty() && is_name(text)
}

/// Like [`is_identifier`], but also true for an empty text.
pub(super) fn is_name(text: &str) -> bool {
    text.chars()
        .all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.'))
}
