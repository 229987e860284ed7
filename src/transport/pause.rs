//! Waits for a person, during which no budget runs.

use tokio::sync::watch;

/// The calls that a wait holds up, by their ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scope {
    Call(u64),
    /// Nothing says which call is waiting, so it may be any that had begun.
    CallsUpTo(u64),
}

impl Scope {
    /// Every call, and connecting too.
    pub(crate) const ALL: Self = Self::CallsUpTo(u64::MAX);

    pub(crate) fn covers(self, call: u64) -> bool {
        match self {
            Self::Call(only) => call == only,
            Self::CallsUpTo(last) => call <= last,
        }
    }
}

/// The waits in progress. Clones share them.
#[derive(Clone, Default)]
pub(crate) struct Pauses(watch::Sender<Vec<Scope>>);

/// One wait, until this is dropped.
pub(crate) struct Pause(Pauses, Scope);

impl Pauses {
    pub(crate) fn begin(&self, scope: Scope) -> Pause {
        self.0.send_modify(|scopes| scopes.push(scope));
        Pause(self.clone(), scope)
    }

    pub(crate) fn watch(&self) -> watch::Receiver<Vec<Scope>> {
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
