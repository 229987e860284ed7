//! Calls: progress, deadlines, cancellation, lists and closing.

use serde_json::value::RawValue;
use tokio::task::yield_now;

use super::*;

#[tokio::test(start_paused = true)]
async fn arguments_go_out_as_written_with_the_meta_of_their_era() {
    let arguments =
        RawValue::from_string("{\"b\": 9007199254740993,\n \"a\": 1.0}".into()).unwrap();
    for era in [Era::Legacy, Era::Modern] {
        let (client, mut server) = connected(era).await;
        let _call = client.send(Request::tool("t", &arguments).unwrap());
        let line = server.read_line().await.unwrap();
        assert!(
            line.contains(
                r#""arguments":{"b":9007199254740993,"a":1.0},"_meta":{"progressToken":2"#
            )
        );
        assert_eq!(
            line.contains(r#"/protocolVersion":"2026-07-28""#),
            era == Era::Modern
        );
    }
}

#[tokio::test(start_paused = true)]
async fn concurrent_calls_keep_their_own_progress_answers_and_deadlines() {
    let (client, mut server) = connected(Era::Modern).await;
    let (mut first, first_sent) = call(&client, &mut server, Deadline::NONE).await;
    let (mut second, second_sent) = call(&client, &mut server, Deadline::after(secs(5))).await;
    server.progress(&second_sent, 2);
    server.write(EventSource::Server, "Listening on stdio!");
    server.progress(&first_sent, 1);
    assert_eq!(first.progress().await.unwrap().done, 1.0);
    assert_eq!(second.progress().await.unwrap().done, 2.0);

    assert_eq!(
        second.reply().await,
        Err(CallError::TimedOut { after: secs(5) })
    );
    assert_eq!(
        server.expect("notifications/cancelled").await["params"]["requestId"],
        second.id()
    );
    // Far past the connect timeout and the default deadline.
    server.expect_silence().await;
    server.reply(&first_sent, json!({ "n": 1 }));
    assert_eq!(first.reply().await.unwrap().json(), r#"{"n":1}"#);
    assert_eq!(recorded_outcomes(&client), ["ok", "timed-out"]);
}

#[tokio::test(start_paused = true)]
async fn an_answer_after_a_cancel_is_kept_and_late() {
    let (client, mut server) = connected(Era::Legacy).await;
    let (call, sent) = call(&client, &mut server, Deadline::NONE).await;
    call.cancel();
    server.expect("notifications/cancelled").await;
    sleep(secs(1)).await;
    server.reply(&sent, json!(7));
    let late = call.late().await.unwrap();
    assert_eq!((late.answer.unwrap().json(), late.after), ("7", secs(1)));
    assert_eq!(call.reply().await, Err(CallError::Cancelled));
    assert_eq!(recorded_outcomes(&client), ["late"]);
}

#[tokio::test(start_paused = true)]
async fn the_caller_the_wire_and_the_recording_agree_on_who_won_a_race() {
    let mut winners = HashSet::new();
    for (answer_first, lead) in [true, false]
        .into_iter()
        .flat_map(|first| (0..4).map(move |n| (first, n)))
    {
        let (client, mut server) = connected(Era::Modern).await;
        let (call, sent) = call(&client, &mut server, Deadline::NONE).await;
        for answers in [answer_first, !answer_first] {
            if answers {
                server.reply(&sent, json!({}))
            } else {
                call.cancel()
            }
            for _ in 0..lead {
                yield_now().await;
            }
        }
        let answered = call.reply().await.is_ok();
        let late = call.late().await.is_some();
        assert_ne!(answered, late, "the answer is delivered exactly once");
        assert_eq!(
            recorded_outcomes(&client),
            [if answered { "ok" } else { "late" }]
        );
        assert_eq!(
            server.stdin.try_recv().is_ok(),
            late,
            "a cancel goes out only if it won"
        );
        winners.insert(answered);
    }
    assert_eq!(winners.len(), 2, "each side wins some of these races");
}

#[tokio::test(start_paused = true)]
async fn progress_renews_only_a_renewable_deadline_and_never_past_its_maximum() {
    let renewable = Deadline::renewed_by_progress(secs(5), secs(20));
    let just_in_time = Duration::from_millis(4999);
    let just_too_late = Duration::from_millis(5001);
    for (deadline, pace, reports, expected) in [
        (Deadline::after(secs(5)), secs(1), 30, secs(5)),
        (renewable, secs(4), 2, secs(13)),
        (renewable, just_in_time, 30, secs(20)),
        (renewable, just_too_late, 30, secs(5)),
    ] {
        let (client, mut server) = connected(Era::Modern).await;
        let (call, sent) = call(&client, &mut server, deadline).await;
        let started = Instant::now();
        let report = async {
            for done in 0..reports {
                sleep(pace).await;
                server.progress(&sent, done);
            }
        };
        let (ended, ()) = tokio::join!(async { (call.reply().await, started.elapsed()) }, report);
        assert_eq!(
            ended,
            (Err(CallError::TimedOut { after: expected }), expected)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn an_exit_fails_what_is_pending_but_not_what_was_just_answered() {
    let (client, mut server) = connected(Era::Legacy).await;
    let (answered, sent) = call(&client, &mut server, Deadline::NONE).await;
    let (unanswered, _) = call(&client, &mut server, Deadline::NONE).await;
    server.reply(&sent, json!({}));
    server.write(EventSource::Stderr, "out of memory");
    server.exit(137);

    let Err(CallError::Lost(loss)) = unanswered.reply().await else {
        panic!("the unanswered had an answer")
    };
    assert_eq!(
        (loss.exit.unwrap().code, &loss.clues.stderr[..]),
        (Some(137), &["out of memory".to_owned()][..])
    );
    assert!(answered.reply().await.is_ok());
    assert_eq!(
        client.send(Request::new("ping")).reply().await,
        Err(CallError::Lost(loss))
    );
    assert_eq!(recorded_outcomes(&client), ["ok", "unanswered"]);
}

#[tokio::test(start_paused = true)]
async fn closing_waits_for_an_awaited_call_and_cancels_a_dropped_one() {
    let (client, mut server) = connected(Era::Legacy).await;
    let (awaited, sent) = call(&client, &mut server, Deadline::NONE).await;
    drop(call(&client, &mut server, Deadline::NONE).await);
    let serve = async {
        server.expect("notifications/cancelled").await;
        server.expect_silence().await;
        server.reply(&sent, json!({}));
        server.expect_eof().await;
    };
    tokio::join!(client.close(), serve);
    assert!(awaited.reply().await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn initialize_is_not_cancelled_even_when_sent_by_hand() {
    let (client, mut server) = connected(Era::Legacy).await;
    let call = client.send(Request::new("initialize"));
    server.expect("initialize").await;
    assert!(matches!(
        call.reply().await,
        Err(CallError::TimedOut { .. })
    ));
    server.expect_silence().await;
}

#[tokio::test(start_paused = true)]
async fn a_servers_own_request_is_answered_only_in_the_legacy_era() {
    let request = r#"{"jsonrpc":"2.0","id":9007199254740993000000,"method":"made/up"}"#;
    let (_client, mut server) = connected(Era::Legacy).await;
    server.write(EventSource::Server, request);
    let answer = server.read_line().await.unwrap();
    assert!(
        answer.contains(r#""id":9007199254740993000000,"error":{"code":-32601"#),
        "{answer}"
    );

    let (client, mut server) = connected(Era::Modern).await;
    server.write(EventSource::Server, request);
    server.expect_silence().await;
    assert_eq!(recorded_outcomes(&client), ["pending"]);
}

#[tokio::test(start_paused = true)]
async fn a_list_follows_empty_cursors_and_stops_at_a_repeated_one() {
    for (last_cursor, is_complete) in [(Value::Null, true), (json!(""), false)] {
        let (client, mut server) = connected(Era::Legacy).await;
        let serve = async {
            let first = server.expect("tools/list").await;
            server.reply(&first, json!({ "tools": [1], "nextCursor": "" }));
            let second = server.expect("tools/list").await;
            assert_eq!(second["params"]["cursor"], "");
            server.reply(&second, json!({ "tools": [2], "nextCursor": last_cursor }));
        };
        let listing = tokio::join!(client.list(ListKind::Tools), serve).0.unwrap();
        assert_eq!(
            listing.items.iter().map(Reply::json).collect::<Vec<_>>(),
            ["1", "2"]
        );
        assert_eq!(listing.is_complete, is_complete);
    }
}

#[tokio::test(start_paused = true)]
async fn a_slow_reader_still_gets_the_newest_progress() {
    let (client, mut server) = connected(Era::Modern).await;
    let (mut call, sent) = call(&client, &mut server, Deadline::NONE).await;
    for done in 1..=500 {
        server.progress(&sent, done);
    }
    server.reply(&sent, json!({}));
    call.reply().await.unwrap();
    let mut last = 0.0;
    while let Some(progress) = call.progress().await {
        last = progress.done;
    }
    assert_eq!(last, 500.0);
}

#[tokio::test(start_paused = true)]
async fn noise_and_answers_to_nothing_are_clues_but_a_late_answer_is_not() {
    let (client, mut server) = connected(Era::Modern).await;
    let (call, sent) = call(&client, &mut server, Deadline::after(secs(1))).await;
    server.write(EventSource::Server, "working...");
    server.refuse(&json!({}), -32600, Value::Null);
    call.reply().await.unwrap_err();
    drop(call);
    sleep(secs(1)).await;
    server.reply(&sent, json!({}));
    sleep(secs(1)).await;
    assert_eq!(client.clues().strays, 2);
    assert!(client.clues().last_stray.unwrap().contains("-32600"));
}

#[tokio::test(start_paused = true)]
async fn a_listen_has_no_deadline_and_does_not_hold_up_closing() {
    let (client, mut server) = connected(Era::Modern).await;
    let _subscription = client.subscribe("note://a").await.unwrap();
    let listen = server.expect("subscriptions/listen").await;
    assert_eq!(
        listen["params"]["notifications"],
        json!({ "resourceSubscriptions": ["note://a"] })
    );
    server.expect_silence().await;
    assert_eq!(recorded_outcomes(&client), ["streaming"]);
    let serve = async {
        assert_eq!(
            server.expect("notifications/cancelled").await["params"]["requestId"],
            listen["id"]
        );
        server.expect_eof().await;
    };
    tokio::join!(client.close(), serve);
}
