//! The preload script of `mcptick run`, in the TypeScript SDK's client as a stand-in for Gemini CLI.

use serde_json::{Value, json};

use crate::peer::{NODE, PYTHON_2_4_1, TYPESCRIPT, installed};
use crate::support::{MCPTICK, Sandbox};

/// A stand-in for npx, which runs its arguments with Node.
const LAUNCHER: &str = r#"require("child_process")
    .spawnSync(process.execPath, process.argv.slice(2), { stdio: "inherit" });"#;

fn sandbox_with(entry: &Value) -> Sandbox {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path(".gemini")).unwrap();
    let config = json!({ "mcpServers": { "peer": entry } });
    sandbox.write(".gemini/settings.json", config.to_string());
    sandbox
}

/// Runs the client behind a launcher, with a config that has `entry`, and checks that its calls are
/// recorded.
#[track_caller]
fn assert_is_recorded(entry: &Value, target: &[&str]) {
    let sandbox = sandbox_with(entry);
    sandbox.write("npx-cli.js", LAUNCHER);
    let mut command = sandbox.program(MCPTICK);
    command.args(["run", "--as", "gemini", "--"]);
    command.arg(installed(NODE)).arg("npx-cli.js");
    command.arg(installed("node/client.mjs"));
    command.arg("legacy").args(target);
    assert_eq!(sandbox.run_program(command).succeeds(), "héllo\nhi Ada\n");
    let recording = sandbox.recording();
    assert_eq!(recording.header()["name"], "peer");
    assert_eq!(recording.sent("tools/call").len(), 2, "{recording}");
}

#[test]
fn a_started_command_goes_through_its_proxy() {
    let [node, script] = TYPESCRIPT.words();
    let entry = json!({ "command": node, "args": [script] });
    assert_is_recorded(&entry, &["stdio", &node, &script]);
}

#[test]
fn another_child_of_the_host_keeps_its_options() {
    let sandbox = sandbox_with(&json!({ "command": "unused" }));
    sandbox.write(
        "host.js",
        r#"require("child_process").spawn("/bin/pwd", undefined, { cwd: "/", stdio: "inherit" });"#,
    );
    let mut command = sandbox.program(MCPTICK);
    command.args(["run", "--as", "gemini", "--"]);
    command.arg(installed(NODE)).arg("host.js");
    assert_eq!(sandbox.run_program(command).succeeds(), "/\n");
}

#[test]
fn a_fetched_url_goes_through_its_proxy() {
    for transport in ["http", "sse"] {
        let server = PYTHON_2_4_1.listen(transport);
        let url = server.to_string();
        assert_is_recorded(
            &json!({ "url": url, "type": transport }),
            &[transport, &url],
        );
    }
}
