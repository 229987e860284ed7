//! The directory and the environment in which a host starts. They decide which files it reads.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::config::file::ConfigFile;
use crate::platform::{self, PerSystem};

/// Where a host starts, and with which environment variables.
#[derive(Clone)]
pub(crate) struct HostContext {
    pub(crate) directory: PathBuf,
    pub(crate) variables: BTreeMap<String, String>,
}

impl HostContext {
    /// The context of a host that this process would start.
    pub(crate) fn current() -> Self {
        let variables = std::env::vars_os().map(|(name, mut value)| {
            if name.eq_ignore_ascii_case("PATH") {
                value = platform::search_path_before_uvx().unwrap_or(value);
            }
            (
                name.to_string_lossy().into_owned(),
                value.to_string_lossy().into_owned(),
            )
        });
        Self {
            directory: std::env::current_dir().unwrap_or_else(|_| ".".into()),
            variables: variables.collect(),
        }
    }

    pub(crate) fn variable(&self, name: &str) -> Option<&str> {
        self.variables
            .iter()
            .find(|(other, _)| platform::is_same_variable(name, other))
            .map(|(_, value)| value.as_str())
    }

    /// The path in the variable `name`, unless that is unset or empty.
    pub(in crate::config) fn path_in(&self, name: &str) -> Option<PathBuf> {
        let value = self.variable(name).filter(|value| !value.is_empty())?;
        Some(self.directory.join(value))
    }

    pub(in crate::config) fn home(&self) -> Option<PathBuf> {
        let variable = PerSystem {
            linux: "HOME",
            macos: "HOME",
            windows: "USERPROFILE",
        };
        self.path_in(variable.current()).or_else(std::env::home_dir)
    }

    pub(super) fn in_home(&self, name: &str) -> Option<PathBuf> {
        Some(self.home()?.join(name))
    }

    /// `XDG_CONFIG_HOME` or `~/.config`, which some hosts use on every system.
    pub(in crate::config) fn xdg_directory(&self) -> Option<PathBuf> {
        self.path_in("XDG_CONFIG_HOME")
            .or_else(|| self.in_home(".config"))
    }

    /// Where desktop applications keep their settings.
    pub(super) fn settings_directory(&self) -> Option<PathBuf> {
        PerSystem {
            linux: self.xdg_directory(),
            macos: self.in_home("Library/Application Support"),
            windows: self.path_in("APPDATA"),
        }
        .current()
    }

    /// The directory of Claude Code's `settings.json`.
    pub(in crate::config) fn claude_directory(&self) -> Option<PathBuf> {
        self.path_in("CLAUDE_CONFIG_DIR")
            .or_else(|| self.in_home(".claude"))
    }

    /// The settings of Claude Code for the user and for the directory. A later file wins.
    pub(super) fn claude_settings_files(&self) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        if let Some(directory) = self.claude_directory() {
            paths.push(directory.join("settings.json"));
        }
        paths.push(self.directory.join(".claude/settings.json"));
        paths.push(self.directory.join(".claude/settings.local.json"));
        paths
    }

    /// The file with Claude Code's user and local servers.
    pub(super) fn claude_file(&self) -> Option<PathBuf> {
        let directory = self.path_in("CLAUDE_CONFIG_DIR").or_else(|| self.home())?;
        Some(directory.join(".claude.json"))
    }

    /// This project's key under `projects` in [`Self::claude_file`].
    pub(in crate::config) fn claude_project(&self) -> String {
        let project = self.main_repository_root();
        let project = project.as_ref().unwrap_or(&self.directory);
        project
            .to_string_lossy()
            .replace(std::path::MAIN_SEPARATOR, "/")
    }

    /// The user's config file of Codex.
    pub(crate) fn codex_file(&self) -> Option<PathBuf> {
        let directory = self
            .path_in("CODEX_HOME")
            .or_else(|| self.in_home(".codex"))?;
        Some(directory.join("config.toml"))
    }

    /// The directory that Gemini CLI uses as the user's home.
    pub(super) fn gemini_home(&self) -> Option<PathBuf> {
        self.path_in("GEMINI_CLI_HOME").or_else(|| self.home())
    }

    /// The file `name` among the user's files of Gemini CLI.
    pub(in crate::config) fn gemini_file(&self, name: &str) -> Option<PathBuf> {
        Some(self.gemini_home()?.join(".gemini").join(name))
    }

    /// The top of the Git work tree that holds the directory.
    pub(super) fn repository_root(&self) -> Option<&Path> {
        crate::config::repository_root(&self.directory)
    }

    /// Like [`Self::repository_root`], but a linked work tree counts as its main one.
    pub(super) fn main_repository_root(&self) -> Option<PathBuf> {
        let root = self.repository_root()?;
        Some(main_work_tree(root).unwrap_or_else(|| root.to_owned()))
    }

    /// The directories from the repository's root down to the directory. Outside a repository,
    /// only the directory.
    pub(in crate::config) fn repository_directories(&self) -> Vec<&Path> {
        self.directories_from(self.repository_root().unwrap_or(&self.directory))
    }

    /// The directories from `top` down to the directory. If `top` is not above the directory, the
    /// list starts at the root of the file system.
    pub(super) fn directories_from(&self, top: &Path) -> Vec<&Path> {
        let mut directories = Vec::new();
        for directory in self.directory.ancestors() {
            directories.insert(0, directory);
            if directory == top {
                break;
            }
        }
        directories
    }
}

/// Where an administrator keeps the files for Claude Code.
pub(super) fn claude_managed_directory() -> &'static Path {
    let directory = PerSystem {
        linux: "/etc/claude-code",
        macos: "/Library/Application Support/ClaudeCode",
        windows: r"C:\Program Files\ClaudeCode",
    };
    Path::new(directory.current())
}

/// The main work tree, if `root` was made by `git worktree add`.
fn main_work_tree(root: &Path) -> Option<PathBuf> {
    // The file says `gitdir: MAIN/.git/worktrees/NAME`.
    let link = ConfigFile::read(&root.join(".git")).ok()?;
    let git_directory = root.join(link.text.strip_prefix("gitdir:")?.trim());
    let work_trees = git_directory.parent()?;
    if !work_trees.ends_with(".git/worktrees") {
        return None;
    }
    let main = work_trees.parent()?.parent()?;
    if main.components().any(|part| part.as_os_str() == "..") {
        main.canonicalize().ok()
    } else {
        Some(main.to_owned())
    }
}

/// Whether two paths lead to the same file or directory.
pub(super) fn is_same_path(first: &Path, second: &Path) -> bool {
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    real(first) == real(second)
}
