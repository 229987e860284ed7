//! The top two lines: who the server is, what moment this is, and the tabs.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::in_flight;
use super::marks;
use super::tab_set::TabSet;
use crate::analysis::hosts::HostId;
use crate::recording::{RecordingMode, RecordingState};
use crate::runner::controller::ConnectionState;
use crate::text;
use crate::tui::click_areas::ClickTarget;
use crate::tui::keys::{self, Action, Tab};
use crate::tui::playback::Playback;
use crate::tui::scene::Scene;
use crate::tui::theme::StyleRole;
use crate::tui::widgets::{draw_split, progress};

/// Draws the first line. `auto_resend` is `None` if no files are watched.
pub(in crate::tui) fn draw_title(
    playback: &Playback,
    auto_resend: Option<bool>,
    area: Rect,
    buffer: &mut Buffer,
    scene: &Scene,
) {
    let Scene { view, theme, .. } = scene;
    let header = view.session().header();
    let identity = scene.identity();
    // The name that the server gave itself is the title, unless the recording has a name.
    let mut own_name = identity.and_then(|identity| identity.server.clone());
    let name = header.name.clone().or_else(|| own_name.take());
    // Without any name, the whole URL is shown in its place.
    let address = match (&name, &header.url) {
        (Some(_), Some(url)) => host_and_port(url),
        _ => None,
    };
    let name = name.or_else(|| header.target());
    let client = match &scene.clients {
        Some(clients) => Some(clients.label()),
        None => client_name(scene),
    };
    let pid = view
        .process()
        .filter(|process| process.exit.is_none())
        .and_then(|process| process.pid);
    let facts = [
        client,
        address,
        Some(view.transport().name().to_owned()),
        identity.and_then(|identity| identity.revision.clone()),
        pid.map(|pid| format!("pid {pid}")),
        own_name,
    ];
    let name = text::clip(
        &text::escape(&name.unwrap_or_default()),
        usize::from(area.width) * 2 / 5,
    );
    let mut left = Line::from(vec![
        theme.span(StyleRole::Badge, " mcptick "),
        Span::raw(" "),
        theme.span(StyleRole::Strong, name),
    ]);

    let recording_state = match (scene.state, &scene.connection) {
        (None, _) => (StyleRole::Dim, "… reading"),
        (Some(RecordingState::Ended), _) => (StyleRole::Dim, "■ ended"),
        (Some(RecordingState::CutOff), _) => (StyleRole::Warning, "■ cut off"),
        (Some(RecordingState::Live), Some(ConnectionState::Connecting)) => {
            (StyleRole::Warning, "○ connecting")
        }
        (Some(RecordingState::Live), Some(ConnectionState::Down(_))) => {
            (StyleRole::Error, "✗ server down")
        }
        (Some(RecordingState::Live), _) => (StyleRole::Ok, "● live"),
    };
    let (role, state) = playback_state(playback).unwrap_or(recording_state);
    let mut clock = text::clock(view.cursor().now);
    // With no timer running, the screen is redrawn only once a second.
    if scene.state == Some(RecordingState::Live)
        && playback.is_at_end()
        && !in_flight::has_timers(scene)
    {
        clock.replace_range(clock.len() - 2.., "  ");
    }
    if !view.session().is_timed() {
        clock = "untimed".to_owned();
    }
    let mut right = Line::from(marks::count_spans(
        scene.findings.current(),
        area.width >= 80,
        theme,
    ));
    match auto_resend {
        Some(true) => right.push_span(theme.span(StyleRole::Warning, " watch+resend ")),
        Some(false) => right.push_span(theme.span(StyleRole::Accent, " watch ")),
        None => {}
    }
    if let Some(fraction) = scene.read_progress {
        right.extend(progress("reading", fraction, area, theme));
    }
    if scene.read_progress.is_none() || !playback.is_at_end() {
        right.push_span(theme.span(role, format!(" {state} ")));
    }
    right.push_span(theme.span(StyleRole::Text, clock + " "));

    for fact in facts.into_iter().flatten() {
        let fact = theme.span(StyleRole::Dim, format!(" · {}", text::escape(&fact)));
        if left.width() + fact.width() + right.width() <= area.width.into() {
            left.push_span(fact);
        }
    }
    draw_split(&left, &right, area, buffer);
}

/// The name of the host, or else the name that the client gave itself.
fn client_name(scene: &Scene) -> Option<String> {
    let header = scene.view.session().header();
    // mcptick's own client can take a host's name.
    if header.mode == RecordingMode::Client {
        return None;
    }
    let Some(client) = scene
        .identity()
        .and_then(|identity| identity.client.as_deref())
    else {
        let host: HostId = header.launch.as_ref()?.host.as_deref()?.parse().ok()?;
        return Some(host.name().to_owned());
    };
    Some(
        HostId::of_client(client)
            .map_or(client, |host| host.name())
            .to_owned(),
    )
}

fn host_and_port(url: &str) -> Option<String> {
    let url = url::Url::parse(url).ok()?;
    Some(url[url::Position::BeforeHost..url::Position::AfterPort].to_owned())
}

/// The state for the title while an earlier moment is shown.
pub(in crate::tui) fn playback_state(playback: &Playback) -> Option<(StyleRole, &'static str)> {
    if playback.is_playing {
        Some((StyleRole::Pending, "▶ playing"))
    } else if playback.is_at_end() {
        None
    } else {
        Some((StyleRole::Warning, "‖ paused"))
    }
}

/// Draws the second line: the names of the tabs, and the modes that are switched on.
pub(in crate::tui) fn draw_tabs(tabs: &mut TabSet, area: Rect, buffer: &mut Buffer, scene: &Scene) {
    let theme = scene.theme;
    let mut left = Line::default();
    for style in TabNameStyle::WIDEST_FIRST {
        left = tab_names(tabs, style, scene);
        if left.width() <= area.width.into() {
            break;
        }
    }

    let damaged = scene.view.session().damaged().len();
    let mut right = Line::default();
    if damaged > 0 {
        right.push_span(theme.span(
            StyleRole::Error,
            format!("! {}  ", text::count(damaged, "damaged line")),
        ));
    }
    if scene.is_maximised {
        right.push_span(theme.span(StyleRole::Warning, "maximised "));
    }
    let list = &tabs.timeline.list;
    let mut is_partial = !list.query().is_empty() || list.is_cleared();
    if tabs.current() == Tab::Timeline {
        if let Some((task, fraction)) = tabs.timeline.list.progress(scene) {
            right.extend(progress(task, fraction, area, theme));
            is_partial = true;
        }
        right.push_span(theme.span(StyleRole::Dim, tabs.timeline.list.modes(scene) + " "));
    }
    // A note about missing or damaged rows stays visible, even if it covers the last tabs' names.
    if left.width() + right.width() > area.width.into() && !is_partial {
        right.spans.truncate(usize::from(damaged > 0));
    }
    draw_split(&left, &right, area, buffer);

    let mut x = area.x;
    for (tab, spans) in Tab::ALL
        .into_iter()
        .zip(left.spans.chunks(left.spans.len() / Tab::ALL.len()))
    {
        let width = spans.iter().map(Span::width).sum::<usize>() as u16;
        scene
            .click_areas
            .add(Rect { x, width, ..area }, ClickTarget::Tab(tab));
        x += width;
    }
}

/// How much room the names of the tabs take.
#[derive(Clone, Copy, PartialEq, Eq)]
enum TabNameStyle {
    Spaced,
    Tight,
    /// The server's lists have no counts.
    Uncounted,
    /// Also, the other tabs have only the start of their names.
    Short,
}

impl TabNameStyle {
    const WIDEST_FIRST: [Self; 4] = [Self::Spaced, Self::Tight, Self::Uncounted, Self::Short];
}

/// Every tab has the same number of spans in this line.
fn tab_names(tabs: &TabSet, name_style: TabNameStyle, scene: &Scene) -> Line<'static> {
    let spacing = if name_style == TabNameStyle::Spaced {
        " "
    } else {
        ""
    };
    let counts_lists = matches!(name_style, TabNameStyle::Spaced | TabNameStyle::Tight);
    let theme = scene.theme;
    let spans = |tab: Tab| {
        let count = match tab {
            Tab::Findings => count_findings(scene),
            _ if counts_lists => tabs
                .catalog(tab)
                .and_then(|catalog| Some(catalog.pane.count()?.to_string())),
            _ => None,
        };
        let name = if name_style == TabNameStyle::Short && tab != tabs.current() {
            &tab.name()[..4]
        } else {
            tab.name()
        };
        let style = if tab == tabs.current() {
            theme[StyleRole::Accent].underlined()
        } else {
            theme[StyleRole::Text]
        };
        [
            theme.span(
                StyleRole::Dim,
                format!(" {} ", keys::key_for(Action::Show(tab))),
            ),
            Span::styled(name, style),
            theme.span(
                StyleRole::Dim,
                count.map_or(String::new(), |count| format!(" ({count})")) + spacing,
            ),
        ]
    };
    Tab::ALL.into_iter().flat_map(spans).collect()
}

/// The number of current findings, or else of past ones.
fn count_findings(scene: &Scene) -> Option<String> {
    match (scene.findings.current().count(), scene.findings.list.len()) {
        (_, 0) => None,
        (0, past) => Some(format!("{past} past")),
        (current, _) => Some(current.to_string()),
    }
}
