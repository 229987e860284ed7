//! From a key to its action, and back.
//!
//! The default keys are in `tui/key_table.rs`. Input handling, the footer, the help and the palette
//! all look them up here.

mod action;
mod binding;
mod context;
mod context_sets;
mod key_names;
pub(super) mod keymap;
mod lookup;
mod popup;

pub(super) use action::{
    Action, ActionError, CopyAction, FormAction, Motion, PlaybackAction, ResultAction, Tab,
    WaterfallAction,
};
pub(super) use binding::Binding;
pub(super) use context::KeyContext;
pub(super) use key_names::spelled;
pub(super) use lookup::{action_for, active, key_for, key_in};
pub(super) use popup::PopupKind;
#[cfg(test)]
pub(super) use {context_sets::context_sets, key_names::nameable_keys};
