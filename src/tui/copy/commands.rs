//! Builds the shell commands that send a recorded request again.

use hyper::header::HeaderName;

use super::shell::ShellCommand;
use super::size::check_size;
use crate::analysis::model::{CallId, HttpMethod};
use crate::client::Request;
use crate::protocol::{INITIALIZE, Json};
use crate::recording::redact::{self, Redactor};
use crate::recording::{EventSource, HttpHead, TransportKind};
use crate::text;
use crate::tui::keys::ActionError;
use crate::tui::scene::Scene;

/// The headers that curl sets itself, because they belong to one connection or one body.
const HEADERS_SET_BY_CURL: [&str; 5] = [
    "accept-encoding",
    "connection",
    "content-length",
    "host",
    "transfer-encoding",
];

const NOT_RECORDED: &str = "The recording does not hold this request";

/// An `mcptick call` command, or `mcptick request` for a request that `call` cannot send.
pub(super) fn mcptick(call: CallId, scene: &Scene) -> Result<ShellCommand, ActionError> {
    check_request(call, scene)?;
    let record = scene.view.session().call(call);
    let request = redacted_request(call, scene).ok_or(NOT_RECORDED)?;
    let method = request.method();
    let params = request.params();
    if method == INITIALIZE {
        return Err("Every mcptick command makes this handshake itself".into());
    }

    let mut command = ShellCommand::default();
    command.word("mcptick");
    if method == "tools/call"
        && let Some((tool, arguments)) = tool_and_arguments(&params)
    {
        command.option("call", &tool).option("--args", arguments);
    } else if is_operand(method) {
        command
            .option("request", method)
            .option("--params", &params);
    } else {
        return Err("A command line cannot name this method".to_owned());
    }
    let connection = scene.view.before(record.request).connection_of_call(call);
    if let Some(revision) = connection.revision() {
        command.option("--protocol", revision.as_str());
    }
    if let Some(limit) = record.limit() {
        command.option("--deadline", &humantime::format_duration(limit).to_string());
    }
    add_target(&mut command, call, scene)?;
    Ok(command)
}

/// A curl command that repeats the POST which carried the request.
pub(super) fn curl(call: CallId, scene: &Scene) -> Result<ShellCommand, ActionError> {
    match scene.view.transport() {
        TransportKind::Http => {}
        TransportKind::Sse => {
            return Err("Over HTTP+SSE curl would get no answer; copy the mcptick command".into());
        }
        _ => return Err("This session is not over HTTP; copy the mcptick command".to_owned()),
    }
    check_request(call, scene)?;
    let session = scene.view.session();
    let body = scene
        .payloads()
        .text(session.call(call).request)
        .unwrap_or_default();
    let body = redacted_line(Json::parse(&body).map_err(|_| NOT_RECORDED)?);
    let head = first_post(call, scene).ok_or("The recording lacks this request's HTTP headers")?;
    // In a proxy's recording, the request has the proxy's URL and the header has the server's.
    let url = session.header().url.as_deref().or(head.url.as_deref());

    let mut command = ShellCommand::default();
    command.option("curl", "-sSNg").word(http_url(url)?);
    for (name, value) in redacted_headers(&head) {
        if HEADERS_SET_BY_CURL.contains(&name.as_str()) {
            continue;
        }
        // With a colon and no value, curl would leave the header out.
        let header = if value.is_empty() {
            format!("{name};")
        } else {
            format!("{name}: {value}")
        };
        command.option("-H", &header);
    }
    command.option("--data-raw", &body);
    Ok(command)
}

/// Fails unless the client sent the request and it is small enough to copy.
fn check_request(call: CallId, scene: &Scene) -> Result<(), ActionError> {
    let session = scene.view.session();
    let record = session.call(call);
    if record.from != EventSource::Client {
        return Err("The server sent that request, not the client".to_owned());
    }
    check_size(session.event(record.request).size as usize)
}

/// The request as a client would send it again, without its credentials.
fn redacted_request(call: CallId, scene: &Scene) -> Option<Request> {
    let (method, params) = scene.payloads().request(call)?;
    let method = redact_text(&method);
    let Some(params) = params else {
        return Some(Request::repeat(&method, None));
    };
    let params = redacted_line(params.view());
    Some(Request::repeat(&method, Some(Json::parse(&params).ok()?)))
}

/// JSON on one line, without credentials or control characters.
fn redacted_line(json: Json) -> String {
    text::escape(&redact_text(&json.compact())).into_owned()
}

fn redact_text(text: &str) -> String {
    Redactor::new(&[], Vec::new()).text(text)
}

/// The tool's name and its arguments, if `params` holds nothing else. `mcptick call` can send only
/// these two.
fn tool_and_arguments(params: &str) -> Option<(String, &str)> {
    let params = Json::parse(params).ok()?;
    let tool = params.get_string("name").filter(|name| is_operand(name))?;
    let arguments = params.get("arguments").filter(|json| json.is_object())?;
    if params.members().count() == 2 {
        Some((tool.into_owned(), arguments.text()))
    } else {
        None
    }
}

/// Whether a program can be given `word`, and will not take it for a flag.
fn is_operand(word: &str) -> bool {
    !word.is_empty() && !word.starts_with('-') && !word.contains('\0')
}

/// Adds the words that tell mcptick which server to start or to connect to.
fn add_target(command: &mut ShellCommand, call: CallId, scene: &Scene) -> Result<(), ActionError> {
    let header = scene.view.session().header();
    if let Some(words) = &header.command
        && !words.is_empty()
    {
        if let Some(directory) = &header.cwd
            && is_operand(directory)
        {
            command.option("--cwd", directory);
        }
        command.word("--");
        for word in words {
            command.word(word);
        }
        return Ok(());
    }
    // A redacted header is one that the user gave. The client sets the other headers itself.
    let head = first_post(call, scene).unwrap_or_default();
    for (name, value) in redacted_headers(&head) {
        let is_protocol_header = name.as_str().starts_with("mcp-");
        if redact::has_fingerprint(&value) && !is_protocol_header && is_operand(name.as_str()) {
            command.option("-H", &format!("{name}: {value}"));
        }
    }
    if scene.view.transport() == TransportKind::Sse {
        command.option("--transport", "sse");
    }
    command.word(http_url(header.url.as_deref())?);
    Ok(())
}

/// The head of the first POST that carried the call.
fn first_post(call: CallId, scene: &Scene) -> Option<HttpHead> {
    let session = scene.view.session();
    let mut exchanges = scene.view.http_exchanges_of(call).into_iter();
    let post =
        exchanges.find(|exchange| session.http_exchange(*exchange).method == HttpMethod::Post)?;
    scene.payloads().request_head(post)
}

/// A recording may come from another program, so the names are checked and the values redacted.
fn redacted_headers(head: &HttpHead) -> impl Iterator<Item = (HeaderName, String)> {
    head.headers.iter().filter_map(|(name, value)| {
        let name = HeaderName::try_from(name).ok()?;
        let value = redact::header(name.as_str(), &text::escape(value), false);
        Some((name, value))
    })
}

fn http_url(url: Option<&str>) -> Result<&str, ActionError> {
    match url {
        Some(url) if url.starts_with("http://") || url.starts_with("https://") => Ok(url),
        _ => Err("The recording does not say how to reach its server".to_owned()),
    }
}
