//! Works out from a recording what its client did, and what the client waited for before each step.
//!
//! Planning never contacts a server. Read [`ReplayPlan`] and [`PlannedCall`] first. `planner`
//! builds a plan, and `selection` has the two functions that the rest of the program calls.

mod call;
mod call_reader;
mod connections;
mod handshake;
mod links;
mod planner;
mod replay_plan;
mod selection;
#[cfg(test)]
mod tests;
mod written;

pub(super) use call::{
    CallIndex, CallRole, ConnectionIndex, PlannedCall, PlannedRequest, PlannedStop, PlannedStopKind,
};
pub(super) use call_reader::HANDSHAKE_DEADLINE;
pub(crate) use replay_plan::ReplayPlan;
pub(super) use replay_plan::{
    CallPhase, LeaveMethod, PlanStep, PlannedReply, ReplyIndex, StepAction,
};
