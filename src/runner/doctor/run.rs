//! One run of `mcptick doctor`: runs the probes, and makes the report.

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::context::{DoctorError, DoctorOptions, ProbeContext};
use super::judge::{self, ProbeRecord};
use super::outcome::ProbeOutcome;
use super::probe::Probe;
use super::probes;
use crate::analysis::diagnosis::{Finding, Rule, RuleProperty, Severity};
use crate::analysis::loaded::Recording;
use crate::analysis::model::{Cursor, EventId};
use crate::analysis::report::{Report, ReportRedaction};
use crate::client::ClientLog;
use crate::recording::RecordingReader;
use crate::runner::server_tools;
use crate::transport::Connector;

/// A run in progress. End it with [`close`](Self::close).
pub(crate) struct DoctorRun {
    context: ProbeContext,
    records: Vec<ProbeRecord>,
}

impl DoctorRun {
    /// Connects as any client would. `log` must keep what it records.
    pub(crate) async fn begin(
        server: Box<dyn Connector>,
        options: DoctorOptions,
        log: &ClientLog,
        abort: &CancellationToken,
    ) -> Result<Self, DoctorError> {
        Ok(Self {
            context: ProbeContext::connect(server, options, log, abort).await?,
            records: Vec::new(),
        })
    }

    /// Runs one probe. The probes build on each other, in the order of [`Probe::ALL`].
    pub(crate) async fn run(&mut self, probe: Probe) -> Result<(), DoctorError> {
        let context = &mut self.context;
        context.catch_up()?;
        if probe == Probe::FirstCall
            && let Some(build_call) = &context.options.tool
        {
            let tools = context.listing.as_ref().map(|listing| &listing.items[..]);
            context.call = Some(build_call(tools).map_err(DoctorError::Tool)?);
        }
        let started = Instant::now();
        let mut outcome = if let Some(why_unusable) = context.why_unusable
            && probe.needs_server()
        {
            ProbeOutcome::NotApplicable(why_unusable.to_owned())
        } else {
            probes::run(probe, context)
                .await
                .unwrap_or_else(ProbeOutcome::Found)
        };
        // The next probe must not be blamed for what this one broke.
        if matches!(&outcome, ProbeOutcome::Found(fault) if fault.severity == Severity::Error) {
            context.close().await;
        }
        context.catch_up()?;
        let start = self
            .records
            .last()
            .map_or(EventId::FIRST, |last| last.events.end);
        if matches!(outcome, ProbeOutcome::Found(_))
            && let Some(cause) = cause_since(context, start)
        {
            if cause.rule == Rule::SESSION_LOST {
                context.why_unusable = Some("the deployment loses sessions");
            }
            outcome = outcome_with_cause(probe, &cause);
        }
        self.records.push(ProbeRecord {
            probe,
            outcome,
            events: start..context.analysis.session().next_event(),
            took: started.elapsed(),
        });
        Ok(())
    }

    /// Shuts down whatever is open.
    pub(crate) async fn close(&mut self) {
        self.context.close().await;
    }

    /// The report on the probes and the findings. The recording must have ended.
    pub(crate) fn conclude(mut self, redaction: &ReportRedaction) -> Result<Report, DoctorError> {
        self.context.catch_up()?;
        let analysis = &self.context.analysis;
        let session = analysis.session();
        let path = self
            .context
            .log
            .recorder()
            .path()
            .map(|path| path.to_string_lossy());
        let report = Report::new(path.unwrap_or("unrecorded".into()), analysis, false);
        let after_first_probe = Cursor {
            next_event: self
                .records
                .first()
                .map_or(EventId::FIRST, |first| first.events.end),
            ..Cursor::default()
        };
        let identity = session
            .at(after_first_probe)
            .identity()
            .cloned()
            .unwrap_or_default();
        let (probes, findings) = judge::judge(analysis, &self.records);
        let mut report = report.with_probes(identity, probes, findings);
        if let Some(listing) = &self.context.listing {
            let name = session.header().name.as_deref();
            report.add_host_table(&server_tools::from_listing(
                listing,
                &self.context.info,
                name,
            ));
        }
        report.redact(redaction, session, &self.context.store());
        Ok(report)
    }
}

/// A finding about the server's deployment that explains a failed request since the event `start`.
fn cause_since(context: &ProbeContext, start: EventId) -> Option<Finding> {
    let cursor = Cursor {
        is_final: true,
        ..context.view().cursor()
    };
    let findings = context.analysis.findings(cursor);
    for event in start.until(cursor.next_event) {
        if let Some(cause) = findings.cause_of(event)
            && cause.rule.is(RuleProperty::SetupCause)
        {
            return Some(cause.clone());
        }
    }
    None
}

/// The outcome of a probe that failed because of `cause`. Only the probe that looks for that
/// cause counts as failed.
fn outcome_with_cause(probe: Probe, cause: &Finding) -> ProbeOutcome {
    if probe.rules().contains(&cause.rule) {
        // The rule's finding fails the probe, and describes the fault better than the probe can.
        return ProbeOutcome::Passed(cause.message.clone());
    }
    ProbeOutcome::NotApplicable(format!("its requests failed because of {}", cause.rule))
}

/// The finding that names why the first connection failed, if the recording shows the cause.
pub(crate) fn cause_of_failed_start(log: &ClientLog) -> Option<Finding> {
    let reader = RecordingReader::of(log.recorder()).ok()?;
    let recording = Recording::read("", reader).ok()?;
    // The recording is still open, but the client will try nothing more.
    let cursor = Cursor {
        is_final: true,
        ..recording.view().cursor()
    };
    let findings = recording.analysis.findings(cursor).list;
    findings.into_iter().find(|finding| {
        finding.rule.is(RuleProperty::SetupCause) || finding.rule == Rule::STREAM_BUFFERED
    })
}
