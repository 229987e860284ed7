//! What each key does to the interface. Those that reach the server are in `orders`.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind};

use super::app::{Overlay, Scene, Ui};
use super::keys::{self, Action, Motion, Tab};
use super::orders::Refusal;
use super::theme::Role;
use super::widgets::text_field;
use crate::client::Answer;
use crate::text;

impl Ui {
    pub(super) fn on_terminal(&mut self, event: Event, scene: &Scene) {
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => {
                self.notice = None;
                match keys::action_for(key, &self.contexts()) {
                    Some(action) => {
                        if let Err(why) = self.perform(action, scene) {
                            self.notice = Some((Role::Warning, why));
                        }
                    }
                    None => self.type_key(key),
                }
            }
            Event::Paste(pasted) => self.paste(&pasted),
            _ => {}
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
                (_, Tab::Timeline) => self.detail.next_part(scene),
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
            Action::Play(control) => {
                self.playback.control(
                    control,
                    scene.view.session(),
                    scene.end,
                    self.timeline.is_raw,
                );
            }
            Action::Cancel => self.cancel(scene)?,
            Action::Resend => self.resend(scene)?,
            Action::Edit => self.edit(scene)?,
            Action::Compose => self.edit_anything(),
            Action::Send => self.send_edited()?,
            Action::Complete => self.complete()?,
            Action::Relist => self.relist()?,
            Action::Subscribe => self.toggle_subscription()?,
            Action::LogLevel => self.next_log_level()?,
            Action::Ping => self.ping(scene)?,
            Action::Restart => self.restart(),
            Action::ShowQuestion => self.overlay = Some(Overlay::Dialog),
            Action::Accept => self.answer(None),
            Action::Decline => self.answer(Some(Answer::Decline)),
            Action::Dismiss => self.answer(Some(Answer::Cancel)),
            Action::OpenLink => self.open_link()?,
        }
        Ok(())
    }

    fn go(&mut self, motion: Motion, scene: &Scene) {
        if let Some(pager) = self.pager() {
            return pager.scroll(motion);
        }
        match self.tab {
            Tab::Timeline => self.timeline.go(motion, scene),
            Tab::Server => self.server.scroll_stderr(motion, scene),
            _ => self.catalog().go(motion),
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

    pub(super) fn close_overlay(&mut self) {
        if let Some(Overlay::Editor(editor)) = self.overlay.take() {
            self.drafts.insert(editor.subject.clone(), *editor);
        }
    }

    fn type_key(&mut self, key: KeyEvent) {
        match (&mut self.prompt, &mut self.overlay, self.dialogs.front_mut()) {
            (Some(prompt), ..) if key.code != KeyCode::Tab => {
                prompt.input(key);
                self.apply_prompt();
            }
            (None, Some(Overlay::Editor(editor)), _) => editor.type_key(key),
            (None, Some(Overlay::Dialog), Some(dialog)) => dialog.type_key(key),
            _ => {}
        }
    }

    fn paste(&mut self, pasted: &str) {
        // Terminals send a pasted line break as a carriage return.
        let pasted = text::escape_block(&pasted.replace("\r\n", "\n").replace('\r', "\n"));
        match (&mut self.prompt, &mut self.overlay, self.dialogs.front_mut()) {
            (Some(prompt), ..) => {
                prompt.insert_str(pasted.replace('\n', " "));
                self.apply_prompt();
            }
            (None, Some(Overlay::Editor(editor)), _) => editor.paste(&pasted),
            (None, Some(Overlay::Dialog), Some(dialog)) => dialog.paste(&pasted),
            _ => {}
        }
    }

    fn apply_prompt(&mut self) {
        let typed = self.prompt.as_ref().map(|prompt| prompt.lines().concat()).unwrap_or_default();
        if typed != self.query() {
            self.set_query(&typed);
        }
    }

    /// The search or filter of whatever has the focus.
    fn query(&mut self) -> String {
        if let Some(pager) = self.pager() {
            return pager.query().to_owned();
        }
        match self.tab {
            Tab::Timeline => self.timeline.query().to_owned(),
            Tab::Server => String::new(),
            _ => self.catalog().query.clone(),
        }
    }

    fn set_query(&mut self, query: &str) {
        if let Some(pager) = self.pager() {
            return pager.search(query);
        }
        match self.tab {
            Tab::Timeline => self.timeline.set_query(query),
            Tab::Server => {}
            _ => self.catalog().set_query(query),
        }
    }
}
