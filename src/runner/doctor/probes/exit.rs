//! Probes of what a server's process does when its stdin closes.

use std::time::Duration;

use tokio::time::Instant;

use super::tool::{ENDED_EARLY, SlowCall};
use crate::analysis::diagnosis::{Rule, Severity};
use crate::client::{Exit, ScriptedClient};
use crate::platform::signal::{KILL, TERMINATE};
use crate::recording::TransportKind;
use crate::runner::doctor::context::ProbeContext;
use crate::runner::doctor::outcome::{
    ProbeFault, ProbeOutcome, ProbeReturn, first_line, not_applicable,
};
use crate::text::duration;

const NO_STDIN: &str = "the server is reached over HTTP";
/// How long a process may keep running with nothing to do.
const MAX_IDLE_TIME: Duration = Duration::from_secs(5);

/// Closes stdin while no request is in flight.
pub(super) async fn when_idle(context: &mut ProbeContext) -> ProbeReturn {
    if context.transport != TransportKind::Stdio {
        return not_applicable(NO_STDIN);
    }
    let scripted = context.client().await?.scripted();
    let exit = close_stdin(&scripted, MAX_IDLE_TIME, "stdin closed").await;
    context.close().await;
    exit.map(ProbeOutcome::Passed)
}

/// Closes stdin in the middle of a call.
pub(super) async fn in_call(context: &mut ProbeContext) -> ProbeReturn {
    if context.transport != TransportKind::Stdio {
        return not_applicable(NO_STDIN);
    }
    let slow = match SlowCall::of(context) {
        Ok(slow) => slow,
        Err(why) => return not_applicable(why),
    };
    let client = context.client().await?;
    let Some(call) = slow.start(&client).await? else {
        return not_applicable(ENDED_EARLY);
    };
    let limit = slow.remaining_time().saturating_add(MAX_IDLE_TIME);
    let exit = close_stdin(&client.scripted(), limit, "stdin closed in mid-call").await;
    context.close().await;
    let exit = exit?;
    Ok(match call.reply().await {
        Ok(_) => ProbeOutcome::Passed(format!("{exit}, having answered the call")),
        Err(_) => ProbeOutcome::Found(ProbeFault::new(
            Rule::CLOSED_EARLY,
            Severity::Info,
            format!("{exit}, without the call's result"),
            "That is allowed. A script must keep stdin open until it has its answers.",
        )),
    })
}

/// Closes stdin, and describes the exit if it is clean and comes within `limit`.
async fn close_stdin(
    scripted: &ScriptedClient,
    limit: Duration,
    when: &str,
) -> Result<String, ProbeFault> {
    let started = Instant::now();
    scripted.close_input();
    let loss = scripted.gone_within(limit).await;
    let took = started.elapsed();
    let was_killed_by_transport = |exit: Exit| exit.signal.is_some_and(is_transport_signal);
    match loss {
        Some(loss) if !loss.exit.is_some_and(was_killed_by_transport) => {
            let message = format!("{} after {when}, {}", duration(took), first_line(&loss));
            if loss.exit.is_some_and(|exit| exit.code == Some(0)) {
                return Ok(message);
            }
            let advice = "The end of stdin is the usual way to stop a server. Exit with code 0.";
            Err(ProbeFault::new(
                Rule::SERVER_CRASH,
                Severity::Error,
                message,
                advice,
            ))
        }
        _ => Err(ProbeFault::new(
            Rule::SERVER_LINGERS,
            Severity::Warning,
            format!(
                "the server was still running {} after {when}",
                duration(took)
            ),
            "Exit at the end of stdin. A timer, socket or thread may be keeping it alive.",
        )
        .with_duration(took)),
    }
}

/// The transport sends these signals to a process that closes its stdout and keeps running.
fn is_transport_signal(signal: i32) -> bool {
    [TERMINATE, KILL].contains(&signal)
}
