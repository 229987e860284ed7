//! HTTP response streams that end too soon, or deliver too late.

use std::collections::VecDeque;
use std::time::Duration;

use foldhash::HashMap;

use super::cancels::is_cancellation;
use super::{PATIENCE, PAUSE, SECOND};
use crate::diagnosis::Rule;
use crate::diagnosis::context::Caller;
use crate::diagnosis::log::Pen;
use crate::diagnosis::watch::{Ending, Notification, Now, Response, Watch};
use crate::diagnosis::words::{mentions, named, time};
use crate::recording::{Marker, Source, TransportKind};
use crate::session::{EventIx, ExchangeIx, Outcome, View};
use crate::wire::{ACKNOWLEDGED, CANCELLED, Id};

/// The requests that the current event leaves without a stream to be answered on.
fn cut_off(now: &Now) -> Vec<ExchangeIx> {
    let is_end = now.from != Source::Client
        && matches!(now.marker(), Some(Marker::Close | Marker::Error { .. }));
    let Some(http) = now.http().filter(|http| is_end && http.status() == Some(200)) else {
        return Vec::new();
    };
    if Caller::of(Some(http), None).session.is_some_and(|it| now.context.deleted.contains(&it)) {
        return Vec::new();
    }
    let asked = &now.context.asked;
    let mut calls: Vec<_> = if http.method() == "GET" && now.view.transport() == TransportKind::Sse
    {
        asked
            .iter()
            .filter(|(_, asked)| asked.scope == now.step.scope)
            .map(|(call, _)| *call)
            .collect()
    } else {
        http.carried.iter().copied().filter(|call| asked.contains_key(call)).collect()
    };
    let before = now.view.before(now.at);
    calls.retain(|call| {
        let exchange = now.exchange(*call);
        exchange.from == Source::Client && !exchange.is_listen() && before.status(*call).in_flight
    });
    calls
}

/// `stream-dropped`: the response stream ended without its response, and was not resumed.
#[derive(Default)]
pub(super) struct StreamDropped {
    /// By call: the request, and the end of its stream.
    dropped: HashMap<ExchangeIx, (ExchangeIx, EventIx)>,
}

impl StreamDropped {
    fn note(view: View, call: ExchangeIx, end: EventIx, pen: &mut Pen) {
        let exchange = view.session().exchange(call);
        let lasted = view.before(end).since(exchange.request);
        if !pen.is_explained(call) {
            pen.explain(call);
            pen.error(Rule::STREAM_DROPPED, Source::Server, exchange.request).citing([end]).lasting(lasted).say(
                format_args!("The response stream of {} ended after {} without its response, and was not resumed.", named(exchange), time(lasted)),
                "Look for an error in the server's log, or for an idle timeout in a proxy or load balancer. SSE comments keep a quiet stream open.",
            );
        }
    }
}

impl Watch for StreamDropped {
    fn event(&mut self, now: &Now, pen: &mut Pen) {
        let session = now.view.session();
        for request in cut_off(now).into_iter().filter(|it| session.carries_call(*it)) {
            self.dropped.insert(session.call_of(request), (request, now.at));
        }
        if self.dropped.is_empty() {
            return;
        }
        let is_resumption = now.from == Source::Server
            && now.http().is_some_and(|http| {
                http.is_stream() && http.request.header("last-event-id").is_some()
            });
        if is_resumption {
            self.dropped.retain(|_, (request, _)| {
                now.context.asked.get(request).is_some_and(|it| it.scope != now.step.scope)
            });
        }
        for call in now.step.stopped {
            let dropped = self.dropped.remove(call).filter(|(_, end)| now.since(*end) >= PATIENCE);
            dropped.into_iter().for_each(|(_, end)| Self::note(now.view, *call, end, pen));
        }
    }

    fn response(&mut self, now: &Now, response: &Response, _: &mut Pen) {
        self.dropped.remove(&now.view.session().call_of(response.exchange));
    }

    fn unanswered(&self, ending: &Ending, pen: &mut Pen) {
        for call in &ending.calls {
            // A client takes a moment to resume.
            let grace = if super::saw_it_out(&ending.view) { SECOND } else { PATIENCE };
            let is_final = |(_, end): &&(_, EventIx)| {
                ending.cause.is_some() || ending.view.since(*end) >= grace
            };
            self.dropped
                .get(call)
                .filter(is_final)
                .into_iter()
                .for_each(|(_, end)| Self::note(ending.view, *call, *end, pen));
        }
    }
}

/// `cancel-collision`: one client's cancel ended a provably different client's call with the same id.
#[derive(Default)]
pub(super) struct CancelCollision {
    /// Those of the last second.
    cancels: VecDeque<Cancel>,
}

struct Cancel {
    at: EventIx,
    id: Id,
    /// Who sent it, and whose calls have ended since.
    callers: Vec<Caller>,
}

impl CancelCollision {
    fn on_death(&mut self, now: &Now, request: ExchangeIx, pen: &mut Pen) {
        let (call, Some(asked)) = (now.exchange(request), now.context.asked.get(&request)) else {
            return;
        };
        let could_be_cause = |it: &&mut Cancel| it.id == call.id && it.at > call.request;
        for cancel in self.cancels.iter_mut().filter(could_be_cause) {
            pen.explain(request);
            if cancel.callers.iter().any(|caller| caller.is_provably_not(asked.caller)) {
                pen.error(Rule::CANCEL_COLLISION, Source::Server, call.request).citing([cancel.at, now.at]).say(
                    format_args!("{} was ended {} after a different client cancelled its own request with the same id.", named(call), time(now.since(cancel.at))),
                    "Ids are only unique within one client. Key the table of running requests by connection or session too, or give each relayed request a fresh id.",
                );
            }
            cancel.callers.push(asked.caller);
        }
    }
}

impl Watch for CancelCollision {
    fn event(&mut self, now: &Now, pen: &mut Pen) {
        if now.step.event.conn.is_none() {
            return;
        }
        while self.cancels.pop_front_if(|cancel| now.since(cancel.at) > SECOND).is_some() {}
        // In the modern era, hanging up is the cancel.
        for call in now.step.stopped.iter().filter(|_| now.marker().is_some()) {
            let caller = now.context.asked.get(call).map(|asked| asked.caller);
            self.cancels.push_back(Cancel {
                at: now.at,
                id: now.exchange(*call).id.clone(),
                callers: Vec::from_iter(caller),
            });
        }
        if !self.cancels.is_empty() {
            cut_off(now).into_iter().for_each(|request| self.on_death(now, request, pen));
        }
    }

    fn response(&mut self, now: &Now, response: &Response, pen: &mut Pen) {
        let was_cancelled = || match now.view.status(response.exchange).outcome {
            Outcome::Error => is_cancellation(response.answer),
            Outcome::ToolError => {
                response.answer.result().is_some_and(|it| mentions(it.text(), &["cancel", "abort"]))
            }
            _ => false,
        };
        if !self.cancels.is_empty() && was_cancelled() {
            self.on_death(now, response.exchange, pen);
        }
    }

    fn notification(&mut self, now: &Now, notification: &Notification, _: &mut Pen) {
        let is_cancel =
            notification.method == CANCELLED && now.from == Source::Client && now.http().is_some();
        let Some([Some(id), meta]) =
            notification.params.filter(|_| is_cancel).map(|it| it.pick(["requestId", "_meta"]))
        else {
            return;
        };
        self.cancels.push_back(Cancel {
            at: now.at,
            id: Id::of(id),
            callers: vec![Caller::of(now.http(), meta)],
        });
    }
}

/// `stream-buffered`: headers or events were held back, and then came at once.
#[derive(Default)]
pub(super) struct StreamBuffered {
    /// For each open response stream, its first notification, how many have come, and how many were progress.
    streams: HashMap<u64, (EventIx, usize, usize)>,
}

impl StreamBuffered {
    /// Events this close together were written in one go.
    const BURST: Duration = Duration::from_millis(50);
    const ADVICE: &str = "Something buffers the response: a reverse proxy, compression middleware or an unflushed writer. Flush after each event, and send X-Accel-Buffering: no.";
}

impl Watch for StreamBuffered {
    fn event(&mut self, now: &Now, _: &mut Pen) {
        if let (Some(Marker::Close | Marker::Error { .. }), Some(conn)) =
            (now.marker(), now.step.event.conn)
        {
            self.streams.remove(&conn);
        }
    }

    fn notification(&mut self, now: &Now, notification: &Notification, pen: &mut Pen) {
        let Some(conn) = now.step.event.conn.filter(|_| now.from == Source::Server) else { return };
        let (_, count, reports) = self.streams.entry(conn).or_insert((now.at, 0, 0));
        *count += 1;
        *reports += usize::from(notification.method == "notifications/progress");
        let listen = notification
            .exchange
            .filter(|_| notification.method == ACKNOWLEDGED)
            .map(|it| now.exchange(it));
        // A server that has answered nothing yet may only be waking up.
        let was_held =
            |request| now.since(request) > if now.context.answers.0 > 0 { PAUSE } else { PATIENCE };
        if let Some(listen) = listen.filter(|listen| was_held(listen.request)) {
            let held = now.since(listen.request);
            pen.warning(Rule::STREAM_BUFFERED, Source::Server, listen.request)
                .citing([now.at])
                .lasting(held)
                .say(
                    format_args!(
                        "The acknowledgement of {} was held back for {}.",
                        named(listen),
                        time(held)
                    ),
                    Self::ADVICE,
                );
        }
    }

    fn response(&mut self, now: &Now, response: &Response, pen: &mut Pen) {
        let is_own_stream =
            now.http().is_some_and(|http| http.carried.contains(&response.exchange));
        let Some(&(first, count, reports)) =
            now.step.event.conn.and_then(|conn| self.streams.get(&conn)).filter(|_| is_own_stream)
        else {
            return;
        };
        let held = now.view.before(first).since(response.to.request);

        if held >= SECOND && now.since(first) < Self::BURST && (reports >= 2 || count >= 3) {
            pen.warning(Rule::STREAM_BUFFERED, Source::Server, response.to.request).citing([first, now.at]).lasting(held).say(
                format_args!("Nothing came for {} for {}, and then {count} notifications and the response at once.", named(response.to), time(held)),
                Self::ADVICE,
            );
        }
    }
}
