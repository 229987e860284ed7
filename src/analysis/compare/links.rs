//! Finds the values that run B has for the links of run A, and lists the links in a report.

use std::collections::HashMap;
use std::sync::Arc;

use serde::Serialize;

use super::difference::{self, JsonDifference};
use super::pairing::{CallPair, pair_calls};
use crate::analysis::links::{LinkIndex, LinkedValues, SessionLinks};
use crate::analysis::loaded::Recording;
use crate::analysis::model::CallId;
use crate::protocol::JsonBuf;
use crate::text;

/// How often the calls are paired again with the values that the last pairing gave.
const MAX_PAIRINGS: usize = 8;
/// How many links the text report shows. JSON has them all.
const MAX_LISTED_LINKS: usize = 20;
/// How many of the calls that use one link the text report shows.
const MAX_LISTED_USES: usize = 3;

/// Pairs the calls of two recordings, and gives each link of A its value in B.
///
/// The two results depend on each other: a value comes from a paired call, and calls are paired by
/// their values. So both steps are repeated until the values stay the same.
pub(super) fn pair_with_links(a: &Recording, b: &Recording) -> (Vec<CallPair>, LinkedValues) {
    let links = Arc::new(SessionLinks::of(a));
    let mut values = LinkedValues::default();
    let mut pairs = pair_calls(a, b, &values);
    for _ in 0..MAX_PAIRINGS {
        let found = LinkedValues::new(links.clone(), values_in_b(&links, a, b, &pairs));
        let is_settled = !found.has_changes() || found.has_same_values(&values);
        values = found;
        if is_settled {
            break;
        }
        pairs = pair_calls(a, b, &values);
    }
    (pairs, values)
}

/// For each link of A, the value at the link's place in the result of the paired call in B.
fn values_in_b(
    links: &SessionLinks,
    a: &Recording,
    b: &Recording,
    pairs: &[CallPair],
) -> HashMap<LinkIndex, JsonBuf> {
    let counterparts: HashMap<_, _> = pairs.iter().filter_map(|pair| pair.a.zip(pair.b)).collect();
    let mut values = HashMap::new();
    for (index, link) in links.links.iter().enumerate() {
        if let Some(counterpart) = counterparts.get(&link.source.call)
            && let Some(Ok(old)) = a.final_answer(link.source.call)
            && let Some(Ok(new)) = b.final_answer(*counterpart)
            && let Some(value) = link.place.find(link.value.view(), old.view(), new.view())
        {
            values.insert(index, value);
        }
    }
    values
}

/// A link with its value in each run. It serializes as the JSON reports show it.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct ComparedLink {
    /// The call whose result has the value, such as `tools/call create_order, id 1`; escaped.
    pub(super) source: String,
    /// The value's path in that result. There is no `b` if B has no value in that place.
    #[serde(flatten)]
    pub(super) values: JsonDifference,
    /// The calls that send the value; escaped.
    pub(super) used_by: Vec<String>,
}

impl ComparedLink {
    /// The links of the recording `a` that are used by a call for which `is_included` is true.
    pub(crate) fn list(
        a: &Recording,
        values: &LinkedValues,
        is_included: impl Fn(CallId) -> bool,
    ) -> Vec<Self> {
        let links = values.links.links.iter().enumerate();
        let mut listed: Vec<_> = links
            .map(|(index, link)| Self {
                source: a.call_name(link.source.call),
                values: JsonDifference {
                    path: link.place.path.clone(),
                    a: Some(link.value.clone()),
                    b: values.new_value(index).cloned(),
                    secret_names: Vec::new(),
                    is_generated: true,
                },
                used_by: Vec::new(),
            })
            .collect();
        for (&call, uses) in &values.links.uses {
            if !is_included(call) {
                continue;
            }
            let mut used_links: Vec<_> = uses.iter().map(|used| used.link).collect();
            used_links.sort_unstable();
            used_links.dedup();
            for link in used_links {
                listed[link].used_by.push(a.call_name(call));
            }
        }
        listed.retain(|link| !link.used_by.is_empty());
        listed
    }

    pub(super) fn has_changed(&self) -> bool {
        self.values.b.is_some() && self.values.a != self.values.b
    }

    /// Escaped lines for the text report, without indentation.
    pub(crate) fn describe_all<'a>(links: impl IntoIterator<Item = &'a Self>) -> Vec<String> {
        let mut links = links.into_iter();
        let listed = links.by_ref().take(MAX_LISTED_LINKS);
        let mut lines: Vec<_> = listed.flat_map(Self::lines).collect();
        let more = links.count();
        if more > 0 {
            lines.push(format!("… and {more} more"));
        }
        lines
    }

    fn lines(&self) -> [String; 3] {
        let [old, new] = [&self.values.a, &self.values.b]
            .map(|value| value.as_ref().map(|value| difference::show(value.view())));
        let old = old.unwrap_or_default();
        let values = match new {
            Some(new) if new == old => format!("{old}, unchanged"),
            Some(new) => format!("{old} → {new}"),
            None => format!("{old}, sent as recorded because the new result has no such value"),
        };
        let listed = self.used_by.len().min(MAX_LISTED_USES);
        let mut calls = self.used_by[..listed].join("; ");
        if self.used_by.len() > listed {
            let more = text::count(self.used_by.len() - listed, "more call");
            calls += &format!("; and {more}");
        }
        [
            values,
            format!("    from {}, at {}", self.source, self.values.path),
            format!("    to {calls}"),
        ]
    }
}
