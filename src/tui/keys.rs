//! The one table of keys. Dispatch, the footer and the help screen all read it.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::bench::Step;
use super::copy::Clip;
use super::keymap::bindings;
use super::panes::Lens;
use super::result::Deed;
use crate::wire::ListKind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    Quit,
    Help,
    Palette,
    NextTheme,
    Mouse,
    GoHome,
    NextSession,
    PreviousSession,
    CloseSession,
    Show(Tab),
    Move(Motion),
    Open,
    Back,
    /// The next tab of the detail pane, the other pane, or the other field.
    Switch,
    /// Starts typing a filter or a search.
    Find,
    FindNext,
    FindPrevious,
    Follow,
    Raw,
    NextPending,
    Sort,
    Waterfall(Lens),
    Maximise,
    Result(Deed),
    Copy(Clip),
    ShowEvidence,
    NextFinding,
    PreviousFinding,
    Cancel,
    Resend,
    Edit,
    Compose,
    Send,
    Complete,
    PreviousField,
    Fill(Filling),
    Relist,
    Subscribe,
    LogLevel,
    Ping,
    Restart,
    ShowQuestion,
    Accept,
    Decline,
    Dismiss,
    OpenLink,
    RerunCall,
    RerunSession,
    ShowAll,
    Play(Control),
    Bench(Step),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) enum Tab {
    #[default]
    Timeline,
    Tools,
    Resources,
    Prompts,
    Findings,
    Server,
}

impl Tab {
    pub(super) const ALL: [Self; 6] =
        [Self::Timeline, Self::Tools, Self::Resources, Self::Prompts, Self::Findings, Self::Server];

    pub(super) fn name(self) -> &'static str {
        ["Timeline", "Tools", "Resources", "Prompts", "Findings", "Server"][self as usize]
    }

    /// The server's lists that it shows.
    pub(super) fn lists(self) -> &'static [ListKind] {
        match self {
            Self::Tools => &[ListKind::Tools],
            Self::Resources => &[ListKind::Resources, ListKind::Templates],
            Self::Prompts => &[ListKind::Prompts],
            Self::Timeline | Self::Findings | Self::Server => &[],
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Motion {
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
    pub(super) fn apply(self, position: usize, last: usize, page: usize) -> usize {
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Control {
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
pub(super) enum Filling {
    /// Between the form and its JSON.
    Switch,
    External,
    Enter,
    NewLine,
    Unset,
    Empty,
    Null,
    Variant,
    MoveUp,
    MoveDown,
    Undo,
}

/// Where a binding applies. Several contexts are active at once, and the first that has a key wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Context {
    Home,
    Calls,
    Timeline,
    Reading,
    Detail,
    Tree,
    FileName,
    Using,
    Resources,
    Catalog,
    Findings,
    Server,
    Settings,
    Connection,
    Playback,
    Editor,
    Completing,
    Options,
    Saving,
    Saved,
    Fields,
    AsForm,
    AsJson,
    Writing,
    Field,
    Value,
    Text,
    Union,
    ListItem,
    Asked,
    Dialog,
    Visit,
    Elicitation,
    Prompt,
    Recorded,
    Consent,
    Rerun,
    Comparison,
    Compared,
    Palette,
    Moving,
    Everywhere,
}

/// The contexts that are in force together while text is typed.
pub(super) const TYPING: &[&[Context]] = {
    use Context::*;
    &[
        &[Prompt],
        &[Palette],
        &[Editor, Completing, Fields, AsForm, Writing, Field, Value, Text, Union, ListItem],
        &[Editor, Completing, Fields, AsJson, Writing],
        &[Dialog, Elicitation, Fields, AsForm, Writing, Field, Value, Text, Union, ListItem],
        &[Dialog, Elicitation, Fields, AsJson, Writing],
        &[Dialog, Visit, Elicitation, Writing],
        &[Consent, Rerun],
        &[Options],
        &[Saving],
        &[Saved],
        &[FileName],
    ]
};

/// Each set of contexts that can be in force together, and among which keys can collide.
pub(super) fn together() -> impl Iterator<Item = Vec<Context>> {
    use Context::*;
    const TABS: &[&[Context]] = &[
        &[Calls, Timeline, Detail],
        &[Calls, Reading, Detail, Tree],
        &[Findings, Reading],
        &[Server, Settings, Reading],
        &[Using, Resources, Catalog],
        &[Using, Reading],
    ];
    const SCREENS: &[&[Context]] = &[&[Home], &[Comparison, Compared]];
    // A recording has the keys that rerun it, and a live session those that reach its server.
    let tabs = TABS.iter().flat_map(|own| {
        let live = [own, &[Asked, Connection, Playback][..]].concat();
        let saved = own.iter().map(|it| if *it == Calls { Recorded } else { *it });
        [live, saved.chain([Playback]).collect()]
    });
    let screens = tabs.chain(SCREENS.iter().map(|own| own.to_vec()));
    let screens = screens.map(|own| [own, vec![Moving, Everywhere]].concat());
    screens.chain(TYPING.iter().map(|set| set.to_vec()))
}

impl Context {
    /// Whether a form shows its keys, so that the footer need not.
    pub(super) fn is_of_a_field(self) -> bool {
        matches!(self, Self::Field | Self::Value | Self::Text | Self::Union | Self::ListItem)
    }

    /// Its heading in the help.
    pub(super) fn title(self) -> &'static str {
        match self {
            Self::Home => "Home",
            Self::Calls => "The selected call",
            Self::Timeline => "Timeline",
            Self::Reading | Self::Detail => "Details and other text",
            Self::Tree | Self::FileName => "An open result",
            Self::Using | Self::Resources | Self::Catalog => "Tools, resources and prompts",
            Self::Findings => "Findings",
            Self::Server | Self::Settings | Self::Connection => "Server",
            Self::Playback => "Playback",
            Self::Editor | Self::Completing => "Editing a request",
            Self::Options => "Repeating or cancelling a call",
            Self::Saving | Self::Saved => "Saved calls",
            Self::Fields | Self::AsForm | Self::AsJson | Self::Writing => "Forms",
            Self::Field | Self::Value | Self::Text | Self::Union | Self::ListItem => "Forms",
            Self::Asked | Self::Dialog | Self::Visit | Self::Elicitation => "Questions and logins",
            Self::Prompt => "Typing a filter or search",
            Self::Recorded | Self::Consent | Self::Rerun => "Rerunning a recording",
            Self::Comparison | Self::Compared => "Two runs side by side",
            Self::Palette => "The palette",
            Self::Moving => "Moving",
            Self::Everywhere => "Everywhere",
        }
    }
}

/// The config knows it by the name that `key_names` gives it.
#[derive(Clone)]
pub(super) struct Binding {
    pub(super) context: Context,
    /// The first is the one that the footer shows.
    pub(super) keys: &'static [&'static str],
    pub(super) action: Action,
    /// Its word in the footer; empty for those that only the help lists.
    pub(super) hint: &'static str,
    pub(super) help: &'static str,
}

const fn bind(
    context: Context,
    keys: &'static [&'static str],
    action: Action,
    hint: &'static str,
    help: &'static str,
) -> Binding {
    Binding { context, keys, action, hint, help }
}

#[rustfmt::skip]
pub(super) const BINDINGS: &[Binding] = {
    use {Action::*, Context::*, Control::*, Deed::*, Lens::*, Motion::*};
    &[
        bind(Calls,      &["x"],               Cancel,               "cancel",     "cancel it"),
        bind(Calls,      &["r"],               Resend,               "resend",     "send it again"),
        bind(Calls,      &["e"],               Edit,                 "edit",       "edit it and send it again"),
        bind(Calls,      &["*"],              Bench(Step::Options), "",           "a burst of it, or a timed cancel"),
        bind(Calls,      &["C"],              Bench(Step::Save),    "",           "save it by name"),
        bind(Calls,      &["B"],              Bench(Step::Histogram), "",           "the last burst's histogram"),
        bind(Timeline,   &["enter"],           Open,                 "open",       "open the details"),
        bind(Timeline,   &["/"],               Find,                 "filter",     "filter the rows"),
        bind(Timeline,   &["f"],               Follow,               "follow",     "follow new rows, or stop"),
        bind(Timeline,   &["w"],               Raw,                  "raw",        "show raw frames, or exchanges"),
        bind(Timeline,   &["p"],               NextPending,          "pending",    "select the next call in flight"),
        bind(Timeline,   &["o"],               Sort,                 "sort",       "order by duration, or by time"),
        bind(Timeline,   &["}"],               Waterfall(ZoomIn),    "zoom",       "zoom in on the waterfall"),
        bind(Timeline,   &["{"],               Waterfall(ZoomOut),   "zoom",       "zoom out"),
        bind(Timeline,   &["<"],               Waterfall(Earlier),   "pan",        "pan to earlier"),
        bind(Timeline,   &[">"],               Waterfall(Later),     "pan",        "pan to later"),
        bind(Timeline,   &["0"],               Waterfall(Fit),       "",           "fit the waterfall to the rows"),
        bind(Reading,    &["esc"],             Back,                 "back",       "clear the search, or go back"),
        bind(Reading,    &["/"],               Find,                 "search",     "search the text"),
        bind(Reading,    &["n"],               FindNext,             "next",       "next match"),
        bind(Reading,    &["N"],               FindPrevious,         "",           "previous match"),
        bind(Detail,     &["tab"],             Switch,               "part",       "request, response, timing, HTTP"),
        bind(Detail,     &["v"],               Result(ShowMessage),  "whole",      "the whole message, or the result"),
        bind(Detail,     &["V"],               Result(ShowBytes),    "",           "the raw bytes, or the result"),
        bind(Detail,     &["y"],               Copy(Clip::Message),  "copy",       "copy the message"),
        bind(Detail,     &["Y"],               Copy(Clip::Call),     "",           "copy it as an mcptick command"),
        bind(Detail,     &["ctrl-y"],          Copy(Clip::Curl),     "",           "copy it as a curl command"),
        bind(Tree,       &["enter"],           Result(Use),          "fold/open",  "fold, open a link, save a file"),
        bind(Tree,       &["-"],               Result(FoldAll),      "",           "fold all"),
        bind(Tree,       &["+", "="],          Result(UnfoldAll),    "",           "unfold all"),
        bind(Tree,       &["p"],               Result(CopyPath),     "path",       "copy the path"),
        bind(Tree,       &["P"],               Result(CopyValue),    "",           "copy the value or the text"),
        bind(Tree,       &["s"],               Result(Save),         "",           "save the file, or the message"),
        bind(FileName,   &["enter"],           Result(ConfirmSave),  "save",       "save under the typed name"),
        bind(FileName,   &["esc"],             Result(AbandonSave),  "cancel",     "don't save"),
        bind(Using,      &["enter"],           Edit,                 "use",        "call, read or get it"),
        bind(Using,      &["F"],              Bench(Step::Afresh),  "",           "call it with fresh arguments"),
        bind(Using,      &["r"],               Relist,               "relist",     "fetch the list again"),
        bind(Resources,  &["S"],               Subscribe,            "subscribe",  "subscribe to a resource, or stop"),
        bind(Catalog,    &["/"],               Find,                 "filter",     "filter the list"),
        bind(Catalog,    &["tab"],             Open,                 "read",       "scroll the definition"),
        bind(Findings,   &["enter"],           ShowEvidence,         "evidence",   "show its evidence on the timeline"),
        bind(Findings,   &["tab"],             Switch,               "pane",       "explanation, first turn, tools"),
        bind(Server,     &["tab"],             Switch,               "pane",       "scroll stderr or the identity"),
        bind(Settings,   &["L"],               LogLevel,             "log level",  "ask for the next log level"),
        bind(Settings,   &["P"],               Ping,                 "ping",       "ping a legacy server"),
        bind(Connection, &["R"],               Restart,              "restart",    "restart the server, or reconnect"),
        bind(Connection, &["m"],               Compose,              "message",    "type any request or notification"),
        bind(Connection, &["c"],              Bench(Step::SavedCalls), "saved",      "pick a saved call"),
        bind(Connection, &["X"],              Bench(Step::CancelAll), "",           "cancel all calls, and any burst"),
        bind(Connection, &["W"],              Bench(Step::AutoResend), "",           "with --watch: resend, or don't"),
        bind(Playback,   &["space"],           Play(Toggle),         "play/pause", "play or pause"),
        bind(Playback,   &["←", "h"],          Play(SeekBack),       "seek",       "seek back"),
        bind(Playback,   &["→", "l"],          Play(SeekForward),    "seek",       "seek forward"),
        bind(Playback,   &[","],               Play(StepBack),       "step",       "back one event"),
        bind(Playback,   &["."],               Play(StepForward),    "step",       "forward one event"),
        bind(Playback,   &["-"],               Play(Slower),         "speed",      "slower"),
        bind(Playback,   &["+", "="],          Play(Faster),         "speed",      "faster"),
        bind(Playback,   &["s"],               Play(SkipGaps),       "skip",       "skip idle gaps, or don't"),
        bind(Playback,   &["n"],               NextFinding,          "",           "to the next finding"),
        bind(Playback,   &["N"],               PreviousFinding,      "",           "to the previous finding"),
        bind(Playback,   &["["],               Play(Start),          "",           "to the start"),
        bind(Playback,   &["]"],               Play(End),            "",           "to the end, or back to live"),
        bind(Editor,     &["ctrl-s"],          Send,                 "send",       "send"),
        bind(Editor,     &["esc"],             Back,                 "close",      "close, keeping the text"),
        bind(Editor,     &["ctrl-r"],         Bench(Step::Options), "repeat",     "a burst of it, or a timed cancel"),
        bind(Editor,     &["ctrl-p"],         Bench(Step::Save),    "save",       "save it by name"),
        bind(Completing, &["ctrl-n"],          Complete,             "complete",   "the server's next completion"),
        bind(Options,    &["enter", "ctrl-s"],Bench(Step::Confirm), "send",       "send"),
        bind(Options,    &["tab", "↓"],       Bench(Step::Next),    "field",      "the next field"),
        bind(Options,    &["shift-tab", "↑"], Bench(Step::Previous), "",           "the previous field"),
        bind(Options,    &["esc"],            Bench(Step::Close),   "close",      "close"),
        bind(Saving,     &["enter"],          Bench(Step::Confirm), "save",       "save under the typed name"),
        bind(Saving,     &["esc"],            Bench(Step::Close),   "close",      "don't save"),
        bind(Saved,      &["enter"],          Bench(Step::Confirm), "send",       "send the selected call"),
        bind(Saved,      &["tab"],            Bench(Step::Amend),   "edit",       "edit it first"),
        bind(Saved,      &["↑"],              Bench(Step::Previous), "choose",     "the previous call"),
        bind(Saved,      &["↓"],              Bench(Step::Next),    "choose",     "the next call"),
        bind(Saved,      &["esc"],            Bench(Step::Close),   "close",      "close the list"),
        bind(Fields,     &["tab"],            Switch,               "field",      "the next field"),
        bind(Fields,     &["shift-tab"],      PreviousField,        "",           "the previous field"),
        bind(AsForm,     &["ctrl-t"],         Fill(Filling::Switch),"JSON",       "show the form as JSON"),
        bind(AsJson,     &["ctrl-t"],         Fill(Filling::Switch),"form",       "show the JSON as a form"),
        bind(Writing,    &["ctrl-g"],         Fill(Filling::External),"$EDITOR",    "edit it in your own editor"),
        bind(Field,      &["enter"],          Fill(Filling::Enter), "",           "open, add, or go on"),
        bind(Field,      &["ctrl-z"],         Fill(Filling::Undo),  "undo",       "undo"),
        bind(Value,      &["ctrl-u"],         Fill(Filling::Unset), "unset",      "unset it, or remove the item"),
        bind(Value,      &["ctrl-q"],         Fill(Filling::Empty), "empty",      "make it empty"),
        bind(Value,      &["ctrl-l"],         Fill(Filling::Null),  "null",       "make it null"),
        bind(Text,       &["ctrl-o"],         Fill(Filling::NewLine),"new line",   "start a new line"),
        bind(Union,      &["ctrl-y"],         Fill(Filling::Variant),"type",       "the next type of a union"),
        bind(ListItem,   &["ctrl-k"],         Fill(Filling::MoveUp),"move",       "move the item up"),
        bind(ListItem,   &["ctrl-j"],         Fill(Filling::MoveDown),"move",       "move the item down"),
        bind(Asked,      &["a"],               ShowQuestion,         "answer",     "open the waiting question"),
        bind(Dialog,     &["ctrl-s"],          Accept,               "accept",     "accept, with what you typed"),
        bind(Dialog,     &["ctrl-d"],          Decline,              "decline",    "decline"),
        bind(Dialog,     &["esc"],             Back,                 "later",      "put it aside"),
        bind(Dialog,     &["pgup"],            Move(PageUp),         "",           "scroll the question up"),
        bind(Dialog,     &["pgdn"],            Move(PageDown),       "",           "scroll the question down"),
        bind(Visit,      &["ctrl-o"],          OpenLink,             "open",       "open its URL in the browser"),
        bind(Elicitation,&["ctrl-x"],          Dismiss,              "cancel",     "dismiss it without choosing"),
        bind(Prompt,     &["enter"],           Open,                 "keep",       "keep it"),
        bind(Prompt,     &["esc"],             Back,                 "clear",      "clear it"),
        bind(Home,       &["enter"],           Open,                 "open",       "open it, or connect to it"),
        bind(Home,       &["/"],               Find,                 "filter",     "filter the lists"),
        bind(Recorded,   &["r"],               RerunCall,            "rerun",      "rerun the selected call"),
        bind(Recorded,   &["R"],               RerunSession,         "rerun",      "rerun the whole session"),
        bind(Consent,    &["ctrl-s"],          Accept,               "run",        "confirm, and run it"),
        bind(Rerun,      &["esc"],             Back,                 "cancel",     "don't run it, or stop it"),
        bind(Rerun,      &["pgup"],            Move(PageUp),         "",           "scroll the question up"),
        bind(Rerun,      &["pgdn"],            Move(PageDown),       "",           "scroll the question down"),
        bind(Comparison, &["tab", "enter"],    Switch,               "pane",       "scroll the sides, or the list"),
        bind(Comparison, &["n"],               FindNext,             "change",     "to the next change"),
        bind(Comparison, &["N"],               FindPrevious,         "change",     "to the previous change"),
        bind(Comparison, &["a"],               ShowAll,              "all calls",  "list equal calls too, or don't"),
        bind(Compared,   &["esc"],             Back,                 "back",       "go back"),
        bind(Context::Palette, &["enter"],     Open,                 "run",        "run the selected action"),
        bind(Context::Palette, &["esc"],       Back,                 "close",      "close it"),
        bind(Context::Palette, &["↑", "ctrl-p"], Move(Up),           "choose",     "the action above"),
        bind(Context::Palette, &["↓", "ctrl-n"], Move(Down),         "choose",     "the action below"),
        bind(Moving,     &["↑", "k"],          Move(Up),             "",           "up"),
        bind(Moving,     &["↓", "j"],          Move(Down),           "",           "down"),
        bind(Moving,     &["pgup", "ctrl-u"],  Move(PageUp),         "",           "a page up"),
        bind(Moving,     &["pgdn", "ctrl-d"],  Move(PageDown),       "",           "a page down"),
        bind(Moving,     &["home", "g"],       Move(First),          "",           "to the top"),
        bind(Moving,     &["end", "G"],        Move(Last),           "",           "to the bottom"),
        bind(Everywhere, &["1"],               Show(Tab::Timeline),  "",           "the Timeline tab"),
        bind(Everywhere, &["2"],               Show(Tab::Tools),     "",           "the Tools tab"),
        bind(Everywhere, &["3"],               Show(Tab::Resources), "",           "the Resources tab"),
        bind(Everywhere, &["4"],               Show(Tab::Prompts),   "",           "the Prompts tab"),
        bind(Everywhere, &["5"],               Show(Tab::Findings),  "",           "the Findings tab"),
        bind(Everywhere, &["6"],               Show(Tab::Server),    "",           "the Server tab"),
        bind(Everywhere, &["esc"],             Back,                 "",           "clear the filter, or go back"),
        bind(Everywhere, &["z"],               Maximise,             "",           "maximise the pane, or restore it"),
        bind(Everywhere, &["H"],               GoHome,               "",           "home, leaving the session open"),
        bind(Everywhere, &["ctrl-n"],         NextSession,          "",           "the next open session"),
        bind(Everywhere, &["ctrl-p"],         PreviousSession,      "",           "the previous open session"),
        bind(Everywhere, &["Q"],              CloseSession,         "",           "close this session"),
        bind(Everywhere, &["T"],               NextTheme,            "",           "the next theme"),
        bind(Everywhere, &["M"],               Mouse,                "",           "free the mouse, or take it"),
        bind(Everywhere, &[":"],               Action::Palette,      "all",        "find any action by name"),
        bind(Everywhere, &["?"],               Help,                 "help",       "this help"),
        bind(Everywhere, &["q", "ctrl-c"],     Quit,                 "quit",       "quit"),
    ]
};

/// The bindings of the active contexts, in order of precedence.
pub(super) fn active(contexts: &[Context]) -> impl Iterator<Item = &'static Binding> {
    contexts
        .iter()
        .flat_map(|context| bindings().iter().filter(|binding| binding.context == *context))
}

pub(super) fn action_for(key: KeyEvent, contexts: &[Context]) -> Option<Action> {
    let name = name_of(key)?;
    // Ctrl-C must work in text fields too, where `q` is a letter, and whatever the config says.
    if name == "ctrl-c" {
        return Some(Action::Quit);
    }
    active(contexts)
        .find(|binding| binding.keys.contains(&name.as_str()))
        .map(|binding| binding.action)
}

/// The key to name when a message suggests an action.
pub(super) fn key_for(action: Action) -> &'static str {
    first_key(bindings().iter(), action)
}

/// The same for an action that several contexts have.
pub(super) fn key_in(context: Context, action: Action) -> &'static str {
    first_key(active(&[context]), action)
}

fn first_key(mut bindings: impl Iterator<Item = &'static Binding>, action: Action) -> &'static str {
    let key = bindings.find(|it| it.action == action).and_then(|it| it.keys.first());
    key.copied().unwrap_or("(no key)")
}

pub(super) fn name_of(key: KeyEvent) -> Option<String> {
    let name = match key.code {
        _ if key.modifiers.contains(KeyModifiers::ALT) => return None,
        KeyCode::Char(c) if key.modifiers.contains(KeyModifiers::CONTROL) => {
            return Some(format!("ctrl-{c}"));
        }
        KeyCode::Char(' ') => "space",
        KeyCode::Char(c) => return Some(c.to_string()),
        KeyCode::F(number) => return Some(format!("f{number}")),
        KeyCode::Enter => "enter",
        KeyCode::Esc => "esc",
        KeyCode::Tab => "tab",
        KeyCode::BackTab => "shift-tab",
        KeyCode::Up => "↑",
        KeyCode::Down => "↓",
        KeyCode::Left => "←",
        KeyCode::Right => "→",
        KeyCode::PageUp => "pgup",
        KeyCode::PageDown => "pgdn",
        KeyCode::Home => "home",
        KeyCode::End => "end",
        _ => return None,
    };
    Some(name.to_owned())
}
