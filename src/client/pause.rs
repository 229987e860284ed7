//! Waits for a person or an authorization server, during which no budget runs.

use tokio::sync::watch;

/// The calls that a wait holds up, by their ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Scope {
    Call(u64),
    /// Nothing says which call is waiting, so it may be any that had begun.
    CallsUpTo(u64),
}

impl Scope {
    /// Every call, and connecting too.
    pub(super) const ALL: Self = Self::CallsUpTo(u64::MAX);

    pub(super) fn covers(self, call: u64) -> bool {
        match self {
            Self::Call(only) => call == only,
            Self::CallsUpTo(last) => call <= last,
        }
    }
}

/// The waits in progress. Clones share them.
#[derive(Clone, Default)]
pub(super) struct Pauses(watch::Sender<Vec<Scope>>);

/// One wait, until this is dropped.
pub(super) struct Pause(Pauses, Scope);

impl Pauses {
    pub(super) fn begin(&self, scope: Scope) -> Pause {
        self.0.send_modify(|scopes| scopes.push(scope));
        Pause(self.clone(), scope)
    }

    pub(super) fn watch(&self) -> watch::Receiver<Vec<Scope>> {
        self.0.subscribe()
    }
}

impl Drop for Pause {
    fn drop(&mut self) {
        let Self(Pauses(scopes), own) = self;
        scopes.send_modify(|scopes| {
            scopes
                .iter()
                .position(|scope| scope == own)
                .into_iter()
                .for_each(|at| _ = scopes.swap_remove(at));
        });
    }
}
