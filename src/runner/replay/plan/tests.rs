//! Each case is a recording, and its plan in the notation of [`describe`].

use super::*;
use crate::analysis::compare::tests::recording_of;
use crate::analysis::model::CallId;

/// One line for each step: `CONNECTION [after CALL:PHASE…] [+PAUSE] ACTION`. Calls are numbered by
/// their position in the plan. The lines for the skipped requests follow.
fn describe(plan: &ReplayPlan) -> Vec<String> {
    let mut lines = Vec::new();
    for step in &plan.steps {
        let mut line = step.connection.to_string();
        // Of the phases of one call, only the last matters.
        for (position, (call, phase)) in step.waits_for.iter().enumerate() {
            if step.waits_for[position + 1..]
                .iter()
                .all(|(later, _)| later != call)
            {
                line += &format!(" after {call}:{phase:?}");
            }
        }
        if !step.pause.is_zero() {
            line += &format!(" +{:?}", step.pause);
        }
        lines.push(format!("{line} {}", describe_action(plan, &step.action)));
    }
    for (_, reason) in &plan.skipped {
        lines.push(format!("skip {reason:?}"));
    }
    lines
}

fn describe_action(plan: &ReplayPlan, action: &StepAction) -> String {
    match action {
        StepAction::Connect { .. } | StepAction::Negotiate => "connect".to_owned(),
        StepAction::Handshake(_) => "handshake".to_owned(),
        StepAction::Notify { .. } => "notify".to_owned(),
        StepAction::Send { calls, .. } => {
            let calls: Vec<_> = plan.calls[calls.clone()]
                .iter()
                .map(describe_call)
                .collect();
            format!("send {}", calls.join(", "))
        }
        StepAction::StopCall(call) => {
            let stop = plan.calls[*call].stop.as_ref().unwrap();
            format!("stop {call} {:?} at {:?}", stop.kind, stop.offset)
        }
        StepAction::AwaitReply { reply, .. } => format!("reply {}", plan.replies[*reply].method),
        StepAction::Leave { method, in_flight } => format!("leave {method:?} {in_flight:?}"),
        StepAction::Finish => "finish".to_owned(),
    }
}

fn describe_call(call: &PlannedCall) -> String {
    let mut text = call.method.to_string();
    if call.role != CallRole::Ordinary {
        text += &format!(" {:?}", call.role);
    }
    for (name, requests) in [("rounds", &call.rounds), ("polls", &call.polls)] {
        if !requests.is_empty() {
            text += &format!(" {name}={}", requests.len());
        }
    }
    text
}

fn plan_of(script: &str) -> ReplayPlan {
    ReplayPlan::for_session(&recording_of("old", script)).unwrap()
}

#[track_caller]
fn assert_steps(name: &str, plan: &ReplayPlan, expected: &str) {
    let expected: Vec<_> = expected.lines().map(str::trim).collect();
    assert_eq!(describe(plan), expected, "{name}");
}

/// A name, a recording, and its plan.
const CASES: &[(&str, &str, &str)] = &[
    (
        "a request waits only for the answers that came before it",
        r#"0 client call 1 a
           0 client call 2 b
           50 server result 2 {}
           70 client call 3 c
           80 server result 1 {}
           80 server result 3 {}"#,
        "0 connect
         0 send tools/call
         0 send tools/call
         0 after 1:Ended +20ms send tools/call
         0 finish",
    ),
    (
        "a cancel with a late answer comes sooner, and the client waits for that answer to leave",
        r#"0 client call 1 a
           95 client cancel 1
           100 server result 1 {}
           130 client eof"#,
        "0 connect
         0 send tools/call
         0 stop 0 Cancel at 70ms
         0 after 0:Settled +30ms leave CloseInput []
         0 finish",
    ),
    (
        "a timeout keeps its time",
        r#"0 client call 1 a
           500 client notify cancelled {"requestId":1,"reason":"Request␣timed␣out"}
           501 server result 1 {}"#,
        "0 connect
         0 send tools/call
         0 stop 0 Timeout at 500ms
         0 finish",
    ),
    (
        "a client leaves as long after a call as it did",
        r#"0 client call 1 a
           300 client signal "signal":15"#,
        "0 connect
         0 send tools/call
         0 leave Signal(15) [(0, 300ms)]
         0 finish",
    ),
    (
        "an injected cut is not repeated",
        r#"0 client call 1 a
           0 recorder fault "id":1,"step":"matched","action":"cut","ms":100
           100 recorder fault "id":1,"step":"applied","action":"cut","ms":100
           100 recorder signal "signal":9
           101 server exit "signal":9"#,
        "0 connect
         0 send tools/call
         0 finish",
    ),
    (
        "rounds and polls belong to their call, but not after its end",
        r#"0 client call 1 job
           0 server result 1 {"resultType":"input_required","requestState":"s"}
           0 client ask 2 tools/call {"name":"job","requestState":"s"}
           0 server result 2 {"resultType":"task","taskId":"t","status":"working"}
           0 client ask 3 tasks/get {"taskId":"t"}
           0 server result 3 {"taskId":"t","status":"completed","result":{}}
           0 client ask 4 tasks/get {"taskId":"t"}"#,
        "0 connect
         0 send tools/call rounds=1 polls=1
         0 after 0:Ended send tasks/get AfterCallEnded
         0 finish",
    ),
    (
        "each process gets a connection, and a probe is known by what follows it",
        r#"0 server spawn
           0 client ask 0 server/discover {$META}
           5 server exit "code":1
           9 server spawn
           9 client ask 1 initialize {}"#,
        "0 connect
         0 send server/discover Probe
         0 finish
         1 connect
         1 send initialize
         1 finish",
    ),
    (
        "the replay waits for the server's questions, but not for its pings",
        r#"0 client call 1 a
           1 server ask 1 ping
           1 client result 1 {}
           2 server ask 2 roots/list
           9 client result 2 {"roots":[]}
           9 server result 1 {}"#,
        "0 connect
         0 send tools/call
         0 reply roots/list
         0 finish",
    ),
    (
        "a recording without its start gets a handshake",
        r#"header "lacks":["start"]
           0 client notify initialized {}
           0 client call 1 a"#,
        "0 connect
         0 handshake
         0 send tools/call
         0 finish",
    ),
    (
        "each HTTP session gets a connection, also one that began before the recording",
        r#"0 client@1 POST
           0 client@1 ask 0 initialize {}
           0 server@1 status 200 mcp-session-id=new
           0 server@1 result 0 {$INITIALIZED}
           0 client@2 POST mcp-session-id=old
           0 client@2 call 1 a
           0 client@3 POST mcp-session-id=new
           0 client@3 call 1 b"#,
        "0 connect
         0 send initialize
         1 after 0:Ended connect
         1 handshake
         1 send tools/call
         0 send tools/call
         0 finish
         1 finish",
    ),
    (
        "closing a legacy stream is a disconnect",
        r#"0 client@1 POST
           0 client@1 call 1 a
           0 server@1 status 200 content-type=text/event-stream
           9000 client@1 close"#,
        "0 connect
         0 send tools/call
         0 stop 0 Disconnect at 9s
         0 finish",
    ),
    (
        "a request that only led to a login is skipped",
        r#"0 client@1 POST
           0 client@1 ask 0 initialize {}
           0 server@1 status 401
           0 server@1 close
           0 client@2 POST authorization=token
           0 client@2 ask 1 initialize {}"#,
        "0 connect
         0 send initialize
         0 finish
         skip FailedAttempt",
    ),
    (
        "a request that an injected status kept from the server is skipped",
        r#"0 client@1 POST
           0 client@1 ask 0 initialize {}
           0 recorder@1 fault "id":0,"step":"matched","action":"status","status":503
           0 recorder@1 fault "id":0,"step":"applied","action":"status","status":503
           0 recorder@1 status 503
           0 recorder@1 close
           0 client@2 POST
           0 client@2 ask 1 initialize {}"#,
        "0 connect
         0 send initialize
         0 finish
         skip InjectedStatus",
    ),
    (
        "a sessionless request gets another connection only while its id is in flight",
        r#"0 client@1 POST mcp-protocol-version=2026-07-28
           0 client@1 ask 1 tools/list {$META}
           0 server@1 result 1 {"tools":[]}
           0 client@2 POST mcp-protocol-version=2026-07-28
           0 client@2 ask 1 prompts/list {$META}
           0 client@3 POST mcp-protocol-version=2026-07-28
           0 client@3 ask 1 resources/list {$META}"#,
        "0 connect
         0 send tools/list
         0 after 0:Ended send prompts/list
         1 connect
         1 send resources/list
         0 finish
         1 finish",
    ),
    (
        "each client of a stateless server keeps its revision and its era",
        r#"0 client@1 POST
           0 client@1 ask 0 initialize {"protocolVersion":"2025-06-18"}
           0 server@1 result 0 {"protocolVersion":"2025-06-18"}
           0 client@2 POST
           0 client@2 ask 0 initialize {"protocolVersion":"2025-11-25"}
           0 server@2 result 0 {"protocolVersion":"2025-11-25"}
           0 client@3 POST mcp-protocol-version=2026-07-28
           0 client@3 ask 1 resources/list {$META}
           0 client@4 POST mcp-protocol-version=2025-06-18
           0 client@4 ask 1 tools/list
           0 client@5 POST mcp-protocol-version=2025-11-25
           0 client@5 ask 1 prompts/list"#,
        "0 connect
         0 send initialize
         1 after 0:Ended connect
         1 send initialize
         2 after 1:Ended connect
         2 send resources/list
         0 send tools/list
         1 send prompts/list
         0 finish
         1 finish
         2 finish",
    ),
];

#[test]
fn each_recording_has_its_plan() {
    for (name, script, expected) in CASES {
        assert_steps(name, &plan_of(script), expected);
    }
}

#[test]
fn a_deadline_follows_from_the_recorded_times() {
    let cases = [
        ("0 client call 1 a\n5 server result 1 {}", 10),
        ("0 client call 1 a\n7000 server result 1 {}", 21),
        ("0 client call 1 a\n20000 recorder end", 20),
        ("0 client call 1 a\n3600000 recorder end", 30),
        ("0 client ask 1 initialize\n5 server result 1 {}", 30),
        (
            "0 client ask 1 server/discover\n9000 client ask 2 initialize",
            2,
        ),
    ];
    for (script, seconds) in cases {
        assert_eq!(
            plan_of(script).calls[0].deadline.as_secs(),
            seconds,
            "{script}"
        );
    }
}

#[test]
fn a_list_that_is_answered_second_in_a_batch_has_its_own_result() {
    let plan = plan_of(
        r#"0 client msg [{"jsonrpc":"2.0","id":1,"method":"ping"},{"jsonrpc":"2.0","id":2,"method":"tools/list"}]
           1 server msg [{"jsonrpc":"2.0","id":1,"result":{}},{"jsonrpc":"2.0","id":2,"result":{"tools":[],"nextCursor":"old"}}]"#,
    );
    let results: Vec<_> = plan
        .calls
        .iter()
        .map(|call| call.first.result.as_deref())
        .collect();
    assert_eq!(results, [None, Some(r#"{"tools":[],"nextCursor":"old"}"#)]);
}

/// 100 clients without a session, which all send the ids 0 to 2, each id at the same time.
fn hundred_clients(version: &str, handshake: &str) -> String {
    let mut script = String::new();
    for id in 0..3 {
        let exchanges = (0..100).map(|client| id * 100 + client);
        for exchange in exchanges.clone() {
            let method = if id == 0 { handshake } else { "tools/list" };
            let params = if handshake == "initialize" {
                "{}"
            } else {
                "{$META}"
            };
            script += &format!(
                "0 client@{exchange} POST mcp-protocol-version={version}
                 0 client@{exchange} ask {id} {method} {params}\n"
            );
        }
        for exchange in exchanges {
            script +=
                &format!("0 server@{exchange} result {id} {{\"protocolVersion\":\"{version}\"}}\n");
        }
    }
    script
}

/// A second request with an id that is in flight would take the first one's answer, and the replay
/// would then wait a second for the answer that seems to be missing.
#[test]
fn sessionless_clients_that_share_ids_never_share_a_connection() {
    for (version, handshake) in [
        ("2026-07-28", "server/discover"),
        ("2025-11-25", "initialize"),
    ] {
        let plan = plan_of(&hundred_clients(version, handshake));
        assert_eq!(plan.calls.len(), 300);
        for calls_with_one_id in plan.calls.chunks(100) {
            let mut connections: Vec<_> = calls_with_one_id
                .iter()
                .map(|call| call.connection)
                .collect();
            connections.sort_unstable();
            assert_eq!(connections, Vec::from_iter(0..100), "{version}");
        }
    }
}

#[test]
fn one_call_keeps_its_handshake_and_the_pages_before_it() {
    let recording = recording_of(
        "old",
        r#"legacy
           10 client ask 1 tools/list
           11 server result 1 {"tools":[],"nextCursor":"c"}
           20 client call 2 other
           21 server result 2 {}
           30 client ask 3 tools/list {"cursor":"c"}
           31 server result 3 {"tools":[]}
           40 client eof"#,
    );
    let last_call = CallId::FIRST
        .until(recording.view().next_call())
        .last()
        .unwrap();
    assert_steps(
        "the second page",
        &ReplayPlan::for_call(&recording, last_call).unwrap(),
        "0 connect
         0 send initialize
         0 after 0:Begun notify
         0 after 0:Begun send tools/list
         0 after 1:Begun send tools/list
         0 after 3:Begun finish",
    );
}

#[test]
fn one_call_keeps_the_calls_that_gave_its_values_also_before_a_restart() {
    let recording = recording_of(
        "old",
        r#"legacy
           10 client call 1 create_customer
           11 server result 1 {"id":1}
           12 client call 2 other
           13 server result 2 {}
           14 client ask 3 tools/call {"name":"create_order","arguments":{"customer_id":1}}
           15 server result 3 {"id":1}
           16 server exit "code":0
           20 server spawn
           21 client ask 0 initialize {}
           22 server result 0 {$INITIALIZED}
           23 client ask 1 tools/call {"name":"get_order","arguments":{"id":1}}
           24 server result 1 {}"#,
    );
    let plan = ReplayPlan::for_call(&recording, CallId::from_index(5)).unwrap();
    assert_eq!(Vec::from_iter(plan.sent_calls()), [0, 1, 3, 4, 5]);
    assert_eq!(plan.calls[5].depends_on, [3]);
}

#[test]
fn a_recording_that_would_test_nothing_is_refused() {
    let call = r#""msg":{"jsonrpc":"2.0","id":1,"method":"tools/call"}"#;
    let cases = [
        ("0 server spawn".to_owned(), "nothing to replay"),
        (
            format!("legacy\n10 client raw \"partial\":true,{call}"),
            "only a part",
        ),
        (
            format!("legacy\n10 client raw \"redacted\":true,{call}"),
            "was redacted",
        ),
    ];
    for (script, cause) in cases {
        let error = ReplayPlan::for_session(&recording_of("old", &script)).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}
