//! How each host configures its servers: which files it reads, how it reads them, and what it
//! passes to a server's process.
//!
//! The facts about Claude Code 2.1.358, Codex 0.177.3, Gemini CLI 0.72.0 and opencode 1.19.5 were
//! measured on Linux on 2026-12-31, or read in those versions. The others are from documentation
//! and source code. `docs/servers.md` has them as tables.
//!
//! To add a host, give it a [`HostDialect`], its files in `sources`, and a rule in `environment`.

mod claude_approvals;
mod context;
mod dialect;
mod environment;
mod settings;
mod sources;
mod trust;

pub(crate) use self::claude_approvals::ClaudeApprovals;
pub(crate) use self::context::HostContext;
pub(super) use self::dialect::{HostDialect, VariableSyntax};
pub(crate) use self::environment::HostEnvironment;
pub(super) use self::environment::ignores_variable;
pub(super) use self::settings::HostSettings;
pub(super) use self::sources::ServerSource;
pub(crate) use self::sources::{ConfigScope, OPENCODE_CONTENT};
pub(super) use self::trust::{Trust, codex_projects};
