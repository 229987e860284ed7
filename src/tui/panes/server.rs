//! Draws the Server tab: who the server is, what it can do, and its stderr.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::Fill;
use ratatui::layout::{Layout, Rect};
use ratatui::text::Line;

use super::timeline_rows::time_of_event;
use crate::analysis::model::{PeerIdentity, ServerProcess};
use crate::analysis::timeline;
use crate::protocol::{Era, Json};
use crate::recording::TransportKind;
use crate::runner::controller::ConnectionState;
use crate::text;
use crate::tui::click_areas::ClickTarget;
use crate::tui::clients::SharingClients;
use crate::tui::keys::Motion;
use crate::tui::pager::Pager;
use crate::tui::pager::document::StyledText;
use crate::tui::scene::Scene;
use crate::tui::theme::StyleRole;
use crate::tui::widgets::{border, draw_footnote, draw_line, draw_pager, draw_panel};

/// From this width on, stderr is beside the server's description and not below it.
const TWO_COLUMN_WIDTH: u16 = 130;
/// How many of the calls that a dead server left unanswered are listed.
const MAX_ORPHANS: usize = 50;
/// How many of the clients that share a recording are listed.
const MAX_CLIENTS: usize = 20;

/// The description of the server, and its stderr.
#[derive(Default)]
pub(in crate::tui) struct ServerPane {
    /// Holds the description.
    pub(in crate::tui) pager: Pager,
    /// What the description was written from. It is written again when this changes.
    described: Option<ChangingFacts>,
    /// The first line of stderr in view. `None` while the view follows the end.
    stderr_top: Option<usize>,
    stderr_height: usize,
}

/// The facts in the description that can change during a session.
#[derive(PartialEq)]
struct ChangingFacts {
    identity: PeerIdentity,
    /// One line for each client, if there are several.
    clients: Vec<String>,
    process: Option<ServerProcess>,
    connection: Option<ConnectionState>,
}

impl ServerPane {
    pub(in crate::tui) fn scroll_stderr(&mut self, motion: Motion, scene: &Scene) {
        let last_top = scene.view.stderr().len().saturating_sub(self.stderr_height);
        let top = motion.apply(
            self.stderr_top.unwrap_or(last_top),
            last_top,
            self.stderr_height,
        );
        self.stderr_top = if top < last_top { Some(top) } else { None };
    }

    /// With `text_has_focus` the description has the focus, and otherwise stderr has it.
    pub(in crate::tui) fn draw(
        &mut self,
        text_has_focus: bool,
        area: Rect,
        buffer: &mut Buffer,
        scene: &Scene,
    ) {
        let layout = if area.width >= TWO_COLUMN_WIDTH {
            Layout::horizontal([Fill(1); 2])
        } else {
            Layout::vertical([Fill(2), Fill(1)])
        };
        let focused = if text_has_focus { 0 } else { 1 };
        let [text_area, stderr_area] = scene.maximise(layout.areas(area), focused, area);
        scene.click_areas.add(text_area, ClickTarget::Text(0));
        scene.click_areas.add(stderr_area, ClickTarget::List(None));

        let facts = ChangingFacts {
            identity: scene.identity().cloned().unwrap_or_default(),
            clients: scene.clients.as_ref().map(list_clients).unwrap_or_default(),
            process: scene.view.process().cloned(),
            connection: scene.connection.clone(),
        };
        if self.described.as_ref() != Some(&facts) {
            self.pager.update(describe_server(&facts, scene));
            self.described = Some(facts);
        }
        let title = scene.theme.span(StyleRole::Strong, "Server").into();
        draw_pager(
            &mut self.pager,
            title,
            text_has_focus,
            text_area,
            buffer,
            scene.theme,
        );
        self.draw_stderr(!text_has_focus, stderr_area, buffer, scene);
    }

    fn draw_stderr(&mut self, has_focus: bool, area: Rect, buffer: &mut Buffer, scene: &Scene) {
        let Scene { view, theme, .. } = scene;
        let title = theme.span(StyleRole::Strong, "stderr").into();
        let inner = draw_panel(title, border(has_focus), area, buffer, theme);
        self.stderr_height = inner.height.into();

        let events = view.stderr();
        if events.is_empty() {
            let note = if view.transport() == TransportKind::Stdio {
                "The server has written nothing to stderr."
            } else {
                "An HTTP server's stderr is not recorded; its log messages are on the timeline."
            };
            draw_line(&theme.span(StyleRole::Dim, note).into(), inner, buffer);
            return;
        }
        let last_top = events.len().saturating_sub(self.stderr_height);
        let top = self.stderr_top.unwrap_or(last_top).min(last_top);
        for (event, row) in events[top..].iter().zip(inner.rows()) {
            let line = Line::from(vec![
                theme.span(
                    StyleRole::Dim,
                    format!("{:>7}  ", time_of_event(view, *event)),
                ),
                theme.span(StyleRole::Text, scene.summary(*event).excerpt),
            ]);
            draw_line(&line, row, buffer);
        }
        if last_top > 0 {
            let position = format!(
                "{}–{} of {}",
                top + 1,
                top + self.stderr_height,
                events.len()
            );
            draw_footnote(&position, area, buffer, theme);
        }
    }
}

fn describe_server(facts: &ChangingFacts, scene: &Scene) -> StyledText {
    let header = scene.view.session().header();
    let identity = &facts.identity;
    let mut document = StyledText::default();
    if let Some(ConnectionState::Down(Some(error))) = &facts.connection {
        document.prose(StyleRole::Error, error).newline();
    }
    document.field(
        "server",
        StyleRole::Strong,
        identity.server.as_deref().unwrap_or("unknown"),
    );

    let revision = describe_revision(identity);
    let transport = scene.view.transport().name();
    document.field(
        "revision",
        StyleRole::Text,
        &format!("{revision}, over {transport}"),
    );

    if let Some(process) = &facts.process {
        describe_process(process, &mut document, scene);
    }
    if let Some(target) = header.target() {
        let label = if header.command.is_some() {
            "command"
        } else {
            "url"
        };
        document.field(label, StyleRole::Text, &target);
    }
    if let Some(directory) = &header.cwd {
        document.field("directory", StyleRole::Text, directory);
    }
    if let Some(client) = &identity.client {
        document.field("client", StyleRole::Text, client);
    }
    if !facts.clients.is_empty() {
        document.heading("Clients");
        for line in &facts.clients {
            document.line(StyleRole::Text, line);
        }
    }
    if let Some(handshake) = identity.handshake
        && let Some(result) = scene.payloads().result(handshake)
    {
        describe_handshake(result.view(), &mut document);
    }
    document
}

fn describe_revision(identity: &PeerIdentity) -> String {
    let revision = identity.revision.as_deref().unwrap_or("none agreed");
    match identity.era() {
        Some(Era::Modern) => format!("{revision} (modern)"),
        Some(Era::Legacy) => format!("{revision} (legacy)"),
        None => revision.to_owned(),
    }
}

/// The clients around the one that is shown, each with its revision.
fn list_clients(clients: &SharingClients) -> Vec<String> {
    let first = clients.position.saturating_sub(MAX_CLIENTS / 2);
    let mut lines = Vec::new();
    for (position, client) in clients.all.iter().enumerate().skip(first).take(MAX_CLIENTS) {
        let identity = client.identity().cloned().unwrap_or_default();
        let marker = if position == clients.position {
            '▶'
        } else {
            ' '
        };
        let name = identity.client.as_deref().unwrap_or("unknown");
        let revision = describe_revision(&identity);
        lines.push(format!("{marker} {}  {name}, {revision}", position + 1));
    }
    if lines.len() < clients.all.len() {
        lines.push(format!("  and {} more", clients.all.len() - lines.len()));
    }
    lines
}

fn describe_process(process: &ServerProcess, document: &mut StyledText, scene: &Scene) {
    let pid = process
        .pid
        .map_or(String::new(), |pid| format!("pid {pid}, "));
    let (role, state) = match process.exit {
        Some(exit) if process.has_crashed() => (StyleRole::Error, exit.to_string()),
        Some(exit) => (StyleRole::Text, exit.to_string()),
        None if scene.view.cursor().is_final => {
            (StyleRole::Text, "still running at the end".to_owned())
        }
        None => (StyleRole::Ok, "running".to_owned()),
    };
    document.field("process", role, &(pid + &state));
    for orphan in process.orphans.iter().take(MAX_ORPHANS) {
        let record = scene.view.session().call(*orphan);
        let label = format!(
            "id {}  {}",
            timeline::id_label(record),
            timeline::request_label(record)
        );
        document.field("orphaned", StyleRole::Error, &label);
    }
    let unlisted = process.orphans.len().saturating_sub(MAX_ORPHANS);
    if unlisted > 0 {
        document.field("", StyleRole::Error, &format!("and {unlisted} more"));
    }
}

/// Adds the capabilities and the instructions from the result of `initialize` or `server/discover`.
fn describe_handshake(result: Json, document: &mut StyledText) {
    let [capabilities, instructions] = result.pick(["capabilities", "instructions"]);
    document.heading("Capabilities");
    let capabilities: Vec<_> = capabilities.into_iter().flat_map(Json::members).collect();
    if capabilities.is_empty() {
        document.line(StyleRole::Dim, "none");
    }
    for (name, settings) in capabilities {
        let name = text::shorten(&name, 200);
        let settings = settings.compact();
        document.add(StyleRole::Key, &format!("{name:<12} "));
        document.line(
            StyleRole::Dim,
            if settings == "{}" { "" } else { &settings },
        );
    }
    if let Some(instructions) = instructions.and_then(Json::string) {
        document
            .heading("Instructions")
            .prose(StyleRole::Text, &instructions);
    }
}
