//! The OPTIONS request by which a browser asks whether a page may send another request.

use std::io;

use super::HttpConnector;
use super::secrets::head_of;
use crate::recording::{EncodedEvent, EventBody, EventSource, HttpHead, Marker, Recorder};

impl HttpConnector {
    /// Sends a preflight with exactly these headers, and records and returns both heads. As in a
    /// browser, the request has no credentials, follows no redirect, and its body is not read.
    pub(crate) async fn preflight(
        &self,
        headers: &[(&str, &str)],
        recorder: &Recorder,
    ) -> io::Result<(HttpHead, HttpHead)> {
        let client = self.endpoint.client()?;
        let mut builder = client.request(reqwest::Method::OPTIONS, self.endpoint.url.clone());
        for (name, value) in headers {
            builder = builder.header(*name, *value);
        }
        let failure = |error: reqwest::Error| io::Error::other(error.without_url());
        let request = builder.build().map_err(failure)?;
        let request_head = HttpHead {
            method: Some(request.method().to_string()),
            url: Some(self.endpoint.shown()),
            ..head_of(request.headers())
        };
        let exchange_number = Some(recorder.next_exchange_number());
        let record = |from, marker: Marker| {
            let body = EventBody::from(marker);
            recorder.append(&EncodedEvent::new(from, exchange_number, &body));
        };
        record(
            EventSource::Client,
            Marker::Http(request_head.clone().into()),
        );
        let response = client.execute(request).await;
        let response_head = response.map(|response| self.endpoint.url_secrets().head_of(&response));
        if let Ok(head) = &response_head {
            record(EventSource::Server, Marker::Http(head.clone().into()));
        }
        record(EventSource::Client, Marker::Close);
        Ok((request_head, response_head.map_err(failure)?))
    }
}
