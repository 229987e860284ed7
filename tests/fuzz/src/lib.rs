//! What must hold for any input to mcptick's parsers. Each function panics if it does not.
//!
//! The parsers are private, so their modules are compiled in here, without the layers that use them.

#![allow(dead_code, unused_imports, reason = "the included modules serve more than is fuzzed")]

mod files;
mod framing;
mod platform;
mod values;

#[path = "../../../src/diagnosis/mod.rs"]
mod diagnosis;
#[path = "../../../src/import/mod.rs"]
mod import;
#[path = "../../../src/recording/mod.rs"]
mod recording;
#[path = "../../../src/redact/mod.rs"]
mod redact;
#[path = "../../../src/saved.rs"]
mod saved;
#[path = "../../../src/schema/mod.rs"]
mod schema;
#[path = "../../../src/session/mod.rs"]
mod session;
#[path = "../../../src/text.rs"]
mod text;
#[path = "../../../src/timeline/mod.rs"]
mod timeline;
#[path = "../../../src/wire/mod.rs"]
mod wire;

pub use files::{filter, import, recording};
pub use framing::{lines, sse};
pub use values::{envelopes, json};
