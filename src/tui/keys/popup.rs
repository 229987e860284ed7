//! How the table of keys refers to a popup.

/// Identifies a popup. In the table, `Popup(kind)` opens it and `InPopup(kind)` has its keys.
#[derive(Debug, PartialEq, Eq)]
pub(in crate::tui) struct PopupKind {
    /// The NAME of its `[keys.NAME]` in the config. Users write this name, so it must not change.
    pub(in crate::tui) section: &'static str,
    /// Its heading in the help.
    pub(in crate::tui) title: &'static str,
    /// Whether it is about the request that is selected, or being edited.
    pub(in crate::tui) needs_request: bool,
}
