//! Finds violations when the `jsonschema` crate would take too long to list them.
//!
//! [`super::limits`] explains when that happens. The search follows references, unions, members and
//! items itself, and applies each subschema to each part of the value only once. A keyword that the
//! search does not follow counts as satisfied. So it can miss a violation, but never invents one.

use std::collections::HashMap;
use std::ptr;

use jsonschema::Draft;
use serde_json::{Map, Value};
use tiny_sort::stable::sort_by;

use super::references::ReferenceResolver;
use super::violation::{self, Violation, ViolationBuilder};
use super::{items_of, members_of, pointer_to};

/// How deep the search may recurse, through references and through the value.
const MAX_DEPTH: usize = 400;
/// How many pairs of a subschema and a part of the value are checked.
const MAX_VISITS: usize = 100_000;
/// How many violations are kept of one such pair.
const MAX_VIOLATIONS: usize = 50;

/// The keywords that [`without_subschemas`] removes. Each holds subschemas or names one.
#[rustfmt::skip]
const REMOVED_KEYWORDS: [&str; 22] = [
    "$schema", "$id", "id", "$ref", "$dynamicRef", "$recursiveRef", "$defs", "definitions",
    "allOf", "anyOf", "oneOf", "not", "if", "then", "else", "contains", "propertyNames",
    "dependentSchemas", "dependencies", "unevaluatedProperties", "unevaluatedItems", "contentSchema",
];

/// Searches the value of `builder` for violations of its schema.
pub(super) fn find_violations(builder: &ViolationBuilder, draft: Draft) -> Vec<Violation> {
    let mut search = ViolationSearch {
        builder,
        draft,
        resolver: ReferenceResolver::new(builder.schema),
        validators: HashMap::new(),
        visited: HashMap::new(),
    };
    let all = search.visit(builder.schema, builder.value, "", 0);
    all.into_iter().map(|found| found.violation).collect()
}

/// A violation, with the facts that help to choose between the branches of a union.
#[derive(Clone)]
struct FoundViolation {
    violation: Violation,
    is_wrong_type_or_constant: bool,
    /// See [`violation::is_wrong_tag`].
    is_wrong_tag: bool,
}

/// The state of one search. Subschemas and parts of the value are identified by their addresses.
struct ViolationSearch<'a> {
    builder: &'a ViolationBuilder<'a>,
    draft: Draft,
    resolver: ReferenceResolver<'a>,
    /// For each subschema, a validator for its own keywords. `None` if they do not compile.
    validators: HashMap<*const Value, Option<jsonschema::Validator>>,
    /// The result for each pair of a subschema and a part of the value.
    visited: HashMap<(*const Value, *const Value), Vec<FoundViolation>>,
}

impl<'a> ViolationSearch<'a> {
    /// Like [`Self::apply`], but remembers the result and keeps to the limits.
    fn visit(
        &mut self,
        schema: &'a Value,
        value: &Value,
        path: &str,
        depth: usize,
    ) -> Vec<FoundViolation> {
        let key = (ptr::from_ref(schema), ptr::from_ref(value));
        if let Some(found) = self.visited.get(&key) {
            return found.clone();
        }
        if depth == MAX_DEPTH || self.visited.len() >= MAX_VISITS {
            return Vec::new();
        }
        // If references lead back here in a circle, they find this empty result and stop.
        self.visited.insert(key, Vec::new());
        let mut found = self.apply(schema, value, path, depth + 1);
        sort_by(&mut found, |a, b| a.violation.cmp(&b.violation));
        found.dedup_by(|a, b| a.violation == b.violation);
        found.truncate(MAX_VIOLATIONS);
        self.visited.insert(key, found.clone());
        found
    }

    /// Checks `value`, which lies at the pointer `path`, against `schema` and its subschemas.
    fn apply(
        &mut self,
        schema: &'a Value,
        value: &Value,
        path: &str,
        depth: usize,
    ) -> Vec<FoundViolation> {
        let mut found = Vec::new();
        if let Some(reference) = schema["$ref"].as_str() {
            if let Some(target) = self.resolver.resolve(reference) {
                found = self.visit(target, value, path, depth);
            }
            // These drafts ignore all other keywords in a schema that has a `$ref`.
            if matches!(self.draft, Draft::Draft4 | Draft::Draft6 | Draft::Draft7) {
                return found;
            }
        }
        found.extend(self.apply_own_keywords(schema, value, path));
        for part in items_of(&schema["allOf"]) {
            found.extend(self.visit(part, value, path, depth));
        }
        for keyword in ["anyOf", "oneOf"] {
            if let Some(union) = schema[keyword].as_array() {
                let branches = union
                    .iter()
                    .map(|branch| self.visit(branch, value, path, depth))
                    .collect();
                found.extend(self.best_branch(branches, path));
            }
        }
        for (key, member) in members_of(value) {
            if let Some(subschema) = member_schema(schema, key) {
                found.extend(self.visit(subschema, member, &pointer_to(path, key), depth));
            }
        }
        for (index, item) in items_of(value).enumerate() {
            if let Some(subschema) = item_schema(schema, index) {
                found.extend(self.visit(subschema, item, &format!("{path}/{index}"), depth));
            }
        }
        found
    }

    /// Lets `jsonschema` check the keywords of `schema` that need no subschema.
    fn apply_own_keywords(
        &mut self,
        schema: &Value,
        value: &Value,
        path: &str,
    ) -> Vec<FoundViolation> {
        let compile = || {
            violation::validation_options()
                .with_draft(self.draft)
                .build(&without_subschemas(schema))
                .ok()
        };
        let Some(validator) = self
            .validators
            .entry(ptr::from_ref(schema))
            .or_insert_with(compile)
        else {
            return Vec::new();
        };
        let mut found = Vec::new();
        for error in validator.iter_errors(value) {
            for violation in self.builder.violations_of(&error, path) {
                found.push(FoundViolation {
                    violation,
                    is_wrong_type_or_constant: violation::is_wrong_type_or_constant(&error),
                    is_wrong_tag: violation::is_wrong_tag(&error),
                });
            }
        }
        found
    }

    /// The violations of the branch that the value at `path` most likely means.
    fn best_branch(
        &self,
        mut branches: Vec<Vec<FoundViolation>>,
        path: &str,
    ) -> Vec<FoundViolation> {
        let rules_out_branch = |found: &FoundViolation| {
            found.is_wrong_type_or_constant && found.violation.path == path
        };
        branches.retain(|branch| !branch.iter().any(rules_out_branch));

        // Only a direct member of the value can be the tag of this union.
        let is_wrong_tag = |found: &FoundViolation| {
            let parent = found
                .violation
                .path
                .rsplit_once('/')
                .map(|(parent, _)| parent);
            found.is_wrong_tag && parent == Some(path)
        };
        let best = branches.into_iter().min_by_key(|branch| {
            let violations = branch.iter().map(|found| &found.violation);
            self.builder
                .branch_mismatch(branch.iter().any(is_wrong_tag), violations)
        });
        best.unwrap_or_else(|| {
            vec![FoundViolation {
                violation: self.builder.fits_no_branch(path),
                is_wrong_type_or_constant: true,
                is_wrong_tag: false,
            }]
        })
    }
}

/// The subschema that certainly applies to the member `key`.
fn member_schema<'a>(schema: &'a Value, key: &str) -> Option<&'a Value> {
    if let Some(property) = schema["properties"].get(key) {
        return Some(property);
    }
    // Patterns are not evaluated here, so with them it is unknown whether `key` is additional.
    if schema.get("patternProperties").is_some() {
        return None;
    }
    schema
        .get("additionalProperties")
        .filter(|additional| additional.is_object())
}

/// The subschema that certainly applies to the item at `index`.
fn item_schema(schema: &Value, index: usize) -> Option<&Value> {
    schema["prefixItems"]
        .get(index)
        .or(schema["items"].get(index))
        .or(schema.get("items").filter(|items| items.is_object()))
}

/// A copy of `schema` that checks only the value itself, and not the members or items in it.
///
/// The subschemas of members and items become `{}`. Their keywords stay, because
/// `"additionalProperties": false` depends on the names in `properties`.
fn without_subschemas(schema: &Value) -> Value {
    let Some(keywords) = schema.as_object() else {
        return schema.clone();
    };
    let accept_all = || Value::Object(Map::new());
    let mut copy = Map::new();
    for (keyword, value) in keywords {
        let value = match (keyword.as_str(), value) {
            (keyword, _) if REMOVED_KEYWORDS.contains(&keyword) => continue,
            ("properties" | "patternProperties", Value::Object(named)) => {
                named.keys().map(|name| (name, accept_all())).collect()
            }
            ("items" | "prefixItems", Value::Array(items)) => {
                vec![accept_all(); items.len()].into()
            }
            ("items" | "additionalItems" | "additionalProperties", Value::Object(_)) => {
                accept_all()
            }
            _ => value.clone(),
        };
        copy.insert(keyword.clone(), value);
    }
    copy.into()
}
