//! Standing between a real client and its server: passing every byte on, and recording it.
//!
//! A message is in the recording before the bytes that complete it are passed on. So the order is
//! causal, and a proxy that is killed has recorded all that a peer received.

mod http;
mod pipe;
mod scribe;
mod stdio;

pub(crate) use self::http::HttpProxy;
pub(crate) use self::stdio::relay;
pub(crate) use scribe::Scribe;
