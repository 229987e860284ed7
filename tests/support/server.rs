//! Servers to point mcptick at.

use std::fmt;

use super::MCPTICK;

/// A server's command. It displays as the end of mcptick's command line, from `--` on.
pub(crate) struct Server(String);

impl Server {
    pub(crate) fn new<'a>(words: impl IntoIterator<Item = &'a str>) -> Self {
        Self(shlex::try_join(words).unwrap())
    }

    pub(crate) fn demo() -> Self {
        Self::new([MCPTICK, "demo", "--serve"])
    }

    /// A shell script, with the functions of `server.sh` at hand.
    pub(crate) fn sh(script: &str) -> Self {
        let functions = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/server.sh");
        Self::new(["sh", "-c", &format!(". \"$0\"; {script}"), functions])
    }
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "-- {}", self.0)
    }
}
