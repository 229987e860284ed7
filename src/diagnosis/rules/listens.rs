//! `subscriptions/listen`: a client that waits for it to return, and a server that never confirms it.

use std::fmt;
use std::time::Duration;

use foldhash::HashSet;

use super::{PAUSE, SECOND, client, is_own_client};
use crate::diagnosis::log::Pen;
use crate::diagnosis::watch::{Notification, Now, Request, Response, Watch};
use crate::diagnosis::words::{named, time};
use crate::diagnosis::{Host, Rule, Severity};
use crate::recording::Source;
use crate::session::{EventIx, ExchangeIx, Row, RowKind, View};
use crate::wire::{ACKNOWLEDGED, LISTEN};

/// A client that has been silent before its first call, with nothing open but a listen.
pub(crate) struct ListenWait {
    pub(crate) listen: ExchangeIx,
    pub(crate) silence: Duration,
    pub(crate) is_acknowledged: bool,
    /// A host that is known to wait like this, and the silence at which its default ends that.
    pub(crate) host: Option<(&'static Host, Duration)>,
}

impl ListenWait {
    /// The wait that is going on, once it has lasted 2 s.
    pub(crate) fn at(view: &View) -> Option<Self> {
        let silence = Some(view.since(view.last_opening_move()?)).filter(|it| *it > PAUSE)?;
        let open = view.open();
        let is_leaving = view.process().is_some_and(|process| process.was_told_to_stop);
        if is_leaving
            || is_own_client(view)
            || !open.iter().all(|it| view.session().exchange(*it).is_listen())
        {
            return None;
        }
        let listen = *open.last()?;
        let host =
            client(view).and_then(Host::of).and_then(|host| Some((host, host.listen_wait()?)));
        Some(Self {
            listen,
            silence,
            is_acknowledged: view.acknowledgement(listen).is_some(),
            host,
        })
    }

    /// `end` is the event that broke the silence.
    fn note(&self, view: View, severity: Severity, end: Option<EventIx>, pen: &mut Pen) {
        let listen = view.session().exchange(self.listen);
        let went_on = severity == Severity::Warning;
        let message = fmt::from_fn(|f| {
            let sent = if end.is_some() || view.cursor().is_final { "sent" } else { "has sent" };
            write!(
                f,
                "The client {sent} nothing for {} while only {} was open",
                time(self.silence),
                named(listen)
            )?;
            f.write_str(if went_on { ", then cancelled it and went on." } else { "." })?;
            f.write_str(" The server had acknowledged it and owed nothing.")?;
            let Some((host, default)) = self.host else { return Ok(()) };
            match host.budget_behind(self.silence).filter(|_| went_on) {
                Some(budget) => {
                    write!(f, " In {} this matches MCP_TIMEOUT={}.", host.name, budget.as_millis())
                }
                None => {
                    write!(f, " By default {} ends such a wait after {}.", host.name, time(default))
                }
            }
        });
        let advice = match self.host {
            Some(_) => {
                "The server is not at fault: the client waits for the listen to return, which it does only on teardown. Lower or unset MCP_TIMEOUT, which sets this wait; long tool calls belong under MCP_TOOL_TIMEOUT."
            }
            None if went_on => {
                "The server is not at fault: a listen returns only on teardown. Make the client go on once the acknowledgement has come."
            }
            None => {
                "The user may just be idle. If not, the client is waiting for the listen to return, which it does only on teardown; the server is not at fault."
            }
        };
        let draft = pen.note(severity, Rule::LISTEN_WAIT, Source::Client, listen.request);
        let draft = draft
            .citing(view.acknowledgement(self.listen).into_iter().chain(end))
            .lasting(self.silence);
        let gap = end
            .map(|event| Row { event, kind: RowKind::Gap })
            .filter(|gap| view.rows().binary_search(gap).is_ok());
        draft.marking(gap.unwrap_or(view.row_of(self.listen))).say(message, advice);
    }
}

/// `listen-wait`.
#[derive(Default)]
pub(super) struct WaitsForListen {
    /// A wait that the client has just ended by cancelling the listen.
    cancelled: Option<(ListenWait, EventIx)>,
    /// One that it has ended by opening another, which the cancel may follow.
    reopened: Option<(ListenWait, EventIx)>,
}

impl Watch for WaitsForListen {
    fn event(&mut self, now: &Now, pen: &mut Pen) {
        let is_leaving = now.context.told_to_stop.is_some_and(|(event, _)| event == now.at);
        if now.from != Source::Client || (now.step.stopped.is_empty() && !is_leaving) {
            return;
        }
        let is_cancelled = |(wait, at): &mut (ListenWait, _)| {
            now.step.stopped.contains(&wait.listen) && now.since(*at) < SECOND
        };
        if let Some((wait, end)) = self.reopened.take_if(is_cancelled) {
            return wait.note(now.view, Severity::Warning, Some(end), pen);
        }
        let Some(wait) = ListenWait::at(&now.view.before(now.at)).filter(|it| it.is_acknowledged)
        else {
            return;
        };
        wait.note(now.view, Severity::Info, Some(now.at), pen);
        self.cancelled = (!is_leaving).then_some((wait, now.at));
    }

    fn request(&mut self, now: &Now, request: &Request, pen: &mut Pen) {
        if let Some((wait, cancel)) = self.cancelled.take_if(|_| now.from == Source::Client) {
            wait.note(now.view, Severity::Warning, Some(cancel), pen);
        } else if request.method == LISTEN {
            let wait = ListenWait::at(&now.view.before(now.at)).filter(|it| it.is_acknowledged);
            self.reopened = wait.map(|wait| (wait, now.at));
        }
    }

    fn standing(&self, view: View, pen: &mut Pen) {
        if let Some(wait) = ListenWait::at(&view).filter(|wait| wait.is_acknowledged) {
            wait.note(view, Severity::Info, None, pen);
        }
    }

    fn restart(&mut self) {
        *self = Self::default();
    }
}

/// `listen-unacknowledged`: a listen got no acknowledgement first, or a bare result.
#[derive(Default)]
pub(super) struct Unacknowledged {
    /// The listens on which nothing has come yet.
    silent: HashSet<ExchangeIx>,
}

impl Unacknowledged {
    fn note(view: View, listen: ExchangeIx, fate: &str, evidence: Option<EventIx>, pen: &mut Pen) {
        let listen = view.session().exchange(listen);
        let waited = view.since(listen.request);
        pen.warning(Rule::LISTEN_UNACKNOWLEDGED, Source::Server, listen.request).citing(evidence).lasting(waited).say(
            format_args!("{} had no acknowledgement after {}{fate}.", named(listen), time(waited)),
            format_args!("Send {ACKNOWLEDGED} first, with the request's id as the subscriptionId in _meta, and keep the stream open. Clients wait for it."),
        );
    }

    /// A server that is still starting has not yet read the listen.
    fn is_overdue(view: View, listen: ExchangeIx) -> bool {
        let has_started = view.process().is_none() || view.last_heard().is_some();
        has_started && view.since(view.session().exchange(listen).request) > PAUSE
    }
}

impl Watch for Unacknowledged {
    fn event(&mut self, now: &Now, pen: &mut Pen) {
        for listen in now.step.stopped.iter().chain(now.step.lost) {
            if self.silent.remove(listen) && Self::is_overdue(now.view.before(now.at), *listen) {
                Self::note(now.view, *listen, ", when it ended", Some(now.at), pen);
            }
        }
    }

    fn request(&mut self, _: &Now, request: &Request, _: &mut Pen) {
        if request.method == LISTEN {
            self.silent.insert(request.exchange);
        }
    }

    fn response(&mut self, now: &Now, response: &Response, pen: &mut Pen) {
        if response.to.is_listen()
            && self.silent.remove(&response.exchange)
            && response.answer.result().is_some()
        {
            Self::note(
                now.view,
                response.exchange,
                ", when a bare result ended it",
                Some(now.at),
                pen,
            );
        }
    }

    fn notification(&mut self, now: &Now, notification: &Notification, pen: &mut Pen) {
        let first =
            notification.exchange.filter(|it| now.from == Source::Server && self.silent.remove(it));
        if let Some(listen) = first.filter(|_| notification.method != ACKNOWLEDGED) {
            Self::note(now.view, listen, ", when a notification came on it", Some(now.at), pen);
        }
    }

    fn standing(&self, view: View, pen: &mut Pen) {
        for listen in view.open().into_iter().filter(|it| view.session().exchange(*it).is_listen())
        {
            if view.first_notification(listen).is_none() && Self::is_overdue(view, listen) {
                Self::note(view, listen, "", None, pen);
            }
        }
    }
}
