//! The Tools tab: the server's tools as of the cursor, and the selected one's definition.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::Line;
use serde_json::Value;
use unicode_width::UnicodeWidthStr;

use crate::schema::{Property, Schema};
use crate::session::EventIx;
use crate::text;
use crate::tui::app::Scene;
use crate::tui::document::Document;
use crate::tui::keys::Motion;
use crate::tui::pager::Pager;
use crate::tui::theme::Role;
use crate::tui::widgets::{border, draw_footnote, draw_line, draw_pager, draw_panel, scroll_to};
use crate::wire::{Json, ListKind};

pub(in crate::tui) struct Tool {
    pub(in crate::tui) name: String,
    /// As the server wrote it.
    definition: String,
    /// The name, title and description in lower case.
    searchable: String,
}

impl Tool {
    fn of(json: Json) -> Option<Self> {
        let words =
            json.pick(["name", "title", "description"]).map(|field| field.and_then(Json::string));
        let searchable = words.iter().flatten().map(|word| word.to_lowercase() + " ").collect();
        Some(Self {
            name: words[0].as_deref()?.to_owned(),
            definition: json.text().to_owned(),
            searchable,
        })
    }

    pub(super) fn input_schema(&self) -> Value {
        let schema = Json::parse(&self.definition).ok().and_then(|json| json.get("inputSchema"));
        schema.and_then(|schema| serde_json::from_str(schema.text()).ok()).unwrap_or_default()
    }

    /// What the tool does and takes, in words.
    pub(super) fn summary(&self) -> Document {
        let mut document = Document::default();
        if let Some(description) =
            Json::parse(&self.definition).ok().and_then(|json| json.get_string("description"))
        {
            document.prose(Role::Text, &description);
        }
        document.heading("Arguments");
        let schema = self.input_schema();
        let mut properties = Schema::new(&schema).properties().peekable();
        if properties.peek().is_none() {
            document.line(Role::Dim, "none");
        }
        for Property { name, is_required, schema } in properties {
            let choices = schema.get("enum").and_then(Value::as_array);
            let facts = [
                choices
                    .map(|choices| {
                        choices.iter().map(Value::to_string).collect::<Vec<_>>().join(" | ")
                    })
                    .or(schema.kind().map(Into::into)),
                is_required.then(|| "required".to_owned()),
                schema.default().map(|default| format!("default {default}")),
            ];
            let facts: Vec<_> = facts.into_iter().flatten().collect();
            document.add(Role::Key, name).line(Role::Dim, &format!("  {}", facts.join(", ")));
            if let Some(description) = schema.get("description").and_then(Value::as_str) {
                document.prose(Role::Text, &format!("  {}", description.replace('\n', "\n  ")));
            }
        }
        document
    }
}

#[derive(Default)]
pub(in crate::tui) struct Tools {
    pub(in crate::tui) pager: Pager,
    pub(in crate::tui) query: String,
    /// The responses that `all` was read from.
    pages: Vec<EventIx>,
    all: Vec<Tool>,
    /// The positions in `all` that match the query.
    matches: Vec<usize>,
    selected: usize,
    top: usize,
    height: usize,
}

impl Tools {
    /// `None` until the server has listed its tools.
    pub(in crate::tui) fn count(&self) -> Option<usize> {
        (!self.pages.is_empty()).then_some(self.all.len())
    }

    /// Reads the list again if the cursor has moved to another listing.
    pub(in crate::tui) fn refresh(&mut self, scene: &Scene) {
        let pages = scene.view.pages(ListKind::Tools);
        if pages == self.pages {
            return;
        }
        let selected = self.selected().map(|tool| tool.name.clone());
        // A long list arrives page by page, and the pages that were read need no second reading.
        if !pages.starts_with(&self.pages) {
            (self.pages, self.all) = (Vec::new(), Vec::new());
        }
        for page in &pages[self.pages.len()..] {
            scene.archive.result(scene.view.session().frame(*page), |result| {
                self.all.extend(
                    result.get("tools").into_iter().flat_map(Json::items).filter_map(Tool::of),
                );
            });
        }
        self.pages = pages;
        self.find_matches();
        self.select(
            self.matches
                .iter()
                .position(|at| Some(&self.all[*at].name) == selected.as_ref())
                .unwrap_or(0),
        );
    }

    pub(in crate::tui) fn set_query(&mut self, query: &str) {
        query.clone_into(&mut self.query);
        self.find_matches();
        self.select(0);
    }

    pub(in crate::tui) fn go(&mut self, motion: Motion) {
        self.select(motion.apply(self.selected, self.matches.len().saturating_sub(1), self.height));
    }

    pub(in crate::tui) fn selected(&self) -> Option<&Tool> {
        self.all.get(*self.matches.get(self.selected)?)
    }

    pub(in crate::tui) fn named(&self, name: &str) -> Option<&Tool> {
        self.all.iter().find(|tool| tool.name == name)
    }

    pub(in crate::tui) fn draw(
        &mut self,
        is_reading: bool,
        area: Rect,
        buffer: &mut Buffer,
        scene: &Scene,
    ) {
        let theme = scene.theme;
        let widest =
            self.all.iter().map(|tool| tool.name.width()).max().unwrap_or(0).clamp(18, 60) as u16;
        let [list, definition] =
            Layout::horizontal([Length((widest + 6).min(area.width * 9 / 20)), Fill(1)])
                .areas(area);
        let title = if self.query.is_empty() {
            "Tools".to_owned()
        } else {
            format!("Tools /{}", self.query)
        };
        let inner = draw_panel(
            theme.span(Role::Strong, title).into(),
            border(!is_reading),
            list,
            buffer,
            theme,
        );

        self.height = inner.height.into();
        self.top = scroll_to(self.top, self.selected, self.matches.len(), self.height);
        for ((position, at), row) in
            self.matches.iter().enumerate().skip(self.top).zip(inner.rows())
        {
            let is_selected = position == self.selected;
            if is_selected {
                buffer.set_style(row, theme[Role::Selection]);
            }
            let marker = theme.span(Role::Accent, if is_selected { "▶ " } else { "  " });
            let name = theme.span(Role::Text, text::escape(&self.all[*at].name));
            draw_line(&Line::from(vec![marker, name]), row, buffer);
        }
        if self.matches.len() > self.height {
            draw_footnote(
                &format!("{} of {}", self.selected + 1, self.matches.len()),
                list,
                buffer,
                theme,
            );
        }

        let title = self.selected().map_or("Definition".into(), |tool| text::escape(&tool.name));
        let title = theme.span(Role::Strong, title).into();
        if self.selected().is_none() {
            self.pager.update(Document::of_note(match self.count() {
                None => "The server has not listed any tools.",
                Some(0) => "The server has no tools.",
                Some(_) => "No tool matches. Esc clears the filter.",
            }));
        }
        draw_pager(&mut self.pager, title, is_reading, definition, buffer, theme);
    }

    /// Matches in the name go before those in the description.
    fn find_matches(&mut self) {
        let query = self.query.to_lowercase();
        let has_all_words = |text: &str| query.split_whitespace().all(|word| text.contains(word));
        self.matches =
            (0..self.all.len()).filter(|at| has_all_words(&self.all[*at].searchable)).collect();
        self.matches.sort_by_cached_key(|at| !has_all_words(&self.all[*at].name.to_lowercase()));
    }

    fn select(&mut self, position: usize) {
        self.selected = position;
        if let Some(tool) = self.selected() {
            let mut document = tool.summary();
            if let Ok(definition) = Json::parse(&tool.definition) {
                document.heading("Definition").json(definition);
            }
            self.pager.open(document);
        }
    }
}
