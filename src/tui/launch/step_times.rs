//! The moments that the playback of a launch steps through.

use std::time::Duration;

use crate::analysis::launch::Launch;
use crate::analysis::model::{Cursor, EventId};
use crate::tui::playback::EventTimes;

/// The starts and ends of the steps in all lanes. Playback treats each as one event.
pub(super) struct StepTimes {
    /// In order. The id of an event is its position here.
    times: Vec<Duration>,
    ids: Vec<EventId>,
    /// The end of the launch.
    pub(super) end: Cursor,
}

impl StepTimes {
    pub(super) fn of(launch: &Launch) -> Self {
        let mut times = Vec::new();
        for step in launch.lanes.iter().flat_map(|lane| &lane.steps) {
            times.push(step.start);
            if !step.is_open {
                times.push(step.end);
            }
        }
        times.sort_unstable();
        times.dedup();
        let next_event = EventId::from_index(times.len());
        Self {
            times,
            ids: next_event.all_before().collect(),
            end: Cursor {
                next_event,
                now: launch.now,
                is_final: launch.is_final,
            },
        }
    }
}

impl EventTimes for StepTimes {
    fn activity(&self) -> &[EventId] {
        &self.ids
    }

    fn time_of(&self, event: EventId) -> Duration {
        let time = self.times.get(event.index());
        time.copied().unwrap_or(self.end.now)
    }

    fn first_event_after(&self, now: Duration) -> EventId {
        EventId::from_index(self.times.partition_point(|time| *time <= now))
    }

    fn last_time_before(&self, end: EventId) -> Duration {
        end.previous()
            .map_or(Duration::ZERO, |event| self.time_of(event))
    }
}
