//! Results go to stdout, and everything else to stderr. A peer's control characters are
//! escaped on both.

use std::ffi::OsString;
use std::io::{self, IsTerminal as _, Write as _};
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::OnceLock;

use unicode_width::UnicodeWidthStr as _;

use super::failure::CommandError;
use crate::analysis::show::RecordingName;
use crate::recording::{Recorder, redact};
use crate::text;

/// Prints text for people.
pub(super) async fn text(text: &str) -> Result<(), CommandError> {
    verbatim(escaped(text)).await
}

fn escaped(text: &str) -> String {
    text::escape_block(text.strip_suffix('\n').unwrap_or(text))
}

/// Prints JSON as it was written. Only for a terminal are control characters in it escaped.
pub(super) async fn json(json: &str) -> Result<(), CommandError> {
    json_of_many(json).await.map(drop)
}

/// Like [`json`], for one of many lines. Returns `Break` once the reader has closed the pipe.
pub(super) async fn json_of_many(json: &str) -> Result<ControlFlow<()>, CommandError> {
    print(if io::stdout().is_terminal() {
        escaped(json)
    } else {
        json.to_owned()
    })
    .await
}

/// A line for each name, with the first line of its description.
pub(super) fn name_table(rows: &[(String, String)]) -> String {
    let widths = rows.iter().map(|(name, _)| text::escape(name).width());
    let widest = widths.max().unwrap_or(0).min(60);
    let line = |(name, description): &(String, String)| {
        let name = text::escape(name);
        let about = text::escape(description.trim().lines().next().unwrap_or_default());
        let padding = " ".repeat(widest.saturating_sub(name.width()));
        format!("{name}{padding}  {about}").trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}

/// The notes that came while the TUI was drawn.
static HELD_NOTES: parking_lot::Mutex<Vec<String>> = parking_lot::Mutex::new(Vec::new());

/// Prints the notes that came while the TUI was drawn.
pub(super) fn release_notes() {
    let held = std::mem::take(&mut *HELD_NOTES.lock());
    for message in &held {
        note(message);
    }
}

/// Tells the user something that is not a result. While the TUI is drawn, the note is held back.
pub(super) fn note(message: &str) {
    let message = &without_typed_credentials(message);
    if crate::tui::is_on_screen() {
        return HELD_NOTES.lock().push(message.to_owned());
    }
    super::timer::erase();
    _ = writeln!(io::stderr(), "mcptick: {}", text::escape_block(message));
}

/// Says where `recorder` writes, if that is not the file that the user `wanted`.
pub(super) fn note_if_recording_elsewhere(recorder: &Recorder, wanted: &Path) {
    if let Some(path) = recorder.path()
        && path != wanted
    {
        let (wanted, path) = (wanted.display(), path.display());
        note(&format!("{wanted} exists, so recording to {path}"));
    }
}

/// Whether there is a terminal on which the user can answer a question.
pub(super) fn can_ask() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// The user's arguments in the process of a lasting session, whose command line does not have them.
static TYPED_WORDS: OnceLock<Vec<OsString>> = OnceLock::new();

pub(super) fn set_typed_words(words: Vec<OsString>) {
    _ = TYPED_WORDS.set(words);
}

/// Masks the credentials in any command-line argument that `message` quotes.
///
/// For example, an error may quote a URL that was given where a file belongs.
pub(super) fn without_typed_credentials(message: &str) -> String {
    let typed: Vec<String> = std::env::args_os()
        .chain(TYPED_WORDS.get().cloned().unwrap_or_default())
        .map(|word| word.to_string_lossy().into())
        .collect();
    let mut message = message.to_owned();
    for (word, masked) in typed.iter().zip(redact::command(&typed)) {
        // A short word would be found in unrelated text too.
        if word.len() >= 8 && *word != masked {
            message = message.replace(word, &masked);
        }
    }
    message
}

/// Prints a line that is already escaped.
pub(super) async fn verbatim(line: String) -> Result<(), CommandError> {
    print(line).await.map(drop)
}

/// Like [`verbatim`], for one of many lines. Returns `Break` once the reader has closed the pipe.
pub(super) async fn verbatim_of_many(line: String) -> Result<ControlFlow<()>, CommandError> {
    print(line).await
}

/// A write that a slow reader may block runs on another thread, so that signals are still handled.
async fn print(line: String) -> Result<ControlFlow<()>, CommandError> {
    super::timer::erase();
    let is_quick = crate::platform::relay::can_print_at_once(line.len() + 1);
    let write = move || writeln!(io::stdout(), "{line}").and_then(|()| io::stdout().flush());
    let written = if is_quick {
        write()
    } else {
        let thread = tokio::task::spawn_blocking(write);
        thread.await.map_err(io::Error::from).flatten()
    };
    match written {
        Ok(()) => Ok(ControlFlow::Continue(())),
        // The reader has all that it wanted, as `head` does.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(ControlFlow::Break(())),
        Err(error) => Err(CommandError::usage(format!(
            "cannot write the result: {error}"
        ))),
    }
}

/// The command that opens a recording, quoted so that the user can paste it into a shell.
pub(super) fn open_command(recording: &Path) -> String {
    crate::platform::shell::join(["mcptick", "open", &recording.to_string_lossy()])
}

/// The command that shows a recording: on the screen if there is a terminal, or else as text.
pub(super) fn view_command(name: &RecordingName) -> String {
    let subcommand = if io::stderr().is_terminal() {
        "open"
    } else {
        "show"
    };
    name.command(subcommand, &[])
}
