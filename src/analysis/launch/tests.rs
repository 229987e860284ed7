//! Launches, from scripted recordings.

use std::time::Duration;

use super::*;
use crate::analysis::diagnosis::{Finding, apply_launch};
use crate::analysis::loaded::Recording;
use crate::analysis::model::Cursor;
use crate::recording::RecordingReader;
use crate::testing::script;

const CLAUDE: &str = "claude-code";
const CODEX: &str = "codex-mcp-client";
const GEMINI: &str = "gemini-cli-mcp-client";

/// A recording that starts `second` seconds after a fixed time.
fn recording(name: &str, second: u32, script: &str) -> Recording {
    let header = format!(r#"header "name":"{name}","started":"2026-01-01T00:00:{second:02}Z""#);
    let lines = script::recording(&format!("{header}\n{script}"));
    Recording::read(name, RecordingReader::from_bytes(lines.as_bytes()).unwrap()).unwrap()
}

fn initialize(client: &str) -> String {
    format!(
        r#"ask 0 initialize {{"protocolVersion":"2025-11-25","clientInfo":{{"name":"{client}"}}}}"#
    )
}

/// The script of a server of the launch `L`, up to the host's first request.
fn spawn(client: &str) -> String {
    format!(
        "header \"launch\":{{\"id\":\"L\"}}\n0 server spawn\n1 client {}\n",
        initialize(client)
    )
}

/// The script of a server that has listed its tools after `ready` milliseconds.
fn startup(client: &str, ready: u64) -> String {
    spawn(client)
        + &format!(
            r#"{ready} server result 0 {{$INITIALIZED}}
               {ready} client notify initialized {{}}
               {ready} client ask 1 tools/list
               {ready} server result 1 {{"tools":[{{"name":"echo","inputSchema":{{"type":"object"}}}}]}}
            "#
        )
}

fn call_at(millis: u64) -> String {
    format!("{millis} client call 2 echo\n{millis} server result 2 {{\"content\":[]}}\n")
}

/// The script of a host that connects to a shared proxy, with the exchanges from `exchange` on.
fn http_startup(client: &str, millis: u64, exchange: u32) -> String {
    let next = exchange + 1;
    format!(
        r#"{millis} client@{exchange} POST
           {millis} client@{exchange} {}
           {millis} server@{exchange} status 200 mcp-session-id=s{exchange}
           {millis} server@{exchange} result 0 {{$INITIALIZED}}
           {millis} client@{next} POST mcp-session-id=s{exchange}
           {millis} client@{next} ask 1 tools/list
           {millis} server@{next} status 200
           {millis} server@{next} result 1 {{"tools":[]}}
        "#,
        initialize(client)
    )
}

fn members(recordings: &[Recording]) -> Vec<LaunchMember> {
    let member = |recording: &Recording| LaunchMember::of(&recording.view());
    recordings.iter().map(member).collect()
}

fn launch(recordings: &[Recording]) -> Launch {
    let members = members(recordings);
    let [group] = &group(&members)[..] else {
        panic!("not one launch");
    };
    let launch = Launch::new(group, &members);
    assert_listed_alike(&launch, recordings);
    launch
}

/// Checks that a list, which keeps less of each recording, says the same about the launch.
fn assert_listed_alike(launch: &Launch, recordings: &[Recording]) {
    let member = |recording: &Recording| LaunchMember::for_list(&recording.view());
    let members: Vec<_> = recordings.iter().filter_map(member).collect();
    let listed = Launch::new(&group(&members)[0], &members);
    assert_eq!(listed.sentence(), launch.sentence());
    assert_eq!(summaries(&listed), summaries(launch));
    assert_eq!(listed.pending().len(), launch.pending().len());
}

/// The launch during playback, at a time on its clock.
fn launch_at(recordings: &[Recording], millis: u64) -> Launch {
    let group = group(&members(recordings)).remove(0);
    let wall_time = group.start + Duration::from_millis(millis);
    let member = |recording: &Recording| {
        let session = recording.session();
        let now = wall_time.duration_since(session.started().unwrap());
        LaunchMember::of(
            &session.at(Cursor {
                next_event: now
                    .as_ref()
                    .map(|now| session.first_event_after(*now))
                    .unwrap_or_default(),
                now: now.unwrap_or_default(),
                is_final: false,
            }),
        )
    };
    Launch::new(&group, &recordings.iter().map(member).collect::<Vec<_>>())
}

fn summaries(launch: &Launch) -> Vec<String> {
    let summary = |lane: &Lane| format!("{}: {}", lane.name, lane.summary());
    launch.lanes.iter().map(summary).collect()
}

#[test]
fn a_list_keeps_no_later_calls_and_no_recording_of_another_client() {
    let script =
        startup(CLAUDE, 100) + &call_at(200) + "300 client call 3 echo\n301 server result 3 {}";
    let recordings = [recording("a", 0, &script)];
    assert_eq!(launch(&recordings).lanes[0].steps.len(), 4);
    let member = LaunchMember::for_list(&recordings[0].view()).unwrap();
    assert_eq!(member.starts[0].steps.len(), 3);

    let script = format!("0 server spawn\n1 client {}", initialize("my-script"));
    assert_eq!(
        LaunchMember::for_list(&recording("b", 0, &script).view()),
        None
    );
}

fn findings(recordings: &[Recording], member: usize) -> Vec<Finding> {
    let mut findings = recordings[member].findings();
    apply_launch(&launch(recordings), member, &mut findings);
    findings.retain(|finding| finding.rule.0.ends_with("first-turn"));
    findings
}

/// A quick server that gets a call at `call` milliseconds, and one that is ready after 8 s.
fn quick_and_slow(client: &str, call: u64) -> [Recording; 2] {
    [
        recording("quick", 0, &(startup(client, 400) + &call_at(call))),
        recording("slow", 0, &startup(client, 8000)),
    ]
}

#[test]
fn a_host_that_waits_is_held_by_its_slowest_server() {
    let recordings = quick_and_slow(GEMINI, 8200);
    assert_eq!(
        launch(&recordings).sentence(),
        "slow held the first turn for 8.0s; quick was ready after 400ms."
    );
    assert_eq!(findings(&recordings, 0), []);
    assert_eq!(findings(&recordings, 1)[0].rule.0, "held-first-turn");
}

#[test]
fn during_the_wait_the_sentence_counts_down_to_the_hosts_limit() {
    let launch = launch_at(&quick_and_slow(GEMINI, 8200), 6000);
    assert_eq!(
        launch.sentence(),
        "slow is holding the first turn: Gemini CLI has waited 6.0s for the answer to \
         initialize, and by default gives up in 9m54s."
    );
    assert_eq!(launch.countdown(), Some(Duration::from_secs(594)));
    let [(lane, step)] = launch.pending()[..] else {
        panic!("{:?}", launch.pending());
    };
    assert_eq!((&*lane.name, &*step.label), ("slow", "initialize"));
}

#[test]
fn a_host_with_a_short_wait_goes_on_without_the_server() {
    let recordings = quick_and_slow(CLAUDE, 2500);
    let early = launch_at(&recordings, 1500);
    assert!(
        early
            .sentence()
            .ends_with("goes on without the answer in 0.5s.")
    );
    assert_eq!(early.countdown(), Some(Duration::from_millis(500)));
    assert!(
        launch_at(&recordings, 5000)
            .sentence()
            .starts_with("slow is too late")
    );
    assert_eq!(
        launch(&recordings).sentence(),
        "slow missed the first turn: Claude Code went on without its tools after about 2.0s."
    );
    assert!(
        findings(&recordings, 1)[0]
            .message
            .contains("made its first call before that")
    );
}

#[test]
fn a_failed_startup_names_the_request_that_failed_and_not_the_slowest() {
    for (client, ending, expected) in [
        (CLAUDE, "client cancel 1", "with tools/list unanswered"),
        (GEMINI, "server error 1", "with tools/list refused"),
    ] {
        let script = spawn(client)
            + "8000 server result 0 {$INITIALIZED}\n8000 client ask 1 tools/list\n"
            + &format!("8500 {ending}");
        let message = &findings(&[recording("slow", 0, &script)], 0)[0].message;
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_call_just_after_the_slow_start_shows_that_the_host_waited() {
    let recordings = quick_and_slow(CODEX, 8300);
    let [finding] = &findings(&recordings, 1)[..] else {
        panic!("not one finding");
    };
    assert_eq!(finding.rule.0, "held-first-turn");
    assert!(finding.message.contains("seems to have held"));
}

#[test]
fn the_header_settles_whether_the_host_was_told_to_wait() {
    for (waits_longer, call, rule) in [
        (true, 60_000, "held-first-turn"),
        (false, 8300, "missed-first-turn"),
    ] {
        let facts =
            format!(r#"header "launch":{{"id":"L","host":"codex","waits_longer":{waits_longer}}}"#);
        let recordings = [
            recording("quick", 0, &(startup(CODEX, 400) + &call_at(call))),
            recording("slow", 0, &(startup(CODEX, 8000) + &facts)),
        ];
        assert_eq!(findings(&recordings, 1)[0].rule.0, rule);
    }
}

#[test]
fn a_miss_depends_on_when_the_host_had_its_prompt() {
    for (client, prompt_at_start, ready, call, words) in [
        (CLAUDE, "true", 2400, 9000, "Claude Code had its prompt"),
        (CLAUDE, "true", 2100, 9000, ""),
        (CLAUDE, "true", 8000, 90_000, "Claude Code had its prompt"),
        (CODEX, "true", 1400, 9000, ""),
        (CODEX, "true", 1900, 9000, "Codex had its prompt"),
        (CLAUDE, "false", 8000, 12_000, ""),
        (CLAUDE, "false", 8000, 5000, "made its first call"),
        (CLAUDE, "null", 2400, 2200, "made its first call"),
        (CLAUDE, "null", 2400, 9000, ""),
        (CLAUDE, "null", 8000, 12_000, "If Claude Code had"),
        (CLAUDE, "null", 8000, 90_000, ""),
    ] {
        let facts = format!(
            r#"header "launch":{{"id":"L","host":"h","prompt_at_start":{prompt_at_start}}}"#
        );
        let recordings = [
            recording("quick", 0, &(startup(client, 400) + &call_at(call))),
            recording("slow", 0, &(startup(client, ready) + &facts)),
        ];
        let message = findings(&recordings, 1).pop().map(|found| found.message);
        let message = message.unwrap_or_default();
        let case = format!("{client} {prompt_at_start} {ready} {call}: {message}");
        assert_eq!(message.is_empty(), words.is_empty(), "{case}");
        assert!(message.contains(words), "{case}");
        assert!(findings(&recordings, 0).is_empty(), "{case}");
    }
}

#[test]
fn a_host_without_a_prompt_is_not_said_to_have_begun_its_turn() {
    let facts = r#"header "launch":{"id":"L","host":"claude-code","prompt_at_start":false}"#;
    let recordings = [recording("slow", 0, &(startup(CLAUDE, 8000) + facts))];
    let waiting = launch_at(&recordings, 5000).sentence();
    assert!(waiting.starts_with("slow is still starting"), "{waiting}");
    let ended = launch(&recordings).sentence();
    assert!(ended.ends_with("only an earlier prompt would have missed slow."));
}

#[test]
fn redacting_the_labels_does_not_change_the_judgement() {
    let later_request = "9000 client ask 2 prompts/list\n12000 server result 2 {\"prompts\":[]}\n";
    let mut members = members(&[recording(
        "slow",
        0,
        &(startup(GEMINI, 8000) + later_request),
    )]);
    members[0].redact(|text| text.replace("list", "[redacted]"));
    let launch = Launch::new(&group(&members)[0], &members);
    assert_eq!(
        launch.lanes[0].state,
        LaneState::Ready(Duration::from_secs(8))
    );
}

#[test]
fn the_users_own_wait_replaces_the_hosts() {
    let facts = r#"header "launch":{"id":"L","host":"claude-code","first_turn_wait_ms":10000}"#;
    let recordings = [recording("slow", 0, &(startup(CLAUDE, 8000) + facts))];
    let finding = &findings(&recordings, 0)[0];
    assert_eq!(finding.rule.0, "held-first-turn");
    assert!(finding.message.contains("was set to 10.0s"));
}

#[test]
fn a_server_that_was_ready_long_before_the_slowest_is_not_at_fault() {
    let recordings = [("a", 3500), ("b", 19_000), ("c", 20_000)]
        .map(|(name, ready)| recording(name, 0, &startup(GEMINI, ready)));
    assert_eq!(recordings[0].findings()[0].rule.0, "held-first-turn");
    assert_eq!(findings(&recordings, 0), []);
    assert!(launch(&recordings).sentence().starts_with("b and c held"));
}

#[test]
fn a_server_that_the_user_adds_later_is_not_part_of_the_first_turn() {
    let recordings = [
        recording("first", 0, &startup(GEMINI, 400)),
        recording("added", 50, &startup(GEMINI, 8000)),
    ];
    assert_eq!(findings(&recordings, 1), []);
}

#[test]
fn each_way_in_which_a_startup_ends_has_its_state() {
    let recordings = [
        (
            "crash",
            "300 server eof\n300 server exit \"code\":1\n310 recorder end",
        ),
        ("killed", "900 recorder alive"),
        ("left", "700 client eof\n800 server result 0 {$INITIALIZED}"),
        ("no-tools", "200 server result 0 {$INITIALIZED}"),
        ("refusal", "100 server error 0"),
    ]
    .map(|(name, rest)| recording(name, 0, &(spawn(GEMINI) + rest)));
    assert_eq!(
        summaries(&launch(&recordings)),
        [
            "crash: failed after 300ms",
            "killed: not ready after 900ms",
            "left: not ready after 700ms",
            "no-tools: ready after 200ms",
            "refusal: failed after 100ms",
        ]
    );
}

#[test]
fn the_sentence_names_the_servers_that_failed() {
    let cannot_start = r#"header "launch":{"id":"L"}
        20 recorder raw "event":"error","message":"ENOENT"
        20 recorder end"#;
    let crash = "300 server eof\n300 server exit \"code\":1\n310 recorder end";
    for (client, slow_ready, sentence) in [
        (
            GEMINI,
            500,
            "No server held up the first turn: crash and gone failed to start, and slow was ready after 500ms.",
        ),
        (
            GEMINI,
            8000,
            "slow held the first turn for 8.0s; crash and gone failed to start.",
        ),
        (
            CLAUDE,
            8000,
            "its tools after about 2.0s; crash and gone failed to start.",
        ),
    ] {
        let launch = launch(&[
            recording("crash", 0, &(spawn(client) + crash)),
            recording("gone", 0, cannot_start),
            recording("slow", 0, &startup(client, slow_ready)),
        ]);
        assert_eq!(summaries(&launch)[1], "gone: failed after 20ms");
        assert!(
            launch.sentence().ends_with(sentence),
            "{}",
            launch.sentence()
        );
    }
}

#[test]
fn a_request_that_follows_the_hosts_signal_does_not_make_the_server_fail() {
    let rest = r#"2600 server result 0 {$INITIALIZED}
        2610 client ask 1 tools/list
        2700 client signal "signal":2
        2750 server result 1 {"tools":[]}
        2800 client ask 2 tools/list
        2900 server eof
        2900 server exit "code":0
        2900 recorder end"#;
    let recordings = [recording("late", 0, &(spawn(CLAUDE) + rest))];
    assert_eq!(
        summaries(&launch(&recordings)),
        ["late: not ready after 2.8s · missed the first turn"]
    );
}

#[test]
fn nothing_is_said_about_the_turn_before_the_first_server_starts() {
    let script = r#"header "launch":{"id":"L","host":"gemini"}
        500 server spawn"#;
    let recordings = [recording("a", 0, script)];
    assert_eq!(
        launch_at(&recordings, 0).sentence(),
        "No server has been asked anything yet."
    );
}

#[test]
fn a_second_process_of_a_server_shares_its_lane_and_its_one_finding() {
    let recordings = [
        recording("twice", 0, &(spawn(GEMINI) + "5000 client eof")),
        recording("twice", 5, &startup(GEMINI, 4000)),
    ];
    assert_eq!(
        summaries(&launch(&recordings)),
        ["twice: ready after 9.0s · held the first turn"]
    );
    assert_eq!(
        findings(&recordings, 0).len() + findings(&recordings, 1).len(),
        1
    );
}

#[test]
fn a_running_http_proxy_joins_each_launch_that_connects_to_it() {
    let shared = http_startup(GEMINI, 10_100, 1)
        + &http_startup("curl", 10_200, 3)
        + &http_startup(GEMINI, 40_100, 5);
    let second_launch = startup(GEMINI, 400) + r#"header "launch":{"id":"M"}"#;
    let recordings = [
        recording("web", 0, &shared),
        recording("local", 10, &startup(GEMINI, 400)),
        recording("local", 40, &second_launch),
        recording("unused", 0, &http_startup(GEMINI, 25_000, 1)),
    ];
    let members = members(&recordings);
    let groups = group(&members);
    let found: Vec<_> = groups
        .iter()
        .map(|group| (&*group.id, &group.members[..]))
        .collect();
    assert_eq!(found, [("L", &[0, 1][..]), ("M", &[0, 2][..])]);
    for group in &groups {
        let web = &Launch::new(group, &members).lanes[1];
        assert_eq!(
            (web.start, web.steps.len()),
            (Duration::from_millis(100), 2)
        );
    }
}

#[test]
fn a_running_http_proxy_joins_by_its_launch_event_however_late_the_host_connects() {
    let shared =
        http_startup(GEMINI, 20_000, 1) + r#"20010 recorder launch "id":"L","host":"gemini""#;
    let recordings = [
        recording("web", 0, &shared),
        recording("local", 10, &startup(GEMINI, 400)),
    ];
    assert_eq!(launch(&recordings).lanes[1].start, Duration::from_secs(10));
}

#[test]
fn playback_knows_nothing_of_a_server_that_starts_later() {
    let recordings = [
        recording("a", 0, &startup(GEMINI, 8000)),
        recording("b", 5, &startup(GEMINI, 400)),
    ];
    let launch = launch_at(&recordings, 1000);
    assert_eq!(launch.now, Duration::from_secs(1));
    assert_eq!(launch.lanes[1].state, LaneState::Unused);
}

#[test]
fn a_listen_without_an_acknowledgement_holds_the_siblings_too() {
    let listen = r#"header "launch":{"id":"L","host":"claude-code","waits_longer":true}
        modern claude-code
        10 client ask 1 subscriptions/listen {$META}
        25000 client cancel 1
        25000 client ask 2 tools/list {$META}
        25010 server result 2 {$CACHED,"tools":[]}"#;
    let recordings = [
        recording("deaf", 0, listen),
        recording("quick", 0, &startup(CLAUDE, 400)),
    ];
    assert!(
        findings(&recordings, 0)[0]
            .advice
            .contains("acknowledgement")
    );
    assert_eq!(findings(&recordings[..1], 0), []);
}

#[test]
fn recordings_without_an_id_are_grouped_by_host_and_time() {
    let without_id = |name, second, client| {
        recording(
            name,
            second,
            &(startup(client, 400) + r#"header "launch":null"#),
        )
    };
    let recordings = [
        without_id("a", 0, GEMINI),
        without_id("b", 1, GEMINI),
        without_id("other-host", 1, CLAUDE),
        without_id("later", 20, GEMINI),
        without_id("a", 30, "my-test"),
        without_id("b", 30, "my-test"),
    ];
    let groups = group(&members(&recordings));
    assert_eq!(groups.len(), 1);
    assert_eq!(groups[0].members, [0, 1]);
}

#[test]
fn nothing_is_claimed_about_the_turn_of_an_unknown_client() {
    let recordings = quick_and_slow("my-agent", 8200);
    assert_eq!(launch(&recordings).rule(), None);
    assert_eq!(findings(&recordings, 1), []);
    assert_eq!(
        launch_at(&recordings, 6000).sentence(),
        "slow is still starting: my-agent has waited 6.0s for the answer to initialize."
    );
}

#[test]
fn a_quick_call_gets_a_cell_on_a_long_axis() {
    let launch = launch(&quick_and_slow(GEMINI, 8200));
    let cells = launch.lanes[0].cells(launch.end(), 10);
    let names: Vec<_> = cells
        .iter()
        .flatten()
        .map(|step| step.phase_name())
        .collect();
    assert_eq!(names, ["process start", "calls"]);
}

#[test]
fn the_axis_keeps_no_room_for_a_call_that_it_leaves_out() {
    let axis_end = |call| launch(&quick_and_slow(GEMINI, call)).axis_end();
    assert_eq!(axis_end(20_000), Duration::from_secs(20));
    assert_eq!(axis_end(60_000), Duration::from_secs(8));
}
