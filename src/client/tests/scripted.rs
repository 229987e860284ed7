//! The client that sends only what it is told to.

use super::*;
use crate::protocol::JsonRpcId;

async fn opened() -> (ScriptedClient, FakeServer) {
    let header = Header::new(RecordingMode::Client, TransportKind::Stdio);
    let log = ClientLog::new(Recorder::create(&Destination::Nowhere, &header).unwrap());
    let (new_servers, mut processes) = mpsc::unbounded_channel();
    let script =
        ScriptedClient::open(&FakeConnector(new_servers), Options::default(), &log).unwrap();
    (script, processes.recv().await.unwrap())
}

#[tokio::test(start_paused = true)]
async fn messages_go_out_as_written_and_answers_find_their_ids() {
    let (script, mut server) = opened().await;
    let lines = [
        r#"{ "id":2, "jsonrpc":"2.0", "method":"initialize", "params":{"n":1.0} }"#,
        r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#,
        r#"{"jsonrpc":"2.0","id":"2","method":"ping"}"#,
        "no message",
    ];
    let mut pending = Vec::new();
    for line in lines {
        pending.extend(script.send(line).await);
        assert_eq!(server.read_line().await.unwrap(), line);
    }
    server.reply(&json!({ "id": "2" }), json!("string"));
    server.reply(&json!({ "id": 2 }), json!("number"));
    let [number, string] = &mut pending[..] else {
        panic!("two of them are requests")
    };
    assert_eq!(number.answer(None).await.unwrap().json(), r#""number""#);
    assert_eq!(string.answer(None).await.unwrap().json(), r#""string""#);
}

#[tokio::test(start_paused = true)]
async fn a_wait_that_times_out_cancels_nothing() {
    let (script, mut server) = opened().await;
    let mut pending = script.ask(Request::new("ping"));
    let request = server.expect("ping").await;
    assert_eq!(
        pending.answer(Some(secs(3))).await,
        Err(CallError::TimedOut { after: secs(3) })
    );
    server.expect_silence().await;
    server.reply(&request, json!({}));
    assert!(pending.answer(Some(secs(3))).await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn a_cancel_names_the_id_as_it_was_sent() {
    let (script, mut server) = opened().await;
    let pending = script.ask_as(
        |_| JsonRpcId::String("7".into()),
        Request::new("tools/list"),
    );
    server.expect("tools/list").await;
    pending.cancel();
    assert_eq!(
        server.expect("notifications/cancelled").await["params"]["requestId"],
        "7"
    );
}
