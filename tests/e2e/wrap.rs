//! `wrap` and `unwrap`, on the config files of a scratch home, and mcptick in a package manager's cache.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt as _, PermissionsExt as _, chown, symlink};

use serde_json::{Value, json};

use crate::servers::{encodings, save};
use crate::support::{MCPTICK, Sandbox, assert_mentions};

const JSON: &str = r#"{
	// é
	"mcpServers": {
		"a": {"command": "no\u0064e", "args": [ /* x */ "a.js", "--", 80,]},
		"b": {
			"args": [
				// first
				"b.js" // last
			],
			"command": "node"
		},
		"c": {
			"command": "c" // bare
		},
		"d": {"command":"d","args":[ ]}
	},
}"#;
const TOML: &str = r#"# é
[mcp_servers]
a = { command = 'C:\node' }
b . command = "b" # dotted

[mcp_servers.c]
  args = [
    'c.js', # last
  ]
  command = """node"""

[mcp_servers."d"]
command = "d""#;
const OPENCODE: &str = r#"{"mcp": {
  "a": {"type": "local", "command": ["a"]},
  "b": {"type": "local", "command": [
    // first
    "b", "--", "{env:B}",
  ]},
  "servers": {"c": {"command":["c","x"]}, "d": {"command": [ "d" ]}}
}}"#;
const ZED: &str = r#"{"context_servers": {
  "a": {"command": {"path": "a", "args": ["x"]}},
  "b": {"command": {
    "path": "b"
  }},
  "c": {"command": "c"},
  "d": {"command": "d", "args": []},
}}"#;
const BARE: &str = r#"{"a": {"command": "a"}, "b": {"command": "b"},
"c": {"command": "c"}, "d": {"command": "d"}}"#;

#[test]
fn unwrapping_in_any_order_restores_every_byte() {
    for (file, text) in [
        (".cursor/mcp.json", JSON),
        (".codex/config.toml", TOML),
        ("any.toml", TOML),
        ("opencode.jsonc", OPENCODE),
        (".zed/settings.json", ZED),
        (".github/mcp.json", BARE),
    ] {
        for (bytes, order) in encodings(text)
            .into_iter()
            .zip(["abcd", "dcba", "bdac", "cadb"])
        {
            let sandbox = Sandbox::new();
            save(&sandbox, file, &bytes);
            let run = |verb, name, expected: &str| {
                let outcome = sandbox.run(&format!("{verb} {name} --config {file}"));
                assert_mentions(outcome.succeeds(), &[expected]);
                fs::read(sandbox.path(file)).unwrap()
            };
            for name in "abcd".chars() {
                let wrapped = run("wrap", name, "Wrapped");
                assert_eq!(run("wrap", name, "already wrapped"), wrapped);
                let count = |wanted| wrapped.iter().filter(|byte| **byte == wanted).count();
                assert!(
                    count(b'\r') == 0 || count(b'\r') == count(b'\n'),
                    "mixed line endings"
                );
            }
            for name in order.chars() {
                run("unwrap", name, "Unwrapped");
            }
            assert_eq!(run("unwrap", 'a', "not wrapped"), bytes, "{file} {order}");
        }
    }
}

#[test]
fn wrapping_is_shown_backed_up_and_keeps_links_and_permissions() {
    let sandbox = Sandbox::new();
    let server = json!({"command": "node", "args": ["${UNSET}", "--token", "hunter2"]});
    let original = json!({"mcpServers": {"s": server}}).to_string();
    sandbox.write("real.json", &original);
    fs::set_permissions(sandbox.path("real.json"), Permissions::from_mode(0o640)).unwrap();
    symlink("real.json", sandbox.path(".mcp.json")).unwrap();

    let outcome = sandbox.run("wrap s");
    assert_mentions(
        outcome.succeeds(),
        &[".mcp.json:1", "- node", "proxy --name s", "[redacted:"],
    );
    assert!(!outcome.stdout.contains("hunter2"));
    let wrapped: Value =
        serde_json::from_slice(&fs::read(sandbox.path("real.json")).unwrap()).unwrap();
    let args = json!([
        "proxy",
        "--name",
        "s",
        "--record",
        sandbox.path("data/recordings/"),
        "--",
        "node",
        "${UNSET}",
        "--token",
        "hunter2"
    ]);
    assert_eq!(
        wrapped["mcpServers"]["s"],
        json!({"command": env!("CARGO_BIN_EXE_mcptick"), "args": args})
    );

    let backup = fs::read_dir(sandbox.path("data/backups"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    assert_eq!(fs::read_to_string(&backup).unwrap(), original);
    let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!(
        (mode(backup), mode(sandbox.path("real.json"))),
        (0o600, 0o640)
    );
    assert!(sandbox.path(".mcp.json").is_symlink());
}

#[test]
fn unwrapping_keeps_what_changed_since_and_needs_no_backup() {
    let sandbox = Sandbox::new();
    let read = || {
        serde_json::from_slice::<Value>(&fs::read(sandbox.path(".claude.json")).unwrap()).unwrap()
    };
    sandbox.write(
        ".claude.json",
        r#"{"mcpServers":{"a":{"command":"a"},"b":{"command":"b"}}}"#,
    );
    sandbox.run("wrap a").succeeds();
    sandbox.run("wrap b").succeeds();
    let mut config = read();
    config["starts"] = json!(7);
    config["mcpServers"]["a"]["args"]
        .as_array_mut()
        .unwrap()
        .push(json!("--new"));
    sandbox.write(".claude.json", format!("{config:#}"));
    fs::remove_dir_all(sandbox.path("data")).unwrap();
    sandbox.run("unwrap a").succeeds();
    sandbox.run("unwrap b").succeeds();
    let servers = json!({"a": {"command": "a", "args": ["--new"]}, "b": {"command": "b"}});
    assert_eq!(read(), json!({"mcpServers": servers, "starts": 7}));
}

#[test]
fn null_for_args_counts_as_none_and_is_restored() {
    let sandbox = Sandbox::new();
    let config = r#"{"mcpServers":{"s":{"args":null,"command":"x"}}}"#;
    sandbox.write(".mcp.json", config);
    assert_mentions(sandbox.run("wrap s").succeeds(), &["- x\n", " -- x\n"]);
    sandbox.run("unwrap s").succeeds();
    assert_eq!(
        fs::read_to_string(sandbox.path(".mcp.json")).unwrap(),
        config
    );
}

#[test]
fn what_cannot_be_wrapped_is_left_alone() {
    let sandbox = Sandbox::new();
    let web = json!({"url": "https://example.com/v1/mcp?key=hunter2"});
    let config = json!({"mcpServers": {"web": web, "twin": {"command": "x"}}}).to_string();
    sandbox.write(".mcp.json", &config);
    save(
        &sandbox,
        ".codex/config.toml",
        "[mcp_servers.twin]\ncommand = 'x'",
    );
    save(
        &sandbox,
        "data/config.toml",
        "[servers.ours]\ncommand = 'x'",
    );

    let outcome = sandbox.run("wrap web");
    let steps = [
        "proxy --name web --listen 127.0.0.1:8425 'https://example.com/v1/mcp?",
        "http://127.0.0.1:8425/v1/mcp?",
    ];
    assert_mentions(outcome.succeeds(), &steps);
    assert!(!outcome.stdout.contains("hunter2"));
    sandbox
        .run("wrap twin")
        .fails(2, &["ambiguous", "claude-code:twin", "codex:twin"]);
    sandbox.run("wrap ours").fails(2, &["no host reads"]);
    fs::set_permissions(sandbox.path(".mcp.json"), Permissions::from_mode(0o444)).unwrap();
    sandbox
        .run("wrap claude-code:twin")
        .fails(2, &["read-only"]);
    assert_eq!(
        fs::read_to_string(sandbox.path(".mcp.json")).unwrap(),
        config
    );
}

#[test]
fn the_entry_names_the_path_by_which_mcptick_was_called() {
    for (call, expected) in [
        ("PATH=$PWD/other:$PWD/bin:$PATH mcptick", "bin/mcptick"),
        ("PATH=bin:$PATH mcptick", "bin/mcptick"),
        ("./bin/mcptick", "bin/mcptick"),
        ("$PWD/bin/mt", "bin/mt"),
        ("cd other; ../bin/mcptick", "bin/mcptick"),
        ("cd current; ./mcptick", "current/mcptick"),
    ] {
        let sandbox = Sandbox::new();
        let config = r#"{"mcpServers":{"s":{"command":"x"}}}"#;
        sandbox.write(".mcp.json", config);
        save(&sandbox, "other/mcptick", "a file that is not executable");
        fs::create_dir(sandbox.path("bin")).unwrap();
        symlink(MCPTICK, sandbox.path("bin/mcptick")).unwrap();
        symlink(MCPTICK, sandbox.path("bin/mt")).unwrap();
        symlink("bin", sandbox.path("current")).unwrap();
        let script = format!("{call} wrap s --config ~/.mcp.json");
        sandbox.run_program(sandbox.shell(&script)).succeeds();

        let read = || fs::read_to_string(sandbox.path(".mcp.json")).unwrap();
        let wrapped: Value = serde_json::from_str(&read()).unwrap();
        let expected = sandbox.path("").canonicalize().unwrap().join(expected);
        assert_eq!(
            wrapped["mcpServers"]["s"]["command"],
            json!(expected),
            "{call}"
        );
        let again = sandbox.run_program(sandbox.shell(&script));
        assert_mentions(again.succeeds(), &["already wrapped"]);

        assert_mentions(sandbox.run("wrap s").succeeds(), &["Wrapped"]);
        let rewrapped: Value = serde_json::from_str(&read()).unwrap();
        assert_eq!(rewrapped["mcpServers"]["s"]["command"], MCPTICK, "{call}");
        assert_eq!(
            rewrapped["mcpServers"]["s"]["args"],
            wrapped["mcpServers"]["s"]["args"]
        );
        assert_mentions(sandbox.run("unwrap s").succeeds(), &["Unwrapped"]);
        assert_eq!(read(), config);
    }
}

/// Makes `path` a name of the program, as a package manager would. `.mcp.json` gets one server.
fn install_package(sandbox: &Sandbox, path: &str) {
    let path = sandbox.path(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    symlink(MCPTICK, path).unwrap();
    sandbox.write(".mcp.json", ONE_SERVER);
}

const ONE_SERVER: &str = r#"{"mcpServers":{"s":{"command":"echo","args":["served"]}}}"#;

#[test]
fn an_entry_works_after_the_package_managers_cache_is_deleted() {
    for path in [
        "cache/1f/node_modules/mcptick-linux-x64/bin/mcptick",
        "cache/venv/bin/mcptick",
    ] {
        let sandbox = Sandbox::new();
        install_package(&sandbox, path);
        save(&sandbox, "cache/venv/pyvenv.cfg", "");
        let wrap = || sandbox.run_program(sandbox.shell(&format!("{path} wrap s")));
        assert_mentions(wrap().succeeds(), &["Wrapped", "Copied mcptick"]);
        assert!(!wrap().succeeds().contains("Copied"));
        sandbox.write("data/bin/mcptick", "an older version");
        assert_mentions(wrap().succeeds(), &["already wrapped", "Copied mcptick"]);
        fs::remove_dir_all(sandbox.path("cache")).unwrap();

        let config: Value = serde_json::from_str(&text_of(&sandbox, ".mcp.json")).unwrap();
        let entry = &config["mcpServers"]["s"];
        let mut server = sandbox.program(entry["command"].as_str().unwrap());
        let args = entry["args"].as_array().unwrap();
        server.args(args.iter().map(|arg| arg.as_str().unwrap()));
        assert_eq!(sandbox.run_program(server).succeeds(), "served\n");
        sandbox.run("unwrap s").succeeds();
        assert_eq!(text_of(&sandbox, ".mcp.json"), ONE_SERVER);
    }
}

#[test]
fn under_uvx_a_server_gets_the_users_own_python() {
    for (variables, expected) in [
        ("UV=uv", "user"),
        ("UV=uv VIRTUAL_ENV=$HOME/user", "user"),
        // As under `uv run`, and in a container that has put the environment on `PATH` itself.
        ("UV=uv VIRTUAL_ENV=$HOME/tool", "tool"),
        ("", "tool"),
    ] {
        let sandbox = Sandbox::new();
        install_package(&sandbox, "tool/bin/mcptick");
        save(&sandbox, "tool/pyvenv.cfg", "");
        fs::create_dir_all(sandbox.path("user/bin")).unwrap();
        symlink("/bin/sh", sandbox.path("tool/bin/python")).unwrap();
        symlink("/bin/sh", sandbox.path("user/bin/python")).unwrap();
        let script = format!(
            "{variables} PATH=$HOME/tool/bin:$HOME/user/bin:$PATH \
             mcptick proxy -- sh -c 'command -v python'"
        );
        let outcome = sandbox.run_program(sandbox.shell(&script));
        assert_mentions(outcome.succeeds(), &[&format!("{expected}/bin/python")]);
    }
}

#[test]
fn no_entry_changes_if_the_program_cannot_be_copied() {
    let sandbox = Sandbox::new();
    install_package(&sandbox, "node_modules/mcptick");
    save(&sandbox, "data/bin", "a file in place of the directory");
    let script = "node_modules/mcptick wrap s 2>&1; echo exit $?";
    let outcome = sandbox.run_program(sandbox.shell(script));
    assert_mentions(outcome.succeeds(), &["cannot copy mcptick", "exit 2"]);
    assert_eq!(text_of(&sandbox, ".mcp.json"), ONE_SERVER);
}

#[test]
fn wrapping_with_another_copy_keeps_the_proxys_flags() {
    let sandbox = Sandbox::new();
    let entry = |program: &str| {
        let args = ["proxy", "--redact", "--", "x"];
        json!({"mcpServers": {"s": {"command": program, "args": args}}}).to_string()
    };
    sandbox.write(".mcp.json", entry("/old/mcptick"));
    sandbox.run("wrap s").succeeds();
    assert_eq!(
        fs::read_to_string(sandbox.path(".mcp.json")).unwrap(),
        entry(MCPTICK)
    );
}

#[test]
fn the_file_and_its_backup_belong_to_the_files_owner() {
    let sandbox = Sandbox::new();
    sandbox.write(".mcp.json", r#"{"mcpServers":{"s":{"command":"x"}}}"#);
    // Only root can give files away, as under `sudo`. Anybody else tests with their own.
    if rustix::process::geteuid().is_root() {
        for name in ["", ".mcp.json"] {
            chown(sandbox.path(name), Some(4321), Some(8765)).unwrap();
        }
    }
    let owner = |path| {
        fs::metadata(path)
            .map(|file| (file.uid(), file.gid()))
            .unwrap()
    };
    let expected = owner(sandbox.path(".mcp.json"));
    for command in ["wrap s", "unwrap s"] {
        sandbox.run(command).succeeds();
        assert_eq!(owner(sandbox.path(".mcp.json")), expected, "{command}");
    }
    let backup = fs::read_dir(sandbox.path("data/backups"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap();
    for path in [
        backup.path(),
        sandbox.path("data/backups"),
        sandbox.path("data"),
    ] {
        assert_eq!(owner(path), expected);
    }
}

fn text_of(sandbox: &Sandbox, file: &str) -> String {
    fs::read_to_string(sandbox.path(file)).unwrap()
}

#[test]
fn several_names_are_wrapped_together_or_not_at_all() {
    let sandbox = Sandbox::new();
    save(&sandbox, ".cursor/mcp.json", JSON);
    let debugged = json!({"command": "node", "dev": {"debug": {"type": "node"}}});
    let vscode = json!({"servers": {"debugged": debugged}}).to_string();
    save(&sandbox, ".vscode/mcp.json", vscode);
    sandbox
        .run("wrap a b nobody")
        .fails(2, &["no server is named"]);
    sandbox.run("wrap a b debugged").fails(2, &["dev.debug"]);
    assert_eq!(text_of(&sandbox, ".cursor/mcp.json"), JSON);
    let outcome = sandbox.run("wrap a b cursor:a");
    assert_eq!(outcome.succeeds().matches("Wrapped").count(), 2);
    sandbox.run("unwrap b a").succeeds();
    assert_eq!(text_of(&sandbox, ".cursor/mcp.json"), JSON);
}

#[test]
fn all_takes_the_servers_that_one_host_would_start() {
    let sandbox = Sandbox::new();
    let x = json!({"command": "x"});
    let here = sandbox.path("").canonicalize().unwrap();
    let state = json!({
        "mcpServers": {"a": x, "hidden": x, "off": x},
        "projects": {here.to_str().unwrap(): {"disabledMcpServers": ["off"]}},
    })
    .to_string();
    let web = json!({"type": "http", "url": "http://localhost/mcp"});
    let project = json!({"mcpServers": {"hidden": x, "web": web, "web2": web}}).to_string();
    let files = [
        (".claude.json", state.as_str()),
        (".mcp.json", &project),
        (".cursor/mcp.json", JSON),
    ];
    for (file, text) in files {
        save(&sandbox, file, text);
    }
    sandbox.run("wrap --all").fails(2, &["needs a host"]);
    sandbox.run("wrap cursor").fails(2, &["--all cursor"]);
    save(&sandbox, ".vscode/mcp.json", r#"{"servers":{"bad":{}}}"#);
    sandbox
        .run("wrap --all --config .vscode/mcp.json")
        .fails(2, &["could not wrap 1 server:\nbad: "]);
    sandbox
        .run("wrap --all zed")
        .fails(2, &["Zed has no servers"]);
    for host in ["claude-code", "--as claude-code"] {
        let outcome = sandbox.run(&format!("wrap --all {host}"));
        assert_mentions(outcome.succeeds(), &["127.0.0.1:8425", "127.0.0.1:8426"]);
        assert_mentions(&outcome.stderr, &["claude-code:off", "disabled"]);
        let proxies = files.map(|(file, _)| text_of(&sandbox, file).matches("proxy").count());
        assert_eq!(proxies, [1, 1, 0]);
        sandbox.run(&format!("unwrap --all {host}")).succeeds();
        for (file, text) in files {
            assert_eq!(text_of(&sandbox, file), text);
        }
    }
}

#[test]
fn a_file_that_the_host_does_not_read_is_not_changed() {
    let sandbox = Sandbox::new();
    let config = "[mcp_servers.s]\ncommand = 'x'\n";
    save(&sandbox, ".codex/config.toml", config);
    save(&sandbox, "app/.codex/config.toml", config);
    fs::create_dir(sandbox.path("moved")).unwrap();
    sandbox
        .run_with(&[("CODEX_HOME", "moved")], "wrap s")
        .fails(2, &["no server is named"]);
    let app = sandbox.path("app");
    let refusal = format!("projects.'{}'.trust_level = 'untrusted'", app.display());
    for answer in ["", &refusal] {
        sandbox.write("moved/config.toml", answer);
        let in_app = sandbox.shell(&format!("cd app; CODEX_HOME=../moved '{MCPTICK}' wrap s"));
        sandbox.run_program(in_app).fails(2, &["not trusted"]);
    }
    for file in [".codex/config.toml", "app/.codex/config.toml"] {
        assert_eq!(text_of(&sandbox, file), config);
    }
    sandbox.write(".mcp.json", JSON);
    sandbox
        .run("wrap claude-code:a")
        .fails(2, &["not plain JSON"]);
    assert_eq!(text_of(&sandbox, ".mcp.json"), JSON);
}

#[test]
fn a_folder_that_gemini_does_not_trust_is_changed_only_with_config() {
    let sandbox = Sandbox::new();
    let (file, config) = (
        ".gemini/settings.json",
        r#"{"mcpServers":{"s":{"command":"x"}}}"#,
    );
    let answer = |rule: &str| {
        let folder = sandbox.path("").canonicalize().unwrap();
        let rules = json!({ folder.to_str().unwrap(): rule });
        save(
            &sandbox,
            "user/.gemini/trustedFolders.json",
            rules.to_string(),
        );
    };
    let in_app = |line: &str| {
        let script = format!("cd app; GEMINI_CLI_HOME=../user '{MCPTICK}' {line}");
        sandbox.run_program(sandbox.shell(&script))
    };
    let path = format!("app/{file}");
    for rule in ["no answer", "DO_NOT_TRUST"] {
        answer(rule);
        save(&sandbox, &path, config);
        in_app("wrap s").fails(2, &["trust", "--config"]);
        assert_mentions(in_app("wrap --all gemini").succeeds(), &["No server"]);
        assert_eq!(text_of(&sandbox, &path), config);

        let named = in_app(&format!("wrap s --config {file}"));
        assert_mentions(named.succeeds(), &["Wrapped", "until the host uses"]);
        assert_mentions(&named.stderr, &["trust"]);
    }
    answer("TRUST_FOLDER");
    save(&sandbox, &path, config);
    assert_mentions(in_app("wrap s").succeeds(), &["Restart the server"]);
}

#[test]
fn a_command_line_that_codex_merges_from_two_files_is_not_wrapped() {
    let sandbox = Sandbox::new();
    let app = sandbox.path("app");
    let trust = format!("projects.'{}'.trust_level = 'trusted'", app.display());
    let user = format!("{trust}\n[mcp_servers.s]\ncommand = 'x'");
    save(&sandbox, ".codex/config.toml", &user);
    save(
        &sandbox,
        "app/.codex/config.toml",
        "mcp_servers.s.args = ['y']",
    );
    for directory in [".", "app"] {
        let wrap = sandbox.shell(&format!("cd {directory}; '{MCPTICK}' wrap s"));
        let phrases = ["merges", "app/.codex/config.toml:1"];
        sandbox.run_program(wrap).fails(2, &phrases);
    }
    assert_eq!(text_of(&sandbox, ".codex/config.toml"), user);
}

#[test]
fn an_entry_that_is_hidden_by_now_is_unwrapped_too() {
    let sandbox = Sandbox::new();
    let config = r#"{"mcpServers":{"s":{"command":"x"}}}"#;
    for file in [".claude.json", ".mcp.json"] {
        sandbox.write(file, config);
        assert_mentions(sandbox.run("wrap s").succeeds(), &["Wrapped", file]);
    }
    sandbox.run("unwrap s").succeeds();
    for file in [".claude.json", ".mcp.json"] {
        assert_eq!(text_of(&sandbox, file), config);
    }
}
