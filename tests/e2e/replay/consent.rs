//! A recording's own server is used only if the user agrees.

use super::{greeted, replays_clean};
use crate::support::{HttpServer, Sandbox};

/// Its server leaves a file behind, and has a terminal escape in its command.
fn suspicious() -> Sandbox {
    greeted(r#"header "command":["touch","ran","\u001b[2K"]"#)
}

#[test]
fn without_a_terminal_it_takes_yes() {
    let sandbox = suspicious();
    let refusal = sandbox.run("replay old.jsonl");
    assert!(
        !refusal
            .fails(2, &["touch ran", "[2K", "--yes"])
            .contains('\u{1b}')
    );
    assert!(!sandbox.path("ran").exists());
    sandbox
        .run("replay old.jsonl --yes")
        .exits(3, &["touch ran"]);
    assert!(sandbox.path("ran").exists());
}

#[test]
fn on_a_terminal_it_asks_and_no_is_the_default() {
    let sandbox = suspicious();
    for (answer, code) in [("\r", 2), ("y\r", 3)] {
        let mut terminal = sandbox.start_on_terminal("replay old.jsonl");
        terminal.wait_for(&["[y/N]"]);
        terminal.wait_for(&["touch ran"]);
        assert!(!sandbox.path("ran").exists());
        terminal.press(answer);
        terminal.finish(code);
        assert_eq!(sandbox.path("ran").exists(), code == 3);
    }
}

#[test]
fn a_recorded_url_is_used_unless_its_credentials_were_masked() {
    let server = HttpServer::demo("/mcp");
    let sandbox = Sandbox::new();
    sandbox
        .run(&format!(
            "list --protocol legacy --record old.jsonl {server}"
        ))
        .succeeds();
    sandbox
        .run("replay old.jsonl")
        .fails(2, &[&server.to_string()]);
    replays_clean(&sandbox, "--yes");

    sandbox
        .run(&format!(
            "list -H 'X-Api-Key: secret' --record key.jsonl {server}"
        ))
        .succeeds();
    sandbox
        .run("replay key.jsonl --yes")
        .fails(2, &["masked", "TARGET"]);
    sandbox
        .run(&format!("replay key.jsonl {server}"))
        .succeeds();
}

#[test]
fn a_masked_command_needs_a_target() {
    let sandbox = greeted(r#"header "command":["touch","ran","--token=[redacted:f52fbd]"]"#);
    sandbox
        .run("replay old.jsonl --yes")
        .fails(2, &["masked", "TARGET"]);
}
