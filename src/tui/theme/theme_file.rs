//! Reads theme files: the built-in ones in `themes/`, and the user's, which extend a built-in one.

use std::path::Path;

use ratatui::style::{Color, Modifier, Style};

use super::styles::{StyleRole, Theme, find_theme};
use crate::config::{ConfigErrors, Setting};

/// The name and the text of each built-in theme. The first is the default.
const BUILT_IN: [(&str, &str); 4] = [
    ("dark", include_str!("../../../themes/dark.toml")),
    ("light", include_str!("../../../themes/light.toml")),
    (
        "high-contrast",
        include_str!("../../../themes/high-contrast.toml"),
    ),
    ("terminal", include_str!("../../../themes/terminal.toml")),
];

const MODIFIERS: [(&str, Modifier); 5] = [
    ("bold", Modifier::BOLD),
    ("dim", Modifier::DIM),
    ("italic", Modifier::ITALIC),
    ("underline", Modifier::UNDERLINED),
    ("reverse", Modifier::REVERSED),
];

pub(in crate::tui) fn built_in() -> Result<Vec<Theme>, ConfigErrors> {
    let read = |(name, text)| {
        let file = Setting::parse(name, text)?;
        ConfigErrors::gather(|errors| read(name, &file, &[], errors))
    };
    BUILT_IN.into_iter().map(read).collect()
}

/// Adds a user's theme, in place of any theme with the same name.
/// A broken theme is added too, so that choosing it does not cause a second error.
pub(in crate::tui) fn add(path: &Path, themes: &mut Vec<Theme>, errors: &mut ConfigErrors) {
    let name = path.file_stem().unwrap_or_default().to_string_lossy();
    let parents = errors.ok_or_add(built_in()).unwrap_or_default();
    let file = errors.ok_or_add(Setting::read(path));
    let mut theme = file
        .map(|file| read(&name, &file, &parents, errors))
        .unwrap_or_default();
    theme.name = name.into_owned();
    match themes.iter_mut().find(|other| other.name == theme.name) {
        Some(existing) => *existing = theme,
        None => themes.push(theme),
    }
}

/// Reads one theme. It starts from the theme that it `extends`, or else from the one of `parents`
/// with the same name, or else from the first.
fn read(name: &str, file: &Setting, parents: &[Theme], errors: &mut ConfigErrors) -> Theme {
    let roles = StyleRole::ALL.map(name_of);
    file.members_among(&[&roles[..], &["extends".to_owned()]].concat(), errors);
    let parent = match file.get("extends") {
        Some(extends) => errors.ok_or_add(extends.value(|name| find_theme(name, parents))),
        None => find_theme(name, parents).ok(),
    };
    let mut theme = parents
        .get(parent.unwrap_or(0))
        .cloned()
        .unwrap_or_default();
    name.clone_into(&mut theme.name);
    for (role, name) in StyleRole::ALL.into_iter().zip(roles) {
        if let Some(entry) = file.get(&name) {
            theme.set(role, style(entry, errors));
        }
    }
    theme
}

fn style(entry: &Setting, errors: &mut ConfigErrors) -> Style {
    if let Ok(colour) = entry.value(|text| parse_colour(text).map(|_| text.to_owned())) {
        errors.add(entry.error(format!("write it as {{ fg = \"{colour}\" }}")));
        return Style::new();
    }
    entry.members_among(
        &[&["fg", "bg"][..], &MODIFIERS.map(|(name, _)| name)].concat(),
        errors,
    );
    let mut colour = |name| errors.ok_or_add(entry.get(name)?.value(parse_colour));
    let mut style = Style {
        fg: colour("fg"),
        bg: colour("bg"),
        ..Style::new()
    };
    for (name, modifier) in MODIFIERS {
        if let Some(setting) = entry.get(name)
            && errors.ok_or_add(setting.flag()) == Some(true)
        {
            style = style.add_modifier(modifier);
        }
    }
    style
}

fn parse_colour(text: &str) -> Result<Color, String> {
    text.parse().map_err(|_| {
        format!("\"{text}\" is not a colour; write a name like \"red\", 0 to 255, or \"#rrggbb\"")
    })
}

/// What theme files call a role: its variant in kebab case. Renaming a variant would break
/// the theme files that use it.
fn name_of(role: StyleRole) -> String {
    let mut name = String::new();
    for letter in format!("{role:?}").chars() {
        if letter.is_ascii_uppercase() && !name.is_empty() {
            name.push('-');
        }
        name.push(letter.to_ascii_lowercase());
    }
    name
}

#[cfg(test)]
mod tests {
    use super::super::capabilities::rgb;
    use super::*;

    /// The contrast ratio of the Web Content Accessibility Guidelines.
    fn contrast(a: Color, b: Color) -> f64 {
        let luminance = |colour| {
            let [r, g, b] = rgb(colour)
                .unwrap()
                .map(|channel| match f64::from(channel) / 255.0 {
                    low @ ..=0.04045 => low / 12.92,
                    high => ((high + 0.055) / 1.055).powf(2.4),
                });
            0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05
        };
        (luminance(a) / luminance(b)).max(luminance(b) / luminance(a))
    }

    #[test]
    fn the_built_in_themes_have_every_role() {
        for (name, text) in BUILT_IN {
            let file = Setting::parse(name, text).unwrap();
            for role in StyleRole::ALL {
                assert!(file.get(&name_of(role)).is_some(), "{name} lacks {role:?}");
            }
        }
    }

    #[test]
    fn text_stands_out_from_the_background_and_the_selection() {
        for (theme, least) in built_in().unwrap().iter().zip([3.0, 4.0, 7.0]) {
            for role in StyleRole::ALL
                .into_iter()
                .filter(|role| *role != StyleRole::Border)
            {
                for under in [theme.base, theme.base.patch(theme[StyleRole::Selection])] {
                    let style = under.patch(theme[role]);
                    let ratio = contrast(style.fg.unwrap(), style.bg.unwrap());
                    assert!(ratio >= least, "{role:?} in {} has {ratio:.1}", theme.name);
                }
            }
        }
    }

    #[test]
    fn a_bare_colour_gets_an_error_that_shows_the_right_form() {
        let file = Setting::parse("t", "accent = 'red'").unwrap();
        let problem = ConfigErrors::gather(|errors| read("mine", &file, &[], errors)).err();
        assert_eq!(
            problem.unwrap().to_string(),
            r#"t:1: accent: write it as { fg = "red" }"#
        );
    }

    #[test]
    fn a_theme_changes_only_what_it_names() {
        let parents = built_in().unwrap();
        let file = Setting::parse("t", "extends = 'light'\nok = { fg = 21, italic = true }");
        let theme =
            ConfigErrors::gather(|errors| read("mine", &file.unwrap(), &parents, errors)).unwrap();
        assert_eq!(
            theme[StyleRole::Ok],
            Style::new().fg(Color::Indexed(21)).italic()
        );
        assert_eq!(
            (theme.base, theme[StyleRole::Error]),
            (parents[1].base, parents[1][StyleRole::Error])
        );
    }
}
