//! Turns a schema with a union at its root into one plain object.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use super::change::{Change, ChangeKind, Impact, quoted};
use super::defects::is_plain_property_name;
use super::definition::{HostTool, UNION_KEYWORDS};
use crate::analysis::hosts::Source;

/// The members of the root that the new schema keeps.
const KEPT_MEMBERS: [&str; 6] = [
    "$defs",
    "definitions",
    "$schema",
    "additionalProperties",
    "description",
    "title",
];

/// Replaces a union at the schema's root by one object, and explains the union in the description.
pub(super) fn flatten(tool: &mut HostTool, source: Source) {
    let root = &tool.schema;
    let keywords = Vec::from_iter(
        UNION_KEYWORDS
            .into_iter()
            .filter(|key| root.get(key).is_some()),
    );
    if keywords.is_empty() {
        return;
    }
    if let Some(keyword) = keywords.iter().find(|key| !root[key].is_array()) {
        let text = format!("{keyword} at the schema's root is not a list");
        return tool.drop_for(Change::new(
            ChangeKind::InvalidSchema,
            Impact::Lost,
            text,
            source,
        ));
    }
    let mut properties = merged_properties(root);
    let lost_name = properties
        .keys()
        .find(|name| !is_plain_property_name(name))
        .cloned();
    properties.retain(|name, _| is_plain_property_name(name));
    let mut required = required_by_all(root);
    required.retain(|name| properties.contains_key(*name));

    let mut flat = json!({ "type": "object", "properties": properties, "required": required });
    for key in KEPT_MEMBERS {
        if let Some(value) = root.get(key) {
            flat[key] = value.clone();
        }
    }
    if flat.get("additionalProperties").is_none() {
        flat["additionalProperties"] = true.into();
    }
    let explanation = explanation(root);

    tool.schema = flat;
    tool.description = if tool.description.is_empty() {
        explanation
    } else {
        format!("{explanation}\n\n{}", tool.description)
    };
    let mut text = format!(
        "{} at the schema's root becomes one object, and a sentence in the description",
        keywords.join(" and ")
    );
    if let Some(name) = lost_name {
        text += &format!("; the property {} is lost", quoted(&name));
    }
    tool.note(ChangeKind::RootUnion, Impact::Changed, text, source);
}

/// The branches under one keyword of the root. A `$ref` to a definition is followed.
fn branches<'a>(root: &'a Value, keyword: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    let branches = root[keyword].as_array().into_iter().flatten();
    branches.map(|branch| {
        let pointer = branch["$ref"]
            .as_str()
            .and_then(|text| text.strip_prefix('#'));
        pointer
            .and_then(|pointer| root.pointer(pointer))
            .unwrap_or(branch)
    })
}

fn properties_of(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}

fn required_of(schema: &Value) -> impl Iterator<Item = &str> {
    let names = schema["required"].as_array().into_iter().flatten();
    names.filter_map(Value::as_str)
}

/// The properties of the root and of all branches. The first place that has a name defines it,
/// except that the alternatives of one union are joined.
fn merged_properties(root: &Value) -> Map<String, Value> {
    let mut merged = root["properties"].as_object().cloned().unwrap_or_default();
    for keyword in UNION_KEYWORDS {
        // For each name, the different schemas that the branches give it.
        let mut found = Map::new();
        let mut seen = HashSet::new();
        let mut visited = HashSet::new();
        for branch in branches(root, keyword) {
            // Many references may lead to one large definition.
            if !visited.insert(std::ptr::from_ref(branch)) {
                continue;
            }
            for (name, schema) in properties_of(branch) {
                if !merged.contains_key(name)
                    && seen.insert((name, schema.to_string()))
                    && let Value::Array(schemas) = found.entry(name).or_insert(json!([]))
                {
                    schemas.push(schema.clone());
                }
            }
        }
        for (name, mut schemas) in found {
            if keyword == "allOf" || schemas.get(1).is_none() {
                merged.insert(name, schemas[0].take());
            } else {
                merged.insert(name, json!({ "anyOf": schemas }));
            }
        }
    }
    merged
}

/// The names that every valid value must have.
fn required_by_all(root: &Value) -> Vec<&str> {
    let mut required: Vec<_> = required_of(root).collect();
    required.extend(branches(root, "allOf").flat_map(required_of));
    for keyword in ["anyOf", "oneOf"] {
        let mut branches = branches(root, keyword);
        let mut common: Vec<_> = branches.next().into_iter().flat_map(required_of).collect();
        for branch in branches {
            let names: HashSet<_> = required_of(branch).collect();
            common.retain(|name| names.contains(name));
        }
        required.extend(common);
    }
    let mut seen = HashSet::new();
    required.retain(|name| seen.insert(*name));
    required
}

/// The sentence that Claude Code puts before the description.
fn explanation(root: &Value) -> String {
    let (keyword, how_many) = if root.get("oneOf").is_some() {
        ("oneOf", "exactly one")
    } else if root.get("anyOf").is_some() {
        ("anyOf", "at least one")
    } else {
        return "Input constraint: all listed parameters apply together (flattened from a JSON \
                Schema allOf)."
            .to_owned();
    };
    let mut groups = Vec::new();
    let mut seen = HashSet::new();
    for branch in branches(root, keyword) {
        let mut names: Vec<_> = required_of(branch).collect();
        if names.is_empty() {
            names.extend(properties_of(branch).map(|(name, _)| name.as_str()));
        }
        let group = format!("({})", names.join(", "));
        if !names.is_empty() && seen.insert(group.clone()) {
            groups.push(group);
        }
    }
    let start = format!("Input constraint: Provide parameters for {how_many} of");
    if groups.is_empty() {
        format!("{start} the documented parameter groups (flattened from a JSON Schema {keyword}).")
    } else {
        format!("{start}: {}.", groups.join(" or "))
    }
}
