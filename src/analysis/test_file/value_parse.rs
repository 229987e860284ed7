//! Reads the captures and the expectations of a step.

use regex::Regex;
use toml_edit::{Item, Value};

use super::expectation::{Capture, Expectation, ValueCheck};
use super::table::TableReader;
use super::template::{Template, is_variable_name};
use crate::protocol::PathPattern;

const CHECK_KEYS: [&str; 6] = [
    "equals",
    "contains",
    "matches",
    "exists",
    "equals_json",
    "contains_json",
];

/// Reads the entry `name` of a step's `capture` table.
pub(super) fn capture(captures: TableReader, name: &str) -> Option<Capture> {
    if !is_variable_name(name) {
        let message = format!("\"{name}\" cannot be a name; use letters, digits, _ and -");
        return captures.reject(name, message);
    }
    let mut regex = None;
    let path = if captures.table.get(name)?.is_str() {
        path(captures, name)?
    } else {
        let entry = captures.table(name, "a path, or { path = \"…\", regex = '…' }")?;
        entry.check_keys(&["path", "regex"]);
        if let Some(source) = entry.string("regex") {
            regex = compile(entry, "regex", source);
        }
        path(entry, "path")?
    };
    Some(Capture {
        line: captures.line_of(name),
        name: name.to_owned(),
        path,
        regex,
    })
}

/// Reads one entry of a step's `expect` list. It gives one expectation for each check in it.
pub(super) fn expectations(entry: TableReader) -> Vec<Expectation> {
    let are_keys_known = entry.check_keys(&[&["path"][..], &CHECK_KEYS].concat());
    if are_keys_known && !CHECK_KEYS.iter().any(|key| entry.has(key)) {
        entry.report(
            "path",
            "say what to expect, with equals, contains, matches or exists",
        );
    }
    let Some(path) = path(entry, "path") else {
        return Vec::new();
    };
    let checks = [
        toml_value(entry, "equals").map(ValueCheck::Equals),
        toml_value(entry, "contains").map(ValueCheck::Contains),
        entry.json("equals_json").map(ValueCheck::Equals),
        entry.json("contains_json").map(ValueCheck::Contains),
        regex_template(entry, "matches").map(ValueCheck::Matches),
        entry.boolean("exists").map(ValueCheck::Exists),
    ];
    let expectation = |check| Expectation {
        line: entry.line,
        path: path.clone(),
        check,
    };
    checks.into_iter().flatten().map(expectation).collect()
}

fn path(table: TableReader, key: &str) -> Option<PathPattern> {
    if !table.has(key) {
        return table.reject(key, "add a path, like path = \"result.content[0].text\"");
    }
    match table.string(key)?.parse::<PathPattern>() {
        Ok(path) if path.can_start_with("result") || path.can_start_with("error") => Some(path),
        Ok(path) => {
            let message = format!("a path starts with result or error, as in result.{path}");
            table.reject(key, message)
        }
        Err(error) => table.reject(key, error.to_string()),
    }
}

fn regex_template(table: TableReader, key: &str) -> Option<Template> {
    let template = Template::of_regex(table.string(key)?);
    compile(table, key, &template.sample())?;
    Some(template)
}

fn compile(table: TableReader, key: &str, source: &str) -> Option<Regex> {
    match Regex::new(source) {
        Ok(regex) => Some(regex),
        Err(error) => {
            let words = error.to_string();
            let cause = words.lines().last().unwrap_or_default();
            let cause = cause.trim_start_matches("error: ");
            table.reject(key, format!("\"{key}\" is not a valid regex: {cause}"))
        }
    }
}

fn toml_value(table: TableReader, key: &str) -> Option<Template> {
    let wanted = "a value that JSON has too; put a date in quotes";
    let json = table.read(key, wanted, item_as_json)?;
    Some(Template::of_json(&json.to_string()))
}

fn item_as_json(item: &Item) -> Option<serde_json::Value> {
    value_as_json(&item.clone().into_value().ok()?)
}

fn value_as_json(value: &Value) -> Option<serde_json::Value> {
    match value {
        Value::String(text) => Some(text.value().as_str().into()),
        Value::Integer(number) => Some((*number.value()).into()),
        Value::Float(number) => serde_json::Number::from_f64(*number.value()).map(Into::into),
        Value::Boolean(flag) => Some((*flag.value()).into()),
        Value::Datetime(_) => None,
        Value::Array(items) => items.iter().map(value_as_json).collect(),
        Value::InlineTable(members) => members
            .iter()
            .map(|(key, value)| Some((key, value_as_json(value)?)))
            .collect(),
    }
}
