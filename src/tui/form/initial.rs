//! The initial value of a new object or list: constants, and required defaults and containers.

use super::field::{FormField, ValueKind};
use super::node::{FormNode, FormValue};
use crate::protocol::schema::ExactValue;

/// How many required objects are opened at once, and how deep. A recursive schema may require an
/// unlimited number.
const MAX_OBJECTS: usize = 40;
const MAX_DEPTH: usize = 5;

/// The initial value of one variant of `field`, if that variant is an object or a list.
pub(super) fn container(
    field: &FormField,
    variant_index: usize,
    schema: &ExactValue,
) -> Option<FormValue> {
    InitialValueBuilder::new(schema).container(field, variant_index)
}

/// The initial value of one variant of `field`, as an object whatever its type.
pub(super) fn object(field: &FormField, variant_index: usize, schema: &ExactValue) -> FormValue {
    InitialValueBuilder::new(schema).object(field, variant_index)
}

/// Fills in nested required objects, within the limits above.
struct InitialValueBuilder<'a> {
    schema: &'a ExactValue,
    objects_left: usize,
    /// The innermost subschema of each object that is being filled in, to notice recursion.
    ancestors: Vec<Option<String>>,
}

impl<'a> InitialValueBuilder<'a> {
    fn new(schema: &'a ExactValue) -> Self {
        Self {
            schema,
            objects_left: MAX_OBJECTS,
            ancestors: Vec::new(),
        }
    }

    fn container(&mut self, field: &FormField, variant_index: usize) -> Option<FormValue> {
        let variant = &field.variants[variant_index];
        match variant.kind {
            ValueKind::List => Some(FormValue::List(vec![
                FormNode::default();
                variant.prefix_items.len()
            ])),
            ValueKind::Object => Some(self.object(field, variant_index)),
            _ => None,
        }
    }

    fn object(&mut self, field: &FormField, variant_index: usize) -> FormValue {
        let variant = &field.variants[variant_index];
        self.objects_left = self.objects_left.saturating_sub(1);
        self.ancestors.push(variant.subschemas.last().cloned());
        let mut members = Vec::new();
        for property in variant.properties(self.schema) {
            let node = match &property.tag {
                // A server tells the variants apart by their tags, even by optional ones.
                Some(tag) if property.is_required || field.variants.len() > 1 => {
                    Some(FormNode::parse(tag))
                }
                _ if property.is_required => self.required_member(property.field.get(self.schema)),
                _ => None,
            };
            if let Some(node) = node {
                members.push((property.name.clone(), node));
            }
        }
        self.ancestors.pop();
        FormValue::Object(members)
    }

    fn required_member(&mut self, field: &FormField) -> Option<FormNode> {
        let variant = &field.variants[0];
        if let Some(default) = &variant.default {
            return Some(FormNode::parse(default));
        }
        let may_open = field.variants.len() == 1
            && !field.is_nullable
            && self.objects_left > 0
            && self.ancestors.len() < MAX_DEPTH
            && !self.ancestors.contains(&variant.subschemas.last().cloned());
        if may_open {
            self.container(field, 0).map(FormNode::from)
        } else {
            None
        }
    }
}
