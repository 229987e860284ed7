//! Reduces a schema to the keywords and the size that a host supports.

use std::collections::{BTreeSet, HashSet};

use percent_encoding::percent_decode_str;
use serde_json::{Map, Value, json};

use super::change::{Change, ChangeKind, Impact, number};
use super::definition::{HostTool, UNION_KEYWORDS, child_schemas, visit_schemas};
use crate::analysis::hosts::Source;
use crate::protocol::schema;
use crate::text;

const TYPES: [&str; 7] = [
    "string", "number", "integer", "boolean", "object", "array", "null",
];
/// The keywords under which a schema keeps the definitions that a `$ref` can point to.
const DEFINITION_TABLES: [&str; 2] = ["$defs", "definitions"];
/// The type of a schema that has none, by the first row that has one of the schema's keywords.
#[rustfmt::skip]
const IMPLIED_TYPES: [(&str, &[&str]); 4] = [
    ("object", &["properties", "required", "additionalProperties"]),
    ("array", &["items", "prefixItems"]),
    ("string", &["enum", "format"]),
    ("number", &["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"]),
];
/// Keywords that say nothing about which arguments are valid.
const LABELS: [&str; 5] = ["$schema", "$id", "$comment", "title", "examples"];
/// In a schema that is too large, the objects and arrays from this depth on become `{}`.
const KEPT_DEPTH: usize = 3;

type SchemaEdit = fn(&mut Value);

/// What a schema loses while it is too large, in order.
const SIZE_STEPS: [(&str, SchemaEdit); 4] = [
    ("descriptions", remove_descriptions),
    ("definitions", remove_definitions),
    ("deep parts", |schema| remove_deep_parts(schema, 0)),
    ("unions", remove_unions),
];

/// Keeps only `keywords` in a tool's schema, and then fits the schema into `max_bytes`.
pub(super) fn reduce(tool: &mut HostTool, keywords: &[&str], max_bytes: usize, source: Source) {
    let mut reducer = KeywordReducer {
        keywords,
        removed: BTreeSet::new(),
        has_guessed_items: false,
    };
    reducer.reduce(&mut tool.schema);
    remove_unused_definitions(&mut tool.schema);
    if let Some(keyword) = malformed_keyword(&mut tool.schema) {
        let text = format!("the host cannot read the value of {keyword} in the schema");
        return tool.drop_for(Change::new(
            ChangeKind::InvalidSchema,
            Impact::Lost,
            text,
            source,
        ));
    }
    let is_label = |key: &String| LABELS.contains(&key.as_str()) || key.starts_with("x-");
    let (labels, others): (Vec<_>, Vec<_>) = reducer.removed.into_iter().partition(is_label);
    for (impact, removed) in [(Impact::Changed, others), (Impact::Routine, labels)] {
        if !removed.is_empty() {
            let text = format!(
                "the schema loses {}",
                text::shorten(&removed.join(", "), 200)
            );
            tool.note(ChangeKind::Keywords, impact, text, source);
        }
    }
    if reducer.has_guessed_items {
        let text = "an array without items becomes an array of strings";
        tool.note(ChangeKind::ArrayWithoutItems, Impact::Changed, text, source);
    }
    fit_to_size(tool, max_bytes, source);
}

/// Removes the unsupported keywords from a schema, and remembers what it has changed.
struct KeywordReducer<'a> {
    keywords: &'a [&'a str],
    removed: BTreeSet<String>,
    has_guessed_items: bool,
}

impl KeywordReducer<'_> {
    fn reduce(&mut self, schema: &mut Value) {
        if schema.is_boolean() {
            *schema = json!({ "type": "string" });
        }
        let Some(node) = schema.as_object_mut() else {
            return;
        };
        for child in child_schemas(node) {
            self.reduce(child);
        }
        for table in DEFINITION_TABLES {
            if let Some(Value::Object(definitions)) = node.get_mut(table) {
                for definition in definitions.values_mut() {
                    self.reduce(definition);
                }
            } else {
                node.shift_remove(table);
            }
        }
        if let Some(value) = node.shift_remove("const") {
            node.insert("enum".to_owned(), json!([value]));
        }
        let is_understood = self.complete_type(node);
        node.retain(|keyword, value| {
            let is_kept = is_understood && self.keywords.contains(&keyword.as_str());
            if !is_kept {
                self.removed.insert(keyword.clone());
            }
            is_kept && !value.is_null()
        });
    }

    /// Gives a schema a type, and the members that the type needs. Returns false if nothing in
    /// the schema says what kind of value it is for.
    fn complete_type(&mut self, node: &mut Map<String, Value>) -> bool {
        let declared = match node.get("type") {
            Some(Value::Array(types)) => types.as_slice(),
            Some(single) => std::slice::from_ref(single),
            None => &[],
        };
        let known = |declared: &Value| TYPES.into_iter().find(|name| declared == name);
        let mut types: Vec<_> = declared.iter().filter_map(known).collect();
        if types.is_empty() {
            if node.contains_key("$ref") || has_any(node, &UNION_KEYWORDS) {
                return true;
            }
            match IMPLIED_TYPES.iter().find(|(_, keys)| has_any(node, keys)) {
                Some((implied, _)) => types.push(implied),
                None => return false,
            }
        }
        if types.contains(&"object") && !node.contains_key("properties") {
            node.insert("properties".to_owned(), json!({}));
        }
        if types.contains(&"array") && !node.contains_key("items") {
            node.insert("items".to_owned(), json!({ "type": "string" }));
            self.has_guessed_items = true;
        }
        let completed = match types[..] {
            [single] => json!(single),
            _ => json!(types),
        };
        node.insert("type".to_owned(), completed);
        true
    }
}

fn has_any(node: &Map<String, Value>, keywords: &[&str]) -> bool {
    keywords.iter().any(|keyword| node.contains_key(*keyword))
}

/// Like [`visit_schemas`], and also visits the definitions of the root.
fn visit_with_definitions(schema: &mut Value, visit: &mut impl FnMut(&mut Map<String, Value>)) {
    visit_schemas(schema, visit);
    for table in DEFINITION_TABLES {
        if let Some(Value::Object(definitions)) = schema.get_mut(table) {
            for definition in definitions.values_mut() {
                visit_schemas(definition, visit);
            }
        }
    }
}

/// A keyword whose value has the wrong type.
fn malformed_keyword(schema: &mut Value) -> Option<String> {
    let is_list_of = |value: &Value, test: fn(&Value) -> bool| {
        value.as_array().is_some_and(|items| items.iter().all(test))
    };
    let is_well_formed = |keyword: &str, value: &Value| match keyword {
        "$ref" | "description" => value.is_string(),
        "enum" => value.is_array(),
        "items" => value.is_object(),
        "minItems" => value.is_u64(),
        "required" => is_list_of(value, Value::is_string),
        "anyOf" | "oneOf" | "allOf" => is_list_of(value, Value::is_object),
        "additionalProperties" => value.is_object() || value.is_boolean(),
        "properties" => value
            .as_object()
            .is_some_and(|properties| properties.values().all(Value::is_object)),
        _ => true,
    };
    let mut malformed = None;
    visit_with_definitions(schema, &mut |node| {
        if let Some((keyword, _)) = node.iter().find(|(key, value)| !is_well_formed(key, value)) {
            malformed = Some(keyword.clone());
        }
    });
    malformed
}

/// The table and the name of the definition that a `$ref` points into.
fn referenced_definition(reference: Option<&Value>) -> Option<(&'static str, String)> {
    let pointer = percent_decode_str(reference?.as_str()?.strip_prefix("#/")?).decode_utf8_lossy();
    let mut steps = pointer.split('/');
    let first_step = steps.next()?;
    let table = DEFINITION_TABLES
        .into_iter()
        .find(|table| *table == first_step)?;
    Some((table, steps.next()?.replace("~1", "/").replace("~0", "~")))
}

fn remove_unused_definitions(root: &mut Value) {
    let mut unvisited = Vec::new();
    visit_schemas(root, &mut |node| {
        unvisited.extend(referenced_definition(node.get("$ref")))
    });
    let mut used = HashSet::new();
    while let Some((table, name)) = unvisited.pop() {
        if used.insert((table, name.clone())) {
            let parts = schema::subschemas(&root[table][&name]);
            unvisited.extend(parts.filter_map(|part| referenced_definition(part.get("$ref"))));
        }
    }
    let Some(root) = root.as_object_mut() else {
        return;
    };
    for table in DEFINITION_TABLES {
        if let Some(Value::Object(definitions)) = root.get_mut(table) {
            definitions.retain(|name, _| used.contains(&(table, name.clone())));
            if definitions.is_empty() {
                root.shift_remove(table);
            }
        }
    }
}

/// Applies the [`SIZE_STEPS`] until the schema has at most `max_bytes`.
fn fit_to_size(tool: &mut HostTool, max_bytes: usize, source: Source) {
    let first_size = tool.schema.to_string().len();
    let mut size = first_size;
    let mut losses = Vec::new();
    for (loss, step) in SIZE_STEPS {
        if size <= max_bytes {
            break;
        }
        step(&mut tool.schema);
        let smaller = tool.schema.to_string().len();
        if smaller < size {
            losses.push(loss);
        }
        size = smaller;
    }
    if !losses.is_empty() {
        let text = format!(
            "the schema has {} bytes, over the limit of {}, and loses its {}",
            number(first_size),
            number(max_bytes),
            losses.join(", ")
        );
        tool.note(ChangeKind::SchemaSize, Impact::Changed, text, source);
    }
}

fn remove_descriptions(schema: &mut Value) {
    visit_with_definitions(schema, &mut |node| {
        node.shift_remove("description");
    });
}

fn remove_definitions(schema: &mut Value) {
    visit_schemas(schema, &mut |node| {
        if referenced_definition(node.get("$ref")).is_some() {
            node.clear();
        }
    });
    if let Some(root) = schema.as_object_mut() {
        root.retain(|keyword, _| !DEFINITION_TABLES.contains(&keyword.as_str()));
    }
}

fn remove_deep_parts(schema: &mut Value, depth: usize) {
    let Some(node) = schema.as_object_mut() else {
        return;
    };
    let has_parts = has_any(
        node,
        &["properties", "items", "additionalProperties", "$ref"],
    ) || has_any(node, &UNION_KEYWORDS);
    if depth >= KEPT_DEPTH && has_parts {
        node.clear();
    }
    for child in child_schemas(node) {
        remove_deep_parts(child, depth + 1);
    }
}

fn remove_unions(schema: &mut Value) {
    visit_schemas(schema, &mut |node| {
        if has_any(node, &UNION_KEYWORDS) {
            node.clear();
        }
    });
}
