//! Choosing the entry of the script for each message of a live client.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use super::made_up::{self, MadeUpAnswer, UnmatchedRequest};
use super::request_key::RequestKey;
use super::script::{
    MockScript, RecordedSender, RepeatedEntries, ScriptEntry, ServerAction, client_name,
};
use crate::protocol::{self, DISCOVER, Era, Json, JsonRpcId, ListKind, schema};

/// How far one live client has come in the script, and which recorded client it stands for.
#[derive(Clone, Default)]
pub(super) struct ScriptPosition {
    /// How often each message was sent, by the position of its first entry.
    repeat_counts: HashMap<usize, usize>,
    /// The live client's name, if a recorded client has the same.
    recorded_name: Option<Arc<str>>,
    /// The recorded client whose handshake the live client got last.
    handshake_sender: RecordedSender,
    /// The entries for the pages of the tool list that the live client got last.
    tool_list_pages: Vec<Arc<ScriptEntry>>,
}

impl ScriptPosition {
    /// The entry for a live request, or else the answer that the mock makes up for it.
    pub(super) fn match_request(
        &mut self,
        script: &MockScript,
        id: &JsonRpcId,
        era: Era,
        key: &RequestKey,
        params: Option<Json>,
    ) -> Result<Arc<ScriptEntry>, MadeUpAnswer> {
        if let Some(name) = client_name(&key.method, params) {
            self.recorded_name = script.client_names.get(name.as_str()).cloned();
        }
        let Some(entry) = self.usable_entry(script, era, key) else {
            let request = UnmatchedRequest {
                id,
                era,
                key,
                params,
                recorded_name: self.recorded_name.as_deref(),
            };
            return Err(made_up::answer(script, &request));
        };
        if let Some(refusal) = made_up::refuse_modern_result(id, era, &entry) {
            return Err(refusal);
        }
        if key.is_handshake() {
            self.handshake_sender = entry.sender.clone();
        }
        if key.list_kind() == Some(ListKind::Tools) {
            if key.params["cursor"].is_null() {
                self.tool_list_pages.clear();
            }
            if !self
                .tool_list_pages
                .iter()
                .any(|page| Arc::ptr_eq(page, &entry))
            {
                self.tool_list_pages.push(entry.clone());
            }
        }
        Ok(entry)
    }

    /// Like [`Self::next_entry`], but also handles an imported log that lacks params or responses.
    fn usable_entry(
        &mut self,
        script: &MockScript,
        era: Era,
        key: &RequestKey,
    ) -> Option<Arc<ScriptEntry>> {
        let entry = self.next_entry(script, era, key);
        if protocol::is_call(&key.method) {
            // Such a log has calls that name no tool.
            let without_params = RequestKey::new(&key.method, None);
            return entry.or_else(|| self.next_entry(script, Era::Legacy, &without_params));
        }
        // A made-up handshake or list gets the client further than an error would.
        let is_unknown = |action: &ServerAction| matches!(action, ServerAction::UnknownResponse);
        entry.filter(|entry| !entry.on_message.actions().any(is_unknown))
    }

    /// The entry for a message. Repeats get their entries in recorded order, then the last again.
    pub(super) fn next_entry(
        &mut self,
        script: &MockScript,
        era: Era,
        key: &RequestKey,
    ) -> Option<Arc<ScriptEntry>> {
        let positions = &self.choose_sender(script, era, key)?.positions;
        let count = self.repeat_counts.entry(*positions.first()?).or_default();
        let position = *positions.get(*count).or(positions.last())?;
        *count += 1;
        Some(script.entries[position].clone())
    }

    /// Among the recorded clients that sent this message, chooses the one with the live client's
    /// name, or else the one whose handshake it got, or else the first.
    fn choose_sender<'a>(
        &self,
        script: &'a MockScript,
        era: Era,
        key: &RequestKey,
    ) -> Option<&'a RepeatedEntries> {
        let has_own_name = |sender: &RecordedSender| {
            self.recorded_name.is_some() && sender.name == self.recorded_name
        };
        // Reversed, because `max_by_key` returns the last of equals.
        let candidates = script.candidates(era, key).into_iter().rev();
        let best = candidates.max_by_key(|RepeatedEntries { sender, .. }| {
            (
                has_own_name(sender),
                *sender == self.handshake_sender,
                sender.name == self.handshake_sender.name,
            )
        })?;
        let belongs_to_other = self.recorded_name.is_some()
            && best.sender.name.is_some()
            && !has_own_name(&best.sender);
        // A server may show each client different things, so a known client never gets the list
        // of another known client.
        if belongs_to_other && key.list_kind().is_some() {
            return None;
        }
        // Another client's probe must not lead a legacy client into the modern era.
        if belongs_to_other
            && key.method == DISCOVER
            && !script.served_modern_era(self.recorded_name.as_deref())
        {
            return None;
        }
        Some(best)
    }

    /// Goes back to the start of the script, unless the recording has another `server/discover`
    /// still to come. A new probe is the only sign that a sessionless client has started again.
    pub(super) fn restart_unless_probe_is_recorded(&mut self, script: &MockScript) {
        let probe = RequestKey::new(DISCOVER, None);
        if let Some(probes) = self.choose_sender(script, Era::Modern, &probe) {
            let sent = self.repeat_counts.get(&probes.positions[0]).copied();
            if sent.unwrap_or(0) < probes.positions.len() {
                return;
            }
        }
        *self = Self::default();
    }

    /// The `inputSchema` of a tool in the list that the live client got last. A client's headers
    /// are checked only against a schema that the client has seen.
    pub(super) fn input_schema(&self, tool: &str) -> Option<Value> {
        let find_schema = |tools: Json| {
            let listed = tools
                .items()
                .find(|item| item.get_string("name").as_deref() == Some(tool))?;
            schema::value_of(listed.get("inputSchema")?)
        };
        self.tool_list_pages
            .iter()
            .find_map(|page| find_schema(page.result()?.get("tools")?))
    }
}
