//! Matches the clients of two recordings.
//!
//! Several clients can share an HTTP recording, and the server may give each of them another
//! revision and other tools. So each client is compared only with its own counterpart.

use std::collections::HashSet;

use super::call::ComparedCall;
use crate::analysis::loaded::Recording;
use crate::analysis::model::{ConnectionKind, ConnectionView, MessageId, PeerIdentity};
use crate::protocol::ListKind;

/// One client of one recording.
#[derive(Clone, Copy)]
pub(super) struct RecordedClient<'a> {
    pub(super) recording: &'a Recording,
    /// `None` stands for the whole recording, with its latest handshake and listings.
    connection: Option<ConnectionView<'a>>,
}

impl<'a> RecordedClient<'a> {
    pub(super) fn identity(self) -> Option<&'a PeerIdentity> {
        match self.connection {
            Some(connection) => connection.identity(),
            None => self.recording.view().identity(),
        }
    }

    /// The response to the client's `initialize` or `server/discover`.
    pub(super) fn handshake(self) -> Option<MessageId> {
        self.identity()?.handshake
    }

    /// The responses that make up the client's latest listing of `kind`.
    pub(super) fn listing(self, kind: ListKind) -> Vec<MessageId> {
        match self.connection {
            Some(connection) => connection.listing(kind),
            None => self.recording.view().listing(kind),
        }
    }
}

/// Each client of A with its counterpart in B, which is the client that made the same calls.
///
/// Unless both recordings have several clients, there is one pair for the whole recordings.
pub(super) fn pair_clients<'a>(
    a: &'a Recording,
    b: &'a Recording,
    calls: &[ComparedCall],
) -> Vec<[RecordedClient<'a>; 2]> {
    let pair = |in_a, in_b| {
        [(a, in_a), (b, in_b)].map(|(recording, connection)| RecordedClient {
            recording,
            connection,
        })
    };
    if !has_several_clients(a) || !has_several_clients(b) {
        return vec![pair(None, None)];
    }
    let mut pairs = Vec::new();
    let mut paired_in_a = HashSet::new();
    let mut paired_in_b = HashSet::new();
    // A client's last call decides, because only its latest listings are compared.
    for call in calls.iter().rev() {
        let (Some(call_a), Some(call_b)) = (&call.a, &call.b) else {
            continue;
        };
        let in_a = a.view().connection_of_call(call_a.call);
        let in_b = b.view().connection_of_call(call_b.call);
        if !paired_in_a.contains(&in_a.id()) && paired_in_b.insert(in_b.id()) {
            paired_in_a.insert(in_a.id());
            pairs.push(pair(Some(in_a), Some(in_b)));
        }
    }
    pairs.reverse();
    pairs
}

/// Whether several clients share the recording. The server processes of a stdio recording all
/// belong to one client.
fn has_several_clients(recording: &Recording) -> bool {
    let clients = recording.view().connections().filter(|connection| {
        connection.kind() != ConnectionKind::Process && connection.era().is_some()
    });
    clients.count() > 1
}
