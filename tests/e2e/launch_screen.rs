//! A launch on the screen: finding it, following it, and going into its servers.

use serde_json::json;

use crate::support::{Host, Sandbox, Server, assert_mentions};

/// A proxy that this test has started, as a host would. Its server never answers the handshake.
fn start_server(sandbox: &Sandbox, name: &str) -> Host {
    let mut host = sandbox.start_on_pipes(&format!("proxy --name {name} {}", Server::sh("drain")));
    let params = json!({ "clientInfo": { "name": "opencode", "version": "1.19.5" } });
    let request = json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params });
    host.send(format!("{request}\n"));
    host.stderr.line();
    host
}

#[test]
fn latest_goes_on_to_the_launch_and_further_servers_join() {
    let sandbox = Sandbox::new();
    let mut terminal = sandbox.start_on_terminal("open --latest");
    terminal.wait_for(&["waiting for the next session"]);
    let first = start_server(&sandbox, "alpha");
    terminal.wait_for(&["alpha · opencode", "Timeline"]);
    let second = start_server(&sandbox, "beta");
    terminal.wait_for(&["launch of 2 servers", "holding the first turn"]);
    let third = start_server(&sandbox, "gamma");
    terminal.wait_for(&["launch of 3 servers", "3 requests"]);

    terminal.press("G\r");
    terminal.wait_for(&["gamma · opencode", "Timeline"]);
    terminal.press("\x1b");
    terminal.wait_for(&["launch of 3 servers"]);
    terminal.press("H");
    terminal.wait_for(&["Live (3)", "3 servers", "├ alpha", "├ beta", "└ gamma"]);
    for host in [first, second, third] {
        host.hang_up();
    }
    terminal.wait_for(&["Recordings (3)", "3 servers", "└ gamma"]);
    terminal.quit();
}

#[test]
fn the_demo_records_a_launch_that_opens_by_its_directory() {
    let sandbox = Sandbox::new();
    let outcome = sandbox.run("demo --scenario launch --speed 3 --record launch");
    assert_eq!(outcome.succeeds(), "");
    assert_mentions(&outcome.stderr, &["mcptick open launch"]);

    let mut terminal = sandbox.start_on_terminal("open launch");
    terminal.wait_for(&["launch of 3 servers", "warehouse held the first turn"]);
    terminal.press("\x1b");
    terminal.wait_for(&["Home", "├ calendar", "└ warehouse"]);
    terminal.quit();
}
