//! The demo server's tools.

use std::io::Write as _;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::sleep;

use super::server::{Job, Output, Refusal};
use crate::wire::code;

const STAGES: [&str; 5] = ["fetching", "parsing", "indexing", "rendering", "publishing"];
const STEPS: u32 = 20;

pub(super) fn definitions() -> Vec<Value> {
    let tool = |name: &str, description: &str, properties: Value, required: &[&str]| {
        let schema = json!({ "type": "object", "properties": properties, "required": required });
        json!({ "name": name, "description": description, "inputSchema": schema })
    };
    let number = |description: &str, default: u32| json!({ "type": "number", "description": description, "default": default });
    vec![
        tool(
            "echo",
            "Answers at once with the text that it was given.",
            json!({ "text": { "type": "string", "description": "What to say back" } }),
            &["text"],
        ),
        tool(
            "build-report",
            "Works slowly, reports its progress, and stops when it is cancelled.",
            json!({ "seconds": number("How long to work", 10) }),
            &[],
        ),
        tool(
            "slow-sum",
            "Ignores cancellation. Cancel it, and its answer comes late.",
            json!({
                "a": number("The first term", 2),
                "b": number("The second term", 3),
                "seconds": number("How long to think", 3),
            }),
            &[],
        ),
        tool("hang", "Never answers. Only a cancel or a deadline ends it.", json!({}), &[]),
        tool(
            "fail",
            "Fails, as a tool (isError) or as a request (a JSON-RPC error).",
            json!({ "as": { "type": "string", "enum": ["tool", "request"], "default": "tool" } }),
            &[],
        ),
        tool("noisy", "Prints logs and terminal escapes on stdout, then answers.", json!({}), &[]),
        tool(
            "big",
            "Answers with one very large message.",
            json!({ "megabytes": number("How large, up to 100", 20) }),
            &[],
        ),
        tool("crash", "Exits in mid-call, orphaning whatever is in flight.", json!({}), &[]),
    ]
}

/// Runs a `tools/call`; `None` if it ends without an answer.
pub(super) async fn call(job: &Job) -> Option<Result<Value, Refusal>> {
    let arguments = &job.params["arguments"];
    let number = |name: &str, default: f64| arguments[name].as_f64().unwrap_or(default);
    let seconds = |default| Duration::from_secs_f64(number("seconds", default).clamp(0.0, 1e6));
    let text = match job.params["name"].as_str().unwrap_or_default() {
        "echo" => match arguments["text"].as_str() {
            Some(text) => text.to_owned(),
            None => return Some(Ok(content("echo needs the argument `text`, a string", true))),
        },
        "build-report" => build_report(job, seconds(10.0)).await?,
        "slow-sum" => {
            sleep(seconds(3.0)).await;
            (number("a", 2.0) + number("b", 3.0)).to_string()
        }
        "hang" => {
            job.cancelled.cancelled().await;
            return None;
        }
        "fail" if arguments["as"] == "request" => {
            return Some(Err(Refusal(code::INTERNAL_ERROR, "The database is locked".to_owned())));
        }
        "fail" => return Some(Ok(content("The disk quota is used up", true))),
        "noisy" => {
            let noise = [
                "Server listening!",
                r#"{"level":"info","msg":"cache warm"}"#,
                "\x1b]0;gotcha\x07\x1b[2J",
            ];
            noise.into_iter().for_each(|line| _ = job.outbox.send(Output::Line(line.to_owned())));
            log("\x1b[33mwarning\x1b[0m: logs belong here, on stderr");
            "That was \x1b[1mloud\x1b[0m".to_owned()
        }
        "big" => {
            "0123456789".repeat((number("megabytes", 20.0).clamp(0.0, 100.0) * 1e5) as usize)
                + " end"
        }
        "crash" => {
            log("fatal: index out of range in report cache");
            _ = job.outbox.send(Output::Exit(3));
            return None;
        }
        name => return Some(Err(Refusal(code::INVALID_PARAMS, format!("Unknown tool: {name}")))),
    };
    Some(Ok(content(&text, false)))
}

async fn build_report(job: &Job, total: Duration) -> Option<String> {
    log("build-report: started");
    for done in 1..=STEPS {
        if job.cancelled.run_until_cancelled(sleep(total / STEPS)).await.is_none() {
            log("build-report: cancelled");
            return None;
        }
        job.report_progress(
            done,
            STEPS,
            STAGES[(done - 1) as usize * STAGES.len() / STEPS as usize],
        );
    }
    Some("The report is ready".to_owned())
}

fn content(text: &str, is_error: bool) -> Value {
    json!({ "content": [{ "type": "text", "text": text }], "isError": is_error })
}

fn log(line: &str) {
    _ = writeln!(std::io::stderr(), "{line}");
}
