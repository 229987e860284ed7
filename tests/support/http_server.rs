//! A server process that listens on loopback, for as long as this value lives.

use std::fmt;
use std::fs::{self, File};
use std::process::{Child, Stdio};

use rustix::process::Signal;

use super::{MCPTICK, Sandbox, eventually, process};

/// A running server. `Display` gives its URL.
pub(crate) struct HttpServer {
    /// The server's own sandbox. In the client's sandbox, no process may outlive a command.
    pub(crate) home: Sandbox,
    child: Child,
    pub(crate) origin: String,
    path: &'static str,
}

impl HttpServer {
    /// Starts a server that picks a free port and prints its URL, on stdout or stderr.
    #[track_caller]
    pub(crate) fn start(words: &[impl AsRef<str>], path: &'static str) -> Self {
        let home = Sandbox::new().with_env("PORT", "0");
        let log = File::create(home.path("log")).unwrap();
        let mut command = home.program(words[0].as_ref());
        command.args(words[1..].iter().map(AsRef::as_ref));
        command
            .stdin(Stdio::null())
            .stdout(log.try_clone().unwrap())
            .stderr(log);
        let mut server = Self {
            child: command.spawn().unwrap(),
            home,
            origin: String::new(),
            path,
        };
        server.origin = eventually(|| {
            let log = server.log();
            assert!(
                server.child.try_wait().unwrap().is_none(),
                "the server exited:\n{log}"
            );
            origin_in(&log).ok_or(log)
        });
        server
    }

    pub(crate) fn demo(path: &'static str) -> Self {
        Self::start(&[MCPTICK, "demo", "--listen", "0"], path)
    }

    /// mcptick's proxy, given its flags and upstream. The recording goes to its own home.
    pub(crate) fn proxy(line: &str, path: &'static str) -> Self {
        let start = [MCPTICK, "proxy", "--listen", "0"]
            .map(str::to_owned)
            .to_vec();
        Self::start(&[start, shlex::split(line).unwrap()].concat(), path)
    }

    pub(crate) fn signal(&self, which: Signal) {
        process::signal(self.child.id(), which).unwrap();
    }

    /// All that the server has printed.
    pub(crate) fn log(&self) -> String {
        fs::read_to_string(self.home.path("log")).unwrap()
    }
}

fn origin_in(log: &str) -> Option<String> {
    const HOST: &str = "http://127.0.0.1:";
    let (port, _) = log.split_once(HOST)?.1.split_once(['/', '\n'])?;
    Some(format!("{HOST}{port}"))
}

impl fmt::Display for HttpServer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", self.origin, self.path)
    }
}

impl Drop for HttpServer {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
