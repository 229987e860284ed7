//! What a search for secrets returns.

use std::ops::Range;

/// A secret, and where it is written.
pub(super) struct SecretHit {
    pub(super) range: Range<usize>,
    /// The secret itself, without escapes.
    pub(super) secret: String,
    /// The quote to write on both sides of the fingerprint, so that JSON stays valid. It is empty
    /// unless the secret is a number.
    pub(super) quote: String,
}

impl SecretHit {
    /// The secret that is written at `range` of `text`.
    pub(super) fn at(text: &str, range: Range<usize>) -> Self {
        Self {
            secret: text[range.clone()].to_owned(),
            range,
            quote: String::new(),
        }
    }

    /// A hit for the start or the end of `secret`, which is all that the text shows of it.
    pub(super) fn piece_of(secret: &str, range: Range<usize>) -> Self {
        Self {
            secret: secret.to_owned(),
            range,
            quote: String::new(),
        }
    }

    /// The same hit in a text that has `by` more bytes before it.
    pub(super) fn shifted(self, by: usize) -> Self {
        Self {
            range: self.range.start + by..self.range.end + by,
            ..self
        }
    }
}
