//! Finds out whether an argument of one call appears inside an argument of another, as a table
//! does in an SQL statement, or a path in a URI.

/// Only this many bytes of one call's arguments are searched.
const MAX_TEXT: usize = 8 << 10;
/// Only this many names from one call are searched for.
const MAX_NAMES: usize = 32;
/// A shorter name often appears in a text by chance.
const MIN_NAME_LENGTH: usize = 3;
/// The arguments that hold what a tool writes. They do not say where it writes.
const CONTENT_KEYS: [&str; 5] = ["body", "content", "description", "message", "text"];
const WRITING_SQL: [&str; 6] = ["alter", "create", "delete", "drop", "insert", "update"];
const WORDS_BEFORE_TABLE: [&str; 6] = ["exists", "from", "into", "join", "table", "update"];

/// The string arguments of one call, prepared for searching.
#[derive(Default)]
pub(super) struct MentionedNames {
    /// One line for each argument, in the form that [`spaced_words`] gives.
    text: String,
    /// Each whole argument, and the paths and tables in it, in the same form.
    names: Vec<String>,
    /// One of the arguments is an SQL statement that changes a table.
    pub(super) has_writing_sql: bool,
}

impl MentionedNames {
    pub(super) fn add(&mut self, key: &str, argument: &str) {
        if CONTENT_KEYS.contains(&key) {
            return;
        }
        let room = MAX_TEXT.saturating_sub(self.text.len());
        let argument = argument[..argument.floor_char_boundary(room)].to_lowercase();
        let tokens: Vec<_> = argument.split_whitespace().collect();
        let Some(first) = tokens.first() else { return };
        self.text += &spaced_words(&argument);
        self.text.push('\n');

        let mut names = vec![&*argument];
        names.extend(tokens.iter().filter(|token| token.contains('/')));
        let writes = WRITING_SQL.contains(first);
        if writes || *first == "select" {
            for [keyword, table] in tokens.array_windows() {
                if WORDS_BEFORE_TABLE.contains(keyword) && !matches!(*table, "if" | "set") {
                    names.extend(table.split('(').next());
                    self.has_writing_sql |= writes;
                }
            }
        }
        let names = names.into_iter().map(spaced_words);
        self.names
            .extend(names.filter(|name| name.trim().len() >= MIN_NAME_LENGTH));
        self.names.truncate(MAX_NAMES);
    }

    /// Whether a whole name from one call is in the arguments of the other. It is not enough that
    /// two arguments share a word, such as `INSERT` or a parent directory.
    pub(super) fn overlap(&self, other: &Self) -> bool {
        self.is_named_in(other) || other.is_named_in(self)
    }

    fn is_named_in(&self, other: &Self) -> bool {
        self.names.iter().any(|name| other.text.contains(name))
    }
}

/// The words and path segments of a text, with a space on both sides of each. A search for such a
/// text then matches only whole words.
fn spaced_words(text: &str) -> String {
    let mut spaced = String::from(" ");
    for word in text.split(|c: char| !c.is_alphanumeric() && !matches!(c, '_' | '-')) {
        if !word.is_empty() {
            spaced += word;
            spaced.push(' ');
        }
    }
    spaced
}
