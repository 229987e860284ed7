//! The `sample` event: what the server's processes did while a request waited.
//!
//! A sample holds facts only. The model decides what they mean for a call.

use serde::{Deserialize, Serialize};

pub(crate) use crate::platform::inspect::facts::*;

/// The state of the server's process tree at one moment, stored as a change to the samples before
/// it.
///
/// A sample without `processes` and `gone` says that nothing has changed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct TreeSample {
    /// The process that mcptick started, or the one that listens on the server's port.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) root: Option<u32>,
    /// The processes that are new or have changed. Each replaces the earlier one with its pid.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) processes: Vec<ProcessSample>,
    /// The pids of earlier samples that are no longer in the tree.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) gone: Vec<u32>,
    /// How many processes the tree has beyond those that are recorded.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) more_processes: u64,
    /// The bytes in the server's stdin pipe that no process has read yet.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) unread_stdin: u64,
    /// Why there is no tree at all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) cannot_see: Option<HiddenReason>,
}
