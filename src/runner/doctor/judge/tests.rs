//! Cases for [`judge`]: what each probe recorded and saw, and what must be concluded from that.

use self::SeenOutcome::{Fault, NotApplicable, Passed};
use super::*;
use crate::recording::{Event, LineLocation};
use crate::runner::doctor::outcome::BAD_REFUSAL;
use crate::testing::script;

/// One run of the doctor.
struct JudgeCase {
    title: &'static str,
    /// Each probe, with what it saw and a script of the events that were recorded meanwhile.
    probes: &'static [(Probe, SeenOutcome, &'static str)],
    /// For each probe, its status and the rules that failed it.
    results: &'static [&'static str],
    /// The severity and rule of each finding, with `(probe)` if a probe and not a rule made it.
    findings: &'static [&'static str],
}

/// A [`ProbeOutcome`] without its texts.
#[derive(Clone, Copy)]
enum SeenOutcome {
    Passed,
    NotApplicable,
    Fault(Severity, Rule),
}

const HTTP_HANDSHAKE: &str = r#"
    0 client@1 POST
    0 client@1 ask 0 initialize {"protocolVersion":"2025-11-25"}
    1 server@1 status 200 content-type=application/json
    1 server@1 result 0 {$INITIALIZED}
    1 server@1 close"#;

const HTTP_REFUSAL: &str = "
    10 client@2 POST
    10 client@2 ask 1 no/such-method
    11 server@2 status 400
    11 server@2 fail 1 -32601 unknown
    11 server@2 close";

const CRASH: &str = r#"
    10 client ask 1 no/such-method
    11 server exit "code":1"#;

const CASES: &[JudgeCase] = &[
    JudgeCase {
        title: "a healthy server passes",
        probes: &[
            (Probe::Discover, Passed, "legacy"),
            (Probe::Listen, NotApplicable, ""),
            (Probe::OtherRules, Passed, ""),
        ],
        results: &["Passed", "NotApplicable", "Passed"],
        findings: &[],
    },
    JudgeCase {
        title: "a finding fails the probe that owns its rule, whenever it arose",
        probes: &[
            (Probe::Discover, Passed, "legacy\n10 server text Listening!"),
            (Probe::Stdout, Passed, ""),
            (Probe::OtherRules, Passed, ""),
        ],
        results: &["Passed", "Failed stdout-noise", "Passed"],
        findings: &["error stdout-noise"],
    },
    JudgeCase {
        title: "a finding that no probe owns fails other-rules",
        probes: &[
            (Probe::Discover, Passed, "legacy\n10 server result 99 {}"),
            (Probe::OtherRules, Passed, ""),
        ],
        results: &["Passed", "Failed unknown-response"],
        findings: &["error unknown-response"],
    },
    JudgeCase {
        title: "a probe that does not apply leaves its rules to other-rules",
        probes: &[
            (
                Probe::Stdout,
                NotApplicable,
                "legacy\n10 server text Listening!",
            ),
            (Probe::OtherRules, Passed, ""),
        ],
        results: &["NotApplicable", "Failed stdout-noise"],
        findings: &["error stdout-noise"],
    },
    JudgeCase {
        title: "a fault that only the probe saw becomes a finding",
        probes: &[(
            Probe::UnknownMethod,
            Fault(Severity::Warning, BAD_REFUSAL),
            "legacy",
        )],
        results: &["Failed bad-refusal"],
        findings: &["warning bad-refusal (probe)"],
    },
    JudgeCase {
        title: "information is reported, and fails no probe",
        probes: &[(
            Probe::UnknownMethod,
            Fault(Severity::Info, BAD_REFUSAL),
            "legacy",
        )],
        results: &["Passed"],
        findings: &["info bad-refusal (probe)"],
    },
    JudgeCase {
        title: "a crash that both the probe and a rule saw is reported once",
        probes: &[
            (Probe::Discover, Passed, "legacy"),
            (
                Probe::UnknownMethod,
                Fault(Severity::Error, Rule::SERVER_CRASH),
                CRASH,
            ),
            (Probe::OtherRules, Passed, ""),
        ],
        results: &["Passed", "Failed server-crash", "Passed"],
        findings: &["error server-crash"],
    },
    JudgeCase {
        title: "a crash is not attributed to a probe that passed",
        probes: &[
            (Probe::Discover, Passed, "legacy"),
            (Probe::UnknownMethod, Passed, CRASH),
            (Probe::OtherRules, Passed, ""),
        ],
        results: &["Passed", "Passed", "Failed server-crash"],
        findings: &["error server-crash"],
    },
    JudgeCase {
        title: "the doctor's own unusual messages are not reported",
        probes: &[
            (
                Probe::Pipelining,
                Passed,
                r#"0 server spawn
                   1 client ask 0 initialize {"protocolVersion":"2025-11-25"}
                   1 client ask 1 tools/list
                   2 server result 0 {$INITIALIZED}
                   3 server result 1 {"tools":[{"name":"a","inputSchema":{"type":"object"}}]}"#,
            ),
            (Probe::OtherRules, Passed, ""),
        ],
        results: &["Passed", "Passed"],
        findings: &[],
    },
    JudgeCase {
        title: "invalid arguments are reported, because the user chose them",
        probes: &[(
            Probe::FirstCall,
            Passed,
            r#"legacy
               10 client ask 1 tools/list
               11 server result 1 {"tools":[{"name":"a","inputSchema":{"type":"object","required":["n"]}}]}
               12 client call 2 a
               13 server result 2 {"content":[]}"#,
        )],
        results: &["Failed arguments-invalid"],
        findings: &["warning arguments-invalid"],
    },
    JudgeCase {
        title: "an HTTP error is expected in answer to an unknown method",
        probes: &[
            (Probe::Discover, Passed, HTTP_HANDSHAKE),
            (Probe::UnknownMethod, Passed, HTTP_REFUSAL),
            (Probe::OtherRules, Passed, ""),
        ],
        results: &["Passed", "Passed", "Passed"],
        findings: &[],
    },
    JudgeCase {
        title: "the same HTTP error is reported during another probe",
        probes: &[
            (Probe::Discover, Passed, HTTP_HANDSHAKE),
            (Probe::Ids, Passed, HTTP_REFUSAL),
            (Probe::OtherRules, Passed, ""),
        ],
        results: &["Passed", "Passed", "Failed http-error"],
        findings: &["warning http-error"],
    },
    JudgeCase {
        title: "a dropped stream explains why the server stopped serving",
        probes: &[
            (Probe::Discover, Passed, HTTP_HANDSHAKE),
            (
                Probe::Ids,
                Fault(Severity::Error, STOPPED_SERVING),
                "10 client@2 POST
                 10 client@2 ask 1 ping
                 11 server@2 status 200 content-type=text/event-stream
                 12 server@2 close",
            ),
        ],
        results: &["Passed", "Failed stream-dropped"],
        findings: &["error stream-dropped"],
    },
];

impl SeenOutcome {
    fn outcome(self) -> ProbeOutcome {
        match self {
            Self::Passed => ProbeOutcome::Passed(String::new()),
            Self::NotApplicable => ProbeOutcome::NotApplicable(String::new()),
            Self::Fault(severity, rule) => {
                ProbeOutcome::Found(ProbeFault::new(rule, severity, String::new(), ""))
            }
        }
    }
}

/// The results and the findings of a run, in the words of [`JudgeCase`].
fn judged(probes: &[(Probe, SeenOutcome, &str)]) -> (Vec<String>, Vec<String>) {
    let mut whole_script = String::new();
    let mut records = Vec::new();
    let mut start = EventId::FIRST;
    for (probe, seen, events) in probes {
        whole_script += &format!("{events}\n");
        let end = EventId::from_index(script::events(&whole_script).lines().count());
        records.push(ProbeRecord {
            probe: *probe,
            outcome: seen.outcome(),
            events: start..end,
            took: Duration::ZERO,
        });
        start = end;
    }
    let recording = script::recording(&whole_script);
    let mut lines = recording.lines();
    let mut analysis = Analysis::new(serde_json::from_str(lines.next().unwrap()).unwrap());
    for line in lines {
        analysis.push(
            LineLocation::default(),
            Event::decode(line.as_bytes()).as_ref(),
        );
    }
    let (results, findings) = judge(&analysis, &records);

    let describe_result = |result: &ProbeResult| {
        let rules: String = result.rules.iter().map(|rule| format!(" {rule}")).collect();
        format!("{:?}{rules}", result.status)
    };
    let describe_finding = |finding: &Finding| {
        let maker = if finding.message.starts_with("In the ") {
            " (probe)"
        } else {
            ""
        };
        format!("{} {}{maker}", finding.severity.name(), finding.rule)
    };

    (
        results.iter().map(describe_result).collect(),
        findings.iter().map(describe_finding).collect(),
    )
}

#[test]
fn each_case_gives_exactly_its_results_and_findings() {
    for case in CASES {
        let (results, findings) = judged(case.probes);
        assert_eq!(results, case.results, "{}", case.title);
        assert_eq!(findings, case.findings, "{}", case.title);
    }
}

#[test]
fn the_cases_that_a_finding_does_not_cite_count_too() {
    let refusal = |exchange: usize| HTTP_REFUSAL.replace("@2", &format!("@{exchange}"));
    let expected: String = (2..30).map(refusal).collect();
    let judged_with = |seen| {
        judged(&[
            (Probe::Discover, Passed, HTTP_HANDSHAKE),
            (Probe::UnknownMethod, Passed, &expected),
            (Probe::Ids, seen, &refusal(30)),
            (Probe::OtherRules, Passed, ""),
        ])
    };
    let (results, findings) = judged_with(Passed);
    assert_eq!(results, ["Passed", "Passed", "Passed", "Failed http-error"]);
    assert_eq!(findings, ["warning http-error"]);

    let (results, findings) = judged_with(Fault(Severity::Warning, Rule::HTTP_ERROR));
    assert_eq!(results, ["Passed", "Passed", "Failed http-error", "Passed"]);
    assert_eq!(findings, ["warning http-error"]);
}
