//! Takes the secrets out of a finished comparison. This must happen before a value is shortened or
//! split into lines, because a part of a secret would no longer be recognized.

use serde_json::Value;

use super::call::ComparedCall;
use super::comparison::Comparison;
use super::difference::JsonDifference;
use super::links::ComparedLink;
use crate::protocol::{Json, JsonBuf, ListKind, PathStep};

/// A function that replaces the secrets in a text or a JSON document.
type RedactFn<'a> = &'a dyn Fn(&str) -> String;

impl Comparison {
    /// Redacts what the text and JSON reports show. The two sides in the TUI stay exact.
    pub(crate) fn redact(&mut self, redact: RedactFn) {
        let mut texts = Vec::new();
        for change in self.server.iter_mut().chain(&mut self.definitions) {
            for difference in &mut change.differences {
                difference.redact(redact);
            }
            texts.push(&mut change.name);
        }
        for call in &mut self.calls {
            call.redact(redact);
        }
        for link in &mut self.links {
            link.redact(redact);
        }
        for swap in &mut self.order {
            texts.extend([&mut swap.first.request, &mut swap.second.request]);
        }
        texts.extend(self.latency.iter_mut().map(|shift| &mut shift.request));
        for finding in &mut self.findings {
            texts.extend([&mut finding.message, &mut finding.advice]);
        }
        for text in texts {
            *text = redact(text);
        }
    }
}

impl ComparedCall {
    pub(crate) fn redact(&mut self, redact: RedactFn) {
        self.subject = self.subject.as_deref().map(redact);
        for ending in self.a.iter_mut().chain(&mut self.b) {
            if let Some(error) = &mut ending.error {
                error.message = redact(&error.message);
            }
        }
        for difference in &mut self.differences {
            difference.redact(redact);
        }
    }
}

impl ComparedLink {
    pub(crate) fn redact(&mut self, redact: RedactFn) {
        self.values.redact(redact);
        for name in self.used_by.iter_mut().chain([&mut self.source]) {
            *name = redact(name);
        }
    }
}

impl JsonDifference {
    /// Often only a key in the path, or a name beside the value, shows that the value is secret. So
    /// each value is put into a document under its path, redacted there, and taken out again.
    fn redact(&mut self, redact: RedactFn) {
        // The name of a listed item must not count as a key: a tool `get_token` is not a secret.
        let name_position = position_of_item_name(&self.path);
        let mut path = self.path.0.clone();
        if let Some(position) = name_position {
            path[position] = PathStep::Index(0);
        }
        for (side, value) in [&mut self.a, &mut self.b].into_iter().enumerate() {
            let Some(exact) = value.take() else { continue };
            let names = self.secret_names.iter().map(|names| names[side].as_deref());
            let document = redact(&nest(&path, names, exact.view()));
            *value = unnest(&document, &path, &mut self.path.0);
        }
        if let Some(position) = name_position
            && let PathStep::Key(name) = &mut self.path.0[position]
        {
            *name = redact(name);
        }
    }
}

/// The position of `search` in a path like `tools.search.description` or `result.tools.search.description`.
fn position_of_item_name(path: &[PathStep]) -> Option<usize> {
    let is_list = |key: &str| ListKind::ALL.iter().any(|kind| kind.key() == key);
    match path {
        [PathStep::Key(list), PathStep::Key(_), ..] if is_list(list) => Some(1),
        [
            PathStep::Key(root),
            PathStep::Key(list),
            PathStep::Key(_),
            ..,
        ] if root == "result" && is_list(list) => Some(2),
        _ => None,
    }
}

/// A document that has `value` at `path`. An object on the path also gets a `name` member, if
/// `names` has one for that step.
fn nest<'a>(
    path: &[PathStep],
    mut names: impl Iterator<Item = Option<&'a str>>,
    value: Json,
) -> String {
    let mut document = String::new();
    for step in path {
        let name = match names.next().flatten() {
            Some(name) => format!("\"name\":{},", Value::from(name)),
            None => String::new(),
        };
        match step {
            PathStep::Key(key) => document += &format!("{{{name}{}:", Value::from(key.as_str())),
            PathStep::Index(_) => document.push('['),
        }
    }
    document += value.text();
    document.extend(path.iter().rev().map(|step| match step {
        PathStep::Key(_) => '}',
        PathStep::Index(_) => ']',
    }));
    document
}

/// The value in a document that [`nest`] made. The keys may have been redacted too, so they
/// are copied to `shown_path`.
fn unnest(document: &str, path: &[PathStep], shown_path: &mut [PathStep]) -> Option<JsonBuf> {
    let mut value = Json::parse(document).ok()?;
    for (step, shown) in path.iter().zip(shown_path) {
        value = match step {
            PathStep::Key(_) => {
                let (key, member) = value.members().last()?;
                *shown = PathStep::Key(key.into_owned());
                member
            }
            PathStep::Index(_) => value.items().next()?,
        };
    }
    Some(value.into())
}
