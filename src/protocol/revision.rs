//! The revisions of the specification, and the two eras into which they fall.
//!
//! [`Revision::is_modern`] is the only definition of "modern". [`Era::of_request`] applies it to a
//! request.

use std::fmt;

use super::json::Json;
use super::{DISCOVER, INITIALIZE, meta};

/// A revision of the MCP specification. Later ones compare greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Revision {
    /// 2024-11-05
    V2024_11_05,
    /// 2025-03-26
    V2025_03_26,
    /// 2025-06-18
    V2025_06_18,
    /// 2025-11-25
    V2025_11_25,
    /// 2026-07-28
    V2026_07_28,
}

/// A family of revisions that open a session in the same way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Era {
    /// An `initialize` handshake, up to 2025-11-25.
    Legacy,
    /// No handshake, and `_meta` on every request, from 2026-07-28.
    Modern,
}

impl Era {
    /// The era in which a client sent this request.
    pub(crate) fn of_request(method: &str, params: Option<Json>) -> Self {
        match method {
            INITIALIZE => return Self::Legacy,
            DISCOVER => return Self::Modern,
            _ => {}
        }
        let revision = params
            .and_then(|params| params.get("_meta")?.get(meta::PROTOCOL_VERSION))
            .and_then(Json::string);
        match revision {
            Some(revision) if Revision::is_modern(&revision) => Self::Modern,
            _ => Self::Legacy,
        }
    }
}

impl Revision {
    /// The revision with which the modern era begins.
    pub(crate) const FIRST_MODERN: Self = Self::V2026_07_28;

    pub(crate) const ALL: [Self; 5] = [
        Self::V2024_11_05,
        Self::V2025_03_26,
        Self::V2025_06_18,
        Self::V2025_11_25,
        Self::V2026_07_28,
    ];

    /// The revision with this name, such as `2025-06-18`.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|revision| revision.as_str() == name)
    }

    /// Whether `name` is a date from 2026-07-28 on. Revisions are named by their date, so this
    /// also holds for revisions that are newer than mcptick.
    pub(crate) fn is_modern(name: &str) -> bool {
        is_date(name) && name >= Self::FIRST_MODERN.as_str()
    }

    /// The name that travels on the wire.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::V2024_11_05 => "2024-11-05",
            Self::V2025_03_26 => "2025-03-26",
            Self::V2025_06_18 => "2025-06-18",
            Self::V2025_11_25 => "2025-11-25",
            Self::V2026_07_28 => "2026-07-28",
        }
    }

    /// The era that this revision belongs to.
    pub fn era(self) -> Era {
        if self < Self::FIRST_MODERN {
            Era::Legacy
        } else {
            Era::Modern
        }
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// Whether `name` has the form `YYYY-MM-DD`.
fn is_date(name: &str) -> bool {
    let is_expected = |(position, byte): (usize, u8)| match position {
        4 | 7 => byte == b'-',
        _ => byte.is_ascii_digit(),
    };
    name.len() == 10 && name.bytes().enumerate().all(is_expected)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_date_from_2026_07_28_on_is_modern() {
        for name in ["2026-07-28", "2027-01-01"] {
            assert!(Revision::is_modern(name), "{name}");
        }
        for name in ["2025-11-25", "2026-07-27", "draft", "3.0", ""] {
            assert!(!Revision::is_modern(name), "{name}");
        }
    }
}
