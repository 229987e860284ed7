//! Tests of the sampler without real processes. `tests/e2e/stalls.rs` has those with them.

use std::time::Duration;

use super::changes::RecordedTree;
use super::masking::SampleMask;
use super::members::{members_of, recorded_members};
use super::schedule::LookSchedule;
use super::server::SampledServer;
use super::tree::keep_active_sockets;
use super::waits::OpenWaits;
use crate::platform::inspect::ListedProcess;
use crate::recording::Event;
use crate::recording::sample::{ProcessSample, SocketSample, TreeSample};
use crate::testing::script;
use crate::transport::Command;

const TWO_HOURS_MS: u64 = 7_200_000;

/// The looks and the samples that a script causes, as milliseconds.
#[derive(Default)]
struct SimulatedRun {
    looks: Vec<u64>,
    samples: Vec<u64>,
}

/// Runs the schedule in virtual time. `has_changed` gets the times of the last sample and of the look.
fn simulate(
    script: &str,
    end_ms: u64,
    cost: Duration,
    has_changed: impl Fn(u64, u64) -> bool,
) -> SimulatedRun {
    let text = script::events(script);
    let mut events = text
        .lines()
        .map(|line| Event::decode(line.as_bytes()).unwrap())
        .peekable();
    let mut waits = OpenWaits::new(Some(Duration::from_secs(30)));
    let mut schedule = LookSchedule::default();
    let mut run = SimulatedRun::default();
    let mut look_ends_at = None;
    for ms in (0..end_ms).step_by(25) {
        let now = Duration::from_millis(ms);
        while let Some(event) = events.next_if(|event| event.t <= now) {
            waits.on_event(&event);
        }
        if look_ends_at.is_none()
            && let Some(look) = schedule.next_look(&mut waits, now)
            && look.at <= now
        {
            look_ends_at = Some(now + look.cpu_window.unwrap_or_default() + cost);
        }
        if look_ends_at.take_if(|end| *end <= now).is_some() {
            run.looks.push(ms);
            let last_sample = run.samples.last().copied().unwrap_or(0);
            if schedule.on_look(&mut waits, now, cost, has_changed(last_sample, ms)) {
                run.samples.push(ms);
            }
        }
    }
    run
}

/// The samples of the first three seconds, while nothing changes.
fn early_samples(script: &str) -> Vec<u64> {
    simulate(script, 3000, Duration::ZERO, |_, _| false).samples
}

#[test]
fn a_request_that_no_longer_waits_for_the_server_causes_no_look() {
    let scripts = [
        "0 client call 1 a\n900 server result 1 {}",
        "0 client call 1 a\n900 server msg {\"jsonrpc\":\"2.0\",\"id\":\"1\",\"result\":{}}",
        "0 client call 1 a\n900 client cancel 1",
        "0 client call 1 a\n0 client deadline \"id\":1,\"ms\":2000\n10 server result 1 {}",
        "0 client ask 1 subscriptions/listen\n5 server ack 1",
        "0 client call 1 a\n5 server ask 9 elicitation/create",
        "0 client ask 1 server/discover\n500 client ask 2 initialize\n510 server result 2 {}",
        "0 client@1 call 1 a\n5 server@1 status 401\n5 server@1 close",
        "0 client@1 call 1 a\n5 server@1 status 202\n5 server@1 close\n9 server@2 result 1 {}",
        "0 client@1 GET\n5 server@1 status 200\n6 server@1 text /messages",
        "0 client@1 GET\n5 server@1 status 404\n6 server@1 close",
        "0 client@1 ask 1 initialize\n5 server@1 result 1 {}\n9 client@2 GET",
    ];
    for script in scripts {
        let run = simulate(script, 40_000, Duration::ZERO, |_, _| true);
        assert_eq!(run.looks, [0_u64; 0], "{script}");
    }
}

#[test]
fn a_request_that_has_waited_a_second_is_sampled() {
    let scripts = [
        "0 client call 1 a",
        "0 client ask 1 initialize",
        "0 client ask 1 subscriptions/listen",
        "0 client call 1 a\n5 server ask 9 ping",
        "0 client call 1 a\n400 client call 2 b\n410 server result 2 {}\n800 server progress 1 5",
        "0 client@1 call 1 a\n1 client@2 call 1 a\n5 server@2 result 1 {}\n5 server@2 close",
        "0 client@1 call 1 a\n5 server@1 status 202\n5 server@1 close",
        "0 client@1 GET",
        "0 client@1 GET\n5 server@1 status 200",
    ];
    for script in scripts {
        assert_eq!(early_samples(script), [1200], "{script}");
    }
}

#[test]
fn a_task_is_sampled_for_as_long_as_it_works() {
    let starts = [
        r#"0 client ask 1 tools/call {"name":"a","task":{}}
        5 server result 1 {"task":{"taskId":"t","status":"working"}}"#,
        r#"0 client call 1 a
        5 server result 1 {"resultType":"task","taskId":"t","status":"working"}"#,
    ];
    for start in starts {
        let samples_after = |event: &str| {
            let poll = r#"500 client ask 2 tasks/get {"taskId":"t"}"#;
            early_samples(&format!("{start}\n{poll}\n505 server {event}"))
        };
        let with_status = |status: &str| {
            samples_after(&format!(r#"result 2 {{"taskId":"t","status":"{status}"}}"#))
        };
        assert_eq!(with_status("working"), [1200]);
        for status in ["completed", "failed", "cancelled", "input_required"] {
            assert_eq!(with_status(status), [0_u64; 0], "{status}");
        }
        assert_eq!(samples_after("error 2"), [0_u64; 0]);
    }
}

#[test]
fn the_wait_starts_again_when_the_user_has_answered() {
    let script = "0 client call 1 a\n5 server ask 9 elicitation/create\n1500 client result 9 {}";
    assert_eq!(early_samples(script), [2700]);
}

#[test]
fn the_last_sample_comes_shortly_before_the_deadline() {
    for deadline in [300, 1000, 1300, 2500, 60_000] {
        let script = format!(
            "0 client call 1 a\n0 client deadline \"id\":1,\"ms\":{deadline}\n\
             {deadline} client deadline-expired \"id\":1"
        );
        let run = simulate(&script, 70_000, Duration::from_millis(5), |_, _| false);
        let last = *run.samples.last().unwrap();
        assert!(
            last < deadline && last + 350 >= deadline,
            "{deadline}: {last}"
        );
    }
}

#[test]
fn a_slow_look_still_ends_before_the_deadline() {
    let script = "0 client call 1 a\n0 client deadline \"id\":1,\"ms\":30000";
    let run = simulate(script, 30_000, Duration::from_millis(400), |_, _| false);
    assert!(*run.samples.last().unwrap() >= 28_500, "{:?}", run.samples);
}

#[test]
fn the_last_sample_of_a_handshake_comes_before_its_limit() {
    let run = simulate(
        "0 client ask 1 initialize",
        30_000,
        Duration::ZERO,
        |_, _| false,
    );
    assert!(*run.samples.last().unwrap() >= 29_650, "{:?}", run.samples);
}

#[test]
fn two_hours_of_a_stall_take_few_samples() {
    let cost = Duration::from_millis(5);
    let quiet = simulate("0 client call 1 a", TWO_HOURS_MS, cost, |_, _| false);
    let restless = simulate("0 client call 1 a", TWO_HOURS_MS, cost, |_, _| true);
    assert!(quiet.samples.len() <= 40, "{}", quiet.samples.len());
    assert!(restless.samples.len() <= 160, "{}", restless.samples.len());
    assert!(restless.looks.len() <= 1500, "{}", restless.looks.len());
}

#[test]
fn a_late_change_in_a_quiet_stall_is_recorded_at_the_next_look() {
    let change = 3_600_000;
    let has_changed = |last_sample, now| last_sample < change && now >= change;
    let run = simulate(
        "0 client call 1 a",
        TWO_HOURS_MS,
        Duration::ZERO,
        has_changed,
    );
    assert!(
        run.samples
            .iter()
            .any(|ms| (change..=change + 5000).contains(ms))
    );
}

#[test]
fn costly_looks_are_rarer() {
    let run = simulate(
        "0 client call 1 a",
        TWO_HOURS_MS,
        Duration::from_secs(1),
        |_, _| true,
    );
    assert!(run.looks.len() <= 7200 / 30, "{}", run.looks.len());
}

fn socket(id: u64, last_sent: i64) -> SocketSample {
    SocketSample {
        id,
        sent: Some(5),
        last_sent: Some(last_sent),
        ..SocketSample::default()
    }
}

#[test]
fn a_sample_holds_only_what_has_changed() {
    let tree = |pids: &[u32], cpu_ms, last_sent| {
        let mut tree = TreeSample::default();
        for pid in pids {
            tree.processes.push(ProcessSample {
                pid: *pid,
                cpu_ms: if *pid == 1 { cpu_ms } else { 0 },
                sockets: vec![socket(7, last_sent)],
                ..ProcessSample::default()
            });
        }
        tree
    };
    let mut recorded = RecordedTree::default();
    assert_eq!(
        recorded.update(tree(&[1, 2, 3], 10, 500)).processes.len(),
        3
    );
    assert!(!recorded.differs_from(&tree(&[1, 2, 3], 900, 504)));
    assert!(recorded.differs_from(&tree(&[1, 2, 4], 10, 500)));

    let sample = recorded.update(tree(&[1, 2, 4], 900, 504));
    let pids: Vec<_> = sample.processes.iter().map(|process| process.pid).collect();
    assert_eq!((pids, sample.gone), (vec![1, 4], vec![3]));
    assert_eq!(sample.processes[0].sockets[0].last_sent, Some(500));
}

#[test]
fn of_ten_thousand_sockets_the_most_recently_active_outgoing_ones_are_kept() {
    let mut process = ProcessSample::default();
    for id in 0..10_000 {
        process.sockets.push(socket(id, 1000));
    }
    process.sockets[17].last_sent = Some(2000);
    process.sockets[18].last_sent = Some(3000);
    process.sockets[18].is_accepted = true;
    keep_active_sockets(&mut process, 2);
    let ids: Vec<_> = process.sockets.iter().map(|socket| socket.id).collect();
    assert_eq!((ids, process.more_sockets), (vec![17, 9999], 9998));
}

/// A process that started in the order of its number. No real pid is as high as these.
fn listed(number: u32, parent: u32) -> ListedProcess {
    const FIRST_PID: u32 = 1 << 30;
    ListedProcess {
        pid: FIRST_PID + number,
        parent: Some(FIRST_PID + parent),
        start_stamp: number.into(),
        ..ListedProcess::default()
    }
}

#[test]
fn a_tree_has_descendants_and_orphans_but_no_other_processes() {
    let all = [
        listed(1, 0),
        listed(2, 1),
        listed(3, 1),
        listed(4, 2),
        listed(5, 1),
        listed(6, 5),
    ];
    let members = members_of(&all[1], &all, |process| process.start_stamp == 5);
    let numbers: Vec<_> = members.iter().map(|member| member.start_stamp).collect();
    assert_eq!(numbers, [2, 4, 5, 6]);
}

#[test]
fn of_a_large_tree_the_newest_processes_are_kept_with_their_ancestors() {
    let mut all = vec![listed(1, 0)];
    for number in 2..500 {
        all.push(listed(number, 1));
    }
    all.push(listed(500, 2));
    let recorded = recorded_members(&members_of(&all[0], &all, |_| false));
    let numbers: Vec<_> = recorded.iter().map(|member| member.start_stamp).collect();
    assert_eq!((numbers.len(), &numbers[..4]), (64, &[1, 2, 500, 439][..]));
}

#[test]
fn a_command_has_no_secret_and_a_limited_length() {
    let server = Command::new("run")
        .args(["--to=db://hunter2x/main"])
        .env("PLACE", "far-away")
        .known_as("s", vec!["run".into(), "--to=db://${WHERE}/main".into()]);
    let mask = SampleMask::new(server.unrecorded_values());
    let words = [
        "curl",
        "x/far-away",
        "hunter2x",
        "--api-key",
        "swordfish",
        &"y ".repeat(900),
        "z",
    ];
    let masked = mask.command(&words.map(String::from));
    let text = crate::recording::redact::without_fingerprints(&masked.join(" "));
    assert!(
        text.starts_with("curl x/[redacted] [redacted] --api-key [redacted] y y"),
        "{text}"
    );
    assert!(text.len() < 510 && text.ends_with('…'), "{text}");
}

#[test]
fn a_password_after_p_is_masked_whatever_its_shape_and_program() {
    let masked = |words: &[&str]| {
        let words: Vec<_> = words.iter().map(|word| (*word).to_owned()).collect();
        let masked = SampleMask::new(Vec::new()).command(&words);
        crate::recording::redact::without_fingerprints(&masked.join(" "))
    };
    for flag in ["-p1234", "-p48151623", "-pab", "-pletmein", "-pHunter22"] {
        assert_eq!(masked(&["backup", flag, "db"]), "backup -p[redacted] db");
        let script = format!("backup {flag}; true");
        assert!(
            !masked(&["sh", "-c", &script]).contains(&flag[2..]),
            "{flag}"
        );
    }
    let ordinary = ["x", "-p", "a", "-pv", "-print0", "-port=80", "-p80:80"];
    assert_eq!(masked(&ordinary), ordinary.join(" "));
}

#[test]
fn only_a_url_that_names_this_machine_is_sampled() {
    let is_sampled = |url: &str| SampledServer::on_loopback(&url.parse().unwrap()).is_some();
    for url in [
        "http://localhost/",
        "http://127.0.0.2:1/",
        "http://[::1]:1/",
        "http://0.0.0.0:1/",
    ] {
        assert!(is_sampled(url), "{url}");
    }
    for url in [
        "http://example.com/",
        "http://localhost.example/",
        "http://192.0.2.1/",
    ] {
        assert!(!is_sampled(url), "{url}");
    }
}
