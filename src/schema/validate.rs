//! Checking a value against a schema.

use std::fmt;

use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind as Kind;
use serde_json::Value;

use crate::text;

pub(crate) struct Validator(jsonschema::Validator);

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
        options.build(schema).map(Self).map_err(|error| error.to_string())
    }

    pub(crate) fn first_violation(&self, value: &Value) -> Option<Violation> {
        self.0.validate(value).err().as_ref().map(Violation::from)
    }

    /// Every violation, each at the field that is to blame, even if that is missing.
    ///
    /// Of a union it takes the likeliest branch, and prefers one whose fields `is_shown`.
    pub(crate) fn violations(
        &self,
        value: &Value,
        is_shown: &dyn Fn(&str) -> bool,
    ) -> Vec<Violation> {
        let errors = self.0.iter_errors(value);
        errors.flat_map(|error| blame(&error, is_shown)).collect()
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
