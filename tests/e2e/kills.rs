//! A signal reaches a proxied server once, and a killed mcptick leaves no server behind.

use std::fs;
use std::os::unix::process::CommandExt as _;

use rustix::process::Signal;

use crate::support::{Host, MCPTICK, Sandbox, eventually};

/// Prints the name of each signal that it gets, and echoes its input.
const SIGNAL_PRINTER: &str = r#"
for name in INT TERM HUP QUIT USR1 USR2 ALRM; do trap "echo $name; interrupted=yes" $name; done
echo ready
while :; do
  interrupted=
  if read -r line; then echo "$line"; elif [ -z "$interrupted" ]; then exit 0; fi
done
"#;

/// A server that neither reads its input nor obeys SIGTERM.
const BUSY_SERVER: &str = "trap '' TERM; : >started; while :; do sleep 1; done";

/// Starts mcptick as the leader of a process group, with `script` as its server.
fn start(sandbox: &Sandbox, arguments: &[&str], script: &str) -> Host {
    let mut command = sandbox.program(MCPTICK);
    command
        .args(arguments)
        .args(["--", "sh", "-c", script])
        .process_group(0);
    Host::start(command)
}

fn wait_for_file(sandbox: &Sandbox, name: &str) {
    eventually(|| fs::metadata(sandbox.path(name)).map_err(|error| format!("{name}: {error}")));
}

#[test]
fn a_signal_to_the_group_or_to_the_proxy_arrives_once() {
    let sandbox = Sandbox::new();
    let mut host = start(&sandbox, &["proxy"], SIGNAL_PRINTER);
    assert_eq!(host.stdout().line(), "ready\n");
    let mut sent = 0;
    for (name, signal) in [
        ("INT", Signal::INT),
        ("TERM", Signal::TERM),
        ("HUP", Signal::HUP),
        ("QUIT", Signal::QUIT),
        ("USR1", Signal::USR1),
        ("USR2", Signal::USR2),
        ("ALRM", Signal::ALARM),
    ] {
        for send in [Host::signal_group, Host::signal, Host::signal_group] {
            send(&host, signal);
            assert_eq!(host.stdout().line(), format!("{name}\n"));
            sent += 1;
            sandbox.wait_for_recording(|recording| recording.events("signal").len() == sent);
            host.send("nothing more\n");
            assert_eq!(host.stdout().line(), "nothing more\n", "{name}");
        }
    }
    host.disconnect();
}

#[test]
fn ctrl_c_reaches_a_server_once_and_the_server_keeps_the_terminal() {
    let sandbox = Sandbox::new();
    let server =
        format!("echo asking >/dev/tty; read -r word </dev/tty; echo got $word; {SIGNAL_PRINTER}");
    sandbox.write("server.sh", server);
    let host = "trap : INT; (trap '' INT; until [ -e done ]; do sleep 0.05; done) | $MCPTICK proxy -- sh server.sh";
    let mut terminal = sandbox.start_shell_on_terminal(host);
    terminal.wait_for(&["asking"]);
    terminal.press("password\r");
    terminal.wait_for(&["got password"]);
    terminal.wait_for(&["ready"]);
    terminal.press("\x03");
    sandbox.wait_for_recording(|recording| !recording.events("signal").is_empty());
    sandbox.write("done", "");
    sandbox.assert_no_process_is_left();
    assert_eq!(
        sandbox.recording().texts("server"),
        ["got password", "ready", "INT"]
    );
}

#[test]
#[cfg(target_os = "linux")]
fn a_kill_leaves_no_busy_server_however_it_was_launched() {
    let launchers = [
        "exec sh server.sh",
        "sh server.sh; exit",
        "sh -c 'sh server.sh; exit'; exit",
        // The server has none of mcptick's pipes.
        "sleep 600 | sh server.sh 2>&1 | cat",
        // The server has lost its parent.
        "(sh server.sh &); sleep 600",
        // The server has left the process group.
        "setsid sh server.sh; exit",
    ];
    let mut sandboxes = Vec::new();
    for arguments in [&["proxy"][..], &["call", "t"]] {
        for launcher in launchers {
            for kill in [Host::signal, Host::signal_group] {
                let sandbox = Sandbox::new();
                sandbox.write("server.sh", BUSY_SERVER);
                let mut host = start(&sandbox, arguments, launcher);
                wait_for_file(&sandbox, "started");
                sandbox.wait_for_recording(|recording| !recording.events("spawn").is_empty());
                kill(&host, Signal::KILL);
                host.wait();
                sandboxes.push(sandbox);
            }
        }
    }
    for sandbox in &sandboxes {
        sandbox.assert_no_process_is_left();
    }
}

#[test]
fn the_server_of_a_killed_client_can_still_save_its_state() {
    let sandbox = Sandbox::new();
    let host = start(
        &sandbox,
        &["call", "t"],
        "read -r _; : >started; cat >/dev/null; : >saved",
    );
    wait_for_file(&sandbox, "started");
    host.signal(Signal::KILL);
    wait_for_file(&sandbox, "saved");
}
