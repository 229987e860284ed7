//! Chooses the server for a replay, and asks before a destructive tool is repeated.
//!
//! Anyone can write a recording, so the command or URL in it is used only if the user agrees.

use std::collections::BTreeSet;
use std::io::{self, Write as _};

use crate::analysis::loaded::Recording;
use crate::analysis::report::ci_log;
use crate::cli::failure::CommandError;
use crate::cli::output;
use crate::cli::target::TargetArgs;
use crate::client::{Command, Endpoint, HttpTransport, Target};
use crate::protocol::SESSION_ID;
use crate::recording::TransportKind;
use crate::recording::redact;
use crate::runner::replay::ReplayPlan;
use crate::text;

const HOW_TO_NAME_A_SERVER: &str =
    "end the line with the server's URL or name, or with -- and its command";

/// The server that the user named, or else the recording's own once the user has agreed to it.
/// `warning` says what will be sent, and `has_agreed` is `--yes`.
pub(super) fn choose_target(
    args: &TargetArgs<impl clap::Args>,
    has_agreed: bool,
    recording: &Recording,
    warning: &str,
) -> Result<Target, CommandError> {
    if let Some(target) = given_target(args, recording)? {
        output::note(&ci_log::escape_commands(warning));
        return Ok(target);
    }
    let target = recorded_target(recording).map_err(|problem| {
        CommandError::usage(format!(
            "{} {problem}; {HOW_TO_NAME_A_SERVER}",
            recording.name
        ))
    })?;
    let target = args.adjust(target)?;
    let proposal = format!("the recording names {}\n{warning}", describe(&target));
    let advice = format!("Pass --yes if you trust it, or {HOW_TO_NAME_A_SERVER}.");
    get_agreement(&proposal, has_agreed, &advice)?;
    Ok(target)
}

/// Fails unless the user agrees that these tools, which are marked as destructive, are repeated.
pub(super) fn approve_destructive(tools: &[&str], has_agreed: bool) -> Result<(), CommandError> {
    if tools.is_empty() {
        return Ok(());
    }
    let proposal = format!(
        "these tools are marked as destructive, and will be called many times: {}",
        text::escape(&tools.join(", "))
    );
    get_agreement(&proposal, has_agreed, "Pass --yes if that is safe.")
}

/// Shows `proposal`, and asks unless the user `has_agreed`. Without a terminal it fails with `advice`.
fn get_agreement(proposal: &str, has_agreed: bool, advice: &str) -> Result<(), CommandError> {
    let proposal = ci_log::escape_commands(proposal);
    if !has_agreed && !output::can_ask() {
        return Err(CommandError::usage(format!(
            "{proposal}\nThere is no terminal to ask on. {advice}"
        )));
    }
    output::note(&proposal);
    if has_agreed || ask_to_continue()? {
        Ok(())
    } else {
        Err(CommandError::usage("nothing was run"))
    }
}

/// The server that the user has named, if any.
pub(super) fn given_target(
    args: &TargetArgs<impl clap::Args>,
    recording: &Recording,
) -> Result<Option<Target>, CommandError> {
    if !args.is_given() {
        return Ok(None);
    }
    Ok(Some(match args.target()? {
        Target::Http(endpoint) => with_transport(endpoint, recording).into(),
        command => command,
    }))
}

/// The server that the recording names. The error is the rest of a sentence that begins with the
/// recording's name.
pub(super) fn recorded_target(recording: &Recording) -> Result<Target, String> {
    let header = recording.header();
    let named = header.target().unwrap_or_default();
    // A configured server is recorded with its variables unexpanded.
    let has_variables = header.name.is_some() && named.contains("${");
    if redact::has_fingerprint(&named) || has_variables || has_masked_header(recording) {
        return Err("has its server's credentials masked, so it needs a TARGET".into());
    }
    if let Some([program, args @ ..]) = header.command.as_deref() {
        let mut command = Command::new(program).args(args);
        if let Some(cwd) = &header.cwd {
            command = command.cwd(cwd);
        }
        return Ok(command.into());
    }
    let Some(url) = &header.url else {
        return Err("does not say which server it talked to".into());
    };
    match Endpoint::new(url) {
        Ok(endpoint) => Ok(with_transport(endpoint, recording).into()),
        Err(error) => Err(format!("has {error}")),
    }
}

/// Chooses HTTP+SSE if the recording used it for this URL, or if the URL ends in `/sse`. A replay
/// cannot detect the transport, because it sends only what was recorded.
fn with_transport(endpoint: Endpoint, recording: &Recording) -> Endpoint {
    let recorded_url = recording
        .header()
        .url
        .as_deref()
        .map(redact::without_fingerprints);
    let was_sse = recording.view().transport() == TransportKind::Sse
        && recorded_url == Some(redact::without_fingerprints(&endpoint.shown()));
    if endpoint.transport.is_none() && (was_sse || endpoint.url.path().ends_with("/sse")) {
        endpoint.transport(HttpTransport::Sse)
    } else {
        endpoint
    }
}

/// Whether the client sent a credential in an HTTP header, which the recording has only masked.
fn has_masked_header(recording: &Recording) -> bool {
    let is_masked = |(name, value): &(String, String)| {
        redact::has_fingerprint(value) && !name.eq_ignore_ascii_case(SESSION_ID)
    };
    recording
        .view()
        .http_exchanges()
        .filter_map(|exchange| recording.payloads().request_head(exchange))
        .any(|head| head.headers.iter().any(is_masked))
}

/// The whole command or URL. Nothing is masked, because a mask could hide a part of the command
/// that the user is about to agree to.
pub(super) fn describe(target: &Target) -> String {
    match target {
        Target::Stdio(command) => {
            let mut header = target.header();
            header.command = Some(command.words().collect());
            let line = header.target().unwrap_or_default();
            let cwd = header.cwd.unwrap_or_default();
            format!(
                "this command:\n  {}\n  in {}",
                text::escape(&line),
                text::escape(&cwd)
            )
        }
        Target::Session(session) => format!("the session {}", session.name()),
        Target::Http(endpoint) => format!("this URL:\n  {}", text::escape(endpoint.url.as_str())),
    }
}

/// Says how many requests a replay will send, and which tools it will call.
pub(super) fn warning(recording: &Recording, plan: &ReplayPlan, runs: usize) -> String {
    let requests = text::count(plan.recorded_calls().count(), "request");
    let mut warning = format!("replaying sends {requests}");
    if plan.makes_up_handshake() {
        warning += " after a made-up handshake (the recording lacks its start)";
    }
    if runs > 1 {
        warning += &format!(", {runs} times");
    }
    with_tools(&warning, recording, plan)
}

/// Like [`warning`], for `shrink`.
pub(super) fn shrink_warning(recording: &Recording, plan: &ReplayPlan) -> String {
    let requests = text::count(plan.recorded_calls().count(), "request");
    let warning = format!("shrinking sends up to {requests}, many times");
    with_tools(&warning, recording, plan)
}

fn with_tools(warning: &str, recording: &Recording, plan: &ReplayPlan) -> String {
    let tools: BTreeSet<_> = plan
        .recorded_calls()
        .map(|call| recording.session().call(call))
        .filter(|call| &*call.method == "tools/call")
        .map(|call| call.subject.as_deref().unwrap_or("?"))
        .collect();
    if tools.is_empty() {
        return format!("{warning}, and calls no tool");
    }
    let tools = Vec::from_iter(tools).join(", ");
    format!(
        "{warning}, and really calls these tools: {}",
        text::escape(&tools)
    )
}

fn ask_to_continue() -> io::Result<bool> {
    write!(io::stderr(), "Continue? [y/N] ")?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(matches!(&*answer.trim().to_lowercase(), "y" | "yes"))
}
