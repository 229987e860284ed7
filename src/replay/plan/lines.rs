//! Telling a recording's processes and HTTP sessions apart.

use std::collections::HashMap;

use super::LineIx;
use crate::recording::{Body, HttpHead, Marker, Source, TransportKind};
use crate::saved::Saved;
use crate::session::FrameKind;
use crate::wire::mirrored;

const SESSION_ID: &str = "mcp-session-id";

/// The heads of one HTTP exchange.
#[derive(Default)]
pub(super) struct Heads {
    pub(super) request: HttpHead,
    response: HttpHead,
}

pub(super) struct Lines {
    heads: HashMap<u64, Heads>,
    is_sse: bool,
    /// By session id, or with HTTP+SSE by the URL to post to.
    sessions: HashMap<String, LineIx>,
    /// Where a message without a session belongs.
    latest: LineIx,
    is_latest_taken: bool,
}

impl Lines {
    pub(super) fn of(saved: &Saved) -> Self {
        let mut heads = HashMap::<_, Heads>::new();
        let session = saved.session();
        let may_be_head = |event: &_| {
            matches!(session.frame(*event).kind, FrameKind::Bookkeeping | FrameKind::Lifecycle)
        };
        for event in (0..session.len()).filter(may_be_head) {
            saved.with_event(event, |event| match (event.conn, event.from, event.body) {
                (Some(conn), Source::Client, Body::Marker(Marker::Http(head))) => {
                    heads.entry(conn).or_default().request = head;
                }
                (Some(conn), _, Body::Marker(Marker::Http(head))) => {
                    heads.entry(conn).or_default().response = head;
                }
                _ => {}
            });
        }
        let is_sse = saved.view().transport() == TransportKind::Sse;
        Self { heads, is_sse, sessions: HashMap::new(), latest: 0, is_latest_taken: false }
    }

    pub(super) fn heads(&self, conn: Option<u64>) -> Option<&Heads> {
        self.heads.get(&conn?)
    }

    /// The line that an event travelled on.
    pub(super) fn carrying(&self, conn: Option<u64>) -> LineIx {
        let session = self.heads(conn).and_then(|heads| {
            heads.request.header(SESSION_ID).or(heads
                .request
                .url
                .as_deref()
                .filter(|_| self.is_sse))
        });
        session.and_then(|session| self.sessions.get(session)).copied().unwrap_or(self.latest)
    }

    /// Whether the client did not get through on this exchange, and tried again in another way.
    pub(super) fn is_detour(&self, conn: Option<u64>) -> bool {
        self.heads(conn).is_some_and(|heads| match heads.response.status {
            Some(401) => true,
            Some(400 | 404 | 405) => self.is_sse && self.sessions.is_empty(),
            _ => false,
        })
    }

    pub(super) fn on_spawn(&mut self) -> LineIx {
        self.latest += 1;
        self.latest
    }

    /// Over HTTP every `initialize` begins a session, which a probe before it is a part of.
    pub(super) fn on_initialize(&mut self, conn: Option<u64>) {
        let Some(Heads { request, response }) = conn.and_then(|conn| self.heads.get(&conn)) else {
            return;
        };
        self.latest += usize::from(std::mem::replace(&mut self.is_latest_taken, true));
        let session =
            response.header(SESSION_ID).or(request.url.as_deref().filter(|_| self.is_sse));
        self.sessions.extend(session.map(|session| (session.to_owned(), self.latest)));
    }
}

impl Heads {
    pub(super) fn is_redirected(&self) -> bool {
        matches!(self.response.status, Some(301 | 302 | 307 | 308))
    }

    pub(super) fn param_headers(&self) -> Vec<(String, String)> {
        let headers = self.request.headers.iter();
        headers
            .filter(|(name, _)| name.to_ascii_lowercase().starts_with("mcp-param-"))
            .filter_map(|(name, value)| Some((name.clone(), mirrored::decode(value)?.into())))
            .collect()
    }
}
