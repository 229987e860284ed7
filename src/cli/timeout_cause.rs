//! Adds the cause of a timeout to a command's message.

use super::failure::{CommandError, MORE_TIME, RAISE_CONNECT_TIMEOUT};
use crate::analysis::diagnosis::RuleProperty;
use crate::analysis::loaded::Recording;
use crate::analysis::model::{BlockedKind, BlockedOn};
use crate::client::ClientLog;
use crate::runner::lasting::OwnPart;
use crate::text;

/// How many of the session's last requests are searched for the one that timed out.
const SEARCHED_CALLS: usize = 64;

/// Adds the cause to the `failure` of a timeout: a finding about the server's startup or stdio, or
/// else what the server's processes were blocked on.
pub(super) fn with_cause(mut failure: CommandError, log: &ClientLog) -> CommandError {
    let Some(own) = read_own_part(log) else {
        return failure;
    };
    let mut findings = own.recording.findings().into_iter();
    let Some(finding) = findings.find(|finding| finding.rule.is(RuleProperty::StdioCause)) else {
        return with_blocked_on(failure, &own);
    };
    if failure.message.contains(&finding.advice) {
        return failure;
    }
    for advice in [MORE_TIME, RAISE_CONNECT_TIMEOUT] {
        failure.message = failure.message.replacen(advice, "", 1);
    }
    failure.and(format_args!("\n{}\n{}", finding.message, finding.advice))
}

fn read_own_part(log: &ClientLog) -> Option<OwnPart> {
    let whole = Recording::read("", log.reader().ok()?).ok()?;
    Some(OwnPart::of(whole, log))
}

/// Adds what the server's processes were blocked on, if the samples show that.
fn with_blocked_on(mut failure: CommandError, own: &OwnPart) -> CommandError {
    let Some(cause) = last_cause(own) else {
        return failure;
    };
    let may_need_more_time = matches!(
        cause.kind,
        BlockedKind::Cpu | BlockedKind::Idle | BlockedKind::Unknown
    );
    if !may_need_more_time {
        failure.message = failure.message.replacen(MORE_TIME, "", 1);
    }
    let mut lines = match cause.kind {
        BlockedKind::Unknown => format!("\n{}", text::escape(&cause.sentence)),
        kind => format!(
            "\nBlocked on {}: {}",
            kind.name(),
            text::escape(&cause.sentence)
        ),
    };
    if let Some(advice) = &cause.advice {
        lines += &format!("\n{advice}");
    }
    failure.and(lines)
}

/// The cause of the last call that had no answer in time.
fn last_cause(own: &OwnPart) -> Option<BlockedOn> {
    let view = own.recording.view();
    let session = view.session();
    let requests = view.next_call().all_before().rev().take(SEARCHED_CALLS);
    let of_call = requests
        .map(|request| session.call_of(request))
        .filter(|call| !own.is_of_other_command(*call))
        .filter(|call| view.stop(*call).is_some() || view.status(*call).answer.is_none())
        .find_map(|call| view.blocked_on(call));
    // A client of HTTP+SSE waits for its endpoint before it sends a request.
    of_call.or_else(|| view.blocked_on_exchange(view.http_exchanges().last()?))
}
