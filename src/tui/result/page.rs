//! Lays a response out for reading: its error, or its text, JSON, pictures, files and links.

use std::sync::Arc;

use super::attachment::Attachment;
use super::host_changes::describe_host_changes;
use super::overlay::{RegionKind, ResultOverlay};
use super::picture::{self, Picture};
use super::repeated_text::{self, RepeatedText};
use super::tool_list::ToolList;
use super::{output_schema, tree};
use crate::analysis::host_tools::{HostCallFacts, HostResult, ResultPart, ToolHandling};
use crate::analysis::model::{CallId, MessageId, SharedName, StoredMessage};
use crate::protocol::{Json, JsonBuf, ResponseBody};
use crate::recording::FaultAction;
use crate::text;
use crate::tui::pager::document::StyledText;
use crate::tui::pager::{Pager, TextFold};
use crate::tui::scene::Scene;
use crate::tui::theme::StyleRole;

/// Goes before each line of JSON, to leave room for the arrows of the folds.
const JSON_MARGIN: &str = "  ";
/// A URI, name or type in a caption is cut to this length, so that the content stays in view.
const MAX_CAPTION_FACT: usize = 300;

/// All that is needed to lay a response out. It borrows nothing, so any thread can do that.
pub(in crate::tui) struct ResultSource {
    response: StoredMessage,
    response_size: u32,
    method: SharedName,
    /// The tool's name, if the call is a `tools/call`.
    tool: Option<SharedName>,
    tool_list: Arc<ToolList>,
    /// If set, the result is shown as the model of this host gets it. The JSON is the params of the
    /// call.
    host: Option<(&'static ToolHandling, Option<JsonBuf>)>,
    /// The fault that kept the response from the client.
    pub(in crate::tui) fault: Option<FaultAction>,
    /// Goes below the response.
    pub(in crate::tui) stderr: StyledText,
}

impl ResultSource {
    pub(in crate::tui) fn new(
        call: CallId,
        response: MessageId,
        tool_list: Arc<ToolList>,
        scene: &Scene,
    ) -> Self {
        let session = scene.view.session();
        let record = session.call(call);
        Self {
            response: scene.payloads().stored(response),
            response_size: session.event(response.event).size,
            method: record.method.clone(),
            tool: if &*record.method == "tools/call" {
                record.subject.clone()
            } else {
                None
            },
            tool_list,
            host: None,
            fault: None,
            stderr: StyledText::default(),
        }
    }

    /// Shows a tool's result as the model of a host gets it. `params` are the params of the call.
    pub(in crate::tui) fn view_as(
        &mut self,
        handling: &'static ToolHandling,
        params: Option<JsonBuf>,
    ) {
        self.host = Some((handling, params));
    }

    /// How many bytes [`Self::lay_out`] has to read.
    pub(in crate::tui) fn size(&self) -> u64 {
        let list_size = if self.tool.is_some() {
            self.tool_list.unread_size()
        } else {
            0
        };
        u64::from(self.response_size) + list_size
    }

    /// `None` if the response cannot be read from the recording.
    pub(in crate::tui) fn lay_out(&self, width: u16) -> Option<(Pager, ResultOverlay)> {
        let mut page = PageBuilder::default();
        if let Some(fault) = self.fault {
            let note = format!("! The client did not get this answer. Injected fault: {fault}");
            page.document.line(StyleRole::Warning, &note);
        }
        self.response.with_answer(|answer| match answer {
            ResponseBody::Error(error) => page.add_error(error),
            ResponseBody::Result(result) => page.add_result(result, self),
        })?;
        let start = page.document.end();
        page.document.extend(&self.stderr);
        if page.document.end() > start {
            page.end_region(start, RegionKind::Text);
        }
        Some((
            Pager::outlined(page.document, page.folds, width),
            page.overlay,
        ))
    }

    fn tool_definition(&self) -> Option<Json<'_>> {
        self.tool_list.definition(self.tool.as_deref()?)
    }
}

/// Collects the text of a response, together with its folds, regions and pictures.
#[derive(Default)]
struct PageBuilder {
    document: StyledText,
    folds: Vec<TextFold>,
    overlay: ResultOverlay,
}

impl PageBuilder {
    fn add_error(&mut self, error: Json) {
        let [code, message, data] = error.pick(["code", "message", "data"]);
        let Some((code, message)) = code.zip(message.and_then(Json::string)) else {
            self.document
                .line(StyleRole::Error, "✗ An error without a code and a message");
            return self.add_json(error);
        };
        let name = match code.number() {
            Some(-32700) => ", parse error",
            Some(-32600) => ", invalid request",
            Some(-32601) => ", method not found",
            Some(-32602) => ", invalid params",
            Some(-32603) => ", internal error",
            _ => "",
        };
        self.document
            .line(StyleRole::Error, &format!("✗ Error {}{name}", code.text()));
        self.add_text(&message);
        if let Some(data) = data {
            self.add_caption("data", &[]);
            self.add_json(data);
        }
    }

    fn add_result(&mut self, result: Json, source: &ResultSource) {
        let [contents, messages, description, task_id, task_result] =
            result.pick(["contents", "messages", "description", "taskId", "result"]);
        let has_items = |list: &Json| list.items().next().is_some();
        match (
            &*source.method,
            contents.filter(has_items),
            messages.filter(has_items),
        ) {
            ("tools/call", ..) => {
                // A finished task holds the tool's result inside its own.
                let tool_result = task_id.and(task_result).unwrap_or(result);
                self.add_tool_result(tool_result, source);
            }
            ("resources/read", Some(contents), _) => {
                for resource in contents.items() {
                    self.add_resource(resource);
                }
            }
            ("prompts/get", _, Some(messages)) => {
                if let Some(description) = description.and_then(Json::string) {
                    self.document.prose(StyleRole::Dim, &description);
                }
                for message in messages.items() {
                    self.document
                        .heading(&message.get_string("role").unwrap_or("no role".into()));
                    self.add_content_block(message.get("content").unwrap_or(message), false);
                }
            }
            _ => self.add_json(result),
        }
    }

    fn add_tool_result(&mut self, result: Json, source: &ResultSource) {
        let [content, structured, is_error] =
            result.pick(["content", "structuredContent", "isError"]);
        let is_final_result = match content {
            Some(content) => content.text().starts_with('['),
            None => structured.is_some(),
        };
        // A request for input, a running task and a malformed result are best shown as they are.
        if !is_final_result {
            return self.add_json(result);
        }
        if let Some((handling, params)) = &source.host {
            let request_meta = params
                .as_ref()
                .and_then(|params| params.view().get("_meta"));
            let call = HostCallFacts::new(request_meta, source.tool_definition());
            return self.add_host_result(handling, &HostResult::new(handling, result, &call));
        }
        if is_error.is_some_and(Json::is_true) {
            self.document
                .line(StyleRole::Error, "✗ The tool reported an error");
        } else if let Some((role, line)) =
            output_schema::describe_check(structured, source.tool_definition())
        {
            self.document.line(role, &line);
        }
        let mut blocks: Vec<_> = content.into_iter().flat_map(Json::items).collect();
        let repetition = structured.and_then(|structured| repeated_text::find(&blocks, structured));
        if repetition == Some(RepeatedText::Whole) {
            blocks.retain(|block| !repeated_text::is_text(*block));
        }
        let is_one_of_several = blocks.len() > 1 || (structured.is_some() && repetition.is_none());
        for block in &blocks {
            self.add_content_block(*block, is_one_of_several);
        }
        if repetition == Some(RepeatedText::Wrapped) {
            let note = "has the same, as \"result\"".to_owned();
            self.add_caption("structuredContent", &[note]);
        } else if let Some(structured) = structured {
            let note = repetition.map(|_| "the text has the same".to_owned());
            self.add_caption("structuredContent", note.as_slice());
            self.add_json(structured);
        } else if blocks.is_empty() {
            self.document
                .line(StyleRole::Dim, "The result has no content.");
        }
    }

    fn add_host_result(&mut self, handling: &ToolHandling, result: &HostResult) {
        describe_host_changes(handling, &result.changes, &mut self.document);
        if result.is_error {
            self.document
                .line(StyleRole::Error, "✗ The tool reported an error");
        }
        for part in &result.parts {
            match part {
                ResultPart::Text(text) => self.add_text(text),
                ResultPart::Block(block) => self.add_content_block(*block, true),
                ResultPart::Gap => self.add_caption("text is cut out here", &[]),
            }
        }
        if result.parts.is_empty() {
            self.document
                .line(StyleRole::Dim, "The model gets no content.");
        }
    }

    /// A text block gets a caption only if it `is_one_of_several`. Other blocks always get one.
    fn add_content_block(&mut self, block: Json, is_one_of_several: bool) {
        let [kind, text, data, uri, resource] =
            block.pick(["type", "text", "data", "uri", "resource"]);
        let kind = kind.and_then(Json::string).unwrap_or_default();
        if kind == "text"
            && let Some(text) = text.and_then(Json::string)
        {
            if is_one_of_several {
                self.add_caption("text", &[]);
            }
            self.add_text(&text);
        } else if (kind == "image" || kind == "audio")
            && let Some(data) = data.and_then(Json::string)
        {
            self.add_file(&kind, &data, block);
        } else if kind == "resource_link"
            && let Some(uri) = uri.and_then(Json::string)
        {
            self.add_link(&uri, block);
        } else if kind == "resource"
            && let Some(resource) = resource
        {
            self.add_resource(resource);
        } else {
            self.add_unknown_block(block);
        }
    }

    fn add_resource(&mut self, resource: Json) {
        let [text, blob] = resource.pick(["text", "blob"]);
        if let Some(text) = text.and_then(Json::string) {
            self.add_caption("resource", &string_members(resource, ["uri", "mimeType"]));
            self.add_text(&text);
        } else if let Some(blob) = blob.and_then(Json::string) {
            self.add_file("blob", &blob, resource);
        } else {
            self.add_unknown_block(resource);
        }
    }

    fn add_unknown_block(&mut self, block: Json) {
        self.add_caption("unknown or malformed block", &[]);
        self.add_json(block);
    }

    fn add_link(&mut self, uri: &str, block: Json) {
        let start = self.document.end();
        let mut facts = string_members(block, ["uri", "name", "mimeType"]);
        if let Some(size) = block.get("size").and_then(Json::whole_number) {
            facts.push(text::size(size));
        }
        self.add_caption("link", &facts);
        if let Some(description) = block.get_string("description") {
            self.document.prose(StyleRole::Dim, &description);
        }
        self.end_region(start, RegionKind::Link(uri.to_owned()));
    }

    /// `kind` is `image`, `audio` or `blob`, and `base64` is the data of `block`.
    fn add_file(&mut self, kind: &str, base64: &str, block: Json) {
        let [uri, mime_type] = block.pick(["uri", "mimeType"]);
        let uri = uri.and_then(Json::string);
        let mime_type = mime_type.and_then(Json::string).unwrap_or_default();
        let mut facts = string_members(block, ["uri", "mimeType"]);
        let file = match Attachment::decode(base64, uri.as_deref().unwrap_or(kind), &mime_type) {
            Ok(file) => file,
            Err(error) => {
                self.add_caption(kind, &facts);
                self.document.line(StyleRole::Warning, &error);
                return;
            }
        };
        let is_image = kind == "image" || mime_type.starts_with("image/");
        let pixels = if is_image {
            Some(picture::measure(&file.bytes))
        } else {
            None
        };
        if let Some(Ok((width, height))) = pixels {
            facts.push(format!("{width}×{height}"));
        }
        facts.extend(file.facts());

        let start = self.document.end();
        self.add_caption(kind, &facts);
        match pixels {
            Some(Ok(pixels)) => self.add_picture(&file, pixels),
            Some(Err(error)) => {
                self.document
                    .line(StyleRole::Warning, &format!("Not drawn: {error}"));
            }
            None => {}
        }
        self.end_region(start, RegionKind::File(file.clone()));
        if mime_type.starts_with("text/") || mime_type.ends_with("json") {
            self.add_text(&text::decode(&file.bytes));
        }
    }

    /// Adds the empty lines that the picture will be drawn over.
    fn add_picture(&mut self, file: &Attachment, pixels: (u32, u32)) {
        let picture = Picture::new(file.bytes.clone(), pixels, self.document.end());
        self.overlay.pictures.push(picture);
        for _ in 0..picture::MAX_ROWS {
            self.document.newline();
        }
    }

    /// Adds a text. One that is a JSON object or array is shown as JSON.
    fn add_text(&mut self, text: &str) {
        let trimmed = text.trim();
        if trimmed.starts_with(['{', '['])
            && let Ok(json) = Json::parse(trimmed)
        {
            self.add_json(json);
        } else if trimmed.is_empty() {
            self.document.line(StyleRole::Dim, "(empty text)");
        } else {
            let start = self.document.end();
            self.document.prose(StyleRole::Text, text);
            self.end_region(start, RegionKind::Text);
        }
    }

    fn add_json(&mut self, json: Json) {
        let start = self.document.end();
        self.document.indented_json(json, JSON_MARGIN);
        tree::find_folds(self.document.text(), start, &mut self.folds);
        self.end_region(start, RegionKind::Json);
    }

    /// Adds the line that introduces a block.
    fn add_caption(&mut self, kind: &str, facts: &[String]) {
        self.document
            .add(StyleRole::Border, "── ")
            .add(StyleRole::Accent, kind);
        for fact in facts {
            self.document
                .add(StyleRole::Dim, " · ")
                .add(StyleRole::Text, &text::shorten(fact, MAX_CAPTION_FACT));
        }
        self.document.newline();
    }

    /// Notes what the text from `start` to the end of the document shows.
    fn end_region(&mut self, start: usize, kind: RegionKind) {
        self.overlay
            .regions
            .push((start..self.document.end(), kind));
    }
}

/// The values of those `keys` of an object that are strings.
fn string_members<const N: usize>(object: Json, keys: [&str; N]) -> Vec<String> {
    let values = object.pick(keys).into_iter().flatten();
    values.filter_map(Json::string).map(Into::into).collect()
}
