//! The totals over the runs of `replay --repeat`.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use tiny_sort::stable::sort_by_key;

use super::findings::RunFinding;
use super::judge::RunJudgement;
use super::replayed_call::ReplayedCall;
use crate::analysis::compare::{CallEnding, CallVerdict, ComparedLink};
use crate::analysis::latency::Latencies;
use crate::recording::EventSource;

/// Counts how the runs of one plan failed, and how long their calls took.
#[derive(Default)]
pub(crate) struct RunTally {
    /// How many runs were played to their end.
    pub(crate) runs: usize,
    /// The numbers of the runs that failed, each with the path of its recording.
    pub(crate) failed_runs: BTreeMap<usize, Option<PathBuf>>,
    /// By the text that describes the symptom.
    symptoms: BTreeMap<String, RunSymptom>,
    /// For each call's name, the number of runs in which it was fixed.
    pub(super) fixed: BTreeMap<String, usize>,
    /// For each call's name, the runs in which it was much slower: the factor and the text of the
    /// outcomes, sorted by the factor.
    slower: BTreeMap<String, Vec<(u32, String)>>,
    /// For each call's title, the times of its answers.
    latencies: BTreeMap<String, Latencies>,
    /// The links, with their values in the first run that ended.
    pub(super) links: Vec<ComparedLink>,
    /// The patterns that would leave out the generated values in which runs differed; sorted.
    pub(super) paths_to_ignore: Vec<String>,
}

/// One way in which runs failed.
pub(super) struct RunSymptom {
    /// The numbers of those runs, sorted.
    pub(super) runs: Vec<usize>,
    /// Escaped lines about the first run that showed the symptom.
    pub(super) example: Vec<String>,
}

/// A call that was much slower in most runs.
pub(super) struct SlowerCall<'a> {
    pub(super) name: &'a str,
    pub(super) runs: usize,
    /// The median over those runs.
    pub(super) factor: u32,
    /// The call's times in the recording and in the median run.
    pub(super) outcomes: &'a str,
}

/// How long the calls with one title took, over all runs.
pub(super) struct CallLatency<'a> {
    pub(super) title: &'a str,
    pub(super) answers: usize,
    /// In the order of [`crate::analysis::latency::PERCENTILES`].
    pub(super) times: [Duration; 5],
}

impl RunTally {
    pub(super) fn add_run(&mut self, run: usize, judgement: &RunJudgement, path: Option<PathBuf>) {
        let mut is_first_failure = true;
        for call in &judgement.calls {
            self.add_call(call);
            if !call.fails() {
                continue;
            }
            // A call that was not sent after an earlier failure is only a result of that failure.
            if is_first_failure || call.compared.b.is_some() {
                self.add_symptom(run, call.symptom(), || {
                    [vec![call.outcomes()], call.compared.detail_lines()].concat()
                });
            }
            is_first_failure = false;
        }
        self.add_findings(run, &judgement.findings);
        if self.runs == 0 {
            self.links.clone_from(&judgement.links);
        }
        self.paths_to_ignore.extend(judgement.paths_to_ignore());
        self.paths_to_ignore.sort_unstable();
        self.paths_to_ignore.dedup();
        self.count_run(run, judgement.fails(), path);
    }

    pub(super) fn count_run(&mut self, run: usize, has_failed: bool, path: Option<PathBuf>) {
        self.runs += 1;
        if has_failed {
            self.failed_runs.insert(run, path);
        }
    }

    pub(super) fn add_findings(&mut self, run: usize, findings: &[RunFinding]) {
        for found in findings.iter().filter(|found| found.fails()) {
            self.add_symptom(run, found.label(), || vec![found.finding.message.clone()]);
        }
    }

    pub(super) fn add_latency(&mut self, title: String, took: Duration) {
        self.latencies.entry(title).or_default().add(took);
    }

    /// Counts a run in which the server could not be started or reached.
    pub(super) fn add_connect_failure(&mut self, run: usize, cause: String, path: Option<PathBuf>) {
        self.add_symptom(run, "no connection".to_owned(), || vec![cause]);
        self.count_run(run, true, path);
    }

    fn add_call(&mut self, call: &ReplayedCall) {
        let compared = &call.compared;
        if compared.verdict == CallVerdict::Fixed {
            *self.fixed.entry(call.name()).or_default() += 1;
        }
        if let Some(factor) = call.times_slower {
            let runs = self.slower.entry(call.name()).or_default();
            let position = runs.partition_point(|(other, _)| *other < factor);
            runs.insert(position, (factor, call.outcomes()));
        }
        if compared.from == EventSource::Client
            && call.cause.is_none()
            && let Some(took) = compared.b.as_ref().and_then(CallEnding::answer_time)
        {
            self.add_latency(compared.title(), took);
        }
    }

    pub(super) fn add_symptom(
        &mut self,
        run: usize,
        name: String,
        example: impl FnOnce() -> Vec<String>,
    ) {
        let symptom = self.symptoms.entry(name).or_insert_with(|| RunSymptom {
            runs: Vec::new(),
            example: example(),
        });
        if let Err(position) = symptom.runs.binary_search(&run) {
            symptom.runs.insert(position, run);
        }
    }

    /// The symptoms with their names, the most frequent first.
    pub(super) fn ranked_symptoms(&self) -> Vec<(&String, &RunSymptom)> {
        let mut symptoms: Vec<_> = self.symptoms.iter().collect();
        sort_by_key(&mut symptoms, |(_, symptom)| Reverse(symptom.runs.len()));
        symptoms
    }

    /// A call that was slower in only a few runs is left out. It shows in [`Self::latencies`].
    pub(super) fn slower_calls(&self) -> impl Iterator<Item = SlowerCall<'_>> {
        self.slower
            .iter()
            .filter(|(_, runs)| runs.len() * 2 > self.runs)
            .map(|(name, runs)| {
                let (factor, outcomes) = &runs[runs.len() / 2];
                SlowerCall {
                    name,
                    runs: runs.len(),
                    factor: *factor,
                    outcomes,
                }
            })
    }

    pub(super) fn latencies(&self) -> impl Iterator<Item = CallLatency<'_>> {
        self.latencies.iter().filter_map(|(title, times)| {
            Some(CallLatency {
                title,
                answers: times.len(),
                times: times.percentiles()?,
            })
        })
    }
}
