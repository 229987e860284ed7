//! The preload script of `mcptick run`, in the TypeScript SDK's client as a stand-in for Gemini CLI.

use serde_json::{Value, json};

use crate::peer::{NODE, PYTHON_2_4_1, TYPESCRIPT, installed};
use crate::support::{MCPTICK, Sandbox};

/// Runs the client with a config that has `entry`, and checks that its calls are recorded.
#[track_caller]
fn assert_is_recorded(entry: &Value, target: &[&str]) {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path(".gemini")).unwrap();
    let config = json!({ "mcpServers": { "peer": entry } });
    sandbox.write(".gemini/settings.json", config.to_string());
    let mut command = sandbox.program(MCPTICK);
    command.args(["run", "--as", "gemini", "--"]);
    command.args([NODE, "node/client.mjs"].map(installed));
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
