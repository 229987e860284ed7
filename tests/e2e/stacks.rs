//! `--stacks`. The runtimes are copies of `sh` under other names, and py-spy is a script.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Sandbox, Server};

const SECRET: &str = "ghp_0123456789abcdefghijABCDEFGHIJ012345";
/// The start of every command: a call whose stacks are due 2 s before its deadline.
const CALL: &str = "call find --deadline 4s";

/// A sandbox whose `PATH` has only `bin`, with the stand-ins for the runtimes.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    let setup = r#"
        mkdir bin
        ln -s "$(command -v sh)" "$(command -v cat)" bin
        for name in python3 node shop; do cp "$(command -v sh)" bin/$name; done
        truncate -s %16 bin/shop
        printf '\377 Go buildinf:\010\002' >> bin/shop"#;
    sandbox.run_program(sandbox.shell(setup)).succeeds();
    sandbox
}

fn install_py_spy(sandbox: &Sandbox, script: &str) {
    sandbox.write("py-spy", format!("#!/bin/sh\n{script}\n"));
    let install = sandbox.shell("cp py-spy bin && chmod +x bin/py-spy");
    sandbox.run_program(install).succeeds();
}

/// Installs a py-spy that notes its arguments, and reports a thread in `find`.
fn install_working_py_spy(sandbox: &Sandbox) {
    let frames = json!([
        {"name": "recv", "filename": "/usr/lib/python3.12/socket.py", "line": 9},
        {"name": "find", "filename": "/app/shop.py", "line": 31},
        {"name": "run", "filename": "/usr/lib/python3.12/threading.py", "line": 5},
    ]);
    let name = format!("fetch {SECRET}");
    let dump = json!([{"thread_id": 1, "thread_name": name, "active": false, "frames": frames}]);
    sandbox.write("dump.json", dump.to_string());
    install_py_spy(sandbox, r#"echo "$@" >> arguments; cat dump.json"#);
}

/// A server that `runtime` runs behind `sh -c`. It answers no call, and writes its pid to `pid`.
fn server(runtime: &str, traps: &str) -> Server {
    let functions = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/server.sh");
    let script = format!(". \"$0\"; echo $$ > pid; {traps}\ngreet; while :; do receive; done");
    let launcher = format!("PATH=$PWD/bin; {runtime} -c \"$@\"; exit");
    Server::new(["sh", "-c", &launcher, "sh", &script, functions])
}

fn with_bin(sandbox: Sandbox) -> Sandbox {
    let bin = sandbox.path("bin");
    sandbox.with_env("PATH", bin.to_str().unwrap())
}

fn read(sandbox: &Sandbox, name: &str) -> String {
    std::fs::read_to_string(sandbox.path(name)).unwrap()
}

#[test]
fn the_stacks_of_the_interpreter_reach_call_check_and_exports() {
    let sandbox = sandbox();
    install_working_py_spy(&sandbox);
    let sandbox = with_bin(sandbox);
    let outcome = sandbox.run(&format!("{CALL} --stacks {}", server("python3", "")));
    outcome.exits(4, &["* #1 find (/app/shop.py:31)", "Left out 1 frame"]);
    assert!(!outcome.stderr.contains("threading.py"));
    let arguments = format!("dump --nonblocking --json --pid {}", read(&sandbox, "pid"));
    assert_eq!(read(&sandbox, "arguments"), arguments);

    let path = sandbox.recordings()[0].display().to_string();
    let checked = sandbox.run(&format!("check --format json {path}"));
    let report: Value = serde_json::from_str(&checked.stdout).unwrap();
    let finding = &report["findings"][0];
    assert!(
        finding["message"]
            .to_string()
            .contains("at find (shop.py:31)"),
        "{finding}"
    );
    let frame = &finding["stacks"]["processes"][0]["threads"][0]["frames"][1];
    assert_eq!(
        (&frame["line"], &frame["origin"]),
        (&json!(31), &json!("own"))
    );
    assert!(!report.to_string().contains(SECRET), "{report}");
    for format in ["markdown", "html"] {
        sandbox
            .run(&format!("export {path} --format {format} -o {format}"))
            .succeeds();
        let exported = read(&sandbox, format);
        assert!(
            exported.contains("#0 recv") && !exported.contains(SECRET),
            "{exported}"
        );
    }
}

#[test]
fn py_spy_runs_only_with_the_flag() {
    let sandbox = sandbox();
    install_working_py_spy(&sandbox);
    let sandbox = with_bin(sandbox);
    sandbox
        .run(&format!("{CALL} {}", server("python3", "")))
        .exits(4, &[]);
    assert!(!sandbox.path("arguments").exists());
}

#[test]
fn the_proxy_records_redacted_stacks() {
    let sandbox = sandbox();
    install_working_py_spy(&sandbox);
    let sandbox = with_bin(sandbox);
    let mcptick = crate::support::MCPTICK;
    let running = sandbox.start(&format!(
        "call find --deadline none --record client.jsonl -- {mcptick} proxy --stacks --redact {}",
        server("python3", "")
    ));
    sandbox.wait_for_recording(|recording| !recording.events("stacks").is_empty());
    running.signal(Signal::INT);
    running.finish().fails(130, &[]);
    let stacks = sandbox.recording().events("stacks")[0].to_string();
    assert!(
        stacks.contains("/app/shop.py") && !stacks.contains(SECRET),
        "{stacks}"
    );
}

#[test]
fn a_missing_py_spy_is_explained_even_without_a_recording() {
    let sandbox = with_bin(sandbox());
    let outcome = sandbox.run(&format!(
        "{CALL} --no-record --stacks {}",
        server("python3", "")
    ));
    outcome.exits(4, &["pip install py-spy"]);
}

#[test]
fn a_py_spy_without_permission_is_explained() {
    let sandbox = sandbox();
    install_py_spy(&sandbox, "echo 'Permission Denied: Try again' >&2; exit 1");
    let sandbox = with_bin(sandbox);
    let outcome = sandbox.run(&format!("{CALL} --stacks {}", server("python3", "")));
    outcome.exits(4, &["sudo py-spy dump", "ptrace_scope"]);
}

#[test]
fn no_signal_is_sent_without_consent_to_exactly_that_signal() {
    let cases = [
        ("node", "--stacks", "--stacks=node-inspector"),
        ("node", "--stacks=go-quit", "--stacks=node-inspector"),
        ("shop", "--stacks", "--stacks=go-quit"),
        ("shop", "--stacks=node-inspector", "--stacks=go-quit"),
    ];
    for (runtime, given, needed) in cases {
        let sandbox = with_bin(sandbox());
        let server = server(runtime, "trap 'echo > signalled' USR1 QUIT");
        sandbox
            .run(&format!("{CALL} {given} {server}"))
            .exits(4, &[needed]);
        assert!(!sandbox.path("signalled").exists(), "{runtime} {given}");
    }
}

#[test]
fn with_consent_a_go_server_is_ended_for_its_stacks() {
    let sandbox = with_bin(sandbox());
    sandbox.write(
        "dump",
        "goroutine 7 [select]:\nmain.find()\n\t/app/shop.go:31 +0x1\n",
    );
    let server = server("shop", "trap 'cat dump >&2; exit 2' QUIT");
    let outcome = sandbox.run(&format!("{CALL} --stacks=go-quit {server}"));
    outcome.exits(3, &["* #0 main.find (/app/shop.go:31)"]);
    let path = sandbox.recordings()[0].display().to_string();
    let checked = sandbox.run(&format!("check {path}"));
    let report = &checked.stdout;
    assert!(report.contains("error[unanswered] server side"), "{report}");
    assert!(
        report.contains("(shop.go:31)") && report.contains("1 error, 0 warnings"),
        "{report}"
    );
}
