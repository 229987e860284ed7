//! The tool list that results are checked against.

use std::collections::HashMap;
use std::sync::OnceLock;

use crate::analysis::model::{MessageId, StoredMessage};
use crate::protocol::{Json, JsonBuf, ListKind};
use crate::tui::scene::Scene;

/// One listing of a server's tools.
///
/// A list can be large, so it is read only when a tool is first looked up, by whichever thread
/// does that. It then serves every result that has the same listing.
#[derive(Default)]
pub(in crate::tui) struct ToolList {
    page_ids: Vec<MessageId>,
    pages: Vec<StoredMessage>,
    /// The total size of the pages, in bytes.
    size: u64,
    definitions: OnceLock<HashMap<String, JsonBuf>>,
}

impl ToolList {
    /// `page_ids` are the responses to `tools/list`.
    pub(in crate::tui) fn new(page_ids: Vec<MessageId>, scene: &Scene) -> Self {
        let session = scene.view.session();
        Self {
            pages: page_ids
                .iter()
                .map(|page| scene.payloads().stored(*page))
                .collect(),
            size: page_ids
                .iter()
                .map(|page| u64::from(session.event(page.event).size))
                .sum(),
            page_ids,
            definitions: OnceLock::new(),
        }
    }

    pub(in crate::tui) fn page_ids(&self) -> &[MessageId] {
        &self.page_ids
    }

    /// How many bytes the next lookup has to read.
    pub(super) fn unread_size(&self) -> u64 {
        if self.definitions.get().is_some() {
            0
        } else {
            self.size
        }
    }

    /// The definition of a tool. If two tools have the same name, the first definition.
    pub(super) fn definition(&self, tool: &str) -> Option<Json<'_>> {
        let definitions = self.definitions.get_or_init(|| self.read_definitions());
        definitions.get(tool).map(JsonBuf::view)
    }

    fn read_definitions(&self) -> HashMap<String, JsonBuf> {
        let mut definitions = HashMap::new();
        for page in &self.pages {
            page.with_answer(|answer| {
                let tools = answer
                    .result()
                    .and_then(|result| result.get(ListKind::Tools.key()));
                for tool in tools.into_iter().flat_map(Json::items) {
                    if let Some(name) = tool.get_string("name") {
                        definitions
                            .entry(name.into_owned())
                            .or_insert_with(|| tool.into());
                    }
                }
            });
        }
        definitions
    }
}
