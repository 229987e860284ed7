//! Finding and following a host's sessions, and pruning their recordings.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::servers::save;
use crate::support::{Host, Sandbox, Server, assert_mentions, duration_in};

/// A host's session with a server that never answers. It returns once `method` is recorded.
fn start_waiting(sandbox: &Sandbox, method: &str) -> Host {
    let mut host = sandbox.start_on_pipes(&format!("proxy --name reports {}", Server::sh("drain")));
    host.send(format!(
        "{}\n",
        json!({ "jsonrpc": "2.0", "id": 1, "method": method })
    ));
    host.stderr.line();
    host
}

fn timer(screen: &str) -> Option<Duration> {
    let is_pending = |line: &&str| line.contains("tools/list") && line.contains("pending");
    screen.lines().filter(is_pending).find_map(duration_in)
}

#[test]
fn a_session_appears_on_an_open_home_screen_and_its_timer_runs() {
    let sandbox = Sandbox::new();
    let mut terminal = sandbox.start_on_terminal("");
    terminal.wait_for(&["First steps"]);
    let host = start_waiting(&sandbox, "tools/list");
    terminal.wait_for(&["reports", "1 pending", "on the server"]);
    terminal.press("\r");
    terminal.wait_for(&["● live"]);
    let before = timer(&terminal.wait_until("a timer", |screen| timer(screen).is_some()));
    terminal.wait_until("the timer running", |screen| timer(screen) > before);
    host.disconnect();
    terminal.wait_for(&["■ ended"]);
    terminal.press("H");
    terminal.wait_for(&["reports", "1 unanswered"]);
    terminal.quit();
}

#[test]
fn a_wait_for_an_acknowledgement_has_the_hosts_countdown() {
    let sandbox = Sandbox::new();
    let mut host = sandbox.start_on_pipes(&format!("proxy --name reports {}", Server::sh("drain")));
    let params = json!({ "clientInfo": { "name": "claude-code", "version": "2.1.258" } });
    let listen =
        json!({ "jsonrpc": "2.0", "id": 1, "method": "subscriptions/listen", "params": params });
    host.send(format!("{listen}\n"));
    let mut terminal = sandbox.start_on_terminal("");
    terminal.wait_for(&["reports", "listen ack owed", "host waits"]);
    host.disconnect();
    terminal.quit();
}

#[test]
fn ones_own_connection_is_listed_once() {
    let sandbox = Sandbox::new();
    let mut terminal = sandbox.start_on_terminal(&format!("connect {}", Server::demo()));
    terminal.wait_for(&["tools/list", "ok"]);
    let host = start_waiting(&sandbox, "tools/list");
    terminal.press("H");
    let screen = terminal.wait_until("the host's session", |screen| screen.contains("1 pending"));
    assert_mentions(&screen, &["Open here (1)", "Live (1)"]);
    host.disconnect();
    terminal.quit();
}

#[test]
fn a_killed_proxys_session_is_cut_off() {
    let sandbox = Sandbox::new();
    let mut host = start_waiting(&sandbox, "tools/list");
    let mut terminal = sandbox.start_on_terminal("");
    terminal.wait_for(&["reports", "1 pending"]);
    terminal.press("\r");
    terminal.wait_for(&["● live"]);
    host.signal(Signal::KILL);
    host.wait();
    terminal.wait_for(&["■ cut off"]);
    terminal.press("H");
    terminal.wait_for(&["reports", "cut off"]);
    terminal.quit();
}

#[test]
fn latest_opens_the_next_session_and_moves_from_a_probe_to_the_real_session() {
    let sandbox = Sandbox::new();
    start_waiting(&sandbox, "prompts/list").disconnect();
    let mut terminal = sandbox.start_on_terminal("open --latest");
    terminal.wait_for(&["waiting for the next session"]);
    let mut probe = start_waiting(&sandbox, "server/discover");
    terminal.wait_for(&["server/discover", "pending"]);
    probe.signal(Signal::TERM);
    probe.wait();
    let twin = start_waiting(&sandbox, "tools/list");
    terminal.wait_for(&["tools/list", "pending"]);
    terminal.press("H");
    terminal.wait_for(&["its probe"]);
    twin.disconnect();
    terminal.quit();
}

#[test]
fn a_wrapped_entry_runs_through_the_proxy() {
    let sandbox = Sandbox::new();
    let servers = json!({ "mcpServers": { "reports": { "command": "cat", "args": ["-u"] } } });
    save(&sandbox, ".cursor/mcp.json", servers.to_string());
    sandbox.run("wrap reports").succeeds();

    let config = fs::read(sandbox.path(".cursor/mcp.json")).unwrap();
    let entry = &serde_json::from_slice::<Value>(&config).unwrap()["mcpServers"]["reports"];
    let mut command = sandbox.program(entry["command"].as_str().unwrap());
    command.args(
        entry["args"]
            .as_array()
            .unwrap()
            .iter()
            .map(|arg| arg.as_str().unwrap()),
    );
    // A host would not pass it on, so the entry itself must name the data directory.
    command.env_remove("MCPTICK_HOME");
    let mut host = Host::start(command);
    host.send("hi\n");
    assert_eq!(host.stdout().line(), "hi\n");
    assert_eq!(host.disconnect(), "");

    let recording = sandbox.recording();
    assert_eq!(recording.header()["name"], "reports");
    assert_eq!(recording.header()["command"], json!(["cat", "-u"]));
    assert_eq!(recording.texts("server"), ["hi"]);
}

#[test]
fn prune_keeps_what_is_recent_live_or_foreign() {
    let sandbox = Sandbox::new();
    let path = |name: &str| sandbox.path("data/recordings").join(name);
    start_waiting(&sandbox, "ping").disconnect();
    fs::rename(&sandbox.recordings()[0], path("old.jsonl")).unwrap();
    let live = start_waiting(&sandbox, "ping");
    // A stopped proxy writes no `alive` event, so its recording stays old enough to be pruned.
    live.signal(Signal::STOP);
    fs::copy(path("old.jsonl"), path("copy.txt")).unwrap();
    fs::write(path("foreign.jsonl"), "{\"some\":\"log\"}\n").unwrap();
    let long_ago = SystemTime::now() - Duration::from_hours(72);
    for file in sandbox.recordings() {
        File::open(file).unwrap().set_modified(long_ago).unwrap();
    }
    fs::write(path("recent.jsonl"), fs::read(path("old.jsonl")).unwrap()).unwrap();

    for (flags, said, left) in [
        ("--dry-run", "old.jsonl\nWould delete 1 recording", 5),
        ("", "Deleted 1 recording", 4),
    ] {
        let mut prune = sandbox.start_on_pipes(&format!("prune --older-than 2d {flags}"));
        assert_mentions(&String::from_utf8(prune.stdout().rest()).unwrap(), &[said]);
        prune.disconnect();
        assert_eq!(sandbox.recordings().len(), left);
    }
    assert!(!path("old.jsonl").exists());
    live.signal(Signal::CONT);
    live.disconnect();
}

#[test]
fn prune_deletes_old_backups_and_arguments_and_no_other_file() {
    let sandbox = Sandbox::new();
    let config = r#"{"mcpServers":{"s":{"command":"x"}}}"#;
    sandbox.write(".mcp.json", config);
    sandbox.run("wrap s").succeeds();
    let backup = fs::read_dir(sandbox.path("data/backups"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap();
    let create = |name: &str| {
        save(&sandbox, name, "{}");
        sandbox.path(name)
    };
    let old = [
        backup.path(),
        create("data/arguments/00112233aabbccdd/0123456789abcdef.json"),
    ];
    let others = [
        "data/backups/notes.txt",
        "data/tokens/0123456789abcdef.json",
    ]
    .map(create);
    let recent = create("data/arguments/00112233aabbccdd/fedcba9876543210.json");
    let long_ago = SystemTime::now() - Duration::from_hours(72);
    for file in old.iter().chain(&others) {
        File::open(file).unwrap().set_modified(long_ago).unwrap();
    }

    let summary = "0 recordings, 1 backup, the remembered arguments of 1 tool";
    let dry_run = sandbox.run("prune --older-than 2d --dry-run");
    assert_mentions(
        dry_run.succeeds(),
        &["-.mcp.json\n", "0123456789abcdef.json\n", summary],
    );
    assert!(old.iter().all(|file| file.exists()));
    assert_mentions(
        sandbox.run("prune --older-than 2d").succeeds(),
        &["Deleted", summary],
    );
    assert!(!old.iter().any(|file| file.exists()));
    assert!(others.iter().chain([&recent]).all(|file| file.exists()));

    sandbox.run("unwrap s").succeeds();
    assert_eq!(
        fs::read_to_string(sandbox.path(".mcp.json")).unwrap(),
        config
    );
}

#[test]
fn the_home_screen_shows_the_size_of_the_data_directory_while_it_is_large() {
    let sandbox = Sandbox::new();
    let files = [
        "data/recordings/a.jsonl",
        "data/backups/b",
        "data/arguments/c/d.json",
    ];
    for name in files {
        save(&sandbox, name, "");
        File::create(sandbox.path(name))
            .unwrap()
            .set_len(40_000_000)
            .unwrap();
    }
    let mut terminal = sandbox.start_on_terminal("");
    terminal.wait_for(&["120.0 MB", "mcptick prune"]);
    assert!(files.iter().all(|name| sandbox.path(name).exists()));
    fs::remove_file(sandbox.path(files[1])).unwrap();
    terminal.wait_until("no size", |screen| {
        screen.contains("Home") && !screen.contains("prune")
    });
    terminal.quit();
}

#[test]
fn a_typed_command_connects_and_a_wrong_one_can_be_corrected() {
    let sandbox = Sandbox::new();
    let mut terminal = sandbox.start_on_terminal("");
    terminal.wait_for(&["First steps"]);
    terminal.press("c./no-such-server\r");
    terminal.wait_for(&["cannot start"]);
    terminal.wait_for(&["│ ./no-such-server"]);
    // ctrl-j deletes back to the start of the line.
    terminal.press(&format!("\n{}\r", Server::demo()));
    terminal.wait_for(&["tools/list", "ok"]);
    terminal.quit();
}
