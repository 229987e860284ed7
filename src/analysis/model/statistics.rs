//! Statistics for each tool: the outcomes, times and sizes of its calls, at any cursor.

use std::collections::BTreeMap;
use std::time::Duration;

use foldhash::HashMap;
use tiny_sort::stable::sort_by;

use super::{CallId, EventId, History, Outcome, SessionView, SharedName, SortedHistory};
use crate::recording::{EventSource, MissingData};

/// The smallest number of new requests between two checkpoints.
const CHECKPOINT_SPACING: usize = 256;
/// This many steps run too quickly to need a progress display.
const UNNOTICED_STEPS: usize = 8;

/// Computes [`ToolStatistics`] for one session.
///
/// Keep the value between frames. It stores checkpoints, so each cursor is reached from one nearby.
#[derive(Default)]
pub(crate) struct StatisticsCache {
    checkpoints: History<SessionCounts>,
    /// For each tool, the microseconds that its answered calls took. Too large for a checkpoint.
    times: Vec<SortedHistory<u64>>,
    /// `times` has all answers before this event.
    timed_up_to: EventId,
}

/// One tool at a cursor. A call's time leaves out its waits for the client's or the user's input.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ToolStatistics {
    /// The name as the client wrote it. It is not escaped.
    pub(crate) name: SharedName,
    pub(crate) calls: usize,
    /// The outcomes that occurred, with their counts, in the order of [`Outcome::ALL`].
    pub(crate) outcomes: Vec<(Outcome, usize)>,
    /// `None` if no call has been answered.
    pub(crate) times: Option<TimePercentiles>,
    pub(crate) first: FirstCall,
    /// The median time of the answered calls after the first.
    pub(crate) later: Option<Duration>,
    pub(crate) requests: MessageSizes,
    pub(crate) responses: MessageSizes,
}

/// The times of a tool's answered calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TimePercentiles {
    pub(crate) p50: Duration,
    pub(crate) p95: Duration,
    pub(crate) max: Duration,
}

/// A tool's first call, which is often much slower than the later ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FirstCall {
    pub(crate) call: CallId,
    /// Without an answer, how long the call has waited.
    pub(crate) took: Duration,
    pub(crate) is_answered: bool,
}

/// The lengths of some messages, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct MessageSizes {
    count: u64,
    pub(crate) total: u64,
    pub(crate) max: u64,
}

impl MessageSizes {
    pub(crate) fn mean(&self) -> Option<u64> {
        self.total.checked_div(self.count)
    }

    fn add(&mut self, size: u32) {
        self.count += 1;
        self.total += u64::from(size);
        self.max = self.max.max(size.into());
    }
}

/// The counts for all tools after some event. A checkpoint stores one of these.
#[derive(Clone, Default)]
struct SessionCounts {
    /// The first request that has not been counted.
    next_call: CallId,
    /// The tool calls whose outcome may still change.
    unanswered: Vec<CallId>,
    tools: HashMap<SharedName, ToolCounts>,
}

/// The counts for one tool.
#[derive(Clone)]
struct ToolCounts {
    first: CallId,
    /// The tool's position in [`StatisticsCache::times`].
    times_index: usize,
    requests: MessageSizes,
    responses: MessageSizes,
    answered: OutcomeCounts,
}

/// How many calls had each outcome, indexed by `outcome as usize`.
type OutcomeCounts = [usize; Outcome::ALL.len()];

impl StatisticsCache {
    /// Every tool that has been called, sorted by name.
    pub(crate) fn at(&mut self, view: &SessionView) -> Vec<ToolStatistics> {
        while self.step(view) {}
        self.count(view).summarize(view, |tool, name, unanswered| {
            let times = &mut self.times[tool.times_index];
            times.seek(view.cursor().next_event);
            tool.statistics(name, times, unanswered, view)
        })
    }

    /// Like [`Self::at`], for a caller that needs only one cursor and so no checkpoints.
    pub(crate) fn once_at(view: &SessionView) -> Vec<ToolStatistics> {
        // Sorting once is much quicker than keeping the times sorted, and needs less memory.
        let mut counts = SessionCounts::default();
        counts.add_requests(view);
        let mut all_micros = vec![Vec::new(); counts.tools.len()];
        counts.add_answers(view, |tool, micros, _| all_micros[tool].push(micros));
        counts.summarize(view, |tool, name, unanswered| {
            let micros = std::mem::take(&mut all_micros[tool.times_index]);
            let mut times = SortedHistory::from_keys(micros, EventId::FIRST);
            times.seek(view.cursor().next_event);
            tool.statistics(name, &times, unanswered, view)
        })
    }

    /// Adds one checkpoint on the way to the view's cursor. Returns `false` if none is missing.
    pub(crate) fn step(&mut self, view: &SessionView) -> bool {
        let next = CallId::from_index(self.covered_requests() + self.spacing());
        if next >= view.next_call() {
            return false;
        }
        let session = view.session();
        let event = session.call(next).request;
        let counts = self.count(&session.after(event));
        self.checkpoints.push(event, counts);
        true
    }

    /// The fraction of the steps that is done. `None` if [`Self::at`] would return without delay.
    pub(crate) fn progress(&self, view: &SessionView) -> Option<f64> {
        let covered = self.covered_requests();
        let total = view.next_call().index();
        let steps_left = total.saturating_sub(covered) / self.spacing();
        if steps_left <= UNNOTICED_STEPS {
            return None;
        }
        Some(covered as f64 / total as f64)
    }

    /// How many requests the last checkpoint covers.
    fn covered_requests(&self) -> usize {
        let last = self.checkpoints.latest();
        last.map_or(0, |counts| counts.next_call.index())
    }

    /// How many more requests the next checkpoint will cover.
    ///
    /// Large checkpoints are further apart, so that their total size grows only with the session.
    fn spacing(&self) -> usize {
        let last = self.checkpoints.latest();
        // The counts of a tool are larger than a call's id, so a tool weighs as much as 8 calls.
        let size = last.map_or(0, |counts| counts.unanswered.len() + 8 * counts.tools.len());
        CHECKPOINT_SPACING.max(size)
    }

    /// The counts at the view's cursor, continued from the last checkpoint before it.
    fn count(&mut self, view: &SessionView) -> SessionCounts {
        let next_event = view.cursor().next_event;
        let checkpoint = self.checkpoints.last_before(next_event);
        let mut counts = checkpoint.cloned().unwrap_or_default();
        counts.add_requests(view);
        if self.times.len() < counts.tools.len() {
            self.times
                .resize_with(counts.tools.len(), SortedHistory::default);
        }
        counts.add_answers(view, |tool, micros, answer| {
            if answer >= self.timed_up_to {
                self.times[tool].insert(micros, answer);
            }
        });
        self.timed_up_to = self.timed_up_to.max(next_event);
        counts
    }
}

impl SessionCounts {
    /// The result of `describe` for each tool, with the outcomes of its unanswered calls.
    fn summarize(
        &self,
        view: &SessionView,
        mut describe: impl FnMut(&ToolCounts, &SharedName, OutcomeCounts) -> ToolStatistics,
    ) -> Vec<ToolStatistics> {
        let mut unanswered = BTreeMap::<&str, OutcomeCounts>::new();
        for &call in &self.unanswered {
            let tool = tool_of(view, call).unwrap_or_default();
            unanswered.entry(tool).or_default()[view.status(call).outcome as usize] += 1;
        }
        let mut tools = Vec::new();
        for (name, tool) in &self.tools {
            let unanswered = unanswered.get(&**name).copied().unwrap_or_default();
            tools.push(describe(tool, name, unanswered));
        }
        sort_by(&mut tools, |left, right| left.name.cmp(&right.name));
        tools
    }

    /// Counts the calls that have been answered by the view's cursor. `on_answer` gets the
    /// `times_index` of each call's tool, the microseconds that the call took, and its answer.
    fn add_answers(&mut self, view: &SessionView, mut on_answer: impl FnMut(usize, u64, EventId)) {
        for call in std::mem::take(&mut self.unanswered) {
            let status = view.status(call);
            let Some(answer) = status.answer else {
                self.unanswered.push(call);
                continue;
            };
            let Some(tool) = tool_of(view, call).and_then(|name| self.tools.get_mut(name)) else {
                continue;
            };
            tool.answered[status.outcome as usize] += 1;
            tool.responses.add(view.session().event(answer).size);
            let micros = status.time_at_receiver().as_micros().try_into();
            on_answer(tool.times_index, micros.unwrap_or(u64::MAX), answer);
        }
    }

    /// Counts the new tool calls up to the view's cursor, and lists them as unanswered.
    fn add_requests(&mut self, view: &SessionView) {
        let session = view.session();
        let next_call = view.next_call();
        for call in self.next_call.until(next_call) {
            let Some(name) = tool_of(view, call) else {
                continue;
            };
            let tool_count = self.tools.len();
            // Looking the name up first avoids an allocation for each call.
            let tool = match self.tools.get_mut(name) {
                Some(tool) => tool,
                None => self
                    .tools
                    .entry(name.into())
                    .or_insert(ToolCounts::new(call, tool_count)),
            };
            let request = session.event(session.call(call).request);
            tool.requests.add(request.size);
            self.unanswered.push(call);
        }
        self.next_call = next_call;
    }
}

impl ToolCounts {
    fn new(first: CallId, times_index: usize) -> Self {
        Self {
            first,
            times_index,
            requests: MessageSizes::default(),
            responses: MessageSizes::default(),
            answered: OutcomeCounts::default(),
        }
    }

    fn statistics(
        &self,
        name: &SharedName,
        times: &SortedHistory<u64>,
        unanswered: OutcomeCounts,
        view: &SessionView,
    ) -> ToolStatistics {
        let status = view.status(self.first);
        let first = FirstCall {
            call: self.first,
            took: status.time_at_receiver(),
            is_answered: status.answer.is_some(),
        };
        let later = if first.is_answered {
            median_without(times, first.took)
        } else {
            percentile(times, 50)
        };
        let mut outcomes = Vec::new();
        for outcome in Outcome::ALL {
            let count = self.answered[outcome as usize] + unanswered[outcome as usize];
            if count > 0 {
                outcomes.push((outcome, count));
            }
        }
        let mut statistics = ToolStatistics {
            name: name.clone(),
            calls: outcomes.iter().map(|(_, count)| count).sum(),
            outcomes,
            times: TimePercentiles::of(times),
            first,
            later,
            requests: self.requests,
            responses: self.responses,
        };
        // An import without content has made-up messages, whose sizes mean nothing.
        if view.session().lacks(MissingData::Content) {
            statistics.requests = MessageSizes::default();
            statistics.responses = MessageSizes::default();
        }
        statistics
    }
}

impl TimePercentiles {
    fn of(times: &SortedHistory<u64>) -> Option<Self> {
        Some(Self {
            p50: percentile(times, 50)?,
            p95: percentile(times, 95)?,
            max: percentile(times, 100)?,
        })
    }
}

/// The tool that a request calls. `None` for any other request, and for a later round of a call.
fn tool_of<'a>(view: &SessionView<'a>, request: CallId) -> Option<&'a str> {
    let call = view.session().call(request);
    let is_tool_call = call.from == EventSource::Client
        && call.continues.is_none()
        && &*call.method == "tools/call";
    if !is_tool_call {
        return None;
    }
    Some(call.subject.as_deref().unwrap_or_default())
}

/// The position of a percentile by the nearest-rank method, which gives a time that really occurred.
fn nearest_rank(count: usize, percent: usize) -> Option<usize> {
    (count * percent).div_ceil(100).checked_sub(1)
}

fn time_at(times: &SortedHistory<u64>, position: usize) -> Option<Duration> {
    times.get(position).map(Duration::from_micros)
}

fn percentile(times: &SortedHistory<u64>, percent: usize) -> Option<Duration> {
    time_at(times, nearest_rank(times.len(), percent)?)
}

/// The median that `times` would have without one of its entries, `left_out`.
fn median_without(times: &SortedHistory<u64>, left_out: Duration) -> Option<Duration> {
    let middle = nearest_rank(times.len().saturating_sub(1), 50)?;
    let time = time_at(times, middle)?;
    if time < left_out {
        Some(time)
    } else {
        time_at(times, middle + 1)
    }
}
