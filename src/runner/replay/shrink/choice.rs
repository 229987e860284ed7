//! Chooses the failure to shrink, among those of a run.

use super::arguments;
use super::failure::{Failure, FailureKind, FailureRank};
use crate::analysis::compare::CallEnding;
use crate::analysis::diagnosis::Rule;
use crate::analysis::loaded::Recording;
use crate::analysis::model::{CallId, Outcome};
use crate::runner::replay::plan::ReplayPlan;
use crate::text;

/// The value of `--failure`.
#[derive(Clone, Debug)]
pub(crate) enum FailureFilter {
    Stall,
    Error,
    Rule(Rule),
    /// A stall or an error of one of these calls.
    Calls(Vec<CallId>),
}

impl FailureFilter {
    /// Reads `stall`, `error`, a rule, `id:N`, or the name of a tool or method that `plan` calls.
    pub(crate) fn parse(
        name: &str,
        recording: &Recording,
        plan: &ReplayPlan,
    ) -> Result<Self, String> {
        match (name, Rule::named(name)) {
            ("stall", _) => return Ok(Self::Stall),
            ("error", _) => return Ok(Self::Error),
            (_, Some(rule)) => return Ok(Self::Rule(rule)),
            _ => {}
        }
        let mut names = vec!["stall", "error"];
        names.extend(Rule::ALL.iter().map(|rule| rule.0));
        let mut calls = Vec::new();
        for call in plan.recorded_calls() {
            let request = recording.session().call(call);
            let subject = request.subject.as_deref().unwrap_or(&request.method);
            if name == subject || name == &*request.method || name == id_filter(recording, call) {
                calls.push(call);
            }
            names.push(subject);
        }
        if !calls.is_empty() {
            return Ok(Self::Calls(calls));
        }
        let hint = match text::nearest(name, names) {
            Some(nearest) => format!("did you mean {}?", text::escape(nearest)),
            None => "it takes stall, error, a rule, or a tool or id:N of the recording".to_owned(),
        };
        Err(format!("--failure does not accept \"{name}\"; {hint}"))
    }

    /// The failure that the header names, if `shrink` wrote the recording.
    pub(crate) fn of_header(recording: &Recording) -> Option<Self> {
        if let Some(call) = recording.reproduced_call() {
            if CallEnding::new(recording, call).has_stalled() {
                return Some(Self::Stall);
            }
            return Some(Self::Calls(vec![call]));
        }
        recording.reproduced_rule().map(Self::Rule)
    }

    fn matches(&self, failure: &Failure) -> bool {
        match (self, &failure.kind) {
            (Self::Stall, FailureKind::Stall { .. }) | (Self::Error, FailureKind::Error { .. }) => {
                true
            }
            (Self::Rule(wanted), FailureKind::Finding { rule, .. }) => wanted == rule,
            (Self::Calls(calls), _) => failure.call().is_some_and(|call| calls.contains(&call)),
            _ => false,
        }
    }
}

/// The value of `--failure` that chooses `failure`; not escaped.
pub(super) fn filter_for(failure: &Failure, recording: &Recording) -> String {
    match failure.kind {
        FailureKind::Stall { call } | FailureKind::Error { call, .. } => id_filter(recording, call),
        FailureKind::Finding { rule, .. } => rule.to_string(),
    }
}

fn id_filter(recording: &Recording, call: CallId) -> String {
    let id = recording.session().call(call).id.to_string();
    format!("id:{}", id.trim_matches('"'))
}

/// The first of the `failures` that the user's `filter` matches.
///
/// Without a filter, a failure must rank as high as the recording's own, `recorded_rank`. A run
/// that misses a flaky stall then does not lead to shrinking some harmless error.
pub(super) fn choose<'a>(
    failures: &'a [Failure],
    filter: Option<&FailureFilter>,
    recorded_rank: FailureRank,
) -> Option<&'a Failure> {
    failures.iter().find(|failure| match filter {
        Some(filter) => filter.matches(failure),
        None => failure.rank <= recorded_rank && failure.rank != FailureRank::Minor,
    })
}

/// The calls that must stay as they are for `failure` to be a fault.
///
/// A correct server also answers "not found" if the call that made the thing is removed. So for
/// such an error, these are the failing call and the first successful call of another tool that
/// named the same thing.
pub(super) fn protected_calls(
    failure: &Failure,
    recording: &Recording,
    plan: &ReplayPlan,
) -> Vec<CallId> {
    let failing = plan
        .calls
        .iter()
        .position(|call| Some(call.recorded) == failure.call());
    let Some(index) = failing else {
        return Vec::new();
    };
    if !failure.is_not_found() {
        return Vec::new();
    }
    let failing = &plan.calls[index];
    let mut protected = vec![failing.recorded];
    let subject_of = |call| &recording.session().call(call).subject;
    let named = arguments::of_request(&failing.first.body).map(|(_, json)| json.members());
    for (_, name) in named.into_iter().flatten() {
        if name.string().is_none() || !failing.depends_on.is_empty() {
            continue;
        }
        let creator = plan.calls[..index].iter().find(|call| {
            let arguments = arguments::of_request(&call.first.body);
            arguments.is_some_and(|(_, json)| json.text().contains(name.text()))
                && subject_of(call.recorded) != subject_of(failing.recorded)
                && CallEnding::new(recording, call.recorded).outcome == Outcome::Ok
        });
        protected.extend(creator.map(|call| call.recorded));
    }
    protected
}
