//! Results go to stdout and all else to stderr, and a peer's text stays text on both.

use std::io::{self, IsTerminal as _, Write as _};

use super::failure::Failure;
use crate::text;

/// Prints text for people.
pub(super) fn text(text: &str) -> Result<(), Failure> {
    write_line(&text::escape_block(text.strip_suffix('\n').unwrap_or(text)))
}

/// Prints JSON as it was written. Only for a terminal are control characters in it escaped.
pub(super) fn json(json: &str) -> Result<(), Failure> {
    if io::stdout().is_terminal() { text(json) } else { write_line(json) }
}

/// Tells the user something that is no result.
pub(super) fn note(message: &str) {
    _ = writeln!(io::stderr(), "mcptick: {}", text::escape_block(message));
}

fn write_line(line: &str) -> Result<(), Failure> {
    let mut stdout = io::stdout().lock();
    match writeln!(stdout, "{line}").and_then(|()| stdout.flush()) {
        // The reader has all that it wanted, as `head` does.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => {
            result.map_err(|error| Failure::usage(format!("cannot write the result: {error}")))
        }
    }
}
