//! Finds the defects for which a host refuses a tool.

use serde_json::Value;

use super::change::{ChangeKind, quoted};
use super::definition::{HostTool, UNION_KEYWORDS, visit_schemas};
use super::handling::Defect;
use crate::protocol::Json;
use crate::protocol::schema::{self, Dialect};

/// The members of `annotations` that must be booleans.
const HINTS: [&str; 4] = [
    "readOnlyHint",
    "destructiveHint",
    "idempotentHint",
    "openWorldHint",
];

impl Defect {
    pub(super) fn kind(self) -> ChangeKind {
        match self {
            Self::Unreadable
            | Self::InputNotObject
            | Self::OutputNotObject
            | Self::MalformedMember => ChangeKind::Malformed,
            Self::PropertyName => ChangeKind::PropertyName,
            Self::InvalidAs(_) | Self::InvalidAsDefaultDialect => ChangeKind::InvalidSchema,
            Self::RootUnion => ChangeKind::RootUnion,
            Self::ArrayWithoutItems => ChangeKind::ArrayWithoutItems,
            Self::NameCharacters => ChangeKind::NameCharacters,
        }
    }

    /// A clause that describes the defect, if the tool has it.
    pub(super) fn find_in(self, tool: &HostTool) -> Option<String> {
        let schema = &tool.schema;
        match self {
            Self::Unreadable => unreadable_member(tool),
            Self::InputNotObject if schema["type"] != "object" => {
                Some(r#"the inputSchema lacks "type":"object""#.to_owned())
            }
            Self::InputNotObject => None,
            Self::OutputNotObject => {
                let output = tool.original.view().get("outputSchema")?;
                let is_object = output.get_string("type").as_deref() == Some("object");
                if is_object {
                    return None;
                }
                Some(r#"the outputSchema lacks "type":"object""#.to_owned())
            }
            Self::MalformedMember => malformed_member(tool),
            Self::PropertyName => {
                let mut names = schema["properties"].as_object()?.keys();
                let name = names.find(|name| !is_plain_property_name(name))?;
                Some(format!(
                    "the property {} must have 1 to 64 letters, digits, _, . or -",
                    quoted(name)
                ))
            }
            Self::InvalidAs(dialect) => violation(schema, dialect),
            Self::InvalidAsDefaultDialect => match schema["$schema"].as_str() {
                Some(uri) if !uri.contains("/2020-12/") => None,
                _ => violation(schema, Dialect::Draft2020),
            },
            Self::RootUnion => {
                let keyword = UNION_KEYWORDS
                    .iter()
                    .find(|key| schema.get(key).is_some())?;
                Some(format!("the schema has {keyword} at its root"))
            }
            Self::ArrayWithoutItems => has_array_without_items(schema).then(|| {
                "the schema has an array without items, so every chat request fails while the \
                 tool is enabled"
                    .to_owned()
            }),
            Self::NameCharacters => {
                let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
                let character = tool.name.chars().find(|c| !is_allowed(*c))?;
                Some(format!(
                    "a name may have only letters, digits, _ and -, not “{character}”"
                ))
            }
        }
    }
}

/// Whether a name matches `[A-Za-z0-9_.-]{1,64}`.
pub(super) fn is_plain_property_name(name: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
    (1..=64).contains(&name.len()) && name.chars().all(is_allowed)
}

/// Describes [`Defect::Unreadable`], if the tool has that defect.
fn unreadable_member(tool: &HostTool) -> Option<String> {
    let definition = tool.original.view();
    if definition.get_string("name").is_none() {
        return Some("the name is missing".to_owned());
    }
    if !tool.schema.is_object() {
        return Some("the inputSchema is missing, or is not an object".to_owned());
    }
    let annotations = definition.get("annotations")?;
    let is_malformed = |value: Json| !matches!(value.text(), "true" | "false" | "null");
    let hint = HINTS
        .iter()
        .find(|hint| annotations.get(hint).is_some_and(is_malformed))?;
    Some(format!("{hint} is not a boolean"))
}

/// Describes [`Defect::MalformedMember`], if the tool has that defect.
fn malformed_member(tool: &HostTool) -> Option<String> {
    let definition = tool.original.view();
    for key in ["description", "title"] {
        if definition
            .get(key)
            .is_some_and(|value| value.string().is_none())
        {
            return Some(format!("the {key} is not a string"));
        }
    }
    if definition
        .get("annotations")
        .is_some_and(|value| !value.is_object())
    {
        return Some("annotations is not an object".to_owned());
    }
    match tool.schema.get("properties") {
        Some(Value::Object(properties)) => {
            let is_simple = |schema: &Value| !schema.is_object() && !schema.is_array();
            if let Some((name, _)) = properties.iter().find(|(_, schema)| is_simple(schema)) {
                return Some(format!(
                    "the schema of the property {} is not an object",
                    quoted(name)
                ));
            }
        }
        Some(_) => return Some("properties is not an object".to_owned()),
        None => {}
    }
    match tool.schema.get("required")? {
        Value::Array(names) if names.iter().all(Value::is_string) => None,
        _ => Some("required is not a list of names".to_owned()),
    }
}

/// Describes the first place at which a schema breaks the meta-schema of `dialect`.
fn violation(schema: &Value, dialect: Dialect) -> Option<String> {
    let place = schema::invalid_place(schema, dialect)?;
    Some(format!(
        "the inputSchema is not valid JSON Schema {} at {}",
        dialect.name(),
        quoted(&place)
    ))
}

fn has_array_without_items(schema: &Value) -> bool {
    let mut is_found = false;
    visit_schemas(&mut schema.clone(), &mut |node| {
        let is_array = node.get("type").is_some_and(|kind| kind == "array");
        is_found |= is_array && node.get("items").is_none_or(|items| *items == false);
    });
    is_found
}
