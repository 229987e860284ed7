//! Probes of how a connection begins.

use std::collections::BTreeSet;
use std::time::Duration;

use tokio::time::{Instant, timeout};

use crate::analysis::diagnosis::{Rule, Severity};
use crate::analysis::hosts::HOSTS;
use crate::analysis::model::{CallId, EventId, SessionView};
use crate::client::{CallError, Era, Request, Revision, RpcError, ScriptedRequest};
use crate::protocol::{DISCOVER, INITIALIZED, Json, ListKind, code, jsonrpc};
use crate::recording::{EventSource, TransportKind};
use crate::runner::doctor::context::{ProbeContext, expect_answer};
use crate::runner::doctor::outcome::{
    PIPELINING_REFUSED, ProbeFault, ProbeOutcome, ProbeReturn, first_line, not_applicable,
};
use crate::text;

/// Reads in the recording how the first connection's `server/discover` went.
pub(super) fn discover(context: &ProbeContext) -> ProbeReturn {
    if context.transport == TransportKind::Sse {
        return not_applicable("HTTP+SSE is older than server/discover");
    }
    let view = context.view();
    let is_probe = |call: &CallId| &*view.session().call(*call).method == DISCOVER;
    let Some(probe) = requests(&view).find(is_probe) else {
        return not_applicable("--protocol leaves out the modern era");
    };
    let is_answered = view.status(probe).answer.is_some();
    let has_died = process_of(&view, probe) != view.process().map(|process| process.spawned);
    if context.era() == Era::Modern {
        return Ok(ProbeOutcome::Passed("answered".to_owned()));
    }
    if is_answered && !has_died {
        return Ok(ProbeOutcome::Passed(
            "declined, and then accepted initialize".to_owned(),
        ));
    }
    let problem = if is_answered {
        "was answered, and then the server died"
    } else if has_died {
        "got no answer, and the server died"
    } else {
        "got no answer"
    };
    Err(ProbeFault::new(
        Rule::PROBE_STALL,
        Severity::Warning,
        format!("{DISCOVER} {problem}"),
        "Modern clients send it first. Refuse unknown methods with an error, or upgrade the SDK.",
    ))
}

/// The spawn of the process to which a request was sent.
fn process_of(view: &SessionView, call: CallId) -> Option<EventId> {
    let before = view.before(view.session().call(call).request);
    before.process().map(|process| process.spawned)
}

/// Reads in the recording how long the first answer took.
pub(super) fn start_up(context: &ProbeContext) -> ProbeReturn {
    let view = context.view();
    let is_process = context.transport == TransportKind::Stdio;
    let mut statuses = requests(&view).map(|call| (call, view.status(call)));
    let Some((first, status)) = statuses.find(|(_, status)| status.answer.is_some()) else {
        return not_applicable("the recording shows no answer");
    };
    // The first request goes out with the spawn. If the server ignored it, that time counts too.
    let opening = requests(&view)
        .find(|call| process_of(&view, *call) == process_of(&view, first))
        .unwrap_or(first);
    let took =
        (status.end.saturating_sub(view.status(opening).start)).saturating_sub(status.input_time());
    let from = if is_process {
        "the spawn"
    } else {
        "the first request"
    };
    let measured = format!("{} from {from} to the first answer", text::duration(took));
    let (exceeded, kept) = limits(took);
    if exceeded.is_empty() {
        return Ok(ProbeOutcome::Passed(format!(
            "{measured}, within the limits of {kept}"
        )));
    }
    Err(ProbeFault::new(
        Rule::SLOW_START,
        Severity::Warning,
        format!("{measured}, past the limit of {exceeded}"),
        "Answer the handshake first, and load what is slow afterwards.",
    )
    .with_duration(took))
}

/// The hosts that would have given up after `took` and those that would not, with their limits.
fn limits(took: Duration) -> (String, String) {
    let mut limits: Vec<_> = HOSTS
        .iter()
        .filter_map(|host| Some((host.start_limit()?.length, host.name)))
        .collect();
    limits.sort_unstable();
    let (exceeded, kept) = limits.split_at(limits.partition_point(|(limit, _)| *limit < took));
    let list = |limits: &[(Duration, &str)]| {
        let named = limits
            .iter()
            .map(|(limit, name)| format!("{name} {}s", limit.as_secs()));
        named.collect::<Vec<_>>().join(", ")
    };
    (list(exceeded), list(kept))
}

/// The client's requests, in order.
fn requests(view: &SessionView) -> impl Iterator<Item = CallId> {
    view.next_call()
        .all_before()
        .filter(|call| view.session().call(*call).from == EventSource::Client)
}

/// Asks for each legacy revision that the server may support, on a connection of its own.
pub(super) async fn revisions(context: &mut ProbeContext) -> ProbeReturn {
    let protocol = context.options.client.protocol;
    let mut accepted = BTreeSet::from([context.info.revision]);
    let mut untried: Vec<_> = Revision::ALL.into();
    // The first connection asked for the newest revision, so the server refused all above its own.
    untried.retain(|revision| {
        revision.era() == Era::Legacy
            && *revision < context.info.revision
            && protocol.allows(*revision)
    });
    while let Some(asked) = untried.pop() {
        let scripted = context.new_connection().await?;
        let mut initialize = scripted.ask(Request::initialize(asked, &context.options.client));
        match initialize
            .answer(context.options.client.connect_timeout)
            .await
        {
            Ok(result) => {
                let named = result.get_string("protocolVersion");
                let Some(agreed) = named.as_deref().and_then(Revision::named) else {
                    continue;
                };
                untried.retain(|revision| *revision < agreed);
                if agreed.era() == Era::Legacy {
                    accepted.insert(agreed);
                    let initialized = jsonrpc::notification(INITIALIZED, None);
                    _ = timeout(context.cheap_request_timeout(), scripted.send(&initialized)).await;
                }
            }
            Err(CallError::Rpc(refusal)) if refusal.http_status < Some(500) => {
                untried.retain(|revision| may_support(&refusal, *revision));
            }
            Err(CallError::Http(refusal)) if refusal.status == Some(400) => {}
            Err(error) => return Err(ProbeFault::of(&format!("initialize with {asked}"), &error)),
        }
    }
    context.close().await;
    context.legacy_revision = accepted
        .iter()
        .copied()
        .rfind(|revision| revision.era() == Era::Legacy);
    let mut supported = Vec::new();
    let mut unsupported = Vec::new();
    for revision in Revision::ALL {
        if !protocol.allows(revision) {
            continue;
        }
        if accepted.contains(&revision) {
            supported.push(revision.as_str());
        } else if revision.era() == Era::Legacy || context.transport != TransportKind::Sse {
            unsupported.push(revision.as_str());
        }
    }
    let mut detail = format!("accepts {}", supported.join(", "));
    if !unsupported.is_empty() {
        detail += &format!("; not {}", unsupported.join(", "));
    }
    Ok(ProbeOutcome::Passed(detail))
}

/// Whether a server that refused one revision with this error may still support `revision`.
fn may_support(refusal: &RpcError, revision: Revision) -> bool {
    match refusal.data().and_then(|data| data.get("supported")) {
        Some(list) => list
            .items()
            .filter_map(Json::string)
            .any(|name| name == revision.as_str()),
        None => refusal.code != Some(code::METHOD_NOT_FOUND),
    }
}

/// Writes the handshake and a request without waiting, as a script with a pipe does. Then sends the
/// same request after the handshake, and compares the two answers.
pub(super) async fn pipelining(context: &mut ProbeContext) -> ProbeReturn {
    if context.transport != TransportKind::Stdio {
        return not_applicable("HTTP keeps no order among requests");
    }
    let revision = match context.legacy_revision {
        Some(revision) => revision,
        None if context.era() == Era::Legacy => context.info.revision,
        None => return not_applicable("no revision with a handshake was agreed"),
    };
    let request = if context.info.supports(&["tools"]) {
        Request::new(ListKind::Tools.method())
    } else {
        context.cheap_request(Era::Legacy)
    };
    let method = request.method().to_owned();
    let scripted = context.new_connection().await?;
    let mut initialize = scripted.ask(Request::initialize(revision, &context.options.client));
    scripted
        .send(&jsonrpc::notification(INITIALIZED, None))
        .await;
    let pipelined = scripted.ask(request.clone());
    let handshake = initialize
        .answer(context.options.client.connect_timeout)
        .await;
    handshake.map_err(|error| ProbeFault::of("initialize with messages behind it", &error))?;

    let timed = async |mut pending: ScriptedRequest| {
        let started = Instant::now();
        let answer = pending.answer(Some(context.cheap_request_timeout())).await;
        (answer, text::duration(started.elapsed()))
    };
    let (pipelined, lag) = timed(pipelined).await;
    let refusal = pipelined.as_ref().err().map(first_line);
    expect_answer(&format!("{method} right behind initialize"), pipelined)?;
    let (alone, took) = timed(scripted.ask(request)).await;
    let works_alone = alone.is_ok();
    expect_answer(&format!("after a pipelined handshake, {method}"), alone)?;
    context.close().await;
    Ok(match refusal {
        Some(refusal) if works_alone => ProbeOutcome::Found(ProbeFault::new(
            PIPELINING_REFUSED,
            Severity::Info,
            format!("{method} works after the handshake, but right behind initialize {refusal}"),
            "That is allowed. A script must wait for the answer to initialize before it goes on.",
        )),
        _ => ProbeOutcome::Passed(format!(
            "{method} was answered {lag} after initialize when sent with it; alone it takes {took}"
        )),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_start_is_compared_with_each_hosts_limit() {
        let (exceeded, kept) = limits(Duration::from_secs(31));
        assert_eq!(
            exceeded,
            "the Python SDK 10s, Claude Code 30s, Codex 30s, opencode 30s"
        );
        assert!(kept.starts_with("Claude Desktop 60s"), "{kept}");
        assert_eq!(limits(Duration::from_secs(10)).0, "");
    }
}
