//! Servers by name, from the config files of a scratch home.

use std::fs;
use std::io::{BufRead as _, BufReader, Write as _};
use std::net::TcpListener;
use std::sync::mpsc;

use serde_json::json;

use crate::support::{Sandbox, assert_mentions};

#[cfg(target_os = "macos")]
const SETTINGS: &str = "Library/Application Support";
#[cfg(not(target_os = "macos"))]
const SETTINGS: &str = ".config";
const ENV: &[(&str, &str)] = &[("WORD", "hunter2")];

/// Ways to save a text: as it is, with a BOM and CRLF, and as UTF-16 in both orders.
pub(crate) fn encodings(text: &str) -> [Vec<u8>; 4] {
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let little = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big = windows.encode_utf16().flat_map(u16::to_be_bytes).collect();
    [text.into(), windows.into(), little, big]
}

/// Writes a file, and creates the directories above it.
pub(crate) fn save(sandbox: &Sandbox, name: &str, contents: impl AsRef<[u8]>) {
    fs::create_dir_all(sandbox.path(name).parent().unwrap()).unwrap();
    sandbox.write(name, contents);
}

/// A sandbox in which `sh spy` is a server that writes its arguments, `$A` and `$B` to
/// the file `seen`.
fn sandbox_with_spy() -> Sandbox {
    let sandbox = Sandbox::new();
    let program = env!("CARGO_BIN_EXE_mcptick");
    sandbox.write(
        "spy",
        format!("printf %s \"$*|$A|$B\" >seen; exec '{program}' demo --serve"),
    );
    sandbox
}

/// Starts the server `target`, and returns the file `seen` that the server wrote.
#[track_caller]
fn seen(sandbox: &Sandbox, target: &str) -> String {
    sandbox.run_with(ENV, &format!("list {target}")).succeeds();
    fs::read_to_string(sandbox.path("seen")).unwrap()
}

fn json_config(key: &str, word: &str) -> String {
    format!(
        r#"{{"{key}": {{ // note
            "s": {{"command": "sh", "args": ["spy", "{word}",], "env": {{"A": "{word}", "B": 80}}}},
        }}, "history": "half of \ud83d"}}"#
    )
}

fn toml_config(key: &str, word: &str) -> String {
    format!(
        "[{key}.s]\ncommand = 'sh'\nargs = ['spy', '{word}']\nenv = {{ A = '{word}', B = 80 }}\n"
    )
}

#[test]
fn each_host_is_read_with_its_own_variables() {
    let desktop = format!("{SETTINGS}/Claude/claude_desktop_config.json");
    let code = format!("{SETTINGS}/Code/User/mcp.json");
    let cases = [
        (
            "claude-code",
            ".mcp.json",
            "mcpServers",
            "${WORD}-$WORD",
            "hunter2-$WORD",
        ),
        (
            "claude-code",
            ".claude.json",
            "mcpServers",
            "${UNSET:-else}",
            "else",
        ),
        (
            "claude-desktop",
            &desktop,
            "mcpServers",
            "${WORD}",
            "${WORD}",
        ),
        (
            "cursor",
            ".cursor/mcp.json",
            "mcpServers",
            "${env:WORD}${WORD}",
            "hunter2${WORD}",
        ),
        (
            "vscode",
            ".vscode/mcp.json",
            "servers",
            "${env:WORD}",
            "hunter2",
        ),
        ("vscode", &code, "servers", "é$", "é$"),
        (
            "codex",
            ".codex/config.toml",
            "mcp_servers",
            "${WORD}",
            "${WORD}",
        ),
        (
            "gemini",
            ".gemini/settings.json",
            "mcpServers",
            "$WORD/${WORD}$1",
            "hunter2/hunter2$1",
        ),
        (
            "mcptick",
            "data/config.toml",
            "servers",
            "${WORD}",
            "hunter2",
        ),
    ];
    for (host, file, key, written, value) in cases {
        let config = if file.ends_with("toml") {
            toml_config
        } else {
            json_config
        };
        for bytes in encodings(&config(key, written)) {
            let sandbox = sandbox_with_spy();
            save(&sandbox, file, bytes);
            assert_eq!(
                seen(&sandbox, &format!("{host}:s")),
                format!("{value}|{value}|80")
            );
            let recording = sandbox.recording();
            assert_eq!(recording.header()["name"], "s");
            assert!(!recording.to_string().contains("hunter2"), "{file}");
        }
    }
}

#[test]
fn flags_go_on_top_of_env_which_goes_on_top_of_the_env_file() {
    let sandbox = sandbox_with_spy();
    sandbox.write(
        ".env",
        "\u{feff}# note\r\nexport A=\"x\\ny\" # note\r\nB=file\r\n",
    );
    let config = |b| {
        let server = json!({"command": "sh", "args": ["spy", "${input:who}"], "env": {"B": b},
            "envFile": "${workspaceFolder}/.env", "cwd": "~"});
        let config =
            json!({"servers": {"tools": server}, "inputs": [{"id": "who", "default": "me"}]});
        save(&sandbox, ".vscode/mcp.json", config.to_string());
    };
    config("entry");
    assert_eq!(seen(&sandbox, "--server tools"), "me|x\ny|entry");
    sandbox.write(".env", "B=file\r# note\rA=\"x\\ny\"\r");
    assert_eq!(seen(&sandbox, "--server tools"), "me|x\ny|entry");
    config("${input:api-key}");
    sandbox
        .run("list tools tools")
        .fails(2, &["mcp.json:1", "MCPTICK_INPUT_API_KEY"]);
    assert_eq!(seen(&sandbox, "tools tools --env B=flag"), "me|x\ny|flag");
}

#[test]
fn only_different_definitions_are_ambiguous() {
    let sandbox = sandbox_with_spy();
    save(&sandbox, ".mcp.json", json_config("mcpServers", "${WORD}"));
    save(
        &sandbox,
        ".cursor/mcp.json",
        json_config("mcpServers", "${env:WORD}"),
    );
    assert_eq!(seen(&sandbox, "s"), "hunter2|hunter2|80");
    save(
        &sandbox,
        ".codex/config.toml",
        toml_config("mcp_servers", "codex"),
    );
    let phrases = [
        "HOST:NAME",
        "--config",
        "claude-code:s",
        ".mcp.json:2",
        "config.toml:1",
    ];
    sandbox.run_with(ENV, "list s").fails(2, &phrases);
    assert_eq!(
        seen(&sandbox, "s --config .codex/config.toml"),
        "codex|codex|80"
    );
}

#[test]
fn claude_code_has_servers_for_this_project() {
    let sandbox = sandbox_with_spy();
    let servers = |word| json!({"mcpServers": {"s": {"command": "sh", "args": ["spy", word]}}});
    let mut config = servers("user");
    let here = sandbox.path("").canonicalize().unwrap();
    config["projects"] =
        json!({here.to_str().unwrap(): servers("here"), "/other": servers("other")});
    sandbox.write(".claude.json", config.to_string());
    assert_eq!(seen(&sandbox, "s"), "here||");
}

#[test]
fn a_broken_entry_is_explained_and_hides_no_other() {
    let cases: [(_, &[_]); 7] = [
        (json!("hunter2"), &["\"bad\" must be a table"]),
        (
            json!({"env": {"A": "hunter2"}}),
            &["no \"command\" or \"url\""],
        ),
        (
            json!({"command": "sh", "args": "hunter2"}),
            &["\"args\" must be a list of strings"],
        ),
        (
            json!({"command": "sh", "env": {"A": ["hunter2"]}}),
            &["\"A\" must be a string"],
        ),
        (
            json!({"command": "sh", "envFile": "env"}),
            &["env:2", "NAME=VALUE"],
        ),
        (
            json!({"url": "hunter2", "type": "ws"}),
            &["stdio, http or sse"],
        ),
        (json!({"url": "hunter2"}), &["not a valid URL"]),
    ];
    let sandbox = sandbox_with_spy();
    sandbox.write("env", "A=1\nB='hunter2\n");
    for (entry, phrases) in cases {
        let good = json!({"command": "sh", "args": ["spy"]});
        sandbox.write(
            ".mcp.json",
            format!("{{\"mcpServers\": {{\n\"bad\": {entry},\n\"good\": {good}}}}}"),
        );
        let outcome = sandbox.run("list bad");
        outcome.fails(2, &[phrases, &[".mcp.json:2"]].concat());
        assert!(!outcome.stderr.contains("hunter2"), "{}", outcome.stderr);
        sandbox.run("list good").succeeds();
    }
    sandbox
        .run("list godo")
        .fails(2, &["no server is named \"godo\"", "did you mean \"good\""]);
    sandbox
        .run("list ./app")
        .fails(2, &["bad, good", "put -- before it"]);
    sandbox.write("bare.json", r#"{"good": {"comand": "sh"}}"#);
    sandbox
        .run("list good --config bare.json")
        .fails(2, &["the file has no entry with a \"command\" or \"url\""]);
}

#[test]
fn a_broken_file_is_explained_and_hides_no_other() {
    let deep = format!("\n{}", "[".repeat(100_000));
    let cases: [(_, &[u8]); 5] = [
        (".mcp.json", b"{\n\"a\": \"hunter2\" \"b\": 1}"),
        (".mcp.json", b"{\n\"a\": \"hunter2\xe9\"}"),
        (".mcp.json", b"{\n\"mcpServers\": [\"hunter2\"]}"),
        (".mcp.json", deep.as_bytes()),
        (".codex/config.toml", b"[mcp_servers.x]\ncommand = hunter2"),
    ];
    for (file, bytes) in cases {
        let sandbox = sandbox_with_spy();
        save(&sandbox, file, bytes);
        save(&sandbox, ".cursor/mcp.json", json_config("mcpServers", ""));
        let outcome = sandbox.run("list s");
        outcome.succeeds();
        assert_mentions(&outcome.stderr, &[&format!("{file}:2: ")]);
        assert!(!outcome.stderr.contains("hunter2"), "{}", outcome.stderr);
    }
}

#[test]
fn an_http_server_gets_its_headers_and_the_recording_no_values() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/${{WORD}}/mcp", listener.local_addr().unwrap());
    let (sender, heads) = mpsc::channel();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            _ = sender.send(
                lines
                    .take_while(|line| !line.is_empty())
                    .collect::<Vec<_>>()
                    .join("\n"),
            );
            _ = stream
                .write_all(b"HTTP/1.1 403 No\r\ncontent-length: 0\r\nconnection: close\r\n\r\n");
        }
    });
    let sandbox = Sandbox::new();
    let config = format!(
        "[servers.web]\nurl = '{url}'\nbearer_token_env_var = 'WORD'\n\
         env_http_headers = {{ X-Word = 'WORD' }}\nheaders = {{ X-Team = 'old' }}"
    );
    save(&sandbox, "data/config.toml", config);
    sandbox
        .run_with(ENV, "list web -H 'x-team: new'")
        .fails(3, &[]);
    let head = heads.recv().unwrap();
    assert_mentions(
        &head,
        &[
            "/hunter2/mcp",
            "Bearer hunter2",
            "x-word: hunter2",
            "x-team: new",
        ],
    );
    assert!(!head.contains("old"), "{head}");
    let recording = sandbox.recording();
    assert_eq!(recording.header()["url"], url);
    assert!(!recording.to_string().contains("hunter2"), "{recording}");
    for line in ["logout web", "logout --server web"] {
        assert_mentions(sandbox.run_with(ENV, line).succeeds(), &["No tokens", &url]);
    }

    let with_helper = |helper: &str| {
        let entry = json!({"type": "http", "url": url, "headers": {"X-Who": "entry"},
            "headersHelper": helper});
        sandbox.write(
            ".mcp.json",
            json!({"mcpServers": {"helped": entry}}).to_string(),
        );
        sandbox.run_with(ENV, "list helped")
    };
    with_helper(r#"echo "{\"X-Who\": \"$CLAUDE_CODE_MCP_SERVER_NAME\"}""#).fails(3, &[]);
    assert_mentions(&heads.try_iter().last().unwrap(), &["x-who: helped"]);
    with_helper("exit 7").fails(2, &[".mcp.json:1", "headersHelper failed"]);
    let outcome = with_helper("echo hunter2");
    outcome.fails(2, &["JSON object"]);
    assert!(!outcome.stderr.contains("hunter2"), "{}", outcome.stderr);
    sandbox.run_with(ENV, "logout helped").succeeds();
}

#[test]
fn a_wrapped_server_is_started_without_the_proxy() {
    let sandbox = sandbox_with_spy();
    sandbox.write(".mcp.json", json_config("mcpServers", "x"));
    sandbox.run("wrap s").succeeds();
    assert!(
        !sandbox.path("seen").exists(),
        "reading a config runs nothing"
    );
    assert_eq!(seen(&sandbox, "s"), "x|x|80");
    assert_eq!(
        sandbox.recording().header()["command"],
        json!(["sh", "spy", "x"])
    );
}

#[test]
fn only_our_own_file_refuses_an_unset_variable() {
    let sandbox = sandbox_with_spy();
    save(
        &sandbox,
        "data/config.toml",
        toml_config("servers", "${UNSET}"),
    );
    sandbox
        .run("list s")
        .fails(2, &["UNSET is not set", "export"]);
    sandbox.write(".mcp.json", json_config("mcpServers", "${UNSET}"));
    let outcome = sandbox.run("list claude-code:s");
    outcome.succeeds();
    assert_mentions(&outcome.stderr, &[".mcp.json:2", "UNSET is not set"]);
    assert_eq!(seen(&sandbox, "claude-code:s"), "${UNSET}|${UNSET}|80");
}

#[test]
fn a_file_that_several_hosts_read_is_not_ambiguous() {
    let sandbox = sandbox_with_spy();
    let servers = |word| json!({"mcpServers": {"s": {"command": "sh", "args": ["spy", word]}}});
    let here = sandbox.path("").canonicalize().unwrap();
    let state = json!({"projects": {here.to_str().unwrap(): servers("local")}});
    sandbox.write(".claude.json", state.to_string());
    sandbox.write(".mcp.json", servers("project").to_string());
    assert_eq!(seen(&sandbox, "s"), "local||");
    for target in ["copilot:s", "vscode:s", "s --as copilot"] {
        assert_eq!(seen(&sandbox, target), "project||", "{target}");
    }
    sandbox.write("plugin.json", servers("bare")["mcpServers"].to_string());
    assert_eq!(seen(&sandbox, "s --config plugin.json"), "bare||");
}

#[test]
fn as_a_host_a_server_gets_the_environment_of_that_host() {
    let sandbox = Sandbox::new();
    let (spy, seen) = (sandbox.path("spy"), sandbox.path("seen"));
    let (spy, program) = (spy.to_str().unwrap(), env!("CARGO_BIN_EXE_mcptick"));
    let script = format!(
        "echo \"${{PWD##*/}}|$A|$MY_TOKEN|$PYTHONPATH|${{PATH##*:}}\" >'{}'; \
         exec '{program}' demo --serve",
        seen.display()
    );
    sandbox.write("spy", script);
    fs::create_dir(sandbox.path("dir")).unwrap();
    let entry = |mut more: serde_json::Value| {
        more["command"] = json!("sh");
        more["args"] = json!([spy]);
        more
    };
    let claude = json!({"mcpServers": {"claude": entry(json!({"cwd": "dir"}))}});
    sandbox.write(".mcp.json", claude.to_string());
    let env = json!({"PYTHONPATH": "lib", "MY_TOKEN": "$MY_TOKEN"});
    let gemini = json!({"mcpServers": {"gemini": entry(json!({"env": env}))}});
    save(&sandbox, ".gemini/settings.json", gemini.to_string());
    let env = json!({"A": null, "PATH": "/more"});
    let vscode = json!({"servers": {"code": entry(json!({"env": env}))}});
    save(&sandbox, ".vscode/mcp.json", vscode.to_string());
    let codex = format!("[mcp_servers.codex]\ncommand = 'sh'\nargs = ['{spy}']\nenv_vars = ['A']");
    save(&sandbox, ".codex/config.toml", codex);

    let env = [
        ("A", "a"),
        ("MY_TOKEN", "hunter2"),
        ("PATH", "/bin:/usr/bin:/mine"),
    ];
    let here = sandbox.path("").canonicalize().unwrap();
    let here = here.file_name().unwrap().to_str().unwrap();
    // The arguments, what the server saw, and a part of stderr.
    for (target, expected, note) in [
        ("--as claude-code -- sh SPY", "HERE|a|hunter2||/mine", ""),
        ("--as codex -- sh SPY", "HERE||||/mine", "MY_TOKEN"),
        ("--as codex --env A=flag -- sh SPY", "HERE|flag|||/mine", ""),
        (
            "--as gemini -- sh SPY",
            "HERE|a|||/mine",
            "1 variable: MY_TOKEN",
        ),
        ("--as claude-desktop -- sh SPY", "||||/sbin", "runs in /"),
        (
            "--as claude-desktop --cwd dir -- sh SPY",
            "dir||||/sbin",
            "PATH=",
        ),
        ("codex", "HERE|a|hunter2||/mine", ""),
        ("codex --as codex", "HERE|a|||/mine", ""),
        (
            "claude",
            "dir|a|hunter2||/mine",
            "Claude Code ignores \"cwd\"",
        ),
        ("claude --as claude-code", "HERE|a|hunter2||/mine", ""),
        ("claude --as codex", "dir||||/mine", ""),
        ("gemini", "HERE|a|hunter2|lib|/mine", ""),
        (
            "gemini --as gemini",
            "HERE|a|hunter2||/mine",
            "ignores \"PYTHONPATH\"",
        ),
        ("code", "HERE||hunter2||/more", ""),
    ] {
        let line = format!("list prompts {}", target.replace("SPY", spy));
        let outcome = sandbox.run_with(&env, &line);
        outcome.succeeds();
        let found = fs::read_to_string(&seen).unwrap();
        assert_eq!(found.trim_end(), expected.replace("HERE", here), "{target}");
        assert_mentions(&outcome.stderr, &[note]);
        assert!(!outcome.stderr.contains("hunter2"), "{}", outcome.stderr);
    }
}
