//! A launch on the screen: finding it, following it, and going into its servers.

use std::fs;

use serde_json::json;

use crate::servers::save;
use crate::support::{Host, Sandbox, Server, Terminal, assert_mentions, script};

/// A proxy that this test has started, as a host would. Its server never answers the handshake.
fn start_server(sandbox: &Sandbox, name: &str) -> Host {
    let mut host = sandbox.start_on_pipes(&format!("proxy --name {name} {}", Server::sh("drain")));
    let params = json!({ "clientInfo": { "name": "opencode", "version": "1.19.5" } });
    let request = json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params });
    host.send(format!("{request}\n"));
    host.stderr.line();
    host
}

/// Waits for a screen that has all `texts`, each on any line.
fn wait_for_all(terminal: &mut Terminal, texts: &[&str]) {
    terminal.wait_until(&texts.join(", "), |screen| {
        texts.iter().all(|text| screen.contains(text))
    });
}

#[test]
fn latest_goes_on_to_the_launch_and_further_servers_join() {
    let sandbox = Sandbox::new();
    let mut terminal = sandbox.start_on_terminal("open --latest");
    terminal.wait_for(&["waiting for the next session"]);
    let first = start_server(&sandbox, "alpha");
    terminal.wait_for(&["alpha · opencode"]);
    let second = start_server(&sandbox, "beta");
    wait_for_all(
        &mut terminal,
        &["launch of 2 servers", "holding the first turn"],
    );
    let third = start_server(&sandbox, "gamma");
    wait_for_all(&mut terminal, &["launch of 3 servers", "3 requests"]);

    terminal.press("G\r");
    terminal.wait_for(&["gamma · opencode"]);
    terminal.press("\x1b");
    terminal.wait_for(&["launch of 3 servers"]);
    terminal.press("H");
    wait_for_all(
        &mut terminal,
        &["Live (3)", "3 servers", "├ alpha", "├ beta", "└ gamma"],
    );
    for host in [first, second, third] {
        host.disconnect();
    }
    wait_for_all(&mut terminal, &["Recordings (3)", "3 servers", "└ gamma"]);
    terminal.quit();
}

#[test]
fn the_demo_records_a_launch_that_opens_by_its_directory() {
    let sandbox = Sandbox::new();
    let outcome = sandbox.run("demo --scenario launch --speed 3 --record launch");
    assert_eq!(outcome.succeeds(), "");
    assert_mentions(&outcome.stderr, &["mcptick open launch"]);

    let mut terminal = sandbox.start_on_terminal("open launch");
    wait_for_all(
        &mut terminal,
        &["launch of 3 servers", "warehouse held the first turn"],
    );
    terminal.press("\x1b");
    wait_for_all(&mut terminal, &["Home", "├ calendar", "└ warehouse"]);
    terminal.quit();
}

#[test]
fn latest_goes_on_from_an_http_proxy_to_the_launch_that_uses_it() {
    const INITIALIZE: &str = r#"ask 1 initialize {"clientInfo":{"name":"opencode","version":"1"}}"#;
    let sandbox = Sandbox::new();
    let record = |name: &str, events: &str| {
        let recording = script::recording(&format!("header \"name\":\"{name}\"\n{events}"));
        save(&sandbox, "draft", recording);
        let path = sandbox.path(format!("data/recordings/{name}.jsonl"));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::rename(sandbox.path("draft"), path).unwrap();
    };
    let mut terminal = sandbox.start_on_terminal("open --latest");
    terminal.wait_for(&["waiting for the next session"]);
    let started_long_before = format!(
        r#"header "started":"2026-01-05T09:00:00Z"
        60000 client@1 POST
        60000 client@1 {INITIALIZE}"#
    );
    record("web", &started_long_before);
    terminal.wait_for(&["web · opencode"]);
    let started_by_host = format!(
        r#"header "started":"2026-01-05T09:01:00Z","launch":{{"id":"one"}}
        0 server spawn
        1 client {INITIALIZE}"#
    );
    record("local", &started_by_host);
    wait_for_all(&mut terminal, &["launch of 2 servers", "local", "web"]);
    terminal.quit();
}

#[test]
fn a_recording_that_is_opened_alone_is_judged_with_its_siblings() {
    let sandbox = Sandbox::new();
    for (name, ready) in [("slow", 4_000), ("slowest", 20_000)] {
        let recording = script::recording(&format!(
            r#"header "name":"{name}","started":"2026-01-05T09:00:00Z","launch":{{"id":"one"}}
            0 server spawn
            1 client ask 1 initialize {{"clientInfo":{{"name":"opencode","version":"1"}}}}
            {ready} server result 1 {{$INITIALIZED}}
            21000 recorder end"#
        ));
        save(&sandbox, &format!("both/{name}.jsonl"), &recording);
        save(&sandbox, &format!("only-{name}/{name}.jsonl"), &recording);
    }
    for (path, is_blamed) in [("only-slow/slow.jsonl", true), ("both/slow.jsonl", false)] {
        let mut terminal = sandbox.start_on_terminal(&format!("open {path}"));
        terminal.wait_for(&["■ ended"]);
        terminal.press("5");
        terminal.wait_until("the findings", |screen| {
            screen.contains("First turn") && screen.contains("held-first-turn") == is_blamed
        });
        terminal.quit();
    }
}

#[test]
fn latest_opens_a_launch_that_is_still_starting() {
    let sandbox = Sandbox::new();
    let hosts = ["alpha", "beta"].map(|name| start_server(&sandbox, name));
    let mut terminal = sandbox.start_on_terminal("open --latest");
    terminal.wait_for(&["launch of 2 servers"]);
    for host in hosts {
        host.disconnect();
    }
    terminal.quit();
}
