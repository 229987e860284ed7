//! Checks a schema against the meta-schema of a dialect.

use jsonschema::error::ValidationErrorKind;
use serde_json::Value;

/// A version of JSON Schema.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Dialect {
    Draft7,
    Draft2020,
}

impl Dialect {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Draft7 => "draft-07",
            Self::Draft2020 => "2020-12",
        }
    }
}

/// The JSON Pointer to a place at which `schema` is not valid. Formats, such as the syntax of a
/// `pattern`, are not checked.
pub(crate) fn invalid_place(schema: &Value, dialect: Dialect) -> Option<String> {
    let meta_schema = match dialect {
        Dialect::Draft7 => jsonschema::draft7::meta::validator(),
        Dialect::Draft2020 => jsonschema::draft202012::meta::validator(),
    };
    if meta_schema.is_valid(schema) {
        return None;
    }
    let error = meta_schema
        .iter_errors(schema)
        .find(|error| !is_about_format(error))?;
    Some(error.instance_path().to_string())
}

/// Whether the schema would be valid at this place if formats were not checked.
fn is_about_format(error: &jsonschema::ValidationError) -> bool {
    match error.kind() {
        ValidationErrorKind::Format { .. } => true,
        ValidationErrorKind::PropertyNames { error } => is_about_format(error),
        ValidationErrorKind::AnyOf { context } => context
            .iter()
            .any(|branch| branch.iter().all(is_about_format)),
        _ => false,
    }
}
