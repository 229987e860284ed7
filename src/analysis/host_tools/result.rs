//! Takes the result of a tool call through the steps of one host.

use std::borrow::Cow;
use std::collections::HashSet;

use super::change::{Change, ChangeKind, Impact, number};
use super::handling::{DeclaredLimit, ResultCondition, ResultStep, SizeLimit, ToolHandling};
use super::size_limit::CutText;
use crate::analysis::hosts::Source;
use crate::protocol::{Json, JsonToken};
use crate::text;

/// If the lost words have at most this many bytes, they are only a remark like `Found 3 notes`.
const SHORT_REMARK: usize = 60;

/// What a host knows about a call besides its result.
#[derive(Clone, Debug, Default)]
pub(crate) struct HostCallFacts {
    /// The model that made the call.
    model: Option<String>,
    /// The limit in characters that the tool's definition asks for.
    declared_limit: Option<usize>,
    /// Whether the tool has a user interface, which is what its `structuredContent` is for.
    has_app: bool,
}

impl HostCallFacts {
    /// Reads the `_meta` of the request and the definition of the tool.
    pub(crate) fn new(request_meta: Option<Json>, definition: Option<Json>) -> Self {
        let model = request_meta.and_then(|meta| meta.at(&["x-codex-turn-metadata", "model"]));
        let meta = definition.and_then(|definition| definition.get("_meta"));
        let member = |key| meta?.get(key);
        Self {
            model: model.and_then(Json::string).map(Cow::into_owned),
            declared_limit: member("anthropic/maxResultSizeChars")
                .and_then(Json::number)
                .filter(|limit| *limit > 0),
            has_app: member("ui").or(member("openai/outputTemplate")).is_some(),
        }
    }
}

/// One part of what the model gets.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ResultPart<'a> {
    /// A text block, `structuredContent`, or what is left of a text that was cut.
    Text(Cow<'a, str>),
    /// Any other content block.
    Block(Json<'a>),
    /// The place where text was cut out.
    Gap,
}

impl ResultPart<'_> {
    /// The text that counts toward a limit.
    fn text(&self) -> Option<Cow<'_, str>> {
        match self {
            Self::Text(text) => Some(Cow::Borrowed(text)),
            Self::Block(block) => block.at(&["resource", "text"])?.string(),
            Self::Gap => None,
        }
    }

    fn has_type(&self, name: &str) -> bool {
        matches!(self, Self::Block(block) if block.get_string("type").as_deref() == Some(name))
    }
}

/// The result of a tool call as one host hands it to its model. The host's own words around the
/// content, such as the path of a file, are not included.
#[derive(Debug)]
pub(crate) struct HostResult<'a> {
    pub(crate) parts: Vec<ResultPart<'a>>,
    pub(crate) changes: Vec<Change>,
    pub(crate) is_error: bool,
}

impl<'a> HostResult<'a> {
    /// The tool's result: `result` itself, or the result inside it if that is a finished task.
    /// `None` for a request for input and for a task that is still running.
    pub(crate) fn find_in(result: Json<'a>) -> Option<Json<'a>> {
        let [task_id, task_result] = result.pick(["taskId", "result"]);
        let result = match task_result {
            Some(task_result) if task_id.is_some() => task_result,
            _ => result,
        };
        let [content, structured] = result.pick(["content", "structuredContent"]);
        if content.is_some() || structured.is_some() {
            Some(result)
        } else {
            None
        }
    }

    pub(crate) fn new(handling: &ToolHandling, result: Json<'a>, call: &HostCallFacts) -> Self {
        let [content, structured, is_error] =
            result.pick(["content", "structuredContent", "isError"]);
        let mut blocks: Vec<_> = content.into_iter().flat_map(Json::items).collect();
        let mut changed = Self {
            parts: Vec::new(),
            changes: Vec::new(),
            is_error: is_error.is_some_and(Json::is_true),
        };
        let has_content = !blocks.is_empty();
        for step in handling.result_steps {
            changed.leave_out_blocks(&mut blocks, step.value, step.source);
        }
        changed.parts.extend(blocks.into_iter().map(part_of));
        if let Some(structured) = structured.filter(|value| !value.is_null()) {
            changed.place_structured(handling, structured, has_content, call);
        }
        changed.apply_size_limits(handling, call);
        changed
    }

    fn leave_out_blocks(&mut self, blocks: &mut Vec<Json>, step: ResultStep, source: Source) {
        let before = blocks.len();
        let (impact, noun) = match step {
            ResultStep::LeaveOutBlocks(name) => {
                blocks.retain(|block| block.get_string("type").as_deref() != Some(name));
                (Impact::Lost, name)
            }
            ResultStep::LeaveOutBlobs => {
                blocks.retain(|block| !is_unreadable_blob(*block));
                (Impact::Lost, "binary resource")
            }
            ResultStep::LeaveOutBlocksForUser => {
                blocks.retain(|block| is_for_model(*block));
                (Impact::Routine, "user-only")
            }
            _ => return,
        };
        if blocks.len() < before {
            let count = text::count(before - blocks.len(), &format!("{noun} block"));
            let text = format!("the model does not get {count}");
            self.changes
                .push(Change::new(ChangeKind::ContentBlock, impact, text, source));
        }
    }

    /// Applies the first step that says what the host does with `structuredContent`.
    fn place_structured(
        &mut self,
        handling: &ToolHandling,
        structured: Json<'a>,
        has_content: bool,
        call: &HostCallFacts,
    ) {
        for step in handling.result_steps {
            match step.value {
                ResultStep::StructuredReplacesText(applies) if self.meets(applies, call) => {
                    let is_text = |part: &mut ResultPart| matches!(part, ResultPart::Text(_));
                    let replaced: Vec<_> = self.parts.extract_if(.., is_text).collect();
                    return self.replace_with(structured, &replaced, step.source);
                }
                ResultStep::StructuredReplacesAll => {
                    let replaced = std::mem::take(&mut self.parts);
                    return self.replace_with(structured, &replaced, step.source);
                }
                ResultStep::StructuredIfNoContent if !has_content => {
                    return self.replace_with(structured, &[], step.source);
                }
                ResultStep::StructuredIfNoContent => {
                    return self.ignore(structured, call, step.source);
                }
                ResultStep::IgnoreStructured(applies) if self.meets(applies, call) => {
                    return self.ignore(structured, call, step.source);
                }
                _ => {}
            }
        }
    }

    /// Gives the model `structuredContent` in place of the parts `replaced`.
    fn replace_with(&mut self, structured: Json, replaced: &[ResultPart], source: Source) {
        self.parts
            .push(ResultPart::Text(structured.compact().into()));
        if replaced.is_empty() {
            return;
        }
        let (impact, what) = if replaced.iter().any(|part| part.text().is_none()) {
            (
                Impact::Lost,
                "all content blocks, even those that are not text",
            )
        } else {
            let lost = words_of(replaced);
            match impact_of_loss(&lost, &words_in(structured, true)) {
                Impact::Routine => (Impact::Routine, "the text, which says much the same"),
                impact => (impact, "the text, which says more"),
            }
        };
        let text = format!("the model gets structuredContent in place of {what}");
        self.changes.push(Change::new(
            ChangeKind::StructuredContent,
            impact,
            text,
            source,
        ));
    }

    /// Records that the model does not get `structuredContent`.
    fn ignore(&mut self, structured: Json, call: &HostCallFacts, source: Source) {
        let (impact, reason) =
            match impact_of_loss(&words_in(structured, false), &words_of(&self.parts)) {
                Impact::Routine => (Impact::Routine, "says much the same as the text"),
                _ if call.has_app => (Impact::Routine, "is for the tool's user interface"),
                impact => (impact, "says more than the text"),
            };
        let text = format!("the model does not get structuredContent, which {reason}");
        self.changes.push(Change::new(
            ChangeKind::StructuredContent,
            impact,
            text,
            source,
        ));
    }

    fn meets(&self, condition: ResultCondition, call: &HostCallFacts) -> bool {
        let has_image = || self.parts.iter().any(|part| part.has_type("image"));
        match condition {
            ResultCondition::Always => true,
            ResultCondition::Errors => self.is_error,
            ResultCondition::Successes => !self.is_error,
            ResultCondition::SuccessesWithOnePart => !self.is_error && self.parts.len() == 1,
            ResultCondition::SuccessesWithImage => !self.is_error && has_image(),
            ResultCondition::SuccessesWithoutImage => !self.is_error && !has_image(),
            ResultCondition::ModelsOtherThan(starts) => call
                .model
                .as_ref()
                .is_some_and(|model| !starts.iter().any(|start| model.starts_with(start))),
        }
    }

    fn apply_size_limits(&mut self, handling: &ToolHandling, call: &HostCallFacts) {
        for fact in handling.size_limits {
            let size_limit = fact.value;
            let limit = match (size_limit.declared_limit, call.declared_limit) {
                (DeclaredLimit::RemovesLimit, Some(_)) => continue,
                (DeclaredLimit::ReplacesLimit(most), Some(declared)) => declared.min(most),
                _ => size_limit.limit,
            };
            if self.meets(size_limit.applies, call) && self.cut(size_limit, limit, fact.source) {
                return;
            }
        }
    }

    /// Cuts the text if it is over `limit`, and returns whether it was.
    fn cut(&mut self, size_limit: SizeLimit, limit: usize, source: Source) -> bool {
        let unit = size_limit.unit;
        let texts: Vec<_> = self.parts.iter().filter_map(ResultPart::text).collect();
        let size: usize = texts.iter().map(|text| unit.measure(text)).sum();
        if size <= limit {
            return false;
        }
        let texts: Vec<&str> = texts.iter().map(AsRef::as_ref).collect();
        let cut = CutText::new(&texts, size_limit.keeps, limit, unit);
        let mut text = format!(
            "the text has {}, over the limit of {}, so the model gets {}",
            unit.describe(size),
            number(limit),
            cut.describe(unit)
        );
        if let Some(note) = size_limit.note {
            text += &format!("; {note}");
        }
        self.changes.push(Change::new(
            ChangeKind::ResultSize,
            Impact::Lost,
            text,
            source,
        ));

        self.parts.retain(|part| part.text().is_none());
        let kept = [
            ResultPart::Text(cut.start.into()),
            ResultPart::Gap,
            ResultPart::Text(cut.end.into()),
        ];
        let is_empty = |part: &ResultPart| part.text().is_some_and(|text| text.is_empty());
        self.parts
            .splice(0..0, kept.into_iter().filter(|part| !is_empty(part)));
        true
    }
}

fn part_of(block: Json) -> ResultPart {
    match block.get_string("text") {
        Some(text) => ResultPart::Text(text),
        None => ResultPart::Block(block),
    }
}

/// Whether a block is a binary resource that is neither an image nor a PDF.
fn is_unreadable_blob(block: Json) -> bool {
    let Some(resource) = block.get("resource") else {
        return false;
    };
    let mime_type = resource.get_string("mimeType").unwrap_or_default();
    let is_readable = mime_type.starts_with("image/") || mime_type == "application/pdf";
    resource.get("blob").is_some() && !is_readable
}

fn is_for_model(block: Json) -> bool {
    block
        .at(&["annotations", "audience"])
        .is_none_or(|audience| {
            audience
                .items()
                .any(|role| role.string().as_deref() == Some("assistant"))
        })
}

/// How much it matters that the model gets the words `kept` and not the words `lost`.
///
/// A server should say the same in the text and in `structuredContent`, but the two forms differ.
/// So the result counts as incomplete only if more is missing than is there.
fn impact_of_loss(lost: &HashSet<String>, kept: &HashSet<String>) -> Impact {
    let missing: usize = lost.difference(kept).map(String::len).sum();
    let present: usize = kept.iter().map(String::len).sum();
    if missing > present && (missing > SHORT_REMARK || present == 0) {
        Impact::Lost
    } else if missing > SHORT_REMARK {
        Impact::Changed
    } else {
        Impact::Routine
    }
}

fn words_of(parts: &[ResultPart]) -> HashSet<String> {
    let mut words = HashSet::new();
    for text in parts.iter().filter_map(ResultPart::text) {
        // Escapes in JSON would change the words.
        match Json::parse(&text) {
            Ok(json) => words.extend(words_in(json, true)),
            Err(_) => add_words(&text, &mut words),
        }
    }
    words
}

/// The words in the values of `json`, and with `with_keys` also those in the keys.
fn words_in(json: Json, with_keys: bool) -> HashSet<String> {
    let mut words = HashSet::new();
    let mut tokens = json.tokens().peekable();
    while let Some((token, text)) = tokens.next() {
        let is_key = matches!(tokens.peek(), Some((JsonToken::Colon, _)));
        if token != JsonToken::String {
            add_words(text, &mut words);
        } else if (with_keys || !is_key)
            && let Some(string) = Json::parse(text).ok().and_then(Json::string)
        {
            add_words(&string, &mut words);
        }
    }
    words
}

fn add_words(text: &str, words: &mut HashSet<String>) {
    let pieces = text.split(|character: char| !character.is_alphanumeric());
    words.extend(
        pieces
            .filter(|word| !word.is_empty())
            .map(str::to_lowercase),
    );
}
