//! Everything that is worked out from a recording. Start with [`model`], which the others ask.

pub(crate) mod compare;
pub(crate) mod diagnosis;
mod edits;
pub(crate) mod export;
pub(crate) mod fault_rule;
pub(crate) mod host_tools;
pub(crate) mod hosts;
pub(crate) mod inventory;
pub(crate) mod latency;
pub(crate) mod launch;
pub(crate) mod links;
pub(crate) mod live_index;
pub(crate) mod loaded;
pub(crate) mod model;
pub(crate) mod name_words;
pub(crate) mod report;
pub(crate) mod show;
pub(crate) mod test_file;
pub(crate) mod timeline;
