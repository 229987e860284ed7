//! The values that a session's links have in another run, and what that run should therefore say.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use super::link::{LinkIndex, SessionLinks, ValueLink, substitute};
use super::name::{CallContext, ValueName};
use super::scalars::{self, Scalar, ScalarKind, plain_text};
use super::shape::{self, ValueShape};
use super::words;
use crate::analysis::model::CallId;
use crate::protocol::{Json, JsonBuf, JsonPath};

/// The links of run A, each with its value in run B.
#[derive(Clone, Debug, Default)]
pub(crate) struct LinkedValues {
    pub(crate) links: Arc<SessionLinks>,
    new_values: HashMap<LinkIndex, JsonBuf>,
    /// By the text in A.
    counterparts: HashMap<String, Vec<Counterpart>>,
    /// The old and the new text of each link.
    texts: HashSet<String>,
    has_changes: bool,
}

/// What B has in place of a linked value of A, or in place of a part of that value.
#[derive(Clone, Debug)]
struct Counterpart {
    source: CallContext,
    shape: ValueShape,
    name: ValueName,
    /// `None` if B has no acceptable value.
    new_text: Option<String>,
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
            let new = values.new_values.get(&index);
            let new = new.map(|new| plain_text(new.view()).into_owned());
            values.has_changes |= new.as_ref().is_some_and(|new| *new != old);
            values.texts.insert(old.clone());
            values.texts.extend(new.clone());
            // If B gives one value to two things that A told apart, B's result is wrong.
            let accepted = new.filter(|new| {
                let key = (new.clone(), link.name.noun(), link.source.connection);
                *old_by_new.entry(key).or_insert_with(|| old.clone()) == old
            });
            if let Some(new) = &accepted {
                values.add_parts(link, &old, new);
            }
            values
                .counterparts
                .entry(old)
                .or_default()
                .push(Counterpart {
                    source: link.source.clone(),
                    shape: link.shape,
                    name: link.name.clone(),
                    new_text: accepted,
                });
        }
        values
    }

    /// Notes the changed parts of a path or URI, because a server may also give these alone.
    fn add_parts(&mut self, link: &ValueLink, old: &str, new: &str) {
        if !shape::is_location(old) {
            return;
        }
        let scalar = Scalar {
            path: &link.place.path,
            text: old,
            kind: ScalarKind::String,
        };
        for (old_part, new_part) in changed_parts(old, new) {
            let Some(shape) = ValueShape::of(old_part) else {
                continue;
            };
            let counterparts = self.counterparts.entry(old_part.to_owned()).or_default();
            if !counterparts
                .iter()
                .any(|known| known.new_text.as_deref() == Some(new_part))
            {
                counterparts.push(Counterpart {
                    source: link.source.clone(),
                    shape,
                    name: ValueName::of(&link.source, scalar, words::range_of(old_part, old)),
                    new_text: Some(new_part.to_owned()),
                });
            }
        }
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
        self.with_new_texts(json, root, |scalar, range| {
            self.certain_counterpart(context, scalar, range)
        })
    }

    /// As [`Self::expected`], and also with the new value in each likely mention. A test needs
    /// this, since it cannot ask [`Self::explains`] about a difference afterwards.
    pub(crate) fn expected_in_test(
        &self,
        context: &CallContext,
        root: &str,
        json: Json,
    ) -> Option<JsonBuf> {
        self.with_new_texts(json, root, |scalar, range| {
            self.certain_counterpart(context, scalar, range.clone())
                .or_else(|| self.likely_counterpart(context, scalar, range))
        })
    }

    fn with_new_texts<'a>(
        &self,
        json: Json,
        root: &str,
        counterpart_at: impl Fn(Scalar, Range<usize>) -> Option<&'a Counterpart>,
    ) -> Option<JsonBuf> {
        if !self.has_changes {
            return None;
        }
        scalars::rewrite(json, root, |scalar| {
            let replacements = words::find_all(scalar.text, |range| {
                counterpart_at(scalar, range)?.new_text.clone()
            });
            scalar.with_replacements(&replacements)
        })
    }

    /// Whether the links explain how `actual` differs from `expected`. They do if each difference
    /// is at a possible mention of a linked value, and `actual` has the new value there.
    /// `owner_id: 1` may or may not mean user 1, so both the old and the new value are right.
    pub(crate) fn explains(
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

    /// The counterparts of the text at `range` that a call can know of.
    fn counterparts_at(
        &self,
        context: &CallContext,
        scalar: Scalar,
        range: Range<usize>,
    ) -> Vec<&Counterpart> {
        let text = scalar.value_at(range);
        let all = text.and_then(|text| self.counterparts.get(text));
        let is_known = |known: &&Counterpart| {
            known.shape == ValueShape::Unique
                || (known.source.call <= context.call && known.source.shares_ids_with(context))
        };
        all.into_iter().flatten().filter(is_known).collect()
    }

    /// The counterpart of the value that the text at `range` surely stands for.
    fn certain_counterpart(
        &self,
        context: &CallContext,
        scalar: Scalar,
        range: Range<usize>,
    ) -> Option<&Counterpart> {
        let mut candidates = self.counterparts_at(context, scalar, range.clone());
        if candidates.is_empty() {
            return None;
        }
        let name = ValueName::of(context, scalar, range);
        candidates.retain(|known| match known.shape {
            ValueShape::Unique => true,
            // What a later call creates is something else, even if its id is the same.
            _ if name.is_created && known.source.call != context.call => false,
            ValueShape::Code => true,
            ValueShape::Number | ValueShape::Word => {
                name.is_id && name.noun().is_some() && name.noun() == known.name.noun()
            }
        });
        candidates.into_iter().max_by_key(|known| {
            let is_own = known.source.connection == context.connection;
            (is_own, known.source.call)
        })
    }

    /// The counterpart of a long word, or of a short id right after its noun, as in `Order 1`.
    fn likely_counterpart(
        &self,
        context: &CallContext,
        scalar: Scalar,
        range: Range<usize>,
    ) -> Option<&Counterpart> {
        let mut candidates = self.counterparts_at(context, scalar, range.clone());
        if candidates.is_empty() {
            return None;
        }
        let before = scalar.text[..range.start].strip_suffix(' ');
        let follows_word = before.is_some_and(|before| before.ends_with(char::is_alphabetic));
        let is_long = range.len() >= shape::MIN_ID_WITHOUT_DIGIT;
        let name = ValueName::of(context, scalar, range);
        candidates.retain(|known| {
            (known.shape == ValueShape::Word && is_long)
                || (follows_word
                    && !name.is_created
                    && name.noun().is_some()
                    && name.noun() == known.name.noun())
        });
        candidates.into_iter().max_by_key(|known| known.source.call)
    }

    /// The new texts of the values that the text at `range` may stand for.
    fn possible_texts(
        &self,
        context: &CallContext,
        scalar: Scalar,
        range: Range<usize>,
    ) -> Option<Vec<String>> {
        let candidates = self.counterparts_at(context, scalar, range.clone());
        // A certain mention has been replaced already, and must not be replaced twice.
        if candidates.is_empty()
            || self
                .certain_counterpart(context, scalar, range.clone())
                .is_some()
        {
            return None;
        }
        let name = ValueName::of(context, scalar, range);
        let meant = candidates.into_iter().filter(|known| {
            known.shape != ValueShape::Number || name.is_id || name.has_noun_of(&known.name)
        });
        Some(meant.filter_map(|known| known.new_text.clone()).collect())
    }
}

/// The parts in which two paths or URIs differ: each segment, and the directory before the end that
/// they share.
fn changed_parts<'a>(old: &'a str, new: &'a str) -> Vec<(&'a str, &'a str)> {
    let mut parts = Vec::new();
    if words::segments(old).count() == words::segments(new).count() {
        parts.extend(words::segments(old).zip(words::segments(new)));
    }
    let mut directories = (old, new);
    while let Some((old_parent, old_name)) = directories.0.rsplit_once(['/', '\\'])
        && let Some((new_parent, new_name)) = directories.1.rsplit_once(['/', '\\'])
        && old_name == new_name
    {
        directories = (old_parent, new_parent);
    }
    if directories.0 != old && shape::is_location(directories.0) {
        parts.push(directories);
    }
    parts.retain(|(old_part, new_part)| old_part != new_part);
    parts
}
