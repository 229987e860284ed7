//! The tools that a client has listed, in the form in which the hosts' rules take them.

use crate::analysis::host_tools::ServerTools;
use crate::client::{Listing, ServerInfo};

/// `configured_name` is the server's name in a config file, if the user named the server so.
pub(crate) fn from_listing(
    listing: &Listing,
    server: &ServerInfo,
    configured_name: Option<&str>,
) -> ServerTools {
    let mut tools = ServerTools::new(configured_name, Some(server.greeting.view()));
    tools.definitions = listing
        .items
        .iter()
        .map(|tool| tool.view().into())
        .collect();
    tools.first_of_several_pages = listing.first_of_several_pages;
    tools
}
