//! The event log: its format, and writing, reading and following it.
//!
//! `docs/recording-format.md` is the contract. Start with [`Event`], which a [`Recorder`] writes
//! and a [`RecordingReader`] reads. Only the importers look at what a message means.

mod ahead;
mod append_only;
mod codec;
mod event;
mod fault;
mod first_line;
#[cfg(test)]
mod frozen_tests;
mod header;
pub(crate) mod import;
mod joined;
mod launch;
mod line;
mod reader;
mod recorder;
pub(crate) mod redact;
pub(crate) mod sample;
pub(crate) mod spool;
mod spool_writer;
mod stacks;
mod store;
mod tail;
#[cfg(test)]
mod tests;
mod time;

pub(crate) use codec::EncodedEvent;
pub use event::Exit;
pub(crate) use event::{Event, EventBody, EventSource, HttpHead, Marker, Payload};
pub(crate) use fault::{FaultAction, FaultEvent, FaultStep};
pub(crate) use first_line::{OpenError, parse_header, read_first_line};
pub(crate) use header::{Header, MissingData, RecordingMode, ReproducedFailure, TransportKind};
pub(crate) use launch::LaunchFacts;
pub(crate) use reader::{RecordingReader, RecordingState};
pub(crate) use recorder::{Destination, Recorder};
pub(crate) use spool_writer::SpoolWriter;
pub(crate) use stacks::{
    FrameOrigin, ProcessStacks, StackAction, StackFrame, StackRuntime, Stacks, ThreadStack,
};
pub(crate) use store::{LineLocation, LineStore, OffsetReader};
pub(crate) use tail::{RecordingTail, TailLine, TailProgress};
pub(crate) use time::StartTime;
