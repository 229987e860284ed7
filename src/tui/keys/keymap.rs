//! The user's own keys, which replace those of the table.

use std::sync::OnceLock;

use super::binding::Binding;
use super::context_sets::{can_collide, takes_text};
use super::key_names::{parse_key, spelled};
use crate::config::{ConfigErrors, Setting};

/// Bindings that are newer than some users' configs. Each gives up its default key if a config
/// uses that key for something else, so that the config stays valid.
const NEWER_BINDINGS: &[&str] = &[
    "everywhere.next-client",
    "everywhere.show-process",
    "home.connect",
    "launch.fit",
    "launch.open",
    "launch.zoom-in",
    "launch.zoom-out",
    "process.take-stacks",
    "timeline.clear",
    "timeline.export",
    "timeline.save-test",
];

/// The table that [`install`] has set.
static CONFIGURED: OnceLock<Vec<Binding>> = OnceLock::new();

/// The program installs its table before it shows a screen. Unit tests get the defaults.
#[cfg(not(test))]
const BEFORE_INSTALL: &[Binding] = &[];
#[cfg(test)]
const BEFORE_INSTALL: &[Binding] = crate::tui::key_table::BINDINGS;

/// The table of keys, with the user's changes.
pub(in crate::tui) fn bindings() -> &'static [Binding] {
    CONFIGURED.get().map_or(BEFORE_INSTALL, Vec::as_slice)
}

/// Sets the table for the rest of the program. Only the first call has an effect.
pub(in crate::tui) fn install(bindings: Vec<Binding>) {
    CONFIGURED.get_or_init(|| bindings);
}

/// The table with the changes of a `[keys]` section.
pub(in crate::tui) fn configured(
    defaults: &[Binding],
    section: Option<&Setting>,
    errors: &mut ConfigErrors,
) -> Vec<Binding> {
    let mut table = defaults.to_vec();
    let Some(section) = section else { return table };
    let sections: Vec<_> = defaults
        .iter()
        .map(|binding| binding.context.section())
        .collect();
    let mut changes = Vec::new();
    for context in section.members_among(&sections, errors) {
        let rows: Vec<_> = (0..table.len())
            .filter(|row| sections[*row] == context.name)
            .collect();
        let actions: Vec<_> = rows.iter().map(|row| table[*row].name).collect();
        context.members_among(&actions, errors);
        for (row, action) in rows.into_iter().zip(actions) {
            let Some(setting) = context.get(action) else {
                continue;
            };
            let keys = setting
                .items()
                .iter()
                .filter_map(|key| errors.ok_or_add(key.value(parse_key)));
            table[row].keys = keys.collect::<Vec<_>>().leak();
            changes.push((row, setting));
        }
    }
    for row in 0..table.len() {
        if NEWER_BINDINGS.contains(&table[row].full_name().as_str())
            && table[row].keys == defaults[row].keys
            && key_conflict(defaults, &table, row).is_some()
        {
            table[row].keys = &[];
        }
    }
    // Collisions are checked only in the finished table, because two keys may have been swapped.
    for (row, setting) in changes {
        if let Some(reason) = key_conflict(defaults, &table, row) {
            errors.add(setting.error(reason));
        }
    }
    table
}

/// Why a row cannot have its keys. A collision that the default table also has is allowed.
fn key_conflict(defaults: &[Binding], table: &[Binding], row: usize) -> Option<String> {
    let binding = &table[row];
    for key in binding.keys {
        let is_default = |row: usize| defaults[row].keys.contains(key);
        if *key == "ctrl-c" && !is_default(row) {
            return Some("ctrl-c always quits; choose another key".to_owned());
        }
        let is_character =
            matches!(*key, "space" | "backspace" | "delete") || (key.is_ascii() && key.len() == 1);
        if is_character && takes_text(table, binding.context) && !is_default(row) {
            return Some(format!(
                "\"{key}\" could no longer be typed; choose a key with ctrl-"
            ));
        }
        for (other_row, other) in table.iter().enumerate() {
            if other.keys.contains(key)
                && other.action != binding.action
                && can_collide(table, other.context, binding.context)
                && !(is_default(row) && is_default(other_row))
            {
                return Some(format!(
                    "\"{}\" is also the key of {}; give that another key, or []",
                    spelled(key),
                    other.full_name()
                ));
            }
        }
    }
    None
}

/// The table as the `[keys]` sections that would make it.
pub(in crate::tui) fn to_toml(table: &[Binding]) -> String {
    let mut sections = Vec::new();
    for binding in table {
        if !sections.contains(&binding.context.section()) {
            sections.push(binding.context.section());
        }
    }
    let mut blocks = Vec::new();
    for section in sections {
        let mut block = format!("[keys.{section}]\n");
        for binding in table
            .iter()
            .filter(|binding| binding.context.section() == section)
        {
            let keys: Vec<_> = binding
                .keys
                .iter()
                .map(|key| format!("{:?}", spelled(key)))
                .collect();
            let line = format!("{} = [{}]", binding.name, keys.join(", "));
            block += &format!("{line:39} # {}\n", binding.help);
        }
        blocks.push(block);
    }
    blocks.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tui::key_table::BINDINGS;

    fn read(text: &str) -> Result<Vec<Binding>, String> {
        let root = Setting::parse("c.toml", text).unwrap();
        ConfigErrors::gather(|errors| configured(BINDINGS, root.get("keys"), errors))
            .map_err(|error| error.to_string())
    }

    #[test]
    fn no_two_bindings_share_a_key_of_one_context() {
        for (row, own) in BINDINGS.iter().enumerate() {
            for other in BINDINGS[..row]
                .iter()
                .filter(|binding| binding.context == own.context)
            {
                assert!(
                    own.keys.iter().all(|key| !other.keys.contains(key)),
                    "{}",
                    own.full_name()
                );
            }
        }
    }

    #[test]
    fn no_default_key_hides_another_except_on_purpose() {
        // A search's matches come before the findings, and an open result before playback.
        let on_purpose = [
            "reading.next-match",
            "reading.previous-match",
            "result.fold-all",
            "result.unfold-all",
            "result.save",
            // The meaning of an arrow depends on the field that has the focus.
            "form.take-default",
            "form.previous-choice",
            "form.next-choice",
        ];
        for (row, own) in BINDINGS.iter().enumerate() {
            let hides = |other: &&Binding| {
                other.action != own.action
                    && can_collide(BINDINGS, other.context, own.context)
                    && own.keys.iter().any(|key| other.keys.contains(key))
            };
            if let Some(other) = BINDINGS[row..].iter().find(hides) {
                assert!(
                    on_purpose.contains(&&*own.full_name()),
                    "{} and {}",
                    own.full_name(),
                    other.full_name()
                );
            }
        }
    }

    #[test]
    fn the_printed_table_reads_back_as_itself() {
        let keys = |table: &[Binding]| table.iter().map(|binding| binding.keys).collect::<Vec<_>>();
        assert_eq!(keys(&read(&to_toml(BINDINGS)).unwrap()), keys(BINDINGS));
    }

    #[test]
    fn keys_can_be_swapped_and_taken_away() {
        let table =
            read("[keys]\ntimeline.raw = 'f'\ntimeline.follow = ['w', 'f5']\ncalls.cancel = []");
        let table = table.unwrap();
        let keys = |name| {
            table
                .iter()
                .find(|binding| binding.full_name() == name)
                .unwrap()
                .keys
        };
        assert_eq!(keys("timeline.follow"), ["w", "f5"]);
        assert!(keys("calls.cancel").is_empty());
    }

    #[test]
    fn a_newer_binding_gives_up_a_key_that_the_config_uses() {
        let table = read("[keys]\ntimeline.raw = 'D'").unwrap();
        let owners = table.iter().filter(|binding| binding.keys.contains(&"D"));
        let names: Vec<_> = owners.map(Binding::full_name).collect();
        assert_eq!(names, ["timeline.raw"]);
    }

    #[test]
    fn mistakes_are_named_with_their_line() {
        for (line, expected) in [
            ("timelin.raw = 'W'", "did you mean \"timeline\"?"),
            ("timeline.folow = 'W'", "did you mean \"follow\"?"),
            ("timeline.raw = 'Ctrl+R'", "did you mean \"ctrl-r\"?"),
            ("timeline.raw = 'alt-f'", "alt is not supported"),
            ("timeline.raw = 'ctrl-i'", "sends it as \"tab\""),
            ("timeline.raw = 'Ctrl+M'", "sends it as \"enter\""),
            ("timeline.raw = 'f'", "also the key of timeline.follow"),
            ("timeline.raw = 'q'", "also the key of everywhere.quit"),
            ("everywhere.help = 'x'", "also the key of calls.cancel"),
            ("timeline.raw = 'ctrl-c'", "always quits"),
            ("filter.keep = 's'", "could no longer be typed"),
            ("timeline = 'w'", "must be a table"),
        ] {
            let problem = read(&format!("[keys]\n\n{line}")).err().unwrap();
            assert!(
                problem.starts_with("c.toml:3: ") && problem.contains(expected),
                "{problem}"
            );
        }
    }
}
