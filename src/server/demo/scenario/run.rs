//! Running a scenario: starting the proxy, and playing both sides of the script through it.

use std::io;
use std::path::Path;
use std::process::Stdio;

use tokio::io::AsyncBufReadExt as _;
use tokio::process::Command;

use super::error::ScenarioError;
use super::incidents::{Scenario, ScenarioServer};
use super::process::{stdout_of, terminate};
use super::script::ScenarioScript;
use super::{http, stdio};
use crate::platform::{Child, relay};
use crate::transport::listener::Listener;

/// A running `mcptick proxy`, and the script that is to pass through it.
pub(crate) struct ScenarioRun {
    proxy: Child,
    script: ScenarioScript,
    /// Where the server of an HTTP scenario listens. A stdio server is the proxy's child instead.
    listener: Option<Listener>,
}

impl ScenarioRun {
    /// Starts the proxy of one server, which will create `recording`.
    pub(crate) async fn start(
        scenario: Scenario,
        server: ScenarioServer,
        speed: f64,
        recording: &Path,
    ) -> io::Result<Self> {
        let program = std::env::current_exe()?;
        let mut proxy = Command::new(&program);
        proxy
            .args(["proxy", "--name", server.name, "--record"])
            .arg(std::path::absolute(recording)?);
        let mut listener = None;
        if server.is_over_http {
            let address = listener
                .insert(Listener::bind("127.0.0.1:0").await?)
                .address()?;
            proxy.args(["--listen", "0", &format!("http://{address}/mcp")]);
            proxy.env("NO_PROXY", address.ip().to_string());
        } else {
            // Found through PATH, so that the recording doesn't say where the program is installed.
            proxy.env("PATH", program.parent().unwrap_or(&program));
            proxy.arg("--").args(program.file_name());
            proxy.args([
                "demo",
                "--serve",
                "--scenario",
                scenario.name,
                "--speed",
                &speed.to_string(),
            ]);
            if scenario.servers.len() > 1 {
                proxy.args(["--server", server.name]);
            }
        }
        proxy
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .kill_on_drop(true);
        Ok(Self {
            proxy: relay::spawn_dependent(proxy)?,
            script: ScenarioScript::new((server.steps)(), speed),
            listener,
        })
    }

    /// Plays only the server's side, on stdin and stdout. The proxy of a stdio scenario starts this.
    pub(crate) async fn serve_stdio(
        server: ScenarioServer,
        speed: f64,
    ) -> Result<(), ScenarioError> {
        if server.is_over_http {
            return Err(ScenarioError::NotOnStdio(server.name));
        }
        stdio::server(ScenarioScript::new((server.steps)(), speed)).await
    }

    /// Plays the script until it ends or `stop` completes. Afterwards the proxy and the server
    /// have exited.
    pub(crate) async fn play(self, stop: impl Future<Output = ()>) -> Result<(), ScenarioError> {
        let Self {
            mut proxy,
            script,
            listener,
        } = self;
        let played = {
            let both_sides = async {
                let Some(listener) = listener else {
                    return stdio::client(script, &mut proxy).await;
                };
                let mut url = String::new();
                stdout_of(&mut proxy)?.read_line(&mut url).await?;
                let clients = http::clients(script.clone(), url.trim());
                tokio::try_join!(clients, http::server(script, listener)).map(drop)
            };
            tokio::select! {
                // Ctrl-C reaches the proxy too, and the exit of the proxy is then not an error.
                biased;
                () = stop => Ok(()),
                played = both_sides => played,
            }
        };
        terminate(&mut proxy).await?;
        played
    }
}
