//! Compares what a server says about itself: its revision, identity, capabilities and lists.

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;
use serde_json::Value;

use super::clients::RecordedClient;
use super::difference::JsonDifference;
use super::ignore::IgnoredPaths;
use super::{content, walk};
use crate::analysis::links::{CallContext, LinkedValues};
use crate::analysis::loaded::Recording;
use crate::analysis::model::MessageId;
use crate::protocol::{Json, JsonBuf, ListKind, meta};

/// The members of a handshake's result that are compared here, and not as a part of that call.
pub(super) const SERVER_FACTS: [&str; 5] = [
    "protocolVersion",
    "serverInfo",
    "capabilities",
    "supportedVersions",
    "instructions",
];

/// One of the [`SERVER_FACTS`], or one listed item, that is not the same in both runs.
#[derive(Debug, Serialize)]
pub(super) struct ServerChange {
    /// For a listed item, the list's key, such as `tools`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) list: Option<&'static str>,
    pub(super) name: String,
    pub(super) change: ServerChangeKind,
    pub(super) differences: Vec<JsonDifference>,
    /// For A and B, the object in which the paths of the differences start.
    #[serde(skip)]
    pub(super) sides: [JsonBuf; 2],
}

/// What happened to a fact or an item between A and B.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum ServerChangeKind {
    Added,
    Removed,
    Changed,
}

impl ServerChange {
    /// Compares the JSON texts that `name` has in A and B. `None` if they do not differ.
    fn between(
        list: Option<ListKind>,
        name: &str,
        values: [Option<&String>; 2],
        ignore: &IgnoredPaths,
    ) -> Option<Self> {
        let list = list.map(ListKind::key);
        let sides = values.map(|value| {
            let mut object = content::object(value.map(|value| (name.to_owned(), value.clone())));
            if let Some(list) = list {
                object = content::object([(list.to_owned(), object)]);
            }
            content::to_json(&object)
        });
        let differences = JsonDifference::between(sides[0].view(), sides[1].view(), ignore);
        if differences.is_empty() {
            return None;
        }
        let change = match values {
            [None, _] => ServerChangeKind::Added,
            [_, None] => ServerChangeKind::Removed,
            _ => ServerChangeKind::Changed,
        };
        Some(Self {
            list,
            name: name.to_owned(),
            change,
            differences,
            sides,
        })
    }
}

/// Keeps only the first of equal changes, which several clients may have seen.
pub(super) fn remove_repeats(changes: &mut Vec<ServerChange>) {
    let mut seen = HashSet::new();
    changes.retain(|change| {
        let texts = change
            .sides
            .each_ref()
            .map(|side| side.view().text().to_owned());
        seen.insert(texts)
    });
}

/// Those of the [`SERVER_FACTS`] that both recordings show, and that differ.
pub(super) fn changed_facts(
    a: RecordedClient,
    b: RecordedClient,
    ignore: &IgnoredPaths,
) -> Vec<ServerChange> {
    let handshakes = [a, b].map(|client| whole_result(client.recording, client.handshake()?));
    let [handshake_a, handshake_b] = match &handshakes {
        [Some(a), Some(b)] => [Some(a.view()), Some(b.view())],
        _ => [None, None],
    };
    let mut changes = Vec::new();
    for fact in SERVER_FACTS {
        let in_a = value_of_fact(a, handshake_a, fact);
        let in_b = value_of_fact(b, handshake_b, fact);
        // Only a handshake shows that a fact is absent, and only a modern one lists revisions.
        let can_be_absent = handshake_a.is_some() && fact != "supportedVersions";
        if can_be_absent || (in_a.is_some() && in_b.is_some()) {
            let values = [in_a.as_ref(), in_b.as_ref()];
            changes.extend(ServerChange::between(None, fact, values, ignore));
        }
    }
    changes
}

/// A fact as JSON text. The model knows the revision and the server's name without a handshake too.
fn value_of_fact(client: RecordedClient, handshake: Option<Json>, fact: &str) -> Option<String> {
    let identity = client.identity()?;
    let quoted = |text: &Option<String>| Some(Value::from(text.as_deref()?).to_string());
    match (fact, handshake) {
        ("protocolVersion", _) => quoted(&identity.revision),
        ("serverInfo", None) => quoted(&identity.server),
        ("serverInfo", Some(handshake)) => {
            let in_meta = || handshake.get("_meta")?.get(meta::SERVER_INFO);
            handshake.get(fact).or_else(in_meta).map(Json::compact)
        }
        _ => handshake?.get(fact).map(Json::compact),
    }
}

/// The items on all pages of a client's latest listing.
pub(super) struct ListedItems {
    /// Canonical JSON, by name or URI.
    items: BTreeMap<String, String>,
    /// The client read the list to its end, so an item that is missing here does not exist.
    is_complete: bool,
}

impl ListedItems {
    /// `None` if the client has no listing, or if a page of the listing was only partly recorded.
    /// Each `linked` value in the items is replaced with its new value.
    pub(super) fn new(
        client: RecordedClient,
        kind: ListKind,
        linked: &LinkedValues,
    ) -> Option<Self> {
        let mut pages = Vec::new();
        for page in client.listing(kind) {
            let result = whole_result(client.recording, page)?;
            let call = client.recording.session().message(page).call;
            let context = call.map(|call| CallContext::of_recorded(client.recording, call));
            let expected =
                context.and_then(|context| linked.expected(&context, "result", result.view()));
            pages.push(expected.unwrap_or(result));
        }
        let has_more_pages = walk::is_cursor(pages.last()?.view().get("nextCursor"));
        let lists = pages.iter().filter_map(|page| page.view().get(kind.key()));
        let session = client.recording.session();
        Some(Self {
            items: lists
                .flat_map(|items| content::named_items(kind, items))
                .collect(),
            is_complete: !has_more_pages && !session.may_lack_messages(session.next_event()),
        })
    }

    /// Whether both lists were read to their end, and `later` still has every item.
    pub(super) fn is_all_in(&self, later: &Self) -> bool {
        let has_every_item = self.items.keys().all(|name| later.items.contains_key(name));
        self.is_complete && later.is_complete && has_every_item
    }

    /// The items that `later` has added, removed or changed. An item counts as missing only from a
    /// complete list.
    pub(super) fn changes(
        &self,
        later: &Self,
        kind: ListKind,
        ignore: &IgnoredPaths,
    ) -> Vec<ServerChange> {
        let added = later
            .items
            .keys()
            .filter(|name| !self.items.contains_key(*name));
        let change = |name: &String| match [self.items.get(name), later.items.get(name)] {
            [None, _] if !self.is_complete => None,
            [_, None] if !later.is_complete => None,
            values => ServerChange::between(Some(kind), name, values, ignore),
        };
        self.items.keys().chain(added).filter_map(change).collect()
    }
}

/// The result in a response, unless only a part of it was recorded.
fn whole_result(recording: &Recording, response: MessageId) -> Option<JsonBuf> {
    if content::is_whole(recording, response.event) {
        recording.payloads().result(response)
    } else {
        None
    }
}
