//! One tool, resource, template or prompt, as its server defined it.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::subject::{self, EditorSubject};
use crate::protocol::schema::{ExactValue, MirroredArgument};
use crate::protocol::{Json, JsonBuf, ListKind};
use crate::runner::controller;
use crate::text;
use crate::tui::form;
use crate::tui::pager::document::StyledText;
use crate::tui::theme::StyleRole;

/// One entry of a list result, prepared for the catalog.
pub(in crate::tui) struct CatalogItem {
    pub(in crate::tui) kind: ListKind,
    /// What a request calls the item: its name, URI or URI template.
    pub(in crate::tui) name: String,
    /// Why the item must not be called.
    pub(in crate::tui) problem: Option<String>,
    pub(in crate::tui) is_destructive: bool,
    pub(super) definition: JsonBuf,
    /// The first line of the description, escaped.
    pub(super) short_description: String,
    /// The names and the description in lower case, for the filter.
    pub(super) search_text: String,
}

impl CatalogItem {
    /// Reads a definition. With `mirrors_headers`, a tool's header annotations are checked as
    /// modern HTTP requires. Returns `None` if the definition has no name.
    pub(in crate::tui) fn of(kind: ListKind, json: Json, mirrors_headers: bool) -> Option<Self> {
        let key = match kind {
            ListKind::Resources => "uri",
            ListKind::Templates => "uriTemplate",
            ListKind::Tools | ListKind::Prompts => "name",
        };
        let name = json.get_string(key)?.into_owned();
        let mut search_text = name.clone();
        for member in json.pick(["name", "title", "description"]) {
            if let Some(words) = member.and_then(Json::string) {
                search_text += " ";
                search_text += &words;
            }
        }
        let is_destructive = controller::is_marked_destructive(json);
        let description = json.get_string("description").unwrap_or_default();
        let first_line = description.trim().lines().next().unwrap_or_default();
        let short_description = text::escape(&text::shorten(first_line, 200)).into_owned();
        let definition = json.into();
        let mut item = Self {
            kind,
            name,
            problem: None,
            is_destructive,
            definition,
            short_description,
            search_text: search_text.to_lowercase(),
        };
        if mirrors_headers && kind == ListKind::Tools {
            item.problem = MirroredArgument::all_in(&item.arguments()).err();
        }
        Some(item)
    }

    /// What the editor's JSON means for this item. `None` for a resource, which takes no arguments.
    pub(in crate::tui) fn subject(&self) -> Option<EditorSubject> {
        let name = self.name.clone();
        match self.kind {
            ListKind::Tools => Some(EditorSubject::Tool(name)),
            ListKind::Prompts => Some(EditorSubject::Prompt(name)),
            ListKind::Templates => Some(EditorSubject::Template(name)),
            ListKind::Resources => None,
        }
    }

    /// The description and the arguments, for reading.
    pub(in crate::tui) fn summary(&self) -> StyledText {
        let mut document = StyledText::default();
        if let Some(problem) = &self.problem {
            document
                .line(
                    StyleRole::Error,
                    &format!("✗ Not callable over HTTP: {problem}."),
                )
                .newline();
        }
        if self.is_destructive {
            document
                .line(StyleRole::Warning, "! Its server marks it as destructive.")
                .newline();
        }
        let definition = self.definition.view();
        if let Some(description) = definition
            .get_string("description")
            .or(definition.get_string("title"))
        {
            document.prose(StyleRole::Text, &description);
        }
        if self.kind != ListKind::Resources {
            describe_fields(&self.arguments(), document.heading("Arguments"));
        }
        document
    }

    /// The arguments as a JSON Schema. A tool has a schema. For a prompt or a template, a schema is
    /// made from the list of arguments.
    pub(in crate::tui) fn arguments(&self) -> ExactValue {
        let member = |key| {
            self.definition
                .view()
                .get(key)
                .map(ExactValue::from)
                .unwrap_or_default()
        };
        // A template's variables are written like the arguments of a prompt.
        let arguments = match self.kind {
            ListKind::Tools => return member("inputSchema"),
            ListKind::Prompts => member("arguments"),
            _ => subject::variables(&self.name)
                .into_iter()
                .map(|(name, is_required)| json!({ "name": name, "required": is_required }))
                .collect::<Value>()
                .into(),
        };
        let mut properties = Map::new();
        let mut required = BTreeSet::new();
        for argument in arguments.as_array().into_iter().flatten() {
            let Some(name) = argument["name"].as_str() else {
                continue;
            };
            let mut schema = json!({ "type": "string" });
            for key in ["title", "description"] {
                if argument[key].is_string() {
                    schema[key] = argument[key].clone();
                }
            }
            if argument["required"] == true {
                required.insert(name);
                // An empty variable is left out of the URI like an unset one.
                if self.kind == ListKind::Templates {
                    schema["minLength"] = 1.into();
                }
            }
            properties.insert(name.to_owned(), schema);
        }
        json!({ "properties": properties, "required": required }).into()
    }
}

/// Lists the properties of an object schema.
fn describe_fields(schema: &ExactValue, document: &mut StyledText) {
    let variants = form::summarize_schema(schema);
    for variant in &variants {
        if variants.len() > 1 {
            document.line(StyleRole::Strong, &format!("Variant: {}", variant.name));
        }
        if variant.arguments.is_empty() {
            document.line(StyleRole::Dim, "none");
        }
        for argument in &variant.arguments {
            document
                .add(StyleRole::Key, &argument.name)
                .line(StyleRole::Dim, &format!("  {}", argument.facts.join(", ")));
            if !argument.description.is_empty() {
                document.prose(
                    StyleRole::Text,
                    &format!("  {}", argument.description.replace('\n', "\n  ")),
                );
            }
        }
    }
}
