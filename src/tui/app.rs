//! One open session: its recording, the state of its screen, and the shell around that.

use std::cell::LazyCell;
use std::io;
use std::time::Duration;

use crossterm::event::Event;
use ratatui::Frame;

use super::feed::RecordingFeed;
use super::panes::in_flight;
use super::scene::Scene;
use super::shell::Shell;
use super::ui::{LoopEffect, Ui};
use crate::analysis::timeline::SummaryCache;
use crate::recording::RecordingState;

/// The time between two frames during playback or another animation.
const ANIMATION_INTERVAL: Duration = Duration::from_millis(40);

/// Joins a session's data to its [`Ui`], by making a [`Scene`] for each input and each frame.
pub(super) struct SessionApp {
    pub(super) feed: RecordingFeed,
    summaries: SummaryCache,
    pub(super) shell: Shell,
    pub(super) ui: Ui,
}

impl SessionApp {
    pub(super) fn new(feed: RecordingFeed, ui: Ui) -> io::Result<Self> {
        Ok(Self {
            summaries: SummaryCache::default(),
            feed,
            shell: Shell::new()?,
            ui,
        })
    }

    pub(super) fn draw(&mut self, frame: &mut Frame) {
        self.shell.click_areas.clear();
        self.with_scene(|ui, scene| ui.draw(frame.area(), frame.buffer_mut(), scene));
        self.shell.finish(frame.buffer_mut());
    }

    /// Handles a key, a paste or the mouse, and returns what is left for the event loop to do.
    pub(super) fn on_terminal_event(&mut self, event: Event) -> Vec<LoopEffect> {
        self.ui.drop_withdrawn_questions();
        let contexts = self.ui.key_contexts();
        match self.shell.interpret(event, &contexts) {
            Some(input) => self.with_scene(|ui, scene| ui.handle(&input, scene)),
            None => Vec::new(),
        }
    }

    /// Moves playback on by the real time that has passed.
    pub(super) fn advance(&mut self, elapsed: Duration) {
        self.with_scene(|ui, scene| {
            ui.playback()
                .advance(elapsed, scene.view.session(), scene.end)
        });
    }

    /// Takes one short step of background work. Returns false if there was nothing to do.
    pub(super) fn work(&mut self) -> bool {
        self.with_scene(Ui::work)
    }

    /// How long the screen stays correct without any input. `None` means for ever.
    pub(super) fn next_tick(&mut self) -> Option<Duration> {
        self.with_scene(|ui, scene| {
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

    /// Calls `use_scene` with the moment that playback is at. The index is locked meanwhile.
    pub(super) fn with_scene<T>(&mut self, use_scene: impl FnOnce(&mut Ui, &Scene) -> T) -> T {
        self.ui.drop_withdrawn_questions();
        let index = self.feed.lock();
        let end = index.end();
        let view = index.session().at(self.ui.playback().cursor(end));
        let findings = || index.content.findings(view.cursor());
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
            summaries: &self.summaries,
            theme: self.shell.theme(),
            click_areas: &self.shell.click_areas,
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
            is_filling_in: self.ui.is_filling_in(),
        };
        scene.clients = self.ui.sharing_clients(&scene);
        use_scene(&mut self.ui, &scene)
    }
}
