//! What differs between two JSON values, two calls or two sessions.
//!
//! The earlier run is called A, and the later run B. A fact that is missing from a recording is
//! never a difference. Read [`Comparison`] and [`ComparedCall`] first.

mod answer_error;
mod call;
mod clients;
mod comparison;
mod content;
mod dependency;
mod difference;
mod effect;
mod ending;
mod entries;
mod findings;
mod ignore;
mod ignore_advice;
mod latency;
mod links;
mod mentions;
mod order;
mod pairing;
mod redaction;
mod rows;
mod scalar;
mod server;
#[cfg(test)]
pub(crate) mod tests;
mod text_changes;
mod walk;

pub(crate) use call::{CallVerdict, ComparedCall, PairedCall};
pub(crate) use comparison::Comparison;
pub(crate) use ending::CallEnding;
pub(crate) use entries::{ComparisonEntry, EntryMark, EntrySides};
pub(crate) use findings::MatchedFindings;
pub(crate) use ignore::IgnoredPaths;
pub(crate) use ignore_advice::{ignore_advice, paths_to_ignore};
pub(crate) use links::ComparedLink;
pub(crate) use pairing::{CallPair, pair_calls};
pub(crate) use rows::SideBySideRow;
pub(crate) use walk::ValueRelation;
