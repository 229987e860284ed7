//! Checks of how a stream is split into lines and SSE events.

use crate::protocol::{Eol, FramedLine, LineSplitter, SseDecoder, SseEvent};

const NO_LIMIT: usize = usize::MAX;

/// The first two bytes choose the size of a chunk and a limit, and the rest is the stream.
fn stream_of(input: &[u8]) -> Option<(usize, usize, &[u8])> {
    let ([chunk, limit], stream) = input.split_first_chunk()?;
    Some((usize::from(*chunk) + 1, usize::from(*limit) + 1, stream))
}

/// The lines, joined again, are the stream. The size of the chunks makes no difference, and a limit
/// only shortens the lines.
pub fn lines(input: &[u8]) {
    let Some((chunk, limit, stream)) = stream_of(input) else {
        return;
    };
    let whole = split(stream, usize::MAX, NO_LIMIT);
    let ending = |line: &FramedLine| match line.eol {
        Eol::Lf => &b"\n"[..],
        Eol::Crlf => b"\r\n",
        Eol::None => b"",
    };
    let rejoined: Vec<_> = whole
        .iter()
        .flat_map(|line| [&*line.bytes, ending(line)])
        .collect();
    assert_eq!(rejoined.concat(), stream);
    assert!(whole.iter().all(|line| !line.bytes.contains(&b'\n')));
    assert_eq!(split(stream, chunk, NO_LIMIT), whole);

    let shortened = whole
        .iter()
        .map(|FramedLine { bytes, eol, .. }| FramedLine {
            bytes: bytes[..bytes.len().min(limit)].into(),
            eol: *eol,
            cut: (bytes.len() > limit).then_some(bytes.len() as u64),
        });
    assert_eq!(split(stream, chunk, limit), shortened.collect::<Vec<_>>());
}

fn split(stream: &[u8], chunk: usize, limit: usize) -> Vec<FramedLine<'_>> {
    let mut splitter = LineSplitter::new(limit);
    let mut lines = Vec::new();
    for mut chunk in stream.chunks(chunk) {
        lines.extend(std::iter::from_fn(|| splitter.next(&mut chunk)));
    }
    lines.extend(splitter.finish());
    lines
}

/// Chunks and the kind of line ending make no difference, and a limit marks what it shortens.
pub fn sse(input: &[u8]) {
    let Some((chunk, limit, stream)) = stream_of(input) else {
        return;
    };
    let whole = decode(stream, usize::MAX, NO_LIMIT);
    assert_eq!(decode(stream, chunk, NO_LIMIT), whole);
    if !stream.contains(&b'\r') {
        let lines: Vec<_> = stream.split(|byte| *byte == b'\n').collect();
        for ending in [&b"\r"[..], b"\r\n"] {
            assert_eq!(decode(&lines.join(ending), chunk, NO_LIMIT), whole);
        }
    }

    let limited = decode(stream, chunk, limit);
    assert_eq!(decode(stream, usize::MAX, limit), limited);
    // A field that is too long is left out, and with it an event that had nothing else.
    let [limited, whole] = [limited, whole].map(|mut events| {
        events.retain(|event| !event.data.is_empty());
        events
    });
    assert_eq!(limited.len(), whole.len());
    for (event, whole) in limited.iter().zip(&whole) {
        assert!(whole.data.starts_with(&event.data) && event.data.len() <= limit + 32);
        assert_eq!(
            event.cut,
            (event.data != whole.data).then_some(whole.data.len() as u64)
        );
    }
}

fn decode(stream: &[u8], chunk: usize, limit: usize) -> Vec<SseEvent> {
    let mut decoder = SseDecoder::new(limit);
    let mut events = Vec::new();
    for mut chunk in stream.chunks(chunk) {
        events.extend(std::iter::from_fn(|| decoder.next(&mut chunk)));
    }
    events.extend(decoder.finish());
    events
}
