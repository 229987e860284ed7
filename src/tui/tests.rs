//! The interface, driven by keys on a test terminal.

mod bursts_and_saved_calls;
mod call_story;
mod client;
mod clients;
mod findings;
mod form_editing;
mod forms;
mod host_view;
mod launch;
mod layout;
mod long_sessions;
mod mouse;
mod palette;
mod processes;
mod rerun;
mod results;
mod terminals;
mod timeline;

use std::io::{self, Write as _};
use std::time::Duration;

use crossterm::event::{Event, KeyCode};
use proptest::prelude::*;
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use tokio::sync::mpsc::UnboundedReceiver;

use super::app::SessionApp;
use super::client_state::ClientState;
use super::component::ModalLayer;
use super::feed::RecordingFeed;
use super::input::{Navigation, SessionUpdate};
use super::key_table::BINDINGS;
use super::keys;
use super::modals::SaveFilePrompt;
use super::navigation::NavigationOptions;
use super::screen_app::{LoopEffect, ScreenApp};
use super::terminal::external::ExternalDraft;
use super::ui::Ui;
use crate::client::Deadline;
use crate::config::LastArguments;
use crate::recording::RecordingReader;
use crate::runner::controller::{ClientCommand, ClientEvent, ClientHandle, ConnectionState};
use crate::testing::script;

const SESSION: &str = r#"
    0 server spawn "pid":4121
    10 client ask 1 initialize {"clientInfo":{"name":"host","version":"2"}}
    90 stderr text warming cache
    181 server result 1 {"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"reports","version":"1.4.0"},"instructions":"Ask."}
    200 client ask 2 tools/list
    204 server result 2 {"tools":[{"name":"echo"},{"name":"slow-sum","description":"Adds.","inputSchema":{"properties":{"a":{"type":"number"}},"required":["a"]}}]}
    5000 client ask 3 tools/call {"name":"slow-sum","arguments":{"a":9007199254740993},"_meta":{"progressToken":3}}
    5000 client deadline "id":3,"ms":5000
    6000 client call 4 build-report
    6000 client deadline "id":4,"ms":30000
    7000 client cancel 3
    7500 server progress 4 3
    8000 server result 3 {"sum":1.0,"sum":"needle"}"#;

fn app_on(feed: RecordingFeed, handle: Option<ClientHandle>) -> SessionApp {
    let client = handle.map(|handle| ClientState::new(handle, LastArguments::default(), None));
    SessionApp::new(feed, Ui::new(client, NavigationOptions::default())).unwrap()
}

/// An app on a recording, with what it last drew and what it last asked of the event loop.
struct Screen<App = SessionApp> {
    app: App,
    terminal: Terminal<TestBackend>,
    commands: Option<UnboundedReceiver<ClientCommand>>,
    clipboard: Option<String>,
    external_draft: Option<ExternalDraft>,
    navigation: Option<Navigation>,
    _files: Vec<tempfile::NamedTempFile>,
}

impl Screen {
    /// A recording whose writer is gone.
    fn saved(script: &str) -> Self {
        Self::new(script, false)
    }

    /// A recording that this app is the client of.
    fn connected(script: &str) -> Self {
        let mut screen = Self::new(script, true);
        screen.on_client_event(ClientEvent::Connection(ConnectionState::Ready));
        screen
    }

    fn new(script: &str, is_client: bool) -> Self {
        let header = r#"{"mcptick":1,"transport":"stdio","command":["node","my server.js"]}"#;
        Self::of_recording(&format!("{header}\n{}", script::events(script)), is_client)
    }

    fn of_recording(recording: &str, is_client: bool) -> Self {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(recording.as_bytes()).unwrap();
        if is_client {
            file.as_file().lock().unwrap();
        }
        let mut reader = RecordingReader::open(file.path()).unwrap();
        let feed = RecordingFeed::new(&reader);
        feed.read(&mut reader, Duration::MAX);
        let deadline = Deadline::after(Duration::from_secs(60));
        let (handle, commands) = is_client.then(|| ClientHandle::new(deadline)).unzip();
        Self {
            commands,
            _files: vec![file],
            ..Self::of_app(app_on(feed, handle), 100, 28)
        }
    }

    fn on_client_event(&mut self, event: ClientEvent) -> &mut Self {
        self.app.ui.on_update(SessionUpdate::Client(event));
        self
    }

    /// Whether the tab's text has the focus, and not its list.
    fn is_reading(&mut self) -> bool {
        self.app.ui.tabs().pane_mut().focused_pager().is_some()
    }
}

impl<App: ScreenApp> Screen<App> {
    fn of_app(app: App, width: u16, height: u16) -> Self {
        Self {
            app,
            clipboard: None,
            external_draft: None,
            navigation: None,
            terminal: Terminal::new(TestBackend::new(width, height)).unwrap(),
            commands: None,
            _files: Vec::new(),
        }
    }

    /// Presses keys, named as in the table of keys and separated by spaces.
    fn press(&mut self, keys: &str) -> &mut Self {
        for name in keys.split(' ') {
            let key = keys::nameable_keys()
                .find(|(known, _)| known == name)
                .expect(name)
                .1;
            self.input(Event::Key(key));
        }
        self
    }

    fn write(&mut self, text: &str) -> &mut Self {
        for character in text.chars() {
            self.input(Event::Key(KeyCode::Char(character).into()));
        }
        self
    }

    /// Draws the screen, and then delivers an event.
    fn input(&mut self, event: Event) {
        self.text();
        self.deliver(event);
    }

    fn deliver(&mut self, event: Event) {
        for effect in self.app.on_terminal_event(event) {
            match effect {
                LoopEffect::Copy(text) => self.clipboard = Some(text),
                LoopEffect::EditExternally(draft) => self.external_draft = Some(draft),
                LoopEffect::Leave(navigation) => self.navigation = Some(navigation),
            }
        }
    }

    /// Plays from the start until `millis` into the session, and pauses.
    fn play_to(&mut self, millis: u64) -> &mut Self {
        self.press("[ space")
            .app
            .advance(Duration::from_millis(millis));
        self.press("space")
    }

    /// The screen once all work in the background is done.
    fn text(&mut self) -> String {
        let mut text = self.frame();
        while self.app.work() {
            while self.app.work() {}
            text = self.frame();
        }
        text
    }

    fn frame(&mut self) -> String {
        let frame = self.terminal.draw(|frame| self.app.draw(frame)).unwrap();
        let rows = frame.buffer.content.chunks(frame.area.width.max(1).into());
        rows.map(|row| {
            row.iter()
                .map(|cell| cell.symbol())
                .collect::<String>()
                .trim_end()
                .to_owned()
                + "\n"
        })
        .collect()
    }

    #[track_caller]
    fn shows(&mut self, expected: &str) -> &mut Self {
        let text = self.text();
        assert!(text.contains(expected), "no {expected:?} on\n{text}");
        self
    }

    #[track_caller]
    fn hides(&mut self, unexpected: &str) -> &mut Self {
        let text = self.text();
        assert!(!text.contains(unexpected), "{unexpected:?} on\n{text}");
        self
    }
}

/// Puts terminal commands, wide and combining characters wherever a peer can put text.
fn hostile_session() -> String {
    let text = r"\u001b]0;x\u0007\u009b\u202e界e\u0301\r\n";
    let names = [
        "warming",
        "reports",
        "Ask.",
        "slow-sum",
        "Adds.",
        "needle",
        "host",
        "2025-11-25",
    ];
    let session = names.iter().fold(SESSION.to_owned(), |session, name| {
        session.replace(name, text)
    });
    format!(
        "{session}\n9000 server ask \"{text}\" {text}\n9000 server text {text}\n9001 server exit"
    )
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, ..crate::testing::seeded() })]

    #[test]
    fn no_keys_or_size_bring_a_panic_or_a_control_character(
        keys in prop::collection::vec(0..BINDINGS.len(), 40),
        size in (0..170_u16, 0..50_u16),
        is_client: bool,
    ) {
        let mut screen = Screen::new(&hostile_session(), is_client);
        screen.terminal.backend_mut().resize(size.0, size.1);
        for key in keys {
            let text = screen.press(BINDINGS[key].keys[0]).text();
            prop_assert_eq!(&crate::text::escape_block(&text), &text);
            // A random `enter` must not write a file.
            let modals = screen.app.ui.modals();
            if modals.find::<SaveFilePrompt>().is_some() {
                modals.close(ModalLayer::Prompt);
            }
        }
    }
}
