//! The expected values for the four measured hosts are what those hosts sent to a model.

use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::analysis::hosts::HostId::{
    self, ClaudeCode, ClaudeDesktop, Codex, Cursor, Gemini, Opencode, VsCode,
};
use crate::protocol::Json;

fn server(tools: Value) -> ServerTools {
    let handshake = r#"{"serverInfo":{"name":"My Notes (beta) 2"}}"#;
    let mut server = ServerTools::new(Some("s"), Json::parse(handshake).ok());
    server.add_page(Json::parse(&json!({ "tools": tools }).to_string()).unwrap());
    server
}

fn list(host: HostId, tools: Value) -> HostToolList {
    HostToolList::new(ToolHandling::of(host).unwrap(), &server(tools))
}

fn tool(name: &str, schema: Value) -> Value {
    json!({ "name": name, "description": "D", "inputSchema": schema })
}

fn object(properties: Value) -> Value {
    json!({ "type": "object", "properties": properties })
}

/// The names that the model gets, with `-` for a dropped tool.
fn names(host: HostId, names: &[&str]) -> Vec<String> {
    let tools = names
        .iter()
        .map(|name| tool(name, object(json!({}))))
        .collect();
    let name_of = |tool: HostTool| {
        if tool.is_dropped {
            "-".to_owned()
        } else {
            tool.name
        }
    };
    list(host, tools).tools.into_iter().map(name_of).collect()
}

fn with_schema(host: HostId, schema: &Value) -> HostTool {
    list(host, json!([tool("t", schema.clone())]))
        .tools
        .remove(0)
}

#[test]
fn each_host_has_its_own_prefix_characters_and_winner_of_a_collision() {
    let served = ["a.b", "a_b", "e-😀"];
    assert_eq!(
        names(ClaudeCode, &served),
        ["mcp__s__a_b", "-", "mcp__s__e-__"]
    );
    assert_eq!(
        names(Codex, &served),
        [
            "mcp__s__a_b_77c2543178c5",
            "mcp__s__a_b_0e96ded01344",
            "mcp__s__e__"
        ]
    );
    assert_eq!(
        names(Gemini, &served),
        ["mcp_s_a.b", "mcp_s_a_b", "mcp_s_e-__"]
    );
    assert_eq!(names(Opencode, &served), ["-", "s_a_b", "s_e-__"]);
    assert_eq!(names(VsCode, &["a.b"]), ["mcp_my_notes_beta_a_b"]);
    assert_eq!(names(ClaudeDesktop, &served), ["-", "a_b", "-"]);
}

#[test]
fn a_name_at_the_limit_stays_and_a_longer_name_does_not() {
    let x = |length| "x".repeat(length);
    let pair = |host, length| names(host, &[&x(length), &format!("y{}", x(length))]);
    assert_eq!(
        pair(ClaudeCode, 120),
        [format!("mcp__s__{}", x(120)), "-".to_owned()]
    );
    assert_eq!(
        pair(Gemini, 57),
        [
            format!("mcp_s_{}", x(57)),
            format!("mcp_s_y{}...{}", x(23), x(30))
        ]
    );
    assert_eq!(pair(Cursor, 59), [x(59), format!("y{}", x(58))]);
    assert_eq!(pair(ClaudeDesktop, 64), [x(64), "-".to_owned()]);
    assert_eq!(
        names(Codex, &[&format!("n121_{}", x(116))]),
        [format!("mcp__s__n121_{}_1782b36618b8", x(102))]
    );
}

#[test]
fn one_schema_without_a_type_costs_one_tool_all_tools_or_none() {
    let tools = json!([
        tool("good", object(json!({}))),
        tool("bare", json!({ "anyOf": [] }))
    ]);
    for (host, count) in [(ClaudeCode, 1), (Codex, 2), (Gemini, 0), (Opencode, 0)] {
        assert_eq!(list(host, tools.clone()).offered().count(), count, "{host}");
    }
}

#[test]
fn a_root_union_is_flattened_closed_or_removed() {
    let branch = |kind, other: &str| json!({ "properties": { "kind": { "const": kind }, other: {} }, "required": ["kind", other] });
    let schema = json!({
        "type": "object",
        "oneOf": [branch("x", "a"), { "$ref": "#/$defs/Y" }],
        "$defs": { "Y": branch("y", "b") },
    });
    let flattened = with_schema(ClaudeCode, &schema);
    assert_eq!(
        flattened.description,
        "Input constraint: Provide parameters for exactly one of: (kind, a) or (kind, b).\n\nD"
    );
    assert_eq!(
        flattened.schema["properties"],
        json!({ "kind": { "anyOf": [{ "const": "x" }, { "const": "y" }] }, "a": {}, "b": {} })
    );
    assert_eq!(flattened.schema["required"], json!(["kind"]));
    assert_eq!(with_schema(Opencode, &schema).impact(), Impact::Changed);
    assert_eq!(with_schema(VsCode, &schema).schema.get("oneOf"), None);

    let earlier = ToolHandling::of_client("claude-code 2.1.258").unwrap();
    let list = HostToolList::new(earlier, &server(json!([tool("t", schema)])));
    assert!(list.tools[0].is_dropped);
}

#[test]
fn a_schema_is_judged_by_the_dialect_that_the_host_uses() {
    let mut tuple = object(json!({ "pair": { "type": "array", "items": [{}, {}] } }));
    assert!(with_schema(ClaudeCode, &tuple).is_dropped);
    assert!(!with_schema(VsCode, &tuple).is_dropped);
    tuple["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    assert!(!with_schema(ClaudeCode, &tuple).is_dropped);
    assert!(with_schema(Codex, &tuple).is_dropped);

    let odd_pattern = object(json!({ "l": { "type": "array", "items": { "pattern": "(?P<x" } } }));
    assert!(!with_schema(ClaudeCode, &odd_pattern).is_dropped);
    assert!(!with_schema(VsCode, &odd_pattern).is_dropped);
    assert!(with_schema(VsCode, &object(json!({ "l": { "type": "array" } }))).is_dropped);
}

#[test]
fn codex_keeps_few_keywords_and_guesses_missing_types() {
    let schema = object(json!({
        "minimum": { "minimum": 1, "default": 2 },
        "fixed": { "const": 3 },
        "list": { "type": "array", "minItems": 1, "maxItems": 3 },
        "vague": { "description": "d" },
    }));
    let expected = object(json!({
        "minimum": { "type": "number" },
        "fixed": { "type": "string", "enum": [3] },
        "list": { "type": "array", "minItems": 1, "items": { "type": "string" } },
        "vague": {},
    }));
    assert_eq!(with_schema(Codex, &schema).schema, expected);
}

#[test]
fn codex_shrinks_a_large_schema_only_as_far_as_needed() {
    let described =
        |length| object(json!({ "a": { "type": "string", "description": "d".repeat(length) } }));
    assert_eq!(with_schema(Codex, &described(4929)).schema, described(4929));
    assert_eq!(
        with_schema(Codex, &described(4930)).schema,
        object(json!({ "a": { "type": "string" } }))
    );
    let large = json!({ "enum": ["e".repeat(5000)] });
    let nested =
        |inner| object(json!({ "a": object(json!({ "b": object(json!({ "c": inner })) })) }));
    assert_eq!(
        with_schema(Codex, &nested(object(json!({ "d": large })))).schema,
        nested(json!({}))
    );
}

#[test]
fn claude_code_normalizes_and_cuts_a_description() {
    let described = |description: &str| {
        let mut tool = tool("t", object(json!({})));
        tool["description"] = description.into();
        list(ClaudeCode, json!([tool])).tools.remove(0).description
    };
    assert_eq!(described("a\u{200b}b ﬁ …"), "ab fi ...");
    assert_eq!(described(&"😀".repeat(8192)), "😀".repeat(8192));
    assert_eq!(
        described(&"😀".repeat(8193)),
        "😀".repeat(8192) + "… [truncated]"
    );
}

#[test]
fn only_gemini_loses_the_later_pages() {
    let mut server = server(json!([]));
    for (name, cursor) in [("first", json!("2")), ("second", Value::Null)] {
        let page = json!({ "tools": [tool(name, object(json!({})))], "nextCursor": cursor });
        server.add_page(Json::parse(&page.to_string()).unwrap());
    }
    for handling in ToolHandling::ALL {
        let count = HostToolList::new(handling, &server).offered().count();
        assert_eq!(count, if handling.host == Gemini { 1 } else { 2 });
    }
}

/// The texts that the model gets, and the greatest impact.
fn result_with(host: HostId, result: &Value, call: &HostCallFacts) -> (Vec<String>, Impact) {
    let text = result.to_string();
    let result = HostResult::new(
        ToolHandling::of(host).unwrap(),
        Json::parse(&text).unwrap(),
        call,
    );
    let text_of = |part: &ResultPart| match part {
        ResultPart::Text(text) => Some(text.to_string()),
        _ => None,
    };
    let impacts = result.changes.iter().map(|change| change.impact);
    (
        result.parts.iter().filter_map(text_of).collect(),
        impacts.max().unwrap_or(Impact::Routine),
    )
}

fn text_result(text: &str) -> Value {
    json!({ "content": [{ "type": "text", "text": text }] })
}

fn kept_lengths(host: HostId, text: &str, call: &HostCallFacts) -> Vec<usize> {
    let (texts, _) = result_with(host, &text_result(text), call);
    texts.iter().map(String::len).collect()
}

#[test]
fn a_result_at_the_limit_is_whole_and_a_longer_result_is_cut() {
    let call = HostCallFacts::default();
    for (host, limit, kept) in [
        (ClaudeCode, 50_000, vec![2_000]),
        (Codex, 47_964, vec![23_982, 23_982]),
        (Gemini, 39_959, vec![7_980, 31_979]),
        (Opencode, 51_200, vec![]),
    ] {
        assert_eq!(
            kept_lengths(host, &"y".repeat(limit), &call),
            [limit],
            "{host}"
        );
        assert_eq!(
            kept_lengths(host, &"y".repeat(limit + 1), &call),
            kept,
            "{host}"
        );
    }
    assert!(kept_lengths(ClaudeCode, &"y".repeat(100_004), &call).is_empty());
    assert_eq!(kept_lengths(Opencode, &"a\n".repeat(2_500), &call), [3_999]);
    assert_eq!(
        kept_lengths(ClaudeCode, &"語".repeat(30_000), &call),
        [90_000]
    );
    assert_eq!(
        kept_lengths(Codex, &"語".repeat(30_000), &call),
        [23_982, 23_982]
    );
}

#[test]
fn the_model_and_the_definition_move_a_limit() {
    let text = "y".repeat(150_000);
    let meta = Json::parse(r#"{"x-codex-turn-metadata":{"model":"local"}}"#).ok();
    assert_eq!(
        kept_lengths(Codex, &text, &HostCallFacts::new(meta, None)),
        [5_982, 5_982]
    );
    let definition = Json::parse(r#"{"_meta":{"anthropic/maxResultSizeChars":200000}}"#).ok();
    assert_eq!(
        kept_lengths(ClaudeCode, &text, &HostCallFacts::new(None, definition)),
        [150_000]
    );
}

#[test]
fn a_result_in_two_forms_is_incomplete_only_if_the_lost_form_says_much_more() {
    let long =
        "Quarterly revenue rose by twelve percent, mainly because northern customers renewed early";
    let impact = |host, text: &str, structured: Value| {
        let mut result = text_result(text);
        result["structuredContent"] = structured;
        result_with(host, &result, &HostCallFacts::default()).1
    };
    for host in [ClaudeCode, Codex, Gemini, Opencode, VsCode] {
        let wrapped = json!({ "result": long });
        assert_eq!(
            impact(host, long, wrapped.clone()),
            Impact::Routine,
            "{host}"
        );
        assert_eq!(
            impact(host, &wrapped.to_string(), wrapped),
            Impact::Routine,
            "{host}"
        );
    }
    assert_eq!(
        impact(ClaudeCode, long, json!({ "count": 1 })),
        Impact::Lost
    );
    assert_eq!(impact(Gemini, long, json!({ "count": 1 })), Impact::Routine);
    assert_eq!(
        impact(ClaudeCode, "Found 1", json!({ "note": long })),
        Impact::Routine
    );
    assert_eq!(
        impact(Gemini, "Found 1", json!({ "note": long })),
        Impact::Lost
    );
}

/// Any JSON whose keys are keywords, most of them with values of the wrong type.
fn any_schema() -> impl Strategy<Value = Value> {
    const WORDS: &str = "type|object|array|null|properties|items|anyOf|oneOf|allOf|required|const|\
        \\$ref|\\$defs|#/\\$defs/type|#|name|inputSchema|content|text|structuredContent|é😀";
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        WORDS.prop_map(Value::from),
    ];
    leaf.prop_recursive(5, 60, 5, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((WORDS, inner), 0..6).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #[test]
    fn no_definition_or_result_brings_a_panic(value in any_schema()) {
        let mut typed = value.clone();
        if typed.is_object() {
            typed["type"] = "object".into();
        }
        for handling in ToolHandling::ALL {
            for tools in [json!([value]), json!([tool("a", value.clone())]), json!([tool("a", typed.clone())])] {
                let list = list(handling.host, tools);
                prop_assert!(!list.tools[0].is_dropped || list.tools[0].changes.len() == 1);
            }
            result_with(handling.host, &value, &HostCallFacts::default());
        }
    }
}
