//! What well-known hosts do: their names, waits and time limits. Under the same [`HostId`],
//! `analysis::host_tools` has what they do to tools, and `config::hosts` has their config files.
//!
//! Read [`HostId`] and [`Host`] first. The facts are in `table.rs`, each with its [`Source`]. They
//! change between versions, so a recorded wait can match a limit but not prove it.
//!
//! # Changing a fact
//!
//! 1. Change it in `table.rs`, with the version and the date in `source.rs`.
//! 2. `cargo test` prints the new rows for `docs/hosts.md`.
//! 3. `tests/hosts/run` checks the measured facts against the real hosts.

mod host;
mod id;
mod limit;
mod listen;
pub(crate) mod source;
mod table;
#[cfg(test)]
mod tests;
mod version;
mod wait;

pub(crate) use host::{FirstTurnRule, FirstTurnWait, Host};
pub(crate) use id::HostId;
pub(crate) use limit::{LimitKind, ProgressEffect};
pub(crate) use listen::ListenLimit;
pub(crate) use source::{Fact, Source};
pub(crate) use table::{HOSTS, is_host};
pub(crate) use version::HostVersion;
pub(crate) use wait::{HostLimit, RACE, RequestWait, SIGNIFICANT_WAIT};
