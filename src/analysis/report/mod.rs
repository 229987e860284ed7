//! The report on a session, as text, JSON, JUnit or GitHub annotations.
//!
//! Read [`Report`] first: it holds all that is printed about one session. A [`Policy`] decides
//! which findings fail, and gives a [`JudgedReport`]. Each output format has a file of its own.

mod annotations;
mod calls;
pub(crate) mod ci_log;
mod host_table;
mod json;
pub(crate) mod junit;
mod launch;
mod line_numbers;
mod pending;
mod plain;
mod policy;
mod probes;
mod redaction;
mod request;
mod session;
mod stacks;
mod suite;

pub(crate) use json::{cause_json, millis};
pub(crate) use launch::launch_text;
pub(crate) use plain::{ColourMode, ReportTotals};
pub(crate) use policy::{BUDGETS, JudgedReport, Policy, Verdict};
pub(crate) use probes::{ProbeResult, ProbeStatus};
pub(crate) use redaction::ReportRedaction;
pub(crate) use session::Report;
