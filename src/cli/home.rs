//! Bare `mcptick`, and `mcptick open --latest`

use std::path::PathBuf;

use super::failure::Failure;
use super::replay::rerun;
use super::{connect, named, open};
use crate::config::Servers;
use crate::recording::Reader;
use crate::tui::{self, Choice, Ending, Home};

/// Goes back and forth between the home screen and what the user picks there.
pub(super) async fn run(waits_for_next: bool) -> Result<(), Failure> {
    let mut home = Home::new(waits_for_next);
    loop {
        let choice;
        (home, choice) = home.show(Servers::discover()).await?;
        let visit = match choice {
            Choice::Leave(ending) => return open::conclude(ending),
            Choice::Open { path, follows_twin } => watch(path, follows_twin, &home).await,
            Choice::Connect(server) => match named::target(&server) {
                Ok(target) => connect::from_home(target).await,
                Err(failure) => Err(failure),
            },
        };
        match visit {
            Ok(Ending::Back) => {}
            Ok(ending) => return open::conclude(ending),
            Err(failure) => home.tell(failure.message),
        }
    }
}

/// Shows a session. With `follows_twin`, a host's probe gives way to the session that does the work.
async fn watch(mut path: PathBuf, follows_twin: bool, home: &Home) -> Result<Ending, Failure> {
    loop {
        let reader = Reader::open(&path)
            .map_err(|error| Failure::usage(format!("cannot open {}: {error}", path.display())))?;
        let twin = follows_twin.then(|| home.twin_to_come(&path));
        let screen = async |reruns| tui::run(reader, None, twin, Some(reruns)).await;
        let farewell = rerun::beside(&path.to_string_lossy(), screen).await?;
        match farewell.ending {
            Ending::MovedOn(next) => path = next,
            ending => return Ok(ending),
        }
    }
}
