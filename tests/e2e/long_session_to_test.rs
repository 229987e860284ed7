//! From a long recording of a stateful server to a small test, as `docs/guides/flaky-ci.md` tells it.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Recording, Sandbox, Server, assert_mentions};

/// Its ids are new in each run. Until the file `fixed` exists, it cannot show a cancelled order.
const SHOP: &str = r#"
greet
while receive; do
  order=${line#*\"order_id\":\"}
  order=${order%%\"*}
  case $line in
    *create_order*) order=$(printf 'ord_%08x%02d' $$ "$id"); orders="$orders $order" ;;
    *cancel_order*) cancelled="$cancelled $order" ;;
  esac
  case $orders in *"$order"*) ;; *) refuse '{"code":-32602,"message":"No such order"}'; continue ;; esac
  case $cancelled in *"$order"*) state=cancelled ;; *) state=open ;; esac
  case $state$line in cancelled*get_order*)
    [ -e fixed ] || { refuse '{"code":-32603,"message":"state is undefined"}'; continue; }
  esac
  answer "{\"content\":[],\"structuredContent\":{\"id\":\"$order\",\"state\":\"$state\"}}"
done
"#;

/// Records 13 calls, of which three lead to the failure.
fn record(sandbox: &Sandbox, server: &Server) {
    let mut host = sandbox.start_on_pipes(&format!("proxy --record ci.jsonl {server}"));
    let client = json!({ "name": "suite", "version": "1" });
    let params =
        json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client });
    let initialize = json!({ "jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params });
    host.send(format!("{initialize}\n"));
    host.stdout().line();
    host.send("{\"jsonrpc\":\"2.0\",\"method\":\"notifications/initialized\"}\n");

    let mut id = 0;
    let mut call = |tool: &str, arguments: Value| {
        id += 1;
        let params = json!({ "name": tool, "arguments": arguments });
        let request =
            json!({ "jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params });
        host.send(format!("{request}\n"));
        let response: Value = serde_json::from_str(&host.stdout().line()).unwrap();
        json!({ "order_id": response["result"]["structuredContent"]["id"] })
    };
    let orders =
        ["book", "pen", "lamp", "cup"].map(|item| call("create_order", json!({ "item": item })));
    for order in &orders {
        call("get_order", order.clone());
    }
    call("cancel_order", orders[2].clone());
    for order in &orders {
        call("get_order", order.clone());
    }
    host.disconnect();
}

#[test]
fn a_failure_is_shrunk_and_kept_as_a_test_that_passes_after_the_fix() {
    let sandbox = Sandbox::new();
    let server = Server::sh(SHOP);
    record(&sandbox, &server);

    sandbox
        .run(&format!("shrink ci.jsonl -o small.jsonl {server}"))
        .exits(0, &[]);
    let small = Recording::read(&sandbox.path("small.jsonl"));
    let calls = small.sent("tools/call");
    let tools: Vec<_> = calls.iter().map(|call| &call["params"]["name"]).collect();
    assert_eq!(tools, ["create_order", "cancel_order", "get_order"]);

    sandbox
        .run("export small.jsonl -o cancelled.toml")
        .succeeds();
    let text = fs::read_to_string(sandbox.path("cancelled.toml")).unwrap();
    assert_mentions(&text, &["capture.order_id", "{{order_id}}", "must succeed"]);
    assert!(!text.contains("ord_"), "{text}");

    let before = sandbox.run(&format!("test cancelled.toml {server}"));
    before.exits(1, &[]);
    assert_mentions(&before.stdout, &["FAIL  get_order", "state is undefined"]);

    sandbox.write("fixed", "");
    sandbox
        .run(&format!("test cancelled.toml --repeat 3 {server}"))
        .exits(0, &[]);
}
