//! Which server a name means in each host. The cases for Claude Code, Codex, Gemini CLI and
//! opencode are what those programs started.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value, json};

use super::{
    ConfigScope, ConfiguredServer, ConfiguredServers, HostContext, HostEnvironment, ResolvedServer,
    ServerSearch,
};
use crate::analysis::hosts::HostId;

/// A home with the repository `app` in it. The host starts in `app/sub`.
struct Machine {
    _directory: tempfile::TempDir,
    home: PathBuf,
    context: HostContext,
}

impl Machine {
    fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let home = directory.path().canonicalize().unwrap();
        fs::create_dir_all(home.join("app/.git")).unwrap();
        fs::create_dir_all(home.join("app/sub")).unwrap();
        let mut machine = Self {
            context: HostContext {
                directory: home.join("app/sub"),
                variables: BTreeMap::new(),
            },
            _directory: directory,
            home,
        };
        machine.set("HOME", &machine.path(""));
        machine.set("WORD", "hello");
        machine.set("EMPTY", "");
        machine
    }

    fn set(&mut self, name: &str, value: &str) {
        self.context.variables.insert(name.into(), value.into());
    }

    fn path(&self, name: &str) -> String {
        let path = self.home.join(name).display().to_string();
        path.trim_end_matches('/').to_owned()
    }

    fn save(&self, name: &str, contents: impl ToString) {
        let path = self.home.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents.to_string()).unwrap();
    }

    fn server(&self, host: HostId, name: &str) -> ConfiguredServer {
        let found = ServerSearch::new(Some(host), &self.context).servers();
        let mut servers = found.servers.into_iter();
        servers.find(|server| server.name == name).unwrap()
    }

    /// `NAME=COMMAND LINE` for each server that the host starts, in order of name.
    fn started(&self, host: HostId) -> String {
        let found = ConfiguredServers::of_host(host, &self.context);
        assert_eq!(found.errors, [""; 0]);
        let enabled = found.servers.iter().filter(|server| !server.is_disabled);
        let mut lines: Vec<_> = enabled
            .map(|server| format!("{}={}", server.name, process(server).0))
            .collect();
        lines.sort();
        lines.join(" ")
    }
}

/// The server's command line, and the variables that its entry sets.
fn process(server: &ConfiguredServer) -> (String, Value) {
    let Ok(ResolvedServer::Stdio { words, env, .. }) = server.resolve() else {
        panic!("{} is not a command: {:?}", server.name, server.summary());
    };
    let words: Vec<_> = words.into_iter().map(|word| word.value).collect();
    (words.join("|"), json!(env))
}

/// A file in which each of `names` has the command `command`.
fn servers(names: &[&str], command: &str) -> Value {
    let entry = |name: &&str| ((*name).to_owned(), json!({"command": command}));
    json!({"mcpServers": names.iter().map(entry).collect::<Value>()})
}

#[test]
fn claude_code_prefers_local_to_project_to_user() {
    let machine = Machine::new();
    let mut state = servers(&["a", "b", "off", "rejected"], "user");
    let mut project = servers(&["a"], "local");
    project["disabledMcpServers"] = json!(["off"]);
    project["disabledMcpjsonServers"] = json!(["rejected"]);
    state["projects"] = json!({
        machine.path("app"): project,
        machine.path("app/sub"): servers(&["by-directory"], "local"),
    });
    machine.save(".claude.json", state);
    machine.save(".mcp.json", servers(&["above"], "home"));
    machine.save(
        "app/.mcp.json",
        servers(&["a", "b", "c", "rejected"], "root"),
    );
    machine.save("app/sub/.mcp.json", servers(&["c"], "sub"));
    assert_eq!(
        machine.started(HostId::ClaudeCode),
        "a=local above=home b=root c=sub rejected=user"
    );
    let scope = |name| machine.server(HostId::ClaudeCode, name).scope;
    assert_eq!(
        ["a", "b", "off"].map(scope),
        [ConfigScope::Local, ConfigScope::Project, ConfigScope::User]
    );
}

#[test]
fn a_linked_work_tree_has_the_settings_of_the_main_one() {
    let mut machine = Machine::new();
    let link = format!("gitdir: {}\n", machine.path("app/.git/worktrees/tree"));
    machine.save("tree/.git", link);
    machine.context.directory = machine.home.join("tree");
    let projects = json!({
        machine.path("app"): servers(&["s"], "main"),
        machine.path("tree"): servers(&["s"], "tree"),
    });
    machine.save(".claude.json", json!({"projects": projects}));
    assert_eq!(machine.started(HostId::ClaudeCode), "s=main");
    machine.save(".codex/config.toml", codex_trust(&machine, "trusted"));
    machine.save("tree/.codex/config.toml", "mcp_servers.s.command = 'tree'");
    assert_eq!(machine.started(HostId::Codex), "s=tree");
}

#[test]
fn what_claude_code_cannot_read_hides_nothing() {
    for project in [
        r#"{/**/ "mcpServers": {"s": {"command": "project"}}}"#,
        r#"{"mcpServers": {"s": {"command": "project"},}}"#,
        r#"{"s": {"command": "project"}}"#,
        r#"{"mcpServers": {"s": {"command": "project", "type": "local"}}}"#,
        r#"{"mcpServers": {"s": {"command": "project", "env": {"A": 1}}}}"#,
        r#"{"mcpServers": {"s": {"url": "http://localhost/mcp"}}}"#,
    ] {
        let machine = Machine::new();
        machine.save(".claude.json", servers(&["s"], "user"));
        machine.save("app/.mcp.json", project);
        let server = machine.server(HostId::ClaudeCode, "s");
        assert_eq!(server.scope, ConfigScope::User, "{project}");
    }
}

#[test]
fn a_variable_moves_the_users_file() {
    let codex = |command| format!("mcp_servers.s.command = '{command}'");
    let json = |command| servers(&["s"], command).to_string();
    let cases: [(_, _, _, _, &dyn Fn(&'static str) -> String); 4] = [
        (
            HostId::ClaudeCode,
            "CLAUDE_CONFIG_DIR",
            "",
            ".claude.json",
            &json,
        ),
        (
            HostId::Codex,
            "CODEX_HOME",
            ".codex/",
            "config.toml",
            &codex,
        ),
        (
            HostId::Gemini,
            "GEMINI_CLI_HOME",
            "",
            ".gemini/settings.json",
            &json,
        ),
        (
            HostId::Copilot,
            "COPILOT_HOME",
            ".copilot/",
            "mcp-config.json",
            &json,
        ),
    ];
    for (host, variable, usual, name, config) in cases {
        let mut machine = Machine::new();
        machine.context.directory = machine.home.clone();
        machine.save(&format!("{usual}{name}"), config("usual"));
        machine.save(&format!("moved/{name}"), config("moved"));
        assert_eq!(machine.started(host), "s=usual");
        machine.set(variable, &machine.path("moved"));
        assert_eq!(process(&machine.server(host, "s")).0, "moved", "{host}");
    }
}

fn codex_trust(machine: &Machine, level: &str) -> String {
    format!(
        "projects.'{}'.trust_level = '{level}'\n",
        machine.path("app")
    )
}

#[test]
fn codex_merges_the_keys_of_a_trusted_project() {
    let machine = Machine::new();
    let user = "[mcp_servers]
        a = { command = 'x', args = ['user'], env = { U = 'u', X = 'user' }, required = true }
        off = { command = 'x' }
        on = { command = 'x', disabled = true, startup_timeout_sec = 1.5 }";
    let project = "[mcp_servers]
        a = { args = ['project'], env = { X = 'project' }, env_vars = ['WORD', 'UNSET'] }
        off = { enabled = false }
        near = { command = 'root' }";
    machine.save("app/.codex/config.toml", project);
    machine.save(
        "app/sub/.codex/config.toml",
        "mcp_servers.near.command = 'sub'",
    );
    for answer in [String::new(), codex_trust(&machine, "untrusted")] {
        machine.save(".codex/config.toml", answer + user);
        assert_eq!(machine.started(HostId::Codex), "a=x|user off=x on=x");
    }
    machine.save(
        ".codex/config.toml",
        codex_trust(&machine, "trusted") + user,
    );
    assert_eq!(machine.started(HostId::Codex), "a=x|project near=sub on=x");
    let merged = machine.server(HostId::Codex, "a");
    let variables = json!({"U": "u", "X": "project", "WORD": "hello"});
    assert_eq!(process(&merged).1, variables);
    assert!(merged.is_required);
    assert_eq!(merged.raw()["env"], json!({"U": "u", "X": "project"}));
    let limit = machine.server(HostId::Codex, "on").start_limit;
    assert_eq!(limit, Some(Duration::from_millis(1500)));
}

#[test]
fn codex_leaves_out_a_header_but_needs_its_bearer_token() {
    let machine = Machine::new();
    let config = "[mcp_servers]
        a = { url = 'http://localhost', env_http_headers = { A = 'WORD', B = 'UNSET', C = 'EMPTY' } }
        b = { url = 'http://localhost', bearer_token_env_var = 'UNSET' }";
    machine.save(".codex/config.toml", config);
    let server = machine.server(HostId::Codex, "a");
    let Ok(ResolvedServer::Http { headers, .. }) = server.resolve() else {
        panic!("the server has a URL");
    };
    assert_eq!(json!(headers), json!({"a": "hello"}));
    assert_eq!(server.unset_variables(), ["EMPTY", "UNSET"]);
    let error = machine.server(HostId::Codex, "b").summary().unwrap_err();
    assert!(error.contains("UNSET is not set"), "{error}");
}

#[test]
fn gemini_replaces_whole_entries_and_loads_the_nearest_env_file() {
    let machine = Machine::new();
    let mut user = servers(&["a", "off", "OFF2", "off3"], "user");
    user["mcpServers"]["a"]["env"] = json!({"U": "u"});
    user["mcp"] = json!({"excluded": ["off"]});
    machine.save(".gemini/settings.json", user);
    let switches = json!({"off3": {"enabled": false}});
    machine.save(".gemini/mcp-server-enablement.json", switches);
    machine.save("app/.gemini/settings.json", servers(&["root"], "root"));
    let mut project = servers(&["a"], "$DOT-$WORD-$FAR");
    project["mcp"] = json!({"excluded": ["off2"]});
    machine.save("app/sub/.gemini/settings.json", project);
    machine.save("app/.env", "a mistake\nDOT=dot\nWORD=file\nDEBUG=1");
    machine.save(".env", "FAR=far");
    assert_eq!(machine.started(HostId::Gemini), "a=dot-hello-$FAR");
    let server = machine.server(HostId::Gemini, "a");
    assert_eq!(process(&server).1, json!({"DOT": "dot"}));

    let rules = json!({machine.path(""): "TRUST_FOLDER", machine.path("app"): "DO_NOT_TRUST"});
    machine.save(".gemini/trustedFolders.json", rules);
    assert_eq!(machine.server(HostId::Gemini, "a").scope, ConfigScope::User);
}

#[test]
fn opencode_merges_its_files_in_order() {
    let mut machine = Machine::new();
    let local = |word| json!({"type": "local", "command": ["x", word]});
    let mut user = json!({"a": local("user"), "b": local("user"), "off": local("user")});
    user["a"]["environment"] = json!({"U": "{file:secret}", "X": "user"});
    machine.save(".config/opencode/opencode.json", json!({"mcp": user}));
    machine.save(".config/opencode/secret", " filed\n");
    machine.save("opencode.json", json!({"mcp": {"above": local("home")}}));
    let custom = json!({"a": local("custom"), "b": local("custom")});
    machine.save("custom.json", json!({"mcp": custom}));
    machine.set("OPENCODE_CONFIG", &machine.path("custom.json"));
    let mut project = json!({"a": local("project"), "c": local("json")});
    project["a"]["environment"] = json!({"X": "project"});
    project["off"] = json!({"enabled": false});
    project["from-elsewhere"] = json!({"enabled": true});
    machine.save("app/opencode.json", json!({"mcp": project}));
    machine.save("app/opencode.jsonc", json!({"mcp": {"c": local("jsonc")}}));
    let nested = json!({"mcp": {"servers": {"d": local("nested")}}});
    machine.save("app/sub/opencode.json", nested);
    let inline = json!({"mcp": {"e": local("inline")}});
    machine.set("OPENCODE_CONFIG_CONTENT", &inline.to_string());
    assert_eq!(
        machine.started(HostId::Opencode),
        "a=x|project b=x|custom c=x|jsonc d=x|nested e=x|inline"
    );
    let variables = process(&machine.server(HostId::Opencode, "a")).1;
    assert_eq!(variables, json!({"U": "filed", "X": "project"}));
}

#[test]
fn copilot_reads_bare_maps_up_to_the_repositorys_root() {
    let machine = Machine::new();
    machine.save(".copilot/mcp-config.json", servers(&["a", "b"], "user"));
    machine.save(".mcp.json", servers(&["above"], "home"));
    machine.save("app/.github/mcp.json", servers(&["a", "c"], "github"));
    let bare = json!({"$schema": "x", "c": {"type": "local", "command": "bare"}});
    machine.save("app/.mcp.json", bare);
    assert_eq!(machine.started(HostId::Copilot), "a=github b=user c=bare");
    assert_eq!(machine.started(HostId::VsCode), "a=user b=user");
}

#[test]
fn zed_has_two_shapes_and_servers_from_extensions() {
    let machine = Machine::new();
    let servers = json!({
        "new": {"command": "x", "args": ["$WORD"]},
        "old": {"command": {"path": "y", "args": ["1"], "env": {"A": "a"}}},
        "off": {"command": "x", "enabled": false},
        "extension": {"settings": {}},
    });
    machine.save(
        ".config/zed/settings.json",
        json!({"context_servers": servers}),
    );
    assert_eq!(machine.started(HostId::Zed), "new=x|$WORD old=y|1");
    let variables = process(&machine.server(HostId::Zed, "old")).1;
    assert_eq!(variables, json!({"A": "a"}));
}

#[test]
fn each_host_expands_arguments_and_variables_in_its_own_way() {
    let claude = (HostId::ClaudeCode, ".claude.json", "mcpServers");
    let gemini = (HostId::Gemini, ".gemini/settings.json", "mcpServers");
    let vscode = (HostId::VsCode, "app/sub/.vscode/mcp.json", "servers");
    let cursor = (HostId::Cursor, ".cursor/mcp.json", "mcpServers");
    let windsurf_file = ".codeium/windsurf/mcp_config.json";
    let windsurf = (HostId::Windsurf, windsurf_file, "mcpServers");
    let opencode = (HostId::Opencode, "app/opencode.json", "mcp");
    // What is written, and what that becomes in `args` and in `env`.
    let cases = [
        (claude, "x${UNSET}", "x${UNSET}", "x${UNSET}"),
        (claude, "x${EMPTY:-d}", "x", "x"),
        (gemini, "x${EMPTY:-d}", "xd", "xd"),
        (gemini, "x$UNSET", "x$UNSET", "x"),
        (vscode, "x${env:UNSET}", "x", "x"),
        (vscode, "~/x", "HOME/x", "~/x"),
        (vscode, "${cwd}", "HOME/app/sub", "HOME/app/sub"),
        (vscode, "${workspaceRoot}", "HOME/app/sub", "HOME/app/sub"),
        (vscode, "${workspaceFolderBasename}${/}", "sub/", "sub/"),
        (cursor, "${pathSeparator}${cwd}", "/${cwd}", "/${cwd}"),
        (windsurf, "${env:WORD}${file:~/secret}", "hellos", "hellos"),
        (opencode, "{env:WORD}{env:UNSET}{é", "hello{é", "hello{é"),
    ];
    for ((host, file, key), written, argument, variable) in cases {
        let machine = Machine::new();
        machine.save("secret", "s\n");
        let entry = match host {
            HostId::Opencode => json!({"command": ["x", written], "environment": {"A": written}}),
            _ => json!({"command": "x", "args": [written], "env": {"A": written}}),
        };
        machine.save(file, json!({key: {"s": entry}}));
        let in_home = |text: &str| text.replace("HOME", &machine.path(""));
        let expected = (
            format!("x|{}", in_home(argument)),
            json!({"A": in_home(variable)}),
        );
        assert_eq!(
            process(&machine.server(host, "s")),
            expected,
            "{host} {written}"
        );
    }
}

#[test]
fn an_entry_says_how_to_log_in() {
    let machine = Machine::new();
    let web = |more: Value| {
        let mut entry = json!({"type": "http", "url": "http://localhost/mcp"});
        let more = more.as_object().unwrap().clone();
        entry.as_object_mut().unwrap().extend(more);
        entry
    };
    let entries = json!({
        "oauth": web(json!({"oauth": {"clientId": "${WORD}", "callbackPort": 81, "scopes": "a b"}})),
        "token": web(json!({"headers": {"Authorization": "Bearer x"}})),
        "helper": web(json!({"headersHelper": "./token"})),
        "plain": web(json!({})),
    });
    machine.save(".claude.json", json!({"mcpServers": entries}));
    let server = |name| machine.server(HostId::ClaudeCode, name);
    let may_need_login = ["oauth", "token", "helper", "plain"].map(|n| server(n).may_need_login());
    assert_eq!(may_need_login, [true, false, false, true]);
    let client = server("oauth").oauth_client().unwrap();
    assert_eq!(client.id.as_deref(), Some("hello"));
    assert_eq!(client.callback_port, Some(81));
    assert_eq!(client.scopes, ["a", "b"]);
}

#[test]
fn gemini_withholds_what_looks_like_a_secret() {
    let mut machine = Machine::new();
    machine.set("MY_PASSWORD", "p");
    machine.set("ALLOWED_KEY", "k");
    machine.set("DATABASE_URL", "x");
    machine.set("PROXY", "http://me:p@localhost");
    machine.save("app/.env", "DOT=dot\nDOT_TOKEN=t");
    let redaction = json!({"allowed": ["allowed_key"], "blocked": ["WORD"]});
    let settings = json!({"security": {"environmentVariableRedaction": redaction}});
    machine.save(".gemini/settings.json", settings);
    let environment = HostEnvironment::of(HostId::Gemini, &machine.context);
    assert_eq!(
        environment.withheld,
        ["DATABASE_URL", "MY_PASSWORD", "PROXY", "WORD", "DOT_TOKEN"]
    );
    let added = json!({"DOT": "dot", "GEMINI_CLI": "1"});
    assert_eq!(json!(environment.added), added);
}

#[test]
fn claude_desktops_package_has_its_own_file() {
    let mut machine = Machine::new();
    machine.set("LOCALAPPDATA", &machine.path("local"));
    let config = |command: &str| json!({ "mcpServers": { "s": { "command": command } } });
    let name = "Claude/claude_desktop_config.json";
    machine.save(&format!(".config/{name}"), config("old"));
    let packaged = format!("local/Packages/Claude_abc/LocalCache/Roaming/{name}");
    machine.save(&packaged, config("packaged"));
    assert_eq!(machine.started(HostId::ClaudeDesktop), "s=packaged");
}

#[test]
fn cursor_names_its_oauth_client_under_auth() {
    let machine = Machine::new();
    let auth = json!({ "CLIENT_ID": "id", "CLIENT_SECRET": "${env:WORD}", "scopes": ["read"] });
    let entry = json!({ "url": "https://example.com/mcp", "auth": auth });
    machine.save(".cursor/mcp.json", json!({ "mcpServers": { "s": entry } }));
    let client = machine.server(HostId::Cursor, "s").oauth_client().unwrap();
    assert_eq!(client.id.as_deref(), Some("id"));
    assert_eq!(client.secret.as_deref(), Some("hello"));
    assert_eq!(client.scopes, ["read"]);
}
