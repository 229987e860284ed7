//! Describes what changed in a long text: line by line, or word by word if it has only one line.

use std::sync::LazyLock;

use regex::Regex;
use similar::DiffTag;

use crate::analysis::edits;
use crate::text;

/// How many unchanged lines are shown on each side of a change.
const CONTEXT_LINES: usize = 2;
/// How many characters of a very long word are shown before its first change.
const CONTEXT_CHARS: usize = 24;
/// The context of a changed word. A word is one token, and the space after it is another.
const CONTEXT_TOKENS: usize = 8;
const MAX_LINES: usize = 40;
/// How many characters of a line, or of one change within a line, are shown.
const MAX_WIDTH: usize = 160;

/// Escaped lines that show how `a` became `b`.
pub(super) fn describe(a: &str, b: &str) -> Vec<String> {
    let mut lines = if a.contains('\n') || b.contains('\n') {
        by_lines(a, b)
    } else {
        by_words(a, b)
    };
    if lines.len() > MAX_LINES {
        let more = lines.len() - MAX_LINES;
        lines.truncate(MAX_LINES);
        lines.push(format!("… and {}", text::count(more, "more line")));
    }
    lines
        .iter()
        .map(|line| text::escape(line).into_owned())
        .collect()
}

fn by_lines(a: &str, b: &str) -> Vec<String> {
    // Unlike `lines`, this keeps a changed `\r` or a changed last line break visible.
    let a: Vec<_> = a.split('\n').collect();
    let b: Vec<_> = b.split('\n').collect();
    let mut out = Vec::new();
    for hunk in similar::group_diff_ops(edits::between(&a, &b), CONTEXT_LINES) {
        let start = hunk.first().map_or(0, |edit| edit.old_range().start);
        if start > 0 {
            out.push(format!("@ line {}", start + 1));
        }
        for edit in hunk {
            match (edit.tag(), &a[edit.old_range()], &b[edit.new_range()]) {
                (DiffTag::Equal, same, _) => push_marked(&mut out, ' ', same),
                (_, [old], [new]) if old.len().max(new.len()) > MAX_WIDTH => {
                    out.extend(by_words(old, new).iter().map(|line| format!("~ {line}")));
                }
                (_, old, new) => {
                    push_marked(&mut out, '-', old);
                    push_marked(&mut out, '+', new);
                }
            }
        }
    }
    out
}

fn push_marked(out: &mut Vec<String>, mark: char, lines: &[&str]) {
    for line in lines {
        out.push(format!("{mark} {}", text::shorten(line, MAX_WIDTH)));
    }
}

/// One line for each change, such as `…the [-old-]{+new+} word…`.
fn by_words(a: &str, b: &str) -> Vec<String> {
    let a = tokens(a);
    let b = tokens(b);
    let mut out = Vec::new();
    for hunk in similar::group_diff_ops(edits::between(&a, &b), CONTEXT_TOKENS) {
        let mut line = String::new();
        for edit in &hunk {
            let old = a[edit.old_range()].concat();
            let new = b[edit.new_range()].concat();
            match edit.tag() {
                DiffTag::Equal => line += &text::shorten(&old, MAX_WIDTH),
                _ => line += &replacement(&old, &new),
            }
        }
        let mut line = text::shorten(&line, 4 * MAX_WIDTH).into_owned();
        if hunk.first().is_some_and(|edit| edit.old_range().start > 0) {
            line.insert(0, '…');
        }
        if hunk
            .last()
            .is_some_and(|edit| edit.old_range().end < a.len())
        {
            line.push('…');
        }
        out.push(line);
    }
    out
}

/// The words of `text`, and the spaces between them.
fn tokens(text: &str) -> Vec<&str> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"\s+|\S+"));
    TOKEN.find_iter(text).map(|token| token.as_str()).collect()
}

/// `[-old-]{+new+}`. A very long word, such as base64, starts shortly before its first change.
fn replacement(old: &str, new: &str) -> String {
    let pairs = old.chars().zip(new.chars());
    let common_prefix = pairs.take_while(|(old, new)| old == new).count();
    let skipped = if common_prefix > MAX_WIDTH / 2 {
        common_prefix - CONTEXT_CHARS
    } else {
        0
    };
    let ellipsis = if skipped > 0 { "…" } else { "" };
    let mut out = String::new();
    for (open, words, close) in [("[-", old, "-]"), ("{+", new, "+}")] {
        if !words.is_empty() {
            let rest: String = words.chars().skip(skipped).take(MAX_WIDTH + 1).collect();
            out += &format!("{open}{ellipsis}{}{close}", text::shorten(&rest, MAX_WIDTH));
        }
    }
    out
}
