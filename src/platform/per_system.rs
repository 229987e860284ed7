//! Facts about other programs that differ between operating systems, such as the paths of files.

/// One value for each system. Other Unix systems take the value for Linux.
pub(crate) struct PerSystem<T> {
    pub(crate) linux: T,
    pub(crate) macos: T,
    pub(crate) windows: T,
}

impl<T> PerSystem<T> {
    /// The value for the system that we run on.
    pub(crate) fn current(self) -> T {
        if cfg!(windows) {
            self.windows
        } else if cfg!(target_os = "macos") {
            self.macos
        } else {
            self.linux
        }
    }
}

/// Whether two names mean the same environment variable. Windows ignores their case.
pub(crate) fn is_same_variable(first: &str, second: &str) -> bool {
    if cfg!(windows) {
        first.eq_ignore_ascii_case(second)
    } else {
        first == second
    }
}
