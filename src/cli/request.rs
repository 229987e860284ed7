//! `mcptick request`: sends one request with any method, and prints its result.

use std::ops::ControlFlow;

use serde_json::Value;

use super::failure::{CommandError, code};
use super::one_shot::OneShotArgs;
use super::{json_input, one_shot, output};
use crate::client::{Notification, Request};
use crate::protocol::{Json, LISTEN};

#[derive(clap::Args)]
pub(super) struct RequestArgs {
    /// The method, such as resources/read
    method: String,
    /// The params: a JSON object, @FILE, or @- for stdin
    #[arg(long, value_name = "JSON")]
    params: Option<String>,
    /// Print the result or error exactly as the server wrote it
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    common: OneShotArgs,
}

pub(super) async fn run(args: RequestArgs) -> Result<(), CommandError> {
    let params = json_input::object("--params", args.params.as_deref())?;
    let request = Request::with_params(&args.method, &params).map_err(CommandError::usage)?;
    one_shot::run(&args.common, async |client| {
        let answer = match args.method.as_str() {
            LISTEN => match client.listen(request, print_notification).await {
                ControlFlow::Continue(answer) => answer,
                ControlFlow::Break(printed) => return printed,
            },
            method => client.send(method, request).await,
        };
        let reply = match answer {
            Ok(reply) => reply,
            Err(error) => return Err(one_shot::print_error(error, args.json).await),
        };
        match Json::parse(reply.json()) {
            Ok(json) if !args.json => output::text(&json.pretty()).await?,
            _ => output::json(reply.json()).await?,
        }
        if reply.is_tool_error() {
            Err(CommandError::new(
                code::REFUSED,
                "the tool reported an error",
            ))
        } else {
            Ok(())
        }
    })
    .await
}

/// Prints a notification of a listen as a line of JSON. Stops the listen once stdout takes no more.
async fn print_notification(notification: Notification) -> ControlFlow<Result<(), CommandError>> {
    let method = Value::from(notification.method);
    let params = match notification.params {
        Some(params) => params.view().compact(),
        None => "{}".to_owned(),
    };
    let line = format!(r#"{{"method":{method},"params":{params}}}"#);
    match output::json_of_many(&line).await {
        Ok(ControlFlow::Continue(())) => ControlFlow::Continue(()),
        Ok(ControlFlow::Break(())) => ControlFlow::Break(Ok(())),
        Err(failure) => ControlFlow::Break(Err(failure)),
    }
}
