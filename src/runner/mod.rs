//! Everything that drives a client without a screen.

pub(crate) mod answers;
pub(crate) mod controller;
pub(crate) mod doctor;
pub(crate) mod lasting;
pub(crate) mod one_shot;
pub(crate) mod replay;
pub(crate) mod server_tools;
pub(crate) mod stacks;
pub(crate) mod tool_call;
pub(crate) mod watch;
