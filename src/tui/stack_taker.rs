//! Takes the server's stacks on another thread, because that can take seconds.

use std::thread::JoinHandle;

use super::keys::ActionError;
use super::scene::Scene;
use crate::recording::{RecordingState, StackAction, Stacks};
use crate::runner::controller::ClientHandle;
use crate::runner::stacks::StackJob;

/// Runs one [`StackJob`] at a time.
#[derive(Default)]
pub(super) struct StackTaker {
    /// The latest job. Consent applies to this job's server, and not to one that started later.
    job: Option<StackJob>,
    thread: Option<JoinHandle<Stacks>>,
}

impl StackTaker {
    /// Starts to take the stacks that need no consent. With a `client`, the stacks are recorded.
    pub(super) fn start(
        &mut self,
        client: Option<&ClientHandle>,
        scene: &Scene,
    ) -> Result<(), ActionError> {
        // The pids of an old recording may belong to other programs by now.
        if scene.state != Some(RecordingState::Live) {
            return Err("Stacks can be taken only while the session runs".to_owned());
        }
        if self.is_running() {
            return Err("The stacks are being taken".to_owned());
        }
        let present = scene.view.session().at(scene.end);
        self.job = Some(StackJob::new(present, scene.store.clone())?);
        self.spawn(None, client);
        Ok(())
    }

    /// Runs the latest job again, with an action that the user has agreed to.
    pub(super) fn repeat_with(&mut self, action: StackAction, client: Option<&ClientHandle>) {
        self.spawn(Some(action), client);
    }

    fn spawn(&mut self, consent: Option<StackAction>, client: Option<&ClientHandle>) {
        let Some(job) = self.job.clone() else {
            return;
        };
        let recorder = client.and_then(|client| client.recorder.clone());
        self.thread = Some(std::thread::spawn(move || match recorder {
            Some(recorder) => job.record(&recorder, consent.as_slice()),
            None => job.take(consent.as_slice()),
        }));
    }

    pub(super) fn is_running(&self) -> bool {
        self.thread.is_some()
    }

    /// Returns the stacks once, when the job has ended.
    pub(super) fn finished(&mut self) -> Option<Stacks> {
        let thread = self.thread.take_if(|thread| thread.is_finished())?;
        thread.join().ok()
    }
}
