//! Works out the `--ignore-path` flags that leave out generated ids and timestamps, and nothing else.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::call::ComparedCall;
use crate::platform::shell;
use crate::protocol::{JsonPath, PathPattern};

/// With more different patterns than this, the runs differ in more than a few generated values.
const MAX_PATTERNS: usize = 32;

/// Patterns for the paths at which the calls differ only in generated ids or timestamps. No pattern
/// covers any other difference.
pub(crate) fn paths_to_ignore<'a>(
    calls: impl IntoIterator<Item = &'a ComparedCall>,
) -> Vec<String> {
    let mut generated = BTreeMap::<String, HashSet<&JsonPath>>::new();
    let mut others = HashSet::new();
    for difference in calls.into_iter().flat_map(|call| &call.differences) {
        let path = &difference.path;
        if difference.is_generated {
            let with_same_keys = generated.entry(path.with_any_index()).or_default();
            with_same_keys.insert(path);
        } else {
            others.insert(path);
        }
    }
    let hides_nothing = |pattern: &str| {
        let pattern = pattern.parse::<PathPattern>();
        pattern.is_ok_and(|pattern| !others.iter().any(|path| pattern.covers(path)))
    };
    let mut patterns = BTreeSet::new();
    for (with_any_index, paths) in generated {
        if paths.len() > 1 && hides_nothing(&with_any_index) {
            patterns.insert(with_any_index);
        } else {
            let exact = paths.iter().map(ToString::to_string);
            patterns.extend(exact.filter(|path| hides_nothing(path)));
        }
        if patterns.len() > MAX_PATTERNS {
            return Vec::new();
        }
    }
    Vec::from_iter(patterns)
}

/// The sentence that gives the flags for `patterns`. `None` if there is no pattern.
pub(crate) fn ignore_advice(patterns: &[String]) -> Option<String> {
    if patterns.is_empty() {
        return None;
    }
    let words = patterns
        .iter()
        .flat_map(|pattern| ["--ignore-path", pattern.as_str()]);
    Some(format!(
        "Only generated ids or timestamps differ at these paths. To leave them out, add:\n  {}",
        shell::join(words)
    ))
}
