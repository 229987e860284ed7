//! The environment and the directory that each host gives to a server's process.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::LazyLock;

use regex::Regex;

use super::context::HostContext;
use super::settings::HostSettings;
use crate::analysis::hosts::HostId;
use crate::config::parsed::ParsedFiles;
use crate::platform::{self, PerSystem};

/// Lists of variables are names with spaces between them.
type Names = &'static str;

/// What the SDKs pass to a server on Windows.
const WINDOWS_BASICS: Names = "APPDATA COMSPEC HOMEDRIVE HOMEPATH LOCALAPPDATA PATH PATHEXT \
    PROCESSOR_ARCHITECTURE PROGRAMFILES SYSTEMDRIVE SYSTEMROOT TEMP TMP USERDOMAIN USERNAME \
    USERPROFILE";

/// The only variables that Codex passes to a server on Unix.
const CODEX_PASSES: Names = "HOME LANG LC_ALL LOGNAME PATH SHELL TERM TMPDIR TZ USER \
    __CF_USER_TEXT_ENCODING BUNDLE_SSL_CA_CERT CARGO_HTTP_CAINFO CODEX_CA_CERTIFICATE \
    CURL_CA_BUNDLE GIT_SSL_CAINFO NODE_EXTRA_CA_CERTS NPM_CONFIG_CAFILE npm_config_cafile PIP_CERT \
    REQUESTS_CA_BUNDLE SSL_CERT_FILE";

/// The only variables that Claude Desktop passes to a server on Unix.
const DESKTOP_PASSES: Names = "HOME LOGNAME PATH SHELL TERM USER";

/// What Gemini CLI passes even in GitHub Actions, where it withholds all else.
const GEMINI_ALWAYS_PASSES: Names = "COLORTERM COMSPEC HOME LANG LOGNAME PATH PATHEXT SHELL \
    SYSTEMDRIVE SYSTEMROOT TEMP TERM TMP TMPDIR USER USERPROFILE WINDIR";

/// The variables that Gemini CLI leaves out of an entry's `env`, because they can load code.
const GEMINI_IGNORES: Names = "BASH_ENV CLASSPATH CORECLR_ENABLE_PROFILING CORECLR_PROFILER_PATH \
    DOTNET_STARTUP_HOOKS DYLD_FALLBACK_FRAMEWORK_PATH DYLD_FALLBACK_LIBRARY_PATH \
    DYLD_FORCE_FLAT_NAMESPACE DYLD_FRAMEWORK_PATH DYLD_INSERT_LIBRARIES DYLD_LIBRARY_PATH \
    ELECTRON_RUN_AS_NODE ENV JAVA_TOOL_OPTIONS LD_AUDIT LD_DEBUG LD_LIBRARY_PATH LD_PRELOAD \
    LD_PROFILE NODE_CLI_FLAGS NODE_OPTIONS NODE_PATH PERL5DB PERL5LIB PERL5OPT PYTHONPATH \
    PYTHONSTARTUP RUBYLIB RUBYOPT _FORCE_NODE_OPTIONS _JAVA_OPTIONS";

const GEMINI_WITHHOLDS: Names = "AWS_DEFAULT_REGION AZURE_CLIENT_ID AZURE_TENANT_ID CLIENT_ID \
    CONNECTION_STRING DATABASE_URL DB_URI FIREBASE_PROJECT_ID GOOGLE_CLOUD_ACCOUNT \
    GOOGLE_CLOUD_PROJECT SLACK_WEBHOOK_URL TWILIO_ACCOUNT_SID";

/// Gemini CLI withholds a variable whose name has one of these words in it.
const GEMINI_SECRET_WORDS: Names =
    "AUTH CERT CREDENTIAL CREDS KEY PASSWD PASSWORD PRIVATE SECRET TOKEN";

/// Gemini CLI withholds a value like these: PEM text, a URL with a password, or a well-known token.
static GEMINI_SECRET_VALUE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let pattern = r"(?ix)
        -----BEGIN\ (CERTIFICATE|(EC|OPENSSH|PGP|RSA)\ PRIVATE\ KEY)-----
        | (ftp|https?|smtp)://[^:\s]+:[^@\s]+@
        | (gh[oprsu]|github_pat)_[0-9a-z_]{36}
        | AIzaSy[0-9a-z_-]{33}
        | AKIA[0-9a-z]{16}
        | eyJ[0-9a-z_-]*\.[0-9a-z_-]*\.
        | [rs]k_(live|test)_[0-9a-z]{24}
        | xox[abpr]-[0-9a-z-]";
    Regex::new(pattern).ok()
});

/// How a server's environment and directory differ between a host and a shell. The server's entry
/// goes on top of this.
pub(crate) struct HostEnvironment {
    /// The variables that the server does not get.
    pub(crate) withheld: Vec<String>,
    /// The variables that the host adds or changes.
    pub(crate) added: BTreeMap<String, String>,
    /// The server's directory, if the host starts its servers outside the project.
    pub(crate) directory: Option<PathBuf>,
}

impl HostEnvironment {
    pub(crate) fn of(host: HostId, context: &HostContext) -> Self {
        let settings = HostSettings::of(Some(host), context, &ParsedFiles::default());
        let is_passed = |name: &str, value: &str| match host {
            HostId::Codex => is_basic(name, CODEX_PASSES),
            HostId::ClaudeDesktop => is_basic(name, DESKTOP_PASSES),
            HostId::Copilot => is_basic(name, "PATH"),
            HostId::Gemini => gemini_passes(name, value, &settings, context),
            HostId::ClaudeCode
            | HostId::Cursor
            | HostId::Opencode
            | HostId::VsCode
            | HostId::Windsurf
            | HostId::Zed => true,
        };
        let mut environment = Self {
            withheld: Vec::new(),
            added: BTreeMap::new(),
            directory: None,
        };
        for (name, value) in context.variables.iter().chain(&settings.loaded_variables) {
            if !is_passed(name, value) {
                environment.withheld.push(name.clone());
            } else if settings.loaded_variables.contains_key(name) {
                environment.add(name, value);
            }
        }
        environment.add_own_values(host, context);
        environment
    }

    /// Adds what the host itself sets, apart from the ids of its session.
    fn add_own_values(&mut self, host: HostId, context: &HostContext) {
        match host {
            HostId::ClaudeCode => {
                self.add("CLAUDECODE", "1");
                self.add("CLAUDE_PROJECT_DIR", &context.directory.to_string_lossy());
            }
            HostId::ClaudeDesktop => {
                // A desktop application does not get the PATH that a shell's profile sets.
                let path = PerSystem {
                    linux: Some("/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"),
                    macos: Some("/usr/local/bin:/opt/homebrew/bin:/usr/bin:/bin:/usr/sbin:/sbin"),
                    windows: None,
                };
                if let Some(path) = path.current() {
                    self.add("PATH", path);
                }
                self.directory = context.directory.ancestors().last().map(PathBuf::from);
            }
            HostId::Gemini => self.add("GEMINI_CLI", "1"),
            HostId::Opencode => {
                self.add("AGENT", "1");
                self.add("OPENCODE", "1");
            }
            _ => {}
        }
    }

    fn add(&mut self, name: &str, value: &str) {
        self.added.insert(name.to_owned(), value.to_owned());
    }
}

/// Whether `host` leaves the variable `name` out, even if a server's entry sets it.
pub(in crate::config) fn ignores_variable(host: HostId, name: &str) -> bool {
    host == HostId::Gemini && is_among(&name.to_ascii_uppercase(), GEMINI_IGNORES)
}

/// Whether `name` is among the few variables that a host passes. `on_unix` lists them for Unix.
fn is_basic(name: &str, on_unix: Names) -> bool {
    let names = PerSystem {
        linux: on_unix,
        macos: on_unix,
        windows: WINDOWS_BASICS,
    };
    is_among(name, names.current())
}

fn gemini_passes(name: &str, value: &str, settings: &HostSettings, context: &HostContext) -> bool {
    let name = name.to_ascii_uppercase();
    let is_in = |names: &[String]| names.iter().any(|other| other.eq_ignore_ascii_case(&name));
    let secret_value = GEMINI_SECRET_VALUE.as_ref();
    if name.starts_with("GEMINI_CLI_") {
        true
    } else if secret_value.is_some_and(|pattern| pattern.is_match(value)) {
        false
    } else if name.starts_with("GIT_CONFIG_") || is_in(&settings.passed_variables) {
        true
    } else if is_in(&settings.withheld_variables) {
        false
    } else if is_among(&name, GEMINI_ALWAYS_PASSES) {
        true
    } else {
        let is_in_github_actions = context.variable("GITHUB_SHA").is_some();
        let mut words = GEMINI_SECRET_WORDS.split_whitespace();
        !is_in_github_actions
            && !is_among(&name, GEMINI_WITHHOLDS)
            && !words.any(|word| name.contains(word))
    }
}

fn is_among(name: &str, names: Names) -> bool {
    names
        .split_whitespace()
        .any(|other| platform::is_same_variable(name, other))
}
