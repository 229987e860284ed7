//! The command line: arguments in, an exit code out.
//!
//! To add a subcommand, write a file with its `clap::Args` type and a `run` function. Add a variant
//! to [`CliCommand`] and a line to [`dispatch`]. Then add its examples to `manual.rs`, and describe it in
//! `docs/commands.md`.

mod as_host;
mod call;
mod call_details;
mod check;
mod config_program;
mod connect;
mod connection_plan;
mod defaults;
mod demo;
mod diff;
mod doctor;
mod export;
mod failure;
mod faults;
mod headers_helper;
mod host_process;
mod input;
mod json_input;
mod lasting;
mod launch_facts;
mod list;
mod list_as;
mod list_text;
mod listen;
mod logging;
mod login;
mod ls;
mod manual;
mod mock;
mod named;
mod oauth;
mod one_shot;
mod open;
mod output;
mod proxy;
mod proxy_words;
mod prune;
mod recording_choice;
mod redaction;
mod replay;
mod request;
mod run;
mod screen;
mod session_args;
mod settings;
mod show;
mod skill;
mod stacks;
mod start;
mod stop;
mod target;
mod test;
mod timeout_cause;
mod timer;
mod typed_line;
mod verdict;
mod watch;
mod workspace;
mod wrap;

use std::io::{self, Write as _};
use std::process::ExitCode;

use clap::{FromArgMatches as _, Parser, Subcommand};
use futures_util::future::{FutureExt as _, LocalBoxFuture};

use failure::CommandError;

const EXAMPLES: &str = "\
Examples:
  mcptick                (live sessions, recordings and configured servers)
  mcptick demo
  mcptick connect -- npx -y @modelcontextprotocol/server-everything
  mcptick call echo --arg message=hi --deadline 5s -- node server.js
  mcptick list https://example.com/mcp
  mcptick run -- claude
  mcptick open ci.jsonl
  mcptick show --latest
  mcptick check ci.jsonl --max-first-turn 5s
  mcptick skill          (one page on debugging from the shell)";

/// A terminal inspector for MCP sessions that shows who is waiting for whom.
#[derive(Parser)]
#[command(version, after_help = EXAMPLES, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Option<CliCommand>,
    #[command(flatten)]
    screen: settings::ScreenArgs,
}

// `defer` builds only the chosen subcommand's arguments, which makes each start quicker.
#[derive(Subcommand)]
#[command(defer = true)]
enum CliCommand {
    /// Explore a built-in server that misbehaves on request
    Demo(demo::DemoArgs),
    /// Start or reach a server and debug it by hand, on a live timeline
    Connect(connect::ConnectArgs),
    /// Play a recording back, or follow it while it grows
    Open(open::OpenArgs),
    /// List live sessions, launches and recordings
    Ls(ls::LsArgs),
    /// Print a recording's timeline, or one call with its stderr and findings
    Show(show::ShowArgs),
    /// Report the findings of recordings, and fail if one is severe enough
    Check(check::CheckArgs),
    /// Say what changed between two recordings
    Diff(diff::DiffArgs),
    /// Write a recording, or a part of it, as Markdown, HTML, HAR, traces or a test
    Export(export::ExportArgs),
    /// Print a server's tools, resources, templates or prompts
    List(list::ListArgs),
    /// Call one tool and print its result
    Call(call::CallArgs),
    /// Send any other request and print its result
    Request(request::RequestArgs),
    /// Start a session that keeps its server running between commands
    #[command(after_help = start::AFTER_HELP)]
    Start(start::StartArgs),
    /// End a session of `mcptick start`
    Stop(stop::StopArgs),
    /// Probe a live server for known problems
    Doctor(doctor::DoctorArgs),
    /// Start a host, such as Claude Code, and record all its servers
    Run(run::RunArgs),
    /// Relay between a real client and its server, and record them
    Proxy(proxy::ProxyArgs),
    /// Act as a recorded server, with its delays, hangs and crashes
    Mock(mock::MockArgs),
    /// Send a recording's requests to a server again, with their timing, and compare
    #[command(after_help = replay::AFTER_HELP)]
    Replay(replay::ReplayArgs),
    /// Find the smallest part of a recording that still fails in the same way
    #[command(after_help = replay::shrink::AFTER_HELP)]
    Shrink(replay::shrink::ShrinkArgs),
    /// Run test files against a server
    #[command(after_help = test::AFTER_HELP)]
    Test(test::TestArgs),
    /// Delete old recordings, config backups and remembered arguments
    Prune(prune::PruneArgs),
    /// Route a host's servers through the recording proxy
    Wrap(wrap::WrapArgs),
    /// Undo `wrap`, so that the host starts its servers directly again
    Unwrap(wrap::WrapArgs),
    /// Log in to an HTTP server with OAuth, and store its tokens
    Login(login::LoginArgs),
    /// Remove the stored tokens of an HTTP server
    Logout(login::LogoutArgs),
    /// Check config.toml and the themes, and print where the file is
    Config(settings::ConfigArgs),
    /// Print one page on debugging from the shell, as a skill for coding agents
    Skill,
    /// Print a shell's completions
    Completions(manual::CompletionArgs),
    /// Print the man page
    Man,
}

impl CliCommand {
    /// Whether the command shows the TUI. Only those read themes and keys, so a mistake in them
    /// never stops a command that a host starts.
    fn has_screen(&self) -> bool {
        match self {
            Self::Demo(args) => args.has_screen(),
            Self::Diff(args) => args.tui,
            Self::Connect(_) | Self::Open(_) => true,
            _ => false,
        }
    }
}

/// Runs the `mcptick` program. It is not part of the library's API.
pub fn main() -> ExitCode {
    let matches = match manual::command().try_get_matches() {
        Ok(matches) => matches,
        Err(error) => return report_argument_error(&error),
    };
    if let Err(failure) = lasting::refuse_flags_of_start(&matches) {
        return report_failure(failure);
    }
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    logging::start();
    let result = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(CommandError::from)
        .and_then(|runtime| {
            let result = runtime.block_on(run(cli));
            // A write to a stalled pipe may still be blocked, and must not keep the process alive.
            runtime.shutdown_background();
            result
        });
    result.map_or_else(report_failure, |()| ExitCode::SUCCESS)
}

async fn run(Cli { command, screen }: Cli) -> Result<(), CommandError> {
    crate::platform::relay::survive_file_size_limit()?;
    if command.as_ref().is_none_or(CliCommand::has_screen) {
        screen.apply()?;
    }
    let Some(command) = command else {
        screen::require_terminal(
            "",
            "`mcptick ls` prints its lists, and `mcptick --help` has the other commands",
        )?;
        return workspace::start_at_home(false).boxed_local().await;
    };
    dispatch(command, &screen).await
}

/// Each command's future is boxed. Otherwise every start would need the stack space of the largest.
fn dispatch(
    command: CliCommand,
    screen: &settings::ScreenArgs,
) -> LocalBoxFuture<'_, Result<(), CommandError>> {
    match command {
        CliCommand::Demo(args) => demo::run(args).boxed_local(),
        CliCommand::Connect(args) => connect::run(args).boxed_local(),
        CliCommand::Open(args) => open::run(args).boxed_local(),
        CliCommand::Ls(args) => ls::run(args).boxed_local(),
        CliCommand::Show(args) => show::run(args).boxed_local(),
        CliCommand::Check(args) => check::run(args).boxed_local(),
        CliCommand::Diff(args) => diff::run(args).boxed_local(),
        CliCommand::Export(args) => export::run(args).boxed_local(),
        CliCommand::List(args) => list::run(args).boxed_local(),
        CliCommand::Call(args) => call::run(args).boxed_local(),
        CliCommand::Request(args) => request::run(args).boxed_local(),
        CliCommand::Start(args) => start::run(args).boxed_local(),
        CliCommand::Stop(args) => stop::run(args).boxed_local(),
        CliCommand::Doctor(args) => doctor::run(args).boxed_local(),
        CliCommand::Run(args) => run::run(args).boxed_local(),
        CliCommand::Proxy(args) => proxy::run(args).boxed_local(),
        CliCommand::Mock(args) => mock::run(args).boxed_local(),
        CliCommand::Replay(args) => replay::run(args).boxed_local(),
        CliCommand::Shrink(args) => replay::shrink::run(args).boxed_local(),
        CliCommand::Test(args) => test::run(args).boxed_local(),
        CliCommand::Prune(args) => prune::run(args).boxed_local(),
        CliCommand::Wrap(args) => wrap::run(args).boxed_local(),
        CliCommand::Unwrap(args) => wrap::undo(args).boxed_local(),
        CliCommand::Login(args) => login::run(args).boxed_local(),
        CliCommand::Logout(args) => login::logout(args).boxed_local(),
        CliCommand::Config(args) => settings::run(args, screen).boxed_local(),
        CliCommand::Completions(args) => manual::completions(args).boxed_local(),
        CliCommand::Skill => skill::run().boxed_local(),
        CliCommand::Man => manual::man().boxed_local(),
    }
}

/// Prints why the command failed, and returns its exit code.
fn report_failure(failure: CommandError) -> ExitCode {
    if !failure.message.is_empty() {
        output::note(&failure.message);
    }
    failure.code.into()
}

/// Prints clap's message. That may quote an argument, so credentials in it are masked first.
fn report_argument_error(error: &clap::Error) -> ExitCode {
    let message = error.to_string();
    let masked = output::without_typed_credentials(&message);
    if masked == message || !error.use_stderr() {
        error.exit();
    }
    _ = io::stderr().write_all(crate::text::escape_block(&masked).as_bytes());
    failure::code::USAGE.into()
}
