//! The JSON Schemas that servers publish for their tools, and the structure that the specification
//! gives to results. Start with [`Validator`] and [`check_result`].
//!
//! A `$ref` to another document is never fetched.

mod alternatives;
mod canonical;
mod defaults;
mod dialect;
mod exact;
mod headers;
mod limits;
mod references;
mod results;
mod search;
mod shape;
mod signature;
mod validate;
mod violation;

use serde_json::Value;

pub(crate) use self::alternatives::{Alternative, MergedSchema, alternatives, reference_target};
pub(crate) use self::canonical::canonical;
pub(crate) use self::defaults::defaults;
pub(crate) use self::dialect::{Dialect, invalid_place};
pub(crate) use self::exact::{ExactValue, ValueLimit, is_same_value, value_of};
pub(crate) use self::headers::MirroredArgument;
pub(crate) use self::references::{dangling_reference, subschemas};
pub(crate) use self::results::check_result;
pub(crate) use self::shape::ShapeMismatch;
pub(crate) use self::signature::member_signatures;
pub(crate) use self::validate::Validator;
pub(crate) use self::violation::Violation;

/// How many references [`Schema::get`] follows. Without a limit, a recursive schema would loop.
const MAX_DEPTH: usize = 8;

/// Keywords whose value maps names to schemas.
const SCHEMA_MAP_KEYWORDS: [&str; 6] = [
    "properties",
    "patternProperties",
    "dependentSchemas",
    "dependencies",
    "$defs",
    "definitions",
];
/// Keywords whose value is plain data. The keys inside such a value are not keywords.
const DATA_KEYWORDS: [&str; 4] = ["const", "default", "enum", "examples"];

/// A subschema, together with the root schema that its references point into.
#[derive(Clone, Copy)]
pub(crate) struct Schema<'a> {
    root: &'a Value,
    node: &'a Value,
}

/// One property of an object schema.
pub(crate) struct Property<'a> {
    pub(crate) name: &'a str,
    pub(crate) schema: Schema<'a>,
}

impl<'a> Schema<'a> {
    pub(crate) fn new(root: &'a Value) -> Self {
        Self { root, node: root }
    }

    /// The value of `keyword` in this schema, or else in the schema that this one refers to.
    pub(crate) fn get(self, keyword: &str) -> Option<&'a Value> {
        std::iter::successors(Some(self.node), |node| self.delegate_of(node))
            .take(MAX_DEPTH)
            .find_map(|node| node.get(keyword))
    }

    /// The target of the `$ref` in `node`, or else the first branch whose type is not null.
    fn delegate_of(self, node: &'a Value) -> Option<&'a Value> {
        if let Some(reference) = node["$ref"].as_str() {
            return self.root.pointer(reference.strip_prefix('#')?);
        }
        ["allOf", "anyOf", "oneOf"]
            .into_iter()
            .flat_map(|keyword| items_of(&node[keyword]))
            .find(|branch| branch["type"] != "null")
    }

    /// The schema's type. Of several types, this is the first that is not null.
    pub(crate) fn kind(self) -> Option<&'a str> {
        match self.get("type") {
            Some(Value::Array(kinds)) => kinds
                .iter()
                .filter_map(Value::as_str)
                .find(|kind| *kind != "null"),
            Some(kind) => kind.as_str(),
            None => self.get("properties").map(|_| "object"),
        }
    }

    /// The properties of an object schema, in their order.
    pub(crate) fn properties(self) -> impl Iterator<Item = Property<'a>> {
        let properties = self
            .get("properties")
            .and_then(Value::as_object)
            .into_iter()
            .flatten();
        properties.map(move |(name, node)| Property {
            name,
            schema: Self { node, ..self },
        })
    }
}

/// The JSON Pointer to the member `key` of the object at the pointer `parent`.
pub(crate) fn pointer_to(parent: &str, key: &str) -> String {
    format!("{parent}/{}", key.replace('~', "~0").replace('/', "~1"))
}

/// The members of an object; nothing for other values.
fn members_of(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// The items of an array; nothing for other values.
fn items_of(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
