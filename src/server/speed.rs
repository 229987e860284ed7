//! The `--speed` option: how fast the pauses of a recording are played.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

const ALLOWED_FACTORS: RangeInclusive<f64> = 0.001..=1_000_000.0;

/// A factor by which pauses are divided. The value `max` leaves the pauses out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Speed(f64);

impl Speed {
    /// How long a recorded pause lasts at this speed.
    pub(crate) fn scale(self, recorded: Duration) -> Duration {
        Duration::try_from_secs_f64(recorded.as_secs_f64() / self.0).unwrap_or(Duration::MAX)
    }
}

impl Default for Speed {
    fn default() -> Self {
        Self(1.0)
    }
}

impl fmt::Display for Speed {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.0.is_infinite() {
            f.write_str("max")
        } else {
            write!(f, "{}", self.0)
        }
    }
}

impl FromStr for Speed {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text == "max" {
            return Ok(Self(f64::INFINITY));
        }
        match text.parse() {
            Ok(factor) if ALLOWED_FACTORS.contains(&factor) => Ok(Self(factor)),
            _ => Err(format!(
                "expected max, or a number from {} to {}",
                ALLOWED_FACTORS.start(),
                ALLOWED_FACTORS.end()
            )),
        }
    }
}
