//! Describes the top level of a schema in the words that its form uses, for reading only.

use super::field::{FieldVariant, LazyField, ObjectProperty, ValueKind};
use crate::protocol::schema::ExactValue;

/// One variant of the top level. There are several if the schema is a union.
pub(in crate::tui) struct VariantSummary {
    pub(in crate::tui) name: String,
    pub(in crate::tui) arguments: Vec<ArgumentSummary>,
}

/// One top-level property.
pub(in crate::tui) struct ArgumentSummary {
    pub(in crate::tui) name: String,
    /// Its title, its type, whether it is required, and its default.
    pub(in crate::tui) facts: Vec<String>,
    pub(in crate::tui) description: String,
}

pub(in crate::tui) fn summarize_schema(schema: &ExactValue) -> Vec<VariantSummary> {
    let summarize_variant = |variant: &FieldVariant| VariantSummary {
        name: variant.name.clone(),
        arguments: variant
            .properties(schema)
            .iter()
            .map(|property| summarize_argument(property, schema))
            .collect(),
    };
    LazyField::root()
        .get(schema)
        .variants
        .iter()
        .map(summarize_variant)
        .collect()
}

fn summarize_argument(property: &ObjectProperty, schema: &ExactValue) -> ArgumentSummary {
    let field = property.field.get(schema);
    let mut types = Vec::new();
    for variant in &field.variants {
        types.push(match &variant.items.get(schema).variants[..] {
            [item] if variant.kind == ValueKind::List && item.kind == ValueKind::Choice => {
                format!("list of ({})", describe_type(item))
            }
            _ => describe_type(variant),
        });
    }
    if field.is_nullable {
        types.push("null".to_owned());
    }

    let mut facts = Vec::new();
    if let Some(title) = field.title_unlike(&property.name) {
        facts.push(title.to_owned());
    }
    facts.push(types.join(" | "));
    if property.is_required {
        facts.push("required".to_owned());
    }
    let first = &field.variants[0];
    if let Some(default) = &first.default
        && default != "null"
    {
        facts.push(format!("default {}", first.label_of(default)));
    }
    ArgumentSummary {
        name: property.name.clone(),
        facts,
        description: first.description.clone(),
    }
}

/// The name of the type or, for an enum, its values.
fn describe_type(variant: &FieldVariant) -> String {
    let is_boolean = variant.name == "boolean" && variant.choices.len() == 2;
    if variant.kind != ValueKind::Choice || is_boolean {
        return variant.name.clone();
    }
    variant.choice_labels().join(" | ")
}
