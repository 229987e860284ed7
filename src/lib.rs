//! The client core of mcptick, a terminal inspector for MCP sessions. Start at [`client`].

pub mod client;

mod cli;
mod compare;
mod config;
mod demo;
mod diagnosis;
mod doctor;
mod export;
mod form;
mod import;
mod latency;
mod mock;
mod platform;
mod proxy;
mod recording;
mod redact;
mod replay;
mod report;
mod saved;
mod schema;
mod session;
mod speed;
#[cfg(test)]
mod testing;
mod text;
mod timeline;
mod transport;
mod tui;
mod watch;
mod wire;

#[doc(hidden)]
pub use cli::main;
