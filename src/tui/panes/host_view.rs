//! What the Tools tab and the details share when they show things as a host's model gets them.

use tiny_sort::stable::sort_by_key;

use crate::analysis::host_tools::{HostTool, HostToolList, ServerTools, ToolHandling};
use crate::analysis::hosts::HostId;
use crate::analysis::model::MessageId;
use crate::protocol::JsonBuf;
use crate::tui::scene::Scene;

/// What the session's own client does to tools, if the client is a known host.
fn own_handling(scene: &Scene) -> Option<&'static ToolHandling> {
    ToolHandling::of_client(scene.identity()?.client.as_deref()?)
}

/// The host after `current`. The session's own host is the first, and `None` follows the last.
pub(super) fn next_host(current: Option<HostId>, scene: &Scene) -> Option<HostId> {
    let own = own_handling(scene).map(|handling| handling.host);
    let mut hosts = ToolHandling::ALL.map(|handling| handling.host);
    sort_by_key(&mut hosts, |host| Some(*host) != own);
    match hosts.iter().position(|host| Some(*host) == current) {
        Some(position) => hosts.get(position + 1).copied(),
        None => Some(hosts[0]),
    }
}

/// What a host does to tools. For the session's own host, the version in the session counts.
pub(super) fn handling(host: HostId, scene: &Scene) -> Option<&'static ToolHandling> {
    match own_handling(scene) {
        Some(own) if own.host == host => Some(own),
        _ => ToolHandling::of(host),
    }
}

/// The tools on `pages` as the model of a host gets them, without those that have no name.
pub(super) fn tool_list(
    host: HostId,
    pages: impl Iterator<Item = MessageId>,
    scene: &Scene,
) -> Option<HostToolList> {
    let payloads = scene.payloads();
    let handshake = scene
        .identity()
        .and_then(|identity| payloads.result(identity.handshake?));
    let name = scene.view.session().header().name.as_deref();
    let mut server = ServerTools::new(name, handshake.as_ref().map(JsonBuf::view));
    for page in pages.filter_map(|page| payloads.result(page)) {
        server.add_page(page.view());
    }
    let mut list = HostToolList::new(handling(host, scene)?, &server);
    list.tools
        .retain(|tool: &HostTool| tool.original.view().get_string("name").is_some());
    Some(list)
}
