//! How stderr is split into blocks, and which call a block belongs to.

use serde_json::json;

use crate::analysis::loaded::Recording;
use crate::analysis::model::{CallId, RowKind};
use crate::analysis::timeline::EventSummary;
use crate::analysis::timeline::filter::RowFilter;
use crate::protocol::LogSeverity;
use crate::recording::RecordingReader;
use crate::testing::script;

fn read(text: &str) -> Recording {
    let reader = RecordingReader::from_bytes(text.as_bytes()).unwrap();
    Recording::read("", reader).unwrap()
}

/// A recording in which all lines of `log` come at once.
fn recording_of(log: &str) -> Recording {
    let mut text = script::recording("0 server spawn");
    for line in log.lines() {
        text += &format!("{}\n", json!({ "t": 1, "from": "stderr", "text": line }));
    }
    read(&text)
}

/// Each block as its number of lines and its headline. `!` marks an error.
fn blocks_of(log: &str) -> Vec<String> {
    let recording = recording_of(log);
    let view = recording.view();
    let rows = view.rows().iter().filter(|row| row.kind == RowKind::Event);
    rows.filter_map(|row| view.stderr_block(row.event))
        .map(|block| {
            let headline = block.headline(recording.payloads());
            let is_error = headline.severity == LogSeverity::Error;
            let mark = if is_error { "!" } else { "" };
            format!("{}{mark} {}", block.lines.len(), headline.text)
        })
        .collect()
}

const PYTHON_FRAME: &str = "Traceback (most recent call last):\n  File \"a.py\", line 1, in f\n    g(\"error: x\")\n    ^^^";

#[test]
fn a_trace_is_one_block_between_ordinary_lines() {
    let cases = [
        (
            format!("ERROR:app:failed\n{PYTHON_FRAME}\nshop.OutOfStock: pears"),
            "6! shop.OutOfStock: pears",
        ),
        (
            format!(
                "{PYTHON_FRAME}\nKeyError: 'a'\n\nThe above exception was the direct cause of the \
                 following exception:\n\n{PYTHON_FRAME}\nToolError: Error executing tool f"
            ),
            "13! KeyError: 'a'",
        ),
        (
            format!(
                "{PYTHON_FRAME}\nKeyError: 'a'\n\nDuring handling of the above exception, another \
                 exception occurred:\n\n{PYTHON_FRAME}\nOSError: full"
            ),
            "13! OSError: full",
        ),
        (
            "  + Exception Group Traceback (most recent call last):\n  | ExceptionGroup: x (1 sub-exception)\n  +-+--- 1 ---\n    | Traceback (most recent call last):\n    |   File \"a.py\", line 2, in f\n    | ValueError: bad\n    +---".into(),
            "7! ValueError: bad",
        ),
        (
            "[01/02/26 10:00:00] ERROR    Tool failed   a.py:3\n      ╭─ Traceback (most recent call last) ─╮\n      │ ERROR = 1 │\n      ╰───╯\n      KeyError: 'a'".into(),
            "5! KeyError: 'a'",
        ),
        (
            "file:///a.js:3\nrun(x);\n^\n\nTypeError: fetch failed\n    at f (a.js:1:1) {\n  [cause]: Error: connect ECONNREFUSED\n      at g (b.js:1:1)\n}\n\nNode.js v22.1.0".into(),
            "11! [cause]: Error: connect ECONNREFUSED",
        ),
        (
            "panic: nil map\n[signal SIGSEGV: x]\n\ngoroutine 1 [running]:\nmain.(*S[...]).run(0x1, {0x2})\n\t/a/main.go:5 +0x1d\ncreated by main.main in goroutine 1\nexit status 2".into(),
            "8! panic: nil map",
        ),
        (
            "thread 'main' panicked at src/main.rs:2:5:\nno config\nstack backtrace:\n   0: app::main\n             at ./src/main.rs:2:5\nnote: Some details are omitted".into(),
            "6! thread 'main' panicked at src/main.rs:2:5: no config",
        ),
        (
            "10:00:00 ERROR a.B - failed\na.StartException: failed\n\tat a.B.c(B.java:1)\nCaused by: java.net.BindException: in use\n\t... 3 more".into(),
            "5! Caused by: java.net.BindException: in use",
        ),
    ];
    for (trace, block) in cases {
        let blocks = blocks_of(&format!("loading\n{trace}\nready"));
        assert_eq!(blocks, ["1 loading", block, "1 ready"], "{trace}");
    }
}

#[test]
fn each_log_line_and_each_error_keeps_its_own_block() {
    let log = "ERROR no disk\n    INFO retrying\nError: a\nError: b\n42\nWARN slow";
    assert_eq!(blocks_of(log).len(), 6);
    let twice = format!("{PYTHON_FRAME}\nKeyError: 1\n{PYTHON_FRAME}\nKeyError: 2");
    assert_eq!(blocks_of(&twice), ["5! KeyError: 1", "5! KeyError: 2"]);
}

#[test]
fn a_flood_is_folded_but_not_the_problems_in_it() {
    let flood = "row\n".repeat(50);
    let blocks = blocks_of(&format!("{flood}WARNING slow\n{flood}ERROR no disk"));
    assert_eq!(blocks[4..7], ["1 row", "45 row", "1 WARNING slow"]);
    assert_eq!(blocks[12..], ["45 row", "1! ERROR no disk"]);
}

#[test]
fn a_blocks_row_shows_the_error_and_matches_each_line() {
    let recording = recording_of(&format!("{PYTHON_FRAME}\nKeyError: 1"));
    let view = recording.view();
    let row = *view.rows().last().unwrap();
    let summary = EventSummary::of_row(&view, recording.payloads(), row.event);
    assert_eq!(summary.title, "stderr, 5 lines");
    assert_eq!(summary.excerpt, "KeyError: 1");
    let filter = RowFilter::parse("a.py keyerror").unwrap();
    assert!(filter.matches(row, &view, recording.payloads()));
    assert_eq!(view.session().row_showing(view.stderr()[3]), row);
}

#[test]
fn a_block_belongs_to_the_call_that_it_is_about() {
    let recording = read(&script::recording(
        "0 server spawn
         1000 client call 1 slow
         1100 stderr text working
         3000 client call 2 price
         3010 stderr text looking up
         3020 server error 2
         3021 client call 3 stock
         3022 stderr text ERROR in price
         3030 server result 3 {}
         6000 server result 1 {}
         6010 client call 4 stock
         6020 server result 4 {}
         6021 stderr text counted
         9000 stderr text idle",
    ));
    let stderr_of = |index| {
        let payloads = recording.payloads();
        let stderr = recording
            .view()
            .stderr_of(CallId::from_index(index), payloads);
        let texts = stderr.blocks.iter().map(|block| block.text(payloads));
        texts.collect::<Vec<_>>()
    };
    assert_eq!(stderr_of(0), ["working"]);
    assert_eq!(stderr_of(1), ["looking up", "ERROR in price"]);
    assert!(stderr_of(2).is_empty());
    assert_eq!(stderr_of(3), ["counted"]);
}

#[test]
fn a_failed_call_does_not_get_the_lines_of_later_calls() {
    let recording = read(&script::recording(
        "0 server spawn
         1000 client call 1 price
         1010 server error 1
         1020 client call 2 stock
         1030 server result 2 {}
         1031 stderr text counted
         1032 stderr text ERROR late
         1040 client call 3 order
         1050 server error 3
         1051 stderr text ERROR no cart",
    ));
    let payloads = recording.payloads();
    let stderr = recording.view().stderr_of(CallId::FIRST, payloads);
    let texts = stderr.blocks.iter().map(|block| block.text(payloads));
    assert_eq!(Vec::from_iter(texts), ["ERROR late"]);
}
