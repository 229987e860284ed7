//! Decides which of a host's servers go behind a proxy, and prepares those proxies.

use std::sync::Arc;
use std::time::SystemTime;

use futures_util::future::join_all;

use super::http_server::{HttpServer, WaitingProxy};
use super::overlay::{HostAdapter, HostCommand, ProxiedEntry, Route};
use crate::analysis::hosts::HostId;
use crate::cli::failure::CommandError;
use crate::cli::faults::FaultArgs;
use crate::cli::launch_facts;
use crate::cli::proxy_words::ProxyWords;
use crate::config::ConfiguredServer;
use crate::recording::redact::Redactor;
use crate::recording::{LaunchFacts, StartTime, TransportKind};
use crate::text;

/// What all proxies of one run have in common.
pub(super) struct ProxyRouter<'a> {
    pub(super) proxy: ProxyWords,
    pub(super) redactor: Option<Arc<Redactor>>,
    pub(super) faults: &'a FaultArgs,
    pub(super) host: HostId,
    pub(super) command: &'a HostCommand,
    pub(super) launch: LaunchFacts,
}

/// The servers that get a proxy, and the notes about those that do not.
#[derive(Default)]
pub(super) struct Routes {
    pub(super) proxied: Vec<ProxiedEntry>,
    /// The proxies of the HTTP servers among `proxied`, which run in this process.
    pub(super) http: Vec<WaitingProxy>,
    /// What the user should know before the host starts.
    pub(super) notes: Vec<String>,
}

impl ProxyRouter<'_> {
    /// Finds the route to each server, and adds the servers' names to the launch.
    pub(super) async fn route(
        &mut self,
        adapter: &dyn HostAdapter,
    ) -> Result<Routes, CommandError> {
        let mut found = adapter.servers();
        found
            .servers
            .retain(|server| !server.is_disabled && server.ignored.is_none());
        let mut routes = Routes {
            notes: found.errors,
            ..Routes::default()
        };
        let checks = found
            .servers
            .iter()
            .map(|server| self.check(adapter, server));
        let checks = join_all(checks).await;
        let mut accepted = Vec::new();
        let mut direct = Vec::new();
        for (server, check) in found.servers.into_iter().zip(checks) {
            match check {
                Ok(http) => {
                    self.launch.servers.push(server.name.clone());
                    accepted.push((server, http));
                }
                Err(reason) => direct.push((server.name, reason)),
            }
        }
        direct.extend(adapter.direct_servers());
        for (name, reason) in direct {
            routes.notes.push(format!(
                "{} gets no proxy and is not recorded, because {reason}",
                text::escape(&name)
            ));
            self.launch.direct.push(name);
        }
        // The checks may have taken a while, and that time must not count as the host's startup.
        self.launch.started = StartTime::at(SystemTime::now());
        for (server, http) in accepted {
            let launch = self.launch_for(&server);
            let route = match http {
                Some(http) => {
                    let real = http.url().clone();
                    let faults = self.faults.for_http()?;
                    let proxy = http.listen(launch, self.redactor.clone(), faults).await?;
                    let local = proxy.local_url.clone();
                    routes.http.push(proxy);
                    Route::Http { real, local }
                }
                None => Route::Stdio {
                    proxy: self.words_for(&server, &launch),
                },
            };
            routes.proxied.push(ProxiedEntry { server, route });
        }
        Ok(routes)
    }

    /// The error says why the server gets no proxy. A stdio server gives `Ok(None)`.
    async fn check(
        &self,
        adapter: &dyn HostAdapter,
        server: &ConfiguredServer,
    ) -> Result<Option<HttpServer>, String> {
        if let Some(obstacle) = adapter.obstacle(server) {
            return Err(obstacle);
        }
        // The host expands the variables of a command itself.
        if server.transport() == Some(TransportKind::Stdio) {
            return Ok(None);
        }
        let http = HttpServer::of(server, self.command)?;
        if adapter.replaces_urls() {
            http.check_needs_no_login(server).await?;
        }
        Ok(Some(http))
    }

    fn launch_for(&self, server: &ConfiguredServer) -> LaunchFacts {
        let mut launch = self.launch.clone();
        launch_facts::add_entry_settings(&mut launch, server);
        launch.prompt_at_start = launch_facts::has_prompt_at_start(self.host, &self.command.words);
        if self.host == HostId::ClaudeCode {
            let variables = &self.command.context.variables;
            launch_facts::add_claude_settings(&mut launch, self.command.options(), variables);
        }
        launch
    }

    fn words_for(&self, server: &ConfiguredServer, launch: &LaunchFacts) -> Vec<String> {
        if server.is_wrapped {
            let proxy = self.proxy.with_options_of(&server.written_words);
            proxy.for_server(&server.name, Some(launch))
        } else {
            self.proxy.for_server(&server.name, Some(launch))
        }
    }
}
