//! Describes and filters the rows of a session's timeline, for the TUI and for exports.
//!
//! [`RowList`] is the list that a screen scrolls through, and [`EventSummary`] is one event in words.

mod call_story;
pub(crate) mod filter;
mod filtered_rows;
mod labels;
mod row_list;
mod sample_text;
mod stack_text;
mod summary;
mod unfiltered_rows;

pub(crate) use call_story::CallStory;
pub(crate) use filtered_rows::{FilteredRows, duration_of};
pub(crate) use labels::{id_label, lateness, remark, request_label};
pub(crate) use row_list::RowList;
pub(crate) use stack_text::{short_stack_block, stack_block, stack_lines};
pub(crate) use summary::{EventSummary, SummaryCache, SummaryTone};
pub(crate) use unfiltered_rows::RowScope;
