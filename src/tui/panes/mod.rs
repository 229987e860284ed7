//! One file for each part of the screen. Panes draw from a [`Scene`](super::app::Scene).

mod detail;
mod editor;
pub(super) mod footer;
pub(super) mod header;
pub(super) mod help;
pub(super) mod in_flight;
pub(super) mod scrubber;
mod server;
mod timeline;
mod timeline_rows;
mod timing;
mod tools;
mod waterfall;

pub(super) use detail::Detail;
pub(super) use editor::{Editor, Subject};
pub(super) use server::Server;
pub(super) use timeline::Timeline;
pub(super) use tools::Tools;
