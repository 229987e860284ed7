//! Faults of the world around mcptick, after which nothing is lost and no process is left.

mod clocks;
mod connections;
mod disks;
mod pipes;
mod recordings;
mod servers;
mod terminals;
