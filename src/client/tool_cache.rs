//! What a tool's definition requires of a call: headers on modern HTTP, and a task in 2025-11-25.

use std::collections::HashMap;

use parking_lot::Mutex;

use super::error::CallError;
use super::negotiate::ServerInfo;
use super::reply::{Listing, Rejected, Reply};
use super::request::Request;
use crate::protocol::Era;
use crate::protocol::schema::{ExactValue, MirroredArgument};
use crate::recording::TransportKind;

/// The requirements of each tool, from the latest `tools/list`.
///
/// Its methods take a `change_count`: how many `notifications/tools/list_changed` the server has
/// sent. The cache is out of date once that number changes.
pub(super) struct ToolCache {
    /// Whether some arguments must be repeated in `Mcp-Param-*` headers.
    pub(super) mirrors_headers: bool,
    /// Whether the server can run tools as 2025-11-25 tasks.
    has_legacy_tasks: bool,
    cached: Mutex<Option<CachedTools>>,
    /// Held while the tools are listed, so that concurrent calls share one listing.
    pub(super) fetch_lock: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct CachedTools {
    /// The change count when the listing began.
    change_count: u64,
    by_name: HashMap<String, ToolRequirements>,
}

/// What one tool's definition requires of a call.
struct ToolRequirements {
    /// The arguments to repeat in headers, or why the tool's definition is invalid.
    mirrored: Result<Vec<MirroredArgument>, String>,
    needs_task: bool,
    allows_task: bool,
}

impl ToolCache {
    pub(super) fn new(server: &ServerInfo, transport: TransportKind) -> Self {
        let era = server.revision.era();
        Self {
            mirrors_headers: era == Era::Modern && transport == TransportKind::Http,
            has_legacy_tasks: era == Era::Legacy
                && server.supports(&["tasks", "requests", "tools", "call"]),
            cached: Mutex::default(),
            fetch_lock: tokio::sync::Mutex::default(),
        }
    }

    /// Whether a tool's definition can affect a call in this session.
    fn is_needed(&self) -> bool {
        self.mirrors_headers || self.has_legacy_tasks
    }

    /// Caches a listing of tools, and moves the tools that must not be called to its `rejected`.
    pub(super) fn store(&self, listing: &mut Listing, change_count: u64) {
        if !self.is_needed() {
            return;
        }
        let mut by_name = HashMap::new();
        for tool in std::mem::take(&mut listing.items) {
            let name = tool.get_string("name").unwrap_or_default();
            let requirements = self.requirements_of(&tool);
            match &requirements.mirrored {
                Ok(_) => listing.items.push(tool),
                Err(problem) => listing.rejected.push(Rejected {
                    name: name.clone(),
                    problem: problem.clone(),
                }),
            }
            by_name.insert(name, requirements);
        }
        *self.cached.lock() = Some(CachedTools {
            change_count,
            by_name,
        });
    }

    /// Treats the cache as up to date, so that a failed listing is not repeated for every call.
    pub(super) fn mark_current(&self, change_count: u64) {
        self.cached.lock().get_or_insert_default().change_count = change_count;
    }

    /// Whether the tools must be listed before `request` can be adapted.
    pub(super) fn needs_listing(&self, request: &Request, change_count: u64) -> bool {
        if !self.is_needed() || request.tool_name().is_none() {
            return false;
        }
        let cached = self.cached.lock();
        cached
            .as_ref()
            .is_none_or(|cached| cached.change_count != change_count)
    }

    /// Adds to `request` what its tool requires. A request for an unknown tool stays as it is.
    pub(super) fn adapt(&self, request: &Request) -> Result<Request, CallError> {
        if let Some(cached) = &*self.cached.lock()
            && let Some(name) = request.tool_name()
            && let Some(requirements) = cached.by_name.get(&name)
        {
            return requirements.apply(name, request);
        }
        Ok(request.clone())
    }

    fn requirements_of(&self, tool: &Reply) -> ToolRequirements {
        let definition = ExactValue::from(tool.view());
        let mirrored = if self.mirrors_headers {
            MirroredArgument::all_in(&definition["inputSchema"])
        } else {
            Ok(Vec::new())
        };
        let task_support = definition["execution"]["taskSupport"].as_str();
        ToolRequirements {
            mirrored,
            needs_task: self.has_legacy_tasks && task_support == Some("required"),
            allows_task: self.has_legacy_tasks && task_support == Some("optional"),
        }
    }
}

impl ToolRequirements {
    fn apply(&self, tool: String, request: &Request) -> Result<Request, CallError> {
        let mirrored = self
            .mirrored
            .as_ref()
            .map_err(|problem| CallError::NotCallable {
                tool,
                problem: problem.clone(),
            })?;
        let arguments = request.param("arguments");
        let headers = mirrored
            .iter()
            .filter_map(|argument| argument.header(arguments?))
            .collect();
        let mut request = request.clone().with_param_headers(headers);
        if self.needs_task || (self.allows_task && request.prefers_task) {
            request = request.with_task();
        }
        Ok(request)
    }
}
