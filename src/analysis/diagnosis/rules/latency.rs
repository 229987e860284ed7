//! Requests that took far longer than similar ones.

use std::time::Duration;

use tiny_sort::stable::{sort, sort_by};

use crate::analysis::diagnosis::check::RuleCheck;
use crate::analysis::diagnosis::context::{RequestMessage, ResponseMessage, RuleContext};
use crate::analysis::diagnosis::hash::hash_of;
use crate::analysis::diagnosis::log::FindingSink;
use crate::analysis::diagnosis::phrases::{request_name, time};
use crate::analysis::diagnosis::rule::Rule;
use crate::analysis::diagnosis::thresholds::ONE_SECOND;
use crate::analysis::hosts::RACE;
use crate::analysis::model::{CallId, CallRecord, History, Outcome, SessionView};
use crate::protocol::{Json, JsonToken};
use crate::recording::EventSource;
use crate::text;

/// How long the server has had a request, not counting the time in which it was starting.
pub(super) fn time_at_server(context: &RuleContext, record: &CallRecord) -> Duration {
    match (context.server.spawned, context.server.first_message) {
        (Some(_), Some(started)) => context.since(record.request.max(started)),
        _ => context.since(record.request),
    }
}

/// `first-call-slow`: the first tool call took over 1 s, and much longer than similar later calls.
#[derive(Default)]
pub(super) struct FirstCallSlow {
    stage: FirstCallStage,
    /// At most one for each server process.
    slow_calls: Vec<SlowFirstCall>,
}

/// How far the check has come with the current server process.
#[derive(Default)]
enum FirstCallStage {
    #[default]
    NoCallYet,
    /// The first call is in flight.
    Running(CallId, CallWorkload),
    /// The first call was slow. The list has the similar calls that have been sent since.
    Comparing(CallWorkload, Vec<CallId>),
    Done,
}

/// A first call that took over 1 s.
struct SlowFirstCall {
    call: CallId,
    took: Duration,
    /// How long each similar later call took.
    later_times: History<Duration>,
}

/// What a call asks for, as far as the arguments show that without knowledge of the tool.
#[derive(Clone)]
struct CallWorkload {
    /// A hash of the tool's name and of the arguments without their strings and numbers.
    shape: u64,
    /// The numbers in the arguments, except for ids.
    amounts: Vec<f64>,
}

impl CallWorkload {
    fn of(request: &RequestMessage) -> Self {
        let mut members: Vec<_> = request
            .arguments
            .into_iter()
            .flat_map(Json::members)
            .collect();
        members
            .retain(|(name, _)| !(name == "id" || name.ends_with("_id") || name.ends_with("Id")));
        sort_by(&mut members, |(left, _), (right, _)| left.cmp(right));
        let mut shape: Vec<&str> = members.iter().map(|(name, _)| &**name).collect();
        let mut amounts = Vec::new();
        for (token, text) in members.iter().flat_map(|(_, value)| value.tokens()) {
            match token {
                JsonToken::String => {}
                JsonToken::Number => amounts.extend(text.parse::<f64>().ok()),
                _ => shape.push(text),
            }
        }
        Self {
            shape: hash_of((&request.record.subject, shape)),
            amounts,
        }
    }

    /// Whether the shape is the same, and no number is so much smaller that it would explain a
    /// quicker answer.
    fn is_comparable_to(&self, first: &Self) -> bool {
        let mut amounts = self.amounts.iter().zip(&first.amounts);
        self.shape == first.shape && amounts.all(|(later, first)| later.abs() * 4.0 >= first.abs())
    }
}

impl FirstCallSlow {
    /// How many later calls are compared with the first.
    const MAX_COMPARED: usize = 9;
}

impl RuleCheck for FirstCallSlow {
    fn on_request(&mut self, _: &RuleContext, request: &RequestMessage, _: &mut FindingSink) {
        match (&mut self.stage, request.method) {
            (FirstCallStage::NoCallYet, "tools/call") => {
                self.stage = FirstCallStage::Running(request.call, CallWorkload::of(request));
            }
            (FirstCallStage::Comparing(first, later), "tools/call")
                if later.len() < Self::MAX_COMPARED
                    && CallWorkload::of(request).is_comparable_to(first) =>
            {
                later.push(request.call)
            }
            // The call's time then includes that of a person or a model.
            (FirstCallStage::Running(..), "elicitation/create" | "sampling/createMessage") => {
                self.stage = FirstCallStage::Done;
            }
            _ => {}
        }
    }

    fn on_response(
        &mut self,
        context: &RuleContext,
        response: &ResponseMessage,
        _: &mut FindingSink,
    ) {
        let has_succeeded = || context.view.status(response.call).outcome == Outcome::Ok;
        match &self.stage {
            FirstCallStage::Running(call, workload) if *call == response.call => {
                let took = time_at_server(context, response.record);
                if took > ONE_SECOND && has_succeeded() {
                    self.slow_calls.push(SlowFirstCall {
                        call: *call,
                        took,
                        later_times: History::default(),
                    });
                    self.stage = FirstCallStage::Comparing(workload.clone(), Vec::new());
                } else {
                    self.stage = FirstCallStage::Done;
                }
            }
            // The server was waiting for the client during the first call.
            FirstCallStage::Running(..)
                if context.from == EventSource::Client
                    && context.since(response.record.request) > RACE =>
            {
                self.stage = FirstCallStage::Done;
            }
            FirstCallStage::Comparing(_, later)
                if later.contains(&response.call) && has_succeeded() =>
            {
                if let Some(slow) = self.slow_calls.last_mut() {
                    slow.later_times
                        .push(context.event, context.since(response.record.request));
                }
            }
            _ => {}
        }
    }

    fn at_cursor(&self, view: SessionView, sink: &mut FindingSink) {
        for slow in &self.slow_calls {
            let later = slow.later_times.all_before(view.cursor().next_event);
            let mut times: Vec<_> = later.iter().map(|(_, took)| *took).collect();
            sort(&mut times);
            let Some(&median) = times.get(times.len() / 2) else {
                continue;
            };
            if median >= slow.took / 5 {
                continue;
            }
            let record = view.session().call(slow.call);
            sink.warning(Rule::FIRST_CALL_SLOW, EventSource::Server, record.request)
                .citing(later.iter().map(|(event, _)| *event).take(3))
                .with_duration(slow.took)
                .report(
                    format_args!(
                        "The first call, {}, took {}, against {} for {} like it.",
                        request_name(record),
                        time(slow.took),
                        time(median),
                        text::count(times.len(), "later one")
                    ),
                    "Something is set up on first use: a login, a lookup, an import or a cold \
                     cache. Start it in the background at start-up, and give it a time limit so \
                     that it cannot become a hang.",
                );
        }
    }

    fn on_restart(&mut self) {
        self.stage = FirstCallStage::NoCallYet;
    }
}
