//! The places in the interface where a key binding can apply.

use super::popup::PopupKind;

/// Where a binding applies. Several contexts are active at once, and the first that has a key wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::tui) enum KeyContext {
    Home,
    /// The command or URL of a server, while it is typed on the home screen.
    TypingServer,
    Launch,
    /// The selected call, if the user is the client.
    Calls,
    /// The list of the Timeline tab.
    Timeline,
    /// A text that has the focus.
    Reading,
    /// The details of the selected row.
    Detail,
    /// A result that has the focus, and so a cursor.
    OpenResult,
    SaveFile,
    /// The selected tool, resource or prompt, if the user is the client.
    CatalogCommands,
    Tools,
    Resources,
    /// The list of the Tools, Resources or Prompts tab.
    Catalog,
    Findings,
    Server,
    /// The Server tab, if the user is the client.
    ServerCommands,
    Process,
    /// Every tab. The footer shows these keys only while the session runs.
    Stacks,
    /// The question whether to take stacks in a way that changes the server.
    ApproveStacks,
    /// Every tab, if the user is the client.
    Connection,
    Playback,
    Editor,
    /// An editor whose arguments the server can complete.
    Completing,
    InPopup(&'static PopupKind),
    /// The question whether to resend a destructive tool.
    ApproveResend,
    /// Anything with several fields to move between.
    Fields,
    /// Arguments that are shown as a form.
    AsForm,
    /// Arguments that could be a form, and are shown as JSON.
    AsJson,
    /// A text that can be opened in the user's own editor.
    ExternalEditing,
    /// Any row of a form.
    Field,
    /// A row whose value can be unset, empty or null.
    Value,
    /// A row that holds a string.
    Text,
    /// A row that can have one of several types.
    Union,
    ListItem,
    /// An unset field that has a default.
    UnsetWithDefault,
    /// A boolean or an enum.
    Choice,
    /// A field in which no text has been typed.
    Blank,
    /// A field that can have one of several types, and in which no text has been typed.
    BlankUnion,
    /// A row that takes no text.
    WithoutText,
    MapEntry,
    /// The key of a map entry, while it is edited.
    Renaming,
    /// A form that the page keys move in. In a question they scroll the question's text.
    FormPaging,
    /// Every tab, while a question waits for the user.
    QuestionWaiting,
    Question,
    /// A question that has a URL to visit.
    QuestionUrl,
    Elicitation,
    /// A filter or a search, while it is typed.
    Prompt,
    /// The timeline of a recording that can be rerun.
    Recorded,
    /// A rerun that waits for the user's confirmation.
    RerunConsent,
    Rerun,
    Comparison,
    /// A comparison that the user can go back from, because a rerun made it.
    RerunComparison,
    Palette,
    /// Any list or text.
    Moving,
    /// Every tab of a recording that several clients share.
    Clients,
    /// Every tab of a session.
    Session,
    /// Every screen, but not the modals on top of one.
    Everywhere,
    /// Every place where the user is not typing text, so that a letter can be a command.
    NotTyping,
    Always,
}

/// The contexts of a form's rows. Each is active only at the rows that its keys act on.
pub(super) const FIELD_CONTEXTS: &[KeyContext] = {
    use KeyContext::*;
    &[
        Union,
        Value,
        ListItem,
        MapEntry,
        Text,
        UnsetWithDefault,
        Choice,
        BlankUnion,
        Blank,
        WithoutText,
        Field,
    ]
};

impl KeyContext {
    /// Whether a form shows this context's keys itself, so that the footer need not.
    pub(in crate::tui) fn is_of_a_field(self) -> bool {
        FIELD_CONTEXTS.contains(&self)
    }

    /// Whether this context's keys are the same on every screen.
    pub(in crate::tui) fn is_global(self) -> bool {
        matches!(self, Self::Everywhere | Self::NotTyping | Self::Always)
    }

    /// The NAME of `[keys.NAME]` in the config. Users write these names, so they must not change.
    pub(in crate::tui) fn section(self) -> &'static str {
        self.section_and_title().0
    }

    /// The heading in the help.
    pub(in crate::tui) fn title(self) -> &'static str {
        self.section_and_title().1
    }

    /// The config section and the help heading. Contexts that look like one place to the user have
    /// the same section and heading.
    fn section_and_title(self) -> (&'static str, &'static str) {
        use KeyContext::*;
        match self {
            Home => ("home", "Home"),
            TypingServer => ("connect", "Home"),
            Launch => ("launch", "A launch"),
            Calls => ("calls", "The selected call"),
            Timeline => ("timeline", "Timeline"),
            Reading => ("reading", "Details and other text"),
            Detail => ("details", "Details and other text"),
            OpenResult => ("result", "An open result"),
            SaveFile => ("save-file", "An open result"),
            CatalogCommands | Tools | Resources | Catalog => {
                ("lists", "Tools, resources and prompts")
            }
            Findings => ("findings", "Findings"),
            Server | ServerCommands | Connection => ("server", "Server"),
            Process | Stacks => ("process", "Process"),
            ApproveStacks => ("stacks", "Stacks that need your consent"),
            Playback => ("playback", "Playback"),
            Editor | Completing => ("editor", "Editing a request"),
            InPopup(kind) => (kind.section, kind.title),
            ApproveResend => ("resend", "Resending a destructive tool"),
            Fields | AsForm | AsJson | ExternalEditing | Field | Value | Text | Union
            | ListItem | UnsetWithDefault | Choice | Blank | BlankUnion | WithoutText
            | MapEntry | Renaming | FormPaging => ("form", "Forms"),
            QuestionWaiting | Question | QuestionUrl | Elicitation => {
                ("question", "Questions and logins")
            }
            Prompt => ("filter", "Typing a filter or search"),
            Recorded | RerunConsent | Rerun => ("rerun", "Rerunning a recording"),
            Comparison | RerunComparison => ("diff", "Two runs side by side"),
            Palette => ("palette", "The palette"),
            Moving => ("moving", "Moving"),
            Clients | Session => ("everywhere", "Tabs and sessions"),
            Everywhere | NotTyping | Always => ("everywhere", "Everywhere"),
        }
    }
}
