//! The screen of a launch: all servers of one start of a host, on one clock.
//!
//! Read `app.rs` first. The judgements and their sentences come from `analysis::launch`.

mod app;
mod lanes;
mod panels;
mod scene;
mod step_times;

pub(super) use app::LaunchApp;
