//! Gemini CLI has no flag or variable for servers that a user may set, so it gets the preload script.

use std::io;

use super::overlay::{HostAdapter, HostCommand, Overlay, ProxiedEntry};
use super::preload::{self, ScriptRuntime};
use crate::analysis::hosts::HostId;
use crate::config::{ConfiguredServer, ConfiguredServers, plugins};

pub(super) struct Gemini<'a> {
    command: &'a HostCommand,
}

impl<'a> Gemini<'a> {
    pub(super) fn new(command: &'a HostCommand) -> Self {
        Self { command }
    }
}

impl HostAdapter for Gemini<'_> {
    fn servers(&self) -> ConfiguredServers {
        let context = &self.command.context;
        let lists = self.command.values(&["-e", "--extensions"]);
        let names = lists.iter().flat_map(|list| list.split(','));
        let chosen: Vec<_> = names.map(str::trim).collect();
        let mut found = ConfiguredServers::of_host(HostId::Gemini, context);
        plugins::gemini::add_servers(&mut found, &chosen, context);
        found
    }

    fn obstacle(&self, server: &ConfiguredServer) -> Option<String> {
        preload::obstacle(server)
    }

    fn replaces_urls(&self) -> bool {
        false
    }

    fn overlay(&self, servers: &[ProxiedEntry]) -> io::Result<Overlay> {
        preload::overlay(ScriptRuntime::Node, self.command, servers)
    }
}
