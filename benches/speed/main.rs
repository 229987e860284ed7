//! Each figure of `docs/speed.md` beside its baseline from the same run.
//!
//! `cargo bench` runs all, and `cargo bench -- NAME…` some. They read `/proc`, so they need Linux.
//! This program also plays the baselines and the servers, when its first argument is `--play`.

mod call;
mod check;
mod corpus;
mod extremes;
mod figure;
mod follow;
mod http_proxy;
mod idle;
mod open;
mod process;
mod protocol;
mod run;
mod stdio_proxy;
mod terminal;

use std::io;

type Benchmark = fn() -> io::Result<()>;

const BENCHMARKS: &[(&str, Benchmark)] = &[
    ("check", check::run),
    ("scale", check::scale),
    ("call", call::run),
    ("session-call", call::in_session),
    ("stdio-proxy", stdio_proxy::run),
    ("http-proxy", http_proxy::run),
    ("run", run::run),
    ("open", open::run),
    ("extremes", extremes::run),
    ("idle", idle::run),
    ("follow", follow::run),
];

fn main() -> io::Result<()> {
    let args: Vec<String> = std::env::args()
        .skip(1)
        .filter(|arg| arg != "--bench")
        .collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["--play", "client"] => call::bare_client(),
        ["--play", "stdio-server"] => call::server(),
        ["--play", "http-server"] => http_proxy::server(),
        ["--play", "http-relay", upstream] => http_proxy::relay(upstream),
        // `run` puts its options first.
        [ref options @ .., "--play", "host"] => run::host(options),
        ["--play", "echo"] => stdio_proxy::echo(),
        ["--play", "relay", log] => stdio_proxy::relay(log.as_ref()),
        [] => measure(BENCHMARKS.iter().map(|(_, run)| *run).collect()),
        ref names => measure(
            names
                .iter()
                .map(|name| named(name))
                .collect::<Result<_, _>>()?,
        ),
    }
}

fn measure(benchmarks: Vec<Benchmark>) -> io::Result<()> {
    process::uncache_mcptick()?;
    for run in benchmarks {
        run()?;
    }
    Ok(())
}

fn named(wanted: &str) -> io::Result<Benchmark> {
    let found = BENCHMARKS.iter().find(|(name, _)| *name == wanted);
    found.map(|(_, run)| *run).ok_or_else(|| {
        let names: Vec<_> = BENCHMARKS.iter().map(|(name, _)| *name).collect();
        io::Error::other(format!(
            "no benchmark is named {wanted}; try {}",
            names.join(", ")
        ))
    })
}
