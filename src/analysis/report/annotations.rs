//! A report as GitHub Actions annotations.

use super::ci_log::escape_commands;
use super::policy::{JudgedReport, ShownVerdict};
use super::redaction;
use crate::analysis::diagnosis::Severity;
use crate::text;

impl JudgedReport<'_> {
    /// GitHub Actions' workflow commands, one a line.
    pub(crate) fn annotations(&self) -> Vec<String> {
        let report = &self.report;
        let annotation = |level, line: Option<u32>, title: &str, message: &str| {
            let file = escape_property(&report.path);
            let line = line.map(|line| format!(",line={line}")).unwrap_or_default();
            let title = escape_property(&format!("mcptick: {title}"));
            format!(
                "::{level} file={file}{line},title={title}::{}",
                escape_data(message)
            )
        };
        let mut all = Vec::new();
        if let Some(problem) = self.problem() {
            all.push(annotation(
                "error",
                report.from_line,
                "cannot check",
                problem,
            ));
        }
        for finding in &report.findings {
            let level = match finding.severity {
                _ if self.fails(finding) => "error",
                Severity::Error | Severity::Warning => "warning",
                Severity::Info => "notice",
            };
            let title = format!("{} ({})", finding.rule, finding.side.name());
            let message = format!("{}\n{}", finding.message, finding.advice);
            all.push(annotation(
                level,
                report.lines_of(finding).next(),
                &title,
                &message,
            ));
        }
        if let Some(damage) = report.damage() {
            let line = report.damaged_lines.first().copied();
            all.push(annotation("warning", line, "damage", &damage));
        }
        if self.shown_verdict() == ShownVerdict::Live {
            all.push(annotation(
                "warning",
                report.from_line,
                "still live",
                &report.live_notice(),
            ));
        }
        if let Some(note) = redaction::note(report.redacted) {
            all.push(annotation("notice", report.from_line, "redacted", &note));
        }
        all
    }
}

/// Escapes the message of a workflow command.
fn escape_data(text: &str) -> String {
    escape_commands(&text::escape_block(text))
        .replace('%', "%25")
        .replace('\n', "%0A")
}

/// Escapes the value of a property, such as `file` or `title`.
fn escape_property(text: &str) -> String {
    escape_data(text).replace(':', "%3A").replace(',', "%2C")
}
