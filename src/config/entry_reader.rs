//! Reads a server's entry from its definitions.
//!
//! No key means different things to different hosts, so one reader handles the keys of all.

use std::collections::BTreeMap;

use super::definition::ServerDefinition;
use super::entry::{HttpEntry, NamedTemplates, ServerEntry, StdioEntry};
use super::error::{ConfigError, ConfigErrorCause, ConfigErrors};
use super::hosts::{HostContext, HostDialect};
use super::parsed::ParsedFile;
use super::rewrite;
use super::template::{ValueTemplate, VariableScope};
use super::tree::{ConfigNode, NodeValue};
use crate::analysis::hosts::HostId;
use crate::platform::PerSystem;
use crate::recording::TransportKind;

/// The keys that an entry in our own file may have.
const OWN_KEYS: &[&str] = &[
    "command",
    "args",
    "env",
    "envFile",
    "cwd",
    "url",
    "headers",
    "transport",
    "type",
    "disabled",
    "enabled",
    "httpUrl",
    "http_headers",
    "env_http_headers",
    "bearer_token_env_var",
];

/// A value in an entry, with the file that has it.
#[derive(Clone, Copy)]
struct Field<'a> {
    file: &'a ParsedFile,
    node: &'a ConfigNode,
}

impl<'a> Field<'a> {
    fn child(self, node: &'a ConfigNode) -> Self {
        Self { node, ..self }
    }

    fn error(self, cause: ConfigErrorCause) -> ConfigError {
        self.file.file.place(self.node.start).error(cause)
    }

    fn wrong_type(self, key: &str, wanted: &'static str) -> ConfigError {
        self.error(ConfigErrorCause::WrongType {
            key: key.to_owned(),
            wanted,
        })
    }
}

/// Reads the entry of one server.
pub(super) struct EntryReader<'a> {
    /// The definitions that the host merges. A later one wins.
    pub(super) definitions: &'a [&'a ServerDefinition],
    /// The one among them that has the command or the URL.
    pub(super) main: &'a ServerDefinition,
    /// The host's context, with `loaded` among its variables.
    pub(super) context: &'a HostContext,
    /// The variables that the host loads from its other files.
    pub(super) loaded: &'a BTreeMap<String, String>,
}

impl<'a> EntryReader<'a> {
    /// Reads the entry. An unknown key is a mistake only in our own file.
    pub(super) fn entry(&self) -> Result<ServerEntry, ConfigError> {
        let main = self.main;
        if main.node.members().is_none() {
            let cause = ConfigErrorCause::not_a_table(&main.name);
            return Err(main.place().error(cause));
        }
        if self.dialect().host.is_none()
            && let Some(unknown_key) = self.unknown_keys().next()
        {
            return Err(unknown_key);
        }
        let transport = self.transport()?;
        let http = match self.optional(&["httpUrl"])? {
            Some(url) => Some((url, Some(TransportKind::Http))),
            None => self
                .first_of(&[&["url"], &["serverUrl"]])?
                .map(|url| (url, transport)),
        };
        let prefers_url = self.dialect().is(HostId::Gemini)
            || !matches!(transport, None | Some(TransportKind::Stdio));
        let has_command = self.given(&["command"]).is_some();
        match http {
            Some((url, transport)) if prefers_url || !has_command => self.http(url, transport),
            _ if has_command => self.stdio(),
            _ => Err(main.place().error(ConfigErrorCause::NoTarget)),
        }
    }

    /// Every mistake in the keys of one of our own entries. [`Self::entry`] stops at the first.
    pub(super) fn errors(&self) -> ConfigErrors {
        let mut errors = ConfigErrors::default();
        for unknown_key in self.unknown_keys() {
            errors.add(unknown_key);
        }
        errors.ok_or_add(self.transport());
        errors.ok_or_add(self.list(&["args"]));
        for key in [
            "command",
            "envFile",
            "cwd",
            "url",
            "httpUrl",
            "bearer_token_env_var",
        ] {
            errors.ok_or_add(self.optional(&[key]));
        }
        for key in ["env", "headers", "http_headers", "env_http_headers"] {
            errors.ok_or_add(self.pairs(&[key]));
        }
        errors
    }

    fn dialect(&self) -> HostDialect {
        self.main.source.dialect
    }

    fn unknown_keys(&self) -> impl Iterator<Item = ConfigError> {
        let members = self.main.node.members().unwrap_or_default().iter();
        let unknown = members.filter(|(key, _)| !OWN_KEYS.contains(&key.as_str()));
        unknown.map(|(key, node)| {
            let place = self.main.file.file.place(node.start);
            place.error(ConfigErrorCause::unknown_key(key, OWN_KEYS))
        })
    }

    fn stdio(&self) -> Result<ServerEntry, ConfigError> {
        let mut words = self.words()?;
        let written: Vec<_> = words.iter().map(|word| word.written.as_str()).collect();
        words.drain(..rewrite::proxy_length(&written).unwrap_or(0));
        let mut env = self.passed_variables();
        for keys in [&["env"][..], &["environment"], &["command", "env"]] {
            env.extend(self.pairs(keys)?);
        }
        let mut entry = StdioEntry {
            words,
            loaded: self.loaded.clone(),
            env_file: self.optional(&["envFile"])?,
            env,
            unset: Vec::new(),
            path_prefix: None,
            cwd: self.optional(&["cwd"])?,
        };
        if self.dialect().is(HostId::VsCode) {
            let env = self.main.node.get("env").and_then(ConfigNode::members);
            for (name, value) in env.unwrap_or_default() {
                if matches!(value.value, NodeValue::Null) {
                    entry.unset.push(name.clone());
                }
            }
            let separator = PerSystem {
                linux: ':',
                macos: ':',
                windows: ';',
            };
            let path = self.context.variable("PATH");
            entry.path_prefix = path.map(|path| format!("{path}{}", separator.current()));
        }
        Ok(ServerEntry::Stdio(entry))
    }

    /// The command line, with any proxy before the server's own.
    fn words(&self) -> Result<Vec<ValueTemplate>, ConfigError> {
        let is_table = |command: Field| command.node.members().is_some();
        let words = if self.dialect().is(HostId::Opencode) {
            self.list(&["command"])?
        } else if self.dialect().is(HostId::Zed) && self.given(&["command"]).is_some_and(is_table) {
            self.program_and_args(&["command", "path"], &["command", "args"])?
        } else {
            self.program_and_args(&["command"], &["args"])?
        };
        if words.is_empty() {
            return Err(self.main.place().error(ConfigErrorCause::NoTarget));
        }
        Ok(words)
    }

    fn program_and_args(
        &self,
        program: &[&str],
        args: &[&str],
    ) -> Result<Vec<ValueTemplate>, ConfigError> {
        match self.optional(program)? {
            Some(program) => Ok([vec![program], self.list(args)?].concat()),
            None => Ok(Vec::new()),
        }
    }

    /// The variables that Codex passes on because `env_vars` names them.
    fn passed_variables(&self) -> NamedTemplates {
        let Some(list) = self.given(&["env_vars"]) else {
            return Vec::new();
        };
        let mut variables = Vec::new();
        for item in list.node.items().unwrap_or_default() {
            let name = list.child(item.get("name").unwrap_or(item));
            if let Ok(name) = self.template("env_vars", name, false)
                && self.context.variable(&name.written).is_some()
            {
                variables.push((name.written.clone(), name.into_variable("", self.context)));
            }
        }
        variables
    }

    fn http(
        &self,
        url: ValueTemplate,
        transport: Option<TransportKind>,
    ) -> Result<ServerEntry, ConfigError> {
        let mut headers = self.pairs(&["headers"])?;
        headers.extend(self.pairs(&["http_headers"])?);
        let mut missing_variables = Vec::new();
        for (name, variable) in self.pairs(&["env_http_headers"])? {
            let value = self.context.variable(&variable.written).unwrap_or_default();
            if self.dialect().is(HostId::Codex) && value.trim().is_empty() {
                missing_variables.push(variable.written);
            } else {
                headers.push((name, variable.into_variable("", self.context)));
            }
        }
        if let Some(variable) = self.optional(&["bearer_token_env_var"])? {
            let value = variable.into_variable("Bearer ", self.context);
            headers.push(("authorization".to_owned(), value));
        }
        for (name, _) in &mut headers {
            name.make_ascii_lowercase();
        }
        let headers_helper = self.optional(&["headersHelper"])?;
        Ok(ServerEntry::Http(HttpEntry {
            url,
            headers,
            transport,
            missing_variables,
            headers_helper: headers_helper.map(|command| command.written),
            client_id: self.first_of(&[
                &["oauth", "clientId"],
                &["oauth", "client_id"],
                &["auth", "CLIENT_ID"],
            ])?,
            client_secret: self.first_of(&[
                &["oauth", "clientSecret"],
                &["oauth", "client_secret"],
                &["auth", "CLIENT_SECRET"],
            ])?,
        }))
    }

    fn transport(&self) -> Result<Option<TransportKind>, ConfigError> {
        let named = ["type", "transport"]
            .into_iter()
            .find_map(|key| Some((key, self.fields(&[key]).pop()?)));
        let Some((key, field)) = named else {
            return Ok(None);
        };
        match field.node.text() {
            Some("auto" | "remote") => Ok(None),
            Some("stdio" | "local") => Ok(Some(TransportKind::Stdio)),
            Some("http" | "streamable-http" | "streamableHttp") => Ok(Some(TransportKind::Http)),
            Some("sse") => Ok(Some(TransportKind::Sse)),
            _ if self.dialect().is(HostId::Opencode) => {
                Err(field.wrong_type(key, "local or remote"))
            }
            _ => Err(field.wrong_type(key, "stdio, http or sse")),
        }
    }

    /// The value at `keys` in each definition that has one. `null` counts as none.
    fn fields(&self, keys: &[&str]) -> Vec<Field<'a>> {
        let mut fields = Vec::new();
        for definition in self.definitions {
            if let Some(node) = definition.node.at(keys)
                && !matches!(node.value, NodeValue::Null)
            {
                let file = &*definition.file;
                fields.push(Field { file, node });
            }
        }
        fields
    }

    /// The value at `keys` that wins. An empty string counts as none, because a host's settings
    /// form saves an empty field in that way.
    fn given(&self, keys: &[&str]) -> Option<Field<'a>> {
        let last = self.fields(keys).pop();
        last.filter(|field| field.node.text() != Some(""))
    }

    /// The string at `keys`, if one is given.
    fn optional(&self, keys: &[&str]) -> Result<Option<ValueTemplate>, ConfigError> {
        self.given(keys)
            .map(|field| self.template(&keys.join("."), field, false))
            .transpose()
    }

    /// The first value that is given, for a key with several spellings.
    fn first_of(&self, spellings: &[&[&str]]) -> Result<Option<ValueTemplate>, ConfigError> {
        match spellings.iter().find(|keys| self.given(keys).is_some()) {
            Some(keys) => self.optional(keys),
            None => Ok(None),
        }
    }

    fn list(&self, keys: &[&str]) -> Result<Vec<ValueTemplate>, ConfigError> {
        let Some(list) = self.fields(keys).pop() else {
            return Ok(Vec::new());
        };
        let key = keys.join(".");
        let wrong_type = |field: Field| field.wrong_type(&key, "a list of strings");
        let items = list.node.items().ok_or_else(|| wrong_type(list))?;
        let items = items.iter().map(|item| list.child(item));
        items
            .map(|item| {
                self.template(&key, item, false)
                    .map_err(|_| wrong_type(item))
            })
            .collect()
    }

    /// The members of the table at `keys`, from all definitions.
    fn pairs(&self, keys: &[&str]) -> Result<NamedTemplates, ConfigError> {
        let mut pairs = NamedTemplates::new();
        for table in self.fields(keys) {
            let not_a_table = || table.error(ConfigErrorCause::not_a_table(&keys.join(".")));
            for (name, node) in table.node.members().ok_or_else(not_a_table)? {
                pairs.retain(|(earlier, _)| earlier != name);
                if !matches!(node.value, NodeValue::Null) {
                    pairs.push((name.clone(), self.template(name, table.child(node), true)?));
                }
            }
        }
        Ok(pairs)
    }

    /// Parses the variables in `field`. `key` names the field in an error. `is_named_value` says
    /// whether the field is the value of an environment variable or a header.
    fn template(
        &self,
        key: &str,
        field: Field,
        is_named_value: bool,
    ) -> Result<ValueTemplate, ConfigError> {
        // People write a number, such as a port, without quotes.
        let written = field.node.text().or_else(|| field.file.literal(field.node));
        let written = written.ok_or_else(|| field.wrong_type(key, "a string"))?;
        let inputs = field.file.root.get("inputs").and_then(ConfigNode::items);
        let scope = VariableScope {
            dialect: self.dialect(),
            context: self.context,
            inputs: inputs.unwrap_or_default(),
            is_named_value,
        };
        let place = field.file.file.place(field.node.start);
        Ok(ValueTemplate::parse(written, place, &scope))
    }
}
