//! The checks, with a few related ones in each file. `docs/findings.md` describes their rules.

mod blocked;
mod cancels;
mod connection;
mod credentials;
mod eras;
mod first_answer;
mod first_turn;
mod framing;
mod head_of_line;
mod headers;
mod host_tools;
mod ids;
mod late_probe;
mod latency;
mod listens;
mod lists;
mod logged_drops;
mod lost_answers;
mod new_session;
mod offers;
mod pipes;
mod process;
mod results;
mod same_error;
mod sequence;
mod setup;
mod statuses;
mod streams;
mod tools;
mod unanswered;
mod wrong_startup;

pub(super) use first_turn::reconcile_first_turn;
pub(crate) use first_turn::{apply_launch, is_about_first_turn};
pub(crate) use listens::{AcknowledgementWait, why_unacknowledged};

use super::check::{RuleCheck, all_in_order};

/// Every check.
///
/// The order matters up to `UnansweredRequest`: the first check that explains a missing answer
/// reports it. The checks in `pipes` come after the checks whose findings they take back.
pub(super) fn all() -> Box<dyn RuleCheck> {
    fn check<C: RuleCheck + Default>() -> C {
        C::default()
    }
    Box::new(all_in_order![
        check::<process::ServerCrash>(),
        check::<blocked::StderrBlocked>(),
        check::<framing::BadPayloads>(),
        check::<wrong_startup::WrongStartup>(),
        check::<first_answer::ProbeStall>(),
        check::<setup::CorsBlocked>(),
        check::<setup::BadRedirect>(),
        check::<setup::SseEndpoint>(),
        check::<setup::SecondSessionRefused>(),
        check::<setup::SessionLost>(),
        check::<setup::RefusedSetup>(),
        check::<setup::StarvedSession>(),
        check::<streams::CancelCollision>(),
        check::<streams::StreamDropped>(),
        check::<statuses::HttpErrorStatus>(),
        check::<connection::NoConnection>(),
        check::<blocked::WaitingOnClient>(),
        check::<cancels::LateResponse>(),
        check::<pipes::StdinConsumed>(),
        check::<unanswered::ClosedEarly>(),
        check::<unanswered::UnansweredRequest>(),
        check::<first_answer::SlowStart>(),
        check::<late_probe::LateProbe>(),
        check::<first_turn::SlowForFirstTurn>(),
        check::<process::ServerLingers>(),
        check::<lists::ListFailed>(),
        check::<offers::NothingOffered>(),
        check::<lists::NoCalls>(),
        check::<same_error::SameError>(),
        check::<latency::FirstCallSlow>(),
        check::<head_of_line::HeadOfLine>(),
        check::<listens::ListenWait>(),
        check::<listens::ListenUnacknowledged>(),
        check::<cancels::GaveUp>(),
        check::<pipes::StdoutBuffered>(),
        check::<cancels::ProgressAfterEnd>(),
        check::<framing::UnsafeInteger>(),
        check::<ids::IdMismatch>(),
        check::<ids::UnknownResponse>(),
        check::<ids::DuplicateId>(),
        check::<sequence::BeforeInitialized>(),
        check::<sequence::CursorLoop>(),
        check::<sequence::InputRounds>(),
        check::<eras::EraMismatch>(),
        check::<eras::EraMethod>(),
        check::<eras::MissingField>(),
        check::<results::InvalidResult>(),
        check::<eras::IdentityChanged>(),
        check::<tools::BadToolSchema>(),
        check::<tools::ToolCallSchemas>(),
        check::<tools::ToolChanged>(),
        check::<logged_drops::LoggedDrop>(),
        check::<host_tools::ToolsForModel>(),
        check::<host_tools::ResultCut>(),
        check::<streams::StreamBuffered>(),
        check::<headers::HeaderMismatch>(),
        check::<statuses::SessionExpired>(),
        check::<statuses::AuthLoop>(),
        check::<new_session::NoNewSession>(),
        check::<lost_answers::LostAnswers>(),
    ])
}
