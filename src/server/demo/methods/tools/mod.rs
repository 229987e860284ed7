//! The demo server's tools, each written once for both eras and all transports.

mod definitions;
mod showcase;
mod slow;
mod stuck;
mod with_input;

use std::time::Duration;

use serde_json::json;
use tokio::time::sleep;

pub(in crate::server::demo) use definitions::tool_definitions;

use super::resources;
use crate::protocol::{JsonRpcError, LOG_LEVELS, Revision, code};
use crate::recording::Exit;
use crate::server::demo::outcome::{MethodError, MethodResult, notify, tool_result};
use crate::server::demo::request::DemoRequest;
use crate::server::demo::state::log_to_stderr;
use crate::server::front::{ClientTransport, ServerOutput};

/// The limit for the argument `seconds`, so that it always fits in a `Duration`.
const MAX_SECONDS: f64 = 1e6;
/// How the tool `crash` ends the process.
const CRASH: Exit = Exit {
    code: Some(3),
    signal: None,
};

/// Runs a `tools/call`.
pub(super) async fn call(request: &DemoRequest) -> MethodResult {
    let arguments = &request.params["arguments"];
    let number = |name: &str, default: f64| arguments[name].as_f64().unwrap_or(default);
    let seconds =
        |default| Duration::from_secs_f64(number("seconds", default).clamp(0.0, MAX_SECONDS));
    let tool = request.params["name"].as_str().unwrap_or_default();
    let string = |name: &str| {
        let missing =
            || MethodError::ToolFailed(format!("{tool} needs the argument `{name}`, a string"));
        arguments[name].as_str().ok_or_else(missing)
    };
    let text = match tool {
        "research" => return slow::research(request, seconds(3.0), arguments["ask"] == true),
        _ if request.revision == Revision::V2025_11_25 && request.params["task"].is_object() => {
            let message = format!("{tool} cannot be called as a task");
            return Err(JsonRpcError::new(code::METHOD_NOT_FOUND, message).into());
        }
        "echo" => string("text")?.to_owned(),
        "showcase" => return Ok(showcase::result(arguments["invalid"] != true)),
        "build-report" => slow::build_report(request, seconds(10.0)).await?,
        "slow-sum" => {
            sleep(seconds(3.0)).await;
            (number("a", 2.0) + number("b", 3.0)).to_string()
        }
        "hang" => request.unless_cancelled(std::future::pending()).await?,
        "stuck-network" => stuck::run(request, stuck::on_network()).await?,
        "stuck-child" => stuck::run(request, stuck::on_child()).await?,
        "stuck-cpu" => stuck::run(request, stuck::on_cpu()).await?,
        "stuck-file-lock" => stuck::run(request, stuck::on_file_lock()).await?,
        "stuck-stopped" => stuck::run(request, stuck::on_stopped_child()).await?,
        "stuck-deadlock" => stuck::run(request, stuck::on_deadlock()).await?,
        "stuck-stdin" | "stop-reading"
            if request.client.link.transport != ClientTransport::Stdio =>
        {
            return Err(MethodError::ToolFailed(format!("{tool} needs stdio")));
        }
        "stuck-stdin" => stuck::run(request, stuck::on_prompt()).await?,
        "stop-reading" => stuck::stop_reading(request, seconds(20.0)),
        "fail" if arguments["as"] == "request" => {
            return Err(JsonRpcError::new(code::INTERNAL_ERROR, "The database is locked").into());
        }
        "fail" => {
            return Err(MethodError::ToolFailed(
                "The disk quota is used up".to_owned(),
            ));
        }
        "noisy" => noisy(request),
        "big" => {
            let bytes = number("megabytes", 20.0).clamp(0.0, 100.0) * 1e6;
            "0123456789".repeat(bytes as usize / 10) + " end"
        }
        "crash" => {
            log_to_stderr("fatal: index out of range in report cache");
            request.outbox.send(ServerOutput::Exit(CRASH));
            return Err(MethodError::NoResponse);
        }
        "touch" => {
            let count = request.state().increment_counter();
            request
                .state()
                .subscribers
                .announce_resource_update(resources::COUNTER);
            format!("The counter is at {count}")
        }
        "toggle-extra" => {
            let has_extra = request.state().toggle_extra();
            request.state().subscribers.announce_list_changes();
            let change = if has_extra { "Added" } else { "Removed" };
            format!("{change} extra")
        }
        "extra" if request.state().has_extra() => "Something extra".to_owned(),
        "log" => log_each_level(request),
        "ask-name" => with_input::ask_name(request).await?,
        "ask-url" => with_input::ask_url(request).await?,
        "ask-model" => with_input::ask_model(request).await?,
        "list-roots" => with_input::list_roots(request).await?,
        "interview" => with_input::interview(request).await?,
        "route" => {
            format!(
                "Routed to {} with priority {}",
                string("region")?,
                number("priority", 0.0)
            )
        }
        "break-list" => {
            request.state().add_bad_tool();
            request.state().subscribers.announce_list_changes();
            "Added bad-header".to_owned()
        }
        "bad-header" if request.state().has_bad_tool() => {
            "Called in spite of the invalid x-mcp-header".to_owned()
        }
        "drop-stream" | "expire-session"
            if request.client.link.transport != ClientTransport::HttpSession =>
        {
            let text = format!("{tool} needs a session, as in the legacy era of Streamable HTTP");
            return Err(MethodError::ToolFailed(text));
        }
        "drop-stream" => {
            request.outbox.send(ServerOutput::Disconnect);
            "Answered on the resumed stream".to_owned()
        }
        "expire-session" => {
            request.client.link.closed.cancel();
            "This session is now forgotten".to_owned()
        }
        _ => return Err(JsonRpcError::invalid_params(format!("Unknown tool: {tool}")).into()),
    };
    Ok(tool_result(&text, false))
}

/// Sends lines that are not messages, as a server does that logs to stdout.
fn noisy(request: &DemoRequest) -> String {
    let noise = [
        "Server listening!",
        r#"{"level":"info","msg":"cache warm"}"#,
        "\x1b]0;gotcha\x07\x1b[2J",
    ];
    for line in noise {
        request.outbox.send(ServerOutput::Line(line.into()));
    }
    log_to_stderr("\x1b[33mwarning\x1b[0m: logs belong here, on stderr");
    "That was \x1b[1mloud\x1b[0m".to_owned()
}

fn log_each_level(request: &DemoRequest) -> String {
    let levels = request
        .log_level()
        .and_then(|lowest| LOG_LEVELS.get(lowest..))
        .unwrap_or_default();
    for level in levels {
        let data = format!("A message at level {level}");
        let params = json!({ "level": level, "logger": "demo", "data": data });
        notify(&request.outbox, "notifications/message", &params);
    }
    format!("Logged {} of {} levels", levels.len(), LOG_LEVELS.len())
}
