//! `check`, with all rules on, against counting the file's lines.

use std::io;
use std::path::Path;
use std::process::Command;

use crate::corpus::{Corpus, Style};
use crate::figure::{self, Goal, in_turns};
use crate::process;

const MILLION: usize = 1_000_000;

pub(crate) fn run() -> io::Result<()> {
    for style in [Style::Modern, Style::Legacy, Style::Http] {
        let corpus = Corpus::new(style, MILLION)?;
        let work = format!(
            "check, 1M {} events, {} MB",
            style.name(),
            corpus.megabytes()?
        );
        let race = || in_turns(7, [check, count_lines], |measure| measure(&corpus));
        figure::ratio(&format!("{work}, ms"), race()?, "wc -l", Goal::AtMost(30.0));
        let times = process::on_one_core(race)?;
        figure::ratio(
            &format!("{work}, one core, ms"),
            times,
            "wc -l",
            Goal::AtMost(30.0),
        );
        figure::amount(
            &format!("{work}, MiB"),
            memory(&corpus)?,
            Goal::AtMost(128.0),
        );
    }
    Ok(())
}

/// Ten times the events. This needs 3 GB in the temporary directory.
pub(crate) fn scale() -> io::Result<()> {
    let corpora = [
        Corpus::new(Style::Modern, 10 * MILLION)?,
        Corpus::new(Style::Modern, MILLION)?,
    ];
    let times = in_turns(3, corpora.each_ref(), |corpus| check(corpus))?;
    figure::ratio(
        "check, 10M events, ms",
        times,
        "1M events",
        Goal::AtMost(12.0),
    );
    let peaks = in_turns(1, corpora.each_ref(), |corpus| memory(corpus))?;
    figure::ratio(
        "check, 10M events, MiB",
        peaks,
        "1M events",
        Goal::AtMost(12.0),
    );
    Ok(())
}

fn command(home: &Path, recording: &Path) -> Command {
    let mut command = process::mcptick(home);
    command.args(["check", "--format", "json"]).arg(recording);
    command
}

fn check(corpus: &Corpus) -> io::Result<f64> {
    let (took, report) = process::timed(&mut command(corpus.directory(), &corpus.path()))?;
    let report: serde_json::Value = serde_json::from_slice(&report)?;
    assert_eq!(report["events"], corpus.events, "every event must be read");
    assert_ne!(
        report["findings"],
        serde_json::json!([]),
        "the planted faults must be found"
    );
    Ok(took)
}

fn count_lines(corpus: &Corpus) -> io::Result<f64> {
    Ok(process::timed(Command::new("wc").arg("-l").arg(corpus.path()))?.0)
}

fn memory(corpus: &Corpus) -> io::Result<f64> {
    process::peak_memory_of(&mut command(corpus.directory(), &corpus.path()))
}
