//! Themes, and terminals of every size and ability.

use ratatui::style::{Color, Modifier};

use super::*;
use crate::tui::theme::{self, display_settings::DisplaySettings};

impl Screen {
    /// As on a terminal with this one variable set.
    fn with_env(mut self, name: &str, value: &str) -> Self {
        let variable = |wanted: &str| (wanted == name).then(|| value.to_owned());
        let themes = theme::theme_file::built_in().unwrap();
        let settings = DisplaySettings::new(themes, None, None, false, &variable);
        self.app.base.settings = settings.unwrap().into();
        self
    }
}

#[test]
fn themes_switch_live() {
    let mut screen = Screen::saved(SESSION);
    assert_eq!(screen.cell("reports").bg, Color::Indexed(234));
    assert_eq!(
        screen.press("T").shows("Theme light").cell("reports").bg,
        Color::Indexed(231)
    );
    assert_eq!(
        screen
            .press(":")
            .write("theme term")
            .press("enter")
            .cell("reports")
            .bg,
        Color::Reset
    );
}

#[test]
fn without_colour_the_selection_and_the_focus_still_show() {
    let mut screen = Screen::saved(SESSION).with_env("NO_COLOR", "1");
    assert!(
        screen
            .press("2")
            .cell("▶ echo")
            .modifier
            .contains(Modifier::REVERSED)
    );
    screen
        .shows("┏ Tools")
        .press("tab")
        .shows("╭ Tools")
        .shows("┏ echo")
        .press("T");
    let cells = &screen.terminal.backend().buffer().content;
    assert!(
        cells
            .iter()
            .all(|cell| (cell.fg, cell.bg) == (Color::Reset, Color::Reset))
    );
}

#[test]
fn in_the_c_locale_every_sign_has_an_ascii_form() {
    let mut screen = Screen::connected(SESSION).with_env("LANG", "C");
    for key in [
        "1", "w", "2", "3", "4", "5", "6", "1", "[", ".", "enter", "tab", "tab",
    ] {
        let text = screen.press(key).text();
        assert!(
            text.is_ascii() && !text.replace("? help", "").contains('?'),
            "{text}"
        );
    }
    screen.press("esc").shows("left right seek");
}

#[test]
fn every_screen_draws_at_every_size() {
    let sizes =
        [0, 1, 39, 40, 80, 200].map(|width| [0, 1, 13, 14, 60].map(|height| (width, height)));
    let screens = [
        "1", "1 enter", "w", "2", "2 enter", "3", "5", "5 tab", "6", "?", ":", "m", "T",
    ];
    for keys in screens {
        let mut screen = Screen::connected(&hostile_session());
        screen.press(keys);
        for (width, height) in sizes.into_iter().flatten() {
            screen.terminal.backend_mut().resize(width, height);
            let is_too_small = screen.text().starts_with("mcptick needs");
            assert_eq!(
                is_too_small,
                width > 1 && height > 0 && (width < 40 || height < 14),
                "{keys}"
            );
        }
    }
}

#[test]
fn wide_and_combining_characters_keep_columns_aligned() {
    let names = [
        "plain",
        "天気予報",
        "cafe\u{301}",
        "👩\u{200d}🔬lab",
        "❤\u{fe0f}",
    ];
    let long = names.map(|name| name.repeat(30));
    let calls = names
        .iter()
        .copied()
        .chain(long.iter().map(String::as_str))
        .zip(1..)
        .map(|(name, id)| {
            format!("{id}0 client call {id} {name}\n{id}5 server result {id} {{}}\n")
        });
    let mut screen = Screen::saved(&calls.collect::<String>());
    screen.terminal.backend_mut().resize(100, 50);
    screen.text();
    let rows = screen.terminal.backend().buffer().content.chunks(100);
    let columns: Vec<_> = rows
        .filter_map(|row| row.iter().position(|cell| cell.symbol() == "✓"))
        .take(10)
        .collect();
    assert_eq!(columns, [columns[0]; 10], "{}", screen.text());
}
