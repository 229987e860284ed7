//! Adding one event to the index.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use super::exchange::Note;
use super::pairing::{Pairing, Route};
use super::{
    EventIx, Exchange, ExchangeIx, Frame, FrameKind, GAP, History, Outcome, Row, RowKind, Session,
    Stop,
};
use crate::recording::{Body, Event, Location, Marker, Payload, Source};
use crate::text;
use crate::wire::{Answer, Id, Json, ListKind, Message, Progress, meta};

/// The index keeps no more than this many characters of any text from a peer.
const LABEL_LIMIT: usize = 200;
const PROGRESS: &str = "notifications/progress";

/// State that only the fold needs.
#[derive(Default)]
pub(super) struct Working {
    pairing: Pairing,
    names: HashSet<Arc<str>>,
    /// List requests that carry a cursor, and so continue a listing.
    later_pages: HashSet<ExchangeIx>,
}

/// What an event turned out to be.
struct Filed {
    kind: FrameKind,
    exchange: Option<ExchangeIx>,
    /// Whether it needs a row of its own, because no exchange's row tells of it.
    stands_alone: bool,
}

impl Filed {
    fn alone(kind: FrameKind) -> Self {
        Self { kind, exchange: None, stands_alone: true }
    }

    fn under(exchange: Option<ExchangeIx>, kind: FrameKind) -> Self {
        let stands_alone = exchange.is_none() && kind != FrameKind::Bookkeeping;
        Self { kind, exchange, stands_alone }
    }
}

impl Session {
    /// Folds in the next line of the recording; `None` stands for a damaged one.
    pub(crate) fn push(&mut self, location: Location, event: Option<&Event>) {
        let at = self.len();
        let first_new_row = self.rows.len();
        // Hand-edited and merged files may step back in time; the index never does.
        let t = self.time_after(at).max(event.map_or(Duration::ZERO, |event| event.t));
        let filed = match event {
            Some(Event { from, conn, body, .. }) => {
                let route = Route { from: *from, conn: *conn };
                match body {
                    Body::Payload(payload) => self.on_payload(route, payload),
                    Body::Marker(marker) => self.on_marker(route, marker),
                }
            }
            None => {
                self.damaged.push(at);
                Filed::alone(FrameKind::Damaged)
            }
        };
        if filed.kind != FrameKind::Bookkeeping {
            // A slow call's progress would otherwise leave a trail of gaps that buries its row.
            let is_folded_news =
                matches!(&filed.kind, FrameKind::Notification(method) if &**method == PROGRESS);
            let was_silent =
                self.activity.last().is_some_and(|last| t - self.frame(*last).t() >= GAP);
            if was_silent && (filed.stands_alone || !is_folded_news) {
                self.rows.insert(first_new_row, Row { event: at, kind: RowKind::Gap });
            }
            self.activity.push(at);
        }
        if filed.stands_alone {
            self.rows.push(Row { event: at, kind: RowKind::Event });
        }
        self.frames.push(Frame {
            micros: t.as_micros().try_into().unwrap_or(u64::MAX),
            location,
            size: match event.map(|event| &event.body) {
                Some(Body::Payload(payload)) => payload.bytes.len().try_into().unwrap_or(u32::MAX),
                _ => 0,
            },
            from: event.map_or(Source::Recorder, |event| event.from),
            kind: filed.kind,
            exchange: filed.exchange,
        });
    }

    fn on_payload(&mut self, route: Route, payload: &Payload) -> Filed {
        if let Some(conn) = self.working.pairing.conn(route) {
            conn.continues_elsewhere |= payload.sse.id.is_some() && !conn.is_modern;
        }
        match route.from {
            _ if payload.is_stream_upkeep() => return Filed::under(None, FrameKind::Bookkeeping),
            Source::Stderr | Source::Recorder => {
                self.stderr.push(self.len());
                return Filed::alone(FrameKind::Stderr);
            }
            Source::Server => self.server_payloads.push(self.len()),
            Source::Client => {}
        }
        let text = String::from_utf8_lossy(&payload.bytes);
        let filed = Message::all_in(&text).map(|message| match message {
            Message::Request { id, method, params } => self.on_request(route, id, &method, params),
            Message::Response { id, answer } => self.on_response(route, id.as_ref(), answer),
            Message::Notification { method, params } => {
                self.on_notification(route, &method, params)
            }
        });
        filed
            .reduce(|first, next| Filed {
                stands_alone: first.stands_alone || next.stands_alone,
                ..first
            })
            .unwrap_or(Filed::alone(FrameKind::Noise))
    }

    fn on_request(&mut self, route: Route, id: Id, method: &str, params: Option<Json>) -> Filed {
        let (at, exchange) = (self.len(), self.exchanges.len() as ExchangeIx);
        let [name, uri, cursor, request_meta] =
            params.map_or([None; 4], |params| params.pick(["name", "uri", "cursor", "_meta"]));
        if let Some(params) = params.filter(|_| route.from == Source::Client) {
            self.peers.on_client_request(at, params);
        }
        if cursor.is_some_and(|cursor| !cursor.is_null()) {
            self.working.later_pages.insert(exchange);
        }
        let token = request_meta.and_then(|json| json.get(meta::PROGRESS_TOKEN)).map(Id::of);
        self.working.pairing.insert(route, id.clone(), token, exchange);
        let method = self.intern(method);
        let subject = name.or(uri).and_then(Json::string).map(|name| self.intern(&name));
        self.exchanges.push(Exchange {
            id,
            from: route.from,
            method,
            subject,
            request: at,
            answer: None,
            stop: None,
            lost: None,
            notes: History::default(),
        });
        self.open.insert(exchange, at);
        self.rows.push(Row { event: at, kind: RowKind::Exchange(exchange) });
        Filed::under(Some(exchange), FrameKind::Request)
    }

    fn on_response(&mut self, route: Route, id: Option<&Id>, answer: Answer) -> Filed {
        let at = self.len();
        let Some(ix) = self.working.pairing.answered_by(route, id, &self.exchanges) else {
            return Filed::alone(FrameKind::Response);
        };
        self.working.pairing.remove(ix);
        self.open.remove(ix);
        let is_first_page = !self.working.later_pages.remove(&ix);
        let exchange = &mut self.exchanges[ix as usize];
        exchange.answer = Some((at, outcome_of(answer)));
        if exchange.stop.is_some() {
            self.setbacks.push(at, ix);
        }
        if let (Answer::Result(result), Source::Server) = (answer, route.from) {
            self.peers.on_server_result(at, &exchange.method, result);
            if let Some(list) = ListKind::of_method(&exchange.method) {
                self.peers.pages.entry(list).or_default().push(at, is_first_page);
            }
        }
        Filed::under(Some(ix), FrameKind::Response)
    }

    fn on_notification(&mut self, route: Route, method: &str, params: Option<Json>) -> Filed {
        let kind = FrameKind::Notification(self.intern(method));
        let Some(params) = params else { return Filed::alone(kind) };
        match method {
            PROGRESS => Filed::under(self.on_progress(route, params), kind),
            "notifications/cancelled" => Filed::under(self.on_cancel(route, params), kind),
            _ => {
                let id = params.get("_meta").and_then(|json| json.get(meta::SUBSCRIPTION_ID));
                let listen = id.and_then(|id| self.find(route, Source::Client, Id::of(id)));
                let filed = Filed::under(self.note(listen, Note::Related), kind);
                let is_news = method != "notifications/subscriptions/acknowledged";
                Filed { stands_alone: filed.stands_alone || is_news, ..filed }
            }
        }
    }

    fn on_progress(&mut self, route: Route, params: Json) -> Option<ExchangeIx> {
        let (token, mut progress) = Progress::of(params)?;
        progress.message = progress.message.map(|long| text::shorten(&long, LABEL_LIMIT).into());
        let exchange = self.working.pairing.with_token(route, token);
        self.note(exchange, Note::Progress(Box::new(progress)))
    }

    fn on_cancel(&mut self, route: Route, params: Json) -> Option<ExchangeIx> {
        let id = Id::of(params.get("requestId")?);
        // A side cancels its own requests, except that a server ends a client's listen this way.
        let exchange = self.find(route, route.from, id.clone()).or_else(|| {
            self.find(route, Source::Client, id).filter(|ix| self.exchange(*ix).is_listen())
        });
        self.stop(exchange, Stop::Cancel)
    }

    fn on_marker(&mut self, route: Route, marker: &Marker) -> Filed {
        let at = self.len();
        let bookkeeping = |exchange| Filed::under(exchange, FrameKind::Bookkeeping);
        match marker {
            Marker::Spawn { pid } => {
                self.orphan_all();
                self.working.pairing = Pairing::default();
                self.peers.on_spawn(at, *pid);
            }
            Marker::Exit(exit) => {
                let orphans = self.orphan_all();
                self.peers.update_process(at, |process| {
                    (process.exit, process.orphans) = (Some(*exit), orphans);
                });
            }
            Marker::Eof if route.from != Source::Client => {}
            Marker::Eof | Marker::Signal { .. } => {
                self.peers.update_process(at, |process| process.was_told_to_stop = true);
            }
            Marker::End => _ = self.orphan_all(),
            Marker::Deadline { id, ms } => {
                let exchange = self.find(route, Source::Client, id.clone());
                return bookkeeping(
                    self.note(exchange, Note::Deadline(Duration::from_millis(*ms))),
                );
            }
            Marker::DeadlineExpired { id } => {
                let exchange = self.find(route, Source::Client, id.clone());
                return Filed::under(self.stop(exchange, Stop::Deadline), FrameKind::Lifecycle);
            }
            Marker::Http(head) => {
                let pairing = &mut self.working.pairing;
                match (route.conn, pairing.conn(route)) {
                    (_, Some(conn)) => conn.continues_elsewhere |= head.status == Some(202),
                    (Some(conn), None) => pairing.open_conn(conn, head),
                    (None, None) => {}
                }
                return bookkeeping(None);
            }
            Marker::Close => return bookkeeping(self.on_close(route)),
            Marker::Error { .. } => _ = self.on_close(Route { from: Source::Server, ..route }),
            Marker::StderrBlocked | Marker::Auth { .. } => {}
            Marker::Alive | Marker::Unknown => return bookkeeping(None),
        }
        Filed::alone(FrameKind::Lifecycle)
    }

    /// Ends an HTTP exchange, and with it the requests that can be answered nowhere else.
    fn on_close(&mut self, route: Route) -> Option<ExchangeIx> {
        let conn = self.working.pairing.close_conn(route)?;
        for &ix in &conn.requests {
            if !self.exchange(ix).is_open_after(EventIx::MAX) {
                continue;
            } else if conn.is_modern && route.from == Source::Client {
                self.stop(Some(ix), Stop::Cancel);
            } else if !conn.continues_elsewhere && route.from == Source::Server {
                self.open.remove(ix);
                self.exchanges[ix as usize].lost = Some(self.len());
            }
        }
        if conn.is_modern {
            conn.requests.iter().for_each(|ix| self.working.pairing.remove(*ix));
        }
        conn.requests.first().copied()
    }

    fn find(&self, route: Route, asker: Source, id: Id) -> Option<ExchangeIx> {
        self.working.pairing.in_flight(route, asker, id, &self.exchanges)
    }

    fn note(&mut self, exchange: Option<ExchangeIx>, note: Note) -> Option<ExchangeIx> {
        let at = self.len();
        self.exchanges[exchange? as usize].notes.push(at, note);
        exchange
    }

    fn stop(&mut self, exchange: Option<ExchangeIx>, why: Stop) -> Option<ExchangeIx> {
        let (at, ix) = (self.len(), exchange?);
        // A deadline is followed by its cancel, and the first of them is the cause.
        if self.exchange(ix).is_open_after(EventIx::MAX) {
            self.exchanges[ix as usize].stop = Some((at, why));
            self.open.remove(ix);
            self.setbacks.push(at, ix);
        }
        self.note(exchange, Note::Related)
    }

    /// Marks all that is in flight as lost, and returns the part that was owed an answer.
    fn orphan_all(&mut self) -> Vec<ExchangeIx> {
        let (at, open) = (self.len(), self.open.take_all());
        for ix in &open {
            self.exchanges[*ix as usize].lost = Some(at);
        }
        open.into_iter().filter(|ix| !self.exchange(*ix).is_listen()).collect()
    }

    fn intern(&mut self, name: &str) -> Arc<str> {
        let name = text::shorten(name, LABEL_LIMIT);
        self.working.names.get(&*name).cloned().unwrap_or_else(|| {
            let name = Arc::<str>::from(name);
            self.working.names.insert(name.clone());
            name
        })
    }
}

fn outcome_of(answer: Answer) -> Outcome {
    let Answer::Result(result) = answer else { return Outcome::Error };
    match result.pick(["resultType", "isError"]) {
        [Some(kind), _] if kind.string().as_deref() == Some("input_required") => {
            Outcome::InputRequired
        }
        [_, Some(is_error)] if is_error.is_true() => Outcome::ToolError,
        _ => Outcome::Ok,
    }
}
