//! What the config and the palette call each binding. Users write these names, so they must stay.

use super::bench::Step;
use super::keymap::name;
use super::keys::{Action, Binding, Context, Filling};
use super::panes::Lens;
use super::result::Deed;

impl Context {
    /// Its `[keys.NAME]`. Contexts that are one place to the user share one.
    pub(super) fn section(self) -> &'static str {
        use Context::*;
        match self {
            Home => "home",
            Calls => "calls",
            Timeline => "timeline",
            Reading => "reading",
            Detail => "details",
            Tree => "result",
            FileName => "save-file",
            Using | Resources | Catalog => "lists",
            Findings => "findings",
            Server | Settings | Connection => "server",
            Playback => "playback",
            Editor | Completing => "editor",
            Options => "burst",
            Saving => "save-call",
            Saved => "call-picker",
            Fields | AsForm | AsJson | Writing | Field | Value | Text | Union | ListItem => "form",
            Offered | Choice | Blank | BlankUnion | Textless | MapEntry | Renaming | Paged => {
                "form"
            }
            Asked | Dialog | Visit | Elicitation => "question",
            Prompt => "filter",
            Recorded | Consent | Rerun => "rerun",
            Comparison | Compared => "diff",
            Palette => "palette",
            Moving => "moving",
            Session | Everywhere | NotTyping | Always => "everywhere",
        }
    }
}

impl Binding {
    pub(super) fn name(&self) -> String {
        format!("{}.{}", self.context.section(), self.action_name())
    }

    /// Its name within its section: that of its variant, unless that would not be clear.
    pub(super) fn action_name(&self) -> String {
        use {Action::*, Context as In};
        let clearer = match (self.context, self.action) {
            (In::Detail, Switch) => "next-part",
            (In::Fields, Switch) | (In::Options, Bench(Step::Next)) => "next-field",
            (In::Options, Bench(Step::Previous)) => "previous-field",
            (_, Switch) => "next-pane",
            (In::Reading, Find) => "search",
            (_, Find) => "filter",
            (In::Comparison, FindNext) => "next-change",
            (In::Comparison, FindPrevious) => "previous-change",
            (_, FindNext) => "next-match",
            (_, FindPrevious) => "previous-match",
            (In::Using, Edit) => "use",
            (In::Catalog, Open) => "read-definition",
            (In::Prompt, Open) => "keep",
            (In::Prompt, Back) => "clear",
            (In::Palette, Open) | (In::Consent, Accept) => "run",
            (In::Editor | In::Palette, Back) | (_, Result(Deed::AbandonSave)) => "close",
            (In::Dialog, Back) => "later",
            (In::Rerun, Back) => "cancel",
            (In::Saving, Bench(Step::Confirm)) | (_, Result(Deed::ConfirmSave)) => "save",
            (_, Bench(Step::Confirm)) => "send",
            (_, Bench(Step::Options)) => "repeat",
            (_, Bench(Step::Afresh)) => "use-fresh",
            (_, Bench(Step::Amend)) => "edit",
            (_, Result(Deed::Use)) | (_, ShowQuestion) => "open",
            (In::AsForm, Fill(Filling::Switch)) => "show-json",
            (_, Fill(Filling::Switch)) => "show-form",
            (_, Fill(Filling::External)) => "external-editor",
            (_, Fill(Filling::Enter)) => "open-or-next",
            (In::BlankUnion, Fill(Filling::Variant)) => "next-type-if-blank",
            (_, Fill(Filling::PreviousVariant)) => "previous-type-if-blank",
            (_, Fill(Filling::Variant)) => "next-type",
            (_, Fill(Filling::Clear)) => "unset-if-blank",
            (In::Always, Palette) => "palette-while-typing",
            (_, Waterfall(Lens::Earlier)) => "pan-earlier",
            (_, Waterfall(Lens::Later)) => "pan-later",
            (_, RerunCall) => "call",
            (_, RerunSession) => "session",
            (_, Bench(step)) => return name(step),
            (_, Result(deed)) => return name(deed),
            (_, Fill(filling)) => return name(filling),
            (_, Waterfall(lens)) => return name(lens),
            (_, Play(control)) => return name(control),
            (_, Move(motion)) => return name(motion),
            (_, action) => return name(action),
        };
        clearer.to_owned()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use crate::tui::keys::{BINDINGS, Binding};

    /// A line that leaves the snapshot breaks the configs that have it.
    #[test]
    fn the_names_are_distinct_and_stay() {
        let names: BTreeSet<_> = BINDINGS.iter().map(Binding::name).collect();
        assert_eq!(names.len(), BINDINGS.len(), "two bindings share a name");
        insta::assert_snapshot!(Vec::from_iter(names).join("\n"));
    }
}
