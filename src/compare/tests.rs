mod calls;
mod values;

use super::*;
use crate::recording::Reader;
use crate::session::tests::recording;

/// A session from a script in the form of [`recording`].
pub(crate) fn saved(name: &str, script: &str) -> Saved {
    let header = r#"{"mcptick":1,"started":"2026-12-25T09:00:00Z","mode":"proxy","transport":"stdio","command":["server"]}"#;
    let lines = format!("{header}\n{}", recording(script));
    Saved::read(name, Reader::to_the_end(lines.as_bytes()).unwrap()).unwrap()
}

fn ignoring(patterns: &[&str]) -> Ignore {
    patterns.iter().map(|pattern| pattern.parse().unwrap()).collect()
}
