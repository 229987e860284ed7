#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| mcptick::fuzzing::test_file(input));
