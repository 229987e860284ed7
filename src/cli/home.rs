//! Bare `mcptick`, and `mcptick open --latest`

use std::path::PathBuf;

use super::failure::Failure;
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
            Choice::Open(path) => watch(path, &home).await,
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

/// Shows a session. If it is live and turns out to be a host's probe, the view moves on to its twin.
async fn watch(mut path: PathBuf, home: &Home) -> Result<Ending, Failure> {
    loop {
        let reader = Reader::open(&path)
            .map_err(|error| Failure::usage(format!("cannot open {}: {error}", path.display())))?;
        let twin = home.twin_to_come(&path);
        match tui::run(reader, None, Some(twin)).await?.ending {
            Ending::MovedOn(next) => path = next,
            ending => return Ok(ending),
        }
    }
}
