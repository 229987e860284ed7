//! Checking a value against a schema.

use std::fmt;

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
        let error = self.0.validate(value).err()?;
        let shown = text::shorten(&error.instance().to_string(), 40).into_owned();
        let problem = text::shorten(&error.masked_with(shown).to_string(), 200).into_owned();
        Some(Violation { path: error.instance_path().to_string(), problem })
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let path = if self.path.is_empty() { "the top level" } else { &self.path };
        write!(f, "at {}, {}", text::shorten(path, 120), self.problem)
    }
}
