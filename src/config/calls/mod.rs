//! Calls saved by name, in a file that a project commits.
//!
//! An entry is a tool and its arguments and never a server, so a file from a stranger starts
//! nothing. The arguments are JSON in a string, because TOML has no null and changes how numbers
//! are written.

mod portable;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::path::{Path, PathBuf};

use tiny_sort::stable::sort_by_key;
use toml_edit::{Document, Item, Key, TableLike};

use self::portable::PortablePaths;
pub(super) use self::portable::without_credentials;
use super::error::{ConfigError, ConfigErrorCause, ConfigLocation, SavedCallError};
use super::file::ConfigFile;
use crate::protocol::{Json, JsonBuf};
use crate::text;

const VERSION: i64 = 1;
const PREAMBLE: &str =
    "# Saved calls. Run one with: mcptick call --saved NAME TARGET\nversion = 1\n";

/// A tool with its arguments.
pub(crate) struct SavedCall {
    pub(crate) tool: String,
    pub(crate) arguments: JsonBuf,
}

/// A project's file of saved calls, which need not exist yet.
pub(crate) struct SavedCalls {
    path: PathBuf,
    file: Option<ConfigFile>,
    /// The calls by name, in the file's order. A mistake in one does not affect the others.
    pub(crate) entries: Vec<(String, Result<SavedCall, ConfigError>)>,
}

impl SavedCalls {
    pub(crate) const FILE_NAME: &str = "mcptick-calls.toml";

    /// Reads the nearest file in or above `directory`, but not above the repository's root.
    /// If there is none, a new file will go in that root.
    pub(crate) fn find(directory: &Path) -> Result<Self, ConfigError> {
        let root = super::repository_root(directory);
        let mut within = directory
            .ancestors()
            .filter(|parent| root.is_none_or(|root| parent.starts_with(root)));
        let Some(project) = within.find(|parent| parent.join(Self::FILE_NAME).exists()) else {
            let path = root.unwrap_or(directory).join(Self::FILE_NAME);
            return Ok(Self {
                path,
                file: None,
                entries: Vec::new(),
            });
        };
        let file = ConfigFile::read(&project.join(Self::FILE_NAME))?;
        let document = parse(&file)?;
        let paths = PortablePaths::around(&file.path);
        let entry = |(name, item): (&str, &Item)| (name.to_owned(), read_call(item, &file, &paths));
        let entries = calls(&document)
            .into_iter()
            .flat_map(TableLike::iter)
            .map(entry)
            .collect();
        Ok(Self {
            path: file.path.clone(),
            entries,
            file: Some(file),
        })
    }

    pub(crate) fn place(&self) -> ConfigLocation {
        ConfigLocation::file(&self.path)
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.entries.iter().any(|(known, _)| known == name)
    }

    /// The call with this name. The error suggests a similar name.
    pub(crate) fn take(mut self, name: &str) -> Result<SavedCall, ConfigError> {
        if let Some(position) = self.entries.iter().position(|(known, _)| known == name) {
            return self.entries.swap_remove(position).1;
        }
        if self.file.is_none() {
            return Err(
                ConfigLocation::file(Self::FILE_NAME.as_ref()).error(SavedCallError::NoFile)
            );
        }
        let names: Vec<_> = self.entries.iter().map(|(name, _)| name.as_str()).collect();
        let advice = match text::nearest(name, names.iter().copied()) {
            Some(nearest) => format!("did you mean \"{nearest}\"?"),
            None if names.is_empty() => "the file has none".to_owned(),
            None => format!("choose from {}", text::shorten(&names.join(", "), 200)),
        };
        Err(self
            .place()
            .error(SavedCallError::Unknown(name.to_owned(), advice)))
    }

    /// Adds a call at the end or replaces one where it stands, and changes nothing else.
    /// Returns the names of the arguments that were left out because they hold a credential.
    pub(crate) fn save(&self, name: &str, call: &SavedCall) -> Result<Vec<String>, ConfigError> {
        let (arguments, left_out) = without_credentials(call.arguments.view());
        let arguments = PortablePaths::around(&self.path).abbreviate(arguments.view());
        let tool = quoted(&call.tool);
        let arguments = multiline_string(arguments.view());
        let is_bare = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
        let key = if name.chars().all(is_bare) {
            name.to_owned()
        } else {
            quoted(name)
        };
        let entry = format!("\n[calls.{key}]\ntool = {tool}\narguments = {arguments}\n");
        let Some(file) = &self.file else {
            return ConfigFile::create(&self.path, &(PREAMBLE.to_owned() + &entry))
                .map(|()| left_out);
        };

        let document = parse(file)?;
        let mut text = file.text.clone();
        let end = text.len();
        let entry = if document.is_empty() {
            PREAMBLE.to_owned() + &entry
        } else {
            entry
        };
        let mut edits = match calls(&document).and_then(|calls| calls.get(name)) {
            None if text.is_empty() || text.ends_with('\n') => vec![(end..end, entry)],
            None => vec![(end..end, format!("\n{entry}"))],
            Some(old) => {
                let span = |key| old.get(key).and_then(Item::span);
                match (span("tool"), span("arguments")) {
                    (Some(old_tool), Some(old_arguments)) => {
                        vec![(old_tool, tool), (old_arguments, arguments)]
                    }
                    (Some(old_tool), None) => {
                        vec![(old_tool, format!("{tool}\narguments = {arguments}"))]
                    }
                    (None, _) => {
                        return Err(place(file, old.span()).error(SavedCallError::NoTool));
                    }
                }
            }
        };
        sort_by_key(&mut edits, |(span, _)| span.start);
        let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
        for (span, new) in edits.into_iter().rev() {
            text.replace_range(span, &new.replace('\n', line_end));
        }
        // The result can be invalid: an inline table, for example, cannot be added to.
        Document::parse(&text).map_err(|_| self.place().error(ConfigErrorCause::NotEditable))?;
        file.replace(&text).map(|()| left_out)
    }
}

/// Parses the file, and checks its version and its top-level keys.
fn parse(file: &ConfigFile) -> Result<Document<String>, ConfigError> {
    let document = Document::parse(file.text.clone()).map_err(|error| {
        let at = error.span().unwrap_or_default().start;
        file.place(at)
            .error(SavedCallError::Syntax(super::pasted::explain(
                &file.text,
                at,
                error.message(),
            )))
    })?;
    let version = document.get("version");
    let at_version = place(file, version.and_then(Item::span));
    match version.and_then(Item::as_integer) {
        Some(VERSION) => {}
        Some(found) => {
            return Err(at_version.error(SavedCallError::Version {
                found,
                supported: VERSION,
            }));
        }
        None if document.is_empty() => {}
        None => return Err(at_version.error(SavedCallError::NoVersion(VERSION))),
    }
    let known: &[_] = if calls(&document).is_some() {
        &["version", "calls"]
    } else {
        &["version"]
    };
    only_keys(document.as_table(), known, file, SavedCallError::StrayKey)?;
    Ok(document)
}

fn calls(document: &Document<String>) -> Option<&dyn TableLike> {
    document.get("calls")?.as_table_like()
}

fn read_call(
    entry: &Item,
    file: &ConfigFile,
    paths: &PortablePaths,
) -> Result<SavedCall, ConfigError> {
    let no_tool = || place(file, entry.span()).error(SavedCallError::NoTool);
    let table = entry.as_table_like().ok_or_else(no_tool)?;
    only_keys(
        table,
        &["tool", "arguments"],
        file,
        SavedCallError::UnknownKey,
    )?;
    let tool = table
        .get("tool")
        .and_then(Item::as_str)
        .ok_or_else(no_tool)?
        .to_owned();

    let given = table.get("arguments");
    let span = given.and_then(Item::span);
    let mut at = place(file, span.clone());
    let source = given.map_or(Some("{}"), Item::as_str);
    match source.map(Json::parse) {
        Some(Ok(json)) if json.is_object() => Ok(SavedCall {
            tool,
            arguments: paths.expand(json),
        }),
        Some(Err(error)) => {
            // TOML drops a line break that follows the opening quotes.
            let breaks = |text: &str| text.matches('\n').count();
            let breaks_in_file = span.and_then(|span| file.text.get(span)).map_or(0, breaks);
            let breaks_in_json = source.map_or(0, breaks);
            let lines_down = (breaks_in_file + error.line()).saturating_sub(breaks_in_json + 1);
            at.line = at.line.map(|line| line + lines_down);
            let words = error.to_string();
            let cause = words.split(" at line ").next().unwrap_or_default();
            Err(at.error(SavedCallError::Json(cause.to_owned())))
        }
        _ => Err(at.error(SavedCallError::NoObject)),
    }
}

/// Fails with `error` for the first key of `table` that is not one of `known`.
fn only_keys(
    table: &dyn TableLike,
    known: &[&str],
    file: &ConfigFile,
    error: fn(String) -> SavedCallError,
) -> Result<(), ConfigError> {
    for (key, _) in table.iter() {
        if !known.contains(&key) {
            let span = table.key(key).and_then(Key::span);
            return Err(place(file, span).error(error(key.to_owned())));
        }
    }
    Ok(())
}

fn place(file: &ConfigFile, span: Option<Range<usize>>) -> ConfigLocation {
    file.place(span.map_or(0, |span| span.start))
}

/// `text` as a TOML string. A JSON string is a TOML string too, once DEL is escaped.
fn quoted(text: &str) -> String {
    text::escape(&serde_json::Value::from(text).to_string()).into_owned()
}

/// JSON as a TOML literal string. Such a string cannot hold control characters or `'''`. Those occur
/// only inside JSON strings, so they are written as JSON escapes.
fn multiline_string(json: Json) -> String {
    format!(
        "'''\n{}\n'''",
        text::escape_block(&json.pretty()).replace("'''", r"''\u0027")
    )
}
