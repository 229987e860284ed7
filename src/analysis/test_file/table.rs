//! Reads typed values out of a TOML table, and notes each mistake with its line.

use std::cell::RefCell;
use std::ops::Range;
use std::time::Duration;

use toml_edit::{Item, Key, TableLike, Value};

use super::template::Template;
use crate::protocol::Json;
use crate::text;

/// Something that is wrong in a test file.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Mistake {
    pub(crate) line: usize,
    /// The text is not escaped.
    pub(crate) message: String,
}

/// The text of a test file, and the mistakes that have been found in it so far.
pub(super) struct SourceText<'a> {
    text: &'a str,
    /// The offset of each newline.
    line_ends: Vec<usize>,
    pub(super) mistakes: RefCell<Vec<Mistake>>,
}

impl<'a> SourceText<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self {
            text,
            line_ends: memchr::memchr_iter(b'\n', text.as_bytes()).collect(),
            mistakes: RefCell::default(),
        }
    }

    pub(super) fn line_of(&self, span: Option<Range<usize>>) -> Option<usize> {
        let start = span?.start;
        Some(self.line_ends.partition_point(|end| *end < start) + 1)
    }

    /// Notes a mistake. It returns `None`, which stands for the value that could not be read.
    pub(super) fn reject<T>(&self, line: usize, message: impl Into<String>) -> Option<T> {
        let message = message.into();
        self.mistakes.borrow_mut().push(Mistake { line, message });
        None
    }
}

/// One table. Each reading method returns `None` if the key is missing, or has a mistake.
#[derive(Clone, Copy)]
pub(super) struct TableReader<'a> {
    pub(super) source: &'a SourceText<'a>,
    pub(super) table: &'a dyn TableLike,
    pub(super) line: usize,
}

impl<'a> TableReader<'a> {
    pub(super) fn has(self, key: &str) -> bool {
        self.table.contains_key(key)
    }

    /// The line of `key`, or else of the table.
    pub(super) fn line_of(self, key: &str) -> usize {
        let span = self.table.key(key).and_then(Key::span);
        self.source.line_of(span).unwrap_or(self.line)
    }

    /// Notes a mistake on the line of `key`, and returns `None`.
    pub(super) fn reject<T>(self, key: &str, message: impl Into<String>) -> Option<T> {
        self.source.reject(self.line_of(key), message)
    }

    /// Like [`Self::reject`], for a caller that needs no value.
    pub(super) fn report(self, key: &str, message: impl Into<String>) {
        self.reject::<()>(key, message);
    }

    /// Reports each key that is not one of `known`, and returns whether there was none.
    pub(super) fn check_keys(self, known: &[&str]) -> bool {
        let mut are_all_known = true;
        for (key, _) in self.table.iter().filter(|(key, _)| !known.contains(key)) {
            let advice = match key {
                "server" | "command" | "url" => {
                    "a test file names no server, so give it on the command line".to_owned()
                }
                _ => text::suggest(key, known),
            };
            self.report(key, format!("unknown key \"{key}\"; {advice}"));
            are_all_known = false;
        }
        are_all_known
    }

    /// Reads `key` with `convert`. `wanted` describes the values that `convert` accepts, for the
    /// message about any other value.
    pub(super) fn read<T>(
        self,
        key: &str,
        wanted: &str,
        convert: impl FnOnce(&'a Item) -> Option<T>,
    ) -> Option<T> {
        convert(self.table.get(key)?)
            .or_else(|| self.reject(key, format!("\"{key}\" must be {wanted}")))
    }

    pub(super) fn string(self, key: &str) -> Option<&'a str> {
        self.read(key, "a string", Item::as_str)
    }

    pub(super) fn boolean(self, key: &str) -> Option<bool> {
        self.read(key, "true or false", Item::as_bool)
    }

    pub(super) fn duration(self, key: &str) -> Option<Duration> {
        self.read(key, "a duration, like \"500ms\" or \"5s\"", |item| {
            text::parse_duration(item.as_str()?).ok()
        })
    }

    /// One string, or a list of strings.
    pub(super) fn strings(self, key: &str) -> Vec<&'a str> {
        let strings = self.read(key, "a string or a list of strings", |item| {
            match item.as_array() {
                Some(list) => list.iter().map(Value::as_str).collect(),
                None => Some(vec![item.as_str()?]),
            }
        });
        strings.unwrap_or_default()
    }

    pub(super) fn table(self, key: &str, wanted: &str) -> Option<Self> {
        let table = self.read(key, wanted, Item::as_table_like)?;
        Some(Self {
            table,
            line: self.line_of(key),
            ..self
        })
    }

    /// A list of tables, in either of the forms that TOML has for one.
    pub(super) fn tables(self, key: &str, wanted: &str) -> Vec<Self> {
        let inner = |table: &'a dyn TableLike, span| Self {
            table,
            line: self.source.line_of(span).unwrap_or(self.line),
            ..self
        };
        let tables = self.read(key, wanted, |item| -> Option<Vec<Self>> {
            if let Some(tables) = item.as_array_of_tables() {
                return Some(tables.iter().map(|each| inner(each, each.span())).collect());
            }
            let values = item.as_array()?.iter();
            values
                .map(|value| Some(inner(value.as_inline_table()?, value.span())))
                .collect()
        });
        tables.unwrap_or_default()
    }

    /// JSON in a string, which may have placeholders.
    pub(super) fn json(self, key: &str) -> Option<Template> {
        let wanted = format!("JSON in a string, like {key} = '{{\"a\": 1}}'");
        let json = self.read(key, &wanted, Item::as_str)?;
        let template = Template::of_json(json);
        let Err(error) = Json::parse(&template.sample()).map(drop) else {
            return Some(template);
        };
        // TOML drops a line break that follows the opening quotes.
        let breaks = |text: &str| text.matches('\n').count();
        let span = self.table.get(key)?.span();
        let written = span.and_then(|span| self.source.text.get(span));
        let lines_below_key =
            (written.map_or(0, breaks) + error.line()).saturating_sub(breaks(json) + 1);
        let message = error.to_string();
        let cause = message.split(" at line ").next().unwrap_or_default();
        let message = format!("\"{key}\" is not valid JSON: {cause}");
        self.source
            .reject(self.line_of(key) + lines_below_key, message)
    }

    pub(super) fn json_object(self, key: &str) -> Option<Template> {
        let template = self.json(key)?;
        if template.sample().trim_start().starts_with('{') {
            Some(template)
        } else {
            self.reject(key, format!("\"{key}\" must be a JSON object"))
        }
    }
}
