//! Hashes that stand in for values from a peer, which may be too large to keep.

use std::hash::{BuildHasher as _, Hash};

/// A hash of `value` that is the same in every run.
pub(super) fn hash_of(value: impl Hash) -> u64 {
    foldhash::quality::FixedState::default().hash_one(value)
}
