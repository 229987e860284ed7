//! The recordings in `tests/frozen`, which every later version must understand.

use std::collections::BTreeSet;
use std::io::{self, Read};

use flate2::read::GzDecoder;
use serde_json::{Map, Value};

use super::{EncodedEvent, RecordingReader, spool};

const STDIO: &[u8] = include_bytes!("../../tests/frozen/v1/stdio.jsonl");
const HTTP: &[u8] = include_bytes!("../../tests/frozen/v1/http.jsonl");
const LONG_LINE: &[u8] = include_bytes!("../../tests/frozen/v1/long-line.jsonl.gz");
const LAUNCHES: &[u8] = include_bytes!("../../tests/frozen/v1-additions/launches.jsonl");
const PROMPT: &[u8] = include_bytes!("../../tests/frozen/v1-additions/prompt.jsonl");
const SAMPLES: &[u8] = include_bytes!("../../tests/frozen/v1-additions/samples.jsonl");
const FAULTS: &[u8] = include_bytes!("../../tests/frozen/v1-additions/faults.jsonl");
const IMPORTS: &[u8] = include_bytes!("../../tests/frozen/v1-additions/imports.jsonl");
const INTERRUPTED: &[u8] = include_bytes!("../../tests/frozen/v1-additions/interrupted.jsonl");
const SHRUNK: &[u8] = include_bytes!("../../tests/frozen/v1-additions/shrunk.jsonl");
const MORE_SAMPLES: &[u8] = include_bytes!("../../tests/frozen/v1-additions/more-samples.jsonl.gz");

const EVENTS: &str = "alive auth awaiting-user cancel close deadline deadline-expired end eof error \
    exit failed fault gap http interrupted launch sample signal spawn stacks stderr-blocked \
    transport unfinished-line";

type JsonLine = Map<String, Value>;

/// Each line as it was written, and as this version would write what it understood of it.
fn original_and_rewritten_lines() -> Vec<(JsonLine, JsonLine)> {
    let mut file = spool::file().unwrap();
    let plain = [
        STDIO,
        HTTP,
        LAUNCHES,
        PROMPT,
        SAMPLES,
        FAULTS,
        IMPORTS,
        INTERRUPTED,
        SHRUNK,
    ]
    .concat();
    let compressed = GzDecoder::new(MORE_SAMPLES).chain(GzDecoder::new(LONG_LINE));
    io::copy(&mut plain.as_slice().chain(compressed), &mut file).unwrap();
    let parse = |line: &[u8]| serde_json::from_slice(line).unwrap();
    let mut pairs = Vec::new();
    for mut reader in RecordingReader::each_in(file, u64::MAX).unwrap() {
        let mut header: JsonLine = parse(&serde_json::to_vec(reader.header()).unwrap());
        header["mcptick"] = 1.into();
        pairs.push((parse(reader.header_line()), header));
        let store = reader.store();
        while let Some((location, event)) = reader.next().unwrap() {
            let event = event.unwrap_or_else(|| panic!("line {} is damaged", location.line));
            let time = format!(r#"{{"t":{}"#, event.t.as_micros()).into_bytes();
            let rewritten = [
                time,
                EncodedEvent::new(event.from, event.exchange_number, &event.body).after_time,
            ]
            .concat();
            pairs.push((parse(&store.line(location).unwrap()), parse(&rewritten)));
        }
    }
    pairs
}

#[test]
fn every_key_of_every_line_and_every_kind_of_event_is_understood() {
    let pairs = original_and_rewritten_lines();
    assert_eq!(pairs.len(), 643);
    for (original, rewritten) in &pairs {
        for (key, value) in original {
            assert_eq!(rewritten.get(key), Some(value), "{key}");
        }
    }
    let events: BTreeSet<_> = pairs
        .iter()
        .filter_map(|(original, _)| original.get("event")?.as_str())
        .collect();
    assert_eq!(events, EVENTS.split(' ').collect());
}
