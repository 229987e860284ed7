//! Expands `$ref`, `allOf`, `anyOf` and `oneOf` into the alternative ways to satisfy a schema.
//!
//! A subschema is identified by its JSON Pointer from the root schema.

use std::collections::HashMap;

use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};

use super::{ExactValue, pointer_to};

/// How deep references and unions may nest for one value.
const MAX_DEPTH: usize = 48;
/// How many subschemas one expansion may visit, repeats included.
const MAX_VISITS: usize = 10_000;
/// How many alternatives one value may have. Each union multiplies their number.
const MAX_ALTERNATIVES: usize = 500;

/// The pointers of subschemas that all apply to one value, outermost first.
pub(crate) type Alternative = Vec<String>;

/// The ways to satisfy all of the subschemas at `pointers`. The list is empty if there are too many.
pub(crate) fn alternatives(pointers: &[String], root: &Value) -> Vec<Alternative> {
    let mut visits_left = MAX_VISITS;
    let all = pointers.iter().try_fold(vec![Vec::new()], |all, pointer| {
        combine(&all, &expand(pointer, root, MAX_DEPTH, &mut visits_left)?)
    });
    all.unwrap_or_default()
}

/// The alternatives of one subschema, or `None` if a limit is reached.
fn expand(
    pointer: &str,
    root: &Value,
    depth_left: usize,
    visits_left: &mut usize,
) -> Option<Vec<Alternative>> {
    let node = root.pointer(pointer)?;
    let depth_left = depth_left.checked_sub(1)?;
    *visits_left = visits_left.checked_sub(1)?;
    let branches = |keyword: &'static str| {
        let count = node[keyword].as_array().map_or(0, Vec::len);
        (0..count).map(move |index| format!("{pointer}/{keyword}/{index}"))
    };
    let mut all = vec![vec![pointer.to_owned()]];
    for part in reference_target(node, root)
        .into_iter()
        .chain(branches("allOf"))
    {
        all = combine(&all, &expand(&part, root, depth_left, visits_left)?)?;
    }
    for keyword in ["anyOf", "oneOf"] {
        let mut union = Vec::new();
        for branch in branches(keyword) {
            union.extend(expand(&branch, root, depth_left, visits_left)?);
        }
        if !union.is_empty() {
            all = combine(&all, &union)?;
        }
    }
    Some(all)
}

/// Joins each alternative on the left with each on the right, unless that makes too many.
fn combine(left: &[Alternative], right: &[Alternative]) -> Option<Vec<Alternative>> {
    if left.len() * right.len() > MAX_ALTERNATIVES {
        return None;
    }
    let mut pairs = Vec::new();
    for outer in left {
        for inner in right {
            pairs.push([&outer[..], inner].concat());
        }
    }
    Some(pairs)
}

/// The pointer in the `$ref` of `node`, if it points to something in `root`.
pub(crate) fn reference_target(node: &Value, root: &Value) -> Option<String> {
    let fragment = node["$ref"].as_str()?.strip_prefix('#')?;
    let pointer = percent_decode_str(fragment).decode_utf8_lossy();
    root.pointer(&pointer).map(|_| pointer.into_owned())
}

/// Subschemas that all apply to one value, read as if they were one schema.
pub(crate) struct MergedSchema<'a> {
    pub(crate) root: &'a ExactValue,
    /// Each subschema with its pointer, outermost first.
    pub(crate) parts: Vec<(&'a str, &'a Value)>,
}

impl<'a> MergedSchema<'a> {
    pub(crate) fn new(
        pointers: impl IntoIterator<Item = &'a String>,
        root: &'a ExactValue,
    ) -> Self {
        let parts = pointers
            .into_iter()
            .filter_map(|pointer| Some((pointer.as_str(), root.pointer(pointer)?)))
            .collect();
        Self { root, parts }
    }

    /// Every value that the subschemas give to `keyword`, each with its pointer.
    pub(crate) fn all(&self, keyword: &'static str) -> impl Iterator<Item = (String, &'a Value)> {
        self.parts.iter().filter_map(move |(pointer, node)| {
            let value = node.get(keyword)?;
            Some((format!("{pointer}/{keyword}"), value))
        })
    }

    /// The outermost value of `keyword`.
    pub(crate) fn first(&self, keyword: &str) -> Option<&'a Value> {
        self.parts.iter().find_map(|(_, node)| node.get(keyword))
    }

    /// The outermost value of `keyword`, if it is a string.
    pub(crate) fn string(&self, keyword: &str) -> Option<&'a str> {
        self.first(keyword)?.as_str()
    }

    /// The outermost value of `keyword` as JSON text, with numbers spelled as in the schema.
    pub(crate) fn json(&self, keyword: &'static str) -> Option<String> {
        let (pointer, _) = self.all(keyword).next()?;
        self.root.json_at(&pointer)
    }

    /// Each property's name with the pointers of its subschemas, in order of first appearance.
    pub(crate) fn properties(&self) -> Vec<(&'a str, Vec<String>)> {
        let mut properties: Vec<(&str, Vec<String>)> = Vec::new();
        let mut positions = HashMap::new();
        for (pointer, members) in self.all("properties") {
            for name in members.as_object().into_iter().flat_map(Map::keys) {
                let position = *positions.entry(name).or_insert(properties.len());
                if position == properties.len() {
                    properties.push((name, Vec::new()));
                }
                properties[position].1.push(pointer_to(&pointer, name));
            }
        }
        properties
    }

    /// The types that every subschema allows. If none states a type, the keywords suggest one.
    pub(crate) fn types(&self) -> Vec<&'a str> {
        let stated = self.all("type").map(|(_, value)| {
            let names = value
                .as_array()
                .map_or(std::slice::from_ref(value), Vec::as_slice);
            names.iter().filter_map(Value::as_str).collect()
        });
        if let Some(common) = stated.reduce(common_types) {
            return common;
        }
        let has_any =
            |keywords: &[&str]| keywords.iter().any(|keyword| self.first(keyword).is_some());
        if has_any(&["properties", "additionalProperties", "required"]) {
            vec!["object"]
        } else if has_any(&["items", "prefixItems"]) {
            vec!["array"]
        } else {
            vec!["any JSON"]
        }
    }
}

/// The types that both lists allow. An integer is also a number.
fn common_types<'a>(left: Vec<&'a str>, right: Vec<&'a str>) -> Vec<&'a str> {
    let is_numeric = |name: &&str| matches!(*name, "number" | "integer");
    let mut common = Vec::new();
    for name in left {
        if right.contains(&name) {
            common.push(name);
        } else if is_numeric(&name) && right.iter().any(is_numeric) {
            common.push("integer");
        }
    }
    common
}
