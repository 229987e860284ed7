//! The terminal interface. It draws a session from its recording, whoever is writing that.

mod actions;
mod app;
mod diff;
mod document;
mod feed;
mod home;
mod keys;
mod marks;
mod operator;
mod orders;
mod pager;
mod panes;
mod playback;
mod remote;
pub(crate) mod rerun;
mod screen;
mod subject;
mod terminal;
#[cfg(test)]
mod tests;
mod theme;
mod widgets;

use std::io;
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use tokio::task::JoinHandle;
use tokio_util::task::AbortOnDropHandle;

pub(crate) use diff::show_comparison;
pub(crate) use home::{Choice, Home};
pub(crate) use operator::Operator;
pub(crate) use terminal::{is_available, is_on_screen};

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
    Leave(Ending),
}

/// Why a screen was left.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    Quit,
    /// By a signal, or the loss of the terminal.
    Interrupted,
    /// To the home screen.
    Back,
    /// To this recording.
    MovedOn(PathBuf),
}

/// How a session's screen ended.
pub(crate) struct Farewell {
    pub(crate) ending: Ending,
    /// The server's shutdown, which ends with the reason if the server was never reached.
    pub(crate) shutdown: Option<JoinHandle<Option<ConnectError>>>,
    /// The numbers of the lines that could not be read.
    pub(crate) damaged_lines: Vec<u32>,
}

/// Shows a recording until the user leaves. With an operator, the user is also the client.
///
/// A screen that was reached from home has a `successor`, which may name a recording to move on to.
pub(crate) async fn run(
    reader: Reader,
    operator: Option<Operator>,
    successor: Option<BoxFuture<'static, PathBuf>>,
    reruns: Option<rerun::Orders>,
) -> io::Result<Farewell> {
    let (inbox, inputs) = mpsc::channel();
    let _signals = stop_on(StopSignals::listen()?, inbox.clone());
    let feed = Feed::start(reader, inbox.clone());
    let (remote, shutdown) = operator.map(|operator| operator.start(inbox.clone())).unzip();
    let mut app = App::new(feed.clone(), remote)?;
    (app.ui.has_home, app.ui.reruns) = (successor.is_some(), reruns);
    let _successor = successor
        .map(|successor| leave_on(async { Ending::MovedOn(successor.await) }, inbox.clone()));

    // Drawing and reading payloads block, and must not delay a deadline.
    let shown = tokio::task::spawn_blocking(move || {
        let mut terminal = terminal::Guard::enter(inbox)?;
        io::Result::Ok(event_loop(app, &mut terminal, &inputs))
    });
    // Dropping the app tells the operator to shut the server down.
    Ok(Farewell { ending: shown.await??, shutdown, damaged_lines: feed.damaged_lines() })
}

fn stop_on(mut signals: StopSignals, inbox: Sender<Input>) -> AbortOnDropHandle<()> {
    leave_on(
        async move {
            signals.next().await;
            Ending::Interrupted
        },
        inbox,
    )
}

fn leave_on(
    cause: impl Future<Output = Ending> + Send + 'static,
    inbox: Sender<Input>,
) -> AbortOnDropHandle<()> {
    AbortOnDropHandle::new(tokio::spawn(async move { _ = inbox.send(Input::Leave(cause.await)) }))
}

/// Drains the queue, then draws, so a burst of input costs one frame.
fn event_loop(mut app: App, terminal: &mut terminal::Guard, inputs: &Receiver<Input>) -> Ending {
    let mut last_frame = Instant::now();
    while terminal.draw(|frame| app.draw(frame)).is_ok() {
        let first = inputs.recv_timeout(app.next_tick().unwrap_or(Duration::MAX)).ok();
        app.advance(std::mem::replace(&mut last_frame, Instant::now()).elapsed());
        for input in first.into_iter().chain(inputs.try_iter()) {
            app.handle(input);
            if let Some(ending) = app.ui.ending.take() {
                return ending;
            }
        }
    }
    Ending::Interrupted
}
