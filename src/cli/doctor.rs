//! `mcptick doctor`: probes a live server, and reports on it.

use std::io::{self, IsTerminal as _, Write as _};

use tokio_util::sync::CancellationToken;

use super::failure::{CommandError, code};
use super::one_shot::{self, ClientArgs};
use super::target::key_value;
use super::{json_input, redaction, timeout_cause, timer, verdict};
use crate::client::{ClientLog, ConnectError, Reply, Request};
use crate::recording::Destination;
use crate::runner::doctor::{self, DoctorError, DoctorOptions, DoctorRun, Probe, ToolCallBuilder};
use crate::runner::tool_call;
use crate::transport::Connector;

#[derive(clap::Args)]
// Both budgets measure calls, so without a tool they would always pass.
#[command(mut_arg("max_first_turn", |arg| arg.requires("tool")))]
#[command(mut_arg("max_call", |arg| arg.requires("tool")))]
pub(super) struct DoctorArgs {
    /// Also probe with this tool, which is really called, up to 7 times
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    /// The tool's arguments: a JSON object, @FILE, or @- for stdin
    #[arg(long, value_name = "JSON", requires = "tool")]
    args: Option<String>,
    /// One argument, which overrides --args. V is read as JSON, unless the tool's schema wants a string or V is not valid JSON
    #[arg(long, value_name = "K=V", requires = "tool", value_parser = key_value)]
    arg: Vec<(String, String)>,
    #[command(flatten)]
    verdict: verdict::VerdictArgs,
    #[command(flatten)]
    redaction: redaction::ReportArgs,
    #[command(flatten)]
    common: ClientArgs,
}

pub(super) async fn run(args: DoctorArgs) -> Result<(), CommandError> {
    let target = args.common.target.target()?;
    let session = &args.common.target.session;
    let options = DoctorOptions {
        client: args.common.options()?,
        log_level: session.log_level()?,
        tool: args
            .tool
            .as_deref()
            .map(|name| tool_call(name, &args))
            .transpose()?,
    };
    let printer = args.verdict.into_printer(doctor::RULES)?;
    // The findings are read from the recording, so there is one even with --no-record.
    let log = ClientLog::new(session.basic.recorder(&target, &Destination::Spool)?);
    let connect_timeout = options.client.connect_timeout;
    args.common
        .target
        .stacks
        .watch_client(log.recorder(), connect_timeout);
    let server = target.connector(&options.client, &log, false);
    let explain = |error| match error {
        DoctorError::Connect(error) => {
            let has_timed_out = matches!(error, ConnectError::TimedOut { .. });
            let failure = CommandError::to_connect(error, &target);
            match doctor::cause_of_failed_start(&log) {
                Some(cause) => failure.and(format_args!(
                    "\n{}: {}\n{}",
                    cause.rule, cause.message, cause.advice
                )),
                None if has_timed_out => timeout_cause::with_cause(failure, &log),
                None => failure,
            }
        }
        error => CommandError::usage(error),
    };
    let run = one_shot::with_interrupt_and_log(&log, async |interrupted| {
        let run = run_probes(server, options, &log, interrupted)
            .await
            .map_err(explain)?;
        run.ok_or(CommandError::new(
            code::INTERRUPTED,
            "interrupted before the last probe",
        ))
    });
    let redaction = args.redaction.redaction_for(&target);
    let run = run
        .await
        .map_err(|failure| redaction::of_failure(failure, &redaction, &log))?;
    printer
        .judge_and_print([run.conclude(&redaction).map_err(explain)?])
        .await
}

/// Runs every probe, and always closes the connection. Returns `None` if it was interrupted.
async fn run_probes(
    server: Box<dyn Connector>,
    options: DoctorOptions,
    log: &ClientLog,
    interrupted: &CancellationToken,
) -> Result<Option<DoctorRun>, DoctorError> {
    let mut run = with_progress(
        "connecting",
        DoctorRun::begin(server, options, log, interrupted),
    )
    .await?;
    let probing = async {
        for (number, probe) in (1..).zip(Probe::ALL) {
            let label = format!("probe {number}/{}: {}", Probe::ALL.len(), probe.name());
            with_progress(&label, run.run(probe)).await?;
        }
        Ok::<_, DoctorError>(())
    };
    let ended = interrupted.run_until_cancelled(probing).await;
    timer::show(timer::SHUTTING_DOWN, run.close()).await;
    Ok(ended.transpose()?.map(|()| run))
}

/// Shows `label` while `work` runs: with a timer on a terminal, and otherwise as one line.
async fn with_progress<T>(label: &str, work: impl Future<Output = T>) -> T {
    if !io::stderr().is_terminal() {
        _ = writeln!(io::stderr(), "{label}");
    }
    timer::show(label, work).await
}

/// Builds the call of `--tool` once the server's tools, and so their schemas, are known.
fn tool_call(name: &str, args: &DoctorArgs) -> Result<ToolCallBuilder, CommandError> {
    let base = json_input::object("--args", args.args.as_deref())?;
    let name = name.to_owned();
    let pairs = args.arg.clone();
    Ok(Box::new(move |tools| {
        if let Some(unknown) = tools.and_then(|tools| tool_call::unknown_tool_message(&name, tools))
        {
            return Err(unknown);
        }
        let is_named = |tool: &&Reply| tool.get_string("name").as_ref() == Some(&name);
        let tool = tools.into_iter().flatten().find(is_named);
        let arguments =
            tool_call::merge_arguments(&base, &pairs, tool).map_err(|error| error.to_string())?;
        Request::tool(&name, &arguments).map_err(|error| error.to_string())
    }))
}
