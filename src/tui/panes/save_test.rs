//! Makes a test file from the calls that are selected on the timeline.

use crate::analysis::export::{
    ExportError, RedactedRecording, RowSelection, SessionExcerpt, TestExport,
};
use crate::analysis::loaded::RecordingSnapshot;
use crate::analysis::model::CallId;
use crate::config;
use crate::recording::redact::Redactor;
use crate::tui::keys::ActionError;
use crate::tui::result::attachment::Attachment;
use crate::tui::scene::Scene;

/// A test of `only_call`, or else of the calls that match `filter`, as `mcptick export` writes it.
pub(super) fn test_file(
    only_call: Option<CallId>,
    filter: &str,
    scene: &Scene,
) -> Result<Attachment, ActionError> {
    let selection = RowSelection::new(None, None, filter)?;
    let snapshot = RecordingSnapshot::of(
        scene.view.session(),
        scene.store.clone(),
        !scene.end.is_final,
    );
    let exact = snapshot.read("a session".to_owned());
    let write = || -> Result<String, ExportError> {
        let redactor = Redactor::new(&[], Vec::new()).with_environment();
        let redacted = RedactedRecording::new(&exact, redactor)?;
        let excerpt = SessionExcerpt::new(&exact, Some(&redacted), &selection)?;
        let export = TestExport {
            exact: &exact,
            excerpt: &excerpt,
            only_call,
            must_succeed: false,
            directories: &config::portable_directories(),
        };
        let mut test = export.write()?;
        // The command prints these on stderr.
        for note in &test.notes {
            test.text += &format!("\n# Note: {note}.\n");
        }
        Ok(test.text)
    };
    let text = write().map_err(|error| format!("Cannot make a test: {error}"))?;
    Ok(Attachment {
        bytes: text.into_bytes().into(),
        name: "test.toml".to_owned(),
    })
}
