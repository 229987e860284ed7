//! Keeps credentials out of recordings, exports and reports.
//!
//! A short fingerprint replaces each credential, so a repeated one can still be recognised.
//! [`command`], [`url()`] and [`header`] mask what is never recorded. A [`Redactor`] searches
//! payloads, stderr and reports.

mod command_line;
mod fingerprint;
mod headers;
mod hit;
mod json;
mod known;
mod logins;
mod names;
mod password_flag;
mod prefilter;
mod redactor;
mod search;
mod sql;
mod syntax;
#[cfg(test)]
mod tests;
mod urls;

pub(crate) use command_line::{command, secret_variable_values};
pub(crate) use fingerprint::{fingerprint, has_fingerprint, without_fingerprints, without_salt};
pub(crate) use headers::{header, is_secret_header};
pub(crate) use json::secret_name_in;
pub(crate) use password_flag::mask_possible_passwords;
pub(crate) use redactor::{Credentials, Redactor};
pub(crate) use urls::url;
