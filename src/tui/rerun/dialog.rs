//! The modal for a rerun. It asks for confirmation, shows the progress, and then compares the runs.

use std::sync::mpsc::{self, Receiver};
use std::time::Instant;

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length, Max};
use ratatui::layout::{Layout, Margin, Rect};
use ratatui::text::Line;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio_util::sync::{CancellationToken, DropGuard};
use tui_textarea::TextArea;

use super::messages::{RerunChannels, RerunProposal, RerunRequest, RerunSender, RerunUpdate};
use crate::analysis::model::CallId;
use crate::analysis::timeline::request_label;
use crate::runner::replay::ReplayProgress;
use crate::text;
use crate::tui::component::{
    Component, Effect, HandleResult, Modal, ModalLayer, Surface, UserInput, handled, ignored,
};
use crate::tui::diff::ComparisonScreen;
use crate::tui::keys::{self, Action, ActionError, KeyContext, Motion};
use crate::tui::pager::document::StyledText;
use crate::tui::pager::{self, Pager};
use crate::tui::panes::footer;
use crate::tui::scene::Scene;
use crate::tui::theme::StyleRole;
use crate::tui::widgets::{self, text_field};

const MAX_WIDTH: u16 = 100;
const PROGRESS_BAR_WIDTH: usize = 20;

/// Takes the place of the session's screen during a rerun. Dropping it stops the run.
pub(in crate::tui) struct RerunDialog {
    /// What is rerun, such as `tools/call echo`.
    subject: String,
    stage: RerunStage,
    /// `None` until the recording has been read.
    proposal: Option<RerunProposal>,
    error: Option<String>,
    pager: Pager,
    /// The recorded command can be confirmed only once its last line has been on the screen.
    was_read: bool,
    /// The field for another server than the recorded one.
    target: TextArea<'static>,
    updates: Receiver<RerunUpdate>,
    confirmations: UnboundedSender<String>,
    /// Dropping this stops the run. `None` once the user has stopped it.
    stop_guard: Option<DropGuard>,
}

/// How far a rerun has come.
enum RerunStage {
    Asking,
    Running {
        since: Instant,
        progress: ReplayProgress,
    },
    Compared(Box<ComparisonScreen>),
}

impl RerunDialog {
    /// Asks for a rerun of `call`, or else of the whole session. Nothing runs until the user
    /// confirms.
    pub(in crate::tui) fn start(
        reruns: &RerunSender,
        call: Option<CallId>,
        scene: &Scene,
    ) -> Result<Self, ActionError> {
        let session = scene.view.session();
        let (update_sender, updates) = mpsc::channel();
        let (confirmations, confirmation_receiver) = unbounded_channel();
        let stop = CancellationToken::new();
        let request = RerunRequest {
            recording: scene.snapshot(),
            call,
            channels: RerunChannels {
                updates: update_sender,
                confirmations: confirmation_receiver,
                stop: stop.clone(),
            },
        };
        reruns.send(request).map_err(|_| "This cannot be rerun")?;
        let subject = match call {
            Some(call) => request_label(session.call(call)),
            None => "the whole session".to_owned(),
        };
        Ok(Self {
            subject,
            stage: RerunStage::Asking,
            proposal: None,
            error: None,
            pager: Pager::default(),
            was_read: false,
            target: text_field(""),
            updates,
            confirmations,
            stop_guard: Some(stop.drop_guard()),
        })
    }

    fn receive_updates(&mut self) {
        while let Ok(update) = self.updates.try_recv() {
            match update {
                RerunUpdate::Proposal(proposal) => self.proposal = Some(proposal),
                RerunUpdate::Progress(latest) => {
                    if let RerunStage::Running { progress, .. } = &mut self.stage {
                        *progress = latest;
                    }
                }
                RerunUpdate::Failed(error) => {
                    self.stage = RerunStage::Asking;
                    self.error = Some(error);
                }
                RerunUpdate::Done(comparison) => {
                    let mut diff = ComparisonScreen::new(*comparison);
                    diff.can_go_back = true;
                    self.stage = RerunStage::Compared(Box::new(diff));
                }
            }
        }
    }

    fn can_confirm(&self) -> bool {
        matches!(self.stage, RerunStage::Asking) && self.proposal.is_some()
    }

    fn type_key(&mut self, key: KeyEvent) {
        if key.code == KeyCode::Tab {
            return;
        }
        self.target.input(key);
        // The field has one line, and several keys would begin a second one.
        if self.target.lines().len() > 1 {
            self.target.delete_newline();
        }
    }

    fn confirm(&mut self) {
        if !self.was_read {
            self.pager.scroll(Motion::PageDown);
        } else if self
            .confirmations
            .send(self.target.lines().concat())
            .is_ok()
        {
            self.error = None;
            self.stage = RerunStage::Running {
                since: Instant::now(),
                progress: ReplayProgress::default(),
            };
        }
    }

    /// The text of the dialog at its current stage.
    fn document(&self) -> StyledText {
        let mut document = StyledText::default();
        match (&self.stage, &self.proposal) {
            (RerunStage::Running { .. }, _) if self.stop_guard.is_none() => {
                document.line(
                    StyleRole::Warning,
                    "Stopping, and waiting for the server to exit…",
                );
            }
            (RerunStage::Running { since, progress }, _) => {
                describe_progress(*since, progress, &mut document)
            }
            (_, Some(proposal)) => {
                describe_proposal(proposal, &self.target.lines().concat(), &mut document)
            }
            (_, None) if self.error.is_some() => {
                _ = document.line(StyleRole::Text, "Nothing was run.")
            }
            (_, None) => _ = document.line(StyleRole::Dim, "Reading the recording…"),
        }
        document
    }

    fn draw_dialog(&mut self, body: Rect, buffer: &mut Buffer, surface: &Surface) {
        let theme = surface.theme;
        let width = body.width.min(MAX_WIDTH);
        let height_of = |document: &StyledText| {
            let rows = pager::rows_of(
                document.text(),
                width.saturating_sub(widgets::PANEL_FRAME_WIDTH),
            );
            u16::try_from(rows.count()).unwrap_or(u16::MAX)
        };
        let document = self.document();
        let mut error = StyledText::default();
        let mut error_height = 0;
        if let Some(message) = &self.error {
            error.prose(StyleRole::Error, &format!("✗ {message}"));
            error_height = height_of(&error).min(body.height / 2);
        }
        let can_confirm = self.can_confirm();
        let field_height = if can_confirm { 3 } else { 0 };
        let height = height_of(&document).saturating_add(2 + field_height + error_height);
        let area = body.centered(Max(width), Max(height));
        let [text_area, field_area, error_area] =
            Layout::vertical([Fill(1), Length(field_height), Length(error_height)]).areas(area);

        let title = Line::from(vec![
            theme.span(StyleRole::Warning, "Rerun "),
            theme.span(StyleRole::Strong, &*self.subject),
        ]);
        self.pager.update(document);
        widgets::draw_pager(
            &mut self.pager,
            title,
            !can_confirm,
            text_area,
            buffer,
            theme,
        );
        if can_confirm {
            self.was_read |= self.pager.shows_end();
            let title = "Another server: a command, URL or configured name";
            let title = theme.span(StyleRole::Text, title).into();
            widgets::draw_field(&mut self.target, title, true, field_area, buffer, theme);
        }
        let error_area = error_area.inner(Margin::new(2, 0));
        Pager::laid_out(error, error_area.width).draw(error_area, buffer, theme);
    }
}

impl Component<Surface<'_>> for RerunDialog {
    fn key_contexts(&self) -> Vec<KeyContext> {
        match &self.stage {
            RerunStage::Compared(diff) => diff.key_contexts(),
            _ if self.can_confirm() => vec![
                KeyContext::RerunConsent,
                KeyContext::Rerun,
                KeyContext::Always,
            ],
            _ => vec![KeyContext::Rerun, KeyContext::NotTyping, KeyContext::Always],
        }
    }

    fn handle(&mut self, input: &UserInput, surface: &Surface) -> HandleResult {
        let close = Effect::Close(ModalLayer::Screen);
        match (input, &mut self.stage) {
            (UserInput::Action(Action::Quit), _) => return ignored(),
            (_, RerunStage::Compared(diff)) => return diff.handle(input, surface),
            (UserInput::Action(Action::Back), RerunStage::Running { .. }) => self.stop_guard = None,
            (UserInput::Action(Action::Back), _) => return handled([close]),
            // A rerun that was stopped cannot start again.
            (UserInput::Action(Action::Accept), _) if self.stop_guard.is_none() => {
                return handled([close]);
            }
            (UserInput::Action(Action::Accept), _) => self.confirm(),
            (UserInput::Action(Action::Move(motion)) | UserInput::Wheel(_, motion), _) => {
                self.pager.scroll(*motion)
            }
            (UserInput::Key(key), RerunStage::Asking) => self.type_key(*key),
            (UserInput::Paste(pasted), RerunStage::Asking) => {
                let line = pasted.replace(['\r', '\n'], " ");
                self.target.insert_str(text::escape(line.trim()));
            }
            _ => {}
        }
        handled([])
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, surface: &Surface) {
        self.receive_updates();
        if let RerunStage::Compared(diff) = &mut self.stage {
            return diff.draw(area, buffer, surface);
        }
        let [body, keys] = Layout::vertical([Fill(1), Length(1)]).areas(area);
        footer::draw_keys(&self.key_contexts(), keys, buffer, surface);
        self.draw_dialog(body, buffer, surface);
    }
}

impl Modal for RerunDialog {
    fn layer(&self) -> ModalLayer {
        ModalLayer::Screen
    }

    fn is_animated(&self) -> bool {
        match self.stage {
            RerunStage::Asking => self.proposal.is_none() && self.error.is_none(),
            RerunStage::Running { .. } => true,
            RerunStage::Compared(_) => false,
        }
    }
}

fn describe_progress(since: Instant, progress: &ReplayProgress, document: &mut StyledText) {
    let ReplayProgress {
        sent,
        total,
        method,
    } = progress;
    // The last request still has to be answered, so the bar is never full.
    let filled = (sent * PROGRESS_BAR_WIDTH / (total + 1)).min(PROGRESS_BAR_WIDTH);
    let bar = "━".repeat(filled) + &"─".repeat(PROGRESS_BAR_WIDTH - filled);
    let status = if *sent == 0 {
        "  starting".to_owned()
    } else {
        format!("  sent {sent} of {total}: {method}")
    };
    document
        .add(
            StyleRole::Strong,
            &format!("{}  ", text::timer(since.elapsed())),
        )
        .add(StyleRole::Pending, &bar)
        .line(StyleRole::Text, &status);
}

/// `typed` is the text in the field for another server.
fn describe_proposal(proposal: &RerunProposal, typed: &str, document: &mut StyledText) {
    document
        .prose(StyleRole::Warning, &proposal.warning)
        .newline();
    match &proposal.server {
        Ok(server) => document.prose(StyleRole::Strong, server),
        Err(reason) => document.prose(StyleRole::Error, reason),
    };
    let key = keys::key_for(Action::Accept);
    let advice = match (&proposal.server, typed.trim()) {
        (Ok(_), "") => format!(
            "Anyone can write a recording. Press {key} only if you trust this, or type another \
            server."
        ),
        (Err(_), "") => format!("Type a server, then press {key}."),
        _ => format!(
            "Press {key} to use what you typed. It may have the flags of replay, such as \
            --speed max."
        ),
    };
    document.newline().line(StyleRole::Text, &advice);
}
