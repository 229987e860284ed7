//! The one way to write a recording in a test. The tests in `tests/` include this file too.
//!
//! A script has one event on each line: `MILLISECONDS FROM WHAT`. `FROM` is `client`, `server`,
//! `stderr` or `recorder`, and `client@3` means HTTP exchange 3. Words are separated by spaces, so
//! write `␣` for a space inside JSON.
//!
//! | `WHAT` | The event |
//! |---|---|
//! | `call ID TOOL` | A `tools/call` whose progress token is its id |
//! | `ask ID METHOD [PARAMS]` | Any request |
//! | `result ID RESULT`, `error ID`, `fail ID CODE MESSAGE` | A response |
//! | `cancel ID`, `progress TOKEN DONE`, `ack ID`, `notify NAME PARAMS` | A notification |
//! | `msg JSON` | A message or batch as it is written |
//! | `text WORDS…` | A line that is not JSON |
//! | `POST`, `GET` or `DELETE`, then `NAME=VALUE…` | The head of an HTTP request |
//! | `status CODE NAME=VALUE…` | The head of an HTTP response |
//! | `tree MEMBERS…` | A sample. Members with a `pid` are a process, by default a sleeping child of the root, pid 100. Others belong to the sample |
//! | `EVENT [MEMBERS]`, such as `exit "code":1` | Any event without a payload |
//! | `raw MEMBERS` | Anything else |
//!
//! Three lines have no time. `legacy` and `modern CLIENT_NAME` stand for a server's start and the
//! handshake, up to 9 ms. `header MEMBERS` adds to the header. See also [`ABBREVIATIONS`].

use serde_json::{Map, Value, json};

/// Words that stand for common pieces of JSON. Each may use those after it.
const ABBREVIATIONS: [(&str, &str); 5] = [
    (
        "$INITIALIZED",
        r#""protocolVersion":"2025-11-25","capabilities":{"tools":{}},$SERVER"#,
    ),
    ("$SERVER", r#""serverInfo":{"name":"s","version":"1"}"#),
    (
        "$META",
        r#""_meta":{"$IO/protocolVersion":"2026-07-28","$IO/clientCapabilities":{}}"#,
    ),
    (
        "$CACHED",
        r#""resultType":"complete","ttlMs":0,"cacheScope":"private""#,
    ),
    ("$IO", "io.modelcontextprotocol"),
];

const LEGACY_START: &str = r#"
    0 server spawn
    1 client ask 0 initialize {"protocolVersion":"2025-11-25"}
    9 server result 0 {"protocolVersion":"2025-11-25","capabilities":{"tools":{"listChanged":true}},$SERVER}
    9 client notify initialized {}"#;

const MODERN_START: &str = r#"
    0 server spawn
    1 client ask 0 server/discover {"clientInfo":{"name":"CLIENT_NAME"},$META}
    9 server result 0 {$CACHED,"supportedVersions":["2026-07-28"],"capabilities":{"tools":{"listChanged":true}}}"#;

/// A whole recording. By default a proxy made it, over HTTP if the script has an HTTP exchange.
pub(crate) fn recording(script: &str) -> String {
    let mut header = json!({ "mcptick": 1, "mode": "proxy", "transport": "stdio" });
    if script.contains("client@") {
        header["transport"] = "http".into();
    }
    for line in script.lines() {
        if let Some(members) = line.trim().strip_prefix("header ") {
            let object = format!("{{{}}}", members.replace('␣', " "));
            let members: Map<_, _> = serde_json::from_str(&object).expect(line);
            for (key, value) in members {
                header[key] = value;
            }
        }
    }
    format!("{header}\n{}", events(script))
}

/// The lines of a recording after its header.
pub(crate) fn events(script: &str) -> String {
    let mut lines = String::new();
    for line in script.lines() {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            [] | ["header", ..] => {}
            ["legacy"] => lines += &events(LEGACY_START),
            ["modern", client] => lines += &events(&MODERN_START.replace("CLIENT_NAME", client)),
            [millis, from, ref what @ ..] => {
                let micros = millis.parse::<u64>().expect(line) * 1000;
                let (from, exchange_number) = from.split_once('@').unwrap_or((from, "null"));
                let members = event_members(what);
                lines += &format!(
                    "{{\"t\":{micros},\"from\":\"{from}\",\"conn\":{exchange_number},{members}}}\n"
                );
            }
            _ => panic!("bad script line: {line}"),
        }
    }
    for (abbreviation, meaning) in ABBREVIATIONS {
        lines = lines.replace(abbreviation, meaning);
    }
    lines.replace('␣', " ")
}

/// The JSON members of an event, without braces, for the `WHAT` of a script's line.
fn event_members(what: &[&str]) -> String {
    match *what {
        ["call", id, tool] => message(&format!(
            r#""id":{id},"method":"tools/call","params":{{"name":"{tool}","_meta":{{"progressToken":{id}}}}}"#
        )),
        ["ask", id, method] => message(&format!(r#""id":{id},"method":"{method}""#)),
        ["ask", id, method, params] => message(&format!(
            r#""id":{id},"method":"{method}","params":{params}"#
        )),
        ["result", id, result] => message(&format!(r#""id":{id},"result":{result}"#)),
        ["error", id] => event_members(&["fail", id, "-1", "no"]),
        ["fail", id, code, text] => message(&format!(
            r#""id":{id},"error":{{"code":{code},"message":"{text}"}}"#
        )),
        ["cancel", id] => notification("cancelled", &format!(r#"{{"requestId":{id}}}"#)),
        ["progress", token, done] => notification(
            "progress",
            &format!(r#"{{"progressToken":{token},"progress":{done},"total":5}}"#),
        ),
        ["ack", id] => notification(
            "subscriptions/acknowledged",
            &format!(
                r#"{{"notifications":{{"toolsListChanged":true}},"_meta":{{"$IO/subscriptionId":{id}}}}}"#
            ),
        ),
        ["notify", name, params] => notification(name, params),
        ["msg", json] => format!(r#""msg":{json}"#),
        ["text", ref words @ ..] => format!(r#""text":"{}""#, words.join(" ")),
        [method @ ("POST" | "GET" | "DELETE"), ref pairs @ ..] => {
            format!(
                r#""event":"http","method":"{method}","headers":{}"#,
                headers(pairs)
            )
        }
        ["status", code, ref pairs @ ..] => {
            format!(
                r#""event":"http","status":{code},"headers":{}"#,
                headers(pairs)
            )
        }
        ["tree", ref words @ ..] => sample(words),
        ["raw", members] => members.to_owned(),
        [event] => format!(r#""event":"{event}""#),
        [event, members] => format!(r#""event":"{event}",{members}"#),
        _ => panic!("bad script line: {what:?}"),
    }
}

fn sample(words: &[&str]) -> String {
    let mut sample = json!({ "event": "sample", "root": 100 });
    let mut processes = Vec::new();
    for word in words {
        let members: Map<_, _> = serde_json::from_str(&format!("{{{word}}}")).expect(word);
        let target = if let Some(pid) = members.get("pid") {
            let parent = if pid == 100 { 1 } else { 100 };
            let defaults = json!({ "parent": parent, "started": 0, "state": "sleeping", "command": ["server"] });
            processes.push(defaults);
            processes.last_mut().expect(word)
        } else {
            &mut sample
        };
        for (key, value) in members {
            target[key] = value;
        }
    }
    sample["processes"] = processes.into();
    let object = sample.to_string();
    object[1..object.len() - 1].to_owned()
}

fn message(members: &str) -> String {
    format!(r#""msg":{{"jsonrpc":"2.0",{members}}}"#)
}

fn notification(name: &str, params: &str) -> String {
    message(&format!(
        r#""method":"notifications/{name}","params":{params}"#
    ))
}

fn headers(pairs: &[&str]) -> Value {
    pairs
        .iter()
        .map(|pair| json!(pair.split_once('=').expect("NAME=VALUE")))
        .collect()
}
