//! Test suites as JUnit XML, which CI servers read. This file knows nothing about sessions.

use std::time::Duration;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::ci_log;
use crate::text;

/// A `<testsuite>`. Its texts may hold any character.
pub(crate) struct JunitSuite {
    pub(crate) name: String,
    pub(crate) time: Duration,
    pub(crate) cases: Vec<JunitCase>,
}

/// A `<testcase>`.
pub(crate) struct JunitCase {
    pub(crate) name: String,
    /// `None` if the test passed.
    pub(crate) problem: Option<JunitProblem>,
    /// The body of its `<failure>` or `<error>`, or else its `<system-out>`.
    pub(crate) details: String,
}

/// Why a test did not pass.
pub(crate) struct JunitProblem {
    pub(crate) kind: JunitProblemKind,
    pub(crate) message: String,
}

/// The kinds of result other than a pass.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum JunitProblemKind {
    /// The test ran and failed.
    Failure,
    /// The test could not be run.
    Error,
    /// The test does not apply, or has not finished.
    Skipped,
}

/// A whole document. It is well-formed XML 1.0 and safe in a CI log, whatever the texts hold.
pub(crate) fn document(name: &str, suites: &[JunitSuite]) -> String {
    let mut report = quick_junit::Report::new(attribute(name));
    report.set_time(
        suites
            .iter()
            .map(|suite| suite.time)
            .fold(Duration::ZERO, Duration::saturating_add),
    );
    for suite in suites {
        let mut test_suite = TestSuite::new(attribute(&suite.name));
        test_suite.set_time(suite.time);
        for case in &suite.cases {
            test_suite.add_test_case(test_case(case, &suite.name));
        }
        report.add_test_suite(test_suite);
    }
    let xml = report
        .to_string()
        .expect("writing UTF-8 to memory cannot fail");
    ci_log::escape_commands_with(xml.trim_end(), |c| format!("&#{};", u32::from(c)))
}

fn test_case(case: &JunitCase, suite_name: &str) -> TestCase {
    let name = attribute(&case.name);
    let details = escape_noncharacters(&text::escape_block(&case.details));
    let mut test = TestCase::new(&name, TestCaseStatus::success());
    test.set_classname(attribute(suite_name));
    let Some(problem) = &case.problem else {
        test.set_system_out(details);
        return test;
    };
    test.status = match problem.kind {
        JunitProblemKind::Failure => TestCaseStatus::non_success(NonSuccessKind::Failure),
        JunitProblemKind::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
        JunitProblemKind::Skipped => TestCaseStatus::skipped(),
    };
    test.status.set_message(attribute(&problem.message));
    if problem.kind != JunitProblemKind::Skipped {
        test.status.set_type(name).set_description(details);
    } else if !details.is_empty() {
        test.set_system_out(details);
    }
    test
}

/// One line of text in which control characters are visible. The XML writer would drop them.
fn attribute(value: &str) -> String {
    escape_noncharacters(&text::escape(value))
}

/// XML 1.0 forbids these two characters, even as references.
fn escape_noncharacters(text: &str) -> String {
    text.replace('\u{fffe}', "\\ufffe")
        .replace('\u{ffff}', "\\uffff")
}
