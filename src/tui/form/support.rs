//! Decides whether a schema can have a form, and says why not.

use std::collections::HashMap;

use serde_json::Value;

use crate::protocol::schema::{ExactValue, Validator, ValueLimit, reference_target, subschemas};
use crate::text;

/// How deep references and unions may nest for one value.
const MAX_DEPTH: usize = 48;
/// How many subschemas may apply to one value, repeats included.
const MAX_APPLIED: usize = 5000;

/// Why a schema or a value cannot be shown as a form.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(in crate::tui) enum FormError {
    #[error("the schema refers to {0}, which is never fetched")]
    ExternalReference(String),
    #[error("the schema is broken: {0}")]
    InvalidSchema(String),
    #[error("the schema's references and unions nest too deeply, or in a circle")]
    TooDeep,
    #[error("the JSON is not an object")]
    NotAnObject,
    #[error("the JSON has a key twice, or one that is not Unicode")]
    UnsupportedKeys,
}

/// The validator for a form's value. A schema that would take too long to apply is refused.
pub(super) fn validator_for(schema: &ExactValue) -> Result<Validator, FormError> {
    if schema
        .placeholders()
        .any(|(_, limit)| limit == ValueLimit::TooDeep)
    {
        return Err(FormError::TooDeep);
    }
    let mut counts = HashMap::new();
    let mut external = None;
    for node in subschemas(schema) {
        count_applied(node, schema, MAX_DEPTH, &mut counts).ok_or(FormError::TooDeep)?;
        if external.is_none() {
            external = node["$ref"]
                .as_str()
                .filter(|target| !target.starts_with('#'));
        }
    }
    Validator::exact(schema.clone()).map_err(|problem| match external {
        Some(address) => FormError::ExternalReference(text::shorten(address, 80).into()),
        None => FormError::InvalidSchema(text::shorten(&problem, 160).into()),
    })
}

/// How many subschemas apply to the same value as `node`, or `None` if a limit is reached.
/// `counts` remembers the result for each node, by its address.
fn count_applied(
    node: &Value,
    root: &Value,
    depth_left: usize,
    counts: &mut HashMap<*const Value, usize>,
) -> Option<usize> {
    if let Some(count) = counts.get(&std::ptr::from_ref(node)) {
        return Some(*count);
    }
    let lists = ["allOf", "anyOf", "oneOf"]
        .into_iter()
        .filter_map(|keyword| node[keyword].as_array());
    let conditions = ["not", "if", "then", "else"]
        .into_iter()
        .filter_map(|keyword| node.get(keyword));
    let target = reference_target(node, root).and_then(|pointer| root.pointer(&pointer));
    let mut count = 1;
    for part in lists.flatten().chain(conditions).chain(target) {
        count += count_applied(part, root, depth_left.checked_sub(1)?, counts)?;
    }
    counts.insert(node, count);
    if count <= MAX_APPLIED {
        Some(count)
    } else {
        None
    }
}
