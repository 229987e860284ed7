//! Runs the cases in `tests/rules`. The README there describes their format.

use std::collections::HashSet;
use std::time::Duration;

use super::analysis::Analysis;
use super::finding::{Finding, Severity};
use super::rule::Rule;
use crate::analysis::model::{Cursor, EventId, RowKind};
use crate::recording::{Event, Header, LineLocation, RecordingMode, TransportKind};
use crate::testing::script;

const FILES: &[&str] = &[
    include_str!("../../../tests/rules/connection.txt"),
    include_str!("../../../tests/rules/waits.txt"),
    include_str!("../../../tests/rules/hangs.txt"),
    include_str!("../../../tests/rules/limits.txt"),
    include_str!("../../../tests/rules/startup.txt"),
    include_str!("../../../tests/rules/first_turn.txt"),
    include_str!("../../../tests/rules/listens.txt"),
    include_str!("../../../tests/rules/wire.txt"),
    include_str!("../../../tests/rules/eras.txt"),
    include_str!("../../../tests/rules/tools.txt"),
    include_str!("../../../tests/rules/host_tools.txt"),
    include_str!("../../../tests/rules/http.txt"),
    include_str!("../../../tests/rules/clients.txt"),
    include_str!("../../../tests/rules/deployment.txt"),
    include_str!("../../../tests/rules/offers.txt"),
    include_str!("../../../tests/rules/faults.txt"),
];

/// One session, and all the findings that it must give.
struct RuleCase {
    /// Begins with the name of the rule that the case is about.
    title: &'static str,
    expected: Vec<&'static str>,
    /// The server's command line.
    command: Option<&'static str>,
    script: String,
}

fn cases() -> impl Iterator<Item = RuleCase> {
    FILES
        .iter()
        .flat_map(|file| file.split("\n\n"))
        .map(RuleCase::parse)
}

impl RuleCase {
    fn parse(block: &'static str) -> Self {
        let mut lines = block.trim().lines();
        let title = lines.next().unwrap().strip_prefix("# ").unwrap();
        let mut case = Self {
            title,
            expected: Vec::new(),
            command: None,
            script: String::new(),
        };
        for line in lines {
            match line.strip_prefix("=> ") {
                Some(finding) => case.expected.push(finding),
                None if line.starts_with("$ ") => case.command = line.strip_prefix("$ "),
                None => case.script += &format!("{line}\n"),
            }
        }
        case
    }

    fn rule(&self) -> &str {
        self.title.split(':').next().unwrap()
    }

    fn triggers_its_rule(&self) -> bool {
        self.expected
            .iter()
            .any(|finding| finding.split(' ').nth(1) == Some(self.rule()))
    }

    fn is_live(&self) -> bool {
        self.title.contains("(live)")
    }

    fn analyse(&self) -> Analysis {
        self.analyse_first(usize::MAX)
    }

    fn analyse_first(&self, event_count: usize) -> Analysis {
        let transport = if self.script.contains('@') {
            TransportKind::Http
        } else {
            TransportKind::Stdio
        };
        let mode = if self.title.contains("(own client)") {
            RecordingMode::Client
        } else {
            RecordingMode::Proxy
        };
        let mut header = Header::new(mode, transport);
        header.command = self.command.and_then(shlex::split);
        if self.script.contains(" fault ") {
            header.faults.push("a rule".to_owned());
        }
        let mut analysis = Analysis::new(header);
        for line in script::events(&self.script).lines().take(event_count) {
            let event = Event::decode(line.as_bytes());
            assert!(
                event.is_some() || line.contains("damaged"),
                "{}: {line}",
                self.title
            );
            analysis.push(LineLocation::default(), event.as_ref());
        }
        analysis
    }
}

fn cursor_at_end(analysis: &Analysis, is_final: bool) -> Cursor {
    let next_event = analysis.session().next_event();
    Cursor {
        next_event,
        now: analysis.session().last_time_before(next_event),
        is_final,
    }
}

/// Whether a finding fits a line of the form `SEVERITY RULE SIDE [×COUNT] | PHRASE | !PHRASE`.
fn is_as_expected(finding: &Finding, expected: &str) -> bool {
    let mut summary = format!(
        "{} {} {}",
        finding.severity.name(),
        finding.rule,
        finding.side.name()
    );
    if finding.count > 1 {
        summary += &format!(" ×{}", finding.count);
    }
    let kind = finding.blocked_on.as_ref().map(|cause| cause.kind.name());
    let says = |phrase: &str| match phrase.strip_prefix("blocked_on=") {
        Some(expected_kind) => kind == Some(expected_kind),
        None => finding.message.contains(phrase) || finding.advice.contains(phrase),
    };
    let mut parts = expected.split(" | ");
    parts.next() == Some(&summary)
        && parts.all(|phrase| match phrase.strip_prefix('!') {
            Some(forbidden) => !says(forbidden),
            None => says(phrase),
        })
}

#[test]
fn each_case_gives_exactly_its_findings() {
    let mut failures = Vec::new();
    for case in cases() {
        let analysis = case.analyse();
        let found = analysis
            .findings(cursor_at_end(&analysis, !case.is_live()))
            .list;
        let mut pairs = found.iter().zip(&case.expected);
        if found.len() != case.expected.len()
            || !pairs.all(|(finding, expected)| is_as_expected(finding, expected))
        {
            failures.push(format!(
                "{}\nexpected {:?}\nfound {found:?}\n",
                case.title, case.expected
            ));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// How many of 300 simulated sessions get a `head-of-line` warning. `duration` gives the time of a
/// call from the tool's number and a random number. Unless `is_serial`, no call waits for another.
fn sessions_with_head_of_line(is_serial: bool, duration: fn(u64, u64) -> u64) -> usize {
    let mut state = 1_u64;
    let mut random = |limit: u64| {
        state = state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        (state >> 33) % limit
    };
    let mut warned = 0;
    for _ in 0..300 {
        let (mut sent, mut answered) = (100, 0);
        let mut lines = Vec::new();
        for id in 1..4 + random(26) {
            sent += random(1500);
            let tool = random(10);
            let start = if is_serial { sent.max(answered) } else { sent };
            answered = start + duration(tool, random(3000));
            lines.push((sent, format!("client call {id} t{tool}")));
            lines.push((answered, format!(r#"server result {id} {{"content":[]}}"#)));
        }
        lines.sort_by_key(|(time, _)| *time);
        let mut case = RuleCase::parse("# simulated\nlegacy");
        for (time, line) in lines {
            case.script += &format!("{time} {line}\n");
        }
        let analysis = case.analyse();
        let found = analysis.findings(cursor_at_end(&analysis, true)).list;
        let is_warning = |finding: &Finding| {
            finding.rule == Rule::HEAD_OF_LINE && finding.severity > Severity::Info
        };
        warned += usize::from(found.iter().any(is_warning));
    }
    warned
}

#[test]
fn head_of_line_tells_a_serial_server_from_chance() {
    let all_slow = |_, random| 600 + random;
    let mostly_quick = |tool, random| {
        if tool < 7 {
            1 + random % 8
        } else {
            1000 + random
        }
    };
    let counts = [
        sessions_with_head_of_line(false, all_slow),
        sessions_with_head_of_line(false, mostly_quick),
        sessions_with_head_of_line(true, mostly_quick),
    ];
    assert!(counts[0] + counts[1] <= 2 && counts[2] >= 240, "{counts:?}");
}

#[test]
fn each_rule_is_documented_and_has_a_case_for_and_against() {
    let covered: HashSet<_> = cases()
        .map(|case| (case.rule().to_owned(), case.triggers_its_rule()))
        .collect();
    let reference = include_str!("../../../docs/findings.md");
    for rule in Rule::ALL {
        for triggers in [true, false] {
            assert!(
                covered.contains(&(rule.to_string(), triggers)),
                "{rule} lacks a case with triggers={triggers}"
            );
        }
        assert!(reference.contains(&format!("| `{rule}` |")), "{rule}");
    }
}

#[test]
fn playback_shows_what_was_known_live() {
    for case in cases() {
        let whole = case.analyse();
        for next_event in EventId::FIRST.until(whole.session().next_event()) {
            let cursor = Cursor {
                next_event,
                now: whole.session().last_time_before(next_event.next()),
                is_final: false,
            };
            let so_far = case.analyse_first(next_event.index());
            let live = so_far.findings(cursor);
            let playback = whole.findings(cursor);
            assert_eq!(
                live.list, playback.list,
                "{} before {next_event:?}",
                case.title
            );
            for row in so_far.session().at(cursor).rows() {
                assert_eq!(live.marks(*row), playback.marks(*row), "{}", case.title);
            }
        }
    }
}

#[test]
fn a_listen_wait_marks_its_gap_and_measures_it() {
    let case = cases()
        .find(|case| case.title.contains("incident B"))
        .unwrap();
    let analysis = case.analyse();
    let end = cursor_at_end(&analysis, true);
    let findings = analysis.findings(end);
    let rows = analysis.session().at(end).rows();
    let marked: Vec<_> = rows
        .iter()
        .filter(|row| !findings.marks(**row).is_empty())
        .map(|row| row.kind)
        .collect();
    assert_eq!(marked, [RowKind::Gap]);
    assert_eq!(
        findings.list[0].duration,
        Some(Duration::from_millis(15_006))
    );
}

#[test]
fn a_flood_of_causes_stays_a_short_list() {
    let calls: String = (0..500)
        .map(|id| format!("10 client call {id} tool-{id}\n"))
        .collect();
    let case = RuleCase {
        title: "",
        expected: Vec::new(),
        command: None,
        script: calls + "9000 recorder alive",
    };
    let analysis = case.analyse();
    let found = analysis.findings(cursor_at_end(&analysis, true)).list;
    assert!(found.len() < 30 && found.iter().all(|finding| finding.events.len() <= 20));
    assert_eq!(
        found.iter().map(|finding| finding.count).sum::<usize>(),
        500
    );
}

#[test]
fn a_symptom_is_hidden_only_if_each_of_its_many_cases_is_explained() {
    let refused_post = |exchange: usize, status: u16| {
        format!(
            "{exchange}0 client@{exchange} POST mcp-session-id=s
            {exchange}0 client@{exchange} ask {exchange} ping
            {exchange}5 server@{exchange} status {status}
            {exchange}5 server@{exchange} close\n"
        )
    };
    let mut case = RuleCase::parse(
        r#"# a lost session
        1 client@1 POST
        1 client@1 ask 0 initialize {}
        2 server@1 status 200 content-type=application/json mcp-session-id=s
        2 server@1 result 0 {$INITIALIZED}
        2 server@1 close"#,
    );
    let shows_symptom = |case: &RuleCase| {
        let analysis = case.analyse();
        let found = analysis.findings(cursor_at_end(&analysis, true)).list;
        let has = |rule| found.iter().any(|finding| finding.rule == rule);
        assert!(has(Rule::SESSION_LOST));
        has(Rule::SESSION_EXPIRED)
    };
    for exchange in 2..30 {
        case.script += &refused_post(exchange, 404);
    }
    assert!(!shows_symptom(&case));
    // After an outage the server may have restarted, so `session-lost` does not explain a 404.
    case.script += &refused_post(30, 503);
    case.script += &refused_post(31, 404);
    assert!(shows_symptom(&case));
}

#[test]
fn a_slow_startup_replaces_closed_early_however_many_requests_it_has() {
    let mut case = RuleCase::parse(
        r#"# a list with many pages
        0 server spawn
        1 client ask 0 initialize {"protocolVersion":"2025-11-25","clientInfo":{"name":"opencode"}}
        8000 server result 0 {$INITIALIZED}
        8000 client notify initialized {}"#,
    );
    for page in 1..30 {
        case.script += &format!(
            r#"8000 client ask {page} prompts/list {{"cursor":"{page}"}}
            8000 server result {page} {{"prompts":[],"nextCursor":"{}"}}
            "#,
            page + 1
        );
    }
    case.script += "8000 client ask 30 tools/list\n8500 client eof\n8510 server exit \"code\":0";
    let analysis = case.analyse();
    let found = analysis.findings(cursor_at_end(&analysis, true)).list;
    let rules: Vec<_> = found.iter().map(|finding| finding.rule).collect();
    assert_eq!(rules, [Rule::HELD_FIRST_TURN, Rule::NO_CALLS]);
}
