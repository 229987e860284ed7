//! The options, output and exit code that `check`, `doctor` and `replay` share.

use std::io::{self, IsTerminal as _, Write as _};
use std::time::Duration;

use super::failure::{CommandError, code};
use super::output;
use crate::analysis::diagnosis::{Rule, Severity};
use crate::analysis::report::{
    BUDGETS, ColourMode, JudgedReport, Policy, Report, ReportTotals, Verdict, ci_log, junit,
    launch_text,
};
use crate::text;

const SEVERITIES: [Severity; 3] = [Severity::Error, Severity::Warning, Severity::Info];

#[derive(Clone, clap::Args)]
#[group(id = "verdict")]
pub(super) struct VerdictArgs {
    /// How to print the report
    #[arg(long, value_enum, default_value = "text")]
    format: ReportFormat,
    /// What fails the check: the lowest failing severity (error, warning or info), rules, or both
    #[arg(
        long,
        value_name = "SEVERITY|RULE,…",
        value_delimiter = ',',
        default_value = "error"
    )]
    fail_on: Vec<String>,
    /// Leave out the findings of these rules
    #[arg(long, value_name = "RULE,…", value_delimiter = ',')]
    ignore: Vec<String>,
    /// Fail if the first result takes longer, counted from the spawn or first request
    #[arg(long, value_name = "DURATION", value_parser = text::parse_duration)]
    max_first_turn: Option<Duration>,
    /// Fail if any tool call, resource read or prompt takes longer
    #[arg(long, value_name = "DURATION", value_parser = text::parse_duration)]
    max_call: Option<Duration>,
}

/// The output formats of a report.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum ReportFormat {
    Text,
    Json,
    Junit,
}

impl ReportFormat {
    /// The error for a failed report that has been printed in this format.
    pub(super) fn failure(self, summary: impl std::fmt::Display) -> CommandError {
        match self {
            Self::Text => CommandError::new(code::REFUSED, ""),
            // The report has probably gone to a file, and the log should say why the step failed.
            Self::Json | Self::Junit => CommandError::new(code::REFUSED, summary),
        }
    }
}

/// Judges reports and prints them, as [`VerdictArgs`] says.
pub(super) struct VerdictPrinter {
    pub(super) format: ReportFormat,
    pub(super) policy: Policy,
}

impl VerdictArgs {
    /// Looks up the rule names. `own_rules` are those that only this command reports.
    pub(super) fn into_printer(self, own_rules: &[Rule]) -> Result<VerdictPrinter, CommandError> {
        let rules = [Rule::ALL, &BUDGETS, own_rules].concat();
        let Self {
            format,
            max_first_turn,
            max_call,
            ..
        } = self;
        let mut policy = Policy {
            max_first_turn,
            max_call,
            ..Policy::default()
        };
        for name in &self.ignore {
            policy
                .ignored
                .push(rule_named("--ignore", name.trim(), &rules, &[])?);
        }
        for name in self.fail_on.iter().map(|name| name.trim()) {
            match SEVERITIES
                .into_iter()
                .find(|severity| severity.name().eq_ignore_ascii_case(name))
            {
                Some(least) => {
                    policy.failing_severity =
                        Some(policy.failing_severity.unwrap_or(least).min(least));
                }
                None => {
                    policy
                        .failing_rules
                        .push(rule_named("--fail-on", name, &rules, &SEVERITIES)?)
                }
            }
        }
        match policy
            .failing_rules
            .iter()
            .find(|rule| policy.ignored.contains(rule))
        {
            Some(rule) => Err(CommandError::usage(format!(
                "{rule} is in both --fail-on and --ignore; take it out of one"
            ))),
            None => Ok(VerdictPrinter { format, policy }),
        }
    }
}

impl VerdictPrinter {
    /// Prints each report as it comes. The worst verdict decides the exit code.
    pub(super) async fn judge_and_print(
        &self,
        reports: impl IntoIterator<Item = Report>,
    ) -> Result<(), CommandError> {
        let mut totals = ReportTotals::default();
        let mut suites = Vec::new();
        let mut launch_id = None;
        for report in reports {
            if self.format == ReportFormat::Text
                && let Some(launch) = &report.launch
                && launch.lanes.len() > 1
                && launch_id.as_ref() != Some(&launch.id)
            {
                launch_id = Some(launch.id.clone());
                output::verbatim(launch_text(launch, colour_mode()) + "\n").await?;
            }
            let judged = self.policy.judge(report);
            totals.add(&judged);
            match self.format {
                ReportFormat::Text => output::verbatim(judged.text(colour_mode())).await?,
                ReportFormat::Json => output::verbatim(judged.json()).await?,
                ReportFormat::Junit => suites.push(judged.suite()),
            }
            self.warn(&judged);
            self.annotate(&judged).await?;
            if self.format == ReportFormat::Text {
                output::verbatim(String::new()).await?;
            }
        }
        match self.format {
            ReportFormat::Text => output::verbatim(totals.to_string()).await?,
            ReportFormat::Json => {}
            ReportFormat::Junit => output::verbatim(junit::document("mcptick", &suites)).await?,
        }
        match totals.verdict() {
            Verdict::Passed => Ok(()),
            Verdict::Failed => Err(self.format.failure(totals)),
            Verdict::Unreadable => Err(CommandError::usage("")),
        }
    }

    /// Says on stderr what was not checked.
    fn warn(&self, judged: &JudgedReport) {
        let name = judged.report.name();
        let warning = match (judged.problem(), judged.report.damage()) {
            (Some(problem), _) => format!("cannot check {name}: {problem}"),
            (None, Some(damage)) if self.format != ReportFormat::Text => {
                format!("{name}: {damage}")
            }
            _ => return,
        };
        output::note(&ci_log::escape_commands(&warning));
    }

    /// Prints annotations under GitHub Actions. The runner reads both streams, so they go to stderr
    /// when stdout is meant for a program.
    async fn annotate(&self, judged: &JudgedReport<'_>) -> Result<(), CommandError> {
        let is_in_actions = std::env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true");
        if !is_in_actions {
            return Ok(());
        }
        for annotation in judged.annotations() {
            match self.format {
                ReportFormat::Text => output::verbatim(annotation).await?,
                ReportFormat::Json | ReportFormat::Junit => {
                    _ = writeln!(io::stderr(), "{annotation}")
                }
            }
        }
        Ok(())
    }
}

/// The rule that the value of `flag` names. `severities` are the flag's other values, for the error.
fn rule_named(
    flag: &str,
    name: &str,
    rules: &[Rule],
    severities: &[Severity],
) -> Result<Rule, CommandError> {
    if let Some(rule) = rules.iter().find(|rule| rule.0.eq_ignore_ascii_case(name)) {
        return Ok(*rule);
    }
    let names = severities
        .iter()
        .map(|severity| severity.name())
        .chain(rules.iter().map(|rule| rule.0));
    let hint = match text::nearest(name, names.clone()) {
        Some(nearest) if !name.is_empty() => format!("did you mean {nearest}?"),
        _ => format!("it takes {}", names.collect::<Vec<_>>().join(", ")),
    };
    Err(CommandError::usage(format!(
        "{flag} does not accept \"{name}\"; {hint}"
    )))
}

/// Colours are for a terminal whose user has not turned them off.
fn colour_mode() -> ColourMode {
    let is_unwanted = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
        || std::env::var_os("TERM").is_some_and(|term| term == "dumb");
    if io::stdout().is_terminal() && !is_unwanted {
        ColourMode::Coloured
    } else {
        ColourMode::Plain
    }
}
