//! A server's tools, with the names of the server that hosts put before them.

use serde_json::Value;

use crate::protocol::{Json, JsonBuf, meta};

/// The tools as a server listed them.
#[derive(Clone, Debug, Default)]
pub(crate) struct ServerTools {
    /// The server's name in the host's config.
    pub(crate) configured_name: Option<String>,
    /// The server's entry in the config of the host that gets the tools. Null if that is not known.
    pub(crate) entry: Value,
    /// The name and the title in `serverInfo`.
    own_name: Option<String>,
    own_title: Option<String>,
    pub(crate) definitions: Vec<JsonBuf>,
    /// How many of the definitions were on the first page, if that page had a `nextCursor`.
    pub(crate) first_of_several_pages: Option<usize>,
}

impl ServerTools {
    /// A server without tools. `handshake` is its result of `initialize` or `server/discover`.
    pub(crate) fn new(configured_name: Option<&str>, handshake: Option<Json>) -> Self {
        let info = handshake.and_then(|result| {
            let modern_info = || result.at(&["_meta", meta::SERVER_INFO]);
            result.get("serverInfo").or_else(modern_info)
        });
        let member = |key| Some(info?.get_string(key)?.into_owned());
        Self {
            configured_name: configured_name.map(str::to_owned),
            own_name: member("name"),
            own_title: member("title"),
            ..Self::default()
        }
    }

    /// Adds the tools in a result of `tools/list`. Returns whether another page follows.
    pub(crate) fn add_page(&mut self, page: Json) -> bool {
        let [tools, cursor] = page.pick(["tools", "nextCursor"]);
        let tools = tools.into_iter().flat_map(Json::items);
        self.definitions.extend(tools.map(JsonBuf::from));
        let has_next_page = cursor.is_some_and(|cursor| !cursor.is_null());
        if has_next_page && self.first_of_several_pages.is_none() {
            self.first_of_several_pages = Some(self.definitions.len());
        }
        has_next_page
    }

    /// The names that the entry lists under `key`. `None` if the entry has no such list.
    pub(super) fn names_in_entry(&self, key: &str) -> Option<Vec<&str>> {
        let names = self.entry[key].as_array()?;
        Some(names.iter().filter_map(Value::as_str).collect())
    }

    /// The name in the config. If that is not known, the server's own name is the best guess.
    pub(crate) fn name_in_config(&self) -> &str {
        let name = self.configured_name.as_ref().or(self.own_name.as_ref());
        name.map_or("server", String::as_str)
    }

    /// What the server calls itself, or else its name in the config.
    pub(super) fn own_name(&self) -> &str {
        match self.own_title.as_ref().or(self.own_name.as_ref()) {
            Some(name) => name,
            None => self.name_in_config(),
        }
    }
}
