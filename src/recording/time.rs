//! Calendar times: the start of a recording, and the timestamps in other tools' files.

use std::fmt;
use std::time::SystemTime;

use jiff::Timestamp;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;
use serde::{Deserialize, Serialize};

/// Parses an RFC 3339 time from 1970 on.
///
/// A time without an offset is read as UTC, which keeps the differences between such times right.
pub(super) fn parse_time(text: &str) -> Option<SystemTime> {
    let timestamp = parse_timestamp(text)?;
    if timestamp < Timestamp::UNIX_EPOCH {
        return None;
    }
    SystemTime::try_from(timestamp).ok()
}

fn parse_timestamp(text: &str) -> Option<Timestamp> {
    let pieces = Pieces::parse(text).ok()?;
    let offset = pieces.to_numeric_offset().unwrap_or(Offset::UTC);
    let date_time = pieces.date().to_datetime(pieces.time()?);
    offset.to_timestamp(date_time).ok()
}

/// When a recording started: the `started` key of its header. The default is an unknown time.
///
/// It keeps the text of the key, and displays as that text. So a recording whose `started` is not a
/// valid time still opens, and a copy of it has the same header.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct StartTime(String);

impl StartTime {
    /// A start at `time`, written in UTC to the microsecond.
    pub(crate) fn at(time: SystemTime) -> Self {
        match Timestamp::try_from(time) {
            Ok(timestamp) => Self(format!("{timestamp:.6}")),
            Err(_) => Self::default(),
        }
    }

    /// The same clock time, in a zone that is not known. It is written without the `Z`.
    pub(super) fn in_unknown_zone(self) -> Self {
        Self(self.0.trim_end_matches('Z').to_owned())
    }

    /// The time, if it is known and valid. An unknown zone counts as UTC.
    pub(crate) fn time(&self) -> Option<SystemTime> {
        parse_time(&self.0)
    }

    /// The time in UTC, in a `strftime` format such as `%F %T`.
    pub(crate) fn format(&self, format: &str) -> Option<String> {
        jiff::fmt::strtime::format(format, parse_timestamp(&self.0)?).ok()
    }
}

impl fmt::Display for StartTime {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offsets_name_the_same_moment() {
        let utc = parse_time("2026-10-02T09:00:00.5Z").unwrap();
        for text in [
            "2026-10-02T14:30:00.5+05:30",
            "2026-10-02 01:00:00,500-0800",
            "2026-10-02 09:00:00.500",
        ] {
            assert_eq!(parse_time(text), Some(utc));
        }
    }

    #[test]
    fn a_start_is_written_to_the_microsecond() {
        let start = StartTime::at(parse_time("2026-10-02T09:00:00.000000999Z").unwrap());
        assert_eq!(start.to_string(), "2026-10-02T09:00:00.000000Z");
        assert_eq!(start.format("%F %T").unwrap(), "2026-10-02 09:00:00");
        let local = start.clone().in_unknown_zone();
        assert_eq!(local.to_string(), "2026-10-02T09:00:00.000000");
        assert_eq!(local.time(), start.time());
    }

    #[test]
    fn a_start_that_is_not_a_time_keeps_its_text() {
        for json in [r#""""#, r#""yesterday""#, r#""2026-13-45T99:00:00Z""#] {
            let start: StartTime = serde_json::from_str(json).unwrap();
            assert_eq!(start.time(), None);
            assert_eq!(serde_json::to_string(&start).unwrap(), json);
        }
    }
}
