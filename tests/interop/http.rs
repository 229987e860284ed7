//! Detecting each peer's HTTP transport from its URL alone, and cancelling on it.

use rustix::process::Signal;

use crate::peer::{MODERN, Peer};
use crate::support::{HttpServer, Recording, Sandbox, assert_mentions, eventually};

/// Whether a server shows that a cancel reached the tool.
#[derive(PartialEq)]
enum Tool {
    Stops,
    SaysNothing,
}

fn is_detected(peer: &Peer, transport: &str, revision: &str) {
    let sandbox = Sandbox::new();
    let server = peer.listen(transport);
    assert_mentions(
        sandbox
            .run(&format!("call {} {server}", peer.echo))
            .succeeds(),
        &["hi"],
    );
    let recording = sandbox.recording();
    assert_eq!(
        (recording.transport(), recording.revision()),
        (transport, revision),
        "{recording}"
    );
}

fn is_cancelled(peer: &Peer, transport: &str, revision: &str, tool: &Tool) {
    let sandbox = Sandbox::new();
    let server = peer.listen(transport);
    let running = sandbox.start(&format!(
        "call {} --protocol {revision} {server}",
        peer.slow
    ));
    sandbox.wait_for_recording(Recording::has_progress);
    running.signal(Signal::INT);
    running.finish().fails(130, &["cancelled"]);

    let recording = sandbox.recording();
    if revision == MODERN {
        recording.assert_call_stream_was_closed();
    } else {
        recording.assert_call_was_cancelled();
        let delivery = recording.post("notifications/cancelled").summary();
        assert_eq!(delivery, "POST notifications/cancelled 202", "{recording}");
    }
    if *tool == Tool::Stops {
        wait_for_log(&server, "slow: cancelled");
    }
}

#[track_caller]
fn wait_for_log(server: &HttpServer, phrase: &str) {
    eventually(|| {
        let log = server.log();
        if log.contains(phrase) {
            Ok(())
        } else {
            Err(log)
        }
    });
}

/// Gives each row a module, so a failure names the peer and the transport.
macro_rules! for_each_endpoint {
    ($($name:ident: $peer:ident, $transport:literal, $revision:literal, $tool:ident;)*) => {$(
        mod $name {
            use crate::peer::$peer;

            #[test]
            fn is_detected() {
                super::is_detected(&$peer, $transport, $revision);
            }

            #[test]
            fn is_cancelled() {
                super::is_cancelled(&$peer, $transport, $revision, &super::Tool::$tool);
            }
        }
    )*};
}

for_each_endpoint! {
    typescript: TYPESCRIPT, "http", "2026-07-28", Stops;
    python_2_4_1: PYTHON_2_4_1, "http", "2026-07-28", Stops;
    python_2_4_1_sse: PYTHON_2_4_1, "sse", "2025-11-25", Stops;
    python_1_9_4: PYTHON_1_9_4, "http", "2025-03-26", Stops;
    python_1_9_4_sse: PYTHON_1_9_4, "sse", "2025-03-26", Stops;
    python_1_9_0: PYTHON_1_9_0, "http", "2025-03-26", Stops;
    python_1_9_0_sse: PYTHON_1_9_0, "sse", "2025-03-26", Stops;
    python_1_2_0_sse: PYTHON_1_2_0, "sse", "2024-11-05", SaysNothing;
    everything: EVERYTHING, "http", "2025-11-25", SaysNothing;
    everything_sse: EVERYTHING, "sse", "2025-11-25", SaysNothing;
}

#[test]
fn servers_of_both_eras_are_cancelled_by_notification_in_the_legacy_one() {
    use crate::peer::{PYTHON_2_4_1, TYPESCRIPT};
    is_cancelled(&PYTHON_2_4_1, "http", "2025-11-25", &Tool::Stops);
    // It keeps no sessions, so it cannot tell which call is meant.
    is_cancelled(&TYPESCRIPT, "http", "2025-11-25", &Tool::SaysNothing);
}
