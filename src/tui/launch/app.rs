//! The state, the input and the layout of a launch's screen.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use crossterm::event::Event;
use ratatui::Frame;
use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::Line;

use super::lanes::LanesPane;
use super::panels::Panel;
use super::scene::{self, LaunchScene};
use super::step_times::StepTimes;
use crate::analysis::diagnosis::Severity;
use crate::analysis::launch::Launch;
use crate::recording::RecordingReader;
use crate::text;
use crate::tui::click_areas::ClickTarget;
use crate::tui::component::{InputOutcome, UserInput};
use crate::tui::feed::RecordingFeed;
use crate::tui::input::{Navigation, SessionId, SessionUpdate};
use crate::tui::keys::{self, Action, ActionError, KeyContext, Motion, Tab};
use crate::tui::launch_feed::{LaunchFeed, LaunchMembership, LaunchMoment, MemberRecording};
use crate::tui::modal_stack::ModalStack;
use crate::tui::modals::HelpPage;
use crate::tui::navigation::NavigationOptions;
use crate::tui::panes::session_bar::{self, SessionLabel};
use crate::tui::panes::{Scrubber, ScrubberContent, footer, header};
use crate::tui::playback::Playback;
use crate::tui::screen_app::{ANIMATION_INTERVAL, LoopEffect, PickedServer, ScreenApp};
use crate::tui::screen_base::{self, ScreenBase};
use crate::tui::theme::{StyleRole, Theme};
use crate::tui::widgets::{draw_remark, draw_split};

/// The rows of the lanes' panel that hold no lane: its border and its axis.
const LANES_FRAME_HEIGHT: u16 = 3;
/// The list of all requests is left out if it would get fewer rows.
const MIN_REQUESTS_HEIGHT: u16 = 5;
/// The contexts whose keys apply, unless the help is open.
const CONTEXTS: [KeyContext; 7] = [
    KeyContext::Launch,
    KeyContext::Playback,
    KeyContext::Moving,
    KeyContext::Session,
    KeyContext::Everywhere,
    KeyContext::NotTyping,
    KeyContext::Always,
];

/// Starts to follow a recording.
type StartFeed = Box<dyn Fn(RecordingReader) -> RecordingFeed + Send>;

/// One open launch.
pub(in crate::tui) struct LaunchApp {
    feed: LaunchFeed,
    start_feed: StartFeed,
    base: ScreenBase,
    navigation: NavigationOptions,
    playback: Playback,
    scrubber: Scrubber,
    lanes: LanesPane,
    modals: ModalStack,
    /// Whether the lanes have the whole screen.
    is_maximised: bool,
    /// Shown in the footer until the next input.
    notice: Option<String>,
    picked_server: Option<PickedServer>,
}

impl LaunchApp {
    pub(in crate::tui) fn new(
        id: String,
        navigation: NavigationOptions,
        start_feed: impl Fn(RecordingReader) -> RecordingFeed + Send + 'static,
    ) -> io::Result<Self> {
        Ok(Self {
            feed: LaunchFeed::new(id),
            start_feed: Box::new(start_feed),
            base: ScreenBase::new()?,
            navigation,
            playback: Playback::default(),
            scrubber: Scrubber::default(),
            lanes: LanesPane::default(),
            modals: ModalStack::default(),
            is_maximised: false,
            notice: None,
            picked_server: None,
        })
    }

    /// Adds a server's recording to the launch.
    pub(in crate::tui) fn add(&mut self, path: PathBuf, reader: RecordingReader) {
        let feed = (self.start_feed)(reader);
        self.feed.add(MemberRecording { path, feed });
    }

    /// The moment that playback is at.
    fn shown_moment(&self, end: &LaunchMoment) -> LaunchMoment {
        match self.playback.position() {
            Some(position) => self.feed.at(end, position.now),
            None => end.clone(),
        }
    }

    fn key_contexts(&self) -> Vec<KeyContext> {
        self.modals
            .key_contexts()
            .unwrap_or_else(|| CONTEXTS.to_vec())
    }

    /// Returns where to go if the input ends the screen.
    fn handle(&mut self, input: &UserInput) -> Result<Option<Navigation>, ActionError> {
        if let InputOutcome::Handled(_) = self.modals.handle(input, &self.base.surface())? {
            return Ok(None);
        }
        if let Some(navigation) = self.navigation.target_of(input, !self.is_maximised)? {
            return Ok(Some(navigation));
        }
        let Some(end) = self.feed.at_end() else {
            return Ok(None);
        };
        let action = match *input {
            UserInput::Action(action) => action,
            UserInput::Click(ClickTarget::List(Some(row))) => Action::Move(Motion::To(row)),
            UserInput::DoubleClick(ClickTarget::List(Some(_))) => Action::Open,
            UserInput::Click(ClickTarget::Scrubber(fraction)) => {
                let times = StepTimes::of(&end.launch);
                let time = times.end.now.mul_f64(fraction);
                self.playback.go_to(time, &times, times.end);
                return Ok(None);
            }
            UserInput::Wheel(_, motion) => Action::Move(motion),
            _ => return Ok(None),
        };
        self.handle_action(action, &end)
    }

    fn handle_action(
        &mut self,
        action: Action,
        end: &LaunchMoment,
    ) -> Result<Option<Navigation>, ActionError> {
        let shown = self.shown_moment(end);
        match action {
            Action::Open => return Ok(self.pick_server(Tab::Timeline, &shown)),
            Action::Show(tab) => return Ok(self.pick_server(tab, &shown)),
            Action::Move(motion) => self.lanes.move_selection(motion, &shown.launch),
            Action::Waterfall(action) => self.lanes.zoom(action, &shown.launch),
            Action::Play(action) => {
                let times = StepTimes::of(&end.launch);
                self.playback.apply(action, &times, times.end, false);
            }
            Action::NextFinding | Action::PreviousFinding => {
                let key = keys::key_for(Action::Show(Tab::Findings));
                return Err(format!("{key} shows the findings of the selected server"));
            }
            Action::Maximise => self.is_maximised = !self.is_maximised,
            Action::Back => self.is_maximised = false,
            Action::Help => self.modals.open(Box::new(HelpPage::of_screen(&CONTEXTS))),
            _ => {}
        }
        Ok(None)
    }

    /// Prepares to go into the selected server, at the moment that is shown.
    fn pick_server(&mut self, tab: Tab, shown: &LaunchMoment) -> Option<Navigation> {
        let selected = self.lanes.selected(&shown.launch);
        // The same server must be selected when the user comes back.
        self.lanes
            .move_selection(Motion::To(selected), &shown.launch);
        let member = scene::main_member(shown.launch.lanes.get(selected)?);
        let MemberRecording { path, feed } = self.feed.recordings().into_iter().nth(member)?;
        let cursor = shown.cursors[member];
        let is_at_end = self.playback.is_at_end() || cursor.is_final;
        self.picked_server = Some(PickedServer {
            membership: LaunchMembership {
                launch: self.feed.clone(),
                member,
            },
            path: path.clone(),
            feed,
            tab,
            position: if is_at_end { None } else { Some(cursor) },
        });
        Some(Navigation::IntoServer(path))
    }

    fn draw_screen(&mut self, area: Rect, buffer: &mut Buffer) {
        let end = self.feed.at_end();
        let surface = self.base.surface();
        let theme = surface.theme;
        let label_now = |id| label_of(id, true, end.as_ref());
        let area = session_bar::draw(&self.navigation.sessions, label_now, area, buffer, &surface);
        let [title, body, scrubber, footer] =
            Layout::vertical([Length(1), Fill(1), Length(1), Length(1)]).areas(area);
        match &self.notice {
            Some(notice) => footer::draw_notice(StyleRole::Warning, notice, buffer, &surface),
            None => footer::draw_keys(&self.key_contexts(), footer, buffer, &surface),
        }
        let Some(end) = end else {
            return draw_remark(StyleRole::Dim, "Reading the launch…", body, buffer, theme);
        };

        let shown = self.shown_moment(&end);
        self.draw_title(&shown, &end.launch, title, buffer, theme);
        let times = StepTimes::of(&end.launch);
        let content = ScrubberContent {
            events: &times,
            end: times.end,
            marks: &|| fault_marks(&end.launch),
        };
        self.scrubber
            .draw(&self.playback, &content, scrubber, buffer, &surface);
        self.draw_panels(&shown, body, buffer);
        self.modals.draw(body, buffer, &self.base.surface());
    }

    fn draw_title(
        &self,
        shown: &LaunchMoment,
        whole: &Launch,
        area: Rect,
        buffer: &mut Buffer,
        theme: &Theme,
    ) {
        let servers = text::count(whole.lanes.len(), "server");
        let left = Line::from(vec![
            theme.span(StyleRole::Badge, " mcptick "),
            theme.span(StyleRole::Strong, format!(" {}", whole.host_name())),
            theme.span(StyleRole::Dim, format!(" · launch of {servers}")),
        ]);
        let (role, state) = match header::playback_state(&self.playback) {
            Some(state) => state,
            None if shown.is_reading => (StyleRole::Dim, "… reading"),
            None if whole.is_final => (StyleRole::Dim, "■ ended"),
            None => (StyleRole::Ok, "● live"),
        };
        let now = self.playback.position().map_or(whole.now, |at| at.now);
        let right = Line::from(vec![
            theme.span(role, format!(" {state} ")),
            theme.span(StyleRole::Text, text::clock(now) + " "),
        ]);
        draw_split(&left, &right, area, buffer);
    }

    /// If the screen is too short for all panels, the lowest panels lose their room first.
    fn draw_panels(&mut self, shown: &LaunchMoment, area: Rect, buffer: &mut Buffer) {
        let surface = self.base.surface();
        let theme = surface.theme;
        let selected = self.lanes.selected(&shown.launch);
        let scene = LaunchScene::new(shown, &self.feed.recordings(), selected);
        if self.is_maximised {
            return self.lanes.draw(area, buffer, &scene, &surface);
        }
        let turn = Panel::of_turn(&scene, area.width, theme);
        let pending = Panel::of_pending(&scene, area.width, theme);

        let turn_height = turn.height().min(area.height / 2);
        let below_turn = area.height - turn_height;
        let pending_height = pending.height().min(below_turn / 3);
        let lane_count = u16::try_from(scene.launch.lanes.len()).unwrap_or(u16::MAX);
        let lanes_height = lane_count
            .saturating_add(LANES_FRAME_HEIGHT)
            .min(below_turn - pending_height);
        let [turn_area, lanes_area, pending_area, rest] = Layout::vertical([
            Length(turn_height),
            Length(lanes_height),
            Length(pending_height),
            Fill(1),
        ])
        .areas(area);
        turn.draw(turn_area, buffer, theme);
        self.lanes.draw(lanes_area, buffer, &scene, &surface);
        pending.draw(pending_area, buffer, theme);

        let Some(server) = Panel::of_server(&scene, selected, area.width, theme) else {
            return;
        };
        if rest.height < server.height().saturating_add(MIN_REQUESTS_HEIGHT) {
            return server.draw(rest, buffer, theme);
        }
        let [server_area, requests_area] =
            Layout::vertical([Length(server.height()), Fill(1)]).areas(rest);
        server.draw(server_area, buffer, theme);
        Panel::of_requests(scene.launch, requests_area, theme).draw(requests_area, buffer, theme);
    }
}

impl ScreenApp for LaunchApp {
    fn draw(&mut self, frame: &mut Frame) {
        let area = frame.area();
        self.base.click_areas.clear();
        if screen_base::prepare_screen(area, frame.buffer_mut(), self.base.theme()) {
            self.draw_screen(area, frame.buffer_mut());
        }
        self.base.finish(frame.buffer_mut());
    }

    fn on_terminal_event(&mut self, event: Event) -> Vec<LoopEffect> {
        let Some(input) = self.base.interpret(event, &self.key_contexts()) else {
            return Vec::new();
        };
        self.notice = None;
        match self.handle(&input) {
            Ok(navigation) => Vec::from_iter(navigation.map(LoopEffect::Leave)),
            Err(error) => {
                self.notice = Some(error);
                Vec::new()
            }
        }
    }

    fn on_update(&mut self, update: SessionUpdate) -> Option<Navigation> {
        if let SessionUpdate::ServerJoined(path) = update {
            match RecordingReader::open(&path) {
                Ok(reader) => self.add(path, reader),
                Err(error) => {
                    self.notice = Some(format!("Cannot open {}: {error}", path.display()));
                }
            }
        }
        None
    }

    fn advance(&mut self, elapsed: Duration) {
        if self.playback.is_playing
            && let Some(end) = self.feed.at_end()
        {
            let times = StepTimes::of(&end.launch);
            self.playback.advance(elapsed, &times, times.end);
        }
    }

    fn next_tick(&mut self) -> Option<Duration> {
        if self.playback.is_playing {
            return Some(ANIMATION_INTERVAL);
        }
        let launch = self.feed.at_end()?.launch;
        if launch.is_final {
            None
        } else if launch.pending().is_empty() {
            Some(Duration::from_secs(1))
        } else {
            Some(Duration::from_millis(100))
        }
    }

    fn label(&mut self, id: SessionId, is_current: bool) -> SessionLabel {
        label_of(id, is_current, self.feed.at_end().as_ref())
    }

    fn navigation(&mut self) -> &mut NavigationOptions {
        &mut self.navigation
    }

    fn take_picked_server(&mut self) -> Option<PickedServer> {
        self.picked_server.take()
    }
}

fn label_of(id: SessionId, is_current: bool, end: Option<&LaunchMoment>) -> SessionLabel {
    let name = match end {
        Some(end) => format!("launch of {}", end.launch.host_name()),
        None => "launch".to_owned(),
    };
    let is_live = end.is_some_and(|end| !end.launch.is_final);
    SessionLabel::of_recording(id, is_current, name, is_live)
}

/// The end of the startup of each server at fault, for the scrubber.
fn fault_marks(launch: &Launch) -> Vec<(Duration, Severity)> {
    let at_fault = launch.lanes.iter().filter(|lane| lane.problem.is_some());
    at_fault
        .map(|lane| (lane.state.end().unwrap_or(launch.now), Severity::Warning))
        .collect()
}
