//! The servers that a host's plugins and extensions bring. Only `mcptick run` uses them.
//!
//! The facts were measured with the versions that `config/hosts` names.

pub(crate) mod claude_code;
pub(crate) mod codex;
pub(crate) mod gemini;
mod manifest;
pub(crate) mod opencode;
