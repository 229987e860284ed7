//! Judges a replay of a recording that `shrink` wrote, whose header names one failure.
//!
//! Such a recording shows a server with a fault, so its results are not what a correct server must
//! give. The replay fails if the failure recurs, or if a call ends worse than it did.

use super::findings::RunFinding;
use super::replayed_call::ReplayedCall;
use crate::analysis::compare::CallVerdict;
use crate::analysis::diagnosis::Severity;
use crate::analysis::loaded::Recording;
use crate::analysis::model::Outcome;
use crate::recording::EventSource;

/// Changes the verdicts and findings of a run, if `recorded` names a failure.
pub(super) fn judge(recorded: &Recording, calls: &mut [ReplayedCall], findings: &mut [RunFinding]) {
    let Some(failure) = &recorded.header().reproduces else {
        return;
    };
    let failing_call = recorded.reproduced_call();
    for call in calls {
        let compared = &mut call.compared;
        let (Some(old), Some(new)) = (&compared.a, &compared.b) else {
            continue;
        };
        if compared.from != EventSource::Client || !new.is_answered() {
            continue;
        }
        let now_succeeds = old.has_failed() && new.outcome == Outcome::Ok;
        // An error is a good answer to a call that made the server crash.
        let now_survives = failure.rule.is_some() && old.has_stalled();
        if Some(old.call) == failing_call && old.has_failed() && new.has_failed() {
            compared.verdict = CallVerdict::StillFailing;
        } else if now_succeeds || now_survives {
            compared.verdict = CallVerdict::Fixed;
            compared.differences.clear();
        } else if old.outcome == new.outcome && compared.verdict == CallVerdict::Differs {
            compared.verdict = CallVerdict::Unknown;
            compared.differences.clear();
        }
    }
    for found in findings {
        found.is_reproduced = recorded.reproduced_rule() == Some(found.finding.rule)
            && found.finding.severity > Severity::Info;
    }
}
