//! One open session: its recording, the state of its screen, and what all screens have in common.

use std::cell::LazyCell;
use std::io;
use std::time::Duration;

use crossterm::event::Event;
use ratatui::Frame;

use super::feed::RecordingFeed;
use super::input::{Navigation, SessionId, SessionUpdate};
use super::launch_feed::LaunchMembership;
use super::navigation::NavigationOptions;
use super::panes::in_flight;
use super::panes::session_bar::SessionLabel;
use super::scene::Scene;
use super::screen_app::{ANIMATION_INTERVAL, LoopEffect, PickedServer, ScreenApp};
use super::screen_base::ScreenBase;
use super::terminal::external::{EditError, ExternalDraft};
use super::ui::Ui;
use crate::analysis::diagnosis;
use crate::analysis::launch::Launch;
use crate::analysis::timeline::SummaryCache;
use crate::recording::RecordingState;

/// Joins a session's data to its [`Ui`], by making a [`Scene`] for each input and each frame.
pub(super) struct SessionApp {
    pub(super) feed: RecordingFeed,
    summaries: SummaryCache,
    pub(super) base: ScreenBase,
    pub(super) ui: Ui,
    /// Set if the session is a part of a launch.
    pub(super) membership: Option<LaunchMembership>,
    /// The launch at the last frame. The launch corrects the findings about the first turn.
    launch: Option<Launch>,
}

impl SessionApp {
    pub(super) fn new(feed: RecordingFeed, ui: Ui) -> io::Result<Self> {
        Ok(Self {
            summaries: SummaryCache::default(),
            feed,
            base: ScreenBase::new()?,
            ui,
            membership: None,
            launch: None,
        })
    }

    /// The session of a server that was picked in a launch. The session shares its index with the
    /// launch.
    pub(super) fn of_server(server: PickedServer, mut ui: Ui) -> io::Result<Self> {
        ui.tabs().show(server.tab);
        ui.set_recording(Some(server.path));
        if let Some(position) = server.position {
            ui.playback().pause_at(position);
        }
        Ok(Self {
            membership: Some(server.membership),
            ..Self::new(server.feed, ui)?
        })
    }

    /// Calls `use_scene` with the moment that playback is at. The index is locked meanwhile.
    pub(super) fn with_scene<T>(&mut self, use_scene: impl FnOnce(&mut Ui, &Scene) -> T) -> T {
        self.ui.drop_withdrawn_questions();
        let index = self.feed.lock();
        let end = index.end();
        let view = index.session().at(self.ui.playback().cursor(end));
        let findings = || {
            let mut findings = index.content.findings(view.cursor());
            if let (Some(launch), Some(membership)) = (&self.launch, &self.membership) {
                diagnosis::apply_launch(launch, membership.member, &mut findings.list);
            }
            let mut list = std::mem::take(&mut findings.list);
            list.sort_by_cached_key(|finding| findings.is_past(finding));
            findings.list = list;
            findings
        };
        let waiting_on = || view.waiting_on();
        // The state of the client is known only for the present.
        let client_now = if self.ui.playback().is_at_end() {
            self.ui.client()
        } else {
            None
        };
        let mut scene = Scene {
            view,
            clients: None,
            findings: LazyCell::new(&findings),
            waiting_on: LazyCell::new(&waiting_on),
            analysis: &index.content,
            store: &self.feed.store,
            header_line: &self.feed.header_line,
            summaries: &self.summaries,
            theme: self.base.theme(),
            click_areas: &self.base.click_areas,
            end,
            state: index.state,
            read_progress: index.progress,
            failure: index.failure.as_deref(),
            default_deadline: self
                .ui
                .client()
                .map(|client| client.handle.default_deadline),
            connection: client_now.map(|client| client.connection.clone()),
            subscriptions: client_now
                .map(|client| client.subscriptions.clone())
                .unwrap_or_default(),
            question_count: if client_now.is_some() {
                self.ui.question_count()
            } else {
                0
            },
            is_maximised: self.ui.is_maximised(),
            is_form_open: self.ui.is_form_open(),
        };
        scene.clients = self.ui.sharing_clients(&scene);
        use_scene(&mut self.ui, &scene)
    }
}

impl ScreenApp for SessionApp {
    fn draw(&mut self, frame: &mut Frame) {
        if let Some(membership) = &self.membership {
            self.launch = membership.launch_at(self.ui.playback().position());
        }
        self.base.click_areas.clear();
        self.with_scene(|ui, scene| ui.draw(frame.area(), frame.buffer_mut(), scene));
        self.base.finish(frame.buffer_mut());
    }

    fn on_terminal_event(&mut self, event: Event) -> Vec<LoopEffect> {
        self.ui.drop_withdrawn_questions();
        let contexts = self.ui.key_contexts();
        match self.base.interpret(event, &contexts) {
            Some(input) => self.with_scene(|ui, scene| ui.handle(&input, scene)),
            None => Vec::new(),
        }
    }

    fn advance(&mut self, elapsed: Duration) {
        self.with_scene(|ui, scene| {
            ui.playback()
                .advance(elapsed, scene.view.session(), scene.end)
        });
    }

    fn work(&mut self) -> bool {
        self.with_scene(Ui::work)
    }

    fn next_tick(&mut self) -> Option<Duration> {
        self.with_scene(|ui, scene| {
            // The time until the clock reaches the next multiple of `millis`.
            let until_next = |millis: u32| {
                Duration::from_millis((millis - scene.end.now.subsec_millis() % millis).into())
            };
            let is_live = scene.state == Some(RecordingState::Live);
            if ui.is_animated() {
                Some(ANIMATION_INTERVAL)
            } else if scene.question_count > 0 || (is_live && in_flight::has_timers(scene)) {
                Some(until_next(100))
            } else if is_live {
                // The clock moves on, and time alone can bring a finding.
                Some(until_next(1000))
            } else {
                None
            }
        })
    }

    fn on_update(&mut self, update: SessionUpdate) -> Option<Navigation> {
        self.ui.on_update(update)
    }

    fn label(&mut self, id: SessionId, is_current: bool) -> SessionLabel {
        self.with_scene(|_, scene| SessionLabel::of(id, is_current, scene))
    }

    fn navigation(&mut self) -> &mut NavigationOptions {
        self.ui.navigation()
    }

    fn on_external_edit(&mut self, edited: Result<ExternalDraft, EditError>) {
        self.ui.on_external_edit(edited);
    }

    fn damaged_lines(&self) -> Vec<u32> {
        self.feed.damaged_lines()
    }
}
