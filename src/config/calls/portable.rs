//! Making arguments safe to commit: without credentials, and without paths of this machine.

use std::path::Path;

use serde_json::Value;

use crate::protocol::{Json, JsonBuf, JsonMembers};
use crate::recording::redact::Redactor;

/// The arguments that hold no credential, and the names of the others.
pub(in crate::config) fn without_credentials(arguments: Json) -> (JsonBuf, Vec<String>) {
    let redactor = Redactor::new(&[], Vec::new());
    // Learn all credentials first, because an earlier argument may repeat one that a later one names.
    redactor.text(arguments.text());
    let mut kept = JsonMembers::from(arguments);
    let mut left_out = Vec::new();
    for (name, value) in arguments.members() {
        let member = format!("{{{}:{}}}", Value::from(&*name), value.text());
        if redactor.text(&member) != member {
            kept.remove(&name);
            left_out.push(name.into_owned());
        }
    }
    // In `{"name":"password","value":"x"}`, only the arguments together show the secret.
    let rest = kept.to_string();
    if redactor.text(&rest) != rest {
        left_out = arguments
            .members()
            .map(|(name, _)| name.into_owned())
            .collect();
        for name in &left_out {
            kept.remove(name);
        }
    }
    (
        Json::parse(&kept.to_string()).unwrap_or(arguments).into(),
        left_out,
    )
}

/// The directories that differ between checkouts, each with the variable that stands for it.
pub(super) struct PortablePaths(Vec<(&'static str, String)>);

impl PortablePaths {
    /// The project of `file`, and the home directory.
    pub(super) fn around(file: &Path) -> Self {
        let home = std::env::home_dir();
        let mut paths = Vec::new();
        for (variable, path) in [("${project}", file.parent()), ("${home}", home.as_deref())] {
            // The root directory would match every path.
            if let Some(path) = path.filter(|path| path.parent().is_some())
                && let Some(path) = path.to_str()
            {
                paths.push((variable, path.to_owned()));
            }
        }
        Self(paths)
    }

    /// Replaces the directories with their variables.
    pub(super) fn abbreviate(&self, json: Json) -> JsonBuf {
        change_strings(json, |text| {
            for (variable, path) in &self.0 {
                if let Some(rest) = below(text, path) {
                    return Some(format!("{variable}{rest}"));
                }
            }
            if self.looks_abbreviated(text) {
                return Some(format!("${text}"));
            }
            None
        })
    }

    /// Undoes [`Self::abbreviate`].
    pub(super) fn expand(&self, json: Json) -> JsonBuf {
        change_strings(json, |text| {
            for (variable, path) in &self.0 {
                if let Some(rest) = below(text, variable) {
                    return Some(format!("{path}{rest}"));
                }
            }
            text.strip_prefix('$')
                .filter(|unescaped| self.looks_abbreviated(unescaped))
                .map(str::to_owned)
        })
    }

    /// Whether `text` starts like a variable. Such text is saved with one more `$`, as an escape.
    fn looks_abbreviated(&self, text: &str) -> bool {
        let bare = text.trim_start_matches('$');
        bare != text
            && self
                .0
                .iter()
                .any(|(name, _)| below(bare, &name[1..]).is_some())
    }
}

/// The rest of a path that is `directory` or inside it.
fn below<'a>(path: &'a str, directory: &str) -> Option<&'a str> {
    path.strip_prefix(directory)
        .filter(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Applies `change` to each string, after any `file://`. Every other token keeps its text.
fn change_strings(json: Json, change: impl Fn(&str) -> Option<String>) -> JsonBuf {
    let changed = |token: &str| {
        let text = Json::parse(token).ok()?.string()?;
        let scheme = if text.starts_with("file://") {
            "file://"
        } else {
            ""
        };
        Some(Value::from(scheme.to_owned() + &change(&text[scheme.len()..])?).to_string())
    };
    let text: String = json
        .tokens()
        .map(|(_, token)| changed(token).unwrap_or_else(|| token.into()))
        .collect();
    Json::parse(&text).unwrap_or(json).into()
}
