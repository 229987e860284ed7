//! The TUI under a flood, against the same TUI at rest.

use std::fs::File;
use std::io::{self, BufWriter, Write as _};
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use crate::corpus::{Author, Corpus, Style};
use crate::figure::{self, Goal, median};
use crate::process;
use crate::terminal::Terminal;

const EVENTS_A_SECOND: usize = 50_000;
const FLOOD: Duration = Duration::from_secs(5);
const STDERR_BYTES: usize = 100_000_000;
const STDERR_LINE: usize = 100;
const MIB: f64 = (1 << 20) as f64;
const BETWEEN_KEYS: Duration = Duration::from_millis(13);
/// The milliseconds from which a person notices a delay.
const NOTICEABLE: Goal = Goal::AtMost(100.0);

pub(crate) fn run() -> io::Result<()> {
    let corpus = Corpus::new(Style::Modern, 100)?;
    let mut resting = Terminal::open(&corpus.path())?;
    resting.settle()?;
    events(&mut resting)?;
    stderr(&mut resting)
}

fn events(resting: &mut Terminal) -> io::Result<()> {
    let work = "follow 50,000 events a second";
    let home = tempfile::tempdir()?;
    let path = home.path().join("live.jsonl");
    let file = File::create(&path)?;
    file.lock()?;
    let mut author = Author::new(Style::Modern, BufWriter::with_capacity(1 << 20, file))?;
    author.out.flush()?;
    let mut terminal = Terminal::open(&path)?;
    let writer = thread::spawn(move || {
        let started = Instant::now();
        while started.elapsed() < FLOOD {
            let due = started.elapsed().as_millis() as usize * EVENTS_A_SECOND / 1000;
            while author.events < due {
                author.go_on()?;
            }
            author.out.flush()?;
            thread::sleep(Duration::from_millis(2));
        }
        author.finish().map(|_| Instant::now())
    });
    press_until(work, &mut terminal, resting, || writer.is_finished())?;
    let written = writer.join().expect("the writer does not panic")?;
    let lag = terminal
        .wait_for("■ ended")?
        .saturating_duration_since(written);
    figure::amount(
        &format!("{work}, lag at the end, ms"),
        lag.as_secs_f64() * 1e3,
        NOTICEABLE,
    );
    let memory = [
        process::peak_memory(terminal.pid()?)?,
        path.metadata()?.len() as f64 / MIB,
    ];
    figure::ratio(
        &format!("{work}, MiB"),
        memory,
        "the file",
        Goal::AtMost(1.0),
    );
    Ok(())
}

/// The TUI is the client, so it also records the flood.
fn stderr(resting: &mut Terminal) -> io::Result<()> {
    let work = "follow 100 MB of stderr";
    let home = tempfile::tempdir()?;
    let line = "x".repeat(STDERR_LINE - 1);
    let flood = format!("yes {line} | head -c {STDERR_BYTES} >&2; echo the last words >&2");
    let mut server = Command::new("sh");
    server
        .arg("-c")
        .arg(format!("{flood}; touch done; cat >/dev/null"));
    let mut connect = process::mcptick(home.path());
    let mut terminal = Terminal::start(process::targeting(connect.arg("connect"), &server))?;
    let started = Instant::now();
    press_until(work, &mut terminal, resting, || {
        home.path().join("done").exists()
    })?;
    let took = terminal
        .wait_for("  the last words")?
        .saturating_duration_since(started);
    figure::plain(
        &format!("{work}, to its last line, ms"),
        took.as_secs_f64() * 1e3,
    );
    let memory = [
        process::peak_memory(terminal.pid()?)?,
        STDERR_BYTES as f64 / MIB,
    ];
    figure::ratio(
        &format!("{work}, MiB"),
        memory,
        "the text",
        Goal::AtMost(1.0),
    );
    Ok(())
}

fn press_until(
    work: &str,
    flooded: &mut Terminal,
    resting: &mut Terminal,
    is_over: impl Fn() -> bool,
) -> io::Result<()> {
    let mut ours = Vec::new();
    let mut theirs = Vec::new();
    while !is_over() {
        ours.push(flooded.zoom()?);
        theirs.push(resting.zoom()?);
        thread::sleep(BETWEEN_KEYS);
    }
    let slowest = ours
        .iter()
        .copied()
        .reduce(f64::max)
        .expect("the flood lasts until a key");
    let times = [ours, theirs].map(median);
    figure::ratio(
        &format!("{work}, key, ms"),
        times,
        "at rest",
        Goal::AtMost(2.0),
    );
    figure::amount(&format!("{work}, slowest key, ms"), slowest, NOTICEABLE);
    Ok(())
}
