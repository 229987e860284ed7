//! JSON and TOML as one tree that remembers where each value is written.
//!
//! An edit replaces the text at those places, so the rest of the file keeps its formatting.

use std::ops::Range;

use jsonc_parser::common::Ranged as _;
use jsonc_parser::{CollectOptions, ParseOptions, ast};

use super::error::{ConfigError, ConfigErrorCause};
use super::file::ConfigFile;

/// The syntax of a config file.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum ConfigFormat {
    /// With comments and trailing commas.
    Json,
    Toml,
}

/// A value, and where it is written.
#[derive(Clone)]
pub(super) struct ConfigNode {
    /// Where the value's key starts. Without a key, where the value starts.
    pub(super) start: usize,
    pub(super) span: Range<usize>,
    pub(super) value: NodeValue,
}

#[derive(Clone)]
pub(super) enum NodeValue {
    Null,
    Text(String),
    /// A number, boolean or date.
    Literal,
    List(Vec<ConfigNode>),
    Table(Vec<(String, ConfigNode)>),
}

impl ConfigFormat {
    pub(super) fn read(self, file: &ConfigFile) -> Result<ConfigNode, ConfigError> {
        self.parse(&file.text)
            .map_err(|(at, why)| file.place(at).error(ConfigErrorCause::Syntax(why)))
    }

    /// An error is an offset and a reason. The parsers' full messages could quote a secret.
    pub(super) fn parse(self, text: &str) -> Result<ConfigNode, (usize, String)> {
        self.parse_without_advice(text)
            .map_err(|(at, why)| (at, super::pasted::explain(text, at, &why)))
    }

    fn parse_without_advice(self, text: &str) -> Result<ConfigNode, (usize, String)> {
        match self {
            Self::Json => {
                let text = without_lone_surrogates(text);
                let root = jsonc_parser::parse_to_ast(&text, &CollectOptions::default(), &JSONC)
                    .map_err(|error| (error.range().start, error.kind().to_string()))?;
                Ok(root.value.map_or_else(ConfigNode::empty_table, from_json))
            }
            Self::Toml => match toml_edit::Document::parse(text) {
                Ok(document) => Ok(from_toml(document.as_item())),
                Err(error) => Err((
                    error.span().unwrap_or_default().start,
                    error.message().to_owned(),
                )),
            },
        }
    }
}

impl ConfigNode {
    fn new(span: Option<Range<usize>>, value: NodeValue) -> Self {
        let span = span.unwrap_or_default();
        Self {
            start: span.start,
            span,
            value,
        }
    }

    pub(super) fn empty_table() -> Self {
        Self::new(None, NodeValue::Table(Vec::new()))
    }

    pub(super) fn members(&self) -> Option<&[(String, Self)]> {
        if let NodeValue::Table(members) = &self.value {
            Some(members)
        } else {
            None
        }
    }

    /// The member `key`. Of duplicate keys the last counts, as it does for the hosts.
    pub(super) fn get(&self, key: &str) -> Option<&Self> {
        self.members()?
            .iter()
            .rfind(|(name, _)| name == key)
            .map(|(_, node)| node)
    }

    /// Like [`Self::get`], but `null` counts as absent.
    pub(super) fn given(&self, key: &str) -> Option<&Self> {
        self.get(key)
            .filter(|node| !matches!(node.value, NodeValue::Null))
    }

    /// The node that `keys` lead to, through nested tables.
    pub(super) fn at(&self, keys: &[impl AsRef<str>]) -> Option<&Self> {
        keys.iter()
            .try_fold(self, |node, key| node.get(key.as_ref()))
    }

    pub(super) fn text(&self) -> Option<&str> {
        if let NodeValue::Text(text) = &self.value {
            Some(text)
        } else {
            None
        }
    }

    pub(super) fn items(&self) -> Option<&[Self]> {
        if let NodeValue::List(items) = &self.value {
            Some(items)
        } else {
            None
        }
    }
}

/// Syntax that no host accepts is an error here too, since it may be the bug that the
/// user looks for.
const JSONC: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// Replaces half of a surrogate pair, such as `\ud83d`, which the parser refuses.
/// Offsets stay the same.
fn without_lone_surrogates(text: &str) -> String {
    let unit = |at: usize| u16::from_str_radix(text.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let mut replaced = text.to_owned();
    // Where the last escape ended.
    let mut next = 0;
    for at in memchr::memchr_iter(b'\\', text.as_bytes()) {
        match (unit(at), unit(at + 6)) {
            _ if at < next => {}
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => next = at + 12,
            (Some(0xd800..0xe000), _) => replaced.replace_range(at..at + 6, "\\ufffd"),
            _ => next = at + 2,
        }
    }
    replaced
}

fn from_json(json: ast::Value) -> ConfigNode {
    let span = json.start()..json.end();
    let member = |member: ast::ObjectProp| {
        (
            member.name.into_string(),
            ConfigNode {
                start: member.range.start,
                ..from_json(member.value)
            },
        )
    };
    let value = match json {
        ast::Value::NullKeyword(_) => NodeValue::Null,
        ast::Value::StringLit(text) => NodeValue::Text(text.value.into_owned()),
        ast::Value::NumberLit(_) | ast::Value::BooleanLit(_) => NodeValue::Literal,
        ast::Value::Array(list) => {
            NodeValue::List(list.elements.into_iter().map(from_json).collect())
        }
        ast::Value::Object(table) => {
            NodeValue::Table(table.properties.into_iter().map(member).collect())
        }
    };
    ConfigNode::new(Some(span), value)
}

fn from_toml(item: &toml_edit::Item) -> ConfigNode {
    let value = if let Some(table) = item.as_table_like() {
        let member = |(key, item): (&str, _)| {
            let node = from_toml(item);
            let span = table.key(key).and_then(toml_edit::Key::span);
            (
                key.to_owned(),
                ConfigNode {
                    start: span.map_or(node.start, |span| span.start),
                    ..node
                },
            )
        };
        NodeValue::Table(table.iter().map(member).collect())
    } else if let Some(text) = item.as_str() {
        NodeValue::Text(text.to_owned())
    } else if item.is_array() || item.is_array_of_tables() {
        NodeValue::List(
            (0..)
                .map_while(|index| item.get(index))
                .map(from_toml)
                .collect(),
        )
    } else {
        NodeValue::Literal
    };
    ConfigNode::new(item.span(), value)
}
