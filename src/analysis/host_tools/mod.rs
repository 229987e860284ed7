//! What a host does to tools and results before its model gets them.
//!
//! Read [`ToolHandling`] and [`HostToolList`] first. A host is a list of steps in `table.rs`, each
//! with its source. The other files carry the steps out, and know no host by name.
//!
//! # Changing a fact
//!
//! 1. Change the host's steps in `table.rs`. A new kind of step is a variant in `handling.rs`.
//! 2. Add a tool that shows it to `tests/hosts/tool_cases.py`, and run `tests/hosts/run`.
//! 3. Change the tables in `docs/hosts.md`.

mod change;
mod defects;
mod definition;
mod handling;
mod list;
mod names;
mod result;
mod server_tools;
mod size_limit;
mod subset;
mod table;
#[cfg(test)]
mod tests;
mod union;

pub(crate) use change::{Change, ChangeKind, Impact};
pub(crate) use definition::HostTool;
pub(crate) use handling::ToolHandling;
pub(crate) use list::HostToolList;
pub(crate) use result::{HostCallFacts, HostResult, ResultPart};
pub(crate) use server_tools::ServerTools;
