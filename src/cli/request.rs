//! `mcptick request`

use super::failure::{Failure, code};
use super::target::TargetArgs;
use super::{json_input, one_shot, output};
use crate::client::Request;
use crate::wire::Json;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The method, such as resources/read
    method: String,
    /// The params: a JSON object, @FILE, or @- for stdin
    #[arg(long, value_name = "JSON")]
    params: Option<String>,
    /// Print the result or error exactly as the server wrote it
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    target: TargetArgs,
}

pub(super) async fn run(args: Args) -> Result<(), Failure> {
    let params = json_input::object("--params", args.params.as_deref())?;
    let request = Request::with_params(&args.method, &params).map_err(Failure::usage)?;
    one_shot::run(&args.target, async |run| {
        let reply = match run.send(&args.method, request).await {
            Ok(reply) => reply,
            Err(error) => return Err(one_shot::print_error(error, args.json).await),
        };
        match Json::parse(reply.json()) {
            Ok(json) if !args.json => output::text(&json.pretty()).await?,
            _ => output::json(reply.json()).await?,
        }
        if reply.is_tool_error() {
            Err(Failure::new(code::REFUSED, "the tool reported an error"))
        } else {
            Ok(())
        }
    })
    .await
}
