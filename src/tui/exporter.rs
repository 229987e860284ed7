//! Exports the session as `mcptick export` does, on another thread, because that can take seconds.

use std::fs::File;
use std::io::{BufWriter, Write as _};
use std::path::{Path, PathBuf};
use std::thread::JoinHandle;

use super::scene::Scene;
use super::theme::StyleRole;
use crate::analysis::export::{
    ExportError, ExportFormat, FormatOptions, RedactedRecording, RowSelection, SessionExcerpt,
};
use crate::analysis::launch::siblings;
use crate::analysis::loaded::{self, RecordingSnapshot};
use crate::analysis::model::CallId;
use crate::recording::redact::{Credentials, Redactor};
use crate::{config, text};

/// What the user wants to export.
#[derive(Clone)]
pub(super) struct ExportRequest {
    /// If `None`, the extension of the file decides.
    pub(super) format: Option<ExportFormat>,
    /// The timeline's filter.
    pub(super) filter: String,
    /// For a test file, the only call to export.
    pub(super) only_call: Option<CallId>,
}

/// An export whose file has been created.
pub(super) struct ExportJob {
    pub(super) format: ExportFormat,
    pub(super) selection: RowSelection,
    pub(super) only_call: Option<CallId>,
    pub(super) file: File,
    pub(super) path: PathBuf,
}

/// A line for the footer that says how an export ended.
type ExportNotice = (StyleRole, String);

/// Runs the exports of one session.
#[derive(Default)]
pub(super) struct Exporter {
    /// The session's recording, if that is a file with a name.
    pub(super) recording: Option<PathBuf>,
    pub(super) credentials: Credentials,
    thread: Option<JoinHandle<ExportNotice>>,
}

impl Exporter {
    /// Exports the events that the session has now. No other export may be running.
    pub(super) fn start(&mut self, job: ExportJob, scene: &Scene) {
        let snapshot = scene.snapshot();
        let recording = self.recording.clone();
        let credentials = self.credentials.clone();
        self.thread = Some(std::thread::spawn(move || {
            let path = job.path.clone();
            match job.write(snapshot, recording.as_deref(), &credentials) {
                Ok(redaction) => (
                    StyleRole::Ok,
                    format!("Exported, {redaction}: {}", path.display()),
                ),
                Err(error) => {
                    _ = std::fs::remove_file(&path);
                    (StyleRole::Error, format!("Not exported: {error}"))
                }
            }
        }));
    }

    pub(super) fn is_running(&self) -> bool {
        self.thread.is_some()
    }

    /// Returns the notice once, when the export has ended.
    pub(super) fn finished(&mut self) -> Option<ExportNotice> {
        let thread = self.thread.take_if(|thread| thread.is_finished())?;
        thread.join().ok()
    }
}

/// Waits for a running export, so that quitting does not leave half a file.
impl Drop for Exporter {
    fn drop(&mut self) {
        if let Some(thread) = self.thread.take() {
            _ = thread.join();
        }
    }
}

impl ExportJob {
    /// Writes the file, and returns a few words on what was redacted.
    fn write(
        self,
        snapshot: RecordingSnapshot,
        recording: Option<&Path>,
        credentials: &Credentials,
    ) -> Result<String, ExportError> {
        let name = recording.map_or("a session".into(), Path::to_string_lossy);
        let exact = snapshot.read(name.into_owned());
        let mut redacted = None;
        if self.format.is_redacted_by_default() {
            let redactor = Redactor::new(&[], Vec::new())
                .with_environment()
                .with_credentials(credentials);
            redacted = Some(RedactedRecording::new(&exact, redactor)?);
        }
        let mut excerpt = SessionExcerpt::new(&exact, redacted.as_ref(), &self.selection)?;
        if self.format.shows_launch()
            && let Some(recording) = recording
        {
            excerpt = excerpt.with_siblings(loaded::launch_members(&siblings(recording)));
        }
        let options = FormatOptions {
            only_call: self.only_call,
            directories: config::portable_directories(),
            ..FormatOptions::default()
        };
        let mut out = BufWriter::new(self.file);
        // Only a test file has notes. The TUI has no room for them, so they become comments.
        for note in self.format.write(&exact, &excerpt, &options, &mut out)? {
            writeln!(out, "\n# Note: {note}.")?;
        }
        out.flush()?;
        Ok(match &redacted {
            Some(redacted) => {
                let values = text::count(redacted.replaced_values, "value");
                format!("with {values} redacted")
            }
            None => "not redacted".to_owned(),
        })
    }
}
