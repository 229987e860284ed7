//! The examples in `--help`, the shell completions and the man page, all from the same definitions.

use std::io;

use clap::builder::PossibleValuesParser;
use clap::{Arg, Command, CommandFactory as _, ValueHint};
use clap_complete::Shell;
use clap_mangen::Man;

use super::failure::CommandError;
use super::{Cli, defaults, output};

/// Each example is listed in the help of the subcommand that it begins with.
const EXAMPLES: &[&str] = &[
    "demo",
    "demo --scenario listen-wait",
    "demo --listen 8080",
    "connect -- npx -y @modelcontextprotocol/server-everything",
    "connect https://example.com/mcp --header 'X-Api-Key: KEY'",
    "connect reports --deadline 5s --theme light",
    "connect --watch src --resend -- node src/server.js",
    "open ci.jsonl",
    "open --latest",
    "ls",
    "ls runs --json",
    "show --latest",
    "show ci.jsonl --filter '-outcome:ok took:>1s'",
    "show ci.jsonl --id 5",
    "show --latest --follow",
    "check --latest",
    "check ci.jsonl --max-first-turn 5s",
    "check runs/*.jsonl --format junit",
    "diff before.jsonl after.jsonl",
    "diff before.jsonl after.jsonl --tui",
    "export ci.jsonl --format html -o report.html",
    "export ci.jsonl --format har --from 10s --to 30s",
    "list https://example.com/mcp",
    "list --tool search reports",
    "list prompts --json -- node server.js",
    "call echo --arg message=hi --deadline 5s -- node server.js",
    "call search --args @query.json --json reports",
    "call --saved smoke reports",
    "call echo --arg message=hi --session dev",
    "request ping -- node server.js",
    "request resources/read --params '{\"uri\":\"file:///notes.txt\"}' reports",
    "start dev -- node server.js",
    "start dev --watch src --idle-timeout 2h -- python src/server.py",
    "stop dev",
    "doctor -- node server.js",
    "doctor --tool echo --arg message=hi https://example.com/mcp",
    "run -- claude",
    "run --record runs -- codex exec 'Fix the tests'",
    "proxy --record run.jsonl -- node server.js",
    "proxy --listen 8080 https://example.com/mcp",
    "mock run.jsonl",
    "mock run.jsonl --listen 8080 --speed max",
    "replay run.jsonl -- node server.js",
    "replay run.jsonl --repeat 50 -- node server.js",
    "shrink run.jsonl -o small.jsonl -- node server.js",
    "shrink run.jsonl -o small.jsonl --failure stall --jobs 4 -- node server.js",
    "test orders.toml -- node server.js",
    "test tests/*.toml --jobs 4 --format junit http://localhost:3000/mcp",
    "prune --older-than 30d --dry-run",
    "wrap reports",
    "wrap cursor:reports",
    "unwrap reports",
    "login https://example.com/mcp",
    "logout https://example.com/mcp",
    "config",
    "config --keys",
    "skill > .claude/skills/mcptick/SKILL.md",
    "completions bash > ~/.local/share/bash-completion/completions/mcptick",
    "completions zsh > ~/.zfunc/_mcptick",
    "completions fish > ~/.config/fish/completions/mcptick.fish",
    "man > ~/.local/share/man/man1/mcptick.1",
];

#[derive(clap::Args)]
pub(super) struct CompletionArgs {
    /// The shell to print completions for
    shell: Shell,
}

/// The whole command line, with examples below each subcommand's help.
pub(super) fn command() -> Command {
    Cli::command().mut_subcommands(|command| {
        let is_own = |line: &&&str| line.split(' ').next() == Some(command.get_name());
        let lines: String = EXAMPLES
            .iter()
            .filter(is_own)
            .map(|line| format!("\n  mcptick {line}"))
            .collect();
        let notes = command
            .get_after_help()
            .map(|notes| format!("{notes}\n\n"))
            .unwrap_or_default();
        command.after_help(format!("{notes}Examples:{lines}"))
    })
}

pub(super) async fn completions(args: CompletionArgs) -> Result<(), CommandError> {
    let mut command = command();
    // A subcommand has no arguments until it is built.
    command.build();
    let mut script = Vec::new();
    clap_complete::generate(
        args.shell,
        &mut for_completion(command),
        "mcptick",
        &mut script,
    );
    output::text(String::from_utf8_lossy(&script).trim_end()).await
}

/// Adds a hint to each value that is not a file, because a shell offers files by default.
fn for_completion(command: Command) -> Command {
    let hint = |arg: Arg| {
        let Some([name]) = arg.get_value_names() else {
            return arg;
        };
        match name.as_str() {
            // zsh reads a colon in the name as the end of it, and then completes nothing at all.
            name if name.contains(':') => arg.value_name("VALUE").value_hint(ValueHint::Other),

            "DIR" => arg.value_hint(ValueHint::DirPath),
            "PROTOCOL" => {
                // clap takes only names that live as long as the program.
                let names = defaults::protocols().map(|protocol| &*protocol.to_string().leak());
                arg.value_parser(PossibleValuesParser::new(names))
            }
            "ADDR" | "DURATION" | "ID" | "K=V" | "N" | "NAME" | "PORT" | "TIME" | "URL" => {
                arg.value_hint(ValueHint::Other)
            }
            _ => arg,
        }
    };
    command.mut_args(hint).mut_subcommands(for_completion)
}

pub(super) async fn man() -> Result<(), CommandError> {
    output::text(man_page()?.trim_end()).await
}

/// One page, with a section for each subcommand.
fn man_page() -> io::Result<String> {
    let mut command = command().disable_help_subcommand(true);
    command.build();
    let man = Man::new(command.clone());
    let mut page = Vec::new();
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    man.render_options_section(&mut page)?;
    let mut page = String::from_utf8_lossy(&page).into_owned() + &notes(&command);
    for subcommand in command.get_subcommands() {
        // The global options are listed once, above.
        let mut own = subcommand.clone().mut_args(|arg| {
            if arg.is_global_set() {
                arg.hide(true)
            } else {
                arg
            }
        });
        // This usage has the `--` before a command, which the generated synopsis lacks.
        let usage = escape(own.render_usage().to_string().trim_start_matches("Usage: "));
        let man = Man::new(own);
        let mut part = Vec::new();
        man.render_description_section(&mut part)?;
        man.render_options_section(&mut part)?;
        page += &format!(".SH \"MCPTICK {}\"\n", subcommand.get_name().to_uppercase());
        page += &format!(".SS SYNOPSIS\n{usage}\n");
        page += &String::from_utf8_lossy(&part).replace("\n.SH ", "\n.SS ");
        page += &notes(subcommand);
    }
    Ok(page)
}

/// What follows the options in `--help`, with its lines kept apart.
fn notes(command: &Command) -> String {
    let notes = command
        .get_after_help()
        .map(ToString::to_string)
        .unwrap_or_default();
    format!(".PP\n.nf\n{}\n.fi\n", escape(&notes))
}

/// `text` as the man page's markup needs it.
fn escape(text: &str) -> String {
    text.replace('\\', "\\e")
        .replace('-', "\\-")
        .replace('\'', "\\(aq")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_arguments_of_a_subcommand_do_not_replace_its_description() {
        let texts = |command: &Command| {
            let texts = [command.get_about(), command.get_after_help()];
            texts.map(|text| text.map(ToString::to_string))
        };
        let mut built = command();
        built.build();
        for subcommand in command().get_subcommands() {
            assert_eq!(
                texts(built.find_subcommand(subcommand.get_name()).unwrap()),
                texts(subcommand),
                "put doc comments and `after_help` on the variant of `CliCommand`, not on `Args`"
            );
        }
    }

    #[test]
    fn every_subcommand_has_examples_and_each_one_parses() {
        for subcommand in command().get_subcommands() {
            let help = subcommand.get_after_help().unwrap().to_string();
            assert!(
                help.contains("\n  mcptick "),
                "{} has no example",
                subcommand.get_name()
            );
        }
        for example in EXAMPLES {
            let words = shlex::split(example.split(" > ").next().unwrap()).unwrap();
            let parsed = command().try_get_matches_from([vec!["mcptick".into()], words].concat());
            assert!(parsed.is_ok(), "{example}: {}", parsed.unwrap_err());
        }
    }
}
