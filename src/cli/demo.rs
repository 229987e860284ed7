//! `mcptick demo`

use std::io;

use super::failure::Failure;
use super::session_args::SessionArgs;
use super::{connect, open, output};
use crate::client::Command;
use crate::demo;
use crate::transport::listener::Listener;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Only be the server, on stdin and stdout
    #[arg(long, conflicts_with = "SessionArgs")]
    serve: bool,
    /// Only be the server, over HTTP at PORT or HOST:PORT; port 0 picks a free one
    #[arg(long, value_name = "ADDR", conflicts_with = "SessionArgs", value_parser = address)]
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
    let listener = Listener::bind(address).await.map_err(|error| {
        let is_taken = error.kind() == io::ErrorKind::AddrInUse;
        let advice = if is_taken { "\n`--listen 0` picks a free port." } else { "" };
        Failure::usage(format!("cannot listen on {address}: {error}{advice}"))
    })?;
    output::text(&format!("http://{}/mcp", listener.address()?)).await?;
    match demo::serve_http(listener).await {}
}

fn address(text: &str) -> Result<String, &'static str> {
    let (host, port) = text.rsplit_once(':').unwrap_or(("127.0.0.1", text));
    match port.parse::<u16>() {
        Ok(port) if !host.is_empty() && !host.contains('/') => Ok(format!("{host}:{port}")),
        _ => Err("expected PORT or HOST:PORT, such as 8080 or localhost:8080"),
    }
}
