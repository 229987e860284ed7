//! The moment of a session that the screen shows.

use std::cell::LazyCell;
use std::collections::HashSet;

use ratatui::layout::Rect;

use super::click_areas::ClickAreas;
use super::clients::SharingClients;
use super::theme::Theme;
use crate::analysis::diagnosis::{Analysis, Findings};
use crate::analysis::loaded::RecordingSnapshot;
use crate::analysis::model::{
    Cursor, EventId, MessageId, PayloadReader, PeerIdentity, SessionView, WaitingOn,
};
use crate::analysis::timeline::{EventSummary, SummaryCache};
use crate::client::Deadline;
use crate::protocol::ListKind;
use crate::recording::{LineStore, RecordingState};
use crate::runner::controller::ConnectionState;

/// A value that is computed when it is first used.
type Lazy<'a, T> = LazyCell<T, &'a dyn Fn() -> T>;

/// Everything that the panes read. It is the same whether the moment is live or played back.
pub(super) struct Scene<'a> {
    pub(super) view: SessionView<'a>,
    /// `None` unless several clients share the recording.
    pub(super) clients: Option<SharingClients<'a>>,
    /// The findings that were known at the view's moment. The past ones come last.
    pub(super) findings: Lazy<'a, Findings<'a>>,
    pub(super) waiting_on: Lazy<'a, WaitingOn>,
    pub(super) analysis: &'a Analysis,
    pub(super) store: &'a LineStore,
    pub(super) header_line: &'a [u8],
    pub(super) summaries: &'a SummaryCache,
    pub(super) theme: &'a Theme,
    pub(super) click_areas: &'a ClickAreas,
    /// The end of the session, which the view is at unless the user has gone back.
    pub(super) end: Cursor,
    /// `None` while the recording is first being read.
    pub(super) state: Option<RecordingState>,
    /// The fraction of the recording that has been read, while reading takes a noticeable time.
    pub(super) read_progress: Option<f64>,
    /// Why the session is incomplete, if reading or recording it failed.
    pub(super) failure: Option<&'a str>,
    /// The deadline of the user's calls. `None` unless the user is the client of this session.
    pub(super) default_deadline: Option<Deadline>,
    /// The state of the user's own connection. `None` without one, or during playback.
    pub(super) connection: Option<ConnectionState>,
    /// The URIs of the resources that the user is subscribed to.
    pub(super) subscriptions: HashSet<String>,
    /// How many questions wait for the user.
    pub(super) question_count: usize,
    /// Whether the pane with the focus has the whole screen.
    pub(super) is_maximised: bool,
    /// Whether the editor or a question has the keyboard. The panes then suggest no keys, because
    /// the keys would be typed as text.
    pub(super) is_form_open: bool,
}

impl Scene<'_> {
    /// The client that is shown, and the server as that client knows it.
    pub(super) fn identity(&self) -> Option<&PeerIdentity> {
        match &self.clients {
            Some(clients) => clients.shown().identity(),
            None => self.view.identity(),
        }
    }

    /// The responses of the latest listing of `kind` that the shown client got.
    pub(super) fn listing(&self, kind: ListKind) -> Vec<MessageId> {
        match &self.clients {
            Some(clients) => clients.shown().listing(kind),
            None => self.view.listing(kind),
        }
    }

    pub(super) fn payloads(&self) -> PayloadReader<'_> {
        PayloadReader::new(self.view.session(), self.store)
    }

    /// The whole session so far, for another thread to read.
    pub(super) fn snapshot(&self) -> RecordingSnapshot {
        let is_live = !self.end.is_final;
        RecordingSnapshot::of(
            self.view.session(),
            self.header_line,
            self.store.clone(),
            is_live,
        )
    }

    pub(super) fn summary(&self, event: EventId) -> EventSummary {
        self.summaries.get(self.payloads(), event)
    }

    /// Whether the user is the client of this session, and so can send requests.
    pub(super) fn is_client(&self) -> bool {
        self.default_deadline.is_some()
    }

    /// Returns `panes`. While maximised, the pane at `focus` gets `whole` and the others get
    /// nothing.
    pub(super) fn maximise<const N: usize>(
        &self,
        panes: [Rect; N],
        focus: usize,
        whole: Rect,
    ) -> [Rect; N] {
        if !self.is_maximised {
            return panes;
        }
        std::array::from_fn(|pane| if pane == focus { whole } else { Rect::ZERO })
    }
}
