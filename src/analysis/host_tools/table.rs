//! What each host does to tools and results. What is not listed is taken to pass unchanged.

use super::handling::ResultCondition::{
    Always, Errors, ModelsOtherThan, Successes, SuccessesWithImage, SuccessesWithOnePart,
    SuccessesWithoutImage,
};
use super::handling::ResultStep::{
    IgnoreStructured, LeaveOutBlobs, LeaveOutBlocks, LeaveOutBlocksForUser, StructuredIfNoContent,
    StructuredReplacesAll, StructuredReplacesText,
};
use super::handling::SizeUnit::{Bytes, Characters, Lines};
use super::handling::ToolStep::{
    AddEmptyProperties, AddFlag, CloseRoot, CutDescription, DropList, DropTool, FillDescription,
    FilterByEntry, FlattenRootUnion, HideAppTools, KeepKeywords, LimitCount, NormalizeUnicode,
    ReadFirstPageOnly, RemoveFromRoot, RemoveNullMembers, RemoveUndefinedRequired, UseNullable,
};
use super::handling::{
    DeclaredLimit, Defect, Kept, LongName, NameCharacters, Naming, ResultCondition, ResultStep,
    SameName, ServerName, SizeLimit, SizeUnit, ToolHandling,
};
use crate::analysis::hosts::source::{SECOND_HAND, SOURCE_CODE};
use crate::analysis::hosts::{Fact, HostId, HostVersion, Source};
use crate::protocol::schema::Dialect;

/// The day on which tools and results were measured. `analysis::hosts` has the same versions with
/// the day on which their time limits were measured.
const MEASURED_ON: &str = "2026-12-31";
const CLAUDE_358: Source = Source::measured("2.1.358", MEASURED_ON);
const CLAUDE_258: Source = Source::measured("2.1.258", MEASURED_ON);
const CODEX_177: Source = Source::measured("0.177.3", MEASURED_ON);
const GEMINI_72: Source = Source::measured("0.72.0", MEASURED_ON);
const OPENCODE_19: Source = Source::measured("1.19.5", MEASURED_ON);

const fn size_limit(
    applies: ResultCondition,
    limit: usize,
    unit: SizeUnit,
    keeps: Kept,
) -> SizeLimit {
    SizeLimit {
        applies,
        limit,
        unit,
        keeps,
        declared_limit: DeclaredLimit::Ignored,
        note: None,
    }
}

impl SizeLimit {
    const fn with_note(self, note: &'static str) -> Self {
        Self {
            note: Some(note),
            ..self
        }
    }

    const fn with_declared_limit(self, declared_limit: DeclaredLimit) -> Self {
        Self {
            declared_limit,
            ..self
        }
    }
}

const SAVED_IN_FILE: &str = "the model is given the path of a file with the whole text";

const CLAUDE_CODE_NAMING: Naming = Naming {
    prefix: Some(("mcp__", "__")),
    server_name: ServerName::Configured,
    characters: NameCharacters::ByUtf16Unit("-"),
    limit: Some((128, LongName::Drop)),
    same_name: SameName::FirstStays,
};

const CLAUDE_CODE_RESULT_STEPS: &[Fact<ResultStep>] = &[
    Fact::new(StructuredReplacesText(Successes), CLAUDE_358),
    Fact::new(IgnoreStructured(Errors), CLAUDE_358),
    Fact::new(LeaveOutBlocks("audio"), CLAUDE_358),
    Fact::new(LeaveOutBlobs, CLAUDE_358),
];

#[rustfmt::skip]
const CLAUDE_CODE_SIZE_LIMITS: &[Fact<SizeLimit>] = &[
    Fact::new(size_limit(Errors, 11_024, Characters, Kept::StartAndEnd(5_000, 5_000)), CLAUDE_358),
    // The model's API counts the tokens. Four characters for each is what the mock model counts.
    Fact::new(
        size_limit(SuccessesWithoutImage, 100_000, Characters, Kept::Nothing)
            .with_declared_limit(DeclaredLimit::RemovesLimit)
            .with_note("from about 25,000 tokens on, the model is given only an error with a file's \
                     path. A result stays whole up to 50,000 characters"),
        CLAUDE_358,
    ),
    Fact::new(
        size_limit(SuccessesWithoutImage, 50_000, Characters, Kept::Start(2_000))
            .with_declared_limit(DeclaredLimit::ReplacesLimit(500_000))
            .with_note("the model is given the path of a file with the whole text, and \
                     _meta[\"anthropic/maxResultSizeChars\"] in the tool's definition sets the limit"),
        CLAUDE_358,
    ),
    Fact::new(size_limit(SuccessesWithImage, 100_000, Characters, Kept::Start(93_000)), CLAUDE_358),
];

#[rustfmt::skip]
const CLAUDE_CODE: ToolHandling = ToolHandling {
    host: HostId::ClaudeCode,
    capabilities: Some(Fact::new(r#"{"roots":{"listChanged":true},"elicitation":{"form":{},"url":{}}}"#, CLAUDE_358)),
    steps: &[
        Fact::new(NormalizeUnicode, CLAUDE_358),
        Fact::new(RemoveNullMembers, CLAUDE_358),
        Fact::new(DropTool(Defect::Unreadable), CLAUDE_358),
        Fact::new(DropTool(Defect::InputNotObject), CLAUDE_358),
        Fact::new(HideAppTools, CLAUDE_358),
        Fact::new(FlattenRootUnion, CLAUDE_358),
        Fact::new(DropTool(Defect::PropertyName), CLAUDE_358),
        Fact::new(DropTool(Defect::InvalidAsDefaultDialect), CLAUDE_358),
        Fact::new(CutDescription { limit: 16_384, always_loaded_limit: 4_096, mark: "… [truncated]" }, CLAUDE_358),
    ],
    naming: Fact::new(CLAUDE_CODE_NAMING, CLAUDE_358),
    result_steps: CLAUDE_CODE_RESULT_STEPS,
    size_limits: CLAUDE_CODE_SIZE_LIMITS,
};

/// Stands for the versions of Claude Code before 2.1.358.
#[rustfmt::skip]
const EARLIER_CLAUDE_CODE: ToolHandling = ToolHandling {
    steps: &[
        Fact::new(DropList(Defect::Unreadable), CLAUDE_258),
        Fact::new(DropList(Defect::InputNotObject), CLAUDE_258),
        Fact::new(DropList(Defect::MalformedMember), CLAUDE_258),
        Fact::new(DropList(Defect::OutputNotObject), CLAUDE_258),
        Fact::new(NormalizeUnicode, CLAUDE_258),
        Fact::new(DropTool(Defect::RootUnion), CLAUDE_258),
        Fact::new(CutDescription { limit: 2_048, always_loaded_limit: 2_048, mark: "… [truncated]" }, CLAUDE_258),
    ],
    naming: Fact::new(Naming { limit: None, ..CLAUDE_CODE_NAMING }, CLAUDE_258),
    ..CLAUDE_CODE
};

const CODEX_KEYWORDS: &[&str] = &[
    "$ref",
    "type",
    "description",
    "encrypted",
    "enum",
    "items",
    "minItems",
    "properties",
    "required",
    "additionalProperties",
    "anyOf",
    "oneOf",
    "allOf",
    "$defs",
    "definitions",
];

#[rustfmt::skip]
const CODEX: ToolHandling = ToolHandling {
    host: HostId::Codex,
    capabilities: Some(Fact::new(r#"{"elicitation":{"form":{},"url":{}}}"#, CODEX_177)),
    steps: &[
        Fact::new(DropList(Defect::Unreadable), CODEX_177),
        Fact::new(HideAppTools, CODEX_177),
        Fact::new(
            FilterByEntry { allow_key: "enabled_tools", deny_key: "disabled_tools", allows_parentheses: false },
            CODEX_177,
        ),
        Fact::new(AddEmptyProperties, CODEX_177),
        Fact::new(KeepKeywords { keywords: CODEX_KEYWORDS, max_bytes: 5_000 }, CODEX_177),
    ],
    // The model gets the prefix as a namespace, without the last `__`.
    naming: Fact::new(
        Naming {
            prefix: Some(("mcp__", "__")),
            server_name: ServerName::ConfiguredPrefixedOnce,
            characters: NameCharacters::ByCharacter(""),
            limit: Some((128, LongName::Hash)),
            same_name: SameName::Hash,
        },
        CODEX_177,
    ),
    result_steps: &[Fact::new(StructuredReplacesAll, CODEX_177)],
    size_limits: &[
        Fact::new(
            size_limit(ModelsOtherThan(&["gpt-", "codex-"]), 11_964, Bytes, Kept::WholeBlocks)
                .with_note("OpenAI's own models get 48 kB"),
            CODEX_177,
        ),
        Fact::new(
            size_limit(Always, 47_964, Bytes, Kept::WholeBlocks)
                .with_note("a model that Codex does not know gets only 12 kB"),
            CODEX_177,
        ),
    ],
};

#[rustfmt::skip]
const GEMINI: ToolHandling = ToolHandling {
    host: HostId::Gemini,
    capabilities: Some(Fact::new(r#"{"roots":{"listChanged":true}}"#, GEMINI_72)),
    steps: &[
        Fact::new(ReadFirstPageOnly, GEMINI_72),
        Fact::new(DropList(Defect::Unreadable), GEMINI_72),
        Fact::new(DropList(Defect::InputNotObject), GEMINI_72),
        Fact::new(DropList(Defect::MalformedMember), GEMINI_72),
        Fact::new(DropList(Defect::OutputNotObject), GEMINI_72),
        Fact::new(
            FilterByEntry { allow_key: "includeTools", deny_key: "excludeTools", allows_parentheses: true },
            GEMINI_72,
        ),
        Fact::new(UseNullable, GEMINI_72),
        Fact::new(
            AddFlag {
                name: "wait_for_previous",
                description: "Set to true to wait for all previously requested tools in this turn \
                    to complete before starting. Set to false (or omit) to run in parallel. Use \
                    true when this tool depends on the output of previous tools.",
            },
            GEMINI_72,
        ),
        Fact::new(LimitCount(512), SECOND_HAND),
    ],
    naming: Fact::new(
        Naming {
            prefix: Some(("mcp_", "_")),
            server_name: ServerName::ConfiguredPrefixedOnce,
            characters: NameCharacters::ByUtf16Unit("-.:"),
            limit: Some((63, LongName::CutMiddle)),
            same_name: SameName::LastStays,
        },
        GEMINI_72,
    ),
    result_steps: &[
        Fact::new(IgnoreStructured(Successes), GEMINI_72),
        Fact::new(LeaveOutBlocks("audio"), GEMINI_72),
    ],
    // The limits are 40,000 characters and 64 KiB, with a tag of 41 characters around the text.
    size_limits: &[
        Fact::new(
            size_limit(SuccessesWithOnePart, 39_959, Characters, Kept::StartAndEnd(7_980, 31_979))
                .with_note(SAVED_IN_FILE),
            GEMINI_72,
        ),
        Fact::new(size_limit(Successes, 65_495, Bytes, Kept::Start(65_000)).with_note(SAVED_IN_FILE), GEMINI_72),
    ],
};

#[rustfmt::skip]
const OPENCODE: ToolHandling = ToolHandling {
    host: HostId::Opencode,
    capabilities: Some(Fact::new(r#"{"roots":{}}"#, OPENCODE_19)),
    steps: &[
        Fact::new(DropList(Defect::Unreadable), OPENCODE_19),
        Fact::new(DropList(Defect::InputNotObject), OPENCODE_19),
        Fact::new(DropList(Defect::MalformedMember), OPENCODE_19),
        Fact::new(AddEmptyProperties, OPENCODE_19),
        Fact::new(CloseRoot, OPENCODE_19),
    ],
    naming: Fact::new(
        Naming {
            prefix: Some(("", "_")),
            server_name: ServerName::Configured,
            characters: NameCharacters::ByUtf16Unit("-"),
            limit: None,
            same_name: SameName::LastStays,
        },
        OPENCODE_19,
    ),
    result_steps: &[
        Fact::new(IgnoreStructured(Errors), OPENCODE_19),
        Fact::new(StructuredIfNoContent, OPENCODE_19),
        Fact::new(LeaveOutBlocks("audio"), OPENCODE_19),
        Fact::new(LeaveOutBlocks("resource_link"), OPENCODE_19),
        Fact::new(LeaveOutBlobs, OPENCODE_19),
    ],
    size_limits: &[
        Fact::new(size_limit(Successes, 51_200, Bytes, Kept::WholeLines).with_note(SAVED_IN_FILE), OPENCODE_19),
        Fact::new(size_limit(Successes, 2_000, Lines, Kept::WholeLines).with_note(SAVED_IN_FILE), OPENCODE_19),
    ],
};

#[rustfmt::skip]
const VS_CODE: ToolHandling = ToolHandling {
    host: HostId::VsCode,
    capabilities: None,
    steps: &[
        Fact::new(HideAppTools, SOURCE_CODE),
        Fact::new(FillDescription("<empty>"), SOURCE_CODE),
        Fact::new(AddEmptyProperties, SOURCE_CODE),
        Fact::new(DropTool(Defect::InvalidAs(Dialect::Draft7)), SOURCE_CODE),
        Fact::new(DropTool(Defect::ArrayWithoutItems), SOURCE_CODE),
        Fact::new(RemoveFromRoot(&["oneOf", "anyOf", "allOf", "not", "if", "then", "else"]), SOURCE_CODE),
        Fact::new(RemoveUndefinedRequired, SOURCE_CODE),
        Fact::new(LimitCount(128), SOURCE_CODE),
    ],
    naming: Fact::new(
        Naming {
            prefix: Some(("mcp_", "_")),
            server_name: ServerName::Own(13),
            characters: NameCharacters::ByUtf16Unit("-"),
            limit: Some((64, LongName::CutEnd)),
            same_name: SameName::Unknown,
        },
        SOURCE_CODE,
    ),
    result_steps: &[
        Fact::new(LeaveOutBlocksForUser, SOURCE_CODE),
        Fact::new(StructuredReplacesText(Always), SOURCE_CODE),
    ],
    size_limits: &[],
};

const UNKNOWN_NAMING: Naming = Naming {
    prefix: None,
    server_name: ServerName::Configured,
    characters: NameCharacters::Any,
    limit: None,
    same_name: SameName::Unknown,
};

#[rustfmt::skip]
const CURSOR: ToolHandling = ToolHandling {
    host: HostId::Cursor,
    capabilities: None,
    steps: &[],
    naming: Fact::new(Naming { limit: Some((60, LongName::CutEndCountingServer)), ..UNKNOWN_NAMING }, SECOND_HAND),
    result_steps: &[],
    size_limits: &[],
};

#[rustfmt::skip]
const CLAUDE_DESKTOP: ToolHandling = ToolHandling {
    host: HostId::ClaudeDesktop,
    capabilities: None,
    steps: &[Fact::new(DropTool(Defect::NameCharacters), SECOND_HAND)],
    naming: Fact::new(Naming { limit: Some((64, LongName::Drop)), ..UNKNOWN_NAMING }, SECOND_HAND),
    result_steps: &[],
    size_limits: &[Fact::new(size_limit(Always, 150_000, Characters, Kept::Start(150_000)), SECOND_HAND)],
};

impl ToolHandling {
    /// The newest known version of each host, the best known hosts first.
    pub(crate) const ALL: [&Self; 7] = [
        &CLAUDE_CODE,
        &CODEX,
        &GEMINI,
        &OPENCODE,
        &VS_CODE,
        &CURSOR,
        &CLAUDE_DESKTOP,
    ];

    /// The newest known version of a host. `None` if nothing is known about its tools.
    pub(crate) fn of(host: HostId) -> Option<&'static Self> {
        Self::ALL.into_iter().find(|handling| handling.host == host)
    }

    /// The known version that is nearest to a client. `client` is its name and version.
    pub(crate) fn of_client(client: &str) -> Option<&'static Self> {
        let host = HostId::of_client(client)?;
        let is_earlier = HostVersion::of_client(client)
            .is_some_and(|version| version < HostVersion::CLAUDE_CODE_2_1_358);
        if host == HostId::ClaudeCode && is_earlier {
            return Some(&EARLIER_CLAUDE_CODE);
        }
        Self::of(host)
    }
}
