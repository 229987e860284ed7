//! A modern server that answered `server/discover` after the client had given up on it.

use crate::analysis::diagnosis::check::RuleCheck;
use crate::analysis::diagnosis::context::{
    NotificationMessage, RequestMessage, ResponseMessage, RuleContext, offered_revisions,
};
use crate::analysis::diagnosis::log::FindingSink;
use crate::analysis::diagnosis::phrases::{request_name, time};
use crate::analysis::diagnosis::rule::Rule;
use crate::analysis::diagnosis::thresholds::ONE_SECOND;
use crate::analysis::hosts::LimitKind;
use crate::analysis::model::{CallId, EventId};
use crate::protocol::{DISCOVER, INITIALIZE, INITIALIZED, Json, Revision};
use crate::recording::{EventSource, Marker, TransportKind};

// The two things that a client may do after it has given up on the probe.
const RAN_AS_LEGACY: &str = "So this modern server ran in the legacy era.";
const STOPPED: &str = "The client then stopped the server without using it.";

/// `probe-late`: the probe's answer came after `initialize`. The client then went on in the legacy
/// era, or stopped the server.
///
/// Over HTTP the client closes the probe's stream, so a late answer shows only on stdio.
#[derive(Default)]
pub(super) struct LateProbe {
    probe: Option<CallId>,
    /// The `initialize` that the client sent after it had waited for the probe.
    given_up: Option<EventId>,
    /// The answer to the probe, if it came after `given_up` and offers a modern revision.
    answer: Option<EventId>,
    /// Whether the client has completed the legacy handshake.
    is_legacy: bool,
}

impl LateProbe {
    /// Reports the probe if its answer has come. `outcome` is a sentence.
    fn report(&mut self, context: &RuleContext, outcome: &str, sink: &mut FindingSink) {
        let (Some(probe), Some(given_up), Some(answer)) = (self.probe, self.given_up, self.answer)
        else {
            return;
        };
        *self = Self::default();
        let record = context.call(probe);
        let wait = context.view.wait_at(probe, given_up);
        let took = context.view.wait_at(probe, answer).waited;
        let limits = wait.senders_limits();
        let limit = match limits.iter().find(|own| own.limit.kind == LimitKind::Probe) {
            Some(own) => format!(" {} allows {own}.", own.host.name),
            None => String::new(),
        };
        sink.warning(Rule::PROBE_LATE, EventSource::Server, record.request)
            .citing([given_up, answer])
            .with_duration(took)
            .report(
                format_args!(
                    "The probe {} was answered after {}, but the client had given up on it after \
                     {}. {outcome}{limit}",
                    request_name(record),
                    time(took),
                    time(wait.waited)
                ),
                "Start faster: read stdin and answer first, and load what is slow afterwards. \
                 Otherwise a client may use the legacy era, or start the server a second time.",
            );
    }
}

fn offers_modern_revision(result: Json) -> bool {
    offered_revisions(result).any(|revision| Revision::is_modern(&revision))
}

impl RuleCheck for LateProbe {
    fn on_event(&mut self, context: &RuleContext, sink: &mut FindingSink) {
        match (context.marker(), self.answer) {
            (Some(Marker::Spawn { .. }), _) => *self = Self::default(),
            (Some(Marker::Eof), Some(answer))
                if context.from == EventSource::Client && context.since(answer) < ONE_SECOND =>
            {
                self.report(context, STOPPED, sink);
            }
            _ => {}
        }
    }

    fn on_request(&mut self, context: &RuleContext, request: &RequestMessage, _: &mut FindingSink) {
        if request.method == DISCOVER && context.view.transport() == TransportKind::Stdio {
            *self = Self {
                probe: Some(request.call),
                ..Self::default()
            };
        } else if request.method == INITIALIZE
            && let Some(probe) = self.probe
            && context.since(context.call(probe).request) >= ONE_SECOND
        {
            self.given_up.get_or_insert(context.event);
        }
    }

    fn on_notification(
        &mut self,
        context: &RuleContext,
        notification: &NotificationMessage,
        sink: &mut FindingSink,
    ) {
        if self.given_up.is_some() && notification.method == INITIALIZED {
            self.is_legacy = true;
            self.report(context, RAN_AS_LEGACY, sink);
        }
    }

    fn on_response(
        &mut self,
        context: &RuleContext,
        response: &ResponseMessage,
        sink: &mut FindingSink,
    ) {
        if self.probe != Some(response.call) {
            return;
        }
        if self.given_up.is_some() && response.answer.result().is_some_and(offers_modern_revision) {
            self.answer = Some(context.event);
            if self.is_legacy {
                self.report(context, RAN_AS_LEGACY, sink);
            }
        } else {
            *self = Self::default();
        }
    }
}
