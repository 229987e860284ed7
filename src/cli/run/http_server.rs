//! An HTTP server of the host: whether it can be proxied, and its proxy.

use std::io;
use std::net::Ipv4Addr;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::future::join_all;
use reqwest::StatusCode;
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use tokio::task::JoinHandle;
use url::{Position, Url};

use super::overlay::HostCommand;
use crate::cli::{output, proxy};
use crate::client::{Endpoint, Target};
use crate::config::{ConfiguredServer, ResolvedServer};
use crate::protocol::jsonrpc;
use crate::proxy::{FaultInjector, HttpProxy, RedactingRecorder};
use crate::recording::redact::{self, Redactor};
use crate::recording::{LaunchFacts, Recorder, RecordingMode, TransportKind};
use crate::transport::is_loopback;
use crate::transport::listener::Listener;

/// How long a server gets to say whether it needs a login. The host starts only after that.
const LOGIN_CHECK_LIMIT: Duration = Duration::from_secs(2);
/// The variables in which hosts are given more certificates to trust.
const CERTIFICATE_VARIABLES: [&str; 2] = ["NODE_EXTRA_CA_CERTS", "CODEX_CA_CERTIFICATE"];
const NEEDS_LOGIN: &str =
    "it uses the host's OAuth login, which only works at the server's own URL";

/// An HTTP server from the host's config, whose URL a proxy can use.
pub(super) struct HttpServer {
    endpoint: Endpoint,
    transport: TransportKind,
}

impl HttpServer {
    /// The error says why the server cannot be proxied.
    pub(super) fn of(server: &ConfiguredServer, command: &HostCommand) -> Result<Self, String> {
        let resolved = server
            .resolve()
            .map_err(|error| format!("its entry cannot be used: {error}"))?;
        let ResolvedServer::Http { url, transport, .. } = resolved else {
            return Err("its entry has no URL".to_owned());
        };
        let mut endpoint = Endpoint::new(&url.value)
            .map_err(|error| format!("its URL cannot be used: {error}"))?
            .known_as(&server.name, redact::url(&url.shown));
        if endpoint.has_authorization() {
            return Err("its URL has a user name".to_owned());
        }
        for name in CERTIFICATE_VARIABLES {
            // The hosts ignore a file that they cannot use.
            if let Some(Ok(pem)) = command.variable(name).map(std::fs::read) {
                endpoint = endpoint.clone().trust(&pem).unwrap_or(endpoint);
            }
        }
        Ok(Self {
            endpoint,
            transport: transport.unwrap_or(TransportKind::Http),
        })
    }

    pub(super) fn url(&self) -> &Url {
        &self.endpoint.url
    }

    /// Fails unless the server works without an OAuth login. A config file seldom says, so this
    /// asks the server in the two ways that the specification gives to a client.
    pub(super) async fn check_needs_no_login(
        &self,
        server: &ConfiguredServer,
    ) -> Result<(), String> {
        if server.has_oauth_settings() {
            return Err(NEEDS_LOGIN.to_owned());
        }
        if !server.may_need_login() {
            return Ok(());
        }
        let client = self.endpoint.client().map_err(|error| error.to_string())?;
        let url = self.url();
        let origin = &url[..Position::BeforePath];
        let metadata = format!("{origin}/.well-known/oauth-protected-resource");
        let ping = client
            .post(url.clone())
            .header(ACCEPT, "application/json, text/event-stream")
            .header(CONTENT_TYPE, "application/json")
            .body(jsonrpc::request(&0_u64.into(), "ping", None));
        let requests = [
            (ping, is_challenge as fn(&reqwest::Response) -> bool),
            (client.get(format!("{metadata}{}", url.path())), is_metadata),
            (client.get(metadata), is_metadata),
        ];
        let answers = join_all(requests.map(async |(request, means_login)| {
            let response = request.timeout(LOGIN_CHECK_LIMIT).send().await.ok()?;
            Some(means_login(&response))
        }))
        .await;
        if answers.contains(&Some(true)) {
            Err(NEEDS_LOGIN.to_owned())
        } else if answers.contains(&Some(false)) || is_loopback(url) {
            // A server on this machine that is stuck or down is what the user wants to see.
            Ok(())
        } else {
            Err("it did not answer when asked whether it needs an OAuth login".to_owned())
        }
    }

    /// Opens the proxy's port.
    pub(super) async fn listen(
        self,
        launch: LaunchFacts,
        redactor: Option<Arc<Redactor>>,
        faults: Option<FaultInjector>,
    ) -> io::Result<WaitingProxy> {
        let listener = Listener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let rest = &self.url()[Position::BeforePath..];
        let local_url = format!("http://{}{rest}", listener.address()?);
        Ok(WaitingProxy {
            local_url: local_url.parse().map_err(io::Error::other)?,
            server: self,
            listener,
            launch,
            redactor,
            faults,
        })
    }
}

fn is_challenge(response: &reqwest::Response) -> bool {
    response.status() == StatusCode::UNAUTHORIZED
}

/// Some servers answer every path with a web page or an event stream, so only JSON counts.
fn is_metadata(response: &reqwest::Response) -> bool {
    let content_type = response.headers().get(CONTENT_TYPE);
    response.status().is_success()
        && content_type.is_some_and(|value| value.as_bytes().starts_with(b"application/json"))
}

/// A proxy that has its port, and does not serve yet.
pub(super) struct WaitingProxy {
    pub(super) local_url: Url,
    server: HttpServer,
    listener: Listener,
    launch: LaunchFacts,
    redactor: Option<Arc<Redactor>>,
    faults: Option<FaultInjector>,
}

impl WaitingProxy {
    /// Serves in the background. The recording starts when the host first connects, as that of a
    /// stdio server starts when the host starts the server.
    pub(super) fn serve(mut self, host_pid: Option<u32>, directory: &Path) -> ServingProxy {
        self.launch.pid = host_pid;
        let directory = directory.to_owned();
        let recorder = Arc::new(OnceLock::new());
        let shared = Arc::clone(&recorder);
        let task = tokio::spawn(async move {
            self.listener.wait_for_client().await;
            match self.start(&directory, &shared) {
                Ok(proxy) => match proxy.serve(self.listener).await {},
                Err(error) => output::note(&format!("cannot start a proxy: {error}")),
            }
        });
        ServingProxy { task, recorder }
    }

    fn start(&self, directory: &Path, recorder: &OnceLock<Recorder>) -> io::Result<HttpProxy> {
        let mut header = Target::from(self.server.endpoint.clone()).header();
        header.mode = RecordingMode::Proxy;
        header.transport = self.server.transport;
        header.launch = Some(self.launch.clone());
        header.faults = self
            .faults
            .iter()
            .flat_map(FaultInjector::rule_texts)
            .collect();
        if let Some(redactor) = &self.redactor {
            redactor.header(&mut header);
        }
        let inner = proxy::create_recorder(Some(directory), &header)?;
        _ = recorder.set(inner.clone());
        // Every user of this machine can reach the proxy. So it adds nothing of the server's URL,
        // which may hold a key, to a request.
        let mut upstream = self.server.endpoint.clone();
        upstream.url.set_path("/");
        upstream.url.set_query(None);
        let redactor = self.redactor.clone();
        let proxy = HttpProxy::new(upstream, RedactingRecorder { inner, redactor })?;
        Ok(proxy.with_faults(self.faults.clone()))
    }
}

/// A proxy that runs in the background. It has no recorder until the host has connected.
pub(super) struct ServingProxy {
    task: JoinHandle<()>,
    recorder: Arc<OnceLock<Recorder>>,
}

impl ServingProxy {
    pub(super) fn finish(self) {
        self.task.abort();
        if let Some(recorder) = self.recorder.get() {
            proxy::end_recording(recorder, None);
        }
    }
}
