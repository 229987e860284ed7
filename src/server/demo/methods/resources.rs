//! The demo server's resources.

use serde_json::{Value, json};

use crate::protocol::{Era, JsonRpcError, code};
use crate::server::demo::request::DemoRequest;
use crate::server::demo::state::DemoState;

pub(super) const COUNTER: &str = "demo://counter";
pub(super) const REPORT_TEMPLATE: &str = "demo://reports/{quarter}";
pub(super) const QUARTERS: [&str; 4] = ["q1", "q2", "q3", "q4"];

const README: &str = "# The demo server\n\nIt misbehaves on request.\n";
/// A PNG of one pixel.
const LOGO: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

pub(super) fn list(state: &DemoState) -> Vec<Value> {
    let resource = |name: &str, mime_type: &str, description: &str| {
        let uri = format!("demo://{name}");
        json!({ "uri": uri, "name": name, "description": description, "mimeType": mime_type })
    };
    let mut resources = vec![
        resource("readme", "text/markdown", "Some text."),
        resource("logo", "image/png", "A tiny image."),
        resource(
            "counter",
            "text/plain",
            "How often the tool touch was called.",
        ),
    ];
    if state.has_extra() {
        resources.push(resource(
            "extra",
            "text/plain",
            "Exists until toggle-extra is called again.",
        ));
    }
    resources
}

pub(super) fn templates() -> [Value; 1] {
    [json!({
        "uriTemplate": REPORT_TEMPLATE,
        "name": "report",
        "description": "The report for a quarter, q1 to q4.",
        "mimeType": "text/plain",
    })]
}

/// The contents of the resource that the request names.
pub(super) fn read(request: &DemoRequest) -> Result<Value, JsonRpcError> {
    let uri = request.required_string("uri")?;
    let quarter = uri
        .strip_prefix("demo://reports/")
        .filter(|name| QUARTERS.contains(name));
    let (mime_type, key, body) = match (uri, quarter) {
        (_, Some(quarter)) => ("text/plain", "text", format!("The report for {quarter}")),
        ("demo://readme", _) => ("text/markdown", "text", README.to_owned()),
        ("demo://logo", _) => ("image/png", "blob", LOGO.to_owned()),
        (COUNTER, _) => ("text/plain", "text", request.state().counter().to_string()),
        ("demo://extra", _) if request.state().has_extra() => {
            ("text/plain", "text", "Something extra".to_owned())
        }
        _ => {
            let code = match request.era() {
                Era::Legacy => code::RESOURCE_NOT_FOUND,
                Era::Modern => code::INVALID_PARAMS,
            };
            return Err(
                JsonRpcError::new(code, "Resource not found").with_data(json!({ "uri": uri }))
            );
        }
    };
    Ok(json!({ "uri": uri, "mimeType": mime_type, key: body }))
}
