//! The `--redact` flags of `export` and `proxy`, and `--no-redact` for the commands that report.

use regex::Regex;

use super::failure::CommandError;
use crate::analysis::loaded::Recording;
use crate::analysis::report::{ReportRedaction, ci_log};
use crate::client::{ClientLog, Target};
use crate::recording::redact::Redactor;
use crate::text;

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct RedactionArgs {
    /// Replace well-known secret keys and token shapes in what is written
    #[arg(long)]
    redact: bool,
    /// Also replace the values of this key, in any case or spelling; implies --redact
    #[arg(long, value_name = "NAME", value_parser = key)]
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
        if self.no_redact {
            return ReportRedaction::none();
        }
        ReportRedaction::new(Redactor::new(&[], Vec::new()).with_environment())
    }

    /// A new redaction that also knows the credentials given to `target`, which no recording has.
    pub(super) fn redaction_for(self, target: &Target) -> ReportRedaction {
        let redaction = self.redaction();
        for (name, value) in settings_of(target) {
            redaction.learn_setting(&name, &value);
        }
        redaction
    }
}

/// The names and values that `target` is given. A running session must be asked for its own.
pub(super) fn settings_of(target: &Target) -> Vec<(String, String)> {
    let mut settings = Vec::new();
    match target {
        Target::Stdio(command) => {
            let command = command.prepare();
            for (name, value) in command.as_std().get_envs() {
                let value = value.unwrap_or_default().to_string_lossy();
                settings.push((name.to_string_lossy().into(), value.into()));
            }
            let words = command
                .as_std()
                .get_args()
                .map(|word| word.to_string_lossy());
            let words = serde_json::Value::from_iter(words);
            settings.push(("arguments".to_owned(), words.to_string()));
        }
        Target::Http(endpoint) => {
            let secrets = endpoint.url_secrets().and_in_headers(&endpoint.headers);
            for secret in secrets.all() {
                settings.push(("credential".to_owned(), secret.to_owned()));
            }
        }
        Target::Session(_) => {}
    }
    settings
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
fn key(name: &str) -> Result<String, &'static str> {
    if name.contains(char::is_alphanumeric) {
        Ok(name.to_owned())
    } else {
        Err("a key needs a letter or digit, like customer_id")
    }
}

/// Says how much `redactor` has replaced.
pub(super) fn tally(redactor: &Redactor) -> String {
    let (values, lines) = redactor.tally();
    tally_of(values, lines)
}

/// Says that `values` secrets were replaced in `lines` lines.
pub(super) fn tally_of(values: usize, lines: usize) -> String {
    if values == 0 {
        return "found nothing to redact".to_owned();
    }
    format!(
        "redacted {} in {}",
        text::count(values, "value"),
        text::count(lines, "line")
    )
}
