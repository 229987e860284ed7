//! The sampler's thread: reads the recording, looks when a look is due, and records the sample.

use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::changes::RecordedTree;
use super::masking::SampleMask;
use super::schedule::{LookSchedule, PlannedLook};
use super::server::{SampledServer, ServerPlace};
use super::tree::TreeObserver;
use super::waits::OpenWaits;
use crate::recording::redact::Redactor;
use crate::recording::{EventBody, EventSource, Marker, RecordingTail, TailLine, TailProgress};

/// The longest pause between two reads of the recording.
const READ_INTERVAL: Duration = Duration::from_millis(100);
/// The longest time for one read of the recording. In a flood of messages the sampler falls
/// behind, so that it uses at most a tenth of a core.
const READ_TIME_LIMIT: Duration = Duration::from_millis(10);

/// The state of the sampler's thread.
pub(super) struct WaitSampler {
    tail: RecordingTail,
    /// Whether the server is one process that mcptick started.
    ends_with_process: bool,
    waits: OpenWaits,
    schedule: LookSchedule,
    observer: TreeObserver,
    mask: SampleMask,
    recorded: RecordedTree,
    redactor: Option<Arc<Redactor>>,
}

impl WaitSampler {
    pub(super) fn new(
        server: SampledServer,
        tail: RecordingTail,
        handshake_limit: Option<Duration>,
        redactor: Option<Arc<Redactor>>,
    ) -> Self {
        Self {
            ends_with_process: matches!(server.place, ServerPlace::Started { .. }),
            waits: OpenWaits::new(handshake_limit),
            schedule: LookSchedule::default(),
            observer: TreeObserver::new(server.place, tail.started()),
            mask: SampleMask::new(server.unrecorded_values),
            recorded: RecordedTree::default(),
            redactor,
            tail,
        }
    }

    pub(super) fn run(mut self) {
        while let Some(read_until) = self.read_new_events() {
            let now = self.now();
            match self.schedule.next_look(&mut self.waits, now) {
                // A request is only known to wait as far as the recording has been read.
                Some(look) if look.at <= read_until => self.take_look(look),
                Some(look) if look.at > now => sleep((look.at - now).min(READ_INTERVAL)),
                _ => sleep(READ_INTERVAL),
            }
        }
    }

    fn now(&self) -> Duration {
        self.tail.started().elapsed()
    }

    /// Returns the time up to which all events are read, or `None` if sampling is over.
    fn read_new_events(&mut self) -> Option<Duration> {
        let progress = self.tail.read(READ_TIME_LIMIT, |line| match line {
            TailLine::Event(event) => self.waits.on_event(&event),
            TailLine::LongServerPayload => self.waits.clear(),
        });
        if self.ends_with_process && self.waits.has_process_ended {
            return None;
        }
        match progress {
            TailProgress::ReadUntil(time) => Some(time),
            TailProgress::Ended => None,
        }
    }

    /// Takes one look, and records it as a sample if the schedule says so.
    fn take_look(&mut self, look: PlannedLook) {
        if let Some(window) = look.cpu_window {
            self.observer.start_cpu_window();
            sleep(window);
        }
        let began = Instant::now();
        let mut tree = self.observer.look();
        if let Some(tree) = &mut tree {
            self.mask.apply(tree);
        }
        let cost = began.elapsed();
        // The request may have been answered during the look.
        if self.read_new_events().is_none() {
            return;
        }
        let has_changed = tree
            .as_ref()
            .is_some_and(|tree| self.recorded.differs_from(tree));
        let now = self.now();
        let should_record = self
            .schedule
            .on_look(&mut self.waits, now, cost, has_changed);
        if should_record
            && let Some(tree) = tree
            && let Some(recorder) = self.tail.recorder()
        {
            let sample = self.recorded.update(tree);
            let mut body = EventBody::from(Marker::Sample(Box::new(sample)));
            if let Some(redactor) = &self.redactor {
                redactor.body(EventSource::Recorder, &mut body);
            }
            recorder.record(EventSource::Recorder, body);
        }
    }
}
