//! Checks a value against a JSON Schema.

use serde_json::Value;

use super::exact::{ExactValue, ValueLimit};
use super::violation::{self, Violation, ViolationBuilder};
use super::{limits, search};

/// The problem that is reported when a value is invalid, but the search finds no violation.
const TOO_DEEP: &str = "something inside is invalid, but too deep in the schema to say where";

/// A compiled schema. It wraps the `jsonschema` crate, and adds limits and clearer messages.
pub(crate) struct Validator {
    compiled: jsonschema::Validator,
    schema: ExactValue,
}

impl Validator {
    /// Compiles a schema. This fails if it is invalid, too large or refers to another document.
    pub(crate) fn new(schema: &Value) -> Result<Self, String> {
        Self::exact(schema.clone().into())
    }

    /// Like [`Self::new`], but messages quote the schema's numbers as they were written.
    pub(crate) fn exact(schema: ExactValue) -> Result<Self, String> {
        limits::check_size(&schema)?;
        let compiled = violation::validation_options()
            .build(&schema)
            .map_err(|error| error.to_string())?;
        Ok(Self { compiled, schema })
    }

    /// The first way in which `value` breaks the schema, or `None` if `value` is valid.
    pub(crate) fn first_violation(&self, value: &Value) -> Option<Violation> {
        if self.compiled.is_valid(value) {
            return None;
        }
        let builder = ViolationBuilder {
            schema: &self.schema,
            value: &value.clone().into(),
            is_shown: &|_| true,
        };
        if !limits::can_list_errors(&self.schema, value) {
            return self.search(&builder).into_iter().next();
        }
        let error = self.compiled.validate(value).err()?;
        Some(builder.describe(&error, error.instance_path().to_string()))
    }

    /// Every violation, each at the field that causes it, even if that field is missing.
    ///
    /// For a union, these are the violations of the branch that `value` most likely means.
    /// `is_shown` says whether the user can see the field at a pointer, and a branch with such
    /// fields is preferred. A part that cannot be checked is reported as a violation too.
    pub(crate) fn violations(
        &self,
        value: &ExactValue,
        is_shown: &dyn Fn(&str) -> bool,
    ) -> Vec<Violation> {
        let mut found = Vec::new();
        if !self.compiled.is_valid(value) {
            let builder = ViolationBuilder {
                schema: &self.schema,
                value,
                is_shown,
            };
            if limits::can_list_errors(&self.schema, value) {
                for error in self.compiled.iter_errors(value) {
                    found.extend(builder.violations_of(&error, ""));
                }
            } else {
                found = self.search(&builder);
            }
            found.retain(|violation| !value.has_placeholder_at(&violation.path));
        }
        for (path, limit) in value.placeholders() {
            let problem = match limit {
                ValueLimit::TooLarge => "not checked: too large for a 64-bit float",
                ValueLimit::TooDeep => "not checked: nested too deeply",
            };
            found.push(Violation {
                path: path.to_owned(),
                problem: problem.to_owned(),
            });
        }
        found
    }

    /// At least one violation of an invalid value whose errors `jsonschema` cannot list in time.
    fn search(&self, builder: &ViolationBuilder) -> Vec<Violation> {
        let mut found = search::find_violations(builder, self.compiled.draft());
        if found.is_empty() {
            found.push(Violation {
                path: String::new(),
                problem: TOO_DEEP.to_owned(),
            });
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Schemas for an expression whose operand `x` is an expression again. The tag `op` comes
    /// after the operand, or before it, or is missing.
    fn recursive_unions() -> Vec<Value> {
        let mut schemas = Vec::new();
        for (union, reference) in [
            ("anyOf", "#/$defs/e"),
            ("oneOf", "#/$defs/e"),
            ("anyOf", "#e"),
        ] {
            for keys in [&["x", "op"][..], &["op", "x"], &["x"]] {
                for extra_keyword in ["title", "additionalProperties", "unevaluatedProperties"] {
                    let branch = |op: &str| {
                        let schema_of = |key: &str| {
                            if key == "x" {
                                json!({ "$ref": reference })
                            } else {
                                json!({ "const": op })
                            }
                        };
                        let properties: Value =
                            keys.iter().map(|key| (*key, schema_of(key))).collect();
                        let mut branch = json!({ "type": "object", "properties": properties });
                        branch[extra_keyword] = if extra_keyword == "title" {
                            json!(op)
                        } else {
                            json!({ "type": "string" })
                        };
                        branch
                    };
                    let mut branches = ["not", "neg", "abs", "sin"].map(branch).to_vec();
                    branches.push(json!({ "type": "integer" }));
                    schemas.push(json!({ "$ref": reference, "$defs": { "e": { "$anchor": "e", union: branches } } }));
                }
            }
        }
        schemas
    }

    fn nested(depth: usize, leaf: Value) -> Value {
        (0..depth).fold(leaf, |x, _| json!({ "x": x, "op": "sin" }))
    }

    #[test]
    fn a_violation_is_located_in_a_recursive_union() {
        for schema in recursive_unions() {
            let validator = Validator::new(&schema).unwrap();
            let all = |value: Value| validator.violations(&value.into(), &|_| true);
            for depth in [3, 40] {
                let found = all(nested(depth, json!("bad")));
                let paths: Vec<_> = found.into_iter().map(|violation| violation.path).collect();
                assert_eq!(paths, ["/x".repeat(depth)], "{schema}");
            }
            let first = validator.first_violation(&nested(40, json!("bad")));
            assert_eq!(first.unwrap().path, "/x".repeat(40));
            // Without tags, more than one branch of a oneOf fits.
            let expression = &schema["$defs"]["e"];
            let is_valid = expression["oneOf"].is_null()
                || expression["oneOf"][0]["properties"]["op"].is_object();
            assert_eq!(all(nested(40, json!(1))).is_empty(), is_valid, "{schema}");
        }
    }

    #[test]
    fn a_deep_value_has_a_violation_only_where_it_is_wrong() {
        let validator = Validator::new(&recursive_unions()[0]).unwrap();
        let wrong_tag = nested(10, json!({ "x": nested(30, json!(1)), "op": "cos" }));
        let found = validator.violations(&wrong_tag.into(), &|_| true);
        assert_eq!(
            found
                .into_iter()
                .map(|violation| violation.path)
                .collect::<Vec<_>>(),
            ["/x".repeat(10) + "/op"]
        );

        let mut forbidding = recursive_unions().swap_remove(0);
        forbidding["$defs"]["e"]["not"] = json!({ "const": 1 });
        let first = Validator::new(&forbidding)
            .unwrap()
            .first_violation(&nested(40, json!(1)));
        assert_eq!(first.unwrap().problem, TOO_DEEP);
    }

    #[test]
    fn a_violation_is_located_in_a_large_value() {
        let schema = json!({ "items": { "anyOf": [{ "type": "integer" }, { "type": "null" }] } });
        let value = (0..20_000).map(Value::from).chain([json!("bad")]).collect();
        let violation = Validator::new(&schema).unwrap().first_violation(&value);
        assert_eq!(violation.unwrap().path, "/20000");
    }
}
