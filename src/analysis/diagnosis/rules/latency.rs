//! Requests that took far longer than similar ones.

use std::time::Duration;

use foldhash::HashMap;

use crate::analysis::diagnosis::check::RuleCheck;
use crate::analysis::diagnosis::context::{RequestMessage, ResponseMessage, RuleContext};
use crate::analysis::diagnosis::fingerprint::fingerprint;
use crate::analysis::diagnosis::log::FindingSink;
use crate::analysis::diagnosis::phrases::{request_name, time};
use crate::analysis::diagnosis::rule::Rule;
use crate::analysis::diagnosis::thresholds::ONE_SECOND;
use crate::analysis::hosts::RACE;
use crate::analysis::model::{
    CallId, CallRecord, EventId, History, Outcome, SessionView, SharedName,
};
use crate::protocol::{DISCOVER, Json, JsonToken, ListKind};
use crate::recording::EventSource;
use crate::text;

/// How long the server has had a request, not counting the time in which it was starting.
fn time_at_server(context: &RuleContext, record: &CallRecord) -> Duration {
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
    /// A fingerprint of the tool's name and of the arguments without their strings and numbers.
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
        members.sort_by(|(left, _), (right, _)| left.cmp(right));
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
            shape: fingerprint((&request.record.subject, shape)),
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
            times.sort();
            let Some(&median) = times.get(times.len() / 2) else {
                continue;
            };
            if median >= slow.took / 5 {
                continue;
            }
            let record = view.session().call(slow.call);
            sink.warning(Rule::FIRST_CALL_SLOW, EventSource::Server, record.request)
                .citing(later.iter().map(|(event, _)| *event).take(3))
                .lasting(slow.took)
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

/// `head-of-line`: cheap requests waited while one tool call ran, and were answered when it ended.
#[derive(Default)]
pub(super) struct HeadOfLine {
    /// The longest time that each tool has taken.
    slowest: HashMap<SharedName, Duration>,
    /// The slow tool call that has just ended.
    blocker: Option<SlowResponse>,
    /// Cheap requests that have just ended a long wait. The blocker's response may still follow.
    delayed: Vec<SlowResponse>,
    /// A tool's first call, which has just ended a long wait. Its usual time is not known yet.
    first_call: Option<SlowResponse>,
    /// For each tool, its first call and the call that may have held that one up.
    suspects: HashMap<SharedName, (SlowResponse, SlowResponse)>,
    /// The last finding, if it rests on the timing of a tool's first call alone, with its event.
    unconfirmed: Option<(SlowResponse, EventId)>,
    /// The server's last response that came without a long wait.
    last_prompt_response: Option<EventId>,
}

/// A response that came after a long wait.
#[derive(Clone, Copy)]
struct SlowResponse {
    call: CallId,
    event: EventId,
    took: Duration,
}

impl HeadOfLine {
    /// A shorter wait is not worth reporting.
    const MIN_WAIT: Duration = Duration::from_millis(500);
    /// Responses that are this close together were released by the same cause.
    const BURST: Duration = Duration::from_millis(125);
    /// A call that was held up ends at most this long after the call that held it up.
    const SAME_MOMENT: Duration = Duration::from_millis(25);
    /// The wait must also be this many times as long as the gap between the two responses.
    const WAIT_PER_GAP: u32 = 100;
    /// The same, if the call that was held up is answered first.
    const WAIT_PER_GAP_IF_FIRST: u32 = 500;
    /// How many of the requests after a slow call are searched for signs of concurrent work.
    const MAX_SEARCHED: usize = 256;

    /// Whether a request should need much less time than it `took`.
    fn is_cheap(&self, record: &CallRecord, took: Duration) -> bool {
        match &record.subject {
            Some(tool) if &*record.method == "tools/call" => self
                .slowest
                .get(tool)
                .is_some_and(|slowest| *slowest < (took / 10).min(RACE)),
            // Reading a resource or getting a prompt.
            Some(_) => true,
            None => {
                matches!(&*record.method, "ping" | DISCOVER)
                    || ListKind::of_method(&record.method).is_some()
            }
        }
    }

    fn report_delayed(
        &mut self,
        context: &RuleContext,
        blocker: SlowResponse,
        sink: &mut FindingSink,
    ) {
        let slow = context.call(blocker.call);
        let was_blocked = |delayed: &mut SlowResponse| {
            delayed.call > blocker.call && context.call(delayed.call).subject != slow.subject
        };
        for delayed in self.delayed.extract_if(.., was_blocked) {
            Self::report(context, delayed, blocker, sink);
            self.unconfirmed = None;
        }
    }

    /// Judges a tool's first call that ended together with `blocker`. If the timing alone does not
    /// prove that the call was held up, the tool's next call decides.
    fn check_first_call(
        &mut self,
        context: &RuleContext,
        blocker: SlowResponse,
        sink: &mut FindingSink,
    ) {
        let Some(first) = self.first_call.take_if(|first| first.call > blocker.call) else {
            return;
        };
        let record = context.call(first.call);
        let slow = context.call(blocker.call);
        let Some(tool) = record.subject.clone() else {
            return;
        };
        let has_served_others = self.last_prompt_response > Some(record.request);
        if record.subject == slow.subject || has_served_others {
            return;
        }
        self.slowest.remove(&tool);
        let began_apart = context.view.before(record.request).since(slow.request) >= Self::BURST;
        if context.view.last_progress(first.call).is_some() {
            return;
        }
        if began_apart && Self::were_released_together(context, first, blocker) {
            Self::report(context, first, blocker, sink);
            self.unconfirmed = Some((first, context.event));
        } else {
            self.suspects.insert(tool, (first, blocker));
        }
    }

    /// Whether two responses are too close for chance, on a server that showed no concurrent work.
    fn were_released_together(
        context: &RuleContext,
        first: SlowResponse,
        blocker: SlowResponse,
    ) -> bool {
        let earlier = first.event.min(blocker.event);
        let wait_per_gap = if first.event < blocker.event {
            Self::WAIT_PER_GAP_IF_FIRST
        } else {
            Self::WAIT_PER_GAP
        };
        if context.since(earlier) > (first.took / wait_per_gap).min(Self::SAME_MOMENT) {
            return false;
        }
        let later_calls = blocker.call.until(context.view.next_call());
        let was_answered_meanwhile = |call: CallId| {
            let answer = context.view.status(call).answer;
            context.call(call).from == EventSource::Client
                && answer.is_some_and(|answer| context.since(answer) >= Self::BURST)
        };
        !later_calls
            .take(Self::MAX_SEARCHED)
            .any(was_answered_meanwhile)
    }

    /// Takes back a finding about a tool's first call, if that tool is slow when it runs alone.
    fn check_unconfirmed(
        &mut self,
        context: &RuleContext,
        record: &CallRecord,
        took: Duration,
        sink: &mut FindingSink,
    ) {
        if let Some((first, reported)) = self.unconfirmed
            && context.call(first.call).subject == record.subject
            && took > Self::MIN_WAIT
            && record.request > reported
        {
            let earlier_calls = context.view.before(record.request).open();
            if earlier_calls
                .iter()
                .all(|call| context.call(*call).is_listen())
            {
                sink.withdraw(Rule::HEAD_OF_LINE, EventSource::Server, reported);
                self.unconfirmed = None;
            }
        }
    }

    fn report(
        context: &RuleContext,
        delayed: SlowResponse,
        blocker: SlowResponse,
        sink: &mut FindingSink,
    ) {
        let cheap = context.call(delayed.call);
        let slow = context.call(blocker.call);
        sink.warning(Rule::HEAD_OF_LINE, EventSource::Server, cheap.request)
            .citing([slow.request, blocker.event, delayed.event])
            .lasting(delayed.took)
            .caused_by(&slow.subject)
            .report(
                format_args!(
                    "{} waited {} while {} ran, and was answered only when that call ended.",
                    request_name(cheap),
                    time(delayed.took),
                    request_name(slow)
                ),
                "The server handles one request at a time, or this handler blocks its event \
                 loop. Move blocking work to a thread; until then pings and cancels wait too.",
            );
    }
}

impl RuleCheck for HeadOfLine {
    fn on_response(
        &mut self,
        context: &RuleContext,
        response: &ResponseMessage,
        sink: &mut FindingSink,
    ) {
        let took = time_at_server(context, response.record);
        let is_tool_call = response.method() == "tools/call";
        let was_delayed = took > Self::MIN_WAIT && self.is_cheap(response.record, took);
        let mut is_first_of_tool = false;
        if is_tool_call
            && !was_delayed
            && let Some(tool) = &response.record.subject
        {
            is_first_of_tool = !self.slowest.contains_key(tool);
            if let Some((first, blocker)) = self.suspects.remove(tool)
                && took < (first.took / 10).min(RACE)
            {
                Self::report(context, first, blocker, sink);
                self.unconfirmed = None;
            }
            self.check_unconfirmed(context, response.record, took, sink);
            let slowest = self.slowest.entry(tool.clone()).or_default();
            *slowest = took.max(*slowest);
        }
        if context.from != EventSource::Server {
            return;
        }
        if took <= Self::MIN_WAIT {
            self.last_prompt_response = Some(context.event);
            return;
        }

        let is_too_old = |earlier: &SlowResponse| context.since(earlier.event) >= Self::BURST;
        let too_old = self.delayed.partition_point(is_too_old);
        self.delayed.drain(..too_old);
        self.blocker.take_if(|blocker| is_too_old(blocker));
        self.first_call.take_if(|first| is_too_old(first));

        let current = SlowResponse {
            call: response.call,
            event: context.event,
            took,
        };
        if was_delayed {
            self.delayed.push(current);
        } else if is_first_of_tool
            && self
                .first_call
                .is_none_or(|first| first.call < current.call)
        {
            self.first_call = Some(current);
        }
        // Of the slow calls in one burst, the one that was sent first has blocked the others.
        if took >= ONE_SECOND
            && is_tool_call
            && self
                .blocker
                .is_none_or(|blocker| blocker.call > response.call)
        {
            self.blocker = Some(current);
        }
        if let Some(blocker) = self.blocker {
            self.report_delayed(context, blocker, sink);
            self.check_first_call(context, blocker, sink);
        }
    }

    fn on_restart(&mut self) {
        *self = Self::default();
    }
}
