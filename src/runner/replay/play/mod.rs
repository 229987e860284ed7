//! Carries out a plan against a live server.
//!
//! `steps` takes the plan's steps in order. Each call that a step sends is then followed by a task
//! of its own (`call`), and one task for each connection answers the server's requests (`replies`).
//! They share what is in `state`.

mod call;
mod captured;
mod param_headers;
mod replies;
mod requests;
mod server_values;
mod state;
mod steps;
mod written;

pub(super) use state::{PlayedCall, PlayedCallState};
pub(crate) use steps::ReplayProgress;
pub(super) use steps::{PlayedRun, play};
