//! Goes through a session's requests and results in order, and finds the links.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::rc::Rc;

use tiny_sort::stable::sort_by_key;

use super::link::{LinkIndex, LinkUse, SessionLinks, ValueLink};
use super::name::{CallContext, ValueName};
use super::place::{ValuePlace, json_string};
use super::scalars::{self, Scalar, ScalarKind};
use super::shape::{self, ValueShape};
use super::words;
use crate::analysis::loaded::Recording;
use crate::analysis::model::CallId;
use crate::protocol::{DISCOVER, INITIALIZE, Json, JsonBuf, PathStep};
use crate::recording::EventSource;

/// How many different values are remembered. Past this, the older half is forgotten.
const MAX_VALUES: usize = 200_000;
/// How many appearances of one value are remembered. Past this, the oldest is forgotten.
const MAX_APPEARANCES: usize = 256;
/// A number with this many digits needs no common noun, if both sides mark it as an id.
const MIN_DIGITS_WITHOUT_NOUN: usize = 4;
/// The params that belong to the protocol. A replay has its own means to renew those that change.
const PROTOCOL_PARAMS: [&str; 7] = [
    "_meta",
    "cursor",
    "inputResponses",
    "name",
    "requestState",
    "task",
    "taskId",
];
/// The results that describe the server. A change in them is always a difference.
const DESCRIBING_METHODS: [&str; 5] = [
    DISCOVER,
    INITIALIZE,
    "prompts/list",
    "resources/templates/list",
    "tools/list",
];

/// One place where a value appeared for the first time under some name.
struct Appearance {
    context: Rc<CallContext>,
    name: ValueName,
    /// `None` if the client sent the value, so that it cannot be linked.
    place: Option<ValuePlace>,
    is_number: bool,
    link: Option<LinkIndex>,
}

/// What is known of one value.
struct KnownValue {
    shape: ValueShape,
    appearances: Vec<Appearance>,
    /// How many values were known before this one.
    sequence: usize,
}

/// Finds links. Give it each request and each final result, in the order in which they were sent.
#[derive(Default)]
pub(crate) struct LinkFinder {
    found: SessionLinks,
    values: HashMap<String, KnownValue>,
    next_sequence: usize,
    /// The values in each request that has no result yet. A small number comes with its noun.
    in_open_requests: HashMap<CallId, HashSet<(String, Option<String>)>>,
}

impl SessionLinks {
    /// The links between the client's calls in a recording.
    pub(crate) fn of(recording: &Recording) -> Self {
        let session = recording.session();
        let view = recording.view();
        let mut moments = Vec::new();
        for call in view.next_call().all_before() {
            let request = session.call(call);
            if request.from == EventSource::Client && session.call_of(call) == call {
                moments.push((request.request, call));
                moments.extend(view.status(call).answer.map(|answer| (answer, call)));
            }
        }
        moments.sort_unstable();

        let mut finder = LinkFinder::default();
        for (event, call) in moments {
            let context = CallContext::of_recorded(recording, call);
            if event == session.call(call).request {
                if let Some(params) = recording.payloads().call_params(call) {
                    finder.on_request(&context, params.view());
                }
            } else if let Some(Ok(result)) = recording.final_answer(call) {
                finder.on_result(&context, result.view());
            }
        }
        finder.finish()
    }
}

impl LinkFinder {
    pub(crate) fn on_request(&mut self, context: &CallContext, params: Json) {
        if matches!(&*context.method, INITIALIZE | DISCOVER) {
            return;
        }
        let context = Rc::new(context.clone());
        scalars::for_each(params, "params", |scalar| {
            let is_of_protocol = matches!(
                scalar.path.get(1),
                Some(PathStep::Key(key)) if PROTOCOL_PARAMS.contains(&key.as_str())
            );
            if !is_of_protocol {
                let linked = self.add_uses(&context, scalar);
                self.add_sent_values(&context, scalar, &linked);
            }
        });
    }

    pub(crate) fn on_result(&mut self, context: &CallContext, result: Json) {
        let in_request = self.in_open_requests.remove(&context.call);
        let in_request = in_request.unwrap_or_default();
        let is_error = result.get("isError").is_some_and(Json::is_true);
        if is_error || DESCRIBING_METHODS.contains(&&*context.method) {
            return;
        }
        let context = Rc::new(context.clone());
        let mut offered = Vec::new();
        scalars::for_each(result, "result", |scalar| {
            for range in parts_of(scalar) {
                if offered.len() < MAX_VALUES {
                    offered.extend(offered_value(&context, scalar, range));
                }
            }
        });
        // A result often has a value twice. Prefer the place that is easier to find in another run:
        // a whole member over a part of a text, and then the shorter path.
        sort_by_key(&mut offered, |(_, _, appearance)| {
            let place = appearance.place.as_ref();
            place.map(|place| (place.range.is_some(), place.path.len()))
        });
        for (text, shape, appearance) in offered {
            if !in_request.contains(&request_key(&text, shape, &appearance.name)) {
                self.add_appearance(&text, shape, appearance);
            }
        }
    }

    pub(crate) fn finish(self) -> SessionLinks {
        self.found
    }

    /// Adds a use for each known value in a request's scalar. Returns the ranges of those values.
    fn add_uses(&mut self, context: &CallContext, scalar: Scalar) -> HashSet<Range<usize>> {
        let found = words::find_all(scalar.text, |range| {
            let text = scalar.value_at(range.clone())?;
            let known = self.values.get_mut(text)?;
            let name = ValueName::of(context, scalar, range);
            let position = known.source_for(text, context, &name)?;
            let source = &mut known.appearances[position];
            if source.link.is_none() {
                let link = source.to_link(text, known.shape, &name)?;
                let index = self.found.links.len();
                self.found.links.push(link);
                source.link = Some(index);
            }
            source.link
        });
        let linked = found.iter().map(|(range, _)| range.clone()).collect();
        for (range, link) in found {
            let uses = self.found.uses.entry(context.call).or_default();
            uses.push(LinkUse {
                link,
                path: scalar.path.clone(),
                text: scalar.text[range.clone()].to_owned(),
                range,
            });
        }
        linked
    }

    /// Remembers what the client sent, so that a result which repeats it does not become a source.
    fn add_sent_values(
        &mut self,
        context: &Rc<CallContext>,
        scalar: Scalar,
        linked: &HashSet<Range<usize>>,
    ) {
        for range in parts_of(scalar) {
            let text = &scalar.text[range.clone()];
            let Some(shape) = ValueShape::of(text) else {
                continue;
            };
            let name = match shape {
                ValueShape::Number => ValueName::of(context, scalar, range.clone()),
                _ => ValueName::default(),
            };
            let in_request = self.in_open_requests.entry(context.call).or_default();
            in_request.insert(request_key(text, shape, &name));
            if linked.contains(&range) {
                continue;
            }
            let appearance = Appearance {
                context: context.clone(),
                name,
                place: None,
                is_number: false,
                link: None,
            };
            self.add_appearance(text, shape, appearance);
        }
    }

    fn add_appearance(&mut self, text: &str, shape: ValueShape, appearance: Appearance) {
        if !self.values.contains_key(text) {
            if self.values.len() >= MAX_VALUES {
                let oldest_kept = self.next_sequence - MAX_VALUES / 2;
                self.values.retain(|_, known| known.sequence >= oldest_kept);
            }
            let known = KnownValue {
                shape,
                appearances: Vec::new(),
                sequence: self.next_sequence,
            };
            self.values.insert(text.to_owned(), known);
            self.next_sequence += 1;
        }
        if let Some(known) = self.values.get_mut(text)
            && known.is_new(&appearance)
        {
            if known.appearances.len() >= MAX_APPEARANCES {
                known.appearances.remove(0);
            }
            known.appearances.push(appearance);
        }
    }
}

/// The parts of a scalar that may be values. A number has only one.
fn parts_of(scalar: Scalar) -> Vec<Range<usize>> {
    match scalar.kind {
        ScalarKind::Number => vec![words::range_of(scalar.text, scalar.text)],
        _ => words::parts(scalar.text),
    }
}

/// The key of a value in `in_open_requests`. If a result has a value with the same key as its
/// request, the result only repeats that value.
fn request_key(text: &str, shape: ValueShape, name: &ValueName) -> (String, Option<String>) {
    match shape {
        ValueShape::Number => (text.to_owned(), name.noun().cloned()),
        _ => (text.to_owned(), None),
    }
}

/// The value at `range` in a scalar of a result, if a later request could be linked to it.
fn offered_value(
    context: &Rc<CallContext>,
    scalar: Scalar,
    range: Range<usize>,
) -> Option<(String, ValueShape, Appearance)> {
    let text = &scalar.text[range.clone()];
    let shape = ValueShape::of(text)?;
    // A listed resource with a fixed name is a part of what the server offers.
    let is_fixed_resource = context.method == "resources/list" && !shape::has_digit(text);
    if is_fixed_resource || (shape == ValueShape::Word && !context.creates) {
        return None;
    }
    let name = ValueName::of(context, scalar, range.clone());
    let can_be_linked = match shape {
        ValueShape::Unique | ValueShape::Code => true,
        ValueShape::Number => name.is_id || name.noun().is_some(),
        ValueShape::Word => name.is_created,
    };
    if !can_be_linked {
        return None;
    }
    let is_whole = range.len() == scalar.text.len();
    let appearance = Appearance {
        context: context.clone(),
        name,
        place: Some(ValuePlace {
            path: scalar.path.clone(),
            range: if is_whole { None } else { Some(range) },
        }),
        is_number: scalar.kind == ScalarKind::Number,
        link: None,
    };
    Some((text.to_owned(), shape, appearance))
}

impl KnownValue {
    /// Whether `new` is worth remembering, because no earlier appearance stands for the same thing.
    fn is_new(&self, new: &Appearance) -> bool {
        let is_same_thing = |old: &Appearance| match self.shape {
            ValueShape::Number => {
                old.name.noun() == new.name.noun() && (old.name.is_id || !new.name.is_id)
            }
            _ => true,
        };
        // A counter may give an id again, after a restart or after its owner was deleted.
        let is_created_again = new.name.is_created && self.shape != ValueShape::Unique;
        let hides_new = |old: &Appearance| {
            if is_created_again {
                return old.context.call == new.context.call && old.name.is_created;
            }
            let involves_client = old.place.is_none() || new.place.is_none();
            old.context.connection == new.context.connection
                || (involves_client && self.shape != ValueShape::Number)
        };
        let mut appearances = self.appearances.iter();
        !appearances.any(|old| is_same_thing(old) && hides_new(old))
    }

    /// The position of the appearance from which a client has the value that it sends as `name`.
    fn source_for(&self, text: &str, context: &CallContext, name: &ValueName) -> Option<usize> {
        let is_visible = |source: &Appearance| {
            self.shape == ValueShape::Unique || source.context.shares_ids_with(context)
        };
        let candidates = self.appearances.iter().enumerate().filter(|(_, source)| {
            is_visible(source) && names_agree(self.shape, text, &source.name, name)
        });
        let best = candidates.max_by_key(|(position, source)| {
            // The latest call that created the value, or else its first appearance.
            let order = if source.name.is_created {
                (true, *position)
            } else {
                (false, usize::MAX - position)
            };
            (
                source.context.connection == context.connection,
                self.shape == ValueShape::Number && name.has_noun_of(&source.name),
                order,
            )
        });
        best.map(|(position, _)| position)
    }
}

/// Whether a value that appeared as `source` and is sent as `sent` is the same thing both times.
fn names_agree(shape: ValueShape, text: &str, source: &ValueName, sent: &ValueName) -> bool {
    let is_either_id = source.is_id || sent.is_id;
    let are_both_ids = source.is_id && sent.is_id;
    match shape {
        ValueShape::Unique => true,
        ValueShape::Code => is_either_id,
        ValueShape::Word => sent.is_id || sent.has_noun_of(source),
        ValueShape::Number if sent.has_noun_of(source) => is_either_id,
        ValueShape::Number => {
            let lacks_noun =
                sent.noun().is_none() || (source.noun().is_none() && source.is_created);
            are_both_ids && (lacks_noun || text.len() >= MIN_DIGITS_WITHOUT_NOUN)
        }
    }
}

impl Appearance {
    /// `None` if the client was the first to send the value. `sent` is the name of its first use.
    fn to_link(&self, text: &str, shape: ValueShape, sent: &ValueName) -> Option<ValueLink> {
        let value = if self.is_number {
            JsonBuf::from(Json::parse(text).ok()?)
        } else {
            json_string(text)
        };
        let name = if self.name.noun().is_some() {
            &self.name
        } else {
            sent
        };
        Some(ValueLink {
            source: CallContext::clone(&self.context),
            place: self.place.clone()?,
            value,
            shape,
            name: name.clone(),
        })
    }
}
