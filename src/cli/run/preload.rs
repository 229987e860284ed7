//! The overlay for a host that runs on Node or Bun: the script `preload.cjs`, loaded before the host.
//!
//! The host reads its own configs and makes its own choices. The script only changes what happens
//! when the host then starts a server's command, or fetches a server's URL.

use std::io;

use serde_json::json;

use super::overlay::{HostCommand, Overlay, ProxiedEntry, Route};
use crate::config::{ConfiguredServer, ResolvedServer};

const SCRIPT: &str = include_str!("preload.cjs");
/// The variable in which the script gets the routes.
const ROUTES: &str = "MCPTICK_ROUTES";

/// The program that runs a host's JavaScript.
#[derive(Clone, Copy)]
pub(super) enum ScriptRuntime {
    Node,
    Bun,
}

impl ScriptRuntime {
    fn options_variable(self) -> &'static str {
        match self {
            Self::Node => "NODE_OPTIONS",
            Self::Bun => "BUN_OPTIONS",
        }
    }

    /// A path as one word in that variable.
    fn quote(self, path: &str) -> String {
        match self {
            Self::Node => json!(path).to_string(),
            Self::Bun => path.replace('\\', "/").replace(' ', r"\ "),
        }
    }
}

/// The script knows a server by its command or URL, so those must be known in full.
pub(super) fn obstacle(server: &ConfiguredServer) -> Option<String> {
    let error = server.resolve().err()?;
    Some(format!("its entry cannot be used: {error}"))
}

pub(super) fn overlay(
    runtime: ScriptRuntime,
    command: &HostCommand,
    servers: &[ProxiedEntry],
) -> io::Result<Overlay> {
    let mut overlay = Overlay::default();
    if servers.is_empty() {
        return Ok(overlay);
    }
    let mut stdio = Vec::new();
    let mut http = Vec::new();
    for entry in servers {
        match (&entry.route, entry.server.resolve()) {
            (
                Route::Stdio { proxy },
                Ok(ResolvedServer::Stdio {
                    words, env, cwd, ..
                }),
            ) => {
                let words: Vec<_> = words.iter().map(|word| &word.value).collect();
                let cwd = cwd.to_string_lossy();
                stdio.push(json!({ "words": words, "env": env, "cwd": cwd, "proxy": proxy }));
            }
            (Route::Http { real, local }, _) => {
                http.push(json!({ "url": real.as_str(), "proxy": local.as_str() }));
            }
            (Route::Stdio { .. }, _) => {}
        }
    }
    let path = overlay.write_file(".cjs", SCRIPT)?;
    let variable = runtime.options_variable();
    let original = command.context.variables.get(variable);
    let option = format!("--require {}", runtime.quote(&path.to_string_lossy()));
    let options = match original {
        Some(original) => format!("{original} {option}"),
        None => option,
    };
    overlay.set_variable(variable, options);
    let routes =
        json!({ "variable": variable, "original": original, "stdio": stdio, "http": http });
    overlay.set_variable(ROUTES, routes.to_string());
    Ok(overlay)
}
