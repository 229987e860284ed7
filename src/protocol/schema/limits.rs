//! Limits that keep a server's schema from using too much time or memory.
//!
//! The `jsonschema` crate caches whether a value is valid, but not its errors. It lists the errors
//! of every branch of a union. So with a recursive schema, the work of listing errors can grow
//! exponentially with the depth of the value.

use std::collections::HashSet;

use serde_json::Value;

use super::references::{ReferenceResolver, subschemas};
use super::{items_of, members_of};

/// Each part of a value may have as many subschemas applied to it as the schema has, and at least
/// this many, before it uses the shared budget.
const MIN_FREE_PER_PART: usize = 64;
/// How many further subschemas may apply, to all parts together.
const SHARED_BUDGET: usize = 10_000;

/// The most subschemas in one schema. A compiled subschema takes some kilobytes.
const MAX_SUBSCHEMAS: usize = 100_000;
/// The most different references in one schema. The time to compile a chain of references grows
/// with the square of its length.
const MAX_TARGETS: usize = 10_000;

/// Fails, with the reason, if the schema is too large to compile.
pub(super) fn check_size(root: &Value) -> Result<(), String> {
    if subschemas(root).nth(MAX_SUBSCHEMAS).is_some() {
        return Err(format!(
            "it is over the limit of {MAX_SUBSCHEMAS} subschemas"
        ));
    }
    let targets: HashSet<_> = subschemas(root)
        .filter_map(|node| node["$ref"].as_str())
        .collect();
    if targets.len() > MAX_TARGETS {
        return Err(format!(
            "it is over the limit of {MAX_TARGETS} different references"
        ));
    }
    Ok(())
}

/// Whether `jsonschema` can list the errors of `value` in a reasonable time.
///
/// The estimate is cautious. It counts every branch, and says no if it cannot resolve a reference.
pub(super) fn can_list_errors(root: &Value, value: &Value) -> bool {
    let mut estimate = CostEstimate {
        resolver: ReferenceResolver::new(root),
        free_per_part: subschemas(root).count().max(MIN_FREE_PER_PART),
        budget_left: SHARED_BUDGET,
    };
    estimate.visit(vec![root], value).is_some()
}

/// Counts how often a subschema would be applied to a part of the value. Its methods return `None`
/// when the cost is too high or unknown.
struct CostEstimate<'a> {
    resolver: ReferenceResolver<'a>,
    free_per_part: usize,
    budget_left: usize,
}

impl<'a> CostEstimate<'a> {
    /// Counts the cost of applying all of `schemas` to `value` and to the values inside it.
    fn visit(&mut self, schemas: Vec<&'a Value>, value: &Value) -> Option<()> {
        let schemas = self.expand(schemas)?;
        if schemas.is_empty() {
            return Some(());
        }
        for (key, member) in members_of(value) {
            let inner = schemas
                .iter()
                .flat_map(|schema| possible_member_schemas(schema, key));
            self.visit(inner.collect(), member)?;
        }
        for (index, item) in items_of(value).enumerate() {
            let inner = schemas
                .iter()
                .filter_map(|schema| possible_item_schema(schema, index));
            self.visit(inner.collect(), item)?;
        }
        Some(())
    }

    /// Adds the subschemas that apply to the same value as `schemas`. A subschema that is reached
    /// in two ways is added twice, since `jsonschema` would apply it twice.
    fn expand(&mut self, mut schemas: Vec<&'a Value>) -> Option<Vec<&'a Value>> {
        let mut expanded = 0;
        while let Some(&node) = schemas.get(expanded) {
            expanded += 1;
            if expanded > self.free_per_part {
                self.budget_left = self.budget_left.checked_sub(1)?;
            }
            for (keyword, value) in members_of(node) {
                match (keyword.as_str(), value) {
                    ("$ref" | "$dynamicRef" | "$recursiveRef", Value::String(reference)) => {
                        schemas.push(self.resolver.resolve(reference)?);
                    }
                    ("allOf" | "anyOf" | "oneOf", Value::Array(branches)) => {
                        schemas.extend(branches)
                    }
                    ("dependentSchemas" | "dependencies", Value::Object(named)) => {
                        schemas.extend(named.values());
                    }
                    ("then" | "else", _) => schemas.push(value),
                    _ => {}
                }
            }
        }
        Some(schemas)
    }
}

/// The subschemas that may apply to the member `key`. Every pattern is assumed to match.
fn possible_member_schemas<'a>(
    schema: &'a Value,
    key: &str,
) -> impl Iterator<Item = &'a Value> + use<'a> {
    let by_name = schema["properties"]
        .get(key)
        .or_else(|| schema.get("additionalProperties"))
        .or_else(|| schema.get("unevaluatedProperties"));
    let by_pattern = members_of(&schema["patternProperties"]).map(|(_, subschema)| subschema);
    by_name.into_iter().chain(by_pattern)
}

/// The subschema that may apply to the item at `index`.
fn possible_item_schema(schema: &Value, index: usize) -> Option<&Value> {
    let by_position = schema["prefixItems"]
        .get(index)
        .or(schema["items"].get(index));
    by_position.or_else(|| {
        ["items", "additionalItems", "unevaluatedItems"]
            .into_iter()
            .map(|keyword| &schema[keyword])
            .find(|subschema| subschema.is_object())
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::protocol::schema::Validator;

    #[test]
    fn a_schema_past_a_limit_is_not_compiled() {
        let error_of =
            |parts: Vec<Value>| Validator::new(&json!({ "allOf": parts })).err().unwrap();
        assert!(error_of(vec![json!({}); MAX_SUBSCHEMAS]).contains("100000 subschemas"));
        let references = (0..=MAX_TARGETS).map(|n| json!({ "$ref": format!("#/allOf/{}", n + 1) }));
        assert!(error_of(references.collect()).contains("10000 different references"));
    }
}
