//! The `--redact` flags of `export` and `proxy`, and `--no-redact` for the commands that report.

use regex::Regex;

use super::failure::CommandError;
use crate::analysis::loaded::Recording;
use crate::analysis::report::{ReportRedaction, ci_log};
use crate::client::{ClientLog, Target};
use crate::recording::redact::{Credentials, Redactor};
use crate::text;

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct RedactionArgs {
    /// Replace well-known secret keys and token shapes in what is written
    #[arg(long)]
    redact: bool,
    /// Also replace the values of this key, in any case or spelling; implies --redact
    #[arg(long, value_name = "NAME", value_parser = parse_key)]
    redact_key: Vec<String>,
    /// Also replace what this regex, or else its first group, matches; implies --redact
    #[arg(long, value_name = "REGEX", value_parser = Regex::new)]
    redact_pattern: Vec<Regex>,
}

// The redaction flags of `export`, where most formats are redacted by default.
#[derive(clap::Args)]
#[group(skip)]
#[command(mut_arg("redact", |arg| {
    arg.help("Replace secrets in --format mcptick too; the other formats do so by default")
}))]
pub(super) struct ExportRedactionArgs {
    #[command(flatten)]
    rules: RedactionArgs,
    /// Write the exact text, with any passwords and tokens in it
    #[arg(long, conflicts_with_all = ["redact", "redact_key", "redact_pattern"])]
    no_redact: bool,
}

impl ExportRedactionArgs {
    /// `is_default` says whether the chosen format is redacted without a flag.
    pub(super) fn redactor(&self, is_default: bool) -> Option<Redactor> {
        let redactor = match self.rules.redactor() {
            Some(redactor) => redactor,
            None if is_default && !self.no_redact => Redactor::new(&[], Vec::new()),
            None => return None,
        };
        Some(redactor.with_environment())
    }
}

impl RedactionArgs {
    /// These flags, for the command line of a proxy.
    pub(super) fn words(&self) -> Vec<String> {
        let mut words = Vec::new();
        if self.redact {
            words.push("--redact".to_owned());
        }
        for key in &self.redact_key {
            words.push(format!("--redact-key={key}"));
        }
        for pattern in &self.redact_pattern {
            words.push(format!("--redact-pattern={pattern}"));
        }
        words
    }

    pub(super) fn redactor(&self) -> Option<Redactor> {
        if self.redact || !self.redact_key.is_empty() || !self.redact_pattern.is_empty() {
            Some(Redactor::new(&self.redact_key, self.redact_pattern.clone()))
        } else {
            None
        }
    }
}

#[derive(Clone, Copy, Default, clap::Args)]
#[group(skip)]
pub(super) struct ReportArgs {
    /// Show the exact text, with any passwords and tokens in it
    #[arg(long)]
    no_redact: bool,
}

impl ReportArgs {
    /// A new redaction for one report.
    pub(super) fn redaction(self) -> ReportRedaction {
        self.redaction_with(&Credentials::new())
    }

    /// A new redaction that also knows the credentials given to `target`.
    pub(super) fn redaction_for(self, target: &Target) -> ReportRedaction {
        self.redaction_with(&credentials_of(target))
    }

    pub(super) fn redaction_with(self, credentials: &Credentials) -> ReportRedaction {
        if self.no_redact {
            return ReportRedaction::none();
        }
        let redactor = Redactor::new(&[], Vec::new()).with_environment();
        ReportRedaction::new(redactor.with_credentials(credentials))
    }
}

/// The names and values that `target` is given. A running session must be asked for its own.
pub(super) fn credentials_of(target: &Target) -> Credentials {
    let mut credentials = Vec::new();
    match target {
        Target::Stdio(command) => {
            let command = command.prepare();
            for (name, value) in command.as_std().get_envs() {
                let value = value.unwrap_or_default().to_string_lossy();
                credentials.push((name.to_string_lossy().into(), value.into()));
            }
            let words = command
                .as_std()
                .get_args()
                .map(|word| word.to_string_lossy());
            let words = serde_json::Value::from_iter(words);
            credentials.push(("arguments".to_owned(), words.to_string()));
        }
        Target::Http(endpoint) => {
            let secrets = endpoint.url_secrets().and_in_headers(&endpoint.headers);
            for secret in secrets.all() {
                credentials.push(("credential".to_owned(), secret.to_owned()));
            }
        }
        Target::Session(_) => {}
    }
    credentials
}

/// Redacts a failure to connect. It quotes the server's stderr, and goes to the same log as a report.
pub(super) fn of_failure(
    failure: CommandError,
    redaction: &ReportRedaction,
    log: &ClientLog,
) -> CommandError {
    if let Ok(reader) = log.reader()
        && let Ok(recording) = Recording::read("", reader)
    {
        redaction.learn(recording.session(), &recording.store());
    }
    let mut message = redaction.text(&failure.message);
    if let Some(note) = redaction.note() {
        message = format!("{message}\n{note}");
    }
    CommandError::new(failure.code, ci_log::escape_commands(&message))
}

/// Parses the value of `--redact-key`.
fn parse_key(name: &str) -> Result<String, &'static str> {
    if name.contains(char::is_alphanumeric) {
        Ok(name.to_owned())
    } else {
        Err("a key needs a letter or digit, like customer_id")
    }
}

/// Says how much `redactor` has replaced.
pub(super) fn count_note_of(redactor: &Redactor) -> String {
    let (values, lines) = redactor.replacement_counts();
    count_note(values, lines)
}

/// Says that `values` secrets were replaced in `lines` lines.
pub(super) fn count_note(values: usize, lines: usize) -> String {
    if values == 0 {
        return "found nothing to redact".to_owned();
    }
    format!(
        "redacted {} in {}",
        text::count(values, "value"),
        text::count(lines, "line")
    )
}
