//! The proxy between a real client and its server. It passes every byte on, and records it.
//! Only `--fault` makes it change the traffic; see [`faults`].
//!
//! A message is recorded before the bytes that complete it are passed on. So a cause is always
//! recorded before its effect, and a proxy that is killed has recorded all that a peer received.

mod faults;
mod http;
mod pipe;
mod recorder;
mod stdio;
mod stdio_faults;

pub(crate) use self::http::HttpProxy;
pub(crate) use self::stdio::relay;
pub(crate) use faults::FaultInjector;
pub(crate) use recorder::RedactingRecorder;
