//! The output of `mcptick list --as HOST`: the tools as that host hands them to its model.

use serde_json::{Value, json};
use tiny_sort::stable::sort_by_key;

use super::failure::CommandError;
use super::output;
use crate::analysis::host_tools::{
    Change, HostTool, HostToolList, Impact, ServerTools, ToolHandling,
};
use crate::text;

pub(super) async fn print(
    handling: &'static ToolHandling,
    server: &ServerTools,
    as_json: bool,
) -> Result<(), CommandError> {
    let list = HostToolList::new(handling, server);
    if server.configured_name.is_none() && handling.uses_configured_name() {
        output::note(&text::escape(&format!(
            "the names assume that the host's config calls this server \"{}\"; --name sets another name",
            server.name_in_config()
        )));
    }
    if as_json {
        let tools = Value::from_iter(list.offered().map(HostTool::definition));
        output::json(&json!({ "tools": tools }).to_string()).await?;
        output::note(&changes(&list).join("\n"));
        return Ok(());
    }
    let rows: Vec<_> = list
        .offered()
        .map(|tool| (tool.name.clone(), tool.description.clone()))
        .collect();
    let mut lines = output::name_table(&rows);
    if !lines.is_empty() {
        lines.push('\n');
    }
    output::text(&(lines + &changes(&list).join("\n") + "\n")).await
}

/// A summary, and a line for each change.
fn changes(list: &HostToolList) -> Vec<String> {
    let mut lines = vec![format!(
        "{} gives its model {} of {}, in {}.",
        list.handling.title(),
        list.offered().count(),
        text::count(list.tools.len(), "tool"),
        text::size(list.size())
    )];
    for change in &list.changes {
        lines.push(format!("warning  {change}"));
    }
    let mut changes: Vec<(&HostTool, &Change)> = Vec::new();
    for tool in &list.tools {
        changes.extend(tool.changes.iter().map(|change| (tool, change)));
    }
    sort_by_key(&mut changes, |(_, change)| std::cmp::Reverse(change.impact));
    // Changes with the same text get one line. Routine changes are often made to every tool.
    let mut groups: Vec<(&HostTool, &Change, usize)> = Vec::new();
    for (tool, change) in changes {
        let same_group = if change.impact == Impact::Routine && !tool.is_dropped {
            groups.iter_mut().rfind(|(_, first, _)| *first == change)
        } else {
            None
        };
        match same_group {
            Some((_, _, count)) => *count += 1,
            None => groups.push((tool, change, 1)),
        }
    }
    for (tool, change, count) in groups {
        let label = match change.impact {
            _ if tool.is_dropped => "dropped",
            Impact::Routine => "routine",
            Impact::Changed | Impact::Lost => "changed",
        };
        let subject = if count == 1 {
            text::shorten(&tool.original_name, 40).into_owned()
        } else {
            text::count(count, "tool")
        };
        lines.push(text::escape(&format!("{label}  {subject}: {change}")).into_owned());
    }
    lines
}
