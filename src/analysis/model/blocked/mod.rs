//! What the server waits for while a call waits for the server.
//!
//! Read [`BlockedOn`] first. `docs/hangs.md` describes the results. They come from four steps:
//!
//! | File | Step |
//! |---|---|
//! | `roles` | Finds the server among launchers and helpers |
//! | `clues` | Lists all that the processes wait for, with the time at which each wait began |
//! | `ties` | Ties each clue to the call that it began with |
//! | `verdict` | Chooses the cause of one call, which `wording` puts in words |
//!
//! `repeats` and `doubts` weaken the clues that background work explains too.
//!
//! A new kind of cause needs a fact in `platform::inspect::facts`, a `ClueFact`, a [`BlockedKind`]
//! with its words in `wording`, and cases in `tests/rules/hangs.txt`.

mod blocked_on;
mod clues;
mod doubts;
mod query;
mod repeats;
mod roles;
#[cfg(test)]
mod tests;
mod ties;
mod verdict;
mod wording;

pub(crate) use blocked_on::{BlockedKind, BlockedOn};
pub(super) use ties::ready_time;
pub(crate) use wording::STACKS_HINT;
pub(super) use wording::why_hidden;
