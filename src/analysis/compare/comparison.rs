//! Compares two whole sessions, and makes sure that each change is reported only once.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde::Serialize;

use super::call::{CallVerdict, ComparedCall, PairedCall};
use super::clients::{RecordedClient, pair_clients};
use super::ending::CallEnding;
use super::findings::{self, ChangedFinding, FindingChange};
use super::ignore::IgnoredPaths;
use super::latency::{self, LatencyShift};
use super::links::{ComparedLink, pair_with_links};
use super::order::{self, OrderSwap};
use super::server::{self, ListedItems, SERVER_FACTS, ServerChange};
use super::walk;
use crate::analysis::diagnosis::Finding;
use crate::analysis::links::LinkedValues;
use crate::analysis::loaded::Recording;
use crate::analysis::model::MessageId;
use crate::protocol::{ListKind, PathStep};

/// All that differs between two recordings. It serializes as `diff --format json` prints it.
#[derive(Serialize)]
pub(crate) struct Comparison {
    pub(crate) differs: bool,
    /// Changes in the revision, the capabilities and the server's identity.
    pub(super) server: Vec<ServerChange>,
    /// Changes in the listed tools, prompts and resources.
    pub(super) definitions: Vec<ServerChange>,
    pub(super) calls: Vec<ComparedCall>,
    pub(super) order: Vec<OrderSwap>,
    pub(super) latency: Vec<LatencyShift>,
    pub(super) findings: Vec<ChangedFinding>,
    /// The values that A's client sent back to the server, with their values in B.
    pub(super) links: Vec<ComparedLink>,
    /// A line of text for each thing that could not be compared.
    pub(crate) not_compared: Vec<String>,
    #[serde(skip)]
    pub(crate) recordings: [Arc<Recording>; 2],
    #[serde(skip)]
    pub(super) ignore: IgnoredPaths,
    /// B is a rerun that the user stopped.
    #[serde(skip)]
    pub(crate) was_interrupted: bool,
}

impl Comparison {
    /// Pairs the calls of two recordings, and compares everything.
    pub(crate) fn new(a: Recording, b: Recording, ignore: IgnoredPaths) -> Self {
        let (calls, linked) = compare_calls(&a, &b, &ignore);
        Self::of_sessions([a, b].map(Arc::new), calls, &linked, ignore)
    }

    /// Compares everything, for a caller that has already compared the calls.
    pub(crate) fn of_sessions(
        recordings: [Arc<Recording>; 2],
        calls: Vec<ComparedCall>,
        linked: &LinkedValues,
        ignore: IgnoredPaths,
    ) -> Self {
        let [a, b] = &recordings.clone();
        let clients = pair_clients(a, b, &calls);
        let mut comparison = Self::of_calls(recordings, calls, ignore);
        comparison.links = ComparedLink::list(a, linked, |_| true);
        comparison.order = order::find_swaps(a, b, &comparison.calls);
        comparison.findings = findings::find_changes(a, b, &comparison.calls);
        for (side, recording) in [("A", a), ("B", b)] {
            if !findings::can_show_every_finding(recording) {
                let missing = describe_missing_parts(recording);
                let note = format!("what {side} does not show: {missing}");
                comparison.not_compared.push(note);
            }
        }
        comparison.compare_handshakes(&clients);
        for kind in ListKind::ALL {
            comparison.compare_lists(kind, &clients, linked);
        }
        comparison.update_differs();
        comparison
    }

    /// A comparison of these calls, and of nothing else in the recordings.
    pub(crate) fn of_calls(
        recordings: [Arc<Recording>; 2],
        calls: Vec<ComparedCall>,
        ignore: IgnoredPaths,
    ) -> Self {
        let mut comparison = Self {
            differs: false,
            server: Vec::new(),
            definitions: Vec::new(),
            latency: latency::find_shifts(&calls),
            calls,
            order: Vec::new(),
            findings: Vec::new(),
            links: Vec::new(),
            not_compared: Vec::new(),
            recordings,
            ignore,
            was_interrupted: false,
        };
        comparison.update_differs();
        comparison
    }

    /// Takes B's new findings from a replay, which has left out those that it caused itself. The
    /// flag beside each finding says whether that finding fails the replay.
    pub(crate) fn replace_new_findings(
        &mut self,
        findings: impl IntoIterator<Item = (Finding, bool)>,
    ) {
        self.findings
            .retain(|finding| finding.change == FindingChange::Gone);
        let new = findings.into_iter().map(|(finding, fails)| {
            let mut changed = ChangedFinding::new(finding, FindingChange::New);
            changed.counts |= fails;
            changed
        });
        self.findings.splice(0..0, new);
        self.update_differs();
    }

    fn update_differs(&mut self) {
        self.differs = self.change_count() > 0;
    }

    pub(super) fn change_count(&self) -> usize {
        let calls = self.calls.iter().filter(|call| call.verdict.is_change());
        let findings = self.findings.iter().filter(|finding| finding.counts);
        self.server.len()
            + self.definitions.len()
            + self.order.len()
            + calls.count()
            + findings.count()
    }

    /// Compares what the server says about itself, and removes that from the handshake calls.
    fn compare_handshakes(&mut self, clients: &[[RecordedClient; 2]]) {
        let mut handshakes = HashSet::new();
        for &[a, b] in clients {
            self.server
                .extend(server::changed_facts(a, b, &self.ignore));
            handshakes.insert([a.handshake(), b.handshake()]);
        }
        server::remove_repeats(&mut self.server);

        let is_fact = |path: &[PathStep]| match path {
            [PathStep::Key(root), PathStep::Key(key), ..] => {
                root == "result" && SERVER_FACTS.contains(&key.as_str())
            }
            _ => false,
        };
        self.calls.retain_mut(|call| {
            let is_handshake = handshakes.contains(&answers_of(call, &self.recordings));
            !(is_handshake && call.remove_differences(is_fact))
        });
    }

    /// Compares each client's latest listing as a whole, and removes what that shows from the calls
    /// that fetched its pages.
    fn compare_lists(
        &mut self,
        kind: ListKind,
        clients: &[[RecordedClient; 2]],
        linked: &LinkedValues,
    ) {
        let mut changes = Vec::new();
        let mut is_every_item_still_listed = true;
        let mut pages = [HashMap::new(), HashMap::new()];
        for (client, pair) in clients.iter().enumerate() {
            let listings = [
                ListedItems::new(pair[0], kind, linked),
                ListedItems::new(pair[1], kind, &LinkedValues::default()),
            ];
            let (before, after) = match listings {
                [Some(before), Some(after)] => (before, after),
                [None, None] => continue,
                [before, _] => {
                    let side = if before.is_some() { "A" } else { "B" };
                    let note = format!("{}: only {side} lists them", kind.key());
                    if !self.not_compared.contains(&note) {
                        self.not_compared.push(note);
                    }
                    continue;
                }
            };
            changes.extend(before.changes(&after, kind, &self.ignore));
            is_every_item_still_listed &= before.is_all_in(&after);
            for (side, pages) in pair.iter().zip(&mut pages) {
                for (number, page) in side.listing(kind).into_iter().enumerate() {
                    pages.insert(page, ComparedPage { client, number });
                }
            }
        }
        if pages[0].is_empty() {
            return;
        }
        server::remove_repeats(&mut changes);

        self.calls.retain_mut(|call| {
            if &*call.method != kind.method() {
                return true;
            }
            let answers = answers_of(call, &self.recordings);
            let [page_a, page_b] = [0, 1].map(|side| pages[side].get(&answers[side]?));
            let was_compared = page_a
                .zip(page_b)
                .is_some_and(|(a, b)| a.client == b.client);
            let has_nothing_left = call.remove_differences(|path| match path {
                [_, PathStep::Key(list), PathStep::Key(name), ..] if list == kind.key() => {
                    was_compared || changes.iter().any(|change| change.name == *name)
                }
                // The same items on more or fewer pages are not a difference.
                _ => is_every_item_still_listed && walk::is_next_cursor(path),
            });
            let is_unpaired = matches!(call.verdict, CallVerdict::OnlyInA | CallVerdict::OnlyInB);
            let is_later_page = page_a.or(page_b).is_some_and(|page| page.number > 0);
            let is_extra_page = is_unpaired && is_later_page;
            !has_nothing_left && !is_extra_page
        });
        self.definitions.extend(changes);
    }
}

/// A page of a listing that has been compared as a whole.
struct ComparedPage {
    /// The position of the pair of clients that the listing belongs to.
    client: usize,
    /// Counted from 0.
    number: usize,
}

/// Pairs the calls of two recordings, and compares each pair.
pub(super) fn compare_calls(
    a: &Recording,
    b: &Recording,
    ignore: &IgnoredPaths,
) -> (Vec<ComparedCall>, LinkedValues) {
    let (pairs, linked) = pair_with_links(a, b);
    let calls = pairs
        .into_iter()
        .filter_map(|pair| PairedCall::new(a, b, pair, &linked))
        .map(|paired| paired.compare(ignore))
        .collect();
    (calls, linked)
}

/// The message that answered a call in each run.
fn answers_of(call: &ComparedCall, [a, b]: &[Arc<Recording>; 2]) -> [Option<MessageId>; 2] {
    let answer = |recording: &Recording, ending: &Option<CallEnding>| {
        recording.view().answer_message(ending.as_ref()?.call)
    };
    [answer(a, &call.a), answer(b, &call.b)]
}

fn describe_missing_parts(recording: &Recording) -> String {
    let lacks = recording.header().lacks.iter();
    let parts: Vec<_> = lacks.map(|lack| lack.words()).collect();
    if !parts.is_empty() {
        parts.join(", ")
    } else if recording.is_live {
        "its end, as it is still being written".to_owned()
    } else {
        "some messages or their times".to_owned()
    }
}
