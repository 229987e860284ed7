//! Checking a value against a schema.

use std::fmt;

use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind as Kind;
use serde_json::Value;

use super::effort;
use crate::text;

const TOO_DEEP: &str = "something inside is invalid, but too deep in the schema to say where";

pub(crate) struct Validator {
    compiled: jsonschema::Validator,
    schema: Value,
}

/// One way in which a value breaks its schema.
pub(crate) struct Violation {
    /// A JSON Pointer into the value.
    pub(crate) path: String,
    pub(crate) problem: String,
}

impl Validator {
    /// Fails, with the reason, if the schema is broken or refers to another document.
    pub(crate) fn new(schema: &Value) -> Result<Self, String> {
        // Since 2019-09 a format is only an annotation, and SDKs differ on the earlier drafts.
        let options = jsonschema::options().offline().should_validate_formats(false);
        let compiled = options.build(schema).map_err(|error| error.to_string())?;
        Ok(Self { compiled, schema: schema.clone() })
    }

    pub(crate) fn first_violation(&self, value: &Value) -> Option<Violation> {
        let first = || self.compiled.validate(value).err().iter().map(Violation::from).collect();
        self.explain(value, first).pop()
    }

    /// Every violation, each at the field that is to blame, even if that is missing.
    ///
    /// Of a union it takes the likeliest branch, and prefers one whose fields `is_shown`.
    pub(crate) fn violations(
        &self,
        value: &Value,
        is_shown: &dyn Fn(&str) -> bool,
    ) -> Vec<Violation> {
        let errors = || self.compiled.iter_errors(value);
        self.explain(value, || errors().flat_map(|error| blame(&error, is_shown)).collect())
    }

    /// Calls `list` only if `value` is invalid and that will not take for ever.
    fn explain(&self, value: &Value, list: impl FnOnce() -> Vec<Violation>) -> Vec<Violation> {
        if self.compiled.is_valid(value) {
            Vec::new()
        } else if effort::can_list_errors(&self.schema, value) {
            list()
        } else {
            vec![Violation { path: String::new(), problem: TOO_DEEP.to_owned() }]
        }
    }
}

fn blame(error: &ValidationError, is_shown: &dyn Fn(&str) -> bool) -> Vec<Violation> {
    let path = error.instance_path().to_string();
    let at = |key: &str, problem: &str| Violation {
        path: pointer_to(&path, key),
        problem: problem.to_owned(),
    };
    match error.kind() {
        Kind::Required { property } => vec![at(property.as_str().unwrap_or_default(), "required")],
        Kind::AdditionalProperties { unexpected } | Kind::UnevaluatedProperties { unexpected } => {
            unexpected.iter().map(|key| at(key, "the schema allows no such key")).collect()
        }
        Kind::AnyOf { context } | Kind::OneOfNotValid { context } => {
            let is_other_value = |it: &ValidationError| {
                matches!(it.kind(), Kind::Type { .. } | Kind::Constant { .. })
                    && it.instance_path() == error.instance_path()
            };
            let is_other_tag = |it: &ValidationError| match it.kind() {
                Kind::Enum { options } => options.as_array().is_some_and(|all| all.len() == 1),
                kind => matches!(kind, Kind::Constant { .. }),
            };
            let fitting = context.iter().filter(|branch| !branch.iter().any(is_other_value));
            let ranked = fitting.map(|branch| {
                let found: Vec<_> = branch.iter().flat_map(|it| blame(it, is_shown)).collect();
                let hidden = found.iter().filter(|it| !is_shown(&it.path)).count();
                ((branch.iter().any(is_other_tag), hidden, found.len()), found)
            });
            ranked.min_by_key(|(rank, _)| *rank).map_or_else(
                || {
                    let problem =
                        format!("{} is none of the allowed types or values", shown(error));
                    vec![Violation { path: path.clone(), problem }]
                },
                |(_, found)| found,
            )
        }
        _ => vec![error.into()],
    }
}

fn shown(error: &ValidationError) -> String {
    text::shorten(&error.instance().to_string(), 40).into_owned()
}

/// The JSON Pointer to a member of what `parent` points to.
pub(crate) fn pointer_to(parent: &str, key: &str) -> String {
    format!("{parent}/{}", key.replace('~', "~0").replace('/', "~1"))
}

impl From<&ValidationError<'_>> for Violation {
    fn from(error: &ValidationError) -> Self {
        let problem = error.masked_with(shown(error)).to_string();
        let problem = text::shorten(&problem, 200).into_owned();
        Self { path: error.instance_path().to_string(), problem }
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let path = if self.path.is_empty() { "the top level" } else { &self.path };
        write!(f, "at {}, {}", text::shorten(path, 120), self.problem)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// A recursive union, whose tags come after the recursion, or before it, or are missing.
    fn trees() -> Vec<Value> {
        let mut trees = Vec::new();
        for (union, to) in [("anyOf", "#/$defs/e"), ("oneOf", "#/$defs/e"), ("anyOf", "#e")] {
            for keys in [&["x", "op"][..], &["op", "x"], &["x"]] {
                for closing in ["title", "additionalProperties", "unevaluatedProperties"] {
                    let branch = |op: &str| {
                        let of = |key: &str| {
                            if key == "x" { json!({ "$ref": to }) } else { json!({ "const": op }) }
                        };
                        let properties: Value = keys.iter().map(|key| (*key, of(key))).collect();
                        let mut branch = json!({ "type": "object", "properties": properties });
                        branch[closing] = if closing == "title" {
                            json!(op)
                        } else {
                            json!({ "type": "string" })
                        };
                        branch
                    };
                    let mut branches = ["not", "neg", "abs", "sin"].map(branch).to_vec();
                    branches.push(json!({ "type": "integer" }));
                    trees.push(json!({ "$ref": to, "$defs": { "e": { "$anchor": "e", union: branches } } }));
                }
            }
        }
        trees
    }

    fn nested(depth: usize, leaf: Value) -> Value {
        (0..depth).fold(leaf, |x, _| json!({ "x": x, "op": "sin" }))
    }

    #[test]
    fn errors_that_would_multiply_are_not_listed() {
        for schema in trees() {
            let validator = Validator::new(&schema).unwrap();
            let all = |value| validator.violations(&value, &|_| true);
            let deep = nested(40, json!("bad"));
            assert_eq!(validator.first_violation(&deep).unwrap().problem, TOO_DEEP);
            assert_eq!(all(deep)[0].problem, TOO_DEEP);
            assert_eq!(all(nested(3, json!("bad")))[0].path, "/x/x/x", "{schema}");
            // Without tags, more than one branch of a oneOf fits.
            let e = &schema["$defs"]["e"];
            let is_valid = e["oneOf"].is_null() || e["oneOf"][0]["properties"]["op"].is_object();
            assert_eq!(all(nested(40, json!(1))).is_empty(), is_valid, "{schema}");
        }
    }

    #[test]
    fn a_large_value_still_has_its_error_placed() {
        let schema = json!({ "items": { "anyOf": [{ "type": "integer" }, { "type": "null" }] } });
        let value = (0..20_000).map(Value::from).chain([json!("bad")]).collect();
        let violation = Validator::new(&schema).unwrap().first_violation(&value);
        assert_eq!(violation.unwrap().path, "/20000");
    }
}
