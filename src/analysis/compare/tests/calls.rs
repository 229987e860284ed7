//! How calls are paired, and which verdict each pair gets.

use super::super::comparison::compare_calls;
use super::CallVerdict::*;
use super::*;

fn compared(a: &str, b: &str) -> Vec<ComparedCall> {
    compare_calls(
        &recording_of("a", a),
        &recording_of("b", b),
        &IgnoredPaths::default(),
    )
    .0
}

fn verdicts(a: &str, b: &str) -> Vec<CallVerdict> {
    compared(a, b).iter().map(|call| call.verdict).collect()
}

#[test]
fn a_call_that_a_fault_ended_is_not_compared() {
    let cut = r#"0 client call 1 a
        0 recorder fault "id":1,"step":"matched","action":"cut","ms":100
        100 recorder fault "id":1,"step":"applied","action":"cut","ms":100
        100 recorder signal "signal":9
        101 server exit "signal":9"#;
    let refused = r#"0 client@1 POST
        0 client@1 call 1 a
        0 recorder@1 fault "id":1,"step":"matched","action":"status","status":503
        0 recorder@1 fault "id":1,"step":"applied","action":"status","status":503
        0 recorder@1 status 503
        0 recorder@1 close"#;
    let answered = r#"0 client call 1 a
        1 server result 1 {"content":[]}"#;
    for faulted in [cut, refused] {
        assert_eq!(verdicts(faulted, answered), [Unknown], "{faulted}");
    }
}

#[test]
fn calls_pair_by_params_before_order_and_never_by_id() {
    let a = r#"0 client ask 1 tools/call {"name":"sum","arguments":{"a":1,"b":2}}
        0 client ask 2 tools/call {"name":"sum","arguments":{"a":5}}
        0 client call 3 old
        1 server result 1 {"n":3}
        1 server result 2 {"n":5}"#;
    let b = r#"0 client ask 1 tools/call {"name":"sum","arguments":{"a":6}}
        0 client ask "x" tools/call {"arguments":{"b":2,"a":1.0},"name":"sum"}
        0 client call 2 new
        0 client ask 3 ping
        1 server result "x" {"n":3}
        1 server result 1 {"n":6}"#;
    assert_eq!(verdicts(a, b), [Same, Differs, OnlyInA, OnlyInB]);
    assert_eq!(
        compared(a, b)[1].detail_lines(),
        ["~ params.arguments.a: 5 → 6", "~ result.n: 5 → 6"]
    );
}

#[test]
fn outcomes_decide_unless_they_are_a_race() {
    let ok = "20 server result 1 {}";
    let silent = "9000 client eof";
    let cancelled = "10 client cancel 1";
    let gave_up = "60000 client cancel 1";
    let rejected =
        r#"20 server raw "msg":{"jsonrpc":"2.0","id":1,"error":{"code":-32601,"message":"no"}}"#;
    let cases = [
        (silent, ok, Fixed),
        (gave_up, gave_up, StillUnanswered),
        (cancelled, rejected, Differs),
        (silent, rejected, Differs),
        (silent, "20 server error 1", Differs),
        (
            silent,
            r#"20 server result 1 {"isError":true,"content":[]}"#,
            Differs,
        ),
        (gave_up, "20 server error 1", Differs),
        ("20000 client cancel 1", "20 server error 1", Differs),
        (
            "10 client eof\n11 server exit \"code\":0",
            "20 server error 1",
            Same,
        ),
        (silent, silent, StillUnanswered),
        (ok, silent, Differs),
        (ok, "20 server error 1", Differs),
        (cancelled, "10 client cancel 1\n11 server error 1", Same),
        (
            "10 client cancel 1\n11 server result 1 {}",
            "10 client cancel 1\n11 server error 1",
            Same,
        ),
        (cancelled, ok, Same),
        (ok, cancelled, Same),
        (gave_up, ok, Fixed),
        (ok, gave_up, Differs),
    ];
    for (a, b, expected) in cases {
        let script = |end| format!("0 client call 1 work\n{end}");
        assert_eq!(verdicts(&script(a), &script(b)), [expected], "{a} / {b}");
    }
}

#[test]
fn an_http_refusal_of_a_cancelled_call_differs() {
    let call = r#"0 client@1 http "method":"POST"
        0 client@1 call 1 work"#;
    let cancelled = format!("{call}\n10 client cancel 1");
    let refused = format!("{call}\n5 server@1 http \"status\":400\n5 server@1 close");
    assert_eq!(verdicts(&cancelled, &refused), [Differs]);
    assert_eq!(
        compared(&cancelled, &refused)[0].detail_lines(),
        ["! HTTP 400"]
    );
}

#[test]
fn generated_values_polls_and_progress_are_ignored() {
    let run = |token: &str, polls: usize, answer: u8| {
        let task = format!(r#""taskId":"{token}","createdAt":"{token}""#);
        let poll = format!(
            r#"5 client ask 5 tasks/get {{"taskId":"{token}"}}
            5 server progress 3 1
            5 server result 5 {{{task},"status":"working"}}
            "#
        );
        format!(
            r#"0 client ask 1 tools/list
            1 server result 1 {{"tools":[],"nextCursor":"{token}"}}
            1 client ask 2 tools/list {{"cursor":"{token}"}}
            2 server result 2 {{"tools":[],"_meta":{{"io.modelcontextprotocol/serverInfo":"{token}"}}}}
            3 client call 3 job
            3 server result 3 {{"resultType":"input_required","requestState":"{token}","inputRequests":{{"{token}":{{"method":"roots/list"}}}}}}
            4 client ask 4 tools/call {{"name":"job","requestState":"{token}"}}
            4 server result 4 {{"resultType":"task",{task},"status":"working"}}
            {}6 client ask 6 tasks/get {{"taskId":"{token}"}}
            7 server result 6 {{{task},"status":"completed","result":{{"n":{answer}}}}}"#,
            poll.repeat(polls)
        )
    };
    assert_eq!(verdicts(&run("x", 0, 1), &run("y", 3, 1)), [Same; 3]);
    assert_eq!(
        compared(&run("x", 0, 1), &run("y", 3, 2))[2].detail_lines(),
        ["~ result.n: 1 → 2"]
    );
    let asks_more = run("y", 0, 1).replace("roots/list", "elicitation/create");
    assert_eq!(verdicts(&run("x", 0, 1), &asks_more), [Same, Same, Differs]);
}

#[test]
fn what_a_recording_lacks_is_not_a_difference() {
    let whole = r#"0 client call 1 work
        5 server result 1 {"n":1}
        6 client ask 2 prompts/list"#;
    let partial = r#"0 client raw "partial":true,"msg":{"jsonrpc":"2.0","id":1,"method":"tools/call"}
        5 server raw "partial":true,"untimed":true,"msg":{"jsonrpc":"2.0","id":1,"result":{}}
        6 recorder gap"#;
    assert_eq!(verdicts(whole, partial), [Same, Unknown]);
    assert_eq!(verdicts(partial, whole), [Same, Unknown]);
    assert_eq!(compared(partial, whole)[0].outcomes(), "ok → ok in 5ms");
}

#[test]
fn the_id_of_an_elicitation_in_an_error_is_ignored() {
    let run = |id: &str, url: &str| {
        let elicitations = format!(r#"[{{"mode":"url","elicitationId":"{id}","url":"{url}"}}]"#);
        format!(
            r#"0 client call 1 pay
            1 server msg {{"jsonrpc":"2.0","id":1,"error":{{"code":-32042,"message":"no","data":{{"elicitations":{elicitations}}}}}}}"#
        )
    };
    assert_eq!(verdicts(&run("one", "a"), &run("two", "a")), [Same]);
    assert_eq!(
        compared(&run("one", "a"), &run("two", "b"))[0].detail_lines(),
        [r#"~ error.data.elicitations[0].url: "a" → "b""#]
    );
}
