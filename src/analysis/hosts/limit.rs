//! One time limit of a host.

use std::time::Duration;

use super::source::Source;
use crate::protocol::{DISCOVER, INITIALIZE};
use crate::recording::TransportKind;

/// What a limit is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LimitKind {
    /// The answer to `server/discover`. When the limit passes, the client sends `initialize`.
    Probe,
    /// The time from the server's start to the end of the handshake.
    Start,
    /// The answer to `tools/list`.
    List,
    /// The answer to `tools/call`.
    Call,
    /// The head of the HTTP response to a request.
    ResponseHeaders,
    /// The answer to any request.
    AnyRequest,
}

/// What a progress notification does to a limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ProgressEffect {
    /// Each progress notification starts the limit again.
    Renews,
    /// Progress renews the limit only if the client's code asks for that.
    RenewsOnRequest,
    Ignored,
    Unknown,
}

/// The transports on which a limit applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Transports {
    All,
    Stdio,
    Http,
}

/// A default time limit of a host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Limit {
    pub(crate) kind: LimitKind,
    pub(crate) length: Duration,
    /// The host's setting that changes the limit.
    pub(crate) setting: Option<&'static str>,
    pub(crate) progress: ProgressEffect,
    /// Whether only some versions have the limit. Such a limit can explain a timeout that has
    /// happened, but is not used to predict one.
    pub(crate) is_in_other_versions: bool,
    /// How often the host checks the limit, if the host uses no timer. Such a host sends no cancel.
    pub(crate) checked_every: Option<Duration>,
    pub(crate) source: Source,
    pub(super) transports: Transports,
}

impl Limit {
    pub(super) const fn new(kind: LimitKind, seconds: u64, source: Source) -> Self {
        Self {
            kind,
            length: Duration::from_secs(seconds),
            setting: None,
            progress: ProgressEffect::Unknown,
            is_in_other_versions: false,
            checked_every: None,
            source,
            transports: Transports::All,
        }
    }

    pub(super) const fn set_by(mut self, setting: &'static str) -> Self {
        self.setting = Some(setting);
        self
    }

    pub(super) const fn with_progress(mut self, effect: ProgressEffect) -> Self {
        self.progress = effect;
        self
    }

    pub(super) const fn only_on(mut self, transports: Transports) -> Self {
        self.transports = transports;
        self
    }

    pub(super) const fn checked_every(mut self, seconds: u64) -> Self {
        self.checked_every = Some(Duration::from_secs(seconds));
        self
    }

    pub(super) const fn in_other_versions(mut self) -> Self {
        self.is_in_other_versions = true;
        self
    }

    pub(super) fn applies_on(&self, transport: TransportKind) -> bool {
        match self.transports {
            Transports::All => true,
            Transports::Stdio => transport == TransportKind::Stdio,
            Transports::Http => transport != TransportKind::Stdio,
        }
    }

    pub(super) fn applies_to(&self, method: &str) -> bool {
        match self.kind {
            LimitKind::Probe => method == DISCOVER,
            LimitKind::Start => matches!(method, INITIALIZE | DISCOVER),
            LimitKind::List => method == "tools/list",
            LimitKind::Call => method == "tools/call",
            LimitKind::ResponseHeaders | LimitKind::AnyRequest => true,
        }
    }

    /// What the limit is for. It follows the length in a sentence, as in "60s for a call".
    pub(crate) fn purpose(&self) -> &'static str {
        match self.kind {
            LimitKind::Probe => "for the probe",
            LimitKind::Start => "to start",
            LimitKind::List => "for the list of tools",
            LimitKind::Call if self.progress == ProgressEffect::Renews => "without progress",
            LimitKind::Call => "for a call",
            LimitKind::ResponseHeaders => "for the response headers",
            LimitKind::AnyRequest => "for a request",
        }
    }
}
