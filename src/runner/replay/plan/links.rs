//! Puts a recording's links into its plan.

use std::collections::HashMap;
use std::sync::Arc;

use super::call::PlannedCapture;
use super::replay_plan::ReplayPlan;
use crate::analysis::links::SessionLinks;
use crate::analysis::loaded::Recording;

impl ReplayPlan {
    /// Gives each call the values to take from its result, and those to put into its request.
    pub(super) fn add_links(&mut self, recording: &Recording) {
        let links = SessionLinks::of(recording);
        let calls = self.calls.iter().enumerate();
        let indexes: HashMap<_, _> = calls.map(|(index, call)| (call.recorded, index)).collect();
        let mut results = HashMap::new();
        for (index, link) in links.links.iter().enumerate() {
            let source = link.source.call;
            let result = results
                .entry(source)
                .or_insert_with(|| recording.final_answer(source));
            if let (Some(call), Some(Ok(result))) = (indexes.get(&source), result) {
                self.calls[*call].captures.push(PlannedCapture {
                    link: index,
                    place: link.place.clone(),
                    recorded_value: link.value.clone(),
                    recorded_result: result.clone(),
                });
            }
        }
        for call in &mut self.calls {
            call.uses = links.uses_in(call.recorded).to_vec();
            let sources = links.sources_of(call.recorded);
            call.depends_on = sources
                .filter_map(|source| indexes.get(&source).copied())
                .collect();
            call.depends_on.sort_unstable();
            call.depends_on.dedup();
        }
        self.links = Arc::new(links);
    }
}
