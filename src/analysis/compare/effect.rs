//! What a tool does to the server's state, as far as its name or its annotations show.

use std::collections::HashMap;

use crate::analysis::loaded::Recording;
use crate::analysis::model::{CallId, ConnectionId};
use crate::analysis::name_words::{
    READING_VERBS, SWITCHING_VERBS, WRITING_VERBS, WRITING_VERBS_OR_NOUNS, words_of_name,
};
use crate::protocol::{Json, ListKind};

/// What a call does to the server's state, from the weakest effect to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum StateEffect {
    Reads,
    Unknown,
    /// The call changes the things that its arguments name.
    Writes,
    /// The call changes what every later call works on.
    Switches,
}

impl StateEffect {
    /// `is_read_only` is what the tool's annotations say, if anything.
    pub(super) fn of_tool(name: &str, is_read_only: Option<bool>) -> Self {
        match is_read_only {
            Some(true) => Self::Reads,
            Some(false) => Self::of_name(name).max(Self::Writes),
            None => Self::of_name(name),
        }
    }

    fn of_name(name: &str) -> Self {
        let words = words_of_name(name);
        // A tool that is called only `add` usually does arithmetic.
        if words == ["add"] {
            return Self::Unknown;
        }
        let mut strongest = None;
        let mut follows_reading_verb = false;
        for word in &words {
            let is_in = |list: &str| list.split(' ').any(|known| known == word);
            if is_in("and or then") {
                follows_reading_verb = false;
            } else if is_in(READING_VERBS) {
                strongest = strongest.max(Some(Self::Reads));
                follows_reading_verb = true;
            } else if is_in(WRITING_VERBS)
                || (is_in(WRITING_VERBS_OR_NOUNS) && !follows_reading_verb)
            {
                strongest = strongest.max(Some(Self::Writes));
            } else if is_in(SWITCHING_VERBS) && !follows_reading_verb {
                strongest = Some(Self::Switches);
            }
        }
        strongest.unwrap_or(Self::Unknown)
    }
}

/// Looks up whether a tool's annotations say that it only reads. It reads each listing once.
pub(super) struct ReadOnlyHints<'a> {
    recordings: [&'a Recording; 2],
    /// For A and B, the hints that each connection got, by tool name.
    by_connection: [HashMap<ConnectionId, HashMap<String, bool>>; 2],
}

impl<'a> ReadOnlyHints<'a> {
    pub(super) fn new(a: &'a Recording, b: &'a Recording) -> Self {
        Self {
            recordings: [a, b],
            by_connection: Default::default(),
        }
    }

    /// The hint for the tool that a call names. B's listing is newer, so its hint is preferred.
    pub(super) fn of_call(&mut self, in_a: CallId, in_b: CallId) -> Option<bool> {
        self.in_run(1, in_b).or_else(|| self.in_run(0, in_a))
    }

    fn in_run(&mut self, side: usize, call: CallId) -> Option<bool> {
        let recording = self.recordings[side];
        let tool = recording.session().call(call).subject.as_deref()?;
        let connection = recording.session().connection_of_call(call);
        let hints = self.by_connection[side]
            .entry(connection)
            .or_insert_with(|| read_hints(recording, connection));
        hints.get(tool).copied()
    }
}

fn read_hints(recording: &Recording, connection: ConnectionId) -> HashMap<String, bool> {
    let mut pages = recording
        .view()
        .connection(connection)
        .listing(ListKind::Tools);
    if pages.is_empty() {
        // A client may remember the list from an earlier connection.
        pages = recording.view().listing(ListKind::Tools);
    }
    let mut hints = HashMap::new();
    for page in pages
        .into_iter()
        .filter_map(|page| recording.payloads().result(page))
    {
        for tool in page.view().get("tools").into_iter().flat_map(Json::items) {
            if let (Some(name), Some(is_read_only)) = (tool.get_string("name"), is_read_only(tool))
            {
                hints.insert(name.into_owned(), is_read_only);
            }
        }
    }
    hints
}

fn is_read_only(tool: Json) -> Option<bool> {
    let annotations = tool.get("annotations")?;
    let hint = |key| annotations.get(key)?.text().parse::<bool>().ok();
    match hint("readOnlyHint") {
        None if hint("destructiveHint") == Some(true) => Some(false),
        stated => stated,
    }
}
