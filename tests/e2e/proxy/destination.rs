//! Where the recording goes, and that the traffic goes on when it can't.

use std::collections::BTreeSet;
use std::fs;

use super::pings;
use crate::support::{Host, MCPTICK, Recording, Sandbox, assert_mentions};

#[test]
fn a_failure_to_record_warns_once_and_the_traffic_goes_on() {
    // Permissions would not stop root, but a size limit and a file in place of a directory do.
    for (setup, flags, warning) in [
        ("ulimit -f 8", "", "recording stopped"),
        ("ulimit -f 0", "", "cannot record"),
        ("touch data", "", "cannot record"),
        (
            "touch file",
            "--record file/a.jsonl",
            "cannot record to file/a.jsonl",
        ),
    ] {
        let sandbox = Sandbox::new();
        let mut command = sandbox.program("sh");
        command.args([
            "-c",
            &format!("{setup}; exec \"$0\" proxy {flags} -- cat"),
            MCPTICK,
        ]);
        let mut host = Host::start(command);
        host.send_in_background(pings(10_000));
        assert!(
            host.stdout().rest() == pings(10_000).as_bytes(),
            "{setup}: {}",
            host.wait()
        );
        let stderr = host.disconnect();
        assert_eq!(stderr.lines().count(), 1, "{setup}: {stderr}");
        assert_mentions(&stderr, &[warning, "goes on unrecorded"]);
    }
}

#[test]
fn parallel_proxies_get_a_file_each_and_overwrite_nothing() {
    for (flags, directory) in [
        ("", "data/recordings"),
        ("--record old", "old"),
        ("--record new/", "new"),
        ("--record new/a.jsonl", "new"),
        ("--record old/taken.jsonl", "old"),
    ] {
        let sandbox = Sandbox::new();
        fs::create_dir(sandbox.path("old")).unwrap();
        sandbox.write("old/taken.jsonl", "mine");
        let lines = ["a\n", "b\n", "c\n", "d\n"];
        let hosts = lines.map(|_| sandbox.start_on_pipes(&format!("proxy {flags} -- cat")));
        for (mut host, line) in hosts.into_iter().zip(lines) {
            host.send(line);
            assert_eq!(host.stdout().line(), line);
            host.disconnect();
        }

        let files = fs::read_dir(sandbox.path(directory))
            .unwrap()
            .map(|entry| entry.unwrap().path());
        let recorded: BTreeSet<_> = files
            .filter(|path| !path.ends_with("taken.jsonl"))
            .map(|path| Recording::read(&path).stream("client"))
            .collect();
        assert_eq!(recorded, lines.map(Vec::from).into(), "{flags}");
        assert_eq!(fs::read(sandbox.path("old/taken.jsonl")).unwrap(), b"mine");
    }
}

#[test]
fn a_secret_variable_that_the_host_expanded_is_not_recorded() {
    let sandbox = Sandbox::new()
        .with_env("REPORTS_API_KEY", "blue-horse")
        .with_env("REGION", "north-east");
    sandbox
        .run("proxy -- true -k=blue-horse north-east")
        .succeeds();
    let command = sandbox.recording().header()["command"].clone();
    assert!(
        command[1].as_str().unwrap().starts_with("-k=[redacted"),
        "{command}"
    );
    assert_eq!(command[2], "north-east");
}
