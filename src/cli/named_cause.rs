//! Names a wrong startup or broken stdio when a command's time ran out.

use super::failure::{CommandError, MORE_TIME, RAISE_CONNECT_TIMEOUT};
use super::stall;
use crate::analysis::diagnosis::RuleProperty;
use crate::analysis::loaded::Recording;
use crate::client::ClientLog;
use crate::runner::lasting::OwnPart;

/// Adds the cause to the `failure` of a timeout: a rule's, or else what the processes waited for.
pub(super) fn with_cause(mut failure: CommandError, log: &ClientLog) -> CommandError {
    let Some(own) = read_own_part(log) else {
        return failure;
    };
    let mut findings = own.recording.findings().into_iter();
    let Some(finding) = findings.find(|finding| finding.rule.is(RuleProperty::StdioCause)) else {
        return stall::with_cause(failure, &own);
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
