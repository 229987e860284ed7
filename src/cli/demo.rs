//! `mcptick demo`

use super::failure::Failure;
use super::session_args::SessionArgs;
use super::{connect, listen, open, output};
use crate::client::Command;
use crate::demo;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Only be the server, on stdin and stdout
    #[arg(long, conflicts_with = "SessionArgs")]
    serve: bool,
    /// Only be the server, over HTTP at PORT or HOST:PORT; port 0 picks a free one
    #[arg(long, value_name = "ADDR", conflicts_with = "SessionArgs", value_parser = listen::address)]
    listen: Option<String>,
    #[command(flatten)]
    session: SessionArgs,
}

pub(super) async fn run(args: Args) -> Result<(), Failure> {
    if let Some(address) = &args.listen {
        return listen(address).await;
    }
    if args.serve {
        return match demo::serve_stdio().await? {
            0 => Ok(()),
            code => Err(Failure::new(code, "")),
        };
    }
    open::require_terminal("demo", "try `mcptick list -- mcptick demo --serve`")?;
    let server = Command::new(std::env::current_exe()?).args(["demo", "--serve"]);
    connect::operate(server.into(), args.session.options()?, &args.session, demo::opening()).await
}

async fn listen(address: &str) -> Result<(), Failure> {
    let listener = listen::bind(address).await?;
    output::text(&format!("http://{}/mcp", listener.address()?)).await?;
    match demo::serve_http(listener).await {}
}
