//! Reading results, copying, and arranging the timeline.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::json;

use super::*;

const LISTING: &str = r#"
    0 client ask 1 tools/list
    1 server result 1 {"tools":[{"name":"t","outputSchema":{"properties":{"n":{"items":{"type":"integer"}}}}},{"name":"far","outputSchema":{"$ref":"other.json"}}]}"#;

/// The opened result of a call.
fn result_of(tool: &str, result: impl std::fmt::Display) -> Screen {
    let mut screen = Screen::saved(&format!(
        "{LISTING}\n2 client call 2 {tool}\n3 server result 2 {result}"
    ));
    screen.press("enter");
    screen
}

fn blocks(content: serde_json::Value) -> Screen {
    result_of("plain", json!({ "content": content }))
}

fn png(width: u32, height: u32) -> Vec<u8> {
    let mut png = io::Cursor::new(Vec::new());
    let stripes = image::GrayImage::from_fn(width, height, |_, y| [(y % 2 * 255) as u8].into());
    stripes.write_to(&mut png, image::ImageFormat::Png).unwrap();
    png.into_inner()
}

fn image_block(bytes: &[u8]) -> serde_json::Value {
    json!({ "type": "image", "mimeType": "image/png", "data": BASE64_STANDARD.encode(bytes) })
}

impl Screen {
    /// Draws until the work of other threads is on the screen.
    fn settle(&mut self) -> &mut Self {
        while self.text().is_empty() || self.app.ui.tabs().timeline.detail.is_loading() {
            std::thread::yield_now();
        }
        self
    }

    fn copied(&mut self, keys: &str) -> String {
        self.press(keys)
            .clipboard
            .take()
            .unwrap_or_else(|| panic!("{}", self.text()))
    }
}

#[test]
fn json_in_text_folds_and_is_searched_and_copied_exactly() {
    let text = r#"{"id":9007199254740993,"rows":[{"a-b":1.50},{"x":"needle"}]}"#;
    let mut screen = blocks(json!([{ "type": "text", "text": text }]));
    screen
        .shows("▾ {")
        .shows(r#""id": 9007199254740993,"#)
        .press("j j enter");
    screen
        .shows(r#"▸ "rows": [ 2 items ]"#)
        .hides("1.50")
        .press("enter j j");
    assert_eq!(screen.copied("p"), r#".rows[0]["a-b"]"#);
    assert_eq!(screen.copied("P"), "1.50");
    screen
        .press("-")
        .hides("needle")
        .press("/")
        .write("need")
        .press("enter")
        .shows("needle");
    assert_eq!(screen.hides("1.50").copied("p"), ".rows[1].x");
    screen.press("+").shows("1.50");
    screen
        .press("v")
        .shows(r#""type": "text""#)
        .press("V")
        .shows(r#"{"jsonrpc":"2.0","id":2,"#);
    screen.press("V").hides("jsonrpc");
}

#[test]
fn structured_content_is_checked_against_the_output_schema() {
    let with = |n| json!({ "content": [], "structuredContent": { "n": n } });
    result_of("t", with(json!([1]))).shows("✓ structuredContent matches");
    result_of("t", with(json!([1, "two"]))).shows("breaks the outputSchema: at /n/1, \"two\"");
    result_of("t", r#"{"content":[]}"#).shows("sent no structuredContent");
    result_of("t", r#"{"content":[],"isError":true}"#)
        .shows("reported an error")
        .hides("outputSchema");
    result_of("far", with(json!(1))).shows("not checked: the outputSchema is unusable");
    result_of("other", with(json!(1))).shows("not checked: no tools/list has shown");
}

#[test]
fn a_result_is_checked_only_by_the_lists_of_its_own_connection() {
    let list = |key: &str| {
        let tools = json!({ "tools": [{ "name": "t", "outputSchema": { "required": [key] } }] });
        format!("0 client ask 1 tools/list\n0 server result 1 {tools}")
    };
    let call = "0 client call 2 t\n0 server result 2 {\"structuredContent\":{\"b\":1}}";
    let verdict = |parts: &[&str]| {
        let mut screen = Screen::saved(&parts.join("\n"));
        screen
            .press("/")
            .write("tools/call")
            .press("enter end enter");
        screen
    };
    for start in [
        "0 server spawn",
        "0 client ask 0 initialize {}\n0 server result 0 {}",
    ] {
        let [a, b, c] = ["a", "b", "c"].map(list);
        verdict(&[start, &a, start, call]).shows("not checked");
        verdict(&[start, &a, start, call, &b]).shows("✓ structuredContent");
        verdict(&[start, &a, start, call, &b, start, &c]).shows("✓ structuredContent");
        verdict(&[start, &a, start, call, start, &c]).shows("not checked");
        verdict(&[start, &b, start, &a, call, &b]).shows("✗ structuredContent");
    }
}

#[test]
fn a_new_search_starts_empty() {
    let mut screen = blocks(json!([{ "type": "text", "text": "one,two" }]));
    screen
        .press("/")
        .write("one")
        .press("enter / enter")
        .shows("/one: 1 of 1");
    screen
        .press("/")
        .write("two")
        .press("enter")
        .shows("/two: 1 of 1");
}

#[test]
fn errors_prompts_and_resources_are_readable() {
    let mut screen = Screen::saved(
        r#"0 client ask 1 prompts/get {"name":"p"}
           1 server result 1 {"messages":[{"role":"user","content":{"type":"text","text":"one\ntwo"}},{"role":"assistant","content":{"type":"video"}}]}
           2 client ask 2 resources/read {"uri":"x://a"}
           3 server result 2 {"contents":[{"uri":"x://a","text":"[1.0]"},{"uri":"x://b","blob":"AAEC"},{"mimeType":"text/plain","blob":"d29yZHM="}]}
           4 client call 3 t
           5 server error 3"#,
    );
    screen.shows("✗ Error -1").shows("│ no").press("k enter");
    screen
        .shows("resource · x://a")
        .shows("  1.0")
        .shows("blob · x://b · 3 B")
        .shows("│ words")
        .press("esc k enter");
    screen
        .shows("│ one")
        .shows("│ two")
        .shows("│ assistant")
        .shows("unknown or malformed block");
}

#[test]
fn an_image_is_drawn_at_any_size_and_a_bad_one_explained() {
    let mut screen = blocks(json!([image_block(&png(8, 4)), { "type": "text", "text": "after" }]));
    screen
        .settle()
        .shows("image · image/png · 8×4")
        .shows("after");
    assert_eq!(screen.text().matches("▄▄▄▄▄▄▄▄").count(), 2);

    let mut tall = blocks(json!([
        image_block(&png(30, 300)),
        image_block(&png(300, 1))
    ]));
    for (width, height) in [(40, 14), (200, 90), (41, 15)] {
        tall.terminal.backend_mut().resize(width, height);
        for key in ["j", "pgdn", "G", "z", "g"] {
            tall.press(key).settle();
        }
        tall.shows("30×300").hides("Not drawn");
    }

    let whole = png(64, 64);
    blocks(json!([image_block(&whole[..whole.len() - 30])]))
        .settle()
        .shows("Not drawn: ");
    blocks(json!([image_block(b"<svg/>")])).shows("Not drawn: the data is not a PNG");
    let huge =
        b"GIF89a\xff\xff\xff\xff\0\0\0,\0\0\0\0\x01\0\x01\0\x80\0\0\0\0\0\0\x02\x02\x44\x01\0;";
    blocks(json!([image_block(huge)])).shows("65535×65535 is over 40 megapixels");
    blocks(json!([{ "type": "image", "data": "?" }])).shows("Its data is not base64");
}

#[test]
fn a_blob_is_saved_under_a_confirmed_name_and_overwrites_nothing() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("a");
    std::fs::write(&path, "mine").unwrap();
    let resource = json!({ "uri": "file:///../x.sh", "blob": "AAEC" });
    let mut screen = blocks(json!([{ "type": "resource", "resource": resource }]));
    screen
        .press("s")
        .shows("Save 3 B as")
        .shows("│ x.bin")
        .press("ctrl-j");
    screen
        .write(path.to_str().unwrap())
        .press("enter")
        .shows("exists; choose another name");
    screen.write("q").press("enter").shows("Saved 3 B as");
    assert_eq!(std::fs::read(&path).unwrap(), b"mine");
    assert_eq!(
        std::fs::read(directory.path().join("aq")).unwrap(),
        [0, 1, 2]
    );
}

#[test]
fn a_call_is_saved_as_a_test_with_the_call_that_gave_it_a_value() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("a.toml");
    let calls = r#"create {} => {"id":"8f3a2b1c"}
        other {} => {}
        get {"id":"8f3a2b1c"} => {}"#;
    Screen::saved(&crate::analysis::compare::tests::conversation(calls))
        .press("G E")
        .shows("│ test.toml")
        .export_to(&path)
        .shows("Exported");
    let text = std::fs::read_to_string(path).unwrap();
    assert!(text.contains("capture.id") && text.contains("{{id}}") && !text.contains("other"));
}

#[test]
fn a_link_in_a_recording_leads_to_its_read() {
    let link = |uri| json!({ "type": "resource_link", "uri": uri });
    let mut screen = Screen::saved(&format!(
        r#"0 client ask 1 resources/read {{"uri":"x://a"}}
           1 server result 1 {{"contents":[{{"uri":"x://a","text":"found"}}]}}
           2 client call 2 t
           3 server result 2 {}"#,
        json!({ "content": [link("x://b"), link("x://a")] })
    ));
    screen
        .press("enter enter")
        .shows("has no read of it")
        .press("j enter")
        .shows("found");
}

#[test]
fn a_large_result_is_laid_out_in_the_background_and_copied_only_within_limits() {
    let of_size = |size| blocks(json!([{ "type": "text", "text": "x".repeat(size) + "end" }]));
    of_size(100_000)
        .press("y")
        .shows("too large for some terminals");
    let mut screen = of_size(800_000);
    screen
        .settle()
        .press("G")
        .shows("end")
        .press("y")
        .shows("Not copied: 800.1 kB is too large");
    assert_eq!(screen.clipboard, None);
}

#[test]
fn what_is_copied_holds_no_credential_and_no_stray_flag() {
    let mut screen = Screen::saved(
        r#"0 client ask 1 tools/call {"name":"-t","arguments":{}}
           1 client ask 2 tools/call {"name":"t","arguments":{"n":1.0,"password":"hunter2-hunter2"}}"#,
    );
    assert!(!screen.copied("y").contains("hunter2"));
    screen
        .shows("Copied the message")
        .shows("without credentials");
    assert_eq!(
        screen.copied("Y"),
        r#"mcptick call t --args '{"n":1.0,"password":"'"${MCP_SECRET_1:?}"'"}' -- node 'my server.js'"#
    );
    screen
        .shows("set MCP_SECRET_1 first")
        .press("ctrl-y")
        .shows("not over HTTP");
    assert!(
        screen
            .copied("k Y")
            .starts_with(r#"mcptick request tools/call --params '{"name":"-t""#)
    );
}

#[test]
fn sorting_lists_the_slowest_call_first_and_keeps_the_selection_after() {
    let mut screen = Screen::saved(SESSION);
    let text = screen
        .press("o")
        .shows("slowest first")
        .hides("warming")
        .text();
    let rows = text
        .lines()
        .filter(|line| !line.starts_with(['│', '╭']) && !line.contains("play"));
    let ids = rows.filter_map(|row| row.split_once('→')?.1.split_whitespace().next());
    assert_eq!(ids.collect::<Vec<_>>(), ["3", "4", "1", "2"]);
    screen
        .shows("needle")
        .press("j j o")
        .shows("warming")
        .shows("protocolVersion");
}

#[test]
fn the_waterfall_zooms_on_the_selection_and_pans() {
    let mut screen = Screen::saved(SESSION);
    let fitted = screen.press("k").text();
    screen
        .press("} } }")
        .shows("zoomed")
        .shows("4.8s")
        .shows("‹")
        .shows("■›");
    screen.press("> >").hides("4.8s").press("< <").shows("4.8s");
    assert_eq!(screen.press("{ { {").text(), fitted);
    assert_eq!(screen.press("} > 0").text(), fitted);
}

#[test]
fn the_pane_with_the_focus_can_have_the_whole_screen() {
    let mut screen = Screen::saved(SESSION);
    screen
        .press("z")
        .shows("initialize")
        .hides("╭")
        .press("enter")
        .hides("initialize");
    screen
        .shows("Request")
        .press("2 j")
        .shows("echo")
        .hides("Definition");
    screen
        .press("tab")
        .shows("Adds.")
        .hides("echo")
        .press("esc")
        .shows("echo");
    screen
        .press("z 6")
        .shows("warming")
        .hides("Ask.")
        .press("5")
        .hides("First turn");
}

/// Two legacy clients that share an HTTP recording. Each lists `t` with another required key.
fn two_http_clients() -> String {
    let client = |number: u8, key: &str| {
        let tools = json!({ "tools": [{ "name": "t", "outputSchema": { "required": [key] } }] });
        format!(
            "0 client@{number}1 POST
             0 client@{number}1 ask 0 initialize {{}}
             0 server@{number}1 status 200 mcp-session-id={key}
             0 server@{number}1 result 0 {{$INITIALIZED}}
             0 client@{number}2 POST mcp-session-id={key}
             0 client@{number}2 ask 1 tools/list
             0 server@{number}2 result 1 {tools}"
        )
    };
    format!("{}\n{}", client(1, "a"), client(2, "b"))
}

#[test]
fn each_http_client_has_its_results_checked_by_its_own_list() {
    for (session_id, expected) in [("a", "✓ structuredContent"), ("b", "✗ structuredContent")] {
        let script = format!(
            r#"{}
               1 client@3 POST mcp-session-id={session_id}
               1 client@3 call 2 t
               2 server@3 result 2 {{"structuredContent":{{"a":1}}}}"#,
            two_http_clients()
        );
        Screen::saved(&script).press("enter").shows(expected);
    }
}

#[test]
fn a_copied_command_has_the_revision_of_its_own_client() {
    let script = format!(
        r#"{}
           1 client@3 POST mcp-protocol-version=2026-07-28
           1 client@3 ask 0 server/discover {{$META}}
           1 server@3 result 0 {{$CACHED}}
           2 client@4 POST mcp-session-id=a
           2 client@4 call 2 t"#,
        two_http_clients()
    );
    let command = Screen::saved(&script).copied("Y");
    assert!(command.contains("--protocol 2025-11-25"), "{command}");
}

#[test]
fn a_list_and_a_result_are_found_anywhere_in_a_batch() {
    let mut screen = Screen::saved(
        r#"0 client msg [{"jsonrpc":"2.0","id":1,"method":"tools/list"},{"jsonrpc":"2.0","id":2,"method":"prompts/list"}]
           1 server msg [{"jsonrpc":"2.0","id":1,"result":{"tools":[]}},{"jsonrpc":"2.0","id":2,"result":{"prompts":[{"name":"greet"}]}}]"#,
    );
    screen.shows("Prompts (1)").press("enter").shows("greet");
}
