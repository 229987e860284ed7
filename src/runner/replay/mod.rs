//! Plays the client's side of a recording against a live server, and judges the new run.
//!
//! Read [`Replay`] first. It takes a run through three stages:
//!
//! 1. `plan` works out from the recording what the client did and what it waited for. The result
//!    is a [`ReplayPlan`]. Planning needs no server.
//! 2. `play` carries the plan out, which makes a new recording.
//! 3. `judge` compares the new recording with the old one, and gives a verdict for each call.
//!
//! `shrink` runs smaller and smaller plans through the same stages.

mod findings;
mod judge;
mod pace;
mod plan;
mod play;
mod repeat;
mod replayed_call;
mod report;
mod reproduction;
mod run;
mod shrink;
mod slowdown;
mod tally;
pub(crate) mod test;

pub(crate) use judge::ReplayCriteria;
pub(crate) use pace::{DeadlinePolicy, ReplayPace};
pub(crate) use plan::ReplayPlan;
pub(crate) use play::ReplayProgress;
pub(crate) use repeat::RepeatOptions;
pub(crate) use report::{ReplayReport, ReplayResults};
pub(crate) use run::{Replay, ReplayError};
pub(crate) use shrink::{
    CalledTools, FailureFilter, ShrinkOptions, ShrinkReport, ShrinkStop, Shrinker,
};
pub(crate) use tally::RunTally;
