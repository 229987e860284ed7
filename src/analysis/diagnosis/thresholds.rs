//! Lengths of time that several rules share. The model uses two more, from `analysis::hosts`.

use std::time::Duration;

/// A silence of this length is more than the ordinary pause between two messages.
pub(super) const LONG_PAUSE: Duration = Duration::from_secs(2);

/// The usual bound between "at once" and "after a wait".
pub(super) const ONE_SECOND: Duration = Duration::from_secs(1);
