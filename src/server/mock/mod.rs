//! The mock: a backend that plays the server's side of a recording to a live client.
//!
//! `builder` turns a recording into a `MockScript`. The script has one entry for each message of
//! the recorded client, with all that the server did because of it. For each live message,
//! `matching` chooses an entry and `playback` plays it. `made_up` has the answers that the
//! recording lacks.

mod adapt;
mod backend;
mod builder;
mod cause;
mod client;
mod made_up;
mod matching;
mod message_text;
mod playback;
mod request_key;
mod script;
mod summary;
#[cfg(test)]
mod tests;

pub(crate) use backend::MockServer;
