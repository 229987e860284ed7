//! What the definitions of the called tools say: which are destructive or read-only, and which
//! arguments are valid.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use crate::analysis::loaded::Recording;
use crate::client::{Client, Deadline, Options};
use crate::protocol::schema::{Validator, value_of};
use crate::protocol::{Json, ListKind};
use crate::runner::controller::is_marked_destructive;
use crate::runner::replay::plan::ReplayPlan;
use crate::runner::replay::run::Replay;
use crate::text;

/// How long a server may take to list its tools.
const LIST_DEADLINE: Duration = Duration::from_secs(10);

/// The tools that a plan calls, by name.
pub(crate) struct CalledTools(BTreeMap<String, CalledTool>);

#[derive(Default)]
struct CalledTool {
    has_definition: bool,
    is_destructive: bool,
    is_read_only: bool,
    /// The user has agreed to calls without some of the arguments.
    has_consent: bool,
    input_schema: Option<Validator>,
}

impl CalledTools {
    /// Takes the definitions from every `tools/list` in the recording.
    pub(crate) fn of(recording: &Recording, plan: &ReplayPlan) -> Self {
        let session = recording.session();
        let names: BTreeSet<&str> = plan
            .recorded_calls()
            .map(|call| session.call(call))
            .filter(|call| &*call.method == "tools/call")
            .filter_map(|call| call.subject.as_deref())
            .collect();
        let undefined = |name: &str| (name.to_owned(), CalledTool::default());
        let mut tools = Self(names.into_iter().map(undefined).collect());
        for call in recording.view().next_call().all_before() {
            if &*session.call(call).method == "tools/list"
                && let Some(Ok(page)) = recording.final_answer(call)
            {
                for definition in page.view().get("tools").into_iter().flat_map(Json::items) {
                    tools.learn(definition);
                }
            }
        }
        tools
    }

    pub(crate) fn lacks_definitions(&self) -> bool {
        self.0.values().any(|tool| !tool.has_definition)
    }

    /// Takes the definitions from the replay's server, in a session of its own. Returns whether the
    /// server listed its tools.
    pub(crate) async fn ask_server(&mut self, replay: &Replay, stop: &CancellationToken) -> bool {
        let options = Options {
            deadline: Deadline::after(LIST_DEADLINE),
            ..replay.options.clone()
        };
        let connecting = Client::connect_until(replay.target.clone(), options, stop.cancelled());
        let Ok(client) = connecting.await else {
            return false;
        };
        let listing = stop.run_until_cancelled(client.list(ListKind::Tools)).await;
        client.cancel_and_close().await;
        let Some(Ok(listing)) = listing else {
            return false;
        };
        for definition in &listing.items {
            self.learn(definition.view());
        }
        true
    }

    fn learn(&mut self, definition: Json) {
        let name = definition.get_string("name").unwrap_or_default();
        let Some(tool) = self.0.get_mut(&*name) else {
            return;
        };
        tool.has_definition = true;
        tool.is_destructive |= is_marked_destructive(definition);
        let read_only_hint = definition.at(&["annotations", "readOnlyHint"]);
        tool.is_read_only = read_only_hint.is_some_and(Json::is_true);
        let schema = definition.get("inputSchema").and_then(value_of);
        tool.input_schema = schema.and_then(|schema| Validator::new(&schema).ok());
    }

    /// The names of the tools that are marked as destructive; not escaped.
    pub(crate) fn destructive(&self) -> Vec<&str> {
        let names = self.0.keys().map(String::as_str);
        names.filter(|name| self.is_destructive(name)).collect()
    }

    fn is_destructive(&self, name: &str) -> bool {
        self.0.get(name).is_some_and(|tool| tool.is_destructive)
    }

    /// Allows calls of a tool without some of their arguments. The error is a message for the user.
    pub(crate) fn allow_removing_arguments(&mut self, name: &str) -> Result<(), String> {
        if let Some(tool) = self.0.get_mut(name) {
            tool.has_consent = true;
            return Ok(());
        }
        let mut message = format!("the recording has no call of a tool named {name}");
        if let Some(nearest) = text::nearest(name, self.0.keys().map(String::as_str)) {
            message += &format!("; did you mean {nearest}?");
        }
        Err(text::escape(&message).into_owned())
    }

    /// Without an argument such as a filter or a limit, a call may change more than the recorded
    /// call did. In MCP, any tool may change something unless it is marked as read-only.
    pub(super) fn may_remove_arguments(&self, name: &str) -> bool {
        let tool = self.0.get(name);
        tool.is_some_and(|tool| tool.has_consent || (tool.is_read_only && !tool.is_destructive))
    }

    /// False if the tool's input schema is known, and `arguments` break it.
    pub(super) fn accepts(&self, name: &str, arguments: Json) -> bool {
        let schema = self.0.get(name).and_then(|tool| tool.input_schema.as_ref());
        match (schema, value_of(arguments)) {
            (Some(schema), Some(arguments)) => schema.first_violation(&arguments).is_none(),
            _ => true,
        }
    }
}
