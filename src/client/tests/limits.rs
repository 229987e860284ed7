//! A message that is too long to keep, a list that never ends, and a server that closes its stdout.

use super::*;

fn send_oversized(server: &FakeServer) {
    let start = br#"{"jsonrpc":"2.0","result":{"content":"#;
    let payload = Payload {
        bytes: start.into(),
        cut: Some(300 << 20),
        ..Payload::default()
    };
    server
        .stdout
        .try_send(TransportReport::Received {
            payload,
            exchange_number: None,
            request_number: None,
        })
        .unwrap();
}

#[tokio::test(start_paused = true)]
async fn an_oversized_answer_fails_the_only_call_that_it_can_be_for() {
    let (client, mut server) = connected(Era::Modern).await;
    let (call, _) = call(&client, &mut server, Deadline::after(secs(60))).await;
    send_oversized(&server);
    let error = call.reply().await.unwrap_err().to_string();
    assert!(
        error.contains("300 MiB, over the limit of 256 MiB"),
        "{error}"
    );
}

#[tokio::test(start_paused = true)]
async fn an_oversized_answer_that_may_be_for_either_call_fails_neither() {
    let (client, mut server) = connected(Era::Modern).await;
    let first = call(&client, &mut server, Deadline::NONE).await;
    let second = call(&client, &mut server, Deadline::NONE).await;
    send_oversized(&server);
    for (call, sent) in [first, second] {
        server.reply(&sent, json!({}));
        call.reply().await.unwrap();
    }
    assert!(
        client
            .clues()
            .last_stray
            .unwrap()
            .contains("over the limit")
    );
}

#[tokio::test(start_paused = true)]
async fn a_list_ends_after_its_last_allowed_page() {
    let (client, mut server) = connected(Era::Legacy).await;
    let serve = async {
        for page in 0..MAX_PAGES {
            let request = server.expect("prompts/list").await;
            server.reply(
                &request,
                json!({ "prompts": [page], "nextCursor": page.to_string() }),
            );
        }
    };
    let listing = tokio::join!(client.list(ListKind::Prompts), serve)
        .0
        .unwrap();
    assert_eq!((listing.items.len(), listing.is_complete), (10_000, false));
    server.expect_silence().await;
}

#[tokio::test(start_paused = true)]
async fn a_call_to_a_server_that_closed_its_stdout_fails_without_waiting_for_its_exit() {
    let (client, mut server) = connected(Era::Modern).await;
    let (call, _) = call(&client, &mut server, Deadline::after(secs(2))).await;
    for from in [EventSource::Server, EventSource::Client] {
        let body = crate::recording::Marker::Eof.into();
        server
            .stdout
            .try_send(TransportReport::Event {
                from,
                exchange_number: None,
                body,
            })
            .unwrap();
    }
    let error = call.reply().await.unwrap_err().to_string();
    assert!(error.contains("closed its stdout"), "{error}");
}
