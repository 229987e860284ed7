//! Recording what the server's processes do while a request waits.
//!
//! One thread follows the recording, so the client and the proxies do no extra work for a message.
//!
//! The *tree* is the server's process with its descendants. A *look* reads the state of the tree
//! once, and only some looks are recorded as samples. [`waits`] knows which requests wait,
//! [`schedule`] says when to look, [`tree`] looks, and [`changes`] makes the event. Start with
//! [`SampledServer::sample_waits`].

mod changes;
mod masking;
mod members;
mod sampler;
mod schedule;
mod server;
#[cfg(test)]
mod tests;
mod tree;
mod waits;

use std::sync::Arc;
use std::time::Duration;

use self::sampler::WaitSampler;
pub(crate) use self::server::SampledServer;
use self::server::ServerPlace;
pub(crate) use self::tree::tree_now;
use crate::recording::redact::Redactor;
use crate::recording::{Recorder, RecordingTail};

impl SampledServer {
    /// Starts the thread that samples this server, for the requests that are recorded from now on.
    /// The thread ends with the server's process or with the recording.
    ///
    /// `handshake_limit` is the time after which the client gives up the handshake.
    pub(crate) fn sample_waits(
        self,
        recorder: &Recorder,
        handshake_limit: Option<Duration>,
        redactor: Option<Arc<Redactor>>,
    ) {
        if matches!(self.place, ServerPlace::Loopback { .. }) && !recorder.claim_sampling() {
            return;
        }
        let Some(tail) = RecordingTail::of(recorder) else {
            return;
        };
        let thread = std::thread::Builder::new().name("sampler".to_owned());
        let run = move || WaitSampler::new(self, tail, handshake_limit, redactor).run();
        if let Err(error) = thread.spawn(run) {
            tracing::warn!(%error, "cannot sample the server's processes");
        }
    }
}
