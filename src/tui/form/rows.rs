//! Lays a form's value out as rows, together with the fields that the value could still get.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use super::field::{FieldVariant, FormField, LazyField, ValueKind};
use super::node::{FormNode, FormValue};
use crate::protocol::schema::{ExactValue, is_same_value, pointer_to};
use crate::protocol::{Json, PathStep};
use crate::text;

/// One line of a form: a value, or an "add row" that adds an item or a key to a container.
pub(in crate::tui) struct FormRow {
    /// The key or index.
    pub(in crate::tui) label: String,
    /// How far the row is indented.
    pub(in crate::tui) depth: usize,
    pub(in crate::tui) content: RowContent,
    pub(in crate::tui) is_required: bool,
    /// How the value breaks the schema.
    pub(in crate::tui) problem: Option<String>,
    /// The path of the value or, for an add row, of the container. The indexes in the path count
    /// unset items too.
    pub(super) path: Vec<PathStep>,
    /// The JSON Pointer at which the value is sent. Unset items and add rows have none.
    pub(super) pointer: Option<String>,
    /// Whether unsetting the value removes the row. A property's row always stays.
    pub(super) is_removable: bool,
    /// Whether the row has never had a value or an edit.
    is_untouched: bool,
    pub(super) field: Arc<FormField>,
    pub(super) variant_index: usize,
}

/// What a row shows beside its label.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::tui) enum RowContent {
    Unset,
    Null,
    /// A value as JSON text.
    Value(String),
    /// A list with this many items, whose rows follow.
    List(usize),
    /// An object with this many members, whose rows follow.
    Object(usize),
    AddItem,
    AddKey,
}

/// How text that is typed into a row is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::tui) enum InputMode {
    /// As a string.
    Text,
    /// As JSON if the text is valid JSON, and otherwise as a string.
    Json,
    /// As the key of a member.
    Key,
}

impl FormRow {
    /// The variant of the field that the value has now.
    pub(in crate::tui) fn variant(&self) -> &FieldVariant {
        &self.field.variants[self.variant_index]
    }

    /// The names of the field's variants, and the index of the current one.
    pub(in crate::tui) fn variant_names(&self) -> (Vec<&str>, usize) {
        let names = self
            .field
            .variants
            .iter()
            .map(|variant| variant.name.as_str());
        (names.collect(), self.variant_index)
    }

    fn is_property(&self) -> bool {
        !self.is_add_row() && !self.is_removable && !self.is_top_level()
    }

    /// The name to show: the label or, with `prefers_title`, the property's title if it has one.
    pub(in crate::tui) fn caption(&self, prefers_title: bool) -> &str {
        match &self.field.title {
            Some(title) if prefers_title && self.is_property() => title,
            _ => &self.label,
        }
    }

    /// The property's title, if it says more than the label.
    pub(in crate::tui) fn informative_title(&self) -> Option<&str> {
        if self.is_property() {
            self.field.title_unlike(&self.label)
        } else {
            None
        }
    }

    pub(in crate::tui) fn is_top_level(&self) -> bool {
        self.path.is_empty()
    }

    pub(in crate::tui) fn is_union(&self) -> bool {
        self.field.variants.len() > 1 && !self.is_add_row()
    }

    pub(in crate::tui) fn is_nullable(&self) -> bool {
        self.field.is_nullable
    }

    pub(in crate::tui) fn is_add_row(&self) -> bool {
        matches!(self.content, RowContent::AddItem | RowContent::AddKey)
    }

    pub(in crate::tui) fn is_in_list(&self) -> bool {
        !self.is_add_row()
            && self
                .path
                .iter()
                .any(|step| matches!(step, PathStep::Index(_)))
    }

    /// Whether the user chose the row's key, so that it is not a property's name or an index.
    pub(in crate::tui) fn is_map_entry(&self) -> bool {
        self.is_removable && matches!(self.path.last(), Some(PathStep::Key(_)))
    }

    /// The default as JSON text, while the value is unset and the server would assume it.
    pub(in crate::tui) fn offered_default(&self) -> Option<&str> {
        match self.content {
            RowContent::Unset => self.variant().default.as_deref(),
            _ => None,
        }
    }

    /// The index of the choice that the row holds.
    pub(in crate::tui) fn chosen(&self) -> Option<usize> {
        let json = match &self.content {
            RowContent::Value(json) => json,
            RowContent::Null => "null",
            _ => return None,
        };
        self.variant().choice_of(json)
    }

    /// How typing into the row is read, and the text so far. `None` if the row takes no typing.
    pub(in crate::tui) fn input(&self) -> Option<(InputMode, String)> {
        match (&self.content, self.variant().kind) {
            (RowContent::AddKey, _) => Some((InputMode::Key, String::new())),
            (RowContent::Unset | RowContent::Null, ValueKind::Text) => {
                Some((InputMode::Text, String::new()))
            }
            (RowContent::Unset | RowContent::Null, ValueKind::Number | ValueKind::Any) => {
                Some((InputMode::Json, String::new()))
            }
            (RowContent::Value(_), ValueKind::Choice) => None,
            (RowContent::Value(json), kind) => Some(match Json::parse(json).ok()?.string() {
                Some(string) if kind == ValueKind::Text && is_printable(&string) => {
                    (InputMode::Text, string.into())
                }
                // A string that a terminal cannot show is edited as JSON, where it has escapes.
                _ => (InputMode::Json, text::escape(json).into()),
            }),
            _ => None,
        }
    }

    /// Whether the row holds the only value that the schema allows.
    pub(in crate::tui) fn is_constant(&self) -> bool {
        self.variant().choices.len() == 1 && self.chosen().is_some()
    }

    /// Whether the row's only problem is that it is required and the user has not filled it in yet.
    pub(in crate::tui) fn is_yet_to_fill(&self) -> bool {
        let is_empty = matches!(self.content, RowContent::List(0) | RowContent::Object(0));
        self.problem.is_some() && self.is_required && (self.is_untouched || is_empty)
    }

    /// False for the heading of an open container, and for a constant that is filled in.
    pub(super) fn awaits_input(&self) -> bool {
        !matches!(self.content, RowContent::List(_) | RowContent::Object(_)) && !self.is_constant()
    }

    /// Whether letters can be typed here without opening a container first.
    pub(super) fn takes_text(&self) -> bool {
        let is_choice = self.variant().kind == ValueKind::Choice && !self.is_add_row();
        self.awaits_input() && (is_choice || self.input().is_some())
    }
}

fn is_printable(string: &str) -> bool {
    !string.contains(char::REPLACEMENT_CHARACTER) && text::escape_block(string) == string
}

/// The rows for a form's value. Each node's variant is also stored in the node, so that typing
/// cannot change the variant later.
pub(super) fn build(root: &mut FormNode, field: &LazyField, schema: &ExactValue) -> Vec<FormRow> {
    let mut builder = FormRowBuilder {
        schema,
        rows: Vec::new(),
        path: Vec::new(),
    };
    let place = PlaceInParent {
        pointer: Some(String::new()),
        ..PlaceInParent::default()
    };
    builder.add(root, field, place);
    let mut rows = builder.rows;
    // The top level needs a row only to choose its variant.
    if rows[0].is_union() {
        rows[0].label = "(variant)".to_owned();
    } else {
        rows.remove(0);
    }
    rows
}

/// Walks a value depth first, and collects its rows.
struct FormRowBuilder<'a> {
    schema: &'a ExactValue,
    rows: Vec<FormRow>,
    /// The path of the node that is being added.
    path: Vec<PathStep>,
}

/// The fields of a [`FormRow`] that its parent decides.
#[derive(Default)]
struct PlaceInParent {
    pointer: Option<String>,
    is_required: bool,
    is_removable: bool,
    is_untouched: bool,
}

impl FormRowBuilder<'_> {
    fn add(&mut self, node: &mut FormNode, field: &LazyField, place: PlaceInParent) {
        let field = field.get(self.schema);
        let variant_index = match node.variant {
            Some(index) if index < field.variants.len() => index,
            _ => recognise_variant(&node.value, field, self.schema),
        };
        node.variant = Some(variant_index);
        let plain_row = |path: &[PathStep], content| FormRow {
            label: String::new(),
            depth: path.len(),
            content,
            is_required: false,
            problem: None,
            path: path.to_vec(),
            pointer: None,
            is_removable: false,
            is_untouched: false,
            field: field.clone(),
            variant_index,
        };
        self.rows.push(FormRow {
            label: match self.path.last() {
                Some(PathStep::Key(key)) => key.clone(),
                Some(PathStep::Index(index)) => format!("[{index}]"),
                None => String::new(),
            },
            depth: self.path.len().saturating_sub(1),
            is_required: place.is_required,
            is_removable: place.is_removable,
            is_untouched: place.is_untouched,
            pointer: place.pointer.clone(),
            ..plain_row(&self.path, content_of(&node.value))
        });

        let variant = &field.variants[variant_index];
        let pointer = place.pointer.unwrap_or_default();
        match &mut node.value {
            FormValue::List(items) => {
                self.add_items(items, variant, &pointer);
                let is_full = variant
                    .max_items
                    .is_some_and(|max| items.len() as u64 >= max);
                if !is_full {
                    self.rows.push(plain_row(&self.path, RowContent::AddItem));
                }
            }
            FormValue::Object(members) => {
                self.add_members(members, variant, &pointer);
                if variant.is_map || variant.kind != ValueKind::Object {
                    self.rows.push(plain_row(&self.path, RowContent::AddKey));
                }
            }
            FormValue::Unset | FormValue::Raw(_) => {}
        }
    }

    fn add_items(&mut self, items: &mut [FormNode], list: &FieldVariant, pointer: &str) {
        // Unset items are not sent, so they do not count in a pointer.
        let mut sent_items = 0;
        for (index, item) in items.iter_mut().enumerate() {
            let mut place = PlaceInParent {
                is_removable: true,
                ..PlaceInParent::default()
            };
            if item.is_set() {
                place.pointer = Some(format!("{pointer}/{sent_items}"));
                sent_items += 1;
            }
            self.add_child(PathStep::Index(index), item, list.item_field(index), place);
        }
    }

    /// Adds a row for every property, and then one for each other member.
    fn add_members(
        &mut self,
        members: &mut [(String, FormNode)],
        object: &FieldVariant,
        pointer: &str,
    ) {
        let mut without_row: HashMap<_, _> = members
            .iter()
            .enumerate()
            .map(|(position, (key, _))| (key.clone(), position))
            .collect();
        for property in object.properties(self.schema) {
            let position = without_row.remove(&property.name);
            let node = match position {
                Some(position) => &mut members[position].1,
                None => &mut FormNode::default(),
            };
            let place = PlaceInParent {
                pointer: Some(pointer_to(pointer, &property.name)),
                is_required: property.is_required,
                is_removable: false,
                is_untouched: position.is_none(),
            };
            self.add_child(
                PathStep::Key(property.name.clone()),
                node,
                &property.field,
                place,
            );
        }
        for (key, node) in members {
            if without_row.contains_key(key) {
                let place = PlaceInParent {
                    pointer: Some(pointer_to(pointer, key)),
                    is_removable: true,
                    ..PlaceInParent::default()
                };
                self.add_child(PathStep::Key(key.clone()), node, &object.map_values, place);
            }
        }
    }

    fn add_child(
        &mut self,
        step: PathStep,
        node: &mut FormNode,
        field: &LazyField,
        place: PlaceInParent,
    ) {
        self.path.push(step);
        self.add(node, field, place);
        self.path.pop();
    }
}

fn content_of(value: &FormValue) -> RowContent {
    match value {
        FormValue::Unset => RowContent::Unset,
        FormValue::Raw(json) if json == "null" => RowContent::Null,
        FormValue::Raw(json) => RowContent::Value(json.clone()),
        FormValue::List(items) => {
            RowContent::List(items.iter().filter(|item| item.is_set()).count())
        }
        FormValue::Object(members) => {
            RowContent::Object(members.iter().filter(|(_, member)| member.is_set()).count())
        }
    }
}

/// The index of the variant that `value` matches best. Of equally good ones, the first wins.
fn recognise_variant(value: &FormValue, field: &FormField, schema: &ExactValue) -> usize {
    if field.variants.len() == 1 {
        return 0;
    }
    let best = (0..field.variants.len())
        .min_by_key(|index| Reverse(match_score(value, &field.variants[*index], schema)));
    best.unwrap_or(0)
}

/// The score of a constant or tag that matches. It is larger than all other scores together.
const DECISIVE: i64 = 1 << 20;

/// How well `value` matches `variant`, or `None` if it has another type.
/// The value need not be valid, since the user may have filled in only half of it.
fn match_score(value: &FormValue, variant: &FieldVariant, schema: &ExactValue) -> Option<i64> {
    match (value, variant.kind) {
        (FormValue::Unset, _) => None,
        (_, ValueKind::Any) => Some(-DECISIVE / 2),
        (FormValue::Raw(json), ValueKind::Choice) if variant.choice_of(json).is_some() => {
            Some(DECISIVE)
        }
        (FormValue::Raw(json), ValueKind::Text) if json.starts_with('"') => Some(0),
        (FormValue::Raw(json), ValueKind::Number) => {
            let has_fraction = json.parse::<f64>().ok()?.fract() != 0.0;
            Some(if variant.name == "integer" && has_fraction {
                -1
            } else {
                0
            })
        }
        (FormValue::List(items), ValueKind::List) => Some(match items.first() {
            Some(first) => first_item_score(first, variant, schema).unwrap_or(-DECISIVE),
            None => 0,
        }),
        (FormValue::Object(members), ValueKind::Object) => {
            let given: HashMap<_, _> = members
                .iter()
                .map(|(key, member)| (key, &member.value))
                .collect();
            let mut score = 0;
            for property in variant.properties(schema) {
                score += match (given.get(&property.name), &property.tag) {
                    (Some(FormValue::Raw(json)), Some(tag)) if is_same_value(json, tag) => DECISIVE,
                    (Some(_), Some(_)) => -DECISIVE,
                    (Some(_), None) => 2,
                    (None, _) if property.is_required => -1,
                    (None, _) => 0,
                };
            }
            Some(score)
        }
        _ => None,
    }
}

/// How well a list's first item matches the items of the variant `list`.
fn first_item_score(item: &FormNode, list: &FieldVariant, schema: &ExactValue) -> Option<i64> {
    let mut variants = list.item_field(0).get(schema).variants.iter();
    // An inner list is not looked into, because nested unions of lists would take exponential time.
    if let FormValue::List(_) = item.value {
        return variants
            .find(|variant| variant.kind == ValueKind::List)
            .map(|_| 0);
    }
    variants
        .filter_map(|variant| match_score(&item.value, variant, schema))
        .max()
}
