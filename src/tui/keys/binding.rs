//! A row of the table of keys.

use super::action::Action;
use super::context::KeyContext;

/// One row of the table: the keys that run an action in a context.
#[derive(Clone)]
pub(in crate::tui) struct Binding {
    pub(in crate::tui) context: KeyContext,
    /// The binding's name in its section of the config. Users write this name, so it must not change.
    pub(in crate::tui) name: &'static str,
    /// The footer shows the first key.
    pub(in crate::tui) keys: &'static [&'static str],
    pub(in crate::tui) action: Action,
    /// The binding's word in the footer. Empty if only the help lists the binding.
    pub(in crate::tui) hint: &'static str,
    /// The binding's description in the help and in the palette.
    pub(in crate::tui) help: &'static str,
}

impl Binding {
    /// Such as `timeline.follow`.
    pub(in crate::tui) fn full_name(&self) -> String {
        format!("{}.{}", self.context.section(), self.name)
    }
}
