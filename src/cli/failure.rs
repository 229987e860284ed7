//! Exit codes, and messages that name the cause and the way out.

use std::fmt::Display;
use std::io;
use std::process::ExitCode;

use super::output;
use crate::client::{CallError, ConnectError, Protocol};

/// The exit codes are a contract.
pub(super) mod code {
    pub(in crate::cli) const REFUSED: u8 = 1;
    pub(in crate::cli) const USAGE: u8 = 2;
    pub(in crate::cli) const NO_CONNECTION: u8 = 3;
    pub(in crate::cli) const DEADLINE: u8 = 4;
    pub(in crate::cli) const INTERRUPTED: u8 = 130;
}

/// Why the program ends with a code other than 0.
#[derive(Debug)]
pub(super) struct Failure {
    pub(super) code: u8,
    /// Empty if all has been said.
    pub(super) message: String,
}

impl Failure {
    pub(super) fn new(code: u8, message: impl Display) -> Self {
        Self { code, message: message.to_string() }
    }

    pub(super) fn usage(message: impl Display) -> Self {
        Self::new(code::USAGE, message)
    }

    /// A signal during shutdown ends the runtime, and that kills the server.
    pub(super) fn impatience() -> Self {
        Self::new(code::INTERRUPTED, "interrupted while stopping the server, so it was killed")
    }

    pub(super) fn report(self) -> ExitCode {
        if !self.message.is_empty() {
            output::note(&self.message);
        }
        self.code.into()
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::usage(error)
    }
}

impl From<ConnectError> for Failure {
    fn from(error: ConnectError) -> Self {
        let advice = match &error {
            ConnectError::Interrupted => return Self::new(code::INTERRUPTED, error),
            ConnectError::Record(_) => return Self::usage(error),
            ConnectError::Spawn(_) => "",
            ConnectError::Lost(_) => {
                "\nRun the command by itself to check that it starts an MCP server on stdio."
            }
            ConnectError::TimedOut { was_listening: true, .. } => {
                "\nIf it is only slow, raise --connect-timeout. If it is old, try --protocol legacy."
            }
            ConnectError::TimedOut { .. } => {
                "\nIf it is only slow to start, raise --connect-timeout. Does it need an argument to use stdio?"
            }
            ConnectError::NoCommonRevision { wanted: Protocol::Auto, .. } => {
                "\nmcptick speaks 2024-11-05 to 2025-11-25 after initialize, and 2026-07-28 without it."
            }
            ConnectError::NoCommonRevision { .. } | ConnectError::Refused { .. } => {
                "\nChoose another --protocol, or leave it on auto."
            }
        };
        Self::new(code::NO_CONNECTION, format!("{error}{advice}"))
    }
}

impl From<CallError> for Failure {
    fn from(error: CallError) -> Self {
        match error {
            CallError::Rpc(_) => Self::new(code::REFUSED, error),
            CallError::Cancelled => Self::new(code::INTERRUPTED, error),
            CallError::TimedOut(_) => {
                Self::new(code::DEADLINE, format!("{error}; --deadline allows more time"))
            }
            CallError::Lost(_) => Self::new(code::NO_CONNECTION, error),
        }
    }
}
