//! `mcptick check`: reports on recordings, and fails if they have findings.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use tiny_sort::stable::sort_by_key;

use super::failure::CommandError;
use super::input::{InputError, InputPath};
use super::recording_choice::RecordingChoice;
use super::{redaction, verdict};
use crate::analysis::launch::{self, Launch, LaunchMember};
use crate::analysis::loaded::{self, Recording};
use crate::analysis::report::{Report, ReportRedaction};
use crate::recording::import::FoundSession;

#[derive(clap::Args)]
pub(super) struct CheckArgs {
    /// Recordings, hosts' logs, archives or directories of them, or - for stdin
    #[arg(
        required_unless_present = "recording_choice",
        conflicts_with = "recording_choice",
        value_name = "FILE"
    )]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    choice: RecordingChoice,
    #[command(flatten)]
    verdict: verdict::VerdictArgs,
    #[command(flatten)]
    redaction: redaction::ReportArgs,
}

pub(super) async fn run(args: CheckArgs) -> Result<(), CommandError> {
    let CheckArgs {
        paths,
        choice,
        verdict,
        redaction,
    } = args;
    let printer = verdict.into_printer(&[])?;
    let paths = choice.all(&paths)?;
    let credentials = choice.credentials().await?;
    choice.wait_for_restart().await?;
    let inputs = paths
        .iter()
        .map(|path| InputPath::new(path))
        .collect::<Result<Vec<_>, _>>()?;
    let mut reports = Vec::new();
    let mut members = Vec::new();
    for found in inputs.iter().flat_map(InputPath::sessions) {
        let (report, member) = match found {
            Ok(found) => report_on(found, &choice, &redaction.redaction_with(&credentials)),
            Err(InputError { path, why }) => (Report::unreadable(path, why), None),
        };
        reports.push(report);
        members.push(member.unwrap_or_default());
    }
    join_launches(&mut reports, members, &paths, redaction);
    if printer.format == verdict::ReportFormat::Text {
        reports = grouped_by_launch(reports);
    }
    printer.judge_and_print(reports).await
}

/// Adds to each of `reports` what its launch shows. `members` has one member for each report, and
/// `paths` are the inputs.
pub(super) fn join_launches(
    reports: &mut [Report],
    mut members: Vec<LaunchMember>,
    paths: &[PathBuf],
    redaction: redaction::ReportArgs,
) {
    // A single recording is judged within its launch, but gets the only report.
    if let ([path], [_]) = (paths, &*reports) {
        for mut sibling in loaded::launch_members(&launch::siblings(path)) {
            let redaction = redaction.redaction();
            sibling.redact(|text| redaction.text(text));
            members.push(sibling);
        }
    }
    for group in launch::group(&members) {
        let launch = Arc::new(Launch::new(&group, &members));
        for &position in &group.members {
            if let Some(report) = reports.get_mut(position) {
                report.join_launch(launch.clone(), position);
            }
        }
    }
}

/// Moves the sessions of each launch up to its first session.
fn grouped_by_launch(reports: Vec<Report>) -> Vec<Report> {
    let mut first_positions = HashMap::new();
    let mut placed = Vec::new();
    for (position, report) in reports.into_iter().enumerate() {
        let place = match &report.launch {
            Some(launch) if launch.lanes.len() > 1 => {
                *first_positions.entry(launch.id.clone()).or_insert(position)
            }
            _ => position,
        };
        placed.push((place, report));
    }
    sort_by_key(&mut placed, |(place, _)| *place);
    placed.into_iter().map(|(_, report)| report).collect()
}

/// The report on a session, and what a launch needs to know of it.
fn report_on(
    found: FoundSession,
    choice: &RecordingChoice,
    redaction: &ReportRedaction,
) -> (Report, Option<LaunchMember>) {
    let FoundSession {
        path,
        number,
        reader,
    } = found;
    let first_line = reader.first_line();
    let (mut report, member) = match Recording::read(&path, reader) {
        Ok(whole) => {
            // The user of a running session asks about the server as it is now.
            let current = if choice.is_session() {
                whole.since_latest_start()
            } else {
                None
            };
            let recording = current.as_ref().unwrap_or(&whole);
            let mut report = Report::new(path, &recording.analysis, recording.is_live);
            if current.is_some() {
                report.count_past_findings(&whole);
            }
            report.redact(redaction, recording.session(), &recording.store());
            let mut member = LaunchMember::of(&recording.view());
            member.redact(|text| redaction.text(text));
            (report, Some(member))
        }
        Err(error) => (Report::unreadable(path, error), None),
    };
    if number.is_some() {
        report.number = number;
        report.from_line = Some(first_line);
    }
    (report, member)
}
