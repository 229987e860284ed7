//! What the TUI costs while nothing happens.

use std::time::Duration;
use std::{fs, io};

use crate::corpus::{Corpus, Style};
use crate::figure::{self, Goal};
use crate::process;
use crate::terminal::Terminal;

const WATCH: Duration = Duration::from_secs(3);
const FEW_RECORDINGS: usize = 50;
const MANY_RECORDINGS: usize = 5000;
/// Long enough for the work that follows the start, such as the second listing of a directory.
const SETTLING: Duration = Duration::from_secs(5);

pub(crate) fn run() -> io::Result<()> {
    let corpus = Corpus::new(Style::Modern, 100)?;
    let home = corpus.directory();
    measure("on a recording", Terminal::open(&corpus.path())?, "ended")?;

    let few = measure_home(&corpus, FEW_RECORDINGS)?;
    let many = measure_home(&corpus, MANY_RECORDINGS)?;
    figure::ratio(
        &format!("idle with {MANY_RECORDINGS} recordings, % of a core"),
        [many, few],
        &format!("with {FEW_RECORDINGS}"),
        Goal::AtMost(1.0),
    );

    let mut connect = process::mcptick(home);
    let mut server = process::mcptick(home);
    process::targeting(connect.arg("connect"), server.args(["demo", "--serve"]));
    measure("connected", Terminal::start(&connect)?, "Prompts (")?;
    Ok(())
}

/// The home screen with `count` copies of a recording.
fn measure_home(corpus: &Corpus, count: usize) -> io::Result<f64> {
    let home = tempfile::tempdir()?;
    let directory = home.path().join("recordings");
    fs::create_dir(&directory)?;
    for number in 0..count {
        fs::copy(corpus.path(), directory.join(format!("{number}.jsonl")))?;
    }
    measure(
        &format!("at home with {count}"),
        Terminal::start(&process::mcptick(home.path()))?,
        &format!("Recordings ({count})"),
    )
}

/// Prints the figures, and returns the percentage of a core that was used.
fn measure(place: &str, mut terminal: Terminal, ready: &str) -> io::Result<f64> {
    terminal.wait_for(ready)?;
    terminal.needless_frames(SETTLING);
    let pid = terminal.pid()?;
    let before = process::cpu_time(pid)?;
    let needless = terminal.needless_frames(WATCH) as f64;
    let share = process::cpu_time(pid)?
        .saturating_sub(before)
        .div_duration_f64(WATCH);
    figure::amount(
        &format!("idle {place}, needless frames"),
        needless,
        Goal::AtMost(0.0),
    );
    figure::amount(
        &format!("idle {place}, MiB"),
        process::peak_memory(pid)?,
        Goal::AtMost(20.0),
    );
    figure::plain(&format!("idle {place}, % of a core"), share * 100.0);
    Ok(share * 100.0)
}
