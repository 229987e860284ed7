//! Finds the smallest session that still fails in the same way.
//!
//! Read [`Shrinker`] first. `parts` divides a plan into parts that can be removed, and `failure`
//! says whether a run failed in the same way. `search` chooses what to try next, and knows nothing
//! about plans or servers.

mod arguments;
mod choice;
mod failure;
mod parts;
mod report;
mod search;
mod shrinker;
#[cfg(test)]
mod tests;
mod tools;
mod waits;

pub(crate) use choice::FailureFilter;
pub(crate) use report::ShrinkReport;
pub(crate) use shrinker::{ShrinkOptions, ShrinkStop, Shrinker};
pub(crate) use tools::CalledTools;
