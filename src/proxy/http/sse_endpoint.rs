//! Makes an HTTP+SSE client send its POSTs through the proxy.
//!
//! The first event of such a stream says where to POST. An absolute URL there would make the client
//! bypass the proxy, so the upstream's origin is removed from it.

use url::Url;

/// The two ways in which a data line of an event stream can start.
const DATA_FIELDS: [&[u8]; 2] = [b"data:", b"data: "];

/// Rewrites `data: ORIGIN/path` to `data: /path`, however the stream is cut into chunks.
pub(super) struct EndpointRewriter {
    /// The upstream's origin and a slash.
    prefix: Vec<u8>,
    /// The first bytes of the current line, which are enough to recognise a data field.
    line_start: Vec<u8>,
    /// Bytes that match the start of `prefix`, and wait until the rest of it is seen.
    held: Vec<u8>,
}

impl EndpointRewriter {
    pub(super) fn new(upstream: &Url) -> Self {
        let prefix = format!("{}/", upstream.origin().ascii_serialization()).into_bytes();
        Self {
            prefix,
            line_start: Vec::new(),
            held: Vec::new(),
        }
    }

    pub(super) fn is_holding_bytes(&self) -> bool {
        !self.held.is_empty()
    }

    /// The bytes to pass on for this chunk.
    pub(super) fn rewrite(&mut self, chunk: &[u8]) -> Vec<u8> {
        let mut output = Vec::with_capacity(chunk.len());
        for &byte in chunk {
            let starts_value = DATA_FIELDS.contains(&self.line_start.as_slice());
            let may_match = starts_value || !self.held.is_empty();
            if may_match && self.prefix.get(self.held.len()) == Some(&byte) {
                self.held.push(byte);
            } else {
                // A path that starts with `//` would be read as another host.
                if self.held == self.prefix && byte != b'/' {
                    self.held = b"/".to_vec();
                }
                output.append(&mut self.held);
                output.push(byte);
            }
            if matches!(byte, b'\n' | b'\r') {
                self.line_start.clear();
            } else if self.line_start.len() <= "data: ".len() {
                self.line_start.push(byte);
            }
        }
        output
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_url_at_the_upstream_loses_its_origin() {
        for (stream, expected) in [
            (
                "event: endpoint\ndata: http://up:81/post?s=1\n\n",
                Some("event: endpoint\ndata: /post?s=1\n\n"),
            ),
            (
                ": hi\r\ndata:http://up:81/post\r\n",
                Some(": hi\r\ndata:/post\r\n"),
            ),
            ("data: http://up:810/post\n\n", None),
            ("data: http://up:81//other/post\n\n", None),
            ("data: {\"url\":\"http://up:81/post\"}\n\n", None),
            (": http://up:81/post\n", None),
        ] {
            for size in 1..=stream.len() {
                let mut rewriter = EndpointRewriter::new(&"http://up:81/sse".parse().unwrap());
                let chunks = stream.as_bytes().chunks(size);
                let output: Vec<_> = chunks.flat_map(|chunk| rewriter.rewrite(chunk)).collect();
                assert_eq!(
                    String::from_utf8(output).unwrap(),
                    expected.unwrap_or(stream)
                );
            }
        }
    }
}
