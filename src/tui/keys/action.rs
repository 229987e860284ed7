//! What a key can do.

use super::popup::PopupKind;
use crate::protocol::ListKind;

/// What a key binding does. The help texts in the table of keys describe each action.
///
/// A general action, such as `Open` or `Back`, means whatever suits the component that has the
/// focus.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::tui) enum Action {
    Quit,
    Help,
    Palette,
    NextTheme,
    /// Gives the mouse to the terminal, or takes it back.
    ToggleMouse,
    Suspend,
    GoHome,
    NextSession,
    PreviousSession,
    CloseSession,
    NextClient,
    Show(Tab),
    Move(Motion),
    Open,
    Back,
    /// Does what the open popup or prompt is for.
    Confirm,
    /// Goes to the next part of the details, the next pane, or the next field.
    FocusNext,
    /// Starts typing a filter or a search.
    Find,
    FindNext,
    FindPrevious,
    /// Follows the newest rows of the timeline, or stops following.
    ToggleFollow,
    /// Switches the timeline between calls and single events.
    ToggleRaw,
    NextPending,
    ToggleSort,
    Waterfall(WaterfallAction),
    Maximise,
    Result(ResultAction),
    Copy(CopyAction),
    ShowEvidence,
    NextFinding,
    PreviousFinding,
    Cancel,
    CancelAll,
    Resend,
    Edit,
    /// Like `Edit`, without the draft or the last arguments.
    EditFresh,
    /// Opens the editor for any request or notification.
    Compose,
    Send,
    Complete,
    PreviousField,
    Form(FormAction),
    /// Asks the server for the lists of the current tab again.
    Relist,
    /// Shows tools or a result as the model of the next host gets them.
    NextHost,
    Subscribe,
    NextLogLevel,
    Ping,
    TakeStacks,
    Restart,
    ToggleAutoResend,
    ToggleHistogram,
    ShowQuestion,
    Accept,
    Decline,
    /// Answers an elicitation with `cancel`.
    Dismiss,
    OpenLink,
    SaveTest,
    Export,
    ClearTimeline,
    /// Asks for the command or the URL of a server.
    Connect,
    RerunCall,
    RerunSession,
    /// In a comparison, also lists the calls that did not change.
    ShowAll,
    Play(PlaybackAction),
    Popup(&'static PopupKind),
}

/// A tab of a session's screen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::tui) enum Tab {
    Timeline,
    Tools,
    Resources,
    Prompts,
    Findings,
    Server,
    Process,
}

impl Tab {
    pub(in crate::tui) const ALL: [Self; 7] = [
        Self::Timeline,
        Self::Tools,
        Self::Resources,
        Self::Prompts,
        Self::Findings,
        Self::Server,
        Self::Process,
    ];

    pub(in crate::tui) fn name(self) -> &'static str {
        match self {
            Self::Timeline => "Timeline",
            Self::Tools => "Tools",
            Self::Resources => "Resources",
            Self::Prompts => "Prompts",
            Self::Findings => "Findings",
            Self::Server => "Server",
            Self::Process => "Process",
        }
    }

    /// The server's lists that this tab shows.
    pub(in crate::tui) fn lists(self) -> &'static [ListKind] {
        match self {
            Self::Tools => &[ListKind::Tools],
            Self::Resources => &[ListKind::Resources, ListKind::Templates],
            Self::Prompts => &[ListKind::Prompts],
            Self::Timeline | Self::Findings | Self::Server | Self::Process => &[],
        }
    }
}

/// A movement of the selection in a list, or of the view in a text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::tui) enum Motion {
    Up,
    Down,
    PageUp,
    PageDown,
    First,
    Last,
    /// To the row that was clicked.
    To(usize),
}

impl Motion {
    /// The new position among `0..=last`.
    pub(in crate::tui) fn apply(self, position: usize, last: usize, page: usize) -> usize {
        let moved = match self {
            Self::Up => position.saturating_sub(1),
            Self::Down => position + 1,
            Self::PageUp => position.saturating_sub(page.max(1)),
            Self::PageDown => position + page.max(1),
            Self::First => 0,
            Self::Last => last,
            Self::To(row) => row,
        };
        moved.min(last)
    }
}

/// What can be done to the playback of a session.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::tui) enum PlaybackAction {
    Toggle,
    SeekBack,
    SeekForward,
    StepBack,
    StepForward,
    Slower,
    Faster,
    SkipGaps,
    Start,
    End,
}

/// What can be done to a form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::tui) enum FormAction {
    /// Switches between the form and its JSON.
    ToggleJson,
    /// Opens the user's own editor.
    EditExternally,
    /// Opens a list or an object, adds an item, or goes to the next field.
    Enter,
    NewLine,
    Unset,
    Empty,
    Null,
    NextVariant,
    MoveUp,
    MoveDown,
    Undo,
    /// Goes to another field, or another line of a long text.
    Go(Motion),
    PreviousChoice,
    NextChoice,
    /// Switches a boolean, or picks the next value of an enum.
    Toggle,
    TakeDefault,
    PreviousVariant,
    /// Unsets the value, and keeps its row.
    Clear,
    Rename,
    ConfirmRename,
    AbandonRename,
}

/// The form in which the selected message or call is copied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::tui) enum CopyAction {
    Message,
    Call,
    Curl,
}

/// What can be done to the time axis of the timeline's bars.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::tui) enum WaterfallAction {
    ZoomIn,
    ZoomOut,
    Earlier,
    Later,
    /// Goes back to the axis that fits the rows in view.
    Fit,
}

/// What can be done to the result in the details.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::tui) enum ResultAction {
    /// Folds, opens or saves whatever has the cursor.
    Use,
    FoldAll,
    UnfoldAll,
    CopyPath,
    CopyValue,
    Save,
    ShowMessage,
    ShowBytes,
}

/// Why an action could not be carried out, in words for the user.
pub(in crate::tui) type ActionError = String;
