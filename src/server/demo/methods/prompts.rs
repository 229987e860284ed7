//! The demo server's prompts.

use serde_json::{Value, json};

use crate::protocol::JsonRpcError;
use crate::server::demo::outcome::MethodResult;
use crate::server::demo::request::DemoRequest;
use crate::server::demo::state::DemoState;

/// The completions for the argument `language`.
pub(super) const LANGUAGES: [&str; 5] = ["go", "python", "ruby", "rust", "typescript"];

pub(super) fn list(state: &DemoState) -> Vec<Value> {
    let mut prompts = vec![json!({
        "name": "review",
        "description": "Asks for a code review.",
        "arguments": [
            { "name": "language", "description": "What the code is written in", "required": true },
            { "name": "focus", "description": "What to look for" },
        ],
    })];
    if state.has_extra() {
        let description = "Exists until toggle-extra is called again.";
        prompts.push(json!({ "name": "extra", "description": description }));
    }
    prompts
}

pub(super) fn get(request: &DemoRequest) -> MethodResult {
    let argument = |name: &str| request.params["arguments"][name].as_str();
    let text = match request.required_string("name")? {
        "review" => {
            let language = argument("language").ok_or_else(|| {
                JsonRpcError::invalid_params("review needs the argument `language`, a string")
            })?;
            match argument("focus") {
                Some(focus) => format!("Review this {language} code, with a focus on {focus}."),
                None => format!("Review this {language} code."),
            }
        }
        "extra" if request.state().has_extra() => "Say something extra.".to_owned(),
        name => return Err(JsonRpcError::invalid_params(format!("Unknown prompt: {name}")).into()),
    };
    Ok(json!({ "messages": [{ "role": "user", "content": { "type": "text", "text": text } }] }))
}
