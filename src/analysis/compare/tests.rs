//! Tests of comparisons, and the helpers that they share.

mod calls;
mod links;
mod order;
mod sessions;
mod values;

use super::*;
use crate::analysis::loaded::Recording;
use crate::recording::RecordingReader;
use crate::testing::script;

/// Reads a recording that is written as a [`script`].
pub(crate) fn recording_of(name: &str, script: &str) -> Recording {
    let lines = script::recording(script);
    Recording::read(name, RecordingReader::from_bytes(lines.as_bytes()).unwrap()).unwrap()
}

/// A script of tool calls. Each line of `calls` is `TOOL ARGUMENTS => RESULT`.
pub(crate) fn conversation(calls: &str) -> String {
    let mut script = String::new();
    for (id, line) in calls.lines().enumerate() {
        let (tool, rest) = line.trim().split_once(' ').unwrap();
        let (arguments, result) = rest.split_once(" => ").unwrap();
        let [arguments, result] = [arguments, result].map(|json| json.replace(' ', "␣"));
        script += &format!(
            "{id} client ask {id} tools/call {{\"name\":\"{tool}\",\"arguments\":{arguments}}}
            {id} server result {id} {result}\n"
        );
    }
    script
}

fn ignoring(patterns: &[&str]) -> IgnoredPaths {
    patterns
        .iter()
        .map(|pattern| pattern.parse().unwrap())
        .collect()
}

/// This run and [`AFTER`] differ in the server, its tools, results, times and findings.
pub(crate) const BEFORE: &str = r#"
    0 client ask 1 initialize {"protocolVersion":"2025-11-25"}
    9 server result 1 {"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"reports","version":"1.4.0"}}
    9 client notify initialized {}
    10 client ask 2 tools/list
    12 server result 2 {"tools":[{"name":"old","inputSchema":{"type":"object"}},{"name":"sum","description":"Adds.","inputSchema":{"type":"object","required":[]}}]}
    20 client call 3 sum
    22 server result 3 {"content":[{"type":"text","text":"{\"sum\":3,\"unit\":\"kg\"}"},{"type":"text","text":"one\ntwo\nthree"}]}
    30 client call 4 report
    50 server result 4 {"content":[]}
    60 client call 5 stall
    20000 recorder end"#;
pub(crate) const AFTER: &str = r#"
    0 client ask 1 initialize {"protocolVersion":"2025-11-25"}
    9 server result 1 {"protocolVersion":"2025-11-25","capabilities":{"tools":{},"logging":{}},"serverInfo":{"name":"reports","version":"1.5.0"}}
    9 client notify initialized {}
    10 client ask 2 tools/list
    12 server result 2 {"tools":[{"name":"sum","description":"Sums.","inputSchema":{"type":"object","required":["a"]}},{"name":"new","inputSchema":{"type":"object"}}]}
    20 client call 3 sum
    22 server result 3 {"content":[{"type":"text","text":"{\"unit\":\"kg\",\"sum\":4}"},{"type":"text","text":"one\n2\u001b\nthree"}]}
    30 client call 4 report
    900 server result 4 {"content":[]}
    910 client call 5 stall
    915 server result 5 {"content":[]}
    920 recorder end"#;
