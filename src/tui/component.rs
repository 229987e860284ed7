//! What every pane and popup has in common.
//!
//! Read [`Component`] and [`Effect`] first. A component changes only its own state. For anything
//! else it returns effects, and the screen that owns it applies them.

use std::any::Any;

use crossterm::event::KeyEvent;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::click_areas::{ClickAreas, ClickTarget};
use super::copy::ClipboardText;
use super::exporter::{ExportJob, ExportRequest};
use super::keys::{Action, ActionError, KeyContext, Motion, PopupKind};
use super::pager::Pager;
use super::result::attachment::Attachment;
use super::scene::Scene;
use super::terminal::external::ExternalDraft;
use super::theme::{StyleRole, Theme};
use crate::client::{Deadline, Request};
use crate::recording::StackAction;
use crate::runner::controller::{BurstOptions, ClientCommand};

/// A part of the screen that takes input and draws itself.
///
/// `Props` is what the component reads from outside. A tab reads a [`Scene`]. A modal holds all
/// that it shows, and reads only a [`Surface`].
pub(super) trait Component<Props> {
    /// The contexts whose key bindings apply while the component has the focus, the most specific
    /// first.
    fn key_contexts(&self) -> Vec<KeyContext>;

    fn handle(&mut self, input: &UserInput, props: &Props) -> HandleResult;

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, props: &Props);

    /// The text that has the focus and can be searched, if there is one.
    fn focused_pager(&mut self) -> Option<&mut Pager> {
        None
    }
}

/// What is needed to draw on any screen, with or without a session.
pub(super) struct Surface<'a> {
    pub(super) theme: &'a Theme,
    pub(super) click_areas: &'a ClickAreas,
}

impl<'a> Surface<'a> {
    pub(super) fn of(scene: &Scene<'a>) -> Self {
        Self {
            theme: scene.theme,
            click_areas: scene.click_areas,
        }
    }
}

/// A component that lies on top of the screen and gets input first.
pub(super) trait Modal: for<'a> Component<Surface<'a>> + Any + Send {
    fn layer(&self) -> ModalLayer {
        ModalLayer::Popup
    }

    /// Whether the user may be typing in the modal. A popup that opens by itself must not take the
    /// keyboard then.
    fn takes_text(&self) -> bool {
        true
    }

    /// Offers the modal the error of its last input or effect. If this returns false, the footer
    /// shows the error.
    fn show_error(&mut self, _error: &str) -> bool {
        false
    }

    /// Takes the result of its [`Effect::EditExternally`].
    fn on_external_edit(&mut self, _draft: ExternalDraft) {}

    /// The area that the modal left free for the session in the last frame.
    fn room_for_session(&self) -> Rect {
        Rect::ZERO
    }

    /// Whether the modal may change without any input, and so must be drawn again soon.
    fn is_animated(&self) -> bool {
        false
    }
}

/// A modal's place in the stack, from the bottom up. Each layer holds at most one modal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum ModalLayer {
    /// Takes the place of the tab: the help, the request editor, or a question.
    Page,
    /// A single line to type in. A click elsewhere closes it.
    Prompt,
    /// A small window in the middle of the tab or page.
    Popup,
    /// Takes the place of the whole screen.
    Screen,
}

/// Something that the user did, after `ScreenBase` has looked up the key or the mouse position.
#[derive(Clone)]
pub(super) enum UserInput {
    /// A key that has a binding, a click on a hint, or a choice in the palette.
    Action(Action),
    /// A key that has no binding, and so may be text.
    Key(KeyEvent),
    Paste(String),
    Click(ClickTarget),
    DoubleClick(ClickTarget),
    /// One step of the mouse wheel, with what is under the pointer.
    Wheel(Option<ClickTarget>, Motion),
}

/// Escapes control characters, and restores the line breaks that terminals send as carriage
/// returns.
pub(super) fn clean_paste(pasted: &str) -> String {
    crate::text::escape_block(&pasted.replace("\r\n", "\n").replace('\r', "\n"))
}

/// What a component did with an input.
pub(super) enum InputOutcome {
    /// The input goes on to whatever lies beneath the component.
    Ignored,
    /// The effects are applied in order, up to the first one that fails.
    Handled(Vec<Effect>),
}

/// An error is shown to the user, and the input goes no further.
pub(super) type HandleResult = Result<InputOutcome, ActionError>;

pub(super) fn handled(effects: impl Into<Vec<Effect>>) -> HandleResult {
    Ok(InputOutcome::Handled(effects.into()))
}

pub(super) fn ignored() -> HandleResult {
    Ok(InputOutcome::Ignored)
}

/// Something that a component asks of its screen.
pub(super) enum Effect {
    /// Acts as if the user had pressed the action's key.
    Run(Action),
    /// Closes the modal on this layer, if there is one.
    Close(ModalLayer),
    /// Opens a popup that is about this request.
    OpenPopup(&'static PopupKind, Request),
    /// Opens the editor on a request. Without a deadline it gets the default one.
    EditRequest(Request, Option<Deadline>),
    /// Asks for a name under which to save a file.
    SaveFile(Attachment),
    /// Asks for the name of an export's file.
    AskForExportFile(ExportRequest),
    StartExport(ExportJob),
    /// Shows a line in the footer until the next input.
    Notice(StyleRole, String),
    /// Sets the search or filter of whatever has the focus.
    SetQuery(String),
    /// Gives the client a command. This fails unless the client is connected.
    Command(ClientCommand),
    /// Like `Command`, and shows the timeline, where the result will appear.
    Send(ClientCommand),
    /// Like `Send`, and shows the burst's histogram.
    SendBurst(Request, BurstOptions),
    /// Subscribes to the resource with this URI, or ends that subscription.
    ToggleSubscription(String),
    /// Takes the stacks again, with an action that the user has agreed to.
    TakeStacks(StackAction),
    Copy(ClipboardText),
    /// Opens a text in the user's own editor.
    EditExternally(ExternalDraft),
    /// Connects to the server that the user typed. Only the home screen applies this.
    Connect(String),
    /// Switches to the theme at this position. `ScreenBase` applies this for the command palette.
    ChooseTheme(usize),
}
