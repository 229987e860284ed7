//! The terminal interface. It draws a session from its recording, whoever is writing that.

mod actions;
mod app;
mod archive;
mod document;
mod feed;
mod filter;
mod keys;
mod operator;
mod pager;
mod panes;
mod playback;
mod screen;
mod terminal;
#[cfg(test)]
mod tests;
mod theme;
mod widgets;

use std::io;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

pub(crate) use operator::Operator;
pub(crate) use terminal::is_available;

use crate::client::ConnectError;
use crate::platform::StopSignals;
use crate::recording::Reader;
use app::App;
use feed::Feed;

/// Anything that the interface reacts to.
enum Input {
    Terminal(crossterm::event::Event),
    /// More of the recording has been indexed.
    Grew,
    Operator(operator::Report),
    Stop,
}

/// How the interface ended.
#[derive(Default)]
pub(crate) struct Farewell {
    /// Why the server was never reached.
    pub(crate) failure: Option<ConnectError>,
    /// The numbers of the lines that could not be read.
    pub(crate) damaged_lines: Vec<u32>,
}

/// Shows a recording until the user quits. With an operator, the user is also the client.
pub(crate) async fn run(reader: Reader, operator: Option<Operator>) -> io::Result<Farewell> {
    let (inbox, inputs) = mpsc::channel();
    let mut signals = StopSignals::listen()?;
    let feed = Feed::start(reader, inbox.clone());
    let (remote, operating) = operator.map(|operator| operator.start(inbox.clone())).unzip();
    let app = App::new(feed.clone(), remote)?;

    let stop = inbox.clone();
    tokio::spawn(async move {
        signals.next().await;
        stop.send(Input::Stop)
    });
    // Drawing and reading payloads block, and must not delay a deadline.
    let shown = tokio::task::spawn_blocking(move || {
        let mut terminal = terminal::Guard::enter(inbox)?;
        event_loop(app, &mut terminal, &inputs)
    });
    let shown = shown.await;
    // The app is gone now, which tells the operator to shut the server down.
    let failure = match operating {
        Some(operating) => operating.await?,
        None => None,
    };
    shown??;
    Ok(Farewell { failure, damaged_lines: feed.damaged_lines() })
}

/// Drains the queue, then draws, so a burst of input costs one frame.
fn event_loop(
    mut app: App,
    terminal: &mut terminal::Guard,
    inputs: &Receiver<Input>,
) -> io::Result<()> {
    let mut last_frame = Instant::now();
    while !app.ui.wants_to_quit {
        terminal.draw(|frame| app.draw(frame))?;
        let first = match inputs.recv_timeout(app.next_tick().unwrap_or(Duration::MAX)) {
            Ok(input) => Some(input),
            Err(RecvTimeoutError::Timeout) => None,
            Err(RecvTimeoutError::Disconnected) => break,
        };
        app.advance(std::mem::replace(&mut last_frame, Instant::now()).elapsed());
        first.into_iter().chain(inputs.try_iter()).for_each(|input| app.handle(input));
    }
    Ok(())
}
