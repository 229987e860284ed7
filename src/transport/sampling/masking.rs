//! Keeps credentials and very long texts out of a sample.

use std::cmp::Reverse;

use tiny_sort::stable::sort_by_key;

use crate::recording::redact;
use crate::recording::sample::TreeSample;
use crate::text;

/// How many characters of a command are kept.
const MAX_COMMAND_LENGTH: usize = 500;
/// A longer word is left out. Shortening the word before masking could leave half of a secret.
const MAX_WORD_BYTES: usize = 16 << 10;
/// A shorter value could match inside other words by chance, so it is hidden only as a whole word.
const MIN_EMBEDDED_LENGTH: usize = 6;
/// A shorter value, such as the `1` of `DEBUG=1`, is not looked for.
const MIN_VALUE_LENGTH: usize = 4;

/// Masks commands as the header's command is masked, and also hides some known values and each
/// possible `-pPASSWORD`.
pub(super) struct SampleMask {
    /// The longest first, because one value may contain another.
    values: Vec<String>,
}

impl SampleMask {
    /// Hides `values`, and the secrets in mcptick's own environment, which a server inherits.
    pub(super) fn new(mut values: Vec<String>) -> Self {
        values.extend(redact::secret_variable_values());
        values.retain(|value| value.len() >= MIN_VALUE_LENGTH);
        sort_by_key(&mut values, |value| Reverse(value.len()));
        Self { values }
    }

    pub(super) fn apply(&self, tree: &mut TreeSample) {
        for process in &mut tree.processes {
            process.command = self.command(&process.command);
            for socket in &mut process.sockets {
                if socket.port.is_none() {
                    socket.address = self.without_values(&socket.address);
                }
            }
            for lock in &mut process.locks {
                lock.path = self.without_values(&lock.path);
                lock.holder_command = self.command(&lock.holder_command);
            }
        }
    }

    /// The command `words` without secrets, cut to [`MAX_COMMAND_LENGTH`].
    pub(super) fn command(&self, words: &[String]) -> Vec<String> {
        let mut plain = Vec::new();
        let mut plain_bytes = 0;
        for word in words {
            if word.len() > MAX_WORD_BYTES || plain_bytes > MAX_WORD_BYTES {
                plain.push("…".to_owned());
                break;
            }
            plain_bytes += word.len() + 1;
            plain.push(self.without_values(word));
        }
        let mut kept = Vec::new();
        let mut room = MAX_COMMAND_LENGTH;
        for word in redact::command(plain) {
            let word = redact::mask_possible_passwords(&word);
            let length = word.chars().count();
            kept.push(text::shorten(&word, room).into_owned());
            if length > room {
                break;
            }
            room = room.saturating_sub(length + 1);
        }
        kept
    }

    fn without_values(&self, word: &str) -> String {
        let mut word = word.to_owned();
        for value in &self.values {
            let is_whole = word == *value || word.ends_with(&format!("={value}"));
            if is_whole || (value.len() >= MIN_EMBEDDED_LENGTH && word.contains(value)) {
                word = word.replace(value, &redact::fingerprint(value));
            }
        }
        word
    }
}
