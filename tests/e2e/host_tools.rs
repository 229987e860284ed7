//! `list --as` and the doctor's table: the tools as each host hands them to its model.

use serde_json::{Value, json};

use crate::support::{Sandbox, Server, assert_mentions};

/// A server whose second page has a tool that most hosts give the name of the first tool.
fn server() -> Server {
    Server::sh(
        r#"tool() { printf '{"name":"%s","description":"Reads","inputSchema":{"type":"object"}}' "$1"; }
        while receive; do case $line in
          *'"initialize"'*) answer '{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"own","version":"1"}}' ;;
          *'"ping"'*) answer '{}' ;;
          *'"cursor"'*) answer '{"tools":['"$(tool files_read)"']}' ;;
          *tools/list*) answer '{"tools":['"$(tool files.read)"'],"nextCursor":"2"}' ;;
          *notifications/*) ;;
          *) refuse '{"code":-32601,"message":"Method not found"}' ;;
        esac; done"#,
    )
}

#[test]
fn list_as_json_has_only_what_the_model_gets() {
    let outcome = Sandbox::new().run(&format!(
        "list --as opencode --name notes --json {}",
        server()
    ));
    let printed: Value = serde_json::from_str(outcome.succeeds()).unwrap();
    let schema = json!({ "type": "object", "properties": {}, "additionalProperties": false });
    let tool = json!({ "name": "notes_files_read", "description": "Reads", "inputSchema": schema });
    assert_eq!(printed, json!({ "tools": [tool] }));
    assert_mentions(&outcome.stderr, &["1 of 2 tools", "dropped  files.read"]);
}

#[test]
fn list_as_says_why_a_tool_is_dropped_and_which_name_it_assumes() {
    let outcome = Sandbox::new().run(&format!("list --as gemini {}", server()));
    assert_mentions(
        outcome.succeeds(),
        &[
            "mcp_own_files.read  Reads",
            "dropped  files_read",
            "reads only the first",
        ],
    );
    assert_mentions(&outcome.stderr, &["\"own\"", "--name"]);
}

#[test]
fn list_as_declares_the_capabilities_of_the_host() {
    let sandbox = Sandbox::new();
    sandbox
        .run(&format!("list --as opencode {}", server()))
        .succeeds();
    let recording = sandbox.recording();
    let declared = &recording.sent("initialize")[0]["params"]["capabilities"];
    assert_eq!(*declared, json!({ "roots": {} }));
}

#[test]
fn the_doctor_shows_each_tool_against_each_host() {
    let outcome = Sandbox::new().run(&format!("doctor --protocol 2025-06-18 {}", server()));
    let row = |start: &str| {
        let mut lines = outcome.succeeds().lines().map(str::trim);
        let line = lines.find(|line| line.starts_with(start)).unwrap();
        Vec::from_iter(line.split_whitespace().skip(1)).join(" ")
    };
    assert_eq!(
        row("Tool "),
        "claude-code codex gemini opencode vscode cursor* claude-desktop*"
    );
    assert_eq!(
        row("files.read"),
        "changed changed ok dropped changed ok dropped"
    );
    assert_eq!(
        row("files_read"),
        "dropped changed dropped ok changed ok ok"
    );
    assert_mentions(
        outcome.succeeds(),
        &["2 tools whose definitions take 150 B"],
    );
}

#[test]
fn list_as_applies_the_lists_of_tools_in_the_hosts_own_entry() {
    let sandbox = Sandbox::new();
    let listed = |host: &str, lists: Value| {
        let mut entry =
            json!({ "command": env!("CARGO_BIN_EXE_mcptick"), "args": ["demo", "--serve"] });
        let members = entry.as_object_mut().unwrap();
        members.extend(lists.as_object().unwrap().clone());
        std::fs::create_dir_all(sandbox.path(".gemini")).unwrap();
        let config = json!({ "mcpServers": { "s": entry } });
        sandbox.write(".gemini/settings.json", config.to_string());
        let outcome = sandbox.run(&format!("list --as {host} --json gemini:s"));
        let printed: Value = serde_json::from_str(outcome.succeeds()).unwrap();
        let tools = printed["tools"].as_array().unwrap().iter();
        let names = Vec::from_iter(tools.map(|tool| tool["name"].as_str().unwrap().to_owned()));
        (names, outcome.stderr.clone())
    };
    let lists = json!({ "includeTools": ["echo(text)", "slow-sum"], "excludeTools": ["slow-sum"] });
    let (names, notes) = listed("gemini", lists);
    assert_eq!(names, ["mcp_s_echo"]);
    assert_mentions(
        &notes,
        &["dropped  slow-sum: the server's entry has the tool in excludeTools"],
    );

    let (names, _) = listed("codex", json!({ "disabled_tools": ["echo"] }));
    assert!(names.contains(&"mcp__s__echo".to_owned()));
}

#[test]
fn list_as_prints_each_note_once() {
    let outcome = Sandbox::new().run(&format!("list --as claude-desktop {}", server()));
    outcome.succeeds();
    assert_eq!(outcome.stderr.matches("as in Claude Desktop").count(), 1);
}
