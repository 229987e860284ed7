//! The short text that replaces a secret, such as `[redacted:5c01e7]`.

use std::cell::Cell;
use std::hash::{BuildHasher as _, RandomState};
use std::sync::LazyLock;

use sha2::{Digest as _, Sha256};

const START: &str = "[redacted:";

/// Random for each process and never written, so nobody can work out the fingerprint of a guess.
static SALT: LazyLock<RandomState> = LazyLock::new(RandomState::new);

thread_local! {
    static IS_UNSALTED: Cell<bool> = const { Cell::new(false) };
}

/// Equal secrets get equal fingerprints within one process, and so within one recording.
pub(crate) fn fingerprint(secret: &str) -> String {
    let [a, b, c] = if is_unsalted() {
        let hash = Sha256::digest(secret);
        [hash[0], hash[1], hash[2]]
    } else {
        let [a, b, c, ..] = SALT.hash_one(secret).to_le_bytes();
        [a, b, c]
    };
    format!("{START}{a:02x}{b:02x}{c:02x}]")
}

pub(crate) fn has_fingerprint(text: &str) -> bool {
    text.contains(START)
}

/// `text` with `[redacted]` for each fingerprint, so that it can be compared with another run's.
pub(crate) fn without_fingerprints(text: &str) -> String {
    let mut pieces = text.split(START);
    let mut result = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        result += "[redacted]";
        result += piece.split_once(']').map_or(piece, |(_, after)| after);
    }
    result
}

/// Runs `mask` as version 0.1 did, without a salt. It is only for finding the files that version
/// 0.1 named after such a result. Never write the result, because it can confirm a guessed secret.
pub(crate) fn without_salt<T>(mask: impl FnOnce() -> T) -> T {
    IS_UNSALTED.set(true);
    let masked = mask();
    IS_UNSALTED.set(false);
    masked
}

/// Whether [`without_salt`] is running. Masking must then give the result of version 0.1, so the
/// newer rules are skipped.
pub(super) fn is_unsalted() -> bool {
    IS_UNSALTED.get()
}
