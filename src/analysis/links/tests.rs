//! Each case is a list of calls in the notation of [`conversation`], and the links among them.

use super::*;
use crate::analysis::compare::tests::{conversation, recording_of};
use crate::protocol::Json;

/// One line for each use: `CALL PATH <- CALL PATH`. Calls are counted from 1, and the paths are
/// without `params.arguments` and `result`.
fn describe(script: &str) -> Vec<String> {
    let links = SessionLinks::of(&recording_of("a", script));
    let mut lines = Vec::new();
    for (call, uses) in &links.uses {
        for used in uses {
            let link = &links.links[used.link];
            let [call, source] = [call, &link.source.call].map(|call| call.index() + 1);
            let line = format!("{call} {} <- {source} {}", used.path, link.place.path);
            lines.push(line.replace("params.arguments.", "").replace("result.", ""));
        }
    }
    lines
}

/// A name, the calls, and their links.
const CASES: &[(&str, &str, &[&str])] = &[
    (
        "a random id is linked under any key, in a longer string and in JSON text",
        r#"open {} => {"thing":"8f3a2b1c"}
           use {"x":"8f3a2b1c","sql":"WHERE a='8f3a2b1c'","json":"{\"k\":[\"8f3a2b1c\"]}"} => {}
           use {"x":"8f3a2b1cd"} => {}"#,
        &[
            "2 x <- 1 thing",
            "2 sql <- 1 thing",
            "2 json.k[0] <- 1 thing",
        ],
    ),
    (
        "a value comes from JSON text or from a sentence, and a member of its own is preferred",
        r#"a {} => {"text":"{\"handle\":\"h-77\"}"}
           b {} => {"text":"Saved to /tmp/ws/out.txt."}
           c {} => {"text":"It is ord_17.","id":"ord_17"}
           d {"h":"h-77","file":"/tmp/ws/out.txt","order":"ord_17"} => {}"#,
        &[
            "4 h <- 1 text.handle",
            "4 file <- 2 text",
            "4 order <- 3 id",
        ],
    ),
    (
        "a path is linked inside a longer one, and an id inside a URI",
        r#"a {} => {"dir":"/tmp/tmpabcxyz","link":"https://x.test/docs/9d8c7b6a5f/view"}
           b {"path":"/tmp/tmpabcxyz/a.txt","doc":"9d8c7b6a5f"} => {}"#,
        &["2 path <- 1 dir", "2 doc <- 1 link"],
    ),
    (
        "a small number is linked only to an id of the same thing",
        r#"create_customer {} => {"id":1}
           create_order {"customer_id":1,"quantity":1} => {"id":1,"customer_id":1,"total":1}
           get_order {"id":1,"page":1} => {}
           ship {"orderId":"1","order_count":1,"url":"orders://1","note":"1 box, 1.5 kg"} => {}
           get_invoice {"id":1} => {}"#,
        &[
            "2 customer_id <- 1 id",
            "3 id <- 2 id",
            "4 orderId <- 2 id",
            "4 url <- 2 id",
        ],
    ),
    (
        "a small number in a sentence",
        r#"create_order {} => {"text":"Created order 2 with 3 items"}
           add_note {} => {"text":"Done (ID: 3)"}
           create_issue {} => {"number":4}
           link {"order_id":2,"note_id":3,"item_id":3,"issue_number":4} => {}"#,
        &[
            "4 order_id <- 1 text",
            "4 note_id <- 2 text",
            "4 issue_number <- 3 number",
        ],
    ),
    (
        "sums, counts and common words are not ids",
        r#"add {"a":2,"b":3} => {"result":5,"text":"5"}
           count_orders {} => {"result":2,"orders":2,"limit":1000000}
           detect {} => {"city":"Paris","encoding":"utf-8","model":"gpt-4o-mini","dir":"/tmp","line_number":7}
           add {"a":5,"id":5,"order_id":2,"limit":1000000} => {}
           use {"city":"Paris","encoding":"utf-8","model":"gpt-4o-mini","dir":"/tmp","line_number":7} => {}"#,
        &[],
    ),
    (
        "what the client sent first is not linked",
        r#"create_file {"path":"/tmp/a/8f3a2b1c.txt"} => {"path":"/tmp/a/8f3a2b1c.txt"}
           create_user {"name":"ada"} => {"id":"ada"}
           create_order {"id":5} => {"id":5}
           list {} => {"files":["/tmp/a/8f3a2b1c.txt"],"orders":[{"id":5}]}
           use {"path":"/tmp/a/8f3a2b1c.txt","user_id":"ada","order_id":5} => {}"#,
        &[],
    ),
    (
        "a word is linked if it is the id of something new",
        r#"start_session {} => {"session":"brave-otter"}
           get_profile {} => {"id":"default"}
           run {"session":"brave-otter","profile_id":"default"} => {}"#,
        &["3 session <- 1 session"],
    ),
    (
        "an id that is given again belongs to the latest call that created it",
        r#"create_order {} => {"id":1}
           delete_order {"id":1} => {"id":1}
           create_order {} => {"id":1}
           get_order {"id":1} => {}"#,
        &["2 id <- 1 id", "4 id <- 3 id"],
    ),
    (
        "an error gives no value",
        r#"create_order {} => {"isError":true,"id":"8f3a2b1c"}
           get_order {"id":"8f3a2b1c"} => {}"#,
        &[],
    ),
];

#[test]
fn each_case_has_its_links() {
    let mut wrong = Vec::new();
    for (name, calls, expected) in CASES {
        let found = describe(&conversation(calls));
        if found != *expected {
            wrong.push((name, found));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_value_that_is_sent_before_its_result_has_come_is_not_linked() {
    let script = r#"0 client call 1 create_order
        1 client ask 2 tools/call {"name":"get_order","arguments":{"id":"8f3a2b1c"}}
        2 server result 1 {"id":"8f3a2b1c"}"#;
    assert!(describe(script).is_empty());
}

#[test]
fn http_sessions_share_random_ids_but_not_small_ones() {
    let mut script = String::new();
    let mut exchange = 0;
    let mut post = |session: &str, request: &str, result: &str| {
        exchange += 1;
        let is_first = request.starts_with("initialize");
        let header = format!("mcp-session-id={session}");
        let [sent, received] = if is_first {
            ["", &header]
        } else {
            [&header, ""]
        };
        script += &format!(
            "{exchange} client@{exchange} POST {sent}
            {exchange} client@{exchange} ask {exchange} {request}
            {exchange} server@{exchange} status 200 {received}
            {exchange} server@{exchange} result {exchange} {result}\n"
        );
    };
    for session in ["a", "b", "c"] {
        post(session, "initialize {}", "{$INITIALIZED}");
    }
    let create = r#"tools/call {"name":"create_order"}"#;
    post("a", create, r#"{"id":1,"code":"8f3a2b1c"}"#);
    post("b", create, r#"{"id":1}"#);
    for session in ["a", "b", "c"] {
        let get = r#"tools/call {"name":"get_order","arguments":{"id":1,"code":"8f3a2b1c"}}"#;
        post(session, get, "{}");
    }
    let expected = [
        "6 id <- 4 id",
        "6 code <- 4 code",
        "7 id <- 5 id",
        "7 code <- 4 code",
        "8 code <- 4 code",
    ];
    assert_eq!(describe(&script), expected);
}

#[test]
fn only_the_linked_bytes_of_a_request_change() {
    let params = r#"{"arguments": {"id": 7, "n": 7.0, "json": "{ \"order_id\": \"7\" }"}}"#;
    let params = Json::parse(params).unwrap();
    let context = |index, tool| {
        let call = crate::analysis::model::CallId::from_index(index);
        CallContext::new(call, "tools/call", tool)
    };
    let mut finder = LinkFinder::default();
    let result = Json::parse(r#"{"id":7}"#).unwrap();
    finder.on_result(&context(0, "create_order"), result);
    finder.on_request(&context(1, "get_order"), params);
    let links = finder.finish();
    let new_value = |_| Some(Json::parse("12").unwrap().into());
    let edited = substitute(params, links.uses_in(context(1, "").call), new_value);
    assert_eq!(
        edited.unwrap().view().text(),
        r#"{"arguments": {"id": 12, "n": 7.0, "json": "{ \"order_id\": \"12\" }"}}"#
    );
}

proptest::proptest! {
    #[test]
    fn any_text_can_be_linked_and_compared(
        texts in proptest::array::uniform3(r#"(order|id|1|2|8f3a2b1c|[ é語/:#.\n\\"\[\]{}-]){0,12}"#),
    ) {
        let [old, new, sent] = texts.map(serde_json::Value::from);
        let recording = |result| {
            let calls = format!(
                "create_order {{}} => {{\"text\":{result}}}\nget_order {{\"id\":{sent}}} => {{\"text\":{result}}}"
            );
            recording_of("a", &conversation(&calls))
        };
        let compare = |b| crate::analysis::compare::Comparison::new(recording(&old), b, Default::default());
        proptest::prop_assert!(!compare(recording(&old)).differs);
        compare(recording(&new)).to_text();
    }
}
