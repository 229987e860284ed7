//! The part of `--fault` that stdio and HTTP share. Read [`FaultInjector`] and [`AwaitedAnswers`]
//! first.
//!
//! Faults act on bytes that have been recorded, on their way out of the proxy. So the recording has
//! what each peer really sent, and a `fault` event for each thing that the proxy did. Without
//! `--fault`, none of this code runs.

mod active;
mod awaited;
mod injector;

pub(super) use active::ActiveFault;
pub(super) use awaited::{AwaitedAnswers, Treatment};
pub(crate) use injector::FaultInjector;
