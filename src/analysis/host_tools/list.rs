//! Takes a server's tools through the steps of one host.

use super::change::{Change, ChangeKind, Impact, quoted};
use super::definition::HostTool;
use super::handling::{Defect, ToolHandling, ToolStep};
use super::names::ToolNamer;
use super::server_tools::ServerTools;
use super::{subset, union};
use crate::analysis::hosts::Source;
use crate::protocol::Json;

/// A server's tools as one host hands them to its model.
#[derive(Clone, Debug)]
pub(crate) struct HostToolList {
    pub(crate) handling: &'static ToolHandling,
    /// One for each of the server's definitions, in the server's order.
    pub(crate) tools: Vec<HostTool>,
    /// The changes that are about the list as a whole.
    pub(crate) changes: Vec<Change>,
}

impl HostToolList {
    pub(crate) fn new(handling: &'static ToolHandling, server: &ServerTools) -> Self {
        let mut list = Self {
            handling,
            tools: server.definitions.iter().map(HostTool::new).collect(),
            changes: Vec::new(),
        };
        for step in handling.steps {
            list.apply(step.value, step.source, server);
        }
        ToolNamer::new(handling.naming, server).name_all(&mut list.tools);
        list
    }

    /// The tools that the model gets.
    pub(crate) fn offered(&self) -> impl Iterator<Item = &HostTool> {
        self.tools.iter().filter(|tool| !tool.is_dropped)
    }

    /// The bytes that the definitions of the offered tools take, as compact JSON.
    pub(crate) fn size(&self) -> u64 {
        let size_of = |tool: &HostTool| tool.definition().to_string().len() as u64;
        self.offered().map(size_of).sum()
    }

    /// Applies `change` to each tool that has not been dropped.
    fn change_offered(&mut self, mut change: impl FnMut(&mut HostTool)) {
        for tool in &mut self.tools {
            if !tool.is_dropped {
                change(tool);
            }
        }
    }

    fn apply(&mut self, step: ToolStep, source: Source, server: &ServerTools) {
        match step {
            ToolStep::ReadFirstPageOnly => self.drop_later_pages(server, source),
            ToolStep::LimitCount(limit) => self.check_count(limit, source),
            ToolStep::DropList(defect) => self.drop_all_for(defect, source),
            ToolStep::DropTool(defect) => self.change_offered(|tool| {
                if let Some(text) = defect.find_in(tool) {
                    tool.drop_for(Change::new(defect.kind(), Impact::Lost, text, source));
                }
            }),
            ToolStep::HideAppTools => self.change_offered(|tool| tool.hide_if_for_apps(source)),
            ToolStep::FilterByEntry {
                allow_key,
                deny_key,
                allows_parentheses,
            } => {
                let denied = server.names_in_entry(deny_key).unwrap_or_default();
                let allowed = server.names_in_entry(allow_key);
                self.change_offered(|tool| {
                    let name = tool.original_name.as_str();
                    let allows = |listed: &&str| match listed.strip_prefix(name) {
                        Some(rest) => {
                            rest.is_empty() || (allows_parentheses && rest.starts_with('('))
                        }
                        None => false,
                    };
                    let text = if denied.contains(&name) {
                        format!("the server's entry has the tool in {deny_key}")
                    } else if allowed
                        .as_ref()
                        .is_some_and(|names| !names.iter().any(allows))
                    {
                        format!("the server's entry does not have the tool in {allow_key}")
                    } else {
                        return;
                    };
                    tool.drop_for(Change::new(
                        ChangeKind::Visibility,
                        Impact::Routine,
                        text,
                        source,
                    ));
                });
            }
            ToolStep::NormalizeUnicode => {
                self.change_offered(|tool| tool.normalize_unicode(source))
            }
            ToolStep::RemoveNullMembers => self.change_offered(HostTool::remove_null_members),
            ToolStep::FlattenRootUnion => self.change_offered(|tool| union::flatten(tool, source)),
            ToolStep::RemoveFromRoot(keywords) => {
                self.change_offered(|tool| tool.remove_from_root(keywords, source));
            }
            ToolStep::RemoveUndefinedRequired => {
                self.change_offered(|tool| tool.remove_undefined_required(source));
            }
            ToolStep::AddEmptyProperties => self.change_offered(HostTool::add_empty_properties),
            ToolStep::CloseRoot => self.change_offered(|tool| tool.close_root(source)),
            ToolStep::AddFlag { name, description } => {
                self.change_offered(|tool| tool.add_flag(name, description, source));
            }
            ToolStep::UseNullable => self.change_offered(|tool| tool.use_nullable(source)),
            ToolStep::KeepKeywords {
                keywords,
                max_bytes,
            } => self.change_offered(|tool| subset::reduce(tool, keywords, max_bytes, source)),
            ToolStep::FillDescription(text) => {
                self.change_offered(|tool| tool.fill_description(text, source))
            }
            ToolStep::CutDescription {
                limit,
                always_loaded_limit,
                mark,
            } => self.change_offered(|tool| {
                let always_load = tool.original.view().at(&["_meta", "anthropic/alwaysLoad"]);
                if always_load.is_some_and(Json::is_true) {
                    tool.cut_description(always_loaded_limit, mark, source);
                } else {
                    tool.cut_description(limit, mark, source);
                }
            }),
        }
    }

    fn drop_later_pages(&mut self, server: &ServerTools, source: Source) {
        let Some(first_page) = server.first_of_several_pages else {
            return;
        };
        let text = "the list has several pages, and the host reads only the first";
        let change = Change::new(ChangeKind::Pages, Impact::Lost, text, source);
        for tool in self.tools.iter_mut().skip(first_page) {
            tool.drop_for(change.clone());
        }
        // A recording of such a host has no later page.
        if self.tools.len() <= first_page {
            self.changes.push(change);
        }
    }

    fn check_count(&mut self, limit: usize, source: Source) {
        let count = self.offered().count();
        if count > limit {
            let text = format!(
                "the server has {count} tools, and a request to the model takes at most {limit}"
            );
            let change = Change::new(ChangeKind::ToolCount, Impact::Lost, text, source);
            self.changes.push(change);
        }
    }

    fn drop_all_for(&mut self, defect: Defect, source: Source) {
        let describe = |tool: &HostTool| {
            Some(format!(
                "the host refuses the whole list, because in the tool {} {}",
                quoted(&tool.original_name),
                defect.find_in(tool)?
            ))
        };
        let reason = self.offered().find_map(describe);
        if let Some(text) = reason {
            let change = Change::new(defect.kind(), Impact::Lost, text, source);
            self.change_offered(|tool| tool.drop_for(change.clone()));
        }
    }
}
