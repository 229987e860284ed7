//! The importers: one for each format of another tool.
//!
//! An importer turns its format into [`DraftRecording`]s, and notes in each what the format lacks.
//! To add one, write a file here and add a line to [`LOG_IMPORTERS`] or [`JSON_IMPORTERS`]. Then
//! add a sample to `tests/samples/foreign`, and name the format in `docs/import.md` and in
//! [`ImportError::Unrecognised`].

mod claude_code;
mod claude_code_lines;
mod claude_desktop;
mod claude_desktop_errors;
mod inspector;
mod inspector_network;
mod json_rpc;
mod mcp_recorder;
mod mcpsnoop;
mod vscode;
mod vscode_status;

use super::draft::DraftRecording;
use super::error::ImportError;
use super::values::{self, JsonPiece};
use crate::recording::{RecordingReader, SpoolWriter};

/// An importer for a host's log, which is lines of text.
struct LogImporter {
    /// Whether a text, which may be only the start of a file, is in this format.
    recognises: fn(&str) -> bool,
    read: fn(&str) -> Vec<DraftRecording<'_>>,
}

/// An importer for a file of JSON values.
struct JsonImporter {
    /// A key, with its quotes, that such a file has near its start.
    typical_key: &'static str,
    /// Returns no sessions if the values are in another format.
    read: for<'a> fn(&[JsonPiece<'a>]) -> Vec<DraftRecording<'a>>,
}

/// These are tried first, in this order.
const LOG_IMPORTERS: &[LogImporter] = &[
    LogImporter {
        recognises: claude_desktop::recognises,
        read: claude_desktop::read,
    },
    LogImporter {
        recognises: vscode::recognises,
        read: vscode::read,
    },
    LogImporter {
        recognises: claude_code::recognises,
        read: claude_code::read_debug_log,
    },
];

/// These are tried next, in this order. A file that none of them reads may still hold plain
/// JSON-RPC messages.
const JSON_IMPORTERS: &[JsonImporter] = &[
    JsonImporter {
        typical_key: r#""direction""#,
        read: mcpsnoop::read,
    },
    JsonImporter {
        typical_key: JSON_RPC_KEY,
        read: inspector::read,
    },
    JsonImporter {
        typical_key: r#""interactions""#,
        read: mcp_recorder::read,
    },
    JsonImporter {
        typical_key: r#""requestHeaders""#,
        read: inspector_network::read,
    },
    JsonImporter {
        typical_key: r#""sessionId""#,
        read: claude_code::read_server_log,
    },
];

const JSON_RPC_KEY: &str = r#""jsonrpc""#;

/// Whether a file that starts with this text is worth reading to its end.
pub(super) fn may_be_importable(start: &str) -> bool {
    start.contains(JSON_RPC_KEY)
        || JSON_IMPORTERS
            .iter()
            .any(|importer| start.contains(importer.typical_key))
        || LOG_IMPORTERS
            .iter()
            .any(|importer| (importer.recognises)(start))
}

/// The sessions in another tool's file.
///
/// `is_named` says that the user named the file itself. One message in it is then enough.
pub(super) fn import(text: &str, is_named: bool) -> Result<Vec<RecordingReader>, ImportError> {
    let mut drafts = read_drafts(text, is_named);
    // Hosts often start a server and stop it again without any message.
    if drafts.iter().any(DraftRecording::has_message_or_failure) {
        drafts.retain(DraftRecording::has_message_or_failure);
    } else {
        let last = drafts
            .pop()
            .ok_or_else(|| ImportError::unrecognised(text))?;
        drafts = vec![last];
    }
    let mut spool = SpoolWriter::new()?;
    let mut readers = Vec::new();
    for draft in drafts {
        readers.push(draft.write(&mut spool)?);
    }
    Ok(readers)
}

fn read_drafts(text: &str, is_named: bool) -> Vec<DraftRecording<'_>> {
    for importer in LOG_IMPORTERS {
        if (importer.recognises)(text) {
            return (importer.read)(text);
        }
    }
    let values = values::top_level_values(text);
    for importer in JSON_IMPORTERS {
        let drafts = (importer.read)(&values);
        if !drafts.is_empty() {
            return drafts;
        }
    }
    json_rpc::read(&values, is_named)
}
