//! The home screen's state, input and drawing.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use futures_util::future::BoxFuture;
use futures_util::stream::{self, BoxStream};
use ratatui::Frame;
use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::Line;

use super::connect_popup::ConnectPopup;
use super::disk_usage::{self, SizeNote};
use super::list::{HomeContent, HomeItem, HomeList};
use super::rows::{RowAge, RowTarget};
use super::watcher::{self, RecordingsReceiver, SCAN_INTERVAL};
use crate::analysis::inventory::Scan;
use crate::config::{self, ConfiguredServer, ConfiguredServers};
use crate::tui::click_areas::ClickTarget;
use crate::tui::component::{Effect, InputOutcome, ModalLayer, Surface, UserInput};
use crate::tui::input::{LoopInput, Navigation, SessionId};
use crate::tui::keys::{Action, KeyContext, Motion};
use crate::tui::modal_stack::ModalStack;
use crate::tui::modals::{FilterPrompt, HelpPage};
use crate::tui::panes::footer;
use crate::tui::panes::session_bar::SessionLabel;
use crate::tui::screen_base::{ScreenBase, prepare_screen};
use crate::tui::sessions::OpenSessions;
use crate::tui::terminal;
use crate::tui::theme::{StyleRole, Theme};
use crate::tui::widgets::{draw_line, draw_remark, draw_split, scroll_to};

/// How many rows above the selected one are kept in view, so that the heading of its section is
/// usually visible.
const ROWS_ABOVE_SELECTION: usize = 4;

/// The contexts whose keys apply while no modal is open.
const CONTEXTS: [KeyContext; 5] = [
    KeyContext::Home,
    KeyContext::Moving,
    KeyContext::Everywhere,
    KeyContext::NotTyping,
    KeyContext::Always,
];

/// What the user picked on the home screen.
pub(crate) enum HomeChoice {
    Open {
        path: PathBuf,
        /// Whether to switch to the recording's launch or counterpart, if one appears later. False
        /// if the list already showed one, and the user still picked the recording.
        follows_successor: bool,
    },
    /// Open the launch with this id.
    Launch(String),
    Connect(Box<ConfiguredServer>),
    /// Connect to a server that the user typed. The text is the arguments of `mcptick connect`.
    ConnectTyped(String),
    /// Go back to a session that is already open.
    Resume(SessionId),
    Leave(Navigation),
}

/// The home screen. It is kept while a session is shown, so that it returns as the user left it.
pub(crate) struct HomeScreen {
    recordings: RecordingsReceiver,
    size_note: SizeNote,
    open_sessions: Vec<SessionLabel>,
    servers: Vec<ConfiguredServer>,
    config_problems: Vec<String>,
    /// Set while the screen waits for the next session: the time at which the wait began, and the
    /// recordings that existed then.
    earlier_recordings: Option<(SystemTime, HashSet<PathBuf>)>,
    /// The row that the user picked. Without one, the first row is selected.
    picked: Option<RowTarget>,
    query: String,
    /// Whether the user has asked for the older recordings too.
    shows_all: bool,
    modals: ModalStack,
    /// The server that the user typed, if that was the last choice.
    typed_server: Option<String>,
    error: Option<String>,
    list: HomeList,
    top: usize,
    height: usize,
    /// The ages in the last frame. Only these cause a new frame when they change.
    shown_ages: Vec<RowAge>,
}

impl HomeScreen {
    /// With `waits_for_next`, the next session to start is picked without any key.
    pub(crate) fn new(waits_for_next: bool) -> Self {
        let earlier_recordings = if waits_for_next {
            Some((SystemTime::now(), config::recordings().collect()))
        } else {
            None
        };
        Self {
            earlier_recordings,
            ..Self::watching(None)
        }
    }

    /// A home screen that lists the recordings in `directory`.
    pub(crate) fn of_directory(directory: PathBuf) -> Self {
        Self::watching(Some(directory))
    }

    fn watching(directory: Option<PathBuf>) -> Self {
        let recordings = watcher::watch(directory);
        let size_note = disk_usage::watch(recordings.clone());
        Self::with_sources(recordings, size_note)
    }

    fn with_sources(recordings: RecordingsReceiver, size_note: SizeNote) -> Self {
        Self {
            recordings,
            size_note,
            open_sessions: Vec::new(),
            servers: Vec::new(),
            config_problems: Vec::new(),
            earlier_recordings: None,
            picked: None,
            query: String::new(),
            shows_all: false,
            modals: ModalStack::default(),
            typed_server: None,
            error: None,
            list: HomeList::default(),
            top: 0,
            height: 0,
            shown_ages: Vec::new(),
        }
    }

    /// Shows a message below the list, until the next key. A server that was typed is offered
    /// again, so that the user can correct it.
    pub(crate) fn show_error(&mut self, message: String) {
        match &self.typed_server {
            Some(typed) => self
                .modals
                .open(Box::new(ConnectPopup::new(typed, Some(message)))),
            None => self.error = Some(message),
        }
    }

    /// Completes with the path of the counterpart, if the recording turns out to be a probe that
    /// has one. Completes with its own path if the recording turns out to be a part of a launch.
    pub(crate) fn wait_for_successor(&self, path: &Path) -> BoxFuture<'static, PathBuf> {
        let recordings = self.recordings.clone();
        let path = path.to_owned();
        Box::pin(async move {
            match wait_for(recordings, |scan| successor_of(&path, scan)).await {
                Some(successor) => successor,
                None => std::future::pending().await,
            }
        })
    }

    /// The id of the newest launch that has this recording.
    pub(crate) fn launch_of(&self, path: &Path) -> Option<String> {
        let scan = self.recordings.borrow();
        Some(scan.as_ref()?.launch_of(path)?.id.clone())
    }

    /// Waits until all recordings are read. Returns the id of the newest launch, unless a recording
    /// outside that launch is newer still.
    pub(crate) async fn newest_launch(&self) -> Option<String> {
        let once_complete = |scan: &Scan| {
            if scan.is_complete {
                Some(newest_launch_in(scan))
            } else {
                None
            }
        };
        wait_for(self.recordings.clone(), once_complete).await?
    }

    /// The paths of a launch's recordings: those that it has now, and then each one that joins.
    pub(crate) fn recordings_of(&self, id: &str) -> (Vec<PathBuf>, BoxStream<'static, PathBuf>) {
        let known = match self
            .recordings
            .borrow()
            .as_ref()
            .and_then(|scan| scan.launch(id))
        {
            Some(launch) => launch.recordings.clone(),
            None => Vec::new(),
        };
        let state = (self.recordings.clone(), id.to_owned(), known.clone());
        let joining = stream::unfold(state, async |(recordings, id, mut known)| {
            let find_new = |scan: &Scan| {
                let mut paths = scan.launch(&id)?.recordings.iter();
                paths.find(|path| !known.contains(path)).cloned()
            };
            let path = wait_for(recordings.clone(), find_new).await?;
            known.push(path.clone());
            Some((path, (recordings, id, known)))
        });
        (known, Box::pin(joining))
    }

    /// Shows the screen until something is picked.
    pub(crate) async fn show(
        mut self,
        found: ConfiguredServers,
        sessions: OpenSessions,
    ) -> io::Result<(Self, OpenSessions, HomeChoice)> {
        self.servers = found.servers;
        self.config_problems = found.errors;
        let mut base = ScreenBase::new()?;
        let shown = sessions.on_screen(move |sessions, terminal| {
            let choice = self.run(sessions, terminal, &mut base);
            self.typed_server = match &choice {
                HomeChoice::ConnectTyped(typed) => Some(typed.clone()),
                _ => None,
            };
            self.modals = ModalStack::default();
            self.earlier_recordings = None;
            self.query.clear();
            (self, choice)
        });
        let (sessions, (home, choice)) = shown.await?;
        Ok((home, sessions, choice))
    }

    /// The screen's event loop.
    fn run(
        &mut self,
        sessions: &mut OpenSessions,
        terminal: &mut terminal::TerminalGuard,
        base: &mut ScreenBase,
    ) -> HomeChoice {
        let mut has_changed = true;
        loop {
            has_changed |= self.refresh(sessions.labels());
            if has_changed {
                if let Some(choice) = self.awaited_choice() {
                    return choice;
                }
                self.update_list();
            }
            let needs_drawing = has_changed || self.shown_ages.iter().any(RowAge::is_outdated);
            if needs_drawing && terminal.draw(|frame| self.draw(frame, base)).is_err() {
                return HomeChoice::Leave(Navigation::Interrupted);
            }
            let input = sessions.next_input(SCAN_INTERVAL);
            has_changed = input.is_some();
            match input {
                Some(LoopInput::Terminal(event)) => {
                    if let Some(input) = base.interpret(event, &self.key_contexts())
                        && let Some(choice) = self.handle(input, &base.surface())
                    {
                        return choice;
                    }
                }
                Some(LoopInput::Leave(navigation)) => return HomeChoice::Leave(navigation),
                Some(LoopInput::Session(..)) | None => {}
            }
        }
    }

    /// Takes the labels of the open sessions. Returns whether they or the recordings have changed.
    fn refresh(&mut self, open_sessions: Vec<SessionLabel>) -> bool {
        let mut has_changed = self.open_sessions != open_sessions;
        self.open_sessions = open_sessions;
        has_changed |= self.recordings.borrow_and_update().has_changed();
        has_changed |= self.size_note.borrow_and_update().has_changed();
        has_changed
    }

    /// The launch or recording that has appeared, if the screen is waiting for the next session.
    fn awaited_choice(&self) -> Option<HomeChoice> {
        let (since, earlier) = self.earlier_recordings.as_ref()?;
        let scan = self.recordings.borrow();
        let scan = scan.as_ref()?;
        let mut recordings = scan.recordings.iter();
        let Some(new) = recordings.find(|entry| !earlier.contains(&*entry.path)) else {
            // A launch makes no new file if all its proxies were already running. A launch that is
            // still starting counts as new, so that the user can watch the rest of the wait.
            let launch = scan.launches.first()?;
            let is_new = launch.started > *since || launch.is_starting;
            if is_new {
                return Some(HomeChoice::Launch(launch.id.clone()));
            }
            return None;
        };
        Some(match scan.launch_of(&new.path) {
            Some(launch) => HomeChoice::Launch(launch.id.clone()),
            None => HomeChoice::Open {
                path: new.path.to_path_buf(),
                follows_successor: true,
            },
        })
    }

    fn key_contexts(&self) -> Vec<KeyContext> {
        self.modals
            .key_contexts()
            .unwrap_or_else(|| CONTEXTS.to_vec())
    }

    /// Returns a choice if the input ends the screen.
    fn handle(&mut self, input: UserInput, surface: &Surface) -> Option<HomeChoice> {
        self.error = None;
        match self.modals.handle(&input, surface) {
            Ok(InputOutcome::Ignored) => self.handle_in_list(input),
            Ok(InputOutcome::Handled(effects)) => self.apply(effects),
            Err(error) => {
                self.error = Some(error);
                None
            }
        }
    }

    /// Applies the effects of a modal. Returns a choice if an effect ends the screen.
    fn apply(&mut self, effects: Vec<Effect>) -> Option<HomeChoice> {
        for effect in effects {
            match effect {
                Effect::SetQuery(query) => self.query = query.trim().to_owned(),
                Effect::Connect(typed) => return Some(HomeChoice::ConnectTyped(typed)),
                _ => {}
            }
        }
        None
    }

    /// Handles an input that no modal has taken.
    fn handle_in_list(&mut self, input: UserInput) -> Option<HomeChoice> {
        match input {
            UserInput::Action(action) => return self.handle_action(action),
            UserInput::Wheel(_, motion) => self.move_selection(motion),
            UserInput::Click(ClickTarget::List(Some(row))) => _ = self.pick_clicked(row),
            UserInput::DoubleClick(ClickTarget::List(Some(row))) if self.pick_clicked(row) => {
                return self.open_selected();
            }
            _ => {}
        }
        None
    }

    fn handle_action(&mut self, action: Action) -> Option<HomeChoice> {
        match action {
            Action::Quit => return Some(HomeChoice::Leave(Navigation::Quit)),
            Action::Help => self.modals.open(Box::new(HelpPage::of_screen(&CONTEXTS))),
            Action::Connect => self.modals.open(Box::new(ConnectPopup::new("", None))),
            Action::Find => self.modals.open(Box::new(FilterPrompt::new(&self.query))),
            Action::Move(motion) => self.move_selection(motion),
            Action::Back if !self.query.is_empty() => self.query.clear(),
            Action::Back => {
                let last_shown = self.open_sessions.iter().find(|label| label.is_current)?;
                return Some(HomeChoice::Resume(last_shown.id));
            }
            Action::Open => return self.open_selected(),
            _ => {}
        }
        None
    }

    fn update_list(&mut self) {
        let recordings = self.recordings.borrow();
        let content = HomeContent {
            open_sessions: &self.open_sessions,
            scan: recordings.as_ref(),
            servers: &self.servers,
            config_problems: &self.config_problems,
            query: &self.query,
            height: if self.shows_all {
                None
            } else {
                Some(self.height)
            },
        };
        self.list = HomeList::new(&content, self.picked.as_ref());
    }

    fn move_selection(&mut self, motion: Motion) {
        let pickable: Vec<_> = self.list.pickable().collect();
        let selected = self.list.selected.unwrap_or(0);
        let from = pickable.partition_point(|position| *position < selected);
        let to = motion.apply(from, pickable.len().saturating_sub(1), self.height);
        if let Some(position) = pickable.get(to) {
            self.pick(*position);
        }
    }

    /// Picks the row at `position`. Returns false if that is a heading or a note.
    fn pick(&mut self, position: usize) -> bool {
        let Some(target) = self.list.target(position) else {
            return false;
        };
        self.picked = Some(target);
        self.list.selected = Some(position);
        true
    }

    /// Like [`Self::pick`], and closes the prompt.
    fn pick_clicked(&mut self, position: usize) -> bool {
        self.modals.close(ModalLayer::Prompt);
        self.pick(position)
    }

    fn open_selected(&mut self) -> Option<HomeChoice> {
        let position = self.list.selected?;
        self.pick(position);
        match self.picked.clone()? {
            RowTarget::Recording(path) => {
                let follows_successor =
                    successor_of(&path, self.recordings.borrow().as_ref()?).is_none();
                Some(HomeChoice::Open {
                    path: path.to_path_buf(),
                    follows_successor,
                })
            }
            RowTarget::Launch(id) => Some(HomeChoice::Launch(id)),
            RowTarget::Server(index) => Some(HomeChoice::Connect(Box::new(
                self.servers.get(index)?.clone(),
            ))),
            RowTarget::Session(id) => Some(HomeChoice::Resume(id)),
            RowTarget::OlderRecordings => {
                self.shows_all = true;
                self.update_list();
                // The first of the older recordings takes the place of this row.
                self.pick(position);
                None
            }
        }
    }

    fn draw(&mut self, frame: &mut Frame, base: &mut ScreenBase) {
        let area = frame.area();
        let buffer = frame.buffer_mut();
        base.click_areas.clear();
        self.shown_ages.clear();
        if prepare_screen(area, buffer, base.theme()) {
            self.draw_content(area, buffer, base);
        }
        base.finish(buffer);
    }

    fn draw_content(&mut self, area: Rect, buffer: &mut Buffer, base: &ScreenBase) {
        let theme = base.theme();
        let [title_area, size_area, list_area, remark_area, footer_area] =
            Layout::vertical([Length(1), Length(1), Fill(1), Length(3), Length(1)]).areas(area);
        self.draw_title(title_area, buffer, theme);
        if let Some(note) = self.size_note.borrow().clone() {
            draw_line(
                &theme.span(StyleRole::Warning, note).into(),
                size_area,
                buffer,
            );
        }

        if self.height != usize::from(list_area.height) {
            self.height = list_area.height.into();
            self.update_list();
        }
        self.draw_list(list_area, buffer, theme);
        base.click_areas
            .add_rows(list_area, self.top, self.list.items.len());
        self.draw_remark(remark_area, buffer, theme);
        let surface = base.surface();
        footer::draw_keys(&self.key_contexts(), footer_area, buffer, &surface);
        self.modals.draw(list_area, buffer, &surface);
    }

    /// Draws the error or else the detail of the selected row, unless a modal covers the list.
    fn draw_remark(&self, area: Rect, buffer: &mut Buffer, theme: &Theme) {
        if self.modals.get(ModalLayer::Page).is_some()
            || self.modals.get(ModalLayer::Popup).is_some()
        {
            return;
        }
        if let Some(error) = &self.error {
            draw_remark(
                StyleRole::Error,
                &error.replace('\n', " "),
                area,
                buffer,
                theme,
            );
        } else if let Some(position) = self.list.selected {
            let detail = self.list.items[position].row().detail.replace('\n', " ");
            draw_remark(StyleRole::Dim, &detail, area, buffer, theme);
        }
    }

    fn draw_title(&self, area: Rect, buffer: &mut Buffer, theme: &Theme) {
        let name = Line::from(vec![
            theme.span(StyleRole::Badge, " mcptick "),
            theme.span(StyleRole::Strong, " Home"),
        ]);
        let mut state = Line::default();
        if self.earlier_recordings.is_some() {
            state.push_span(theme.span(StyleRole::Warning, "○ waiting for the next session "));
        } else if !self.query.is_empty() {
            state.push_span(theme.span(StyleRole::Dim, format!("/{} ", self.query)));
        }
        draw_split(&name, &state, area, buffer);
    }

    fn draw_list(&mut self, area: Rect, buffer: &mut Buffer, theme: &Theme) {
        let items = &self.list.items;
        let selected = self.list.selected;
        // With the last row picked, the notes after it come into view too.
        let wanted_top = if self.picked.is_some() && selected == self.list.pickable().next_back() {
            usize::MAX
        } else {
            self.top
                .min(selected.unwrap_or(0).saturating_sub(ROWS_ABOVE_SELECTION))
        };
        self.top = scroll_to(wanted_top, selected.unwrap_or(0), items.len(), self.height);

        let shown = items.iter().skip(self.top).take(self.height);
        let rows: Vec<_> = shown.map(HomeItem::row).collect();
        // An age may have become longer since the list was made.
        for row in &rows {
            self.list.columns.widen_for(row);
        }
        let columns = self.list.columns.within(area.width.into());
        for ((position, row), row_area) in (self.top..).zip(rows).zip(area.rows()) {
            let is_selected = Some(position) == selected;
            if is_selected {
                buffer.set_style(row_area, theme[StyleRole::Selection]);
            }
            draw_line(&row.to_line(is_selected, &columns, theme), row_area, buffer);
            self.shown_ages.extend(row.age);
        }
    }
}

/// See [`HomeScreen::newest_launch`].
fn newest_launch_in(scan: &Scan) -> Option<String> {
    let launch = scan.launches.first()?;
    for entry in &scan.recordings {
        let is_member = launch.recordings.iter().any(|path| *path == *entry.path);
        let is_outside = entry.launch.is_none() && !is_member;
        if is_outside && entry.started > launch.started {
            return None;
        }
    }
    Some(launch.id.clone())
}

/// See [`HomeScreen::wait_for_successor`].
fn successor_of(path: &Path, scan: &Scan) -> Option<PathBuf> {
    if scan.launch_of(path).is_some() {
        Some(path.to_owned())
    } else {
        Some(scan.recording(path)?.counterpart.as_ref()?.to_path_buf())
    }
}

/// Waits for a scan in which `find` finds something. `None` if the scanner has ended.
async fn wait_for<T>(
    mut recordings: RecordingsReceiver,
    find: impl Fn(&Scan) -> Option<T>,
) -> Option<T> {
    loop {
        let found = recordings.borrow_and_update().as_ref().and_then(&find);
        if found.is_some() {
            return found;
        }
        recordings.changed().await.ok()?;
    }
}

#[cfg(test)]
mod tests {
    use crossterm::event::{Event, KeyCode};
    use ratatui::Terminal;
    use ratatui::backend::TestBackend;
    use tokio::sync::watch;

    use super::*;
    use crate::testing::script;

    fn empty_home() -> HomeScreen {
        let (_, recordings) = watch::channel(Some(Scan::default()));
        let (_, size_note) = watch::channel(None);
        HomeScreen::with_sources(recordings, size_note)
    }

    fn send(home: &mut HomeScreen, input: UserInput) -> Option<HomeChoice> {
        home.handle(input, &ScreenBase::new().unwrap().surface())
    }

    #[test]
    fn the_help_has_only_the_keys_of_the_home_screen() {
        let mut home = empty_home();
        send(&mut home, UserInput::Action(Action::Help));
        let mut terminal = Terminal::new(TestBackend::new(200, 60)).unwrap();
        terminal
            .draw(|frame| home.draw(frame, &mut ScreenBase::new().unwrap()))
            .unwrap();
        let text = terminal.backend().to_string();
        assert!(
            text.contains("filter the lists") && text.contains("the next theme"),
            "{text}"
        );
        assert!(
            !text.contains("Timeline") && !text.contains("close this session"),
            "{text}"
        );
    }

    #[test]
    fn a_recording_below_the_screen_can_be_reached_and_opened() {
        let directory = tempfile::tempdir().unwrap();
        let mut paths = Vec::new();
        for minute in 10..40 {
            let header =
                format!(r#"header "name":"s{minute}","started":"2026-01-01T00:{minute}:00Z""#);
            let path = directory.path().join(format!("{minute}.jsonl"));
            std::fs::write(&path, script::recording(&header)).unwrap();
            paths.push(path);
        }
        let (_, recordings) = watch::channel(Some(Scan::of(paths.clone())));
        let mut home = HomeScreen::with_sources(recordings, watch::channel(None).1);
        let mut terminal = Terminal::new(TestBackend::new(80, 20)).unwrap();
        let mut base = ScreenBase::new().unwrap();
        terminal.draw(|frame| home.draw(frame, &mut base)).unwrap();
        let text = terminal.backend().to_string();
        assert!(text.contains("▶ s39") && !text.contains("s10"), "{text}");

        send(&mut home, UserInput::Action(Action::Move(Motion::Last)));
        home.update_list();
        terminal.draw(|frame| home.draw(frame, &mut base)).unwrap();
        assert!(terminal.backend().to_string().contains("▶ s10"));
        let choice = send(&mut home, UserInput::Action(Action::Open));
        assert!(matches!(choice, Some(HomeChoice::Open { path, .. }) if path == paths[0]));
    }

    #[test]
    fn a_pasted_command_is_the_choice() {
        let mut home = empty_home();
        send(&mut home, UserInput::Action(Action::Connect));
        assert!(send(&mut home, UserInput::Action(Action::Confirm)).is_none());
        send(&mut home, UserInput::Paste("node \\\rserver.js\r".into()));
        let choice = send(&mut home, UserInput::Action(Action::Confirm));
        assert!(
            matches!(choice, Some(HomeChoice::ConnectTyped(typed)) if typed == "node server.js")
        );
    }

    #[test]
    fn the_filter_takes_a_paste() {
        let mut home = empty_home();
        send(&mut home, UserInput::Action(Action::Find));
        send(&mut home, UserInput::Paste("reports\r".into()));
        assert_eq!(home.query, "reports");
    }

    #[test]
    fn going_back_closes_each_modal() {
        for action in [Action::Help, Action::Connect, Action::Find] {
            let mut home = empty_home();
            send(&mut home, UserInput::Action(action));
            assert!(!home.key_contexts().contains(&KeyContext::Home));
            send(&mut home, UserInput::Key(KeyCode::Char('x').into()));
            send(&mut home, UserInput::Action(Action::Back));
            assert_eq!(home.key_contexts(), CONTEXTS);
            assert_eq!(home.query, "");
        }
    }

    #[test]
    fn the_screen_draws_at_every_size() {
        let mut home = empty_home();
        let mut base = ScreenBase::new().unwrap();
        for (key, expected) in [('j', "Live"), ('?', "Keys"), (':', "Actions")] {
            let input = base.interpret(Event::Key(KeyCode::Char(key).into()), &home.key_contexts());
            if let Some(input) = input {
                send(&mut home, input);
            }
            for (width, height) in [
                (0, 0),
                (1, 1),
                (39, 60),
                (200, 2),
                (40, 14),
                (80, 24),
                (200, 60),
            ] {
                let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
                terminal.draw(|frame| home.draw(frame, &mut base)).unwrap();
                let cells = &terminal.backend().buffer().content;
                let text: String = cells.iter().map(|cell| cell.symbol()).collect();
                let is_shown = text.contains(expected);
                assert_eq!(is_shown, width >= 40 && height >= 14, "{text}");
            }
        }
    }
}
