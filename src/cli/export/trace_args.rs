//! The flags, and OpenTelemetry's standard environment variables, that shape and send traces.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::send::{OtlpEncoding, TraceCollector};
use crate::analysis::export::otlp::TraceOptions;
use crate::cli::failure::CommandError;
use crate::cli::target;
use crate::recording::redact;
use crate::transport::Endpoint;

// The flags of `export` that apply only to `--format otlp`. A doc comment would become help text.
#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Traces")]
pub(super) struct TraceArgs {
    /// Send the traces to this OTLP/HTTP collector; a URL without a path gets /v1/traces
    #[arg(long, value_name = "URL", conflicts_with = "output")]
    endpoint: Option<String>,
    /// Send this header to the collector, besides those in OTEL_EXPORTER_OTLP_HEADERS
    #[arg(long, short = 'H', value_name = "'K: V'", requires = "endpoint")]
    header: Vec<String>,
    /// Also trust the certificates in this PEM file
    #[arg(long, value_name = "FILE", requires = "endpoint")]
    ca_cert: Vec<PathBuf>,
    /// Put the tools' arguments and results, and the findings' messages, into the spans
    #[arg(long)]
    payloads: bool,
}

impl TraceArgs {
    pub(super) fn has_endpoint(&self) -> bool {
        self.endpoint.is_some()
    }

    /// The name of one of these flags that the user gave, for an error message.
    pub(super) fn given_flag(&self) -> Option<&'static str> {
        if self.has_endpoint() {
            Some("--endpoint")
        } else if self.payloads {
            Some("--payloads")
        } else {
            None
        }
    }

    pub(super) fn options(&self) -> Result<TraceOptions, CommandError> {
        let mut resource = pairs_in("OTEL_RESOURCE_ATTRIBUTES")?;
        if let Some(name) = variable("OTEL_SERVICE_NAME") {
            resource.push(("service.name".to_owned(), name));
        }
        Ok(TraceOptions {
            has_payloads: self.payloads,
            resource,
        })
    }

    /// `None` without `--endpoint`.
    pub(super) fn collector(&self) -> Result<Option<TraceCollector>, CommandError> {
        let Some(url) = &self.endpoint else {
            return Ok(None);
        };
        let mut endpoint = Endpoint::new(url).map_err(|error| {
            CommandError::usage(format!("--endpoint {}: {error}", redact::url(url)))
        })?;
        if endpoint.url.path() == "/" {
            endpoint.url.set_path("/v1/traces");
        }
        for (name, value) in self.headers()? {
            endpoint = endpoint
                .header(&name, &value)
                .map_err(CommandError::usage)?;
        }
        for path in &self.ca_cert {
            endpoint = target::add_ca_cert(endpoint, path)?;
        }
        let encoding = match variable(&exporter_variable_name("PROTOCOL")).as_deref() {
            Some("http/json") => OtlpEncoding::Json,
            _ => OtlpEncoding::Protobuf,
        };
        Ok(Some(TraceCollector { endpoint, encoding }))
    }

    /// The headers by lowercase name. A flag overrides the environment.
    fn headers(&self) -> Result<BTreeMap<String, String>, CommandError> {
        let mut headers = BTreeMap::new();
        for (name, value) in pairs_in(&exporter_variable_name("HEADERS"))? {
            headers.insert(name.to_lowercase(), value);
        }
        for header in &self.header {
            let (name, value) = target::split_header(header)?;
            headers.insert(name.trim().to_lowercase(), value.into());
        }
        Ok(headers)
    }
}

/// The value of an environment variable. An empty variable counts as unset.
fn variable(name: &str) -> Option<String> {
    let value = std::env::var(name).ok();
    value.filter(|value| !value.trim().is_empty())
}

/// The variable that holds an exporter's setting: the one for traces if set, or else the general one.
fn exporter_variable_name(setting: &str) -> String {
    let for_traces = format!("OTEL_EXPORTER_OTLP_TRACES_{setting}");
    if variable(&for_traces).is_some() {
        for_traces
    } else {
        format!("OTEL_EXPORTER_OTLP_{setting}")
    }
}

/// Reads a variable of the form `key=value,key=value`, whose values are percent-encoded.
fn pairs_in(name: &str) -> Result<Vec<(String, String)>, CommandError> {
    let list = variable(name).unwrap_or_default();
    let mut pairs = Vec::new();
    for entry in list.split(',').filter(|entry| !entry.trim().is_empty()) {
        let Some((key, value)) = entry.split_once('=') else {
            return Err(CommandError::usage(format!(
                "{name} has an entry without =; write it like key=value,key=value"
            )));
        };
        let value = percent_encoding::percent_decode_str(value.trim()).decode_utf8_lossy();
        pairs.push((key.trim().to_owned(), value.into_owned()));
    }
    Ok(pairs)
}
