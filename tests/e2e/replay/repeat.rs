//! `--repeat`. `ci_failure_to_test.rs` uses it to find a flaky failure.

use serde_json::Value;

use super::greeted;
use crate::support::{Server, assert_mentions, eventually};

#[test]
fn runs_go_in_parallel_and_only_those_that_differ_are_kept() {
    let sandbox = greeted(
        r#"3 client call 1 count
        4 server result 1 {"n":0}"#,
    );
    // None answers until three have started, and the first to get there differs.
    let server = Server::sh(
        r#"greet; receive; echo >> started; until [ "$(wc -l < started)" -ge 3 ]; do sleep 0.02; done
           if mkdir odd 2> /dev/null; then answer '{"n":1}'; else answer '{"n":0}'; fi; drain"#,
    );
    let outcome = sandbox.run(&format!(
        "replay old.jsonl --repeat 5 --jobs 3 --format json {server}"
    ));
    outcome.exits(1, &["5 runs: 4 passed, 1 failed"]);
    let report: Value = serde_json::from_str(&outcome.stdout).unwrap();
    assert_eq!(
        report["symptoms"][0]["symptom"],
        "tools/call differs at result.n (count, id 1)"
    );
    assert_eq!(report["latency"][1]["answers"], 5);
    assert_eq!(
        sandbox.recordings(),
        [report["failed_runs"][0]["recording"].as_str().unwrap()].map(std::path::PathBuf::from)
    );
    assert!(
        sandbox
            .recording()
            .messages("server")
            .any(|message| message["result"]["n"] == 1)
    );
}

#[test]
fn ctrl_c_tells_what_is_known_and_leaves_nothing() {
    let sandbox = greeted(
        "3 client call 1 once
        4 server result 1 {}",
    );
    let server =
        Server::sh("greet; receive; if mkdir first; then answer '{}'; else touch stuck; fi; drain");
    let mut terminal = sandbox.start_on_terminal(&format!(
        "replay old.jsonl --repeat 9 --deadline none {server}"
    ));
    terminal.wait_for(&["━", "1/9, 0 failed"]);
    eventually(|| {
        sandbox
            .path("stuck")
            .exists()
            .then_some(())
            .ok_or("no second run".to_owned())
    });
    terminal.press("\u{3}");
    assert_mentions(
        &terminal.finish(130).screen,
        &["interrupted after 1 run: 1 passed", "p99"],
    );
    assert!(sandbox.recordings().is_empty());
}
