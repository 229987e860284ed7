//! The command line with which a host starts the stdio proxy.

use std::path::{Path, PathBuf};

use super::failure::CommandError;
use crate::config;
use crate::recording::LaunchFacts;

/// The options that differ for each proxy, and so are never copied. Each takes one value.
const OWN_OPTIONS: [&str; 3] = ["--name", "--record", "--launch"];

/// What the proxies of all servers have in common.
pub(super) struct ProxyWords {
    program: String,
    record: String,
    /// More options of `mcptick proxy`.
    pub(super) options: Vec<String>,
}

impl ProxyWords {
    /// Both paths must be absolute, because a host starts the proxy with a `PATH` and a directory of
    /// its own.
    pub(super) fn new(program: &Path, recordings: &Path) -> Result<Self, CommandError> {
        Ok(Self {
            program: utf8(program)?,
            // The separator at the end says that this is a directory, even before it exists.
            record: utf8(&recordings.join(""))?,
            options: Vec::new(),
        })
    }

    /// The words that go before a server's command, up to and including `--`.
    pub(super) fn for_server(&self, name: &str, launch: Option<&LaunchFacts>) -> Vec<String> {
        let mut words = vec![self.program.clone(), "proxy".to_owned()];
        words.extend(["--name", name, "--record", &self.record].map(str::to_owned));
        words.extend(self.options.iter().cloned());
        if let Some(launch) = launch {
            words.extend(["--launch".to_owned(), serde_json::json!(launch).to_string()]);
        }
        words.push("--".to_owned());
        words
    }

    /// Adds the options that the user has given to the proxy in `wrapped`, such as `--redact`.
    pub(super) fn with_options_of(&self, wrapped: &[String]) -> Self {
        let mut options = self.options.clone();
        let mut words = wrapped.iter().skip(2).take_while(|word| *word != "--");
        while let Some(word) = words.next() {
            let option = word.split('=').next().unwrap_or(word);
            let is_repeated = word == "--redact" && options.contains(word);
            if OWN_OPTIONS.contains(&word.as_str()) {
                words.next();
            } else if !OWN_OPTIONS.contains(&option) && !is_repeated {
                options.push(word.clone());
            }
        }
        Self {
            program: self.program.clone(),
            record: self.record.clone(),
            options,
        }
    }
}

/// The full path of the data directory.
pub(super) fn data_dir() -> Result<PathBuf, CommandError> {
    let data = config::data_dir().ok_or(CommandError::usage(
        "there is no home directory; set MCPTICK_HOME",
    ))?;
    Ok(std::path::absolute(data)?)
}

/// A path as a word of a command in a config file.
pub(super) fn utf8(path: &Path) -> Result<String, CommandError> {
    let problem = || {
        format!(
            "{} is not UTF-8, so no config file can name it; move it",
            path.display()
        )
    };
    path.to_str()
        .map(str::to_owned)
        .ok_or_else(|| CommandError::usage(problem()))
}
