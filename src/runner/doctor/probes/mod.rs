//! The code of the probes, with a few related ones in each file.

mod browser;
mod exit;
mod handshake;
mod messages;
mod sessions;
mod tool;

use super::context::ProbeContext;
use super::outcome::ProbeReturn;
use super::probe::Probe;

pub(super) async fn run(probe: Probe, context: &mut ProbeContext) -> ProbeReturn {
    match probe {
        Probe::Discover => handshake::discover(context),
        Probe::StartUp => handshake::start_up(context),
        Probe::Sessions => sessions::many_requests(context).await,
        Probe::Schemas => messages::schemas(context).await,
        Probe::FirstCall => tool::first_call(context).await,
        Probe::Listen => messages::listen(context).await,
        Probe::Ids => messages::ids(context).await,
        Probe::UnknownMethod => messages::unknown_method(context).await,
        Probe::UnknownCancel => messages::unknown_cancel(context).await,
        Probe::Concurrency => tool::concurrency(context).await,
        Probe::Cancel => tool::cancel(context).await,
        Probe::SecondSession => sessions::second_session(context).await,
        Probe::Cors => browser::cors(context).await,
        Probe::ExitInCall => exit::in_call(context).await,
        Probe::Exit => exit::when_idle(context).await,
        Probe::Revisions => handshake::revisions(context).await,
        Probe::Pipelining => handshake::pipelining(context).await,
        Probe::Stdout => messages::stdout(context),
        Probe::OtherRules => messages::other_rules(context),
    }
}
