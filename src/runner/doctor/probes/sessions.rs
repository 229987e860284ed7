//! Probes of how an HTTP server keeps its sessions, and keeps them apart.

use futures_util::future::join_all;

use crate::analysis::diagnosis::{Rule, Severity};
use crate::client::{Era, ScriptedClient};
use crate::recording::TransportKind;
use crate::runner::doctor::context::{ProbeContext, expect_answer};
use crate::runner::doctor::outcome::{
    ProbeFault, ProbeOutcome, ProbeReturn, first_line, not_applicable,
};

/// How many requests are sent at once, and then how many in a row. Requests that are sent at once
/// need connections of their own, which a load balancer may give to other replicas.
const PINGS: usize = 6;

fn why_no_sessions(context: &ProbeContext) -> Option<&'static str> {
    if context.transport == TransportKind::Stdio {
        Some("on stdio, each client has its own process")
    } else if context.era() == Era::Modern {
        Some("the modern era has no sessions; try --protocol legacy")
    } else {
        None
    }
}

async fn ping(
    context: &ProbeContext,
    scripted: &ScriptedClient,
    what: &str,
) -> Result<(), ProbeFault> {
    let mut request = scripted.ask(context.cheap_request(Era::Legacy));
    let answer = request.answer(Some(context.cheap_request_timeout())).await;
    expect_answer(what, answer)
}

/// Sends many requests in one session. The `session-lost` rule reads how they were refused.
pub(super) async fn many_requests(context: &mut ProbeContext) -> ProbeReturn {
    if let Some(why) = why_no_sessions(context) {
        return not_applicable(why);
    }
    let scripted = context.client().await?.scripted();
    let what = "a ping in the session";
    let mut answers = join_all((0..PINGS).map(|_| ping(context, &scripted, what))).await;
    for _ in 0..PINGS {
        // A server that does not answer at all must not cost a timeout for each request.
        if answers
            .iter()
            .flat_map(|answer| answer.as_ref().err())
            .any(is_unanswered)
        {
            break;
        }
        answers.push(ping(context, &scripted, what).await);
    }
    let count = answers.len();
    for answer in answers {
        answer?;
    }
    Ok(ProbeOutcome::Passed(format!(
        "{count} requests in one session were answered"
    )))
}

fn is_unanswered(fault: &ProbeFault) -> bool {
    fault.rule == Rule::UNANSWERED
}

/// Opens a second session, and checks that both are served.
pub(super) async fn second_session(context: &mut ProbeContext) -> ProbeReturn {
    if let Some(why) = why_no_sessions(context) {
        return not_applicable(why);
    }
    let first = context.client().await?.scripted();
    ping(context, &first, "a ping in the first session").await?;
    let second = context.another_client(None).await.map_err(|error| {
        shared_server(format!(
            "a second session could not be opened beside the first: {}",
            first_line(&error)
        ))
    })?;
    let outcome = both_are_served(context, &first, &second.scripted()).await;
    second.cancel_and_close().await;
    // On a faulty server, the end of one session may break the other.
    context.close().await;
    outcome
}

async fn both_are_served(
    context: &ProbeContext,
    first: &ScriptedClient,
    second: &ScriptedClient,
) -> ProbeReturn {
    let mut request = first.ask(context.cheap_request(Era::Legacy));
    let answer = request.answer(Some(context.cheap_request_timeout())).await;
    // This shows that the server as a whole still works.
    ping(context, second, "a ping in the second session").await?;
    let what = "once a second session had opened, a ping in the first session";
    if let Err(fault) = expect_answer(what, answer) {
        return Err(shared_server(fault.message));
    }
    Ok(ProbeOutcome::Passed(
        "two sessions were served side by side".to_owned(),
    ))
}

fn shared_server(message: String) -> ProbeFault {
    ProbeFault::new(
        Rule::SHARED_SERVER,
        Severity::Error,
        message,
        "Look for one server object or transport that all sessions share. Create a new one for \
         each session.",
    )
}
