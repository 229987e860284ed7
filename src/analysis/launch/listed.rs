//! Makes a [`LaunchMember`] small enough for a list, which keeps one for each of thousands of
//! recordings.

use std::sync::Arc;

use super::member::{LaunchMember, ServerStart};
use crate::analysis::hosts;
use crate::analysis::model::{SessionView, TurnPhase};

impl LaunchMember {
    /// A member with only the facts that decide its launch, and that launch's first turn.
    ///
    /// `None` if [`group`](super::group) would never put the recording in a launch.
    pub(crate) fn for_list(view: &SessionView) -> Option<Self> {
        let mut member = Self::of(view);
        if !member.can_be_in_launch() {
            return None;
        }
        for start in Arc::make_mut(&mut member.starts) {
            start.drop_later_steps();
        }
        if let Some(facts) = &mut member.launch {
            facts.servers = Vec::new();
            facts.direct = Vec::new();
        }
        Some(member)
    }

    fn can_be_in_launch(&self) -> bool {
        let may_be_of_host = |start: &ServerStart| {
            self.is_shared || start.client.as_deref().is_some_and(hosts::is_host)
        };
        self.launch.is_some() || self.starts.iter().any(may_be_of_host)
    }
}

impl ServerStart {
    /// Drops the steps after the first call, except open ones and the first `tools/list`.
    fn drop_later_steps(&mut self) {
        let mut has_called = false;
        let mut has_listed = false;
        self.steps.retain(|step| {
            let is_needed = !has_called || step.is_open || (step.lists_tools && !has_listed);
            has_called |= step.phase == TurnPhase::FirstCall;
            has_listed |= step.lists_tools;
            is_needed
        });
        // A clone has no spare capacity. `shrink_to_fit` would leave holes in the heap instead.
        self.steps = self.steps.clone();
    }
}
