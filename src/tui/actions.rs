//! What each action does to the interface.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind};

use super::app::{Overlay, Scene, Ui};
use super::keys::{self, Action, Motion, Tab};
use super::operator::{Link, Order, Report};
use super::panes::{Editor, Subject};
use super::theme::Role;
use super::widgets::{id_label, text_field};
use crate::client::{Deadline, Request};
use crate::recording::Source;
use crate::session::{Exchange, ExchangeIx};
use crate::text;
use crate::wire::{Id, Message};

/// Why an action could not be carried out, in words for the user.
type Refusal = String;

impl Ui {
    pub(super) fn on_terminal(&mut self, event: Event, scene: &Scene) {
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => {
                self.notice = None;
                match keys::action_for(key, &self.contexts()) {
                    Some(action) => {
                        self.notice =
                            self.perform(action, scene).err().map(|why| (Role::Warning, why));
                    }
                    None => self.type_key(key),
                }
            }
            Event::Paste(pasted) => self.paste(&pasted),
            _ => {}
        }
    }

    pub(super) fn on_report(&mut self, report: Report) {
        match report {
            Report::Link(link) => {
                self.remote.iter_mut().for_each(|remote| remote.link = link.clone())
            }
            Report::Sent(id) => self.timeline.select_once_recorded(id.into()),
        }
    }

    fn perform(&mut self, action: Action, scene: &Scene) -> Result<(), Refusal> {
        match action {
            Action::Quit => self.wants_to_quit = true,
            Action::Help if self.overlay.is_some() => self.overlay = None,
            Action::Help => self.overlay = Some(Overlay::Help(Box::default())),
            Action::Show(tab) => (self.tab, self.is_reading, self.overlay) = (tab, false, None),
            Action::Move(motion) => self.go(motion, scene),
            Action::Open if self.prompt.is_some() => self.prompt = None,
            Action::Open => self.is_reading = true,
            Action::Back => self.back(),
            Action::Switch => match (&mut self.overlay, self.tab) {
                (Some(Overlay::Editor(editor)), _) => editor.switch_field(),
                (_, Tab::Timeline) => self.detail.next_part(),
                _ => self.is_reading = !self.is_reading,
            },
            Action::Find => self.prompt = Some(text_field(&self.query())),
            Action::FindNext | Action::FindPrevious => {
                self.pager()
                    .into_iter()
                    .for_each(|pager| pager.next_match(action == Action::FindNext));
            }
            Action::Follow => self.timeline.toggle_follow(scene),
            Action::Raw => self.timeline.toggle_raw(),
            Action::NextPending => {
                self.timeline.select_next_in_flight(scene).ok_or("Nothing is in flight")?
            }
            Action::Cancel => self.cancel(scene)?,
            Action::Resend => {
                let (_, request, deadline) = self.selected_request(scene)?;
                self.send(request.deadline(deadline))?;
            }
            Action::Edit => self.overlay = Some(Overlay::Editor(Box::new(self.editor(scene)?))),
            Action::Send => {
                let Some(Overlay::Editor(editor)) = &mut self.overlay else { return Ok(()) };
                if let Some(request) = editor.request() {
                    self.send(request)?;
                    self.close_overlay();
                }
            }
            Action::Restart => self.order(Order::Restart),
            Action::Play(control) => {
                self.playback.control(
                    control,
                    scene.view.session(),
                    scene.end,
                    self.timeline.is_raw,
                );
            }
        }
        Ok(())
    }

    fn go(&mut self, motion: Motion, scene: &Scene) {
        if let Some(pager) = self.pager() {
            return pager.scroll(motion);
        }
        match self.tab {
            Tab::Timeline => self.timeline.go(motion, scene),
            Tab::Tools => self.tools.go(motion),
            Tab::Server => self.server.scroll_stderr(motion, scene),
        }
    }

    /// Undoes the innermost thing that the user opened or typed.
    fn back(&mut self) {
        let is_editing = matches!(self.overlay, Some(Overlay::Editor(_)));
        if self.prompt.take().is_some() || (!is_editing && !self.query().is_empty()) {
            self.set_query("");
        } else if self.overlay.is_some() {
            self.close_overlay();
        } else {
            self.is_reading = false;
        }
    }

    fn close_overlay(&mut self) {
        if let Some(Overlay::Editor(editor)) = self.overlay.take() {
            self.drafts.insert(editor.subject.clone(), *editor);
        }
    }

    fn type_key(&mut self, key: KeyEvent) {
        if let Some(prompt) = &mut self.prompt {
            if key.code != KeyCode::Tab && prompt.input(key) {
                let query = prompt.lines().concat();
                self.set_query(&query);
            }
        } else if let Some(Overlay::Editor(editor)) = &mut self.overlay {
            editor.type_key(key);
        }
    }

    fn paste(&mut self, pasted: &str) {
        // Terminals send a pasted line break as a carriage return.
        let pasted = text::escape_block(&pasted.replace("\r\n", "\n").replace('\r', "\n"));
        if let Some(prompt) = &mut self.prompt {
            prompt.insert_str(pasted.replace('\n', " "));
            let query = prompt.lines().concat();
            self.set_query(&query);
        } else if let Some(Overlay::Editor(editor)) = &mut self.overlay {
            editor.paste(&pasted);
        }
    }

    /// The search or filter of whatever has the focus.
    fn query(&mut self) -> String {
        if let Some(pager) = self.pager() {
            return pager.query().to_owned();
        }
        match self.tab {
            Tab::Timeline => self.timeline.query().to_owned(),
            Tab::Tools => self.tools.query.clone(),
            Tab::Server => String::new(),
        }
    }

    fn set_query(&mut self, query: &str) {
        if let Some(pager) = self.pager() {
            return pager.search(query);
        }
        match self.tab {
            Tab::Timeline => self.timeline.set_query(query),
            Tab::Tools => self.tools.set_query(query),
            Tab::Server => {}
        }
    }

    fn cancel(&mut self, scene: &Scene) -> Result<(), Refusal> {
        let (ix, exchange) = self.selected_call(scene)?;
        let id = id_label(exchange);
        if !scene.view.session().at(scene.end).status(ix).in_flight {
            let next = keys::key_for(Action::NextPending);
            return Err(format!("Id {id} has already ended; {next} selects a call in flight"));
        }
        match (&exchange.id, &*exchange.method) {
            (_, "initialize") => {
                return Err("The protocol forbids cancelling initialize".to_owned());
            }
            (Id::Integer(id), _) => {
                self.require_connection()?;
                self.order(Order::Cancel(id.unsigned_abs()));
            }
            _ => {}
        }
        Ok(())
    }

    fn editor(&mut self, scene: &Scene) -> Result<Editor, Refusal> {
        if self.tab == Tab::Timeline {
            let (subject, request, deadline) = self.selected_request(scene)?;
            let tool = subject.tool().and_then(|name| self.tools.named(name));
            return Ok(Editor::for_request(subject, &request, deadline, tool));
        }
        let tool = self.tools.selected().ok_or("There is no tool to call")?;
        let draft = self.drafts.remove(&Subject::Tool(tool.name.clone()));
        Ok(match draft.filter(Editor::was_changed) {
            Some(draft) => draft.about(tool),
            None => Editor::for_tool(tool, self.default_deadline()),
        })
    }

    fn selected_call<'a>(
        &mut self,
        scene: &Scene<'a>,
    ) -> Result<(ExchangeIx, &'a Exchange), Refusal> {
        let ix = self.timeline.selected_exchange(scene).ok_or("Select a request first")?;
        let exchange = scene.view.session().exchange(ix);
        let is_ours = exchange.from == Source::Client;
        is_ours
            .then_some((ix, exchange))
            .ok_or_else(|| "That request is the server's own".to_owned())
    }

    /// The selected request as it was recorded, with the deadline that it had.
    fn selected_request(&mut self, scene: &Scene) -> Result<(Subject, Request, Deadline), Refusal> {
        let (_, exchange) = self.selected_call(scene)?;
        let payload =
            scene.archive.text(scene.view.session().frame(exchange.request)).unwrap_or_default();
        let Some(Message::Request { method, params, .. }) = Message::all_in(&payload).next() else {
            return Err("The request is no longer in the recording".to_owned());
        };
        let tool =
            params.and_then(|params| params.get_string("name")).filter(|_| method == "tools/call");
        let subject = tool
            .map_or_else(|| Subject::Method(method.to_string()), |name| Subject::Tool(name.into()));
        Ok((
            subject,
            Request::repeat(&method, params),
            self.default_deadline().with_limit(exchange.limit()),
        ))
    }

    fn send(&mut self, request: Request) -> Result<(), Refusal> {
        self.require_connection()?;
        self.order(Order::Send(request));
        (self.tab, self.is_reading) = (Tab::Timeline, false);
        self.detail.forget_part();
        Ok(())
    }

    fn require_connection(&self) -> Result<(), Refusal> {
        match self.remote.as_ref().map(|remote| &remote.link) {
            Some(Link::Ready) => Ok(()),
            Some(Link::Connecting) => Err("Still connecting".to_owned()),
            _ => Err(format!("The server is down; {} restarts it", keys::key_for(Action::Restart))),
        }
    }

    /// Its effect lies in the present, so go there.
    fn order(&mut self, order: Order) {
        self.playback.go_to_end();
        self.remote.as_ref().inspect(|remote| remote.order(order));
    }

    fn default_deadline(&self) -> Deadline {
        self.remote.as_ref().map_or(Deadline::NONE, |remote| remote.default_deadline)
    }
}
