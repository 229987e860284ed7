//! One thing that a host does to a tool, a list or a result.

use std::fmt;

use crate::analysis::hosts::Source;
use crate::text;

/// What a host changed, and how that is known. It displays as its text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Change {
    pub(crate) kind: ChangeKind,
    pub(crate) impact: Impact,
    /// A clause that starts in lower case. A peer's text in it is not escaped.
    pub(crate) text: String,
    pub(crate) source: Source,
}

/// How much a change matters to the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Impact {
    /// The meaning stays, or the server asked for the change.
    Routine,
    /// The model gets the tool or the result, with another meaning in some detail.
    Changed,
    /// The model does not get the tool, or does not get the whole result.
    Lost,
}

/// What a change is about. Changes of one kind have the same remedy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum ChangeKind {
    Malformed,
    InvalidSchema,
    PropertyName,
    RootUnion,
    ArrayWithoutItems,
    NameCharacters,
    NameLength,
    SameName,
    Visibility,
    Pages,
    ToolCount,
    Characters,
    Description,
    Keywords,
    SchemaSize,
    SchemaRoot,
    ResultSize,
    StructuredContent,
    ContentBlock,
}

impl ChangeKind {
    /// What the server's author can do.
    pub(crate) fn advice(self) -> &'static str {
        match self {
            Self::Malformed => {
                "Give every tool a name and an inputSchema with \"type\":\"object\", and leave out \
                 members that have no value."
            }
            Self::InvalidSchema => "Correct the schema at that place.",
            Self::PropertyName => "Rename the property, and map the name back in the handler.",
            Self::RootUnion => {
                "Put the union inside a property, or make one tool for each alternative."
            }
            Self::ArrayWithoutItems => "Give every array an items schema.",
            Self::NameCharacters => "Use only letters, digits, _ and - in the names of tools.",
            Self::NameLength => "Shorten the tool's name, or the server's name in the config.",
            Self::SameName => "Give the tools short names that differ in a letter or a digit.",
            Self::Visibility => "Add \"model\" to the list if the model is meant to get this.",
            Self::Pages => "Send all tools on one page.",
            Self::ToolCount => "Offer fewer tools, or split the server.",
            Self::Characters => "Write the definition without these characters.",
            Self::Description => "Shorten the description, and put what matters most first.",
            Self::Keywords => "Repeat each limit in the property's description.",
            Self::SchemaSize => "Make the schema smaller, or split the tool.",
            Self::SchemaRoot => "Name every argument in properties, at the root of the schema.",
            Self::ResultSize => {
                "Return less at a time: add pages or a filter, or return a link to a resource."
            }
            Self::StructuredContent => {
                "Put all that the model needs in both structuredContent and the text."
            }
            Self::ContentBlock => "Also say in a text block what the model needs to know.",
        }
    }
}

impl Change {
    pub(super) fn new(
        kind: ChangeKind,
        impact: Impact,
        text: impl Into<String>,
        source: Source,
    ) -> Self {
        Self {
            kind,
            impact,
            text: text.into(),
            source,
        }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text)?;
        if self.source.is_second_hand() {
            f.write_str(" (second-hand)")?;
        }
        Ok(())
    }
}

/// The start of a name from a peer, in quotes.
pub(super) fn quoted(name: &str) -> String {
    format!("“{}”", text::shorten(name, 80))
}

/// A number with commas, as in `50,000`.
pub(super) fn number(value: usize) -> String {
    if value < 1000 {
        value.to_string()
    } else {
        format!("{},{:03}", number(value / 1000), value % 1000)
    }
}
