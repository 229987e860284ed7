//! The interface on a test terminal.
