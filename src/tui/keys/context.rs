//! Where keys apply, and which of those places are in force together.

/// Where a binding applies. Several contexts are active at once, and the first that has a key wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::tui) enum Context {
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
pub(in crate::tui) const TYPING: &[&[Context]] = {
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
pub(in crate::tui) fn together() -> impl Iterator<Item = Vec<Context>> {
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
    pub(in crate::tui) fn is_of_a_field(self) -> bool {
        matches!(self, Self::Field | Self::Value | Self::Text | Self::Union | Self::ListItem)
    }

    /// Its heading in the help.
    pub(in crate::tui) fn title(self) -> &'static str {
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
