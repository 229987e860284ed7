//! Stored tokens: one private file for each server, with one entry for each issuer.
//!
//! `docs/protocol.md` is the contract for the format. The file is read for every request, so a login,
//! refresh or logout by another process takes effect at once.

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write as _};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};
use tokio::time::Instant;
use url::Url;

use super::error::OAuthError;
use crate::platform;

/// The version of the token files' format.
const VERSION: u32 = 1;
/// A token is refreshed this long before it expires, or at half its lifetime if that is later.
const EXPIRY_MARGIN_SECS: u64 = 30;
/// How long to wait for another process's lock. It is twice the timeout of a request to the
/// authorization server, so only the lock of a suspended process is ignored.
const LOCK_TIMEOUT: Duration = Duration::from_secs(60);

/// What one authorization server gave us for one MCP server. Not `Debug`: it holds secrets.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct StoredLogin {
    pub(super) issuer: String,
    /// The URL of the MCP server's metadata. A refresh finds the authorization server through it.
    pub(super) resource_metadata: Option<String>,
    pub(super) client: ClientRegistration,
    /// The scopes that were asked for, which may be more than were granted.
    pub(super) scopes: Vec<String>,
    pub(super) tokens: IssuedTokens,
}

/// The OAuth client as which mcptick logged in.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct ClientRegistration {
    pub(super) kind: RegistrationKind,
    pub(super) id: String,
    pub(super) secret: Option<String>,
    /// The port in the redirect URI.
    pub(super) port: u16,
    /// The method that dynamic registration assigned. Without it, the issuer's metadata decides.
    #[serde(
        rename = "token_endpoint_auth_method",
        skip_serializing_if = "Option::is_none"
    )]
    pub(super) auth_method: Option<TokenAuthMethod>,
}

/// How a client proves who it is at the token endpoint, by the names of RFC 7591.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum TokenAuthMethod {
    /// A public client, which sends only its id.
    None,
    ClientSecretBasic,
    ClientSecretPost,
}

/// How the authorization server came to know the client.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum RegistrationKind {
    PreRegistered,
    MetadataDocument,
    Dynamic,
}

/// The tokens from one response of the token endpoint.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct IssuedTokens {
    pub(super) access: String,
    pub(super) refresh: Option<String>,
    /// Seconds since 1970.
    pub(super) issued_at: u64,
    /// The access token's lifetime in seconds.
    pub(super) expires_in: Option<u64>,
}

impl StoredLogin {
    pub(super) fn secrets(&self) -> impl Iterator<Item = &String> {
        [&self.tokens.access]
            .into_iter()
            .chain(&self.tokens.refresh)
            .chain(&self.client.secret)
    }

    /// Whether this login asked for all of `scopes`.
    pub(super) fn covers(&self, scopes: &[String]) -> bool {
        scopes.iter().all(|scope| self.scopes.contains(scope))
    }
}

impl IssuedTokens {
    pub(super) fn are_due_for_refresh(&self) -> bool {
        let age = now().saturating_sub(self.issued_at);
        self.refresh.is_some()
            && self
                .expires_in
                .is_some_and(|lifetime| age >= lifetime - EXPIRY_MARGIN_SECS.min(lifetime / 2))
    }
}

/// The current time, in seconds since 1970.
pub(super) fn now() -> u64 {
    SystemTime::UNIX_EPOCH
        .elapsed()
        .unwrap_or_default()
        .as_secs()
}

/// The contents of one server's file.
#[derive(Serialize, Deserialize)]
struct TokenFile {
    version: u32,
    resource: String,
    logins: Vec<StoredLogin>,
}

/// The logins for all servers, in a directory or in memory. Clones share them.
#[derive(Clone, Default)]
pub(super) struct TokenStore(Arc<SharedTokenStore>);

#[derive(Default)]
struct SharedTokenStore {
    directory: Option<PathBuf>,
    /// The logins that are in no file, because there is no directory or because writing failed.
    memory: Mutex<HashMap<Url, Vec<StoredLogin>>>,
    writer: tokio::sync::Mutex<()>,
}

impl TokenStore {
    pub(super) fn in_directory(directory: PathBuf) -> Self {
        Self(Arc::new(SharedTokenStore {
            directory: Some(directory),
            ..SharedTokenStore::default()
        }))
    }

    pub(super) fn directory(&self) -> Option<&Path> {
        self.0.directory.as_deref()
    }

    /// The logins for one server, the latest first.
    pub(super) fn load(&self, resource: &Url) -> Result<Vec<StoredLogin>, OAuthError> {
        if let Some(logins) = self.0.memory.lock().get(resource) {
            return Ok(logins.clone());
        }
        let Some(path) = self.path(resource) else {
            return Ok(Vec::new());
        };
        let logins = match fs::read(&path) {
            Ok(bytes) => parse(&bytes, resource),
            Err(error) if is_absent(&error) => Ok(Vec::new()),
            Err(error) => Err(error.to_string()),
        };
        logins.map_err(|problem| OAuthError::Unreadable { path, problem })
    }

    /// Waits for other writers, also in other processes: a refresh token can be used only once.
    pub(super) async fn lock(&self) -> TokenStoreWriter<'_> {
        let process_lock = self.0.writer.lock().await;
        let directory = self
            .directory()
            .and_then(|path| platform::open_directory_lock(path).ok());
        let deadline = Instant::now() + LOCK_TIMEOUT;
        while let Some(Err(TryLockError::WouldBlock)) = directory.as_ref().map(File::try_lock)
            && Instant::now() < deadline
        {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        TokenStoreWriter {
            store: self,
            _process_lock: process_lock,
            _directory_lock: directory,
        }
    }

    fn path(&self, resource: &Url) -> Option<PathBuf> {
        let hash = Sha256::digest(resource.as_str());
        let name: String = hash[..16]
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect();
        Some(self.directory()?.join(name + ".json"))
    }
}

/// Exclusive access to the store, which every change needs.
pub(super) struct TokenStoreWriter<'a> {
    store: &'a TokenStore,
    _process_lock: tokio::sync::MutexGuard<'a, ()>,
    _directory_lock: Option<File>,
}

impl TokenStoreWriter<'_> {
    /// Makes `login` the latest, in place of any other from its issuer.
    pub(super) fn put(&self, resource: &Url, login: StoredLogin) -> Result<(), OAuthError> {
        self.edit(resource, |logins| {
            logins.retain(|other| other.issuer != login.issuer);
            logins.insert(0, login);
        })
    }

    /// Removes the login from one issuer.
    pub(super) fn forget(&self, resource: &Url, issuer: &str) -> Result<(), OAuthError> {
        self.edit(resource, |logins| {
            logins.retain(|login| login.issuer != issuer)
        })
    }

    /// Removes all logins for a server, and returns how many there were.
    pub(super) fn remove(&self, resource: &Url) -> io::Result<usize> {
        // A damaged file counts as one login.
        let count = self.store.load(resource).map_or(1, |logins| logins.len());
        self.store.0.memory.lock().remove(resource);
        match self.store.path(resource).map(fs::remove_file) {
            Some(Err(error)) if !is_absent(&error) => Err(error),
            _ => Ok(count),
        }
    }

    /// Changes a server's logins. A file that cannot be read is left alone. If the file cannot be
    /// written, the change is still made in memory.
    fn edit(
        &self,
        resource: &Url,
        change: impl FnOnce(&mut Vec<StoredLogin>),
    ) -> Result<(), OAuthError> {
        let mut logins = self.store.load(resource)?;
        change(&mut logins);
        let memory = &self.store.0.memory;
        memory.lock().insert(resource.clone(), logins.clone());
        if let Some(path) = self.store.path(resource) {
            let document = TokenFile {
                version: VERSION,
                resource: resource.to_string(),
                logins,
            };
            replace(&path, &document).map_err(|error| OAuthError::Unwritable(path, error))?;
            memory.lock().remove(resource);
        }
        Ok(())
    }
}

fn is_absent(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
    )
}

fn parse(bytes: &[u8], resource: &Url) -> Result<Vec<StoredLogin>, String> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    // serde's own message may quote a token.
    let damaged =
        |error: serde_json::Error| format!("the file is damaged at line {}", error.line());
    let Versioned { version } = serde_json::from_slice(bytes).map_err(damaged)?;
    if version != VERSION {
        return Err(format!(
            "the file has format version {version}, and this mcptick reads {VERSION}"
        ));
    }
    let document: TokenFile = serde_json::from_slice(bytes).map_err(damaged)?;
    if document.resource != resource.as_str() {
        return Err("the file belongs to another server".to_owned());
    }
    Ok(document.logins)
}

/// Replaces a file atomically: readers see the old file or the new one, even after a crash.
fn replace(path: &Path, document: &TokenFile) -> io::Result<()> {
    let directory = path.parent().ok_or(io::ErrorKind::NotFound)?;
    platform::create_private_dir(directory)?;
    // Temporary files are private from the start.
    let mut file = tempfile::NamedTempFile::new_in(directory)?;
    file.write_all((serde_json::to_string_pretty(document)? + "\n").as_bytes())?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}
