//! The properties of an object schema in a few words each, written like TypeScript.

use std::collections::HashMap;

use serde_json::Value;

use super::{Alternative, ExactValue, MergedSchema, alternatives, items_of};
use crate::protocol::Json;
use crate::text;

/// How many alternatives or allowed values a type names.
const MAX_CHOICES: usize = 8;
/// The most characters that are shown of an allowed or a default value.
const MAX_VALUE: usize = 30;
/// How many types inside of objects and arrays are spelled out for one schema.
const MAX_NESTED_TYPES: usize = 500;
/// How many levels of arrays are spelled out.
const MAX_ARRAY_DEPTH: usize = 4;

/// One property. The texts are not escaped.
pub(crate) struct MemberSignature {
    /// Such as `limit?: integer = 10`. The `?` marks a property that may be left out.
    pub(crate) text: String,
    pub(crate) description: String,
}

/// Writes the types of one schema.
struct TypeWriter<'a> {
    root: &'a ExactValue,
    nested_types_left: usize,
    /// How many arrays enclose the type that is being written.
    array_depth: usize,
}

/// The properties of the schema under `key` of a tool's `definition`. A type spells out `depth`
/// levels of objects.
pub(crate) fn member_signatures(definition: Json, key: &str, depth: usize) -> Vec<MemberSignature> {
    let root = definition
        .get(key)
        .map(ExactValue::from)
        .unwrap_or_default();
    let mut writer = TypeWriter {
        root: &root,
        nested_types_left: MAX_NESTED_TYPES,
        array_depth: 0,
    };
    let ways = alternatives(&[String::new()], &root);
    let ways: Vec<_> = ways
        .iter()
        .map(|way| MergedSchema::new(way, &root))
        .collect();
    writer.members(&ways, depth)
}

impl TypeWriter<'_> {
    /// The properties of all `ways` to satisfy a schema. One is required if every way requires it.
    fn members(&mut self, ways: &[MergedSchema], depth: usize) -> Vec<MemberSignature> {
        let mut properties: Vec<(&str, Vec<Alternative>)> = Vec::new();
        let mut positions = HashMap::new();
        for (name, pointers) in ways.iter().flat_map(MergedSchema::properties) {
            let position = *positions.entry(name).or_insert(properties.len());
            if position == properties.len() {
                properties.push((name, Vec::new()));
            }
            let (_, own_ways) = &mut properties[position];
            if own_ways.len() <= MAX_CHOICES {
                own_ways.extend(alternatives(&pointers, self.root));
            }
        }
        let mut members = Vec::new();
        for (name, own_ways) in properties {
            let is_required = ways.iter().all(|way| requires(way, name));
            let mark = if is_required { "" } else { "?" };
            let mut text = format!("{name}{mark}: {}", self.union(&own_ways, depth));
            let merged = MergedSchema::new(own_ways.first().into_iter().flatten(), self.root);
            if let Some(default) = merged.json("default").filter(|json| json != "null") {
                text += &format!(" = {}", text::shorten(&default, MAX_VALUE));
            }
            let description = merged.string("description").unwrap_or_default();
            members.push(MemberSignature {
                text,
                description: description.to_owned(),
            });
        }
        members
    }

    /// Such as `string | null`.
    fn union(&mut self, ways: &[Alternative], depth: usize) -> String {
        let mut choices = Vec::new();
        for way in ways {
            for choice in self.choices(MergedSchema::new(way, self.root), depth) {
                if choices.len() <= MAX_CHOICES && !choices.contains(&choice) {
                    choices.push(choice);
                }
            }
        }
        if let Some(surplus) = choices.get_mut(MAX_CHOICES) {
            *surplus = "…".to_owned();
        }
        if choices.is_empty() {
            return "any".to_owned();
        }
        choices.join(" | ")
    }

    /// The values or the types that one way allows.
    fn choices(&mut self, schema: MergedSchema, depth: usize) -> Vec<String> {
        let shorten = |value: &Value| text::shorten(&value.to_string(), MAX_VALUE).into_owned();
        if let Some(value) = schema.first("const") {
            return vec![shorten(value)];
        }
        if let Some(values) = schema.first("enum") {
            return items_of(values).map(shorten).collect();
        }
        let mut choices = Vec::new();
        for name in schema.types() {
            choices.push(match name {
                "array" => self.array(&schema, depth),
                "object" => self.object(&schema, depth),
                "any JSON" => "any".to_owned(),
                name => name.to_owned(),
            });
        }
        choices
    }

    fn array(&mut self, schema: &MergedSchema, depth: usize) -> String {
        let pointers: Vec<_> = schema.all("items").map(|(pointer, _)| pointer).collect();
        if pointers.is_empty() || self.array_depth == MAX_ARRAY_DEPTH || !self.may_nest() {
            return "array".to_owned();
        }
        self.array_depth += 1;
        let item = self.union(&alternatives(&pointers, self.root), depth);
        self.array_depth -= 1;
        if item.contains(" | ") && !item.starts_with('{') {
            format!("({item})[]")
        } else {
            format!("{item}[]")
        }
    }

    fn object(&mut self, schema: &MergedSchema, depth: usize) -> String {
        if depth == 0 || schema.first("properties").is_none() || !self.may_nest() {
            return "object".to_owned();
        }
        let members = self.members(std::slice::from_ref(schema), depth - 1);
        let texts: Vec<_> = members.into_iter().map(|member| member.text).collect();
        format!("{{{}}}", texts.join(", "))
    }

    /// Counts one more nested type, and says whether it is within [`MAX_NESTED_TYPES`].
    fn may_nest(&mut self) -> bool {
        self.nested_types_left = self.nested_types_left.saturating_sub(1);
        self.nested_types_left > 0
    }
}

fn requires(schema: &MergedSchema, name: &str) -> bool {
    let mut names = schema
        .all("required")
        .flat_map(|(_, names)| items_of(names));
    names.any(|required| required == name)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn signature(schema: &str, depth: usize) -> String {
        let definition = format!(r#"{{"inputSchema":{schema}}}"#);
        let members = member_signatures(Json::parse(&definition).unwrap(), "inputSchema", depth);
        let texts: Vec<_> = members.into_iter().map(|member| member.text).collect();
        texts.join(", ")
    }

    #[test]
    fn a_signature_has_types_choices_and_defaults() {
        let schema = r##"{"required":["query"],"$defs":{"Unit":{"enum":["c","f"]}},"properties":{
            "query":{"type":"string"},
            "limit":{"type":"integer","default":10},
            "unit":{"$ref":"#/$defs/Unit"},
            "tags":{"anyOf":[{"type":"array","items":{"type":["string","number"]}},{"type":"null"}],"default":null},
            "extra":true}}"##;
        assert_eq!(
            signature(schema, 0),
            r#"query: string, limit?: integer = 10, unit?: "c" | "f", tags?: (string | number)[] | null, extra?: any"#
        );
    }

    #[test]
    fn a_property_of_one_alternative_is_optional() {
        let schema = r#"{"oneOf":[
            {"properties":{"by":{"const":"id"},"id":{"type":"integer"}},"required":["by","id"]},
            {"properties":{"by":{"const":"name"}},"required":["by"]}]}"#;
        assert_eq!(signature(schema, 0), r#"by: "id" | "name", id?: integer"#);
    }

    #[test]
    fn a_recursive_schema_ends() {
        let tree = r##"{"properties":{"children":{"items":{"$ref":"#"}}}}"##;
        assert_eq!(signature(tree, 0), "children?: object[]");
        assert_eq!(signature(tree, 1), "children?: {children?: object[]}[]");
        let list = r##"{"properties":{"a":{"items":{"$ref":"#/properties/a"}}}}"##;
        assert_eq!(signature(list, 0), "a?: array[][][][]");
    }

    #[test]
    fn a_schema_that_is_not_an_object_has_no_members() {
        for schema in ["null", "7", "[]", r#"{"properties":3}"#] {
            assert_eq!(signature(schema, 1), "");
        }
    }
}
