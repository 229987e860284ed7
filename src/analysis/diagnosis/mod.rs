//! Small named rules that turn a session into findings.
//!
//! Read [`Analysis`] and [`RuleCheck`](check::RuleCheck) first. A check sees each event right after
//! the model has folded it in, and reports what that event proves. What only the passing of time
//! proves, the check works out at the cursor. No check scans the session again, parses an envelope
//! or pairs messages; it asks the model.
//!
//! # Adding a rule
//!
//! 1. Add a row to the table in `rule.rs`, with the rule's properties and the data that the rule
//!    needs. A rule that reasons from the absence or the timing of a message must say so there.
//! 2. Implement `RuleCheck` in a file under `rules/`, and add the type to `all` in `rules/mod.rs`.
//! 3. Add a row to `docs/findings.md`, and two cases to `tests/rules`: one that triggers the rule
//!    and one that almost does. A test fails until all three exist.

mod analysis;
mod check;
mod cited_calls;
mod context;
pub(crate) mod cors;
mod engine;
mod evidence;
mod failure;
mod finding;
mod hash;
mod log;
mod phrases;
mod rule;
mod rules;
mod server_state;
mod stack_place;
mod startup;
mod stderr;
mod symptoms;
#[cfg(test)]
mod tests;
mod thresholds;
mod time_limit;
mod tool_catalog;
mod wait_cause;

pub(crate) use analysis::{Analysis, Findings};
pub(crate) use cited_calls::{cited_calls, is_about_missing_answer};
pub(crate) use finding::{Finding, Severity};
pub(crate) use rule::{Rule, RuleProperty};
pub(crate) use rules::{
    AcknowledgementWait, apply_launch, is_about_first_turn, why_unacknowledged,
};
pub(crate) use startup::explain_failed_start;
