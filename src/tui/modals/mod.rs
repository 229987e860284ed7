//! The components that lie on top of a screen, one in each file.
//!
//! To add a popup, write a file like `save_call.rs`: a [`Modal`](super::component::Modal), with its
//! `KIND` and its `POPUP`, and add its `mod` line here. Then list the popup and its keys in
//! `tui/key_table.rs`. A popup that no key opens, such as `approve_stacks.rs`, has neither
//! constant: `tui/ui.rs` opens it. A modal that only another screen has, such as
//! `home/connect_popup.rs`, is in the folder of that screen.

mod approve_resend;
mod approve_stacks;
pub(super) mod burst_options;
mod editor;
mod field_list;
mod filter_prompt;
mod help;
mod layout;
mod question;
pub(super) mod save_call;
mod save_file;
pub(super) mod saved_calls;
mod setup;

pub(super) use approve_resend::ApproveResendPopup;
pub(super) use approve_stacks::ApproveStacksPopup;
pub(super) use editor::RequestEditor;
pub(super) use filter_prompt::FilterPrompt;
pub(super) use help::HelpPage;
pub(super) use question::QuestionDialog;
pub(super) use save_call::as_saved_call;
pub(super) use save_file::SaveFilePrompt;
pub(super) use setup::{PopupDefinition, PopupSetup};
