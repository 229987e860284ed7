//! Tests of the limits on archives, and of what holds for all importers.

use std::io::Write as _;

use flate2::{Compression, write::GzEncoder};
use proptest::prelude::*;
use zip::{ZipWriter, write::SimpleFileOptions};

use super::SessionSearch;
use super::formats::import;
use super::quota::ArchiveLimits;
use crate::analysis::diagnosis::Severity;
use crate::analysis::loaded::Recording;

const SAMPLES: [&str; 9] = [
    include_str!("../../../tests/samples/foreign/claude-desktop.log"),
    include_str!("../../../tests/samples/foreign/mcpsnoop.jsonl"),
    include_str!("../../../tests/samples/foreign/mcp-recorder.json"),
    include_str!("../../../tests/samples/foreign/vscode.log"),
    include_str!("../../../tests/samples/foreign/inspector.json"),
    include_str!("../../../tests/samples/foreign/bare.jsonl"),
    include_str!("../../../tests/samples/foreign/claude-code-debug.txt"),
    include_str!("../../../tests/samples/foreign/claude-code.jsonl"),
    include_str!("../../../tests/samples/foreign/inspector-network.json"),
];

/// The errors for an archive of this many recordings, each of which unpacks to 1 MB.
fn problems(entries: usize, limits: ArchiveLimits) -> Vec<String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut archive = ZipWriter::new(file.as_file());
    for entry in 0..entries {
        archive
            .start_file(entry, SimpleFileOptions::default())
            .unwrap();
        let mut packed = GzEncoder::new(&mut archive, Compression::fast());
        write!(packed, "{{\"mcptick\":1}}\n{}", " ".repeat(1_000_000)).unwrap();
        packed.finish().unwrap();
    }
    archive.finish().unwrap();
    let mut search = SessionSearch::new(file.path());
    search.limits = limits;
    search
        .filter_map(Result::err)
        .map(|problem| problem.error.to_string())
        .collect()
}

#[test]
fn all_entries_of_an_archive_share_its_limits() {
    let small = ArchiveLimits {
        bytes: 2_500_000,
        ..ArchiveLimits::default()
    };
    assert!(problems(2, small).is_empty());
    assert!(matches!(&*problems(5, small), [only] if only.contains("unpacks to more than")));
    let few = ArchiveLimits {
        entries: 2,
        ..ArchiveLimits::default()
    };
    assert!(matches!(&*problems(3, few), [only] if only.contains("more than 2 entries")));
}

#[test]
fn credentials_in_a_command_or_url_are_masked() {
    for sample in &SAMPLES[..3] {
        let target = import(sample, true).unwrap()[0].header().target().unwrap();
        assert!(
            target.contains("redacted") && !target.contains("hunter2"),
            "{target}"
        );
    }
}

/// For each session in `text`: its name, the outcomes of its calls, and its findings.
fn describe(text: &str) -> Vec<String> {
    let mut sessions = Vec::new();
    for reader in import(text, true).unwrap() {
        let name = reader.header().name.clone().unwrap_or_default();
        let recording = Recording::read("", reader).unwrap();
        let view = recording.view();
        let calls = view.next_call().all_before();
        let outcomes: Vec<_> = calls.map(|call| view.status(call).outcome).collect();
        let mut text = format!("{name} {outcomes:?}");
        for finding in recording.findings() {
            text += &format!("\n  {}", finding.rule);
            if finding.severity == Severity::Error {
                text += &format!(": {}", finding.message);
            }
        }
        sessions.push(text);
    }
    sessions
}

#[test]
fn claude_codes_debug_log_gives_a_session_for_each_server() {
    insta::assert_snapshot!(describe(SAMPLES[6]).join("\n"));
    assert_eq!(
        describe(&SAMPLES[6].replace('\n', "\r\n")),
        describe(SAMPLES[6])
    );
}

#[test]
fn claude_codes_log_of_one_server_is_read_as_lines_or_as_an_array() {
    insta::assert_snapshot!(describe(SAMPLES[7]).join("\n"));
    let array = format!("[{}]", SAMPLES[7].trim().replace('\n', ",\n"));
    assert_eq!(describe(&array), describe(SAMPLES[7]));
}

#[test]
fn a_timeout_in_claude_codes_log_may_be_that_of_the_response_headers() {
    let log = r#"
2026-11-05T10:00:00.000Z [DEBUG] MCP server "web": Initializing HTTP transport to http://localhost/
2026-11-05T10:00:00.000Z [DEBUG] MCP server "web": Starting connection with timeout of 30000ms
2026-11-05T10:00:00.100Z [DEBUG] MCP server "web": Successfully connected (transport: http) in 100ms
2026-11-05T10:00:01.000Z [DEBUG] MCP server "web": Calling MCP tool: slow
2026-11-05T10:01:01.010Z [DEBUG] MCP server "web": Tool 'slow' failed after 60s: The operation timed out.
"#;
    let session = &describe(log)[0];
    assert!(
        session.contains("60s for the response headers"),
        "{session}"
    );
}

#[test]
fn the_inspectors_network_export_shows_http_errors() {
    insta::assert_snapshot!(describe(SAMPLES[8]).join("\n"));
}

#[test]
fn no_credential_of_a_url_a_header_or_a_login_is_imported() {
    for sample in [SAMPLES[6], SAMPLES[8]] {
        for reader in import(sample, true).unwrap() {
            let mut text = format!("{:?}", reader.header()).into_bytes();
            let recording = Recording::read("", reader).unwrap();
            for event in recording.session().next_event().all_before() {
                text.extend(recording.payloads().line(event).unwrap());
            }
            assert!(!String::from_utf8_lossy(&text).contains("hunter2"));
        }
    }
}

proptest! {
    #[test]
    fn no_edit_of_a_sample_causes_a_panic(
        sample in prop::sample::select(&SAMPLES[..]),
        edits in prop::collection::vec((any::<prop::sample::Index>(), 0..200_usize, r#"[{}\[\]"\n 0-9é:,-]{0,3}"#), 1..5),
    ) {
        let mut text = sample.to_owned();
        for (start, len, new) in edits {
            let start = text.floor_char_boundary(start.index(text.len() + 1));
            text.replace_range(start..text.floor_char_boundary(start + len), &new);
        }
        for reader in import(&text, true).into_iter().flatten() {
            let recording = Recording::read("", reader).unwrap();
            for event in recording.findings().into_iter().flat_map(|finding| finding.events) {
                let line = recording.session().event(event).location.line as usize;
                prop_assert!((1..=text.lines().count()).contains(&line));
            }
        }
    }
}
