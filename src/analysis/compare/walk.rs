//! Walks through two JSON values together.
//!
//! The list of differences and the side-by-side view both come from this walk, so they always agree.

use std::borrow::Cow;
use std::collections::HashMap;

use super::ignore::IgnoredPaths;
use super::scalar;
use crate::analysis::edits;
use crate::protocol::{Json, JsonPath, PathStep};
use crate::recording::redact;

/// Deeper values are compared as text, so that the recursion cannot overflow the stack.
const MAX_DEPTH: usize = 128;

/// The values at one path, in A and in B.
type ValuePair<'a> = [Option<Json<'a>>; 2];

/// The result of comparing the values at one path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ValueRelation {
    Same,
    /// Not compared, because the values are ignored, new in each run, or redacted.
    Skipped,
    Different,
}

/// An object or array that both sides have at one path.
#[derive(Clone, Copy)]
pub(super) struct SharedContainer {
    pub(super) is_object: bool,
    /// Both sides have a string that holds the container as JSON text.
    pub(super) is_in_string: bool,
}

/// What a walk reports at a path.
pub(super) enum WalkEvent<'a> {
    Enter(SharedContainer, [Json<'a>; 2]),
    Leave(SharedContainer),
    /// Values that the walk does not enter. They may still be objects or arrays.
    Leaf(ValuePair<'a>, ValueRelation),
}

type WalkVisitor<'a> = &'a mut dyn FnMut(&JsonPath, WalkEvent);

/// Walks only into the containers that may hold a difference, or a match for a pattern that has not
/// matched yet.
pub(super) fn walk_differences(a: Json, b: Json, ignore: &IgnoredPaths, visit: WalkVisitor) {
    JsonWalker::new(ignore, ignore.has_unmatched(), visit).walk_values([Some(a), Some(b)]);
}

/// Like [`walk_differences`], but also walks into equal containers.
pub(super) fn walk_all(a: Json, b: Json, ignore: &IgnoredPaths, visit: WalkVisitor) {
    JsonWalker::new(ignore, true, visit).walk_values([Some(a), Some(b)]);
}

pub(super) fn is_next_cursor(path: &[PathStep]) -> bool {
    matches!(path, [PathStep::Key(root), PathStep::Key(key)] if root == "result" && key == "nextCursor")
}

/// Whether this value of `nextCursor` means that there is another page. An empty string also means
/// that.
pub(super) fn is_cursor(value: Option<Json>) -> bool {
    value.is_some_and(|value| !value.is_null())
}

/// The state of one walk.
struct JsonWalker<'a> {
    ignore: &'a IgnoredPaths,
    enters_equal_values: bool,
    visit: WalkVisitor<'a>,
    path: JsonPath,
}

impl<'a> JsonWalker<'a> {
    fn new(ignore: &'a IgnoredPaths, enters_equal_values: bool, visit: WalkVisitor<'a>) -> Self {
        Self {
            ignore,
            enters_equal_values,
            visit,
            path: JsonPath::default(),
        }
    }

    fn walk_values(&mut self, values: ValuePair) {
        let relation = match values {
            _ if self.ignore.skips(&self.path) => ValueRelation::Skipped,
            // A cursor is new in each run, so it only matters whether there is one.
            [a, b] if is_next_cursor(&self.path) && is_cursor(a) == is_cursor(b) => {
                ValueRelation::Skipped
            }
            [Some(a), Some(b)] => {
                let is_empty = matches!(a.text(), "{}" | "[]");
                if a == b && (!self.enters_equal_values || is_empty) {
                    ValueRelation::Same
                } else if self.try_to_enter(a, b) {
                    return;
                } else {
                    relation_of_leaves(a, b)
                }
            }
            [Some(only), None] | [None, Some(only)] if self.skips_every_member(only) => {
                ValueRelation::Skipped
            }
            _ => ValueRelation::Different,
        };
        (self.visit)(&self.path, WalkEvent::Leaf(values, relation));
    }

    /// Walks through two objects, two arrays, or two strings that hold such JSON. Returns false for
    /// any other values.
    fn try_to_enter(&mut self, a: Json, b: Json) -> bool {
        if self.path.len() >= MAX_DEPTH {
            return false;
        }
        let strings = a.string().zip(b.string());
        let [a, b] = match &strings {
            Some((a, b)) => match (Json::parse(a), Json::parse(b)) {
                (Ok(a), Ok(b)) => [a, b],
                _ => return false,
            },
            None => [a, b],
        };
        let both_start_with =
            |bracket| a.text().starts_with(bracket) && b.text().starts_with(bracket);
        if !both_start_with('{') && !both_start_with('[') {
            return false;
        }
        let container = SharedContainer {
            is_object: a.is_object(),
            is_in_string: strings.is_some(),
        };
        (self.visit)(&self.path, WalkEvent::Enter(container, [a, b]));
        if container.is_object {
            self.walk_objects(a, b);
        } else {
            self.walk_arrays(a, b);
        }
        (self.visit)(&self.path, WalkEvent::Leave(container));
        true
    }

    fn walk_objects(&mut self, a: Json, b: Json) {
        let mut members: Vec<(Cow<str>, ValuePair)> = Vec::new();
        let mut positions = HashMap::new();
        for (side, object) in [a, b].into_iter().enumerate() {
            for (key, value) in object.members() {
                let position = *positions.entry(key.clone()).or_insert(members.len());
                if position == members.len() {
                    members.push((key, [None; 2]));
                }
                let (_, values) = &mut members[position];
                values[side] = Some(value);
            }
        }
        // A redacted key may stand for any key that only the other side has.
        let has_redacted_key = members.iter().any(|(key, _)| redact::has_fingerprint(key));
        for (key, values) in members {
            self.path.push(PathStep::Key(key.into_owned()));
            if has_redacted_key && values.iter().any(Option::is_none) {
                (self.visit)(&self.path, WalkEvent::Leaf(values, ValueRelation::Skipped));
            } else {
                self.walk_values(values);
            }
            self.path.pop();
        }
    }

    /// Arrays of the same length are compared item by item. Other arrays are aligned first, so that
    /// an inserted item is only one change.
    fn walk_arrays(&mut self, a: Json, b: Json) {
        let a: Vec<_> = a.items().collect();
        let b: Vec<_> = b.items().collect();
        let aligned_ranges = if a.len() == b.len() {
            vec![(0..a.len(), 0..b.len())]
        } else {
            let texts_a: Vec<_> = a.iter().map(|item| item.compact()).collect();
            let texts_b: Vec<_> = b.iter().map(|item| item.compact()).collect();
            edits::between_strings(&texts_a, &texts_b)
                .iter()
                .map(|edit| (edit.old_range(), edit.new_range()))
                .collect()
        };
        for (mut range_a, mut range_b) in aligned_ranges {
            loop {
                let index_a = range_a.next();
                let index_b = range_b.next();
                let Some(index) = index_a.or(index_b) else {
                    break;
                };
                self.path.push(PathStep::Index(index));
                self.walk_values([index_a.map(|index| a[index]), index_b.map(|index| b[index])]);
                self.path.pop();
            }
        }
    }

    /// Whether a value is an object that has only ignored members, as `_meta` often is. It does not
    /// matter if the other side lacks such an object.
    fn skips_every_member(&mut self, value: Json) -> bool {
        let mut members = value.members().peekable();
        members.peek().is_some()
            && members.all(|(key, _)| {
                self.path.push(PathStep::Key(key.into_owned()));
                let is_skipped = self.ignore.skips(&self.path);
                self.path.pop();
                is_skipped
            })
    }
}

fn relation_of_leaves(a: Json, b: Json) -> ValueRelation {
    if a.tokens().eq(b.tokens()) || scalar::are_equal(a, b) {
        ValueRelation::Same
    } else if scalar::differ_by_redaction(a, b) {
        ValueRelation::Skipped
    } else {
        ValueRelation::Different
    }
}
