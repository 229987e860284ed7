//! Faults of the world around mcptick, after which nothing is lost and no process is left.

mod connections;
mod servers;
mod terminals;
