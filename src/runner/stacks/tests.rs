use std::time::Duration;

use serde_json::json;

use super::programs::{ServerProgram, has_go_mark};
use super::{StackOptions, go, java, limits, node, python};
use crate::analysis::loaded::Recording;
use crate::analysis::model::Cursor;
use crate::analysis::timeline;
use crate::recording::FrameOrigin::{self, Framework, Library, Own, Runtime};
use crate::recording::sample::StdinUse;
use crate::recording::{
    ProcessStacks, RecordingReader, StackAction, StackRuntime, Stacks, ThreadStack,
};
use crate::testing::script;

fn origins(thread: &ThreadStack) -> Vec<FrameOrigin> {
    thread.frames.iter().map(|frame| frame.origin).collect()
}

fn top(thread: &ThreadStack) -> Option<String> {
    thread.top_own_frame().map(|frame| frame.short_label())
}

/// The threads of a py-spy dump, each given as its name and its files, innermost first.
fn python_threads(threads: &[(&str, &[&str])]) -> Vec<ThreadStack> {
    let mut dump = Vec::new();
    for (name, files) in threads {
        let frame = |file| json!({"name": "f", "filename": file, "line": 7});
        let frames: Vec<_> = files.iter().map(frame).collect();
        dump.push(json!({"thread_id": 1, "thread_name": name, "active": false, "frames": frames}));
    }
    python::parse(&json!(dump).to_string()).unwrap()
}

const EVENT_LOOP: &str = "/usr/lib/python3.12/asyncio/base_events.py";
const SOCKET: &str = "/usr/lib/python3.12/socket.py";
const HTTPX: &str = "/app/.venv/lib/python3.12/site-packages/httpx/_api.py";
const SDK: &str = "/app/.venv/lib/python3.12/site-packages/mcp/server.py";

#[test]
fn the_thread_and_the_frames_of_the_user_come_first() {
    let mut process = ProcessStacks {
        pid: 5,
        runtime: StackRuntime::Python,
        threads: python_threads(&[
            ("MainThread", &[EVENT_LOOP, "/app/mcp/main.py"]),
            ("worker", &[SOCKET, HTTPX, "/app/mcp/tools.py", SDK]),
        ]),
        ..ProcessStacks::default()
    };
    limits::sort_and_trim(&mut process);
    assert_eq!(
        origins(&process.threads[0]),
        [Runtime, Library, Own, Framework]
    );
    assert_eq!(top(&process.threads[0]).unwrap(), "f (tools.py:7)");
    // This frame only started the event loop.
    assert_eq!(top(&process.threads[1]), None);

    let stacks = Stacks {
        processes: vec![process],
        ..Stacks::default()
    };
    let block = timeline::stack_block(&stacks);
    let lines: Vec<_> = block.lines().take(4).collect();
    let socket = format!("    #0 f ({SOCKET}:7)");
    let own = "  * #2 f (/app/mcp/tools.py:7)";
    assert_eq!(lines, ["pid 5 (Python)", "  worker: waiting", own, &socket]);
}

#[test]
fn an_installed_python_server_is_own_code_but_its_runner_is_not() {
    let weather = "/c/lib/python3.12/site-packages/weather/main.py";
    let threads = python_threads(&[("MainThread", &[HTTPX, weather, "/c/bin/weather"])]);
    assert_eq!(origins(&threads[0]), [Library, Own, Runtime]);
    let threads = python_threads(&[("MainThread", &[HTTPX, SDK, "/c/bin/mcp"])]);
    assert_eq!(origins(&threads[0]), [Library, Framework, Runtime]);
    let windows = [r"C:\Python312\Lib\socket.py", r"C:\work\server.py"];
    assert_eq!(
        origins(&python_threads(&[("MainThread", &windows)])[0]),
        [Runtime, Own]
    );
    assert!(python::parse("Process 5: python").is_err());
}

#[test]
fn a_large_dump_is_cut_and_keeps_the_own_thread() {
    let mut threads = vec![("idle", &[SOCKET; 150][..]); 1000];
    threads.push(("stuck", &["/app/tools.py"]));
    let mut process = ProcessStacks {
        threads: python_threads(&threads),
        ..ProcessStacks::default()
    };
    limits::sort_and_trim(&mut process);
    assert_eq!(process.threads[0].name, "stuck");
    assert_eq!((process.threads.len(), process.omitted_threads), (5, 996));
    assert_eq!(process.threads[1].omitted_frames, 50);
}

#[test]
fn go_dumps_are_parsed_with_full_and_with_trimmed_paths() {
    for (standard, cache, own) in [("/go/src/", "/mod/", "/work/"), ("", "", "")] {
        let dump = format!(
            "goroutine 1 gp=0x1 m=nil [select]:\n\
             runtime.gopark(0x0?)\n\t{standard}runtime/proc.go:435 +0xce fp=0x1\n\
             github.com/mark3labs/mcp-go/server.Serve()\n\t{cache}github.com/mark3labs/mcp-go@v0.1.0/s.go:1\n\
             main.main()\n\t{own}shop/main.go:9 +0x1\n\n\
             goroutine 7 [IO wait, 2 minutes]:\n\
             net/http.(*Client).Do(...)\n\t{standard}net/http/client.go:587\n\
             example.com/db.Query({{0x1, 0x2}})\n\t{cache}example.com/db@v1.2.0/db.go:4 +0x1\n\
             shop/tools.(*Shop).Find(0xc0)\n\t{own}shop/tools/find.go:31 +0x1\n\
             created by main.main in goroutine 1\n\t{own}shop/main.go:8 +0x1\n\nrax    0xca\n"
        );
        let threads = go::parse(&dump);
        assert_eq!(origins(&threads[0]), [Runtime, Framework, Own]);
        assert_eq!(origins(&threads[1]), [Runtime, Library, Own]);
        assert_eq!(threads[1].state, "IO wait, 2 minutes");
        assert_eq!(
            top(&threads[1]).unwrap(),
            "shop/tools.(*Shop).Find (find.go:31)"
        );
    }
}

#[test]
fn a_java_dump_has_each_thread_with_frames_once() {
    let threads = java::parse(
        "12:\nFull thread dump:\n\n\
         \"worker \"1\"\" #21 prio=5\n   java.lang.Thread.State: BLOCKED (on object monitor)\n\
         \tat java.lang.Object.wait(java.base@21.0.1/Native Method)\n\
         \t- waiting to lock <0x1> (a java.lang.Object)\n\
         \tat okhttp3.Call.execute(Call.kt:5)\n\
         \tat shop.Tools.find(Tools.java:31)\n\n\
         \"VM Thread\" os_prio=0 runnable\n\n\
         Found one Java-level deadlock:\n\"worker\":\n\tat shop.Tools.find(Tools.java:31)\n",
    );
    assert_eq!(threads.len(), 1);
    assert_eq!(threads[0].name, "worker \"1\"");
    assert_eq!(threads[0].state, "BLOCKED (on object monitor)");
    assert_eq!(origins(&threads[0]), [Runtime, Library, Own]);
    assert_eq!(top(&threads[0]).unwrap(), "shop.Tools.find (Tools.java:31)");
}

#[test]
fn a_node_stack_starts_at_the_interrupted_code() {
    let inspected = |stack: &str| node::InspectedThread {
        stack: format!("Error\n    at <anonymous>:4:24\n    at <anonymous>:7:3\n{stack}"),
        resources: vec!["Timeout".to_owned()],
    };
    let busy = inspected(
        "    at parse (/n/node_modules/yaml/index.js:3:1)\n\
             at Array.map (<anonymous>)\n\
             at file:///n/node_modules/@shop/server/dist/find.js:31:9\n\
             at async run (/n/node_modules/@modelcontextprotocol/sdk/mcp.js:1:1)\n\
             at process.run (node:internal/process/task_queues:95:5)",
    );
    let thread = node::parse(&busy, "/n/node_modules/@shop/server/dist/index.js");
    assert_eq!(
        origins(&thread),
        [Library, Runtime, Own, Framework, Runtime]
    );
    assert_eq!(top(&thread).unwrap(), "<anonymous> (find.js:31)");

    let idle = node::parse(&inspected(""), "");
    assert_eq!(idle.frames, []);
    assert!(idle.state.contains("no JavaScript") && idle.state.contains("Timeout"));
}

#[test]
fn only_a_debugger_on_loopback_is_contacted() {
    assert!(node::loopback_address("ws://127.0.0.1:9229/id").is_some());
    for url in [
        "ws://192.0.2.1:9229/id",
        "ws://example.com:9229/id",
        "127.0.0.1:9229",
    ] {
        assert_eq!(node::loopback_address(url), None, "{url}");
    }
}

#[test]
fn launchers_and_helpers_are_not_the_server() {
    let program = |pid, parent, executable: &str, command: &[&str], stdin| ServerProgram {
        pid,
        parent: Some(parent),
        command: command.iter().map(|word| word.to_string()).collect(),
        executable: Some(executable.into()),
        stdin,
    };
    let open = Some(StdinUse::Open);
    let tree = [
        program(1, 0, "/bin/node", &["npm exec shop"], open),
        program(2, 1, "/bin/dash", &["sh", "-c", "shop"], open),
        program(3, 2, "/bin/node", &["node", "wrapper.js"], open),
        program(
            4,
            3,
            "/bin/node",
            &["node", "shop.js"],
            Some(StdinUse::Reading),
        ),
        program(5, 4, "/bin/node", &["node", "piped.js"], None),
        program(6, 4, "/bin/node", &["node", "inheriting.js"], open),
    ];
    let servers: Vec<_> = tree
        .iter()
        .filter(|program| program.runtime().is_some() && program.is_server(&tree))
        .map(|program| program.pid)
        .collect();
    assert_eq!(servers, [4]);
}

#[test]
fn a_go_program_is_known_by_its_header_and_not_by_a_mention() {
    let with_bytes_after_mark = |after: &[u8]| {
        let executable = [&[0; 32][..], b"\xff Go buildinf:", after].concat();
        has_go_mark(&executable[..])
    };
    assert!(with_bytes_after_mark(&[8, 2, 0, 0]));
    assert!(!with_bytes_after_mark(b"next string"));
}

fn recording(script: &str) -> Recording {
    let text = script::recording(script);
    Recording::read(
        "test",
        RecordingReader::from_bytes(text.as_bytes()).unwrap(),
    )
    .unwrap()
}

/// The times in the first 100 s at which stacks would be taken, in milliseconds.
fn due_times(script: &str, options: &StackOptions) -> Vec<u64> {
    let recording = recording(script);
    let session = recording.session();
    let mut times: Vec<u64> = Vec::new();
    for millis in (0..100_000).step_by(100) {
        let now = Duration::from_millis(millis);
        let view = session.at(Cursor {
            next_event: session.first_event_after(now),
            now,
            is_final: false,
        });
        if options.is_due(view, times.last().copied().map(Duration::from_millis)) {
            times.push(millis);
        }
    }
    times
}

#[test]
fn stacks_are_due_once_for_each_stall() {
    let usual = StackOptions::default();
    let cases: [(&str, &[u64]); 7] = [
        ("5900 server result 1 {}", &[]),
        ("", &[6000]),
        ("2000 client call 2 t", &[6000]),
        (
            "4000 server progress 1 1\n20000 server progress 1 2",
            &[9000, 25000],
        ),
        (r#"1000 client deadline "id":1,"ms":1000"#, &[1500]),
        (r#"1000 client deadline "id":1,"ms":60000"#, &[6000]),
        ("2000 server ask 9 roots/list", &[]),
    ];
    for (events, expected) in cases {
        let script = format!("legacy\n1000 client call 1 t\n{events}");
        assert_eq!(due_times(&script, &usual), expected, "{events}");
    }
    let short_handshake = StackOptions {
        connect_timeout: Some(Duration::from_secs(2)),
        ..usual
    };
    let script = "0 server spawn\n1 client ask 0 initialize {}";
    assert_eq!(due_times(script, &short_handshake), [1000]);
}

#[test]
fn a_server_is_not_ended_while_its_call_has_time() {
    let options = StackOptions {
        consent: vec![StackAction::GoQuit],
        connect_timeout: None,
    };
    let call = "legacy\n1000 client call 1 t";
    assert_eq!(due_times(call, &options), [31000]);
    let with_deadline = format!("{call}\n1000 client deadline \"id\":1,\"ms\":60000");
    assert_eq!(due_times(&with_deadline, &options), [59000]);
}

/// The message of `unanswered` for a call of `find-user`, with stacks at `millis`.
fn unanswered_message(millis: u64, functions: &[&str]) -> String {
    let thread = |function| json!({"frames": [{"function": function, "file": "/app/s.py", "line": 3, "origin": "own"}]});
    let threads: Vec<_> = functions.iter().map(thread).collect();
    let processes = json!([{"pid": 5, "runtime": "python", "threads": threads}]);
    let stacks = format!("{millis} recorder stacks \"processes\":{processes}");
    let call = "1000 client call 1 find-user";
    let events = if millis < 1000 {
        [&stacks, call]
    } else {
        [call, &stacks]
    };
    let script = format!("legacy\n{}\n30000 recorder end", events.join("\n"));
    let findings = recording(&script).findings();
    let finding = findings
        .iter()
        .find(|finding| finding.rule.0 == "unanswered");
    finding.unwrap().message.clone()
}

#[test]
fn a_finding_names_the_place_only_as_far_as_the_stacks_show_it() {
    let one = unanswered_message(6000, &["heartbeat", "find_user"]);
    assert!(
        one.ends_with("own code was at find_user (s.py:3)."),
        "{one}"
    );
    let several = unanswered_message(6000, &["heartbeat", "query"]);
    assert!(
        several.contains("heartbeat (s.py:3), query (s.py:3); "),
        "{several}"
    );
    let earlier = unanswered_message(500, &["find_user"]);
    assert!(!earlier.contains("s.py"), "{earlier}");
    let hostile = unanswered_message(6000, &["\u{1b}[2J"]);
    assert!(
        hostile.contains("s.py") && !hostile.contains('\u{1b}'),
        "{hostile}"
    );
}
