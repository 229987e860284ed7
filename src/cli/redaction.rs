//! The `--redact` flags, which `export` and `proxy` share.

use regex::Regex;

use crate::redact::Redactor;
use crate::text;

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Args {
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

impl Args {
    pub(super) fn redactor(&self) -> Option<Redactor> {
        (self.redact || !self.redact_key.is_empty() || !self.redact_pattern.is_empty())
            .then(|| Redactor::new(&self.redact_key, self.redact_pattern.clone()))
    }
}

fn key(name: &str) -> Result<String, &'static str> {
    let is_name = name.contains(char::is_alphanumeric);
    is_name.then(|| name.to_owned()).ok_or("a key needs a letter or digit, like customer_id")
}

pub(super) fn tally(redactor: &Redactor) -> String {
    match redactor.tally() {
        (0, _) => "found nothing to redact".to_owned(),
        (values, lines) => {
            format!("redacted {} in {}", text::count(values, "value"), text::count(lines, "line"))
        }
    }
}
