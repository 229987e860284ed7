//! The kinds of step by which a host is described. `table.rs` holds the steps of each host.

use serde_json::Value;

use crate::analysis::hosts::{Fact, HostId};
use crate::protocol::schema::Dialect;

/// All that is known about what one version of a host does to tools and results.
#[derive(Debug)]
pub(crate) struct ToolHandling {
    pub(crate) host: HostId,
    /// The standard capabilities that the host declares, as JSON. Some servers offer a tool only to
    /// a client with a certain capability.
    pub(super) capabilities: Option<Fact<&'static str>>,
    /// Applied in this order, before the tools are named.
    pub(super) steps: &'static [Fact<ToolStep>],
    pub(super) naming: Fact<Naming>,
    /// Applied in this order, before the size is checked.
    pub(super) result_steps: &'static [Fact<ResultStep>],
    /// The first limit that a result exceeds decides what is kept of it.
    pub(super) size_limits: &'static [Fact<SizeLimit>],
}

impl ToolHandling {
    /// The host's name, with the version that was measured or with the kind of source.
    pub(crate) fn title(&self) -> String {
        format!("{} ({})", self.host, self.naming.source)
    }

    /// Whether what is known about this host is only reported by its users.
    pub(crate) fn is_second_hand(&self) -> bool {
        self.naming.source.is_second_hand()
    }

    /// The standard capabilities that the host declares, if they are known.
    pub(crate) fn capabilities(&self) -> Option<Value> {
        serde_json::from_str(self.capabilities?.value).ok()
    }

    pub(crate) fn reads_all_pages(&self) -> bool {
        let mut steps = self.steps.iter();
        !steps.any(|step| matches!(step.value, ToolStep::ReadFirstPageOnly))
    }

    /// Whether the names of the tools depend on the server's name in the host's config.
    pub(crate) fn uses_configured_name(&self) -> bool {
        let naming = self.naming.value;
        match naming.limit {
            Some((_, LongName::CutEndCountingServer)) => true,
            _ => naming.prefix.is_some() && !matches!(naming.server_name, ServerName::Own(_)),
        }
    }
}

/// One thing that a host does to a list of tools.
#[derive(Clone, Copy, Debug)]
pub(super) enum ToolStep {
    /// Does not follow `nextCursor`.
    ReadFirstPageOnly,
    /// Can offer its model this many tools, over all servers.
    LimitCount(usize),
    /// Drops a tool that has the defect.
    DropTool(Defect),
    /// Drops all of a server's tools if one has the defect.
    DropList(Defect),
    /// Keeps a tool from the model if `_meta.ui.visibility` lacks `model`.
    HideAppTools,
    /// Applies the two lists of tools that the server's entry may have under these keys.
    FilterByEntry {
        allow_key: &'static str,
        deny_key: &'static str,
        /// Whether `name(anything)` in the first list allows the tool `name`.
        allows_parentheses: bool,
    },
    /// Applies NFKC to every string, and removes invisible and private characters.
    NormalizeUnicode,
    /// Removes the members of the schema's root that are null.
    RemoveNullMembers,
    /// Merges a root union into one object, and explains the union in the description.
    FlattenRootUnion,
    /// Removes these keywords from the schema's root.
    RemoveFromRoot(&'static [&'static str]),
    /// Removes from `required` the names that `properties` lacks.
    RemoveUndefinedRequired,
    /// Adds empty `properties` to a root that has none.
    AddEmptyProperties,
    /// Sets `additionalProperties` of the root to false.
    CloseRoot,
    /// Adds a boolean property for the host's own use.
    AddFlag {
        name: &'static str,
        description: &'static str,
    },
    /// Writes a type such as `["string","null"]` with the keyword `nullable`.
    UseNullable,
    /// Keeps only these keywords, and removes more from a schema that is still too large.
    KeepKeywords {
        keywords: &'static [&'static str],
        max_bytes: usize,
    },
    /// Uses this text for a missing or empty description.
    FillDescription(&'static str),
    /// Cuts a description to `limit` UTF-16 units, and adds `mark` at its end.
    CutDescription {
        limit: usize,
        /// The limit for a tool with `_meta["anthropic/alwaysLoad"]`.
        always_loaded_limit: usize,
        mark: &'static str,
    },
}

/// A reason for a host to refuse a tool.
#[derive(Clone, Copy, Debug)]
pub(super) enum Defect {
    /// The name or the inputSchema is missing, or a hint in `annotations` is not a boolean.
    Unreadable,
    /// The inputSchema lacks `"type":"object"`.
    InputNotObject,
    /// There is an outputSchema, and it lacks `"type":"object"`.
    OutputNotObject,
    /// The description, `properties` or `required` has a type that the TypeScript SDK 1 refuses.
    MalformedMember,
    /// A property of the root has a name outside `[A-Za-z0-9_.-]{1,64}`.
    PropertyName,
    /// The schema breaks the meta-schema of this dialect.
    InvalidAs(Dialect),
    /// The schema breaks the meta-schema of 2020-12, and names no other dialect.
    InvalidAsDefaultDialect,
    RootUnion,
    ArrayWithoutItems,
    /// The tool's name has a character outside `[A-Za-z0-9_-]`.
    NameCharacters,
}

/// How a host names a tool for its model.
#[derive(Clone, Copy, Debug)]
pub(super) struct Naming {
    /// The texts before and after the server's name. `None` if no prefix is known.
    pub(super) prefix: Option<(&'static str, &'static str)>,
    pub(super) server_name: ServerName,
    pub(super) characters: NameCharacters,
    /// The most characters of a name, and what happens to a longer name.
    pub(super) limit: Option<(usize, LongName)>,
    pub(super) same_name: SameName,
}

/// Which name of the server goes into the prefix.
#[derive(Clone, Copy, Debug)]
pub(super) enum ServerName {
    /// The name in the host's config.
    Configured,
    /// The name in the config. If that name starts with the prefix's first text, such as `mcp_`,
    /// the text is not added again.
    ConfiguredPrefixedOnce,
    /// The title or name in `serverInfo`, in lower case, and cut to this length.
    Own(usize),
}

/// The characters that a name may have besides ASCII letters, digits and `_`. Others become `_`.
#[derive(Clone, Copy, Debug)]
pub(super) enum NameCharacters {
    Any,
    /// As in JavaScript, where a character such as an emoji becomes two `_`.
    ByUtf16Unit(&'static str),
    /// An empty name becomes `_` too.
    ByCharacter(&'static str),
}

/// What happens to a name that is over the limit.
#[derive(Clone, Copy, Debug)]
pub(super) enum LongName {
    Drop,
    CutEnd,
    /// The limit is for the server's name and the tool's name together.
    CutEndCountingServer,
    /// The middle becomes `...`.
    CutMiddle,
    /// The end becomes a hash.
    Hash,
}

/// What happens to two tools that get the same name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum SameName {
    FirstStays,
    LastStays,
    /// Both get a hash. If the server gave both the same name, the first stays.
    Hash,
    Unknown,
}

/// One thing that a host does to the parts of a result.
#[derive(Clone, Copy, Debug)]
pub(super) enum ResultStep {
    /// The model gets `structuredContent` in place of the text blocks.
    StructuredReplacesText(ResultCondition),
    /// The model gets `structuredContent` in place of all blocks.
    StructuredReplacesAll,
    /// The model gets `structuredContent` only if there is no block.
    StructuredIfNoContent,
    /// The model does not get `structuredContent`.
    IgnoreStructured(ResultCondition),
    /// The model does not get blocks of this `type`.
    LeaveOutBlocks(&'static str),
    /// The model does not get a blob, unless the blob is an image or a PDF.
    LeaveOutBlobs,
    /// The model does not get a block whose `audience` lacks `assistant`.
    LeaveOutBlocksForUser,
}

/// The results that a step or a limit is for.
#[derive(Clone, Copy, Debug)]
pub(super) enum ResultCondition {
    Always,
    Errors,
    Successes,
    SuccessesWithOnePart,
    SuccessesWithImage,
    SuccessesWithoutImage,
    /// The request names a model whose name starts with none of these texts.
    ModelsOtherThan(&'static [&'static str]),
}

/// How much of a result's text a host hands on.
#[derive(Clone, Copy, Debug)]
pub(super) struct SizeLimit {
    pub(super) applies: ResultCondition,
    pub(super) limit: usize,
    pub(super) unit: SizeUnit,
    pub(super) keeps: Kept,
    pub(super) declared_limit: DeclaredLimit,
    /// What else the user should know, as a clause.
    pub(super) note: Option<&'static str>,
}

/// The unit in which a host measures a result.
#[derive(Clone, Copy, Debug)]
pub(super) enum SizeUnit {
    /// UTF-16 units, as JavaScript counts them.
    Characters,
    Bytes,
    Lines,
}

/// What the model gets of a result that is over a limit. Lengths are in the limit's unit.
#[derive(Clone, Copy, Debug)]
pub(super) enum Kept {
    Nothing,
    Start(usize),
    /// As many whole lines from the start as the limit allows.
    WholeLines,
    StartAndEnd(usize, usize),
    /// The blocks that fit, and then the start and the end of the next block.
    WholeBlocks,
}

/// What `_meta["anthropic/maxResultSizeChars"]` in a tool's definition does to a limit.
#[derive(Clone, Copy, Debug)]
pub(super) enum DeclaredLimit {
    Ignored,
    RemovesLimit,
    /// The declared size replaces the limit, up to this size.
    ReplacesLimit(usize),
}
