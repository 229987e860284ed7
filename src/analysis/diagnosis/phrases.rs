//! Parts of sentences that several rules use. Most are formatted only when a finding needs them.

use std::fmt::{self, Display};
use std::time::Duration;

use crate::analysis::model::{CallRecord, Session};
use crate::text;
pub(super) use crate::text::join_with_and;

/// The advice for a call that hangs, when nothing shows why.
pub(super) const FIND_THE_WAIT: &str = "Look in the handler, and in whatever runs ahead of it, for a wait without a time \
    limit: a network lookup, a lock, a child process. Give that wait a limit, and \
    answer with an error when the limit passes.";

/// Names a request, as in `tools/call search (id 7)`.
pub(super) fn request_name(record: &CallRecord) -> impl Display {
    fmt::from_fn(move |f| {
        f.write_str(&text::shorten(&record.method, 60))?;
        if let Some(subject) = &record.subject {
            write!(f, " {}", text::shorten(subject, 60))?;
        }
        write!(f, " (id {})", text::shorten(&record.id.to_string(), 40))
    })
}

/// A length of time, as in `1.5s`.
pub(super) fn time(duration: Duration) -> impl Display {
    fmt::from_fn(move |f| f.write_str(&text::duration(duration)))
}

/// The time between two events, or `an unknown time` if the recording lacks the times.
pub(super) fn time_if_known(session: &Session, duration: Duration) -> impl Display {
    let is_known = session.is_timed();
    fmt::from_fn(move |f| {
        if is_known {
            time(duration).fmt(f)
        } else {
            f.write_str("an unknown time")
        }
    })
}

/// The start of a peer's text, in quotes.
pub(super) fn quoted(peer_text: &str) -> impl Display {
    fmt::from_fn(move |f| write!(f, "“{}”", text::shorten(peer_text.trim(), 160)))
}

/// Like [`quoted`], with more room, because an error often ends with its remedy.
pub(super) fn quoted_error(error: &str) -> impl Display {
    fmt::from_fn(move |f| write!(f, "“{}”", text::shorten(error.trim(), 400)))
}

/// Whether the start of a peer's text has any of these lowercase words. Letter case is ignored.
pub(super) fn mentions(peer_text: &str, words: &[&str]) -> bool {
    let start = text::shorten(peer_text, 1000).to_lowercase();
    words.iter().any(|word| start.contains(word))
}
