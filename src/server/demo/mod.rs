//! The demo: a built-in server that misbehaves on request, and scripted scenarios.
//!
//! [`DemoServer`] is the backend. It turns each request into a `DemoRequest`, which hides the era
//! and the transport from the code in `methods` that answers it. `opening` holds the calls that
//! `mcptick demo` makes at its start. The scenarios do not use this server.

mod backend;
mod child;
mod client;
mod input;
mod input_request;
mod methods;
mod opening;
mod outcome;
mod request;
mod scenario;
mod stalled_lookup;
mod state;
mod subscribers;
mod task;

pub(crate) use backend::DemoServer;
pub(crate) use child::DemoChild;
pub(crate) use opening::opening;
pub(crate) use scenario::{Scenario, ScenarioRun, ScenarioServer};
