//! Reading what other processes do. Nothing here signals, pauses or traces a process.
//!
//! Every function blocks. `linux` and `portable` have the same functions, with the doc comments in
//! `linux`. Start with [`list_processes`] and [`describe`].

pub(crate) mod facts;
mod listed;
#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(not(target_os = "linux"), path = "portable.rs")]
mod system;

pub(crate) use listed::{ListedProcess, PipeId, StartedProcess};
pub(crate) use system::{
    connection_owner, describe, list_processes, pipe_id, port_owner, standard_pipe, started_process,
};
