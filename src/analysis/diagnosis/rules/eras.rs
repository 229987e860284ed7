//! Messages of one era on a connection of the other era.

use std::fmt::Display;

use foldhash::HashMap;

use crate::analysis::diagnosis::check::RuleCheck;
use crate::analysis::diagnosis::context::{
    NotificationMessage, RequestMessage, ResponseMessage, RuleContext, offered_revisions,
};
use crate::analysis::diagnosis::log::FindingSink;
use crate::analysis::diagnosis::phrases::{join_with_and, quoted, request_name};
use crate::analysis::diagnosis::rule::Rule;
use crate::analysis::model::{ConnectionId, EventId};
use crate::protocol::{DISCOVER, Era, INITIALIZE, INITIALIZED, LISTEN, ListKind, Revision, meta};
use crate::recording::EventSource;
use crate::text;

/// The revision that the findings name when they speak of the modern era.
const MODERN: Revision = Revision::V2026_07_28;

/// `era-mismatch`: the server answered `initialize` with a modern revision.
#[derive(Default)]
pub(super) struct EraMismatch;

impl RuleCheck for EraMismatch {
    fn on_response(
        &mut self,
        context: &RuleContext,
        response: &ResponseMessage,
        sink: &mut FindingSink,
    ) {
        if response.method() == INITIALIZE
            && let Some(result) = response.answer.result()
            && let Some(revision) = result.get_string("protocolVersion")
            && Revision::is_modern(&revision)
        {
            sink.error(Rule::ERA_MISMATCH, EventSource::Server, context.event)
                .citing([response.record.request])
                .report(
                    format_args!(
                        "The server answered initialize with revision {revision}, which \
                         has no initialize. The two sides now disagree on what every message \
                         means."
                    ),
                    "Answer initialize with a revision up to 2025-11-25, or refuse it with error \
                     -32022. After an SDK upgrade, look for a constant such as \
                     LATEST_PROTOCOL_VERSION.",
                );
        }
    }
}

/// If the modern era has removed a client's method, advice on what to use in its place.
fn modern_replacement(method: &str) -> Option<&'static str> {
    Some(match method {
        "ping" => "Use server/discover to check that a server is alive.",
        "logging/setLevel" => "Put the level in each request's _meta.",
        "resources/subscribe" | "resources/unsubscribe" => "Use subscriptions/listen.",
        "tasks/result" | "tasks/list" => "Poll tasks/get, which returns the result.",
        INITIALIZED => "There is no handshake to confirm.",
        "notifications/roots/list_changed" => "The server asks for roots when a call needs them.",
        _ => return None,
    })
}

fn exists_in_modern_era(method: &str) -> bool {
    method != INITIALIZE && modern_replacement(method).is_none()
}

/// `era-method`: a method that does not exist in the era that is in force.
#[derive(Default)]
pub(super) struct EraMethod;

impl EraMethod {
    /// `where_missing` continues the sentence "…, which does not exist".
    fn report(
        context: &RuleContext,
        method: &str,
        where_missing: &str,
        advice: &str,
        sink: &mut FindingSink,
    ) {
        sink.warning(Rule::ERA_METHOD, context.from, context.event)
            .caused_by(method)
            .report(
                format_args!(
                    "The {} sent {}, which does not exist {where_missing}.",
                    context.from.name(),
                    text::shorten(method, 60)
                ),
                advice,
            );
    }
}

impl RuleCheck for EraMethod {
    fn on_request(
        &mut self,
        context: &RuleContext,
        request: &RequestMessage,
        sink: &mut FindingSink,
    ) {
        let method = request.method;
        let replacement = modern_replacement(method);
        if context.from != EventSource::Server && replacement.is_none() && method != LISTEN {
            return;
        }
        let era = context.era();
        let is_modern = era.map_or(request.names_modern_revision(), |era| era == Era::Modern);
        if is_modern && context.from == EventSource::Server {
            sink.mark_explained(request.call);
            let where_missing = format!("as a server's own request in {MODERN}");
            let advice = "Ask through an input_required result. A modern client does not answer \
                 requests.";
            Self::report(context, method, &where_missing, advice, sink);
        } else if is_modern && let Some(advice) = replacement {
            sink.mark_explained(request.call);
            Self::report(context, method, &format!("in {MODERN}"), advice, sink);
        } else if era == Some(Era::Legacy) && method == LISTEN && !request.names_modern_revision() {
            let where_missing = "in a session that began with initialize";
            let advice = "In such a session, the server sends changes without a request. Use \
                 resources/subscribe to watch a resource.";
            Self::report(context, method, where_missing, advice, sink);
        }
    }

    fn on_notification(
        &mut self,
        context: &RuleContext,
        notification: &NotificationMessage,
        sink: &mut FindingSink,
    ) {
        let method = notification.method;
        if let Some(advice) = modern_replacement(method)
            && context.era() == Some(Era::Modern)
        {
            Self::report(context, method, &format!("in {MODERN}"), advice, sink);
        }
    }
}

/// `missing-field`: a field that the modern era requires is absent.
#[derive(Default)]
pub(super) struct MissingField;

impl MissingField {
    /// Reports the fields that `object` lacks. Each name comes with whether the field is missing.
    fn check(
        context: &RuleContext,
        object: impl Display,
        fields: &[(&str, bool)],
        sink: &mut FindingSink,
    ) {
        let missing: Vec<_> = fields
            .iter()
            .filter(|(_, is_missing)| *is_missing)
            .map(|(name, _)| (*name).to_owned())
            .collect();
        if !missing.is_empty() && context.is_exact() {
            let names = join_with_and(&missing);
            sink.error(Rule::MISSING_FIELD, context.from, context.event)
                .caused_by(fields)
                .at_places(missing)
                .report(
                    format_args!("{object} lacks {names}, which {MODERN} requires."),
                    "A strict peer rejects the message. If this side, or a gateway in it, only \
                     speaks the legacy era, it must not agree to the modern one.",
                );
        }
    }
}

impl RuleCheck for MissingField {
    fn on_request(
        &mut self,
        context: &RuleContext,
        request: &RequestMessage,
        sink: &mut FindingSink,
    ) {
        let is_modern = request.names_modern_revision() || context.era() == Some(Era::Modern);
        if is_modern && context.from == EventSource::Client && exists_in_modern_era(request.method)
        {
            let fields = [
                (meta::PROTOCOL_VERSION, request.revision.is_none()),
                (meta::CLIENT_CAPABILITIES, request.capabilities.is_none()),
            ];
            let name = request_name(request.record);
            Self::check(context, format_args!("The _meta of {name}"), &fields, sink);
        }
    }

    fn on_response(
        &mut self,
        context: &RuleContext,
        response: &ResponseMessage,
        sink: &mut FindingSink,
    ) {
        let method = response.method();
        if !response.is_modern || response.record.is_listen() || !exists_in_modern_era(method) {
            return;
        }
        let Some(result) = response.final_result() else {
            return;
        };
        // A legacy server may answer `server/discover` with anything. The client then falls back.
        if method == DISCOVER
            && !offered_revisions(result).any(|offered| offered == MODERN.as_str())
        {
            return;
        }
        let is_cacheable =
            matches!(method, DISCOVER | "resources/read") || ListKind::of_method(method).is_some();
        let lacks_cache_field = |key| is_cacheable && result.get(key).is_none();
        let fields = [
            ("resultType", response.result_type.is_none()),
            ("ttlMs", lacks_cache_field("ttlMs")),
            ("cacheScope", lacks_cache_field("cacheScope")),
        ];
        let name = request_name(response.record);
        Self::check(context, format_args!("The result of {name}"), &fields, sink);
    }
}

/// `identity-changed`: the server's `serverInfo` changes on one connection.
#[derive(Default)]
pub(super) struct IdentityChanged {
    first_infos: HashMap<ConnectionId, FirstServerInfo>,
}

/// The first `serverInfo` on a connection.
struct FirstServerInfo {
    event: EventId,
    /// The exact text, so that an unchanged `serverInfo` is not parsed again.
    json: String,
    name_and_version: String,
}

impl RuleCheck for IdentityChanged {
    fn on_response(
        &mut self,
        context: &RuleContext,
        response: &ResponseMessage,
        sink: &mut FindingSink,
    ) {
        let mut info = response
            .result_meta
            .and_then(|json| json.get(meta::SERVER_INFO));
        if info.is_none() && response.is_handshake() {
            info = response
                .answer
                .result()
                .and_then(|result| result.get("serverInfo"));
        }
        let Some(info) = info else {
            return;
        };
        if context.from != EventSource::Server || !context.is_exact() {
            return;
        }
        // Over HTTP, a handshake begins a new session, perhaps after a deployment.
        let first = if response.is_handshake() && context.http().is_some() {
            None
        } else {
            self.first_infos.get(&response.connection)
        };
        if first.is_some_and(|first| first.json == info.text()) {
            return;
        }
        let Some(name) = info.get_string("name") else {
            return;
        };
        let name_and_version = format!("{name} {}", info.get_string("version").unwrap_or_default());
        match first {
            None => {
                let first = FirstServerInfo {
                    event: context.event,
                    json: info.text().into(),
                    name_and_version,
                };
                self.first_infos.insert(response.connection, first);
            }
            Some(first) if first.name_and_version != name_and_version => {
                sink.warning(Rule::IDENTITY_CHANGED, EventSource::Server, context.event)
                    .citing([first.event])
                    .caused_by(&name_and_version)
                    .report(
                        format_args!(
                            "The server called itself {}, and then {} in its answer to {}.",
                            quoted(&first.name_and_version),
                            quoted(&name_and_version),
                            request_name(response.record)
                        ),
                        "A gateway must put its own serverInfo on what it relays, not its \
                         upstream's. Behind a load balancer, check that all instances run one \
                         version.",
                    );
            }
            Some(_) => {}
        }
    }

    fn on_restart(&mut self) {
        *self = Self::default();
    }
}
