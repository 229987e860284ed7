//! The tool list that results are checked against.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use super::page::answers;
use crate::recording::{Location, Store};
use crate::session::EventIx;
use crate::text;
use crate::tui::app::Scene;
use crate::wire::{Json, JsonBuf, ListKind};

/// It is read when first needed, by whichever thread that is, and serves every result after that.
#[derive(Default)]
pub(in crate::tui) struct Listing {
    pages: Vec<Location>,
    size: u64,
    definitions: OnceLock<HashMap<String, JsonBuf>>,
}

impl Listing {
    /// Its pages as they stood when an answer came or, if there were none yet, as they are now.
    pub(in crate::tui) fn pages_for(response: EventIx, scene: &Scene) -> Vec<EventIx> {
        let then = scene.view.before(response).pages(ListKind::Tools);
        if then.is_empty() { scene.view.pages(ListKind::Tools) } else { then }
    }

    /// Makes `kept` the list for this answer, unless it already is.
    pub(in crate::tui) fn update(kept: &mut Arc<Self>, response: EventIx, scene: &Scene) {
        let events = Self::pages_for(response, scene);
        let frames = || events.iter().map(|page| scene.view.session().frame(*page));
        let pages: Vec<_> = frames().map(|frame| frame.location).collect();
        if pages != kept.pages {
            let size = frames().map(|frame| u64::from(frame.size)).sum();
            *kept = Arc::new(Self { pages, size, definitions: OnceLock::new() });
        }
    }

    /// How many bytes it would take to look up a tool.
    pub(super) fn unread(&self) -> u64 {
        if self.definitions.get().is_some() { 0 } else { self.size }
    }

    pub(super) fn definition(&self, tool: &str, store: &Store) -> Option<Json<'_>> {
        self.definitions.get_or_init(|| self.read(store)).get(tool).map(JsonBuf::view)
    }

    /// Of two tools with one name, the first counts.
    fn read(&self, store: &Store) -> HashMap<String, JsonBuf> {
        let mut definitions = HashMap::new();
        for payload in self.pages.iter().filter_map(|page| store.payload(*page)) {
            let payload = text::lossy(&payload);
            let results = answers(&payload).filter_map(|(_, answer)| answer.result());
            for tool in results.filter_map(|it| it.get(ListKind::Tools.key())).flat_map(Json::items)
            {
                if let Some(name) = tool.get_string("name") {
                    definitions.entry(name.into_owned()).or_insert_with(|| tool.into());
                }
            }
        }
        definitions
    }
}
