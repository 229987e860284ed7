//! Requests that waited for a slow call, on a server that does one thing at a time.
//!
//! The sign is that two responses come together. On a healthy server that also happens by chance,
//! so the rule looks for signs that the server works on several requests at once.

use std::time::Duration;

use foldhash::{HashMap, HashSet};

use super::latency::time_at_server;
use crate::analysis::diagnosis::check::RuleCheck;
use crate::analysis::diagnosis::context::{ResponseMessage, RuleContext};
use crate::analysis::diagnosis::finding::Severity;
use crate::analysis::diagnosis::log::FindingSink;
use crate::analysis::diagnosis::phrases::{request_name, time};
use crate::analysis::diagnosis::rule::Rule;
use crate::analysis::diagnosis::thresholds::ONE_SECOND;
use crate::analysis::hosts::RACE;
use crate::analysis::model::{CallId, CallRecord, EventId, SharedName};
use crate::protocol::{self, DISCOVER, ListKind};
use crate::recording::EventSource;

/// `head-of-line`: cheap requests waited while one tool call ran, and were answered when it ended.
#[derive(Default)]
pub(super) struct HeadOfLine {
    /// The longest time that each tool, resource or prompt has taken.
    slowest: HashMap<SharedName, Duration>,
    /// The tools during whose calls the server has answered a later call.
    overtaken_tools: HashSet<SharedName>,
    /// The slow tool call that has just ended.
    blocker: Option<SlowResponse>,
    /// Cheap requests that have just ended a long wait. The blocker's response may still follow.
    delayed: Vec<SlowResponse>,
    /// A tool's first call, which has just ended a long wait. Its usual time is not known yet.
    first_call: Option<SlowResponse>,
    /// For each tool, its first call and the call that may have held that one up.
    suspects: HashMap<SharedName, (SlowResponse, SlowResponse)>,
    /// The last finding, if it rests on the timing of a tool's first call alone.
    unconfirmed: Option<UnconfirmedFinding>,
    /// The server's last response that came without a long wait.
    last_quick_response: Option<EventId>,
}

/// A response that came after a long wait.
#[derive(Clone, Copy)]
struct SlowResponse {
    call: CallId,
    event: EventId,
    took: Duration,
}

/// A finding that later calls can still disprove.
#[derive(Clone, Copy)]
struct UnconfirmedFinding {
    delayed: CallId,
    blocker: CallId,
    reported: EventId,
}

/// How well a recording shows that a request was held up.
#[derive(Clone, Copy, PartialEq)]
enum Proof {
    /// The request is known to be quick.
    Strong,
    /// The request's usual time is not known, but the two responses are very close together.
    TimingOnly,
    /// Chance explains the two responses nearly as well.
    Weak,
}

impl HeadOfLine {
    /// A shorter wait is not worth reporting.
    const MIN_WAIT: Duration = Duration::from_millis(500);
    /// Responses that are this close together were released by the same cause.
    const TOGETHER: Duration = Duration::from_millis(125);
    /// A call that was held up ends at most this long after the call that held it up.
    const SAME_MOMENT: Duration = Duration::from_millis(25);
    /// The wait must also be this many times as long as the gap between the two responses.
    const WAIT_TO_GAP_RATIO: u32 = 100;
    /// The ratio from which the finding is a warning, and not only an info.
    const RATIO_FOR_WARNING: u32 = 250;
    /// The ratio that is needed if the call that was held up is answered first.
    const RATIO_IF_ANSWERED_FIRST: u32 = 500;
    /// How many of the requests after a slow call are searched for signs of concurrent work.
    const MAX_SEARCHED: usize = 256;

    /// Whether a request should need much less time than it `took`.
    fn is_cheap(&self, record: &CallRecord, took: Duration) -> bool {
        match &record.subject {
            Some(subject) if protocol::is_call(&record.method) => self
                .slowest
                .get(subject)
                .is_some_and(|slowest| *slowest < (took / 10).min(RACE)),
            // A request with a subject that is not a call, such as a subscription to a resource.
            Some(_) => true,
            None => {
                matches!(&*record.method, "ping" | DISCOVER)
                    || ListKind::of_method(&record.method).is_some()
            }
        }
    }

    /// Reports the cheap requests that were sent after `blocker`, and were answered with it.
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
        let blocked: Vec<_> = self.delayed.extract_if(.., was_blocked).collect();
        for delayed in blocked {
            self.report(context, delayed, blocker, Proof::Strong, sink);
        }
    }

    /// Whether the server answered a later call while `call` was well under way.
    fn was_overtaken(context: &RuleContext, call: CallId) -> bool {
        let waited = context.since(context.call(call).request);
        let later_calls = call.until(context.view.next_call());
        later_calls.take(Self::MAX_SEARCHED).any(|later| {
            let record = context.call(later);
            let answer = context.view.status(later).answer;
            record.from == EventSource::Client
                && protocol::is_call(&record.method)
                && waited.saturating_sub(context.since(record.request)) >= Self::TOGETHER
                && answer.is_some_and(|answer| context.since(answer) >= Self::TOGETHER)
        })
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
        let has_served_others = self.last_quick_response > Some(record.request);
        if record.subject == slow.subject || has_served_others {
            return;
        }
        self.slowest.remove(&tool);
        let began_apart = context.view.before(record.request).since(slow.request) >= Self::TOGETHER;
        if context.view.last_progress(first.call).is_some() {
            return;
        }
        // Two tools that begin together may well take the same time.
        let is_tool = &*record.method == "tools/call";
        if (began_apart || !is_tool) && Self::were_released_together(context, first, blocker) {
            let gap = context.since(first.event.min(blocker.event));
            if gap <= first.took / Self::RATIO_FOR_WARNING {
                self.report(context, first, blocker, Proof::TimingOnly, sink);
            } else {
                self.report(context, first, blocker, Proof::Weak, sink);
                self.suspects.insert(tool, (first, blocker));
            }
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
        let ratio = if first.event < blocker.event {
            Self::RATIO_IF_ANSWERED_FIRST
        } else {
            Self::WAIT_TO_GAP_RATIO
        };
        if context.since(earlier) > (first.took / ratio).min(Self::SAME_MOMENT) {
            return false;
        }
        let later_calls = blocker.call.until(context.view.next_call());
        let was_answered_meanwhile = |call: CallId| {
            let answer = context.view.status(call).answer;
            context.call(call).from == EventSource::Client
                && answer.is_some_and(|answer| context.since(answer) >= Self::TOGETHER)
        };
        !later_calls
            .take(Self::MAX_SEARCHED)
            .any(was_answered_meanwhile)
    }

    /// Takes back a finding about a tool's first call, if that tool is slow when it runs alone, or
    /// if the slow tool lets other calls pass. `record` is the call that has just ended.
    fn check_unconfirmed(
        &mut self,
        context: &RuleContext,
        record: &CallRecord,
        took: Duration,
        sink: &mut FindingSink,
    ) {
        let Some(finding) = self.unconfirmed else {
            return;
        };
        let has_ended_long_ago = |call: &CallId| {
            let answer = context.view.status(*call).answer;
            context.call(*call).is_listen()
                || answer.is_some_and(|answer| context.since(answer) > Self::MIN_WAIT)
        };
        let earlier_calls = || context.view.before(record.request).open_calls();
        let is_slow_alone = context.call(finding.delayed).subject == record.subject
            && took > Self::MIN_WAIT
            && record.request > finding.reported
            && earlier_calls().iter().all(has_ended_long_ago);
        if is_slow_alone || self.lets_calls_pass(context.call(finding.blocker)) {
            sink.withdraw(Rule::HEAD_OF_LINE, EventSource::Server, finding.reported);
            self.unconfirmed = None;
        }
    }

    /// Whether the server has answered a later call during any call of this tool.
    fn lets_calls_pass(&self, slow: &CallRecord) -> bool {
        let tool = slow.subject.as_ref();
        tool.is_some_and(|tool| self.overtaken_tools.contains(tool))
    }

    fn report(
        &mut self,
        context: &RuleContext,
        delayed: SlowResponse,
        blocker: SlowResponse,
        mut proof: Proof,
        sink: &mut FindingSink,
    ) {
        let cheap = context.call(delayed.call);
        let slow = context.call(blocker.call);
        let is_known_as_quick = proof == Proof::Strong;
        // A ping or a list has no work of its own that could explain its wait.
        if protocol::is_call(&cheap.method) && self.lets_calls_pass(slow) {
            if !is_known_as_quick {
                return;
            }
            // A handler can also let calls pass at first, and block later.
            proof = Proof::Weak;
        }
        let (severity, doubt) = match proof {
            Proof::Strong => (Severity::Warning, ""),
            Proof::TimingOnly => (
                Severity::Warning,
                " Its usual time is not known, so only that timing shows that it was held up.",
            ),
            Proof::Weak => (
                Severity::Info,
                " That may be chance; send the request alone to see its usual time.",
            ),
        };
        if is_known_as_quick {
            self.unconfirmed = None;
        } else {
            self.unconfirmed = Some(UnconfirmedFinding {
                delayed: delayed.call,
                blocker: blocker.call,
                reported: context.event,
            });
        }
        sink.finding(
            severity,
            Rule::HEAD_OF_LINE,
            EventSource::Server,
            cheap.request,
        )
        .citing([slow.request, blocker.event, delayed.event])
        .with_duration(delayed.took)
        .caused_by(&slow.subject)
        .report(
            format_args!(
                "{} waited {} while {} ran, and was answered only when that call ended.{doubt}",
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
        if is_tool_call && took >= ONE_SECOND && Self::was_overtaken(context, response.call) {
            self.overtaken_tools.extend(response.record.subject.clone());
        }
        if protocol::is_call(response.method())
            && !was_delayed
            && let Some(tool) = &response.record.subject
        {
            is_first_of_tool = !self.slowest.contains_key(tool);
            if let Some((first, blocker)) = self.suspects.remove(tool)
                && took < (first.took / 10).min(RACE)
            {
                self.report(context, first, blocker, Proof::Strong, sink);
            }
            self.check_unconfirmed(context, response.record, took, sink);
            let slowest = self.slowest.entry(tool.clone()).or_default();
            *slowest = took.max(*slowest);
        }
        if context.from != EventSource::Server {
            return;
        }
        if took <= Self::MIN_WAIT {
            self.last_quick_response = Some(context.event);
            return;
        }

        let is_too_old = |earlier: &SlowResponse| context.since(earlier.event) >= Self::TOGETHER;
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
        // Of the slow calls that end together, the one that was sent first has blocked the others.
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
