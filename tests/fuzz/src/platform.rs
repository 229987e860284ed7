//! The part of `platform` that has no processes or terminals in it. libFuzzer runs on Unix.

#[path = "../../../src/platform/unix/files.rs"]
mod files;
#[path = "../../../src/platform/unix/shell.rs"]
pub(crate) mod shell;
#[path = "../../../src/platform/signal.rs"]
pub(crate) mod signal;

pub(crate) use files::*;

pub(crate) fn code_and_signal(_: std::process::ExitStatus) -> (Option<i32>, Option<i32>) {
    unreachable!("no parser starts a process")
}
