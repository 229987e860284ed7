//! `mcptick run`, and the launch that a proxy records.
//!
//! The stand-in host prints what `run` has given to it, and then waits. Meanwhile the test starts
//! the servers from that, as the real host would.

use std::fs;
use std::io::{Read as _, Write as _};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt as _;
use std::os::unix::process::{CommandExt as _, ExitStatusExt as _};
use std::path::Path;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{
    Host, HttpServer, MCPTICK, Recording, Sandbox, Server, assert_mentions, eventually,
};

/// Prints its variables and arguments, and exits with the code that it reads.
const STAND_IN: &str = r#"#!/bin/sh
[ "$1" != --version ] || { echo "${VERSION:-2.1.358} (Claude Code)"; exit; }
case "$*" in *'plugin list --json') exec cat plugins.json; esac
trap 'echo TERM' TERM
printf '%s\n' "$CLAUDE_CODE_MCP_STARTUP_WAIT_MS" "$OPENCODE_CONFIG_CONTENT$MCPTICK_ROUTES" "$#" "$@"
read -r code || read -r code
exit "$code"
"#;

fn sandbox_with(program: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let temporary = sandbox.path("tmp");
    fs::create_dir(&temporary).unwrap();
    sandbox.write(program, STAND_IN);
    fs::set_permissions(sandbox.path(program), fs::Permissions::from_mode(0o755)).unwrap();
    sandbox.with_env("TMPDIR", temporary.to_str().unwrap())
}

fn demo_entry() -> Value {
    json!({ "command": MCPTICK, "args": ["demo", "--serve"], "env": { "API_KEY": "very-secret" } })
}

fn write_json(sandbox: &Sandbox, name: &str, value: &Value) {
    fs::create_dir_all(sandbox.path(name).parent().unwrap()).unwrap();
    sandbox.write(name, value.to_string());
}

/// A stand-in host under `run`, with what it was given.
struct StandIn {
    run: Host,
    wait_ms: String,
    config_variable: String,
    arguments: Vec<String>,
}

impl StandIn {
    fn start(sandbox: &Sandbox, line: &str) -> Self {
        let mut command = sandbox.program(MCPTICK);
        command.args(shlex::split(line).unwrap()).process_group(0);
        let mut run = Host::start(command);
        let mut line = || run.stdout().line().trim_end().to_owned();
        let (wait_ms, config_variable) = (line(), line());
        let count = line().parse().unwrap();
        let arguments = (0..count).map(|_| line()).collect();
        Self {
            run,
            wait_ms,
            config_variable,
            arguments,
        }
    }

    /// The servers in the file that `run` has added for Claude Code.
    fn claude_servers(&self) -> Value {
        let mut flags = self.arguments.iter().rev();
        let Some(path) = flags.find_map(|word| word.strip_prefix("--mcp-config=")) else {
            return json!({});
        };
        // The file has a copy of each entry's secrets.
        assert_eq!(
            fs::metadata(path).unwrap().permissions().mode() & 0o777,
            0o600
        );
        let config: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
        config["mcpServers"].clone()
    }

    /// Lets the host exit with `code`, checks that `run` does too, and returns stderr.
    fn exit(mut self, code: i32) -> String {
        self.run.send(format!("{code}\n"));
        let stderr = String::from_utf8(self.run.stderr.rest()).unwrap();
        assert_eq!(self.run.wait().code(), Some(code), "{stderr}");
        stderr
    }
}

fn names(servers: &Value) -> Vec<&str> {
    let mut names: Vec<_> = servers
        .as_object()
        .unwrap()
        .keys()
        .map(String::as_str)
        .collect();
    names.sort_unstable();
    names
}

fn words(entry: &Value) -> Vec<String> {
    let mut words = vec![entry["command"].clone()];
    words.extend(entry["args"].as_array().unwrap().iter().cloned());
    serde_json::from_value(words.into()).unwrap()
}

/// Starts a stdio server, lists its tools, and ends it.
fn use_server(sandbox: &Sandbox, words: &[String]) {
    let mut command = sandbox.program(&words[0]);
    command.args(&words[1..]);
    let mut server = Host::start(command);
    let client = json!({ "name": "claude-code", "version": "2.1.358" });
    let params =
        json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client });
    let initialize = json!({ "jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params });
    server.send(format!("{initialize}\n"));
    assert_mentions(&server.stdout().line(), &["serverInfo"]);
    server.send("{\"jsonrpc\":\"2.0\",\"method\":\"notifications/initialized\"}\n");
    server.send("{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"tools/list\"}\n");
    assert_mentions(&server.stdout().line(), &["echo"]);
    server.disconnect();
}

fn use_url(url: &str) {
    assert_mentions(
        Sandbox::new().run(&format!("list {url}")).succeeds(),
        &["echo"],
    );
}

/// The headers of the recordings in a directory, in the order of the servers' names.
fn headers(directory: &Path) -> Vec<Value> {
    let paths = fs::read_dir(directory)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let mut headers: Vec<_> = paths
        .map(|path| Recording::read(&path).header().clone())
        .collect();
    headers.sort_by_key(|header| header["name"].to_string());
    headers
}

#[test]
fn stdio_and_http_servers_are_recorded_as_one_launch() {
    let web = HttpServer::demo("/mcp");
    let sandbox = sandbox_with("claude").with_env("MCP_TIMEOUT", "9000");
    let servers = json!({ "demo": demo_entry(), "idle": demo_entry(), "web": { "type": "http", "url": web.to_string() } });
    let config = json!({ "mcpServers": servers });
    write_json(&sandbox, ".claude.json", &config);

    let host = StandIn::start(&sandbox, "run --record out -- ./claude -p 'a prompt'");
    assert_eq!(host.arguments[1..], ["-p", "a prompt"]);
    assert_eq!(host.wait_ms, "2000");
    let given = host.claude_servers();
    assert_eq!(given["demo"]["env"], servers["demo"]["env"]);
    use_server(&sandbox, &words(&given["demo"]));
    use_url(given["web"]["url"].as_str().unwrap());
    let stderr = host.exit(7);

    assert_mentions(&stderr, &["idle was not recorded", "mcptick open out"]);
    let headers = headers(&sandbox.path("out"));
    let [demo, web] = &headers[..] else {
        panic!("{headers:?}");
    };
    assert_eq!([&demo["name"], &web["name"]], ["demo", "web"]);
    for launch in [&demo["launch"], &web["launch"]] {
        assert_eq!(launch["id"].as_str().unwrap(), demo["launch"]["id"]);
        assert_eq!(launch["host"], "claude-code");
        assert_eq!(launch["servers"], json!(["demo", "idle", "web"]));
        assert_eq!(launch["start_limit_ms"], 9000);
        assert_eq!(launch["waits_longer"], Value::Null);
    }
    assert!(!demo.to_string().contains("very-secret"), "{demo}");
    let after = fs::read_to_string(sandbox.path(".claude.json")).unwrap();
    assert_eq!(after, config.to_string());
    assert_eq!(fs::read_dir(sandbox.path("tmp")).unwrap().count(), 0);
    sandbox.assert_no_process_is_left();
}

#[test]
fn two_runs_at_once_and_a_killed_run_leave_the_config_alone() {
    let sandbox = sandbox_with("claude");
    let config = json!({ "mcpServers": { "demo": demo_entry() } });
    write_json(&sandbox, ".claude.json", &config);
    let mut killed = StandIn::start(&sandbox, "run -- ./claude");
    let other = StandIn::start(&sandbox, "run -- ./claude");
    use_server(&sandbox, &words(&killed.claude_servers()["demo"]));
    killed.run.signal_group(Signal::KILL);
    assert_eq!(killed.run.wait().signal(), Some(9));
    use_server(&sandbox, &words(&other.claude_servers()["demo"]));
    other.exit(0);

    let after = fs::read_to_string(sandbox.path(".claude.json")).unwrap();
    assert_eq!(after, config.to_string());
    let headers = headers(&sandbox.path("data/recordings"));
    assert_ne!(headers[0]["launch"]["id"], headers[1]["launch"]["id"]);
    // The next run removes the file of the killed one.
    StandIn::start(&sandbox, "run -- ./claude").exit(0);
    assert_eq!(fs::read_dir(sandbox.path("tmp")).unwrap().count(), 0);
}

#[test]
#[cfg(target_os = "linux")]
fn the_host_is_killed_with_run() {
    let sandbox = sandbox_with("codex");
    let host = StandIn::start(&sandbox, "run -- ./codex");
    host.run.signal(Signal::KILL);
    sandbox.assert_no_process_is_left();
}

#[test]
fn the_host_gets_signals_and_decides_how_run_ends() {
    let sandbox = sandbox_with("codex");
    let mut host = StandIn::start(&sandbox, "run -- ./codex");
    host.run.signal(Signal::TERM);
    assert_eq!(host.run.stdout().line(), "TERM\n");
    host.run.signal(Signal::HUP);
    assert_eq!(host.run.wait().signal(), Some(1));
}

#[test]
fn the_host_has_the_terminal_and_can_suspend_itself() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "host",
        "test -t 0 && kill -TSTP $$ && echo continued; exit 5",
    );
    // A stand-in for npx, which waits for mcptick in the same process group.
    sandbox.write("launcher", r#""$@"; exit $?"#);
    for launcher in ["", "sh launcher"] {
        let mut terminal = sandbox.start_shell_on_terminal(&format!(
            r#"{launcher} "$MCPTICK" run --as codex -- sh host; echo suspended; fg; echo "code $?""#
        ));
        for line in ["suspended", "continued", "code 5"] {
            terminal.wait_for(&[line]);
        }
    }
}

#[test]
fn a_server_with_a_login_stays_direct() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            _ = client.read(&mut [0; 4096]);
            _ = client.write_all(b"HTTP/1.1 401 Unauthorized\r\ncontent-length: 0\r\n\r\n");
            _ = std::io::copy(&mut client, &mut std::io::sink());
        }
    });
    let sandbox = sandbox_with("claude");
    let servers = json!({
        "asks": { "type": "http", "url": url },
        "configured": { "type": "http", "url": url, "oauth": { "clientId": "x" } },
        "keyed": { "type": "http", "url": url, "headers": { "Authorization": "Bearer key" } },
    });
    write_json(&sandbox, ".claude.json", &json!({ "mcpServers": servers }));
    let host = StandIn::start(&sandbox, "run -- ./claude");
    assert_eq!(names(&host.claude_servers()), ["keyed"]);
    let phrases = ["asks gets no proxy", "configured gets no proxy", "OAuth"];
    assert_mentions(&host.exit(0), &phrases);
}

#[test]
fn claude_code_gets_no_server_that_it_would_not_start() {
    let sandbox = sandbox_with("claude");
    let project =
        json!({ "approved": demo_entry(), "pending": demo_entry(), "rejected": demo_entry() });
    write_json(&sandbox, ".mcp.json", &json!({ "mcpServers": project }));
    let choices =
        json!({ "enabledMcpjsonServers": ["approved"], "disabledMcpjsonServers": ["rejected"] });
    write_json(&sandbox, ".claude/settings.local.json", &choices);
    let given = |arguments: &str| {
        let host = StandIn::start(&sandbox, &format!("run -- ./claude {arguments}"));
        let servers = host.claude_servers();
        host.exit(0);
        names(&servers).join(" ")
    };
    assert_eq!(
        given(""),
        "",
        "a project that is not trusted approves nothing"
    );

    let root = sandbox.path("").canonicalize().unwrap();
    let projects = json!({ root.to_str().unwrap(): { "hasTrustDialogAccepted": true } });
    write_json(&sandbox, ".claude.json", &json!({ "projects": projects }));
    assert_eq!(given(""), "approved");
    assert_eq!(given("-p"), "approved pending");
    assert_eq!(given("-p --setting-sources user"), "");
    assert_eq!(given("-p --strict-mcp-config"), "");
    assert_eq!(given(r#"-p --settings '{"deniedMcpServers":[]}'"#), "");
    let rejection = r#"{"disabledMcpjsonServers":["pending"]}"#;
    assert_eq!(given(&format!("-p --settings '{rejection}'")), "approved");
    sandbox.write("more.json", rejection);
    assert_eq!(given("-p --settings more.json"), "approved");
}

#[test]
fn the_servers_of_claude_codes_plugins_keep_their_names_and_variables() {
    let sandbox = sandbox_with("claude");
    let kit = sandbox.path("kit").display().to_string();
    let plugin = |id: &str, enabled: bool, servers: Value| json!({ "id": id, "scope": "user", "enabled": enabled, "installPath": kit, "mcpServers": servers });
    let mut db = demo_entry();
    db["env"]["FILE"] = "${CLAUDE_PLUGIN_ROOT}/db".into();
    let same = json!({ "command": "same" });
    let keyed = json!({ "command": "x", "env": { "KEY": "${user_config.key}" } });
    let listing = json!([
        plugin("kit@shop", true, json!({ "db": db, "keyed": keyed, "same": same })),
        plugin("off@shop", false, json!({ "db": demo_entry() })),
        { "id": "dev@inline", "scope": "session", "enabled": true, "installPath": sandbox.path("dev") },
        { "id": "inner@builtin", "scope": "user", "enabled": true },
    ]);
    write_json(&sandbox, "plugins.json", &listing);
    write_json(&sandbox, "kit/.claude-plugin/plugin.json", &json!({}));
    write_json(
        &sandbox,
        "dev/.mcp.json",
        &json!({ "new": { "command": "y" } }),
    );
    write_json(
        &sandbox,
        ".claude.json",
        &json!({ "mcpServers": { "own": same } }),
    );

    let host = StandIn::start(&sandbox, "run -- ./claude --plugin-dir dev -p hi");
    let given = host.claude_servers();
    assert_eq!(names(&given), ["plugin:dev:new", "plugin:kit:db"]);
    let env = &given["plugin:kit:db"]["env"];
    assert_eq!(env["FILE"], format!("{kit}/db"));
    assert_eq!(env["CLAUDE_PLUGIN_ROOT"], kit);
    let data = env["CLAUDE_PLUGIN_DATA"].as_str().unwrap();
    assert!(data.ends_with(".claude/plugins/data/kit-shop"), "{data}");
    use_server(&sandbox, &words(&given["plugin:kit:db"]));
    assert_mentions(&host.exit(0), &["plugin's options", "would start both"]);
    let launch = sandbox.recording().header()["launch"].clone();
    let direct = json!(["own", "plugin:kit:keyed", "plugin:kit:same"]);
    assert_eq!(launch["direct"], direct);
    assert_eq!(launch["prompt_at_start"], true);

    sandbox.write("plugins.json", "unknown command");
    let host = StandIn::start(&sandbox, "run -- ./claude --plugin-dir dev");
    assert_mentions(&host.exit(0), &["servers of plugins get no proxy"]);
}

#[test]
fn the_servers_of_geminis_enabled_extensions_get_routes() {
    let sandbox = sandbox_with("gemini");
    let extension = |directory: &str, name: &str| {
        let entry = json!({ "command": name, "args": ["${extensionPath}${/}s", "${MODE}"] });
        let settings = json!([{ "envVar": "MODE" }]);
        let manifest = json!({ "name": name, "settings": settings, "mcpServers": { name: entry } });
        write_json(
            &sandbox,
            &format!("{directory}/gemini-extension.json"),
            &manifest,
        );
    };
    extension(".gemini/extensions/kit", "kit");
    sandbox.write(".gemini/extensions/kit/.env", "MODE=fast");
    extension(".gemini/extensions/off", "off");
    let rules = json!({ "off": { "overrides": ["!/*"] } });
    write_json(
        &sandbox,
        ".gemini/extensions/extension-enablement.json",
        &rules,
    );
    extension("source", "linked");
    let link = json!({ "type": "link", "source": sandbox.path("source") });
    write_json(
        &sandbox,
        ".gemini/extensions/linked/.gemini-extension-install.json",
        &link,
    );
    let settings = json!({ "mcpServers": { "linked": { "args": ["mine"] } } });
    write_json(&sandbox, ".gemini/settings.json", &settings);

    let commands = |arguments: &str| {
        let host = StandIn::start(&sandbox, &format!("run -- ./gemini {arguments}"));
        let routes: Value = serde_json::from_str(&host.config_variable).unwrap();
        host.exit(0);
        let routes = routes["stdio"].as_array().unwrap().iter();
        Value::from_iter(routes.map(|route| route["words"].clone()))
    };
    let script = sandbox.path(".gemini/extensions/kit/s");
    let expected = json!([["kit", script, "fast"], ["linked", "mine"]]);
    assert_eq!(commands(""), expected);
    assert_eq!(commands("-e linked"), json!([["linked", "mine"]]));
}

#[test]
fn the_servers_of_other_hosts_plugins_are_named_as_direct() {
    let sandbox = sandbox_with("codex");
    for plugin in ["on", "off"] {
        let path = format!(".codex/plugins/cache/shop/{plugin}/1.0.0/.mcp.json");
        write_json(
            &sandbox,
            &path,
            &json!({ "mcpServers": { plugin: demo_entry() } }),
        );
    }
    let config = "plugins.'on@shop'.enabled = true\nplugins.'off@shop'.enabled = false";
    sandbox.write(".codex/config.toml", config);
    let stderr = StandIn::start(&sandbox, "run -- ./codex").exit(0);
    assert_mentions(&stderr, &["on gets no proxy", "in a plugin"]);
    assert!(!stderr.contains("off gets"), "{stderr}");

    write_json(&sandbox, "opencode.json", &json!({ "plugin": ["kit"] }));
    let stderr = StandIn::start(&sandbox, "run --as opencode -- ./codex").exit(0);
    assert_mentions(&stderr, &["opencode's plugins adds gets no proxy"]);
}

#[test]
fn a_launcher_keeps_its_own_arguments() {
    let sandbox = sandbox_with("npx");
    let config = json!({ "mcpServers": { "demo": demo_entry() } });
    write_json(&sandbox, ".claude.json", &config);
    let line = "run --as claude-code -- ./npx -y @anthropic-ai/claude-code hello";
    let host = StandIn::start(&sandbox, line);
    let [yes, package, added, prompt] = &host.arguments[..] else {
        panic!("{:?}", host.arguments);
    };
    assert_eq!(
        [yes, package, prompt],
        ["-y", "@anthropic-ai/claude-code", "hello"]
    );
    assert!(added.starts_with("--mcp-config="), "{added}");
    host.exit(0);
}

#[test]
fn the_users_own_mcp_config_keeps_its_longer_wait() {
    let sandbox = sandbox_with("claude");
    write_json(
        &sandbox,
        "own.json",
        &json!({ "mcpServers": { "file": demo_entry() } }),
    );
    let inline = json!({ "mcpServers": { "inline": demo_entry() } });
    let line = format!("run -- ./claude --mcp-config own.json '{inline}' --strict-mcp-config -p");
    let host = StandIn::start(&sandbox, &line);
    assert!(host.arguments[3].starts_with("--mcp-config="));
    assert_eq!(host.wait_ms, "");
    let given = host.claude_servers();
    assert_eq!(names(&given), ["file", "inline"]);
    use_server(&sandbox, &words(&given["inline"]));
    host.exit(0);
    assert_eq!(sandbox.recording().header()["launch"]["waits_longer"], true);
}

#[test]
fn a_wrapped_server_gets_one_proxy_and_keeps_its_options() {
    let sandbox = sandbox_with("claude");
    let args = [
        "proxy", "--name", "old", "--redact", "--", MCPTICK, "demo", "--serve",
    ];
    let servers = json!({ "demo": { "command": MCPTICK, "args": args } });
    write_json(&sandbox, ".claude.json", &json!({ "mcpServers": servers }));
    let host = StandIn::start(&sandbox, "run -- ./claude");
    let words = words(&host.claude_servers()["demo"]);
    assert!(words.contains(&"--redact".to_owned()));
    use_server(&sandbox, &words);
    host.exit(0);
    assert_eq!(sandbox.recording().header()["name"], "demo");
}

#[test]
fn codex_gets_only_the_keys_that_change() {
    let sandbox = sandbox_with("codex");
    fs::create_dir(sandbox.path(".codex")).unwrap();
    let entry = format!("command = {MCPTICK:?}\nargs = ['demo', '--serve']");
    let config = format!(
        "[mcp_servers.demo]\n{entry}\nrequired = true\nenv = {{ API_KEY = 'very-secret' }}\n\
         [mcp_servers.off]\n{entry}\nenabled = false\n[mcp_servers.mine]\n{entry}\n"
    );
    sandbox.write(".codex/config.toml", config);
    let host = StandIn::start(
        &sandbox,
        "run -- ./codex exec -c mcp_servers.mine.args=[] hi",
    );
    let [_, command, _, args, own @ ..] = &host.arguments[..] else {
        panic!("{:?}", host.arguments);
    };
    assert_eq!(own, ["exec", "-c", "mcp_servers.mine.args=[]", "hi"]);
    let value = |setting: &str, key| -> Value {
        serde_json::from_str(setting.strip_prefix(key).unwrap()).unwrap()
    };
    let entry = json!({
        "command": value(command, "mcp_servers.demo.command="),
        "args": value(args, "mcp_servers.demo.args="),
    });
    use_server(&sandbox, &words(&entry));
    assert_mentions(&host.exit(0), &["mine gets no proxy"]);
    assert_eq!(sandbox.recording().header()["launch"]["waits_longer"], true);
}

#[test]
fn opencode_keeps_the_users_inline_config() {
    let sandbox = sandbox_with("opencode").with_env("OPENCODE_CONFIG_CONTENT", r#"{"model":"m"}"#);
    let entry = json!({ "type": "local", "command": [MCPTICK, "demo", "--serve"] });
    write_json(
        &sandbox,
        "opencode.json",
        &json!({ "mcp": { "demo": entry } }),
    );
    let host = StandIn::start(&sandbox, "run -- ./opencode");
    let config: Value = serde_json::from_str(&host.config_variable).unwrap();
    assert_eq!(config["model"], "m");
    let words: Vec<String> =
        serde_json::from_value(config["mcp"]["demo"]["command"].clone()).unwrap();
    use_server(&sandbox, &words);
    host.exit(0);
    assert_eq!(sandbox.recording().header()["launch"]["host"], "opencode");
}

#[test]
fn gemini_and_an_older_claude_code_get_routes_for_the_preload_script() {
    for (program, file) in [
        ("gemini", ".gemini/settings.json"),
        ("claude", ".claude.json"),
    ] {
        let sandbox = sandbox_with(program).with_env("VERSION", "2.1.258");
        write_json(
            &sandbox,
            file,
            &json!({ "mcpServers": { "demo": demo_entry() } }),
        );
        let host = StandIn::start(&sandbox, &format!("run -- ./{program} -p hi"));
        assert_eq!(host.arguments, ["-p", "hi"]);
        let routes: Value = serde_json::from_str(&host.config_variable).unwrap();
        let part = |key: &str| -> Vec<String> {
            serde_json::from_value(routes["stdio"][0][key].clone()).unwrap()
        };
        use_server(&sandbox, &[part("proxy"), part("words")].concat());
        host.exit(0);
        assert_eq!(sandbox.recording().header()["name"], "demo");
    }
}

#[test]
fn what_cannot_be_run_is_explained() {
    let sandbox = Sandbox::new();
    sandbox
        .run("run -- node server.js")
        .fails(2, &["not a host", "--as HOST"]);
    sandbox
        .run("run -- code")
        .fails(2, &["VS Code", "mcptick wrap"]);
    sandbox
        .run("run -- ./codex")
        .fails(127, &["cannot start `./codex`"]);
    sandbox.write("file", "");
    sandbox
        .run("run --record file -- codex")
        .fails(2, &["cannot record in"]);
}

#[test]
fn proxies_find_the_same_launch_without_run() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "host",
        r#"echo $$ > pid
        echo | "$MCPTICK" proxy --name a --record "$1/" -- cat
        echo | sh -c '"$MCPTICK" proxy --name b --record "$0/" -- cat; exit' "$1"
        exit"#,
    );
    let script = "sh host first; sh host second";
    sandbox.run_program(sandbox.shell(script)).succeeds();
    let [first, second] = ["first", "second"].map(|name| headers(&sandbox.path(name)));
    assert_eq!(
        first[0]["launch"]["id"].as_str().unwrap(),
        first[1]["launch"]["id"]
    );
    assert_ne!(first[0]["launch"]["id"], second[0]["launch"]["id"]);
    let pid = fs::read_to_string(sandbox.path("pid")).unwrap();
    assert_eq!(second[1]["launch"]["pid"].to_string(), pid.trim());
}

#[test]
fn a_running_http_proxy_records_the_host_that_connects() {
    let web = HttpServer::demo("/mcp");
    let proxy = HttpServer::proxy(&web.to_string(), "/mcp");
    let sandbox = Sandbox::new();
    // mcptick itself is the client, under the name of a host. Its call keeps the connection open.
    let mut command = sandbox.program(MCPTICK);
    command
        .arg0("codex")
        .args(["call", "hang", &proxy.to_string()]);
    let mut client = Host::start(command);
    let launch = eventually(|| {
        let recording = proxy.home.recording();
        let events = recording.events("launch");
        events
            .first()
            .map(|event| (*event).clone())
            .ok_or(recording.to_string())
    });
    assert_eq!(launch["host"], "codex");
    client.signal(Signal::KILL);
    client.wait();
}

#[test]
fn each_server_gets_the_fault_rules_that_work_on_its_transport() {
    let web = HttpServer::demo("/mcp");
    let sandbox = sandbox_with("claude");
    let servers =
        json!({ "demo": demo_entry(), "web": { "type": "http", "url": web.to_string() } });
    write_json(&sandbox, ".claude.json", &json!({ "mcpServers": servers }));

    let rules = "--fault 'tool:echo => status 503' --fault 'tool:echo => error -32050'";
    let host = StandIn::start(&sandbox, &format!("run {rules} -- ./claude"));
    let given = host.claude_servers();
    let stdio = Server::new(words(&given["demo"]).iter().map(String::as_str));
    let url = given["web"]["url"].as_str().unwrap();
    for (target, phrase) in [(stdio.to_string(), "-32050"), (url.to_owned(), "503")] {
        let call = Sandbox::new().run(&format!("call echo --arg text=hi {target}"));
        assert_mentions(&call.stderr, &[phrase]);
    }
    host.exit(0);
}
