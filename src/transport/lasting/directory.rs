//! The files by which a session's name leads to its process.
//!
//! Each session has a private directory with its name. A session is running while its process holds
//! the lock on the file of request ids there. The system frees that lock even if the process is
//! killed. The next command that finds an unlocked directory removes the directory.

use std::fs::{self, File};
use std::io::{self, Seek as _, Write as _};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tempfile::NamedTempFile;
use tiny_sort::stable::sort_by;

use crate::platform::local_socket::{self, LocalListener};
use crate::platform::{self, WriterLock};

/// The file of [`RequestIds`]. A directory without this file is the user's own, and is left alone.
const IDS_FILE: &str = "request-ids.lock";
const RECORDING_FILE: &str = "recording.jsonl";
const INFO_FILE: &str = "info.json";
const MAX_NAME_LENGTH: usize = 64;

/// The version of this program. A command joins only a session of its own version.
pub(super) const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Why a name cannot be used.
#[derive(Debug, thiserror::Error)]
pub(crate) enum SessionError {
    #[error(
        "a session's name has up to {MAX_NAME_LENGTH} letters, digits, _, - and dots, and starts \
         with a letter or digit; write it like: mcptick start dev -- node server.js"
    )]
    InvalidName,
    #[error("session {0} is already running; use it with --session {0}, or `mcptick stop {0}`")]
    Taken(String),
    #[error(
        "no session named {0} is running; `mcptick start {0} …` starts one, which ends after its \
         idle time"
    )]
    NotRunning(String),
    #[error(
        "session {name} is not running, because its process was killed; `mcptick start {name} …` \
         starts a new one"
    )]
    Killed {
        name: String,
        recording: Option<PathBuf>,
    },
    #[error("{} holds files that are not a session's; choose another name", .0.display())]
    OtherFiles(PathBuf),
    #[error("session {0} is still starting; wait until `mcptick start` has returned")]
    Starting(String),
    #[error(
        "session {name} was started by mcptick {version}, and this is another build ({VERSION}); \
         run `mcptick stop {name}`, and start the session again"
    )]
    OtherVersion { name: String, version: String },
    #[error("cannot use {}: {error}; set MCPTICK_HOME to a directory that you can write", path.display())]
    File { path: PathBuf, error: io::Error },
}

fn cannot_use(path: &Path) -> impl FnOnce(io::Error) -> SessionError {
    move |error| SessionError::File {
        path: path.to_owned(),
        error,
    }
}

/// What a session says about itself. Every version must be able to read these keys, to stop the
/// session of another version.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct SessionInfo {
    pub(super) version: String,
    pub(crate) pid: u32,
    /// An absolute path.
    pub(crate) recording: PathBuf,
    /// The `SessionSettings` of that version.
    pub(super) settings: Value,
}

/// A session whose process was alive when its name was looked up.
#[derive(Debug)]
pub(crate) struct RunningSession {
    pub(crate) name: String,
    pub(crate) info: SessionInfo,
    pub(super) directory: PathBuf,
}

/// The directory that holds all of a user's sessions.
pub(crate) struct SessionDirectory(pub(crate) PathBuf);

impl SessionDirectory {
    /// Takes a name for this process, and listens on its socket.
    pub(crate) fn claim(&self, name: &str) -> Result<(ClaimedName, LocalListener), SessionError> {
        let directory = self.directory_of(name)?;
        platform::create_private_dir(&self.0).map_err(cannot_use(&self.0))?;
        let _lock = self.lock().map_err(cannot_use(&self.0))?;
        if is_running(&directory) {
            return Err(SessionError::Taken(name.to_owned()));
        }
        if is_session_directory(&directory) {
            remove_files(&directory).map_err(cannot_use(&directory))?;
        }
        // An empty directory is made anew, because only a new directory is sure to be private.
        if directory.exists() && fs::remove_dir(&directory).is_err() {
            return Err(SessionError::OtherFiles(directory));
        }
        let create = || {
            platform::create_private_dir(&directory)?;
            let mut options = platform::private_file();
            options.append(true).create_new(true);
            let ids = Arc::new(options.open(directory.join(IDS_FILE))?);
            let lock = WriterLock::take(ids.clone())
                .ok_or_else(|| io::Error::other("its file system has no locks"))?;
            let listener = LocalListener::bind(&directory)?;
            let claimed = ClaimedName {
                directory: directory.clone(),
                ids,
                _lock: lock,
            };
            Ok((claimed, listener))
        };
        create().map_err(cannot_use(&directory))
    }

    /// The session with this name. What a killed session has left is removed.
    pub(crate) fn find(&self, name: &str) -> Result<RunningSession, SessionError> {
        let directory = self.directory_of(name)?;
        let name = name.to_owned();
        if !is_session_directory(&directory) {
            return Err(SessionError::NotRunning(name));
        }
        if !is_running(&directory) {
            // Under the lock, no other process is claiming the name or giving it up.
            let _lock = self.lock().map_err(cannot_use(&self.0))?;
            if !is_session_directory(&directory) {
                return Err(SessionError::NotRunning(name));
            }
            if !is_running(&directory) {
                let recording = read_info(&directory).map(|info| info.recording);
                remove_files(&directory).map_err(cannot_use(&directory))?;
                let recording = recording.filter(|path| path.exists());
                return Err(SessionError::Killed { name, recording });
            }
        }
        match read_info(&directory) {
            Some(info) => Ok(RunningSession {
                name,
                info,
                directory,
            }),
            None => Err(SessionError::Starting(name)),
        }
    }

    /// A private file that holds `content` until it is dropped.
    pub(crate) fn temporary_file(&self, content: &[u8]) -> Result<NamedTempFile, SessionError> {
        let create = || {
            platform::create_private_dir(&self.0)?;
            let mut file = NamedTempFile::new_in(&self.0)?;
            file.write_all(content)?;
            Ok(file)
        };
        create().map_err(cannot_use(&self.0))
    }

    /// Every running session, in the order of the names.
    pub(crate) fn running(&self) -> Vec<RunningSession> {
        let entries = fs::read_dir(&self.0).into_iter().flatten().flatten();
        let mut sessions: Vec<_> = entries
            .filter_map(|entry| self.find(entry.file_name().to_str()?).ok())
            .collect();
        sort_by(&mut sessions, |first, second| first.name.cmp(&second.name));
        sessions
    }

    fn directory_of(&self, name: &str) -> Result<PathBuf, SessionError> {
        let is_valid = name.len() <= MAX_NAME_LENGTH
            && name.starts_with(|first: char| first.is_ascii_alphanumeric())
            && name
                .chars()
                .all(|letter| letter.is_ascii_alphanumeric() || "_-.".contains(letter));
        if is_valid {
            // The path is absolute, so that it does not depend on a process's working directory.
            std::path::absolute(self.0.join(name)).map_err(cannot_use(&self.0))
        } else {
            Err(SessionError::InvalidName)
        }
    }

    /// Keeps other processes from adding or removing a session, until the file is dropped.
    fn lock(&self) -> io::Result<File> {
        let file = platform::open_directory_lock(&self.0)?;
        file.lock()?;
        Ok(file)
    }
}

fn is_session_directory(directory: &Path) -> bool {
    directory.join(IDS_FILE).exists()
}

/// Removes a session's own files, and then its directory unless the user has put more there.
fn remove_files(directory: &Path) -> io::Result<()> {
    for name in [local_socket::FILE_NAME, INFO_FILE, RECORDING_FILE, IDS_FILE] {
        if let Err(error) = fs::remove_file(directory.join(name))
            && error.kind() != io::ErrorKind::NotFound
        {
            return Err(error);
        }
    }
    _ = fs::remove_dir(directory);
    Ok(())
}

fn is_running(directory: &Path) -> bool {
    File::open(directory.join(IDS_FILE)).is_ok_and(|file| WriterLock::is_held_on(&file))
}

fn read_info(directory: &Path) -> Option<SessionInfo> {
    serde_json::from_slice(&fs::read(directory.join(INFO_FILE)).ok()?).ok()
}

/// A name that belongs to this process. Dropping this frees the name.
pub(crate) struct ClaimedName {
    directory: PathBuf,
    ids: Arc<File>,
    _lock: WriterLock,
}

impl ClaimedName {
    /// A place for a recording that is to be deleted with the session.
    pub(crate) fn temporary_recording(&self) -> PathBuf {
        self.directory.join(RECORDING_FILE)
    }

    pub(crate) fn request_ids(&self) -> Result<RequestIds, SessionError> {
        RequestIds::open(&self.directory)
    }

    /// Lets commands find the session.
    pub(crate) fn publish(
        &self,
        recording: &Path,
        settings: &impl Serialize,
    ) -> Result<(), SessionError> {
        let path = self.directory.join(INFO_FILE);
        let write = || {
            let info = SessionInfo {
                version: VERSION.to_owned(),
                pid: std::process::id(),
                recording: std::path::absolute(recording)?,
                settings: serde_json::to_value(settings)?,
            };
            let mut options = platform::private_file();
            let mut file = options.write(true).create_new(true).open(&path)?;
            file.write_all(&serde_json::to_vec(&info)?)
        };
        write().map_err(cannot_use(&path))
    }

    /// Whether another program has deleted the session's files, so that no command can reach it.
    pub(crate) fn is_lost(&self) -> bool {
        platform::is_nameless(&self.ids)
    }
}

impl Drop for ClaimedName {
    fn drop(&mut self) {
        let Some(parent) = self.directory.parent() else {
            return;
        };
        let _lock = SessionDirectory(parent.to_owned()).lock();
        // A lost name may belong to another process by now.
        if !self.is_lost() {
            _ = remove_files(&self.directory);
        }
    }
}

/// The request ids of a session, which all its processes take from one file.
///
/// To take an id, a process appends one byte, and the position after that byte is the id. The
/// system appends atomically, so no process waits for another.
#[derive(Debug)]
pub(crate) struct RequestIds(Mutex<File>);

impl RequestIds {
    pub(super) fn open(directory: &Path) -> Result<Self, SessionError> {
        let path = directory.join(IDS_FILE);
        let file = File::options().append(true).open(&path);
        Ok(Self(Mutex::new(file.map_err(cannot_use(&path))?)))
    }

    /// Takes an id that no process has used.
    pub(crate) fn next(&self) -> io::Result<u64> {
        let mut file = self.0.lock();
        file.write_all(b".")?;
        file.stream_position()
    }

    /// The highest id so far, or 0.
    pub(crate) fn last(&self) -> io::Result<u64> {
        Ok(self.0.lock().metadata()?.len())
    }
}
