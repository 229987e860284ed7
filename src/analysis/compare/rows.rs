//! Lays out two JSON values as rows, with A's line on the left and B's line on the right.

use similar::DiffTag;

use super::ignore::IgnoredPaths;
use super::walk::{self, ValueRelation, WalkEvent};
use crate::analysis::edits;
use crate::protocol::{Json, JsonPath, PathStep};
use crate::text;

/// Deeper values are not indented any further.
const MAX_INDENT_LEVELS: usize = 32;

/// One line of A beside one line of B.
pub(crate) struct SideBySideRow {
    /// Escaped. `None` if that side has no such line.
    pub(crate) cells: [Option<String>; 2],
    pub(crate) relation: ValueRelation,
    /// The path of the value, if the row differs. Otherwise it is empty.
    pub(crate) path: JsonPath,
}

impl SideBySideRow {
    pub(super) fn new(cells: [Option<String>; 2], relation: ValueRelation) -> Self {
        Self {
            cells,
            relation,
            path: JsonPath::default(),
        }
    }

    fn on_both_sides(line: String) -> Self {
        Self::new([Some(line.clone()), Some(line)], ValueRelation::Same)
    }
}

/// The rows for two values. Members are in A's order. Commas are left out, because they could make
/// equal lines differ.
pub(super) fn of_values(a: Json, b: Json, ignore: &IgnoredPaths) -> Vec<SideBySideRow> {
    let mut rows = Vec::new();
    walk::walk_all(a, b, ignore, &mut |path, event| {
        // The outermost braces are not shown.
        let Some(depth) = path.len().checked_sub(1) else {
            return;
        };
        let indent = "  ".repeat(depth.min(MAX_INDENT_LEVELS));
        let label = match path.last() {
            Some(PathStep::Key(key)) => format!("{indent}{}: ", text::escape(key)),
            _ => indent.clone(),
        };
        match event {
            WalkEvent::Enter(container, _) => {
                let note = if container.is_in_string {
                    "(JSON text) "
                } else {
                    ""
                };
                let bracket = if container.is_object { '{' } else { '[' };
                rows.push(SideBySideRow::on_both_sides(format!(
                    "{label}{note}{bracket}"
                )));
            }
            WalkEvent::Leave(container) => {
                let bracket = if container.is_object { '}' } else { ']' };
                rows.push(SideBySideRow::on_both_sides(format!("{indent}{bracket}")));
            }
            WalkEvent::Leaf(values, relation) => {
                let [lines_a, lines_b] = values.map(|value| match value {
                    Some(json) => value_lines(json, relation, &label, &indent),
                    None => Vec::new(),
                });
                let are_strings = values.iter().all(|value| value.is_some_and(is_string));
                let leaf_rows = if are_strings && relation == ValueRelation::Different {
                    align_changed_lines(&lines_a, &lines_b)
                } else {
                    pair_lines(&lines_a, &lines_b, relation)
                };
                for mut row in leaf_rows {
                    if row.relation == ValueRelation::Different {
                        row.path = path.clone();
                    }
                    rows.push(row);
                }
            }
        }
    });
    rows
}

fn is_string(json: Json) -> bool {
    json.text().starts_with('"')
}

/// The lines of one value that the walk did not enter. A string keeps its own line breaks.
fn value_lines(json: Json, relation: ValueRelation, label: &str, indent: &str) -> Vec<String> {
    if let Some(text) = json.string()
        && text.contains('\n')
    {
        let mut lines = vec![format!("{label}(text)")];
        lines.extend(
            text.split('\n')
                .map(|line| format!("{indent}  {}", text::escape(line))),
        );
        return lines;
    }
    if json.members().next().is_none() && json.items().next().is_none() {
        return vec![format!("{label}{}", text::escape(&json.compact()))];
    }
    // A skipped value is folded, because a request's `_meta` alone would fill a small screen.
    if relation == ValueRelation::Skipped {
        let folded = if json.is_object() { "{…}" } else { "[…]" };
        return vec![format!("{label}{folded}")];
    }
    let mut lines = Vec::new();
    for (position, line) in json.pretty().lines().enumerate() {
        let line = without_key_quotes(line.strip_suffix(',').unwrap_or(line));
        let prefix = if position == 0 { label } else { indent };
        lines.push(format!("{prefix}{}", text::escape(&line)));
    }
    lines
}

fn without_key_quotes(line: &str) -> String {
    let (indent, member) = line.split_at(line.len() - line.trim_start().len());
    match member
        .strip_prefix('"')
        .and_then(|rest| rest.split_once("\": "))
    {
        Some((key, value)) if !key.contains('\\') => format!("{indent}{key}: {value}"),
        _ => line.to_owned(),
    }
}

/// The rows for two texts that differ. Equal lines stand beside each other, and are not marked.
fn align_changed_lines(a: &[String], b: &[String]) -> Vec<SideBySideRow> {
    let mut rows = Vec::new();
    for edit in edits::between_strings(a, b) {
        let relation = match edit.tag() {
            DiffTag::Equal => ValueRelation::Same,
            _ => ValueRelation::Different,
        };
        rows.extend(pair_lines(
            &a[edit.old_range()],
            &b[edit.new_range()],
            relation,
        ));
    }
    rows
}

/// Puts the first lines of both sides in one row, the second lines in the next, and so on.
fn pair_lines(a: &[String], b: &[String], relation: ValueRelation) -> Vec<SideBySideRow> {
    (0..a.len().max(b.len()))
        .map(|line| SideBySideRow::new([a.get(line).cloned(), b.get(line).cloned()], relation))
        .collect()
}
