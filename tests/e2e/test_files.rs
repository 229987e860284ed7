//! `mcptick test`, and `mcptick export --format test`

use std::fs;

use serde_json::Value;

use crate::support::{HttpServer, Outcome, Recording, Sandbox, Server, assert_mentions};

const DEMO_TEST: &str = include_str!("../samples/demo-test.toml");

/// A sandbox whose `a.toml` has these steps.
fn with_steps(steps: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("a.toml", format!("version = 1\n{steps}"));
    sandbox
}

impl Outcome {
    /// Checks the exit code, and that stdout has all of `phrases`.
    #[track_caller]
    fn reports(&self, code: i32, phrases: &[&str]) {
        self.exits(code, &[]);
        assert_mentions(&self.stdout, phrases);
    }
}

#[test]
fn the_sample_passes_in_each_era_and_on_each_transport() {
    let sandbox = Sandbox::new();
    sandbox.write("a.toml", DEMO_TEST);
    let http = HttpServer::demo("/mcp");
    for target in [Server::demo().to_string(), http.to_string()] {
        for era in ["legacy", "modern"] {
            let line = format!("test a.toml --no-record --protocol {era} {target}");
            sandbox.run(&line).reports(0, &["1 test: 1 passed"]);
        }
    }
}

#[test]
fn a_recorded_test_exports_to_a_test_that_passes() {
    for era in ["legacy", "modern"] {
        let sandbox = Sandbox::new();
        let pages = "[[step]]\nmethod = 'resources/list'\ncapture.next = 'result.nextCursor'\n\
                     [[step]]\nmethod = 'resources/list'\nparams = '{\"cursor\": {{next}}}'";
        sandbox.write("a.toml", format!("{DEMO_TEST}{pages}"));
        let server = Server::demo();
        let line = format!("test a.toml --record a.jsonl --protocol {era} {server}");
        sandbox.run(&line).exits(0, &[]);
        sandbox.run("export a.jsonl -o b.toml").succeeds();
        assert_mentions(
            &fs::read_to_string(sandbox.path("b.toml")).unwrap(),
            &[
                "background = true",
                "cancel_after",
                "answers = ",
                "{{cursor}}",
                "outcome = \"error\"",
            ],
        );
        sandbox.run(&format!("test b.toml {server}")).exits(0, &[]);

        sandbox
            .run("export a.jsonl --filter tool:fail --must-succeed -o c.toml")
            .succeeds();
        sandbox
            .run(&format!("test c.toml {server}"))
            .reports(1, &["expected ok", "got      error"]);
    }
}

#[test]
fn a_task_is_followed_with_its_question_or_cancelled() {
    for (era, task) in [("legacy", r#", "task": {}"#), ("modern", "")] {
        let sandbox = with_steps(&format!(
            r#"[[step]]
            method = "tools/call"
            params = '{{"name": "research", "arguments": {{"seconds": 0.2, "ask": true}}{task}}}'
            answers = '{{"elicitation": {{"name": "Ada"}}}}'
            capture.text = "result.content[0].text"
            [[step]]
            method = "tools/call"
            params = '{{"name": "research", "arguments": {{"seconds": 60}}{task}}}'
            cancel_after = "1s""#
        ));
        let line = format!("test a.toml --protocol {era} {}", Server::demo());
        sandbox.run(&line).exits(0, &[]);
    }
}

#[test]
fn each_format_shows_what_was_expected_and_what_came() {
    let sandbox = with_steps(
        r#"[[step]]
        tool = "echo"
        arguments = '{"text": "{{word}}"}'
        capture.id = "result.id"
        expect = [{ path = "result.content[0].text", equals = "book" }]
        within = "1ns"
        min_progress = 1
        answers = '{"sampling": "hi"}'
        findings = ["late-response"]
        [[step]]
        tool = "echo"
        arguments = '{"text": "{{id}}"}'
        [[step]]
        tool = "hang"
        deadline = "100ms""#,
    );
    let run = |flags: &str| {
        sandbox.run(&format!(
            "test a.toml --var word=pen --no-redact {flags} {}",
            Server::demo()
        ))
    };
    run("").reports(
        1,
        &[
            "a.toml:6: result.content[0].text",
            "expected \"book\"",
            "got      \"pen\"",
            "not sent: id was not captured",
            "no answer within 100ms",
            "Recorded in",
        ],
    );
    let json: Value = serde_json::from_str(&run("--format json").stdout).unwrap();
    let failures = json["steps"][0]["failures"].as_array().unwrap();
    let subjects: Vec<_> = failures.iter().map(|failure| &failure["subject"]).collect();
    let path = "result.content[0].text";
    assert_eq!(
        subjects,
        [
            "result.id",
            path,
            "within",
            "min_progress",
            "answers",
            "findings"
        ]
    );
    assert_eq!(json["steps"][1]["verdict"], "skipped");

    let xml = run("--format junit").stdout;
    let document = roxmltree::Document::parse(&xml).unwrap();
    let failures = document
        .descendants()
        .filter(|node| node.has_tag_name("failure"));
    // Two steps, and the finding about the call that was never answered.
    assert_eq!(failures.count(), 3);
}

#[test]
fn an_error_finding_fails_unless_it_is_expected() {
    let server = Server::sh(r#"greet; receive; echo working; answer '{"content":[]}'; drain"#);
    for (steps, code) in [
        ("[[step]]\ntool = 'work'", 1),
        ("[[step]]\ntool = 'work'\nfindings = ['stdout-noise']", 0),
        (
            "allow_findings = ['stdout-noise']\n[[step]]\ntool = 'work'",
            0,
        ),
    ] {
        let sandbox = with_steps(steps);
        sandbox.tolerate("stdout-noise", "the server prints a word");
        let phrases: &[_] = if code == 1 {
            &["error[stdout-noise]", "fails the test"]
        } else {
            &[]
        };
        sandbox
            .run(&format!("test a.toml {server}"))
            .reports(code, phrases);
    }
}

#[test]
fn of_many_runs_only_the_failed_ones_are_kept() {
    let sandbox = with_steps("[[step]]\ntool = 'echo'\narguments = '{\"text\": \"a\"}'");
    sandbox.write("b.toml", "version = 1\n[[step]]\ntool = 'fail'");
    let line = format!(
        "test a.toml b.toml --repeat 2 --jobs 3 --record odd/ {}",
        Server::demo()
    );
    let phrases = [
        "2 of 2 runs: fail, line 2: outcome",
        "4 runs: 2 passed, 2 failed",
    ];
    sandbox.run(&line).reports(1, &phrases);
    assert_eq!(fs::read_dir(sandbox.path("odd")).unwrap().count(), 2);
    let kept = Recording::read(&sandbox.path("odd/run-3.jsonl"));
    assert_eq!(kept.call()["params"]["name"], "fail");
}

#[test]
fn the_mistakes_of_all_files_are_reported_before_a_server_starts() {
    let sandbox = with_steps("[[step]]\ntool = 'echo'");
    sandbox.write("b.toml", "version = 1\n[[step]]\ntool = 'a'\nwithn = '1s'");
    sandbox.write(
        "c.toml",
        "version = 1\n[[step]]\ntool = 'a'\nanswers = '{\"name\": 1}'",
    );
    let phrases = [
        "3 mistakes",
        "b.toml:4: unknown key",
        "c.toml:4: ",
        "d.toml: cannot read",
    ];
    sandbox
        .run("test a.toml b.toml c.toml d.toml -- touch started")
        .fails(2, &phrases);
    assert!(!sandbox.path("started").exists());
    sandbox.run("test a.toml").fails(2, &["no server given"]);
    sandbox.run("test a.toml --no-record -- true").fails(3, &[]);
}

#[test]
fn a_secret_is_sent_and_stays_out_of_the_report() {
    let sandbox = with_steps(
        r#"[[step]]
        tool = "login"
        arguments = '{"password": "{{PASSWORD}}"}'
        expect = [{ path = "result.structuredContent.api_key", equals = "{{PASSWORD}}" }]"#,
    );
    let result = r#"{"content":[],"structuredContent":{"api_key":"open-sesame-1"}}"#;
    sandbox.write("result.json", result);
    let server = Server::sh(r#"greet; receive; answer "$(cat result.json)"; drain"#);
    let line = format!("test a.toml --var PASSWORD {server}");
    let outcome = sandbox.run_with(&[("PASSWORD", "hunter2hunter2")], &line);
    outcome.reports(1, &["redacted"]);
    assert!(!outcome.stdout.contains("hunter2") && !outcome.stdout.contains("sesame"));
    let recording = sandbox.recording();
    assert_eq!(
        recording.call()["params"]["arguments"]["password"],
        "hunter2hunter2"
    );
}

#[test]
fn a_given_value_stays_out_of_every_report_whatever_its_name() {
    let sandbox = with_steps(
        r#"[[step]]
        tool = "echo"
        arguments = '{"text": "{{who}} at {{WHERE}}"}'
        expect = [
            { path = "result.content[0].text", equals = "{{who}}" },
            { path = "result.content[0].text", matches = "^{{WHERE}}$" },
        ]"#,
    );
    let run = |flags: &str| {
        let server = Server::demo();
        let line = format!("test a.toml --var who=swordfish --var WHERE {flags} {server}");
        sandbox.run_with(&[("WHERE", "blue-heron.77")], &line)
    };
    for flags in ["", "--format json", "--format junit", "--repeat 2"] {
        let outcome = run(flags);
        outcome.reports(1, &["redacted:"]);
        let output = outcome.stdout + &outcome.stderr;
        assert!(
            !output.contains("sword") && !output.contains("heron"),
            "{output}"
        );
    }
    run("--no-redact").reports(1, &["swordfish at blue-heron.77"]);
}

#[test]
fn each_case_of_a_finding_belongs_to_its_own_step() {
    let server = Server::sh(
        r#"greet; while receive; do case $line in
            *'"bad"'*) answer '{"content":7}' ;;
            *) answer '{"content":[]}' ;;
        esac; done"#,
    );
    let step = |tool: &str, findings: &str| {
        format!("[[step]]\ntool = '{tool}'\nfindings = [{findings}]\n")
    };
    let expected = "'invalid-result'";
    // These are more cases than a finding cites.
    let first_steps = step("bad", expected).repeat(30);
    for (last_step, code, phrase) in [
        (step("bad", expected), 0, "1 passed"),
        (step("good", ""), 0, "1 passed"),
        (step("bad", ""), 1, "fails the test"),
        (step("good", expected), 1, "no such finding"),
    ] {
        with_steps(&format!("{first_steps}{last_step}"))
            .run(&format!("test a.toml --no-record {server}"))
            .reports(code, &[phrase]);
    }
}
