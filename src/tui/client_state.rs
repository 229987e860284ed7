//! What the screen of a session knows of its own client.

use std::any::Any;
use std::collections::{HashMap, HashSet, VecDeque};
use std::path::PathBuf;

use super::component::Modal;
use super::keys::{self, Action, ActionError};
use super::modals::{QuestionDialog, RequestEditor, as_saved_call};
use super::panes::subject::EditorSubject;
use super::theme::StyleRole;
use crate::client::Request;
use crate::config::LastArguments;
use crate::protocol::{JsonBuf, LOG_LEVELS};
use crate::runner::controller::{
    BurstOptions, ClientCommand, ClientHandle, ConnectionState, RestartReport,
};

/// The state of a session in which the user is the client. A saved recording has none.
pub(super) struct ClientState {
    pub(super) handle: ClientHandle,
    pub(super) connection: ConnectionState,
    /// The URIs of the resources that the client is subscribed to.
    pub(super) subscriptions: HashSet<String>,
    /// The questions that wait for the user and are not on the screen, oldest first.
    pub(super) waiting_questions: VecDeque<QuestionDialog>,
    /// The editors that were closed, so that an editor still has its text when it is opened again.
    pub(super) closed_editors: HashMap<EditorSubject, RequestEditor>,
    pub(super) last_burst: BurstOptions,
    /// The working directory, where the search for saved calls starts.
    pub(super) directory: Option<PathBuf>,
    log_level: Option<String>,
    last_arguments: LastArguments,
}

impl ClientState {
    pub(super) fn new(
        handle: ClientHandle,
        last_arguments: LastArguments,
        directory: Option<PathBuf>,
    ) -> Self {
        Self {
            log_level: handle.first_log_level.clone(),
            handle,
            connection: ConnectionState::Connecting,
            subscriptions: HashSet::new(),
            waiting_questions: VecDeque::new(),
            closed_editors: HashMap::new(),
            last_burst: BurstOptions::once(None),
            directory,
            last_arguments,
        }
    }

    /// Sends a command to the controller. Most commands fail unless the client is connected.
    pub(super) fn command(&self, command: ClientCommand) -> Result<(), ActionError> {
        let needs_connection = !matches!(
            command,
            ClientCommand::Restart | ClientCommand::ApproveResend(_)
        );
        match self.connection {
            ConnectionState::Connecting if needs_connection => Err("Still connecting".to_owned()),
            ConnectionState::Down(_) if needs_connection => {
                let key = keys::key_for(Action::Restart);
                Err(format!("The server is down; {key} restarts it"))
            }
            _ => {
                self.handle.send(command);
                Ok(())
            }
        }
    }

    /// Subscribes to a resource or ends that subscription. Returns a notice for the user.
    pub(super) fn toggle_subscription(&mut self, uri: String) -> Result<String, ActionError> {
        if self.subscriptions.contains(&uri) {
            self.command(ClientCommand::Unsubscribe(uri.clone()))?;
            self.subscriptions.remove(&uri);
            Ok("Unsubscribed".to_owned())
        } else {
            self.command(ClientCommand::Subscribe(uri.clone()))?;
            self.subscriptions.insert(uri);
            Ok("Subscribed; updates show on the timeline".to_owned())
        }
    }

    /// Asks the server for the next log level. Returns a notice for the user.
    pub(super) fn next_log_level(&mut self) -> Result<String, ActionError> {
        let current = LOG_LEVELS
            .iter()
            .position(|level| Some(*level) == self.log_level.as_deref());
        let level = LOG_LEVELS[current.map_or(0, |position| (position + 1) % LOG_LEVELS.len())];
        self.command(ClientCommand::SetLogLevel(level.to_owned()))?;
        self.log_level = Some(level.to_owned());
        Ok(format!(
            "Asked the server to log at level {level} and above"
        ))
    }

    /// Switches `--resend` on or off. Returns a notice for the user.
    pub(super) fn toggle_auto_resend(&self) -> Result<String, ActionError> {
        match self.handle.toggle_auto_resend() {
            Some(true) => {
                Ok("A change restarts the server and sends the last call again".to_owned())
            }
            Some(false) => Ok("A change only restarts the server".to_owned()),
            None => Err("No files are watched; connect with --watch PATH".to_owned()),
        }
    }

    /// Keeps the arguments of a tool call, for the next time that the tool's editor opens.
    pub(super) fn remember_arguments(&mut self, request: &Request) -> Result<(), ActionError> {
        let Some(call) = as_saved_call(request) else {
            return Ok(());
        };
        self.last_arguments
            .remember(&call.tool, call.arguments.view())
            .map_err(|error| format!("Last arguments: {error}"))
    }

    /// The arguments that a tool was last called with.
    pub(super) fn last_arguments(
        &mut self,
        subject: &EditorSubject,
    ) -> Result<Option<JsonBuf>, ActionError> {
        let EditorSubject::Tool(tool) = subject else {
            return Ok(None);
        };
        self.last_arguments
            .recall(tool)
            .map_err(|error| format!("Last arguments: {error}"))
    }

    /// Keeps an editor or an unanswered question that has been closed. Drops any other modal.
    pub(super) fn keep_closed(&mut self, modal: Box<dyn Modal>) {
        let modal: Box<dyn Any> = modal;
        match modal.downcast::<RequestEditor>() {
            Ok(editor) => {
                _ = self
                    .closed_editors
                    .insert(editor.subject().clone(), *editor)
            }
            Err(other) => {
                if let Ok(dialog) = other.downcast::<QuestionDialog>()
                    && dialog.is_waiting()
                {
                    self.waiting_questions.push_front(*dialog);
                }
            }
        }
    }
}

/// The footer's notice for a restart.
pub(super) fn describe_restart(report: RestartReport) -> (StyleRole, String) {
    match report {
        RestartReport::Failed { files } => {
            let cause = files
                .map(|files| format!(" after the change to {files}"))
                .unwrap_or_default();
            let key = keys::key_for(Action::Restart);
            (
                StyleRole::Error,
                format!("The server did not start{cause}; {key} tries again"),
            )
        }
        RestartReport::ResendLoop { files } => {
            let key = keys::key_for(Action::ToggleAutoResend);
            let advice = format!("Narrow --watch, or {key} turns it on");
            (
                StyleRole::Warning,
                format!("Resending is off: the call may be changing {files}. {advice}"),
            )
        }
        RestartReport::Started {
            files,
            tool_changes,
        } => {
            let cause = files
                .map(|files| format!(" for {files}"))
                .unwrap_or_default();
            let notice = match tool_changes {
                None => format!("Restarted{cause}"),
                Some(changes) if changes.is_empty() => format!("Restarted{cause}: same tools"),
                Some(changes) => format!("Restarted{cause}: {}", changes.join("; ")),
            };
            (StyleRole::Accent, notice)
        }
    }
}
