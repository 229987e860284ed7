//! `mcptick check`

use std::path::PathBuf;

use super::failure::Failure;
use super::input::{Input, Unreadable};
use super::verdict;
use crate::import::Found;
use crate::report::Report;
use crate::saved::Saved;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Recordings, hosts' logs, archives or directories of them, or - for stdin
    #[arg(required = true, value_name = "FILE")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    verdict: verdict::Args,
}

pub(super) async fn run(Args { paths, verdict }: Args) -> Result<(), Failure> {
    let judge = verdict.judge(&[])?;
    let inputs = paths.iter().map(|path| Input::new(path)).collect::<Result<Vec<_>, _>>()?;
    let reports = inputs.iter().flat_map(Input::sessions).map(|found| {
        found.map_or_else(|Unreadable { path, why }| Report::unreadable(path, why), report_on)
    });
    judge.conclude(reports).await
}

fn report_on(Found { path, number, reader }: Found) -> Report {
    let first_line = reader.first_line();
    let mut report = match Saved::read(&path, reader) {
        Ok(saved) => Report::new(path, &saved.analysis, saved.is_live),
        Err(error) => Report::unreadable(path, error),
    };
    (report.number, report.from_line) = (number, number.map(|_| first_line));
    report
}
