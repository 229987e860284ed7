//! Passwords in SQL, where no `=` or `:` stands between a name and its value.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::names;
use super::syntax::quoted_value;
use crate::text;

/// `PASSWORD 'x'`, `PASSWORD('x')` and `SECRET_ACCESS_KEY 'x'`. The match ends with the quote.
static KEYWORD: LazyLock<Regex> = LazyLock::new(|| {
    text::pattern(r#"(?-u)\b([A-Za-z_]+)(\s+|\s*\(\s*)([EN]?\\*["']|\$[A-Za-z]*\$)"#)
});
/// The clauses of MySQL, MariaDB, Oracle and ClickHouse that a password follows.
static CLAUSE: LazyLock<Regex> = LazyLock::new(|| {
    text::pattern(
        r"(?xi-u) \b identified \s+
              (?: (?: with | via ) \s+ [\w'\\]+ \s+ (?: by | as | using ) | by )
              (?: \s+ (?: password | values ) \b \s* \(? )? \s*
          | \b set \s+ password \s+ for \s+ [!-<>-~]+ \s* = \s* (?: password \s* \( )?",
    )
});
/// The start of a statement that can have such a clause.
static STATEMENT: LazyLock<Regex> = LazyLock::new(|| {
    text::pattern(r"(?i-u)\b(?:(?:create|alter|replace)\s+(?:user|role)|grant|connect\s+to)\s")
});
/// What stands between the new password and the old one.
static REPLACE: LazyLock<Regex> = LazyLock::new(|| text::pattern(r#"^(?i-u)[\\"']*\s+replace\s+"#));
/// The start of an `INSERT`, up to its first row. The group is the list of columns.
static INSERT: LazyLock<Regex> =
    LazyLock::new(|| text::pattern(r"(?i)\binto\s+[^\s(]+\s*\(([^()]+)\)\s*values\s*\("));

/// Where `text` has passwords in SQL.
pub(super) fn passwords(text: &str) -> Vec<Range<usize>> {
    let mut found = after_keywords(text);
    found.extend(after_clauses(text));
    found.extend(in_inserted_rows(text));
    found.retain(|range| !range.is_empty());
    found
}

fn after_keywords(text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    if !text.contains(['\'', '"', '$']) {
        return found;
    }
    for captures in KEYWORD.captures_iter(text) {
        let keyword = &captures[1];
        let lower = keyword.to_ascii_lowercase();
        // In lower case, `token 'x'` is usually a parser's error, and `secret 'x'` usually gives
        // only a secret's name.
        let is_secret = if captures[2].contains('(') {
            matches!(&*lower, "password" | "old_password" | "crypt")
        } else if keyword.contains(char::is_lowercase) {
            lower.ends_with("password") || lower.ends_with("passphrase")
        } else {
            names::is_secret_key(keyword) && !matches!(keyword, "PASS" | "AUTH")
        };
        if is_secret
            && let Some(quote) = captures.get(3)
            && let Some(value) = literal_at(text, quote.start())
            // Otherwise the quote ends a string, as in `'Enter the password ' + name`.
            && !text[value.clone()].starts_with([' ', ',', ')', ';', ':', '}', ']'])
        {
            found.push(value);
        }
    }
    found
}

fn after_clauses(text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    for clause in CLAUSE.find_iter(text) {
        // Ordinary text also says "identified by", so that phrase counts only in capitals or in a
        // statement.
        let from = text.floor_char_boundary(clause.start().saturating_sub(400));
        let before = &text[from..clause.start()];
        let is_sql = !clause.as_str().starts_with(['i', 'I'])
            || clause.as_str().starts_with("IDENTIFIED")
            || STATEMENT.is_match(before);
        if !is_sql {
            continue;
        }
        let password = literal_or_word_at(text, clause.end());
        if let Some(replace) = REPLACE.find(&text[password.end..]) {
            found.push(literal_or_word_at(text, password.end + replace.end()));
        }
        if !text[password.clone()].eq_ignore_ascii_case("random") {
            found.push(password);
        }
    }
    found
}

/// `INSERT INTO users (name, password) VALUES ('ada', 'x'), ('bob', 'y')`.
fn in_inserted_rows(text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    let mut at = 0;
    while let Some(captures) = INSERT.captures_at(text, at) {
        let columns = captures[1]
            .split(',')
            .map(|name| name.trim_matches([' ', '"', '`', '\\']));
        let is_secret: Vec<bool> = columns.map(names::is_secret_key).collect();
        let mut column = 0;
        let mut depth = 1;
        at = captures.get_match().end();
        while let Some(next) = text[at..].chars().next() {
            if next == '\''
                && let Some(value) = literal_at(text, at)
            {
                at = text.ceil_char_boundary(value.end + 1);
                if is_secret.get(column) == Some(&true) {
                    found.push(value);
                }
                continue;
            }
            match (next, depth) {
                ('(', 0) => {
                    column = 0;
                    depth = 1;
                }
                ('(', _) => depth += 1,
                (')', 1..) => depth -= 1,
                (',', 1) => column += 1,
                (_, 0) if next != ',' && !next.is_whitespace() => break,
                _ => {}
            }
            at += next.len_utf8();
        }
    }
    found
}

/// The string literal or the word that starts at `at`. Oracle takes a password without quotes.
fn literal_or_word_at(text: &str, at: usize) -> Range<usize> {
    literal_at(text, at).unwrap_or_else(|| {
        let is_end = |c: char| c.is_whitespace() || ";,)\"'\\”…".contains(c);
        let word = text[at..].split(is_end).next().unwrap_or_default();
        let is_parameter = word.starts_with(['?', ':', '$', '%', '<', '{', '[']);
        if is_parameter {
            at..at
        } else {
            at..at + word.len()
        }
    })
}

/// The content of the string literal that starts at `at`.
fn literal_at(text: &str, at: usize) -> Option<Range<usize>> {
    let rest = &text[at..];
    if let Some(after_dollar) = rest.strip_prefix('$') {
        let tag_length = after_dollar.find(|c: char| !c.is_ascii_alphabetic())?;
        let tag = rest
            .get(..tag_length + 2)
            .filter(|tag| tag.ends_with('$'))?;
        let start = at + tag.len();
        let length = text[start..]
            .find(tag)
            .or_else(|| text[start..].find('…'))?;
        return Some(start..start + length);
    }
    let start = at + usize::from(rest.starts_with(['E', 'N']));
    let content = quoted_value(&text[start..])?;
    let mut end = start + content.end;
    // A quote inside a literal is written twice.
    while text[end..].starts_with("''") {
        end += 1 + quoted_value(&text[end + 1..])?.end;
    }
    Some(start + content.start..end)
}
