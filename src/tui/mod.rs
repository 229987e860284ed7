//! The terminal interface. It draws a session from its recording, whoever is writing that.

mod actions;
mod app;
mod archive;
mod document;
mod feed;
mod filter;
mod keys;
mod operator;
mod orders;
mod pager;
mod panes;
mod playback;
mod remote;
mod screen;
mod subject;
mod terminal;
#[cfg(test)]
mod tests;
mod theme;
mod widgets;

use std::io;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use tokio::task::JoinHandle;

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
    Operator(remote::Report),
    Stop,
}

/// How the interface ended.
pub(crate) struct Farewell {
    /// By a signal or the loss of the terminal, not by the user's `q`.
    pub(crate) was_interrupted: bool,
    /// The server's shutdown, which ends with the reason if the server was never reached.
    pub(crate) shutdown: Option<JoinHandle<Option<ConnectError>>>,
    /// The numbers of the lines that could not be read.
    pub(crate) damaged_lines: Vec<u32>,
}

/// Shows a recording until the user quits. With an operator, the user is also the client.
pub(crate) async fn run(reader: Reader, operator: Option<Operator>) -> io::Result<Farewell> {
    let (inbox, inputs) = mpsc::channel();
    let mut signals = StopSignals::listen()?;
    let feed = Feed::start(reader, inbox.clone());
    let (remote, shutdown) = operator.map(|operator| operator.start(inbox.clone())).unzip();
    let app = App::new(feed.clone(), remote)?;

    let stop = inbox.clone();
    tokio::spawn(async move {
        signals.next().await;
        stop.send(Input::Stop)
    });
    // Drawing and reading payloads block, and must not delay a deadline.
    let shown = tokio::task::spawn_blocking(move || {
        let mut terminal = terminal::Guard::enter(inbox)?;
        io::Result::Ok(event_loop(app, &mut terminal, &inputs))
    });
    // Dropping the app tells the operator to shut the server down.
    let was_interrupted = !shown.await??;
    Ok(Farewell { was_interrupted, shutdown, damaged_lines: feed.damaged_lines() })
}

/// Drains the queue, then draws, so a burst of input costs one frame. Says whether the user quit.
fn event_loop(mut app: App, terminal: &mut terminal::Guard, inputs: &Receiver<Input>) -> bool {
    let mut last_frame = Instant::now();
    while !app.ui.wants_to_quit && terminal.draw(|frame| app.draw(frame)).is_ok() {
        let first = inputs.recv_timeout(app.next_tick().unwrap_or(Duration::MAX)).ok();
        app.advance(std::mem::replace(&mut last_frame, Instant::now()).elapsed());
        for input in first.into_iter().chain(inputs.try_iter()) {
            if let Input::Stop = input {
                return false;
            }
            app.handle(input);
        }
    }
    app.ui.wants_to_quit
}
