//! Puts the proxy into the text of an entry, and takes it out again.
//!
//! The two edits are exact inverses, and change only `command` and `args`. So an entry can be
//! unwrapped whatever has happened to the rest of its file, and an otherwise unchanged file gets
//! its original bytes back.

use std::ops::Range;
use std::path::Path;

use tiny_sort::stable::sort_by_key;

use super::tree::{ConfigFormat, ConfigNode, NodeValue};

/// How many words of a command line come before the server's own, if it is wrapped.
pub(super) fn proxy_length(words: &[&str]) -> Option<usize> {
    let [program, "proxy", args @ ..] = words else {
        return None;
    };
    let program = Path::new(program);
    let end = args.iter().position(|arg| *arg == "--")?;
    // `wrap` may have been called through a link of any name, so its exact words count too.
    let is_ours = matches!(args[..end], ["--name", _, "--record", _, ..])
        || program
            .file_name()?
            .to_str()?
            .starts_with(env!("CARGO_PKG_NAME"))
        || std::env::current_exe().is_ok_and(|this| this == program);
    if is_ours && end + 1 < args.len() {
        // The program, `proxy`, the flags, and `--` itself.
        Some(end + 3)
    } else {
        None
    }
}

/// An entry's command line. A word that is not a string is empty.
pub(super) fn written_words(entry: &ConfigNode) -> Vec<&str> {
    let nodes = word_nodes(command_table(entry)).unwrap_or_default();
    let text = nodes.into_iter().map(ConfigNode::text);
    text.map(Option::unwrap_or_default).collect()
}

/// The table with the program and its `args`. In older entries of Zed, that is `command` itself.
fn command_table(entry: &ConfigNode) -> &ConfigNode {
    match entry.get("command") {
        Some(table) if table.members().is_some() => table,
        _ => entry,
    }
}

/// The program, or in opencode the list that is the whole command line.
fn command_of(table: &ConfigNode) -> Option<&ConfigNode> {
    table.get("command").or_else(|| table.get("path"))
}

fn word_nodes(table: &ConfigNode) -> Option<Vec<&ConfigNode>> {
    let command = command_of(table)?;
    if let Some(words) = command.items() {
        return Some(words.iter().collect());
    }
    let args = table
        .given("args")
        .map_or(Some(&[][..]), ConfigNode::items)?;
    Some(std::iter::once(command).chain(args).collect())
}

/// Edits one entry in a file's text. `keys` lead to the entry.
///
/// Each edit parses its own result, and returns `None` unless the command line is as intended.
pub(super) struct EntryEditor<'a> {
    pub(super) text: &'a str,
    pub(super) format: ConfigFormat,
    pub(super) keys: &'a [String],
}

/// How an entry spells `args`.
#[derive(Clone, Copy, Default)]
pub(super) enum ArgsSpelling {
    #[default]
    Absent,
    Null,
    List,
}

/// An edited text, with the entry's command line before and after.
pub(super) struct EntryEdit {
    pub(super) text: String,
    pub(super) before: Vec<String>,
    pub(super) after: Vec<String>,
}

impl EntryEditor<'_> {
    /// Puts the words of `proxy` before the entry's command.
    pub(super) fn wrap(&self, proxy: &[String]) -> Option<EntryEdit> {
        let root = self.format.parse(self.text).ok()?;
        let entry = self.table_in(&root)?;
        if proxy_length(&written_words(entry)).is_some() {
            return None;
        }
        let command = command_of(entry)?;
        let before = self.words(entry)?;
        let after = [proxy, &before].concat();
        // A JSON string is a TOML string too.
        let mut words = proxy
            .iter()
            .map(|word| serde_json::Value::from(word.as_str()).to_string());
        if let Some(list) = command.items() {
            let words: Vec<_> = words.collect();
            let (span, inserted) = self.insertion_before(list.first()?, &words);
            return self.apply(vec![(span, &inserted)], before, after);
        }
        let program = words.next()?;
        let words: Vec<_> = words.chain([self.source(command).to_owned()]).collect();
        let list = format!("[{}]", words.join(", "));
        let (span, inserted) = match entry.get("args") {
            None => {
                let (at, prefix) = self.place_for_args(entry, command);
                (at..at, prefix + &list)
            }
            Some(ConfigNode {
                value: NodeValue::Null,
                span,
                ..
            }) => (span.clone(), list),
            Some(args) => match args.items()?.first() {
                None => (args.span.start + 1..args.span.start + 1, words.join(", ")),
                Some(first) => self.insertion_before(first, &words),
            },
        };
        self.apply(
            vec![(command.span.clone(), &program), (span, &inserted)],
            before,
            after,
        )
    }

    /// Changes the path of the proxy, and keeps its flags.
    pub(super) fn set_proxy_path(&self, program: &str) -> Option<EntryEdit> {
        let root = self.format.parse(self.text).ok()?;
        let entry = self.table_in(&root)?;
        let before = self.words(entry)?;
        let after = [&[program.to_owned()], before.get(1..)?].concat();
        let quoted = serde_json::Value::from(program).to_string();
        self.apply(
            vec![(word_nodes(entry)?.first()?.span.clone(), &quoted)],
            before,
            after,
        )
    }

    /// Takes the proxy out. If that leaves `args` empty, it gets its `original` spelling back.
    pub(super) fn unwrap(&self, original: ArgsSpelling) -> Option<EntryEdit> {
        let root = self.format.parse(self.text).ok()?;
        let entry = self.table_in(&root)?;
        let command = command_of(entry)?;
        let length = proxy_length(&written_words(entry))?;
        let before = self.words(entry)?;
        let after = before[length..].to_vec();
        if let Some(list) = command.items() {
            let ours = list.get(..length)?.iter();
            let splices = ours.map(|word| (self.with_comma(word), "")).collect();
            return self.apply(splices, before, after);
        }
        let args = entry.get("args")?;
        let ours = args.items()?.get(..length)?;

        // If the user has put a comment or an argument into the list that we added, the list stays.
        let (at, prefix) = self.place_for_args(entry, command);
        let added = ours
            .iter()
            .map(|arg| self.source(arg))
            .collect::<Vec<_>>()
            .join(",");
        let without_spaces = |text: &str| text.split_whitespace().collect::<String>();
        let is_all_ours = |start: usize, prefix: &str| {
            let found = self.text.get(start..args.span.end).map(without_spaces);
            found == Some(without_spaces(&format!("{prefix}[{added}]")))
        };
        let mut splices = match original {
            ArgsSpelling::Absent if is_all_ours(at, &prefix) => vec![(at..args.span.end, "")],
            ArgsSpelling::Null if is_all_ours(args.span.start, "") => {
                vec![(args.span.clone(), "null")]
            }
            _ => ours.iter().map(|arg| (self.with_comma(arg), "")).collect(),
        };
        splices.push((command.span.clone(), self.source(ours.last()?)));
        self.apply(splices, before, after)
    }

    /// How the entry spells `args`.
    pub(super) fn args(&self) -> ArgsSpelling {
        let root = self.format.parse(self.text).ok();
        match root
            .as_ref()
            .and_then(|root| self.table_in(root)?.get("args"))
        {
            None => ArgsSpelling::Absent,
            Some(ConfigNode {
                value: NodeValue::Null,
                ..
            }) => ArgsSpelling::Null,
            Some(_) => ArgsSpelling::List,
        }
    }

    /// Replaces each range with its text, and checks that the command line is then `after`.
    fn apply(
        &self,
        mut splices: Vec<(Range<usize>, &str)>,
        before: Vec<String>,
        after: Vec<String>,
    ) -> Option<EntryEdit> {
        sort_by_key(&mut splices, |(span, _)| span.start);
        let mut text = String::new();
        let mut done = 0;
        for (span, replacement) in splices {
            text.extend([self.text.get(done..span.start)?, replacement]);
            done = span.end;
        }
        text += self.text.get(done..)?;
        let root = self.format.parse(&text).ok()?;
        let result = EntryEditor {
            text: &text,
            ..*self
        }
        .words(self.table_in(&root)?)?;
        if result != after {
            return None;
        }
        Some(EntryEdit {
            text,
            before,
            after,
        })
    }

    fn table_in<'n>(&self, root: &'n ConfigNode) -> Option<&'n ConfigNode> {
        root.at(self.keys).map(command_table)
    }

    /// Where `words` go in a list to come before its item `first`, and the text to insert there.
    fn insertion_before(&self, first: &ConfigNode, words: &[String]) -> (Range<usize>, String) {
        let comma = format!(",{}", self.space_before(first.start));
        (first.start..first.start, words.join(&comma) + &comma)
    }

    /// Where a missing `args` goes, and the text to insert there before its value.
    fn place_for_args(&self, entry: &ConfigNode, command: &ConfigNode) -> (usize, String) {
        let end = command.span.end;
        let space = self.space_before(command.start);
        match self.format {
            ConfigFormat::Json => (end, format!(",{space}\"args\": ")),
            ConfigFormat::Toml if self.source(entry).starts_with('{') => {
                (end, format!(",{space}args = "))
            }
            ConfigFormat::Toml => {
                // What precedes the key is its indentation, and the start of a dotted key.
                let start = self.text[..command.start]
                    .rsplit('\n')
                    .next()
                    .unwrap_or_default();
                let comment = self.text[end..].lines().next().unwrap_or_default();
                (
                    end + comment.len(),
                    format!("{}{start}args = ", self.line_break()),
                )
            }
        }
    }

    /// The space for a new item beside the one at `at`: a line break if that item starts its
    /// line, or else one space.
    fn space_before(&self, at: usize) -> String {
        match self.text[..at].rsplit_once('\n') {
            Some((_, indent)) if indent.trim().is_empty() => {
                format!("{}{indent}", self.line_break())
            }
            _ => " ".to_owned(),
        }
    }

    fn line_break(&self) -> &'static str {
        if self.text.contains("\r\n") {
            "\r\n"
        } else {
            "\n"
        }
    }

    /// An item of a list, with the comma and space that follow it.
    fn with_comma(&self, item: &ConfigNode) -> Range<usize> {
        let rest = &self.text[item.span.end..];
        let rest = rest
            .trim_start()
            .strip_prefix(',')
            .map_or(rest, str::trim_start);
        item.start..self.text.len() - rest.len()
    }

    /// The entry's command line.
    fn words(&self, entry: &ConfigNode) -> Option<Vec<String>> {
        let word = |node: &ConfigNode| match &node.value {
            NodeValue::Text(text) => text.clone(),
            _ => self.source(node).to_owned(),
        };
        Some(word_nodes(entry)?.into_iter().map(word).collect())
    }

    /// The text of `node`, as it is written.
    fn source(&self, node: &ConfigNode) -> &str {
        &self.text[node.span.clone()]
    }
}
