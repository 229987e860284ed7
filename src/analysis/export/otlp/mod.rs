//! OTLP traces, following OpenTelemetry's semantic conventions for MCP.
//!
//! This module only builds and encodes requests. The `export` command sends them.

mod messages;
mod spans;
mod traceparent;

use std::collections::BTreeMap;
use std::io::{self, Write};

use prost::Message as _;

use super::error::ExportError;
use super::excerpt::{SessionExcerpt, VERSION};
use messages::{
    InstrumentationScope, KeyValue, ResourceSpans, ScopeSpans, TraceRequest, TraceResource,
    TraceSpan,
};

// The limits of one batch are well below what collectors accept in one request by default.
const MAX_BATCH_SPANS: usize = 512;
const MAX_BATCH_BYTES: usize = 1 << 20;

/// What the user can choose about the traces.
#[derive(Default)]
pub(crate) struct TraceOptions {
    /// Whether spans carry the tools' arguments and results, and the texts of findings.
    pub(crate) has_payloads: bool,
    /// The user's attributes for the resource. If two have the same key, the later one counts.
    pub(crate) resource: Vec<(String, String)>,
}

/// As many spans as are sent in one request.
pub(crate) struct SpanBatch {
    request: TraceRequest,
    pub(crate) span_count: usize,
}

/// All spans of the excerpt, split into requests.
pub(crate) fn batches(
    excerpt: &SessionExcerpt,
    options: &TraceOptions,
) -> Result<Vec<SpanBatch>, ExportError> {
    let mut batches = Vec::new();
    let mut spans = Vec::new();
    let mut bytes = 0;
    for span in spans::all(excerpt, options.has_payloads)? {
        let size = span.encoded_len();
        let is_full = spans.len() == MAX_BATCH_SPANS || bytes + size > MAX_BATCH_BYTES;
        if is_full && !spans.is_empty() {
            batches.push(SpanBatch::new(std::mem::take(&mut spans), options));
            bytes = 0;
        }
        spans.push(span);
        bytes += size;
    }
    batches.push(SpanBatch::new(spans, options));
    Ok(batches)
}

/// Writes OTLP/JSON with one request on each line, which is how collectors write and read files.
pub(crate) fn write(batches: &[SpanBatch], out: &mut dyn Write) -> io::Result<()> {
    for batch in batches {
        out.write_all(&batch.to_json()?)?;
        writeln!(out)?;
    }
    Ok(())
}

impl SpanBatch {
    fn new(spans: Vec<TraceSpan>, options: &TraceOptions) -> Self {
        let mut values = BTreeMap::from([("service.name", "mcptick")]);
        for (key, value) in &options.resource {
            values.insert(key, value);
        }
        let attributes = values
            .into_iter()
            .map(|(key, value)| KeyValue::string(key, value))
            .collect();
        let scope = InstrumentationScope {
            name: "mcptick".to_owned(),
            version: VERSION.to_owned(),
        };
        Self {
            span_count: spans.len(),
            request: TraceRequest {
                resource_spans: vec![ResourceSpans {
                    resource: TraceResource { attributes },
                    scope_spans: vec![ScopeSpans { scope, spans }],
                }],
            },
        }
    }

    pub(crate) fn to_protobuf(&self) -> Vec<u8> {
        self.request.encode_to_vec()
    }

    pub(crate) fn to_json(&self) -> io::Result<Vec<u8>> {
        Ok(serde_json::to_vec(&self.request)?)
    }
}
