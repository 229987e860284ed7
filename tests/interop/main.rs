//! Tests against servers on the official SDKs. `tests/interop/run` installs them and runs these.

#![cfg(test)]

#[expect(dead_code, reason = "the rest of it serves the end-to-end tests")]
#[path = "../support/mod.rs"]
mod support;

use std::path::Path;

use rustix::process::Signal;

use support::{Recording, Sandbox, Server};

const NODE: &str = "bin/node";
const MODERN: &str = "2026-07-28";

/// A real server, and what is known about it.
struct Peer {
    /// The interpreter and the script, under `target/interop`.
    command: [&'static str; 2],
    /// A call whose answer has `hi` in it.
    echo: &'static str,
    /// A call that reports progress at once and outlasts the test.
    slow: &'static str,
    /// What `--protocol auto` settles on.
    revision: &'static str,
    /// Two, if the probe breaks it.
    spawns: usize,
}

const TYPESCRIPT: Peer = Peer {
    command: [NODE, "node/server.mjs"],
    echo: "echo --arg text=hi",
    slow: r#"slow --args '{"seconds":600}'"#,
    revision: MODERN,
    spawns: 1,
};
const PYTHON_2_4_1: Peer =
    Peer { command: ["py-2.4.1/bin/python", "node/server_v2.py"], ..TYPESCRIPT };
const PYTHON_1_9_4: Peer = python_1("py-1.9.4/bin/python", "2025-03-26", 1);
const PYTHON_1_9_0: Peer = python_1("py-1.9.0/bin/python", "2025-03-26", 2);
const PYTHON_1_2_0: Peer = python_1("py-1.2.0/bin/python", "2024-11-05", 2);
const EVERYTHING: Peer = Peer {
    command: [NODE, "node/node_modules/@modelcontextprotocol/server-everything/dist/index.js"],
    echo: "echo --arg message=hi",
    slow: r#"trigger-long-running-operation --args '{"duration":600,"steps":6000}'"#,
    revision: "2025-11-25",
    spawns: 1,
};

const fn python_1(python: &'static str, revision: &'static str, spawns: usize) -> Peer {
    Peer { command: [python, "node/server_v1.py"], revision, spawns, ..TYPESCRIPT }
}

/// The path of something that `tests/interop/install` provides.
fn installed(name: &str) -> String {
    let path = format!("{}/target/interop/{name}", env!("CARGO_MANIFEST_DIR"));
    assert!(Path::new(&path).exists(), "{path} is missing; run tests/interop/install");
    path
}

impl Peer {
    fn server(&self) -> Server {
        Server::new(self.command.map(installed).iter().map(String::as_str))
    }

    fn answers(&self, protocol: &str) -> Recording {
        let sandbox = Sandbox::new();
        let line = format!("call {} --protocol {protocol} {}", self.echo, self.server());
        support::assert_mentions(sandbox.run(&line).succeeds(), &["hi"]);
        sandbox.recording()
    }

    fn rejects(&self, protocol: &str, cause: &str) {
        let sandbox = Sandbox::new();
        let line = format!("call {} --protocol {protocol} {}", self.echo, self.server());
        sandbox.run(&line).fails(3, &[cause, "--protocol"]);
        assert!(sandbox.recording().sent("tools/call").is_empty());
    }

    fn negotiates(&self) {
        let recording = self.answers("auto");
        assert_eq!(recording.revision(), self.revision, "{recording}");
        assert_eq!(recording.events("spawn").len(), self.spawns, "{recording}");
    }

    fn is_cancelled_by_a_deadline(&self) {
        let sandbox = Sandbox::new();
        let line = format!("call {} --deadline 500ms {}", self.slow, self.server());
        sandbox.run(&line).fails(4, &["500ms"]);
        sandbox.recording().assert_call_was_cancelled();
    }

    fn is_cancelled_by_sigint(&self) {
        let sandbox = Sandbox::new();
        let running = sandbox.start(&format!("call {} {}", self.slow, self.server()));
        sandbox.wait_for_recording(Recording::has_progress);
        running.signal(Signal::INT);
        running.finish().fails(130, &["cancelled"]);
        sandbox.recording().assert_call_was_cancelled();
    }
}

/// Gives each peer a module of the tests that all must pass, so a failure names the peer.
macro_rules! for_each_peer {
    ($($name:ident: $peer:ident,)*) => {$(
        mod $name {
            #[test]
            fn negotiates() {
                super::$peer.negotiates();
            }

            #[test]
            fn is_cancelled_by_a_deadline() {
                super::$peer.is_cancelled_by_a_deadline();
            }

            #[test]
            fn is_cancelled_by_sigint() {
                super::$peer.is_cancelled_by_sigint();
            }
        }
    )*};
}

for_each_peer! {
    typescript: TYPESCRIPT,
    python_2_4_1: PYTHON_2_4_1,
    python_1_9_4: PYTHON_1_9_4,
    python_1_9_0: PYTHON_1_9_0,
    python_1_2_0: PYTHON_1_2_0,
    everything: EVERYTHING,
}

#[test]
fn servers_of_both_eras_can_be_pinned_to_the_legacy_one() {
    for peer in [TYPESCRIPT, PYTHON_2_4_1] {
        assert_eq!(peer.answers("2025-06-18").revision(), "2025-06-18");
    }
}

#[test]
fn pinning_the_legacy_era_spares_a_server_the_probe() {
    assert_eq!(PYTHON_1_2_0.answers("legacy").events("spawn").len(), 1);
}

#[test]
fn a_pinned_protocol_that_the_server_lacks_is_an_error() {
    EVERYTHING.rejects("modern", "-32601");
    PYTHON_1_9_4.rejects(MODERN, "-32602");
    PYTHON_1_2_0.rejects("2025-11-25", "2024-11-05");
}

#[test]
fn a_busy_server_under_npx_leaves_no_process_behind() {
    let sandbox = Sandbox::new();
    std::os::unix::fs::symlink(installed("node/node_modules"), sandbox.path("node_modules"))
        .unwrap();
    let npx = installed("bin/npx");
    let server = Server::new([&npx, "--offline", "--no-update-notifier", "mcp-server-everything"]);
    let running = sandbox.start(&format!("call {} {server}", EVERYTHING.slow));
    sandbox.wait_for_recording(Recording::has_progress);
    assert!(sandbox.processes().len() >= 3, "mcptick, npx and the server");
    running.signal(Signal::INT);
    running.finish().fails(130, &["cancelled"]);
    assert!(!sandbox.recording().events("signal").is_empty(), "it stays after stdin closes");
}
