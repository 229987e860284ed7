//! The table of `mcptick doctor` that shows what each host does to each tool.

use serde_json::{Value, json};
use tiny_sort::stable::sort_by_key;

use crate::analysis::host_tools::{
    Change, HostTool, HostToolList, Impact, ServerTools, ToolHandling,
};
use crate::analysis::hosts::HostId;
use crate::text;

/// How many tools the text lists. Those that lose most come first.
const LISTED_TOOLS: usize = 20;
const NAME_WIDTH: usize = 28;

/// A table with a row for each of a server's tools, and a column for each host whose handling of
/// tools is known.
#[derive(Debug)]
pub(super) struct HostTable {
    /// The bytes that the server's own definitions take, as compact JSON.
    size: u64,
    /// The tools' names, in the server's order.
    names: Vec<String>,
    columns: Vec<HostColumn>,
}

/// What one host does to the list of tools.
#[derive(Debug)]
struct HostColumn {
    host: HostId,
    /// See [`ToolHandling::is_second_hand`].
    is_second_hand: bool,
    /// The bytes that the model gets.
    size: u64,
    /// The changes that are about the list as a whole.
    changes: Vec<Change>,
    /// One for each tool.
    cells: Vec<HostCell>,
}

/// What one host does to one tool.
#[derive(Debug)]
struct HostCell {
    state: ToolState,
    name: String,
    /// Routine changes are left out.
    changes: Vec<Change>,
}

/// Whether the model gets a tool, and in which form. The variants are ordered from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum ToolState {
    Ok,
    /// The server itself keeps the tool from the model.
    Hidden,
    Changed,
    Dropped,
}

impl ToolState {
    fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Hidden => "hidden",
            Self::Changed => "changed",
            Self::Dropped => "dropped",
        }
    }
}

impl HostCell {
    fn new(mut tool: HostTool) -> Self {
        let state = match tool.impact() {
            Impact::Routine if tool.is_dropped => ToolState::Hidden,
            Impact::Routine => ToolState::Ok,
            Impact::Changed => ToolState::Changed,
            Impact::Lost => ToolState::Dropped,
        };
        tool.changes
            .retain(|change| change.impact > Impact::Routine);
        Self {
            state,
            name: tool.name,
            changes: tool.changes,
        }
    }

    fn is_offered(&self) -> bool {
        matches!(self.state, ToolState::Ok | ToolState::Changed)
    }
}

impl HostTable {
    pub(super) fn new(server: &ServerTools) -> Self {
        let column = |handling: &'static ToolHandling| {
            let list = HostToolList::new(handling, server);
            HostColumn {
                host: handling.host,
                is_second_hand: handling.is_second_hand(),
                size: list.size(),
                changes: list.changes,
                cells: list.tools.into_iter().map(HostCell::new).collect(),
            }
        };
        let definitions = || {
            server
                .definitions
                .iter()
                .map(|definition| definition.view())
        };
        Self {
            size: definitions().map(|tool| tool.compact().len() as u64).sum(),
            names: definitions()
                .map(|tool| tool.get_string("name").unwrap_or_default().into_owned())
                .collect(),
            columns: ToolHandling::ALL.into_iter().map(column).collect(),
        }
    }

    /// Every text that may quote the server.
    pub(super) fn texts_mut(&mut self) -> Vec<&mut String> {
        let mut texts: Vec<_> = self.names.iter_mut().collect();
        for cell in self.columns.iter_mut().flat_map(|column| &mut column.cells) {
            texts.push(&mut cell.name);
            texts.extend(cell.changes.iter_mut().map(|change| &mut change.text));
        }
        texts
    }

    pub(super) fn headline(&self) -> String {
        format!(
            "What each host gives its model, of {} whose definitions take {}",
            text::count(self.names.len(), "tool"),
            text::size(self.size)
        )
    }

    /// The column headings, a row for each listed tool, and the size that each host gives to its
    /// model.
    pub(super) fn rows(&self) -> Vec<Vec<String>> {
        let row = |first: &str, cell: &dyn Fn(&HostColumn) -> String| {
            let mut row = vec![text::clip_name(&text::escape(first), NAME_WIDTH)];
            row.extend(self.columns.iter().map(cell));
            row
        };
        let mut rows = vec![row("Tool", &|column| {
            let mark = if column.is_second_hand { "*" } else { "" };
            format!("{}{mark}", column.host.cli_name())
        })];
        let mut order: Vec<usize> = (0..self.names.len()).collect();
        sort_by_key(&mut order, |&tool| {
            let states = self.columns.iter().map(|column| column.cells[tool].state);
            std::cmp::Reverse(states.max())
        });
        let (listed, others) = order.split_at(order.len().min(LISTED_TOOLS));
        for &tool in listed {
            rows.push(row(&self.names[tool], &|column| {
                column.cells[tool].state.name().to_owned()
            }));
        }
        if !others.is_empty() {
            rows.push(row(&format!("{} more", others.len()), &|column| {
                let states = || others.iter().map(|&tool| column.cells[tool].state);
                match states().max() {
                    None | Some(ToolState::Ok) => "ok".to_owned(),
                    Some(worst) => {
                        let count = states().filter(|state| *state == worst).count();
                        format!("{count} {}", worst.name())
                    }
                }
            }));
        }
        rows.push(row("Size", &|column| text::size(column.size)));
        rows
    }

    /// The lines below the table.
    pub(super) fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        for column in &self.columns {
            for change in &column.changes {
                notes.push(format!("{}: {change}.", column.host));
            }
        }
        notes.push("* second-hand. `mcptick list --as HOST` gives the reasons.".to_owned());
        notes
    }

    pub(super) fn json(&self) -> Value {
        let changes = |changes: &[Change]| {
            let change = |change: &Change| json!({ "text": change.text, "source": change.source.to_string() });
            Value::from_iter(changes.iter().map(change))
        };
        let tool = |(name, cell): (&String, &HostCell)| {
            json!({
                "name": name,
                "state": cell.state.name(),
                "model_name": if cell.is_offered() { Some(&cell.name) } else { None },
                "changes": changes(&cell.changes),
            })
        };
        let host = |column: &HostColumn| {
            json!({
                "host": column.host.cli_name(),
                "second_hand": column.is_second_hand,
                "bytes": column.size,
                "changes": changes(&column.changes),
                "tools": Value::from_iter(self.names.iter().zip(&column.cells).map(tool)),
            })
        };
        json!({ "bytes": self.size, "hosts": Value::from_iter(self.columns.iter().map(host)) })
    }
}
