//! The edits that can be made at a row, and how each changes the value.

use std::collections::{HashMap, HashSet};

use serde_json::Value;
use tiny_sort::stable::sort_by_key;

use super::field::{FieldVariant, ObjectProperty, ValueKind};
use super::initial;
use super::node::{FormNode, FormValue};
use super::rows::{FormRow, InputMode, RowContent};
use crate::protocol::schema::ExactValue;
use crate::protocol::{Json, PathStep};

/// A change to a form's value, made at one row.
#[derive(Clone, Copy, Debug)]
pub(in crate::tui) enum FormEdit<'a> {
    /// Sets the value from all the text that is now in the row.
    Type(InputMode, &'a str),
    /// Sets the value to the choice with this index.
    Choose(usize),
    /// Replaces the value with this JSON.
    Paste(&'a str),
    /// Leaves the value out. The row of a list item or a map entry is removed too.
    Unset,
    /// Leaves the value out, but keeps the row.
    Clear,
    /// Sets the value to `""`, `[]` or `{}`.
    Empty,
    Null,
    Default,
    /// Opens an object or a list, or adds an item.
    Open,
    AddKey(&'a str),
    NextVariant,
    PreviousVariant,
    /// Moves the list item that the row is in.
    MoveUp,
    MoveDown,
    Undo,
}

/// Applies `edit` at `row`, and returns the path of what was edited or added.
/// Returns `None` if the edit does not apply to that row.
pub(super) fn apply(
    edit: FormEdit,
    row: &FormRow,
    root: &mut FormNode,
    schema: &ExactValue,
) -> Option<Vec<PathStep>> {
    let variant = row.variant();
    let mut path = row.path.clone();
    let node = root.get_or_insert(&path)?;
    match (edit, &row.content) {
        (FormEdit::AddKey(key), RowContent::AddKey) => {
            path.push(PathStep::Key(key.to_owned()));
            root.get_or_insert(&path)?;
        }
        (FormEdit::Open, RowContent::AddItem) => path.push(add_item(node, variant, schema)?),
        _ if row.is_add_row() => return None,
        (FormEdit::NextVariant | FormEdit::PreviousVariant, _) if row.is_union() => {
            let count = row.field.variants.len();
            let step = if matches!(edit, FormEdit::NextVariant) {
                1
            } else {
                count - 1
            };
            switch_variant(node, row, (row.variant_index + step) % count, schema);
        }
        // The top level stays an object.
        _ if path.is_empty() => return None,
        (FormEdit::Type(mode, typed), _) => node.value = typed_value(mode, typed),
        (FormEdit::Choose(index), _) => {
            node.value = FormValue::Raw(variant.choices.get(index)?.json.clone())
        }
        (FormEdit::Paste(json), _) => *node = Json::parse(json).ok()?.into(),
        (FormEdit::Null, _) => node.value = FormValue::Raw("null".to_owned()),
        (FormEdit::Default, _) => *node = FormNode::parse(variant.default.as_ref()?),
        (FormEdit::Empty, content) => {
            node.value = match (content, variant.kind) {
                (RowContent::List(_), _) | (_, ValueKind::List) => FormValue::List(Vec::new()),
                (RowContent::Object(_), _) | (_, ValueKind::Object) => {
                    FormValue::Object(Vec::new())
                }
                _ => FormValue::Raw("\"\"".to_owned()),
            }
        }
        (FormEdit::Unset, _) if row.is_removable => remove(root, &path)?,
        (FormEdit::Unset | FormEdit::Clear, _) => node.value = FormValue::Unset,
        (FormEdit::Open, RowContent::Unset | RowContent::Null) => {
            node.value = initial::container(&row.field, row.variant_index, schema)?;
            if variant.kind == ValueKind::List && variant.prefix_items.is_empty() {
                path.push(add_item(node, variant, schema)?);
            }
        }
        (FormEdit::MoveUp, _) => move_item(root, &mut path, -1)?,
        (FormEdit::MoveDown, _) => move_item(root, &mut path, 1)?,
        _ => return None,
    }
    Some(path)
}

fn typed_value(mode: InputMode, typed: &str) -> FormValue {
    if mode == InputMode::Json {
        if typed.trim().is_empty() {
            return FormValue::Unset;
        }
        if let Ok(json) = Json::parse(typed) {
            return FormValue::Raw(json.compact());
        }
    }
    FormValue::Raw(Value::from(typed).to_string())
}

/// Removes the list item or map entry at `path`.
fn remove(root: &mut FormNode, path: &[PathStep]) -> Option<()> {
    let (last, parent) = path.split_last()?;
    match (&mut root.get_or_insert(parent)?.value, last) {
        (FormValue::List(items), PathStep::Index(index)) => {
            items.remove(*index);
        }
        (FormValue::Object(members), PathStep::Key(key)) => members.retain(|(name, _)| name != key),
        _ => return None,
    }
    Some(())
}

/// Moves the innermost list item on `path` by `offset` places, and makes `path` follow it.
fn move_item(root: &mut FormNode, path: &mut [PathStep], offset: isize) -> Option<()> {
    let level = path
        .iter()
        .rposition(|step| matches!(step, PathStep::Index(_)))?;
    let FormValue::List(items) = &mut root.get_or_insert(&path[..level])?.value else {
        return None;
    };
    let PathStep::Index(from) = path[level] else {
        return None;
    };
    let to = from.checked_add_signed(offset)?;
    if to >= items.len() {
        return None;
    }
    items.swap(from, to);
    path[level] = PathStep::Index(to);
    Some(())
}

/// Appends an item to `list`, and returns the step that leads to it.
fn add_item(
    list: &mut FormNode,
    list_variant: &FieldVariant,
    schema: &ExactValue,
) -> Option<PathStep> {
    let FormValue::List(items) = &mut list.value else {
        return None;
    };
    let index = items.len();
    let field = list_variant.item_field(index).get(schema);
    // An item that is a union stays unset until the user chooses its variant.
    let value = if field.variants.len() == 1 {
        initial::container(field, 0, schema).unwrap_or_default()
    } else {
        FormValue::Unset
    };
    items.push(value.into());
    Some(PathStep::Index(index))
}

/// Makes `node` another variant of its field. Members that suit both variants are carried over.
fn switch_variant(node: &mut FormNode, row: &FormRow, new_index: usize, schema: &ExactValue) {
    let old_properties = row.variant().properties(schema);
    let new_properties = row.field.variants[new_index].properties(schema);
    let earlier = node.take_earlier_value(new_index);
    let is_first_visit = earlier.is_none();
    let mut new = FormNode::from(match earlier {
        Some(value) => value,
        None if row.is_top_level() => initial::object(&row.field, new_index, schema),
        None => initial::container(&row.field, new_index, schema).unwrap_or_default(),
    });
    let old = std::mem::take(&mut node.value);
    if let FormValue::Object(members) = &old {
        for (key, old_member) in members.iter().filter(|(_, member)| member.is_set()) {
            let before = old_properties.iter().find(|property| property.name == *key);
            let after = new_properties.iter().find(|property| property.name == *key);
            let suits_both = match (before, after) {
                (Some(before), Some(after)) => before.tag.is_none() && after.tag.is_none(),
                (None, None) => true,
                _ => false,
            };
            if suits_both && let Some(member) = new.get_or_insert(&[PathStep::Key(key.clone())]) {
                *member = FormNode::parse(&old_member.to_string());
            }
        }
    }
    if is_first_visit {
        sort_members(&mut new.value, new_properties);
    }
    node.earlier_values.push((row.variant_index, old));
    node.value = new.value;
    node.variant = Some(new_index);
}

/// Puts a new object's members in the order of its properties, and any other members last.
fn sort_members(object: &mut FormValue, properties: &[ObjectProperty]) {
    if let FormValue::Object(members) = object {
        let ranks: HashMap<_, _> = properties
            .iter()
            .map(|property| &property.name)
            .zip(0..)
            .collect();
        sort_by_key(members, |(name, _)| {
            ranks.get(name).copied().unwrap_or(usize::MAX)
        });
    }
}

/// If the member of `row` does not exist yet, adds it as unset, before the members of the rows
/// below.
///
/// So new members get the order of the form, while members that came as JSON keep their order.
pub(super) fn insert_in_form_order(root: &mut FormNode, row: &FormRow, rows_below: &[FormRow]) {
    let [parent @ .., PathStep::Key(key)] = &row.path[..] else {
        return;
    };
    let Some(FormValue::Object(members)) = root.get_or_insert(parent).map(|node| &mut node.value)
    else {
        return;
    };
    if members.iter().any(|(name, _)| name == key) {
        return;
    }
    let later_keys: HashSet<_> = rows_below
        .iter()
        .filter_map(|row| match row.path.strip_prefix(parent)? {
            [PathStep::Key(name)] => Some(name),
            _ => None,
        })
        .collect();
    let position = members
        .iter()
        .position(|(name, _)| later_keys.contains(name));
    members.insert(
        position.unwrap_or(members.len()),
        (key.clone(), FormNode::default()),
    );
}
