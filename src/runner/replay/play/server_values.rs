//! Values that the server generates and the client sends back, such as cursors and task ids.
//!
//! They are different in each run, so a recorded request must get the values of the new run.

use std::collections::HashMap;

use crate::protocol::{Json, JsonBuf, JsonEdit, SERVER_GENERATED};

/// Maps recorded values to the values of this run.
#[derive(Default)]
pub(super) struct ServerValues {
    /// By the key under which the client sends the value, and by the recorded string. That string
    /// is decoded, because the client may escape it differently from the server.
    new_values: HashMap<(&'static str, String), JsonBuf>,
}

impl ServerValues {
    /// Pairs the values in JSON that the recorded server sent with those in its `new` counterpart.
    pub(super) fn learn(&mut self, recorded: &str, new: Json) {
        let Ok(recorded) = Json::parse(recorded) else {
            return;
        };
        for (server_key, client_key) in SERVER_GENERATED {
            let old_values = strings_under(recorded, server_key);
            for (old_value, new_value) in old_values.zip(strings_under(new, server_key)) {
                let Some(old_value) = old_value.string() else {
                    continue;
                };
                let key = (client_key, old_value.into_owned());
                // A task's id first appears when the task is made. A later list of tasks may be in
                // another order, and must not replace that pair.
                if server_key != "taskId" || !self.new_values.contains_key(&key) {
                    self.new_values.insert(key, new_value.into());
                }
            }
        }
    }

    /// Replaces the recorded values in `message` with this run's. All other bytes stay the same.
    pub(super) fn substitute(&self, message: &str) -> String {
        let mut edit = JsonEdit::new(message);
        if !self.new_values.is_empty()
            && let Ok(json) = Json::parse(message)
        {
            for (key, old_value) in json.string_members() {
                if let Some(new_value) = self.new_value(key, old_value) {
                    edit.replace(old_value, new_value);
                }
            }
        }
        edit.finish()
    }

    fn new_value(&self, key: &str, old_value: Json) -> Option<&JsonBuf> {
        let (_, client_key) = SERVER_GENERATED
            .iter()
            .find(|(_, client_key)| *client_key == key)?;
        self.new_values
            .get(&(*client_key, old_value.string()?.into_owned()))
    }
}

/// The strings that are the value of `key`, at any depth.
fn strings_under<'a>(json: Json<'a>, key: &'a str) -> impl Iterator<Item = Json<'a>> {
    let members = json.string_members().filter(move |(name, _)| *name == key);
    members.map(|(_, value)| value)
}
