//! A value with a host's variables in it.

use std::path::{Path, PathBuf};

use super::error::{ConfigError, ConfigErrorCause, ConfigLocation};
use super::file::ConfigFile;
use super::hosts::{HostContext, HostDialect, VariableSyntax};
use super::tree::ConfigNode;
use crate::analysis::hosts::HostId;
use crate::recording::redact;

/// What the variables in one value refer to.
pub(super) struct VariableScope<'a> {
    pub(super) dialect: HostDialect,
    pub(super) context: &'a HostContext,
    /// The questions that VS Code would ask.
    pub(super) inputs: &'a [ConfigNode],
    /// Whether the value is that of an environment variable or a header.
    pub(super) is_named_value: bool,
}

/// A value from a config file, split into fixed text and variables.
#[derive(Clone)]
pub(super) struct ValueTemplate {
    pub(super) written: String,
    pub(super) place: ConfigLocation,
    pieces: Vec<TemplatePiece>,
}

#[derive(Clone)]
enum TemplatePiece {
    Fixed(String),
    /// Text from the environment, which may be a secret.
    Variable {
        value: String,
        written: String,
    },
    /// A variable that is not set. The host puts `substitute` in its place, or else refuses.
    Unset {
        name: String,
        substitute: Option<String>,
    },
    /// The contents of a file, which is read only when the server starts.
    File {
        path: PathBuf,
        written: String,
    },
}

/// A value with its variables expanded.
#[derive(Clone, Default)]
pub(crate) struct ExpandedValue {
    pub(crate) value: String,
    /// The value for display. It keeps environment variables unexpanded, as they may be secrets.
    pub(crate) shown: String,
}

impl PartialEq for ExpandedValue {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl ValueTemplate {
    pub(super) fn parse(written: &str, place: ConfigLocation, scope: &VariableScope) -> Self {
        let mut pieces = Vec::new();
        let mut rest = written;
        if scope.expands_tilde()
            && (written == "~" || written.starts_with("~/"))
            && let Some(home) = scope.home()
        {
            pieces.push(home);
            rest = &written[1..];
        }
        let opener = match scope.dialect.variables {
            VariableSyntax::Opencode => "{",
            _ => "$",
        };
        while let Some(at) = rest.find(opener) {
            let variable = scope.variable(&rest[at..], &place.path);
            let (piece, length) = variable.unwrap_or((fixed(opener), 1));
            pieces.extend([fixed(&rest[..at]), piece]);
            rest = &rest[at + length..];
        }
        pieces.push(fixed(rest));
        Self {
            written: written.to_owned(),
            place,
            pieces,
        }
    }

    /// Treats this value as a variable's name. The result is `prefix` and then that variable,
    /// which must be set.
    pub(super) fn into_variable(self, prefix: &str, context: &HostContext) -> Self {
        let name = self.written.clone();
        let variable = match context.variable(&name) {
            Some(value) => TemplatePiece::Variable {
                value: value.to_owned(),
                written: format!("${{{name}}}"),
            },
            None => TemplatePiece::Unset {
                name,
                substitute: None,
            },
        };
        Self {
            pieces: vec![fixed(prefix), variable],
            ..self
        }
    }

    /// The variables in this value that are not set, and without which the host goes on.
    pub(super) fn unset_variables(&self) -> impl Iterator<Item = &str> {
        self.pieces.iter().filter_map(|piece| match piece {
            TemplatePiece::Unset {
                name,
                substitute: Some(_),
            } => Some(name.as_str()),
            _ => None,
        })
    }

    pub(super) fn expand(&self) -> Result<ExpandedValue, ConfigError> {
        let mut out = ExpandedValue::default();
        let mut push = |value: &str, shown: &str| {
            out.value += value;
            out.shown += shown;
        };
        for piece in &self.pieces {
            match piece {
                TemplatePiece::Fixed(text)
                | TemplatePiece::Unset {
                    substitute: Some(text),
                    ..
                } => push(text, text),
                TemplatePiece::Variable { value, written } => push(value, written),
                TemplatePiece::Unset { name, .. } => {
                    // A token is sometimes pasted where its variable's name belongs.
                    let name = redact::command([name]).concat();
                    return Err(self.place.error(ConfigErrorCause::Unset(name)));
                }
                TemplatePiece::File { path, written } => {
                    let file = ConfigFile::read(path)
                        .map_err(|why| self.place.error(ConfigErrorCause::NamedFile(why.into())))?;
                    push(file.text.trim(), written);
                }
            }
        }
        Ok(out)
    }
}

impl VariableScope<'_> {
    /// The variable with which `text` starts, and its length. `config` is the file that has it.
    fn variable(&self, text: &str, config: &Path) -> Option<(TemplatePiece, usize)> {
        let syntax = self.dialect.variables;
        let opener = match syntax {
            VariableSyntax::Opencode => "{",
            _ => "${",
        };
        let (inside, written) = match text.strip_prefix(opener) {
            Some(rest) => {
                let end = rest.find('}')?;
                (&rest[..end], &text[..opener.len() + end + 1])
            }
            None if syntax == VariableSyntax::Shell => {
                let end = text.len() - text[1..].trim_start_matches(is_name_part).len();
                (&text[1..end], &text[..end])
            }
            None => return None,
        };
        let piece = match syntax {
            VariableSyntax::None => None,
            VariableSyntax::Braced | VariableSyntax::Shell => match inside.split_once(":-") {
                Some((name, default)) => self.look_up(name, Some(default), written),
                None => self.look_up(inside, None, written),
            },
            VariableSyntax::Editor => self.editor_variable(inside, written),
            VariableSyntax::Windsurf | VariableSyntax::Opencode => match inside.split_once(':')? {
                ("env", name) => self.look_up(name, None, written),
                ("file", path) => Some(TemplatePiece::File {
                    path: match path.strip_prefix("~/") {
                        Some(in_home) => self.context.home()?.join(in_home),
                        None => config.parent()?.join(path),
                    },
                    written: written.to_owned(),
                }),
                _ => None,
            },
        };
        Some((piece?, written.len()))
    }

    fn editor_variable(&self, inside: &str, written: &str) -> Option<TemplatePiece> {
        let project = &self.context.directory;
        match inside.split_once(':').unwrap_or((inside, "")) {
            ("env", name) => self.look_up(name, None, written),
            ("input", id) => self.input(id, written),
            ("userHome", "") => self.home(),
            ("workspaceFolder", "") => Some(fixed(project.to_string_lossy())),
            ("workspaceRoot" | "cwd", "") if self.dialect.is(HostId::VsCode) => {
                Some(fixed(project.to_string_lossy()))
            }
            ("workspaceFolderBasename", "") => Some(fixed(project.file_name()?.to_string_lossy())),
            ("/" | "pathSeparator", "") => Some(fixed(std::path::MAIN_SEPARATOR)),
            _ => None,
        }
    }

    /// The environment variable `name`. `None` if `name` is not a valid name for a variable.
    fn look_up(&self, name: &str, default: Option<&str>, written: &str) -> Option<TemplatePiece> {
        if !name.starts_with(|c: char| !c.is_ascii_digit()) || !name.chars().all(is_name_part) {
            return None;
        }
        let keeps_empty_value = self.dialect.is(HostId::ClaudeCode);
        Some(match (self.context.variable(name), default) {
            (Some(""), Some(default)) if !keeps_empty_value => fixed(default),
            (Some(value), _) => TemplatePiece::Variable {
                value: value.to_owned(),
                written: written.to_owned(),
            },
            (None, Some(default)) => fixed(default),
            (None, None) => TemplatePiece::Unset {
                name: name.to_owned(),
                substitute: self.substitute(written).map(str::to_owned),
            },
        })
    }

    /// What the host puts in place of an unset variable. Only our own file refuses one.
    fn substitute<'t>(&self, written: &'t str) -> Option<&'t str> {
        Some(match self.dialect.host? {
            HostId::Gemini if self.is_named_value => "",
            HostId::ClaudeCode | HostId::Copilot | HostId::Gemini => written,
            _ => "",
        })
    }

    /// The value of `${input:id}`, for which the host would ask the user. It comes from the variable
    /// `MCPTICK_INPUT_<ID>`, with the id in upper case, or else from the input's default.
    fn input(&self, id: &str, written: &str) -> Option<TemplatePiece> {
        let name = id.to_ascii_uppercase().replace(|c| !is_name_part(c), "_");
        let has_id = |input: &&ConfigNode| input.get("id").and_then(ConfigNode::text) == Some(id);
        let input = self.inputs.iter().find(has_id);
        let default = input.and_then(|input| input.get("default")?.text());
        let mut piece = self.look_up(&format!("MCPTICK_INPUT_{name}"), default, written)?;
        if let TemplatePiece::Unset { substitute, .. } = &mut piece {
            *substitute = None;
        }
        Some(piece)
    }

    fn expands_tilde(&self) -> bool {
        let is_left_alone = self.is_named_value && self.dialect.is(HostId::VsCode);
        self.dialect.variables == VariableSyntax::Editor && !is_left_alone
    }

    fn home(&self) -> Option<TemplatePiece> {
        Some(fixed(self.context.home()?.to_string_lossy()))
    }
}

fn is_name_part(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

fn fixed(text: impl Into<String>) -> TemplatePiece {
    TemplatePiece::Fixed(text.into())
}
