//! Where each host keeps its servers.

use std::path::{Path, PathBuf};

use super::context::{HostContext, claude_managed_directory, is_same_path};
use super::dialect::HostDialect;
use super::trust::{self, Trust};
use crate::analysis::hosts::HostId;
use crate::config::parsed::ParsedFiles;
use crate::config::tree::ConfigFormat;
use crate::platform::PerSystem;

/// The variable that can hold a whole config of opencode.
pub(crate) const OPENCODE_CONTENT: &str = "OPENCODE_CONFIG_CONTENT";

/// How the paths of the hosts' files end. `true` marks a file that can be in a project.
const PATH_ENDINGS: &[(&str, HostId, bool)] = &[
    (".mcp.json", HostId::ClaudeCode, true),
    (".claude.json", HostId::ClaudeCode, false),
    ("claude_desktop_config.json", HostId::ClaudeDesktop, false),
    (".codex/config.toml", HostId::Codex, true),
    (".github/mcp.json", HostId::Copilot, true),
    (".copilot/mcp-config.json", HostId::Copilot, false),
    (".cursor/mcp.json", HostId::Cursor, true),
    (".gemini/settings.json", HostId::Gemini, true),
    (".opencode/opencode.json", HostId::Opencode, true),
    (".opencode/opencode.jsonc", HostId::Opencode, true),
    ("opencode/opencode.json", HostId::Opencode, false),
    ("opencode/opencode.jsonc", HostId::Opencode, false),
    ("opencode.json", HostId::Opencode, true),
    ("opencode.jsonc", HostId::Opencode, true),
    (".vscode/mcp.json", HostId::VsCode, true),
    ("Code/User/mcp.json", HostId::VsCode, false),
    ("mcp_config.json", HostId::Windsurf, false),
    (".zed/settings.json", HostId::Zed, true),
];

/// To whom a config file applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ConfigScope {
    /// All users of the machine.
    System,
    User,
    Project,
    /// One user in one project. Only Claude Code has this scope.
    Local,
}

/// A table of servers that a host reads.
#[derive(Clone)]
pub(in crate::config) struct ServerSource {
    /// The dialect of the file, which VS Code may borrow from another host.
    pub(in crate::config) dialect: HostDialect,
    pub(in crate::config) path: PathBuf,
    /// The keys that lead to the table from the top of the file.
    pub(in crate::config) section: Vec<String>,
    pub(in crate::config) scope: ConfigScope,
    pub(in crate::config) trust: Trust,
    /// Whether servers may be at the top of the file, if the section is missing.
    pub(in crate::config) may_be_bare: bool,
    /// Whether only the keys of the file suggest its host.
    pub(in crate::config) is_host_guessed: bool,
    /// The text, if that is in a variable or was made from a plugin's files.
    pub(in crate::config) inline_text: Option<String>,
}

impl ServerSource {
    fn new(host: Option<HostId>, scope: ConfigScope, path: PathBuf) -> Self {
        let dialect = HostDialect::of(host);
        Self {
            dialect,
            path,
            section: vec![dialect.key.to_owned()],
            scope,
            trust: Trust::Given,
            may_be_bare: dialect.is(HostId::Copilot) && scope == ConfigScope::Project,
            is_host_guessed: false,
            inline_text: None,
        }
    }

    /// mcptick's own file.
    pub(in crate::config) fn own(path: PathBuf) -> Self {
        Self::new(None, ConfigScope::User, path)
    }

    /// A config of `host` that is given as text. `path` says where it came from.
    pub(in crate::config) fn inline(host: HostId, path: PathBuf, text: String) -> Self {
        Self {
            inline_text: Some(text),
            ..Self::new(Some(host), ConfigScope::User, path)
        }
    }

    /// The sources of `host` that exist. A later source wins over an earlier one.
    pub(in crate::config) fn of_host(
        host: HostId,
        context: &HostContext,
        files: &ParsedFiles,
    ) -> Vec<Self> {
        let mut list = SourceList {
            host,
            context,
            files,
            sources: Vec::new(),
        };
        list.add_all();
        list.sources
    }

    /// The sources in a file that the user named, and the project that the file belongs to.
    ///
    /// The file's path shows its host, or else its keys do. If several hosts fit, `preferred` wins.
    pub(in crate::config) fn in_file(
        path: &Path,
        preferred: Option<HostId>,
        context: &HostContext,
        files: &ParsedFiles,
    ) -> (Vec<Self>, PathBuf) {
        let mut project = context.directory.clone();
        let mut known_host = None;
        for host in preferred.into_iter().chain(HostId::ALL) {
            let sources = Self::of_host(host, context, files);
            if sources.iter().any(|source| source.is_at(path)) {
                known_host = Some(host);
                break;
            }
        }
        if known_host.is_none()
            && let Some((ending, host, is_in_project)) = PATH_ENDINGS
                .iter()
                .find(|(ending, ..)| path.ends_with(ending))
        {
            known_host = Some(*host);
            if *is_in_project && let Some(above) = path.ancestors().nth(ending.split('/').count()) {
                above.clone_into(&mut project);
            }
        }
        let host = known_host.or_else(|| host_by_keys(path, preferred, files));
        let mut source = Self::new(host, ConfigScope::Project, path.to_owned());
        // VS Code reads the files of Copilot, in their own dialect.
        let has_other_key = !files.has_key(path, source.dialect.format, source.dialect.key);
        if host == Some(HostId::VsCode) && has_other_key {
            source = Self::new(Some(HostId::Copilot), source.scope, source.path);
        }
        source.may_be_bare = source.dialect.key == "mcpServers";
        source.is_host_guessed = known_host.is_none() && host != preferred;
        let mut sources = vec![source];
        if host == Some(HostId::ClaudeCode) {
            sources.push(claude_local(path.to_owned(), context));
        }
        (sources, project)
    }

    pub(in crate::config) fn is_at(&self, path: &Path) -> bool {
        is_same_path(&self.path, path)
    }
}

/// The first host whose key the file has. `None` means mcptick's own dialect.
fn host_by_keys(path: &Path, preferred: Option<HostId>, files: &ParsedFiles) -> Option<HostId> {
    let is_toml = path
        .extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("toml"));
    if is_toml {
        let is_ours = files.has_key(path, ConfigFormat::Toml, HostDialect::of(None).key);
        return if is_ours { None } else { Some(HostId::Codex) };
    }
    let others = [
        HostId::VsCode,
        HostId::ClaudeCode,
        HostId::Zed,
        HostId::Opencode,
    ];
    let has_key =
        |host: &HostId| files.has_key(path, ConfigFormat::Json, HostDialect::of(Some(*host)).key);
    let found = preferred.into_iter().chain(others).find(has_key);
    Some(found.unwrap_or(HostId::ClaudeCode))
}

/// The directory that Windows gives Claude Desktop's MSIX package in place of `%APPDATA%`, if it has
/// the file `name`.
fn claude_desktop_package(context: &HostContext, name: &str) -> Option<PathBuf> {
    let packages = context.path_in("LOCALAPPDATA")?.join("Packages");
    std::fs::read_dir(packages)
        .ok()?
        .flatten()
        .filter(|package| package.file_name().to_string_lossy().starts_with("Claude_"))
        .map(|package| package.path().join("LocalCache/Roaming"))
        .find(|directory| directory.join(name).exists())
}

/// The servers of Claude Code that only this user has in this project.
fn claude_local(path: PathBuf, context: &HostContext) -> ServerSource {
    let mut source = ServerSource::new(Some(HostId::ClaudeCode), ConfigScope::Local, path);
    let project = ["projects".to_owned(), context.claude_project()];
    source.section.splice(..0, project);
    source
}

/// Collects the sources of one host, from the weakest to the strongest.
struct SourceList<'a> {
    host: HostId,
    context: &'a HostContext,
    files: &'a ParsedFiles,
    sources: Vec<ServerSource>,
}

impl SourceList<'_> {
    fn add_all(&mut self) {
        let context = self.context;
        match self.host {
            HostId::ClaudeCode => self.add_claude_code(),
            HostId::ClaudeDesktop => {
                let name = "Claude/claude_desktop_config.json";
                let packaged = claude_desktop_package(context, name);
                self.add_for_user(packaged.or_else(|| context.settings_directory()), name);
            }
            HostId::Codex => self.add_codex(),
            HostId::Copilot => {
                self.add_copilot_for_user();
                self.add_copilot_for_project(&context.repository_directories());
            }
            HostId::Cursor => {
                self.add_for_user(context.home(), ".cursor/mcp.json");
                self.add_for_project(&context.directory, ".cursor/mcp.json");
            }
            HostId::Gemini => self.add_gemini(),
            HostId::Opencode => self.add_opencode(),
            HostId::VsCode => {
                self.add_copilot_for_user();
                self.add_for_user(context.settings_directory(), "Code/User/mcp.json");
                self.add_copilot_for_project(&[&context.directory]);
                self.add_for_project(&context.directory, ".vscode/mcp.json");
            }
            HostId::Windsurf => {
                self.add_for_user(context.home(), ".codeium/windsurf/mcp_config.json");
            }
            HostId::Zed => {
                let directory = PerSystem {
                    linux: context.xdg_directory(),
                    macos: context.in_home(".config"),
                    windows: context.settings_directory(),
                };
                self.add_for_user(directory.current(), "zed/settings.json");
                self.add_for_project(&context.directory, ".zed/settings.json");
            }
        }
    }

    fn add_claude_code(&mut self) {
        let context = self.context;
        let managed = claude_managed_directory().join("managed-mcp.json");
        self.add(ConfigScope::System, Some(managed));
        // An administrator's file replaces all others.
        if !self.sources.is_empty() {
            return;
        }
        self.add(ConfigScope::User, context.claude_file());
        for directory in context.directories_from(Path::new("")) {
            self.add_for_project(directory, ".mcp.json");
        }
        if let Some(path) = context.claude_file() {
            self.push(claude_local(path, context));
        }
    }

    fn add_codex(&mut self) {
        let context = self.context;
        let system = PerSystem {
            linux: Some("/etc/codex/config.toml"),
            macos: Some("/etc/codex/config.toml"),
            windows: None,
        };
        self.add(ConfigScope::System, system.current().map(PathBuf::from));
        self.add(ConfigScope::User, context.codex_file());
        for directory in context.repository_directories() {
            let trust = trust::of_codex(directory, context, self.files);
            self.add_with_trust(directory, ".codex/config.toml", trust);
        }
    }

    fn add_copilot_for_user(&mut self) {
        let moved = self.context.path_in("COPILOT_HOME");
        if let Some(directory) = moved.or_else(|| self.context.in_home(".copilot")) {
            let path = directory.join("mcp-config.json");
            let host = Some(HostId::Copilot);
            self.push(ServerSource::new(host, ConfigScope::User, path));
        }
    }

    fn add_copilot_for_project(&mut self, directories: &[&Path]) {
        for directory in directories {
            for name in [".github/mcp.json", ".mcp.json"] {
                let (host, path) = (Some(HostId::Copilot), directory.join(name));
                self.push(ServerSource::new(host, ConfigScope::Project, path));
            }
        }
    }

    fn add_gemini(&mut self) {
        let context = self.context;
        let usual = PerSystem {
            linux: "/etc/gemini-cli/settings.json",
            macos: "/Library/Application Support/GeminiCli/settings.json",
            windows: r"C:\ProgramData\gemini-cli\settings.json",
        };
        let system = context.path_in("GEMINI_CLI_SYSTEM_SETTINGS_PATH");
        let system = system.unwrap_or_else(|| usual.current().into());
        let defaults = context.path_in("GEMINI_CLI_SYSTEM_DEFAULTS_PATH");
        let defaults = defaults.unwrap_or_else(|| system.with_file_name("system-defaults.json"));
        self.add(ConfigScope::System, Some(defaults));
        self.add(ConfigScope::User, context.gemini_file("settings.json"));
        let trust = trust::of_gemini(context, self.files);
        self.add_with_trust(&context.directory, ".gemini/settings.json", trust);
        self.add(ConfigScope::System, Some(system));
    }

    fn add_opencode(&mut self) {
        let context = self.context;
        let global = context.xdg_directory().map(|xdg| xdg.join("opencode"));
        self.add_for_user(global.clone(), "config.json");
        self.add_opencode_files(ConfigScope::User, global);
        self.add(ConfigScope::User, context.path_in("OPENCODE_CONFIG"));
        let switch = context.variable("OPENCODE_DISABLE_PROJECT_CONFIG");
        if !matches!(switch, Some("1" | "true")) {
            let top = context.repository_root().unwrap_or(Path::new(""));
            let directories = context.directories_from(top);
            for directory in &directories {
                self.add_opencode_files(ConfigScope::Project, Some(directory.to_path_buf()));
            }
            // Among these, the outer directory wins.
            for directory in directories.iter().rev() {
                self.add_opencode_files(ConfigScope::Project, Some(directory.join(".opencode")));
            }
        }
        self.add_opencode_files(ConfigScope::User, context.in_home(".opencode"));
        self.add_opencode_files(ConfigScope::User, context.path_in("OPENCODE_CONFIG_DIR"));
        if let Some(text) = context.variable(OPENCODE_CONTENT) {
            let source = ServerSource::inline(self.host, OPENCODE_CONTENT.into(), text.to_owned());
            self.sources.push(source);
        }
        let managed = PerSystem {
            linux: "/etc/opencode",
            macos: "/Library/Application Support/opencode",
            windows: r"C:\ProgramData\opencode",
        };
        self.add_opencode_files(ConfigScope::System, Some(managed.current().into()));
    }

    fn add_opencode_files(&mut self, scope: ConfigScope, directory: Option<PathBuf>) {
        if let Some(directory) = directory {
            self.add(scope, Some(directory.join("opencode.json")));
            self.add(scope, Some(directory.join("opencode.jsonc")));
        }
    }

    fn add_for_user(&mut self, directory: Option<PathBuf>, name: &str) {
        let path = directory.map(|directory| directory.join(name));
        self.add(ConfigScope::User, path);
    }

    fn add_for_project(&mut self, directory: &Path, name: &str) {
        self.add(ConfigScope::Project, Some(directory.join(name)));
    }

    fn add_with_trust(&mut self, directory: &Path, name: &str, trust: Trust) {
        // After a variable has moved the user's file, the old file is not a project's file.
        let home = self.context.home();
        if trust != Trust::Given && home.is_some_and(|home| is_same_path(&home, directory)) {
            return;
        }
        self.push(ServerSource {
            trust,
            ..ServerSource::new(Some(self.host), ConfigScope::Project, directory.join(name))
        });
    }

    fn add(&mut self, scope: ConfigScope, path: Option<PathBuf>) {
        if let Some(path) = path {
            self.push(ServerSource::new(Some(self.host), scope, path));
        }
    }

    fn push(&mut self, source: ServerSource) {
        // A file that cannot be inspected is kept, so that reading it reports the cause.
        let exists = match source.path.try_exists() {
            Ok(exists) => exists,
            Err(error) => error.kind() != std::io::ErrorKind::NotADirectory,
        };
        // In the home directory, the project's file is the user's too.
        let is_same =
            |seen: &ServerSource| seen.section == source.section && seen.is_at(&source.path);
        if exists && !self.sources.iter().any(is_same) {
            self.sources.push(source);
        }
    }
}
