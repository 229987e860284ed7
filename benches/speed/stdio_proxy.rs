//! The stdio proxy against a relay that only appends to a file, both in front of an echoing server.

use std::fs::{self, File};
use std::io::{self, BufRead as _, BufReader, Read, Write};
use std::os::fd::AsFd;
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout};
use std::time::Instant;

use crate::figure::{self, Goal, in_turns, median};
use crate::process;

const MESSAGE_SIZE: usize = 200;
const ROUND_TRIPS: usize = 20_000;
const PIPELINED: usize = 500_000;

#[derive(Clone, Copy)]
enum Middle {
    Relay,
    Proxy,
}

pub(crate) fn run() -> io::Result<()> {
    let times = process::on_one_core(|| compare(round_trip))?;
    figure::ratio(
        "stdio proxy, round trip on one core, µs",
        times,
        "relay",
        Goal::AtMost(0.98),
    );
    let rates = compare(throughput)?;
    figure::ratio(
        "stdio proxy, pipelined calls a second",
        rates,
        "relay",
        Goal::AtLeast(0.42),
    );
    let rates = process::on_one_core(|| compare(throughput))?;
    figure::ratio(
        "stdio proxy, the same on one core",
        rates,
        "relay",
        Goal::AtLeast(0.42),
    );
    figure::amount(
        "stdio proxy, MiB",
        compare(peak_memory)?[0],
        Goal::AtMost(12.0),
    );
    Ok(())
}

fn compare(measure: fn(&mut Rig) -> io::Result<(f64, usize)>) -> io::Result<[f64; 2]> {
    in_turns(7, [Middle::Proxy, Middle::Relay], |middle| {
        let directory = tempfile::tempdir()?;
        let log = directory.path().join("log.jsonl");
        let mut rig = Rig::start(*middle, directory.path(), &log)?;
        let (figure, calls) = measure(&mut rig)?;
        drop(rig.input);
        rig.child.wait()?;
        // The relay appends chunks, which may interleave, so only the proxy's frames can be counted.
        if let Middle::Proxy = middle {
            process::assert_recorded(&fs::read(&log)?, calls);
        }
        Ok(figure)
    })
}

fn round_trip(rig: &mut Rig) -> io::Result<(f64, usize)> {
    let message = message();
    let mut answer = Vec::new();
    let mut times = Vec::new();
    for _ in 0..ROUND_TRIPS {
        let started = Instant::now();
        rig.input.write_all(&message)?;
        rig.output.read_until(b'\n', &mut answer)?;
        times.push(started.elapsed().as_secs_f64() * 1e6);
        answer.clear();
    }
    Ok((median(times), ROUND_TRIPS))
}

fn throughput(Rig { input, output, .. }: &mut Rig) -> io::Result<(f64, usize)> {
    let all = message().repeat(PIPELINED);
    let started = Instant::now();
    std::thread::scope(|scope| {
        scope.spawn(|| input.write_all(&all));
        io::copy(&mut output.take(all.len() as u64), &mut io::sink())
    })?;
    Ok((
        PIPELINED as f64 / started.elapsed().as_secs_f64(),
        PIPELINED,
    ))
}

fn peak_memory(rig: &mut Rig) -> io::Result<(f64, usize)> {
    let (_, calls) = throughput(rig)?;
    Ok((process::peak_memory(rig.child.id())?, calls))
}

fn message() -> Vec<u8> {
    let start = r#"{"jsonrpc":"2.0","id":12345,"method":"tools/call","params":{"name":"echo","arguments":{"text":""#;
    format!("{start:x<width$}\"}}}}}}\n", width = MESSAGE_SIZE - 5).into_bytes()
}

struct Rig {
    child: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
}

impl Rig {
    fn start(middle: Middle, home: &Path, log: &Path) -> io::Result<Self> {
        let mut relay = process::playing("relay")?;
        let mut proxy = process::mcptick(home);
        let command = match middle {
            Middle::Relay => relay.arg(log),
            Middle::Proxy => process::targeting(
                proxy.args(["proxy", "--record"]).arg(log),
                &process::playing("echo")?,
            ),
        };
        let (child, input, output) = process::piped(command)?;
        Ok(Self {
            child,
            input,
            output: BufReader::with_capacity(64 << 10, output),
        })
    }
}

pub(crate) fn echo() -> io::Result<()> {
    copy(unbuffered(io::stdin())?, unbuffered(io::stdout())?, None)
}

pub(crate) fn relay(log: &Path) -> io::Result<()> {
    let log = File::options().append(true).create(true).open(log)?;
    let (mut child, input, output) = process::piped(&mut process::playing("echo")?)?;
    std::thread::scope(|scope| {
        scope.spawn(|| copy(unbuffered(io::stdin())?, input, Some(&log)));
        copy(output, unbuffered(io::stdout())?, Some(&log))
    })?;
    child.wait().map(drop)
}

fn copy(mut from: impl Read, mut to: impl Write, mut log: Option<&File>) -> io::Result<()> {
    let mut buffer = vec![0; 64 << 10];
    while let read @ 1.. = from.read(&mut buffer)? {
        if let Some(log) = &mut log {
            log.write_all(&buffer[..read])?;
        }
        to.write_all(&buffer[..read])?;
    }
    Ok(())
}

fn unbuffered(stream: impl AsFd) -> io::Result<File> {
    stream.as_fd().try_clone_to_owned().map(File::from)
}
