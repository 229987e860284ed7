//! The tools that the server has listed to each client, so that rules can check its calls.

use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use serde_json::Value;

use super::hash::hash_of;
use crate::analysis::model::{ConnectionId, EventId};
use crate::protocol::schema::{self, MirroredArgument, Validator};
use crate::protocol::{Json, JsonBuf};

/// A tool as the server defined it. Only the name is read at once, and the rest on first use.
pub(super) struct ToolDefinition {
    pub(super) name: Box<str>,
    /// A hash of the exact text.
    pub(super) hash: u64,
    json: JsonBuf,
    canonical: OnceLock<Value>,
    input_validator: OnceLock<Option<Validator>>,
    output_validator: OnceLock<Option<Validator>>,
    mirrored_arguments: OnceLock<Vec<MirroredArgument>>,
}

impl ToolDefinition {
    /// `None` if the tool has no name.
    fn new(json: Json, hash: u64) -> Option<Self> {
        Some(Self {
            name: json.get_string("name")?.into(),
            hash,
            json: json.into(),
            canonical: OnceLock::new(),
            input_validator: OnceLock::new(),
            output_validator: OnceLock::new(),
            mirrored_arguments: OnceLock::new(),
        })
    }

    pub(super) fn json(&self) -> Json<'_> {
        self.json.view()
    }

    /// A member of the definition, unless the member is absent or nested too deeply to read.
    pub(super) fn get(&self, key: &str) -> Option<Value> {
        schema::value_of(self.json.view().get(key)?)
    }

    /// Whether the definition has this member, with a value other than null.
    pub(super) fn has(&self, key: &str) -> bool {
        self.json
            .view()
            .get(key)
            .is_some_and(|value| !value.is_null())
    }

    /// The definition in a form that is equal for two definitions with the same meaning.
    pub(super) fn canonical(&self) -> &Value {
        self.canonical.get_or_init(|| {
            schema::canonical(&schema::value_of(self.json.view()).unwrap_or_default())
        })
    }

    pub(super) fn input_validator(&self) -> Option<&Validator> {
        self.input_validator
            .get_or_init(|| Validator::new(&self.get("inputSchema")?).ok())
            .as_ref()
    }

    pub(super) fn output_validator(&self) -> Option<&Validator> {
        self.output_validator
            .get_or_init(|| Validator::new(&self.get("outputSchema")?).ok())
            .as_ref()
    }

    /// The arguments that a modern HTTP client must repeat in `Mcp-Param-*` headers.
    pub(super) fn mirrored_arguments(&self) -> &[MirroredArgument] {
        let find = || MirroredArgument::all_in(&self.get("inputSchema")?).ok();
        self.mirrored_arguments
            .get_or_init(|| find().unwrap_or_default())
    }
}

/// One tool on a page of `tools/list`.
pub(super) struct ToolOnPage {
    pub(super) definition: Arc<ToolDefinition>,
    /// Whether no earlier page had a definition with exactly this text.
    pub(super) is_new: bool,
}

/// A tool, with the request and the response by which a client last got it.
pub(super) struct ListedTool {
    pub(super) definition: Arc<ToolDefinition>,
    pub(super) request: EventId,
    pub(super) response: EventId,
}

/// The parsed tools of each connection.
#[derive(Default)]
pub(super) struct ToolCatalog {
    /// Every definition by its hash, so that a repeated list is not parsed again.
    definitions: HashMap<u64, Arc<ToolDefinition>>,
    by_connection: HashMap<ConnectionId, HashMap<Box<str>, ListedTool>>,
    /// The last `notifications/tools/list_changed`. Whichever client got it, every earlier list
    /// may be out of date.
    pub(super) last_change: Option<EventId>,
}

impl ToolCatalog {
    /// The tools on a page of `tools/list`.
    pub(super) fn read_page(&mut self, page: Json) -> Vec<ToolOnPage> {
        let mut tools = Vec::new();
        for json in page.get("tools").into_iter().flat_map(Json::items) {
            let key = hash_of(json.text());
            if let Some(known) = self.definitions.get(&key) {
                tools.push(ToolOnPage {
                    definition: known.clone(),
                    is_new: false,
                });
            } else if let Some(definition) = ToolDefinition::new(json, key) {
                let definition = Arc::new(definition);
                self.definitions.insert(key, definition.clone());
                tools.push(ToolOnPage {
                    definition,
                    is_new: true,
                });
            }
        }
        tools
    }

    pub(super) fn insert(&mut self, connection: ConnectionId, tool: ListedTool) {
        let tools = self.by_connection.entry(connection).or_default();
        tools.insert(tool.definition.name.clone(), tool);
    }

    /// Forgets the tools of a connection, whose server may have restarted.
    pub(super) fn forget(&mut self, connection: ConnectionId) {
        self.by_connection.remove(&connection);
    }

    /// What a client was last told about a tool.
    pub(super) fn last_listed(&self, connection: ConnectionId, name: &str) -> Option<&ListedTool> {
        self.by_connection.get(&connection)?.get(name)
    }

    /// What a client was last told about a tool, unless the server has announced a change since.
    pub(super) fn current(&self, connection: ConnectionId, name: &str) -> Option<&ListedTool> {
        let tool = self.last_listed(connection, name)?;
        let is_current = self.last_change.is_none_or(|change| change < tool.request);
        is_current.then_some(tool)
    }
}
