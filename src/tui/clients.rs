//! The clients that share one HTTP recording. Each has its own era and its own lists, and the
//! screen shows those of one client at a time.

use crate::analysis::model::{ConnectionId, ConnectionView, SessionView};

/// Two or more clients, and the one that the screen shows.
pub(super) struct SharingClients<'a> {
    /// In the order in which they connected.
    pub(super) all: Vec<ConnectionView<'a>>,
    /// A position in `all`.
    pub(super) position: usize,
}

impl<'a> SharingClients<'a> {
    /// `None` unless the server has accepted several clients. The last of them is shown.
    pub(super) fn at(view: &SessionView<'a>) -> Option<Self> {
        let all = view.sharing_clients()?;
        let position = all.len() - 1;
        Some(Self { all, position })
    }

    pub(super) fn shown(&self) -> ConnectionView<'a> {
        self.all[self.position]
    }

    /// Such as `client 2 of 3: editor 3.2.0`.
    pub(super) fn label(&self) -> String {
        let count = format!("client {} of {}", self.position + 1, self.all.len());
        match self
            .shown()
            .identity()
            .and_then(|peer| peer.client.as_deref())
        {
            Some(name) => format!("{count}: {name}"),
            None => count,
        }
    }

    fn position_of(&self, id: ConnectionId) -> Option<usize> {
        self.all
            .binary_search_by_key(&id, |client| client.id())
            .ok()
    }
}

/// Remembers which client is shown: the client of the selected row, until the user picks another
/// client.
#[derive(Default)]
pub(super) struct ClientChoice {
    shown: Option<ConnectionId>,
    /// The client of the row that was last selected on the timeline.
    of_selected_row: Option<ConnectionId>,
}

impl ClientChoice {
    /// Sets the client that `clients` shows. `of_selected_row` is `None` on the other tabs.
    pub(super) fn apply(
        &mut self,
        clients: &mut SharingClients,
        of_selected_row: Option<ConnectionId>,
    ) {
        if let Some(id) = of_selected_row
            && of_selected_row != self.of_selected_row
            && clients.position_of(id).is_some()
        {
            self.of_selected_row = Some(id);
            self.shown = Some(id);
        }
        if let Some(position) = self.shown.and_then(|id| clients.position_of(id)) {
            clients.position = position;
        }
    }

    /// Picks the client after the one that is shown, or the first after the last.
    pub(super) fn pick_next(&mut self, clients: &SharingClients) {
        let next = (clients.position + 1) % clients.all.len();
        self.shown = Some(clients.all[next].id());
    }
}
