//! Divides a plan into the parts that can be removed, and makes the plan for the parts that stay.
//!
//! A part is a call, a notification, an argument, an overlap or a pause. A connection is not a
//! part, and stays for as long as it has a call.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::ops::Range;
use std::time::Duration;

use super::arguments::{self, MAX_ARGUMENTS};
use super::search::{Candidate, PartGraph, PartIndex};
use super::tools::CalledTools;
use crate::analysis::loaded::Recording;
use crate::analysis::model::CallId;
use crate::protocol::{INITIALIZE, JsonPath, PathStep};
use crate::runner::replay::plan::{
    CallIndex, CallPhase, CallRole, ConnectionIndex, PlanStep, PlannedCall, ReplayPlan, StepAction,
};

/// Pauses of this length are tried before the calls, because each makes every run slower.
const LONG_PAUSE: Duration = Duration::from_secs(1);

/// The parts of one plan.
pub(super) struct PlanParts<'a> {
    recording: &'a Recording,
    plan: &'a ReplayPlan,
    tools: &'a CalledTools,
    pub(super) graph: PartGraph,
    /// One for each step of the plan.
    steps: Vec<StepParts>,
    /// The part that sends each call. The calls of a batch share one.
    call_parts: HashMap<CallIndex, PartIndex>,
    /// The plan's index for each recorded call.
    call_indexes: HashMap<CallId, CallIndex>,
}

/// The parts of one step.
#[derive(Default)]
struct StepParts {
    /// The step is taken if this part stays. With `None`, it is taken if its connection stays.
    action: Option<PartIndex>,
    arguments: Vec<(PartIndex, JsonPath)>,
    /// Without this part, the step waits until all earlier calls have ended.
    overlap: Option<PartIndex>,
    /// A pause can stay without its step. It then comes before the next step.
    pause: Option<PartIndex>,
}

/// How many parts of each kind a candidate has.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct PartCounts {
    /// The number of calls, without the handshake.
    pub(super) calls: usize,
    pub(super) removed_arguments: usize,
    pub(super) overlaps: usize,
    pub(super) pauses: usize,
}

impl<'a> PlanParts<'a> {
    pub(super) fn new(
        recording: &'a Recording,
        plan: &'a ReplayPlan,
        tools: &'a CalledTools,
    ) -> Self {
        let calls = plan.calls.iter().enumerate();
        let mut parts = Self {
            recording,
            plan,
            tools,
            graph: PartGraph::default(),
            steps: Vec::new(),
            call_parts: HashMap::new(),
            call_indexes: calls.map(|(index, call)| (call.recorded, index)).collect(),
        };
        let mut in_flight = BTreeSet::new();
        for step in &plan.steps {
            for (call, phase) in &step.waits_for {
                if *phase >= CallPhase::Ended {
                    in_flight.remove(call);
                }
            }
            let step_parts = parts.add_step(step, &in_flight);
            parts.steps.push(step_parts);
            match &step.action {
                StepAction::Send { calls, .. } => in_flight.extend(expecting_answers(plan, calls)),
                StepAction::StopCall(call) => {
                    in_flight.remove(call);
                }
                StepAction::Finish => {
                    in_flight.retain(|call| plan.calls[*call].connection != step.connection);
                }
                _ => {}
            }
        }
        parts
    }

    fn add_step(&mut self, step: &PlanStep, in_flight: &BTreeSet<CallIndex>) -> StepParts {
        let mut parts = StepParts::default();
        if !step.pause.is_zero() {
            parts.pause = Some(self.graph.add(None));
        }
        parts.action = match &step.action {
            StepAction::Send { body, calls } => {
                let part = self.graph.add(None);
                if calls.len() == 1 {
                    parts.arguments = self.add_arguments(part, body, calls.start);
                }
                for call in calls.clone() {
                    self.call_parts.insert(call, part);
                    self.add_needs(call, part, &parts.arguments);
                }
                if !in_flight.is_empty() {
                    parts.overlap = Some(self.graph.add(Some(part)));
                }
                Some(part)
            }
            StepAction::Notify {
                is_initialized: true,
                ..
            } => self.latest_initialize(step.connection),
            StepAction::Notify { .. } => Some(self.graph.add(None)),
            StepAction::StopCall(call) => self.call_parts.get(call).copied(),
            StepAction::AwaitReply { .. } => {
                let asking_call = in_flight.last().and_then(|call| self.call_parts.get(call));
                Some(self.graph.add(asking_call.copied()))
            }
            StepAction::Connect { .. }
            | StepAction::Negotiate
            | StepAction::Handshake(_)
            | StepAction::Leave { .. }
            | StepAction::Finish => None,
        };
        parts
    }

    /// The part of the last `initialize` so far on a connection.
    fn latest_initialize(&self, connection: ConnectionIndex) -> Option<PartIndex> {
        let handshakes = self.call_parts.iter().filter(|(index, _)| {
            let call = &self.plan.calls[**index];
            call.connection == connection && &*call.method == INITIALIZE
        });
        handshakes.map(|(_, part)| *part).max()
    }

    /// Adds a part for each argument that may be removed. An argument comes before those inside it.
    fn add_arguments(
        &mut self,
        owner: PartIndex,
        body: &str,
        index: CallIndex,
    ) -> Vec<(PartIndex, JsonPath)> {
        let plan = self.plan;
        let call = &plan.calls[index];
        let mut added = Vec::new();
        if !self.may_remove_arguments(call) {
            return added;
        }
        let root = arguments::of_request(body);
        let mut unvisited = VecDeque::from_iter(root.map(|(path, value)| (owner, path, value)));
        while let Some((owner, path, value)) = unvisited.pop_front() {
            let has_link = call.uses.iter().any(|used| used.path.starts_with(&path));
            for (path, child) in arguments::children(&path, value) {
                // Removing an item would move the linked values in the items after it.
                let moves_link = has_link && matches!(path.last(), Some(PathStep::Index(_)));
                if moves_link || arguments::has_dry_run(&path, child) {
                    continue;
                }
                if added.len() == MAX_ARGUMENTS {
                    return added;
                }
                let part = self.graph.add(Some(owner));
                added.push((part, path.clone()));
                unvisited.push_back((part, path, child));
            }
        }
        added
    }

    /// Getting a prompt changes nothing, so its arguments may be removed. A method outside MCP may
    /// change anything, so its arguments stay.
    fn may_remove_arguments(&self, call: &PlannedCall) -> bool {
        &*call.method == "prompts/get" || self.tools.may_remove_arguments(self.tool_name(call))
    }

    /// The tools in `candidate` that have an optional argument which was not allowed to be removed.
    pub(super) fn tools_with_untried_arguments(&self, candidate: &Candidate) -> BTreeSet<&'a str> {
        let mut tools = BTreeSet::new();
        for call in self.kept_calls(candidate) {
            let tool = self.tool_name(call);
            if tool.is_empty() || self.may_remove_arguments(call) {
                continue;
            }
            let Some((root, value)) = arguments::of_request(&call.first.body) else {
                continue;
            };
            let is_optional = |(path, child): (JsonPath, _)| {
                !arguments::has_dry_run(&path, child)
                    && self.remove_arguments(&mut call.clone(), &[&path]).is_some()
            };
            let children = arguments::children(&root, value).into_iter();
            if children.take(MAX_ARGUMENTS).any(is_optional) {
                tools.insert(tool);
            }
        }
        tools
    }

    /// Notes the earlier calls that a call needs. The source of a linked value is needed only by
    /// the argument that holds the value, so both can be removed together.
    fn add_needs(&mut self, call: CallIndex, part: PartIndex, arguments: &[(PartIndex, JsonPath)]) {
        let plan = self.plan;
        let prerequisites = plan.prerequisites(self.recording, call).into_iter();
        let mut needs = Vec::from_iter(prerequisites.map(|needed| (part, needed)));
        for used in &plan.calls[call].uses {
            let holder = arguments
                .iter()
                .rfind(|(_, path)| used.path.starts_with(path));
            if let Some(source) = self.source_of(used.link) {
                needs.push((holder.map_or(part, |(holder, _)| *holder), source));
            }
        }
        for (part, needed) in needs {
            if let Some(needed) = self.call_parts.get(&needed) {
                self.graph.add_need(part, *needed);
            }
        }
    }

    fn source_of(&self, link: usize) -> Option<CallIndex> {
        let source = self.plan.links.links[link].source.call;
        self.call_indexes.get(&source).copied()
    }

    /// The tool's name, or an empty string if the call is not a tool call.
    fn tool_name(&self, call: &PlannedCall) -> &'a str {
        let request = self.recording.session().call(call.recorded);
        match &request.subject {
            Some(name) if &*request.method == "tools/call" => name,
            _ => "",
        }
    }

    pub(super) fn part_of(&self, call: CallId) -> Option<PartIndex> {
        self.call_parts.get(self.call_indexes.get(&call)?).copied()
    }

    pub(super) fn pauses(&self) -> Vec<PartIndex> {
        self.steps.iter().filter_map(|step| step.pause).collect()
    }

    /// The parts that the search may remove, in the order in which to try them. `failing` is the
    /// call that failed. The `protected` calls stay as they are.
    pub(super) fn groups(
        &self,
        failing: Option<CallId>,
        protected: &[CallId],
    ) -> Vec<Vec<PartIndex>> {
        let failing = failing.and_then(|call| self.part_of(call));
        let protected = Vec::from_iter(protected.iter().filter_map(|call| self.part_of(*call)));
        let mut long_pauses = Vec::new();
        let mut messages = Vec::new();
        let mut arguments = Vec::new();
        let mut overlaps = Vec::new();
        for (step, parts) in self.plan.steps.iter().zip(&self.steps) {
            if step.pause >= LONG_PAUSE {
                long_pauses.extend(parts.pause);
            }
            overlaps.extend(parts.overlap);
            if parts.action.is_some_and(|part| protected.contains(&part)) {
                continue;
            }
            arguments.extend(parts.arguments.iter().map(|(part, _)| *part));
            match step.action {
                StepAction::Send { .. }
                | StepAction::Notify {
                    is_initialized: false,
                    ..
                } => messages.extend(parts.action),
                StepAction::AwaitReply { .. } => overlaps.extend(parts.action),
                _ => {}
            }
        }
        let mut groups = vec![long_pauses];
        if let Some(failing) = failing {
            // What came after the failure is probably not needed, and the failing call probably is.
            groups.push(messages.extract_if(.., |part| *part > failing).collect());
            groups.push(messages.extract_if(.., |part| *part < failing).collect());
        }
        groups.extend([messages, arguments, overlaps, self.pauses()]);
        groups
    }

    /// The steps whose `action` part is in `candidate`.
    fn kept_steps<'s>(
        &'s self,
        candidate: &'s Candidate,
    ) -> impl Iterator<Item = (&'s PlanStep, &'s StepParts)> {
        let steps = self.plan.steps.iter().zip(&self.steps);
        steps.filter(|(_, parts)| keeps(candidate, parts.action))
    }

    fn kept_calls(&self, candidate: &Candidate) -> Vec<&'a PlannedCall> {
        let plan = self.plan;
        let is_kept = |call: &CallIndex| keeps(candidate, self.call_parts.get(call).copied());
        let calls = plan.sent_calls().filter(is_kept);
        calls.map(|call| &plan.calls[call]).collect()
    }

    pub(super) fn count(&self, candidate: &Candidate) -> PartCounts {
        let calls = self.kept_calls(candidate).into_iter();
        let pauses = self
            .steps
            .iter()
            .filter(|step| keeps(candidate, step.pause));
        let mut counts = PartCounts {
            calls: calls.filter(|call| !call.is_handshake()).count(),
            pauses: pauses.count(),
            ..PartCounts::default()
        };
        for (_, parts) in self.kept_steps(candidate) {
            counts.removed_arguments += parts.removed_arguments(candidate).len();
            counts.overlaps += usize::from(keeps(candidate, parts.overlap));
        }
        counts
    }

    /// The recorded calls from which `candidate` removes an argument.
    pub(super) fn edited_calls(&self, candidate: &Candidate) -> Vec<CallId> {
        let mut edited = Vec::new();
        for (step, parts) in self.kept_steps(candidate) {
            if let StepAction::Send { calls, .. } = &step.action
                && !parts.removed_arguments(candidate).is_empty()
            {
                edited.push(self.plan.calls[calls.start].recorded);
            }
        }
        edited
    }

    /// The plan that has only the parts of `candidate`. `None` if it would send no request, or if
    /// a removed argument would make a request invalid.
    pub(super) fn plan_for(&self, candidate: &Candidate) -> Option<ReplayPlan> {
        let kept_calls = self.kept_calls(candidate);
        let connections = BTreeSet::from_iter(kept_calls.iter().map(|call| call.connection));
        if connections.is_empty() {
            return None;
        }
        let mut plan = self.plan.clone();
        let mut waits_for = Vec::new();
        let mut pause = Duration::ZERO;
        let mut not_waited_for = Vec::new();
        for (mut step, parts) in std::mem::take(&mut plan.steps).into_iter().zip(&self.steps) {
            waits_for.append(&mut step.waits_for);
            if keeps(candidate, parts.pause) {
                pause = pause.saturating_add(step.pause);
            }
            if is_removed(candidate, parts.action) || !connections.contains(&step.connection) {
                continue;
            }
            if is_removed(candidate, parts.overlap) {
                waits_for.extend(
                    not_waited_for
                        .drain(..)
                        .map(|call| (call, CallPhase::Ended)),
                );
            }
            if let StepAction::Send { body, calls } = &mut step.action {
                not_waited_for.extend(expecting_answers(self.plan, calls));
                let removed = parts.removed_arguments(candidate);
                if !removed.is_empty() {
                    *body = self.remove_arguments(&mut plan.calls[calls.start], &removed)?;
                }
            }
            step.waits_for = std::mem::take(&mut waits_for);
            step.pause = std::mem::take(&mut pause);
            plan.steps.push(step);
        }
        plan.keep_replies_for_sent_calls();
        Some(plan)
    }

    /// Returns the call's new first request, or `None` if that breaks the tool's schema.
    fn remove_arguments(&self, call: &mut PlannedCall, removed: &[&JsonPath]) -> Option<String> {
        let tool = self.tool_name(call);
        let is_valid = |request: &str| {
            arguments::of_request(request).is_some_and(|(_, json)| self.tools.accepts(tool, json))
        };
        let was_valid = is_valid(&call.first.body);
        for request in call.rounds.iter_mut().chain([&mut call.first]) {
            request.body = arguments::remove(&request.body, removed);
        }
        if was_valid && !is_valid(&call.first.body) {
            return None;
        }
        call.uses
            .retain(|used| !removed.iter().any(|path| used.path.starts_with(path)));
        let sources = call.uses.iter().map(|used| self.source_of(used.link));
        call.depends_on = sources.flatten().collect();
        // A recorded `Mcp-Param-*` header may be for a removed argument.
        call.headers.take_if(|headers| !headers.is_empty());
        Some(call.first.body.clone())
    }
}

impl StepParts {
    /// The paths of the removed arguments, without those inside another removed argument.
    fn removed_arguments(&self, candidate: &Candidate) -> Vec<&JsonPath> {
        let mut removed: Vec<&JsonPath> = Vec::new();
        for (part, path) in &self.arguments {
            if !candidate.contains(part) && !removed.iter().any(|outer| path.starts_with(outer)) {
                removed.push(path);
            }
        }
        removed
    }
}

/// Whether there is such a part, and `candidate` keeps it.
fn keeps(candidate: &Candidate, part: Option<PartIndex>) -> bool {
    part.is_some_and(|part| candidate.contains(&part))
}

/// Whether there is such a part, and `candidate` does not keep it.
fn is_removed(candidate: &Candidate, part: Option<PartIndex>) -> bool {
    part.is_some_and(|part| !candidate.contains(&part))
}

/// Those of the `calls` that end with an answer, which a listen does not.
fn expecting_answers(plan: &ReplayPlan, calls: &Range<CallIndex>) -> Vec<CallIndex> {
    let expects_answer = |call: &CallIndex| plan.calls[*call].role != CallRole::Listen;
    calls.clone().filter(expects_answer).collect()
}
