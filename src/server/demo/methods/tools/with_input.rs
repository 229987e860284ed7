//! Tools that need input from the client.

use serde_json::{Value, json};

use crate::protocol::Era;
use crate::server::demo::input::{self, InputSequence};
use crate::server::demo::input_request::DemoInputRequest;
use crate::server::demo::outcome::{MethodError, MethodResult};
use crate::server::demo::request::DemoRequest;

const ELICIT: &str = "elicitation/create";

/// The tool `ask-name`.
pub(super) async fn ask_name(request: &DemoRequest) -> MethodResult<String> {
    let answer = input::ask_once(request, name_form(request)?).await?;
    greet(&answer).map_err(MethodError::ToolFailed)
}

/// The tool `ask-url`.
pub(super) async fn ask_url(request: &DemoRequest) -> MethodResult<String> {
    let message = "Please open this page to connect your account.";
    let mut params =
        json!({ "mode": "url", "message": message, "url": "https://example.com/connect" });
    if request.era() == Era::Legacy {
        params["elicitationId"] = request.state().fresh_id().into();
    }
    let input_request = input::prepare(request, "visit", ELICIT, params)?;
    let answer = input::ask_once(request, input_request).await?;
    if_accepted(&answer, |_| Ok("The visit was accepted".to_owned()))
        .map_err(MethodError::ToolFailed)
}

/// The tool `ask-model`.
pub(super) async fn ask_model(request: &DemoRequest) -> MethodResult<String> {
    let content = json!({ "type": "text", "text": "What is the capital of France?" });
    let params = json!({
        "messages": [{ "role": "user", "content": content }],
        "systemPrompt": "Answer in one word.",
        "maxTokens": 20,
    });
    let input_request = input::prepare(request, "reply", "sampling/createMessage", params)?;
    let answer = input::ask_once(request, input_request).await?;
    // Since 2025-11-25 the content may be a list of blocks.
    let block = answer["content"].get(0).unwrap_or(&answer["content"]);
    for required in ["model", "role"] {
        string_field(&answer, required).map_err(MethodError::ToolFailed)?;
    }
    let reply = string_field(block, "text").map_err(MethodError::ToolFailed)?;
    Ok(format!("The model said: {reply}"))
}

/// The tool `list-roots`.
pub(super) async fn list_roots(request: &DemoRequest) -> MethodResult<String> {
    let input_request = input::prepare(request, "roots", "roots/list", json!({}))?;
    let answer = input::ask_once(request, input_request).await?;
    let roots = answer["roots"].as_array();
    let roots = roots.ok_or_else(|| {
        MethodError::ToolFailed("The answer needs a list named `roots`".to_owned())
    })?;
    let uris: Result<Vec<_>, _> = roots.iter().map(|root| string_field(root, "uri")).collect();
    let uris = uris.map_err(MethodError::ToolFailed)?;
    Ok(if uris.is_empty() {
        "There are no roots".to_owned()
    } else {
        uris.join("\n")
    })
}

/// The tool `interview`.
pub(super) async fn interview(request: &DemoRequest) -> MethodResult<String> {
    let mut sequence = InputSequence::resume(request)?;
    let first = sequence.ask(name_form(request)?).await?;
    let greeting = greet(&first).map_err(MethodError::ToolFailed)?;
    if first["action"] != "accept" {
        return Ok(greeting);
    }
    let message = format!("{greeting}. Which colour do you like best?");
    let fields = json!({ "colour": { "type": "string", "enum": ["red", "green", "blue"] } });
    let second = sequence
        .ask(form(request, "colour", &message, fields)?)
        .await?;
    if_accepted(&second, |form| {
        Ok(format!(
            "{greeting}, who likes {}",
            string_field(form, "colour")?
        ))
    })
    .map_err(MethodError::ToolFailed)
}

/// The elicitation that asks for a name and a greeting.
pub(super) fn name_form(request: &DemoRequest) -> MethodResult<DemoInputRequest> {
    let fields = json!({
        "name": { "type": "string", "title": "Name" },
        "greeting": { "type": "string", "title": "Greeting", "default": "Hello" },
    });
    form(request, "name", "What is your name?", fields)
}

/// The greeting for an answer to [`name_form`].
pub(super) fn greet(answer: &Value) -> Result<String, String> {
    if_accepted(answer, |form| {
        Ok(format!(
            "{}, {}",
            form["greeting"].as_str().unwrap_or("Hello"),
            string_field(form, "name")?
        ))
    })
}

/// A form whose one required field is `key`.
fn form(
    request: &DemoRequest,
    key: &'static str,
    message: &str,
    fields: Value,
) -> MethodResult<DemoInputRequest> {
    let schema = json!({ "type": "object", "properties": fields, "required": [key] });
    let params = json!({ "mode": "form", "message": message, "requestedSchema": schema });
    input::prepare(request, key, ELICIT, params)
}

/// The tool's text for an answer to an elicitation. `read` makes it from the accepted content.
fn if_accepted(
    answer: &Value,
    read: impl FnOnce(&Value) -> Result<String, String>,
) -> Result<String, String> {
    match string_field(answer, "action")? {
        "accept" => read(&answer["content"]),
        "decline" => Ok("The question was declined".to_owned()),
        "cancel" => Ok("The question was cancelled".to_owned()),
        action => Err(format!("Unknown action: {action}")),
    }
}

fn string_field<'a>(object: &'a Value, name: &str) -> Result<&'a str, String> {
    object[name]
        .as_str()
        .ok_or_else(|| format!("The answer needs a string named `{name}`"))
}
