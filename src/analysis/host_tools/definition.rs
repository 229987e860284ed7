//! One tool as a host changes it, and the smaller steps that rewrite a tool.
//!
//! `ToolStep` in `handling.rs` describes each step, under a name like that of its method here.

use std::borrow::Cow;
use std::sync::LazyLock;

use icu_normalizer::ComposingNormalizerBorrowed;
use regex::Regex;
use serde_json::{Map, Value, json};

use super::change::{Change, ChangeKind, Impact, number, quoted};
use crate::analysis::hosts::Source;
use crate::protocol::{Json, JsonBuf, schema};
use crate::text;

pub(super) const UNION_KEYWORDS: [&str; 3] = ["anyOf", "oneOf", "allOf"];

/// Format characters, private characters, and code points that have no character.
static INVISIBLE: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"[\p{Cf}\p{Co}\p{Cn}]"));

/// A tool as a host hands it on, or the reason why the host does not.
#[derive(Clone, Debug)]
pub(crate) struct HostTool {
    /// The definition as the server wrote it.
    pub(crate) original: JsonBuf,
    pub(crate) original_name: String,
    /// The name by which the model calls the tool.
    pub(crate) name: String,
    pub(crate) description: String,
    /// The inputSchema. Null if the definition has none.
    pub(crate) schema: Value,
    pub(crate) is_dropped: bool,
    /// If the tool is dropped, this holds only the reason.
    pub(crate) changes: Vec<Change>,
}

impl HostTool {
    /// A tool that no step has changed yet.
    pub(super) fn new(original: &JsonBuf) -> Self {
        let [name, description, input] =
            original.view().pick(["name", "description", "inputSchema"]);
        let text =
            |json: Option<Json>| json.and_then(Json::string).unwrap_or_default().into_owned();
        let schema = match input {
            // A schema that is nested too deeply to read is not judged.
            Some(input) => schema::value_of(input).unwrap_or_else(|| json!({ "type": "object" })),
            None => Value::Null,
        };
        Self {
            original: original.clone(),
            original_name: text(name),
            name: text(name),
            description: text(description),
            schema,
            is_dropped: false,
            changes: Vec::new(),
        }
    }

    /// What the model gets, under the keys that MCP uses.
    pub(crate) fn definition(&self) -> Value {
        json!({ "name": self.name, "description": self.description, "inputSchema": self.schema })
    }

    /// The greatest impact among the changes.
    pub(crate) fn impact(&self) -> Impact {
        let impacts = self.changes.iter().map(|change| change.impact);
        impacts.max().unwrap_or(Impact::Routine)
    }

    /// Records a change that a step has made.
    pub(super) fn note(
        &mut self,
        kind: ChangeKind,
        impact: Impact,
        text: impl Into<String>,
        source: Source,
    ) {
        self.changes.push(Change::new(kind, impact, text, source));
    }

    /// Drops the tool. The reason replaces all earlier changes.
    pub(super) fn drop_for(&mut self, reason: Change) {
        self.is_dropped = true;
        self.changes = vec![reason];
    }

    pub(super) fn hide_if_for_apps(&mut self, source: Source) {
        let Some(visibility) = self.original.view().at(&["_meta", "ui", "visibility"]) else {
            return;
        };
        let is_for_model = visibility
            .items()
            .any(|item| item.string().as_deref() == Some("model"));
        if visibility.text().starts_with('[') && !is_for_model {
            let text = "the server hides the tool from the model, by _meta.ui.visibility";
            self.drop_for(Change::new(
                ChangeKind::Visibility,
                Impact::Routine,
                text,
                source,
            ));
        }
    }

    pub(super) fn normalize_unicode(&mut self, source: Source) {
        let mut has_changed = normalize_text(&mut self.name);
        has_changed |= normalize_text(&mut self.description);
        has_changed |= normalize_value(&mut self.schema);
        if has_changed {
            let text = "invisible characters are removed, and characters such as … become plain";
            self.note(ChangeKind::Characters, Impact::Routine, text, source);
        }
    }

    pub(super) fn remove_null_members(&mut self) {
        if let Some(root) = self.schema.as_object_mut() {
            root.retain(|_, value| !value.is_null());
        }
    }

    pub(super) fn remove_from_root(&mut self, keywords: &[&str], source: Source) {
        let Some(root) = self.schema.as_object_mut() else {
            return;
        };
        let mut removed = Vec::new();
        for &keyword in keywords {
            if root.shift_remove(keyword).is_some() {
                removed.push(keyword);
            }
        }
        if !removed.is_empty() {
            let text = format!("the schema's root loses {}", removed.join(", "));
            self.note(ChangeKind::RootUnion, Impact::Changed, text, source);
        }
    }

    pub(super) fn remove_undefined_required(&mut self, source: Source) {
        let mut removed = Vec::new();
        visit_schemas(&mut self.schema, &mut |node| {
            let (Some(Value::Object(properties)), Some(Value::Array(required))) =
                (node.get("properties"), node.get("required"))
            else {
                return;
            };
            let is_defined = |name: &Value| {
                name.as_str()
                    .is_some_and(|name| properties.contains_key(name))
            };
            let (defined, undefined): (Vec<_>, Vec<_>) =
                required.iter().cloned().partition(is_defined);
            if node.get("type").is_some_and(|kind| kind == "object") {
                removed.extend(undefined);
                node.insert("required".to_owned(), defined.into());
            }
        });
        if let Some(name) = removed.first().and_then(Value::as_str) {
            let text = format!(
                "{} is no longer required, because properties does not have it",
                quoted(name)
            );
            self.note(ChangeKind::SchemaRoot, Impact::Changed, text, source);
        }
    }

    pub(super) fn add_empty_properties(&mut self) {
        if self.schema.is_object() && self.schema["properties"].is_null() {
            self.schema["properties"] = json!({});
        }
    }

    pub(super) fn close_root(&mut self, source: Source) {
        let Some(root) = self.schema.as_object_mut() else {
            return;
        };
        let earlier = root.insert("additionalProperties".to_owned(), false.into());
        if earlier == Some(Value::Bool(false)) {
            return;
        }
        let root = &self.schema;
        let mut branches = UNION_KEYWORDS
            .iter()
            .filter_map(|keyword| root[keyword].as_array())
            .flatten();
        let adds_arguments = |node: &Value| {
            let mut names = node["properties"]
                .as_object()
                .into_iter()
                .flat_map(Map::keys);
            node.get("$ref").is_some()
                || node.get("patternProperties").is_some()
                || names.any(|name| root["properties"].get(name).is_none())
        };
        let had_schema = matches!(earlier, Some(Value::Object(keywords)) if !keywords.is_empty());
        if had_schema || adds_arguments(root) || branches.any(adds_arguments) {
            let text = "additionalProperties becomes false, which forbids the arguments that are \
                        not in the root's properties";
            self.note(ChangeKind::SchemaRoot, Impact::Changed, text, source);
        } else {
            let text = "additionalProperties becomes false";
            self.note(ChangeKind::SchemaRoot, Impact::Routine, text, source);
        }
    }

    pub(super) fn add_flag(&mut self, name: &str, description: &str, source: Source) {
        self.add_empty_properties();
        let Some(Value::Object(properties)) = self.schema.get_mut("properties") else {
            return;
        };
        let flag = json!({ "type": "boolean", "description": description });
        if properties.insert(name.to_owned(), flag).is_some() {
            let text = format!("the property {name} is replaced by the host's own");
            self.note(ChangeKind::PropertyName, Impact::Changed, text, source);
        } else {
            let text = format!("the property {name} is added");
            self.note(ChangeKind::SchemaRoot, Impact::Routine, text, source);
        }
    }

    pub(super) fn use_nullable(&mut self, source: Source) {
        if rewrite_nullable_types(&mut self.schema) {
            let text = "a type that allows null is written with nullable";
            self.note(ChangeKind::Keywords, Impact::Routine, text, source);
        }
    }

    pub(super) fn fill_description(&mut self, filler: &str, source: Source) {
        if self.description.is_empty() {
            filler.clone_into(&mut self.description);
            let text = format!("the empty description becomes {filler}");
            self.note(ChangeKind::Description, Impact::Routine, text, source);
        }
    }

    pub(super) fn cut_description(&mut self, limit: usize, mark: &str, source: Source) {
        let units: Vec<u16> = self.description.encode_utf16().collect();
        if units.len() > limit {
            self.description = String::from_utf16_lossy(&units[..limit]) + mark;
            let text = format!(
                "the description is cut from {} to {} characters",
                number(units.len()),
                number(limit)
            );
            self.note(ChangeKind::Description, Impact::Changed, text, source);
        }
    }
}

/// Applies NFKC and removes invisible characters. Returns whether the text has changed.
fn normalize_text(text: &mut String) -> bool {
    if text.is_ascii() {
        return false;
    }
    let normalized = ComposingNormalizerBorrowed::new_nfkc().normalize(text);
    let visible = Cow::into_owned(INVISIBLE.replace_all(&normalized, ""));
    let has_changed = visible != *text;
    *text = visible;
    has_changed
}

/// Normalizes every key and string. Returns whether any has changed.
fn normalize_value(value: &mut Value) -> bool {
    let mut has_changed = false;
    match value {
        Value::String(text) => has_changed = normalize_text(text),
        Value::Array(items) => {
            for item in items {
                has_changed |= normalize_value(item);
            }
        }
        Value::Object(members) => {
            for (mut key, mut member) in std::mem::take(members) {
                has_changed |= normalize_text(&mut key);
                has_changed |= normalize_value(&mut member);
                members.insert(key, member);
            }
        }
        _ => {}
    }
    has_changed
}

/// Writes each type such as `["string","null"]` with `nullable`, even inside a default. Returns
/// whether there was such a type.
fn rewrite_nullable_types(value: &mut Value) -> bool {
    let mut has_changed = false;
    if let Some([first, second]) = value["type"].as_array().map(Vec::as_slice) {
        let (null, other) = if first == "null" {
            (first, second)
        } else {
            (second, first)
        };
        if null == "null" && other.is_string() {
            value["type"] = other.clone();
            value["nullable"] = true.into();
            has_changed = true;
        }
    }
    let children: Vec<&mut Value> = match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(members) => members.values_mut().collect(),
        _ => Vec::new(),
    };
    for child in children {
        has_changed |= rewrite_nullable_types(child);
    }
    has_changed
}

/// The schemas that describe the parts or the alternatives of a value. Definitions are not included.
pub(super) fn child_schemas(node: &mut Map<String, Value>) -> Vec<&mut Value> {
    let mut children = Vec::new();
    for (keyword, value) in node {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(properties)) => children.extend(properties.values_mut()),
            ("items" | "anyOf" | "oneOf" | "allOf", Value::Array(items)) => children.extend(items),
            ("items", value) => children.push(value),
            ("additionalProperties", value) if value.is_object() => children.push(value),
            _ => {}
        }
    }
    children
}

/// Calls `visit` for a schema, and then for all of its [`child_schemas`] at any depth.
pub(super) fn visit_schemas(schema: &mut Value, visit: &mut impl FnMut(&mut Map<String, Value>)) {
    if let Some(node) = schema.as_object_mut() {
        visit(node);
        for child in child_schemas(node) {
            visit_schemas(child, visit);
        }
    }
}
