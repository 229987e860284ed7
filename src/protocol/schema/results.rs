//! The structure that each revision of the specification gives to results.
//!
//! `resultType`, and whether `ttlMs` and `cacheScope` are present, are left to the `missing-field`
//! rule. The formats of URIs and dates are not checked.

use super::shape::JsonShape::{self, Array, Boolean, Map, Object, OneOf, Tagged};
use super::shape::{FieldShape, ShapeMismatch, optional, required};
use crate::protocol::Revision::{V2025_03_26, V2025_06_18, V2025_11_25, V2026_07_28};
use crate::protocol::{DISCOVER, Era, INITIALIZE, Json, Revision, meta};

/// Checks the result of a request with this method. The result of an unknown method always passes.
pub(crate) fn check_result(
    method: &str,
    result: Json,
    revision: Option<Revision>,
) -> Result<(), ShapeMismatch> {
    let fields = match method {
        INITIALIZE => INITIALIZE_RESULT,
        DISCOVER => DISCOVER_RESULT,
        "tools/list" => LIST_TOOLS_RESULT,
        "tools/call" => CALL_TOOL_RESULT,
        "resources/list" => LIST_RESOURCES_RESULT,
        "resources/templates/list" => LIST_TEMPLATES_RESULT,
        "resources/read" => READ_RESOURCE_RESULT,
        "prompts/list" => LIST_PROMPTS_RESULT,
        "prompts/get" => GET_PROMPT_RESULT,
        "completion/complete" => COMPLETE_RESULT,
        "roots/list" => LIST_ROOTS_RESULT,
        "sampling/createMessage" => CREATE_MESSAGE_RESULT,
        "elicitation/create" => ELICIT_RESULT,
        // Tasks are part of the specification in this revision only, and an extension after it.
        "tasks/get" | "tasks/cancel" if revision == Some(V2025_11_25) => TASK,
        "tasks/list" if revision == Some(V2025_11_25) => LIST_TASKS_RESULT,
        _ => return Ok(()),
    };
    let result_type = result.get_string("resultType");
    let is_legacy = revision.is_some_and(|revision| revision.era() == Era::Legacy);
    let shape = match result_type.as_deref() {
        Some("input_required") if !is_legacy => Object(INPUT_REQUIRED_RESULT),
        Some(other) if other != "complete" && !is_legacy => return Ok(()),
        _ if result.get("task").is_some_and(Json::is_object) => Object(CREATE_TASK_RESULT),
        _ => Object(fields),
    };
    shape.check(result, revision)
}

const STRING: JsonShape = JsonShape::String;
const STRINGS: JsonShape = Array(&STRING);
const ANY_OBJECT: JsonShape = Object(&[]);
const ROLE: JsonShape = OneOf(&["user", "assistant"]);

const RESULT_META: FieldShape = optional(
    "_meta",
    Object(&[optional(meta::SERVER_INFO, IMPLEMENTATION).since(V2026_07_28)]),
);
const NEXT_CURSOR: FieldShape = optional("nextCursor", STRING);
const TTL: FieldShape = optional("ttlMs", JsonShape::Count).since(V2026_07_28);
const CACHE_SCOPE: FieldShape =
    optional("cacheScope", OneOf(&["public", "private"])).since(V2026_07_28);

const META: FieldShape = optional("_meta", ANY_OBJECT).since(V2025_06_18);
const NAME: FieldShape = required("name", STRING);
const TITLE: FieldShape = optional("title", STRING).since(V2025_06_18);
const DESCRIPTION: FieldShape = optional("description", STRING);
const URI: FieldShape = required("uri", STRING);
const MIME_TYPE: FieldShape = optional("mimeType", STRING);
const ICONS: FieldShape = optional("icons", Array(&ICON)).since(V2025_11_25);
const ANNOTATIONS: FieldShape = optional(
    "annotations",
    Object(&[
        optional("audience", Array(&ROLE)),
        optional("priority", JsonShape::Fraction),
        optional("lastModified", STRING).since(V2025_06_18),
    ]),
);

const ICON: JsonShape = Object(&[
    required("src", STRING),
    MIME_TYPE,
    optional("sizes", STRINGS),
    optional("theme", OneOf(&["light", "dark"])),
]);

const IMPLEMENTATION: JsonShape = Object(&[
    NAME,
    required("version", STRING),
    TITLE,
    DESCRIPTION.since(V2025_11_25),
    optional("websiteUrl", STRING).since(V2025_11_25),
    ICONS,
]);

const LIST_CHANGED: FieldShape = optional("listChanged", Boolean);
const CAPABILITIES: JsonShape = Object(&[
    optional("tools", Object(&[LIST_CHANGED])),
    optional("prompts", Object(&[LIST_CHANGED])),
    optional(
        "resources",
        Object(&[LIST_CHANGED, optional("subscribe", Boolean)]),
    ),
    optional("logging", ANY_OBJECT),
    optional("experimental", Map(&ANY_OBJECT)),
    optional("completions", ANY_OBJECT).since(V2025_03_26),
    optional("tasks", TASKS_CAPABILITY)
        .since(V2025_11_25)
        .until(V2025_11_25),
    optional("extensions", Map(&ANY_OBJECT)).since(V2026_07_28),
]);
const TASKS_CAPABILITY: JsonShape = Object(&[
    optional("list", ANY_OBJECT),
    optional("cancel", ANY_OBJECT),
    optional(
        "requests",
        Object(&[optional("tools", Object(&[optional("call", ANY_OBJECT)]))]),
    ),
]);

const INITIALIZE_RESULT: &[FieldShape] = &[
    required("protocolVersion", STRING),
    required("capabilities", CAPABILITIES),
    required("serverInfo", IMPLEMENTATION),
    optional("instructions", STRING),
    RESULT_META,
];

const DISCOVER_RESULT: &[FieldShape] = &[
    required("supportedVersions", STRINGS),
    required("capabilities", CAPABILITIES),
    optional("instructions", STRING),
    TTL,
    CACHE_SCOPE,
    RESULT_META,
];

const INPUT_REQUIRED_RESULT: &[FieldShape] = &[
    optional(
        "inputRequests",
        Map(&Object(&[
            required("method", STRING),
            optional("params", ANY_OBJECT),
        ])),
    ),
    optional("requestState", STRING),
    RESULT_META,
];

// Content

/// A variant for [`Tagged`]: the name is the value of `type`, and not a key.
const TEXT: FieldShape = required(
    "text",
    Object(&[required("text", STRING), ANNOTATIONS, META]),
);
const MEDIA: JsonShape = Object(&[
    required("data", JsonShape::Base64),
    required("mimeType", STRING),
    ANNOTATIONS,
    META,
]);
const IMAGE: FieldShape = required("image", MEDIA);
const AUDIO: FieldShape = required("audio", MEDIA).since(V2025_03_26);

const CONTENT: JsonShape = Tagged(&[
    TEXT,
    IMAGE,
    AUDIO,
    required(
        "resource",
        Object(&[required("resource", RESOURCE_CONTENTS), ANNOTATIONS, META]),
    ),
    required("resource_link", RESOURCE).since(V2025_06_18),
]);

// Tools

const SCHEMA_DIALECT: FieldShape = optional("$schema", STRING).since(V2025_11_25);
const SCHEMA_PROPERTIES: FieldShape = optional("properties", Map(&ANY_OBJECT)).until(V2025_11_25);
const SCHEMA_REQUIRED: FieldShape = optional("required", STRINGS).until(V2025_11_25);

const TOOL: JsonShape = Object(&[
    NAME,
    TITLE,
    DESCRIPTION,
    // `bad-tool-schema` reports an input schema that is missing or has the wrong `type`.
    optional(
        "inputSchema",
        Object(&[SCHEMA_DIALECT, SCHEMA_PROPERTIES, SCHEMA_REQUIRED]),
    ),
    optional("outputSchema", OUTPUT_SCHEMA).since(V2025_06_18),
    optional("annotations", TOOL_ANNOTATIONS).since(V2025_03_26),
    optional("execution", TOOL_EXECUTION)
        .since(V2025_11_25)
        .until(V2025_11_25),
    ICONS,
    META,
]);
const OUTPUT_SCHEMA: JsonShape = Object(&[
    required("type", OneOf(&["object"])).until(V2025_11_25),
    SCHEMA_DIALECT,
    SCHEMA_PROPERTIES,
    SCHEMA_REQUIRED,
]);
const TOOL_ANNOTATIONS: JsonShape = Object(&[
    optional("title", STRING),
    optional("readOnlyHint", Boolean),
    optional("destructiveHint", Boolean),
    optional("idempotentHint", Boolean),
    optional("openWorldHint", Boolean),
]);
const TOOL_EXECUTION: JsonShape = Object(&[optional(
    "taskSupport",
    OneOf(&["forbidden", "optional", "required"]),
)]);

const LIST_TOOLS_RESULT: &[FieldShape] = &[
    required("tools", Array(&TOOL)),
    NEXT_CURSOR,
    TTL,
    CACHE_SCOPE,
    RESULT_META,
];

const CALL_TOOL_RESULT: &[FieldShape] = &[
    required("content", Array(&CONTENT)),
    optional("isError", Boolean),
    optional("structuredContent", ANY_OBJECT)
        .since(V2025_06_18)
        .until(V2025_11_25),
    RESULT_META,
];

// Resources

const RESOURCE: JsonShape = Object(&[
    URI,
    NAME,
    TITLE,
    DESCRIPTION,
    MIME_TYPE,
    optional("size", JsonShape::Integer),
    ANNOTATIONS,
    ICONS,
    META,
]);
const TEMPLATE: JsonShape = Object(&[
    required("uriTemplate", STRING),
    NAME,
    TITLE,
    DESCRIPTION,
    MIME_TYPE,
    ANNOTATIONS,
    ICONS,
    META,
]);
const TEXT_CONTENTS: JsonShape = Object(&[URI, MIME_TYPE, required("text", STRING), META]);
const BLOB_CONTENTS: JsonShape =
    Object(&[URI, MIME_TYPE, required("blob", JsonShape::Base64), META]);
const RESOURCE_CONTENTS: JsonShape = JsonShape::IfKey(
    "text",
    &TEXT_CONTENTS,
    &JsonShape::IfKey("blob", &BLOB_CONTENTS, &TEXT_CONTENTS),
);

const LIST_RESOURCES_RESULT: &[FieldShape] = &[
    required("resources", Array(&RESOURCE)),
    NEXT_CURSOR,
    TTL,
    CACHE_SCOPE,
    RESULT_META,
];

const LIST_TEMPLATES_RESULT: &[FieldShape] = &[
    required("resourceTemplates", Array(&TEMPLATE)),
    NEXT_CURSOR,
    TTL,
    CACHE_SCOPE,
    RESULT_META,
];

const READ_RESOURCE_RESULT: &[FieldShape] = &[
    required("contents", Array(&RESOURCE_CONTENTS)),
    TTL,
    CACHE_SCOPE,
    RESULT_META,
];

// Prompts and completion

const PROMPT_ARGUMENT: JsonShape =
    Object(&[NAME, TITLE, DESCRIPTION, optional("required", Boolean)]);
const PROMPT: JsonShape = Object(&[
    NAME,
    TITLE,
    DESCRIPTION,
    optional("arguments", Array(&PROMPT_ARGUMENT)),
    ICONS,
    META,
]);
const PROMPT_MESSAGE: JsonShape = Object(&[required("role", ROLE), required("content", CONTENT)]);

const LIST_PROMPTS_RESULT: &[FieldShape] = &[
    required("prompts", Array(&PROMPT)),
    NEXT_CURSOR,
    TTL,
    CACHE_SCOPE,
    RESULT_META,
];

const GET_PROMPT_RESULT: &[FieldShape] = &[
    required("messages", Array(&PROMPT_MESSAGE)),
    DESCRIPTION,
    RESULT_META,
];

const COMPLETION: JsonShape = Object(&[
    required("values", STRINGS),
    optional("total", JsonShape::Integer),
    optional("hasMore", Boolean),
]);
const COMPLETE_RESULT: &[FieldShape] = &[required("completion", COMPLETION), RESULT_META];

// Tasks

const TASK: &[FieldShape] = &[
    required("taskId", STRING),
    required(
        "status",
        OneOf(&[
            "working",
            "input_required",
            "completed",
            "failed",
            "cancelled",
        ]),
    ),
    optional("statusMessage", STRING),
    required("createdAt", STRING),
    required("lastUpdatedAt", STRING),
    required("ttl", JsonShape::Nullable(&JsonShape::Integer)),
    optional("pollInterval", JsonShape::Integer),
];
const CREATE_TASK_RESULT: &[FieldShape] = &[
    required("task", Object(TASK))
        .since(V2025_11_25)
        .until(V2025_11_25),
    RESULT_META,
];
const LIST_TASKS_RESULT: &[FieldShape] = &[
    required("tasks", Array(&Object(TASK))),
    NEXT_CURSOR,
    RESULT_META,
];

// Results that a client sends

const ROOT: JsonShape = Object(&[URI, optional("name", STRING), META]);
const LIST_ROOTS_RESULT: &[FieldShape] = &[required("roots", Array(&ROOT)), RESULT_META];

const TOOL_USE: JsonShape = Object(&[
    required("id", STRING),
    NAME,
    required("input", ANY_OBJECT),
    META,
]);
const TOOL_RESULT: JsonShape = Object(&[
    required("toolUseId", STRING),
    required("content", Array(&CONTENT)),
    optional("isError", Boolean),
    META,
]);
const SAMPLING_CONTENT: JsonShape = Tagged(&[
    TEXT,
    IMAGE,
    AUDIO,
    required("tool_use", TOOL_USE).since(V2025_11_25),
    required("tool_result", TOOL_RESULT).since(V2025_11_25),
]);
const CREATE_MESSAGE_RESULT: &[FieldShape] = &[
    required("role", ROLE),
    required("model", STRING),
    required("content", JsonShape::OneOrMany(&SAMPLING_CONTENT)),
    optional("stopReason", STRING),
    RESULT_META,
];

const ELICIT_RESULT: &[FieldShape] = &[
    required("action", OneOf(&["accept", "decline", "cancel"])),
    optional("content", ANY_OBJECT),
    RESULT_META,
];

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::Revision::V2024_11_05;

    fn mismatch(method: &str, result: &str, revision: Option<Revision>) -> String {
        match check_result(method, Json::parse(result).unwrap(), revision) {
            Ok(()) => String::new(),
            Err(mismatch) => mismatch.to_string(),
        }
    }

    #[test]
    fn a_mismatch_names_its_place_and_both_values() {
        let cases = [
            (
                "tools/list",
                r#"{"tools":[],"nextCursor":null}"#,
                "nextCursor is null, but must be a string",
            ),
            (
                "tools/list",
                r#"{"tools":"nope"}"#,
                r#"tools is "nope", but must be an array"#,
            ),
            (
                "tools/list",
                r#"{"tools":[{"name":"a"},{}]}"#,
                "tools[1].name is missing",
            ),
            (
                "tools/list",
                r#"{"tools":[{"name":"a","inputSchema":{"properties":{"x":true}}}]}"#,
                "tools[0].inputSchema.properties.x is true, but must be an object",
            ),
            (
                "tools/call",
                r#"{"content":[{"type":"text","text":{}}]}"#,
                "content[0].text is an object, but must be a string",
            ),
            (
                "tools/call",
                r#"{"content":[{"type":"image","mimeType":"a","data":"data:a;base64,AA"}]}"#,
                r#"content[0].data is "data:a;base64,AA", but must be base64"#,
            ),
            (
                "prompts/get",
                r#"{"messages":[{"role":"system"}]}"#,
                r#"messages[0].role is "system", but must be one of "user", "assistant""#,
            ),
            (
                "resources/read",
                r#"{"contents":[{"uri":"a:b"}]}"#,
                "contents[0].text is missing",
            ),
            (
                "tools/call",
                r#"{"task":{"taskId":7}}"#,
                "task.taskId is 7, but must be a string",
            ),
        ];
        for (method, result, expected) in cases {
            assert_eq!(mismatch(method, result, Some(V2025_11_25)), expected);
        }
    }

    #[test]
    fn unknown_keys_and_other_spellings_are_legal() {
        let cases = [
            (
                "tools/call",
                r#"{"content":[{"type":"text","text":"","more":null}],"more":null}"#,
            ),
            ("tools/call", r#"{"content":7,"content":[]}"#),
            (
                "resources/list",
                r#"{"resources":[{"uri":"a:b","name":"b","size":1.0e3}]}"#,
            ),
            (
                "resources/read",
                r#"{"contents":[{"uri":"a:b","text":null,"blob":"A\/\u002B\nA"}]}"#,
            ),
            ("acme/anything", r#"{"nextCursor":null}"#),
        ];
        for (method, result) in cases {
            assert_eq!(mismatch(method, result, Some(V2025_11_25)), "", "{result}");
        }
    }

    #[test]
    fn each_revision_has_its_own_fields_and_content_types() {
        let link = r#"{"content":[{"type":"resource_link","uri":"a:b","name":"b"}]}"#;
        let array = r#"{"content":[],"structuredContent":[1]}"#;
        let cases = [
            (link, Some(V2025_03_26), false),
            (link, Some(V2025_06_18), true),
            (link, None, true),
            (array, Some(V2024_11_05), true),
            (array, Some(V2025_06_18), false),
            (array, Some(V2026_07_28), true),
            (array, None, true),
            (r#"{"resultType":"task"}"#, Some(V2026_07_28), true),
            (
                r#"{"resultType":"input_required","requestState":1}"#,
                Some(V2026_07_28),
                false,
            ),
        ];
        for (result, revision, is_valid) in cases {
            let found = mismatch("tools/call", result, revision);
            assert_eq!(
                found.is_empty(),
                is_valid,
                "{result} in {revision:?}: {found}"
            );
        }
    }
}
