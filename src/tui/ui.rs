//! The screen of one session: routes each input to its components, and applies their effects.
//!
//! An input goes to the modals from the top down, then to the current tab, and last to
//! [`Ui::handle_session_input`]. The first of these that does not ignore the input decides.

use std::path::PathBuf;

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use tiny_sort::stable::sort_by_key;

use super::click_areas::ClickTarget;
use super::client_state::{ClientState, describe_restart};
use super::clients::{ClientChoice, SharingClients};
use super::component::{
    Effect, HandleResult, InputOutcome, Modal, ModalLayer, Surface, UserInput, handled,
};
use super::exporter::Exporter;
use super::input::{Navigation, SessionUpdate};
use super::key_table::POPUPS;
use super::keys::{self, Action, ActionError, KeyContext, Motion, PlaybackAction, PopupKind, Tab};
use super::modal_stack::ModalStack;
use super::modals::{
    self, ApproveResendPopup, ApproveStacksPopup, FilterPrompt, HelpPage, PopupSetup,
    QuestionDialog, RequestEditor, SaveFilePrompt,
};
use super::navigation::NavigationOptions;
use super::pager::Pager;
use super::panes::marks::{self, FindingPosition};
use super::panes::session_bar::{self, SessionLabel};
use super::panes::subject::EditorSubject;
use super::panes::{BurstPane, Scrubber, TabSet, footer, header};
use super::playback::Playback;
use super::rerun::RerunDialog;
use super::scene::Scene;
use super::screen_app::LoopEffect;
use super::screen_base;
use super::stack_taker::StackTaker;
use super::terminal::external::{EditError, ExternalDraft};
use super::theme::StyleRole;
use crate::analysis::diagnosis::Finding;
use crate::analysis::model::{Cursor, SessionView};
use crate::client::{CallError, Deadline, Request};
use crate::protocol::{INITIALIZE, Json, JsonRpcId};
use crate::recording::redact::Credentials;
use crate::recording::{self, EventSource, RecordingState};
use crate::runner::controller::{BurstOptions, ClientCommand, ClientEvent, ConnectionState};
use crate::text;

/// All the state of a session's screen that the user changes.
pub(super) struct Ui {
    tabs: TabSet,
    modals: ModalStack,
    client: Option<ClientState>,
    navigation: NavigationOptions,
    playback: Playback,
    scrubber: Scrubber,
    stack_taker: StackTaker,
    exporter: Exporter,
    /// `None` unless several clients share the recording.
    client_choice: Option<ClientChoice>,
    /// The finding that playback last jumped to, and the position of playback after that jump.
    last_jump: Option<(FindingPosition, Option<Cursor>)>,
    /// Whether the pane with the focus has the whole screen.
    is_maximised: bool,
    /// Shown in the footer until the next input.
    notice: Option<(StyleRole, String)>,
}

// What the rest of the TUI may know and set.
impl Ui {
    pub(super) fn new(client: Option<ClientState>, navigation: NavigationOptions) -> Self {
        Self {
            tabs: TabSet::new(),
            modals: ModalStack::default(),
            client,
            navigation,
            playback: Playback::default(),
            scrubber: Scrubber::default(),
            stack_taker: StackTaker::default(),
            exporter: Exporter::default(),
            client_choice: None,
            last_jump: None,
            is_maximised: false,
            notice: None,
        }
    }

    /// Names the session's recording, so that an export can name it and find its launch.
    pub(super) fn set_recording(&mut self, path: Option<PathBuf>) {
        self.exporter.recording = path;
    }

    /// Names what the server was given, so that an export can redact it.
    pub(super) fn set_credentials(&mut self, credentials: Credentials) {
        self.exporter.credentials = credentials;
    }

    pub(super) fn client(&self) -> Option<&ClientState> {
        self.client.as_ref()
    }

    pub(super) fn playback(&mut self) -> &mut Playback {
        &mut self.playback
    }

    #[cfg(test)]
    pub(super) fn modals(&mut self) -> &mut ModalStack {
        &mut self.modals
    }

    pub(super) fn navigation(&mut self) -> &mut NavigationOptions {
        &mut self.navigation
    }

    pub(super) fn tabs(&mut self) -> &mut TabSet {
        &mut self.tabs
    }

    #[cfg(test)]
    pub(super) fn client_mut(&mut self) -> Option<&mut ClientState> {
        self.client.as_mut()
    }

    pub(super) fn is_maximised(&self) -> bool {
        self.is_maximised
    }

    /// The clients that share the recording, with the one to show. `None` without several.
    pub(super) fn sharing_clients<'a>(&mut self, scene: &Scene<'a>) -> Option<SharingClients<'a>> {
        let Some(mut clients) = SharingClients::at(&scene.view) else {
            self.client_choice = None;
            return None;
        };
        let mut of_selected_row = None;
        if self.tabs.current() == Tab::Timeline
            && let Some(row) = self.tabs.timeline.list.selected(scene)
        {
            of_selected_row = Some(scene.view.session().connection_of(row.event));
        }
        let choice = self.client_choice.get_or_insert_default();
        choice.apply(&mut clients, of_selected_row);
        Some(clients)
    }

    /// Whether the editor or a question has taken the place of the tab.
    pub(super) fn is_form_open(&self) -> bool {
        self.modals
            .get(ModalLayer::Page)
            .is_some_and(Modal::takes_text)
    }

    /// How many questions wait for the user, including the one on the screen.
    pub(super) fn question_count(&self) -> usize {
        let hidden = self
            .client()
            .map_or(0, |client| client.waiting_questions.len());
        hidden + usize::from(self.modals.find::<QuestionDialog>().is_some())
    }

    /// Whether the screen changes without any input, other than by the session's own timers.
    pub(super) fn is_animated(&self) -> bool {
        let is_loading =
            self.tabs.current() == Tab::Timeline && self.tabs.timeline.detail.is_loading();
        self.playback.is_playing
            || is_loading
            || self.stack_taker.is_running()
            || self.exporter.is_running()
            || self.modals.all().iter().any(|modal| modal.is_animated())
    }

    /// The contexts whose key bindings apply, the most specific first.
    pub(super) fn key_contexts(&self) -> Vec<KeyContext> {
        self.modals
            .key_contexts()
            .unwrap_or_else(|| self.tab_contexts())
    }

    /// The contexts that apply while no modal is open.
    fn tab_contexts(&self) -> Vec<KeyContext> {
        use KeyContext::*;
        let mut contexts = self.tabs.pane().key_contexts();
        let is_reading = contexts.contains(&Reading);
        contexts.extend([
            QuestionWaiting,
            Connection,
            Clients,
            Playback,
            Stacks,
            Moving,
            Session,
            Everywhere,
            NotTyping,
            Always,
        ]);
        contexts.retain(|context| match context {
            Calls | CatalogCommands | Resources | ServerCommands | Connection => {
                self.client.is_some()
            }
            Recorded => self.navigation.reruns.is_some(),
            Clients => self.client_choice.is_some(),
            QuestionWaiting => self.question_count() > 0,
            _ => true,
        });
        // The footer is short, so the keys that the user most likely wants now go first.
        let is_down = self
            .client()
            .is_some_and(|client| matches!(client.connection, ConnectionState::Down(_)));
        let is_urgent = |context: &KeyContext| match context {
            QuestionWaiting => true,
            Recorded => self.playback.is_at_end() && !is_reading,
            Connection => is_down,
            Stacks => self.tabs.current() == Tab::Process,
            Playback => {
                self.shows_the_past() && !is_reading && self.tabs.current() == Tab::Timeline
            }
            _ => false,
        };
        sort_by_key(&mut contexts, |context| !is_urgent(context));
        contexts
    }

    /// Whether the user looks at a recording, or at an earlier moment of their own session.
    fn shows_the_past(&self) -> bool {
        self.client.is_none() || !self.playback.is_at_end()
    }

    /// Takes one short step of background work. Returns false if there was nothing to do.
    pub(super) fn work(&mut self, scene: &Scene) -> bool {
        self.focused_pager().is_some_and(Pager::work) || self.tabs.pane_mut().work(scene)
    }
}

// The user's input.
impl Ui {
    pub(super) fn handle(&mut self, input: &UserInput, scene: &Scene) -> Vec<LoopEffect> {
        self.notice = None;
        if matches!(input, UserInput::Click(_)) {
            self.close(ModalLayer::Prompt);
        }
        let mut loop_effects = Vec::new();
        if let Err(error) = self.dispatch(input, scene, &mut loop_effects) {
            let top = self.modals.all_mut().last_mut();
            if !top.is_some_and(|modal| modal.show_error(&error)) {
                self.notice = Some((StyleRole::Warning, error));
            }
        }
        loop_effects
    }

    /// Finds the component that handles an input, and applies its effects.
    fn dispatch(
        &mut self,
        input: &UserInput,
        scene: &Scene,
        loop_effects: &mut Vec<LoopEffect>,
    ) -> Result<(), ActionError> {
        let mut outcome = self.offer_to_components(input, scene)?;
        if matches!(outcome, InputOutcome::Ignored) {
            let can_go_back = self.client.is_none() && !self.is_maximised;
            if let Some(navigation) = self.navigation.target_of(input, can_go_back)? {
                loop_effects.push(LoopEffect::Leave(navigation));
                return Ok(());
            }
            outcome = self.handle_session_input(input, scene)?;
        }
        if let InputOutcome::Handled(effects) = outcome {
            for effect in effects {
                self.apply(effect, scene, loop_effects)?;
            }
        }
        Ok(())
    }

    fn offer_to_components(&mut self, input: &UserInput, scene: &Scene) -> HandleResult {
        // The tabs and the session bar lie outside every modal.
        if let UserInput::Click(ClickTarget::Tab(_) | ClickTarget::Session(_)) = input {
            return Ok(InputOutcome::Ignored);
        }
        match self.modals.offer(input, &Surface::of(scene))? {
            InputOutcome::Handled(effects) => handled(effects),
            InputOutcome::Ignored => self.tabs.pane_mut().handle(input, scene),
        }
    }

    /// Handles the inputs that belong to no single component.
    fn handle_session_input(&mut self, input: &UserInput, scene: &Scene) -> HandleResult {
        match *input {
            UserInput::Action(action) => self.handle_session_action(action, scene),
            UserInput::Click(target) | UserInput::DoubleClick(target) => match target {
                ClickTarget::Tab(tab) => handled([Effect::Run(Action::Show(tab))]),
                ClickTarget::Scrubber(fraction) => {
                    self.playback.go_to(
                        scene.end.now.mul_f64(fraction),
                        scene.view.session(),
                        scene.end,
                    );
                    handled([])
                }
                _ => handled([]),
            },
            UserInput::Wheel(Some(ClickTarget::Scrubber(_)), motion) => {
                let seek = if motion == Motion::Up {
                    PlaybackAction::SeekBack
                } else {
                    PlaybackAction::SeekForward
                };
                handled([Effect::Run(Action::Play(seek))])
            }
            _ => handled([]),
        }
    }

    fn handle_session_action(&mut self, action: Action, scene: &Scene) -> HandleResult {
        match action {
            Action::Help => self.open(Box::new(HelpPage::of_session(self.tab_contexts()))),
            Action::Show(tab) => {
                self.close(ModalLayer::Popup);
                self.close(ModalLayer::Page);
                self.tabs.show(tab);
            }
            Action::Back => self.is_maximised = false,
            Action::NextClient => {
                if let (Some(choice), Some(clients)) = (&mut self.client_choice, &scene.clients) {
                    choice.pick_next(clients);
                }
            }
            Action::Maximise => self.is_maximised = !self.is_maximised,
            Action::Find => self.open_filter_prompt(),
            Action::FindNext | Action::FindPrevious => {
                if let Some(pager) = self.focused_pager() {
                    pager.next_match(action == Action::FindNext);
                }
            }
            Action::ShowEvidence => {
                let finding = self
                    .tabs
                    .findings
                    .pane
                    .selected(scene)
                    .ok_or("There is no finding")?;
                self.show_evidence(finding, &scene.view, scene);
            }
            Action::NextFinding | Action::PreviousFinding => {
                self.jump_to_finding(action == Action::NextFinding, scene)?
            }
            Action::Play(action) => {
                let is_raw = self.tabs.timeline.list.is_raw;
                self.playback
                    .apply(action, scene.view.session(), scene.end, is_raw);
            }
            Action::RerunCall | Action::RerunSession => {
                self.open_rerun(action == Action::RerunCall, scene)?
            }
            Action::Popup(kind) => self.open_popup(kind, None)?,
            Action::ShowQuestion => self.show_next_question(),
            Action::Edit => return self.edit_selected_item(true),
            Action::EditFresh => return self.edit_selected_item(false),
            Action::Compose => self.edit_any_message()?,
            Action::Restart => self.command(ClientCommand::Restart)?,
            Action::CancelAll => return Ok(InputOutcome::Handled(cancel_all(scene))),
            Action::TakeStacks => self.take_stacks(scene)?,
            Action::Ping => return ping(scene),
            Action::NextLogLevel => {
                self.notice = Some((StyleRole::Text, self.require_client()?.next_log_level()?));
                self.playback.go_to_end();
            }
            Action::ToggleAutoResend => {
                self.notice = Some((
                    StyleRole::Text,
                    self.require_client()?.toggle_auto_resend()?,
                ))
            }
            Action::ToggleHistogram => self.toggle_histogram()?,
            _ => {}
        }
        handled([])
    }

    fn apply(
        &mut self,
        effect: Effect,
        scene: &Scene,
        loop_effects: &mut Vec<LoopEffect>,
    ) -> Result<(), ActionError> {
        match effect {
            Effect::Run(action) => {
                self.dispatch(&UserInput::Action(action), scene, loop_effects)?
            }
            Effect::Close(layer) => self.close(layer),
            Effect::OpenPopup(kind, request) => self.open_popup(kind, Some(request))?,
            Effect::EditRequest(request, deadline) => self.edit_request(&request, deadline)?,
            Effect::SaveFile(file) => self.open(Box::new(SaveFilePrompt::new(file))),
            Effect::AskForExportFile(_) if self.exporter.is_running() => {
                return Err("The last export is still being written".to_owned());
            }
            Effect::AskForExportFile(request) => {
                self.open(Box::new(SaveFilePrompt::for_export(request)))
            }
            Effect::StartExport(job) => self.exporter.start(job, scene),
            Effect::Notice(role, words) => self.notice = Some((role, words)),
            Effect::SetQuery(query) => self.set_query(&query),
            Effect::Command(command) => self.command(command)?,
            Effect::Send(command) => self.send(command)?,
            Effect::SendBurst(request, options) => self.send_burst(request, options, scene)?,
            Effect::ToggleSubscription(uri) => {
                self.notice = Some((
                    StyleRole::Text,
                    self.require_client()?.toggle_subscription(uri)?,
                ));
                self.playback.go_to_end();
            }
            Effect::TakeStacks(action) => {
                let handle = self.client.as_ref().map(|client| &client.handle);
                self.stack_taker.repeat_with(action, handle);
            }
            Effect::Copy(copied) => {
                self.notice = Some(copied.notice);
                loop_effects.push(LoopEffect::Copy(copied.text));
            }
            Effect::EditExternally(draft) => loop_effects.push(LoopEffect::EditExternally(draft)),
            // No component of a session's screen returns these.
            Effect::ChooseTheme(_) | Effect::Connect(_) => {}
        }
        Ok(())
    }

    /// Takes the result of a [`LoopEffect::EditExternally`].
    pub(super) fn on_external_edit(&mut self, edited: Result<ExternalDraft, EditError>) {
        match (edited, self.modals.get_mut(ModalLayer::Page)) {
            (Ok(draft), Some(page)) => page.on_external_edit(draft),
            (Ok(_), None) => {}
            (Err(error), _) => {
                self.notice = Some((StyleRole::Warning, format!("Nothing changed: {error}")))
            }
        }
    }
}

// Opening and closing modals.
impl Ui {
    fn open(&mut self, modal: Box<dyn Modal>) {
        self.close(modal.layer());
        self.modals.open(modal);
    }

    /// Closes a modal. What was typed in an editor or a question is kept.
    fn close(&mut self, layer: ModalLayer) {
        if let (Some(modal), Some(client)) = (self.modals.close(layer), &mut self.client) {
            client.keep_closed(modal);
        }
    }

    fn open_popup(
        &mut self,
        kind: &PopupKind,
        request: Option<Request>,
    ) -> Result<(), ActionError> {
        let setup = PopupSetup {
            request,
            directory: self.client().and_then(|client| client.directory.as_deref()),
            last_burst: self
                .client()
                .map_or(BurstOptions::once(None), |client| client.last_burst),
        };
        let definition = POPUPS.iter().find(|popup| popup.kind == kind);
        let definition = definition.ok_or("This popup is missing from the table of keys")?;
        let popup = (definition.open)(&setup)?;
        self.open(popup);
        Ok(())
    }

    fn open_rerun(&mut self, is_one_call: bool, scene: &Scene) -> Result<(), ActionError> {
        let mut call = None;
        if is_one_call {
            call = self.tabs.timeline.list.selected_call(scene);
            let sender = call.map(|call| scene.view.session().call(call).from);
            if sender != Some(EventSource::Client) {
                return Err("Select a request that the client sent".to_owned());
            }
        }
        let reruns = self
            .navigation
            .reruns
            .as_ref()
            .ok_or("This cannot be rerun")?;
        let dialog = RerunDialog::start(reruns, call, scene)?;
        self.open(Box::new(dialog));
        Ok(())
    }

    fn open_filter_prompt(&mut self) {
        // A filter is usually refined, but a search is for something new.
        let is_search = self.focused_pager().is_some();
        let query = if is_search {
            ""
        } else {
            self.tabs.pane().filter()
        };
        self.open(Box::new(FilterPrompt::new(query)));
    }

    /// The text that has the focus, in the open page or else in the tab.
    fn focused_pager(&mut self) -> Option<&mut Pager> {
        match self.modals.get_mut(ModalLayer::Page) {
            Some(page) => page.focused_pager(),
            None => self.tabs.pane_mut().focused_pager(),
        }
    }

    fn set_query(&mut self, query: &str) {
        if let Some(pager) = self.focused_pager() {
            if pager.query() != query {
                pager.search(query);
            }
        } else if self.tabs.pane().filter() != query {
            self.tabs.pane_mut().set_filter(query);
        }
    }

    fn edit_request(
        &mut self,
        request: &Request,
        deadline: Option<Deadline>,
    ) -> Result<(), ActionError> {
        let deadline = deadline.unwrap_or(self.require_client()?.handle.default_deadline);
        let params = request.params();
        let params = Json::parse(&params).map_err(|error| error.to_string())?;
        let (subject, arguments) = EditorSubject::of_request(request.method(), params);
        let item = self.tabs.find_item(&subject);
        self.open(Box::new(RequestEditor::for_json(
            subject, arguments, item, deadline,
        )));
        Ok(())
    }

    /// Opens the editor on the selected tool, template or prompt. A resource is simply read.
    ///
    /// With `resumes`, the editor starts from the text that the user has not sent, or else from the
    /// last arguments.
    fn edit_selected_item(&mut self, resumes: bool) -> HandleResult {
        let item = self.tabs.selected_item().ok_or("The list is empty")?;
        if let Some(problem) = &item.problem {
            return Err(format!("Not callable over HTTP: {problem}"));
        }
        let Some(subject) = item.subject() else {
            return handled([Effect::Send(ClientCommand::Send(Request::resource(
                &item.name,
            )))]);
        };
        let client = self.client.as_mut().ok_or(NO_CLIENT)?;
        let deadline = client.handle.default_deadline;
        let closed = client.closed_editors.remove(&subject);
        let editor = if !resumes {
            RequestEditor::for_item(subject, item, deadline)
        } else if let Some(closed) = closed
            && closed.was_changed()
        {
            closed.with_item(item)
        } else {
            let last_arguments = client.last_arguments(&subject).unwrap_or_else(|warning| {
                self.notice = Some((StyleRole::Warning, warning));
                None
            });
            match last_arguments {
                Some(last) => {
                    RequestEditor::for_json(subject, Some(last.view()), Some(item), deadline)
                }
                None => RequestEditor::for_item(subject, item, deadline),
            }
        };
        self.open(Box::new(editor));
        handled([])
    }

    fn edit_any_message(&mut self) -> Result<(), ActionError> {
        let client = self.require_client()?;
        let editor = match client.closed_editors.remove(&EditorSubject::Anything) {
            Some(closed) => closed,
            None => RequestEditor::for_any_message(client.handle.default_deadline),
        };
        self.open(Box::new(editor));
        Ok(())
    }

    fn show_next_question(&mut self) {
        if let Some(client) = &mut self.client
            && let Some(dialog) = client.waiting_questions.pop_front()
        {
            self.open(Box::new(dialog));
        }
    }

    /// Drops the questions whose askers have stopped waiting.
    pub(super) fn drop_withdrawn_questions(&mut self) {
        if let Some(client) = &mut self.client {
            client.waiting_questions.retain(QuestionDialog::is_waiting);
        }
        // The next question is not opened, because it would get the keys that were meant for this
        // question.
        if self
            .modals
            .find::<QuestionDialog>()
            .is_some_and(|dialog| !dialog.is_waiting())
        {
            self.close(ModalLayer::Page);
        }
    }
}

// The client.
impl Ui {
    fn require_client(&mut self) -> Result<&mut ClientState, ActionError> {
        Ok(self.client.as_mut().ok_or(NO_CLIENT)?)
    }

    /// Gives the client a command, and leaves playback, so that the user sees the result.
    fn command(&mut self, command: ClientCommand) -> Result<(), ActionError> {
        self.require_client()?.command(command)?;
        self.playback.go_to_end();
        Ok(())
    }

    /// Like [`Self::command`], and shows the timeline.
    fn send(&mut self, command: ClientCommand) -> Result<(), ActionError> {
        self.tabs.timeline.shows_burst = false;
        if let ClientCommand::Send(request) | ClientCommand::SendBurst(request, _) = &command
            && let Err(warning) = self.require_client()?.remember_arguments(request)
        {
            self.notice = Some((StyleRole::Warning, warning));
        }
        self.command(command)?;
        self.tabs.show(Tab::Timeline);
        self.tabs.timeline.detail.forget_part();
        Ok(())
    }

    fn send_burst(
        &mut self,
        request: Request,
        mut options: BurstOptions,
        scene: &Scene,
    ) -> Result<(), ActionError> {
        options.number = self.require_client()?.last_burst.number + 1;
        let first_call = scene.view.session().at(scene.end).next_call();
        let burst = BurstPane::new(&request, options, first_call);
        self.send(ClientCommand::SendBurst(request, options))?;
        self.require_client()?.last_burst = options;
        if options.times > 1 {
            self.tabs.timeline.burst = Some(burst);
            self.tabs.timeline.shows_burst = true;
        }
        Ok(())
    }

    fn toggle_histogram(&mut self) -> Result<(), ActionError> {
        let timeline = &mut self.tabs.timeline;
        if timeline.burst.is_none() {
            let key = keys::key_for(Action::Popup(modals::burst_options::KIND));
            return Err(format!(
                "No burst yet; {key} sends the selected call many times"
            ));
        }
        timeline.shows_burst = !timeline.shows_burst;
        self.tabs.show(Tab::Timeline);
        Ok(())
    }

    /// Takes an update from the session's background work. Returns where to go if the update ends
    /// the screen.
    pub(super) fn on_update(&mut self, update: SessionUpdate) -> Option<Navigation> {
        match update {
            SessionUpdate::Client(ClientEvent::SpawnFailed) => Some(Navigation::SpawnFailed),
            SessionUpdate::Client(event) => {
                self.on_client_event(event);
                None
            }
            // Leaving would stop the rerun.
            SessionUpdate::ContinuedIn(_) if self.modals.find::<RerunDialog>().is_some() => None,
            SessionUpdate::ContinuedIn(recording) => Some(Navigation::ContinuedIn(recording)),
            SessionUpdate::RecordingGrew | SessionUpdate::ServerJoined(_) => None,
        }
    }

    fn on_client_event(&mut self, event: ClientEvent) {
        let Some(client) = &mut self.client else {
            return;
        };
        let timeline = &mut self.tabs.timeline;
        match event {
            ClientEvent::Connection(state) => {
                client.subscriptions.clear();
                // A notice about the last connection is not true of the next one.
                if state == ConnectionState::Connecting && client.connection != state {
                    self.notice = None;
                }
                client.connection = state;
            }
            ClientEvent::Sent(id) => timeline.list.select_once_recorded(id.into()),
            ClientEvent::CallFailed(
                error @ (CallError::NotCallable { .. }
                | CallError::Invalid { .. }
                | CallError::Http(_)),
            ) => {
                self.notice = Some((StyleRole::Error, error.to_string().replace('\n', " ")));
            }
            // The timeline shows the other failures.
            ClientEvent::CallFailed(_) | ClientEvent::SpawnFailed => {}
            ClientEvent::BurstCallEnded { burst, call } => {
                if let Some(pane) = &mut timeline.burst {
                    pane.on_call_ended(burst, call);
                }
            }
            ClientEvent::BurstEnded { burst } => {
                if let Some(pane) = &mut timeline.burst {
                    pane.on_ended(burst);
                }
            }
            ClientEvent::Restarted(report) => {
                timeline.shows_burst = false;
                self.notice = Some(describe_restart(report));
            }
            ClientEvent::ResendStopped(call) => {
                let call = crate::text::escape(&call);
                let notice =
                    format!("Not resent: {call} did not give a value that your call needs");
                self.notice = Some((StyleRole::Warning, notice));
            }
            ClientEvent::ResendNeedsApproval(tool) => {
                // A letter that was meant for a text field must not give the approval.
                if self.modals.all().iter().any(|modal| modal.takes_text()) {
                    let notice = format!("Not resent: {tool} is destructive, and you are typing");
                    self.notice = Some((StyleRole::Warning, notice));
                } else {
                    self.open(Box::new(ApproveResendPopup { tool }));
                }
            }
            ClientEvent::Question(question) => {
                client
                    .waiting_questions
                    .push_back(QuestionDialog::new(question));
                if self.modals.get(ModalLayer::Page).is_none()
                    && self.modals.get(ModalLayer::Prompt).is_none()
                {
                    self.show_next_question();
                }
            }
            ClientEvent::Completions(values) => {
                if let Some(editor) = self.modals.find_mut::<RequestEditor>() {
                    editor.on_completions(values);
                }
            }
            ClientEvent::SubscriptionEnded { uri, reason } => {
                client.subscriptions.remove(&uri);
                self.notice = Some((StyleRole::Error, format!("Not subscribed: {reason}")));
            }
        }
    }
}

// Stacks.
impl Ui {
    /// Starts to take the stacks, and shows the place where they will appear.
    fn take_stacks(&mut self, scene: &Scene) -> Result<(), ActionError> {
        let handle = self.client.as_ref().map(|client| &client.handle);
        self.stack_taker.start(handle, scene)?;
        self.playback.go_to_end();
        self.tabs.show(Tab::Process);
        Ok(())
    }

    /// Takes the result of [`Self::take_stacks`], and asks for consent if an action would give more
    /// stacks.
    pub(super) fn on_stacks(&mut self, stacks: recording::Stacks) {
        if let Some(action) = stacks.needed_action() {
            // A key that was meant for another tab or a modal must not give the consent.
            if self.tabs.current() == Tab::Process && self.modals.all().is_empty() {
                self.open(Box::new(ApproveStacksPopup { action }));
            } else {
                let key = keys::key_for(Action::TakeStacks);
                let notice = format!("The stacks need your consent; press {key} again");
                self.notice = Some((StyleRole::Warning, notice));
            }
        }
        if self.client.is_none() {
            self.tabs.process.unrecorded_stacks = Some(stacks);
        }
    }
}

// Findings.
impl Ui {
    /// Selects a finding's first event on the timeline. After a jump, `view` is ahead of `scene`.
    fn show_evidence(&mut self, finding: &Finding, view: &SessionView, scene: &Scene) {
        self.tabs.show(Tab::Timeline);
        self.tabs
            .timeline
            .list
            .select_evidence(finding, view, scene);
        self.tabs.timeline.detail.forget_part();
        self.notice = Some((
            StyleRole::of_severity(finding.severity),
            marks::headline(finding),
        ));
    }

    /// Moves playback to the next or previous finding of the whole session, wrapping around.
    fn jump_to_finding(&mut self, forward: bool, scene: &Scene) -> Result<(), ActionError> {
        let session = scene.view.session();
        let all_findings = scene.analysis.findings(scene.end);
        // Several findings can share a moment, so the cursor alone does not say which is next.
        let here = match self.last_jump {
            Some((target, position)) if position == self.playback.position() => target,
            _ => FindingPosition::at(scene.view.cursor()),
        };
        let (target, finding) = here
            .neighbour(&all_findings.list, forward)
            .ok_or("This session has no findings")?;
        self.playback
            .step_to(target.next_event(), session, scene.end);
        // Some findings, such as a missing answer, are known only at the end of the session.
        let known_by_then = scene.analysis.findings(self.playback.cursor(scene.end));
        if !known_by_then
            .list
            .iter()
            .any(|known| known.rule == finding.rule)
        {
            self.playback.go_to_end();
        }
        self.last_jump = Some((target, self.playback.position()));
        self.tabs.findings.pane.select(finding);
        if self.tabs.current() != Tab::Findings {
            self.show_evidence(finding, &session.at(self.playback.cursor(scene.end)), scene);
        }
        Ok(())
    }
}

// Drawing.
impl Ui {
    pub(super) fn draw(&mut self, area: Rect, buffer: &mut Buffer, scene: &Scene) {
        if !screen_base::prepare_screen(area, buffer, scene.theme) {
            return;
        }
        let surface = Surface::of(scene);
        if let Some(modal) = self.modals.get_mut(ModalLayer::Screen) {
            return modal.draw(area, buffer, &surface);
        }
        self.refresh_components(scene);

        let label_now = |id| SessionLabel::of(id, true, scene);
        let area = session_bar::draw(&self.navigation.sessions, label_now, area, buffer, &surface);
        let has_scrubber = self.shows_the_past();
        let [title, tab_names, body, scrubber, footer] = Layout::vertical([
            Length(1),
            Length(1),
            Fill(1),
            Length(has_scrubber.into()),
            Length(1),
        ])
        .areas(area);
        let auto_resend = self.client().and_then(|client| client.handle.auto_resend());
        header::draw_title(&self.playback, auto_resend, title, buffer, scene);
        header::draw_tabs(&mut self.tabs, tab_names, buffer, scene);
        if !scene.is_form_open {
            self.tabs.pane_mut().draw(body, buffer, scene);
        }
        if has_scrubber {
            self.scrubber
                .draw_session(&self.playback, scrubber, buffer, scene);
        }
        self.draw_footer(footer, buffer, scene);

        for modal in self.modals.all_mut() {
            if modal.layer() == ModalLayer::Popup {
                scene.click_areas.remove(body);
            }
            modal.draw(body, buffer, &surface);
            let room = modal.room_for_session();
            if !room.is_empty() {
                self.tabs.timeline.draw_beside_form(room, buffer, scene);
            }
        }
    }

    /// Tells the components what has changed around them since the last frame.
    fn refresh_components(&mut self, scene: &Scene) {
        if let Some(stacks) = self.stack_taker.finished() {
            self.on_stacks(stacks);
        }
        if let Some(notice) = self.exporter.finished() {
            self.notice = Some(notice);
        }
        self.tabs.process.is_taking_stacks = self.stack_taker.is_running();
        // A restart may have changed the definition of the tool that is being edited.
        if self.tabs.refresh_catalogs(scene)
            && let Some(editor) = self.modals.find_mut::<RequestEditor>()
            && let Some(item) = self.tabs.find_item(editor.subject())
        {
            editor.set_item(item);
        }
        let question_count = self.question_count();
        if let Some(dialog) = self.modals.find_mut::<QuestionDialog>() {
            let server = scene
                .view
                .identity()
                .and_then(|identity| identity.server.as_deref());
            dialog.set_heading(server, question_count);
        }
        if let Some(prompt) = self.modals.find_mut::<FilterPrompt>() {
            prompt.error = self.tabs.timeline.list.query_error().map(str::to_owned);
        }
    }

    fn draw_footer(&self, area: Rect, buffer: &mut Buffer, scene: &Scene) {
        let surface = Surface::of(scene);
        if let Some((role, notice)) = &self.notice {
            footer::draw_notice(*role, notice, buffer, &surface);
        } else if self.exporter.is_running() {
            footer::draw_notice(StyleRole::Text, "Exporting…", buffer, &surface);
        } else if let Some(failure) = scene.failure {
            let notice = format!("The timeline stops here: {failure}");
            footer::draw_notice(StyleRole::Error, &notice, buffer, &surface);
        } else {
            let mut contexts = self.key_contexts();
            contexts.retain(|context| !context.is_of_a_field());
            contexts.retain(|context| *context != KeyContext::Playback || self.shows_the_past());
            if scene.state != Some(RecordingState::Live) {
                contexts.retain(|context| *context != KeyContext::Stacks);
            }
            footer::draw_keys(&contexts, area, buffer, &surface);
        }
    }
}

const NO_CLIENT: &str = "This is a recording; use mcptick connect to send requests";

fn ping(scene: &Scene) -> HandleResult {
    if scene
        .view
        .identity()
        .is_some_and(|identity| identity.is_modern())
    {
        let key = keys::key_for(Action::Compose);
        return Err(format!(
            "The modern era has no ping; {key} sends one anyway"
        ));
    }
    handled([Effect::Send(ClientCommand::Send(Request::new("ping")))])
}

/// The effects that cancel every call of the client that is in flight.
fn cancel_all(scene: &Scene) -> Vec<Effect> {
    let session = scene.view.session();
    // This comes first, so that no burst replaces the cancelled calls with new ones.
    let mut effects = vec![Effect::Command(ClientCommand::CancelAll)];
    let mut count = 0;
    for call in session.at(scene.end).open_calls() {
        let record = session.call(call);
        let can_cancel = record.from == EventSource::Client
            && !record.is_listen()
            && &*record.method != INITIALIZE;
        if can_cancel && let JsonRpcId::Integer(id) = record.id {
            effects.push(Effect::Command(ClientCommand::Cancel(id.unsigned_abs())));
            count += 1;
        }
    }
    let notice = format!("Cancelled {}", text::count(count, "call"));
    effects.push(Effect::Notice(StyleRole::Text, notice));
    effects
}
