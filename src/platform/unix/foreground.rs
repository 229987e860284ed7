//! A child that has our terminal. This process only waits for it, and passes signals on.

use std::io;
use std::process::ExitStatus;

use rustix::process::{self, Pid, Signal, WaitId, WaitIdOptions};
use tokio::process::Command;
use tokio::signal::unix::{self, SignalKind};

use super::relay::spawn_dependent;
use super::signals::Signals;
use super::witness::{self, GroupWitness};
use crate::platform::Child;

/// A child in our own process group, with our standard streams. It gets each signal that is sent
/// to us exactly once. On Linux it is killed if we are.
pub(crate) struct ForegroundChild {
    child: Child,
    witness: Option<GroupWitness>,
    signals: Signals,
    child_changes: unix::Signal,
}

impl ForegroundChild {
    pub(crate) async fn spawn(command: Command) -> io::Result<Self> {
        Ok(Self {
            witness: GroupWitness::start().await.ok(),
            signals: Signals::relayed()?,
            child_changes: unix::signal(SignalKind::child())?,
            child: spawn_dependent(command)?,
        })
    }

    pub(crate) fn id(&self) -> Option<u32> {
        self.child.id()
    }

    /// Passes signals on until the child has exited.
    pub(crate) async fn wait(&mut self) -> io::Result<ExitStatus> {
        let pid = self
            .id()
            .and_then(|pid| Pid::from_raw(pid.try_into().ok()?));
        loop {
            tokio::select! {
                status = self.child.wait() => return status,
                signal = self.signals.next() => witness::forward(&mut self.witness, signal, pid).await,
                _ = self.child_changes.recv() => follow_stop(pid),
            }
        }
    }
}

/// A program that reads Ctrl-Z as a key may stop only itself. The shell waits for this process, or
/// for a launcher such as `npx`. So the whole group stops, and the child continues when we do.
fn follow_stop(child: Option<Pid>) {
    let Some(child) = child else { return };
    let options = WaitIdOptions::STOPPED | WaitIdOptions::NOHANG;
    if let Ok(Some(status)) = process::waitid(WaitId::Pid(child), options)
        && status.stopping_signal() == Some(Signal::TSTP.as_raw())
    {
        _ = process::kill_current_process_group(Signal::TSTP);
        _ = process::kill_process(child, Signal::CONT);
    }
}
