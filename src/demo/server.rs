//! The demo server's side of the protocol, in both eras.

use std::collections::HashMap;

use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::tools;
use crate::wire::{Era, Id, Json, Message, Revision, code, meta};

const INSTRUCTIONS: &str = "Each tool misbehaves in one way that real servers do. Call them to see \
                            how a hang, a late answer or a crash looks on the timeline.";

/// What the server wants from its transport.
pub(super) enum Output {
    Line(String),
    Exit(u8),
}

pub(super) type Outbox = mpsc::UnboundedSender<Output>;

/// A JSON-RPC error.
pub(super) struct Refusal(pub(super) i64, pub(super) String);

#[derive(Default)]
pub(super) struct Server {
    running: HashMap<Id, CancellationToken>,
}

/// One request, with the means to answer it.
pub(super) struct Job {
    id: Id,
    era: Era,
    pub(super) params: Value,
    pub(super) cancelled: CancellationToken,
    pub(super) outbox: Outbox,
}

impl Server {
    pub(super) fn receive(&mut self, payload: &str, outbox: &Outbox) {
        let mut messages = Message::all_in(payload).peekable();
        if messages.peek().is_none() && !payload.trim().is_empty() {
            let error = json!({ "code": code::PARSE_ERROR, "message": "Parse error" });
            _ = outbox.send(Output::Line(
                json!({ "jsonrpc": "2.0", "id": null, "error": error }).to_string(),
            ));
        }
        for message in messages {
            match message {
                Message::Request { id, method, params } => self.start(id, &method, params, outbox),
                Message::Notification { method, params } if method == "notifications/cancelled" => {
                    let id = params.and_then(|params| params.get("requestId")).map(Id::of);
                    id.and_then(|id| self.running.remove(&id)).inspect(|token| token.cancel());
                }
                Message::Notification { .. } | Message::Response { .. } => {}
            }
        }
    }

    fn start(&mut self, id: Id, method: &str, params: Option<Json>, outbox: &Outbox) {
        let params: Value =
            params.and_then(|json| serde_json::from_str(json.text()).ok()).unwrap_or_default();
        let revision = params["_meta"][meta::PROTOCOL_VERSION].as_str();
        let era = if revision.is_some() { Era::Modern } else { Era::Legacy };
        let is_supported = revision.is_none_or(|name| name == Revision::V2026_07_28.as_str());
        let job =
            Job { id, era, params, cancelled: CancellationToken::new(), outbox: outbox.clone() };
        let capabilities = json!({ "tools": {} });
        let result = match (method, era) {
            _ if !is_supported => return job.refuse_revision(),
            ("initialize", Era::Legacy) => json!({
                "protocolVersion": legacy_revision(&job.params).as_str(),
                "capabilities": capabilities,
                "serverInfo": server_info(),
                "instructions": INSTRUCTIONS,
            }),
            ("server/discover", Era::Modern) => job.cacheable(json!({
                "supportedVersions": [Revision::V2026_07_28.as_str()],
                "capabilities": capabilities,
                "instructions": INSTRUCTIONS,
            })),
            ("ping", Era::Legacy) => json!({}),
            ("tools/list", _) => job.cacheable(json!({ "tools": tools::definitions() })),
            ("tools/call", _) => {
                self.running.retain(|_, token| !token.is_cancelled());
                self.running.insert(job.id.clone(), job.cancelled.clone());
                tokio::spawn(async move {
                    let _done = job.cancelled.clone().drop_guard();
                    tools::call(&job).await.into_iter().for_each(|answer| job.answer(answer));
                });
                return;
            }
            _ => {
                return job.answer(Err(Refusal(
                    code::METHOD_NOT_FOUND,
                    format!("Method not found: {method}"),
                )));
            }
        };
        job.answer(Ok(result));
    }
}

impl Job {
    pub(super) fn report_progress(&self, done: u32, total: u32, message: &str) {
        if let Some(token) = self.params["_meta"].get(meta::PROGRESS_TOKEN) {
            let params = json!({ "progressToken": token, "progress": done, "total": total, "message": message });
            let notification =
                json!({ "jsonrpc": "2.0", "method": "notifications/progress", "params": params });
            _ = self.outbox.send(Output::Line(notification.to_string()));
        }
    }

    fn answer(&self, answer: Result<Value, Refusal>) {
        match answer {
            Ok(mut result) => {
                if self.era == Era::Modern {
                    result["resultType"] = "complete".into();
                    result["_meta"][meta::SERVER_INFO] = server_info();
                }
                self.respond("result", &result);
            }
            Err(Refusal(code, message)) => {
                self.respond("error", &json!({ "code": code, "message": message }))
            }
        }
    }

    fn refuse_revision(&self) {
        let requested = &self.params["_meta"][meta::PROTOCOL_VERSION];
        let data = json!({ "supported": [Revision::V2026_07_28.as_str()], "requested": requested });
        let message = "Unsupported protocol version";
        self.respond(
            "error",
            &json!({ "code": code::UNSUPPORTED_VERSION, "message": message, "data": data }),
        );
    }

    fn respond(&self, key: &str, value: &Value) {
        let line = format!(r#"{{"jsonrpc":"2.0","id":{},"{key}":{value}}}"#, self.id.json());
        _ = self.outbox.send(Output::Line(line));
    }

    /// Adds the caching hints that the modern era requires of lists.
    fn cacheable(&self, mut result: Value) -> Value {
        if self.era == Era::Modern {
            result["ttlMs"] = 0.into();
            result["cacheScope"] = "private".into();
        }
        result
    }
}

fn server_info() -> Value {
    json!({ "name": "mcptick-demo", "version": env!("CARGO_PKG_VERSION") })
}

fn legacy_revision(params: &Value) -> Revision {
    let asked = params["protocolVersion"].as_str().and_then(Revision::named);
    asked.filter(|revision| revision.era() == Era::Legacy).unwrap_or(Revision::V2025_11_25)
}
