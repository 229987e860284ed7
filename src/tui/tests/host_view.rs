//! The Tools tab and a result, as a host hands them to its model.

use super::*;

const SESSION: &str = r#"
    modern opencode
    10 client ask 1 tools/list
    11 server result 1 {"tools":[{"name":"files.read","description":"Reads","inputSchema":{"type":"object"}},{"name":"files_read","description":"Also␣reads","inputSchema":{"type":"object"}}]}
    12 client call 2 files_read
    13 server result 2 {"content":[{"type":"text","text":"as␣prose"}],"structuredContent":{"form":"structured"}}"#;

#[test]
fn the_tools_are_shown_as_the_own_host_first_and_as_written_last() {
    let mut screen = Screen::saved(SESSION);
    screen
        .press("2 A")
        .shows("Tools as opencode")
        .shows("✗ files.read")
        .shows("The model does not get this tool.")
        .press("j")
        .shows(r#""name": "server_files_read""#);
    screen
        .press("A")
        .shows("Tools as Claude Code")
        .shows("~ mcp__server__files_read")
        .shows("✗ files_read");
    screen.press("A A A A A").shows("second-hand");
    screen.press("A").hides("Tools as").shows("Also reads");
}

#[test]
fn a_result_is_shown_with_only_the_parts_that_the_model_gets() {
    let mut screen = Screen::saved(SESSION);
    screen.press("G enter").shows("as prose").shows(r#""form""#);
    screen
        .press("A")
        .shows("as opencode")
        .shows("as prose")
        .hides(r#""form""#);
    screen
        .press("A")
        .shows("as Claude Code")
        .hides("as prose")
        .shows(r#""form""#);
}
