//! The edit, restart, call loop: remembered and saved calls, bursts and cancels.

mod burst;
mod picker;
pub(super) mod reload;
pub(super) mod resend;
mod sheet;
pub(super) mod volley;

use std::path::PathBuf;
use std::sync::atomic::Ordering;

use crossterm::event::KeyEvent;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use serde_json::value::RawValue;

use self::burst::Burst;
use self::picker::Picker;
use self::sheet::Sheet;
use self::volley::{Landing, Volley};
use super::app::{Overlay, Scene, Ui};
use super::keys::{self, Action, Context, Motion, Tab};
use super::mouse::Spots;
use super::orders::Refusal;
use super::remote::Order;
use super::subject::{Composed, Subject};
use super::theme::{Role, Theme};
use crate::client::Request;
use crate::config::{LastArguments, SavedCall, SavedCalls};
use crate::recording::Source;
use crate::text;
use crate::wire::{INITIALIZE, Id, Json, JsonBuf};

/// The actions of this module.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    Options,
    Save,
    SavedCalls,
    Afresh,
    CancelAll,
    Histogram,
    AutoResend,
    /// These act on the open popup.
    Confirm,
    Amend,
    Next,
    Previous,
    Close,
}

#[derive(Default)]
pub(super) struct Bench {
    pub(super) last_arguments: LastArguments,
    /// Where the search for saved calls starts.
    pub(super) directory: Option<PathBuf>,
    popup: Option<Popup>,
    /// The options last used, which the next call is offered.
    volley: Volley,
    burst: Option<Burst>,
    shows_burst: bool,
}

/// It lies on top of everything else, the editor included.
enum Popup {
    Options(Sheet, Request),
    /// With the name that the user has been warned is taken.
    Save(Sheet, SavedCall, Option<String>),
    Saved(Box<Picker>),
}

impl Bench {
    /// The keys of the open popup.
    pub(super) fn context(&self) -> Option<Context> {
        self.popup.as_ref().map(|popup| match popup {
            Popup::Options(..) => Context::Options,
            Popup::Save(..) => Context::Saving,
            Popup::Saved(_) => Context::Saved,
        })
    }

    pub(super) fn type_key(&mut self, key: KeyEvent) {
        self.edit(|field| _ = field.input(key));
    }

    pub(super) fn paste(&mut self, pasted: &str) {
        self.edit(|field| _ = field.insert_str(text::escape(pasted.trim())));
    }

    fn edit(&mut self, change: impl FnOnce(&mut tui_textarea::TextArea<'static>)) {
        match &mut self.popup {
            Some(Popup::Options(sheet, _) | Popup::Save(sheet, ..)) => sheet.edit(change),
            Some(Popup::Saved(picker)) => picker.edit(change),
            None => {}
        }
    }

    pub(super) fn close_popup(&mut self) {
        self.popup = None;
    }

    /// Whether the open popup is a list to pick from.
    pub(super) fn is_picking(&self) -> bool {
        matches!(self.popup, Some(Popup::Saved(_)))
    }

    pub(super) fn go(&mut self, motion: Motion) {
        match &mut self.popup {
            Some(Popup::Options(sheet, _) | Popup::Save(sheet, ..)) => sheet.go(motion),
            Some(Popup::Saved(picker)) => picker.go(motion),
            None => {}
        }
    }

    pub(super) fn draw_popup(
        &mut self,
        area: Rect,
        buffer: &mut Buffer,
        theme: &Theme,
        spots: &Spots,
    ) {
        if self.popup.is_some() {
            spots.remove(area);
        }
        match &mut self.popup {
            Some(Popup::Options(sheet, _) | Popup::Save(sheet, ..)) => {
                sheet.draw(area, buffer, theme, spots);
            }
            Some(Popup::Saved(picker)) => picker.draw(area, buffer, theme, spots),
            None => {}
        }
    }

    /// The burst whose histogram takes the place of the details.
    pub(super) fn shown_burst(&self) -> Option<&Burst> {
        self.burst.as_ref().filter(|_| self.shows_burst)
    }

    /// Says whether there was a histogram to hide.
    pub(super) fn hide_burst(&mut self) -> bool {
        std::mem::take(&mut self.shows_burst)
    }

    pub(super) fn on_landing(&mut self, landing: Landing) {
        self.burst.iter_mut().for_each(|burst| burst.add(landing));
    }

    fn saved_calls(&self) -> Result<SavedCalls, Refusal> {
        let directory = self.directory.as_ref().ok_or("The working directory is gone")?;
        SavedCalls::find(directory).map_err(|problem| problem.to_string())
    }
}

impl Ui {
    pub(super) fn take_step(&mut self, step: Step, scene: &Scene) -> Result<(), Refusal> {
        match step {
            Step::Options => {
                let Some(request) = self.request_at_hand(step, scene)? else { return Ok(()) };
                let sheet = self.bench.volley.sheet(&title_of(&request));
                self.bench.popup = Some(Popup::Options(sheet, request));
            }
            Step::Save => {
                let Some(request) = self.request_at_hand(step, scene)? else { return Ok(()) };
                let call = tool_call(&request).ok_or("Only a tool's call can be saved")?;
                let note = format!("It goes in {}", self.bench.saved_calls()?.place());
                let title = format!("Save this call of {}", call.tool);
                let sheet =
                    Sheet::new(title, [("Name", call.tool.clone(), String::new())]).noting(note);
                self.bench.popup = Some(Popup::Save(sheet, call, None));
            }
            Step::SavedCalls => {
                self.bench.popup =
                    Some(Popup::Saved(Picker::new(self.bench.saved_calls()?).into()));
            }
            Step::Afresh => self.edit_item(false)?,
            Step::CancelAll => self.cancel_all(scene)?,
            Step::Histogram if self.bench.burst.is_none() => {
                let key = keys::key_for(Action::Bench(Step::Options));
                return Err(format!("No burst yet; {key} sends the selected call many times"));
            }
            Step::Histogram => {
                self.bench.shows_burst ^= true;
                (self.tab, self.is_reading) = (Tab::Timeline, false);
            }
            Step::AutoResend => self.toggle_resending()?,
            Step::Confirm => self.confirm(scene),
            Step::Amend => self.amend_saved()?,
            Step::Next => self.bench.go(Motion::Down),
            Step::Previous => self.bench.go(Motion::Up),
            Step::Close => self.bench.close_popup(),
        }
        Ok(())
    }

    /// Takes note of an order that is about to go out.
    pub(super) fn remember(&mut self, order: &Order) {
        self.bench.shows_burst = false;
        if let Order::Send(request) | Order::Fire(request, _) = order
            && let Some(SavedCall { tool, arguments }) = tool_call(request)
            && let Err(problem) = self.bench.last_arguments.remember(&tool, arguments.view())
        {
            self.notice = Some((Role::Warning, format!("Last arguments: {problem}")));
        }
    }

    /// The arguments that a tool was last called with.
    pub(super) fn recall(&mut self, subject: &Subject) -> Option<JsonBuf> {
        let Subject::Tool(tool) = subject else { return None };
        self.bench.last_arguments.recall(tool).unwrap_or_else(|problem| {
            self.notice = Some((Role::Warning, format!("Last arguments: {problem}")));
            None
        })
    }

    /// The request in the editor, or else the selected one. `None` if the editor shows a mistake.
    fn request_at_hand(&mut self, step: Step, scene: &Scene) -> Result<Option<Request>, Refusal> {
        let Some(Overlay::Editor(editor)) = &mut self.overlay else {
            let (request, deadline) = self.selected_request(scene)?;
            return Ok(Some(request.deadline(deadline)));
        };
        match editor.compose(Action::Bench(step)) {
            Some(Composed::Request(request)) => Ok(Some(request)),
            Some(Composed::Notification(_)) => Err("A notification is no call".to_owned()),
            None => Ok(None),
        }
    }

    /// Does what the popup is for. It stays open unless that works.
    fn confirm(&mut self, scene: &Scene) {
        let Some(mut popup) = self.bench.popup.take() else { return };
        let is_done = match &mut popup {
            Popup::Options(sheet, request) => {
                let fired =
                    Volley::read(sheet).and_then(|it| self.fire(request.clone(), it, scene));
                fired.map_err(|problem| sheet.object(problem)).is_ok()
            }
            Popup::Save(sheet, call, warned) => {
                let saved = self.save(sheet.value(0).trim(), call, warned);
                saved.map_err(|problem| sheet.object(problem)).is_ok()
            }
            Popup::Saved(picker) => {
                let sent = picker.selected().and_then(|call| self.send_saved(call));
                sent.map_err(|why| self.notice = Some((Role::Warning, why))).is_ok()
            }
        };
        self.bench.popup = (!is_done).then_some(popup);
    }

    fn fire(&mut self, request: Request, mut volley: Volley, scene: &Scene) -> Result<(), Refusal> {
        let title = title_of(&request);
        volley.number = self.bench.volley.number + 1;
        self.send(Order::Fire(request, volley))?;
        self.close_overlay();
        self.bench.volley = volley;
        if volley.times > 1 {
            let first = scene.view.session().at(scene.end).exchange_count();
            self.bench.burst = Some(Burst::new(title, volley, first));
            self.bench.shows_burst = true;
        }
        Ok(())
    }

    fn save(
        &mut self,
        name: &str,
        call: &SavedCall,
        warned: &mut Option<String>,
    ) -> Result<(), Refusal> {
        if name.is_empty() {
            return Err("Give it a name".to_owned());
        }
        let calls = self.bench.saved_calls()?;
        if calls.has(name) && warned.replace(name.to_owned()).as_deref() != Some(name) {
            return Err(format!("\"{name}\" is taken; save once more to replace it"));
        }
        let left_out = calls.save(name, call).map_err(|problem| problem.to_string())?;
        self.notice = Some(match left_out.join(", ") {
            none if none.is_empty() => (Role::Ok, format!("Saved {name} in {}", calls.place())),
            names => {
                (Role::Warning, format!("Saved {name} without {names}: no credential is saved"))
            }
        });
        Ok(())
    }

    fn send_saved(&mut self, call: &SavedCall) -> Result<(), Refusal> {
        let arguments: &RawValue =
            serde_json::from_str(call.arguments.view().text()).map_err(|it| it.to_string())?;
        let request = Request::tool(&call.tool, arguments).map_err(|it| it.to_string())?;
        self.send(Order::Send(request))
    }

    fn amend_saved(&mut self) -> Result<(), Refusal> {
        let Some(Popup::Saved(picker)) = &self.bench.popup else { return Ok(()) };
        let SavedCall { tool, arguments } = picker.selected()?;
        let (subject, deadline) = (Subject::Tool(tool.clone()), self.default_deadline());
        let editor = self.editor_for(subject, Some(arguments.view()), deadline);
        (self.overlay, self.bench.popup) = (Some(Overlay::Editor(Box::new(editor))), None);
        Ok(())
    }

    fn cancel_all(&mut self, scene: &Scene) -> Result<(), Refusal> {
        let session = scene.view.session();
        let open = session.at(scene.end).open().into_iter().map(|ix| session.exchange(ix));
        let ids: Vec<_> = open
            .filter(|it| it.from == Source::Client && !it.is_listen() && &*it.method != INITIALIZE)
            .filter_map(
                |it| if let Id::Integer(id) = it.id { Some(id.unsigned_abs()) } else { None },
            )
            .collect();
        // First, so that no burst fills the places of the calls that are cancelled.
        self.order(Order::CancelAll)?;
        ids.iter().try_for_each(|id| self.order(Order::Cancel(*id)))?;
        self.notice = Some((Role::Text, format!("Cancelled {}", text::count(ids.len(), "call"))));
        Ok(())
    }

    fn toggle_resending(&mut self) -> Result<(), Refusal> {
        let resends = self.remote.as_ref().and_then(|remote| remote.resends.as_ref());
        let resends = resends.ok_or("No files are watched; connect with --watch PATH")?;
        let words = match resends.fetch_not(Ordering::Relaxed) {
            true => "A change only restarts the server",
            false => "A change restarts the server and sends the last call again",
        };
        self.notice = Some((Role::Text, words.to_owned()));
        Ok(())
    }
}

fn tool_call(request: &Request) -> Option<SavedCall> {
    let params = request.params();
    match Subject::of_request(request.method(), Json::parse(&params).ok()?) {
        (Subject::Tool(tool), arguments) => {
            let arguments = arguments.or(Json::parse("{}").ok()).filter(|it| it.is_object())?;
            Some(SavedCall { tool, arguments: arguments.into() })
        }
        _ => None,
    }
}

fn title_of(request: &Request) -> String {
    tool_call(request).map_or_else(|| request.method().to_owned(), |call| call.tool)
}
