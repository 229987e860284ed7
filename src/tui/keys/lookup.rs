//! Finds the action of a key, and the key of an action, in the user's keymap.

use crossterm::event::KeyEvent;

use super::action::Action;
use super::binding::Binding;
use super::context::KeyContext;
use super::key_names::name_of;
use super::keymap::bindings;

/// The bindings of the active contexts, in order of precedence.
pub(in crate::tui) fn active(contexts: &[KeyContext]) -> impl Iterator<Item = &'static Binding> {
    contexts.iter().flat_map(|context| {
        bindings()
            .iter()
            .filter(|binding| binding.context == *context)
    })
}

pub(in crate::tui) fn action_for(key: KeyEvent, contexts: &[KeyContext]) -> Option<Action> {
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
pub(in crate::tui) fn key_for(action: Action) -> &'static str {
    first_key(bindings().iter(), action)
}

/// Like [`key_for`], for an action that has different keys in different contexts.
pub(in crate::tui) fn key_in(context: KeyContext, action: Action) -> &'static str {
    first_key(active(&[context]), action)
}

fn first_key(mut bindings: impl Iterator<Item = &'static Binding>, action: Action) -> &'static str {
    let binding = bindings.find(|binding| binding.action == action);
    binding
        .and_then(|binding| binding.keys.first().copied())
        .unwrap_or("(no key)")
}
