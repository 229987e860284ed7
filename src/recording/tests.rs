//! Tests of writing a recording and reading it back.

use std::io::Write as _;
use std::time::Duration;

use proptest::prelude::*;

use super::reader::ReadStop;
use super::*;
use crate::protocol::Eol;

const HEADER: &str = r#"{"mcptick":1,"mode":"proxy","transport":"stdio"}"#;
const STDERR: &str = r#"{"t":5,"from":"stderr","text":"é"}"#;
const END: &str = r#"{"t":9,"from":"recorder","event":"end"}"#;

fn open(bytes: impl AsRef<[u8]>) -> Result<RecordingReader, OpenError> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes.as_ref()).unwrap();
    RecordingReader::open(file.path())
}

/// Reads all lines that are ready. Returns the number of each, with its time unless it is damaged.
fn drain(reader: &mut RecordingReader) -> Vec<(u32, Option<u128>)> {
    let mut lines = Vec::new();
    while let Some((location, event)) = reader.next().unwrap() {
        lines.push((location.line, event.map(|event| event.t.as_micros())));
    }
    lines
}

fn recorder(destination: &Destination) -> Recorder {
    Recorder::create(
        destination,
        &Header::new(RecordingMode::Client, TransportKind::Stdio),
    )
    .unwrap()
}

fn payloads() -> impl Strategy<Value = Payload<'static>> {
    let pieces: &[&[u8]] = &[
        b"{",
        b"}",
        b"[",
        b"]",
        b":",
        b",",
        b" ",
        b"\r",
        b"\n",
        b"\"a\"",
        b"\"\\ud800\"",
        b"null",
        b"1.0",
        b"9007199254740993",
        b"\xff",
        b"\x1b",
        b"\xef\xbb\xbf",
        br#"{"a":1,"a":2}"#,
    ];
    let almost_json = prop::collection::vec(prop::sample::select(pieces), 0..5);
    let bytes = prop_oneof![
        any::<Vec<u8>>(),
        almost_json.prop_map(|pieces| pieces.concat())
    ];
    let eol = prop::sample::select(&[Eol::Lf, Eol::Crlf, Eol::None][..]);
    (bytes, eol, any::<Option<u64>>(), any::<Option<String>>()).prop_map(|(bytes, eol, cut, id)| {
        let sse = crate::protocol::SseFields {
            id,
            ..Default::default()
        };
        Payload {
            bytes: bytes.into(),
            eol,
            cut,
            sse,
            is_torn: cut.is_some(),
            is_redacted: eol == Eol::Lf,
            is_partial: eol == Eol::Lf,
            is_untimed: eol == Eol::Crlf,
        }
    })
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn any_bytes_survive_recording_and_reading(sent in prop::collection::vec(payloads(), 1..8)) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        let _inside = runtime.enter();
        let recorder = recorder(&Destination::Spool);
        let mut reader = RecordingReader::of(&recorder).unwrap();
        let store = reader.store();
        for payload in sent {
            recorder.record(EventSource::Server, EventBody::Payload(payload.clone()));
            let (location, event) = reader.next().unwrap().unwrap();
            prop_assert_eq!(store.payload(location).unwrap(), &*payload.bytes);
            prop_assert_eq!(event.unwrap().body, EventBody::Payload(payload));
        }
    }

    #[test]
    fn the_lines_after_a_damaged_one_are_read(junk in prop::collection::vec(11..=255_u8, 0..40)) {
        let file = [HEADER.as_bytes(), b"\n{", &junk, b"\n", END.as_bytes()].concat();
        prop_assert_eq!(drain(&mut open(file).unwrap()), [(2, None), (3, Some(9))]);
    }
}

#[test]
fn a_payload_is_written_as_msg_or_text_or_base64() {
    let spell = |bytes: &[u8]| {
        let body = EventBody::Payload(Payload {
            bytes: bytes.into(),
            ..Payload::default()
        });
        let line = EncodedEvent::new(EventSource::Server, None, &body).after_time;
        String::from_utf8(line)
            .unwrap()
            .replace(r#","from":"server","#, "")
    };
    assert_eq!(spell(br#"{"n": 1.0}"#), "\"msg\":{\"n\": 1.0}}\n");
    assert_eq!(spell(b" {}"), "\"text\":\" {}\"}\n");
    assert_eq!(spell(b"\xff"), "\"base64\":\"/w==\"}\n");
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let clean = format!("{HEADER}\n{STDERR}\n{END}\n");
    let bom_and_crlf = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    for saved in [
        bom_and_crlf.into_bytes(),
        clean.trim_end().into(),
        (clean + "\n ").into(),
    ] {
        let mut reader = open(saved).unwrap();
        let (location, _) = reader.next().unwrap().unwrap();
        assert_eq!(reader.store().payload(location).unwrap(), "é".as_bytes());
        assert_eq!(drain(&mut reader), [(3, Some(9))]);
        assert_eq!(reader.state(), RecordingState::Ended);
    }
}

#[test]
fn unknown_keys_and_events_do_not_make_a_line_damaged() {
    let future = r#"{"t":1,"from":"server","event":"warp","code":"fast"}
                    {"t":2,"from":"server","event":"exit","why":"tired"}
                    {"t":3,"from":"server","msg":{},"colour":"red"}"#;
    let mut reader = open(format!(
        "{{\"mcptick\":1,\"mode\":\"new\",\"x\":1}}\n{future}"
    ))
    .unwrap();
    assert_eq!(
        drain(&mut reader),
        [(2, Some(1)), (3, Some(2)), (4, Some(3))]
    );
}

#[test]
fn a_recording_opens_whole_although_its_start_is_not_a_time() {
    let header = r#"{"mcptick":1,"started":"last Tuesday"}"#;
    let mut reader = open([header, STDERR, END].join("\n")).unwrap();
    assert_eq!(reader.header().started.time(), None);
    assert_eq!(drain(&mut reader), [(2, Some(5)), (3, Some(9))]);
}

#[test]
fn a_line_without_a_sender_or_a_body_is_reported_rather_than_hidden() {
    let lines = [
        HEADER,
        r#"{"t":1,"from":"Server","msg":{}}"#,
        r#"{"t":2,"from":"server"}"#,
    ];
    assert_eq!(
        drain(&mut open(lines.join("\n")).unwrap()),
        [(2, None), (3, None)]
    );
}

#[test]
fn each_kind_of_unreadable_file_has_its_own_error() {
    assert!(matches!(open("\n"), Err(OpenError::Empty)));
    assert!(matches!(
        open(r#"{"name":"x"}"#),
        Err(OpenError::NotARecording)
    ));
    assert!(matches!(
        open(b"\x89PNG\r\n"),
        Err(OpenError::NotARecording)
    ));
    assert!(matches!(
        open(r#"{"mcptick":2,"mode":[]}"#),
        Err(OpenError::NewerVersion(2))
    ));
    assert!(matches!(
        open(r#"{"mcptick":1,"sta"#),
        Err(OpenError::DamagedHeader(_))
    ));
}

#[test]
fn half_a_line_is_torn_only_once_its_writer_is_gone() {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().lock().unwrap();
    write!(file, "{HEADER}\n{}", &STDERR[..9]).unwrap();
    let mut reader = RecordingReader::open(file.path()).unwrap();
    assert_eq!(
        (drain(&mut reader), reader.state()),
        (vec![], RecordingState::Live)
    );

    write!(file, "{}\n{}", &STDERR[9..], &END[..9]).unwrap();
    assert_eq!(
        (drain(&mut reader), reader.state()),
        (vec![(2, Some(5))], RecordingState::Live)
    );

    file.as_file().unlock().unwrap();
    assert_eq!(
        (drain(&mut reader), reader.state()),
        (vec![(3, None)], RecordingState::CutOff)
    );
}

#[test]
fn a_reader_stops_where_another_session_starts() {
    for (last, events, state, line) in [
        (format!("{END}\n"), [(2, Some(9))], RecordingState::Ended, 3),
        (
            STDERR[..9].to_owned(),
            [(2, None)],
            RecordingState::CutOff,
            2,
        ),
        (STDERR.to_owned(), [(2, Some(5))], RecordingState::CutOff, 2),
        (END.to_owned(), [(2, Some(9))], RecordingState::Ended, 2),
    ] {
        let mut reader = open(format!("{HEADER}\n{last}{HEADER}\n{STDERR}\n")).unwrap();
        assert_eq!(
            (drain(&mut reader), drain(&mut reader)),
            (events.into(), vec![])
        );
        assert_eq!(reader.state(), state);
        assert_eq!(
            reader.early_stop(),
            Some(ReadStop::NextSession { line, number: 2 })
        );
    }
}

#[test]
fn no_line_of_a_file_that_was_written_over_is_read() {
    for new in [
        String::new(),
        format!("{HEADER}\n{}", format!("{END}\n").repeat(9)),
    ] {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, format!("{HEADER}\n{STDERR}\n")).unwrap();
        let mut reader = RecordingReader::open(file.path()).unwrap();
        assert_eq!(drain(&mut reader), [(2, Some(5))]);
        std::fs::write(&file, new).unwrap();
        assert!(
            reader
                .next()
                .unwrap_err()
                .to_string()
                .contains("truncated or overwritten")
        );
    }
}

#[tokio::test]
async fn an_existing_file_is_never_overwritten() {
    let dir = tempfile::tempdir().unwrap();
    let wanted = dir.path().join("ci.jsonl");
    std::fs::write(&wanted, "precious").unwrap();
    let recorder = recorder(&Destination::File(wanted.clone()));
    assert_eq!(recorder.path().unwrap(), dir.path().join("ci-2.jsonl"));
    assert_eq!(std::fs::read_to_string(wanted).unwrap(), "precious");
}

#[tokio::test(start_paused = true)]
async fn a_killed_recorder_shows_a_silence_to_within_a_second_or_five_percent() {
    let recorder = recorder(&Destination::Spool);
    let mut reader = RecordingReader::of(&recorder).unwrap();
    let mut lines = 0;
    for silence in [7200, 30].map(Duration::from_secs) {
        recorder.record(EventSource::Stderr, "activity");
        let mut last = drain(&mut reader).pop().unwrap().1.unwrap();
        let start = last;
        let since = tokio::time::Instant::now();
        while since.elapsed() < silence {
            tokio::time::sleep(Duration::from_millis(333)).await;
            for (_, t) in drain(&mut reader) {
                last = t.unwrap();
                lines += 1;
            }
            let waited = since.elapsed().as_micros();
            assert!(
                waited - (last - start) <= (waited / 20).max(1_000_000),
                "after {waited}µs"
            );
        }
    }
    assert!(lines < 250, "{lines} alive events");
}
