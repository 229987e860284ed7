//! Runs test files on the replay's engine. Read [`Test`] first.
//!
//! The steps become a plan, which is played like the plan of a recording. `judge` then compares the
//! new recording with what the steps expect.

mod findings;
mod judge;
mod judged_step;
mod load;
mod report;
mod results;
mod run;

pub(crate) use load::load;
pub(crate) use report::TestReport;
pub(crate) use results::TestResults;
pub(crate) use run::{Test, TestSetup};
