//! Checks that name what is wrong with an HTTP deployment, or with the client's settings.
//!
//! Each keeps a [`LatestCause`](cause::LatestCause) until the client recovers, and marks the
//! HTTP exchanges that the cause explains. `symptoms.rs` then hides the general findings about
//! those exchanges. If several checks could explain an exchange, the first in `rules::all` does.

mod browser;
mod cause;
mod exchange;
mod first_request;
mod redirects;
mod second_session;
mod sessions;
mod sse_endpoint;
mod starvation;

pub(super) use browser::CorsBlocked;
pub(super) use first_request::RefusedSetup;
pub(super) use redirects::BadRedirect;
pub(super) use second_session::SecondSessionRefused;
pub(super) use sessions::SessionLost;
pub(super) use sse_endpoint::SseEndpoint;
pub(super) use starvation::StarvedSession;
