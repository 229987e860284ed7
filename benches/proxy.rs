//! The stdio proxy against a relay that only appends to a file: `cargo bench --bench proxy`.
//!
//! This program also plays that relay, and the echoing server behind both.

use std::fs::{self, File};
use std::io::{self, BufRead as _, BufReader, Read, Write};
use std::os::fd::AsFd;
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::time::Instant;

const MESSAGE_SIZE: usize = 200;
const ROUND_TRIPS: usize = 20_000;
const PIPELINED: usize = 500_000;
/// The two contenders take turns, and each figure is the median of so many runs.
const RUNS: usize = 7;

#[derive(Clone, Copy)]
enum Middle {
    Relay,
    Proxy,
}

fn main() -> io::Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["echo"] => copy(unbuffered(io::stdin())?, unbuffered(io::stdout())?, None),
        ["relay", log] => relay(log.as_ref()),
        _ => report(),
    }
}

fn report() -> io::Result<()> {
    let [relay, proxy] = compare(throughput)?;
    println!(
        "pipelined calls a second    relay {relay:>9.0}  proxy {proxy:>9.0}  ratio {:.2}",
        proxy / relay
    );
    let [relay, proxy] = compare(peak_memory)?;
    println!("peak memory, MiB            relay {relay:>9.1}  proxy {proxy:>9.1}");
    pin_to_one_core()?;
    let [relay, proxy] = compare(round_trip)?;
    println!(
        "round trip on one core, µs  relay {relay:>9.1}  proxy {proxy:>9.1}  ratio {:.2}",
        proxy / relay
    );
    let [relay, proxy] = compare(throughput)?;
    println!(
        "pipelined, on one core      relay {relay:>9.0}  proxy {proxy:>9.0}  ratio {:.2}",
        proxy / relay
    );
    Ok(())
}

fn compare(measure: fn(&mut Rig) -> io::Result<(f64, usize)>) -> io::Result<[f64; 2]> {
    let mut figures = [Vec::new(), Vec::new()];
    for middle in [Middle::Relay, Middle::Proxy].into_iter().cycle().take(2 * RUNS) {
        let directory = tempfile::tempdir()?;
        let log = directory.path().join("log.jsonl");
        let mut rig = Rig::start(middle, &log)?;
        let (figure, calls) = measure(&mut rig)?;
        drop(rig.input);
        rig.child.wait()?;
        // The relay appends chunks, which may interleave, so only the proxy's frames can be counted.
        if let Middle::Proxy = middle {
            let frames = memchr::memmem::find_iter(&fs::read(&log)?, r#""msg":{"jsonrpc""#).count();
            assert_eq!(frames, 2 * calls, "every frame must be recorded");
        }
        figures[middle as usize].push(figure);
    }
    Ok(figures.map(median))
}

fn median(mut figures: Vec<f64>) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}

fn round_trip(rig: &mut Rig) -> io::Result<(f64, usize)> {
    let (message, mut answer, mut times) = (message(), Vec::new(), Vec::new());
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
    let (all, started) = (message().repeat(PIPELINED), Instant::now());
    std::thread::scope(|scope| {
        scope.spawn(|| input.write_all(&all));
        io::copy(&mut output.take(all.len() as u64), &mut io::sink())
    })?;
    Ok((PIPELINED as f64 / started.elapsed().as_secs_f64(), PIPELINED))
}

fn peak_memory(rig: &mut Rig) -> io::Result<(f64, usize)> {
    let (_, calls) = throughput(rig)?;
    let status = fs::read_to_string(format!("/proc/{}/status", rig.child.id()))?;
    let kib = status.lines().find_map(|line| {
        line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse::<f64>().ok()
    });
    Ok((kib.ok_or(io::ErrorKind::InvalidData)? / 1024.0, calls))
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
    fn start(middle: Middle, log: &Path) -> io::Result<Self> {
        let this = std::env::current_exe()?;
        let (mut relay, mut proxy) =
            (Command::new(&this), Command::new(env!("CARGO_BIN_EXE_mcptick")));
        let command = match middle {
            Middle::Relay => relay.arg("relay").arg(log),
            Middle::Proxy => {
                proxy.args(["proxy", "--record"]).arg(log).arg("--").arg(&this).arg("echo")
            }
        };
        let (child, input, output) = spawn(command)?;
        Ok(Self { child, input, output: BufReader::with_capacity(64 << 10, output) })
    }
}

fn spawn(command: &mut Command) -> io::Result<(Child, ChildStdin, ChildStdout)> {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (input, output) =
        child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
    Ok((child, input, output))
}

fn relay(log: &Path) -> io::Result<()> {
    let log = File::options().append(true).create(true).open(log)?;
    let (mut child, input, output) = spawn(Command::new(std::env::current_exe()?).arg("echo"))?;
    std::thread::scope(|scope| {
        scope.spawn(|| copy(unbuffered(io::stdin())?, input, Some(&log)));
        copy(output, unbuffered(io::stdout())?, Some(&log))
    })?;
    child.wait().map(drop)
}

fn copy(mut from: impl Read, mut to: impl Write, mut log: Option<&File>) -> io::Result<()> {
    let mut buffer = vec![0; 64 << 10];
    while let read @ 1.. = from.read(&mut buffer)? {
        log.iter_mut().try_for_each(|log| log.write_all(&buffer[..read]))?;
        to.write_all(&buffer[..read])?;
    }
    Ok(())
}

fn unbuffered(stream: impl AsFd) -> io::Result<File> {
    stream.as_fd().try_clone_to_owned().map(File::from)
}

/// Children inherit it.
fn pin_to_one_core() -> io::Result<()> {
    let pinned =
        Command::new("taskset").args(["-cp", "0", &std::process::id().to_string()]).output()?;
    pinned.status.success().then_some(()).ok_or(io::Error::other("taskset failed"))
}
