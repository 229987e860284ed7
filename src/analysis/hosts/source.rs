//! Where a fact about a host comes from.

use std::fmt;

/// How a fact became known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Basis {
    /// The real host was run.
    Measured,
    SourceCode,
    Docs,
    /// Users of the host reported it, and it has not been checked.
    SecondHand,
}

/// How and when a fact became known. It displays as in `measured in 0.72.0 on 2026-12-29`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Source {
    pub(crate) basis: Basis,
    /// The host's version, if the fact is tied to one.
    pub(crate) version: Option<&'static str>,
    pub(crate) date: &'static str,
}

pub(crate) const CLAUDE_CODE_2_1_358: Source = Source::measured("2.1.358", "2026-12-29");
pub(crate) const CLAUDE_CODE_2_1_258: Source = Source::measured("2.1.258", "2026-12-29");
pub(crate) const CODEX_0_177: Source = Source::measured("0.177.3", "2026-12-29");
pub(crate) const GEMINI_0_72: Source = Source::measured("0.72.0", "2026-12-29");
pub(crate) const OPENCODE_1_19: Source = Source::measured("1.19.5", "2026-12-29");
pub(crate) const SOURCE_CODE: Source = Source::read(Basis::SourceCode, "2026-12-29");
pub(crate) const DOCS: Source = Source::read(Basis::Docs, "2026-12-29");
pub(crate) const SECOND_HAND: Source = Source::read(Basis::SecondHand, "2026-12-29");

impl Source {
    pub(crate) const fn measured(version: &'static str, date: &'static str) -> Self {
        Self {
            basis: Basis::Measured,
            version: Some(version),
            date,
        }
    }

    pub(crate) const fn read(basis: Basis, date: &'static str) -> Self {
        Self {
            basis,
            version: None,
            date,
        }
    }

    pub(crate) fn is_second_hand(&self) -> bool {
        self.basis == Basis::SecondHand
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self.basis {
            Basis::Measured => "measured",
            Basis::SourceCode => "from its source code",
            Basis::Docs => "from its docs",
            Basis::SecondHand => "second-hand",
        })?;
        match self.version {
            Some(version) => write!(f, " in {version} on {}", self.date),
            None => write!(f, ", {}", self.date),
        }
    }
}

/// A value with its source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Fact<T> {
    pub(crate) value: T,
    pub(crate) source: Source,
}

impl<T> Fact<T> {
    pub(crate) const fn new(value: T, source: Source) -> Self {
        Self { value, source }
    }
}
