//! The command line with which a host starts the stdio proxy.

use crate::recording::LaunchFacts;

/// The options that are written anew for each proxy. Each takes one value.
const OWN_OPTIONS: [&str; 3] = ["--name", "--record", "--launch"];

/// What the proxies of all servers have in common.
pub(super) struct ProxyWords {
    /// The full path of mcptick. A host starts servers with a `PATH` of its own.
    pub(super) program: String,
    /// The full path of the directory for recordings, with a separator at its end.
    pub(super) record: String,
    /// More options of `mcptick proxy`.
    pub(super) options: Vec<String>,
}

impl ProxyWords {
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
            if OWN_OPTIONS.contains(&word.as_str()) {
                words.next();
            } else if !OWN_OPTIONS.contains(&option)
                && !(word == "--redact" && options.contains(word))
            {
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
