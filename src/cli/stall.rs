//! Says what the server was waiting for when a command's time ran out.

use super::failure::{CommandError, MORE_TIME};
use crate::analysis::model::{BlockedKind, BlockedOn};
use crate::runner::lasting::OwnPart;
use crate::text;

/// How many of the session's last requests are searched for the one that timed out.
const SEARCHED_CALLS: usize = 64;

/// Adds the cause to the `failure` of a timeout, if the recording shows one.
pub(super) fn with_cause(mut failure: CommandError, own: &OwnPart) -> CommandError {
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
