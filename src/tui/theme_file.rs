//! Reads themes: those in `themes/`, and the user's, which build on one of them.

use std::path::Path;

use ratatui::style::{Color, Modifier, Style};

use super::theme::{Role, Theme};
use super::{keymap, preferences};
use crate::config::{Problem, Setting};

/// The first is the default.
const BUILT_IN: [(&str, &str); 4] = [
    ("dark", include_str!("../../themes/dark.toml")),
    ("light", include_str!("../../themes/light.toml")),
    ("high-contrast", include_str!("../../themes/high-contrast.toml")),
    ("terminal", include_str!("../../themes/terminal.toml")),
];

const MODIFIERS: [(&str, Modifier); 5] = [
    ("bold", Modifier::BOLD),
    ("dim", Modifier::DIM),
    ("italic", Modifier::ITALIC),
    ("underline", Modifier::UNDERLINED),
    ("reverse", Modifier::REVERSED),
];

pub(super) fn built_in() -> Result<Vec<Theme>, Problem> {
    let read = |(name, text)| read(name, &Setting::parse(name, text)?, &[]);
    BUILT_IN.into_iter().map(read).collect()
}

/// Adds a user's theme, in place of any that has its name.
pub(super) fn add(path: &Path, themes: &mut Vec<Theme>) -> Result<(), Problem> {
    let name = path.file_stem().unwrap_or_default().to_string_lossy();
    let theme = read(&name, &Setting::read(path)?, &built_in()?)?;
    match themes.iter_mut().find(|it| it.name == name) {
        Some(namesake) => *namesake = theme,
        None => themes.push(theme),
    }
    Ok(())
}

fn read(name: &str, file: &Setting, parents: &[Theme]) -> Result<Theme, Problem> {
    let roles = Role::ALL.map(keymap::name);
    file.members_among(&[&roles[..], &["extends".to_owned()]].concat())?;
    let parent = match file.get("extends") {
        Some(extends) => extends.value(|name| preferences::position(name, parents))?,
        None => preferences::position(name, parents).unwrap_or(0),
    };
    let mut theme = parents.get(parent).cloned().unwrap_or_default();
    name.clone_into(&mut theme.name);
    for (role, name) in Role::ALL.into_iter().zip(roles) {
        if let Some(entry) = file.get(&name) {
            theme.set(role, style(entry)?);
        }
    }
    Ok(theme)
}

fn style(entry: &Setting) -> Result<Style, Problem> {
    if let Ok(colour) = entry.value(|text| parse_colour(text).map(|_| text.to_owned())) {
        return Err(entry.problem(format!("write it as {{ fg = \"{colour}\" }}")));
    }
    entry.members_among(&[&["fg", "bg"][..], &MODIFIERS.map(|(name, _)| name)].concat())?;
    let colour = |name| entry.get(name).map(|it| it.value(parse_colour)).transpose();
    let mut style = Style { fg: colour("fg")?, bg: colour("bg")?, ..Style::new() };
    for (name, modifier) in MODIFIERS {
        if entry.get(name).map(Setting::flag).transpose()? == Some(true) {
            style = style.add_modifier(modifier);
        }
    }
    Ok(style)
}

fn parse_colour(text: &str) -> Result<Color, String> {
    text.parse().map_err(|_| {
        format!("\"{text}\" is no colour; write a name like \"red\", 0 to 255, or \"#rrggbb\"")
    })
}

#[cfg(test)]
mod tests {
    use super::super::downgrade::rgb;
    use super::*;

    /// The contrast ratio of the Web Content Accessibility Guidelines.
    fn contrast(a: Color, b: Color) -> f64 {
        let luminance = |colour| {
            let [r, g, b] = rgb(colour).unwrap().map(|channel| match f64::from(channel) / 255.0 {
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
            for role in Role::ALL {
                assert!(file.get(&keymap::name(role)).is_some(), "{name} lacks {role:?}");
            }
        }
    }

    #[test]
    fn text_stands_out_from_the_background_and_the_selection() {
        for (theme, least) in built_in().unwrap().iter().zip([3.0, 4.0, 7.0]) {
            for role in Role::ALL.into_iter().filter(|role| *role != Role::Border) {
                for under in [theme.base, theme.base.patch(theme[Role::Selection])] {
                    let style = under.patch(theme[role]);
                    let ratio = contrast(style.fg.unwrap(), style.bg.unwrap());
                    assert!(ratio >= least, "{role:?} in {} has {ratio:.1}", theme.name);
                }
            }
        }
    }

    #[test]
    fn a_bare_colour_is_shown_how_to_be_written() {
        let problem = read("mine", &Setting::parse("t", "accent = 'red'").unwrap(), &[]).err();
        assert_eq!(problem.unwrap().to_string(), r#"t:1: accent: write it as { fg = "red" }"#);
    }

    #[test]
    fn a_theme_changes_only_what_it_names() {
        let parents = built_in().unwrap();
        let file = Setting::parse("t", "extends = 'light'\nok = { fg = 21, italic = true }");
        let theme = read("mine", &file.unwrap(), &parents).unwrap();
        assert_eq!(theme[Role::Ok], Style::new().fg(Color::Indexed(21)).italic());
        assert_eq!((theme.base, theme[Role::Error]), (parents[1].base, parents[1][Role::Error]));
    }
}
