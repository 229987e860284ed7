//! Config files with their trees. One search reads each file once, though several hosts use it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde_json::Value;

use super::error::ConfigError;
use super::file::ConfigFile;
use super::tree::{ConfigFormat, ConfigNode, NodeValue};

/// A config file and its tree.
pub(super) struct ParsedFile {
    pub(super) file: ConfigFile,
    pub(super) root: ConfigNode,
}

impl ParsedFile {
    pub(super) fn new(file: ConfigFile, format: ConfigFormat) -> Result<Self, ConfigError> {
        let root = format.read(&file)?;
        Ok(Self { file, root })
    }

    /// The members of the table at `keys`. Anything else has none.
    pub(super) fn members_at(&self, keys: &[&str]) -> &[(String, ConfigNode)] {
        let table = self.root.at(keys);
        table.and_then(ConfigNode::members).unwrap_or_default()
    }

    /// The strings in the list at `keys`.
    pub(super) fn texts_at(&self, keys: &[&str]) -> Vec<String> {
        let items = self.root.at(keys).and_then(ConfigNode::items);
        let texts = items.into_iter().flatten().filter_map(ConfigNode::text);
        texts.map(str::to_owned).collect()
    }

    pub(super) fn literal_at(&self, keys: &[&str]) -> Option<&str> {
        self.literal(self.root.at(keys)?)
    }

    /// The text of a number, boolean or date.
    pub(super) fn literal(&self, node: &ConfigNode) -> Option<&str> {
        match node.value {
            NodeValue::Literal => self.file.text.get(node.span.clone()),
            _ => None,
        }
    }

    /// The value of `node` as JSON. A TOML date becomes a string.
    pub(super) fn to_json(&self, node: &ConfigNode) -> Value {
        match &node.value {
            NodeValue::Null => Value::Null,
            NodeValue::Text(text) => text.as_str().into(),
            NodeValue::Literal => {
                let text = self.literal(node).unwrap_or_default();
                // TOML allows `+1_000`.
                let plain = text.trim_start_matches('+').replace('_', "");
                serde_json::from_str(&plain).unwrap_or_else(|_| text.into())
            }
            NodeValue::List(items) => items.iter().map(|item| self.to_json(item)).collect(),
            NodeValue::Table(members) => members
                .iter()
                .map(|(key, member)| (key.clone(), self.to_json(member)))
                .collect(),
        }
    }
}

type ReadResult = Result<Rc<ParsedFile>, ConfigError>;

/// The files that have been read so far.
#[derive(Default)]
pub(super) struct ParsedFiles(RefCell<HashMap<(PathBuf, ConfigFormat), ReadResult>>);

impl ParsedFiles {
    pub(super) fn read(&self, path: &Path, format: ConfigFormat) -> ReadResult {
        let read = || ParsedFile::new(ConfigFile::read(path)?, format).map(Rc::new);
        let mut files = self.0.borrow_mut();
        let file = files.entry((path.to_owned(), format)).or_insert_with(read);
        file.clone()
    }

    /// Like [`Self::read`], but a file that is missing or broken counts as empty.
    pub(super) fn optional(&self, path: Option<PathBuf>, format: ConfigFormat) -> Rc<ParsedFile> {
        match path.map(|path| self.read(&path, format)) {
            Some(Ok(file)) => file,
            _ => Rc::new(ParsedFile {
                file: ConfigFile::of_text("", ""),
                root: ConfigNode::empty_table(),
            }),
        }
    }

    /// Whether the file has `key` at its top.
    pub(super) fn has_key(&self, path: &Path, format: ConfigFormat, key: &str) -> bool {
        self.read(path, format)
            .is_ok_and(|file| file.root.get(key).is_some())
    }
}
