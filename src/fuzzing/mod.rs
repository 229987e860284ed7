//! What must hold for any input to mcptick's parsers. Each function panics if it does not hold.
//!
//! The targets in `tests/fuzz` call these functions with generated input. The tests below call
//! them with the sample files.

#![allow(clippy::unwrap_used, reason = "a panic reports a fault to the fuzzer")]

mod files;
mod framing;
mod test_files;
mod values;

pub use files::{filter, import, recording};
pub use framing::{lines, sse};
pub use test_files::test_file;
pub use values::{envelopes, fault_rule, json};

#[cfg(test)]
mod tests {
    const RECORDING: &str = include_str!("../../recordings/cancel-deadline-crash.jsonl");

    #[test]
    fn the_checks_hold_for_each_start_of_a_test_file() {
        let sample = include_bytes!("../../tests/samples/demo-test.toml");
        for length in (0..=sample.len()).rev().step_by(7) {
            super::test_file(&sample[..length]);
        }
    }

    #[test]
    fn the_checks_hold_for_a_sample_recording() {
        super::recording(RECORDING.as_bytes());
        super::import(RECORDING.as_bytes());
        super::lines(RECORDING.as_bytes());
        for line in RECORDING.lines() {
            super::json(line.as_bytes());
        }
    }

    #[test]
    fn the_checks_hold_for_a_batch_an_event_stream_and_a_filter() {
        super::envelopes(br#"[{"jsonrpc":"2.0","method":"ping","id":1},{"id":1,"result":{}},7]"#);
        super::sse(b"\x07\x40: hi\n\nid: 1\nevent: message\ndata: {}\ndata\n\n");
        super::filter(b"method:tools/call slow");
        super::fault_rule(b"tool:a,b nth:1,2 chance:50% seed:7 => delay 2s");
    }
}
