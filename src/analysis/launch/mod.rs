//! A launch: the recordings of one start of a host, on one clock.
//!
//! Read [`Launch`] first. It takes three steps to make one:
//!
//! 1. [`LaunchMember::of`] copies the few facts that a launch needs from a session at a cursor.
//! 2. [`group`] finds the members that belong together.
//! 3. [`Launch::new`] puts the members of a group on one clock, and judges who held the first turn.
//!
//! The wire does not show when a host asks its model. So each judgement rests on the host's
//! first-turn rule from [`hosts`](super::hosts), and names that rule.

mod grouping;
mod lane;
mod listed;
mod member;
mod overview;
mod siblings;
mod step;
#[cfg(test)]
mod tests;
mod turn;
mod wording;

pub(crate) use grouping::{LaunchGroup, group};
pub(crate) use lane::{Lane, LaneState, TurnProblem};
pub(crate) use member::{LaunchMember, launch_id};
pub(crate) use overview::Launch;
pub(crate) use siblings::{proxy_header, siblings};
pub(crate) use step::LaneStep;
