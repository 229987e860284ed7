//! Decodes server-sent events (SSE).
//!
//! Unlike an ordinary SSE library, this keeps comments and leaves the data's bytes unchanged,
//! because a recording must show all that the server sent.

use serde::Serialize;

/// How much longer than the limit a line may be, to leave room for a BOM and `data: `.
const ROOM_FOR_NAME: usize = 16;

/// The fields of an event other than its data.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub(crate) struct SseFields {
    #[serde(rename = "sse_id", skip_serializing_if = "Option::is_none")]
    pub(crate) id: Option<String>,
    #[serde(rename = "sse_event", skip_serializing_if = "Option::is_none")]
    pub(crate) event: Option<String>,
    /// How long the client should wait before it reconnects, in milliseconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) retry: Option<u64>,
}

/// One event. A comment is an event whose data is the whole line, colon included.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct SseEvent {
    pub(crate) data: Vec<u8>,
    pub(crate) fields: SseFields,
    /// The data's full length, if the data was over the limit and `data` is only its start.
    pub(crate) cut: Option<u64>,
}

/// Turns a byte stream into events, holding about `limit` bytes of each and of its next line.
pub(crate) struct SseDecoder {
    limit: usize,
    /// The unfinished line.
    line: Vec<u8>,
    /// Bytes of the current line that were dropped.
    dropped: u64,
    /// The unfinished event.
    event: SseEvent,
    /// How long the event's data would be without the limit; `None` before its first `data` line.
    data_len: Option<u64>,
    /// The value of the last complete `retry` line.
    retry: Option<u64>,
    is_first_line: bool,
    /// The last line ended with CR, so an LF that comes next belongs to the same line ending.
    follows_cr: bool,
}

impl SseDecoder {
    pub(crate) fn new(limit: usize) -> Self {
        Self {
            limit,
            line: Vec::new(),
            dropped: 0,
            event: SseEvent::default(),
            data_len: None,
            retry: None,
            is_first_line: true,
            follows_cr: false,
        }
    }

    /// Removes bytes from `chunk` up to the end of the next event, and returns the event. If no
    /// event ends in `chunk`, its bytes are kept for the next call and the result is `None`.
    pub(crate) fn next(&mut self, chunk: &mut &[u8]) -> Option<SseEvent> {
        while let Some(first) = chunk.first() {
            if std::mem::take(&mut self.follows_cr) && *first == b'\n' {
                *chunk = &chunk[1..];
                continue;
            }
            let Some(end) = memchr::memchr2(b'\r', b'\n', chunk) else {
                self.append_to_line(std::mem::take(chunk));
                break;
            };
            self.append_to_line(&chunk[..end]);
            self.follows_cr = chunk[end] == b'\r';
            *chunk = &chunk[end + 1..];
            if let Some(event) = self.end_line() {
                return Some(event);
            }
        }
        None
    }

    /// The value of the last complete `retry` line.
    pub(crate) fn retry(&self) -> Option<u64> {
        self.retry
    }

    /// The unfinished event at the end of the stream. The standard tells a client to discard it.
    pub(crate) fn finish(mut self) -> Option<SseEvent> {
        self.end_line().or_else(|| self.end_event())
    }

    fn append_to_line(&mut self, part: &[u8]) {
        let room = self.limit.saturating_add(ROOM_FOR_NAME) - self.line.len();
        self.line.extend_from_slice(&part[..part.len().min(room)]);
        self.dropped += part.len().saturating_sub(room) as u64;
    }

    /// Interprets the buffered line. Returns an event if the line is a comment or ends an event.
    fn end_line(&mut self) -> Option<SseEvent> {
        let buffer = std::mem::take(&mut self.line);
        let dropped = std::mem::take(&mut self.dropped);
        let mut line = buffer.as_slice();
        if self.is_first_line {
            self.is_first_line = false;
            // The standard allows one byte order mark (BOM) at the start of the stream.
            line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        }
        if line.is_empty() {
            return self.end_event();
        }
        if line.starts_with(b":") {
            return Some(SseEvent {
                data: line.to_vec(),
                cut: if dropped > 0 {
                    Some(line.len() as u64 + dropped)
                } else {
                    None
                },
                ..SseEvent::default()
            });
        }

        let (name, value) = split_field(line);
        let text = || String::from_utf8_lossy(value).into_owned();
        match name {
            b"data" => self.add_data(value, dropped),
            // Any other field is ignored if it was cut, since its start would be a wrong value.
            _ if dropped > 0 => {}
            b"id" if !value.contains(&0) => self.event.fields.id = Some(text()),
            b"event" if value.is_empty() => self.event.fields.event = None,
            b"event" => self.event.fields.event = Some(text()),
            b"retry" if !value.is_empty() && value.iter().all(u8::is_ascii_digit) => {
                self.retry = Some(text().parse().unwrap_or(u64::MAX));
                self.event.fields.retry = self.retry;
            }
            _ => {}
        }
        None
    }

    fn add_data(&mut self, value: &[u8], dropped: u64) {
        let separator: &[u8] = if self.data_len.is_some() { b"\n" } else { b"" };
        *self.data_len.get_or_insert(0) += (separator.len() + value.len()) as u64 + dropped;
        for part in [separator, value] {
            let room = self.limit - self.event.data.len();
            self.event
                .data
                .extend_from_slice(&part[..part.len().min(room)]);
        }
    }

    /// Returns the unfinished event, unless it has no field at all.
    fn end_event(&mut self) -> Option<SseEvent> {
        let mut event = std::mem::take(&mut self.event);
        let data_len = self.data_len.take();
        if data_len.is_none() && event == SseEvent::default() {
            return None;
        }
        event.cut = data_len.filter(|len| *len > event.data.len() as u64);
        Some(event)
    }
}

/// Splits `name: value`. The colon and the one space after it are both optional.
fn split_field(line: &[u8]) -> (&[u8], &[u8]) {
    let Some(colon) = memchr::memchr(b':', line) else {
        return (line, b"");
    };
    let value = &line[colon + 1..];
    (&line[..colon], value.strip_prefix(b" ").unwrap_or(value))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn decode(stream: &[u8], chunk_size: usize, limit: usize) -> Vec<SseEvent> {
        let mut decoder = SseDecoder::new(limit);
        let mut events = Vec::new();
        for mut chunk in stream.chunks(chunk_size) {
            events.extend(std::iter::from_fn(|| decoder.next(&mut chunk)));
        }
        events
    }

    #[test]
    fn fields_comments_and_all_three_line_endings_are_understood() {
        let stream = b"\xef\xbb\xbfid: 1\r\nretry: 50\rdata\n\n: ping\n\nevent:note\ndata:  a\xff\r\ndata: b\r\n\r\ndata: torn";
        let event = |data: &[u8], id: Option<&str>, name: Option<&str>, retry| SseEvent {
            data: data.to_vec(),
            fields: SseFields {
                id: id.map(Into::into),
                event: name.map(Into::into),
                retry,
            },
            cut: None,
        };
        let expected = [
            event(b"", Some("1"), None, Some(50)),
            event(b": ping", None, None, None),
            event(b" a\xff\nb", None, Some("note"), None),
        ];
        assert_eq!(decode(stream, 1000, 1000), expected);
    }

    #[test]
    fn a_retry_counts_once_its_line_ends_and_a_bad_one_changes_nothing() {
        let mut decoder = SseDecoder::new(99);
        assert_eq!(
            decoder.next(&mut &b"retry: 50\nretry:\nretry: +7\nretry: 1"[..]),
            None
        );
        assert_eq!(decoder.retry(), Some(50));
    }

    #[test]
    fn an_oversized_event_is_cut_and_the_next_is_whole() {
        let stream = format!("data: {0}\ndata: {0}\n\ndata: next\n\n", "x".repeat(500));
        let events = decode(stream.as_bytes(), 7, 100);
        assert_eq!(events[0].data.len(), 100);
        assert_eq!(
            (events[0].cut, &events[1].data[..]),
            (Some(1001), &b"next"[..])
        );
    }

    #[test]
    fn an_oversized_line_of_another_field_does_not_cut_the_data() {
        let long = "x".repeat(500);
        let stream = format!("{long}\n\n:{long}\nid: {long}\ndata: whole\n\n");
        let events = decode(stream.as_bytes(), 7, 100);
        assert_eq!(events[0].cut, Some(501));
        assert_eq!(
            events[1..],
            [SseEvent {
                data: b"whole".into(),
                ..SseEvent::default()
            }]
        );
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn how_the_stream_is_chunked_makes_no_difference(
            pieces in prop::collection::vec(prop::sample::select(vec!["data", "id", ":", " ", "\r", "\n", "é"]), 0..40),
            chunk_size in 1..6_usize,
        ) {
            let stream = pieces.concat();
            prop_assert_eq!(decode(stream.as_bytes(), chunk_size, 999), decode(stream.as_bytes(), 999, 999));
        }
    }
}
