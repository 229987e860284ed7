//! What is sent, in which order, and with which values.

use serde_json::{Value, json};

use super::{greeted, replays_clean};
use crate::support::{HttpServer, Recording, Sandbox, Server};

/// When the first line with this in it was recorded, in milliseconds.
fn time_of(recording: &Recording, text: &str) -> u64 {
    let line = recording
        .lines()
        .iter()
        .find(|line| line.to_string().contains(text));
    line.unwrap_or_else(|| panic!("no {text} in {recording}"))["t"]
        .as_u64()
        .unwrap()
        / 1000
}

#[test]
fn what_was_pipelined_does_not_wait_and_what_waited_keeps_its_think_time() {
    let sandbox = greeted(
        r#"3 client call 1 first
        3 client call 2 second
        3600000 server result 2 {"n":2}
        3600000 server result 1 {"n":1}
        3600200 client call 3 third
        3600201 server result 3 {"n":3}"#,
    );
    // It answers nothing until it has both.
    let server = Server::sh(
        r#"greet; receive; receive; answer '{"n":2}'; sleep 0.1; id=1; answer '{"n":1}'
           receive; answer '{"n":3}'; drain"#,
    );
    let new = replays_clean(&sandbox, server);
    assert!(
        time_of(&new, "third") >= time_of(&new, r#""n":1"#) + 200,
        "{new}"
    );
}

#[test]
fn max_speed_drops_pauses_but_neither_a_cancel_nor_a_late_answer() {
    let cancel = json!({ "requestId": 1, "reason": "bored" });
    let sandbox = greeted(&format!(
        "3600000 client call 1 slow
        3600200 client notify cancelled {cancel}
        3605000 server result 1 {{}}
        7200000 client eof"
    ));
    let server = Server::sh("greet; receive; receive; sleep 0.1; id=1; answer '{}'; drain");
    let new = replays_clean(&sandbox, format!("--speed max {server}"));
    assert_eq!(new.sent("notifications/cancelled")[0]["params"], cancel);
    assert!(
        time_of(&new, "bored") >= time_of(&new, r#""slow""#) + 200,
        "{new}"
    );
    assert!(
        time_of(&new, r#""eof""#) >= time_of(&new, r#""result":{}"#),
        "{new}"
    );
}

#[test]
fn a_cancel_takes_the_form_that_the_transport_has_for_it() {
    let sandbox = Sandbox::new();
    let http = HttpServer::demo("/mcp");
    let running = sandbox.start(&format!("call hang {}", Server::demo()));
    sandbox.wait_for_recording(|recording| {
        recording.events("alive").len() == 1 && !recording.sent("tools/call").is_empty()
    });
    running.signal(rustix::process::Signal::INT);
    running.finish().fails(130, &[]);
    std::fs::rename(&sandbox.recordings()[0], sandbox.path("old.jsonl")).unwrap();
    replays_clean(&sandbox, format!("--record http.jsonl {http}")).assert_call_stream_was_closed();
    std::fs::rename(sandbox.path("http.jsonl"), sandbox.path("old.jsonl")).unwrap();
    replays_clean(&sandbox, Server::demo()).assert_call_was_cancelled();
}

#[test]
fn stdin_closes_and_signals_come_while_a_call_is_in_flight() {
    let sandbox = greeted(
        r#"3 client call 1 last
        100 client eof
        300 client signal "signal":2
        301 server result 1 {}"#,
    );
    let server = Server::sh(
        r#"trap 'answer "{}"; exit' INT; greet; receive; drain; while :; do sleep 0.05; done"#,
    );
    let new = replays_clean(&sandbox, format!("--speed max {server}"));
    assert!(
        time_of(&new, r#""signal""#) >= time_of(&new, r#""last""#) + 290,
        "{new}"
    );
}

#[test]
fn a_probe_that_killed_its_process_does_so_again_and_is_no_fault() {
    let sandbox = Sandbox::new();
    sandbox.write("first", "");
    let server = Server::sh(
        "if [ -e first ]; then receive; rm first; exit 1; fi; greet; receive; answer '{}'; drain",
    );
    sandbox
        .run(&format!("request ping --record old.jsonl {server}"))
        .succeeds();
    sandbox.write("first", "");
    assert_eq!(replays_clean(&sandbox, server).events("spawn").len(), 2);
}

#[test]
fn cursors_and_the_ids_of_the_servers_requests_are_the_new_ones() {
    let server = |mint: &str| {
        Server::sh(&format!(
            r#"greet; receive; call=$id
               echo '{{"jsonrpc":"2.0","id":"{mint}","method":"roots/list"}}'; receive
               id=$call; answer '{{"tools":[],"nextCursor":"{mint}"}}'
               receive; answer '{{"tools":[]}}'; drain"#
        ))
    };
    let sandbox = Sandbox::new();
    let line = format!(
        "list tools --root file:///a --record old.jsonl {}",
        server("old")
    );
    sandbox.run(&line).succeeds();
    let new = replays_clean(&sandbox, server("new"));
    assert_eq!(new.sent("tools/list")[1]["params"]["cursor"], "new");
    let reply = new
        .messages("client")
        .find(|message| message["id"] == "new")
        .unwrap();
    assert_eq!(reply["result"]["roots"][0]["uri"], "file:///a");
}

#[test]
fn rounds_tasks_and_headers_replay_in_both_eras_and_over_every_transport() {
    let servers = [HttpServer::demo("/mcp"), HttpServer::demo("/sse")];
    let targets = [
        Server::demo().to_string(),
        servers[0].to_string(),
        servers[1].to_string(),
    ];
    let calls = [
        "interview",
        "research --arg seconds=0.1 --arg ask=true",
        "route --arg region=é",
    ];
    for (protocol, targets) in [("modern", &targets[..2]), ("legacy", &targets[..])] {
        for (turn, call) in calls.iter().enumerate() {
            let sandbox = Sandbox::new();
            sandbox.write(
                "answers.json",
                r#"{"elicitation": {"name": "Ada", "colour": "red"}}"#,
            );
            let flags = format!("--answers answers.json --protocol {protocol} --record old.jsonl");
            sandbox
                .run(&format!(
                    "call {call} {flags} {}",
                    targets[turn % targets.len()]
                ))
                .succeeds();
            for target in targets {
                replays_clean(&sandbox, format!("--speed max {target}"));
            }
        }
    }
}

#[test]
fn a_task_is_polled_as_often_as_it_takes_this_time() {
    let server = |polls: usize| {
        let task = format!(r#""taskId":"task-{polls}","pollIntervalMs":1,"status""#);
        Server::sh(&format!(
            r#"receive; answer '{{"supportedVersions":["2026-07-28"],"capabilities":{{}}}}'
               receive; answer '{{"resultType":"task",{task}:"working"}}'
               for _ in $(seq 2 {polls}); do receive; answer '{{{task}:"working"}}'; done
               receive; answer '{{{task}:"completed","result":{{"content":[]}}}}'; drain"#
        ))
    };
    let sandbox = Sandbox::new();
    let call = r#"request tools/call --params '{"name":"t"}' --record old.jsonl"#;
    sandbox.run(&format!("{call} {}", server(3))).succeeds();
    for polls in [1, 6] {
        let new = replays_clean(&sandbox, server(polls));
        let ids: Vec<_> = new
            .sent("tasks/get")
            .iter()
            .map(|poll| &poll["params"]["taskId"])
            .collect();
        assert_eq!(ids, vec![&Value::from(format!("task-{polls}")); polls]);
    }
}

#[test]
fn a_batch_stays_a_batch() {
    let sandbox = greeted(
        r#"3 client msg [{"jsonrpc":"2.0","id":1,"method":"ping"},{"jsonrpc":"2.0","id":2,"method":"ping"}]
        4 server result 1 {}
        5 server result 2 {}"#,
    );
    let server =
        Server::sh("greet; receive; id=2; answer '{}'; sleep 0.1; id=1; answer '{}'; drain");
    let new = replays_clean(&sandbox, server);
    assert!(new.messages("client").any(Value::is_array), "{new}");
}

#[test]
fn a_cursor_from_a_batch_is_the_new_one() {
    let list = |id, method| json!({ "jsonrpc": "2.0", "id": id, "method": method });
    let page = |id, key: &str, cursor| json!({ "jsonrpc": "2.0", "id": id, "result": { key: [], "nextCursor": cursor } });
    let requests = json!([list(1, "prompts/list"), list(2, "tools/list")]);
    let old_pages = json!([page(1, "prompts", "p1"), page(2, "tools", "t1")]);
    let sandbox = greeted(&format!(
        r#"3 client msg {requests}
        4 server msg {old_pages}
        5 client ask 3 tools/list {{"cursor":"t1"}}
        6 server result 3 {{"tools":[]}}"#
    ));
    let pages = json!([page(1, "prompts", "p2"), page(2, "tools", "t2")]);
    let script =
        format!(r#"greet; receive; echo '{pages}'; receive; answer '{{"tools":[]}}'; drain"#);
    let new = replays_clean(&sandbox, Server::sh(&script));
    assert_eq!(
        new.sent("tools/list").last().unwrap()["params"]["cursor"],
        "t2"
    );
}

#[test]
fn a_cursor_is_the_new_one_if_only_the_second_answer_of_a_batch_has_one() {
    let answers = |cursor| {
        json!([
            { "jsonrpc": "2.0", "id": 1, "result": {} },
            { "jsonrpc": "2.0", "id": 2, "result": { "tools": [], "nextCursor": cursor } },
        ])
    };
    let [old, new] = ["old", "new"].map(answers);
    let sandbox = greeted(&format!(
        r#"3 client msg [{{"jsonrpc":"2.0","id":1,"method":"ping"}},{{"jsonrpc":"2.0","id":2,"method":"tools/list"}}]
        4 server msg {old}
        5 client ask 3 tools/list {{"cursor":"old"}}
        6 server result 3 {{"tools":[]}}"#
    ));
    let script =
        format!(r#"greet; receive; echo '{new}'; receive; answer '{{"tools":[]}}'; drain"#);
    let run = replays_clean(&sandbox, Server::sh(&script));
    assert_eq!(
        run.sent("tools/list").last().unwrap()["params"]["cursor"],
        "new"
    );
}
