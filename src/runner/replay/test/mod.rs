//! Runs test files on the replay's engine. Read [`Test`] first.
//!
//! A test is planned from its steps, and played as a recording's plan is. `judge` then holds the
//! new recording against what the steps expect.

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
