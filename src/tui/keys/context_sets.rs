//! Which contexts are active together, so that the user's own keys can be checked for collisions.

use super::binding::Binding;
use super::context::{FIELD_CONTEXTS, KeyContext};

/// Each set of contexts that is active while text is typed.
fn typing_sets(table: &[Binding]) -> Vec<Vec<KeyContext>> {
    use KeyContext::*;
    let mut sets = vec![
        [
            &[
                Editor,
                Completing,
                Fields,
                AsForm,
                FormPaging,
                ExternalEditing,
            ],
            FIELD_CONTEXTS,
        ]
        .concat(),
        [
            &[Question, Elicitation, Fields, AsForm, ExternalEditing],
            FIELD_CONTEXTS,
        ]
        .concat(),
        vec![Prompt],
        vec![Editor, Completing, Fields, AsJson, ExternalEditing],
        vec![Question, Elicitation, Fields, AsJson, ExternalEditing],
        vec![Question, QuestionUrl, Elicitation, ExternalEditing],
        vec![Renaming],
        vec![RerunConsent, Rerun],
        vec![SaveFile],
        vec![TypingServer],
    ];
    for binding in table {
        if matches!(binding.context, InPopup(_)) && !sets.contains(&vec![binding.context]) {
            sets.push(vec![binding.context]);
        }
    }
    for set in &mut sets {
        set.push(Always);
    }
    sets.push(vec![Palette]);
    sets
}

/// Each set of contexts that can be active together.
pub(in crate::tui) fn context_sets(table: &[Binding]) -> Vec<Vec<KeyContext>> {
    use KeyContext::*;
    const TABS: &[&[KeyContext]] = &[
        &[Calls, Timeline, Detail],
        &[Calls, Reading, Detail, OpenResult],
        &[Findings, Reading],
        &[Server, ServerCommands, Reading],
        &[Process, Reading],
        &[CatalogCommands, Resources, Catalog],
        &[CatalogCommands, Tools, Catalog],
        &[CatalogCommands, Tools, Reading],
    ];
    let mut sets = Vec::new();
    for &tab in TABS {
        sets.push(
            [
                tab,
                &[QuestionWaiting, Connection, Stacks, Playback, Session],
            ]
            .concat(),
        );
        // A recording has the keys that rerun a call, in place of those that reach the server.
        let recorded = tab
            .iter()
            .map(|&context| if context == Calls { Recorded } else { context });
        sets.push(
            recorded
                .chain([Clients, Stacks, Playback, Session])
                .collect(),
        );
    }
    sets.push(vec![Home]);
    sets.push(vec![Launch, Playback, Session]);
    sets.push(vec![Comparison, RerunComparison]);
    for set in &mut sets {
        set.extend([Moving, Everywhere, NotTyping, Always]);
    }
    sets.push(vec![ApproveResend, Always]);
    sets.push(vec![ApproveStacks, Always]);
    for mut set in typing_sets(table) {
        // Some rows of a form take no text, and neither do some dialogs.
        if set
            .iter()
            .any(|context| matches!(context, AsForm | QuestionUrl | Rerun))
        {
            set.push(NotTyping);
        }
        sets.push(set);
    }
    sets
}

/// Whether two contexts are ever active together.
pub(super) fn can_collide(table: &[Binding], first: KeyContext, second: KeyContext) -> bool {
    first == second
        || context_sets(table)
            .iter()
            .any(|set| set.contains(&first) && set.contains(&second))
}

/// Whether a context is ever active while text is typed.
pub(super) fn takes_text(table: &[Binding], context: KeyContext) -> bool {
    typing_sets(table).iter().any(|set| set.contains(&context))
}
