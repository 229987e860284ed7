//! The command line of a stdio server.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use crate::platform;
use crate::recording::redact;

/// How to start a server that speaks MCP on its stdin and stdout.
///
/// It inherits this process's environment.
#[derive(Clone)]
pub struct Command {
    program: OsString,
    args: Vec<OsString>,
    env: Vec<(OsString, OsString)>,
    /// The variables of this process that the server does not inherit.
    withheld: Vec<OsString>,
    cwd: Option<PathBuf>,
    /// The server's name in a config file.
    pub(crate) name: Option<String>,
    /// The command line to display and record, if it differs from the real one.
    shown: Option<Vec<String>>,
}

impl Command {
    /// Runs `program`, found through `PATH` unless it names a directory too.
    pub fn new(program: impl Into<OsString>) -> Self {
        Self {
            program: program.into(),
            args: Vec::new(),
            env: Vec::new(),
            withheld: Vec::new(),
            cwd: None,
            name: None,
            shown: None,
        }
    }

    /// Adds arguments.
    #[must_use]
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Sets an environment variable. Its value is never recorded.
    #[must_use]
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// Sets a variable, unless [`Self::env`] sets it too.
    pub(crate) fn default_env(mut self, name: &str, value: &str) -> Self {
        self.env.insert(0, (name.into(), value.into()));
        self
    }

    pub(crate) fn sets_variable(&self, name: &str) -> bool {
        self.env.iter().any(|(other, _)| other == name)
    }

    /// Keeps the server from inheriting these variables. [`Self::env`] can still set them.
    pub(crate) fn withhold(mut self, names: &[String]) -> Self {
        self.withheld.extend(names.iter().map(OsString::from));
        self
    }

    /// Sets the working directory.
    #[must_use]
    pub fn cwd(mut self, directory: impl Into<PathBuf>) -> Self {
        self.cwd = Some(directory.into());
        self
    }

    /// Sets the server's name and the command line to display. `shown` has a config file's
    /// variables unexpanded, because their values may be secret.
    pub(crate) fn known_as(self, name: &str, shown: Vec<String>) -> Self {
        Self {
            name: Some(name.to_owned()),
            shown: Some(shown),
            ..self
        }
    }

    /// The program and its arguments, for display.
    pub(crate) fn words(&self) -> impl Iterator<Item = String> {
        let words = match &self.shown {
            Some(shown) => shown.clone(),
            None => std::iter::once(&self.program)
                .chain(&self.args)
                .map(|word| word.to_string_lossy().into_owned())
                .collect(),
        };
        words.into_iter()
    }

    /// The values that the server gets and that [`Self::words`] does not show: those of its
    /// variables, and what a config file's variables in its arguments expanded to.
    pub(super) fn unrecorded_values(&self) -> Vec<String> {
        let mut values = Vec::new();
        for (_, value) in &self.env {
            values.push(value.to_string_lossy().into_owned());
        }
        let real_words = std::iter::once(&self.program).chain(&self.args);
        for (real, shown) in real_words.zip(self.words()) {
            values.push(differing_part(&real.to_string_lossy(), &shown).to_owned());
        }
        values
    }

    /// The absolute path of the directory in which the server runs.
    pub(crate) fn directory(&self) -> Option<PathBuf> {
        std::path::absolute(self.cwd.as_deref().unwrap_or(Path::new("."))).ok()
    }

    /// Builds the process's command. The caller still has to set stdin, stdout and stderr.
    pub(crate) fn prepare(&self) -> tokio::process::Command {
        let mut env = self.env.clone();
        if let Some(path) = platform::search_path_before_uvx()
            && !self.withheld.iter().any(|name| name == "PATH")
        {
            env.insert(0, ("PATH".into(), path));
        }
        let mut command = platform::command(&self.program, &env, self.cwd.as_deref());
        for name in &self.withheld {
            command.env_remove(name);
        }
        command.args(&self.args).envs(env);
        if let Some(cwd) = &self.cwd {
            command.current_dir(cwd);
        }
        command
    }

    /// Turns an error from starting the process into one that names the cause and the remedy.
    pub(crate) fn explain(&self, error: &io::Error) -> io::Error {
        let cause = match (&self.cwd, error.kind()) {
            (Some(cwd), _) if !cwd.is_dir() => {
                format!("there is no directory {} to run it in", cwd.display())
            }
            (_, io::ErrorKind::NotFound) => self.explain_not_found(),
            (_, io::ErrorKind::PermissionDenied) => {
                "it is not executable; chmod +x it or name its interpreter first".to_owned()
            }
            _ => error.to_string(),
        };
        let program = redact::command(self.words().take(1)).concat();
        io::Error::new(error.kind(), format!("cannot start `{program}`: {cause}"))
    }

    /// The operating system only says that a file is missing, so this finds out which one.
    fn explain_not_found(&self) -> String {
        let program = self.program.to_string_lossy();
        let has_path = program.contains(std::path::is_separator);
        let directory = self.cwd.as_deref().unwrap_or(Path::new(""));
        let exists = directory.join(&self.program).exists();
        if exists && has_path {
            "the interpreter on its #! line does not exist".to_owned()
        } else if exists {
            format!("it is not on PATH; try ./{program}")
        } else if program.contains(' ') {
            "no program has that name; give the program and its arguments as separate words"
                .to_owned()
        } else if has_path {
            "there is no such file; check the path".to_owned()
        } else {
            "it is not on PATH; install it or give its full path".to_owned()
        }
    }
}

/// `real` without the start and the end that it shares with `shown`.
fn differing_part<'a>(mut real: &'a str, shown: &str) -> &'a str {
    for letter in shown.chars() {
        let Some(rest) = real.strip_prefix(letter) else {
            break;
        };
        real = rest;
    }
    for letter in shown.chars().rev() {
        let Some(rest) = real.strip_suffix(letter) else {
            break;
        };
        real = rest;
    }
    real
}

// Arguments and the environment may hold credentials.
impl std::fmt::Debug for Command {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_tuple("Command")
            .field(&redact::command(self.words()))
            .finish()
    }
}
