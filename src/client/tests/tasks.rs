//! Tasks, in both of their forms.

use super::*;

fn task(status: &str) -> Value {
    json!({ "taskId": "t", "status": status, "pollInterval": 2000, "pollIntervalMs": 2000 })
}

fn task_with(status: &str, key: &str, value: Value) -> Value {
    let mut task = task(status);
    task[key] = value;
    task
}

/// A call that the server has just made a task of.
async fn started(era: Era, deadline: Deadline) -> (Client, Peer, Call) {
    let (client, mut peer) = connected_with(era, slow_user(Answer::Decline)).await;
    let request = Request::tool("slow", &json!({})).unwrap().deadline(deadline);
    let call = client.send(if era == Era::Legacy { request.as_task() } else { request });
    let sent = peer.expect("tools/call").await;
    peer.reply(
        &sent,
        match era {
            Era::Legacy => json!({ "task": task("working") }),
            Era::Modern => task_with("working", "resultType", "task".into()),
        },
    );
    (client, peer, call)
}

async fn answer_poll(peer: &mut Peer, status: Value) {
    let poll = peer.expect("tasks/get").await;
    assert_eq!(poll["params"]["taskId"], "t");
    peer.reply(&poll, status);
}

#[tokio::test(start_paused = true)]
async fn a_legacy_task_is_polled_for_its_status_while_its_result_is_awaited() {
    let (client, mut peer, call) = started(Era::Legacy, Deadline::NONE).await;
    let result = peer.expect("tasks/result").await;
    answer_poll(&mut peer, task_with("working", "statusMessage", "halfway".into())).await;
    sleep(secs(1)).await;
    assert_eq!(call.task().unwrap().message.unwrap(), "halfway");
    assert_eq!(recorded(&client), ["pending"]);
    peer.reply(&result, json!({ "isError": true }));
    assert!(call.reply().await.unwrap().is_tool_error());
    assert_eq!((recorded(&client), recorded_times(&client).0), (vec!["tool-error"], secs(3)));
}

#[tokio::test(start_paused = true)]
async fn a_modern_tasks_question_is_answered_once_however_often_it_is_listed() {
    let (client, mut peer, call) = started(Era::Modern, Deadline::after(secs(10))).await;
    let question = json!({ "q": { "method": "elicitation/create", "params": {} } });
    let asking = task_with("input_required", "inputRequests", question);
    answer_poll(&mut peer, asking.clone()).await;
    let update = peer.expect("tasks/update").await;
    assert_eq!(update["params"]["inputResponses"], json!({ "q": { "action": "decline" } }));
    peer.reply(&update, json!({}));
    answer_poll(&mut peer, asking).await;
    answer_poll(&mut peer, task_with("completed", "result", json!({ "n": 1 }))).await;
    assert_eq!(call.reply().await.unwrap().json(), r#"{"n":1}"#);
    assert_eq!((recorded(&client), recorded_times(&client)), (vec!["ok"], (secs(6), secs(60))));
}

#[tokio::test(start_paused = true)]
async fn a_modern_task_may_fail_or_be_cancelled_by_the_server() {
    let failed = task_with("failed", "error", json!({ "code": 7, "message": "no" }));
    for (status, problem, outcome) in
        [(failed, "error 7", "error"), (task("cancelled"), "server cancelled", "cancelled")]
    {
        let (client, mut peer, call) = started(Era::Modern, Deadline::NONE).await;
        answer_poll(&mut peer, status).await;
        assert!(call.reply().await.unwrap_err().to_string().contains(problem));
        assert_eq!(recorded(&client), [outcome]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_task_is_stopped_with_tasks_cancel_and_no_notification() {
    for (era, by_deadline) in
        [Era::Legacy, Era::Modern].into_iter().flat_map(|era| [(era, true), (era, false)])
    {
        let (client, mut peer, call) = started(era, Deadline::after(secs(1))).await;
        let result =
            if era == Era::Legacy { Some(peer.expect("tasks/result").await) } else { None };
        if !by_deadline {
            sleep(secs(1) / 2).await;
            call.cancel();
        }
        let cancel = peer.expect("tasks/cancel").await;
        peer.reply(&cancel, task("cancelled"));
        result.inspect(|result| peer.refuse(result, -32603, Value::Null));
        peer.expect_silence().await;
        assert_eq!(recorded(&client), [if by_deadline { "timed-out" } else { "cancelled" }]);
    }
}
