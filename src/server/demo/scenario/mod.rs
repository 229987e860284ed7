//! Incidents, played live by a scripted client and server with `mcptick proxy` between them.
//!
//! Both sides follow one script. Each sends its own messages and waits for those of the other, and
//! only the proxy writes the recording. To add a scenario, edit `incidents`.

mod error;
mod http;
mod incidents;
mod process;
mod run;
mod script;
mod stdio;

pub(crate) use incidents::{Scenario, ScenarioServer};
pub(crate) use run::ScenarioRun;
