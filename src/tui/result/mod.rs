//! Shows a response in the form in which people read it: text, JSON trees, pictures, files and links.
//!
//! [`ResultSource`] lays a response out as a pager and a [`ResultOverlay`]. A new kind of content
//! block goes in `page.rs`.

pub(super) mod attachment;
mod host_changes;
mod mosaic;
mod output_schema;
mod overlay;
mod page;
mod picture;
mod repeated_text;
mod tool_list;
mod tree;

pub(super) use host_changes::describe_host_changes;
pub(super) use overlay::{CursorItem, ResultOverlay};
pub(super) use page::ResultSource;
pub(super) use tool_list::ToolList;
