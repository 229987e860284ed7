//! Signals, exits and closed streams reach the other side as they would without the proxy.

use std::io::Write as _;
use std::os::unix::process::ExitStatusExt as _;

use rustix::process::Signal;

use super::{pings, proxy};
use crate::support::{Sandbox, assert_mentions, eventually};

#[test]
fn a_signal_is_forwarded_and_recorded() {
    for (name, signal) in [
        ("TERM", Signal::TERM),
        ("INT", Signal::INT),
        ("HUP", Signal::HUP),
        ("QUIT", Signal::QUIT),
        ("USR1", Signal::USR1),
        ("USR2", Signal::USR2),
    ] {
        let sandbox = Sandbox::new();
        let script =
            format!("trap 'kill -9 $!' {name}; sleep 600 & echo ready; wait; echo got; cat");
        let mut host = proxy(&sandbox, &script);
        assert_eq!(host.stdout().line(), "ready\n");
        host.signal(signal);
        assert_eq!(host.stdout().line(), "got\n", "{name}");
        // The server survived it, so the proxy must too.
        host.send("more\n");
        assert_eq!(host.stdout().line(), "more\n");
        host.disconnect();
        let recording = sandbox.recording();
        let recorded: Vec<_> = recording
            .events("signal")
            .iter()
            .map(|event| &event["signal"])
            .collect();
        assert_eq!(recorded, [signal.as_raw()]);
    }
}

#[test]
fn the_proxy_ends_as_the_server_did() {
    for (ending, code, signal) in [
        ("exit 0", Some(0), None),
        ("exit 7", Some(7), None),
        ("exit 143", Some(143), None),
        ("kill -TERM $$", None, Some(Signal::TERM.as_raw())),
        ("kill -KILL $$", None, Some(Signal::KILL.as_raw())),
        ("kill -PIPE $$", None, Some(Signal::PIPE.as_raw())),
    ] {
        let sandbox = Sandbox::new();
        let mut host = proxy(&sandbox, &format!("echo out; echo err >&2; {ending}"));
        let status = host.wait();
        assert_eq!((status.code(), status.signal()), (code, signal), "{ending}");
        assert_eq!(
            [host.stdout().rest(), host.stderr.rest()],
            [b"out\n", b"err\n"],
            "{ending}"
        );
        let recording = sandbox.recording();
        let exit = recording.events("exit")[0];
        let recorded = (exit["code"].as_i64(), exit["signal"].as_i64());
        assert_eq!(recorded, (code.map(i64::from), signal.map(i64::from)));
        assert_eq!(recording.events("end").len(), 1, "{recording}");
    }
}

#[test]
fn a_descendant_that_holds_the_streams_neither_hides_the_exit_nor_is_cut_off() {
    let sandbox = Sandbox::new();
    let mut host = proxy(
        &sandbox,
        "exec 3<&0; (cat <&3; echo bye >&2) & printf unfinished; exit 7",
    );
    assert_eq!(host.wait().code(), Some(7));
    host.send(" and more\n");
    assert_eq!(host.stdout().line(), "unfinished and more\n");
    host.stdin = None;
    assert_eq!(host.stdout().rest(), b"");
    assert_eq!(host.stderr.rest(), b"bye\n");
    assert_mentions(
        &sandbox.recording().to_string(),
        &["unfinished", "keeps stdout open"],
    );
}

#[test]
fn a_line_that_does_not_end_is_recorded_as_such() {
    let sandbox = Sandbox::new();
    let mut host = proxy(&sandbox, "printf half; drain");
    assert_eq!(host.stdout().take(4), b"half");
    let event = eventually(|| {
        let recording = sandbox.recording();
        recording
            .events("unfinished-line")
            .first()
            .copied()
            .cloned()
            .ok_or(recording.to_string())
    });
    assert_eq!(
        (event["from"].as_str(), event["bytes"].as_u64()),
        (Some("server"), Some(4))
    );
    host.disconnect();
}

#[test]
fn a_server_that_cannot_start_is_reported_and_recorded() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.run("proxy -- ./absent").fails(3, &["./absent"]), "");
    assert_eq!(sandbox.recording().events("error").len(), 1);
}

#[test]
fn the_clients_eof_reaches_a_server_that_can_still_answer() {
    let sandbox = Sandbox::new();
    let mut host = proxy(&sandbox, "cat; echo late");
    host.stdin = None;
    assert_eq!(host.stdout().rest(), b"late\n");
    host.disconnect();
    assert_eq!(sandbox.recording().events("eof")[0]["from"], "client");
}

#[test]
fn the_servers_eof_reaches_a_client_that_can_still_send() {
    let sandbox = Sandbox::new();
    let mut host = proxy(&sandbox, "exec >&-; drain");
    assert_eq!(host.stdout().rest(), b"");
    host.send("late\n");
    assert_eq!(host.disconnect(), "late\n");
    assert_eq!(sandbox.recording().events("eof")[0]["from"], "server");
}

#[test]
fn a_client_that_stops_reading_breaks_the_servers_pipe() {
    let sandbox = Sandbox::new();
    let mut host = proxy(&sandbox, "exec yes");
    host.stdout = None;
    assert_eq!(host.wait().signal(), Some(Signal::PIPE.as_raw()));
}

#[test]
fn a_server_that_stops_reading_breaks_the_clients_pipe() {
    let sandbox = Sandbox::new();
    let mut host = proxy(&sandbox, "exec sleep 600 <&-");
    eventually(|| {
        let written = host.stdin.as_mut().unwrap().write_all(pings(1).as_bytes());
        written.err().ok_or("stdin is still open".to_owned())
    });
    host.signal(Signal::TERM);
    assert_eq!(host.wait().signal(), Some(Signal::TERM.as_raw()));
}
