//! Encoding events as lines of a recording, and decoding them again.

use std::borrow::Cow;
use std::io::{self, Write as _};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde::Serialize;
use simdutf8::basic::from_utf8;

use super::{Event, EventBody, EventSource, Marker, Payload};
use crate::protocol::{Eol, Json, JsonIndexer, SseFields};

/// An event that is encoded except for its time.
///
/// Encoding is the slow part of recording, and this lets it happen outside the recorder's lock.
pub(crate) struct EncodedEvent {
    /// The event's line, from just after the value of `t` to the newline.
    pub(super) after_time: Vec<u8>,
    /// The event is `alive` or `sample`. Such events are written during a silence, and do not end
    /// the silence.
    pub(super) is_background: bool,
    /// The event is `end`, after which nothing is recorded.
    pub(super) is_end: bool,
}

impl EncodedEvent {
    pub(crate) fn new(from: EventSource, exchange_number: Option<u64>, body: &EventBody) -> Self {
        let encode = || {
            let mut out = Vec::with_capacity(512);
            write!(out, r#","from":"{}""#, from.name())?;
            if let Some(exchange_number) = exchange_number {
                write!(out, r#","conn":{exchange_number}"#)?;
            }
            match body {
                EventBody::Marker(marker) => splice_members(marker, &mut out)?,
                EventBody::Payload(payload) => {
                    encode_payload(payload, &mut JsonIndexer::default(), &mut out)?
                }
            }
            out.write_all(b"}\n")?;
            io::Result::Ok(out)
        };
        // Writing our own types to memory cannot fail; if it did, the line would read as damaged.
        let after_time = encode().unwrap_or_else(|_| b"\n".to_vec());
        Self {
            after_time,
            is_background: matches!(body, EventBody::Marker(Marker::Alive | Marker::Sample(_))),
            is_end: *body == Marker::End.into(),
        }
    }
}

impl<'a> Event<'a> {
    /// Reads one line; `None` if it is damaged.
    pub(crate) fn decode(line: &'a [u8]) -> Option<Self> {
        Self::from_json(Json::parse(from_utf8(line).ok()?).ok()?)
    }

    /// Like [`Self::decode`], but indexes the line with `indexer`, which makes later look-ups fast.
    pub(crate) fn decode_indexed(line: &'a [u8], indexer: &'a mut JsonIndexer) -> Option<Self> {
        Self::from_json(indexer.parse(from_utf8(line).ok()?)?)
    }

    fn from_json(line: Json<'a>) -> Option<Self> {
        let [
            t,
            from,
            exchange_number,
            event,
            msg,
            text,
            base64,
            eol,
            cut,
            sse_id,
            sse_event,
            retry,
            torn,
            redacted,
            partial,
            untimed,
        ] = line.pick([
            "t",
            "from",
            "conn",
            "event",
            "msg",
            "text",
            "base64",
            "eol",
            "cut",
            "sse_id",
            "sse_event",
            "retry",
            "torn",
            "redacted",
            "partial",
            "untimed",
        ]);
        let t = Duration::from_micros(t?.number()?);
        let exchange_number = exchange_number.and_then(Json::number);
        let from = from?.string()?;
        let from = EventSource::ALL
            .into_iter()
            .find(|source| source.name() == from)?;
        if let Some(name) = event {
            let body = EventBody::Marker(decode_marker(name, line)?);
            return Some(Self {
                t,
                from,
                exchange_number,
                body,
                json: None,
            });
        }
        let bytes = match (msg, text, base64) {
            (Some(msg), ..) => Cow::Borrowed(msg.text().as_bytes()),
            (_, Some(text), _) => match text.string()? {
                Cow::Borrowed(text) => Cow::Borrowed(text.as_bytes()),
                Cow::Owned(text) => Cow::Owned(text.into_bytes()),
            },
            (.., Some(base64)) => Cow::Owned(BASE64_STANDARD.decode(&*base64.string()?).ok()?),
            _ => return None,
        };
        let string = |json: Option<Json>| json.and_then(Json::string).map(Cow::into_owned);
        let eol = match eol.and_then(Json::string).as_deref() {
            Some("crlf") => Eol::Crlf,
            Some("none") => Eol::None,
            _ => Eol::Lf,
        };
        let retry = retry.and_then(Json::number);
        let sse = SseFields {
            id: string(sse_id),
            event: string(sse_event),
            retry,
        };
        let body = EventBody::Payload(Payload {
            bytes,
            eol,
            cut: cut.and_then(Json::number),
            sse,
            is_torn: torn.is_some_and(Json::is_true),
            is_redacted: redacted.is_some_and(Json::is_true),
            is_partial: partial.is_some_and(Json::is_true),
            is_untimed: untimed.is_some_and(Json::is_true),
        });
        Some(Self {
            t,
            from,
            exchange_number,
            body,
            json: msg,
        })
    }
}

/// Reads a marker, whose `event` is `name`.
fn decode_marker(name: Json, line: Json) -> Option<Marker> {
    // Most events of an HTTP session are of these two kinds. To find the kind, serde would first
    // copy the whole line.
    match name.text() {
        r#""http""# => serde_json::from_str(line.text()).ok().map(Marker::Http),
        r#""close""# => Some(Marker::Close),
        _ => serde_json::from_str(line.text()).ok(),
    }
}

/// Adds the members that describe `payload` to the JSON object that is open in `out`.
pub(super) fn encode_payload(
    payload: &Payload,
    indexer: &mut JsonIndexer,
    out: &mut Vec<u8>,
) -> io::Result<()> {
    match from_utf8(&payload.bytes) {
        Ok(text) if can_splice(text, indexer) => {
            out.write_all(br#","msg":"#)?;
            out.write_all(text.as_bytes())?;
        }
        Ok(text) => {
            out.write_all(br#","text":"#)?;
            serde_json::to_writer(&mut *out, text)?;
        }
        Err(_) => write!(
            out,
            r#","base64":"{}""#,
            BASE64_STANDARD.encode(&payload.bytes)
        )?,
    }
    match payload.eol {
        Eol::Lf => {}
        Eol::Crlf => out.write_all(br#","eol":"crlf""#)?,
        Eol::None => out.write_all(br#","eol":"none""#)?,
    }
    if let Some(cut) = payload.cut {
        write!(out, r#","cut":{cut}"#)?;
    }
    let flags = [
        ("redacted", payload.is_redacted),
        ("torn", payload.is_torn),
        ("partial", payload.is_partial),
        ("untimed", payload.is_untimed),
    ];
    for (key, is_set) in flags {
        if is_set {
            write!(out, r#","{key}":true"#)?;
        }
    }
    if payload.sse == SseFields::default() {
        Ok(())
    } else {
        splice_members(&payload.sse, out)
    }
}

/// Whether `text` can be put into a line as a JSON value, and be read back byte for byte.
fn can_splice(text: &str, indexer: &mut JsonIndexer) -> bool {
    memchr::memchr2(b'\n', b'\r', text.as_bytes()).is_none()
        && indexer
            .parse(text)
            .is_some_and(|json| json.text().len() == text.len())
}

/// Adds the members of `object` to the JSON object that is open in `out`.
fn splice_members(object: &impl Serialize, out: &mut Vec<u8>) -> io::Result<()> {
    let start = out.len();
    serde_json::to_writer(&mut *out, object)?;
    out[start] = b',';
    let is_empty = out.len() == start + 2;
    out.truncate(if is_empty { start } else { out.len() - 1 });
    Ok(())
}
