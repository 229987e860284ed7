//! A form's value, with its rows, its schema violations and its undo history.

use std::collections::{HashMap, VecDeque};

use serde_json::json;

use super::edit::{self, FormEdit};
use super::field::{LazyField, ValueKind};
use super::initial;
use super::node::{FormNode, FormValue};
use super::rows::{self, FormRow};
use super::support::{self, FormError};
use crate::protocol::schema::{ExactValue, Validator, ValueLimit, Violation};
use crate::protocol::{Json, PathStep};

/// How many edits can be undone.
const MAX_HISTORY: usize = 100;

/// A map entry cannot be renamed, because another entry has the new key.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("that key is taken; type another")]
pub(in crate::tui) struct KeyTakenError;

/// A JSON object that is edited row by row, and checked against a schema after each edit.
pub(in crate::tui) struct SchemaForm {
    schema: ExactValue,
    validator: Validator,
    root_field: LazyField,
    root: FormNode,
    rows: Vec<FormRow>,
    violations: Vec<Violation>,
    /// Earlier values, each with the index of the row that was then edited, oldest first.
    history: VecDeque<(FormNode, usize)>,
    /// The row of the last edit, if that edit was typing. Typing in one row is undone as a whole.
    typing_row: Option<usize>,
}

impl SchemaForm {
    /// A form that holds only its initial values: constants, and required defaults and containers.
    pub(in crate::tui) fn new(schema: &ExactValue) -> Result<Self, FormError> {
        // Null means that there is no schema, unless the null is the placeholder for a schema
        // that is too deep to read.
        let is_absent = schema.is_null()
            && schema
                .placeholders()
                .all(|(_, limit)| limit != ValueLimit::TooDeep);
        let schema = if is_absent {
            json!({}).into()
        } else {
            schema.clone()
        };
        let validator = support::validator_for(&schema)?;
        let root_field = LazyField::root();
        let field = root_field.get(&schema);
        let variant = field
            .variants
            .iter()
            .position(|variant| variant.kind == ValueKind::Object)
            .unwrap_or(0);
        let root = FormNode {
            value: initial::object(field, variant, &schema),
            variant: Some(variant),
            ..FormNode::default()
        };
        let mut form = Self {
            schema,
            validator,
            root_field,
            root,
            rows: Vec::new(),
            violations: Vec::new(),
            history: VecDeque::new(),
            typing_row: None,
        };
        form.refresh();
        Ok(form)
    }

    /// Replaces the value. If the new value is the same, chosen variants and blank items are kept.
    pub(in crate::tui) fn load(&mut self, json: Json) -> Result<(), FormError> {
        let root = FormNode::from(json);
        match root.value {
            FormValue::Object(_) if root.to_string() == self.json() => return Ok(()),
            FormValue::Object(_) => {}
            _ if json.is_object() => return Err(FormError::UnsupportedKeys),
            _ => return Err(FormError::NotAnObject),
        }
        self.replace_root(root, 0);
        Ok(())
    }

    /// Takes the value of a form for another schema, with its blank items and keys.
    pub(in crate::tui) fn copy_value_from(&mut self, other: &Self) {
        self.root = other.root.clone();
        self.root.forget_variants();
        self.refresh();
    }

    /// The index of the row that stands for the same place as `other`, a row of another form.
    pub(in crate::tui) fn position_of(&self, other: &FormRow) -> Option<usize> {
        self.rows
            .iter()
            .position(|row| row.path == other.path && row.is_add_row() == other.is_add_row())
    }

    /// The value on one line. It is always valid JSON.
    pub(in crate::tui) fn json(&self) -> String {
        self.root.to_string()
    }

    pub(in crate::tui) fn rows(&self) -> &[FormRow] {
        &self.rows
    }

    /// How the form's value breaks the schema.
    pub(in crate::tui) fn violations(&self) -> &[Violation] {
        &self.violations
    }

    /// How some other JSON text breaks the schema.
    pub(in crate::tui) fn check(&self, json: &str) -> Vec<Violation> {
        self.check_with(json, &|_| true)
    }

    /// `has_row` says whether a violation at a JSON Pointer has a row to be shown in.
    fn check_with(&self, json: &str, has_row: &dyn Fn(&str) -> bool) -> Vec<Violation> {
        match Json::parse(json) {
            Ok(value) => self.validator.violations(&value.into(), has_row),
            Err(error) => vec![Violation {
                path: String::new(),
                problem: format!("the value cannot be checked: {error}"),
            }],
        }
    }

    /// The first row from `start` on where there is something to type or choose.
    pub(in crate::tui) fn first_input(&self, start: usize) -> usize {
        let offset = self.rows.iter().skip(start).position(FormRow::awaits_input);
        start + offset.unwrap_or(0)
    }

    /// The row that should get text which is typed at the row `index`.
    ///
    /// That is a text field inside the row, or else something inside it that is not yet open, or
    /// else a text field below it.
    pub(in crate::tui) fn input_for(&self, index: usize) -> usize {
        let Some(heading) = self.rows.get(index) else {
            return index;
        };
        let below = || self.rows.iter().skip(index);
        let inside = || below().take_while(|row| row.path.starts_with(&heading.path));
        let offset = inside()
            .position(FormRow::takes_text)
            .or_else(|| inside().position(FormRow::awaits_input))
            .or_else(|| below().position(FormRow::takes_text));
        index + offset.unwrap_or(0)
    }

    /// Edits the row `index`, and returns the row that should get the focus.
    /// Returns `None` if the edit does not apply to that row.
    pub(in crate::tui) fn edit(&mut self, index: usize, edit: FormEdit) -> Option<usize> {
        let next = match edit {
            FormEdit::Undo => self.undo()?,
            _ => self.apply(index, edit)?,
        };
        self.typing_row = match edit {
            FormEdit::Type(..) => Some(index),
            _ => None,
        };
        Some(next.min(self.rows.len().saturating_sub(1)))
    }

    fn undo(&mut self) -> Option<usize> {
        let (root, edited_row) = self.history.pop_back()?;
        self.root = root;
        self.refresh();
        Some(edited_row)
    }

    fn apply(&mut self, index: usize, edit: FormEdit) -> Option<usize> {
        let (row, rows_below) = self.rows.get(index..)?.split_first()?;
        let mut root = self.root.clone();
        edit::insert_in_form_order(&mut root, row, rows_below);
        let edited_path = edit::apply(edit, row, &mut root, &self.schema)?;
        let continues_typing = matches!(edit, FormEdit::Type(..)) && self.typing_row == Some(index);
        if !continues_typing {
            self.save_for_undo(index);
        }
        self.root = root;
        self.refresh();
        let edited_row = self
            .rows
            .iter()
            .position(|row| row.path == edited_path && !row.is_add_row());
        Some(match edited_row {
            Some(opened) if matches!(edit, FormEdit::Open) => self.first_input(opened),
            Some(edited) => edited,
            None => index,
        })
    }

    /// Gives the map entry in the row `index` another key, and returns the entry's row.
    /// The entry keeps its value and its place.
    pub(in crate::tui) fn rename(
        &mut self,
        index: usize,
        new_key: &str,
    ) -> Result<usize, KeyTakenError> {
        let Some(row) = self.rows.get(index).filter(|row| row.is_map_entry()) else {
            return Ok(index);
        };
        let [parent @ .., PathStep::Key(old_key)] = &row.path[..] else {
            return Ok(index);
        };
        if old_key == new_key {
            return Ok(index);
        }
        let mut root = self.root.clone();
        let Some(FormValue::Object(members)) =
            root.get_or_insert(parent).map(|node| &mut node.value)
        else {
            return Ok(index);
        };
        if members
            .iter()
            .any(|(key, node)| key == new_key && node.is_set())
        {
            return Err(KeyTakenError);
        }
        members.retain(|(key, _)| key != new_key);
        if let Some((key, _)) = members.iter_mut().find(|(key, _)| key == old_key) {
            new_key.clone_into(key);
        }
        let new_path = [parent, &[PathStep::Key(new_key.to_owned())]].concat();
        self.replace_root(root, index);
        Ok(self
            .rows
            .iter()
            .position(|row| row.path == new_path)
            .unwrap_or(index))
    }

    pub(in crate::tui) fn clear_history(&mut self) {
        self.history.clear();
    }

    /// Replaces the whole value in one step that can be undone.
    fn replace_root(&mut self, root: FormNode, edited_row: usize) {
        self.save_for_undo(edited_row);
        self.root = root;
        self.typing_row = None;
        self.refresh();
    }

    fn save_for_undo(&mut self, edited_row: usize) {
        if self.history.len() == MAX_HISTORY {
            self.history.pop_front();
        }
        self.history.push_back((self.root.clone(), edited_row));
    }

    /// Makes the rows again, checks the value, and shows each violation in the nearest row.
    fn refresh(&mut self) {
        let mut rows = rows::build(&mut self.root, &self.root_field, &self.schema);
        let row_by_pointer: HashMap<String, usize> = rows
            .iter()
            .enumerate()
            .filter_map(|(index, row)| Some((row.pointer.clone()?, index)))
            .collect();
        self.violations = self.check_with(&self.json(), &|pointer| {
            row_by_pointer.contains_key(pointer)
        });
        for Violation { path, problem } in &self.violations {
            let mut ancestors =
                std::iter::successors(Some(&**path), |path| Some(path.rsplit_once('/')?.0));
            let nearest =
                ancestors.find_map(|ancestor| Some((ancestor, *row_by_pointer.get(ancestor)?)));
            if let Some((ancestor, index)) = nearest {
                rows[index].problem.get_or_insert_with(|| {
                    match path[ancestor.len()..].strip_prefix('/') {
                        Some(inner_path) => format!("{inner_path}: {problem}"),
                        None => problem.clone(),
                    }
                });
            }
        }
        self.rows = rows;
    }
}
