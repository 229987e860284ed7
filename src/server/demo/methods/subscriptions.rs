//! The methods with which a client subscribes to changes.

use serde_json::{Value, json};

use super::{resources, tasks};
use crate::protocol::{ACKNOWLEDGED, JsonRpcError};
use crate::server::demo::outcome::{MethodError, MethodResult};
use crate::server::demo::request::DemoRequest;
use crate::server::demo::subscribers::{ChangeFilter, LISTS};

pub(super) fn subscribe(request: &DemoRequest) -> MethodResult {
    // Fails if there is no such resource.
    resources::read(request)?;
    request
        .client
        .subscriber
        .filter
        .lock()
        .uris
        .insert(request.required_string("uri")?.to_owned());
    Ok(json!({}))
}

pub(super) fn unsubscribe(request: &DemoRequest) -> MethodResult {
    request
        .client
        .subscriber
        .filter
        .lock()
        .uris
        .remove(request.required_string("uri")?);
    Ok(json!({}))
}

/// Runs a `subscriptions/listen` until it is cancelled. It never gets a response.
pub(super) async fn listen(request: &DemoRequest) -> MethodResult {
    let wanted = &request.params["notifications"];
    if !wanted.is_object() {
        return Err(JsonRpcError::invalid_params("`notifications` must be an object").into());
    }
    // This server's tasks must be polled, so `taskIds` is checked but never acknowledged.
    if wanted.get("taskIds").is_some() {
        tasks::require_support(request)?;
    }
    let mut filter = ChangeFilter::default();
    let mut agreed = json!({});
    for list in LISTS {
        let key = format!("{list}ListChanged");
        if wanted[&key] == true {
            filter.lists.push(list);
            agreed[key] = true.into();
        }
    }
    if let Some(uris) = wanted["resourceSubscriptions"].as_array() {
        filter.uris = uris
            .iter()
            .filter_map(Value::as_str)
            .map(str::to_owned)
            .collect();
        agreed["resourceSubscriptions"] = json!(filter.uris);
    }
    let subscriber = request
        .state()
        .subscribers
        .add(request.outbox.clone(), Some(request.id.clone()));
    subscriber.notify(ACKNOWLEDGED, json!({ "notifications": agreed }));
    *subscriber.filter.lock() = filter;
    request.cancelled.cancelled().await;
    Err(MethodError::NoResponse)
}
