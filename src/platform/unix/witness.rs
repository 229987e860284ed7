//! Finds out whether a signal was sent to our whole process group, or to this process alone.
//!
//! The system does not tell the receiver. So a second process in the group, the witness, reports
//! each signal that it gets. Nobody has a reason to signal that process alone.

use std::io;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{self, Pid, Signal};
use tokio::io::{AsyncBufReadExt as _, BufReader, Lines};
use tokio::process::ChildStdout;
use tokio::time::{Instant, timeout};

use super::helper::HelperScript;
use super::signals::RELAYED;

/// Prints the number of each signal, and answers each line with an empty one. A signal that came
/// before a line is always printed before the answer to that line.
const SCRIPT: &str = r#"
for signal; do trap "echo $signal; interrupted=yes" "$signal"; done
while :; do
  interrupted=
  if read -r _; then echo; elif [ -z "$interrupted" ]; then exit; fi
done
"#;
/// Only a witness that has been stopped takes this long.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(2);
/// Signals in quick succession can reach us as one. The witness then has more reports than we
/// have signals. They expire after this time, so that they do not count for a later signal.
const REPORT_LIFETIME: Duration = Duration::from_millis(250);

/// The second process in our process group, and the signals that it has reported.
pub(super) struct GroupWitness {
    helper: HelperScript,
    output: Lines<BufReader<ChildStdout>>,
    /// How many of our lines the script has not answered yet.
    unanswered: usize,
    /// The signals that the witness got and nobody has asked about, and when we read of each.
    reports: Vec<(i32, Instant)>,
}

impl GroupWitness {
    /// Returns once the witness is listening.
    pub(super) async fn start() -> io::Result<Self> {
        let mut command = HelperScript::command("signal-witness", SCRIPT);
        command
            .args(RELAYED.map(|signal| signal.as_raw().to_string()))
            .stdout(Stdio::piped());
        let mut helper = HelperScript::spawn(&mut command)?;
        let stdout = helper.0.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
        let output = BufReader::new(ChildStdout::from_std(stdout)?).lines();
        let mut witness = Self {
            helper,
            output,
            unanswered: 0,
            reports: Vec::new(),
        };
        _ = timeout(ANSWER_TIMEOUT, witness.collect_reports()).await;
        Ok(witness)
    }

    /// Whether the whole group got `signal`, which this process has just received.
    async fn group_received(&mut self, signal: i32) -> bool {
        self.reports
            .retain(|(_, read_at)| read_at.elapsed() < REPORT_LIFETIME);
        // Without an answer the signal is forwarded: twice is better than never.
        _ = timeout(ANSWER_TIMEOUT, self.collect_reports()).await;
        let position = self
            .reports
            .iter()
            .position(|(reported, _)| *reported == signal);
        if let Some(position) = position {
            self.reports.remove(position);
        }
        position.is_some()
    }

    /// Reads the reports of all signals that the witness has received up to now.
    async fn collect_reports(&mut self) -> io::Result<()> {
        let stdin = self
            .helper
            .0
            .stdin
            .as_mut()
            .ok_or(io::ErrorKind::BrokenPipe)?;
        io::Write::write_all(stdin, b"\n")?;
        self.unanswered += 1;
        while self.unanswered > 0 {
            let line = self
                .output
                .next_line()
                .await?
                .ok_or(io::ErrorKind::UnexpectedEof)?;
            match line.parse() {
                Ok(signal) => self.reports.push((signal, Instant::now())),
                Err(_) => self.unanswered -= 1,
            }
        }
        Ok(())
    }
}

/// Gives a child a signal that we have received, unless the child has received it too.
pub(super) async fn forward(witness: &mut Option<GroupWitness>, number: i32, child: Option<Pid>) {
    let was_for_group = match witness {
        Some(witness) => witness.group_received(number).await,
        None => false,
    };
    let (Some(pid), Some(signal)) = (child, Signal::from_named_raw(number)) else {
        return;
    };
    // Some launchers, such as `timeout`, move to a group of their own. `getpgid` cannot be used:
    // it panics for a group whose leader is outside our PID namespace.
    let has_own_group = process::test_kill_process_group(pid) != Err(rustix::io::Errno::SRCH);
    if !was_for_group || has_own_group {
        // This fails only when the child is already gone.
        _ = process::kill_process(pid, signal);
    }
}
