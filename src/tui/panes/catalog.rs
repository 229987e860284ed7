//! Draws the Tools, Resources and Prompts tabs: one of the server's lists, and the selected definition.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::Line;
use unicode_width::UnicodeWidthStr;

use super::host_view;
use super::item::CatalogItem;
use crate::analysis::host_tools::{HostTool, HostToolList, Impact};
use crate::analysis::hosts::HostId;
use crate::analysis::model::MessageId;
use crate::protocol::{Era, Json, ListKind};
use crate::recording::TransportKind;
use crate::text;
use crate::tui::click_areas::ClickTarget;
use crate::tui::keys::{self, Action, KeyContext, Motion, Tab};
use crate::tui::pager::Pager;
use crate::tui::pager::document::StyledText;
use crate::tui::result::describe_host_changes;
use crate::tui::scene::Scene;
use crate::tui::theme::StyleRole;
use crate::tui::widgets::{border, draw_footnote, draw_line, draw_pager, draw_panel, scroll_to};

/// From this width on, the list is made wide enough for descriptions.
const WIDE_SCREEN: u16 = 170;
/// A description is left out if it would get fewer columns than this.
const MIN_DESCRIPTION_WIDTH: u16 = 20;

/// The items of one tab, as the server had listed them at the cursor.
///
/// If several clients share the recording, the list is that of the client which is shown.
#[derive(Default)]
pub(in crate::tui) struct CatalogPane {
    /// Holds the definition of the selected item.
    pub(in crate::tui) pager: Pager,
    pub(in crate::tui) query: String,
    /// The responses that `items` was read from.
    pages: Vec<(ListKind, MessageId)>,
    items: Vec<CatalogItem>,
    /// If the user has chosen a host: each of `items` as the model of that host gets it.
    host_list: Option<HostToolList>,
    /// The columns that the longest name takes.
    widest_name: usize,
    /// The positions in `items` that match the query, in the order in which they are shown.
    matches: Vec<usize>,
    /// `selected` and `top` are positions in `matches`.
    selected: usize,
    top: usize,
    height: usize,
}

impl CatalogPane {
    /// The number of items. `None` until the server has sent its list.
    pub(in crate::tui) fn count(&self) -> Option<usize> {
        if self.pages.is_empty() {
            None
        } else {
            Some(self.items.len())
        }
    }

    pub(in crate::tui) fn selected(&self) -> Option<&CatalogItem> {
        self.items.get(*self.matches.get(self.selected)?)
    }

    pub(in crate::tui) fn items(&self) -> &[CatalogItem] {
        &self.items
    }

    /// Reads the tab's lists again if they have changed at the cursor. Returns whether they have.
    pub(in crate::tui) fn refresh(&mut self, tab: Tab, scene: &Scene) -> bool {
        let mut pages = Vec::new();
        for &kind in tab.lists() {
            pages.extend(scene.listing(kind).into_iter().map(|page| (kind, page)));
        }
        if pages == self.pages {
            return false;
        }
        let selected_name = self.selected().map(|item| item.name.clone());
        // A long list arrives page by page, and its earlier pages need not be read again.
        if !pages.starts_with(&self.pages) {
            self.pages.clear();
            self.items.clear();
        }
        for &(kind, page) in &pages[self.pages.len()..] {
            self.items.extend(read_page(kind, page, scene));
        }
        self.pages = pages;
        self.view_as(self.host(), scene);
        self.find_matches();
        let is_selected = |index: &usize| Some(&self.items[*index].name) == selected_name.as_ref();
        self.select(self.matches.iter().position(is_selected).unwrap_or(0));
        true
    }

    /// Shows the tools as the model of the next host gets them. After the last host, shows the
    /// tools as the server wrote them.
    pub(super) fn show_next_host(&mut self, scene: &Scene) {
        self.view_as(host_view::next_host(self.host(), scene), scene);
        self.select(self.selected);
    }

    fn host(&self) -> Option<HostId> {
        Some(self.host_list.as_ref()?.handling.host)
    }

    fn view_as(&mut self, host: Option<HostId>, scene: &Scene) {
        let pages = self.pages.iter().map(|(_, page)| *page);
        self.host_list = host.and_then(|host| host_view::tool_list(host, pages, scene));
        let width_of = |(index, item): (usize, &CatalogItem)| {
            self.shown_name(index).width() + if item.is_destructive { 10 } else { 0 }
        };
        self.widest_name = self
            .items
            .iter()
            .enumerate()
            .map(width_of)
            .max()
            .unwrap_or(0);
    }

    fn host_tool(&self, index: usize) -> Option<&HostTool> {
        self.host_list.as_ref()?.tools.get(index)
    }

    /// The name of an item or, if a host is chosen, the name that its model gets.
    fn shown_name(&self, index: usize) -> &str {
        match self.host_tool(index) {
            Some(tool) if !tool.is_dropped => &tool.name,
            _ => &self.items[index].name,
        }
    }

    pub(in crate::tui) fn set_query(&mut self, query: &str) {
        query.clone_into(&mut self.query);
        self.find_matches();
        self.select(0);
    }

    pub(in crate::tui) fn move_selection(&mut self, motion: Motion) {
        let last = self.matches.len().saturating_sub(1);
        self.select(motion.apply(self.selected, last, self.height));
    }

    /// Items whose name matches come before those that match only by their description.
    fn find_matches(&mut self) {
        let query = self.query.to_lowercase();
        let is_match = |text: &str| text::has_all_words(text, &query);
        self.matches = (0..self.items.len())
            .filter(|index| is_match(&self.items[*index].search_text))
            .collect();
        if !query.is_empty() {
            self.matches
                .sort_by_cached_key(|index| !is_match(&self.items[*index].name.to_lowercase()));
        }
    }

    fn select(&mut self, position: usize) {
        self.selected = position;
        let Some(&index) = self.matches.get(position) else {
            return;
        };
        let document = match (&self.host_list, self.host_tool(index)) {
            (Some(list), Some(tool)) => describe_for_model(list, tool),
            _ => {
                let item = &self.items[index];
                let mut document = item.summary();
                document.heading("Definition").json(item.definition.view());
                document
            }
        };
        self.pager.open(document);
    }

    /// With `text_has_focus` the definition has the focus, and otherwise the list has it.
    pub(in crate::tui) fn draw(
        &mut self,
        tab: Tab,
        text_has_focus: bool,
        area: Rect,
        buffer: &mut Buffer,
        scene: &Scene,
    ) {
        let list_width = if area.width >= WIDE_SCREEN {
            (self.name_width() + 8).max(area.width / 5 * 2)
        } else {
            (self.name_width() + 8).min(area.width * 11 / 20)
        };
        let areas = Layout::horizontal([Length(list_width), Fill(1)]).areas(area);
        let [list_area, text_area] = scene.maximise(areas, text_has_focus.into(), area);
        self.draw_list(tab, !text_has_focus, list_area, buffer, scene);

        let title = match self.selected() {
            Some(item) => text::escape(&item.name).into_owned(),
            None => {
                self.pager
                    .update(StyledText::of_note(&self.explain_empty_list(tab, scene)));
                "Definition".to_owned()
            }
        };
        let title = scene.theme.span(StyleRole::Strong, title).into();
        scene.click_areas.add(text_area, ClickTarget::Text(0));
        draw_pager(
            &mut self.pager,
            title,
            text_has_focus,
            text_area,
            buffer,
            scene.theme,
        );
    }

    /// The width of the column of names.
    fn name_width(&self) -> u16 {
        self.widest_name.clamp(18, 60) as u16
    }

    fn draw_list(
        &mut self,
        tab: Tab,
        has_focus: bool,
        area: Rect,
        buffer: &mut Buffer,
        scene: &Scene,
    ) {
        let theme = scene.theme;
        let mut title = tab.name().to_owned();
        if let Some(host) = self.host() {
            title += &format!(" as {host}");
        }
        if !self.query.is_empty() {
            title += &format!(" /{}", self.query);
        }
        let inner = draw_panel(
            theme.span(StyleRole::Strong, title).into(),
            border(has_focus),
            area,
            buffer,
            theme,
        );

        let count = self.matches.len();
        self.height = inner.height.into();
        self.top = scroll_to(self.top, self.selected, count, self.height);
        scene.click_areas.add_rows(inner, self.top, count);
        for (position, row) in (self.top..count).zip(inner.rows()) {
            self.draw_item(position, row, buffer, scene);
        }
        if count > self.height {
            draw_footnote(
                &format!("{} of {count}", self.selected + 1),
                area,
                buffer,
                theme,
            );
        }
    }

    fn draw_item(&self, position: usize, row: Rect, buffer: &mut Buffer, scene: &Scene) {
        let theme = scene.theme;
        let index = self.matches[position];
        let item = &self.items[index];
        let host_tool = self.host_tool(index);
        let is_selected = position == self.selected;
        if is_selected {
            buffer.set_style(row, theme[StyleRole::Selection]);
        }
        let marker = if is_selected { "▶ " } else { "  " };
        let (role, sign) =
            if item.problem.is_some() || host_tool.is_some_and(|tool| tool.is_dropped) {
                (StyleRole::Error, "✗ ")
            } else if host_tool.is_some_and(|tool| tool.impact() > Impact::Routine) {
                (StyleRole::Warning, "~ ")
            } else if item.kind == ListKind::Resources && scene.subscriptions.contains(&item.name) {
                (StyleRole::Stream, "≈ ")
            } else {
                (StyleRole::Text, "")
            };
        let width = usize::from(row.width);
        let warning = if !item.is_destructive {
            ""
        } else if width < self.shown_name(index).width() + 16 {
            " !"
        } else {
            " ! destructive"
        };
        let room = width.saturating_sub(marker.width() + sign.width() + warning.width());
        let name = text::clip_name(&text::escape(self.shown_name(index)), room);
        let line = Line::from(vec![
            theme.span(StyleRole::Accent, marker),
            theme.span(role, format!("{sign}{name}")),
            theme.span(StyleRole::Warning, warning),
        ]);
        draw_line(&line, row, buffer);

        let used_width = u16::try_from(line.width() + 1)
            .unwrap_or(u16::MAX)
            .max(self.name_width() + 6);
        let [_, rest] = Layout::horizontal([Length(used_width), Fill(1)]).areas(row);
        if rest.width >= MIN_DESCRIPTION_WIDTH {
            draw_line(
                &theme.span(StyleRole::Dim, &item.short_description).into(),
                rest,
                buffer,
            );
        }
    }

    fn explain_empty_list(&self, tab: Tab, scene: &Scene) -> String {
        let noun = tab.name().to_lowercase();
        match self.count() {
            None if scene.connection.is_some() => {
                let key = keys::key_for(Action::Relist);
                format!(
                    "The server has not listed any {noun}. \
                     {key} asks for them, and the timeline shows the answer."
                )
            }
            None if scene.clients.is_some() => {
                let key = keys::key_for(Action::NextClient);
                format!("This client has received no list of {noun}; {key} shows the next client.")
            }
            None => format!("The server has not listed any {noun}."),
            Some(0) => {
                let key = keys::key_for(Action::Show(Tab::Server));
                format!("The server has no {noun}; {key} shows what it does offer.")
            }
            Some(_) => {
                let key = keys::key_in(KeyContext::Everywhere, Action::Back);
                format!("Nothing matches; {key} clears the filter.")
            }
        }
    }
}

/// What a host changes in a tool, and the definition that its model gets.
fn describe_for_model(list: &HostToolList, tool: &HostTool) -> StyledText {
    let mut document = StyledText::default();
    describe_host_changes(
        list.handling,
        list.changes.iter().chain(&tool.changes),
        &mut document,
    );
    if tool.is_dropped {
        document.line(StyleRole::Strong, "The model does not get this tool.");
    } else if let Ok(definition) = Json::parse(&tool.definition().to_string()) {
        document
            .line(StyleRole::Strong, "The model gets:")
            .json(definition);
    }
    document
}

/// The items in one response to a list request, judged by the era of the client that asked.
fn read_page(kind: ListKind, page: MessageId, scene: &Scene) -> Vec<CatalogItem> {
    let view = &scene.view;
    let Some(result) = scene.payloads().result(page) else {
        return Vec::new();
    };
    let connection = view.connection(view.session().connection_of(page.event));
    let mirrors_headers =
        view.transport() == TransportKind::Http && connection.era() == Some(Era::Modern);
    let definitions = result
        .view()
        .get(kind.key())
        .into_iter()
        .flat_map(Json::items);
    definitions
        .filter_map(|json| CatalogItem::of(kind, json, mirrors_headers))
        .collect()
}
