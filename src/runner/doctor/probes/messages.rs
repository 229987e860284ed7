//! Probes that send single messages, which every server receives sooner or later.

use tokio::time::Instant;

use crate::analysis::diagnosis::{Rule, Severity};
use crate::client::{CallError, Era, ListKind, Notification, Request, RpcError};
use crate::protocol::{ACKNOWLEDGED, JsonRpcId, LISTEN, code, jsonrpc};
use crate::recording::{EventSource, TransportKind};
use crate::runner::doctor::context::{ProbeContext, expect_answer};
use crate::runner::doctor::outcome::{
    BAD_REFUSAL, ProbeFault, ProbeOutcome, ProbeReturn, first_line, not_applicable,
};
use crate::text;

const NO_SUCH_METHOD: &str = "mcptick/no-such-method";

/// Lists the tools, so that the rules can check their definitions.
pub(super) async fn schemas(context: &mut ProbeContext) -> ProbeReturn {
    if !context.info.supports(&["tools"]) {
        return undeclared_tools(context).await;
    }
    let listing = context.client().await?.list(ListKind::Tools).await;
    let listing = listing.map_err(|error| ProbeFault::of(ListKind::Tools.method(), &error))?;
    if !listing.is_complete {
        return Err(ProbeFault::new(
            Rule::CURSOR_LOOP,
            Severity::Error,
            "the pages of tools/list never end".to_owned(),
            "Leave nextCursor out of the last page.",
        ));
    }
    let count = listing.items.len() + listing.rejected.len();
    context.listing = Some(listing);
    match count {
        0 if !declares_more_than_tools(context) => Err(nothing_offered(
            "the server declares only tools, and lists none".to_owned(),
            "Check that the tools are registered before the server starts.",
        )),
        0 => not_applicable("the server lists no tools"),
        _ => Ok(ProbeOutcome::Passed(format!(
            "no fault in {}",
            text::count(count, "tool")
        ))),
    }
}

/// Looks for tools that no host would ask for, because the server does not declare them.
async fn undeclared_tools(context: &mut ProbeContext) -> ProbeReturn {
    let scripted = context.client().await?.scripted();
    let mut request = scripted.ask(Request::new(ListKind::Tools.method()));
    let page = request.answer(Some(context.cheap_request_timeout())).await;
    let count = match &page {
        Ok(page) => page.get("tools").map_or(0, |tools| tools.items().count()),
        Err(_) => 0,
    };
    let message = if count > 0 {
        let tools = text::count(count, "tool");
        format!("the server lists {tools}, but does not declare the tools capability")
    } else if declares_more_than_tools(context) {
        return not_applicable("the server declares no tools");
    } else {
        "the server declares no capability for tools, prompts or resources".to_owned()
    };
    Err(nothing_offered(
        message,
        "Hosts ask only for what is declared. Add \"tools\": {} to the capabilities.",
    ))
}

fn declares_more_than_tools(context: &ProbeContext) -> bool {
    ["prompts", "resources", "extensions"]
        .iter()
        .any(|capability| context.info.supports(&[capability]))
}

fn nothing_offered(message: String, advice: &'static str) -> ProbeFault {
    ProbeFault::new(Rule::NOTHING_OFFERED, Severity::Warning, message, advice)
}

/// Opens a listen, waits for its acknowledgement, and cancels it.
pub(super) async fn listen(context: &mut ProbeContext) -> ProbeReturn {
    if context.era() == Era::Legacy {
        return not_applicable(format!("{} has no {LISTEN}", context.info.revision));
    }
    let client = context.client().await?;
    let Some(request) = client.list_changes() else {
        return not_applicable("the server declares no list changes to listen for");
    };
    let scripted = client.scripted();
    let started = Instant::now();
    let mut notifications = scripted.notifications();
    let mut listen = scripted.ask(request);
    let acknowledgement = async {
        while let Some(Notification { method, .. }) = notifications.next().await {
            if method == ACKNOWLEDGED {
                return;
            }
        }
        std::future::pending().await
    };
    let answer_in_its_place = tokio::select! {
        biased;
        () = acknowledgement => None,
        answer = listen.answer(Some(context.cheap_request_timeout())) => Some(answer),
    };
    let took = text::duration(started.elapsed());
    listen.cancel();
    let problem = match answer_in_its_place {
        None => {
            context
                .expect_still_serving(&scripted, "a cancelled listen")
                .await?;
            return Ok(ProbeOutcome::Passed(format!("acknowledged in {took}")));
        }
        Some(Ok(_)) => "got a result, and no acknowledgement".to_owned(),
        Some(Err(CallError::TimedOut { .. })) => format!("got no acknowledgement in {took}"),
        Some(Err(CallError::Rpc(error))) => format!("was refused with {}", first_line(&error)),
        Some(Err(error)) => return Err(ProbeFault::of(LISTEN, &error)),
    };
    Err(ProbeFault::new(
        Rule::LISTEN_UNACKNOWLEDGED,
        Severity::Warning,
        format!("{LISTEN} {problem}"),
        "Send notifications/subscriptions/acknowledged at once, or don't declare listChanged.",
    ))
}

/// Sends the kinds of id that servers get wrong. A rule checks that they come back unchanged.
pub(super) async fn ids(context: &mut ProbeContext) -> ProbeReturn {
    let id_makers: [fn(u64) -> JsonRpcId; 4] = [
        JsonRpcId::from,
        |_| JsonRpcId::Integer(0),
        |number| JsonRpcId::String(number.to_string().into()),
        |number| JsonRpcId::String(format!("doctor-{number}").into()),
    ];
    let scripted = context.client().await?.scripted();
    let mut sent = Vec::new();
    for make_id in id_makers {
        let request = context.cheap_request(context.era());
        let method = request.method().to_owned();
        let mut pending = scripted.ask_as(make_id, request);
        let id = pending.id().json();
        let what = format!("{method} with id {id}");
        match pending.answer(Some(context.cheap_request_timeout())).await {
            Err(
                error @ CallError::Rpc(RpcError {
                    code: Some(code::INVALID_REQUEST),
                    ..
                }),
            ) => {
                return Err(ProbeFault::of(&what, &error));
            }
            answer => expect_answer(&what, answer)?,
        }
        sent.push(id);
    }
    Ok(ProbeOutcome::Passed(format!(
        "{} came back as they were sent",
        sent.join(", ")
    )))
}

/// Asks for a method that does not exist.
pub(super) async fn unknown_method(context: &mut ProbeContext) -> ProbeReturn {
    let scripted = context.client().await?.scripted();
    let answer = scripted
        .ask(Request::new(NO_SUCH_METHOD))
        .answer(Some(context.cheap_request_timeout()))
        .await;
    let (severity, outcome) = match answer {
        Err(CallError::Rpc(error)) if error.http_status < Some(500) => match error.code {
            Some(code::METHOD_NOT_FOUND) => (None, "was refused with -32601".to_owned()),
            _ => (
                Some(Severity::Info),
                format!("was refused with {}", first_line(&error)),
            ),
        },
        Err(CallError::Http(error)) if matches!(error.status, Some(400..500)) => (
            Some(Severity::Warning),
            format!("got no JSON-RPC error: {}", first_line(&error)),
        ),
        Ok(_) => (Some(Severity::Warning), "got a result".to_owned()),
        Err(error) => return Err(ProbeFault::of("an unknown method", &error)),
    };
    context
        .expect_still_serving(&scripted, "an unknown method")
        .await?;
    let message = format!("an unknown method {outcome}");
    let advice = "Refuse it with -32601, which tells a client that the feature is missing.";
    Ok(match severity {
        None => ProbeOutcome::Passed(message),
        Some(severity) => {
            ProbeOutcome::Found(ProbeFault::new(BAD_REFUSAL, severity, message, advice))
        }
    })
}

/// Cancels a request that was never sent.
pub(super) async fn unknown_cancel(context: &mut ProbeContext) -> ProbeReturn {
    if context.transport == TransportKind::Http && context.era() == Era::Modern {
        return not_applicable("on modern HTTP, a cancel is the closing of a stream");
    }
    let scripted = context.client().await?.scripted();
    let cancel = jsonrpc::cancellation(&JsonRpcId::from(scripted.unused_id()), None);
    scripted.send(&cancel).await;
    context
        .expect_still_serving(&scripted, "a cancel of an unknown request")
        .await?;
    Ok(ProbeOutcome::Passed(
        "the server still answers after a cancel of an unknown request".to_owned(),
    ))
}

/// Counts the lines on stdout. The `stdout-noise` rule checks them.
pub(super) fn stdout(context: &ProbeContext) -> ProbeReturn {
    if context.transport != TransportKind::Stdio {
        return not_applicable("the server is reached over HTTP");
    }
    let session = context.view().session();
    let events = session.activity().iter().map(|event| session.event(*event));
    let lines = events
        .filter(|event| event.from == EventSource::Server && event.size > 0)
        .count();
    Ok(ProbeOutcome::Passed(format!(
        "no noise in {}",
        text::count(lines, "line")
    )))
}

/// Sends nothing. The findings that belong to no other probe are attributed to this one.
pub(super) fn other_rules(context: &ProbeContext) -> ProbeReturn {
    let requests = text::count(context.view().next_call().index(), "request");
    Ok(ProbeOutcome::Passed(format!(
        "the other rules of check found nothing in {requests}"
    )))
}
