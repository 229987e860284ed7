//! Sessions of the real servers replay clean against themselves.

use std::fmt::Display;

use serde_json::{Value, json};

use crate::peer::{EVERYTHING, NODE, PYTHON_2_4_1, Peer, TYPESCRIPT, installed};
use crate::proxy::{CLIENTS, run_client};
use crate::support::{Host, MCPTICK, Recording, Sandbox, Server};

/// Checks that every call is the same, and returns the new run.
#[track_caller]
fn replays_clean(sandbox: &Sandbox, file: &str, rest: impl Display) -> Recording {
    let outcome = sandbox.run(&format!("replay {file} --format json {rest}"));
    let report: Value = serde_json::from_str(outcome.succeeds()).unwrap();
    let calls = report["calls"].as_array().unwrap();
    assert!(
        !calls.is_empty() && calls.iter().all(|call| call["verdict"] == "same"),
        "{report:#}"
    );
    Recording::read(&sandbox.path(report["recording"].as_str().unwrap()))
}

/// Records a command against the first target, and replays it against each.
#[track_caller]
fn records_and_replays(command: &str, targets: &[String]) {
    let sandbox = Sandbox::new();
    sandbox.write(
        "answers.json",
        r#"{"elicitation": {"name": "Ada"}, "sampling": "Paris"}"#,
    );
    let flags = "--answers answers.json --root file:///project --record old.jsonl";
    sandbox
        .run(&format!("{command} {flags} {}", targets[0]))
        .succeeds();
    for target in targets {
        replays_clean(&sandbox, "old.jsonl", format!("--speed max {target}"));
    }
}

fn cancels_again(sandbox: &Sandbox, peer: &Peer, targets: &[String]) {
    let running = sandbox.start(&format!("call {} {}", peer.slow, targets[0]));
    sandbox.wait_for_recording(Recording::has_progress);
    running.signal(rustix::process::Signal::INT);
    running.finish().fails(130, &[]);
    std::fs::rename(&sandbox.recordings()[0], sandbox.path("old.jsonl")).unwrap();
    for target in targets {
        let new = replays_clean(sandbox, "old.jsonl", format!("--speed max {target}"));
        assert_eq!(new.sent("tools/call").len(), 1, "{new}");
    }
}

#[test]
fn everything_replays_its_questions_and_its_task() {
    let http = EVERYTHING.listen("http");
    let mut targets = [EVERYTHING.stdio().to_string(), http.to_string()];
    for command in [
        "call trigger-elicitation-request",
        "call trigger-sampling-request --arg prompt=capital",
        "call get-roots-list",
        "call simulate-research-query --arg topic=owls --arg ambiguous=true",
    ] {
        records_and_replays(command, &targets);
        targets.reverse();
    }
}

#[test]
fn everything_replays_a_cancel() {
    let http = EVERYTHING.listen("http");
    let sandbox = Sandbox::new();
    sandbox.tolerate("progress-after-end", "its long operation ignores a cancel");
    cancels_again(
        &sandbox,
        &EVERYTHING,
        &[http.to_string(), EVERYTHING.stdio().to_string()],
    );
}

fn replays_in_both_eras(peer: &Peer) {
    let http = peer.listen("http");
    let mut targets = [peer.stdio().to_string(), http.to_string()];
    records_and_replays(&format!("call {} --protocol legacy", peer.echo), &targets);
    cancels_again(&Sandbox::new(), peer, &targets);
    targets.reverse();
    records_and_replays("call ask --protocol modern", &targets);
}

#[test]
fn typescript_replays_in_both_eras() {
    replays_in_both_eras(&TYPESCRIPT);
}

#[test]
fn python_replays_in_both_eras() {
    replays_in_both_eras(&PYTHON_2_4_1);
}

#[test]
fn what_the_official_clients_said_through_the_proxy_replays() {
    for (client, peer) in CLIENTS.into_iter().zip([&TYPESCRIPT, &PYTHON_2_4_1]) {
        let [interpreter, server] = &peer.words();
        for mode in ["legacy", "auto"] {
            let sandbox = Sandbox::new();
            let proxy = [mode, "stdio", MCPTICK, "proxy", "--record", "out/", "--"];
            run_client(
                &sandbox,
                client,
                &[&proxy[..], &[interpreter, server]].concat(),
            );
            for file in std::fs::read_dir(sandbox.path("out")).unwrap() {
                replays_clean(&sandbox, file.unwrap().path().to_str().unwrap(), "--yes");
            }
        }
    }
}

/// A client that talks to a server through the proxy, which records `old.jsonl`.
struct RecordedClient {
    host: Host,
    next_id: u32,
}

impl RecordedClient {
    fn start(sandbox: &Sandbox, server: &Server) -> Self {
        let host = sandbox.start_on_pipes(&format!("proxy --record old.jsonl {server}"));
        let mut client = Self { host, next_id: 0 };
        let info = json!({ "name": "test", "version": "1" });
        let params =
            json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": info });
        client.ask("initialize", &params);
        let initialized = json!({ "jsonrpc": "2.0", "method": "notifications/initialized" });
        client.host.send(format!("{initialized}\n"));
        client
    }

    fn ask(&mut self, method: &str, params: &Value) -> Value {
        self.next_id += 1;
        let request =
            json!({ "jsonrpc": "2.0", "id": self.next_id, "method": method, "params": params });
        self.host.send(format!("{request}\n"));
        loop {
            let message: Value = serde_json::from_str(&self.host.stdout().line()).unwrap();
            if message["id"] == self.next_id {
                let result = &message["result"];
                assert!(result.is_object() && result["isError"] != true, "{message}");
                return result.clone();
            }
        }
    }

    /// Returns the tool's structured content.
    fn call(&mut self, tool: &str, arguments: &Value) -> Value {
        let params = json!({ "name": tool, "arguments": arguments });
        self.ask("tools/call", &params)["structuredContent"].take()
    }
}

#[test]
fn a_stateful_session_of_the_memory_server_replays() {
    let sandbox = Sandbox::new();
    let server = |file: &str| {
        let setting = format!("MEMORY_FILE_PATH={}", sandbox.path(file).display());
        let script =
            installed("node/node_modules/@modelcontextprotocol/server-memory/dist/index.js");
        Server::new(["env", &setting, &installed(NODE), &script])
    };
    let mut client = RecordedClient::start(&sandbox, &server("first.db"));
    let entities = ["Ada", "8f3a2b1c"]
        .map(|name| json!({ "name": name, "entityType": "person", "observations": ["1"] }));
    client.call("create_entities", &json!({ "entities": entities }));
    let relation = json!({ "from": "Ada", "to": "8f3a2b1c", "relationType": "knows" });
    client.call("create_relations", &json!({ "relations": [relation] }));
    let found = client.call("search_nodes", &json!({ "query": "person" }));
    let names = json!([found["entities"][1]["name"]]);
    client.call("open_nodes", &json!({ "names": names }));
    client.call("delete_entities", &json!({ "entityNames": names }));
    client.call("read_graph", &json!({}));
    client.host.disconnect();

    replays_clean(&sandbox, "old.jsonl", server("second.db"));
    sandbox.run("export old.jsonl -o graph.toml").succeeds();
    for (file, code) in [("third.db", 0), ("first.db", 1)] {
        sandbox
            .run(&format!("test graph.toml {}", server(file)))
            .exits(code, &[]);
    }
    // The first graph still has Ada, so the same calls give other results.
    sandbox
        .run(&format!("replay old.jsonl {}", server("first.db")))
        .exits(1, &[]);
}

#[test]
fn a_python_server_with_new_ids_in_each_run_replays() {
    let sandbox = Sandbox::new();
    let [python, script] = ["py-2.4.1/bin/python", "node/orders_v2.py"].map(installed);
    let server = Server::new([&*python, &script]);
    let mut client = RecordedClient::start(&sandbox, &server);
    let orders = [("book", 1), ("pen", 2)].map(|(item, quantity)| {
        client.call(
            "create_order",
            &json!({ "item": item, "quantity": quantity }),
        )
    });
    for order in orders {
        let arguments = json!({ "order_id": order["id"] });
        client.call("get_order", &arguments);
        let paid = client.call("pay", &arguments);
        let (_, uri) = paid["result"].as_str().unwrap().rsplit_once(' ').unwrap();
        client.ask(
            "resources/read",
            &json!({ "uri": uri.trim_end_matches('.') }),
        );
    }
    client.host.disconnect();

    sandbox.run("export old.jsonl -o orders.toml").succeeds();
    for first in [1, 2, 4071] {
        sandbox
            .run(&format!(
                "test orders.toml --env FIRST_ORDER={first} {server}"
            ))
            .exits(0, &[]);
        let flags = format!("--env FIRST_ORDER={first} --record new-{first}.jsonl");
        let run = replays_clean(&sandbox, "old.jsonl", format!("{flags} {server}"));
        let lookup = &run.sent("tools/call")[2]["params"];
        assert_eq!(lookup["arguments"]["order_id"], first);
        sandbox
            .run(&format!("diff old.jsonl new-{first}.jsonl"))
            .succeeds();
    }
}
