//! The search for a smallest failing set of parts, by delta debugging.
//!
//! The search has no clock and no server. A [`CandidateRunner`] runs the candidates. Read
//! [`minimize`] first.

use std::collections::{BTreeSet, HashMap};

use futures_util::future::join_all;

/// How many runs in a row must fail, before the search and after it, for a failure to be reliable.
const FAILURES_BEFORE_SEARCH: usize = 3;
const FAILURES_AFTER_SEARCH: usize = 5;
/// The same after the search, if the failure has been flaky.
const FAILURES_AFTER_FLAKY_SEARCH: usize = 15;
/// The rate of a flaky failure is measured until it has been seen this often.
const FAILURES_FOR_RATE: usize = 6;
/// The most runs for measuring a rate, or for deciding about one candidate.
const MAX_TRIES: usize = 100;
/// The accepted chance that a candidate which has the failure passes all its tries.
const MISS_CHANCE: f64 = 0.01;

/// A position in a [`PartGraph`].
pub(super) type PartIndex = usize;
/// The parts that a run keeps.
pub(super) type Candidate = BTreeSet<PartIndex>;

/// The parts of a session, and how they depend on each other.
#[derive(Default)]
pub(super) struct PartGraph(Vec<Part>);

#[derive(Default)]
struct Part {
    has_owner: bool,
    /// The parts that are removed together with this part.
    owned: Vec<PartIndex>,
    /// The parts that stay for as long as this part stays.
    needs: Vec<PartIndex>,
}

impl PartGraph {
    pub(super) fn add(&mut self, owner: Option<PartIndex>) -> PartIndex {
        let index = self.0.len();
        if let Some(owner) = owner {
            self.0[owner].owned.push(index);
        }
        self.0.push(Part {
            has_owner: owner.is_some(),
            ..Part::default()
        });
        index
    }

    /// `needed` must have no owner.
    pub(super) fn add_need(&mut self, part: PartIndex, needed: PartIndex) {
        self.0[part].needs.push(needed);
    }

    pub(super) fn whole(&self) -> Candidate {
        (0..self.0.len()).collect()
    }

    /// `candidate` without the `removed` parts and all that they own. A part that the rest needs
    /// stays.
    pub(super) fn without(&self, candidate: &Candidate, removed: &[PartIndex]) -> Candidate {
        let wanted = candidate - &removed.iter().copied().collect();
        let has_no_owner = |part: &&PartIndex| !self.0[**part].has_owner;
        let mut unvisited: Vec<PartIndex> = wanted.iter().filter(has_no_owner).copied().collect();
        let mut kept = Candidate::new();
        while let Some(index) = unvisited.pop() {
            if kept.insert(index) {
                let part = &self.0[index];
                unvisited.extend(&part.needs);
                unvisited.extend(part.owned.iter().filter(|owned| wanted.contains(owned)));
            }
        }
        kept
    }
}

/// Runs candidates for the search.
pub(super) trait CandidateRunner {
    /// A run that had the failure.
    type Run;
    /// Why no more can be run.
    type Stop;

    /// Runs `candidate` once. `None` means that the failure did not recur.
    async fn run(&self, candidate: &Candidate) -> Result<Option<Self::Run>, Self::Stop>;

    /// Is given a run of each candidate that is the smallest so far.
    fn keep(&self, run: Self::Run);
}

/// In how many runs of one candidate the failure recurred.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct FailureRate {
    pub(super) failed: usize,
    pub(super) runs: usize,
}

impl FailureRate {
    pub(super) fn is_flaky(self) -> bool {
        self.failed < self.runs
    }

    /// How many runs must pass before a candidate is believed not to have the failure.
    pub(super) fn tries(self) -> usize {
        if !self.is_flaky() {
            return 1;
        }
        // The rate comes from few runs, so one extra passing run is assumed, to be safe.
        let pass_chance = 1.0 - self.failed as f64 / (self.runs + 1) as f64;
        let is_enough = |tries: &usize| pass_chance.powi(*tries as i32) <= MISS_CHANCE;
        (1..MAX_TRIES).find(is_enough).unwrap_or(MAX_TRIES)
    }
}

/// Removes parts from `start`, which has failed, until no single part of the `groups` can be
/// removed. The groups are tried in their order, with up to `jobs` runs at once.
///
/// Returns what is left, and how reliably that fails.
pub(super) async fn minimize<T: CandidateRunner>(
    graph: &PartGraph,
    groups: &[Vec<PartIndex>],
    start: Candidate,
    jobs: usize,
    runner: &T,
) -> Result<(Candidate, FailureRate), T::Stop> {
    let mut search = Search {
        graph,
        runner,
        jobs,
        tries: 1,
        best: start,
        passed_runs: HashMap::new(),
    };
    search.tries = search.measure(FAILURES_BEFORE_SEARCH).await?.tries();
    loop {
        let size_before = search.best.len();
        for group in groups {
            search.reduce(group).await?;
        }
        // One removal can make another possible.
        if search.best.len() < size_before {
            continue;
        }
        let wanted_failures = if search.tries == 1 {
            FAILURES_AFTER_SEARCH
        } else {
            FAILURES_AFTER_FLAKY_SEARCH
        };
        let rate = search.measure(wanted_failures).await?;
        // A smaller session may fail less often. Its parts were then not tried often enough.
        if rate.tries() <= search.tries {
            return Ok((search.best, rate));
        }
        search.tries = rate.tries();
    }
}

/// Runs the `candidates` in turn, each up to `tries` times, until one fails. Returns that one's
/// position and its run.
pub(super) async fn first_failing<T: CandidateRunner>(
    runner: &T,
    candidates: &[Candidate],
    tries: usize,
    jobs: usize,
) -> Result<Option<(usize, T::Run)>, T::Stop> {
    let order: Vec<usize> = (0..tries).flat_map(|_| 0..candidates.len()).collect();
    for batch in order.chunks(jobs) {
        let runs = batch.iter().map(|at| runner.run(&candidates[*at]));
        let mut stop = None;
        for (position, result) in batch.iter().zip(join_all(runs).await) {
            match result {
                Ok(Some(run)) => return Ok(Some((*position, run))),
                Ok(None) => {}
                Err(reason) => stop = Some(reason),
            }
        }
        if let Some(stop) = stop {
            return Err(stop);
        }
    }
    Ok(None)
}

/// The state of [`minimize`].
struct Search<'a, T> {
    graph: &'a PartGraph,
    runner: &'a T,
    jobs: usize,
    /// How many runs of a candidate must pass before the candidate is rejected.
    tries: usize,
    /// The smallest candidate that has failed.
    best: Candidate,
    /// How often each rejected candidate has passed.
    passed_runs: HashMap<Candidate, usize>,
}

impl<T: CandidateRunner> Search<'_, T> {
    /// Runs the best candidate `wanted_failures` times, and more often if one of those runs passes.
    async fn measure(&self, wanted_failures: usize) -> Result<FailureRate, T::Stop> {
        let mut rate = FailureRate::default();
        loop {
            let wanted = if rate.is_flaky() {
                FAILURES_FOR_RATE
            } else {
                wanted_failures
            };
            if rate.failed >= wanted || rate.runs >= MAX_TRIES {
                return Ok(rate);
            }
            let runs = (0..self.jobs.min(wanted)).map(|_| self.runner.run(&self.best));
            for result in join_all(runs).await {
                rate.failed += usize::from(result?.is_some());
                rate.runs += 1;
            }
        }
    }

    /// Tries to remove all of `group`, then its halves, and so on down to single parts.
    async fn reduce(&mut self, group: &[PartIndex]) -> Result<(), T::Stop> {
        let mut size = usize::MAX;
        loop {
            let mut left = group.to_vec();
            left.retain(|part| self.best.contains(part));
            if left.is_empty() || size == 1 {
                return Ok(());
            }
            size = size.div_ceil(2).min(left.len());
            // Later parts come first, because nothing before them can need them.
            self.remove_each(Vec::from_iter(left.rchunks(size))).await?;
        }
    }

    /// Removes each of the `chunks` without which the failure recurs.
    async fn remove_each(&mut self, chunks: Vec<&[PartIndex]>) -> Result<(), T::Stop> {
        let mut next = 0;
        while next < chunks.len() {
            let mut candidates = Vec::new();
            let mut positions = Vec::new();
            while next < chunks.len() && candidates.len() < self.jobs {
                let candidate = self.graph.without(&self.best, chunks[next]);
                let passed = self.passed_runs.get(&candidate).copied().unwrap_or(0);
                if candidate.len() < self.best.len() && passed < self.tries {
                    candidates.push(candidate);
                    positions.push(next);
                }
                next += 1;
            }
            match first_failing(self.runner, &candidates, self.tries, self.jobs).await? {
                Some((failing, run)) => {
                    self.runner.keep(run);
                    self.best = candidates.swap_remove(failing);
                    // Every later candidate is a subset of the new best one.
                    self.passed_runs
                        .retain(|passed, _| passed.is_subset(&self.best));
                    next = positions[failing] + 1;
                }
                None => {
                    for candidate in candidates {
                        self.passed_runs.insert(candidate, self.tries);
                    }
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::cell::{Cell, RefCell};

    use futures_util::FutureExt as _;
    use proptest::collection::{btree_set, vec};
    use proptest::prelude::*;

    use super::*;

    /// A server that fails in `percent` of the runs for which `triggers` is true.
    struct FakeServer<F> {
        triggers: F,
        percent: u64,
        random: Cell<u64>,
        max_runs: usize,
        tried: RefCell<Vec<Candidate>>,
        kept: RefCell<Vec<Candidate>>,
    }

    impl<F: Fn(&Candidate) -> bool> FakeServer<F> {
        fn new(triggers: F) -> Self {
            Self {
                triggers,
                percent: 100,
                random: Cell::new(0),
                max_runs: usize::MAX,
                tried: RefCell::default(),
                kept: RefCell::default(),
            }
        }

        fn shrink(&self, graph: &PartGraph, jobs: usize) -> Option<(Candidate, FailureRate)> {
            let groups = [Vec::from_iter(graph.whole())];
            let search = minimize(graph, &groups, graph.whole(), jobs, self);
            search.now_or_never().unwrap().ok()
        }
    }

    impl<F: Fn(&Candidate) -> bool> CandidateRunner for FakeServer<F> {
        type Run = Candidate;
        type Stop = ();

        async fn run(&self, candidate: &Candidate) -> Result<Option<Candidate>, ()> {
            if self.tried.borrow().len() >= self.max_runs {
                return Err(());
            }
            self.tried.borrow_mut().push(candidate.clone());
            let random = self.random.get().wrapping_mul(6_364_136_223_846_793_005);
            self.random.set(random.wrapping_add(1));
            let fails = (self.triggers)(candidate) && (random >> 33) % 100 < self.percent;
            Ok(fails.then(|| candidate.clone()))
        }

        fn keep(&self, run: Candidate) {
            self.kept.borrow_mut().push(run);
        }
    }

    fn independent_parts(count: usize) -> PartGraph {
        let mut graph = PartGraph::default();
        for _ in 0..count {
            graph.add(None);
        }
        graph
    }

    #[test]
    fn a_flaky_pair_is_found_and_called_flaky() {
        let pair = Candidate::from([17, 88]);
        for percent in [10, 30, 60] {
            let is_found = |seed: &u64| {
                let mut server = FakeServer::new(|kept| pair.is_subset(kept));
                server.percent = percent;
                server.random.set(*seed);
                let (left, rate) = server.shrink(&independent_parts(124), 2).unwrap();
                assert!(pair.is_subset(&left));
                left == pair && rate.is_flaky()
            };
            let found = (1..=50).filter(is_found).count();
            assert!(found >= 45, "{found} of 50 at {percent}%");
        }
    }

    #[test]
    fn a_part_goes_with_its_owner_and_frees_what_it_needed() {
        let mut graph = independent_parts(2);
        let argument = graph.add(Some(1));
        graph.add_need(argument, 0);
        let whole = graph.whole();
        assert_eq!(graph.without(&whole, &[0]), whole);
        assert_eq!(graph.without(&whole, &[1]), [0].into());
        assert_eq!(graph.without(&whole, &[0, argument]), [1].into());
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, ..crate::testing::seeded() })]

        #[test]
        fn a_pair_among_124_takes_few_runs(pair in btree_set(0..124usize, 2)) {
            let server = FakeServer::new(|kept| pair.is_subset(kept));
            let (left, rate) = server.shrink(&independent_parts(124), 1).unwrap();
            prop_assert_eq!(&left, &pair);
            prop_assert!(!rate.is_flaky());
            prop_assert!(server.tried.borrow().len() <= 45);
        }

        #[test]
        fn the_failing_parts_are_left_with_all_that_they_need(
            guilty in btree_set(0..40usize, 0..5),
            needs in vec((0..40usize, 0..40usize), 0..20),
            jobs in 1..5usize,
        ) {
            let mut graph = independent_parts(40);
            let needs = Vec::from_iter(needs.iter().map(|&(a, b)| (a.max(b), a.min(b))));
            for &(part, needed) in &needs {
                graph.add_need(part, needed);
            }
            let server = FakeServer::new(|kept| guilty.is_subset(kept));
            let (left, _) = server.shrink(&graph, jobs).unwrap();

            let mut expected = guilty.clone();
            for part in (0..40).rev() {
                if expected.contains(&part) {
                    expected.extend(needs.iter().filter(|need| need.0 == part).map(|need| need.1));
                }
            }
            prop_assert_eq!(left, expected);
            for tried in server.tried.borrow().iter() {
                for (part, needed) in &needs {
                    prop_assert!(!tried.contains(part) || tried.contains(needed));
                }
            }
        }

        #[test]
        fn no_single_part_can_be_removed_whatever_the_failure_needs(
            weights in vec(-3..6i32, 1..30),
            jobs in 1..4usize,
        ) {
            let sum = |kept: &Candidate| kept.iter().map(|part| weights[*part]).sum::<i32>();
            let graph = independent_parts(weights.len());
            let threshold = sum(&graph.whole()).min(9);
            let server = FakeServer::new(|kept| sum(kept) >= threshold);
            let (left, _) = server.shrink(&graph, jobs).unwrap();
            prop_assert!(sum(&left) >= threshold);
            for part in &left {
                prop_assert!(sum(&graph.without(&left, &[*part])) < threshold);
            }
        }

        #[test]
        fn a_stopped_search_has_kept_only_smaller_and_smaller_failures(
            guilty in btree_set(0..60usize, 3),
            max_runs in 0..15usize,
            jobs in 1..4usize,
        ) {
            let mut server = FakeServer::new(|kept| guilty.is_subset(kept));
            server.max_runs = max_runs;
            prop_assert!(server.shrink(&independent_parts(60), jobs).is_none());
            let kept = server.kept.borrow();
            prop_assert!(kept.iter().all(|run| guilty.is_subset(run)));
            prop_assert!(kept.windows(2).all(|runs| runs[1].len() < runs[0].len()));
        }
    }
}
