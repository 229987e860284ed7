//! Tests of matching, written as data: a recording, and a dialogue with its mock.
//!
//! Both are in the language of [`crate::testing::script`]. A line of a dialogue is
//! `CLIENT WHAT => EXPECTED`. Each `CLIENT` is a live client of its own. `EXPECTED` is a part of
//! what the mock sends back, or `nothing`. The mock runs in this process, in virtual time.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc::{self, UnboundedReceiver};
use tokio_util::sync::CancellationToken;

use super::MockServer;
use crate::analysis::loaded::Recording;
use crate::protocol::{Json, Message};
use crate::recording::RecordingReader;
use crate::server::front::{
    Backend, ClientHandler, ClientLink, ClientTransport, Outbox, ServerOutput,
};
use crate::server::speed::Speed;
use crate::testing::script;

/// A live client, connected to the mock without a transport.
struct DialogueClient {
    handler: Arc<dyn ClientHandler>,
    outbox: Outbox,
    outputs: UnboundedReceiver<ServerOutput>,
}

impl DialogueClient {
    fn connect(server: &Arc<MockServer>) -> Self {
        let (sender, outputs) = mpsc::unbounded_channel::<ServerOutput>();
        let outbox: Outbox = Arc::new(sender);
        let handler = server.clone().connect(ClientLink {
            transport: ClientTransport::HttpSession,
            outbox: outbox.clone(),
            stderr: outbox.clone(),
            closed: CancellationToken::new(),
        });
        Self {
            handler,
            outbox,
            outputs,
        }
    }

    /// Sends a message, and returns what the mock sends within the next minute.
    async fn send(&mut self, what: &str) -> String {
        let event = script::events(&format!("0 client {what}"));
        let json = Json::parse(&event).unwrap().get("msg").unwrap();
        let message = Message::all_in(json.text()).next().unwrap();
        self.handler.clone().receive(message, self.outbox.clone());
        tokio::time::sleep(Duration::from_secs(60)).await;
        let mut received = String::new();
        while let Ok(output) = self.outputs.try_recv() {
            match output {
                ServerOutput::Line(body) | ServerOutput::Response { body, .. } => {
                    received += str::from_utf8(&body).unwrap();
                }
                ServerOutput::HttpError(error) => received += &format!("HTTP {}", error.status),
                _ => {}
            }
        }
        received
    }
}

async fn check(recording: &str, dialogue: &str) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, script::recording(recording)).unwrap();
    let recording = Recording::read("test", RecordingReader::open(file.path()).unwrap()).unwrap();
    let server = Arc::new(MockServer::new(&recording, Speed::default()).unwrap());
    let mut clients = HashMap::new();
    for line in dialogue.lines() {
        let (sent, expected) = line.trim().split_once(" => ").unwrap();
        let (name, what) = sent.split_once(' ').unwrap();
        let client = clients
            .entry(name)
            .or_insert_with(|| DialogueClient::connect(&server));
        let received = client.send(what).await;
        let is_expected = match expected {
            "nothing" => received.is_empty(),
            _ => received.contains(expected),
        };
        assert!(is_expected, "{line}\nbut got: {received}");
    }
}

/// Makes a test of each `name: recording, dialogue;`.
macro_rules! cases {
    ($($name:ident: $recording:expr, $dialogue:expr;)*) => {$(
        #[tokio::test(start_paused = true)]
        async fn $name() {
            check($recording, $dialogue).await;
        }
    )*};
}

/// Three legacy sessions on one server, which shows each client different tools.
const SHARED_LEGACY: &str = r#"
    0 client@1 POST
    0 client@1 ask 0 initialize {"clientInfo":{"name":"admin"}}
    1 server@1 status 200 mcp-session-id=A
    1 server@1 result 0 {$INITIALIZED}
    2 client@2 POST
    2 client@2 ask 0 initialize {"clientInfo":{"name":"guest"}}
    3 server@2 status 200 mcp-session-id=G
    3 server@2 result 0 {$INITIALIZED}
    4 client@3 POST mcp-session-id=G
    4 client@3 ask 1 tools/list
    5 server@3 result 1 {"tools":[{"name":"read"}]}
    6 client@4 POST mcp-session-id=A
    6 client@4 ask 1 tools/list
    7 server@4 result 1 {"tools":[{"name":"delete"}]}
    8 client@5 POST
    8 client@5 ask 0 initialize {"clientInfo":{"name":"cron"}}
    9 server@5 status 200 mcp-session-id=C
    9 server@5 result 0 {$INITIALIZED}
    10 client@6 POST mcp-session-id=C
    10 client@6 call 1 backup
    11 server@6 result 1 {}"#;

/// Two sessionless clients that use the same ids at the same time, and one legacy client.
const SHARED_MODERN: &str = r#"
    0 client@1 POST
    0 client@1 ask 1 server/discover {"_meta":{"$IO/protocolVersion":"2026-07-28","$IO/clientInfo":{"name":"admin"}}}
    1 server@1 result 1 {"supportedVersions":["2026-07-28"]}
    2 client@2 POST
    2 client@2 ask 2 tools/list {"_meta":{"$IO/protocolVersion":"2026-07-28","$IO/clientInfo":{"name":"admin"}}}
    3 client@3 POST
    3 client@3 ask 2 tools/list {"_meta":{"$IO/protocolVersion":"2026-07-28","$IO/clientInfo":{"name":"guest"}}}
    4 server@3 result 2 {"tools":[{"name":"read"}]}
    5 server@2 result 2 {"tools":[{"name":"delete"}]}
    6 client@4 POST
    6 client@4 ask 0 initialize {"clientInfo":{"name":"old"}}
    7 server@4 status 200 mcp-session-id=O
    7 server@4 result 0 {$INITIALIZED}
    8 client@5 POST mcp-session-id=O
    8 client@5 ask 1 tools/list
    9 server@5 result 1 {"tools":[{"name":"print"}]}"#;

cases! {
    each_legacy_client_of_a_shared_recording_gets_its_own_tool_list:
        SHARED_LEGACY,
        r#"a ask 0 initialize {"clientInfo":{"name":"admin"}} => serverInfo
           g ask 0 initialize {"clientInfo":{"name":"guest"}} => serverInfo
           c ask 0 initialize {"clientInfo":{"name":"cron"}} => serverInfo
           a ask 1 tools/list => "tools":[{"name":"delete"}]
           a ask 2 tools/list => "tools":[{"name":"delete"}]
           g ask 1 tools/list => "tools":[{"name":"read"}]
           g ask 2 tools/list => "tools":[{"name":"read"}]
           c ask 1 tools/list => "tools":[{"name":"backup","#;

    a_new_client_gets_the_tool_list_that_goes_with_its_handshake:
        SHARED_LEGACY,
        r#"n ask 0 initialize {"clientInfo":{"name":"new"}} => serverInfo
           n ask 1 tools/list => "tools":[{"name":"delete"}]
           n ask 2 tools/list => "tools":[{"name":"delete"}]"#;

    each_modern_client_of_a_shared_recording_gets_its_own_tool_list:
        SHARED_MODERN,
        r#"g ask 5 tools/list {"_meta":{"$IO/protocolVersion":"2026-07-28","$IO/clientInfo":{"name":"guest"}}} => "tools":[{"name":"read"}]
           a ask 5 tools/list {"_meta":{"$IO/protocolVersion":"2026-07-28","$IO/clientInfo":{"name":"admin"}}} => "tools":[{"name":"delete"}]
           a ask 6 tools/list {"_meta":{"$IO/protocolVersion":"2026-07-28","$IO/clientInfo":{"name":"admin"}}} => "tools":[{"name":"delete"}]"#;

    each_client_of_a_shared_recording_keeps_its_own_era:
        SHARED_MODERN,
        r#"g ask 1 server/discover {"_meta":{"$IO/clientInfo":{"name":"guest"}}} => supportedVersions
           o ask 1 server/discover {"_meta":{"$IO/clientInfo":{"name":"old"}}} => "code":-32601
           o ask 2 initialize {"clientInfo":{"name":"old"}} => serverInfo
           o ask 3 tools/list => "tools":[{"name":"print"}]"#;

    a_notification_stays_with_the_client_that_got_it:
        r#"0 client@1 POST mcp-session-id=A
           0 client@1 call 1 a
           1 client@2 GET mcp-session-id=A
           2 client@3 POST mcp-session-id=B
           2 client@3 call 1 b
           3 server@2 notify message {"data":"for␣A"}
           4 server@3 result 1 {}
           5 server@1 result 1 {}"#,
        r#"a call 1 a => for A"#;

    spelling_and_meta_do_not_count:
        r#"0 client ask 1 tools/call {"name":"sum","arguments":{"a":1,"b":2}}
           1 server result 1 {"sum":3}
           2 client ask 2 tools/call {"name":"now","arguments":{},"task":{"ttl":1},"x":null}
           3 server result 2 {"now":12}"#,
        r#"a ask "x" tools/call {"arguments":{"b":2.0,"a":1},"name":"sum","_meta":{"k":1}} => "id":"x","result":{"sum":3}
           a ask 7 tools/call {"name":"now","task":{}} => "now":12"#;

    repeats_come_in_order_and_each_client_starts_at_the_first:
        r#"0 client call 1 next
           1 server result 1 {"n":1}
           2 client call 2 next
           3 server result 2 {"n":2}"#,
        r#"a call 5 next => "n":1
           a call 6 next => "n":2
           b call 5 next => "n":1
           a call 7 next => "n":2"#;

    a_miss_names_the_nearest_request:
        r#"0 client ask 1 tools/call {"name":"search","arguments":{"query":"standup"}}
           1 server result 1 {}"#,
        r#"a ask 1 tools/call {"name":"search","arguments":{"query":"x"}} => on line 2: arguments.query is \"x\", and was \"standup\"
           a call 2 serch => the name differs
           a ask 3 prompts/get {"name":"p"} => "code":-32601"#;

    a_request_that_is_known_in_part_matches_by_its_name:
        r#"0 client raw "partial":true,"msg":{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a"}}
           1 server result 1 {"ok":true}"#,
        r#"a ask 1 tools/call {"name":"a","arguments":{"any":1}} => "ok":true
           a call 2 b => no such tools/call b"#;

    each_request_of_a_batch_gets_its_own_response:
        r#"0 client msg [{"jsonrpc":"2.0","id":1,"method":"one"},{"jsonrpc":"2.0","id":2,"method":"two"}]
           1 server msg [7,{"jsonrpc":"2.0","id":2,"result":{"n":2}},{"jsonrpc":"2.0","id":1,"result":{"n":1}}]"#,
        r#"a ask 8 two => "id":8,"result":{"n":2}
           a ask 9 one => "id":9,"result":{"n":1}"#;

    messages_after_the_response_come_back_too:
        r#"0 client call 1 a
           1 server result 1 {"n":1}
           2 server result 1 {"n":2}
           3 client call 2 b
           4 server result 2 {}
           5 server progress 2 4"#,
        r#"a call 8 a => "id":8,"result":{"n":2}
           a call 9 b => "progressToken":9"#;

    a_hang_stays_a_hang_until_the_cancel:
        r#"0 client call 1 hang
           5 client cancel 1
           6 server fail 1 -32800 Cancelled"#,
        r#"a call 4 hang => nothing
           a cancel 4 => "id":4,"error":{"code":-32800"#;

    what_a_legacy_recording_lacks_is_made_up:
        r#"0 client call 1 search
           1 server result 1 {}"#,
        r#"a ask 1 server/discover {$META} => "code":-32601
           a ask 2 initialize {"protocolVersion":"2025-06-18"} => "protocolVersion":"2025-06-18"
           a ask 3 tools/list => "tools":[{"name":"search"
           a ask 4 ping => "result":{}"#;

    a_legacy_client_gets_only_the_complete_results_of_a_modern_recording:
        r#"0 client ask 1 tools/call {"name":"a",$META}
           1 server result 1 {"resultType":"complete","n":1}
           2 client ask 2 tools/call {"name":"b",$META}
           3 server result 2 {"resultType":"input_required"}"#,
        r#"a call 1 a => "n":1
           a call 2 b => needs a client that speaks 2026-07-28"#;

    a_failed_start_is_left_out:
        r#"0 server spawn
           1 client call 1 a
           2 server exit "code":1
           3 server spawn
           4 client call 1 a
           5 server result 1 {"n":1}"#,
        r#"a call 1 a => "n":1"#;

    an_error_with_a_null_result_is_not_a_success:
        r#"0 server spawn
           1 client call 1 a
           2 server msg {"jsonrpc":"2.0","id":1,"result":null,"error":{"code":1,"message":"x"}}
           3 server exit "code":1
           4 server spawn
           5 client call 1 a
           6 server result 1 {"n":1}"#,
        r#"a call 1 a => "n":1"#;

    a_refusal_before_a_login_is_left_out:
        r#"0 client@1 POST
           0 client@1 call 1 a
           1 server@1 status 401
           1 server@1 close
           2 client@2 POST authorization=x
           2 client@2 call 2 a
           3 server@2 status 200
           3 server@2 result 2 {"n":1}"#,
        r#"a call 1 a => "n":1"#;

    the_session_after_a_404_goes_on_from_there:
        r#"0 client@1 POST
           0 client@1 ask 0 initialize {"clientInfo":{"name":"c"}}
           1 server@1 status 200 mcp-session-id=1
           1 server@1 result 0 {$INITIALIZED}
           2 client@2 POST mcp-session-id=1
           2 client@2 ask 1 tools/list
           3 server@2 status 404
           3 server@2 close
           4 client@3 POST
           4 client@3 ask 2 initialize {"clientInfo":{"name":"c"}}
           5 server@3 status 200 mcp-session-id=2
           5 server@3 result 2 {$INITIALIZED}
           6 client@4 POST mcp-session-id=2
           6 client@4 ask 3 tools/list
           7 server@4 result 3 {"tools":[]}"#,
        r#"first ask 0 initialize => serverInfo
           first ask 1 tools/list => HTTP 404
           second ask 2 initialize => serverInfo
           second ask 3 tools/list => "tools":[]"#;
}
