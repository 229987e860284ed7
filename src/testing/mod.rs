//! Support for unit tests.

pub(crate) mod script;

use proptest::test_runner::{Config, RngSeed};

/// Settings with which a property test tries the same cases on every run.
pub(crate) fn seeded() -> Config {
    Config {
        rng_seed: RngSeed::Fixed(0x6d63_7074),
        failure_persistence: None,
        ..Config::default()
    }
}
