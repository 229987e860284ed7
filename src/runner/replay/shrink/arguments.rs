//! Lists the arguments of a request, and writes the request without some of them.

use crate::protocol::{Json, JsonEdit, JsonPath, PathStep};

/// How many levels of nested objects and arrays can have members removed.
const MAX_DEPTH: usize = 4;
/// How many members or items of one call are tried.
pub(super) const MAX_ARGUMENTS: usize = 500;
/// Other names for `dry_run`, in lower case and without separators.
const DRY_RUN_KEYS: [&str; 4] = ["preview", "readonly", "sandbox", "simulate"];

/// The `arguments` of a request, and their path.
pub(super) fn of_request(request: &str) -> Option<(JsonPath, Json<'_>)> {
    let keys = ["params", "arguments"];
    let arguments = Json::parse(request).ok()?.at(&keys)?;
    let path = keys.into_iter().map(|key| PathStep::Key(key.to_owned()));
    Some((path.collect(), arguments))
}

/// The members or items of the value at `path`, each with its own path.
pub(super) fn children<'a>(path: &JsonPath, value: Json<'a>) -> Vec<(JsonPath, Json<'a>)> {
    // Each path begins with `params` and `arguments`.
    if path.len() >= MAX_DEPTH + 2 {
        return Vec::new();
    }
    let members = value.members();
    let members = members.map(|(key, member)| (PathStep::Key(key.into_owned()), member));
    let items = value.items().enumerate();
    let items = items.map(|(index, item)| (PathStep::Index(index), item));
    let with_path = |(step, child)| {
        let mut path = path.clone();
        path.push(step);
        (path, child)
    };
    members.chain(items).map(with_path).collect()
}

/// Whether the argument at `path`, or one inside it, tells a tool not to do its work.
pub(super) fn has_dry_run(path: &JsonPath, value: Json) -> bool {
    if let Some(PathStep::Key(key)) = path.last() {
        let key = key.to_lowercase().replace(['_', '-'], "");
        if key.contains("dryrun") || DRY_RUN_KEYS.contains(&&*key) {
            return true;
        }
    }
    let mut inner = children(path, value).into_iter();
    inner.any(|(path, child)| has_dry_run(&path, child))
}

/// `request` without the arguments at the `removed` paths. The other values keep their text.
pub(super) fn remove(request: &str, removed: &[&JsonPath]) -> String {
    let mut edit = JsonEdit::new(request);
    if let Some((path, arguments)) = of_request(request) {
        let text = text_without(&path, arguments, removed);
        if let Ok(new_arguments) = Json::parse(&text) {
            edit.replace(arguments, &new_arguments);
        }
    }
    edit.finish()
}

fn text_without(path: &JsonPath, value: Json, removed: &[&JsonPath]) -> String {
    if !removed.iter().any(|removed| removed.starts_with(path)) {
        return value.text().to_owned();
    }
    let mut kept = Vec::new();
    for (child_path, child) in children(path, value) {
        if removed.contains(&&child_path) {
            continue;
        }
        let text = text_without(&child_path, child, removed);
        kept.push(match child_path.last() {
            Some(PathStep::Key(key)) => format!("{}:{text}", serde_json::Value::from(key.as_str())),
            _ => text,
        });
    }
    if value.is_object() {
        format!("{{{}}}", kept.join(","))
    } else {
        format!("[{}]", kept.join(","))
    }
}
