//! `mcptick skill`: prints the page that teaches how to debug from the shell.

use super::failure::CommandError;
use super::output;

/// The page is a valid `SKILL.md` of the Agent Skills format.
const PAGE: &str = include_str!("../../docs/shell.md");

pub(super) async fn run() -> Result<(), CommandError> {
    output::text(PAGE).await
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cli::manual;

    #[test]
    fn the_page_is_a_short_skill() {
        let lines: Vec<_> = PAGE.lines().collect();
        assert!(lines.len() < 100, "{} lines", lines.len());
        let ["---", "name: mcptick", description, "---", ..] = lines[..] else {
            panic!("the front matter is wrong: {:?}", &lines[..4]);
        };
        let description = description.strip_prefix("description: ").unwrap();
        assert!(description.len() <= 1024);
        // These would end a plain YAML string.
        assert!(!description.contains(": ") && !description.contains(" #"));
        // An installed skill has no other pages beside it.
        assert!(!PAGE.contains("]("));
    }

    #[test]
    fn every_command_on_the_page_parses() {
        let mut subcommands = Vec::new();
        let blocks = PAGE
            .split("```")
            .filter_map(|part| part.strip_prefix("sh\n"));
        for line in blocks.flat_map(str::lines) {
            let command = line.split(" > ").next().unwrap();
            let parsed = manual::command().try_get_matches_from(shlex::split(command).unwrap());
            let matches = parsed.unwrap_or_else(|error| panic!("{line}: {error}"));
            subcommands.extend(matches.subcommand_name().map(str::to_owned));
        }
        for step in [
            "start", "list", "call", "show", "check", "export", "test", "stop",
        ] {
            assert!(subcommands.iter().any(|name| name == step), "{step}");
        }
    }
}
