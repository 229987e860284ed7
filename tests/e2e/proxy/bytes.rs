//! Every byte passes unchanged and at once, and is recorded first.

use std::fs;
use std::os::unix::process::ExitStatusExt as _;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use rustix::process::Signal;

use super::{pings, proxy};
use crate::support::Sandbox;

const PIECES: &[&[u8]] = &[
    b"\n",
    b"\r\n",
    b"\r",
    b" ",
    b"\0",
    b"\xff",
    // The two bytes of an é, which may or may not end up next to each other.
    b"\xc3",
    b"\xa9",
    b"{\"id\":",
    b"{ \"id\": 18446744073709551617, \"a\":1.0, \"a\":\"\\u00e9\" }\n",
    b"{\"jsonrpc\":\"2.0\",\"method\":\"ping\"}\r\n",
];

fn writes() -> impl Strategy<Value = Vec<Vec<u8>>> {
    let write = prop::collection::vec(prop::sample::select(PIECES), 1..5);
    prop::collection::vec(write.prop_map(|pieces| pieces.concat()), 0..16)
}

proptest! {
    #![proptest_config(Config {
        cases: 24,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        // A case that fails by a timeout is slow.
        max_shrink_time: 10_000,
        ..Config::default()
    })]

    #[test]
    fn any_bytes_pass_and_are_recorded(writes in writes()) {
        let sandbox = Sandbox::new();
        let mut host = proxy(&sandbox, "exec tee received");
        // Awaiting each echo keeps the writes apart, and shows that none is held for its newline.
        for write in &writes {
            host.send(write);
            prop_assert_eq!(&host.stdout().take(write.len()), write);
        }
        prop_assert_eq!(host.disconnect(), "");
        let sent = writes.concat();
let recording = sandbox.recording();
        prop_assert_eq!(&fs::read(sandbox.path("received")).unwrap(), &sent);
        prop_assert_eq!(&recording.stream("client"), &sent);
        prop_assert_eq!(&recording.stream("server"), &sent);
    }
}

#[test]
fn a_partial_line_passes_at_once_and_is_recorded_whole() {
    let sandbox = Sandbox::new();
    let mut host = proxy(&sandbox, "exec cat");
    for part in ["{\"method\":", "\"ping\"}\r", "\n"] {
        host.send(part);
        assert_eq!(host.stdout().take(part.len()), part.as_bytes());
    }
    assert_eq!(sandbox.recording().sent("ping").len(), 1);
    host.disconnect();
}

#[test]
fn a_20_mb_message_is_whole() {
    let sandbox = Sandbox::new();
    let message = format!("{{\"data\":\"{}\"}}\n", "0123456789".repeat(2_000_000)).into_bytes();
    let mut host = proxy(&sandbox, "exec cat");
    host.send_in_background(message.clone());
    // A failing `assert_eq!` would print it all.
    assert!(host.stdout().rest() == message);
    host.disconnect();
    let recording = sandbox.recording();
    assert!(recording.stream("client") == message && recording.stream("server") == message);
}

#[test]
fn under_load_no_answer_is_lost_or_recorded_before_its_request() {
    const COUNT: usize = 20_000;
    let sandbox = Sandbox::new();
    let mut host = proxy(&sandbox, "exec cat");
    host.send_in_background(pings(COUNT));
    assert!(host.stdout().rest() == pings(COUNT).as_bytes());
    host.disconnect();

    let mut asked = 0;
    let mut answered = 0;
    for line in sandbox
        .recording()
        .lines()
        .iter()
        .filter(|line| line["msg"].is_object())
    {
        let count = if line["from"] == "client" {
            &mut asked
        } else {
            &mut answered
        };
        assert_eq!(line["msg"]["id"], *count);
        *count += 1;
        assert!(answered <= asked, "{line}");
    }
    assert_eq!((asked, answered), (COUNT, COUNT));
}

#[test]
fn sigkill_loses_no_message_that_a_peer_received() {
    // Only Linux can kill a server that keeps running after EOF.
    let stay = if cfg!(target_os = "linux") {
        "exec sleep 600"
    } else {
        ""
    };
    for messages_before in [1, 3_000, 10_000] {
        let sandbox = Sandbox::new();
        let mut host = proxy(&sandbox, &format!("tee received; {stay}"));
        host.send_in_background(pings(100_000));
        let mut by_client = host.stdout().take(pings(messages_before).len());
        host.signal(Signal::KILL);
        assert_eq!(host.wait().signal(), Some(Signal::KILL.as_raw()));
        by_client.extend(host.stdout().rest());
        sandbox.assert_no_process_is_left();

        let by_server = fs::read(sandbox.path("received")).unwrap();
        let recording = sandbox.recording();
        assert!(recording.events("eof").is_empty(), "the kill came too late");
        for (from, received) in [("client", by_server), ("server", by_client)] {
            let complete = received
                .iter()
                .rposition(|byte| *byte == b'\n')
                .map_or(0, |end| end + 1);
            assert!(
                recording.stream(from).starts_with(&received[..complete]),
                "from the {from}"
            );
        }
    }
}

#[test]
fn a_stderr_flood_loses_nothing() {
    let sandbox = Sandbox::new();
    let flood = pings(50_000);
    sandbox.write("flood", &flood);
    let mut host = proxy(&sandbox, "cat flood >&2 & cat; wait");
    host.send(pings(100));
    host.stdin = None;
    assert!(host.stderr.rest() == flood.as_bytes());
    assert_eq!(host.stdout().rest(), pings(100).as_bytes());
    host.disconnect();
    let recording = sandbox.recording();
    assert!(recording.stream("stderr") == flood.as_bytes());
    assert_eq!(recording.messages("server").count(), 100);
}

#[test]
fn an_unread_stderr_blocks_the_server_and_is_recorded() {
    let sandbox = Sandbox::new();
    let flood = pings(50_000);
    sandbox.write("flood", &flood);
    let mut host = proxy(&sandbox, "cat flood >&2; echo done");
    sandbox.wait_for_recording(|recording| !recording.events("stderr-blocked").is_empty());
    assert_eq!(sandbox.recording().stream("server"), b"");
    assert!(host.stderr.rest() == flood.as_bytes());
    assert_eq!(host.stdout().line(), "done\n");
    host.disconnect();
}
