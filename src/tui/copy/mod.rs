//! Prepares text for the clipboard: a message, or a command that sends a request again.

mod commands;
mod shell;
mod size;

use self::size::{SAFE_SIZE, check_size};
use super::keys::{ActionError, CopyAction};
use super::scene::Scene;
use super::theme::StyleRole;
use crate::analysis::model::CallId;
use crate::recording::redact::{self, Redactor};
use crate::text;

/// A text that fits a terminal's clipboard, with the notice that tells the user of the copy.
///
/// The notice is all that the user gets, since no terminal confirms that it took the text.
pub(super) struct ClipboardText {
    pub(super) text: String,
    pub(super) notice: (StyleRole, String),
}

impl ClipboardText {
    /// `what` names the text in the notice, and `remark` is added to the end of the notice.
    pub(super) fn new(what: &str, text: String, remark: &str) -> Result<Self, ActionError> {
        check_size(text.len())?;
        let copied = format!("Copied {what} ({}){remark}", text::size(text.len() as u64));
        let notice = if text.len() <= SAFE_SIZE {
            (StyleRole::Ok, copied)
        } else {
            (
                StyleRole::Warning,
                format!("{copied}; too large for some terminals"),
            )
        };
        Ok(Self { text, notice })
    }

    /// A message, without its credentials.
    pub(super) fn of_message(message: &[u8]) -> Result<Self, ActionError> {
        check_size(message.len())?;
        let redacted = Redactor::new(&[], Vec::new()).text(&text::decode(message.trim_ascii_end()));
        let remark = if redact::has_fingerprint(&redacted) {
            ", without credentials"
        } else {
            ""
        };
        Self::new("the message", text::escape_block(&redacted), remark)
    }

    /// A curl command for [`CopyAction::Curl`], and otherwise an mcptick command.
    pub(super) fn of_command(
        action: CopyAction,
        call: CallId,
        scene: &Scene,
    ) -> Result<Self, ActionError> {
        let (what, command) = match action {
            CopyAction::Curl => ("the curl command", commands::curl(call, scene)?),
            _ => ("the mcptick command", commands::mcptick(call, scene)?),
        };
        let advice = match command.variables()[..] {
            [] => String::new(),
            ref variables => format!("; set {} first", variables.join(", ")),
        };
        Self::new(what, command.into_line(), &advice)
    }
}
