//! Links, the places where requests use them, and putting new values into those places.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use super::name::{CallContext, ValueName};
use super::place::ValuePlace;
use super::scalars::{self, ScalarKind, plain_text};
use super::shape::ValueShape;
use crate::analysis::model::CallId;
use crate::protocol::{Json, JsonBuf, JsonPath};

/// A position in [`SessionLinks::links`].
pub(crate) type LinkIndex = usize;

/// A value that first appeared in a result, and that the client sent back later.
#[derive(Debug)]
pub(crate) struct ValueLink {
    /// The call whose result had the value.
    pub(crate) source: CallContext,
    pub(crate) place: ValuePlace,
    /// A string or a number.
    pub(crate) value: JsonBuf,
    pub(super) shape: ValueShape,
    pub(super) name: ValueName,
}

/// One place in a request that has the value of a link.
#[derive(Clone, Debug)]
pub(crate) struct LinkUse {
    pub(crate) link: LinkIndex,
    /// Begins with `params`. If a string holds JSON, the path goes on into that JSON.
    pub(crate) path: JsonPath,
    /// The bytes of the string or number that the value takes up.
    pub(crate) range: Range<usize>,
    /// The text at `range`. If a request has other text there, nothing is replaced.
    pub(crate) text: String,
}

/// All the links of one session.
#[derive(Debug, Default)]
pub(crate) struct SessionLinks {
    /// In the order of their first use.
    pub(crate) links: Vec<ValueLink>,
    pub(crate) uses: BTreeMap<CallId, Vec<LinkUse>>,
}

impl SessionLinks {
    pub(crate) fn uses_in(&self, call: CallId) -> &[LinkUse] {
        self.uses.get(&call).map_or(&[], Vec::as_slice)
    }

    /// The calls whose results have the values that `call` sends. A call may be named twice.
    pub(crate) fn sources_of(&self, call: CallId) -> impl Iterator<Item = CallId> {
        let uses = self.uses_in(call).iter();
        uses.map(|used| self.links[used.link].source.call)
    }
}

/// `params` with the value that `new_value` gives in place of each use. A use without a new value
/// keeps its text, and so do all other bytes. Returns `None` if nothing changes.
pub(crate) fn substitute(
    params: Json,
    uses: &[LinkUse],
    new_value: impl Fn(LinkIndex) -> Option<JsonBuf>,
) -> Option<JsonBuf> {
    let mut changes = HashMap::<&JsonPath, Vec<_>>::new();
    for used in uses {
        if let Some(value) = new_value(used.link)
            && plain_text(value.view()) != used.text
        {
            let new_text = plain_text(value.view()).into_owned();
            let at_path = changes.entry(&used.path).or_default();
            at_path.push((used, new_text));
        }
    }
    if changes.is_empty() {
        return None;
    }
    scalars::rewrite(params, "params", |scalar| {
        if scalar.kind == ScalarKind::Key {
            return None;
        }
        let replacements: Vec<_> = changes
            .get(scalar.path)?
            .iter()
            .filter(|(used, _)| scalar.text.get(used.range.clone()) == Some(used.text.as_str()))
            .map(|(used, new_text)| (used.range.clone(), new_text.clone()))
            .collect();
        scalar.with_replacements(&replacements)
    })
}
