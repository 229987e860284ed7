//! Gemini CLI has no flag or variable for servers that a user may set, so it gets the preload script.

use std::io;

use super::overlay::{HostAdapter, HostCommand, Overlay, ProxiedEntry};
use super::preload::{self, ScriptRuntime};
use crate::analysis::hosts::HostId;
use crate::config::{ConfiguredServer, ConfiguredServers};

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
        ConfiguredServers::of_host(HostId::Gemini, &self.command.context)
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
