//! The values that a session's links have in another run, and what that run should therefore say.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use super::link::{LinkIndex, SessionLinks, ValueLink, substitute};
use super::name::{CallContext, ValueName};
use super::scalars::{self, Scalar, ScalarKind, plain_text};
use super::shape::{MAX_VALUE_BYTES, ValueShape};
use super::words;
use crate::analysis::model::CallId;
use crate::protocol::{Json, JsonBuf, JsonPath};

/// The links of run A, each with its value in run B.
#[derive(Clone, Debug, Default)]
pub(crate) struct LinkedValues {
    pub(crate) links: Arc<SessionLinks>,
    new_values: HashMap<LinkIndex, JsonBuf>,
    /// The links whose new value B had already given to something else. That is a wrong result.
    duplicates: HashSet<LinkIndex>,
    /// The old and the new text of each link.
    texts: HashSet<String>,
    has_changes: bool,
}

impl LinkedValues {
    /// A link that is not in `new_values` was not found in B.
    pub(crate) fn new(links: Arc<SessionLinks>, new_values: HashMap<LinkIndex, JsonBuf>) -> Self {
        let mut values = Self {
            links: links.clone(),
            new_values,
            ..Self::default()
        };
        let mut old_by_new = HashMap::new();
        for (index, link) in links.links.iter().enumerate() {
            let old = plain_text(link.value.view()).into_owned();
            values.texts.insert(old.clone());
            let Some(new) = values.new_values.get(&index) else {
                continue;
            };
            let new = plain_text(new.view()).into_owned();
            values.has_changes |= old != new;
            values.texts.insert(new.clone());
            let key = (new, link.name.noun(), link.source.connection);
            if *old_by_new.entry(key).or_insert_with(|| old.clone()) != old {
                values.duplicates.insert(index);
            }
        }
        values
    }

    pub(crate) fn new_value(&self, link: LinkIndex) -> Option<&JsonBuf> {
        self.new_values.get(&link)
    }

    /// Whether any link has another value in B.
    pub(crate) fn has_changes(&self) -> bool {
        self.has_changes
    }

    pub(crate) fn has_same_values(&self, other: &Self) -> bool {
        self.new_values == other.new_values
    }

    /// Whether a string or a number is the value of a link, in either run.
    pub(crate) fn is_linked(&self, value: Json) -> bool {
        self.texts.contains(&*plain_text(value))
    }

    /// The params that B should send for a call of A. `None` if they are the same.
    pub(crate) fn expected_params(&self, call: CallId, params: Json) -> Option<JsonBuf> {
        substitute(params, self.links.uses_in(call), |link| {
            self.new_value(link).cloned()
        })
    }

    /// What B's server should say where A's server said `json`, whose paths begin with the key
    /// `root`. `None` if that is the same.
    pub(crate) fn expected(
        &self,
        context: &CallContext,
        root: &str,
        json: Json,
    ) -> Option<JsonBuf> {
        if !self.has_changes {
            return None;
        }
        scalars::rewrite(json, root, |scalar| {
            let replacements = words::find_all(scalar.text, |range| {
                let link = self.certain_link(context, scalar, range)?;
                self.accepted_text(link)
            });
            scalar.with_replacements(&replacements)
        })
    }

    /// Whether `actual` differs from `expected` only where that may mention a linked value, and has
    /// the new value there. `owner_id: 1` may or may not mean user 1, so both values are right.
    pub(crate) fn explain(
        &self,
        context: &CallContext,
        path: &JsonPath,
        expected: Json,
        actual: Json,
    ) -> bool {
        let kind = match (expected.string(), actual.string()) {
            (Some(_), Some(_)) => ScalarKind::String,
            _ if scalars::is_number(expected) && scalars::is_number(actual) => ScalarKind::Number,
            _ => return false,
        };
        let [expected, actual] = [expected, actual].map(plain_text);
        let scalar = Scalar {
            path,
            text: &expected,
            kind,
        };
        let mentions = words::find_all(scalar.text, |range| {
            self.possible_texts(context, scalar, range)
        });
        let mut rest = &*actual;
        let mut compared_to = 0;
        for (range, mut texts) in mentions {
            let Some(from_mention) = rest.strip_prefix(&expected[compared_to..range.start]) else {
                return false;
            };
            texts.push(expected[range.clone()].to_owned());
            let remainders = texts
                .iter()
                .filter_map(|text| from_mention.strip_prefix(text.as_str()));
            let Some(remainder) = remainders.min_by_key(|remainder| remainder.len()) else {
                return false;
            };
            rest = remainder;
            compared_to = range.end;
        }
        *rest == expected[compared_to..]
    }

    fn accepted_text(&self, link: LinkIndex) -> Option<String> {
        if self.duplicates.contains(&link) {
            return None;
        }
        Some(plain_text(self.new_value(link)?.view()).into_owned())
    }

    /// The links with the value at `range` that a call can know of.
    fn links_at(
        &self,
        context: &CallContext,
        scalar: Scalar,
        range: Range<usize>,
    ) -> Vec<(LinkIndex, &ValueLink)> {
        let is_part_of_number =
            scalar.kind == ScalarKind::Number && range.len() < scalar.text.len();
        if is_part_of_number || range.len() > MAX_VALUE_BYTES {
            return Vec::new();
        }
        let indexes = self.links.by_value.get(&scalar.text[range]);
        let links = indexes.into_iter().flatten();
        links
            .map(|index| (*index, &self.links.links[*index]))
            .filter(|(_, link)| {
                link.shape == ValueShape::Unique
                    || (link.source.call <= context.call && link.source.shares_ids_with(context))
            })
            .collect()
    }

    /// The link that the value at `range` surely stands for.
    fn certain_link(
        &self,
        context: &CallContext,
        scalar: Scalar,
        range: Range<usize>,
    ) -> Option<LinkIndex> {
        let mut links = self.links_at(context, scalar, range.clone());
        if links.is_empty() {
            return None;
        }
        let name = ValueName::of(context, scalar, range);
        links.retain(|(_, link)| match link.shape {
            ValueShape::Unique => true,
            // What a later call creates is something else, even if its id is the same.
            _ if name.is_created && link.source.call != context.call => false,
            ValueShape::Code => true,
            ValueShape::Number | ValueShape::Word => {
                name.is_id && name.noun().is_some() && name.noun() == link.name.noun()
            }
        });
        let nearest = links.into_iter().max_by_key(|(_, link)| {
            let is_own = link.source.connection == context.connection;
            (is_own, link.source.call)
        });
        nearest.map(|(index, _)| index)
    }

    /// The new values of the links that the value at `range` may stand for.
    fn possible_texts(
        &self,
        context: &CallContext,
        scalar: Scalar,
        range: Range<usize>,
    ) -> Option<Vec<String>> {
        let links = self.links_at(context, scalar, range.clone());
        // A certain mention has been replaced already, and must not be replaced twice.
        if links.is_empty() || self.certain_link(context, scalar, range.clone()).is_some() {
            return None;
        }
        let name = ValueName::of(context, scalar, range);
        let may_be_meant = |link: &ValueLink| {
            link.shape != ValueShape::Number || name.is_id || name.has_noun_of(&link.name)
        };
        let meant = links.into_iter().filter(|(_, link)| may_be_meant(link));
        let texts = meant.filter_map(|(index, _)| self.accepted_text(index));
        Some(texts.collect())
    }
}
