//! Finds the edits that turn one list of texts into another, such as a list of lines or of words.

use similar::DiffOp;
use similar::algorithms::{Capture, Compact, Replace, myers};

/// The edits in order, with the equal parts between them.
///
/// This is `similar::capture_diff_slices` for one algorithm and one type of item. That function puts
/// all its algorithms into the program, once for each type of item.
pub(super) fn between(old: &[&str], new: &[&str]) -> Vec<DiffOp> {
    let mut edits = Compact::new(Replace::new(Capture::new()), old, new);
    let Ok(()) = myers::diff(&mut edits, old, 0..old.len(), new, 0..new.len());
    edits.into_inner().into_inner().into_ops()
}

/// The same as [`between`], for owned texts.
pub(super) fn between_strings(old: &[String], new: &[String]) -> Vec<DiffOp> {
    let old: Vec<_> = old.iter().map(String::as_str).collect();
    let new: Vec<_> = new.iter().map(String::as_str).collect();
    between(&old, &new)
}
