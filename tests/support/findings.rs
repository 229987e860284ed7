//! What `mcptick check` says of a recording.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{MCPTICK, Sandbox};

#[derive(Debug, Deserialize)]
pub(crate) struct Finding {
    pub(crate) rule: String,
    severity: String,
    pub(crate) side: Option<String>,
    pub(crate) message: String,
}

/// A finding that a test expects, because a peer or the test itself misbehaves.
pub(super) struct ToleratedFinding {
    rule: String,
    /// The end of the recording's path, without `.jsonl`. An empty text matches any recording.
    file: String,
    reason: String,
}

impl ToleratedFinding {
    fn explains(&self, finding: &Finding, recording: &Path) -> bool {
        self.rule == finding.rule && recording.with_extension("").ends_with(&self.file)
    }
}

impl Sandbox {
    /// Names a rule that the recordings here may break, and says why that is not a false alarm.
    pub(crate) fn tolerate(&self, rule: &str, reason: &str) {
        self.tolerate_in("", rule, reason);
    }

    /// Like `tolerate`, for one recording.
    pub(crate) fn tolerate_in(&self, file: &str, rule: &str, reason: &str) {
        let [file, rule, reason] = [file, rule, reason].map(str::to_owned);
        self.tolerated_findings
            .lock()
            .push(ToleratedFinding { rule, file, reason });
    }

    /// The warnings and errors in a recording.
    #[track_caller]
    pub(crate) fn findings(&self, recording: &Path) -> Vec<Finding> {
        #[derive(Deserialize)]
        struct Report {
            findings: Vec<Finding>,
        }
        let mut check = self.program(MCPTICK);
        let output = check
            .args(["check", "--format", "json"])
            .arg(recording)
            .output()
            .unwrap();
        assert!(matches!(output.status.code(), Some(0 | 1)), "{output:?}");
        let Report { mut findings } = serde_json::from_slice(&output.stdout).unwrap();
        findings.retain(|finding| finding.severity != "info");
        findings
    }

    /// Checks every recording here. One that fails is kept under `target/tmp`.
    pub(super) fn assert_only_tolerated_findings(&self) {
        let tolerated_findings = self.tolerated_findings.lock();
        let mut complaints = Vec::new();
        for recording in recordings_under(&self.path("")) {
            let mut unexplained = Vec::new();
            for finding in self.findings(&recording) {
                match tolerated_findings
                    .iter()
                    .find(|tolerated| tolerated.explains(&finding, &recording))
                {
                    Some(ToleratedFinding { rule, reason, .. }) => {
                        println!("{rule}, as expected: {reason}")
                    }
                    None => unexplained.push(format!("  {}: {}", finding.rule, finding.message)),
                }
            }
            if !unexplained.is_empty() {
                complaints.push(keep(&recording).display().to_string());
                complaints.extend(unexplained);
            }
        }
        assert!(
            complaints.is_empty(),
            "false alarms or new faults:\n{}",
            complaints.join("\n")
        );
    }
}

fn recordings_under(directory: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in fs::read_dir(directory).unwrap().map(Result::unwrap) {
        if entry.file_type().unwrap().is_dir() {
            found.extend(recordings_under(&entry.path()));
        } else if entry
            .path()
            .extension()
            .is_some_and(|extension| extension == "jsonl")
        {
            found.push(entry.path());
        }
    }
    found
}

/// Copies a recording out of its sandbox, and returns the path of the copy.
fn keep(recording: &Path) -> PathBuf {
    let test = std::thread::current()
        .name()
        .unwrap_or_default()
        .replace("::", "-");
    let name = recording.file_name().unwrap().display();
    let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{test}-{name}"));
    fs::copy(recording, &kept).unwrap();
    kept
}
