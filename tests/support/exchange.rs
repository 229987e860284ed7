//! One HTTP exchange, as a recording has it.

use serde_json::Value;

/// The lines that share a `conn`.
#[derive(Debug)]
pub(crate) struct Exchange<'a>(pub(super) Vec<&'a Value>);

impl Exchange<'_> {
    /// The exchange in a few words, such as `POST tools/call 200` or `DELETE 204`.
    pub(crate) fn summary(&self) -> String {
        let status = self
            .0
            .iter()
            .find_map(|line| line["status"].as_u64())
            .map(|value| value.to_string());
        let parts = [
            self.0[0]["method"].as_str(),
            self.rpc_method(),
            status.as_deref(),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }

    /// A header of the request.
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.0[0]["headers"]
            .as_array()?
            .iter()
            .find(|pair| pair[0] == name)?[1]
            .as_str()
    }

    pub(crate) fn closed_by(&self) -> Option<&str> {
        self.0.iter().find(|line| line["event"] == "close")?["from"].as_str()
    }

    pub(super) fn rpc_method(&self) -> Option<&str> {
        self.0
            .iter()
            .filter(|line| line["from"] == "client")
            .find_map(|line| line["msg"]["method"].as_str())
    }
}
