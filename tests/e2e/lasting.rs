//! Sessions that last: `start`, `stop` and `--session`.

use std::fs;
use std::os::unix::fs::PermissionsExt as _;
use std::process::Output;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::support::{HttpServer, Outcome, Sandbox, Server, assert_mentions, eventually};

/// A session named `dev`. Its processes work in `home`, and each command gets a directory of its own.
pub(crate) struct Session {
    home: Sandbox,
    data: String,
}

impl Session {
    fn prepare(data: &str) -> Self {
        let home = Sandbox::new();
        let data = home.path(data).to_str().unwrap().to_owned();
        Self {
            home: home.with_env("MCPTICK_HOME", &data),
            data,
        }
    }

    #[track_caller]
    pub(crate) fn start(rest: &str) -> Self {
        let session = Self::prepare("data");
        session.must_start(rest);
        session
    }

    /// Reads the output through pipes, which end only if the session's process has closed them.
    fn try_start(&self, rest: &str) -> Output {
        let script = format!("\"$MCPTICK\" start dev {rest}");
        self.home.shell(&script).output().unwrap()
    }

    #[track_caller]
    fn must_start(&self, rest: &str) -> String {
        let output = self.try_start(rest);
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    pub(crate) fn shell(&self) -> Sandbox {
        Sandbox::new().with_env("MCPTICK_HOME", &self.data)
    }

    #[track_caller]
    pub(crate) fn run(&self, line: &str) -> Outcome {
        self.shell().run(&format!("{line} --session dev"))
    }

    #[track_caller]
    fn stop(&self) -> Outcome {
        let outcome = self.shell().run("stop dev");
        self.home.assert_no_process_is_left();
        outcome
    }

    #[track_caller]
    fn wait_for_calls(&self, count: usize) {
        self.home
            .wait_for_recording(|recording| recording.sent("tools/call").len() == count);
    }

    fn info(&self) -> Value {
        let text = fs::read(self.home.path("data/sessions/dev/info.json")).unwrap();
        serde_json::from_slice(&text).unwrap()
    }
}

/// Answers each request with the number of requests so far.
fn counter() -> Server {
    Server::sh(
        r#"greet; n=0; while receive; do n=$((n+1)); answer "{\"content\":[{\"type\":\"text\",\"text\":\"$n\"}]}"; done"#,
    )
}

#[test]
fn the_server_keeps_its_state_until_stop() {
    let session = Session::prepare("data");
    let report = session.must_start(&counter().to_string());
    assert_mentions(&report, &["--session dev", "after 30m without a command"]);
    for expected in ["1\n", "2\n"] {
        let outcome = session.run("call count");
        assert_eq!((outcome.succeeds(), &*outcome.stderr), (expected, ""));
    }
    session.run("check").exits(0, &[]);
    let directory = fs::metadata(session.home.path("data/sessions/dev")).unwrap();
    assert_eq!(directory.permissions().mode() & 0o777, 0o700);
    session.shell().run("call count").fails(2, &["no server"]);

    assert_mentions(session.stop().succeeds(), &["Its recording is "]);
    let recording = session.home.recording();
    assert_eq!(recording.events("exit")[0]["code"], 0);
    assert_eq!(recording.events("end").len(), 1);
    session
        .run("call count")
        .fails(2, &["no session named dev"]);
}

#[test]
fn commands_print_the_same_with_a_session_on_every_transport() {
    let (http, sse) = (HttpServer::demo("/mcp"), HttpServer::demo("/sse"));
    let servers = [
        Server::demo().to_string(),
        format!("--protocol legacy {}", Server::demo()),
        http.to_string(),
        format!("--protocol legacy {http}"),
        sse.to_string(),
    ];
    for server in servers {
        let session = Session::start(&server);
        let shell = session.shell();
        let answers = r#"{"elicitation":{"name":"Ada","colour":"red"}}"#;
        shell.write("answers.json", answers);
        for line in [
            "list prompts --json",
            "call echo --arg text=1.10 --json",
            "call ehco",
            "call ask-name",
            "call interview --answers answers.json",
            "request no/such",
        ] {
            let alone = shell.run(&format!("{line} --no-record {server}"));
            let joined = shell.run(&format!("{line} --session dev"));
            assert_eq!(
                (joined.code(), &joined.stdout, &joined.stderr),
                (alone.code(), &alone.stdout, &alone.stderr),
                "{line} {server}"
            );
        }
        session.stop().succeeds();
    }
}

#[test]
fn each_command_ends_only_its_own_call() {
    let session = Session::start(&Server::demo().to_string());
    let shells = [session.shell(), session.shell(), session.shell()];
    let mut count = 0;
    let [interrupted, killed, last] = shells.each_ref().map(|shell| {
        let running = shell.start("call hang --deadline none --session dev");
        count += 1;
        session.wait_for_calls(count);
        running
    });
    let late = session.run("call hang --deadline 100ms");
    late.fails(4, &["the deadline passed after 100ms"]);
    interrupted.signal(Signal::INT);
    interrupted.finish().fails(130, &["cancelled"]);
    killed.signal(Signal::KILL);
    assert_eq!(killed.finish().code(), None);
    assert_eq!(session.run("call echo --arg text=hi").succeeds(), "hi\n");

    let recording = session.home.recording();
    let calls = recording.sent("tools/call");
    let cancels = recording.sent("notifications/cancelled");
    let cancelled = Vec::from_iter(cancels.iter().map(|cancel| &cancel["params"]["requestId"]));
    assert_eq!(cancelled, [3, 0, 1].map(|call| &calls[call]["id"]));
    assert_eq!(recording.events("deadline-expired").len(), 1);

    session.stop().succeeds();
    last.finish().fails(3, &["session dev was stopped"]);
}

#[test]
fn the_task_of_a_killed_command_is_cancelled() {
    let session = Session::start(&Server::demo().to_string());
    let shell = session.shell();
    let running = shell.start(r#"call research --args '{"seconds":600}' --session dev"#);
    let home = &session.home;
    home.wait_for_recording(|recording| recording.to_string().contains("taskId"));
    running.signal(Signal::KILL);
    assert_eq!(running.finish().code(), None);
    home.wait_for_recording(|recording| !recording.sent("tasks/cancel").is_empty());
}

#[test]
fn a_question_that_may_be_for_two_commands_gets_the_answers_of_neither() {
    let session = Session::start(&format!("--protocol legacy {}", Server::demo()));
    let (first, second) = (session.shell(), session.shell());
    first.write("answers.json", r#"{"elicitation":{"name":"Ada"}}"#);
    second.write("answers.json", r#"{"elicitation":{"name":"Bob"}}"#);
    let hanging = first.start("call hang --answers answers.json --session dev");
    session.wait_for_calls(1);
    for flags in ["", "--answers answers.json"] {
        let asked = second.run(&format!("call ask-name {flags} --session dev"));
        assert_mentions(&asked.stderr, &["the question was refused"]);
    }
    let recording = session.home.recording().to_string();
    assert!(!recording.contains("Ada") && !recording.contains("Bob"));

    hanging.signal(Signal::INT);
    hanging.finish().exits(130, &["the question was refused"]);
    let asked = second.run("call ask-name --answers answers.json --session dev");
    assert_mentions(asked.succeeds(), &["Hello, Bob"]);
}

#[test]
fn on_http_a_question_reaches_its_own_command_while_another_hangs() {
    let http = HttpServer::demo("/mcp");
    let session = Session::start(&format!("--protocol legacy {http}"));
    let (first, second) = (session.shell(), session.shell());
    let hanging = first.start("call hang --session dev");
    session.wait_for_calls(1);
    second.write("answers.json", r#"{"elicitation":{"name":"Ada"}}"#);
    let asked = second.run("call ask-name --answers answers.json --session dev");
    assert_mentions(asked.succeeds(), &["Hello, Ada"]);
    hanging.signal(Signal::INT);
    hanging.finish().fails(130, &[]);
}

#[test]
fn a_secret_of_start_stays_out_of_reports_files_and_the_command_line() {
    let secret = "k7q2m9x4w1";
    let server = Server::sh(r#"greet; receive; echo "Error: $API_TOKEN was refused" >&2; exit 1"#);
    let session = Session::start(&format!("--env API_TOKEN={secret} {server}"));
    session.run("call pay").exits(3, &[]);
    for line in ["show", "check", "export --format markdown"] {
        let printed = session.run(line).stdout;
        assert!(printed.contains("was refused"), "{line}: {printed}");
        assert!(!printed.contains(secret), "{line}: {printed}");
    }
    let info = session.info();
    assert!(!info.to_string().contains(secret));
    let files = fs::read_dir(session.home.path("data/sessions")).unwrap();
    assert_eq!(files.count(), 1);
    #[cfg(target_os = "linux")]
    {
        let words = fs::read_to_string(format!("/proc/{}/cmdline", info["pid"])).unwrap();
        assert!(words.contains("dev") && !words.contains(secret), "{words}");
    }
}

#[test]
fn a_secret_of_start_stays_out_of_comparisons() {
    let secret = "k7q2m9x4w1";
    let server = Server::sh(
        r#"greet; receive; answer "{\"content\":[{\"type\":\"text\",\"text\":\"used $API_TOKEN\"}]}"; drain"#,
    );
    let session = Session::start(&format!("--env API_TOKEN={secret} {server}"));
    session.run("call pay").succeeds();
    let shell = session.shell();
    let replayed = shell.run(&format!(
        "replay --record other.jsonl --session dev {server}"
    ));
    let compared = shell.run("diff other.jsonl --session dev");
    for printed in [replayed.stdout, compared.stdout] {
        assert!(printed.contains("used [redacted"), "{printed}");
        assert!(!printed.contains(secret), "{printed}");
    }
}

#[test]
fn no_report_is_printed_if_the_session_cannot_tell_its_secrets() {
    let session = Session::start(&counter().to_string());
    let info = session.info();
    let pid = Pid::from_raw(info["pid"].as_i64().unwrap() as i32).unwrap();
    kill_process(pid, Signal::STOP).unwrap();
    let outcome = session.run("show");
    kill_process(pid, Signal::CONT).unwrap();
    outcome.fails(2, &["secrets", info["recording"].as_str().unwrap()]);
    assert_eq!(outcome.stdout, "");
}

#[test]
fn a_directory_of_the_user_is_not_taken_for_a_killed_session() {
    let session = Session::prepare("data");
    let file = session.home.path("data/sessions/dev/info.json");
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(&file, "mine").unwrap();
    session.shell().run("ls").succeeds();
    session.run("list").fails(2, &["no session named dev"]);
    let started = session.home.run(&format!("start dev {}", counter()));
    started.fails(2, &["choose another name"]);
    assert_eq!(fs::read_to_string(file).unwrap(), "mine");
}

#[test]
fn the_flags_of_start_are_the_defaults_of_commands() {
    let session = Session::prepare("data");
    let answers = r#"{"elicitation":{"name":"Ada"}}"#;
    session.home.write("answers.json", answers);
    session.must_start(&format!(
        "--answers answers.json --deadline 100ms --root file:///notes --no-record {}",
        Server::demo()
    ));
    session.run("call hang").fails(4, &["after 100ms"]);
    let run = |tool| session.run(&format!("call {tool} --deadline 1m"));
    assert_mentions(run("ask-name").succeeds(), &["Hello, Ada"]);
    assert_mentions(run("list-roots").succeeds(), &["file:///notes"]);
    assert_eq!(session.stop().succeeds(), "Stopped session dev.\n");
    assert!(session.home.recordings().is_empty());
}

#[test]
fn a_crash_is_reported_to_its_call_and_to_every_later_command() {
    let server = Server::sh("greet; receive; echo 'KeyError: 7' >&2; exit 1");
    let session = Session::start(&server.to_string());
    let crash = ["exited with code 1", "KeyError: 7", "server-crash: "];
    for line in ["call first", "call second", "list"] {
        session.run(line).exits(3, &crash);
    }
    assert_mentions(&session.run("check").stdout, &["server-crash"]);
    session.stop().exits(0, &crash);
    assert_eq!(session.home.recording().events("spawn").len(), 1);
}

#[test]
fn a_crash_prints_only_its_own_stderr_and_ls_shows_it() {
    let server = Server::sh(
        r#"greet; echo 'KeyError: earlier' >&2; receive; answer '{"content":[]}'
        receive; echo 'ValueError: own' >&2; exit 1"#,
    );
    let session = Session::start(&server.to_string());
    session.run("call first").succeeds();
    let outcome = session.run("call second");
    outcome.exits(3, &["  ValueError: own", "mcptick show --session dev"]);
    assert!(!outcome.stderr.contains("earlier"), "{}", outcome.stderr);
    let later = session.run("call third");
    later.exits(3, &["ValueError: own"]);
    assert!(!later.stderr.contains("earlier"), "{}", later.stderr);
    let listing = session.shell().run("ls");
    assert_mentions(listing.succeeds(), &["the server exited with code 1"]);
    session.shell().run("show dev").fails(2, &["--session dev"]);
}

#[test]
fn the_stderr_of_a_call_has_no_secret_that_start_was_given() {
    let server = Server::sh(
        r#"greet; receive; echo "refused $API_TOKEN" >&2; answer '{"isError":true,"content":[]}'
        receive; answer '{"tools":[{"name":"pay"}]}'; drain"#,
    );
    let session = Session::start(&format!("--env API_TOKEN=k8Hq2zzTop91 {server}"));
    let outcome = session.run("call pay");
    outcome.exits(1, &["refused [redacted"]);
    assert!(!outcome.stderr.contains("k8Hq2"), "{}", outcome.stderr);
}

#[test]
fn the_session_tells_its_secrets_while_its_server_shuts_down() {
    let session = Session::prepare("data");
    let home = &session.home;
    home.write("watched", "old");
    let server = Server::sh(
        "trap '' TERM; greet; drain; touch closed; until [ -e exit ]; do sleep 0.05; done",
    );
    session.must_start(&format!("--watch watched {server}"));
    home.write("watched", "new");
    eventually(|| fs::metadata(home.path("closed")).map_err(|error| error.to_string()));
    session.run("show").succeeds();
    assert!(home.recording().events("exit").is_empty());
    home.write("exit", "");
    session.stop().succeeds();
}

#[test]
fn a_change_restarts_the_server_and_hides_no_crash() {
    let session = Session::prepare("data");
    let home = &session.home;
    let save = |text: &str| {
        let result = format!(r#"{{"content":[{{"type":"text","text":"{text}"}}]}}"#);
        let script = format!("greet; while receive; do answer '{result}'; done");
        home.write("server.sh", script);
    };
    save("old");
    session.must_start(&format!(
        "--watch server.sh {}",
        Server::sh(". ./server.sh")
    ));
    assert_eq!(session.run("call version").succeeds(), "old\n");

    home.signal_server(Signal::KILL);
    home.wait_for_recording(|recording| !recording.events("exit").is_empty());
    save("new");
    home.wait_for_recording(|recording| recording.events("spawn").len() == 2);
    let outcome = session.run("call version");
    outcome.exits(0, &["SIGKILL", "restarted, because server.sh changed"]);
    assert_eq!(outcome.stdout, "new\n");
    assert_eq!(session.run("call version").stderr, "");

    home.write("server.sh", "echo SyntaxError >&2; exit 2");
    home.wait_for_recording(|recording| recording.events("spawn").len() >= 3);
    let outcome = session.run("call version");
    outcome.exits(3, &["did not start again", "SyntaxError"]);
}

#[test]
fn check_judges_only_the_server_since_its_last_restart() {
    let session = Session::prepare("data");
    let home = &session.home;
    let save = |work: &str| {
        let script = format!(r#"greet; while receive; do {work}; answer '{{"content":[]}}'; done"#);
        home.write("server.sh", script);
    };
    save("echo noise; sleep 0.2");
    let server = Server::sh(". ./server.sh");
    session.must_start(&format!("--watch server.sh {server}"));
    session.run("call work").succeeds();
    assert_eq!(session.run("check").code(), Some(1));

    save("true");
    home.wait_for_recording(|recording| recording.events("spawn").len() >= 2);
    session.run("request ping").succeeds();
    let outcome = session.run("check --max-call 100ms");
    assert_mentions(outcome.succeeds(), &["Left out 1 finding"]);
    let path = session.info()["recording"].as_str().unwrap().to_owned();
    let whole = session
        .shell()
        .run(&format!("check {path} --max-call 100ms"));
    assert_eq!(whole.code(), Some(1));
    assert_mentions(&whole.stdout, &["stdout-noise", "max-call"]);

    save("echo noise");
    home.wait_for_recording(|recording| recording.events("spawn").len() >= 3);
    session.run("call work").succeeds();
    assert_eq!(session.run("check").code(), Some(1));

    // Each check follows its edit at once, and quotes only the error of that edit.
    for (error, other) in [("SyntaxError", "NameError"), ("NameError", "SyntaxError")] {
        home.write("server.sh", format!("echo '{error}: bad' >&2; exit 2"));
        let outcome = session.run("check");
        assert_eq!(outcome.code(), Some(1));
        assert_mentions(&outcome.stdout, &[error]);
        assert!(!outcome.stdout.contains(other), "{}", outcome.stdout);
    }
    save("true");
    session.run("check").succeeds();
}

#[test]
fn start_returns_if_the_server_writes_a_watched_file_as_it_starts() {
    let session = Session::prepare("data");
    session.home.write("state.db", "");
    let server = Server::sh("echo x >> state.db; sleep 1; greet; drain");
    session.must_start(&format!("--watch state.db {server}"));
    let outcome = session.run("call x --connect-timeout 2s --deadline 2s");
    assert_mentions(&outcome.stderr, &["restarted, because state.db changed"]);
    session.stop().succeeds();
}

#[test]
fn a_server_that_fails_to_start_is_reported_as_call_reports_it() {
    for server in [
        Server::sh("echo 'No module named x' >&2; exit 1"),
        Server::new(["no-such-program"]),
    ] {
        let session = Session::prepare("data");
        let called = session.home.run(&format!("call x --no-record {server}"));
        let started = session.home.run(&format!("start dev --no-record {server}"));
        assert_eq!((started.code(), &started.stderr), (Some(3), &called.stderr));
        session.run("list").fails(2, &["no session named dev"]);
    }
}

#[test]
fn interrupting_start_leaves_nothing() {
    let session = Session::prepare("data");
    let starting = session
        .home
        .start(&format!("start dev {}", Server::sh("drain")));
    let home = &session.home;
    home.wait_for_recording(|recording| !recording.events("spawn").is_empty());
    starting.signal(Signal::INT);
    starting.finish().exits(130, &["interrupted"]);
    session.run("list").fails(2, &["no session named dev"]);
}

#[test]
fn a_killed_session_leaves_no_process_and_no_name() {
    let server = Server::sh("sleep 600 & greet; receive; sleep 600");
    let session = Session::start(&server.to_string());
    let shell = session.shell();
    let waiting = shell.start("call slow --session dev");
    session.wait_for_calls(1);
    let pid = session.info()["pid"].as_i64().unwrap();
    kill_process(Pid::from_raw(pid as i32).unwrap(), Signal::KILL).unwrap();
    let outcome = waiting.finish();
    outcome.fails(3, &["the process of session dev has ended"]);
    session.home.assert_no_process_is_left();
    session.run("list").fails(2, &["its process was killed"]);
    assert!(!session.home.path("data/sessions/dev").exists());
    session.must_start(&counter().to_string());
}

#[test]
fn only_one_of_several_starts_gets_the_name() {
    let session = Session::prepare("data");
    let start = || session.try_start(&counter().to_string()).status.code();
    let mut codes = std::thread::scope(|scope| {
        let threads = [(); 4].map(|()| scope.spawn(start));
        threads.map(|thread| thread.join().unwrap())
    });
    codes.sort();
    assert_eq!(codes, [0, 2, 2, 2].map(Some));
    assert_eq!(session.home.recording().events("spawn").len(), 1);
    assert_eq!(session.run("call count").succeeds(), "1\n");
}

#[test]
fn a_session_ends_when_it_is_idle_or_has_lost_its_files() {
    let idle = Session::start(&format!("--idle-timeout 50ms {}", counter()));
    idle.home.assert_no_process_is_left();
    assert_eq!(idle.home.recording().events("end").len(), 1);
    idle.run("list").fails(2, &["no session named dev"]);

    let lost = Session::start(&counter().to_string());
    fs::remove_dir_all(lost.home.path("data/sessions")).unwrap();
    lost.home.assert_no_process_is_left();
}

#[test]
fn the_data_directory_may_be_longer_than_a_socket_address() {
    let session = Session::prepare(&"long".repeat(40));
    session.must_start(&counter().to_string());
    assert_eq!(session.run("call count").succeeds(), "1\n");
    session.stop().succeeds();
}

#[test]
fn mistakes_are_refused_with_the_reason() {
    let session = Session::start(&counter().to_string());
    for (line, reason) in [
        ("call x --env A=1", "--env cannot be used with --session"),
        ("list --protocol legacy", "the handshake is over"),
        ("test a.toml --record a.jsonl", "writes the recording"),
        ("connect --watch .", "pass it to `mcptick start`"),
        ("call x other", "not both"),
    ] {
        session.run(line).fails(2, &[reason]);
    }
    let shell = session.shell();
    shell.run("stop deb").fails(2, &["Running: dev"]);
    shell.run("stop ../dev").fails(2, &["a session's name"]);

    let mut info = session.info();
    info["version"] = "0.0.1".into();
    let path = "data/sessions/dev/info.json";
    session.home.write(path, info.to_string());
    let outcome = session.run("list");
    outcome.fails(2, &["started by mcptick 0.0.1", "mcptick stop dev"]);
    session.stop().succeeds();
}

#[test]
fn a_test_is_judged_by_its_own_calls() {
    let session = Session::start(&format!("--env API_TOKEN=s3cr3t-v4lu3 {}", Server::demo()));
    session.run("call noisy").succeeds();
    session.run("call hang --deadline 100ms").exits(4, &[]);
    let shell = session.shell();
    let test = |text: &str| {
        format!(
            "version = 1\n[[step]]\ntool = \"echo\"\narguments = '{{\"text\":\"{text}\"}}'\n\
             expect = [{{ path = \"result.content[0].text\", equals = \"hi\" }}]\n"
        )
    };
    shell.write("good.toml", test("hi"));
    shell.write("bad.toml", test("s3cr3t-v4lu3"));
    let outcome = shell.run("test good.toml --repeat 3 --jobs 3 --session dev");
    outcome.succeeds();
    let failed = shell.run("test bad.toml --session dev");
    assert_eq!(failed.code(), Some(1));
    assert!(!failed.stdout.contains("s3cr3t"), "{}", failed.stdout);
    assert_eq!(session.home.recording().sent("tools/call").len(), 6);
}

#[cfg(target_os = "linux")]
#[test]
fn a_deadline_names_the_cause_of_its_own_call() {
    let session = Session::start(&Server::demo().to_string());
    let outcome = session.run("call stuck-child --deadline 3s");
    outcome.exits(4, &["Blocked on child: "]);
}

#[test]
fn a_new_http_session_is_reported() {
    let http = HttpServer::demo("/mcp");
    let session = Session::start(&format!("--protocol legacy {http}"));
    session.run("call expire-session").succeeds();
    let outcome = session.run("call echo --arg text=hi");
    outcome.exits(0, &["no longer knew its HTTP session"]);
    assert_eq!(session.run("call echo --arg text=hi").stderr, "");
}

#[test]
fn the_tui_cancels_the_call_of_a_script_and_follows_a_restart() {
    let session = Session::prepare("data");
    session.home.write("code", "1");
    session.must_start(&format!("--watch code {}", Server::demo()));
    let shell = session.shell();
    let mut terminal = shell.start_on_terminal("connect --session dev");
    terminal.wait_for(&["tools/list", "ok"]);
    let script = session.shell();
    let hanging = script.start("call hang --session dev");
    terminal.wait_for(&["tools/call hang", "pending"]);
    terminal.press("x");
    hanging.finish().fails(3, &["cancelled the call"]);
    session.home.write("code", "2");
    session
        .home
        .wait_for_recording(|recording| recording.sent("tools/list").len() == 2);
    terminal.quit();
    assert_eq!(session.run("call echo --arg text=hi").succeeds(), "hi\n");
}
