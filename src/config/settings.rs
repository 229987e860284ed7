//! mcptick's own TOML files, as values that can say where they are written.
//!
//! Each setting is interpreted by the code that uses it, so a mistake stops only the
//! commands that need it.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use tiny_sort::stable::sort;

use super::error::{ConfigError, ConfigErrorCause, ConfigErrors, ConfigLocation};
use super::file::ConfigFile;
use super::tree::{self, ConfigFormat, ConfigNode};

/// The tables that `config.toml` may have at its top.
const SECTIONS: [&str; 4] = ["defaults", "display", "keys", "servers"];

/// A key and its value, or a whole file.
pub(crate) struct Setting {
    pub(crate) name: String,
    place: ConfigLocation,
    value: SettingValue,
}

enum SettingValue {
    /// A string, or a number or boolean as it is written.
    Text(String),
    List(Vec<Setting>),
    Table(Vec<Setting>),
}

/// Where `config.toml` is, or would be.
pub(crate) fn settings_path() -> Option<PathBuf> {
    Some(super::config_dir()?.join("config.toml"))
}

/// The user's themes, in order of name.
pub(crate) fn theme_files() -> Vec<PathBuf> {
    let directory = super::config_dir().and_then(|config| config.join("themes").read_dir().ok());
    let mut files: Vec<_> = directory
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .collect();
    // Editors and file managers leave hidden files beside the real ones.
    let is_hidden = |path: &Path| {
        path.file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
    };
    files.retain(|path| {
        path.extension()
            .is_some_and(|extension| extension == "toml")
            && !is_hidden(path)
    });
    sort(&mut files);
    files
}

impl Setting {
    /// The keys of `[defaults]`.
    pub(crate) const DEFAULTS: &[&str] = &[
        "deadline",
        "connect-timeout",
        "protocol",
        "log-level",
        "record",
    ];
    /// The keys of `[display]`.
    pub(crate) const DISPLAY: &[&str] = &["theme", "colors", "ascii", "mouse"];

    /// All of `config.toml`, which is empty if there is none or it cannot be read.
    pub(crate) fn load(errors: &mut ConfigErrors) -> Self {
        let path = settings_path().filter(|path| path.exists());
        let root = path
            .and_then(|path| errors.ok_or_add(Self::read(&path)))
            .unwrap_or_else(|| {
                let place = ConfigLocation::file(Path::new("config.toml"));
                Self {
                    name: String::new(),
                    place,
                    value: SettingValue::Table(Vec::new()),
                }
            });
        for (section, keys) in [("defaults", Self::DEFAULTS), ("display", Self::DISPLAY)] {
            for stray in keys.iter().filter_map(|key| root.get(key)) {
                errors.add(stray.error(format!("it belongs under [{section}]")));
            }
        }
        let is_misplaced = |name| Self::DEFAULTS.contains(&name) || Self::DISPLAY.contains(&name);
        for member in root
            .members()
            .iter()
            .filter(|member| !is_misplaced(member.name.as_str()))
        {
            errors.ok_or_add(member.among(&SECTIONS));
        }
        root
    }

    /// Reads a TOML file, such as a theme.
    pub(crate) fn read(path: &Path) -> Result<Self, ConfigErrors> {
        Self::of_file(&ConfigFile::read(path)?)
    }

    /// Parses TOML that is not on disk. Errors call it `name`.
    pub(crate) fn parse(name: &str, text: &str) -> Result<Self, ConfigErrors> {
        Self::of_file(&ConfigFile::of_text(name, text))
    }

    fn of_file(file: &ConfigFile) -> Result<Self, ConfigErrors> {
        let root = ConfigFormat::Toml
            .parse(&file.text)
            .map_err(|first| syntax_errors_in(file, first))?;
        Ok(Self::of_node("", &root, file))
    }

    fn of_node(name: &str, node: &ConfigNode, file: &ConfigFile) -> Self {
        let value = match &node.value {
            tree::NodeValue::Text(text) => SettingValue::Text(text.clone()),
            tree::NodeValue::Null | tree::NodeValue::Literal => SettingValue::Text(
                file.text
                    .get(node.span.clone())
                    .unwrap_or_default()
                    .to_owned(),
            ),
            tree::NodeValue::List(items) => SettingValue::List(
                items
                    .iter()
                    .map(|item| Self::of_node(name, item, file))
                    .collect(),
            ),
            tree::NodeValue::Table(members) => SettingValue::Table(
                members
                    .iter()
                    .map(|(name, member)| Self::of_node(name, member, file))
                    .collect(),
            ),
        };
        Self {
            name: name.to_owned(),
            place: file.place(node.start),
            value,
        }
    }

    fn members(&self) -> &[Self] {
        if let SettingValue::Table(members) = &self.value {
            members
        } else {
            &[]
        }
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Self> {
        self.members().iter().find(|member| member.name == name)
    }

    /// The members of a table that have one of the `known` names. Any other is an error.
    pub(crate) fn members_among(
        &self,
        known: &[impl AsRef<str>],
        errors: &mut ConfigErrors,
    ) -> Vec<&Self> {
        if !matches!(self.value, SettingValue::Table(_)) {
            errors.add(self.must_be("a table"));
        }
        let known: Vec<_> = known.iter().map(AsRef::as_ref).collect();
        self.members()
            .iter()
            .filter_map(|member| errors.ok_or_add(member.among(&known)))
            .collect()
    }

    /// Fails unless the name of this setting is one of the `known` names.
    fn among(&self, known: &[&str]) -> Result<&Self, ConfigError> {
        if known.contains(&self.name.as_str()) {
            Ok(self)
        } else {
            Err(self
                .place
                .error(ConfigErrorCause::unknown_key(&self.name, known)))
        }
    }

    /// The items of a list. A single value is a list of one.
    pub(crate) fn items(&self) -> &[Self] {
        if let SettingValue::List(items) = &self.value {
            items
        } else {
            std::slice::from_ref(self)
        }
    }

    /// The value as `parse` reads it. An error of `parse` is reported at this setting's place.
    pub(crate) fn value<T>(
        &self,
        parse: impl FnOnce(&str) -> Result<T, String>,
    ) -> Result<T, ConfigError> {
        let SettingValue::Text(text) = &self.value else {
            return Err(self.must_be("a single value"));
        };
        parse(text).map_err(|why| self.error(why))
    }

    pub(crate) fn flag(&self) -> Result<bool, ConfigError> {
        self.value(|text| text.parse().map_err(|_| "write true or false".to_owned()))
    }

    /// An error about this setting.
    pub(crate) fn error(&self, why: impl Display) -> ConfigError {
        self.place
            .error(ConfigErrorCause::Setting(format!("{}: {why}", self.name)))
    }

    fn must_be(&self, wanted: &'static str) -> ConfigError {
        self.place.error(ConfigErrorCause::WrongType {
            key: self.name.clone(),
            wanted,
        })
    }
}

/// One error for each line that has a syntax error.
fn syntax_errors_in(file: &ConfigFile, first: (usize, String)) -> ConfigErrors {
    let (_, syntax_errors) = toml::de::DeTable::parse_recoverable(&file.text);
    let others = syntax_errors
        .iter()
        .filter_map(|error| Some((error.span()?.start, error.message().to_owned())));
    let mut errors = ConfigErrors::default();
    let mut lines = BTreeSet::new();
    for (at, why) in [first].into_iter().chain(others) {
        let place = file.place(at);
        if lines.insert(place.line) {
            errors.add(place.error(ConfigErrorCause::Setting(why)));
        }
    }
    errors
}
