//! Finding out where the code of a server is, with the tools of the server's own runtime.
//!
//! Read [`StackJob`], which takes the stacks once, and [`watch_for_stalls`], which runs a job for each
//! stall. A signal is sent only for a [`StackAction`](crate::recording::StackAction) that the user
//! has agreed to.
//!
//! To add a runtime, add a `StackRuntime`, recognize it in `programs`, write a file like `java`,
//! and call that file from `job`.

mod dump_command;
mod go;
mod java;
mod job;
mod limits;
mod node;
mod programs;
mod python;
mod schedule;
mod server_root;
mod stderr;
#[cfg(test)]
mod tests;
mod watcher;

pub(crate) use job::StackJob;
pub(crate) use schedule::StackOptions;
pub(crate) use watcher::watch_for_stalls;
