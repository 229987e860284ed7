//! One-shot `call` as a whole process, against a bare client, both with a server that answers at once.

use std::fs;
use std::io::{self, BufRead as _, BufReader, Write as _};

use serde_json::{Value, json};

use crate::figure::{self, Goal, in_turns};
use crate::{process, protocol};

const RUNS: usize = 201;

#[derive(Clone, Copy)]
enum Client {
    Mcptick,
    Bare,
}

pub(crate) fn run() -> io::Result<()> {
    let home = tempfile::tempdir()?;
    let server = process::playing("stdio-server")?;
    let times = in_turns(RUNS, [Client::Mcptick, Client::Bare], |client| {
        let mut ours = process::mcptick(home.path());
        let mut bare = process::playing("client")?;
        let (took, printed) = process::timed(match client {
            Client::Mcptick => process::targeting(
                ours.args(["call", "echo", "--args", r#"{"text":"hi"}"#]),
                &server,
            ),
            Client::Bare => &mut bare,
        })?;
        assert_eq!(printed, b"hi\n");
        // Recordings are named by the second, so those left here would get in the next one's way.
        for recording in fs::read_dir(home.path().join("recordings"))? {
            fs::remove_file(recording?.path())?;
        }
        Ok(took)
    })?;
    figure::ratio(
        "call, whole process, ms",
        times,
        "bare client",
        Goal::AtMost(2.0),
    );
    Ok(())
}

/// The same call in a session that is already running.
pub(crate) fn in_session() -> io::Result<()> {
    let home = tempfile::tempdir()?;
    let server = process::playing("stdio-server")?;
    let mut start = process::mcptick(home.path());
    process::timed(process::targeting(start.args(["start", "bench"]), &server))?;
    let times = in_turns(RUNS, [Client::Mcptick, Client::Bare], |client| {
        let mut ours = process::mcptick(home.path());
        let mut bare = process::playing("client")?;
        let (took, printed) = process::timed(match client {
            Client::Mcptick => ours
                .args(["call", "echo", "--args", r#"{"text":"hi"}"#])
                .args(["--session", "bench"]),
            Client::Bare => &mut bare,
        })?;
        assert_eq!(printed, b"hi\n");
        Ok(took)
    });
    process::timed(process::mcptick(home.path()).args(["stop", "bench"]))?;
    figure::ratio(
        "call in a session, whole process, ms",
        times?,
        "bare client",
        Goal::AtMost(2.0),
    );
    Ok(())
}

/// Starts the server, discovers it, calls its tool, prints the text and waits for the exit.
pub(crate) fn bare_client() -> io::Result<()> {
    let (mut child, mut input, output) = process::piped(&mut process::playing("stdio-server")?)?;
    let mut answers = BufReader::new(output).lines();
    let mut ask = |request: String| -> io::Result<Value> {
        input.write_all((request + "\n").as_bytes())?;
        Ok(serde_json::from_str(
            &answers.next().ok_or(io::ErrorKind::UnexpectedEof)??,
        )?)
    };
    ask(protocol::request(1, "server/discover", json!({})))?;
    let answer = ask(protocol::call(2))?;
    println!(
        "{}",
        answer["result"]["content"][0]["text"]
            .as_str()
            .unwrap_or_default()
    );
    drop(input);
    child.wait().map(drop)
}

pub(crate) fn server() -> io::Result<()> {
    for request in io::stdin().lines() {
        io::stdout().write_all((protocol::answer(request?.as_bytes())? + "\n").as_bytes())?;
    }
    Ok(())
}
