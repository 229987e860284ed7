//! Probes that call the one tool that the user named.

use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{Instant, timeout};

use crate::analysis::diagnosis::{Rule, Severity};
use crate::analysis::hosts::RACE;
use crate::client::{Call, CallError, Client, Era, Late, Request};
use crate::recording::TransportKind;
use crate::runner::doctor::context::{ProbeContext, expect_answer};
use crate::runner::doctor::outcome::{
    ProbeFault, ProbeOutcome, ProbeReturn, REQUEST_FAILED, not_applicable,
};
use crate::text::{self, duration};

const NO_TOOL: &str = "no tool is called without --tool";
/// The shortest call that a probe can interrupt. A shorter call may be answered before the probe's
/// message arrives.
const MIN_SLOW_CALL: Duration = Duration::from_millis(500);
/// The longest wait for a late answer to a cancelled call.
const LATE_ANSWER_WAIT: Duration = Duration::from_secs(5);

/// Times three calls. The `first-call-slow` rule compares them.
pub(super) async fn first_call(context: &mut ProbeContext) -> ProbeReturn {
    let Some(request) = context.call.clone() else {
        return not_applicable(NO_TOOL);
    };
    let client = context.client().await?;
    let mut times = [Duration::ZERO; 3];
    for time in &mut times {
        let started = Instant::now();
        wait_for_result(&client.send(request.clone())).await?;
        *time = started.elapsed();
    }
    context.warm_call_time = Some(times[1].min(times[2]));
    let [cold, second, third] = times.map(duration);
    Ok(ProbeOutcome::Passed(format!(
        "{cold} cold, then {second} and {third}"
    )))
}

/// Waits for the call's result. A tool error is a fault too.
async fn wait_for_result(call: &Call) -> Result<(), ProbeFault> {
    let reply = call
        .reply()
        .await
        .map_err(|error| ProbeFault::of("tools/call", &error))?;
    if !reply.is_tool_error() {
        return Ok(());
    }
    let said = reply
        .get("content")
        .and_then(|content| content.items().next()?.get_string("text"));
    let said = text::escape(&text::shorten(&said.unwrap_or_default(), 200)).into_owned();
    Err(ProbeFault::new(
        REQUEST_FAILED,
        Severity::Warning,
        format!("the tool reported an error: \"{said}\""),
        "The probes need a call that works. Check --args, or choose another --tool.",
    ))
}

/// A call that takes long enough for something to happen in the middle of it.
pub(super) struct SlowCall {
    request: Request,
    takes: Duration,
}

impl SlowCall {
    /// The user's call if it is slow enough, or else the reason why it cannot be used.
    pub(super) fn of(context: &ProbeContext) -> Result<Self, String> {
        let request = context.call.clone().ok_or(NO_TOOL)?;
        match context
            .warm_call_time
            .ok_or("the tool failed in first-call")?
        {
            takes if takes >= MIN_SLOW_CALL => Ok(Self { request, takes }),
            takes => Err(format!(
                "the tool is too quick: it takes {}, and this needs {}",
                duration(takes),
                duration(MIN_SLOW_CALL)
            )),
        }
    }

    /// Starts the call, and lets it run for a short time. `None` if it has ended by then.
    pub(super) async fn start(&self, client: &Client) -> Result<Option<Call>, ProbeFault> {
        let call = client.send(self.request.clone());
        match timeout(self.head_start(), wait_for_result(&call)).await {
            Ok(ended) => ended.map(|()| None),
            Err(_) => Ok(Some(call)),
        }
    }

    /// How long [`Self::start`] lets the call run.
    fn head_start(&self) -> Duration {
        (self.takes / 4).min(Duration::from_secs(1))
    }

    /// How much longer the call should take after [`Self::start`] has returned.
    pub(super) fn remaining_time(&self) -> Duration {
        self.takes - self.head_start()
    }
}

pub(super) const ENDED_EARLY: &str = "this time the call ended too soon";

/// Sends cheap requests and a second call while one call runs.
pub(super) async fn concurrency(context: &mut ProbeContext) -> ProbeReturn {
    let slow = match SlowCall::of(context) {
        Ok(slow) => slow,
        Err(why) => return not_applicable(why),
    };
    let client = context.client().await?;
    let scripted = client.scripted();
    let cheap = context.cheap_request(context.era());
    let limit = Some(
        context
            .cheap_request_timeout()
            .saturating_add(slow.takes.saturating_mul(2)),
    );
    let ask_three_times = async |what: &str| {
        let started = Instant::now();
        let mut requests = [(); 3].map(|()| scripted.ask(cheap.clone()));
        for answer in join_all(requests.iter_mut().map(|request| request.answer(limit))).await {
            expect_answer(what, answer)?;
        }
        Ok::<_, ProbeFault>(started.elapsed())
    };
    let method = cheap.method();
    let idle = ask_three_times(method).await?;

    let Some(first) = slow.start(&client).await? else {
        return not_applicable(ENDED_EARLY);
    };
    let started = Instant::now();
    let during = format!("during a call, {method}");
    let timed = async |call: &Call| wait_for_result(call).await.map(|()| started.elapsed());
    let second = async { timed(&client.send(slow.request.clone())).await };
    let (busy, rest, second) = tokio::try_join!(ask_three_times(&during), timed(&first), second)?;
    // The time that an idle server needs too, such as the network's, does not count as waiting.
    let wait = busy.saturating_sub(idle);
    let rest = rest.saturating_sub(idle);
    if rest < MIN_SLOW_CALL / 2 {
        return not_applicable(ENDED_EARLY);
    }
    let measured = format!("{during} took {} (idle {})", duration(busy), duration(idle));
    // A blocked server answers the cheap requests only near the end of the call.
    if wait < rest * 3 / 4 {
        let second = duration(second);
        let alone = duration(slow.takes);
        return Ok(ProbeOutcome::Passed(format!(
            "{measured}, and a second call {second} (alone {alone})"
        )));
    }
    Err(ProbeFault::new(
        Rule::HEAD_OF_LINE,
        Severity::Warning,
        format!("{measured}, waiting for the call to end"),
        "The tool blocks the server's loop. Make it asynchronous, or run it on a thread.",
    )
    .with_duration(wait))
}

/// Cancels a call, waits until it would have ended, and checks that the server still answers.
pub(super) async fn cancel(context: &mut ProbeContext) -> ProbeReturn {
    let slow = match SlowCall::of(context) {
        Ok(slow) => slow,
        Err(why) => return not_applicable(why),
    };
    let client = context.client().await?;
    let Some(call) = slow.start(&client).await? else {
        return not_applicable(ENDED_EARLY);
    };
    call.cancel();
    match call.reply().await {
        Err(CallError::Cancelled) => {}
        Err(error) => return Err(ProbeFault::of("tools/call", &error)),
        Ok(_) => return not_applicable(ENDED_EARLY),
    }
    let wait = slow
        .remaining_time()
        .saturating_add(MIN_SLOW_CALL)
        .min(LATE_ANSWER_WAIT);
    let late = timeout(wait, call.late()).await.ok().flatten();
    context
        .expect_still_serving(&client.scripted(), "a cancelled call")
        .await?;
    let seen = match late {
        Some(Late {
            answer: Ok(_),
            after,
        }) if after > RACE => {
            return Err(ProbeFault::new(
                Rule::LATE_RESPONSE,
                Severity::Warning,
                format!(
                    "the call kept running, and was answered {} after the cancel",
                    duration(after)
                ),
                "Stop the work when a call is cancelled, and send no answer.",
            )
            .with_duration(after));
        }
        Some(Late { answer: Ok(_), .. }) => {
            return not_applicable("the answer was sent before the cancel arrived");
        }
        Some(Late { after, .. }) => format!("an error came {} after the cancel", duration(after)),
        None if context.transport == TransportKind::Http && context.era() == Era::Modern => {
            "the call's stream was closed".to_owned()
        }
        None => format!("no answer came in the {} after the cancel", duration(wait)),
    };
    Ok(ProbeOutcome::Passed(format!(
        "{seen}, and the server still answers"
    )))
}
